//! The reverse question: the most demand that a design within the limits can carry.

use super::branch::{Branch, best_of, search};
use super::explorer::{Goal, SearchOptions};
use crate::diagnostic::{Error, Result};
use crate::evaluate::{Planner, largest_factor};
use crate::results::{DesignResult, MostDemand};
use crate::study::Study;

/// Either way from the study's demand.
const FARTHEST: f64 = 64.0;

pub(super) fn check_limits(study: &Study) -> Result<()> {
    if study.limits.are_set() {
        return Ok(());
    }
    let error = Error::new("--most-demand needs a limit to stay within")
        .help("set `budget` or `power` under [limits]");
    Err(study.file.locate(error.under("limits")))
}

/// None if not even a small part of the demand can be carried.
pub(super) fn find(
    planner: &Planner,
    branches: &[Branch],
    options: SearchOptions,
) -> Result<Option<MostDemand>> {
    let study = planner.study;
    let design_for = |factor: f64, goal: Goal| -> Result<Option<DesignResult>> {
        // Another seed than growth's, or the two would make the same copies.
        let workloads = study
            .demand
            .recorded()
            .times(factor)
            .write_out(&study.workloads, !study.seed ^ 0x5eed)?;
        let searched = search(
            &planner.on(workloads),
            branches,
            SearchOptions { goal, ..options },
        )?;
        Ok(best_of(&searched.found)
            .map(|(_, best)| best.result.clone())
            .filter(DesignResult::passes))
    };
    let can_be_carried = |factor| Ok(design_for(factor, Goal::AnyWithinLimits)?.is_some());
    let Some(edge) = largest_factor(FARTHEST.recip()..=FARTHEST, can_be_carried) else {
        return Ok(None);
    };
    let cheapest = design_for(edge.factor, Goal::CheapestWithinLimits)?;
    Ok(cheapest.map(|best| MostDemand {
        edge,
        design: best.name,
        gpus: best.gpus,
        upfront: best.cost.upfront,
        total: best.cost.total,
    }))
}
