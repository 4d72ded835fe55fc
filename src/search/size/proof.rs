//! Making sure of the answer by simulating whatever could still be cheaper, where that is little.

use std::sync::Arc;

use rayon::prelude::*;

use super::branch::{DesignId, Found};
use crate::diagnostic::Result;
use crate::evaluate::{Planner, breaches};
use crate::ledger::least_cost;
use crate::sim;
use crate::study::Design;
use crate::units::Money;

/// The search must stay within this many designs, with those of the proof.
const MOST_SIMULATED: usize = 64;
/// Counting the designs that could be cheaper takes making each of them.
const MOST_COUNTED: u64 = 5000;

/// Says whether every design that could be cheaper than the best has now been simulated.
pub(super) fn prove(
    planner: &Planner,
    found: &mut Found,
    tick: &(dyn Fn() + Sync),
) -> Result<bool> {
    let Some(left) = could_be_cheaper(planner, found)? else {
        return Ok(false);
    };
    let evaluated = left.into_par_iter().map(|(id, design)| {
        let evaluated = planner.evaluate(design)?;
        tick();
        Ok((id, Arc::new(evaluated)))
    });
    for entry in evaluated.collect::<Vec<Result<_>>>() {
        let (id, evaluated) = entry?;
        found.insert(id, evaluated);
    }
    Ok(true)
}

/// Of those not yet simulated. None if they are too many.
fn could_be_cheaper(planner: &Planner, found: &Found) -> Result<Option<Vec<(DesignId, Design)>>> {
    let study = planner.study;
    if study.design_count() > MOST_COUNTED {
        return Ok(None);
    }
    let passing = found.values().filter(|evaluated| evaluated.result.passes());
    let to_beat = passing
        .map(|evaluated| evaluated.result.cost.total)
        .fold(Money::INFINITE, Money::min);
    let mut left = Vec::new();
    for (index, family) in study.families.iter().enumerate() {
        let ids = family.choices().map(|choice| DesignId {
            family: index,
            choice,
        });
        for id in ids.filter(|id| !found.contains_key(id)) {
            let design = study.design(family, &id.choice)?;
            let least = least_cost(&design.settled, &study.finance);
            if least.total >= to_beat
                || !breaches(&design.settled, &least, &study.limits).is_empty()
            {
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
