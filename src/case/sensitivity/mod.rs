//! How far prices, growth and the speed model's error can move before `size` changes its answer.

mod growth;
mod price;
mod speed;

use std::sync::Arc;

use super::Subject;
use super::offer::Offer;
use crate::diagnostic::Result;
use crate::evaluate::Evaluated;
use crate::results::{Consequence, DesignResult, Life, Sensitivity, Threshold};
use crate::sim;
use crate::study::{Design, PoolId};

/// `simulated` has every design that the search did.
pub(super) fn all(
    winner: Subject,
    simulated: &[Arc<Evaluated>],
    offers: &[Offer],
    life: &Life,
) -> Result<Vec<Sensitivity>> {
    let smaller = one_node_fewer(winner)?;
    let smaller = smaller.as_ref();
    let designs: Vec<DesignResult> = simulated
        .iter()
        .map(|design| design.result.clone())
        .collect();
    let (growth, speed) = rayon::join(
        || growth::sensitivity(winner, life, smaller, &designs),
        || speed::sensitivity(winner, smaller),
    );
    let mut all = price::sensitivities(winner, simulated, offers, &designs)?;
    all.extend(growth);
    all.push(speed);
    Ok(all)
}

fn threshold(at: f64, consequence: Consequence, then: &str) -> Threshold {
    Threshold {
        at,
        then: then.to_owned(),
        consequence: Some(consequence),
    }
}

fn sla_missed(at: f64) -> Threshold {
    threshold(at, Consequence::SlaMissed, "an SLA is missed")
}

fn one_fewer_would_do(at: f64) -> Threshold {
    threshold(at, Consequence::OneNodeFewer, "one node fewer would do")
}

/// What ends the recommendation of `own`, where `best` is the best of the others. It is called as
/// among `designs`.
fn overtaken(
    at: f64,
    own: &DesignResult,
    best: &DesignResult,
    designs: &[DesignResult],
) -> Threshold {
    if !own.meets_sla {
        sla_missed(at)
    } else if !own.passes() {
        threshold(at, Consequence::OverLimit, "it is over the budget")
    } else {
        let consequence = Consequence::OtherDesign {
            design: best.name.clone(),
        };
        threshold(
            at,
            consequence,
            &format!("the answer is {}", best.label(designs)),
        )
    }
}

/// The winner with one node fewer in its largest chosen pool that can spare one.
fn one_node_fewer(winner: Subject) -> Result<Option<Design>> {
    let pools = &winner.design.pools;
    let can_shrink = |id: &PoolId| {
        pools[*id].is_chosen() && pools[*id].elastic.is_none() && pools[*id].count > 0
    };
    let mut largest_first: Vec<PoolId> = (0..pools.len()).filter(can_shrink).collect();
    largest_first.sort_by_key(|id| std::cmp::Reverse(pools[*id].gpus()));
    for pool in largest_first.iter().map(|id| &pools[*id]) {
        let design = winner.what_if(&winner.spec.with_count(&pool.name, pool.count - 1))?;
        if sim::obstacle(&design).is_none() {
            return Ok(Some(design));
        }
    }
    // Replicas fill every pool, so the node takes some of them with it.
    let Some(&largest) = largest_first.first() else {
        return Ok(None);
    };
    let mut design = winner.design.clone();
    design.degrade(largest, pools[largest].count - 1);
    Ok(Some(design))
}
