//! A large multiple of a request log, held as directions for replaying it. Memory so grows with the
//! log, and not with the load.

use std::borrow::Cow;
use std::ops::Range;

use super::episodes::{Chance, Thinning};
use super::scale::{Factors, Layout};
use crate::diagnostic::Result;
use crate::trace::{Request, RequestTrace, Trace};
use crate::units::Time;

/// Up to this many requests are quicker to write out once than to merge for each simulation.
const FEW_REQUESTS: f64 = 4e6;
/// About this many are merged at a time.
const CHUNK: usize = 1 << 16;

#[derive(Debug)]
pub(crate) struct Copies {
    /// In order of their first arrival.
    runs: Vec<Run>,
    count: usize,
    last_arrival: Time,
}

/// Requests that follow each other in the log, all moved by the same time.
#[derive(Clone, Debug)]
struct Run {
    items: Range<usize>,
    /// In nanoseconds.
    shift: i64,
    chances: [Chance; 2],
    /// Settles which of two requests at the same time comes first.
    order: usize,
}

impl Run {
    fn time(&self, request: &Request) -> Time {
        Time::from_nanos(request.time.nanos().wrapping_add_signed(self.shift))
    }
}

impl Copies {
    /// None where the load is better written out: it is small, or each copy has prefixes of its own.
    pub fn if_large(
        trace: &RequestTrace,
        factors: Factors,
        horizon: Time,
        seed: u64,
    ) -> Result<Option<Self>> {
        let is_large = factors.product() * trace.count() as f64 > FEW_REQUESTS;
        if !is_large || trace.shows_reuse() {
            return Ok(None);
        }
        Self::new(trace, factors, horizon, seed).map(Some)
    }

    pub(super) fn new(
        trace: &RequestTrace,
        factors: Factors,
        horizon: Time,
        seed: u64,
    ) -> Result<Self> {
        let mut runs: Vec<Run> = Vec::new();
        let mut count = 0;
        let mut last_arrival = Time::ZERO;
        Layout::new(trace, factors, horizon, seed)?.each_copy(|copy| {
            let chances = copy.thinnings.map(Thinning::chance);
            let earlier_runs = runs.len();
            for item in (0..trace.count()).filter(|item| copy.keeps(*item)) {
                let time = (copy.time)(item);
                let shift = time
                    .nanos()
                    .wrapping_sub(trace.time(item).nanos())
                    .cast_signed();
                let order = runs.len();
                match runs[earlier_runs..]
                    .last_mut()
                    .filter(|run| run.shift == shift)
                {
                    Some(run) => run.items.end = item + 1,
                    None => runs.push(Run {
                        items: item..item + 1,
                        shift,
                        chances,
                        order,
                    }),
                }
                count += 1;
                last_arrival = last_arrival.max(time);
            }
        });
        runs.sort_by_key(|run| run.time(&trace.requests[run.items.start]));
        Ok(Self {
            runs,
            count,
            last_arrival,
        })
    }
}

/// A service's requests in order of arrival: its log's, or those of its copies.
pub(crate) struct Incoming<'a> {
    ready: Cow<'a, [Request]>,
    /// A place in `ready`.
    next: usize,
    merge: Option<Merge<'a>>,
}

struct Merge<'a> {
    log: &'a [Request],
    copies: &'a Copies,
    not_begun: &'a [Run],
    /// What is left of each.
    begun: Vec<Run>,
    merged_until: Time,
}

impl<'a> Incoming<'a> {
    pub fn new(trace: &'a RequestTrace, copies: Option<&'a Copies>) -> Self {
        let mut merge = copies.map(|copies| Merge {
            log: &trace.requests,
            copies,
            not_begun: &copies.runs,
            begun: Vec::new(),
            merged_until: Time::ZERO,
        });
        let ready = match &mut merge {
            Some(merge) => Cow::Owned(merge.next_chunk()),
            None => Cow::Borrowed(&trace.requests[..]),
        };
        Self {
            ready,
            next: 0,
            merge,
        }
    }

    /// How many there are in all, and when the last arrives.
    pub fn extent(trace: &RequestTrace, copies: Option<&Copies>) -> (usize, Time) {
        let of_log = (trace.count(), trace.last_arrival());
        copies.map_or(of_log, |copies| (copies.count, copies.last_arrival))
    }

    #[inline]
    pub fn peek(&self) -> Option<&Request> {
        self.ready.get(self.next)
    }

    #[cold]
    fn refill(&mut self) {
        if let Some(merge) = &mut self.merge {
            self.ready = Cow::Owned(merge.next_chunk());
            self.next = 0;
        }
    }

    /// The most in any one of the steps of this length from time zero.
    pub fn most_within(self, step: Time) -> usize {
        let mut most = 0;
        let mut count = 0;
        let mut end = Time::ZERO;
        for request in self {
            if request.time >= end {
                end = (request.time + Time::NANOSECOND).rounded_up_to(step);
                count = 0;
            }
            count += 1;
            most = most.max(count);
        }
        most
    }
}

impl Iterator for Incoming<'_> {
    type Item = Request;

    #[inline]
    fn next(&mut self) -> Option<Request> {
        let request = *self.peek()?;
        self.next += 1;
        if self.next == self.ready.len() {
            self.refill();
        }
        Some(request)
    }
}

impl Merge<'_> {
    /// Empty only at the end.
    fn next_chunk(&mut self) -> Vec<Request> {
        let Copies {
            count,
            last_arrival,
            ..
        } = self.copies;
        let step =
            last_arrival.scaled(CHUNK as f64 / (*count).max(CHUNK) as f64) + Time::NANOSECOND;
        let mut chunk = Vec::new();
        while chunk.is_empty() && !(self.begun.is_empty() && self.not_begun.is_empty()) {
            self.merged_until += step;
            self.begin_runs();
            self.take_from_runs(&mut chunk);
        }
        chunk.sort_by_key(|request| request.time);
        chunk
    }

    fn begin_runs(&mut self) {
        let is_due = |run: &Run| run.time(&self.log[run.items.start]) < self.merged_until;
        let (due, later) = self
            .not_begun
            .split_at(self.not_begun.partition_point(is_due));
        self.not_begun = later;
        self.begun.extend_from_slice(due);
        self.begun.sort_by_key(|run| run.order);
    }

    fn take_from_runs(&mut self, chunk: &mut Vec<Request>) {
        for run in &mut self.begun {
            for item in run.items.clone() {
                let request = self.log[item];
                let time = run.time(&request);
                if time >= self.merged_until {
                    break;
                }
                run.items.start += 1;
                if run.chances.iter().all(|chance| chance.keeps(item)) {
                    chunk.push(Request { time, ..request });
                }
            }
        }
        self.begun.retain(|run| !run.items.is_empty());
    }
}
