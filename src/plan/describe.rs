//! From a design's outcomes to its entry in the results.

use indexmap::IndexMap;

use super::verdict::interval;
use crate::cost::{self, Cost, HOURS_A_YEAR, Purchase, Showback, YearUse};
use crate::results::*;
use crate::sim::{Breakdown, Distribution, JobScore, Outcome, PoolUsage, WaitCause};
use crate::study::{Design, JobStream, Pool, Sharing, Study, Workloads};
use crate::units::{Money, Time};

const MOST_TEAMS: usize = 20;

fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

/// `simulated` is missing for a design that cannot be built. The first check is at the recorded load.
pub(super) fn design(
    study: &Study,
    workloads: &Workloads,
    design: &Design,
    cost: Cost,
    simulated: Option<(&[Outcome], &YearUse)>,
    checks: Vec<Check>,
) -> DesignResult {
    let idle = PoolUsage::default();
    let usage = |pool: usize| simulated.map_or(&idle, |(outcomes, _)| &outcomes[0].usage.pools[pool]);
    let billed = |pool: usize| simulated.map_or(0.0, |(_, used)| used.pools[pool].billed);
    let mut result = DesignResult {
        name: design.name.clone(),
        family: design.family.clone(),
        parameters: design.parameters.clone(),
        gpus: design.gpus(),
        meets_sla: simulated.is_some() && checks.iter().all(|check| check.met),
        baseline: design.is_baseline,
        obstacle: None,
        over_limits: Vec::new(),
        services: IndexMap::new(),
        jobs: IndexMap::new(),
        utilization: Utilization::default(),
        cost,
        showback: Showback::default(),
        cost_per_useful_gpu_hour: None,
        pools: design.pools.iter().enumerate().map(|(id, it)| pool(study, it, usage(id), billed(id))).collect(),
        layout_changes: simulated.map_or(0, |(outcomes, _)| outcomes[0].layout_changes),
        checks,
        warnings: Vec::new(),
    };
    let Some((outcomes, used)) = simulated else { return result };
    result.utilization = utilization(design, outcomes);
    result.showback = cost::showback(design, workloads, &outcomes[0].usage, used, &study.finance);
    let run = Run { workloads, design, outcomes, verdicts: &result.checks[0].objectives, showback: &result.showback };
    let Utilization { busy, lost, gpu_hours, .. } = result.utilization;
    result.cost_per_useful_gpu_hour = run.per(result.showback.per_year, (busy - lost) * gpu_hours);
    result.services =
        workloads.services.iter().enumerate().map(|(id, it)| (it.name.clone(), run.service(id))).collect();
    result.jobs = workloads.streams.iter().enumerate().map(|(id, it)| (it.name.clone(), run.jobs(id))).collect();
    result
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
        ratio(outcome.usage.pools.iter().map(secs).sum(), provisioned(outcome)).clamp(0.0, 1.0)
    };
    let allocated: Vec<f64> = outcomes.iter().map(|outcome| share(outcome, |it| it.allocated_gpu_secs)).collect();
    let first = &outcomes[0];
    Utilization {
        allocated: allocated[0],
        busy: share(first, |it| it.busy_gpu_secs),
        peak_allocated: first.usage.peak_allocated,
        lost: share(first, |it| it.lost_gpu_secs),
        stranded: share(first, |it| it.stranded_gpu_secs),
        fragmented: share(first, |it| it.fragmented_gpu_secs),
        gpu_hours: provisioned(first) / 3600.0,
        allocated_interval: interval(&allocated).map(|ends| ends.map(|end| end.clamp(0.0, 1.0))),
    }
}

fn pool(study: &Study, pool: &Pool, used: &PoolUsage, billed_node_hours_per_year: f64) -> PoolResult {
    let node = &pool.node;
    let (sharing, slots) = match pool.sharing {
        Sharing::None => ("none", None),
        Sharing::Mig(_) => ("mig", None),
        Sharing::Fraction => ("fraction", None),
        Sharing::TimeSlice { slots } => ("time-slice", Some(slots)),
        Sharing::Mps { slots } => ("mps", Some(slots)),
    };
    let layouts = pool.mig().into_iter().flat_map(|(mig, plan)| {
        let slice = |&(id, start): &(_, u8)| Slice {
            profile: mig.get(id).name.clone(),
            start,
            width: mig.get(id).memory_slices,
            of: mig.memory_slices,
        };
        plan.layouts.iter().map(move |layout| layout.iter().map(slice).collect())
    });
    let (allocated, busy, on_a_node) = match (node.gpus, node.cpus) {
        (0, cpus) => (used.allocated_cpu_secs, used.allocated_cpu_secs, cpus.map_or(0.0, |cpus| cpus.count())),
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
        sharing: sharing.to_owned(),
        slots,
        layouts: layouts.collect(),
        price: node.price.filter(|_| pool.supply.is_on_site()),
        hourly: pool.hourly().map(|_| cost::hourly_rate(pool, 1, &study.finance)),
        price_source: [node.source.clone(), dated]
            .into_iter()
            .flatten()
            .reduce(|source, day| format!("{source}, {day}")),
        quote: node.quote.reference.clone(),
        quote_expires: node.quote.expires.map(|day| day.to_string()),
        peak_kw: node.peak_power.kilowatts(),
        rack_units: node.rack_units,
        capital: Purchase::of(pool, &study.finance).capital,
        peak_nodes: used.peak_nodes,
        billed_node_hours_per_year,
        allocated: ratio(allocated, used.node_secs * on_a_node),
        busy: ratio(busy, used.node_secs * on_a_node),
    }
}

struct Run<'a> {
    workloads: &'a Workloads,
    design: &'a Design,
    outcomes: &'a [Outcome],
    verdicts: &'a [Verdict],
    showback: &'a Showback,
}

impl Run<'_> {
    /// A yearly cost, over so many units in the scored window.
    fn per(&self, per_year: Money, units: f64) -> Option<Money> {
        (units > 0.0).then(|| per_year * (self.workloads.window().hours() / HOURS_A_YEAR / units))
    }

    fn sla(&self, workload: &str) -> Vec<Verdict> {
        self.verdicts.iter().filter(|verdict| verdict.workload == workload).cloned().collect()
    }

    fn spread(&self, unit: Time, times: impl Fn(&Outcome) -> &Distribution) -> Option<[f64; 2]> {
        let means: Vec<f64> = self.outcomes.iter().map(|outcome| times(outcome).mean_secs() / unit.secs()).collect();
        interval(&means).map(|ends| ends.map(|end| end.max(0.0)))
    }

    /// Only the baseline is a replay of what the log recorded.
    fn recorded(&self, unit: Time, times: impl Iterator<Item = (Time, Option<Time>)>) -> Option<Times> {
        let mut all = self.design.is_baseline.then(Distribution::default)?;
        times
            .filter(|(arrival, _)| *arrival >= self.workloads.warmup)
            .filter_map(|(_, time)| time)
            .for_each(|time| all.record(time));
        (all.count() > 0).then(|| Times::of(&all, unit))
    }

    fn service(&self, id: usize) -> ServiceResult {
        let (spec, outcome, unit) = (&self.workloads.services[id], &self.outcomes[0], Time::MILLISECOND);
        let (score, per_year) = (&outcome.services[id], self.showback.with_idle(&spec.name));
        let own =
            self.design.deployments.iter().zip(&outcome.deployments).filter(|(deployment, _)| deployment.service == id);
        let deployments = own.map(|(deployment, score)| DeploymentResult {
            name: deployment.name.clone(),
            pool: self.design.pools[deployment.pool].name.clone(),
            model: spec.model.clone(),
            device: deployment.device.to_string(),
            replicas: deployment.replicas,
            worked_out: deployment.is_worked_out,
            mean_replicas: score.ready_secs / self.workloads.window().secs(),
            peak_replicas: score.peak_replicas,
            busy: ratio(score.busy_secs, score.ready_secs).min(1.0),
            cold_starts: score.cold_starts,
            lost_replicas: score.lost_replicas,
            speed: deployment.speed.provenance.clone(),
        });
        let (requests, log) = (|| spec.trace.requests.iter().enumerate(), &spec.trace.recorded);
        let stands_for = spec.trace.stretch.factor();
        let per = |units: u64, unit: f64| self.per(per_year, units as f64 * f64::from(stands_for) / unit);
        ServiceResult {
            stands_for,
            requests: score.requests,
            completed: score.completed(),
            rejected: score.rejected(),
            too_large: score.too_large,
            queue_full: score.queue_full,
            timed_out: score.timed_out,
            unfinished: score.requests - score.completed() - score.rejected(),
            retries: score.retries,
            evictions: score.evictions,
            input_tokens: score.input_tokens,
            output_tokens: score.output_tokens,
            cached_tokens: score.cached_tokens,
            ttft_ms: Times::of(&score.ttft, unit),
            tpot_ms: Times::of(&score.tpot, unit),
            latency_ms: Times::of(&score.latency, unit),
            recorded_ttft_ms: self.recorded(unit, requests().map(|(index, it)| (it.time, log.ttft(index)))),
            recorded_latency_ms: self.recorded(unit, requests().map(|(index, it)| (it.time, log.latency(index)))),
            latency_ms_interval: self.spread(unit, |outcome| &outcome.services[id].latency),
            sla: self.sla(&spec.name),
            deployments: deployments.collect(),
            cost_per_thousand_requests: per(score.completed(), 1e3),
            cost_per_million_tokens: per(score.input_tokens + score.output_tokens, 1e6),
        }
    }

    fn jobs(&self, id: usize) -> JobsResult {
        let (spec, score, unit) = (&self.workloads.streams[id], &self.outcomes[0].streams[id], Time::SECOND);
        let causes = WaitCause::ALL.into_iter().zip(score.waited_secs).filter(|(_, secs)| *secs > 0.0);
        let gpus = self
            .design
            .pools
            .iter()
            .filter(|pool| pool.count > 0)
            .filter_map(|pool| Some((pool, pool.node.gpu.as_ref()?)));
        let gpus = gpus.filter(|(pool, gpu)| spec.allows_pool(&pool.name) && spec.allows_gpu(gpu));
        let pools = self.design.pools.iter().zip(&self.outcomes[0].usage.pools).filter(|(pool, _)| pool.node.gpus > 0);
        let held = pools
            .map(|(pool, used)| (pool.name.clone(), used.by_workload[self.workloads.services.len() + id] / 3600.0));
        JobsResult {
            jobs: score.jobs,
            completed: score.completed(),
            rejected: score.rejected,
            unplaceable: score.unplaceable,
            unfinished: score.unfinished,
            interruptions: score.interruptions,
            lost_gpu_hours: score.lost_gpu_secs / 3600.0,
            wait_s: Times::of(&score.wait, unit),
            completion_s: Times::of(&score.completion, unit),
            recorded_wait_s: self.recorded(unit, spec.trace.jobs.iter().map(|job| (job.submit, job.recorded_wait))),
            wait_s_interval: self.spread(unit, |outcome| &outcome.streams[id].wait),
            completion_s_interval: self.spread(unit, |outcome| &outcome.streams[id].completion),
            sla: self.sla(&spec.name),
            wait_hours_by_cause: causes.map(|(cause, secs)| (cause, secs / 3600.0)).collect(),
            gpu_hours_by_pool: held.filter(|(_, hours)| *hours > 0.0).collect(),
            by_size: score.by_size.iter().map(|(most, it)| group(size_band(*most), it)).collect(),
            by_team: teams(spec, score),
            speed: gpus.map(|(pool, gpu)| (gpu.name.clone(), spec.speed_on(&pool.node, gpu))).collect(),
            cost_per_job: self.per(self.showback.with_idle(&spec.name), score.completed() as f64),
        }
    }
}

fn size_band(most: u32) -> String {
    match most {
        0 => "no GPU".to_owned(),
        1 => "up to 1 GPU".to_owned(),
        2 => "2 GPUs".to_owned(),
        _ => format!("{} to {most} GPUs", most / 2 + 1),
    }
}

fn group(name: String, jobs: &Breakdown) -> Group {
    let wait_s = Times::of(&jobs.wait, Time::SECOND);
    Group { name, jobs: jobs.jobs, completed: jobs.wait.count(), gpu_hours: jobs.gpu_secs / 3600.0, wait_s }
}

fn teams(stream: &JobStream, score: &JobScore) -> Vec<Group> {
    let mut teams: Vec<_> =
        score.by_team.iter().map(|(team, jobs)| (stream.text(*team).unwrap_or(&stream.team), jobs)).collect();
    teams.sort_by(|a, b| b.1.gpu_secs.total_cmp(&a.1.gpu_secs).then(a.0.cmp(b.0)));
    teams.into_iter().take(MOST_TEAMS).map(|(name, jobs)| group(name.to_owned(), jobs)).collect()
}
