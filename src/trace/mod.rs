//! Files to compact, sorted workloads, with GPU names unresolved.
//!
//! A file goes through four stages: `document` unpacks and decodes it, `recognise` tells its format, one of
//! `formats` reads it as a `table` or as `metrics`, and `log` sorts, cuts and checks the rows.

mod align;
mod availability;
mod described;
mod document;
mod fields;
mod formats;
mod log;
pub(crate) mod metrics;
mod read;
mod recognise;
mod sample;
mod scale;
mod shape;
mod spec;
pub(crate) mod synth;
mod table;
mod tally;
mod workload;
mod write;

pub(crate) use align::{SOME_MONDAY, align};
pub(crate) use availability::read_availability;
pub(crate) use document::Document;
pub(crate) use formats::nodes::NodeGroup;
pub(crate) use log::Hidden;
pub(crate) use read::{
    Input, Loaded, ReadContext, each_input, kind_of, read_jobs, read_nodes, read_requests, read_sample,
};
pub(crate) use recognise::{Format, Kind};
pub(crate) use sample::Stretch;
pub(crate) use scale::{between, scale_jobs, scale_requests};
pub(crate) use spec::{Edge, TraceSpec, time_zone};
pub(crate) use table::{Cells, Clock, Conventions, Moment, Name, Parsed, Table};
pub(crate) use tally::Tally;
pub(crate) use workload::{Availability, Job, JobTrace, Label, PrefixBlocks, Request, RequestTrace};
pub(crate) use write::{write_availability, write_jobs, write_requests};

#[cfg(test)]
mod tests;
