//! From a design's outcomes to its entry in the results.

mod workloads;

use indexmap::IndexMap;

use super::interval::interval;
use crate::ledger::{self, Cost, Showback, YearUse};
use crate::results::{Check, DesignResult, PoolResult, Slice, Utilization, Verdict};
use crate::sim::{Outcome, PoolUsage};
use crate::study::{Design, Finance, Pool, Role, Sharing, SharingKind, Workloads};
use workloads::Run;

fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

/// What a design did at the recorded load.
pub(super) struct Simulated<'a> {
    pub workloads: &'a Workloads,
    /// One for each seed.
    pub outcomes: &'a [Outcome],
    pub recorded_year: &'a YearUse,
    pub checks: Vec<Check>,
    /// Those that each workload's own entry shows.
    pub verdicts: Vec<Verdict>,
}

/// A design that has run nothing.
pub(super) fn idle(design: &Design, cost: Cost, finance: &Finance) -> DesignResult {
    let pools = design
        .pools
        .iter()
        .map(|pool| pool_result(pool, &PoolUsage::default(), 0.0, &cost, finance));
    let pools = pools.collect();
    with_pools(design, cost, pools)
}

pub(super) fn simulated(
    design: &Design,
    cost: Cost,
    simulated: Simulated,
    finance: &Finance,
) -> DesignResult {
    let Simulated {
        workloads,
        outcomes,
        recorded_year,
        checks,
        verdicts,
    } = simulated;
    let usage = &outcomes[0].usage;
    let pools = design
        .pools
        .iter()
        .zip(&usage.pools)
        .zip(&cost.years[0].node_hours);
    let pools =
        pools.map(|((pool, used), year)| pool_result(pool, used, year.billed, &cost, finance));
    let pools = pools.collect();
    let utilization = utilization(design, outcomes);
    let useful_gpu_hours = (utilization.busy - utilization.lost) * utilization.gpu_hours;
    let showback = ledger::showback(design, workloads, usage, recorded_year, finance);
    let run = Run {
        workloads,
        design,
        outcomes,
        verdicts: &verdicts,
        showback: &showback,
    };
    DesignResult {
        meets_sla: checks.iter().all(|check| check.met),
        services: run.services(),
        jobs: run.streams(),
        cost_per_useful_gpu_hour: run.unit_cost(showback.per_year, useful_gpu_hours),
        layout_changes: outcomes[0].layout_changes,
        utilization,
        showback,
        checks,
        ..with_pools(design, cost, pools)
    }
}

fn with_pools(design: &Design, cost: Cost, pools: Vec<PoolResult>) -> DesignResult {
    DesignResult {
        name: design.name.clone(),
        family: design.family.clone(),
        parameters: design.parameters.clone(),
        gpus: design.gpus(),
        meets_sla: false,
        baseline: design.role == Role::Baseline,
        obstacle: None,
        over_limits: Vec::new(),
        services: IndexMap::new(),
        jobs: IndexMap::new(),
        delay: None,
        utilization: Utilization::default(),
        cost,
        showback: Showback::default(),
        cost_per_useful_gpu_hour: None,
        pools,
        layout_changes: 0,
        checks: Vec::new(),
        warnings: Vec::new(),
    }
}

fn utilization(design: &Design, outcomes: &[Outcome]) -> Utilization {
    let provisioned = |outcome: &Outcome| -> f64 {
        design
            .pools
            .iter()
            .zip(&outcome.usage.pools)
            .map(|(pool, used)| used.node_secs * f64::from(pool.node.gpus))
            .sum()
    };
    let share = |outcome: &Outcome, secs: fn(&PoolUsage) -> f64| {
        ratio(
            outcome.usage.pools.iter().map(secs).sum(),
            provisioned(outcome),
        )
        .clamp(0.0, 1.0)
    };
    let allocated: Vec<f64> = outcomes
        .iter()
        .map(|outcome| share(outcome, |pool| pool.allocated_gpu_secs))
        .collect();
    let first = &outcomes[0];
    Utilization {
        allocated: allocated[0],
        busy: share(first, |pool| pool.busy_gpu_secs),
        peak_allocated: first.usage.peak_allocated,
        lost: share(first, |pool| pool.lost_gpu_secs),
        stranded: share(first, |pool| pool.stranded_gpu_secs),
        fragmented: share(first, |pool| pool.fragmented_gpu_secs),
        gpu_hours: provisioned(first) / 3600.0,
        allocated_interval: interval(&allocated).map(|ends| ends.map(|end| end.clamp(0.0, 1.0))),
    }
}

fn pool_result(
    pool: &Pool,
    used: &PoolUsage,
    billed_node_hours_per_year: f64,
    cost: &Cost,
    finance: &Finance,
) -> PoolResult {
    let node = &pool.node;
    let (sharing, slots) = match pool.sharing {
        Sharing::None => (SharingKind::None, None),
        Sharing::Mig(_) => (SharingKind::Mig, None),
        Sharing::Fraction => (SharingKind::Fraction, None),
        Sharing::TimeSlice { slots } => (SharingKind::TimeSlice, Some(slots)),
        Sharing::Mps { slots } => (SharingKind::Mps, Some(slots)),
    };
    let layouts = pool.mig().into_iter().flat_map(|(mig, plan)| {
        let slice = |&(id, start): &(_, u8)| Slice {
            profile: mig.get(id).name.clone(),
            start,
            width: mig.get(id).memory_slices,
            of: mig.memory_slices,
        };
        plan.layouts
            .iter()
            .map(move |layout| layout.iter().map(slice).collect())
    });
    let (allocated, busy, on_a_node) = match (node.gpus, node.cpus) {
        (0, cpus) => (
            used.allocated_cpu_secs,
            used.allocated_cpu_secs,
            cpus.map_or(0.0, |cpus| cpus.count()),
        ),
        (gpus, _) => (used.allocated_gpu_secs, used.busy_gpu_secs, gpus.into()),
    };
    let dated = node.priced_on.map(|day| day.to_string());
    PoolResult {
        name: pool.name.clone(),
        node: node.name.clone(),
        count: pool.count,
        gpu: node.gpu.as_ref().map(|gpu| gpu.name.clone()),
        gpus_per_node: node.gpus,
        supply: pool.supply,
        elastic: pool.elastic.is_some(),
        sharing,
        slots,
        layouts: layouts.collect(),
        price: node.price.filter(|_| pool.supply.is_on_site()),
        hourly: pool.hourly().map(|_| ledger::hourly_rate(pool, 1, finance)),
        price_source: [node.source.clone(), dated]
            .into_iter()
            .flatten()
            .reduce(|source, day| format!("{source}, {day}")),
        quote: node.quote.reference.clone(),
        quote_expires: node.quote.expires.map(|day| day.to_string()),
        peak_kw: node.peak_power.kilowatts(),
        rack_units: node.rack_units,
        capital: ledger::upfront(&cost.ledger, |entry| entry.is_of(&pool.name)),
        peak_nodes: used.peak_nodes,
        billed_node_hours_per_year,
        allocated: ratio(allocated, used.node_secs * on_a_node),
        busy: ratio(busy, used.node_secs * on_a_node),
    }
}
