//! A finalist at another size: the small searches that the case makes for another load or another
//! supply.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::Subject;
use crate::diagnostic::Result;
use crate::evaluate::{Evaluated, Planner};
use crate::results::Footprint;
use crate::search::size::{self, Goal, SearchOptions};
use crate::study::{Deployment, Design, DesignSpec, Family, Pool};

/// For each of the many small searches.
const MOST_DESIGNS: usize = 100;
const MOST_REPLICAS: u32 = 100_000;

pub(super) fn footprint(evaluated: &Evaluated) -> Footprint {
    let pools = evaluated
        .design
        .pools
        .iter()
        .filter(|pool| pool.is_chosen());
    Footprint {
        gpus: evaluated.result.gpus,
        nodes: pools.map(|pool| (pool.name.clone(), pool.count)).collect(),
        total: evaluated.result.cost.total,
    }
}

/// The subject itself, on anything from no nodes to four times as many.
pub(super) fn freely(subject: Subject, planner: &Planner) -> Result<Option<Arc<Evaluated>>> {
    cheapest(subject, subject.spec, planner, |pool| {
        0..=most_nodes(pool.count)
    })
}

/// The subject on the most nodes that `freely` tries.
pub(super) fn largest(subject: Subject) -> DesignSpec {
    resizable_pools(subject.design).fold(subject.spec.clone(), |spec, pool| {
        spec.with_count(&pool.name, most_nodes(pool.count))
    })
}

pub(super) fn most_nodes(own: u32) -> u32 {
    (4 * own + 4).min(Pool::MOST_NODES)
}

pub(super) fn most_replicas(own: u32) -> u32 {
    (4 * own + 4).min(MOST_REPLICAS)
}

/// Those that are neither existing nor elastic.
pub(super) fn resizable_pools(design: &Design) -> impl Iterator<Item = &Pool> {
    let pools = design.pools.iter();
    pools.filter(|pool| pool.is_chosen() && pool.elastic.is_none())
}

/// Those that carry a whole service on a typed number of replicas.
pub(super) fn resizable_deployments(design: &Design) -> impl Iterator<Item = &Deployment> {
    design.deployments.iter().filter(|deployment| {
        let is_typed = deployment.autoscale.is_none() && !deployment.is_worked_out;
        is_typed && design.deployments_of(deployment.service).count() == 1
    })
}

/// `spec` is the subject's own, or derived from it. `counts` is asked about each of the subject's
/// pools that is neither existing nor elastic. The study's limits are not applied.
pub(super) fn cheapest(
    subject: Subject,
    spec: &DesignSpec,
    planner: &Planner,
    counts: impl Fn(&Pool) -> RangeInclusive<u32>,
) -> Result<Option<Arc<Evaluated>>> {
    let design = subject.design;
    let mut family = Family::around(spec);
    for pool in resizable_pools(design) {
        family.vary_count(&pool.name, counts(pool));
    }
    for deployment in resizable_deployments(design) {
        family.vary_replicas(&deployment.name, replicas(subject, deployment, planner));
    }
    let options = SearchOptions {
        goal: Goal::CheapestAtAnyCost,
        most_designs: MOST_DESIGNS,
        tick: subject.tick,
    };
    let planner = planner.abridged();
    let resolved = subject.study.resolve(spec)?.settled;
    let times = planner.required.load.largest() / subject.planner.required.load.largest();
    let expected_nodes = |name: &str| {
        let own = &design.pools[design.pool_named(name)?];
        let other = &resolved.pools[resolved.pool_named(name)?];
        Some(own.gpus() as f64 * times / f64::from(other.node.gpus.max(1)))
    };
    size::cheapest_near(&planner, &family, options, expected_nodes)
}

/// Replicas may fall only in step with their load, since the study may have fixed them for reasons
/// of its own.
fn replicas(subject: Subject, deployment: &Deployment, planner: &Planner) -> RangeInclusive<u32> {
    let load = |planner: &Planner| planner.required.load.factor(deployment.service);
    let share_left = (load(planner) / load(subject.planner)).min(1.0);
    let fewest = (f64::from(deployment.replicas) * share_left - 1e-9).ceil() as u32;
    fewest..=most_replicas(deployment.replicas)
}
