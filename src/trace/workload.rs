//! Workloads as the simulation takes them: sorted by arrival, with their log's start at time zero.

use std::num::NonZeroU32;
use std::sync::Arc;

use indexmap::IndexSet;

use super::coverage::Coverage;
use super::pick::Pick;
use super::prefixes::PrefixBlocks;
use super::sampling::SamplingFactor;
use crate::diagnostic::{Error, Result};
use crate::units::{Bytes, Cpus, Gpus, Share, Time, grouped};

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
    pub prefixes: Option<Arc<PrefixBlocks>>,
    /// The date of time zero, where the file has dates.
    pub start: Option<jiff::Timestamp>,
    /// Nothing arrives before this date.
    pub launch: Option<jiff::Timestamp>,
    /// It has no dates, but follows a week that starts on Monday at midnight.
    pub is_weekly: bool,
    pub coverage: Coverage,
    pub sampling: SamplingFactor,
    pub recorded: Recorded,
}

impl RequestTrace {
    /// Whether its log says anything of a prefix cache.
    pub fn shows_reuse(&self) -> bool {
        self.prefixes.is_some() || self.recorded.has_cache_hits()
    }

    /// The most requests in any one of the steps of this length from time zero.
    pub fn most_within(&self, step: Time) -> usize {
        let mut rest = &self.requests[..];
        let mut most = 0;
        while let Some(first) = rest.first() {
            let end = (first.time + Time::NANOSECOND).rounded_up_to(step);
            let count = rest.partition_point(|request| request.time < end).max(1);
            rest = &rest[count..];
            most = most.max(count);
        }
        most
    }
}

/// What a log says of each request besides its size, by the request's place in the trace.
#[derive(Clone, Debug, Default)]
pub(crate) struct Recorded {
    pub(super) latencies: PerRequest<CompactTime>,
    pub(super) ttfts: PerRequest<CompactTime>,
    pub(super) models: PerRequest<Label>,
    pub(super) teams: PerRequest<Label>,
    /// Prompt tokens that the recorded system had cached.
    pub(super) cached: PerRequest<u32>,
    /// Only until the log is sorted, when they become prefix blocks.
    pub(super) conversations: PerRequest<u64>,
    pub(super) labels: Labels,
}

impl Recorded {
    pub fn cached(&self, request: usize) -> u32 {
        self.cached.get(request).unwrap_or(0)
    }

    pub fn has_cache_hits(&self) -> bool {
        let mut counts = self.cached.each.iter().chain([&self.cached.first]);
        counts.any(|count| *count > Some(0))
    }

    pub fn latency(&self, request: usize) -> Option<Time> {
        self.latencies.get(request).map(CompactTime::time)
    }

    pub fn ttft(&self, request: usize) -> Option<Time> {
        self.ttfts.get(request).map(CompactTime::time)
    }

    pub fn model(&self, request: usize) -> Option<&str> {
        self.models
            .get(request)
            .map(|label| self.labels.text(label))
    }

    pub fn team(&self, request: usize) -> Option<&str> {
        self.teams.get(request).map(|label| self.labels.text(label))
    }

    pub(super) fn is_uniform(&self) -> bool {
        self.latencies.each.is_empty()
            && self.ttfts.each.is_empty()
            && self.models.each.is_empty()
            && self.teams.each.is_empty()
            && self.cached.each.is_empty()
            && self.conversations.each.is_empty()
    }

    pub(super) fn picked(&self, requests: impl Iterator<Item = usize> + Clone) -> Self {
        Self {
            latencies: self.latencies.picked(requests.clone()),
            ttfts: self.ttfts.picked(requests.clone()),
            models: self.models.picked(requests.clone()),
            cached: self.cached.picked(requests.clone()),
            conversations: self.conversations.picked(requests.clone()),
            teams: self.teams.picked(requests),
            labels: self.labels.clone(),
        }
    }
}

/// A value for each request, which takes no memory while they are all the same.
#[derive(Clone, Debug)]
pub(super) struct PerRequest<T> {
    first: Option<T>,
    each: Vec<Option<T>>,
}

impl<T> Default for PerRequest<T> {
    fn default() -> Self {
        Self {
            first: None,
            each: Vec::new(),
        }
    }
}

impl<T: Copy + PartialEq> PerRequest<T> {
    /// `request` is the number of those pushed before.
    #[inline]
    pub fn push(&mut self, request: usize, value: Option<T>) {
        if request == 0 {
            self.first = value;
        } else if value != self.first || !self.each.is_empty() {
            self.each.resize(request, self.first);
            self.each.push(value);
        }
    }

    /// How many values are stored, which is none while they are all the same.
    pub fn varied(&self) -> usize {
        self.each.len()
    }

    pub fn has_any(&self) -> bool {
        self.first.is_some() || !self.each.is_empty()
    }

    pub fn get(&self, request: usize) -> Option<T> {
        self.each.get(request).copied().unwrap_or(self.first)
    }

    fn picked(&self, requests: impl Iterator<Item = usize>) -> Self {
        let each = if self.each.is_empty() {
            Vec::new()
        } else {
            requests.map(|at| self.get(at)).collect()
        };
        Self {
            first: self.first,
            each,
        }
    }
}

/// A time of up to 11 hours in four bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct CompactTime(NonZeroU32);

impl CompactTime {
    const TICK_NANOS: u64 = 10_000;

    pub fn from_time(time: Time) -> Self {
        Self(
            NonZeroU32::MIN.saturating_add(
                (time.nanos() / Self::TICK_NANOS)
                    .try_into()
                    .unwrap_or(u32::MAX),
            ),
        )
    }

    fn time(self) -> Time {
        Time::from_nanos(u64::from(self.0.get() - 1) * Self::TICK_NANOS)
    }
}

/// A piece of text that many jobs share, such as a team's name.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub(crate) struct Label(NonZeroU32);

#[derive(Clone, Debug, Default)]
pub(crate) struct Labels(IndexSet<String, rustc_hash::FxBuildHasher>);

impl Labels {
    pub fn intern(&mut self, text: &str) -> Label {
        let index = self
            .0
            .get_index_of(text)
            .unwrap_or_else(|| self.0.insert_full(text.to_owned()).0);
        Label(NonZeroU32::MIN.saturating_add(index as u32))
    }

    pub fn text(&self, label: Label) -> &str {
        &self.0[label.0.get() as usize - 1]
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
    /// Its quality of service, by which Slurm sets limits.
    pub qos: Option<Label>,
    /// The kind of work, in the log's own words.
    pub class: Option<Label>,
    /// What it trains or serves.
    pub model: Option<Label>,
    pub name: Option<Label>,
    /// Kept only where telemetry is to be matched to the job.
    pub id: Option<Label>,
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

impl Job {
    pub fn gpu_hours(&self) -> f64 {
        self.gpus.count() * self.duration.hours()
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct JobTrace {
    pub jobs: Vec<Job>,
    pub labels: Labels,
    /// The date of time zero, where the file has dates.
    pub start: Option<jiff::Timestamp>,
    /// Nothing arrives before this date.
    pub launch: Option<jiff::Timestamp>,
    /// It has no dates, but follows a week that starts on Monday at midnight.
    pub is_weekly: bool,
    pub coverage: Coverage,
}

/// What shifting, repeating and resampling need of either kind of trace.
pub(crate) trait Trace {
    fn count(&self) -> usize;
    fn time(&self, item: usize) -> Time;
    fn start(&self) -> Option<jiff::Timestamp>;
    fn launch(&self) -> Option<jiff::Timestamp>;
    fn is_weekly(&self) -> bool;
    fn coverage(&self) -> Coverage;
    fn coverage_mut(&mut self) -> &mut Coverage;
    /// A trace of the given items at new times, which must not fall.
    fn picked(&self, picks: &[Pick], start: Option<jiff::Timestamp>) -> Self;

    fn last_arrival(&self) -> Time {
        self.count()
            .checked_sub(1)
            .map_or(Time::ZERO, |last| self.time(last))
    }

    /// To the end of its log.
    fn span(&self) -> Time {
        self.last_arrival().max(self.coverage().log_span)
    }
}

/// No trace is repeated, scaled or generated past this many items, which take some gigabytes.
pub(crate) const MOST_REQUESTS: usize = 200_000_000;
pub(crate) const MOST_JOBS: usize = 20_000_000;

pub(crate) fn check_request_count(expected: f64, source: &str) -> Result<()> {
    if expected <= MOST_REQUESTS as f64 {
        return Ok(());
    }
    Err(Error::new(format!(
        "{source} would make {} requests, and the limit is 200,000,000",
        grouped(expected)
    ))
    .help(
        "replay a fraction of the load with `scale`, such as 0.1, on that fraction of the hardware",
    ))
}

impl Trace for RequestTrace {
    fn count(&self) -> usize {
        self.requests.len()
    }

    fn time(&self, item: usize) -> Time {
        self.requests[item].time
    }

    fn start(&self) -> Option<jiff::Timestamp> {
        self.start
    }

    fn launch(&self) -> Option<jiff::Timestamp> {
        self.launch
    }

    fn is_weekly(&self) -> bool {
        self.is_weekly
    }

    fn coverage(&self) -> Coverage {
        self.coverage
    }

    fn coverage_mut(&mut self) -> &mut Coverage {
        &mut self.coverage
    }

    fn picked(&self, picks: &[Pick], start: Option<jiff::Timestamp>) -> Self {
        let requests = picks
            .iter()
            .map(|pick| Request {
                time: pick.time,
                ..self.requests[pick.item()]
            })
            .collect();
        let prefixes = self
            .prefixes
            .as_ref()
            .map(|blocks| Arc::new(blocks.picked(picks)));
        let recorded = self.recorded.picked(picks.iter().map(Pick::item));
        Self {
            requests,
            prefixes,
            start,
            recorded,
            ..*self
        }
    }
}

impl Trace for JobTrace {
    fn count(&self) -> usize {
        self.jobs.len()
    }

    fn time(&self, item: usize) -> Time {
        self.jobs[item].submit
    }

    fn start(&self) -> Option<jiff::Timestamp> {
        self.start
    }

    fn launch(&self) -> Option<jiff::Timestamp> {
        self.launch
    }

    fn is_weekly(&self) -> bool {
        self.is_weekly
    }

    fn coverage(&self) -> Coverage {
        self.coverage
    }

    fn coverage_mut(&mut self) -> &mut Coverage {
        &mut self.coverage
    }

    fn picked(&self, picks: &[Pick], start: Option<jiff::Timestamp>) -> Self {
        let jobs = picks
            .iter()
            .map(|pick| Job {
                submit: pick.time,
                ..self.jobs[pick.item()]
            })
            .collect();
        Self {
            jobs,
            labels: self.labels.clone(),
            start,
            ..*self
        }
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
