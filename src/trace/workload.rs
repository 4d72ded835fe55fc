//! Workloads as the simulation takes them: sorted by arrival, with the first arrival at time zero.

use indexmap::IndexSet;

use crate::units::{Bytes, Cpus, Gpus, Share, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Request {
    pub time: Time,
    pub input_tokens: u32,
    pub output_tokens: u32,
}

impl Request {
    /// Readers refuse longer prompts and outputs.
    pub const MOST_TOKENS: u32 = 100_000_000;
}

#[derive(Clone, Debug, Default)]
pub(crate) struct RequestTrace {
    pub requests: Vec<Request>,
    /// Whether the file gave both token counts. Where it did not, they are zero.
    pub has_tokens: bool,
    pub prefixes: Option<PrefixBlocks>,
    /// The date of time zero, where the file has dates.
    pub start: Option<jiff::Timestamp>,
}

/// Each request's prompt as hashes of its blocks; a hash stands for its block and all before it.
#[derive(Clone, Debug, Default)]
pub(crate) struct PrefixBlocks {
    pub tokens_per_block: u32,
    pub hashes: Vec<u64>,
    /// Where each request's hashes end.
    pub ends: Vec<usize>,
}

impl PrefixBlocks {
    pub fn of(&self, request: usize) -> &[u64] {
        let start = request.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.hashes[start..self.ends[request]]
    }
}

/// A piece of text that many jobs share, such as a team's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Label(u32);

#[derive(Clone, Debug, Default)]
pub(crate) struct Labels(IndexSet<String>);

impl Labels {
    pub fn intern(&mut self, text: &str) -> Label {
        Label(self.0.get_index_of(text).unwrap_or_else(|| self.0.insert_full(text.to_owned()).0) as u32)
    }

    pub fn text(&self, label: Label) -> &str {
        &self.0[label.0 as usize]
    }
}

/// CPUs and memory are totals over all of the job's nodes; zero asks for none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Job {
    pub submit: Time,
    pub duration: Time,
    pub gpus: Gpus,
    pub cpus: Cpus,
    pub memory: Bytes,
    /// On each GPU.
    pub gpu_memory: Option<Bytes>,
    /// A requirement.
    pub gpu_type: Option<Label>,
    /// History: the GPU type that a scheduler's log says the job ran on.
    pub recorded_on: Option<Label>,
    pub gpu_util: Option<Share>,
    pub slice: Option<Label>,
    /// At least 1.
    pub nodes: Option<u32>,
    pub limit: Option<Time>,
    /// Higher goes first.
    pub priority: Option<i32>,
    pub team: Option<Label>,
    pub partition: Option<Label>,
    /// A person sets its length, not the GPU.
    pub interactive: bool,
    /// The log says that it was stopped at its limit.
    pub timed_out: bool,
    pub recorded_wait: Option<Time>,
    /// Its line in the file, for messages.
    pub line: u32,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct JobTrace {
    pub jobs: Vec<Job>,
    pub labels: Labels,
    /// The date of time zero, where the file has dates.
    pub start: Option<jiff::Timestamp>,
}

/// How many nodes of a spot pool can be had. Before the first change, all can.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Availability {
    /// Times rise strictly.
    pub changes: Vec<(Time, u32)>,
    /// A recorded history starts again after this long, which is later than its last change.
    /// Without it the last count holds for good.
    pub period: Option<Time>,
}
