//! One service: its replicas, its router, and the requests that have nowhere to go yet.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::engine::ReplicaEngine;
use super::prefix::PrefixMemory;
use super::router::{Router, Seat};
use super::score::ServiceScore;
use super::work::{Clock, Work};
use crate::sim::min_tree::MinTree;
use crate::study::{PrefixCache, Service};
use crate::trace::{PrefixBlocks, Stretch};
use crate::units::{FineTime, Time};

pub(super) struct ServiceState<'a> {
    pub spec: &'a Service,
    /// A request's times are on the service's own clock.
    pub stretch: Stretch,
    pub replicas: Vec<Option<Replica>>,
    pub router: Router,
    /// For each seat, a time before which its load does not change.
    pub changes: MinTree,
    pub score: ServiceScore,
    /// Requests that found no replica, each with the time that its wait began.
    pub parked: VecDeque<(Time, Work)>,
    /// When each ticket's patience ends.
    pub deadlines: BinaryHeap<Reverse<(Time, u64, Seat)>>,
    next_request: usize,
    next_ticket: u64,
}

pub(super) struct Replica {
    pub engine: ReplicaEngine,
    pub deployment: usize,
    /// An index into `Serving::sliced`.
    pub sliced_gpu: Option<usize>,
    pub prefixes: Option<PrefixMemory>,
    pub received: u64,
}

impl<'a> ServiceState<'a> {
    pub fn new(spec: &'a Service, score: ServiceScore) -> Self {
        Self {
            spec,
            stretch: spec.trace.stretch,
            replicas: Vec::new(),
            router: Router::new(spec.routing),
            changes: MinTree::default(),
            score,
            parked: VecDeque::new(),
            deadlines: BinaryHeap::new(),
            next_request: 0,
            next_ticket: 0,
        }
    }

    pub fn next_arrival(&self) -> Time {
        self.spec.trace.requests.get(self.next_request).map_or(Time::NEVER, |request| request.time)
    }

    pub fn next_deadline(&self) -> Time {
        self.deadlines.peek().map_or(Time::NEVER, |Reverse((time, ..))| *time)
    }

    #[inline]
    pub fn take_arrival(&mut self) -> Work {
        let request = self.spec.trace.requests[self.next_request];
        let (input, output) = (request.input_tokens.max(1), request.output_tokens.max(1));
        let arrival = self.stretch.own(request.time);
        let work = Work { request: self.next_request as u32, arrival, input, output, ..Work::default() };
        self.next_request += 1;
        self.score.arrive(arrival);
        work
    }

    pub fn blocks(&self) -> Option<&'a PrefixBlocks> {
        self.spec.trace.prefixes.as_ref().filter(|_| self.spec.prefix_cache == Some(PrefixCache::Blocks))
    }

    pub fn live(&self) -> impl Iterator<Item = (Seat, &Replica)> {
        self.replicas.iter().enumerate().filter_map(|(seat, replica)| Some((seat, replica.as_ref()?)))
    }

    #[inline]
    pub fn choose(&mut self, work: &Work) -> Option<Seat> {
        let (blocks, replicas) = (self.blocks(), &self.replicas);
        let chosen = self.router.choose(|seat| {
            let memory = replicas[seat].as_ref().and_then(|replica| replica.prefixes.as_ref());
            memory.zip(blocks).map_or(0, |(memory, blocks)| memory.known(blocks.of(work.request as usize)))
        })?;
        // A router knows the prompt's length, and which of unequal replicas are too small for it.
        let prompt = Work { output: 1, ..*work };
        let able =
            |seat: Seat| Some((replicas[seat].as_ref().filter(|it| it.engine.can_hold(&prompt))?.received, seat));
        let other = || self.router.seats().filter_map(able).min();
        Some(able(chosen).or_else(other).map_or(chosen, |(_, seat)| seat))
    }

    #[inline]
    pub fn advance(&mut self, seat: Seat, own_time: FineTime, clock: &Clock) {
        if let Some(replica) = &mut self.replicas[seat] {
            replica.engine.advance(own_time, clock, &mut |finished| self.score.finish(finished));
        }
    }

    /// Tells the router of a replica's load. Its next change is estimated at full speed, so never too late.
    #[inline]
    pub fn refresh(&mut self, seat: Seat, now: Time, own_time: FineTime) {
        if let Some(replica) = self.replicas[seat].as_ref().filter(|_| self.router.watches_load()) {
            self.router.report(seat, replica.engine.unfinished());
            self.changes.set(seat, replica.change_after(now, own_time, self.stretch).nanos());
        }
    }

    /// Gives a request to a replica that is up to date, or refuses it. It has waited `since` then.
    #[inline]
    pub fn hand_over(&mut self, seat: Seat, mut work: Work, since: Time, own_time: FineTime) {
        let (blocks, scored) = (self.blocks(), self.score.counts(work.arrival));
        let Some(replica) = &mut self.replicas[seat] else { return };
        replica.received += 1;
        if !replica.engine.can_hold(&work) {
            return self.score.too_large += scored;
        }
        if self.spec.max_queue.is_some_and(|most| replica.engine.waiting() >= most as usize) {
            return self.score.queue_full += scored;
        }
        if let Some(PrefixCache::HitRate(rate)) = self.spec.prefix_cache {
            work.cached = (f64::from(work.input) * rate.get()).round() as u32;
        } else if let Some((memory, blocks)) = replica.prefixes.as_mut().zip(blocks) {
            let hashes = blocks.of(work.request as usize);
            work.cached = (memory.known(hashes) as u32).saturating_mul(blocks.tokens_per_block).min(work.input);
            memory.remember(hashes);
        }
        work.ticket = self.next_ticket;
        self.next_ticket += 1;
        replica.engine.enqueue(own_time, work);
        if let Some(timeout) = self.spec.timeout {
            // The limit is inclusive: work may still begin at its last instant.
            self.deadlines.push(Reverse((since + self.stretch.real(timeout + Time::NANOSECOND), work.ticket, seat)));
        }
    }

    pub fn drop_impatient_parked(&mut self, now: Time) {
        let Some(timeout) = self.spec.timeout.map(|timeout| self.stretch.real(timeout)) else { return };
        while let Some((_, work)) = self.parked.pop_front_if(|(since, _)| *since + timeout < now) {
            self.score.timed_out += self.score.counts(work.arrival);
        }
    }
}

impl Replica {
    #[inline]
    pub fn change_after(&self, now: Time, own_time: FineTime, stretch: Stretch) -> Time {
        let change = self.engine.next_change();
        if change == FineTime::NEVER {
            Time::NEVER
        } else {
            now + stretch.real((change - own_time).ceil().max(Time::NANOSECOND))
        }
    }
}
