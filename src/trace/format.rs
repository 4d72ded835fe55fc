//! What each format says of itself, and a file that is open in one.

use std::path::Path;

use super::kind::Kind;
use super::log::{Bucket, JobLog, RequestLog};
use super::site::Site;
use super::spec::TraceSpec;
use super::tally::Tally;
use super::workload::Availability;
use crate::diagnostic::{Error, Place, Result};
use crate::table::json::FirstObject;
use crate::table::metrics::Series;
use crate::table::{Conventions, Document, Name, Source, Table, Wanted};

/// How to tell a format, and how to read it. Each sets the fields that it needs on top of
/// `Format::new`.
pub(crate) struct Format {
    /// For results and messages.
    pub(super) name: &'static str,
    pub(super) holds: Holds,
    /// Whether a JSON file is in this format.
    pub(super) recognises_json: fn(&FirstObject) -> bool,
    /// Whether any other file is.
    pub(super) recognises: fn(&Document, &Conventions) -> bool,
    /// Of the keys of a `trace` that suit only some formats, those that suit this one.
    pub(super) keys: &'static [&'static str],
    /// Its readers use `Input::each_table`, so a large file need not be in memory.
    pub(super) is_read_in_parts: bool,
    pub(super) requests: Option<Reader<RequestRows>>,
    pub(super) jobs: Option<Reader<JobRows>>,
    pub(super) nodes: Option<Reader<Site>>,
    pub(super) availability: Option<fn(&Document) -> Result<Availability>>,
    pub readings: Option<Readings>,
    /// Whether a file is the answer to a query that found nothing.
    pub(super) is_empty: fn(&Document) -> bool,
}

/// Adds a file's rows to those of the files before it.
pub(super) type Reader<Rows> = fn(Input, &TraceSpec, &mut Rows, &mut Tally) -> Result<()>;

/// For a format whose cells people or their tools may write in many ways.
pub(super) const TABLE_KEYS: &[&str] = &[
    "header",
    "time_unit",
    "duration_unit",
    "memory_unit",
    "date_order",
    "decimal",
    "where",
];

impl Format {
    pub(super) const fn new(name: &'static str, holds: Holds) -> Self {
        Self {
            name,
            holds,
            recognises_json: |_| false,
            recognises: |_, _| false,
            keys: &["where"],
            is_read_in_parts: false,
            requests: None,
            jobs: None,
            nodes: None,
            availability: None,
            readings: None,
            is_empty: |_| false,
        }
    }

    /// Refuses the keys that say how to read what this format leaves in no doubt, or does not hold.
    pub(super) fn check_keys(&self, spec: &TraceSpec, path: &Path, is_json: bool) -> Result<()> {
        let suits = |key: &str| self.keys.contains(&key) && !(is_json && key == "header");
        let name = if is_json && self.is_read_in_parts {
            "JSON"
        } else {
            self.name
        };
        spec.allow_only_format_keys(suits, &format!("{} ({name})", path.display()))
    }
}

pub(super) enum Holds {
    Always(Kind),
    ByContent {
        /// `None` where the content leaves it open. A file is then taken for what the study says
        /// that it is.
        evident: fn(&Document, &Conventions, &TraceSpec) -> Result<Option<Kind>>,
        /// For where it is left open and there is no study.
        likeliest: fn(&Input, &TraceSpec) -> Result<Kind>,
    },
}

/// How a format gives its telemetry.
#[derive(Clone, Copy)]
pub(crate) enum Readings {
    /// The file is a table, with a row for each GPU and time.
    Table,
    /// This makes such a table of it.
    Converted(fn(&Input) -> Result<Table<'_>>),
    Series,
}

/// What the files of a request trace have given.
#[derive(Default)]
pub(super) struct RequestRows {
    pub log: RequestLog,
    /// Counts of requests, for which arrivals are drawn at the end.
    pub buckets: Vec<Bucket>,
    /// A counter may go on from one file to the next, so these too are read at the end.
    pub series: Vec<Series>,
}

/// What the files of a job trace have given.
#[derive(Default)]
pub(super) struct JobRows {
    pub log: JobLog,
    /// A pod's history may go on from one file to the next, so these are read at the end.
    pub series: Vec<Series>,
    /// The last file that gave series, without its text, for messages about them.
    pub series_file: Option<(Document, Conventions)>,
    /// What the trace's `nodes` lists.
    pub site: Site,
}

/// An open file whose format is known.
pub(crate) struct Input {
    pub format: &'static Format,
    /// `None` where the content leaves it open.
    pub(super) kind: Option<Kind>,
    /// All of the file or, of a large table, its first part.
    pub document: Document,
    pub conventions: Conventions,
    pub(super) source: Source,
}

impl Input {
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
            let Some(next) = self.source.next_part(table.header_text)? else {
                return Ok(());
            };
            self.document = next;
            self.conventions.time_unit = self.conventions.time_unit.or(tally.time_format.unit);
            self.conventions.date_order =
                self.conventions.date_order.or(tally.time_format.date_order);
        }
    }

    /// The format's `reader` for this kind, unless it has none or the file holds another kind.
    pub fn reader_for<R>(&self, wanted: Kind, reader: Option<R>) -> Result<R> {
        let may_hold = self.kind.is_none_or(|kind| kind == wanted);
        reader
            .filter(|_| may_hold)
            .ok_or_else(|| self.wrong_kind(wanted))
    }

    pub(super) fn is_empty(&self) -> bool {
        (self.format.is_empty)(&self.document)
    }

    pub(super) fn wrong_kind(&self, wanted: Kind) -> Error {
        let holds = self.kind.map_or("something else", Kind::name);
        Error::new(format!("the file holds {holds}, not {}", wanted.name()))
            .at(Place::file(&self.document.path))
            .help(self.kind.map_or("check the path", Kind::place))
    }
}
