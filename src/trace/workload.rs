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

    /// A request that is picked again gets hashes of its own: a copy stands for another user, and must not find
    /// the original's whole prompt in a cache.
    pub(super) fn picked(&self, requests: impl Iterator<Item = usize>) -> Self {
        let mut picked = Self { tokens_per_block: self.tokens_per_block, ..Self::default() };
        let mut copies = vec![0_u64; self.ends.len()];
        for request in requests {
            let salt = copies[request].wrapping_mul(0x9e37_79b9_7f4a_7c15);
            copies[request] += 1;
            picked.hashes.extend(self.of(request).iter().map(|hash| hash ^ salt));
            picked.ends.push(picked.hashes.len());
        }
        picked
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
    pub user: Option<Label>,
    pub partition: Option<Label>,
    /// The kind of work, in the log's own words.
    pub class: Option<Label>,
    /// A person sets its length, not the GPU.
    pub interactive: bool,
    /// The log says that it was stopped at its limit.
    pub timed_out: bool,
    /// From submission to the start.
    pub recorded_wait: Option<Time>,
    /// The part of the recorded wait in which a hold or a dependency kept the job from starting.
    pub eligible_after: Option<Time>,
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

/// What shifting, repeating and resampling need of either kind of trace.
pub(super) trait Arrivals {
    fn count(&self) -> usize;
    fn time(&self, item: usize) -> Time;
    fn start(&self) -> Option<jiff::Timestamp>;
    /// A trace of the given items at new times, which must not fall.
    fn picked(&self, items: &[(Time, usize)], start: Option<jiff::Timestamp>) -> Self;

    fn last_arrival(&self) -> Time {
        self.count().checked_sub(1).map_or(Time::ZERO, |last| self.time(last))
    }
}

/// No trace is repeated, scaled or generated past this many items, which take some gigabytes.
pub(super) const MOST_REQUESTS: usize = 200_000_000;
pub(super) const MOST_JOBS: usize = 20_000_000;

impl Arrivals for RequestTrace {
    fn count(&self) -> usize {
        self.requests.len()
    }

    fn time(&self, item: usize) -> Time {
        self.requests[item].time
    }

    fn start(&self) -> Option<jiff::Timestamp> {
        self.start
    }

    fn picked(&self, items: &[(Time, usize)], start: Option<jiff::Timestamp>) -> Self {
        let requests = items.iter().map(|&(time, item)| Request { time, ..self.requests[item] }).collect();
        let prefixes = self.prefixes.as_ref().map(|blocks| blocks.picked(items.iter().map(|&(_, item)| item)));
        Self { requests, has_tokens: self.has_tokens, prefixes, start }
    }
}

impl Arrivals for JobTrace {
    fn count(&self) -> usize {
        self.jobs.len()
    }

    fn time(&self, item: usize) -> Time {
        self.jobs[item].submit
    }

    fn start(&self) -> Option<jiff::Timestamp> {
        self.start
    }

    fn picked(&self, items: &[(Time, usize)], start: Option<jiff::Timestamp>) -> Self {
        let jobs = items.iter().map(|&(submit, item)| Job { submit, ..self.jobs[item] }).collect();
        Self { jobs, labels: self.labels.clone(), start }
    }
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
