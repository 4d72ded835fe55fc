//! The blocks of each prompt, and which of them belong to one conversation.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::pick::Pick;
use crate::random::mixed;

/// A prefix that goes on in this many ways is a system prompt or a popular document. One
/// conversation, with its retries and edits, branches far less.
const MANY_BRANCHES: u32 = 32;
/// In a small log fewer are enough, if a tenth of all requests have the prefix.
const FEW_BRANCHES: u32 = 4;

/// Each request's prompt as hashes of its blocks; a hash stands for its block and all before it.
#[derive(Clone, Debug, Default)]
pub(crate) struct PrefixBlocks {
    pub tokens_per_block: u32,
    pub hashes: Vec<u64>,
    /// Where each request's hashes end.
    pub ends: Vec<usize>,
    /// They come from what a study or a preset states, and not from a log.
    pub is_assumed: bool,
    /// For each request, how many of its first blocks many conversations share.
    shared: OnceLock<Vec<u32>>,
    /// How often requests were picked to make this, so that a copy of a copy is new too.
    generation: u64,
}

#[derive(Clone, Copy, Default)]
struct BlockUse {
    requests: u32,
    branches: u32,
}

impl PrefixBlocks {
    pub fn new(tokens_per_block: u32, hashes: Vec<u64>, ends: Vec<usize>) -> Self {
        Self {
            tokens_per_block,
            hashes,
            ends,
            ..Self::default()
        }
    }

    /// `shared` has, for each request, how many of its first blocks all conversations share.
    pub(super) fn assumed(
        tokens_per_block: u32,
        hashes: Vec<u64>,
        ends: Vec<usize>,
        shared: Vec<u32>,
    ) -> Self {
        Self {
            is_assumed: true,
            shared: shared.into(),
            ..Self::new(tokens_per_block, hashes, ends)
        }
    }

    /// Two logs may use one hash for different blocks. This gives them others, by `salt`.
    pub fn set_apart(&mut self, salt: u64) {
        for hash in &mut self.hashes {
            *hash = mixed(hash.wrapping_add(salt));
        }
    }

    pub fn for_request(&self, request: usize) -> &[u64] {
        let start = request.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.hashes[start..self.ends[request]]
    }

    /// The first block that is not shared, which all turns of a conversation have in common.
    pub fn conversation(&self, request: usize) -> Option<u64> {
        let (_, own) = self.shared_and_own(request);
        own.first().copied()
    }

    fn shared_and_own(&self, request: usize) -> (&[u64], &[u64]) {
        let shared = self.shared.get_or_init(|| self.count_shared());
        self.for_request(request).split_at(shared[request] as usize)
    }

    fn count_shared(&self) -> Vec<u32> {
        let prompts = || (0..self.ends.len()).map(|request| self.for_request(request));
        let mut uses: FxHashMap<u64, BlockUse> = FxHashMap::default();
        for prompt in prompts() {
            for (place, hash) in prompt.iter().enumerate() {
                let used = uses.entry(*hash).or_default();
                used.requests += 1;
                if used.requests == 1 && place > 0 {
                    uses.entry(prompt[place - 1]).or_default().branches += 1;
                }
            }
        }
        let is_shared = |hash: &u64| {
            let BlockUse { requests, branches } = uses[hash];
            let is_common = requests as usize * 10 >= self.ends.len();
            branches >= MANY_BRANCHES || is_common && branches >= FEW_BRANCHES
        };
        let count = |prompt: &[u64]| prompt.iter().rposition(is_shared).map_or(0, |at| at + 1);
        prompts().map(|prompt| count(prompt) as u32).collect()
    }

    /// A copy stands for another user. It must not find the original's conversation in a cache,
    /// but it does find what everybody shares.
    pub(super) fn picked(&self, picks: &[Pick]) -> Self {
        let mut hashes = Vec::new();
        let mut ends = Vec::with_capacity(picks.len());
        let mut shared_counts = Vec::with_capacity(picks.len());
        for pick in picks {
            let (shared, own) = self.shared_and_own(pick.item());
            hashes.extend(shared);
            match pick.copy {
                0 => hashes.extend(own),
                copy => {
                    let salt = mixed(self.generation << 32 | u64::from(copy));
                    hashes.extend(own.iter().map(|hash| mixed(hash.wrapping_add(salt))));
                }
            }
            ends.push(hashes.len());
            shared_counts.push(shared.len() as u32);
        }
        Self {
            tokens_per_block: self.tokens_per_block,
            hashes,
            ends,
            is_assumed: self.is_assumed,
            shared: shared_counts.into(),
            generation: self.generation + 1,
        }
    }
}
