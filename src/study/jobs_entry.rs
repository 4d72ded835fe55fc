//! `[jobs.NAME]`: what is asked of a stream of jobs, once its trace is read.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use jiff::civil::Date;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::changes::StepEntry;
use super::check::{Under, at_least, check_each, unused};
use super::{Checkpoint, JobObjective, JobStream, SliceName};
use crate::catalog::{Catalog, Interconnect, Network};
use crate::demand::Loaded;
use crate::diagnostic::{Error, Place, Result, Warning, WarningKind, optional, suggest, within};
use crate::perf::JobSpeed;
use crate::trace::{Job, JobTrace, TraceSpec};
use crate::units::{Bandwidth, Bytes, Share, Time};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Jobs")]
pub(super) struct JobsEntry {
    /// A log of jobs, or a table that says how to read one or describes the work.
    pub trace: TraceSpec,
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
    /// What a job needs on each GPU, for rows that give none. Jobs that fit a MIG slice may take one.
    gpu_memory: Option<Bytes>,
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
    pub preemptible: bool,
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
    pub growth: Option<f64>,
    /// The date from which it runs, at the load of its trace.
    #[serde(default, deserialize_with = "crate::catalog::date")]
    #[schemars(with = "Option<String>")]
    pub starts: Option<Date>,
    /// The date from which it no longer runs.
    #[serde(default, deserialize_with = "crate::catalog::date")]
    #[schemars(with = "Option<String>")]
    pub ends: Option<Date>,
    /// Steps in its load, such as a launch or a new team.
    #[serde(default)]
    pub steps: Vec<StepEntry>,
}

impl JobsEntry {
    pub fn resolve(
        &self,
        name: &str,
        mut loaded: Loaded<JobTrace>,
        catalog: &Catalog,
        warnings: &mut Vec<Warning>,
    ) -> Result<JobStream> {
        if let Some(checkpoint) = self.checkpoint {
            at_least("every", checkpoint.every, Time::SECOND).under(&["checkpoint"])?;
        }
        self.refuse_idle_keys(&loaded.trace)?;
        for job in &mut loaded.trace.jobs {
            job.gpu_memory = job.gpu_memory.or(self.gpu_memory);
        }
        check_each(
            "only_gpus",
            self.only_gpus.as_deref().unwrap_or_default(),
            |gpu| catalog.gpu(gpu).map(drop),
        )?;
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
        resolve_labels(
            &mut stream,
            loaded.files.first().map(PathBuf::as_path),
            catalog,
            warnings,
        )
        .under(&["trace"])?;
        if limits_copy_durations(&stream.trace) {
            stream.speed.limits_are_no_cap = true;
            let message = format!(
                "`{name}`: most limits equal the job's duration, so they are not taken to have \
                 ended it"
            );
            let remedy =
                "export the limits that were asked for; these make backfill look better than it is";
            warnings.push(Warning::new(WarningKind::IdealScheduler, message, remedy));
        }
        check_each("sla", &self.sla, |objective| {
            objective.check().and(check_filters(objective, &stream))
        })?;
        Ok(stream)
    }

    fn refuse_idle_keys(&self, trace: &JobTrace) -> Result<()> {
        let all = |has: fn(&Job) -> bool| trace.jobs.iter().all(has);
        let defaults = [
            (
                "priority",
                self.priority != 0 && all(|job| job.priority.is_some()),
            ),
            (
                "gpu_memory",
                self.gpu_memory.is_some() && all(|job| job.gpu_memory.is_some()),
            ),
            ("team", self.team.is_some() && all(|job| job.team.is_some())),
            (
                "gpu_util",
                self.gpu_util.is_some() && all(|job| job.gpu_util.is_some()),
            ),
        ];
        unused(
            &defaults,
            "to rows that give none, and every row here gives its own",
        )?;
        unused(
            &[(
                "shard",
                self.shard && self.gpu_memory.is_none() && all(|job| job.gpu_memory.is_none()),
            )],
            "to jobs with a `gpu_memory`",
        )?;
        let keep_pace = self.recorded_on.is_none()
            && self.speed.is_empty()
            && all(|job| job.recorded_on.is_none());
        let links = [
            (
                "recorded_interconnect",
                self.recorded_interconnect.is_some() && keep_pace,
            ),
            (
                "recorded_network",
                self.recorded_network.is_some() && keep_pace,
            ),
        ];
        unused(&links, "with `recorded_on` or `speed`")
    }

    fn speed(&self, catalog: &Catalog) -> Result<JobSpeed> {
        for (name, speed) in &self.speed {
            let is_known = if SliceName::parse(name).is_some() {
                Ok(())
            } else {
                catalog.gpu(name).map(drop)
            };
            is_known
                .under(&[name])
                .and(within(name, *speed, 0.001..=1000.0))
                .under(&["speed"])?;
        }
        unused(
            &[(
                "recorded_storage",
                self.recorded_storage.is_some() && self.data_loading.is_none(),
            )],
            "with `data_loading`",
        )?;
        Ok(JobSpeed {
            recorded_on: self
                .recorded_on
                .as_ref()
                .map(|gpu| catalog.gpu(gpu).cloned())
                .transpose()
                .under(&["recorded_on"])?,
            speed: self
                .speed
                .iter()
                .map(|(name, speed)| (name.clone(), *speed))
                .collect(),
            recorded_interconnect: self.recorded_interconnect,
            recorded_network: self.recorded_network,
            gpu_util: self.gpu_util,
            data_loading: self.data_loading,
            recorded_storage: self.recorded_storage,
            limits_are_no_cap: false,
            cpus_per_gpu: optional("cpus_per_gpu", self.cpus_per_gpu, 0.01..=1000.0)?,
        })
    }
}

/// Converted logs often fill the limit in from the duration. Real jobs that are stopped overrun it
/// a little.
fn limits_copy_durations(trace: &JobTrace) -> bool {
    let copies = trace
        .jobs
        .iter()
        .filter(|job| job.limit == Some(job.duration) && !job.timed_out)
        .count();
    copies >= 20 && copies * 5 >= trace.jobs.len() * 4
}

fn check_filters(objective: &JobObjective, stream: &JobStream) -> Result<()> {
    let teams: Vec<&str> = stream
        .distinct(|job| job.team)
        .map(|team| team.unwrap_or(&stream.team))
        .collect();
    let partitions: Vec<&str> = stream.distinct(|job| job.partition).flatten().collect();
    for (key, wanted, known) in [
        ("team", &objective.team, teams),
        ("partition", &objective.partition, partitions),
    ] {
        if let Some(wanted) = wanted.as_deref().filter(|wanted| !known.contains(wanted)) {
            return Err(
                Error::new(format!("none of these jobs has the {key} `{wanted}`"))
                    .help(suggest(wanted, known))
                    .under(key),
            );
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
        let at_row = |error: Error| {
            file.into_iter().fold(error, |error, file| {
                error.at(Place::line(file, job.line as usize))
            })
        };
        if let Some(label) = job
            .gpu_type
            .filter(|label| !stream.required_gpus.contains_key(label))
        {
            stream.required_gpus.insert(
                label,
                gpus_meant_by(trace.labels.text(label), catalog).map_err(at_row)?,
            );
        }
        if let Some(name) = job
            .slice
            .filter(|label| slices.insert(*label))
            .map(|label| trace.labels.text(label))
            && SliceName::parse(name).is_none()
        {
            return Err(at_row(
                Error::new(format!("`{name}` in column `slice` is not a MIG slice"))
                    .help("write it as 3g.40gb"),
            ));
        }
        if let Some(label) = job
            .recorded_on
            .filter(|label| !stream.recorded_on.contains_key(label) && !unknown.contains(label))
        {
            match catalog.gpu_in_log(trace.labels.text(label)) {
                Some(gpu) => drop(stream.recorded_on.insert(label, gpu.clone())),
                None => drop(unknown.insert(label)),
            }
        }
    }
    warnings.extend(unknown.into_iter().map(|label| {
        let message = format!(
            "`{}`: some jobs ran on `{}`, which is not in the catalog",
            stream.name,
            trace.labels.text(label)
        );
        Warning::new(
            WarningKind::UnknownGpu,
            message,
            "add a [gpus.NAME] table of that name, or set `recorded_on`",
        )
    }));
    Ok(())
}

/// A requirement may list several types with `|`, and a family such as `a100` is met by all its
/// members.
fn gpus_meant_by(requirement: &str, catalog: &Catalog) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for wanted in requirement.split('|').map(str::trim) {
        let family = format!("{}-", wanted.to_lowercase());
        let members: Vec<_> = catalog
            .gpus()
            .filter(|gpu| gpu.name.starts_with(&family))
            .collect();
        let found = match catalog.gpu(wanted) {
            Ok(gpu) => vec![gpu],
            Err(_) if !members.is_empty() => members,
            Err(error) => vec![catalog.gpu_in_log(wanted).ok_or(error)?],
        };
        names.extend(found.into_iter().map(|gpu| gpu.name.clone()));
    }
    Ok(names)
}
