//! The prompt blocks that one replica remembers.

use lru::LruCache;
use rustc_hash::FxBuildHasher;

pub(super) struct PrefixMemory {
    blocks: LruCache<u64, (), FxBuildHasher>,
    capacity: usize,
}

impl PrefixMemory {
    pub fn new(capacity: usize) -> Self {
        Self {
            blocks: LruCache::unbounded_with_hasher(FxBuildHasher),
            capacity,
        }
    }

    /// How many leading blocks it has.
    pub fn known(&self, hashes: &[u64]) -> usize {
        hashes
            .iter()
            .take_while(|hash| self.blocks.contains(*hash))
            .count()
    }

    /// The last block counts as the oldest, since it is useless without those before it.
    pub fn remember(&mut self, hashes: &[u64]) {
        for hash in hashes.iter().rev() {
            self.blocks.put(*hash, ());
        }
        while self.blocks.len() > self.capacity {
            self.blocks.pop_lru();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn oldest_prompt_loses_its_tail_first() {
        let mut memory = PrefixMemory::new(4);
        memory.remember(&[1, 2, 3]);
        memory.remember(&[7, 8]);
        assert_eq!(
            [
                memory.known(&[1, 2, 3]),
                memory.known(&[7, 8, 9]),
                memory.known(&[5, 1])
            ],
            [2, 2, 0]
        );
    }
}
