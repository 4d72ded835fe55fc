//! Which replica gets a request. Routers see counts and prompts, never the length of an output.

use rustc_hash::FxHashMap;

use super::llm::LlmEngine;
use super::work::Work;
use crate::perf::{ReplicaCost, StepTerms};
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
    /// Unfinished requests that are not deferred or, for weighted routing, all requests so far, times
    /// the replica's weight.
    load: MinTree,
    /// With tiers: all unfinished requests, the deferred among them, times the replica's weight.
    backlog: Option<MinTree>,
    weights: Vec<u64>,
    /// For affinity: where each conversation last went.
    homes: FxHashMap<u64, ReplicaIndex>,
}

/// The weight of a service's fastest replica.
const FASTEST: f64 = 60_000.0;
// The weights of llm-d's router, v1.0.0. Each term is between 0 and 1.
const PREFIX_WEIGHT: f64 = 3.0;
const QUEUE_WEIGHT: f64 = 2.0;
const FREE_CACHE_WEIGHT: f64 = 2.0;

impl Router {
    pub fn new(rule: Routing, has_tiers: bool) -> Self {
        Self {
            rule,
            open: Vec::new(),
            turn: 0,
            load: MinTree::default(),
            backlog: has_tiers.then(MinTree::default),
            weights: Vec::new(),
            homes: FxHashMap::default(),
        }
    }

    /// Whether every replica must be up to date before `choose`.
    pub fn watches_load(&self) -> bool {
        self.rule_watches_load() || self.backlog.is_some()
    }

    fn rule_watches_load(&self) -> bool {
        matches!(
            self.rule,
            Routing::LeastLoaded | Routing::CacheAware | Routing::Affinity
        )
    }

    pub fn has_replicas(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn least_loaded(&self) -> Option<ReplicaIndex> {
        self.load.position_of_least()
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
        if let Some(backlog) = &mut self.backlog {
            backlog.set(index, 0);
        }
        self.open
            .insert(self.open.partition_point(|other| *other < index), index);
    }

    pub fn close(&mut self, index: ReplicaIndex) {
        self.load.set(index, MinTree::ABSENT);
        if let Some(backlog) = &mut self.backlog {
            backlog.set(index, MinTree::ABSENT);
        }
        self.open.retain(|other| *other != index);
        self.homes.retain(|_, home| *home != index);
    }

    #[inline]
    pub fn report(&mut self, index: ReplicaIndex, unfinished: usize, deferred: usize) {
        if self.load.get(index) == MinTree::ABSENT {
            return;
        }
        let weight = self.weights[index];
        if self.rule_watches_load() {
            self.load
                .set(index, (unfinished - deferred) as u64 * weight);
        }
        if let Some(backlog) = &mut self.backlog {
            backlog.set(index, unfinished as u64 * weight);
        }
    }

    /// It asks an `engine` only what a real one reports: its queue, and what is in its cache.
    #[inline]
    pub fn choose<'e>(
        &mut self,
        work: &Work,
        conversation: impl FnOnce() -> Option<u64>,
        engine: impl Fn(ReplicaIndex) -> Option<&'e LlmEngine>,
    ) -> Option<ReplicaIndex> {
        if work.tier > 0 {
            return self.backlog.as_ref()?.position_of_least();
        }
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
            Routing::CacheAware => self.best_score(work, engine),
            Routing::Affinity => self.home_of(conversation()),
        }
    }

    /// A new conversation goes to the least loaded.
    fn home_of(&mut self, conversation: Option<u64>) -> Option<ReplicaIndex> {
        let least_loaded = self.least_loaded()?;
        Some(conversation.map_or(least_loaded, |id| {
            *self.homes.entry(id).or_insert(least_loaded)
        }))
    }

    /// The cached share of the prompt, a short queue and a free cache all score. The least loaded
    /// wins a tie.
    fn best_score<'e>(
        &self,
        work: &Work,
        engine: impl Fn(ReplicaIndex) -> Option<&'e LlmEngine>,
    ) -> Option<ReplicaIndex> {
        let least_loaded = self.least_loaded()?;
        let engines = || {
            self.open
                .iter()
                .filter_map(|index| Some((*index, engine(*index)?)))
        };
        let queue =
            |index: ReplicaIndex, engine: &LlmEngine| engine.queued() as u64 * self.weights[index];
        let queues = engines().map(|(index, engine)| queue(index, engine));
        let (shortest, longest) = queues.fold((u64::MAX, 0), |(least, most), queue| {
            (queue.min(least), queue.max(most))
        });
        let per_queued = QUEUE_WEIGHT / longest.saturating_sub(shortest).max(1) as f64;
        let per_token = PREFIX_WEIGHT / f64::from(work.input);

        let mut best = (f64::NEG_INFINITY, least_loaded);
        let first = engine(least_loaded).map(|engine| (least_loaded, engine));
        for (index, engine) in first.into_iter().chain(engines()) {
            let of_load =
                FREE_CACHE_WEIGHT * engine.free_cache() - per_queued * queue(index, engine) as f64;
            let (to_beat, rival) = best;
            let tokens_needed = ((to_beat - of_load) / per_token) as u32;
            let Some(known) = engine.known_tokens(work, tokens_needed) else {
                continue;
            };
            let score = of_load + per_token * f64::from(known);
            if score > to_beat || score == to_beat && self.load.get(index) < self.load.get(rival) {
                best = (score, index);
            }
        }
        let (_, index) = best;
        Some(index)
    }
}

/// To look up a prompt's blocks, a router must tokenize it, and the engine then does so again.
pub(super) fn as_routed(cost: &ReplicaCost, rule: Routing) -> ReplicaCost {
    match cost {
        ReplicaCost::Llm(cost) if rule == Routing::CacheAware => {
            let terms = *cost.terms();
            ReplicaCost::Llm(cost.with_terms(StepTerms {
                first_token_per_prompt_token: terms.first_token_per_prompt_token * 2,
                ..terms
            }))
        }
        _ => cost.clone(),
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
