//! The prompt blocks in one replica's KV cache.
//!
//! A block is stored once, however many running sequences hold it. When the last lets go, it stays
//! until its space is needed, the oldest going first.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::prefix::PrefixMemory;
use super::work::{TierRules, Work};
use crate::study::Offload;
use crate::trace::PrefixBlocks;
use crate::units::FineTime;

const FEW_ENTRIES: usize = 1024;

#[derive(Clone, Debug)]
pub(super) struct BlockPool {
    /// For each tier.
    prompts: Vec<Option<Arc<PrefixBlocks>>>,
    blocks: FxHashMap<u64, Block>,
    /// Oldest first. An entry whose block has been held since is passed over.
    idle: VecDeque<Idle>,
    /// The length of `idle` at which those entries are cleared away.
    tidy_at: usize,
    releases: u64,
    idle_tokens: u64,
    shared_tokens: u64,
    host: Option<Host>,
}

#[derive(Clone, Copy, Debug)]
struct Block {
    holders: u32,
    /// The number of the release that last left it idle.
    release: u64,
}

#[derive(Clone, Copy, Debug)]
struct Idle {
    /// None for a finished answer. It takes space like any block, but no log says who reads it.
    key: Option<u64>,
    release: u64,
    tokens: u32,
}

/// A second tier in the node's memory, which has a copy of every recent prompt.
#[derive(Clone, Debug)]
struct Host {
    memory: PrefixMemory,
    /// It counts blocks, so it takes only those of one size.
    block_tokens: u32,
    per_token: FineTime,
    /// Loads take turns on the link.
    link_free: FineTime,
}

/// The start of a prompt that need not be computed.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Hit {
    pub tokens: u32,
    /// Until those that are only in host memory have come back.
    pub delay: FineTime,
}

impl Hit {
    /// For a prompt whose blocks are not known.
    pub fn stated(work: &Work) -> Self {
        Self {
            tokens: work.cached,
            delay: FineTime::ZERO,
        }
    }
}

/// A prompt's blocks, of which only the last may be part full.
#[derive(Clone, Copy)]
struct Prompt<'a> {
    hashes: &'a [u64],
    block_tokens: u32,
    tokens: u32,
}

impl<'a> Prompt<'a> {
    fn new(prompts: &'a [Option<Arc<PrefixBlocks>>], work: &Work) -> Self {
        let known = prompts[usize::from(work.tier)]
            .as_ref()
            .filter(|_| !work.is_unshared);
        let block_tokens = known.map_or(1, |prompts| prompts.tokens_per_block.max(1));
        let hashes = known.map_or(&[][..], |prompts| {
            prompts.for_request(work.request as usize)
        });
        let most = work.input.div_ceil(block_tokens) as usize;
        Self {
            hashes: &hashes[..hashes.len().min(most)],
            block_tokens,
            tokens: work.input,
        }
    }

    fn tokens_in(self, blocks: usize) -> u32 {
        (blocks as u32)
            .saturating_mul(self.block_tokens)
            .min(self.tokens)
    }

    /// Its key and its tokens. Blocks with one hash but of different lengths are kept apart.
    fn block(self, place: usize) -> (u64, u32) {
        let tokens = self.tokens_in(place + 1) - self.tokens_in(place);
        let missing = u64::from(self.block_tokens - tokens);
        (self.hashes[place] ^ missing.rotate_right(24), tokens)
    }

    fn blocks(self) -> impl DoubleEndedIterator<Item = (u64, u32)> + ExactSizeIterator {
        (0..self.hashes.len()).map(move |place| self.block(place))
    }
}

impl BlockPool {
    /// None where no tier's prompts are known by their blocks.
    pub fn new(tiers: &[TierRules], offload: Option<Offload>) -> Option<Self> {
        let prompts: Vec<_> = tiers.iter().map(|tier| tier.prompts.clone()).collect();
        let block_tokens = prompts.iter().flatten().next()?.tokens_per_block.max(1);
        let host = |offload: Offload| Host {
            memory: PrefixMemory::new((offload.tokens / u64::from(block_tokens)) as usize),
            block_tokens,
            per_token: offload.per_token,
            link_free: FineTime::ZERO,
        };
        Some(Self {
            host: offload.map(host),
            prompts,
            blocks: FxHashMap::default(),
            idle: VecDeque::new(),
            tidy_at: FEW_ENTRIES,
            releases: 0,
            idle_tokens: 0,
            shared_tokens: 0,
        })
    }

    /// What the running sequences take less than they would apart.
    pub fn shared_tokens(&self) -> u64 {
        self.shared_tokens
    }

    /// Of a prompt's tokens, those that running sequences hold already.
    pub fn held_tokens(&self, work: &Work) -> u64 {
        let is_held =
            |(key, _): &(u64, u32)| self.blocks.get(key).is_some_and(|block| block.holders > 0);
        let held = Prompt::new(&self.prompts, work)
            .blocks()
            .take_while(is_held);
        held.map(|(_, tokens)| u64::from(tokens)).sum()
    }

    /// How much of a prompt it has, in either tier, if that is at least `least`. One look rules
    /// most replicas out.
    pub fn known_tokens(&self, work: &Work, least: u32) -> Option<u32> {
        let prompt = Prompt::new(&self.prompts, work);
        let in_host = |blocks| {
            self.host
                .as_ref()?
                .memory
                .known_if_at_least(prompt.hashes, blocks)
        };
        let fewest = least.div_ceil(prompt.block_tokens).max(1) as usize;
        let is_known = |place: &usize| self.blocks.contains_key(&prompt.block(*place).0);
        let on_gpu = (fewest - 1..prompt.hashes.len())
            .take_while(is_known)
            .last();
        let blocks = on_gpu.map(|last| last + 1).max(in_host(fewest));
        Some(prompt.tokens_in(blocks.unwrap_or(0))).filter(|tokens| *tokens >= least)
    }

    /// For a sequence that starts running at `now`.
    pub fn hold(&mut self, work: &Work, now: FineTime) -> Hit {
        let prompt = Prompt::new(&self.prompts, work);
        if prompt.hashes.is_empty() {
            return Hit::stated(work);
        }
        let mut known = 0;
        for (place, (key, tokens)) in prompt.blocks().enumerate() {
            match self.blocks.entry(key) {
                Entry::Vacant(vacant) => {
                    _ = vacant.insert(Block {
                        holders: 1,
                        release: 0,
                    })
                }
                Entry::Occupied(occupied) => {
                    let block = occupied.into_mut();
                    if block.holders == 0 {
                        self.idle_tokens -= u64::from(tokens);
                    } else {
                        self.shared_tokens += u64::from(tokens);
                    }
                    block.holders += 1;
                    known += usize::from(known == place);
                }
            }
        }
        let mut hit = Hit {
            tokens: prompt.tokens_in(known),
            delay: FineTime::ZERO,
        };
        if let Some(host) = &mut self.host
            && host.block_tokens == prompt.block_tokens
        {
            let in_host = prompt.tokens_in(host.memory.known(prompt.hashes));
            host.memory.remember(prompt.hashes);
            if in_host > hit.tokens {
                host.link_free =
                    host.link_free.max(now) + host.per_token * u64::from(in_host - hit.tokens);
                hit = Hit {
                    tokens: in_host,
                    delay: host.link_free - now,
                };
            }
        }
        hit
    }

    /// For a sequence that stops running with so many tokens `computed`, its answer's included. Its
    /// last block counts as the oldest, since it is useless without those before it.
    pub fn release(&mut self, work: &Work, computed: u32) {
        let prompt = Prompt::new(&self.prompts, work);
        self.releases += 1;
        let release = self.releases;
        let mut leave_idle = |key, tokens| {
            self.idle.push_back(Idle {
                key,
                release,
                tokens,
            });
            self.idle_tokens += u64::from(tokens);
        };
        let unnamed = computed.saturating_sub(prompt.tokens_in(prompt.hashes.len()));
        if unnamed > 0 {
            leave_idle(None, unnamed);
        }
        for (place, (key, tokens)) in prompt.blocks().enumerate().rev() {
            let Entry::Occupied(mut occupied) = self.blocks.entry(key) else {
                continue;
            };
            let block = occupied.get_mut();
            block.holders -= 1;
            if block.holders > 0 {
                self.shared_tokens -= u64::from(tokens);
            } else if prompt.tokens_in(place + 1) <= computed {
                block.release = release;
                leave_idle(Some(key), tokens);
            } else {
                occupied.remove();
            }
        }
        self.forget_stale_entries();
    }

    /// Leaves no more than `room` to blocks that nothing holds.
    pub fn trim_to(&mut self, room: u64) {
        while self.idle_tokens > room
            && let Some(oldest) = self.idle.front_mut()
        {
            let excess = self.idle_tokens - room;
            match oldest.key.map(|key| self.blocks.entry(key)) {
                None if u64::from(oldest.tokens) > excess => {
                    oldest.tokens -= excess as u32;
                    self.idle_tokens = room;
                    return;
                }
                None => self.idle_tokens -= u64::from(oldest.tokens),
                Some(Entry::Occupied(block)) if oldest.is_current(block.get()) => {
                    block.remove();
                    self.idle_tokens -= u64::from(oldest.tokens);
                }
                Some(_) => {}
            }
            self.idle.pop_front();
        }
    }

    /// Hits push nothing out, so the queue could grow for ever.
    fn forget_stale_entries(&mut self) {
        if self.idle.len() < self.tidy_at {
            return;
        }
        let is_current = |idle: &Idle| match idle.key {
            Some(key) => self
                .blocks
                .get(&key)
                .is_some_and(|block| idle.is_current(block)),
            None => true,
        };
        self.idle.retain(is_current);
        self.tidy_at = FEW_ENTRIES + 4 * self.idle.len();
    }
}

impl Idle {
    fn is_current(&self, block: &Block) -> bool {
        block.holders == 0 && block.release == self.release
    }
}
