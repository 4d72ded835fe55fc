//! `[services.NAME]` and `[jobs.NAME]`: reading their traces and putting them on one clock.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use jiff::tz::TimeZone;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::check::{Under, at_least, unused};
use super::demand::checked_growth;
use super::{
    Checkpoint, JobObjective, JobStream, PrefixCache, RequestObjective, Routing, Service, SliceName, TokenPrices,
    Workloads,
};
use crate::catalog::{Catalog, Interconnect, Network};
use crate::diagnostic::{Error, Place, Result, Warning, WarningKind, suggest, within};
use crate::perf::JobSpeed;
use crate::telemetry;
use crate::trace::{self, Edge, Job, JobTrace, Loaded, ReadContext, RequestTrace, TraceSpec};
use crate::units::{Bandwidth, Share, Time};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Service")]
pub(super) struct ServiceEntry {
    /// A log of requests, or a table that says how to read one or describes the work.
    trace: TraceSpec,
    /// From the catalog or a `[[timing]]`.
    model: String,
    /// Which replica takes a request. By default `least-loaded`.
    #[serde(default)]
    routing: Routing,
    /// Objectives, all of which must be met.
    #[serde(default)]
    sla: Vec<RequestObjective>,
    /// Each replica remembers the prefix blocks that the trace names.
    prefix_cache: Option<bool>,
    /// This share of every prompt is cached, in place of `prefix_cache`.
    prefix_hit_rate: Option<Share>,
    /// The longest that a request waits for its work to begin.
    timeout: Option<Time>,
    /// The most requests that may wait at one replica.
    max_queue: Option<u32>,
    /// A year, in place of `demand.growth`.
    growth: Option<f64>,
    /// What a hosted API charges, for `size` to compare with.
    api_price: Option<TokenPrices>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Jobs")]
pub(super) struct JobsEntry {
    /// A log of jobs, or a table that says how to read one or describes the work.
    trace: TraceSpec,
    /// The GPU that the jobs ran on. Without it, durations are the same everywhere.
    recorded_on: Option<String>,
    /// Your own speed-ups, by GPU or slice, such as `{ h100-sxm = 2.2 }`.
    #[serde(default)]
    speed: IndexMap<String, f64>,
    /// The links inside the nodes that the jobs ran on. By default the GPU's usual one.
    recorded_interconnect: Option<Interconnect>,
    /// The network that the jobs ran on. By default `infiniband`.
    recorded_network: Option<Network>,
    /// How fast the jobs could read their data.
    recorded_storage: Option<Bandwidth>,
    /// The share of time in which the GPU was busy, for rows that give none.
    gpu_util: Option<Share>,
    /// The share of time spent waiting for data.
    data_loading: Option<Share>,
    /// The CPUs that a job kept busy for each GPU.
    cpus_per_gpu: Option<f64>,
    /// Without it, an interrupted job starts over.
    checkpoint: Option<Checkpoint>,
    /// Objectives, all of which must be met.
    #[serde(default)]
    sla: Vec<JobObjective>,
    /// Replicas may evict these jobs.
    #[serde(default)]
    preemptible: bool,
    /// For rows that give none. Higher goes first.
    #[serde(default)]
    priority: i32,
    /// For rows that give none. By default the stream's name.
    team: Option<String>,
    /// The jobs run only in these pools.
    only_pools: Option<Vec<String>>,
    /// The jobs run only on these GPUs.
    only_gpus: Option<Vec<String>>,
    /// The jobs run only on GPUs with full-rate double precision.
    #[serde(default)]
    needs_fp64: bool,
    /// A job too large for a GPU's memory may spread over more GPUs.
    #[serde(default)]
    shard: bool,
    /// A year, in place of `demand.growth`.
    growth: Option<f64>,
}

/// What a workload's figures rest on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Evidence {
    pub workload: String,
    pub path: String,
    #[serde(skip)]
    pub files: Vec<PathBuf>,
    pub format: String,
    /// As read, before any repeats.
    pub count: u64,
    pub span_s: f64,
    /// The work was described or shaped, not recorded.
    pub is_assumed: bool,
    /// The recorded system turned work away, so true demand is higher.
    pub is_saturated: bool,
    pub notes: Vec<String>,
}

pub(super) struct Clock<'a> {
    pub horizon: Option<Time>,
    pub warmup: Time,
    pub overtime: Time,
    pub timezone: Option<&'a str>,
    pub start: Option<Edge>,
}

pub(super) struct Read {
    pub workloads: Workloads,
    pub evidence: Vec<Evidence>,
    pub warnings: Vec<Warning>,
    /// Each workload's own, if it has one.
    pub growths: Vec<Option<f64>>,
}

pub(super) fn read_workloads(
    services: &IndexMap<String, ServiceEntry>,
    jobs: &IndexMap<String, JobsEntry>,
    clock: &Clock,
    folder: &Path,
    seed: u64,
    catalog: &Catalog,
) -> Result<Read> {
    check_together(services, jobs)?;
    let timezone = clock.timezone()?;
    let context = |index: usize| ReadContext { folder, timezone: &timezone, seed: seed.wrapping_add(index as u64) };
    let requests = services.iter().enumerate().collect::<Vec<_>>().into_par_iter().map(|(index, (name, entry))| {
        trace::read_requests(&entry.trace, &context(index)).under(&["services", name, "trace"])
    });
    let streams = jobs.iter().zip(services.len()..).collect::<Vec<_>>().into_par_iter();
    let streams = streams.map(|((name, entry), index)| {
        telemetry::read_jobs(&entry.trace, &context(index)).under(&["jobs", name, "trace"])
    });
    let (requests, streams): (Vec<_>, Vec<_>) = rayon::join(|| requests.collect(), || streams.collect());
    let mut requests: Vec<Loaded<RequestTrace>> = requests.into_iter().collect::<Result<_>>()?;
    let mut streams: Vec<Loaded<JobTrace>> = streams.into_iter().collect::<Result<_>>()?;

    let (mut evidence, mut warnings) = (Vec::new(), Vec::new());
    for (name, loaded) in services.keys().zip(&requests) {
        let all = &loaded.trace.requests;
        evidence.push(weigh(name, loaded, all.len(), all.last().map(|last| last.time), &mut warnings));
    }
    for (name, loaded) in jobs.keys().zip(&streams) {
        let all = &loaded.trace.jobs;
        evidence.push(weigh(name, loaded, all.len(), all.last().map(|last| last.submit), &mut warnings));
    }
    let timeline = trace::align(
        &mut services.keys().zip(&mut requests).map(|(name, it)| (name.as_str(), &mut it.trace)).collect::<Vec<_>>(),
        &mut jobs.keys().zip(&mut streams).map(|(name, it)| (name.as_str(), &mut it.trace)).collect::<Vec<_>>(),
        clock.horizon,
        clock.start(&timezone)?,
        &timezone,
    )
    .under(&["horizon"])?;
    warnings.extend(timeline.warnings);
    let last_requests = requests.iter().filter_map(|it| Some(it.trace.requests.last()?.time));
    let last_arrival = last_requests.chain(streams.iter().filter_map(|it| Some(it.trace.jobs.last()?.submit))).max();
    if clock.warmup >= timeline.horizon || last_arrival.is_some_and(|last| last < clock.warmup) {
        let error = Error::new("all work arrives in the warm-up, so nothing would be scored");
        return Err(error.help("shorten `warmup`, or use a longer log").under("warmup"));
    }

    let growths =
        services.iter().map(|(name, entry)| checked_growth("growth", entry.growth).under(&["services", name]));
    let growths =
        growths.chain(jobs.iter().map(|(name, entry)| checked_growth("growth", entry.growth).under(&["jobs", name])));
    let growths = growths.collect::<Result<_>>()?;
    let services = services
        .iter()
        .zip(requests)
        .map(|((name, entry), it)| entry.resolve(name, it.trace).under(&["services", name]));
    let streams = jobs
        .iter()
        .zip(streams)
        .map(|((name, entry), it)| entry.resolve(name, it, catalog, &mut warnings).under(&["jobs", name]));
    let (services, streams): (Vec<_>, Vec<JobStream>) =
        (services.collect::<Result<_>>()?, streams.collect::<Result<_>>()?);
    let teams =
        streams.iter().flat_map(|stream| stream.distinct(|job| job.team).map(|team| team.unwrap_or(&stream.team)));
    let monday =
        || trace::SOME_MONDAY.to_zoned_datetime(timezone.clone()).map_err(|error| Error::new(error.to_string()));
    let workloads = Workloads {
        teams: teams.map(str::to_owned).collect(),
        time_zero: timeline.start.map_or_else(monday, |start| Ok(start.to_zoned_datetime(timezone.clone())))?,
        is_dated: timeline.start.is_some(),
        horizon: timeline.horizon,
        warmup: clock.warmup,
        overtime: clock.overtime,
        services,
        streams,
    };
    Ok(Read { workloads, evidence, warnings, growths })
}

fn check_together(services: &IndexMap<String, ServiceEntry>, jobs: &IndexMap<String, JobsEntry>) -> Result<()> {
    if services.is_empty() && jobs.is_empty() {
        return Err(Error::new("the study has no work to replay").help("add a [services.NAME] or [jobs.NAME] table"));
    }
    for (name, entry) in jobs {
        let is_idle = entry.preemptible && services.is_empty();
        unused(&[("preemptible", is_idle)], "beside services; jobs evict each other with the scheduler's `preempt`")
            .under(&["jobs", name])?;
    }
    jobs.keys().find(|name| services.contains_key(*name)).map_or(Ok(()), |name| {
        Err(Error::new(format!("`{name}` names both a service and jobs")).help("rename one")).under(&["jobs", name])
    })
}

fn weigh<T>(name: &str, loaded: &Loaded<T>, count: usize, last: Option<Time>, warnings: &mut Vec<Warning>) -> Evidence {
    warnings.extend(loaded.warnings.iter().map(|it| it.about(name)));
    Evidence {
        workload: name.to_owned(),
        path: loaded.path.clone(),
        files: loaded.files.clone(),
        format: loaded.format.to_owned(),
        count: count as u64,
        span_s: last.unwrap_or_default().secs(),
        is_assumed: loaded.is_assumed,
        is_saturated: loaded.is_saturated,
        notes: loaded.notes.clone(),
    }
}

impl Clock<'_> {
    fn timezone(&self) -> Result<TimeZone> {
        self.timezone.map_or(Ok(TimeZone::UTC), trace::time_zone)
    }

    fn start(&self, timezone: &TimeZone) -> Result<Option<jiff::Timestamp>> {
        let moment = |edge| match edge {
            Edge::Date(date) => jiff::Timestamp::from_nanosecond(date.nanos(timezone)?.into()).ok(),
            Edge::After(_) => None,
        };
        let error = || Error::new("`start` is not a date").help("write it as \"2026-03-02 08:00\"").under("start");
        self.start.map(|edge| moment(edge).ok_or_else(error)).transpose()
    }
}

fn check_each<T>(key: &str, items: &[T], check: impl Fn(&T) -> Result<()>) -> Result<()> {
    items.iter().zip(0..).try_for_each(|(item, index)| check(item).map_err(|error| error.under(index).under(key)))
}

impl ServiceEntry {
    fn resolve(&self, name: &str, trace: RequestTrace) -> Result<Service> {
        check_each("sla", &self.sla, RequestObjective::check)?;
        unused(
            &[("prefix_cache", self.prefix_cache.is_some() && self.prefix_hit_rate.is_some())],
            "without `prefix_hit_rate`",
        )?;
        let by_blocks =
            self.prefix_cache.unwrap_or(self.routing == Routing::CacheAware && self.prefix_hit_rate.is_none());
        if by_blocks && trace.prefixes.is_none() {
            let key = if self.prefix_cache.is_some() { "prefix_cache" } else { "routing" };
            let help = "use a log with `hash_ids`, or state a `prefix_hit_rate`";
            return Err(Error::new("the trace does not say which prompts share a prefix").help(help).under(key));
        }
        unused(&[("routing", self.routing == Routing::CacheAware && !by_blocks)], "with `prefix_cache = true`")?;
        unused(&[("api_price", self.api_price.is_some() && !trace.has_tokens)], "to traces with token counts")?;
        Ok(Service {
            name: name.to_owned(),
            trace: Arc::new(trace),
            model: self.model.clone(),
            routing: self.routing,
            sla: self.sla.clone(),
            prefix_cache: self.prefix_hit_rate.map(PrefixCache::HitRate).or(by_blocks.then_some(PrefixCache::Blocks)),
            timeout: self.timeout,
            max_queue: self.max_queue.map(|most| within("max_queue", most, 1..=u32::MAX)).transpose()?,
            api_price: self.api_price,
        })
    }
}

impl JobsEntry {
    fn resolve(
        &self,
        name: &str,
        loaded: Loaded<JobTrace>,
        catalog: &Catalog,
        warnings: &mut Vec<Warning>,
    ) -> Result<JobStream> {
        if let Some(checkpoint) = self.checkpoint {
            at_least("every", checkpoint.every, Time::SECOND).under(&["checkpoint"])?;
        }
        self.refuse_idle_keys(&loaded.trace)?;
        check_each("only_gpus", self.only_gpus.as_deref().unwrap_or_default(), |gpu| catalog.gpu(gpu).map(drop))?;
        let mut stream = JobStream {
            name: name.to_owned(),
            trace: Arc::new(loaded.trace),
            speed: self.speed(catalog)?,
            recorded_on: FxHashMap::default(),
            required_gpus: FxHashMap::default(),
            checkpoint: self.checkpoint,
            sla: self.sla.clone(),
            preemptible: self.preemptible,
            priority: self.priority,
            team: self.team.clone().unwrap_or_else(|| name.to_owned()),
            only_pools: self.only_pools.clone(),
            only_gpus: self.only_gpus.clone(),
            needs_fp64: self.needs_fp64,
            shard: self.shard,
        };
        resolve_labels(&mut stream, loaded.files.first().map(PathBuf::as_path), catalog, warnings).under(&["trace"])?;
        check_each("sla", &self.sla, |objective| objective.check().and(check_filters(objective, &stream)))?;
        Ok(stream)
    }

    fn refuse_idle_keys(&self, trace: &JobTrace) -> Result<()> {
        let all = |has: fn(&Job) -> bool| trace.jobs.iter().all(has);
        let defaults = [
            ("priority", self.priority != 0 && all(|job| job.priority.is_some())),
            ("team", self.team.is_some() && all(|job| job.team.is_some())),
            ("gpu_util", self.gpu_util.is_some() && all(|job| job.gpu_util.is_some())),
        ];
        unused(&defaults, "to rows that give none, and every row here gives its own")?;
        unused(&[("shard", self.shard && all(|job| job.gpu_memory.is_none()))], "to jobs with a `gpu_memory`")?;
        let keep_pace = self.recorded_on.is_none() && self.speed.is_empty() && all(|job| job.recorded_on.is_none());
        let links = [
            ("recorded_interconnect", self.recorded_interconnect.is_some() && keep_pace),
            ("recorded_network", self.recorded_network.is_some() && keep_pace),
        ];
        unused(&links, "with `recorded_on` or `speed`")
    }

    fn speed(&self, catalog: &Catalog) -> Result<JobSpeed> {
        for (name, speed) in &self.speed {
            let is_known = if SliceName::parse(name).is_some() { Ok(()) } else { catalog.gpu(name).map(drop) };
            is_known.under(&[name]).and(within(name, *speed, 0.001..=1000.0)).under(&["speed"])?;
        }
        unused(
            &[("recorded_storage", self.recorded_storage.is_some() && self.data_loading.is_none())],
            "with `data_loading`",
        )?;
        Ok(JobSpeed {
            recorded_on: self
                .recorded_on
                .as_ref()
                .map(|gpu| catalog.gpu(gpu).cloned())
                .transpose()
                .under(&["recorded_on"])?,
            speed: self.speed.iter().map(|(name, speed)| (name.clone(), *speed)).collect(),
            recorded_interconnect: self.recorded_interconnect,
            recorded_network: self.recorded_network,
            gpu_util: self.gpu_util,
            data_loading: self.data_loading,
            recorded_storage: self.recorded_storage,
            cpus_per_gpu: self.cpus_per_gpu.map(|cpus| within("cpus_per_gpu", cpus, 0.01..=1000.0)).transpose()?,
        })
    }
}

fn check_filters(objective: &JobObjective, stream: &JobStream) -> Result<()> {
    let teams: Vec<&str> = stream.distinct(|job| job.team).map(|team| team.unwrap_or(&stream.team)).collect();
    let partitions: Vec<&str> = stream.distinct(|job| job.partition).flatten().collect();
    for (key, wanted, known) in [("team", &objective.team, teams), ("partition", &objective.partition, partitions)] {
        if let Some(wanted) = wanted.as_deref().filter(|wanted| !known.contains(wanted)) {
            return Err(Error::new(format!("none of these jobs has the {key} `{wanted}`"))
                .help(suggest(wanted, known))
                .under(key));
        }
    }
    Ok(())
}

/// Matches the GPU and slice names in a trace with the catalog.
fn resolve_labels(
    stream: &mut JobStream,
    file: Option<&Path>,
    catalog: &Catalog,
    warnings: &mut Vec<Warning>,
) -> Result<()> {
    let trace = stream.trace.clone();
    let (mut slices, mut unknown) = (IndexSet::new(), IndexSet::new());
    for job in &trace.jobs {
        let at_row =
            |error: Error| file.into_iter().fold(error, |error, file| error.at(Place::line(file, job.line as usize)));
        if let Some(label) = job.gpu_type.filter(|label| !stream.required_gpus.contains_key(label)) {
            stream.required_gpus.insert(label, gpus_meant_by(trace.labels.text(label), catalog).map_err(at_row)?);
        }
        if let Some(name) = job.slice.filter(|label| slices.insert(*label)).map(|label| trace.labels.text(label))
            && SliceName::parse(name).is_none()
        {
            return Err(at_row(
                Error::new(format!("`{name}` in column `slice` is not a MIG slice")).help("write it as 3g.40gb"),
            ));
        }
        if let Some(label) =
            job.recorded_on.filter(|label| !stream.recorded_on.contains_key(label) && !unknown.contains(label))
        {
            match catalog.gpu_in_log(trace.labels.text(label)) {
                Some(gpu) => drop(stream.recorded_on.insert(label, gpu.clone())),
                None => drop(unknown.insert(label)),
            }
        }
    }
    warnings.extend(unknown.into_iter().map(|label| {
        let message =
            format!("`{}`: some jobs ran on `{}`, which is not in the catalog", stream.name, trace.labels.text(label));
        Warning::new(WarningKind::UnknownGpu, message, "add a [gpus.NAME] table of that name, or set `recorded_on`")
    }));
    Ok(())
}

/// A requirement may list several types with `|`, and a family such as `a100` is met by all its members.
fn gpus_meant_by(requirement: &str, catalog: &Catalog) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for wanted in requirement.split('|').map(str::trim) {
        let family = format!("{}-", wanted.to_lowercase());
        let members: Vec<_> = catalog.gpus().filter(|gpu| gpu.name.starts_with(&family)).collect();
        let found = match catalog.gpu(wanted) {
            Ok(gpu) => vec![gpu],
            Err(_) if !members.is_empty() => members,
            Err(error) => vec![catalog.gpu_in_log(wanted).ok_or(error)?],
        };
        names.extend(found.into_iter().map(|gpu| gpu.name.clone()));
    }
    Ok(names)
}
