//! The prompt blocks that one replica keeps in host memory, the least recently used going first.
//!
//! A log of uses stands in for a linked list, whose scattered nodes took most of a simulation's
//! time.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

#[derive(Clone, Debug)]
pub(super) struct PrefixMemory {
    /// Each block with the number of its last use.
    blocks: FxHashMap<u64, u64>,
    /// Blocks as they were used, oldest first. Only the last use of each counts.
    uses: VecDeque<u64>,
    /// The number of the first of those.
    oldest_use: u64,
    capacity: usize,
}

impl PrefixMemory {
    pub fn new(capacity: usize) -> Self {
        Self {
            blocks: FxHashMap::default(),
            uses: VecDeque::new(),
            oldest_use: 0,
            capacity,
        }
    }

    /// How many leading blocks it has.
    pub fn known(&self, hashes: &[u64]) -> usize {
        hashes
            .iter()
            .take_while(|hash| self.blocks.contains_key(*hash))
            .count()
    }

    /// The same if it is at least `least`, which is above zero. One look rules most replicas out.
    pub fn known_if_at_least(&self, hashes: &[u64], least: usize) -> Option<usize> {
        let has_the_last = self.blocks.contains_key(hashes.get(least - 1)?);
        has_the_last
            .then(|| self.known(hashes))
            .filter(|known| *known >= least)
    }

    /// The last block counts as the oldest, since it is useless without those before it.
    pub fn remember(&mut self, hashes: &[u64]) {
        for hash in hashes.iter().rev() {
            self.note_use(*hash);
        }
        while self.blocks.len() > self.capacity {
            self.take_oldest_use();
        }
        // Hits evict nothing, so the log would grow for ever.
        if self.uses.len() > 4 * self.blocks.len() {
            for _ in 0..self.uses.len() {
                if let Some(hash) = self.take_oldest_use() {
                    self.note_use(hash);
                }
            }
        }
    }

    fn note_use(&mut self, hash: u64) {
        let number = self.oldest_use + self.uses.len() as u64;
        self.blocks.insert(hash, number);
        self.uses.push_back(hash);
    }

    /// Forgets its block and gives it, unless that has been used since.
    fn take_oldest_use(&mut self) -> Option<u64> {
        let hash = self.uses.pop_front()?;
        let number = self.oldest_use;
        self.oldest_use += 1;
        match self.blocks.entry(hash) {
            Entry::Occupied(last_use) if *last_use.get() == number => {
                last_use.remove();
                Some(hash)
            }
            _ => None,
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

    #[test]
    fn memory_agrees_with_a_plain_lru_cache() {
        use rand::RngExt;

        let mut random = crate::random::stream(1, "test", 0);
        for capacity in [0, 5, 30] {
            let mut memory = PrefixMemory::new(capacity);
            let mut plain = lru::LruCache::unbounded();
            for _ in 0..2000 {
                let length = random.random_range(0..8);
                let prompt: Vec<u64> = (0..length).map(|_| random.random_range(0..20)).collect();
                let known = prompt.iter().take_while(|hash| plain.contains(*hash));
                assert_eq!(memory.known(&prompt), known.count());
                memory.remember(&prompt);
                for hash in prompt.iter().rev() {
                    plain.put(*hash, ());
                }
                while plain.len() > capacity {
                    plain.pop_lru();
                }
            }
        }
    }
}
