//! How far prices, growth, reuse and the speed model's error can move before `size` changes its answer.

mod growth;
mod price;
mod reuse;
mod speed;

use std::sync::Arc;

use super::Subject;
use super::offer::Offer;
use crate::diagnostic::Result;
use crate::evaluate::Evaluated;
use crate::results::{Consequence, DesignResult, Life, Results, Search, Sensitivity, Threshold};
use crate::sim;
use crate::study::{Axis, AxisKind, Design, Pool, PoolId};

/// A larger search would take many times as long to repeat for every input as it took itself.
const MOST_DESIGNS_TO_REPEAT: usize = 64;
const NOT_SEARCHED_AGAIN: &str = "among the designs that were simulated";

/// What the search found.
struct Known<'a> {
    simulated: &'a [Arc<Evaluated>],
    /// Their results.
    designs: &'a [DesignResult],
    may_search_again: bool,
}

pub(super) fn all(
    winner: Subject,
    simulated: &[Arc<Evaluated>],
    results: &Results,
    offers: &[Offer],
    life: &Life,
) -> Result<Vec<Sensitivity>> {
    let smaller = next_size_down(winner)?;
    let smaller = smaller.as_ref();
    let is_small =
        |search: &Search| search.is_complete && search.simulated <= MOST_DESIGNS_TO_REPEAT;
    let known = Known {
        simulated,
        designs: &results.designs,
        may_search_again: results.search.as_ref().is_some_and(is_small),
    };
    let (growth, speed) = rayon::join(
        || growth::sensitivity(winner, life, smaller, &known),
        || speed::sensitivity(winner, smaller),
    );
    let mut all = price::sensitivities(winner, offers, &known)?;
    all.extend(growth);
    all.push(speed);
    all.extend(reuse::sensitivity(winner)?);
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

fn fewer_nodes_would_do(at: f64) -> Threshold {
    threshold(at, Consequence::FewerNodes, "fewer nodes would do")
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

/// The next count down that the study allows for one of the winner's pools.
fn next_count_down(winner: Subject, pool: &Pool) -> Option<u32> {
    let family = winner
        .study
        .families
        .iter()
        .find(|family| family.name == winner.design.family)?;
    let is_own =
        |axis: &&Axis| matches!(axis.kind(), AxisKind::Count { pool: name } if name == pool.name);
    let axis = family.axes.iter().find(is_own)?;
    let counts = (0..axis.len()).map(|index| axis.amount(index));
    counts.filter(|count| *count < pool.count).max()
}

/// The winner with fewer nodes in its largest pool that can spare some.
fn next_size_down(winner: Subject) -> Result<Option<Design>> {
    let pools = winner
        .design
        .pools
        .iter()
        .enumerate()
        .filter(|(_, pool)| pool.elastic.is_none());
    let mut largest_first: Vec<(PoolId, &Pool, u32)> = pools
        .filter_map(|(id, pool)| Some((id, pool, next_count_down(winner, pool)?)))
        .collect();
    largest_first.sort_by_key(|(_, pool, _)| std::cmp::Reverse(pool.gpus()));
    for (_, pool, count) in &largest_first {
        let design = winner.what_if(&winner.spec.with_count(&pool.name, *count))?;
        if sim::obstacle(&design).is_none() {
            return Ok(Some(design));
        }
    }
    // Replicas fill every pool, so the nodes take some of them along.
    Ok(largest_first.first().map(|(id, _, count)| {
        let mut design = winner.design.clone();
        design.degrade(*id, *count);
        design
    }))
}
