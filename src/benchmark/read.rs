//! From files to rows.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::format::{Findings, Format};
use super::formats::FORMATS;
use super::json;
use super::partial_run::{MOST_REQUESTS, PartialRun};
use super::row::Row;
use crate::catalog::Catalog;
use crate::diagnostic::{Error, Place, Result};
use crate::table::{Conventions, Document, Name, Table};

#[derive(Debug, Default)]
pub(crate) struct Benchmarks {
    pub rows: Vec<Row>,
    /// Sentences on what was assumed or left out.
    pub notes: Vec<String>,
}

/// `overrides` replaces what the files say.
pub(crate) fn read(
    paths: &[PathBuf],
    overrides: &PartialRun,
    catalog: &Catalog,
) -> Result<Benchmarks> {
    let mut all = Benchmarks::default();
    for path in paths {
        let Findings { runs, mut notes } = read_file(path)?;
        if runs.is_empty() && paths.len() == 1 {
            let help = if notes.is_empty() {
                "add a row for each run".to_owned()
            } else {
                notes.join("; ")
            };
            return Err(Error::new("the file holds no run that can be used")
                .help(help)
                .at(Place::file(path)));
        } else if runs.is_empty() {
            notes.push("it holds no run that can be used".to_owned());
        }
        for (partial, place) in runs {
            let row = partial
                .overridden_by(overrides)
                .resolve(catalog, &place, &mut notes);
            let row = row.and_then(|row| {
                row.check_size(row.requests, MOST_REQUESTS.into())
                    .map(|()| row)
            });
            all.rows.push(row.map_err(|error| error.at(place))?);
        }
        let notes: indexmap::IndexSet<String> = notes.into_iter().collect();
        all.notes.extend(
            notes
                .iter()
                .map(|note| format!("{}: {note}", path.display())),
        );
    }
    if all.rows.is_empty() {
        return Err(Error::new("the files hold no run that can be used").help(all.notes.join("; ")));
    }
    Ok(all)
}

fn read_file(path: &Path) -> Result<Findings> {
    let document = Document::open(path)?;
    let mut findings = Findings::default();
    let Some(values) = json::values(&document)? else {
        read_table(&document, &mut findings)?;
        return Ok(findings);
    };
    for (value, line) in values {
        let place = Place::line(path, line);
        read_json(&value, &place, &mut findings).map_err(|error| error.at(place))?;
    }
    Ok(findings)
}

fn read_json(value: &Value, place: &Place, findings: &mut Findings) -> Result<()> {
    for format in FORMATS {
        if let Format::Json { recognises, read } = format
            && recognises(value)
        {
            return read(value, place, findings);
        }
    }
    let help = "give the output of `vllm bench serve --save-result`, of SGLang, GuideLLM or inference-perf, or of `k6 run \
         --summary-export FILE`";
    Err(Error::new("this JSON is not a benchmark result").help(help))
}

fn read_table(document: &Document, findings: &mut Findings) -> Result<()> {
    let conventions = Conventions::in_zone(&jiff::tz::TimeZone::UTC);
    let table = with_all_columns(document, &conventions)?;
    if let Some((line, cause)) = table.broken.first() {
        return Err(Error::new(cause)
            .help("mend or remove the row")
            .at(document.place(*line, "")));
    }
    for format in FORMATS {
        if let Format::Table {
            recognises, read, ..
        } = format
            && recognises(&table)
        {
            read(&table, findings)?;
            findings.notes.extend(
                table
                    .set_aside
                    .iter()
                    .map(|what| format!("a {what} is not a run, and was skipped")),
            );
            return Ok(());
        }
    }
    Err(Error::new("these are not benchmark results: there is no column `concurrency` or `rate`")
        .help("give gpuplan's table, or the output of vLLM, GuideLLM, GenAI-Perf, perf_analyzer, Model Analyzer, \
             Locust or k6")
        .at(table.header_place()))
}

/// The first pass finds the header by the names that the formats know; the second keeps the other
/// columns too.
fn with_all_columns<'a>(document: &'a Document, conventions: &'a Conventions) -> Result<Table<'a>> {
    let is_known = |name: &Name| {
        FORMATS
            .iter()
            .any(|format| matches!(format, Format::Table { knows, .. } if knows(name)))
    };
    let header = Table::read(document, conventions, &is_known)?;
    let names: Vec<&str> = header.names().filter(|name| !name.is_empty()).collect();
    // By now a row of units may have added a word to a name.
    let is_same = |full: &str, name: &str| {
        full == name || full.rsplit_once(' ').is_some_and(|(bare, _)| bare == name)
    };
    let is_in_header = |name: &Name| names.iter().any(|full| is_same(full, name.text()));
    Table::read(document, conventions, &is_in_header)
}
