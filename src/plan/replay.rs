//! One design once more, keeping what happened to every job and request.

use super::Planner;
use crate::diagnostic::{Error, Result, from_toml};
use crate::results::Featured;
use crate::sim::{self, Detail, Outcome};
use crate::study::{Design, Family, Study, Workloads};

pub(crate) struct Replay<'s> {
    pub workloads: &'s Workloads,
    pub design: Design,
    pub outcome: Outcome,
}

impl<'s> Replay<'s> {
    /// At the recorded load, on the first seed.
    pub fn of(study: &'s Study, featured: &Featured, detail: Detail) -> Result<Self> {
        let unreadable = || Error::new("the saved design cannot be read").help("run the study again");
        let mut table: toml::Table = featured.resolved.parse().map_err(|_| unreadable())?;
        let designs: indexmap::IndexMap<String, toml::Table> =
            from_toml(table.remove("designs").ok_or_else(unreadable)?)?;
        let (name, table) = designs.into_iter().next().ok_or_else(unreadable)?;
        let (family, planner) = (Family::new(&name, table)?, Planner::new(study));
        let design = planner.complete(study.design(&family, &family.choice(0))?, &planner.required)?;
        Ok(Self {
            workloads: &study.workloads,
            outcome: sim::simulate(&study.workloads, &design, study.seed, detail)?,
            design,
        })
    }
}
