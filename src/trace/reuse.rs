//! Prefix blocks for a log that says nothing of reuse, from what a planner knows of the service.
//!
//! Arrivals and lengths stay as they are, so the same requests can be replayed with more reuse or
//! less.

use std::collections::{BTreeSet, VecDeque};
use std::fmt;

use rand::RngExt;

use super::prefixes::PrefixBlocks;
use super::workload::{Request, RequestTrace};
use crate::random::{mixed, stream};
use crate::units::{Time, grouped, rounded};

/// In a prompt of the mean length. Smaller blocks would be truer, but each takes memory.
const BLOCKS: u64 = 32;
const FEWEST_TOKENS: u64 = 16;
/// A conversation that nobody goes on with is over after so many pauses.
const MOST_PAUSES: u64 = 3;
/// So many stay open however long they wait, or a quiet log would have no turns at all.
const FEWEST_OPEN: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Reuse {
    /// The tokens that every prompt begins with.
    pub shared_prompt: u32,
    /// The mean number of requests in a conversation.
    pub turns: f64,
    /// The least time from one turn to the next.
    pub pause: Time,
}

impl Reuse {
    pub const NONE: Self = Self {
        shared_prompt: 0,
        turns: 1.0,
        pause: Time::from_secs(30),
    };
    /// Their blocks take some gigabytes.
    pub const MOST_REQUESTS: usize = 20_000_000;

    /// One request in `turns` begins a conversation. Each other goes on from the open one that is
    /// nearest in length.
    pub fn blocks(self, trace: &RequestTrace, seed: u64) -> PrefixBlocks {
        let requests = &trace.requests;
        let block_tokens = self.block_tokens(requests);
        // The last block is always new, since no prompt is sent twice.
        let reusable = |request: &Request| request.input_tokens.saturating_sub(1) / block_tokens;
        let mut random = stream(seed, "reuse", 0);
        let mut open = Conversations::new(requests, trace.sampling.to_cluster_time(self.pause));
        let mut hashes = Vec::new();
        let mut ends: Vec<usize> = Vec::with_capacity(requests.len());
        let mut shared_counts = Vec::with_capacity(requests.len());
        for (index, request) in requests.iter().enumerate() {
            let mut inherited = 0;
            let goes_on = random.random::<f64>() * self.turns >= 1.0;
            if goes_on && let Some(earlier) = open.take_nearest(request) {
                inherited = reusable(request).min(reusable(&requests[earlier]));
                let start = earlier.checked_sub(1).map_or(0, |before| ends[before]);
                hashes.extend_from_within(start..start + inherited as usize);
            }
            let shared = reusable(request).min(self.shared_prompt / block_tokens);
            for place in inherited..request.input_tokens.div_ceil(block_tokens) {
                let owner = if place < shared { 0 } else { index as u64 + 1 };
                hashes.push(mixed(owner << 32 | u64::from(place)));
            }
            ends.push(hashes.len());
            shared_counts.push(shared);
        }
        PrefixBlocks::assumed(block_tokens, hashes, ends, shared_counts)
    }

    /// The shared prompt is a whole number of blocks, unless it is less than half of one.
    fn block_tokens(self, requests: &[Request]) -> u32 {
        let lengths = requests
            .iter()
            .map(|request| u64::from(request.input_tokens));
        let mean = lengths.sum::<u64>() / requests.len().max(1) as u64;
        let usual = (mean / BLOCKS).max(FEWEST_TOKENS) as u32;
        let in_shared_prompt = (self.shared_prompt + usual / 2) / usual;
        self.shared_prompt
            .checked_div(in_shared_prompt)
            .unwrap_or(usual)
    }
}

impl fmt::Display for Reuse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tokens = grouped(self.shared_prompt.into());
        write!(f, "a shared prompt of {tokens} tokens")?;
        if self.turns > 1.0 {
            let turns = rounded(self.turns, 1);
            write!(
                f,
                ", and conversations of {turns} turns at least {} apart",
                self.pause
            )?;
        }
        Ok(())
    }
}

/// Those that a request may go on with, each known by its last turn.
struct Conversations<'a> {
    requests: &'a [Request],
    pause: Time,
    /// The first request whose pause is not over.
    pausing: usize,
    by_length: BTreeSet<(u32, usize)>,
    /// Oldest first, with some that have been taken since.
    by_age: VecDeque<usize>,
}

impl<'a> Conversations<'a> {
    fn new(requests: &'a [Request], pause: Time) -> Self {
        Self {
            requests,
            pause,
            pausing: 0,
            by_length: BTreeSet::new(),
            by_age: VecDeque::new(),
        }
    }

    fn take_nearest(&mut self, request: &Request) -> Option<usize> {
        self.advance(request.time);
        let own = (request.input_tokens, usize::MAX);
        let shorter = self.by_length.range(..own).next_back();
        let longer = self.by_length.range(own..).next();
        let distance = |(tokens, _): &&(u32, usize)| tokens.abs_diff(request.input_tokens);
        let nearest = *shorter.into_iter().chain(longer).min_by_key(distance)?;
        self.by_length.remove(&nearest);
        let (_, turn) = nearest;
        Some(turn)
    }

    /// The pause is above zero, so this never reaches a request that arrives `now`.
    fn advance(&mut self, now: Time) {
        let requests = self.requests;
        while requests[self.pausing].time + self.pause <= now {
            self.by_length
                .insert((requests[self.pausing].input_tokens, self.pausing));
            self.by_age.push_back(self.pausing);
            self.pausing += 1;
        }
        let longest_wait = self.pause * MOST_PAUSES;
        let is_over = |turn: &mut usize| requests[*turn].time + longest_wait < now;
        while self.by_length.len() > FEWEST_OPEN
            && let Some(turn) = self.by_age.pop_front_if(is_over)
        {
            self.by_length.remove(&(requests[turn].input_tokens, turn));
        }
    }
}
