//! How one service or one stream of jobs fared on a design.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Launch, Verdict};
use crate::perf::Provenance;
use crate::sim::{Distribution, ServiceScore, TrafficScore, WaitCause};
use crate::units::{Money, Time};

/// All are null where nothing completed.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Times {
    pub mean: Option<f64>,
    pub p50: Option<f64>,
    pub p90: Option<f64>,
    pub p95: Option<f64>,
    pub p99: Option<f64>,
    pub max: Option<f64>,
}

impl Times {
    pub fn from_distribution(times: &Distribution, unit: Time) -> Self {
        let in_unit =
            |time: Time| (times.count() > 0).then(|| time.nanos() as f64 / unit.nanos() as f64);
        let [p50, p90, p95, p99] =
            [0.5, 0.9, 0.95, 0.99].map(|share| in_unit(times.quantile(share)));
        Self {
            mean: p50.map(|_| times.mean_secs() / unit.secs()),
            p50,
            p90,
            p95,
            p99,
            max: in_unit(times.max()),
        }
    }
}

/// Counts of requests and tokens, and times, are of its own traffic. The rest covers its tiers too.
#[derive(Clone, Debug, Serialize, Deserialize, derive_more::Deref)]
pub(crate) struct ServiceResult {
    /// How many real requests each of those counted here stands for; 1 without `sample`.
    pub stands_for: u32,
    #[deref]
    #[serde(flatten)]
    pub own: TrafficResult,
    /// The sum of `too_large` and the next two.
    pub rejected: u64,
    pub queue_full: u64,
    pub timed_out: u64,
    pub evictions: u64,
    /// On the baseline, where the log has them.
    pub recorded_ttft_ms: Option<Times>,
    pub recorded_latency_ms: Option<Times>,
    /// For the mean latency over the seeds.
    pub latency_ms_interval: Option<[f64; 2]>,
    /// The most urgent first.
    #[serde(default)]
    pub tiers: IndexMap<String, TrafficResult>,
    /// For a language model.
    #[serde(default)]
    pub cache: Option<CacheResult>,
    /// Where there are several replicas, and always the same.
    #[serde(default)]
    pub load_spread: Option<LoadSpread>,
    pub sla: Vec<Verdict>,
    pub deployments: Vec<DeploymentResult>,
    pub cost_per_thousand_requests: Option<Money>,
    pub cost_per_million_tokens: Option<Money>,
}

impl ServiceResult {
    /// A count over its own traffic and its tiers.
    pub fn total(&self, count: impl Fn(&TrafficResult) -> u64) -> u64 {
        count(&self.own) + self.tiers.values().map(count).sum::<u64>()
    }
}

/// Of a service's own requests, or of one of its tiers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TrafficResult {
    pub requests: u64,
    pub completed: u64,
    pub too_large: u64,
    pub unfinished: u64,
    pub retries: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cached_tokens: u64,
    pub ttft_ms: Times,
    pub tpot_ms: Times,
    pub latency_ms: Times,
}

impl TrafficResult {
    pub fn from_score(score: &TrafficScore) -> Self {
        let millis = |times| Times::from_distribution(times, Time::MILLISECOND);
        Self {
            requests: score.requests,
            completed: score.completed(),
            too_large: score.too_large,
            unfinished: score.unfinished(),
            retries: score.retries,
            input_tokens: score.input_tokens,
            output_tokens: score.output_tokens,
            cached_tokens: score.cached_tokens,
            ttft_ms: millis(&score.ttft),
            tpot_ms: millis(&score.tpot),
            latency_ms: millis(&score.latency),
        }
    }
}

/// How the replicas' KV caches fared.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct CacheResult {
    /// The share of the service's own prompt tokens that needed no prefill.
    pub hit_rate: f64,
    /// The share of a cache that running requests held, while its replica had work.
    pub mean_fill: f64,
    /// The most in any replica.
    pub peak_fill: f64,
}

impl CacheResult {
    pub fn from_score(score: &ServiceScore) -> Option<Self> {
        (score.worked_secs > 0.0).then(|| Self {
            hit_rate: score.cached_tokens as f64 / score.input_tokens.max(1) as f64,
            mean_fill: score.cache_held_secs / score.worked_secs,
            peak_fill: score.cache_peak,
        })
    }
}

/// The fewest and the most of a service's own requests that one replica got, over the mean.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct LoadSpread {
    pub least: f64,
    pub most: f64,
}

impl LoadSpread {
    /// `counts` has one for each replica.
    pub fn from_counts(counts: &[u64]) -> Option<Self> {
        let mean = counts.iter().sum::<u64>() as f64 / counts.len() as f64;
        let spread = Self {
            least: *counts.iter().min()? as f64 / mean,
            most: *counts.iter().max()? as f64 / mean,
        };
        (counts.len() > 1 && mean > 0.0).then_some(spread)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DeploymentResult {
    pub name: String,
    pub pool: String,
    pub model: String,
    pub device: String,
    /// At time zero.
    pub replicas: u32,
    /// The study left its size open.
    pub worked_out: bool,
    /// Of host memory, for each replica.
    #[serde(default)]
    pub kv_offload_gib: f64,
    /// For a language model.
    #[serde(default)]
    pub launch: Option<Launch>,
    pub mean_replicas: f64,
    pub peak_replicas: u32,
    /// The share of their time that replicas had work.
    pub busy: f64,
    pub cold_starts: u64,
    pub lost_replicas: u64,
    pub speed: Provenance,
}

impl DeploymentResult {
    /// Its hardware, and how its work is dealt out there.
    pub fn hardware(&self) -> String {
        let mut words = vec![self.device.clone()];
        if let Some(launch) = &self.launch {
            words.extend((launch.nodes > 1).then(|| format!("over {} nodes", launch.nodes)));
            words.extend(launch.layout().map(|(key, count)| format!("{key} {count}")));
        }
        words.join(", ")
    }

    /// Whether its replicas were not the same throughout.
    pub fn has_scaled(&self) -> bool {
        self.peak_replicas > self.replicas || self.cold_starts > 0
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct JobsResult {
    pub jobs: u64,
    pub completed: u64,
    pub rejected: u64,
    pub unplaceable: u64,
    pub unfinished: u64,
    pub interruptions: u64,
    pub lost_gpu_hours: f64,
    pub wait_s: Times,
    pub completion_s: Times,
    /// On the baseline, where the log has them.
    pub recorded_wait_s: Option<Times>,
    /// For the means over the seeds.
    pub wait_s_interval: Option<[f64; 2]>,
    pub completion_s_interval: Option<[f64; 2]>,
    pub sla: Vec<Verdict>,
    /// Hours of waiting, summed over the jobs.
    pub wait_hours_by_cause: IndexMap<WaitCause, f64>,
    /// In the scored time, for each pool that ran any.
    pub gpu_hours_by_pool: IndexMap<String, f64>,
    pub by_size: Vec<Group>,
    /// The teams with the most GPU-hours.
    pub by_team: Vec<Group>,
    /// The same of partitions, where there are several.
    #[serde(default)]
    pub by_partition: Vec<PartitionResult>,
    /// By GPU type, where the run times on it come from.
    pub speed: IndexMap<String, crate::study::SpeedOnGpu>,
    pub cost_per_job: Option<Money>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Group {
    pub name: String,
    pub jobs: u64,
    pub completed: u64,
    pub gpu_hours: f64,
    pub wait_s: Times,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PartitionResult {
    #[serde(flatten)]
    pub group: Group,
    /// On the baseline, where the log has them.
    pub recorded_wait_s: Option<Times>,
    /// The share of the GPU time that was allocated, in the pools that it may use.
    pub allocated: Option<f64>,
}

impl JobsResult {
    /// Those in which jobs wait or waited, the longest mean wait first.
    pub fn slowest_partitions(&self, most: usize) -> Vec<&PartitionResult> {
        let wait = |partition: &PartitionResult| {
            let recorded = partition.recorded_wait_s.and_then(|times| times.mean);
            partition
                .group
                .wait_s
                .mean
                .unwrap_or(0.0)
                .max(recorded.unwrap_or(0.0))
        };
        let mut all: Vec<_> = self
            .by_partition
            .iter()
            .filter(|partition| wait(partition) > 0.0)
            .collect();
        all.sort_by(|a, b| wait(b).total_cmp(&wait(a)));
        all.truncate(most);
        all
    }
}
