//! From a study's `trace` key to a workload.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::document::{Document, Source, files};
use super::fields::Field;
use super::formats::nodes::{self, NodeGroup};
use super::formats::{alibaba, counters, jobs, kube_state, kubernetes, philly, pods, rates, requests, sacct, swf};
use super::log::{Hidden, JobLog, RequestLog};
use super::recognise::{Format, Kind, recognise};
use super::spec::TraceSpec;
use super::table::{Conventions, Name, Table, Wanted, json};
use super::tally::Tally;
use super::workload::{JobTrace, MOST_JOBS, MOST_REQUESTS, RequestTrace};
use super::{Stretch, described, metrics, sample, scale_jobs, scale_requests, shape};
use crate::diagnostic::{Error, Place, Result, Warning};
use crate::units::{Time, rounded};

#[derive(Clone, Copy)]
pub(crate) struct ReadContext<'a> {
    /// Paths are relative to it.
    pub folder: &'a Path,
    /// For dates that name no zone.
    pub timezone: &'a jiff::tz::TimeZone,
    pub seed: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Loaded<T> {
    pub trace: T,
    /// As the user typed it; empty for a described workload.
    pub path: String,
    pub files: Vec<PathBuf>,
    pub format: &'static str,
    /// The work was described, generated or stretched to a shape, not recorded.
    pub is_assumed: bool,
    /// The system turned work away or kept it waiting, so an answer from its log is a lower bound.
    pub is_saturated: bool,
    pub hidden: Hidden,
    /// Rows that are not replayed, by reason.
    pub skipped: IndexMap<&'static str, u64>,
    pub warnings: Vec<Warning>,
    /// Sentences for the results: what was left out or assumed.
    pub notes: Vec<String>,
}

impl<T> Loaded<T> {
    fn new(trace: T, hidden: Hidden, spec: &TraceSpec, mut tally: Tally) -> Self {
        if let Some(factor) = spec.scale {
            tally.note(format!("The load is scaled by {}.", rounded(factor, 3)));
        }
        Self {
            trace,
            path: spec.path.clone(),
            notes: tally.all_notes(),
            files: tally.files,
            format: tally.format,
            is_assumed: tally.is_assumed,
            is_saturated: hidden.is_saturated,
            hidden,
            skipped: tally.skipped,
            warnings: tally.warnings,
        }
    }
}

pub(crate) fn read_requests(spec: &TraceSpec, context: &ReadContext) -> Result<Loaded<RequestTrace>> {
    read_sample(spec, Stretch::NONE, context)
}

/// A busy log is sampled before it is scaled, so that the whole of its scaled load is never in memory.
pub(crate) fn read_sample(spec: &TraceSpec, stretch: Stretch, context: &ReadContext) -> Result<Loaded<RequestTrace>> {
    let mut tally = Tally::default();
    let (trace, hidden) = match spec.path.is_empty() {
        true => (described::requests(spec, context, &mut tally)?, Hidden::default()),
        false => recorded_requests(spec, context, &mut tally)?,
    };
    let scaled = |trace: RequestTrace| match spec.scale {
        Some(factor) => {
            scale_requests(&trace, factor, Time::NEVER, !context.seed).map_err(|error| error.under("scale"))
        }
        None => Ok(trace),
    };
    let trace = match stretch.sample() {
        None => scaled(trace)?,
        Some(_) if sample::is_thin(&trace, stretch) => sample::apply(&scaled(trace)?, stretch, context.seed)?,
        Some(_) => scaled(sample::apply(&trace, stretch, context.seed)?)?,
    };
    if let Some(sample) = stretch.sample() {
        tally.note(format!("{sample} of each hour is replayed, so each request stands for {}.", stretch.factor()));
    }
    Ok(Loaded::new(trace, hidden, spec, tally))
}

pub(crate) fn read_jobs(spec: &TraceSpec, context: &ReadContext) -> Result<Loaded<JobTrace>> {
    let mut tally = Tally::default();
    let (mut trace, hidden) = match spec.path.is_empty() {
        true => (described::jobs(spec, context, &mut tally)?, Hidden::default()),
        false => recorded_jobs(spec, context, &mut tally)?,
    };
    // The seed differs from the one that growth is drawn with, or their copies would fall on each other.
    if let Some(factor) = spec.scale {
        trace = scale_jobs(&trace, factor, Time::NEVER, !context.seed).map_err(|error| error.under("scale"))?;
    }
    Ok(Loaded::new(trace, hidden, spec, tally))
}

fn recorded_requests(spec: &TraceSpec, context: &ReadContext, tally: &mut Tally) -> Result<(RequestTrace, Hidden)> {
    let (mut log, mut series, mut buckets) = (RequestLog::default(), Vec::new(), Vec::new());
    each_input(spec, context, tally, |input, tally| match (input.format, input.kind) {
        (Format::Metrics, _) => metrics::read(&input.document, spec, tally, &mut series),
        (Format::Table, None | Some(Kind::Requests)) => {
            input.each_table(spec, &Field::knows, tally, |table, tally| match rates::is_table_of_rates(table, spec) {
                true => rates::read(table, spec, &mut buckets, tally),
                false => requests::read(table, spec, &mut log, tally),
            })
        }
        _ => Err(input.wrong_kind(Kind::Requests)),
    })?;
    rates::set_lengths(&mut buckets, spec)?;
    if !series.is_empty() {
        buckets.extend(counters::read(&metrics::joined(series), spec, tally)?);
    }
    rates::generate(&buckets, spec, context.seed, &mut log, tally)?;
    let (trace, hidden) = log.finish(spec, context, tally)?;
    let mut trace = shape::apply(trace, spec, context.seed, MOST_REQUESTS, tally)?;
    trace.is_weekly = trace.start.is_none() && starts_on_monday(spec, tally);
    Ok((trace, hidden))
}

fn recorded_jobs(spec: &TraceSpec, context: &ReadContext, tally: &mut Tally) -> Result<(JobTrace, Hidden)> {
    let (mut log, mut series, mut last) = (JobLog::default(), Vec::new(), None);
    each_input(spec, context, tally, |input, tally| {
        let is_swf = input.format == Format::Swf;
        spec.allow_only(
            &["memory_unit", "telemetry", "only_gpu_jobs", if is_swf { "processors" } else { "gpus_per_node" }],
            "this log of jobs",
        )?;
        let (document, conventions) = (&input.document, &input.conventions);
        let table = match (input.format, input.kind) {
            (Format::Table, None | Some(Kind::Jobs)) => {
                let wanted = |name: &Name| Field::knows(name) || name.is("qos");
                return input.each_table(spec, &wanted, tally, |table, tally| jobs::read(table, spec, &mut log, tally));
            }
            (Format::Sacct, _) => {
                return sacct::read(&sacct::text(document, conventions, spec, tally)?, spec, &mut log, tally);
            }
            (Format::SacctJson, _) => return sacct::read(&sacct::json(document, conventions)?, spec, &mut log, tally),
            (Format::Metrics, _) => {
                last = Some((document.emptied(), conventions.clone()));
                return metrics::read(document, &spec.without_filter(), tally, &mut series);
            }
            (Format::Swf, _) => swf::table(document, conventions, spec, tally)?,
            (Format::Philly, _) => philly::table(document, conventions)?,
            (Format::Pods, _) => {
                tally.note("A list of pods lacks those that were deleted; kube-state-metrics keeps their history.");
                pods::table(kubernetes::pods(document)?, document, conventions, tally)
            }
            (Format::Pai, _) => {
                pods::table(alibaba::tasks(document, conventions, spec, tally)?, document, conventions, tally)
            }
            _ => return Err(input.wrong_kind(Kind::Jobs)),
        };
        jobs::read(&table, spec, &mut log, tally)
    })?;
    if let Some((document, conventions)) = &last {
        let pods =
            kube_state::pods(&metrics::joined(series), tally).map_err(|error| error.at(Place::file(&document.path)))?;
        jobs::read(&pods::table(pods, document, conventions, tally), spec, &mut log, tally)?;
    }
    let (trace, hidden) = log.finish(spec, context, tally)?;
    let mut trace = shape::apply(trace, spec, context.seed, MOST_JOBS, tally)?;
    trace.is_weekly = trace.start.is_none() && starts_on_monday(spec, tally);
    Ok((trace, hidden))
}

/// A generated or shaped trace does, unless its start was cut off.
fn starts_on_monday(spec: &TraceSpec, tally: &Tally) -> bool {
    spec.shape.is_some() || tally.is_assumed && spec.from.is_none()
}

/// The machines that a node list names, with alike ones together.
pub(crate) fn read_nodes(spec: &TraceSpec, context: &ReadContext) -> Result<Vec<NodeGroup>> {
    spec.allow_only_reading("a list of nodes")?;
    let mut found = IndexMap::new();
    each_input(spec, context, &mut Tally::default(), |input, tally| match input.format {
        Format::KubernetesNodes => kubernetes::nodes(&input.document).map(|nodes| found.extend(nodes)),
        _ => input.each_table(spec, &nodes::knows, tally, |table, tally| nodes::read(table, spec, &mut found, tally)),
    })?;
    Ok(nodes::grouped(found.into_values()))
}

/// What the first file that `spec` names holds.
pub(crate) fn kind_of(spec: &TraceSpec, context: &ReadContext) -> Result<Kind> {
    let paths = files(context.folder, &spec.path)?;
    let input = Input::open(&paths[0], spec, context)?;
    input.kind.map_or_else(|| super::recognise::kind_of_unclear(&input, spec), Ok)
}

/// An open file whose format is known.
pub(crate) struct Input {
    pub format: Format,
    /// `None` where the content leaves it open.
    pub kind: Option<Kind>,
    /// All of the file or, of a large table, its first part.
    pub document: Document,
    pub conventions: Conventions,
    source: Source,
}

pub(crate) fn each_input(
    spec: &TraceSpec,
    context: &ReadContext,
    tally: &mut Tally,
    mut read: impl FnMut(Input, &mut Tally) -> Result<()>,
) -> Result<()> {
    for path in files(context.folder, &spec.path)? {
        let mut input = Input::open(&path, spec, context)?;
        if input.document.first_comment().is_some_and(|comment| comment.to_lowercase().starts_with("synthetic")) {
            tally.is_assumed = true;
            tally.note("The trace is synthetic: it was generated, not recorded.");
        }
        input.source.remark.take().into_iter().for_each(|remark| tally.note(remark));
        input.conventions.date_order = input.conventions.date_order.or(tally.settled.1);
        tally.format = input.format.name();
        tally.files.push(path);
        read(input, tally)?;
    }
    Ok(())
}

impl Input {
    fn open(path: &Path, spec: &TraceSpec, context: &ReadContext) -> Result<Self> {
        let conventions = spec.conventions(context.timezone)?;
        let mut source = Source::open(path, spec.sheet.as_deref())?;
        let mut document = source.first_part()?;
        let (format, kind) = recognise(&mut source, &mut document, &conventions, spec)?;
        spec.check_suits(path, format, json::is_json(&document.text))?;
        Ok(Self { format, kind, document, conventions, source })
    }

    /// Reads a table part by part, so that a large log is never in memory as text.
    pub fn each_table(
        mut self,
        spec: &TraceSpec,
        known: Wanted,
        tally: &mut Tally,
        mut read: impl FnMut(&Table, &mut Tally) -> Result<()>,
    ) -> Result<()> {
        let typed = spec.typed_names();
        let wanted = |name: &Name| typed.iter().any(|typed| name.is(typed.key())) || known(name);
        loop {
            let table = Table::read(&self.document, &self.conventions, &wanted)?;
            read(&table, tally)?;
            let mut parts = std::iter::from_fn(|| self.source.next_part(table.header_text).transpose());
            let is_blank = |part: &Document| part.text[table.header_text.len()..].trim().is_empty();
            let Some(next) = parts.find(|part| !part.as_ref().is_ok_and(is_blank)).transpose()? else { return Ok(()) };
            self.document = next;
            self.conventions.time_unit = self.conventions.time_unit.or(tally.settled.0);
            self.conventions.date_order = self.conventions.date_order.or(tally.settled.1);
        }
    }

    pub fn wrong_kind(&self, wanted: Kind) -> Error {
        let (holds, help) = self.kind.map_or(("something else", "check the path"), |kind| (kind.name(), kind.place()));
        Error::new(format!("the file holds {holds}, not {}", wanted.name()))
            .at(Place::file(&self.document.path))
            .help(help)
    }
}
