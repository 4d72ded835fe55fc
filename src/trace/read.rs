//! From the files that a `trace` names to the workload that they record.

use super::format::{JobRows, RequestRows};
use super::formats::{finish_jobs, finish_requests};
use super::kind::Kind;
use super::log::HiddenDemand;
use super::recognise::each_input;
use super::site::Site;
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
    let mut of_nodes = Tally::default();
    if let Some(path) = &spec.nodes {
        read_site(&TraceSpec::at(path), context, &mut rows.site, &mut of_nodes)
            .map_err(|error| error.under("nodes"))?;
    }
    each_input(spec, context, tally, |input, tally| {
        let counts_processors = input.format.keys.contains(&"processors");
        let size_key = if counts_processors {
            "processors"
        } else {
            "gpus_per_node"
        };
        spec.allow_only(
            &[
                "memory_unit",
                "telemetry",
                "only_gpu_jobs",
                "gpu_tres",
                "nodes",
                size_key,
            ],
            "this log of jobs",
        )?;
        let read = input.reader_for(Kind::Jobs, input.format.jobs)?;
        read(input, spec, &mut rows, tally)
    })?;
    tally.files.extend(of_nodes.files);
    finish_jobs(rows, spec, tally)?.finish(spec, context, tally)
}

/// Adds what the files say of a cluster: its nodes, partitions, limits or outages.
pub(crate) fn read_site(
    spec: &TraceSpec,
    context: &ReadContext,
    site: &mut Site,
    tally: &mut Tally,
) -> Result<()> {
    spec.allow_only_reading("a list of nodes")?;
    each_input(spec, context, tally, |input, tally| {
        let read = input
            .format
            .nodes
            .ok_or_else(|| input.wrong_kind(Kind::Nodes))?;
        read(input, spec, site, tally)
    })
}
