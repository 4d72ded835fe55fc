//! What goes into a replica and what comes out.

use std::sync::Arc;

use crate::study::ReplicaRole;
use crate::trace::PrefixBlocks;
use crate::units::{FineTime, Time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Work {
    /// Rises with each request that a replica is given.
    pub ticket: u64,
    /// Its index in its tier's trace.
    pub request: u32,
    /// The first arrival, which a retry keeps.
    pub arrival: Time,
    /// Both are at least 1.
    pub input: u32,
    pub output: u32,
    /// Prompt tokens found in the prefix cache.
    pub cached: u32,
    /// Its place among the service's tiers, the most urgent being 0.
    pub tier: u8,
    /// Its blocks are not known, so it neither finds any nor leaves any.
    pub is_unshared: bool,
    /// It comes from a prefill replica, with its cache and its first token.
    pub is_prefilled: bool,
}

/// How an engine treats one tier.
#[derive(Clone, Debug)]
pub(crate) struct TierRules {
    /// The most of its sequences that may run at once.
    pub most_running: u32,
    pub prompts: Option<Arc<PrefixBlocks>>,
}

impl Work {
    /// What a replica in a role does of it.
    #[inline]
    pub fn part_for(self, role: Option<ReplicaRole>) -> Self {
        match role {
            None => self,
            Some(ReplicaRole::Prefill) => Self { output: 1, ..self },
            Some(ReplicaRole::Decode) => Self {
                output: self.output.max(2),
                cached: 0,
                is_prefilled: true,
                ..self
            },
        }
    }

    /// Prompt and answer together.
    pub fn tokens(&self) -> u64 {
        u64::from(self.input) + u64::from(self.output)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Finished {
    pub work: Work,
    pub first_token: FineTime,
    pub end: FineTime,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Sequence {
    pub work: Work,
    /// Output tokens generated before it last began decoding.
    pub generated: u32,
    /// Tokens that are in the cache, while it is prefilling.
    pub prefilled: u32,
    /// In real time, like `delay`, which the client sees on top of every token's time.
    pub first_token: FineTime,
    pub delay: FineTime,
}

impl Sequence {
    pub fn new(work: Work) -> Self {
        Self {
            work,
            generated: work.is_prefilled.into(),
            prefilled: 0,
            first_token: work.arrival.into(),
            delay: FineTime::ZERO,
        }
    }

    /// What must be in the cache before its next token.
    pub fn length(&self) -> u32 {
        self.work.input + self.generated
    }
}

/// A replica's own time against real time. They differ only on a time-sliced GPU, where neighbours
/// slow it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    real: FineTime,
    own: FineTime,
    /// Real time for each `FULL_SPEED` of own time.
    slowdown: u32,
}

impl Clock {
    const FULL_SPEED: u32 = 1_000_000;
    pub const REAL: Self = Self {
        real: FineTime::ZERO,
        own: FineTime::ZERO,
        slowdown: Self::FULL_SPEED,
    };

    #[inline]
    pub fn real(&self, own: FineTime) -> FineTime {
        self.real + Self::convert(own - self.own, self.slowdown, Self::FULL_SPEED)
    }

    pub fn own(&self, real: FineTime) -> FineTime {
        self.own + Self::convert(real - self.real, Self::FULL_SPEED, self.slowdown)
    }

    #[inline]
    fn convert(span: FineTime, numerator: u32, denominator: u32) -> FineTime {
        if numerator == denominator {
            span
        } else {
            span.times_ratio(numerator, denominator)
        }
    }

    /// A clock that reads `own` at `real`, and from then runs `slowdown` times slower than real
    /// time.
    pub(super) fn slowed(real: FineTime, own: FineTime, slowdown: f64) -> Self {
        Self {
            real,
            own,
            slowdown: (slowdown.max(1.0) * f64::from(Self::FULL_SPEED)).round() as u32,
        }
    }
}
