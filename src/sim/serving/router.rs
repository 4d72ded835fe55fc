//! Which replica gets a request. Routers see counts and prompts, never the length of an output.

use crate::sim::min_tree::MinTree;
use crate::study::{Deployment, Routing};

/// A replica's number within its service.
pub(super) type ReplicaIndex = usize;

pub(super) struct Router {
    rule: Routing,
    /// The replicas that take requests, in order.
    open: Vec<ReplicaIndex>,
    /// Round-robin's place in `open`.
    turn: usize,
    /// Unfinished requests or, for weighted routing, all requests so far, times the replica's
    /// weight.
    load: MinTree,
    weights: Vec<u64>,
}

/// The weight of a service's fastest replica.
const FASTEST: f64 = 60_000.0;
/// For a cached prefix, a replica may carry this many requests more than the least loaded, or half
/// as many again.
const SLACK: u64 = 4;

impl Router {
    pub fn new(rule: Routing) -> Self {
        Self {
            rule,
            open: Vec::new(),
            turn: 0,
            load: MinTree::default(),
            weights: Vec::new(),
        }
    }

    /// Whether every replica must be up to date before `choose`.
    pub fn watches_load(&self) -> bool {
        matches!(self.rule, Routing::LeastLoaded | Routing::CacheAware)
    }

    pub fn has_replicas(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn open_replicas(&self) -> impl Iterator<Item = ReplicaIndex> {
        self.open.iter().copied()
    }

    pub fn open(&mut self, index: ReplicaIndex, weight: u64) {
        self.weights.resize(self.weights.len().max(index + 1), 0);
        self.weights[index] = weight;
        let level = if self.rule == Routing::Weighted && self.has_replicas() {
            self.load.least()
        } else {
            0
        };
        self.load.set(index, level);
        self.open
            .insert(self.open.partition_point(|other| *other < index), index);
    }

    pub fn close(&mut self, index: ReplicaIndex) {
        self.load.set(index, MinTree::ABSENT);
        self.open.retain(|other| *other != index);
    }

    #[inline]
    pub fn report(&mut self, index: ReplicaIndex, unfinished: usize) {
        if self.load.get(index) != MinTree::ABSENT {
            self.load
                .set(index, unfinished as u64 * self.weights[index]);
        }
    }

    /// `known_blocks` says how much of the prompt a replica has cached, if that is at least so much.
    #[inline]
    pub fn choose(
        &mut self,
        known_blocks: impl Fn(ReplicaIndex, usize) -> Option<usize>,
    ) -> Option<ReplicaIndex> {
        match self.rule {
            Routing::LeastLoaded => self.load.position_of_least(),
            Routing::RoundRobin => {
                let place = if self.turn < self.open.len() {
                    self.turn
                } else {
                    0
                };
                self.turn = place + 1;
                self.open.get(place).copied()
            }
            Routing::Weighted => {
                let index = self.load.position_of_least()?;
                self.load
                    .set(index, self.load.get(index) + self.weights[index]);
                Some(index)
            }
            Routing::CacheAware => self.best_cache(known_blocks),
        }
    }

    /// Among the replicas that are not far above the least load, the one that knows the most, and
    /// then the least loaded.
    fn best_cache(
        &self,
        known_blocks: impl Fn(ReplicaIndex, usize) -> Option<usize>,
    ) -> Option<ReplicaIndex> {
        let least = self.load.least();
        let most = least.saturating_add((least / 2).max(SLACK * FASTEST as u64));
        let least_loaded = self.load.position_of_least()?;
        let mut best = (least, least_loaded);
        let mut best_known = known_blocks(least_loaded, 1).unwrap_or(0);
        for &index in &self.open {
            let rival = (self.load.get(index), index);
            let wanted = best_known + usize::from(rival >= best);
            if rival.0 <= most
                && let Some(known) = known_blocks(index, wanted)
            {
                best = rival;
                best_known = known;
            }
        }
        let (_, index) = best;
        Some(index)
    }
}

/// For each deployment, how long a typical request occupies a busy replica, relative to the
/// fastest.
pub(super) fn weights(deployments: &[&Deployment]) -> Vec<u64> {
    let fastest = deployments
        .iter()
        .map(|deployment| deployment.request_secs)
        .fold(f64::INFINITY, f64::min);
    let weight = |secs: f64| {
        if secs > fastest {
            (secs / fastest).min(1e4)
        } else {
            1.0
        }
    };
    deployments
        .iter()
        .map(|deployment| (weight(deployment.request_secs) * FASTEST).round() as u64)
        .collect()
}
