//! The work that every design must carry, with its traces read and on one clock.

use std::iter::once;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::check::unused;
use super::{Clause, JobObjective, RequestObjective, Tier, Traffic};
use crate::catalog::{Gpu, NodeType};
use crate::diagnostic::{Error, Result, suggest};
use crate::perf::{DevicePart, JobPlacement, JobSpeed};
use crate::trace::{Job, JobTrace, Label, Request, RequestTrace};
use crate::units::{Bytes, Cpus, Money, Share, Time, rounded};

#[derive(Clone, Debug)]
pub(crate) struct Workloads {
    pub services: Vec<Service>,
    pub streams: Vec<JobStream>,
    pub horizon: Time,
    /// The first part of the horizon, which is simulated but not scored.
    pub warmup: Time,
    /// How long past the horizon work may run before it counts as unfinished.
    pub overtime: Time,
    pub time_zero: jiff::ZonedDateTime,
    /// Whether `time_zero` came from the study or a trace. If not, it is a Monday at midnight.
    pub is_dated: bool,
    /// Every job's team.
    pub teams: IndexSet<String>,
}

#[derive(Clone, Debug, derive_more::Deref)]
pub(crate) struct Service {
    pub name: String,
    #[deref]
    pub own: Traffic,
    /// The most urgent first. They are numbered from 1, since the service's own traffic is 0.
    pub tiers: Vec<Tier>,
    /// Of its own traffic.
    pub typical: Typical,
    pub model: String,
    pub routing: Routing,
    /// Its own objectives, then each tier's.
    pub sla: Vec<RequestObjective>,
    /// The longest that a request waits for its work to begin.
    pub timeout: Option<Time>,
    /// The most requests that may wait at one replica.
    pub max_queue: Option<u32>,
    pub api_price: Option<TokenPrices>,
}

impl Service {
    /// Its own, then each tier's.
    pub fn all_traffic(&self) -> impl Iterator<Item = &Traffic> {
        once(&self.own).chain(self.tiers.iter().map(|tier| &tier.traffic))
    }

    pub fn all_traffic_mut(&mut self) -> impl Iterator<Item = &mut Traffic> {
        once(&mut self.own).chain(self.tiers.iter_mut().map(|tier| &mut tier.traffic))
    }

    fn tier(&self, number: u8) -> Option<&Tier> {
        self.tiers.get(usize::from(number).checked_sub(1)?)
    }

    pub fn traffic(&self, tier: u8) -> &Traffic {
        self.tier(tier).map_or(&self.own, |tier| &tier.traffic)
    }

    /// In the traces of all its traffic, without any copies.
    pub fn traced_requests(&self) -> usize {
        self.all_traffic()
            .map(|traffic| traffic.trace.requests.len())
            .sum()
    }

    /// Those of one of its objectives, with the tier that it is about.
    pub fn clauses(&self, objective: &RequestObjective) -> Vec<Clause> {
        let mut clauses = objective.clauses();
        let tier = self.tier(objective.tier);
        clauses.extend(tier.map(|tier| Clause::Other(format!("tier {}", tier.name))));
        clauses
    }

    pub fn remove_requests(&mut self) {
        for traffic in self.all_traffic_mut() {
            traffic.trace = Arc::default();
            traffic.copies = None;
        }
    }
}

/// Enough of the recorded load to guess from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Typical {
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Requests a second in the busiest hour.
    pub peak_rate: f64,
}

impl Typical {
    pub(super) fn from_trace(trace: &RequestTrace) -> Self {
        let all = &trace.requests;
        let mean = |tokens: fn(&Request) -> u32| {
            (all.iter()
                .map(|request| u64::from(tokens(request)))
                .sum::<u64>()
                / all.len().max(1) as u64)
                .max(1)
        };
        let span = all
            .last()
            .map_or(Time::ZERO, |last| last.time)
            .clamp(Time::SECOND, Time::HOUR);
        let peak_rate =
            trace.most_within(span) as f64 / trace.sampling.to_service_time(span).secs();
        Self {
            input_tokens: mean(|request| request.input_tokens),
            output_tokens: mean(|request| request.output_tokens),
            peak_rate,
        }
    }
}

/// What a hosted API charges for a million tokens.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TokenPrices {
    /// For a million tokens of prompt.
    #[serde(deserialize_with = "Money::price")]
    pub input: Money,
    /// For a million tokens of answer.
    #[serde(deserialize_with = "Money::price")]
    pub output: Money,
    /// For a million tokens of prompt that the API has cached. By default as `input`.
    #[serde(default, deserialize_with = "Money::price")]
    pub cached_input: Option<Money>,
    /// The share of prompt tokens that it has cached. By default as simulated on your own replicas.
    pub cached_share: Option<Share>,
    /// The share of the requests that can wait for a batch API.
    pub batch_share: Option<Share>,
    /// Off every price in a batch. By default 0.5.
    pub batch_discount: Option<Share>,
}

impl TokenPrices {
    /// Anthropic's, in June 2026.
    pub const USUAL_BATCH_DISCOUNT: f64 = 0.5;

    pub(super) fn check(&self) -> Result<()> {
        let has_no_price = self.cached_share.is_some() && self.cached_input.is_none();
        unused(&[("cached_share", has_no_price)], "with `cached_input`")?;
        let has_no_batches = self.batch_discount.is_some() && self.batch_share.is_none();
        unused(&[("batch_discount", has_no_batches)], "with `batch_share`")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Routing {
    /// The replica with the fewest unfinished requests for its speed.
    #[default]
    LeastLoaded,
    /// Each in turn.
    RoundRobin,
    /// Each in proportion to its speed.
    Weighted,
    /// The replica with the best mix of a cached prefix, a short queue and a free KV cache.
    CacheAware,
    /// The replica that served the conversation before, or else the least loaded.
    Affinity,
}

impl Routing {
    pub fn reads_prefixes(self) -> bool {
        matches!(self, Self::CacheAware | Self::Affinity)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct JobStream {
    pub name: String,
    pub trace: Arc<JobTrace>,
    pub speed: JobSpeed,
    /// The GPUs that the trace's `recorded_on` labels name.
    pub recorded_on: FxHashMap<Label, Arc<Gpu>>,
    /// The names of the GPUs that satisfy each of the trace's `gpu_type` labels.
    pub required_gpus: FxHashMap<Label, Vec<String>>,
    pub checkpoint: Option<Checkpoint>,
    pub sla: Vec<JobObjective>,
    /// Whether replicas may evict these jobs.
    pub preemptible: bool,
    /// For jobs whose rows give none.
    pub priority: i32,
    pub team: String,
    pub only_pools: Option<Vec<String>>,
    pub only_gpus: Option<Vec<String>>,
    pub needs_fp64: bool,
    /// Whether a job that overflows a GPU's memory may spread over more GPUs.
    pub shard: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Checkpoint {
    /// The useful work between checkpoints.
    pub every: Time,
    /// The time to write one.
    #[serde(default)]
    pub takes: Time,
    /// The time to resume after an interruption.
    #[serde(default)]
    pub restart: Time,
}

impl JobStream {
    /// Whether a node's CPUs, memory or storage can bear on its jobs.
    pub fn needs_host(&self) -> bool {
        let asks = |job: &Job| job.cpus != Cpus::default() || job.memory != Bytes::ZERO;
        self.speed.cpus_per_gpu.is_some()
            || self.speed.recorded_storage.is_some()
            || self.trace.jobs.iter().any(asks)
    }

    pub fn text(&self, label: Option<Label>) -> Option<&str> {
        label.map(|label| self.trace.labels.text(label))
    }

    pub fn team_of(&self, job: &Job) -> &str {
        self.text(job.team).unwrap_or(&self.team)
    }

    pub fn gpu_that_ran(&self, job: &Job) -> Option<&Gpu> {
        job.recorded_on
            .and_then(|label| self.recorded_on.get(&label))
            .map(Arc::as_ref)
    }

    pub fn allows_pool(&self, name: &String) -> bool {
        self.only_pools
            .as_ref()
            .is_none_or(|only| only.contains(name))
    }

    pub fn allows_gpu(&self, gpu: &Gpu) -> bool {
        self.only_gpus
            .as_ref()
            .is_none_or(|only| only.contains(&gpu.name))
    }

    /// How long a job takes on whole GPUs of such nodes, over its recorded duration.
    pub fn stretch_on(&self, job: &Job, node: &NodeType) -> f64 {
        let gpus = job.gpus.rounded_up();
        let nodes = gpus.div_ceil(node.gpus.max(1)).max(1);
        let placement = JobPlacement {
            node,
            part: DevicePart::Whole(gpus),
            nodes,
            slice_as_recorded: false,
        };
        self.speed
            .pace(job, self.gpu_that_ran(job), &placement)
            .stretch
    }

    /// How the jobs' run times on such nodes come about.
    pub fn speed_on(&self, node: &NodeType, gpu: &Gpu) -> SpeedOnGpu {
        let ran_on: IndexSet<&str> = self
            .speed
            .recorded_on
            .iter()
            .chain(self.recorded_on.values())
            .map(|gpu| gpu.name.as_str())
            .collect();
        let mut others: Vec<&str> = ran_on
            .iter()
            .copied()
            .filter(|name| *name != gpu.name)
            .collect();
        others.sort_unstable();
        let own = self.speed.own_speed(&gpu.name);
        if own.is_none() && others.is_empty() {
            let source = if ran_on.is_empty() {
                "as recorded, on an unknown GPU"
            } else {
                "as recorded"
            };
            return SpeedOnGpu {
                speedup: 1.0,
                is_estimated: false,
                source: source.to_owned(),
            };
        }
        let mut before = f64::MIN_POSITIVE;
        let mut after = f64::MIN_POSITIVE;
        let mut fixed = 0.0;
        for job in &self.trace.jobs {
            before += job.gpu_hours();
            after += job.gpu_hours() * self.stretch_on(job, node);
            fixed += if self.speed.is_fixed(job) {
                job.gpu_hours()
            } else {
                0.0
            };
        }
        let mut source = match own {
            Some(speed) => format!("the study's own speed-up of {speed}"),
            None => format!(
                "{} times as fast as on {}, by estimate",
                rounded(before / after, 1),
                others.join(", ")
            ),
        };
        if fixed / before >= 0.05 {
            let share = rounded(fixed / before * 100.0, 0);
            source += &format!(
                "; {share}% of the work is interactive or ran into its limit, and gains nothing"
            );
        }
        SpeedOnGpu {
            speedup: before / after,
            is_estimated: own.is_none(),
            source,
        }
    }

    /// The distinct values of one of the jobs' labels, in order of first use.
    pub fn distinct(
        &self,
        label: impl Fn(&Job) -> Option<Label>,
    ) -> impl Iterator<Item = Option<&str>> {
        let labels: IndexSet<_, rustc_hash::FxBuildHasher> =
            self.trace.jobs.iter().map(label).collect();
        labels.into_iter().map(|label| self.text(label))
    }
}

/// How a stream's jobs fare on one type of GPU.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SpeedOnGpu {
    /// Recorded GPU-hours over those that they take here.
    pub speedup: f64,
    pub is_estimated: bool,
    pub source: String,
}

impl Workloads {
    /// The part of the horizon that is scored.
    pub fn window(&self) -> Time {
        self.horizon - self.warmup
    }

    /// What arrives from `from` until `to`, scored from `scored`.
    pub fn between(&self, from: Time, scored: Time, to: Time) -> Self {
        let mut part = Self {
            horizon: to - from,
            warmup: scored - from,
            ..self.clone()
        };
        part.time_zero = self
            .time_zero
            .saturating_add(std::time::Duration::from_nanos(from.nanos()));
        for traffic in part.services.iter_mut().flat_map(Service::all_traffic_mut) {
            traffic.trace = Arc::new(crate::demand::between(&*traffic.trace, from, to));
        }
        for stream in &mut part.streams {
            stream.trace = Arc::new(crate::demand::between(&*stream.trace, from, to));
        }
        part
    }

    /// If only this share of the reuse that its services assume were real.
    pub fn with_less_reuse(&self, share: f64) -> Self {
        let mut all = self.clone();
        for traffic in all.services.iter_mut().flat_map(Service::all_traffic_mut) {
            traffic.prefix_cache = traffic.prefix_cache.map(|cache| cache.weakened(share));
        }
        all
    }

    /// With no other work beside it.
    pub fn only_service(&self, service: usize) -> Self {
        Self {
            services: vec![self.services[service].clone()],
            streams: Vec::new(),
            teams: IndexSet::new(),
            time_zero: self.time_zero.clone(),
            ..*self
        }
    }

    /// Its place among `names`.
    pub fn index_of(&self, workload: &str) -> Option<usize> {
        self.names().position(|name| name == workload)
    }

    pub fn has_sla(&self) -> bool {
        self.services.iter().any(|service| !service.sla.is_empty())
            || self.streams.iter().any(|stream| !stream.sla.is_empty())
    }

    /// Of each service, then each stream of jobs.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let services = self.services.iter().map(|service| service.name.as_str());
        services.chain(self.streams.iter().map(|stream| stream.name.as_str()))
    }

    pub(super) fn check_partition(&self, partition: &str) -> Result<()> {
        let known: IndexSet<&str> = self
            .streams
            .iter()
            .flat_map(|stream| stream.distinct(|job| job.partition).flatten())
            .collect();
        if known.contains(partition) {
            return Ok(());
        }
        Err(
            Error::new(format!("no job asks for a partition `{partition}`"))
                .help(suggest(partition, known)),
        )
    }

    pub fn names_any(&self, label: fn(&Job) -> Option<Label>) -> bool {
        let mut jobs = self.streams.iter().flat_map(|stream| &stream.trace.jobs);
        jobs.any(|job| label(job).is_some())
    }

    pub(super) fn check_label(
        &self,
        what: &str,
        name: &str,
        label: fn(&Job) -> Option<Label>,
    ) -> Result<()> {
        let known = || {
            self.streams
                .iter()
                .flat_map(|stream| stream.distinct(label).flatten())
        };
        if known().any(|known| known == name) {
            return Ok(());
        }
        let known: IndexSet<&str> = known().collect();
        Err(Error::new(format!("no job has the {what} `{name}`")).help(suggest(name, known)))
    }

    pub(super) fn check_team(&self, team: &str) -> Result<()> {
        if self.teams.contains(team) {
            return Ok(());
        }
        Err(Error::new(format!("no job belongs to a team `{team}`"))
            .help(suggest(team, &self.teams)))
    }
}

/// The two numbers in a name such as `3g.40gb`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SliceName {
    pub compute: u32,
    pub gb: u32,
}

impl SliceName {
    pub fn parse(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        let (compute, rest) = name.split_once("g.")?;
        Some(Self {
            compute: compute.parse().ok().filter(|compute| *compute > 0)?,
            gb: rest.split_once("gb")?.0.parse().ok()?,
        })
    }
}
