//! Where nothing passes: the design that comes nearest, and what more it would take.

use super::branch::{DesignId, Searched, best_of};
use super::explorer::{Goal, SearchOptions};
use super::line::Amounts;
use crate::diagnostic::Result;
use crate::evaluate::{Planner, bisect};
use crate::results::{DesignResult, Enlarged};
use crate::study::{AxisKind, Family, Pool, with_index};

/// Where a service misses either way, fewer replicas may be this many times as slow.
const TOLERABLE_SLOWDOWN: f64 = 2.0;
/// Times the nearest design's nodes and replicas.
const MOST_ENLARGED: u32 = 16;
const MOST_REPLICAS: u32 = 100_000;

/// The best miss is often the largest design that the study allows. This lists the smallest that
/// does as well.
pub(super) fn shrink(
    planner: &Planner,
    searched: &mut Searched,
    options: SearchOptions,
) -> Result<()> {
    let best = best_of(&searched.found).filter(|(_, best)| best.result.obstacle.is_none());
    let Some((id, largest)) = best.filter(|(_, best)| !best.result.meets_sla) else {
        return Ok(());
    };
    let DesignId { family, mut choice } = id.clone();
    let mut explorer = searched.explorer(planner, family, options);
    let mut scratch = explorer.clone();
    let Amounts {
        fixed_pools,
        elastic_pools,
        replicas,
    } = Amounts::find(&explorer, &choice)?;
    let pools = elastic_pools
        .into_iter()
        .chain(fixed_pools)
        .map(|(axis, _)| axis);
    for axis in replicas.into_values().chain(pools) {
        // Counted from 1, so that 0 can stand for too few.
        let fewest = bisect(0, choice[axis] as u64 + 1, |place| {
            let smaller = scratch.evaluate(&with_index(&choice, axis, place as usize - 1))?;
            Ok(smaller.is_some_and(|smaller| does_as_well(&smaller.result, &largest.result)))
        })?;
        choice[axis] = fewest as usize - 1;
    }
    explorer.evaluate(&choice)?;
    searched.add(family, explorer);
    Ok(())
}

fn does_as_well(smaller: &DesignResult, largest: &DesignResult) -> bool {
    let tightest = |design: &DesignResult, workload: &str| {
        let own = design
            .verdicts()
            .filter(|(_, verdict)| verdict.workload == workload);
        own.map(|(_, verdict)| verdict.margin()).fold(0.0, f64::min)
    };
    let mut workloads = largest.services.keys().chain(largest.jobs.keys());
    let mut services = smaller.services.iter().zip(largest.services.values());
    workloads.all(|name| tightest(smaller, name) >= tightest(largest, name))
        && services.all(|((name, own), ample)| {
            let most = ample.latency_ms.mean.map(|mean| mean * TOLERABLE_SLOWDOWN);
            tightest(smaller, name) == 0.0 || own.latency_ms.mean <= most
        })
}

/// The cheapest way to make the nearest design keep the SLAs with more nodes or replicas than the
/// study allows.
pub(super) fn enlarge(
    planner: &Planner,
    searched: &Searched,
    options: SearchOptions,
) -> Result<Option<Enlarged>> {
    let Some((id, nearest)) = best_of(&searched.found) else {
        return Ok(None);
    };
    let study = planner.study;
    let mut family = Family::around(&study.spec(&study.families[id.family], &id.choice)?);
    let design = &nearest.design;
    let up_to = |own: u32, most: u32| own..=(MOST_ENLARGED * own.max(1)).min(most).max(own);
    for pool in design.pools.iter().filter(|pool| pool.is_chosen()) {
        family.vary_count(&pool.name, up_to(pool.count, Pool::MOST_NODES));
    }
    for deployment in &design.deployments {
        if deployment.autoscale.is_none() && !deployment.is_worked_out {
            family.vary_replicas(&deployment.name, up_to(deployment.replicas, MOST_REPLICAS));
        }
    }
    let options = SearchOptions {
        goal: Goal::CheapestAtAnyCost,
        most_designs: 100,
        ..options
    };
    let Some(enough) = super::cheapest(&planner.abridged(), &family, options)? else {
        return Ok(None);
    };
    let raised = family.axes.iter().filter_map(|axis| {
        let amount = match axis.kind() {
            AxisKind::Count { pool } => enough.design.pools[enough.design.pool_named(pool)?].count,
            AxisKind::Replicas { deployment } => {
                let mut all = enough.design.deployments.iter();
                all.find(|own| own.name == deployment)?.replicas
            }
            AxisKind::Offer | AxisKind::Setting => return None,
        };
        (amount > axis.amount(0)).then(|| (axis.key(), amount))
    });
    Ok(Some(Enlarged {
        raised: raised.collect(),
        total: enough.result.cost.total,
        is_within_limits: enough.result.over_limits.is_empty(),
    }))
}
