//! Which replica gets a request. Routers see counts and prompts, never the length of an output.

use crate::sim::min_tree::MinTree;
use crate::study::{Deployment, Routing};

/// A replica's number within its service.
pub(super) type Seat = usize;

pub(super) struct Router {
    rule: Routing,
    /// The seats that take requests, in order.
    open: Vec<Seat>,
    /// Round-robin's place in `open`.
    turn: usize,
    /// Unfinished requests or, for weighted routing, all requests so far, times the seat's weight.
    load: MinTree,
    weights: Vec<u64>,
}

/// The weight of a service's fastest replica.
const FASTEST: f64 = 60_000.0;
/// For a cached prefix, a replica may carry this many requests more than the least loaded, or half as many again.
const SLACK: u64 = 4;

impl Router {
    pub fn new(rule: Routing) -> Self {
        Self { rule, open: Vec::new(), turn: 0, load: MinTree::default(), weights: Vec::new() }
    }

    /// Whether every replica must be up to date before `choose`.
    pub fn watches_load(&self) -> bool {
        matches!(self.rule, Routing::LeastLoaded | Routing::CacheAware)
    }

    pub fn has_replicas(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn seats(&self) -> impl Iterator<Item = Seat> {
        self.open.iter().copied()
    }

    pub fn open(&mut self, seat: Seat, weight: u64) {
        self.weights.resize(self.weights.len().max(seat + 1), 0);
        self.weights[seat] = weight;
        let level = if self.rule == Routing::Weighted && self.has_replicas() { self.load.least() } else { 0 };
        self.load.set(seat, level);
        self.open.insert(self.open.partition_point(|other| *other < seat), seat);
    }

    pub fn close(&mut self, seat: Seat) {
        self.load.set(seat, MinTree::ABSENT);
        self.open.retain(|other| *other != seat);
    }

    #[inline]
    pub fn report(&mut self, seat: Seat, unfinished: usize) {
        if self.load.get(seat) != MinTree::ABSENT {
            self.load.set(seat, unfinished as u64 * self.weights[seat]);
        }
    }

    /// `known_blocks` says how much of the prompt a seat has cached.
    #[inline]
    pub fn choose(&mut self, known_blocks: impl Fn(Seat) -> usize) -> Option<Seat> {
        match self.rule {
            Routing::LeastLoaded => self.load.position_of_least(),
            Routing::RoundRobin => {
                let place = if self.turn < self.open.len() { self.turn } else { 0 };
                self.turn = place + 1;
                self.open.get(place).copied()
            }
            Routing::Weighted => {
                let seat = self.load.position_of_least()?;
                self.load.set(seat, self.load.get(seat) + self.weights[seat]);
                Some(seat)
            }
            Routing::CacheAware => {
                let least = self.load.least();
                let most = least.saturating_add((least / 2).max(SLACK * FASTEST as u64));
                let near = self.open.iter().copied().filter(|seat| self.load.get(*seat) <= most);
                near.min_by_key(|seat| (std::cmp::Reverse(known_blocks(*seat)), self.load.get(*seat)))
            }
        }
    }
}

/// For each deployment, how long a typical request occupies a busy replica, relative to the fastest.
pub(super) fn weights(deployments: &[&Deployment]) -> Vec<u64> {
    let fastest = deployments.iter().map(|deployment| deployment.request_secs).fold(f64::INFINITY, f64::min);
    let weight = |it: &&Deployment| if it.request_secs > fastest { (it.request_secs / fastest).min(1e4) } else { 1.0 };
    deployments.iter().map(|deployment| (weight(deployment) * FASTEST).round() as u64).collect()
}
