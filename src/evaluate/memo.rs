//! A cache that threads share.

use std::hash::Hash;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use lru::LruCache;

use crate::diagnostic::Result;

/// Remembers the latest answers. Threads that ask the same question wait for the first.
pub(super) struct Memo<K, V>(Mutex<LruCache<K, Arc<OnceLock<V>>>>);

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    pub fn holding(count: usize) -> Self {
        // Made unbounded first, so that it takes no memory until it is used.
        let mut slots = LruCache::unbounded();
        slots.resize(NonZeroUsize::new(count).unwrap_or(NonZeroUsize::MIN));
        Self(Mutex::new(slots))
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

    /// An answer that is ready.
    pub fn peek(&self, key: &K) -> Option<V> {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        slots.get(key)?.get().cloned()
    }
}

impl<K: Hash + Eq + Clone, T: Clone> Memo<K, Result<T>> {
    /// Forgets a failure, since it may only be that the work was stopped.
    pub fn try_get(&self, key: K, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.get(key.clone(), work).inspect_err(|_| {
            self.0
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .pop(&key);
        })
    }
}
