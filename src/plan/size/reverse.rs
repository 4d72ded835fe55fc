//! The reverse question: the most demand that a design within the limits can carry.

use super::{Branch, Options, Terms, best_of, search};
use crate::diagnostic::{Error, Result};
use crate::plan::Planner;
use crate::plan::edge::largest_factor;
use crate::results::MostDemand;
use crate::study::Study;

pub(super) fn check(study: &Study, options: Options) -> Result<()> {
    if options.most_demand && !study.limits.are_set() {
        let error =
            Error::new("--most-demand needs a limit to stay within").help("set `budget` or `power` under [limits]");
        return Err(study.file.locate(error.under("limits")));
    }
    Ok(())
}

/// None if not even a small part of the demand can be carried.
pub(super) fn most_demand(study: &Study, branches: &[Branch], terms: Terms) -> Result<Option<MostDemand>> {
    let cheapest = |factor: f64, stops_at_first: bool| {
        // Another seed than growth's, or the two would make the same copies.
        let workloads = study.demand.after(0.0).times(factor).apply(&study.workloads, !study.seed ^ 0x5eed)?;
        let (found, _) = search(&Planner::on(study, workloads), branches, Terms { stops_at_first, ..terms })?;
        Ok(best_of(&found).map(|(_, best)| best.result.clone()).filter(|best| best.passes()))
    };
    let Some(edge) = largest_factor(1.0 / 64.0..=64.0, |factor| Ok(cheapest(factor, true)?.is_some())) else {
        return Ok(None);
    };
    Ok(cheapest(edge.factor, false)?.map(|best| MostDemand {
        edge,
        design: best.name,
        gpus: best.gpus,
        upfront: best.cost.upfront,
        total: best.cost.total,
    }))
}
