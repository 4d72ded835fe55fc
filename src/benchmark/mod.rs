//! Benchmark results, from any of the tools that make them, as rows of one kind.

mod draft;
mod guidellm;
mod json;
mod load_testers;
mod native;
mod triton;
mod vllm;

use std::ops::{Index, IndexMut};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

pub(crate) use draft::{Draft, Subject};

use crate::catalog::Catalog;
use crate::diagnostic::{Error, Place, Result};
use crate::load_test::{Arrivals, Lengths, Load};
use crate::perf::Device;
use crate::study::EngineLimits;
use crate::trace::{Conventions, Document, Name, Parsed, Table};
use crate::units::grouped;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Measure {
    TtftP50,
    TtftP99,
    TpotMean,
    LatencyMean,
    /// Requests a second; items, where a request holds a batch.
    Throughput,
}

impl Measure {
    pub const ALL: [Self; 5] = [Self::TtftP50, Self::TtftP99, Self::TpotMean, Self::LatencyMean, Self::Throughput];

    pub fn column(self) -> &'static str {
        match self {
            Self::TtftP50 => "ttft_p50_ms",
            Self::TtftP99 => "ttft_p99_ms",
            Self::TpotMean => "tpot_mean_ms",
            Self::LatencyMean => "latency_mean_ms",
            Self::Throughput => "throughput",
        }
    }
}

/// Something for each measure. Times are in milliseconds, as in the table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Measures<T = f64>([Option<T>; Measure::ALL.len()]);

impl<T: Copy> Measures<T> {
    pub fn from_fn(value: impl FnMut(Measure) -> Option<T>) -> Self {
        Self(Measure::ALL.map(value))
    }

    pub fn known(&self) -> impl Iterator<Item = (Measure, T)> {
        Measure::ALL.into_iter().filter_map(|measure| Some((measure, self[measure]?)))
    }
}

impl<T: Copy> Default for Measures<T> {
    fn default() -> Self {
        Self::from_fn(|_| None)
    }
}

impl<T> Index<Measure> for Measures<T> {
    type Output = Option<T>;

    fn index(&self, measure: Measure) -> &Option<T> {
        &self.0[measure as usize]
    }
}

impl<T> IndexMut<Measure> for Measures<T> {
    fn index_mut(&mut self, measure: Measure) -> &mut Option<T> {
        &mut self.0[measure as usize]
    }
}

/// One run of a load generator against one replica.
#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub subject: Subject,
    pub device: Device,
    /// Input and output. Only an LLM has them.
    pub lengths: Option<(Lengths, Lengths)>,
    /// In items, where a request holds a batch.
    pub load: Load,
    pub arrivals: Arrivals,
    pub requests: u32,
    pub limits: EngineLimits,
    pub kv_tokens: Option<u64>,
    pub measured: Measures,
    /// What to print for it, by column.
    pub cells: IndexMap<String, String>,
    pub place: Place,
}

impl Row {
    /// Refuses a replay of `requests` that would take more than about `most` steps which cannot be jumped over.
    pub(super) fn check_effort(&self, requests: u32, most: f64) -> Result<()> {
        let chunks = self.lengths.map_or(0.0, |(input, _)| input.mean() / f64::from(self.limits.max_batch_tokens));
        if f64::from(requests) * chunks.max(1.0) <= most {
            return Ok(());
        }
        let each =
            if chunks > 1.0 { format!(", each with a prompt of {} steps", grouped(chunks)) } else { String::new() };
        Err(Error::new(format!("the run is too long to replay: {} requests{each}", grouped(requests.into())))
            .help("check its `concurrency`, `requests`, lengths and `max_batch_tokens`, or give a shorter run"))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Benchmarks {
    pub rows: Vec<Row>,
    /// Sentences on what was assumed or left out.
    pub notes: Vec<String>,
}

/// What a reader makes of one file.
#[derive(Default)]
struct Findings {
    drafts: Vec<(Draft, Place)>,
    notes: Vec<String>,
}

impl Findings {
    /// Failures return early or late, so a few of them already bend the times.
    const MOST_FAILED: f64 = 0.01;

    /// Whether a run can be used. If not, says why.
    fn accepts(&mut self, run: &str, succeeded: f64, failed: f64) -> bool {
        let is_sound = succeeded > 0.0 && failed <= (succeeded + failed) * Self::MOST_FAILED;
        if !is_sound {
            self.notes.push(format!("{run} is left out: {succeeded} requests succeeded and {failed} failed"));
        }
        is_sound
    }
}

/// `overrides` replaces what the files say.
pub(crate) fn read(paths: &[PathBuf], overrides: &Draft, catalog: &Catalog) -> Result<Benchmarks> {
    let mut all = Benchmarks::default();
    for path in paths {
        let Findings { drafts, mut notes } = read_file(path)?;
        if drafts.is_empty() && paths.len() == 1 {
            let help = if notes.is_empty() { "add a row for each run".to_owned() } else { notes.join("; ") };
            return Err(Error::new("the file holds no run that can be used").help(help).at(Place::file(path)));
        } else if drafts.is_empty() {
            notes.push("it holds no run that can be used".to_owned());
        }
        for (draft, place) in drafts {
            let row = draft.under(overrides).resolve(catalog, &place, &mut notes);
            let row = row.and_then(|row| row.check_effort(row.requests, draft::MOST_REQUESTS.into()).map(|()| row));
            all.rows.push(row.map_err(|error| error.at(place))?);
        }
        let notes: indexmap::IndexSet<String> = notes.into_iter().collect();
        all.notes.extend(notes.iter().map(|note| format!("{}: {note}", path.display())));
    }
    if all.rows.is_empty() {
        return Err(Error::new("the files hold no run that can be used").help(all.notes.join("; ")));
    }
    Ok(all)
}

fn read_file(path: &Path) -> Result<Findings> {
    let (document, mut findings) = (Document::open(path)?, Findings::default());
    if let Some(values) = json::values(&document)? {
        for (value, line) in values {
            let place = Place::line(path, line);
            json::read(&value, &place, &mut findings).map_err(|error| error.at(place))?;
        }
        return Ok(findings);
    }
    // The first pass finds the header by the names that it knows; the second keeps the other columns too.
    let conventions = Conventions::in_zone(&jiff::tz::TimeZone::UTC);
    let is_known = |name: &Name| native::knows(name) || triton::knows(name) || load_testers::knows(name);
    let header = Table::read(&document, &conventions, &is_known)?;
    let names: Vec<&str> = header.names().filter(|name| !name.is_empty()).collect();
    // By now a row of units may have added a word to a name.
    let is_in_header = |name: &Name| {
        names
            .iter()
            .any(|full| *full == name.text() || full.rsplit_once(' ').is_some_and(|(bare, _)| bare == name.text()))
    };
    let table = Table::read(&document, &conventions, &is_in_header)?;
    if let Some((line, cause)) = table.broken.first() {
        return Err(Error::new(cause).help("mend or remove the row").at(document.place(*line, "")));
    }
    let read = if triton::recognises(&table) {
        triton::read
    } else if load_testers::is_locust(&table) {
        load_testers::read_locust
    } else {
        native::read
    };
    read(&table, &mut findings)?;
    findings.notes.extend(table.set_aside.iter().map(|what| format!("a {what} is not a run, and was skipped")));
    Ok(findings)
}

/// Turns each row of a table into a draft, or into nothing.
fn each_row(
    table: &Table,
    findings: &mut Findings,
    mut read: impl FnMut(usize, &mut Findings) -> Parsed<Option<Draft>>,
) -> Result<()> {
    for row in 0..table.rows() {
        if let Some(draft) = read(row, findings).map_err(|bad| bad.placed(table.document))? {
            findings.drafts.push((draft, Place::line(&table.document.path, table.line(row) as usize)));
        }
    }
    Ok(())
}
