//! The formats that a `trace` can name. To add one, write a file with a `FORMAT`, and put that in
//! `FORMATS`.
//!
//! Most turn their file into a table with the native column names, and hand it to `jobs` or
//! `requests`.

mod alibaba;
mod any_table;
mod bamboo;
mod dmon;
mod kubernetes;
mod metrics;
mod philly;
mod sacct;
mod sky_pilot;
mod swf;

// What the formats share.
mod counters;
mod jobs;
mod kube_state;
mod nodes;
mod pods;
mod rates;
mod requests;

pub(super) use any_table::FORMAT as ANY_TABLE;
pub(crate) use counters::nameless_series;
pub(crate) use metrics::read_series;
pub(super) use sky_pilot::read as read_sky_pilot;

use super::format::{Format, JobRows, RequestRows};
use super::log::{JobLog, RequestLog};
use super::spec::TraceSpec;
use super::tally::Tally;
use crate::diagnostic::{Place, Result};
use crate::table::metrics::joined;

/// The first that recognises a file reads it. A file that none recognises is read as `ANY_TABLE`.
pub(super) const FORMATS: &[Format] = &[
    sacct::JSON,
    philly::FORMAT,
    kubernetes::NODES,
    kubernetes::PODS,
    dmon::FORMAT,
    metrics::FORMAT,
    sky_pilot::FORMAT,
    bamboo::FORMAT,
    swf::FORMAT,
    sacct::TEXT,
    alibaba::FORMAT,
];

/// Adds the requests that can be known only once every file is read.
pub(super) fn finish_requests(
    rows: RequestRows,
    spec: &TraceSpec,
    seed: u64,
    tally: &mut Tally,
) -> Result<RequestLog> {
    let RequestRows {
        mut log,
        mut buckets,
        series,
    } = rows;
    rates::set_lengths(&mut buckets, spec)?;
    if !series.is_empty() {
        buckets.extend(counters::read(&joined(series), spec, tally)?);
    }
    rates::generate(&buckets, spec, seed, &mut log, tally)?;
    Ok(log)
}

/// Adds the jobs that can be known only once every file is read.
pub(super) fn finish_jobs(rows: JobRows, spec: &TraceSpec, tally: &mut Tally) -> Result<JobLog> {
    let JobRows {
        mut log,
        series,
        series_file,
    } = rows;
    if let Some((document, conventions)) = &series_file {
        let pods = kube_state::pods(&joined(series), tally)
            .map_err(|error| error.at(Place::file(&document.path)))?;
        let table = pods::table(pods, document, conventions, tally);
        jobs::read(&table, spec, &mut log, tally)?;
    }
    Ok(log)
}

/// A cell of a table that a format fills.
fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
