//! A file for each format. Each adds rows to a log, or turns its file into a table that `jobs` can read.

pub(super) mod alibaba;
pub(super) mod counters;
pub(super) mod jobs;
pub(super) mod kube_state;
pub(super) mod kubernetes;
pub(super) mod nodes;
pub(super) mod philly;
pub(super) mod pods;
pub(super) mod rates;
pub(super) mod requests;
pub(super) mod sacct;
pub(super) mod swf;

/// A cell of a table that a format fills.
fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
