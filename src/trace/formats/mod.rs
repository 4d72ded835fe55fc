//! The formats that a `trace` can name. To add one, write a file with a `FORMAT`, and put that in
//! `FORMATS`.
//!
//! Most turn their file into a table with the native column names, and hand it to `jobs` or
//! `requests`.

mod access_log;
mod alibaba;
mod any_table;
mod bamboo;
mod capacity;
mod dmon;
mod grid_engine;
mod kubernetes;
mod kueue;
mod lsf;
mod metrics;
mod openai_usage;
mod otlp;
mod pbs;
mod philly;
mod sacct;
mod sacctmgr;
mod scontrol;
mod sky_pilot;
mod swf;

// What the formats share.
mod accounting;
mod counters;
mod jobs;
mod kube_objects;
mod kube_state;
mod nodes;
mod outcomes;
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
    scontrol::JSON,
    kueue::WORKLOADS,
    kueue::QUEUES,
    kubernetes::NODES,
    kubernetes::PODS,
    otlp::FORMAT,
    openai_usage::FORMAT,
    scontrol::TEXT,
    pbs::FORMAT,
    grid_engine::FORMAT,
    lsf::FORMAT,
    access_log::FORMAT,
    dmon::FORMAT,
    metrics::FORMAT,
    sky_pilot::FORMAT,
    bamboo::FORMAT,
    swf::FORMAT,
    sacct::JOB_TABLE,
    sacctmgr::FORMAT,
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
        site,
    } = rows;
    if let Some((document, conventions)) = &series_file {
        let pods = kube_state::pods(&joined(series), &site, tally)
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

/// Whether the name of a resource suggests an accelerator.
fn may_be_gpus(name: &str) -> bool {
    const WORDS: [&str; 9] = [
        "nvidia", "cuda", "tpu", "gaudi", "neuron", "a100", "h100", "h200", "v100",
    ];
    let name = name.to_lowercase();
    let mut words = name.split(|c: char| !c.is_alphanumeric());
    name.contains("gpu") || words.any(|word| WORDS.contains(&word))
}
