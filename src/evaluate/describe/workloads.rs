//! How each service and each stream of jobs fared.

use indexmap::IndexMap;

use super::ratio;
use crate::evaluate::interval::interval;
use crate::evaluate::logged;
use crate::ledger::{HOURS_A_YEAR, Showback};
use crate::results::{
    CacheResult, DeploymentResult, Group, JobsResult, Launch, LoadSpread, Logged, PartitionResult,
    ServiceResult, Times, TrafficResult, Verdict,
};
use crate::sim::{Breakdown, Distribution, JobScore, Outcome, TrafficScore, WaitCause};
use crate::study::{Design, JobStream, Role, Workloads};
use crate::units::{Money, Time};

const MOST_GROUPS: usize = 20;

pub(super) struct Run<'a> {
    pub workloads: &'a Workloads,
    pub design: &'a Design,
    pub outcomes: &'a [Outcome],
    pub verdicts: &'a [Verdict],
    pub showback: &'a Showback,
}

impl Run<'_> {
    /// A yearly cost, over so many units in the scored window.
    pub fn unit_cost(&self, per_year: Money, units: f64) -> Option<Money> {
        (units > 0.0).then(|| per_year * (self.workloads.window().hours() / HOURS_A_YEAR / units))
    }

    fn sla(&self, workload: &str) -> Vec<Verdict> {
        self.verdicts
            .iter()
            .filter(|verdict| verdict.workload == workload)
            .cloned()
            .collect()
    }

    fn interval_over_seeds(
        &self,
        unit: Time,
        times: impl Fn(&Outcome) -> &Distribution,
    ) -> Option<[f64; 2]> {
        let means: Vec<f64> = self
            .outcomes
            .iter()
            .map(|outcome| times(outcome).mean_secs() / unit.secs())
            .collect();
        interval(&means).map(|ends| ends.map(|end| end.max(0.0)))
    }

    /// Only the baseline is a replay of what the log recorded.
    fn recorded(&self, logged: impl FnOnce(Time) -> Logged) -> Logged {
        match self.design.role == Role::Baseline {
            true => logged(self.workloads.warmup),
            false => Logged::default(),
        }
    }

    pub fn services(&self) -> IndexMap<String, ServiceResult> {
        let services = self.workloads.services.iter().enumerate();
        services
            .map(|(id, service)| (service.name.clone(), self.service(id)))
            .collect()
    }

    pub fn streams(&self) -> IndexMap<String, JobsResult> {
        let streams = self.workloads.streams.iter().enumerate();
        streams
            .map(|(id, stream)| (stream.name.clone(), self.jobs(id)))
            .collect()
    }

    fn service(&self, id: usize) -> ServiceResult {
        let spec = &self.workloads.services[id];
        let outcome = &self.outcomes[0];
        let score = &outcome.services[id];
        let unit = Time::MILLISECOND;
        let per_year = self.showback.with_idle(&spec.name);
        let own = self
            .design
            .deployments
            .iter()
            .zip(&outcome.deployments)
            .filter(|(deployment, _)| deployment.service == id);
        let has_fixed_replicas = own.clone().all(|(deployment, score)| {
            let are_alike = deployment.autoscale.is_none() && deployment.role.is_none();
            are_alike && score.lost_replicas == 0 && score.cold_starts == 0
        });
        let tiers = spec.tiers.iter().zip(&score.tiers);
        let deployments = own.map(|(deployment, score)| DeploymentResult {
            name: deployment.name.clone(),
            pool: self.design.pools[deployment.pool].name.clone(),
            model: spec.model.clone(),
            device: deployment.device.to_string(),
            replicas: deployment.replicas,
            worked_out: deployment.is_worked_out,
            kv_offload_gib: deployment.offload_memory.gib(),
            launch: Launch::new(deployment, spec),
            mean_replicas: score.ready_secs / self.workloads.window().secs(),
            peak_replicas: score.peak_replicas,
            busy: ratio(score.busy_secs, score.ready_secs).min(1.0),
            cold_starts: score.cold_starts,
            lost_replicas: score.lost_replicas,
            speed: deployment.speed.provenance.clone(),
        });
        let recorded = self.recorded(|warmup| logged::of_service(spec, warmup));
        let stands_for = spec.trace.sampling.factor();
        let per = |units: u64, unit: f64| {
            self.unit_cost(per_year, units as f64 * f64::from(stands_for) / unit)
        };
        ServiceResult {
            stands_for,
            own: TrafficResult::from_score(score),
            rejected: score.rejected(),
            queue_full: score.queue_full,
            timed_out: score.timed_out,
            evictions: score.evictions,
            recorded_ttft_ms: recorded.ttft_ms,
            recorded_latency_ms: recorded.latency_ms,
            latency_ms_interval: self
                .interval_over_seeds(unit, |outcome| &outcome.services[id].latency),
            tiers: tiers
                .map(|(tier, score)| (tier.name.clone(), TrafficResult::from_score(score)))
                .collect(),
            cache: CacheResult::from_score(score),
            load_spread: LoadSpread::from_counts(&score.routed).filter(|_| has_fixed_replicas),
            sla: self.sla(&spec.name),
            deployments: deployments.collect(),
            cost_per_thousand_requests: per(score.total(TrafficScore::completed), 1e3),
            cost_per_million_tokens: per(
                score.total(|own| own.input_tokens + own.output_tokens),
                1e6,
            ),
        }
    }

    fn partitions(&self, stream: &JobStream, score: &JobScore) -> Vec<PartitionResult> {
        let all = score
            .by_partition
            .iter()
            .filter(|_| score.by_partition.len() > 1);
        let named = all.map(|(label, jobs)| (stream.trace.labels.text(*label), jobs));
        let describe = |group: Group| {
            let pools = self.design.pools.iter().zip(&self.outcomes[0].usage.pools);
            let own = pools.filter(|(pool, _)| pool.serves(&group.name));
            let (used, had) = own.fold((0.0, 0.0), |(used, had), (pool, usage)| {
                (
                    used + usage.allocated_gpu_secs,
                    had + usage.node_secs * f64::from(pool.node.gpus),
                )
            });
            let recorded =
                self.recorded(|warmup| logged::of_partition(stream, &group.name, warmup));
            PartitionResult {
                recorded_wait_s: recorded.wait_s,
                allocated: (had > 0.0).then(|| used / had),
                group,
            }
        };
        largest(named).into_iter().map(describe).collect()
    }

    fn jobs(&self, id: usize) -> JobsResult {
        let spec = &self.workloads.streams[id];
        let score = &self.outcomes[0].streams[id];
        let unit = Time::SECOND;
        let causes = WaitCause::ALL
            .into_iter()
            .zip(score.waited_secs)
            .filter(|(_, secs)| *secs > 0.0);
        let gpus = self
            .design
            .pools
            .iter()
            .filter(|pool| pool.count > 0)
            .filter_map(|pool| Some((pool, pool.node.gpu.as_ref()?)));
        let gpus = gpus.filter(|(pool, gpu)| spec.allows_pool(&pool.name) && spec.allows_gpu(gpu));
        let pools = self
            .design
            .pools
            .iter()
            .zip(&self.outcomes[0].usage.pools)
            .filter(|(pool, _)| pool.node.gpus > 0);
        let held = pools.map(|(pool, used)| {
            (
                pool.name.clone(),
                used.by_workload[self.workloads.services.len() + id] / 3600.0,
            )
        });
        JobsResult {
            jobs: score.jobs,
            completed: score.completed(),
            rejected: score.rejected,
            unplaceable: score.unplaceable,
            unfinished: score.unfinished,
            interruptions: score.interruptions,
            lost_gpu_hours: score.lost_gpu_secs / 3600.0,
            wait_s: Times::from_distribution(&score.wait, unit),
            completion_s: Times::from_distribution(&score.completion, unit),
            recorded_wait_s: self.recorded(|warmup| logged::of_jobs(spec, warmup)).wait_s,
            wait_s_interval: self.interval_over_seeds(unit, |outcome| &outcome.streams[id].wait),
            completion_s_interval: self
                .interval_over_seeds(unit, |outcome| &outcome.streams[id].completion),
            sla: self.sla(&spec.name),
            wait_hours_by_cause: causes.map(|(cause, secs)| (cause, secs / 3600.0)).collect(),
            gpu_hours_by_pool: held.filter(|(_, hours)| *hours > 0.0).collect(),
            by_size: score
                .by_size
                .iter()
                .map(|(most, jobs)| group(size_band(*most), jobs))
                .collect(),
            by_team: teams(spec, score),
            by_partition: self.partitions(spec, score),
            speed: gpus
                .map(|(pool, gpu)| (gpu.name.clone(), spec.speed_on(&pool.node, gpu)))
                .collect(),
            cost_per_job: self.unit_cost(
                self.showback.with_idle(&spec.name),
                score.completed() as f64,
            ),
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
    let wait_s = Times::from_distribution(&jobs.wait, Time::SECOND);
    Group {
        name,
        jobs: jobs.jobs,
        completed: jobs.wait.count(),
        gpu_hours: jobs.gpu_secs / 3600.0,
        wait_s,
    }
}

fn teams(stream: &JobStream, score: &JobScore) -> Vec<Group> {
    let all = score.by_team.iter();
    largest(all.map(|(team, jobs)| (stream.text(*team).unwrap_or(&stream.team), jobs)))
}

/// By GPU-hours.
fn largest<'a>(all: impl Iterator<Item = (&'a str, &'a Breakdown)>) -> Vec<Group> {
    let mut all: Vec<_> = all.collect();
    all.sort_by(|(a, of_a), (b, of_b)| of_b.gpu_secs.total_cmp(&of_a.gpu_secs).then(a.cmp(b)));
    let kept = all.into_iter().take(MOST_GROUPS);
    kept.map(|(name, jobs)| group(name.to_owned(), jobs))
        .collect()
}
