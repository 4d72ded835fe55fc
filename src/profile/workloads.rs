//! The profile of a log of jobs or requests.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::load::Steps;
use super::results::{ELIGIBLE_WAIT_KEY, WAIT_KEY};
use super::{Items, Options, Spread, Subtotal, TraceProfile, class};
use crate::catalog::NodeType;
use crate::demand::Loaded;
use crate::profile::gpu_time::{Replica, model_in_log};
use crate::trace::{Job, JobTrace, Label, RequestTrace};
use crate::units::{Gpus, Time};

const UNNAMED: &str = "(none)";
/// Requests' GPU-hours are estimated on it.
const REFERENCE_GPU: &str = "h100-sxm";

/// Items of one name, their number and their GPU-hours.
type Row<'a> = (Option<&'a str>, u64, Option<f64>);

#[derive(Clone, Copy)]
struct Sum {
    count: u64,
    /// None if any row's are unknown.
    gpu_hours: Option<f64>,
}

type TeamAndModel<'a> = (Option<&'a str>, Option<&'a str>);

/// What the requests of one team and model add up to.
#[derive(Clone, Copy, Default)]
struct RequestSums {
    requests: u64,
    input_tokens: u64,
    output_tokens: u64,
}

/// The largest first; none if no row has a name.
fn subtotals<'a>(rows: impl Iterator<Item = Row<'a>>, span: Time, kind: Items) -> Vec<Subtotal> {
    let mut sums: IndexMap<_, Sum, FxBuildHasher> = IndexMap::default();
    for (name, count, gpu_hours) in rows {
        let sum = sums.entry(name).or_insert(Sum {
            count: 0,
            gpu_hours: Some(0.0),
        });
        sum.count += count;
        sum.gpu_hours = sum.gpu_hours.zip(gpu_hours).map(|(sum, more)| sum + more);
    }
    if sums.keys().all(Option::is_none) {
        return Vec::new();
    }
    let by_hours = kind == Items::Jobs && sums.values().any(|sum| sum.gpu_hours > Some(0.0));
    let weight = |sum: &Sum| {
        sum.gpu_hours
            .filter(|_| by_hours)
            .unwrap_or(sum.count as f64)
    };
    let total: f64 = sums.values().map(weight).sum();
    let weekly =
        |amount: f64| (span > Time::ZERO).then(|| amount * Time::WEEK.secs() / span.secs());
    let subtotal = |(name, sum): (&Option<&str>, &Sum)| Subtotal {
        name: name.unwrap_or(UNNAMED).to_owned(),
        count: sum.count,
        share: weight(sum) / total,
        per_week: weekly(sum.count as f64),
        gpu_hours_per_week: sum.gpu_hours.and_then(weekly),
    };
    let mut subtotals: Vec<Subtotal> = sums.iter().map(subtotal).collect();
    subtotals.sort_by(|a, b| b.share.total_cmp(&a.share));
    subtotals
}

fn common<T>(
    loaded: &Loaded<T>,
    kind: Items,
    count: usize,
    span: Time,
    start: Option<jiff::Timestamp>,
) -> TraceProfile {
    let is_short = span < Time::DAY * 6 && span > Time::ZERO;
    let short = is_short.then(|| {
        format!("The log covers {span}; figures for a week assume that it goes on at this pace.")
    });
    TraceProfile {
        path: loaded.path.clone(),
        kind,
        format: loaded.format.to_owned(),
        is_assumed: loaded.is_assumed,
        count: count as u64,
        span_s: span.secs(),
        start: start.map(|start| start.to_string()),
        hidden: loaded.hidden.clone(),
        skipped: loaded
            .skipped
            .iter()
            .map(|(reason, rows)| ((*reason).to_owned(), *rows))
            .collect(),
        notes: loaded.notes.iter().cloned().chain(short).collect(),
        warnings: loaded.warnings.clone(),
        ..TraceProfile::default()
    }
}

fn distributions<const N: usize>(all: [(&str, Option<Spread>); N]) -> IndexMap<String, Spread> {
    all.into_iter()
        .filter_map(|(name, spread)| Some((name.to_owned(), spread?)))
        .collect()
}

const SIZES: [(u32, &str); 8] = [
    (1, "1"),
    (2, "2"),
    (4, "3-4"),
    (8, "5-8"),
    (16, "9-16"),
    (64, "17-64"),
    (512, "65-512"),
    (u32::MAX, "over 512"),
];
const SMALL_SIZES: [&str; 2] = ["no GPU", "part of 1"];

/// A slice counts for its share of a GPU's seven compute slices, which its name starts with.
fn gpus_held(job: &Job, trace: &JobTrace) -> f64 {
    let slice = job.slice.map(|label| trace.labels.text(label));
    let sevenths = slice.and_then(|name| name.split_once('g')?.0.parse::<u8>().ok());
    job.gpus.count() * sevenths.map_or(1.0, |sevenths| f64::from(sevenths.min(7)) / 7.0)
}

fn size_band(job: &Job, trace: &JobTrace) -> Option<&'static str> {
    let [no_gpu, part_of_one] = SMALL_SIZES;
    match job.gpus {
        Gpus::ZERO => Some(no_gpu),
        _ if gpus_held(job, trace) < 1.0 => Some(part_of_one),
        gpus => SIZES
            .iter()
            .find(|(most, _)| gpus.rounded_up() <= *most)
            .map(|(_, name)| *name),
    }
}

fn job_distributions(trace: &JobTrace) -> IndexMap<String, Spread> {
    let spread = |value: &dyn Fn(&Job) -> Option<f64>| {
        Spread::from_values(trace.jobs.iter().filter_map(value))
    };
    distributions([
        (
            "gpus",
            spread(&|job| Some(gpus_held(job, trace)).filter(|gpus| *gpus > 0.0)),
        ),
        ("duration_s", spread(&|job| Some(job.duration.secs()))),
        (WAIT_KEY, spread(&|job| job.recorded_wait.map(Time::secs))),
        (
            ELIGIBLE_WAIT_KEY,
            spread(&|job| Some((job.recorded_wait? - job.eligible_after?).secs())),
        ),
        (
            "gpu_util",
            spread(&|job| job.gpu_util.map(|share| share.get())),
        ),
        (
            "gpu_memory_gib",
            spread(&|job| job.gpu_memory.map(|size| size.gib())),
        ),
    ])
}

pub(super) fn jobs<'a>(loaded: &'a Loaded<JobTrace>, options: &Options) -> TraceProfile {
    let trace = &loaded.trace;
    let jobs = &trace.jobs;
    let span = jobs.last().map_or(Time::ZERO, |job| job.submit);
    let text = |label: Option<Label>| label.map(|label| trace.labels.text(label));
    let gpus = |job: &Job| gpus_held(job, trace);
    let gpu_hours = |job: &Job| gpus(job) * job.duration.hours();
    let by = |name: &dyn Fn(&Job) -> Option<&'a str>| {
        subtotals(
            jobs.iter().map(|job| (name(job), 1, Some(gpu_hours(job)))),
            span,
            Items::Jobs,
        )
    };
    let mut by_size = by(&|job| size_band(job, trace));
    let bands = || SMALL_SIZES.into_iter().chain(SIZES.map(|(_, name)| name));
    by_size.sort_by_key(|subtotal| bands().position(|name| name == subtotal.name));
    let load = Steps::over(span, Time::HOUR).and_then(|mut steps| {
        let start = |job: &Job| job.submit + job.recorded_wait.unwrap_or_default();
        steps.add_spans(
            jobs.iter()
                .map(|job| (start(job), start(job) + job.duration, gpus(job))),
        );
        steps.load(trace.start, trace.is_weekly, options.timezone)
    });

    let mut profile = TraceProfile {
        gpu_hours: Some(jobs.iter().map(gpu_hours).sum()),
        load,
        by_class: by(&|job| Some(class::for_job(job, trace, &loaded.path, options.classes).name())),
        by_team: by(&|job| text(job.team)),
        by_model: by(&|job| text(job.model)),
        by_gpu: by(&|job| text(job.recorded_on.or(job.gpu_type))),
        by_size,
        distributions: job_distributions(trace),
        ..common(loaded, Items::Jobs, jobs.len(), span, trace.start)
    };
    if profile.load.is_some() && !profile.distributions.contains_key(WAIT_KEY) {
        profile.notes.push(
            "The log has no waits, so GPUs count as in use from each job's submission.".to_owned(),
        );
    }
    profile
}

fn request_distributions(trace: &RequestTrace) -> IndexMap<String, Spread> {
    let RequestTrace {
        requests, recorded, ..
    } = trace;
    let counted = if trace.has_tokens { &requests[..] } else { &[] };
    let millis = |time: &dyn Fn(usize) -> Option<Time>| {
        Spread::from_values((0..requests.len()).filter_map(time).map(Time::millis))
    };
    distributions([
        (
            "input_tokens",
            Spread::from_values(counted.iter().map(|request| request.input_tokens.into())),
        ),
        (
            "output_tokens",
            Spread::from_values(counted.iter().map(|request| request.output_tokens.into())),
        ),
        ("ttft_ms", millis(&|at| recorded.ttft(at))),
        ("latency_ms", millis(&|at| recorded.latency(at))),
    ])
}

pub(super) fn requests<'a>(loaded: &'a Loaded<RequestTrace>, options: &Options) -> TraceProfile {
    let trace = &loaded.trace;
    let RequestTrace {
        requests, recorded, ..
    } = trace;
    let span = requests.last().map_or(Time::ZERO, |request| request.time);
    let mut groups: IndexMap<_, RequestSums, FxBuildHasher> = IndexMap::default();
    let mut steps = Steps::over(span, Time::MINUTE);
    for (at, request) in requests.iter().enumerate() {
        let sums = groups
            .entry((recorded.team(at), recorded.model(at)))
            .or_default();
        sums.requests += 1;
        sums.input_tokens += u64::from(request.input_tokens);
        sums.output_tokens += u64::from(request.output_tokens);
        if let Some(steps) = &mut steps {
            steps.add_arrival(request.time);
        }
    }
    let gpu_hours: Vec<_> = groups
        .iter()
        .map(|((_, model), sums)| estimate(*model, *sums, trace.has_tokens, options))
        .collect();

    let class = |(team, model)| {
        Some(class::for_requests(team, model, &loaded.path, options.classes).name())
    };
    let total = |tokens: fn(&RequestSums) -> u64| {
        trace.has_tokens.then(|| groups.values().map(tokens).sum())
    };
    let by = |name: &dyn Fn(TeamAndModel<'a>) -> Option<&'a str>| {
        let rows = groups
            .iter()
            .zip(&gpu_hours)
            .map(|((names, sums), gpu_hours)| (name(*names), sums.requests, *gpu_hours));
        subtotals(rows, span, Items::Requests)
    };
    let mut profile = TraceProfile {
        input_tokens: total(|sums| sums.input_tokens),
        output_tokens: total(|sums| sums.output_tokens),
        load: steps.and_then(|steps| steps.load(trace.start, trace.is_weekly, options.timezone)),
        by_class: by(&class),
        by_team: by(&|(team, _)| team),
        by_model: by(&|(_, model)| model),
        distributions: request_distributions(trace),
        ..common(loaded, Items::Requests, requests.len(), span, trace.start)
    };
    if gpu_hours.iter().any(Option::is_some) {
        let note = format!(
            "GPU-hours are a rough estimate for {REFERENCE_GPU} GPUs that are never idle; a \
             service needs more to keep an SLA."
        );
        profile.notes.push(note);
    }
    if gpu_hours.iter().any(Option::is_none) && options.model.is_none() {
        profile.notes.push(
            "GPU-hours need a built-in model; --model names one for requests whose log does not."
                .to_owned(),
        );
    }
    profile
}

fn estimate(
    logged: Option<&str>,
    sums: RequestSums,
    has_tokens: bool,
    options: &Options,
) -> Option<f64> {
    let catalog = options.catalog;
    let model = logged
        .and_then(|name| model_in_log(catalog, name))
        .or(options.model);
    let model = model.filter(|model| has_tokens || catalog.model(model).is_err())?;
    let node = NodeType::holding(catalog.gpu(REFERENCE_GPU).ok()?, 8)
        .ok()?
        .into();
    let count = sums.requests as f64;
    let input = sums.input_tokens as f64 / count;
    let output = sums.output_tokens as f64 / count;
    let replica = Replica::smallest(
        catalog,
        model,
        None,
        &node,
        Replica::batch_tokens(input, output),
    )?;
    Some(replica.seconds(input, output) * f64::from(replica.gpus) * count / Time::HOUR.secs())
}
