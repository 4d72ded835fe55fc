//! Rows to compact, sorted workloads, with GPU names unresolved.
//!
//! `recognise` opens each file that a `TraceSpec` names and finds its format in the list in
//! `formats`. The format adds the file's rows to a `log`, which sorts, cuts and checks them. The
//! `Tally` accounts for every row.

mod availability;
mod burstiness;
mod coverage;
mod early_scale;
mod fields;
mod format;
mod formats;
mod kind;
mod log;
mod mapping;
mod occupancy;
mod pick;
mod prefixes;
mod preset;
mod read;
mod recognise;
mod reuse;
mod rhythm;
mod sampling;
mod site;
mod spec;
mod spec_values;
mod tally;
mod workload;

pub(crate) use availability::read_availability;
pub(crate) use burstiness::Burstiness;
pub(crate) use coverage::{Coverage, Cycle, Extent, Origin};
pub(crate) use early_scale::early_scale;
pub(crate) use format::{Input, Readings};
pub(crate) use formats::{nameless_series, read_series};
pub(crate) use kind::Kind;
pub(crate) use log::HiddenDemand;
pub(crate) use occupancy::Occupancy;
pub(crate) use pick::Pick;
pub(crate) use prefixes::PrefixBlocks;
pub(crate) use preset::log_normal;
pub(crate) use preset::{Preset, find_preset};
pub(crate) use read::{read_job_log, read_request_log, read_site};
pub(crate) use recognise::{each_input, kind_of};
pub(crate) use reuse::Reuse;
pub(crate) use rhythm::Rhythm;
pub(crate) use sampling::SamplingFactor;
pub(crate) use site::{Limits, NodeGroup, Site, group_nodes};
pub(crate) use spec::{ReadContext, RecordedAt, TraceSpec, time_zone};
pub(crate) use spec_values::Edge;
pub(crate) use tally::Tally;
pub(crate) use workload::{
    Availability, Job, JobTrace, Label, Labels, MOST_JOBS, MOST_REQUESTS, Request, RequestTrace,
    Trace, check_request_count,
};
