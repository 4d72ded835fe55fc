//! A closer look at one design: its use over time, and its distributions.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::costing::Costing;
use super::logged;
use super::planner::Planner;
use crate::cluster::{GpuId, Hold};
use crate::diagnostic::Result;
use crate::ledger::{self, Plan, Terms};
use crate::results::{Curve, Featured, SharedGpus};
use crate::sim::{self, Distribution, Outcome, TrafficScore};
use crate::study::{Design, JobObjective, JobStream, PoolId, RequestLimits, Service, Workloads};
use crate::units::Time;

const HOURS_A_WEEK: usize = 168;

/// Keeps the saved series short; a chart shows no more.
fn trim(value: f64) -> f64 {
    (value * 1e3).round() / 1e3
}

fn trimmed(series: impl IntoIterator<Item = f64>) -> Vec<f64> {
    series.into_iter().map(trim).collect()
}

/// `typed` is the design's table from the study, with every sweep chosen.
pub(crate) fn describe(planner: &Planner, design: &Design, typed: toml::Table) -> Result<Featured> {
    let (evaluator, finance) = (&planner.evaluator, &planner.study.finance);
    let costing = Costing {
        simulates_all: true,
        ..planner.costing()
    };
    let today = costing.today(design)?;
    let periods = planner.costing().periods(design, &today)?;
    let ledger = Plan::for_design(design, &periods, finance).ledger();
    // A later year's load may be too large to generate, and the cost may not have needed it.
    let expected_use = costing.periods(design, &today).ok();
    let charge_rates =
        expected_use.map(|periods| ledger::charge_rates(design, &periods, &ledger, finance));
    let workloads = &*evaluator.recorded;
    let mut outcome = evaluator.outcome(design, &evaluator.today(), true)?;
    let timeline = outcome
        .usage
        .timeline
        .take()
        .expect("a timeline was asked for");
    let provisioned = |step: usize| {
        let pools = design.pools.iter().zip(&timeline.nodes);
        pools
            .map(|(pool, nodes)| nodes[step] * f64::from(pool.node.gpus))
            .sum()
    };
    let names = || workloads.names().map(str::to_owned);
    let wrapped =
        |key: &str, table: toml::Table| toml::Table::from_iter([(key.to_owned(), table.into())]);
    Ok(Featured {
        design: design.name.clone(),
        resolved: wrapped("designs", wrapped(&design.family, typed)).to_string(),
        step_s: timeline.step.secs(),
        provisioned_gpus: trimmed((0..timeline.waiting_gpus.len()).map(provisioned)),
        allocated_gpus: names()
            .zip(timeline.allocated_gpus.into_iter().map(trimmed))
            .collect(),
        waiting_gpus: trimmed(timeline.waiting_gpus),
        week: names().zip(weeks(workloads)).collect(),
        is_dated: workloads.is_dated,
        logged: names().zip(logged::of_all(workloads)).collect(),
        curves: curves(workloads, &outcome),
        shared_gpus: shared_gpus(design),
        terms: Terms::for_design(design, &ledger, finance),
        charge_rates: charge_rates.unwrap_or_default(),
        has_gap_before_delivery: planner.has_gap_before_delivery(design)?,
    })
}

fn shared_gpus(design: &Design) -> Vec<SharedGpus> {
    let mut tenants: BTreeMap<GpuId, (PoolId, Vec<String>)> = BTreeMap::new();
    for (deployment, claim) in sim::fixed_placements(design) {
        let tenant = match (claim.hold, design.pools[deployment.pool].mig()) {
            (Hold::Whole(_), _) => continue,
            (Hold::Slice { profile, .. }, Some((mig, _))) => {
                format!("{} ({})", deployment.name, mig.get(profile).name)
            }
            _ => deployment.name.clone(),
        };
        for gpu in claim.gpus() {
            let (_, names) = tenants.entry(gpu).or_insert((deployment.pool, Vec::new()));
            names.push(tenant.clone());
        }
    }
    let mut alike: IndexMap<(PoolId, Vec<String>), u32> = IndexMap::new();
    for gpu in tenants.into_values() {
        *alike.entry(gpu).or_default() += 1;
    }
    let pool_name = |pool: PoolId| design.pools[pool].name.clone();
    alike
        .into_iter()
        .map(|((pool, replicas), gpus)| SharedGpus {
            pool: pool_name(pool),
            gpus,
            replicas,
        })
        .collect()
}

/// For each workload: what arrives in each hour of the week.
fn weeks(workloads: &Workloads) -> Vec<Vec<Option<f64>>> {
    let mut weeks = Vec::new();
    for service in &workloads.services {
        let requests_before = |time| {
            let traces = service.all_traffic().map(|traffic| &traffic.trace.requests);
            let counts =
                traces.map(|requests| requests.partition_point(|request| request.time < time));
            counts.sum::<usize>() as f64
        };
        weeks.push(week(workloads, |time| {
            requests_before(time) * f64::from(service.trace.sampling.factor())
        }));
    }
    for JobStream { trace, .. } in &workloads.streams {
        let mut gpu_hours_before = vec![0.0];
        for (index, job) in trace.jobs.iter().enumerate() {
            gpu_hours_before
                .push(gpu_hours_before[index] + job.gpus.count() * job.duration.hours());
        }
        weeks.push(week(workloads, |time| {
            gpu_hours_before[trace.jobs.partition_point(|job| job.submit < time)]
        }));
    }
    weeks
}

fn week(workloads: &Workloads, arrived_before: impl Fn(Time) -> f64) -> Vec<Option<f64>> {
    let start = &workloads.time_zero;
    let into_the_hour = Time::MINUTE * start.minute() as u64 + Time::SECOND * start.second() as u64;
    let mut amounts = [0.0; HOURS_A_WEEK];
    let mut hours_covered = [0.0; HOURS_A_WEEK];
    for hour in 0..(workloads.horizon + into_the_hour)
        .nanos()
        .div_ceil(Time::HOUR.nanos())
    {
        let from = Time::HOUR * hour - into_the_hour;
        let to = (Time::HOUR * (hour + 1) - into_the_hour).min(workloads.horizon);
        let Ok(local) = start.checked_add(std::time::Duration::from_nanos(from.nanos())) else {
            break;
        };
        let cell = local.weekday().to_monday_zero_offset() as usize * 24 + local.hour() as usize;
        amounts[cell] = amounts[cell] + arrived_before(to) - arrived_before(from);
        hours_covered[cell] += (to - from).hours();
    }
    let cells = amounts.into_iter().zip(hours_covered);
    cells
        .map(|(amount, hours)| (hours > 0.25).then(|| trim(amount / hours)))
        .collect()
}

/// Each measure that an objective limits, and a workload's main one in any case.
fn curves(workloads: &Workloads, outcome: &Outcome) -> Vec<Curve> {
    let mut curves = Vec::new();
    let is_limited = |curve: &Curve| !curve.limits.is_empty();
    for (service, score) in workloads.services.iter().zip(&outcome.services) {
        for (tier, score) in (0..).zip(score.all_traffic()) {
            curves.extend(curves_of_traffic(service, tier, score));
        }
    }
    for (stream, score) in workloads.streams.iter().zip(&outcome.streams) {
        let curve = |measure, times, limit: fn(&JobObjective) -> Option<Time>| {
            let for_all = stream.sla.iter().filter(|objective| objective.covers_all());
            let limits = for_all
                .filter_map(|objective| Some((objective.target().share.get(), limit(objective)?)));
            curve(&stream.name, measure, times, limits)
        };
        curves.extend(curve("wait", &score.wait, |objective| objective.wait));
        let completion = curve("time to completion", &score.completion, |objective| {
            objective.deadline
        });
        curves.extend(completion.filter(is_limited));
    }
    curves
}

fn curves_of_traffic(service: &Service, tier: u8, score: &TrafficScore) -> Vec<Curve> {
    let objectives = || {
        service
            .sla
            .iter()
            .filter(|objective| objective.tier == tier)
    };
    let curve = |measure, times, limit: fn(RequestLimits) -> Time| {
        let limits = objectives()
            .map(|objective| (objective.target().share.get(), limit(objective.limits())));
        let limits = limits.filter(|(_, limit)| *limit != Time::NEVER);
        curve(&service.traffic(tier).label, measure, times, limits)
    };
    let is_limited = |curve: &Curve| !curve.limits.is_empty();
    let has_sla = objectives().next().is_some();
    let all = [
        curve("time to first token", &score.ttft, |limits| limits.ttft).filter(is_limited),
        curve("time per output token", &score.tpot, |limits| limits.tpot).filter(is_limited),
        curve("latency", &score.latency, |limits| limits.latency)
            .filter(|curve| is_limited(curve) || !has_sla),
    ];
    all.into_iter().flatten().collect()
}

fn curve(
    workload: &str,
    measure: &str,
    times: &Distribution,
    limits: impl Iterator<Item = (f64, Time)>,
) -> Option<Curve> {
    let shares = (1..50)
        .map(|step| f64::from(step) / 50.0)
        .chain([0.99, 0.995, 0.999, 1.0]);
    (times.count() > 0).then(|| Curve {
        workload: workload.to_owned(),
        measure: measure.to_owned(),
        points: shares
            .map(|share| [share, times.quantile(share).secs()])
            .collect(),
        limits: limits.map(|(share, limit)| [share, limit.secs()]).collect(),
    })
}
