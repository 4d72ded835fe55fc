//! From the files that a `trace` names to the workload that they record.

use super::format::{JobRows, NodeRows, RequestRows};
use super::formats::{finish_jobs, finish_requests};
use super::kind::Kind;
use super::log::{HiddenDemand, NodeGroup, group_nodes};
use super::recognise::each_input;
use super::spec::{ReadContext, TraceSpec};
use super::tally::Tally;
use super::workload::{JobTrace, RequestTrace};
use crate::diagnostic::Result;

pub(crate) fn read_request_log(
    spec: &TraceSpec,
    context: &ReadContext,
    tally: &mut Tally,
) -> Result<(RequestTrace, HiddenDemand)> {
    let mut rows = RequestRows::default();
    each_input(spec, context, tally, |input, tally| {
        let read = input.reader_for(Kind::Requests, input.format.requests)?;
        read(input, spec, &mut rows, tally)
    })?;
    finish_requests(rows, spec, context.seed, tally)?.finish(spec, context, tally)
}

pub(crate) fn read_job_log(
    spec: &TraceSpec,
    context: &ReadContext,
    tally: &mut Tally,
) -> Result<(JobTrace, HiddenDemand)> {
    let mut rows = JobRows::default();
    each_input(spec, context, tally, |input, tally| {
        let counts_processors = input.format.keys.contains(&"processors");
        let size_key = if counts_processors {
            "processors"
        } else {
            "gpus_per_node"
        };
        spec.allow_only(
            &["memory_unit", "telemetry", "only_gpu_jobs", size_key],
            "this log of jobs",
        )?;
        let read = input.reader_for(Kind::Jobs, input.format.jobs)?;
        read(input, spec, &mut rows, tally)
    })?;
    finish_jobs(rows, spec, tally)?.finish(spec, context, tally)
}

/// The machines that a node list names, with alike ones together.
pub(crate) fn read_nodes(spec: &TraceSpec, context: &ReadContext) -> Result<Vec<NodeGroup>> {
    spec.allow_only_reading("a list of nodes")?;
    let mut rows = NodeRows::new();
    each_input(spec, context, &mut Tally::default(), |input, tally| {
        let read = input
            .format
            .nodes
            .ok_or_else(|| input.wrong_kind(Kind::Nodes))?;
        read(input, spec, &mut rows, tally)
    })?;
    Ok(group_nodes(rows.into_values()))
}
