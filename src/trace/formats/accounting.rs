//! What the accounting logs of PBS, Grid Engine and LSF share: a line for each event in a job's life.

use super::{cell, jobs, may_be_gpus};
use crate::diagnostic::Result;
use crate::table::{Document, Moment, Table, shortened};
use crate::trace::format::{Input, JobRows};
use crate::trace::spec::TraceSpec;
use crate::trace::tally::Tally;

/// One attempt of a job. Times are Unix seconds, and zero where there is none.
#[derive(Default)]
pub(super) struct Record {
    pub id: String,
    pub name: String,
    pub user: String,
    pub team: String,
    pub queue: String,
    pub submit: f64,
    pub eligible: f64,
    pub start: f64,
    pub end: f64,
    pub gpus: f64,
    pub cpus: f64,
    pub memory_bytes: Option<f64>,
    pub nodes: Option<u32>,
    /// Seconds, or hours:minutes:seconds.
    pub limit: String,
    pub timed_out: bool,
}

pub(super) enum Event {
    Job(Box<Record>),
    /// Why the line is left out.
    Other(&'static str),
}

/// Its error says what is wrong with the line.
pub(super) type LineReader = fn(&str, &mut Tally) -> Result<Event, String>;

pub(super) const NOT_AN_END: &str = "event other than the end of a job";

#[rustfmt::skip]
const COLUMNS: [&str; 16] = [
    "id", "name", "user", "team", "partition", "submit", "eligible", "start", "end", "gpus", "cpus",
    "memory_bytes", "nodes", "limit", "timed_out", "state",
];

pub(super) fn lines(document: &Document) -> impl Iterator<Item = (u32, &str)> {
    document.lines().filter(|(_, text)| !text.starts_with('#'))
}

pub(super) fn read(
    input: &Input,
    read_line: LineReader,
    spec: &TraceSpec,
    rows: &mut JobRows,
    tally: &mut Tally,
) -> Result<()> {
    input.document.check_line_lengths()?;
    let mut table = Table::with_columns(&input.document, &input.conventions, &COLUMNS);
    for (line, text) in lines(&input.document) {
        match read_line(text.trim(), tally) {
            Ok(Event::Job(record)) => table.add_row(line, cells(*record)),
            Ok(Event::Other(reason)) => table.set_aside.push(reason),
            Err(cause) => table.broken.push((line, cause)),
        }
    }
    jobs::read(&table, spec, &mut rows.log, tally)
}

fn cells(record: Record) -> [String; 16] {
    let date = |seconds: f64| {
        cell((seconds > 0.0).then(|| Moment::from_unix_seconds(seconds).timestamp()))
    };
    let state = if record.start > 0.0 {
        "ended"
    } else {
        "cancelled"
    };
    [
        record.id,
        record.name,
        record.user,
        record.team,
        record.queue,
        date(record.submit),
        date(record.eligible),
        date(record.start),
        date(record.end),
        record.gpus.to_string(),
        record.cpus.to_string(),
        cell(record.memory_bytes),
        cell(record.nodes),
        record.limit,
        record.timed_out.to_string(),
        state.to_owned(),
    ]
}

pub(super) fn number(text: &str, what: &str) -> Result<f64, String> {
    let parsed = text
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite() && *number >= 0.0);
    parsed.ok_or_else(|| {
        format!(
            "`{}` is not a number, and should be the job's {what}",
            shortened(text)
        )
    })
}

/// Among a job's requests by name. Sites name the resource as they like, so one that is only like
/// the usual names draws a warning.
pub(super) fn gpus_among<'a>(
    requests: impl Iterator<Item = (&'a str, &'a str)>,
    tally: &mut Tally,
) -> Result<Option<f64>, String> {
    const USUAL: [&str; 9] = [
        "ngpus",
        "gpus",
        "gpu",
        "ngpu",
        "num_gpus",
        "gpu_card",
        "ngpus_physical",
        "ngpus_excl_p",
        "ngpus_shared",
    ];
    let mut gpus = None;
    let mut unread = None;
    for (name, value) in requests {
        if USUAL.iter().any(|usual| name.eq_ignore_ascii_case(usual)) {
            let count = if value.eq_ignore_ascii_case("true") {
                1.0
            } else {
                number(value, "GPUs")?
            };
            gpus = Some(count.max(gpus.unwrap_or(0.0)));
        } else if may_be_gpus(name) && value != "0" {
            unread = Some(name);
        }
    }
    if let Some(name) = unread.filter(|_| gpus.is_none()) {
        tally.warn_of_unread(name);
    }
    Ok(gpus)
}
