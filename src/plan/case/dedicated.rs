//! What the usual rule of thumb would have bought: whole GPUs for each workload's own peak.

use super::Inputs;
use super::variant::{Variant, table};
use crate::cost::least_cost;
use crate::diagnostic::Result;
use crate::perf::Part;
use crate::results::Dedicated;
use crate::study::{Deployment, JobStream, Pool, Supply};
use crate::units::Time;

/// On the node type of the winner's largest bought pool.
pub(super) fn peak(inputs: &Inputs) -> Result<Option<Dedicated>> {
    let (planner, winner) = (inputs.planner, inputs.winner);
    let bought = winner.design.pools.iter().filter(|pool| pool.supply == Supply::Buy && pool.gpus() > 0);
    let Some(pool) = bought.max_by_key(|pool| pool.gpus()) else { return Ok(None) };
    let existing =
        winner.design.pools.iter().filter(|it| it.supply == Supply::Existing && it.retires_after_years.is_none());
    let existing: Vec<Pool> = existing.cloned().collect();
    let name_of_gpu = |pool: &Pool| pool.node.gpu.as_ref().map(|gpu| gpu.name.clone());
    let (services, streams) = (&planner.study.workloads.services, &planner.study.workloads.streams);
    let is_whole = |it: &Deployment| matches!(it.device.part, Part::Whole(_));
    let is_dedicated = services.len() == 1 && streams.is_empty() && winner.design.deployments.iter().all(is_whole);
    // GPUs of another type cannot be counted off against these.
    if is_dedicated || existing.iter().any(|it| it.gpus() > 0 && name_of_gpu(it) != name_of_gpu(pool)) {
        return Ok(None);
    }
    let one_pool = table([("main", table([("node", pool.node.name.as_str().into()), ("count", 4096.into())]).into())]);
    let mut variant = Variant::with_table(inputs, table([("pools", one_pool.into())]));
    for deployment in &winner.design.deployments {
        let typed = inputs.table.get("deploy").and_then(|all| all.get(&deployment.name)?.as_table());
        let engine = typed.into_iter().flatten().filter(|(key, _)| {
            ["precision", "kv_precision", "engine", "max_sequences", "max_batch_tokens"].contains(&key.as_str())
        });
        let engine: toml::Table = engine.map(|(key, value)| (key.clone(), value.clone())).collect();
        if !engine.is_empty() {
            *variant.entry("deploy", &planner.study.workloads.services[deployment.service].name) = engine;
        }
    }
    let mut design = variant.design()?;
    if design.obstacle.is_some() {
        return Ok(None);
    }
    let of_services = design
        .deployments
        .iter()
        .map(|it| u64::from(it.replicas) * if let Part::Whole(gpus) = it.device.part { gpus.into() } else { 0 });
    let at_most = planner.simulator.workloads(&planner.required)?;
    let gpus: u64 =
        of_services.chain(at_most.streams.iter().map(|stream| peak_gpus(stream, pool, at_most.warmup))).sum();
    let nodes = gpus.saturating_sub(existing.iter().map(Pool::gpus).sum()).div_ceil(pool.node.gpus.into()) as u32;
    design.pools[0].count = nodes;
    design.pools.extend(existing);
    design.room_work = winner.design.room_work;
    let finance = &planner.study.finance;
    let busy_years = winner.result.cost.years.iter().zip(least_cost(&winner.design, finance).years).zip(1..);
    let working = busy_years.map(|((used, idle), year)| {
        (used.running.electricity - idle.running.electricity) * finance.discount(f64::from(year))
    });
    Ok(Some(Dedicated {
        node: pool.node.name.clone(),
        nodes,
        gpus: design.gpus(),
        total: least_cost(&design, finance).total + working.sum(),
    }))
}

/// If every job started as it came.
fn peak_gpus(stream: &JobStream, pool: &Pool, warmup: Time) -> u64 {
    let changes = stream.trace.jobs.iter().flat_map(|job| {
        let gpus = job.gpus.rounded_up();
        let end = job.submit + job.duration.scaled(stream.stretch_on(job, &pool.node));
        [(job.submit.max(warmup), i64::from(gpus)), (end.max(warmup), -i64::from(gpus))]
    });
    let mut changes: Vec<_> = changes.collect();
    changes.sort_unstable();
    changes
        .into_iter()
        .scan(0, |held, (_, change)| Some(std::mem::replace(held, *held + change) + change))
        .max()
        .unwrap_or(0)
        .max(0) as u64
}
