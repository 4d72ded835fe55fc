//! What the usual rule of thumb would have bought: whole GPUs for each workload's own peak.

use super::Subject;
use crate::diagnostic::Result;
use crate::ledger;
use crate::results::Dedicated;
use crate::study::{Design, JobStream, Pool, Supply};
use crate::units::Time;

/// Enough for any service to find room.
const AMPLE_NODES: u32 = 4096;

/// On the node type of the winner's largest bought pool.
pub(super) fn for_peaks(winner: Subject) -> Result<Option<Dedicated>> {
    let pools = &winner.design.pools;
    let bought = pools
        .iter()
        .filter(|pool| pool.supply == Supply::Buy && pool.gpus() > 0);
    let Some(main) = bought.max_by_key(|pool| pool.gpus()) else {
        return Ok(None);
    };
    let is_kept =
        |pool: &&Pool| pool.supply == Supply::Existing && pool.retires_after_years.is_none();
    let kept: Vec<Pool> = pools.iter().filter(is_kept).cloned().collect();
    // GPUs of another type cannot be counted off against these.
    let has_other_gpus = kept
        .iter()
        .any(|pool| pool.gpus() > 0 && pool.node.gpu_name() != main.node.gpu_name());
    if has_other_gpus || is_dedicated_already(winner) {
        return Ok(None);
    }
    let mut design =
        winner.what_if(&winner.spec.on_dedicated_gpus(&main.node.name, AMPLE_NODES))?;
    if design.obstacle().is_some() {
        return Ok(None);
    }
    let to_buy =
        peak_gpus(winner, &design, main)?.saturating_sub(kept.iter().map(Pool::gpus).sum());
    let nodes = to_buy.div_ceil(main.node.gpus.into()) as u32;
    design.pools[0].count = nodes;
    design.pools.extend(kept);
    design.room_work = winner.design.room_work;

    let finance = &winner.study.finance;
    let cost = &winner.evaluated.result.cost;
    let for_the_work =
        ledger::added_by_use(winner.design, cost, finance, |running| running.electricity);
    let total = ledger::least_cost(&design, finance).total + for_the_work;
    Ok(Some(Dedicated {
        node: main.node.name.clone(),
        nodes,
        gpus: design.gpus(),
        total,
    }))
}

fn is_dedicated_already(winner: Subject) -> bool {
    let workloads = &winner.study.workloads;
    let takes_whole_gpus = winner
        .design
        .deployments
        .iter()
        .all(|deployment| deployment.whole_gpus().is_some());
    workloads.services.len() == 1 && workloads.streams.is_empty() && takes_whole_gpus
}

fn peak_gpus(winner: Subject, dedicated: &Design, pool: &Pool) -> Result<u64> {
    let mut gpus = 0;
    for deployment in &dedicated.deployments {
        gpus += u64::from(deployment.replicas) * u64::from(deployment.whole_gpus().unwrap_or(0));
    }
    let workloads = winner
        .planner
        .evaluator
        .workloads(&winner.planner.required.load)?;
    for stream in &workloads.streams {
        gpus += peak_without_waiting(stream, pool, workloads.warmup);
    }
    Ok(gpus)
}

fn peak_without_waiting(stream: &JobStream, pool: &Pool, warmup: Time) -> u64 {
    let mut changes = Vec::new();
    for job in &stream.trace.jobs {
        let gpus = i64::from(job.gpus.rounded_up());
        let end = job.submit + job.duration.scaled(stream.stretch_on(job, &pool.node));
        changes.extend([(job.submit.max(warmup), gpus), (end.max(warmup), -gpus)]);
    }
    changes.sort_unstable();
    let mut held = 0;
    let mut peak = 0;
    for (_, change) in changes {
        held += change;
        peak = held.max(peak);
    }
    peak as u64
}
