//! One design once more, keeping what happened to every job and request.

use super::planner::Planner;
use crate::diagnostic::Result;
use crate::results::Featured;
use crate::sim::{Detail, Outcome};
use crate::study::{Design, Study, Workloads};

pub(crate) struct Replay<'s> {
    pub workloads: &'s Workloads,
    pub design: Design,
    pub outcome: Outcome,
}

impl<'s> Replay<'s> {
    /// At the recorded load, on the first seed.
    pub fn new(study: &'s Study, featured: &Featured, detail: Detail) -> Result<Self> {
        let planner = Planner::new(study);
        let design = planner.design(&study.saved_spec(&featured.resolved)?)?;
        let outcome =
            planner
                .evaluator
                .outcome_in_detail(&design, &planner.evaluator.today(), detail)?;
        Ok(Self {
            workloads: &study.workloads,
            design,
            outcome,
        })
    }
}
