//! `run`: every design of a study, in parallel.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::shard::{Part, Shard};
use super::{Planner, conclude, doubts, fingerprint};
use crate::diagnostic::{Error, Result, Warning, WarningKind};
use crate::results::{Command, DesignResult, Reproduce, Results};
use crate::sim;
use crate::study::{Choice, Design, Family, Study};
use crate::units::grouped;

/// Results for more would not fit in memory, nor be read.
const MOST_DESIGNS: u64 = 200_000;

/// A study's designs, all checked, in the order of the file.
pub(crate) struct Sweep<'s> {
    pub planner: Planner<'s>,
    pub designs: Vec<Design>,
    origins: Vec<(&'s Family, Choice)>,
    pub reproduce: Reproduce,
}

impl<'s> Sweep<'s> {
    pub fn new(study: &'s Study) -> Result<Self> {
        check_size(study).map_err(|error| study.file.locate(error))?;
        let origins = study
            .families
            .iter()
            .flat_map(|family| (0..family.count()).map(move |number| (family, family.choice(number))));
        let origins: Vec<_> = origins.collect();
        let designs: Vec<_> = origins.par_iter().map(|(family, choice)| study.design(family, choice)).collect();
        let designs: Vec<Design> = designs.into_iter().collect::<Result<_>>()?;
        let mut names = rustc_hash::FxHashSet::default();
        if let Some(twin) = designs.iter().find(|design| !names.insert(&design.name)) {
            let error = Error::new(format!("two designs are named `{}`", twin.name))
                .help("rename one, or remove a repeated value");
            return Err(study.file.locate(error.under(&twin.family).under("designs")));
        }
        Ok(Self { planner: Planner::new(study), designs, origins, reproduce: conclude::reproduce(study)? })
    }

    /// Calls `done` as each design is finished, in no fixed order.
    pub fn evaluate(
        &self,
        mut wanted: Vec<usize>,
        done: impl Fn(usize, DesignResult) -> Result<()> + Sync,
    ) -> Result<()> {
        // Designs that simulate alike come together, while the first one's outcome is still remembered.
        let mut seen = indexmap::IndexSet::new();
        wanted.sort_by_cached_key(|index| seen.insert_full(fingerprint::of_design(&self.designs[*index], &[])).0);
        wanted
            .into_par_iter()
            .with_max_len(1)
            .try_for_each(|index| done(index, self.planner.evaluate(self.designs[index].clone())?.result))
    }

    /// `results` has one for each of the shard's designs.
    pub fn conclude(&self, shard: Shard, results: Vec<DesignResult>) -> Result<Part> {
        let (study, own): (_, Vec<usize>) = (self.planner.study, shard.designs(self.designs.len()).collect());
        if shard == Shard::WHOLE && results.iter().all(|result| result.obstacle.is_some()) {
            return Err(self.planner.why_unbuildable(self.designs[self.designs.len() - 1].clone()));
        }
        let design_of = |place: usize| {
            let (family, choice) = &self.origins[own[place]];
            Ok((self.designs[own[place]].clone(), family.table_of(choice)))
        };
        let mut results = self.planner.conclude(Command::Run, results, self.reproduce.clone(), design_of)?;
        if let Err(error) = doubts::check_job_speeds(study, &self.designs) {
            let warning = Warning::new(WarningKind::UnknownJobSpeed, error.cause(), error.remedy().unwrap_or_default());
            results.warnings.push(warning.clone());
            results.thin_evidence.push(warning);
        }
        Ok(Part { shard, results })
    }

    pub fn run(&self) -> Result<Results> {
        let results = Mutex::new(BTreeMap::new());
        self.evaluate((0..self.designs.len()).collect(), |index, result| {
            results.lock().unwrap_or_else(PoisonError::into_inner).insert(index, result);
            Ok(())
        })?;
        let results = results.into_inner().unwrap_or_else(PoisonError::into_inner).into_values().collect();
        Ok(self.conclude(Shard::WHOLE, results)?.whole())
    }
}

impl Planner<'_> {
    pub(super) fn why_unbuildable(&self, design: Design) -> Error {
        let completed = self.complete(design, &self.study.demand.required());
        let obstacle = completed.map_or_else(Some, |design| sim::obstacle(&design));
        self.study.file.locate(obstacle.unwrap_or_else(|| Error::new("no design can be built").help("check the pools")))
    }
}

fn check_size(study: &Study) -> Result<()> {
    if let Some((family, pool)) =
        study.families.iter().find_map(|family| Some((&family.name, family.open_pool.as_ref()?)))
    {
        let error = Error::new(format!("pool `{pool}` of design `{family}` has no `count`"));
        let error = error.help("give a number or a range, or let `gpuplan size` find it");
        return Err(error.under(pool).under("pools").under(family).under("designs"));
    }
    let count = study.families.iter().fold(0, |count: u64, family| count.saturating_add(family.count()));
    let Some(largest) = study.families.iter().max_by_key(|family| family.count()).filter(|_| count > MOST_DESIGNS)
    else {
        return Ok(());
    };
    let cause = format!(
        "the study has {} designs, and `run` takes up to {}",
        grouped(count as f64),
        grouped(MOST_DESIGNS as f64)
    );
    Err(Error::new(cause)
        .help("narrow the sweeps, or search them with `gpuplan size`")
        .under(&largest.name)
        .under("designs"))
}
