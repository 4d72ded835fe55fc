//! Requests on their way from a service's prefill replicas to its decode replicas.
//!
//! A cache that waits for a decode replica takes no room on the replica that computed it.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use rustc_hash::FxHashMap;

use super::router::Router;
use super::work::{Finished, Work};
use crate::study::{Deployment, KvTransfer, ReplicaRole, Routing};
use crate::trace::SamplingFactor;
use crate::units::{FineTime, Time};

pub(super) struct Handovers {
    /// Of the decode replicas.
    pub router: Router,
    /// Caches that found no decode replica.
    pub parked: VecDeque<Work>,
    /// By request, each as it arrived, from its first replica until its end.
    begun: FxHashMap<u32, Begun>,
    /// When each cache arrives.
    moving: BinaryHeap<Reverse<(Time, u32)>>,
    /// For a token to enter a decode replica, on the slowest link that any has.
    receiving: FineTime,
    sampling: SamplingFactor,
}

#[derive(Clone, Copy)]
struct Begun {
    work: Work,
    first_token: FineTime,
}

impl Handovers {
    /// None unless the service has both roles. With one alone the other's work takes no time, which
    /// is how each is sized.
    pub fn new(deployments: &[&Deployment], sampling: SamplingFactor) -> Option<Self> {
        let in_role = |role| deployments.iter().filter(move |own| own.role == Some(role));
        in_role(ReplicaRole::Prefill).next()?;
        let receiving = in_role(ReplicaRole::Decode).map(|own| own.kv_transfer.per_token());
        Some(Self {
            router: Router::new(Routing::LeastLoaded, false),
            parked: VecDeque::new(),
            begun: FxHashMap::default(),
            moving: BinaryHeap::new(),
            receiving: receiving.max()?,
            sampling,
        })
    }

    pub fn is_idle(&self) -> bool {
        self.begun.is_empty()
    }

    pub fn begin(&mut self, work: Work) {
        let first_token = FineTime::ZERO;
        self.begun.insert(work.request, Begun { work, first_token });
    }

    /// Gives the request as it arrived.
    pub fn abandon(&mut self, part: Work) -> Work {
        self.begun
            .remove(&part.request)
            .map_or(part, |begun| begun.work)
    }

    /// Gives the request if one token was all that it asked for.
    pub fn end_prompt(&mut self, prompt: Finished, transfer: KvTransfer) -> Option<Finished> {
        let request = prompt.work.request;
        let begun = self.begun.get_mut(&request)?;
        begun.first_token = prompt.first_token;
        begun.work.cached = prompt.work.cached;
        if begun.work.output == 1 {
            return self.end_answer(prompt);
        }
        let moving = match transfer {
            KvTransfer::Fixed(time) => time.into(),
            KvTransfer::PerToken(sending) => sending.max(self.receiving) * prompt.work.input.into(),
        };
        let due = self.sampling.to_cluster_time((prompt.end + moving).ceil());
        self.moving.push(Reverse((due, request)));
        None
    }

    pub fn end_answer(&mut self, answer: Finished) -> Option<Finished> {
        let Begun { work, first_token } = self.begun.remove(&answer.work.request)?;
        Some(Finished {
            work,
            first_token,
            end: answer.end,
        })
    }

    pub fn next_arrival(&self) -> Time {
        self.moving
            .peek()
            .map_or(Time::NEVER, |Reverse((due, _))| *due)
    }

    /// A cache that has arrived by `now`.
    pub fn take_arrival(&mut self, now: Time) -> Option<Work> {
        self.moving.peek().filter(|Reverse((due, _))| *due <= now)?;
        let Reverse((_, request)) = self.moving.pop()?;
        Some(self.begun.get(&request)?.work)
    }
}
