//! A cache that threads share.

use std::hash::Hash;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use lru::LruCache;

/// Remembers the latest answers. Threads that ask the same question wait for the first.
pub(super) struct Memo<K, V>(Mutex<LruCache<K, Arc<OnceLock<V>>>>);

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    pub fn holding(count: usize) -> Self {
        Self(Mutex::new(LruCache::new(
            NonZeroUsize::new(count).unwrap_or(NonZeroUsize::MIN),
        )))
    }

    /// `work` must not use rayon, or a thread could steal a task that waits for itself.
    pub fn get(&self, key: K, work: impl FnOnce() -> V) -> V {
        let slot = self
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get_or_insert(key, Arc::default)
            .clone();
        slot.get_or_init(work).clone()
    }
}
