//! Files to compact, sorted workloads, with GPU names unresolved.

mod workload;

pub(crate) use workload::{Availability, Job, JobTrace, Label, Labels, PrefixBlocks, Request, RequestTrace};
