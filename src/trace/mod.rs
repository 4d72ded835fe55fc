//! Files to compact, sorted workloads, with GPU names unresolved.
//!
//! A file goes through three stages: `document` unpacks and decodes it, `table` finds its columns, and one of
//! `formats` adds its rows to a log, which `log` then cuts, sorts and checks.

mod align;
mod availability;
mod document;
mod fields;
mod formats;
mod log;
mod read;
mod scale;
mod spec;
pub(crate) mod synth;
mod table;
mod workload;
mod write;

pub(crate) use align::{Timeline, align};
pub(crate) use availability::read_availability;
pub(crate) use document::Document;
pub(crate) use read::{Loaded, ReadContext, read_jobs, read_requests};
pub(crate) use scale::{scale_jobs, scale_requests};
pub(crate) use spec::TraceSpec;
pub(crate) use table::{Cells, Conventions, Name, Parsed, Table};
pub(crate) use workload::{Availability, Job, JobTrace, Label, Labels, PrefixBlocks, Request, RequestTrace};
pub(crate) use write::{write_availability, write_jobs, write_requests};
