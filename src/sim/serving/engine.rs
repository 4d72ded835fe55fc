//! Either kind of engine, behind one set of methods.

use super::batch::BatchEngine;
use super::llm::{CacheUse, LlmEngine};
use super::work::{Clock, Finished, TierRules, Work};
use crate::perf::ReplicaCost;
use crate::study::EngineLimits;

use crate::units::{FineTime, Time};

/// See `LlmEngine` for what each method means.
#[derive(Clone, Debug)]
pub(crate) enum ReplicaEngine {
    Llm(Box<LlmEngine>),
    Batch(Box<BatchEngine>),
}

macro_rules! either {
    ($self:ident, $engine:ident => $body:expr) => {
        match $self {
            Self::Llm($engine) => $body,
            Self::Batch($engine) => $body,
        }
    };
}

impl ReplicaEngine {
    /// Without `tiers`, all requests are alike and none has blocks.
    pub fn new(
        cost: &ReplicaCost,
        limits: EngineLimits,
        batch_window: Time,
        tiers: Option<&[TierRules]>,
    ) -> Self {
        let plain = [TierRules {
            most_running: u32::MAX,
            prompts: None,
        }];
        match cost {
            ReplicaCost::Llm(cost) => Self::Llm(Box::new(LlmEngine::new(
                cost.clone(),
                limits,
                tiers.unwrap_or(&plain),
            ))),
            ReplicaCost::Batch(cost) => Self::Batch(Box::new(BatchEngine::new(
                cost.clone(),
                limits.max_sequences,
                batch_window,
            ))),
        }
    }

    pub fn llm(&self) -> Option<&LlmEngine> {
        match self {
            Self::Llm(engine) => Some(engine),
            Self::Batch(_) => None,
        }
    }

    pub fn can_hold(&self, work: &Work) -> bool {
        !matches!(self, Self::Llm(engine) if !engine.can_hold(work))
    }

    pub fn cache_use(&self) -> CacheUse {
        self.llm().map(LlmEngine::cache_use).unwrap_or_default()
    }

    pub fn unfinished(&self) -> usize {
        either!(self, engine => engine.unfinished())
    }

    pub fn waiting(&self) -> usize {
        either!(self, engine => engine.waiting())
    }

    #[inline]
    pub fn deferred(&self) -> usize {
        self.llm().map_or(0, LlmEngine::deferred)
    }

    pub fn withdraw_deferred(&mut self, now: FineTime) -> Vec<Work> {
        match self {
            Self::Llm(engine) => engine.withdraw_deferred(now),
            Self::Batch(_) => Vec::new(),
        }
    }

    pub fn worked(&self, now: FineTime) -> FineTime {
        either!(self, engine => engine.worked(now))
    }

    pub fn next_change(&self) -> FineTime {
        either!(self, engine => engine.next_change())
    }

    pub fn enqueue(&mut self, now: FineTime, work: Work) {
        either!(self, engine => engine.enqueue(now, work));
    }

    pub fn withdraw(&mut self, now: FineTime, ticket: u64) -> Option<Work> {
        match self {
            Self::Llm(engine) => engine.withdraw(now, ticket),
            Self::Batch(engine) => engine.withdraw(ticket),
        }
    }

    pub fn into_unfinished(self) -> Vec<Work> {
        either!(self, engine => engine.into_unfinished())
    }

    #[inline]
    pub fn advance(&mut self, until: FineTime, clock: &Clock, finished: &mut impl FnMut(Finished)) {
        either!(self, engine => engine.advance(until, clock, finished));
    }
}
