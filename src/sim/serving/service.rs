//! One service: its replicas, its router, and the requests that have nowhere to go yet.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;

use super::engine::ReplicaEngine;
use super::router::{ReplicaIndex, Router};
use super::score::ServiceScore;
use super::work::{Clock, Work};
use crate::demand::Incoming;
use crate::sim::min_tree::MinTree;
use crate::study::{PrefixCache, Service};
use crate::trace::{PrefixBlocks, SamplingFactor};
use crate::units::{FineTime, Time};

pub(super) struct ServiceState<'a> {
    pub spec: &'a Service,
    /// A request's times are on the service's own clock.
    pub sampling: SamplingFactor,
    pub replicas: Vec<Option<Replica>>,
    pub router: Router,
    /// For each replica, a time before which its load does not change.
    pub changes: MinTree,
    pub score: ServiceScore,
    /// Requests that found no replica, each with the time that its wait began.
    pub parked: VecDeque<(Time, Work)>,
    /// When each ticket times out.
    pub deadlines: BinaryHeap<Reverse<(Time, u64, ReplicaIndex)>>,
    incoming: Incoming<'a>,
    next_request: usize,
    next_ticket: u64,
}

pub(super) struct Replica {
    pub engine: ReplicaEngine,
    pub deployment: usize,
    /// An index into `Serving::sliced`.
    pub sliced_gpu: Option<usize>,
    pub received: u64,
}

impl<'a> ServiceState<'a> {
    pub fn new(spec: &'a Service, score: ServiceScore) -> Self {
        Self {
            spec,
            sampling: spec.trace.sampling,
            replicas: Vec::new(),
            router: Router::new(spec.routing),
            changes: MinTree::default(),
            score,
            parked: VecDeque::new(),
            deadlines: BinaryHeap::new(),
            incoming: spec.incoming(),
            next_request: 0,
            next_ticket: 0,
        }
    }

    pub fn next_arrival(&self) -> Time {
        self.incoming
            .peek()
            .map_or(Time::NEVER, |request| request.time)
    }

    pub fn next_deadline(&self) -> Time {
        self.deadlines
            .peek()
            .map_or(Time::NEVER, |Reverse((time, ..))| *time)
    }

    #[inline]
    pub fn take_arrival(&mut self) -> Option<Work> {
        let request = self.incoming.next()?;
        let input = request.input_tokens.max(1);
        let output = request.output_tokens.max(1);
        let arrival = self.sampling.to_service_time(request.time);
        let work = Work {
            request: self.next_request as u32,
            arrival,
            input,
            output,
            ..Work::default()
        };
        self.next_request += 1;
        self.score.arrive(arrival);
        Some(work)
    }

    pub fn cached_prompts(&self) -> Option<Arc<PrefixBlocks>> {
        let is_by_blocks = self.spec.prefix_cache == Some(PrefixCache::Blocks);
        self.spec.trace.prefixes.clone().filter(|_| is_by_blocks)
    }

    pub fn live(&self) -> impl Iterator<Item = (ReplicaIndex, &Replica)> {
        self.replicas
            .iter()
            .enumerate()
            .filter_map(|(index, replica)| Some((index, replica.as_ref()?)))
    }

    #[inline]
    pub fn choose(&mut self, work: &Work) -> Option<ReplicaIndex> {
        let replicas = &self.replicas;
        let conversation = || {
            self.spec
                .trace
                .prefixes
                .as_ref()?
                .conversation(work.request as usize)
        };
        let chosen = self.router.choose(work, conversation, |index| {
            replicas[index].as_ref()?.engine.llm()
        })?;
        // A router knows the prompt's length, and which of unequal replicas are too small for it.
        let prompt = Work { output: 1, ..*work };
        let received_if_able = |index: ReplicaIndex| {
            let replica = replicas[index].as_ref()?;
            replica.engine.can_hold(&prompt).then_some(replica.received)
        };
        if received_if_able(chosen).is_some() {
            return Some(chosen);
        }
        let able = self
            .router
            .open_replicas()
            .filter_map(|index| Some((received_if_able(index)?, index)));
        Some(able.min().map_or(chosen, |(_, index)| index))
    }

    #[inline]
    pub fn advance(&mut self, index: ReplicaIndex, own_time: FineTime, clock: &Clock) {
        if let Some(replica) = &mut self.replicas[index] {
            replica
                .engine
                .advance(own_time, clock, &mut |finished| self.score.finish(finished));
        }
    }

    /// Tells the router of a replica's load. Its next change is estimated at full speed, so never
    /// too late.
    #[inline]
    pub fn refresh(&mut self, index: ReplicaIndex, now: Time, own_time: FineTime) {
        if self.router.watches_load()
            && let Some(replica) = &self.replicas[index]
        {
            self.router.report(index, replica.engine.unfinished());
            self.changes.set(
                index,
                replica.change_after(now, own_time, self.sampling).nanos(),
            );
        }
    }

    /// Gives a request to a replica that is up to date, or refuses it. It has waited `since` then.
    #[inline]
    pub fn hand_over(
        &mut self,
        index: ReplicaIndex,
        mut work: Work,
        since: Time,
        own_time: FineTime,
    ) {
        let scored = self.score.counts(work.arrival);
        let Some(replica) = &mut self.replicas[index] else {
            return;
        };
        replica.received += 1;
        if !replica.engine.can_hold(&work) {
            self.score.too_large += scored;
            return;
        }
        if self
            .spec
            .max_queue
            .is_some_and(|most| replica.engine.waiting() >= most as usize)
        {
            self.score.queue_full += scored;
            return;
        }
        work.cached = match self.spec.prefix_cache {
            Some(PrefixCache::HitRate(rate)) => (f64::from(work.input) * rate.get()).round() as u32,
            Some(PrefixCache::Recorded) => self.spec.trace.recorded.cached(work.request as usize),
            Some(PrefixCache::Blocks) | None => 0,
        };
        work.ticket = self.next_ticket;
        self.next_ticket += 1;
        replica.engine.enqueue(own_time, work);
        if let Some(timeout) = self.spec.timeout {
            // The limit is inclusive: work may still begin at its last instant.
            let deadline = since + self.sampling.to_cluster_time(timeout + Time::NANOSECOND);
            self.deadlines.push(Reverse((deadline, work.ticket, index)));
        }
    }

    pub fn time_out_parked(&mut self, now: Time) {
        let Some(timeout) = self
            .spec
            .timeout
            .map(|timeout| self.sampling.to_cluster_time(timeout))
        else {
            return;
        };
        while let Some((_, work)) = self
            .parked
            .pop_front_if(|(since, _)| *since + timeout < now)
        {
            self.score.timed_out += self.score.counts(work.arrival);
        }
    }
}

impl Replica {
    #[inline]
    pub fn change_after(&self, now: Time, own_time: FineTime, sampling: SamplingFactor) -> Time {
        let change = self.engine.next_change();
        if change == FineTime::NEVER {
            Time::NEVER
        } else {
            now + sampling.to_cluster_time((change - own_time).ceil().max(Time::NANOSECOND))
        }
    }
}
