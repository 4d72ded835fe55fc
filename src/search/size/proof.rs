//! Making sure of the answer by simulating whatever could still be better, where that is little.

use std::sync::Arc;

use rayon::prelude::*;

use super::branch::{DesignId, Found, best_of};
use super::explorer::{Goal, SearchOptions, could_beat};
use crate::diagnostic::Result;
use crate::evaluate::Planner;
use crate::sim;
use crate::study::Design;

/// The search must stay within this many designs, with those of the proof.
const MOST_SIMULATED: usize = 64;
/// Counting the designs that could be better takes making each of them.
const MOST_COUNTED: u64 = 5000;

/// Says whether every design that could be better than the best has now been simulated.
pub(super) fn prove(planner: &Planner, found: &mut Found, options: SearchOptions) -> Result<bool> {
    let Some(left) = could_be_better(planner, found, options.goal)? else {
        return Ok(false);
    };
    let evaluated = left.into_par_iter().map(|(id, design)| {
        let evaluated = planner.evaluate(design)?;
        (options.tick)();
        Ok((id, Arc::new(evaluated)))
    });
    for entry in evaluated.collect::<Vec<Result<_>>>() {
        let (id, evaluated) = entry?;
        found.insert(id, evaluated);
    }
    Ok(true)
}

/// Of those not yet simulated. None if they are too many.
fn could_be_better(
    planner: &Planner,
    found: &Found,
    goal: Goal,
) -> Result<Option<Vec<(DesignId, Design)>>> {
    let study = planner.study;
    if study.design_count() > MOST_COUNTED {
        return Ok(None);
    }
    let best = best_of(found).map(|(_, best)| &best.result);
    let best = best.filter(|best| best.passes());
    let mut left = Vec::new();
    for (index, family) in study.families.iter().enumerate() {
        let ids = family.choices().map(|choice| DesignId {
            family: index,
            choice,
        });
        for id in ids.filter(|id| !found.contains_key(id)) {
            let design = study.design(family, &id.choice)?;
            if !could_beat(study, goal, &design.settled, best) {
                continue;
            }
            let design = planner.complete(design)?;
            if sim::obstacle(&design).is_some() {
                continue;
            }
            left.push((id, design));
            if found.len() + left.len() > MOST_SIMULATED {
                return Ok(None);
            }
        }
    }
    Ok(Some(left))
}
