//! Either kind of engine, behind one set of methods.

use std::sync::Arc;

use super::batch::BatchEngine;
use super::llm::{CacheUse, LlmEngine};
use super::work::{Clock, Finished, Work};
use crate::perf::ReplicaCost;
use crate::study::EngineLimits;
use crate::trace::PrefixBlocks;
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
    pub fn new(
        cost: &ReplicaCost,
        limits: EngineLimits,
        batch_window: Time,
        prompts: Option<Arc<PrefixBlocks>>,
    ) -> Self {
        match cost {
            ReplicaCost::Llm(cost) => Self::Llm(Box::new(LlmEngine::new(
                cost.clone(),
                limits,
                &[u32::MAX],
                prompts,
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
