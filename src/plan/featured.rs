//! A closer look at one design: its use over time, and its distributions.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::Planner;
use crate::cluster::{GpuId, Hold};
use crate::cost::Terms;
use crate::diagnostic::Result;
use crate::results::{Curve, Featured, SharedGpus};
use crate::sim::{self, Distribution, Outcome};
use crate::study::{Design, PoolId, Service, Workloads};
use crate::units::Time;

const HOURS_A_WEEK: usize = 168;

/// Keeps the saved series short; a chart shows no more.
fn trimmed(series: impl IntoIterator<Item = f64>) -> Vec<f64> {
    series.into_iter().map(|value| (value * 1e3).round() / 1e3).collect()
}

pub(super) fn of(planner: &Planner, design: &Design, table: toml::Table) -> Result<Featured> {
    let workloads = &*planner.simulator.recorded;
    let mut outcome = planner.simulator.outcome(design, &planner.recorded_load(), planner.study.seed, true)?;
    let timeline = outcome.usage.timeline.take().expect("a timeline was asked for");
    let provisioned = |step: usize| {
        design.pools.iter().zip(&timeline.nodes).map(|(pool, it)| it[step] * f64::from(pool.node.gpus)).sum()
    };
    let names = || workloads.names().map(str::to_owned);
    let wrapped = |key: &str, table: toml::Table| toml::Table::from_iter([(key.to_owned(), table.into())]);
    Ok(Featured {
        design: design.name.clone(),
        resolved: wrapped("designs", wrapped(&design.family, table)).to_string(),
        step_s: timeline.step.secs(),
        provisioned_gpus: trimmed((0..timeline.waiting_gpus.len()).map(provisioned)),
        allocated_gpus: names().zip(timeline.allocated_gpus.into_iter().map(trimmed)).collect(),
        waiting_gpus: trimmed(timeline.waiting_gpus),
        week: names().zip(weeks(workloads)).collect(),
        is_dated: workloads.is_dated,
        curves: curves(workloads, &outcome),
        shared_gpus: shared_gpus(design),
        terms: Terms::of(design, &planner.study.finance),
    })
}

fn shared_gpus(design: &Design) -> Vec<SharedGpus> {
    let mut gpus: BTreeMap<GpuId, (PoolId, Vec<String>)> = BTreeMap::new();
    for (deployment, claim) in sim::first_seats(design) {
        let (pool, name) = (&design.pools[deployment.pool], &deployment.name);
        let tenant = match (claim.hold, pool.mig()) {
            (Hold::Whole(_), _) => continue,
            (Hold::Slice { profile, .. }, Some((mig, _))) => format!("{name} ({})", mig.get(profile).name),
            _ => name.clone(),
        };
        claim.gpus().for_each(|gpu| gpus.entry(gpu).or_insert((deployment.pool, Vec::new())).1.push(tenant.clone()));
    }
    let mut alike: IndexMap<(PoolId, Vec<String>), u32> = IndexMap::new();
    gpus.into_values().for_each(|gpu| *alike.entry(gpu).or_default() += 1);
    let describe = |((pool, replicas), gpus): ((PoolId, _), _)| SharedGpus {
        pool: design.pools[pool].name.clone(),
        gpus,
        replicas,
    };
    alike.into_iter().map(describe).collect()
}

fn weeks(workloads: &Workloads) -> Vec<Vec<Option<f64>>> {
    let into_the_hour =
        Time::MINUTE * workloads.time_zero.minute() as u64 + Time::SECOND * workloads.time_zero.second() as u64;
    let hours = (workloads.horizon + into_the_hour).nanos().div_ceil(Time::HOUR.nanos());
    let week = |arrived_before: &dyn Fn(Time) -> f64| {
        let mut cells = vec![(0.0, 0.0); HOURS_A_WEEK];
        for hour in 0..hours {
            let (from, to) =
                (Time::HOUR * hour - into_the_hour, (Time::HOUR * (hour + 1) - into_the_hour).min(workloads.horizon));
            let Ok(local) = workloads.time_zero.checked_add(std::time::Duration::from_nanos(from.nanos())) else {
                break;
            };
            let cell = &mut cells[local.weekday().to_monday_zero_offset() as usize * 24 + local.hour() as usize];
            *cell = (cell.0 + arrived_before(to) - arrived_before(from), cell.1 + (to - from).hours());
        }
        cells.into_iter().map(|(amount, hours)| (hours > 0.25).then(|| trimmed([amount / hours])[0])).collect()
    };
    let services = workloads.services.iter().map(|Service { trace, .. }| {
        week(&|time| trace.requests.partition_point(|it| it.time < time) as f64 * f64::from(trace.stretch.factor()))
    });
    let streams = workloads.streams.iter().map(|stream| {
        let jobs = &stream.trace.jobs;
        let sums = jobs
            .iter()
            .scan(0.0, |sum, job| Some(std::mem::replace(sum, *sum + job.gpus.count() * job.duration.hours())));
        let mut sums: Vec<f64> = sums.collect();
        sums.push(sums.last().zip(jobs.last()).map_or(0.0, |(sum, job)| sum + job.gpus.count() * job.duration.hours()));
        week(&|time| sums[jobs.partition_point(|job| job.submit < time)])
    });
    services.chain(streams).collect()
}

fn curves(workloads: &Workloads, outcome: &Outcome) -> Vec<Curve> {
    let mut curves = Vec::new();
    let mut add = |workload: &str, measure: &str, times: &Distribution, limits: Vec<(Time, f64)>, is_default: bool| {
        let limits: Vec<_> =
            limits.into_iter().filter(|it| it.0 != Time::NEVER).map(|(limit, share)| [share, limit.secs()]).collect();
        if times.count() > 0 && (is_default || !limits.is_empty()) {
            let shares = (1..50).map(|step| f64::from(step) / 50.0).chain([0.99, 0.995, 0.999, 1.0]);
            let points = shares.map(|share| [share, times.quantile(share).secs()]).collect();
            curves.push(Curve { workload: workload.to_owned(), measure: measure.to_owned(), points, limits });
        }
    };
    for (service, score) in workloads.services.iter().zip(&outcome.services) {
        let limits = |limit: fn(crate::study::RequestLimits) -> Time| {
            service.sla.iter().map(|it| (limit(it.limits()), it.target().share.get())).collect()
        };
        add(&service.name, "time to first token", &score.ttft, limits(|it| it.ttft), false);
        add(&service.name, "time per output token", &score.tpot, limits(|it| it.tpot), false);
        add(&service.name, "latency", &score.latency, limits(|it| it.latency), service.sla.is_empty());
    }
    for (stream, score) in workloads.streams.iter().zip(&outcome.streams) {
        let limits = |limit: fn(&crate::study::JobObjective) -> Option<Time>| {
            stream
                .sla
                .iter()
                .filter(|it| it.covers_all())
                .filter_map(|it| Some((limit(it)?, it.target().share.get())))
                .collect()
        };
        add(&stream.name, "wait", &score.wait, limits(|it| it.wait), true);
        add(&stream.name, "time to completion", &score.completion, limits(|it| it.deadline), false);
    }
    curves
}
