//! From a study's `trace` key to a workload.

use std::path::Path;

use super::document::{Document, files};
use super::fields::Field;
use super::formats;
use super::log::{JobRows, RequestRows, Tally};
use super::spec::TraceSpec;
use super::table::{Name, Table};
use super::workload::{JobTrace, RequestTrace};
use crate::diagnostic::{Result, Warning};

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
    /// As the user typed it.
    pub path: String,
    pub warnings: Vec<Warning>,
    /// Sentences for the results: what was left out or assumed.
    pub notes: Vec<String>,
}

pub(crate) fn read_requests(spec: &TraceSpec, context: &ReadContext) -> Result<Loaded<RequestTrace>> {
    let mut rows = RequestRows::default();
    let mut tally = each_table(spec, context, |table, tally| formats::requests::read(table, spec, &mut rows, tally))?;
    Ok(loaded(rows.finish(spec, &mut tally)?, spec, &tally))
}

pub(crate) fn read_jobs(spec: &TraceSpec, context: &ReadContext) -> Result<Loaded<JobTrace>> {
    let mut rows = JobRows::default();
    let mut tally = each_table(spec, context, |table, tally| formats::jobs::read(table, spec, &mut rows, tally))?;
    Ok(loaded(rows.finish(spec, &mut tally)?, spec, &tally))
}

fn loaded<T>(trace: T, spec: &TraceSpec, tally: &Tally) -> Loaded<T> {
    Loaded { trace, path: spec.path.clone(), warnings: tally.warnings.clone(), notes: tally.all_notes() }
}

fn each_table(
    spec: &TraceSpec,
    context: &ReadContext,
    mut read: impl FnMut(&Table, &mut Tally) -> Result<()>,
) -> Result<Tally> {
    let conventions = spec.conventions(context.timezone);
    let typed: Vec<Name> = spec.columns.values().chain(spec.filter.keys()).map(|name| Name::new(name)).collect();
    let wanted = |name: &Name| typed.iter().any(|typed| name.is(typed.key())) || Field::knows(name);
    let mut tally = Tally::default();
    for path in files(context.folder, &spec.path)? {
        let document = Document::open(&path)?;
        if document.first_comment().is_some_and(|comment| comment.to_lowercase().starts_with("synthetic")) {
            tally.note("The trace is synthetic: it was generated, not recorded.");
        }
        read(&Table::read(&document, &conventions, &wanted)?, &mut tally)?;
    }
    Ok(tally)
}
