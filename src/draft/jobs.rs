//! A stream of jobs: what it ran on, an SLA to start from, and bounds on the hardware that it
//! needs.

use std::path::Path;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::text::{self, Text, inline, round_up};
use super::{Options, name_of, window};
use crate::catalog::{Catalog, Gpu, NodeType};
use crate::demand::Loaded;
use crate::profile::Spread;
use crate::profile::inputs::Source;
use crate::trace::{Job, JobTrace, Label};
use crate::units::{Gpus, Time, grouped};

const USUAL_GPU: &str = "a100-80gb-sxm";
const USUAL_WAIT: Time = Time::from_secs(4 * 3_600);
/// A log of an empty cluster shows waits that nobody needs to promise.
const SHORTEST_WAIT: Time = Time::from_secs(600);

/// Of the GPU-hours.
const HEAVY_EDGE: f64 = 0.1;

pub(super) struct Stream {
    pub name: String,
    pub span: Time,
    pub median_submit: Time,
    /// The p95.
    pub long_duration: Time,
    /// How long the log is thin at a start that could not be cut off.
    pub thin_start: Time,
    pub has_gpus: bool,
    pub has_slices: bool,
    pub has_fractions: bool,
    /// The types that jobs insist on, as the log spells them.
    pub required: Vec<String>,
    /// The jobs that the study will replay.
    pub log: JobTrace,
    source: Source,
    count: usize,
    is_assumed: bool,
    remarks: Vec<String>,
    /// The GPU that most jobs ran on.
    pub gpu: Option<Arc<Gpu>>,
    recorded_on: RecordedOn,
    recorded_wait: Option<Time>,
    /// Of GPUs, CPUs and GiB of memory.
    demand: [Demand; 3],
}

/// What the study says of the GPU that the jobs ran on.
#[derive(Clone, Copy)]
enum RecordedOn {
    /// The log names it for every job, so nothing.
    Logged,
    Stated,
    Guessed {
        advice: &'static str,
    },
}

#[derive(Clone, Copy)]
struct Demand {
    mean: f64,
    /// As recorded or, in a log without waits, if no job ever waited.
    peak: f64,
    largest: f64,
}

impl Demand {
    fn from_jobs(jobs: &[&Job], span: Time, size: fn(&Job) -> f64) -> Self {
        let start = |job: &Job| job.submit + job.recorded_wait.unwrap_or_default();
        let mut changes: Vec<_> = jobs
            .iter()
            .flat_map(|job| {
                [
                    (start(job), size(job)),
                    (start(job) + job.duration, -size(job)),
                ]
            })
            .collect();
        changes.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let mut held = 0.0;
        let mut peak = 0.0;
        for (_, change) in changes {
            held += change;
            peak = f64::max(peak, held);
        }
        let end = jobs.first().map_or(Time::ZERO, |first| first.submit) + span.max(Time::HOUR);
        let work: f64 = jobs
            .iter()
            .map(|job| size(job) * job.duration.min(end - job.submit).secs())
            .sum();
        Self {
            mean: work / span.max(Time::HOUR).secs(),
            peak,
            largest: jobs.iter().map(|job| size(job)).fold(0.0, f64::max),
        }
    }
}

/// The jobs that the study will replay, and the keys and remarks that say so.
struct Selection<'a> {
    jobs: Vec<&'a Job>,
    source: Source,
    remarks: Vec<String>,
    thin_start: Time,
    has_gpus: bool,
}

impl<'a> Selection<'a> {
    fn new(source: &Source, loaded: &'a Loaded<JobTrace>, options: &Options) -> Self {
        let trace = &loaded.trace;
        let mut source = source.clone();
        let mut remarks = Vec::new();
        let mut jobs: Vec<&Job> = trace.jobs.iter().collect();
        let mut kept = window::dense_part(jobs.iter().map(|job| job.submit), &source);
        // Early jobs that still held much of the cluster when the export began are its warm-up.
        let work = |before: Time| {
            jobs.iter()
                .filter(|job| job.submit < before)
                .map(|job| job.gpu_hours())
                .sum::<f64>()
        };
        let is_heavy = work(kept.start) > HEAVY_EDGE * work(Time::NEVER);
        let thin_start = if is_heavy {
            std::mem::take(&mut kept.start)
        } else {
            Time::ZERO
        };
        window::set(&kept, trace.start, options.timezone, &mut source);
        jobs.retain(|job| kept.contains(&job.submit));
        if jobs.len() < trace.jobs.len() {
            remarks.push(format!(
                "The window leaves out the log's thin edges, with {} jobs.",
                grouped((trace.jobs.len() - jobs.len()) as f64)
            ));
        }
        let without_gpus = jobs.iter().filter(|job| job.gpus == Gpus::ZERO).count();
        let has_gpus = without_gpus < jobs.len();
        if has_gpus && without_gpus > 0 && !source.keys.contains_key("only_gpu_jobs") {
            source.set("only_gpu_jobs", true.into());
            jobs.retain(|job| job.gpus > Gpus::ZERO);
            remarks.push(format!(
                "{} jobs without GPUs are left out; keep them if they share the GPU nodes.",
                grouped(without_gpus as f64)
            ));
        } else if !has_gpus {
            remarks.push(
                "No job asks for a GPU. If the log does not count them, add gpus_per_node to \
                 its trace."
                    .to_owned(),
            );
        }
        if loaded.is_saturated {
            remarks.push(
                "The logged cluster was full, so true demand is higher and any answer is a \
                 lower bound."
                    .to_owned(),
            );
        }
        Self {
            jobs,
            source,
            remarks,
            thin_start,
            has_gpus,
        }
    }
}

/// The GPU that most of the jobs ran on, as far as anything tells.
fn recorded_gpu(
    jobs: &[&Job],
    trace: &JobTrace,
    stated: Option<&Arc<Gpu>>,
    on_site: Option<&Arc<Gpu>>,
    catalog: &Catalog,
) -> (Option<Arc<Gpu>>, RecordedOn) {
    let mut by_label: IndexMap<_, f64> = IndexMap::new();
    for job in jobs.iter().filter(|job| job.gpus > Gpus::ZERO) {
        *by_label.entry(job.recorded_on).or_default() += job.gpu_hours();
    }
    by_label.sort_by(|_, a, _, b| b.total_cmp(a));
    let logged: Vec<_> = by_label
        .keys()
        .map(|label| catalog.gpu_in_log(trace.labels.text((*label)?)))
        .collect();
    let guessed = |advice| RecordedOn::Guessed { advice };
    let choices = [
        (stated, RecordedOn::Stated),
        (
            logged.iter().copied().flatten().next(),
            guessed("for jobs of no known type; the log's commonest"),
        ),
        (on_site, guessed("the commonest GPU on site")),
        (
            catalog.gpu(USUAL_GPU).ok(),
            guessed("the GPU that these durations hold for; every count below depends on it"),
        ),
    ];
    match choices.into_iter().find(|(gpu, _)| gpu.is_some()) {
        Some((gpu, recorded_on)) if logged.iter().any(Option::is_none) => {
            (gpu.cloned(), recorded_on)
        }
        Some((gpu, _)) => (gpu.cloned(), RecordedOn::Logged),
        None => (None, RecordedOn::Logged),
    }
}

impl Stream {
    pub fn from_log(
        source: &Source,
        loaded: &Loaded<JobTrace>,
        stated: Option<&Arc<Gpu>>,
        on_site: Option<&Arc<Gpu>>,
        options: &Options,
    ) -> Self {
        let Selection {
            jobs,
            source,
            remarks,
            thin_start,
            has_gpus,
        } = Selection::new(source, loaded, options);
        let trace = &loaded.trace;
        let (gpu, recorded_on) = recorded_gpu(&jobs, trace, stated, on_site, options.catalog);
        let submit = |at: usize| {
            jobs.get(at)
                .map_or(Time::ZERO, |job| job.submit - jobs[0].submit)
        };
        let span = submit(jobs.len().saturating_sub(1));
        let p95 = |time: fn(&Job) -> Option<Time>| {
            Spread::from_values(jobs.iter().filter_map(|job| time(job)).map(Time::secs))
                .map(|spread| Time::from_secs_f64(spread.p95))
        };
        let required: IndexSet<_> = jobs.iter().filter_map(|job| job.gpu_type).collect();
        let sizes: [fn(&Job) -> f64; 3] = [
            |job| job.gpus.count(),
            |job| job.cpus.count(),
            |job| job.memory.gib(),
        ];
        Self {
            name: name_of(&source),
            span,
            median_submit: submit(jobs.len() / 2),
            long_duration: p95(|job| Some(job.duration)).unwrap_or_default(),
            thin_start,
            has_gpus,
            has_slices: jobs.iter().any(|job| job.slice.is_some()),
            has_fractions: jobs.iter().any(|job| job.gpus.is_fraction()),
            required: required
                .into_iter()
                .map(|label| trace.labels.text(label).to_owned())
                .collect(),
            log: JobTrace {
                jobs: jobs.iter().copied().copied().collect(),
                labels: trace.labels.clone(),
                ..*trace
            },
            count: jobs.len(),
            is_assumed: loaded.is_assumed,
            gpu,
            recorded_on,
            recorded_wait: p95(|job| {
                Some(job.recorded_wait? - job.eligible_after.unwrap_or_default())
            }),
            demand: sizes.map(|size| Demand::from_jobs(&jobs, span, size)),
            source,
            remarks,
        }
    }

    /// The distinct values of one of its jobs' labels.
    pub fn names(&self, label: fn(&Job) -> Option<Label>) -> impl Iterator<Item = &str> {
        let labels: IndexSet<Label> = self.log.jobs.iter().filter_map(label).collect();
        labels.into_iter().map(|label| self.log.labels.text(label))
    }

    pub fn is_recorded(&self) -> bool {
        !self.source.path.is_empty() && self.has_gpus
    }

    pub fn set_telemetry(&mut self, metrics: &Source, folder: &Path) {
        self.source.set("telemetry", text::trace(metrics, folder));
    }

    /// Loose bounds on the nodes that it needs.
    pub fn nodes_needed(&self, node: &NodeType) -> (f64, f64) {
        let ratios = self
            .gpu
            .as_ref()
            .zip(node.gpu.as_ref())
            .map(|(old, new)| [new.tflops / old.tflops, new.bandwidth.0 / old.bandwidth.0]);
        let [by_compute, by_bandwidth] = ratios.unwrap_or([1.0; 2]);
        let fastest = by_compute.max(by_bandwidth).max(1.0);
        let slowest = by_compute.min(by_bandwidth).min(1.0);
        let holds = [
            Some(f64::from(node.gpus)).filter(|gpus| *gpus > 0.0),
            node.cpus.map(|cpus| cpus.count()),
            node.memory.map(|size| size.gib()),
        ];
        let mut fewest = 0.0_f64;
        let mut most = 0.0_f64;
        for (demand, holds) in self.demand.iter().zip(holds) {
            let Some(holds) = holds else { continue };
            fewest = fewest.max(demand.mean / fastest / holds);
            most = most.max((demand.peak / slowest + demand.largest) / holds);
        }
        (fewest, most)
    }

    /// Gives a line that sums it up.
    pub fn write(&self, name: &str, options: &Options, text: &mut Text) -> String {
        let found = format!(
            "{} jobs over {}{}",
            grouped(self.count as f64),
            self.span,
            if self.is_assumed { ", assumed" } else { "" }
        );
        text.table(&format!("jobs.{name}"), &found);
        for remark in &self.remarks {
            text.comment(remark);
        }
        text.set("trace", text::trace(&self.source, options.folder), "");
        match (&self.gpu, self.recorded_on) {
            (Some(gpu), RecordedOn::Guessed { advice }) => {
                text.guess("recorded_on", &*gpu.name, advice)
            }
            (Some(gpu), RecordedOn::Stated) => text.set("recorded_on", &*gpu.name, ""),
            (None, _) | (_, RecordedOn::Logged) => {}
        }
        let (_, wait) = round_up(
            self.recorded_wait
                .map_or(USUAL_WAIT, |wait| wait.max(SHORTEST_WAIT)),
        );
        let advice = self
            .recorded_wait
            .map_or("put in what you promise".to_owned(), |wait| {
                format!("95% of the logged jobs started within {wait}")
            });
        let sla = toml::Value::from(vec![inline([
            ("wait", wait.into()),
            ("share", 0.95.into()),
        ])]);
        if options.grant.is_some() {
            text.comment(&format!(
                "No SLA, since a grant may not reach it. To insist on one: sla = {sla}"
            ));
        } else {
            text.guess("sla", sla, &advice);
        }
        format!("{name}: {found}")
    }
}
