//! The requests of a service: its own, and those of each tier that shares its replicas.

use std::sync::Arc;

use crate::demand::{Copies, Incoming};
use crate::trace::RequestTrace;
use crate::units::{Share, Time};

/// Requests from one trace.
#[derive(Clone, Debug)]
pub(crate) struct Traffic {
    /// Such as `chat`, or `chat.batch` for a tier.
    pub label: String,
    pub trace: Arc<RequestTrace>,
    /// At a large load, these arrive in place of the trace itself.
    pub copies: Option<Arc<Copies>>,
    pub prefix_cache: Option<PrefixCache>,
}

/// Traffic that gives way to a service's own.
#[derive(Clone, Debug)]
pub(crate) struct Tier {
    pub name: String,
    pub traffic: Traffic,
    /// The most of its requests that one replica serves at once.
    pub max_sequences: Option<u32>,
}

impl Traffic {
    pub fn incoming(&self) -> Incoming<'_> {
        Incoming::new(&self.trace, self.copies.as_deref())
    }

    /// How many requests arrive, and when the last does.
    pub fn extent(&self) -> (usize, Time) {
        Incoming::extent(&self.trace, self.copies.as_deref())
    }

    pub fn has_blocks(&self) -> bool {
        matches!(
            self.prefix_cache,
            Some(PrefixCache::Blocks | PrefixCache::Assumed { .. })
        )
    }

    /// Whether its cache hits rest on a statement, and not on its log.
    pub fn assumes_reuse(&self) -> bool {
        matches!(
            self.prefix_cache,
            Some(PrefixCache::HitRate(_) | PrefixCache::Assumed { .. })
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum PrefixCache {
    /// This share of every prompt is cached.
    HitRate(Share),
    /// Each request finds as much cached as it did in the log.
    Recorded,
    /// Each replica remembers the trace's prefix blocks.
    Blocks,
    /// The same, where the blocks are assumed. Only this share of the requests has its blocks.
    Assumed { kept: Share },
}

impl PrefixCache {
    /// If only this share of the reuse that is assumed were real.
    pub fn weakened(self, share: f64) -> Self {
        let less = |own: Share| Share::new(own.get() * share);
        match self {
            Self::HitRate(rate) => Self::HitRate(less(rate)),
            Self::Assumed { kept } => Self::Assumed { kept: less(kept) },
            Self::Recorded | Self::Blocks => self,
        }
    }
}
