//! One service: its replicas, its router, and the requests that have nowhere to go yet.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::arrivals::Arrivals;
use super::engine::ReplicaEngine;
use super::handover::Handovers;
use super::router::{ReplicaIndex, Router};
use super::score::ServiceScore;
use super::work::{Clock, TierRules, Work};
use crate::random::mixed;
use crate::sim::min_tree::MinTree;
use crate::study::{KvTransfer, PrefixCache, ReplicaRole, Service};
use crate::trace::SamplingFactor;
use crate::units::{FineTime, Time};

pub(super) struct ServiceState<'a> {
    pub spec: &'a Service,
    /// A request's times are on the service's own clock.
    pub sampling: SamplingFactor,
    pub replicas: Vec<Option<Replica>>,
    /// Of the replicas that a request goes to first.
    pub router: Router,
    pub handovers: Option<Box<Handovers>>,
    /// For each replica, a time before which its load does not change.
    pub changes: MinTree,
    pub score: ServiceScore,
    /// Requests that found no replica, each with the time that its wait began.
    pub parked: VecDeque<(Time, Work)>,
    /// The same for lower tiers, which never time out.
    pub held: Vec<Work>,
    /// The open replicas have changed, so what is deferred must be dealt out again.
    pub must_deal_again: bool,
    /// When each ticket times out.
    pub deadlines: BinaryHeap<Reverse<(Time, u64, ReplicaIndex)>>,
    arrivals: Arrivals<'a>,
    next_ticket: u64,
}

pub(super) struct Replica {
    pub engine: ReplicaEngine,
    pub deployment: usize,
    pub role: Option<ReplicaRole>,
    pub kv_transfer: KvTransfer,
    /// An index into `Serving::sliced`.
    pub sliced_gpu: Option<usize>,
    /// Of the service's own traffic.
    pub received: u64,
}

impl<'a> ServiceState<'a> {
    pub fn new(spec: &'a Service, score: ServiceScore, handovers: Option<Handovers>) -> Self {
        Self {
            spec,
            handovers: handovers.map(Box::new),
            sampling: spec.trace.sampling,
            replicas: Vec::new(),
            router: Router::new(spec.routing, !spec.tiers.is_empty()),
            changes: MinTree::default(),
            score,
            parked: VecDeque::new(),
            deadlines: BinaryHeap::new(),
            held: Vec::new(),
            must_deal_again: false,
            arrivals: Arrivals::new(spec),
            next_ticket: 0,
        }
    }

    pub fn next_arrival(&self) -> Time {
        self.arrivals.next_time()
    }

    pub fn next_deadline(&self) -> Time {
        self.deadlines
            .peek()
            .map_or(Time::NEVER, |Reverse((time, ..))| *time)
    }

    /// When a prompt may end or a cache arrive, where the service has both roles.
    #[inline]
    pub fn next_handover(&self) -> Time {
        self.handovers.as_ref().map_or(Time::NEVER, |handovers| {
            let change = Time::from_nanos(self.changes.least());
            handovers.next_arrival().min(change)
        })
    }

    #[inline]
    pub fn next_event(&self) -> Time {
        self.next_arrival()
            .min(self.next_deadline())
            .min(self.next_handover())
    }

    pub fn open(&mut self, index: ReplicaIndex, role: Option<ReplicaRole>, weight: u64) {
        match &mut self.handovers {
            Some(handovers) if role == Some(ReplicaRole::Decode) => {
                handovers.router.open(index, weight)
            }
            _ => self.router.open(index, weight),
        }
    }

    pub fn close(&mut self, index: ReplicaIndex) {
        self.router.close(index);
        if let Some(handovers) = &mut self.handovers {
            handovers.router.close(index);
        }
    }

    /// The request as it arrived, from what a replica had of it.
    pub fn abandon(&mut self, part: Work) -> Work {
        self.handovers
            .as_mut()
            .map_or(part, |handovers| handovers.abandon(part))
    }

    #[inline]
    pub fn take_arrival(&mut self) -> Option<Work> {
        let mut work = self.arrivals.take()?;
        if let Some(PrefixCache::Assumed { kept }) = self.spec.traffic(work.tier).prefix_cache {
            let throw = mixed(u64::from(work.request) + 1) as f64 / u64::MAX as f64;
            work.is_unshared = throw > kept.get();
        }
        self.score.arrive(&work);
        Some(work)
    }

    pub fn tier_rules(&self) -> Vec<TierRules> {
        let limits = self.spec.tiers.iter().map(|tier| tier.max_sequences);
        let all = self
            .spec
            .all_traffic()
            .zip([None].into_iter().chain(limits));
        all.map(|(traffic, limit)| TierRules {
            most_running: limit.unwrap_or(u32::MAX),
            prompts: traffic
                .trace
                .prefixes
                .clone()
                .filter(|_| traffic.has_blocks()),
        })
        .collect()
    }

    /// For a request that has no replica, and has waited `since` then.
    pub fn park(&mut self, work: Work, since: Time) {
        if work.tier == 0 {
            self.parked.push_back((since, work));
        } else {
            self.held.push(work);
        }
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
        let load_if_able = |index: ReplicaIndex| {
            let replica = replicas[index].as_ref()?;
            let load = || match work.tier {
                0 => replica.received,
                _ => replica.engine.unfinished() as u64,
            };
            replica.engine.can_hold(&prompt).then(load)
        };
        if load_if_able(chosen).is_some() {
            return Some(chosen);
        }
        let able = self
            .router
            .open_replicas()
            .filter_map(|index| Some((load_if_able(index)?, index)));
        Some(able.min().map_or(chosen, |(_, index)| index))
    }

    #[inline]
    pub fn advance(&mut self, index: ReplicaIndex, own_time: FineTime, clock: &Clock) {
        let Some(replica) = &mut self.replicas[index] else {
            return;
        };
        replica.engine.advance(own_time, clock, &mut |finished| {
            let whole = match (&mut self.handovers, replica.role) {
                (None, _) => Some(finished),
                (Some(handovers), Some(ReplicaRole::Prefill)) => {
                    handovers.end_prompt(finished, replica.kv_transfer)
                }
                (Some(handovers), _) => handovers.end_answer(finished),
            };
            if let Some(whole) = whole {
                self.score.finish(whole);
            }
        });
    }

    /// Tells the router of a replica's load. Its next change is estimated at full speed, so never
    /// too late.
    #[inline]
    pub fn refresh(&mut self, index: ReplicaIndex, now: Time, own_time: FineTime) {
        if (self.router.watches_load() || self.handovers.is_some())
            && let Some(replica) = &self.replicas[index]
        {
            let engine = &replica.engine;
            self.router
                .report(index, engine.unfinished(), engine.deferred());
            if let Some(handovers) = &mut self.handovers {
                handovers.router.report(index, engine.unfinished(), 0);
            }
            self.changes.set(
                index,
                replica.change_after(now, own_time, self.sampling).nanos(),
            );
        }
    }

    /// Gives a request to a replica that is up to date, or refuses it. It has waited `since` then.
    #[inline]
    pub fn give(&mut self, index: ReplicaIndex, whole: Work, since: Time, own_time: FineTime) {
        let scored = self.score.counts(whole.arrival);
        let Some(replica) = &mut self.replicas[index] else {
            return;
        };
        let mut work = whole.part_for(replica.role);
        // A lower tier's backlog is meant to wait, so it is neither capped nor timed.
        let is_own = work.tier == 0;
        if is_own {
            replica.received += 1;
            self.score.routed[index] += scored;
        }
        if !replica.engine.can_hold(&work) {
            self.score.traffic_mut(work.tier).too_large += scored;
            return;
        }
        let is_full =
            |most: u32| replica.engine.waiting() - replica.engine.deferred() >= most as usize;
        if is_own && self.spec.max_queue.is_some_and(is_full) {
            self.score.own.queue_full += scored;
            return;
        }
        let traffic = self.spec.traffic(work.tier);
        work.cached = match traffic.prefix_cache {
            _ if work.is_prefilled => 0,
            Some(PrefixCache::HitRate(rate)) => (f64::from(work.input) * rate.get()).round() as u32,
            Some(PrefixCache::Recorded) => traffic.trace.recorded.cached(work.request as usize),
            Some(PrefixCache::Blocks | PrefixCache::Assumed { .. }) | None => 0,
        };
        work.ticket = self.next_ticket;
        self.next_ticket += 1;
        replica.engine.enqueue(own_time, work);
        if let Some(handovers) = &mut self.handovers {
            handovers.begin(whole);
        }
        if is_own && let Some(timeout) = self.spec.timeout {
            // The limit is inclusive: work may still begin at its last instant.
            let deadline = since + self.sampling.to_cluster_time(timeout + Time::NANOSECOND);
            self.deadlines.push(Reverse((deadline, work.ticket, index)));
        }
    }

    /// Gives a cache that has arrived to a decode replica that is up to date.
    pub fn give_cache(&mut self, index: ReplicaIndex, whole: Work, own_time: FineTime) {
        let Some(replica) = &mut self.replicas[index] else {
            return;
        };
        let work = Work {
            ticket: self.next_ticket,
            ..whole.part_for(replica.role)
        };
        self.next_ticket += 1;
        replica.received += 1;
        if replica.engine.can_hold(&work) {
            replica.engine.enqueue(own_time, work);
        } else {
            self.score.own.too_large += self.score.counts(work.arrival);
            self.abandon(work);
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
            self.score.own.timed_out += self.score.counts(work.arrival);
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
