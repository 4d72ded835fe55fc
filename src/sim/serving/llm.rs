//! An LLM engine with continuous batching, which jumps over decode steps with exactly the result of
//! stepping.
//!
//! It is lazy: nothing happens until `advance`. A step that could begin at the very time advanced
//! to is not yet formed, so that every request of that instant can join it.

use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;

use smallvec::SmallVec;

use super::blocks::{BlockPool, Hit};
use super::work::{Clock, Finished, Work};
use crate::perf::{StepCost, StepLoad};
use crate::study::EngineLimits;
use crate::trace::PrefixBlocks;
use crate::units::{FineTime, Time};

#[derive(Clone, Debug)]
pub(crate) struct LlmEngine {
    cost: StepCost,
    limits: EngineLimits,
    /// When the current run began or, without one, when the next may.
    clock: FineTime,
    run: Option<Run>,
    steps_done: u64,
    waiting: VecDeque<Work>,
    /// Evicted, oldest first. They go before all that wait.
    resuming: VecDeque<Sequence>,
    /// The prompts in the current step. Between steps, at most one that is partly done.
    prefilling: Vec<Sequence>,
    decoding: BinaryHeap<Decoding>,
    slots: Vec<Sequence>,
    vacant: Vec<usize>,
    /// Prompt and output so far, over all decoding sequences.
    context: u64,
    /// Only where prompts are known by their blocks.
    pool: Option<BlockPool>,
    worked: FineTime,
    evictions: u64,
}

#[derive(Clone, Copy, Debug)]
struct Sequence {
    work: Work,
    /// Output tokens generated before it last began decoding.
    generated: u32,
    /// Tokens that are in the cache, while it is prefilling.
    prefilled: u32,
    /// In real time, like `delay`, which the client sees on top of every token's time.
    first_token: FineTime,
    delay: FineTime,
}

impl Sequence {
    fn new(work: Work) -> Self {
        Self {
            work,
            generated: 0,
            prefilled: 0,
            first_token: FineTime::ZERO,
            delay: FineTime::ZERO,
        }
    }

    /// What must be in the cache before its next token.
    fn length(&self) -> u32 {
        self.work.input + self.generated
    }
}

/// The step that ends a decoding sequence, and its slot. As one number they compare without a
/// branch, and inverted the soonest is the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Decoding(u128);

impl Decoding {
    fn new(last_step: u64, slot: usize) -> Self {
        Self(!(u128::from(last_step) << 64 | slot as u128))
    }

    fn last_step(self) -> u64 {
        (!self.0 >> 64) as u64
    }

    fn slot(self) -> usize {
        !self.0 as u64 as usize
    }
}

/// One step with prompts in it, or any number of decode steps with the same batch.
#[derive(Clone, Copy, Debug)]
struct Run {
    load: StepLoad,
    first: FineTime,
    /// How much longer each step is than the one before.
    growth: FineTime,
    steps: u64,
    end: FineTime,
}

impl Run {
    fn time_of(&self, steps: u64) -> FineTime {
        self.first * steps + self.growth * (steps * steps.saturating_sub(1) / 2)
    }

    /// The fewest steps that take at least `span`, which is shorter than the run.
    fn steps_covering(&self, span: FineTime) -> u64 {
        let growth = self.growth.secs();
        let span_secs = span.secs();
        let linear = self.first.secs() - growth / 2.0;
        let guess =
            2.0 * span_secs / (linear + (linear * linear + 2.0 * growth * span_secs).sqrt());
        // Floats only find the neighbourhood; whole numbers decide.
        let mut steps = (guess as u64).saturating_add(1).min(self.steps);
        while self.time_of(steps) < span {
            steps += 1;
        }
        while steps > 1 && self.time_of(steps - 1) >= span {
            steps -= 1;
        }
        steps
    }
}

impl LlmEngine {
    pub fn new(cost: StepCost, limits: EngineLimits, prompts: Option<Arc<PrefixBlocks>>) -> Self {
        Self {
            cost,
            limits,
            clock: FineTime::ZERO,
            run: None,
            steps_done: 0,
            waiting: VecDeque::new(),
            resuming: VecDeque::new(),
            prefilling: Vec::new(),
            decoding: BinaryHeap::new(),
            slots: Vec::new(),
            vacant: Vec::new(),
            context: 0,
            pool: prompts.map(|prompts| BlockPool::new(prompts, limits.offload)),
            worked: FineTime::ZERO,
            evictions: 0,
        }
    }

    pub fn can_hold(&self, work: &Work) -> bool {
        u64::from(work.input) + u64::from(work.output) <= self.cost.kv_tokens
    }

    pub fn unfinished(&self) -> usize {
        self.waiting.len() + self.resuming.len() + self.running()
    }

    /// Requests whose work has not begun.
    pub fn waiting(&self) -> usize {
        self.waiting.len()
    }

    /// Requests that have yet to get their first token, or to resume.
    pub fn queued(&self) -> usize {
        self.unfinished() - self.decoding.len()
    }

    /// The share of the KV cache that no running sequence holds, as of the last step formed.
    pub fn free_cache(&self) -> f64 {
        1.0 - self.cache_needed() as f64 / self.cost.kv_tokens as f64
    }

    /// How much of a prompt is cached, if that is at least `least`.
    pub fn known_tokens(&self, work: &Work, least: u32) -> Option<u32> {
        self.pool.as_ref()?.known_tokens(work, least)
    }

    pub fn evictions(&self) -> u64 {
        self.evictions
    }

    /// Time spent in steps, up to `now`, which it has been advanced to.
    pub fn worked(&self, now: FineTime) -> FineTime {
        if self.run.is_some() {
            self.worked + (now - self.clock)
        } else {
            self.worked
        }
    }

    /// No token is first or last before this time.
    pub fn next_change(&self) -> FineTime {
        match &self.run {
            Some(run) => run.end,
            None if self.unfinished() == 0 => FineTime::NEVER,
            None => self.clock + Time::NANOSECOND.into(),
        }
    }

    /// The engine must have been advanced to `now`, and must be able to hold the work.
    pub fn enqueue(&mut self, now: FineTime, work: Work) {
        if self.run.is_none() {
            self.clock = now;
        } else if !self.has_queue() && self.is_below_max_sequences() {
            self.cut_run(now);
        }
        self.waiting.push_back(work);
    }

    /// Takes a request back, unless its work has begun. The engine must have been advanced to
    /// `now`.
    pub fn withdraw(&mut self, now: FineTime, ticket: u64) -> Option<Work> {
        let position = self
            .waiting
            .binary_search_by_key(&ticket, |work| work.ticket)
            .ok()?;
        if position == 0 {
            // It may have been what kept the next one out.
            self.cut_run(now);
        }
        self.waiting.remove(position)
    }

    /// Everything unfinished, as when the replica is lost.
    pub fn into_unfinished(self) -> Vec<Work> {
        let decoding = self.decoding.iter().map(|entry| &self.slots[entry.slot()]);
        let begun = decoding
            .chain(&self.prefilling)
            .chain(&self.resuming)
            .map(|sequence| sequence.work);
        begun.chain(self.waiting.iter().copied()).collect()
    }

    /// `until` is on the engine's own clock; `finished` gets real times.
    #[inline]
    pub fn advance(&mut self, until: FineTime, clock: &Clock, finished: &mut impl FnMut(Finished)) {
        loop {
            match self.run {
                Some(run) if run.end <= until => self.end_run(&run, clock, finished),
                None if self.clock < until && self.unfinished() > 0 => self.begin_run(),
                _ => return,
            }
        }
    }

    fn running(&self) -> usize {
        self.prefilling.len() + self.decoding.len()
    }

    fn has_queue(&self) -> bool {
        !self.waiting.is_empty() || !self.resuming.is_empty()
    }

    fn is_below_max_sequences(&self) -> bool {
        self.running() < self.limits.max_sequences as usize
    }

    /// Ends the run with the step that `now` falls in.
    fn cut_run(&mut self, now: FineTime) {
        if let Some(run) = self.run.as_mut().filter(|run| run.steps > 1) {
            run.steps = run.steps_covering(now - self.clock);
            run.end = self.clock + run.time_of(run.steps);
        }
    }

    /// The cache that the running sequences need in order to get their next token.
    fn cache_needed(&self) -> u64 {
        self.cache_held() + self.decoding.len() as u64
    }

    /// A prompt that has begun holds room for all of itself, and a token more.
    fn cache_held(&self) -> u64 {
        let prefilling: u64 = self
            .prefilling
            .iter()
            .map(|sequence| u64::from(sequence.length()) + 1)
            .sum();
        self.context + prefilling - self.pool.as_ref().map_or(0, BlockPool::shared_tokens)
    }

    fn release(&mut self, work: &Work, computed: u32) {
        if let Some(pool) = &mut self.pool {
            pool.release(work, computed);
        }
    }

    fn trim_pool(&mut self, taken: impl FnOnce(&Self) -> u64) {
        if self.pool.is_some() {
            let room = self.cost.kv_tokens - taken(self);
            self.pool.iter_mut().for_each(|pool| pool.trim_to(room));
        }
    }

    fn begin_run(&mut self) {
        while self.cache_needed() > self.cost.kv_tokens {
            self.evict_newest();
        }
        let decoding = self.decoding.len() as u64;
        let mut load = StepLoad {
            decoding,
            context: self.context,
            ..StepLoad::default()
        };
        self.add_prompts(&mut load);
        let first = self.cost.step(&load);
        let mut run = Run {
            load,
            first,
            growth: FineTime::ZERO,
            steps: 1,
            end: self.clock + first,
        };
        if load.prefill_tokens == 0
            && let Some(soonest) = self.decoding.peek()
        {
            let room = self.cost.kv_tokens - self.cache_held();
            run.steps = soonest.last_step() - self.steps_done;
            if run.steps.saturating_mul(decoding) > room {
                run.steps = room / decoding;
            }
            run.growth = self.cost.per_context_token * decoding;
            run.end = self.clock + run.time_of(run.steps);
        }
        self.run = Some(run);
    }

    /// Spends what decoding leaves of the token budget on prompts, in order.
    fn add_prompts(&mut self, load: &mut StepLoad) {
        let mut budget = self
            .limits
            .max_batch_tokens
            .saturating_sub(load.decoding as u32);
        let mut room = self.cost.kv_tokens - self.cache_needed();
        let mut next = 0;
        while budget > 0
            && (next < self.prefilling.len() || self.has_queue() && self.admit(&mut room))
        {
            let sequence = &mut self.prefilling[next];
            let chunk = budget.min(sequence.length() - sequence.prefilled);
            load.prompts += 1;
            load.prefill_tokens += u64::from(chunk);
            load.prefill_pairs += u64::from(chunk) * u64::from(sequence.prefilled + chunk / 2);
            sequence.prefilled += chunk;
            budget -= chunk;
            next += 1;
        }
    }

    /// Starts the next prompt if all of it, and a token more, fits in `room`.
    fn admit(&mut self, room: &mut u64) -> bool {
        let next = self
            .resuming
            .front()
            .copied()
            .or_else(|| self.waiting.front().copied().map(Sequence::new));
        let Some(mut sequence) = next.filter(|_| self.is_below_max_sequences()) else {
            return false;
        };
        let held = self
            .pool
            .as_ref()
            .map_or(0, |pool| pool.held_tokens(&sequence.work));
        let needed = u64::from(sequence.length()) + 1 - held;
        if needed > *room {
            return false;
        }
        if self.resuming.pop_front().is_none() {
            self.waiting.pop_front();
        }
        *room -= needed;
        let hit = match &mut self.pool {
            Some(pool) => pool.hold(&sequence.work, self.clock),
            None => Hit {
                tokens: sequence.work.cached,
                ..Hit::default()
            },
        };
        if sequence.prefilled == 0 {
            sequence.work.cached = hit.tokens;
        }
        sequence.delay += hit.delay;
        // Even a prompt that is all cached needs one token computed, to yield the first of the
        // output.
        sequence.prefilled = hit.tokens.min(sequence.work.input - 1);
        self.prefilling.push(sequence);
        self.trim_pool(Self::cache_needed);
        true
    }

    fn evict_newest(&mut self) {
        self.evictions += 1;
        if let Some(sequence) = self.prefilling.pop() {
            self.release(&sequence.work, sequence.prefilled);
            self.resuming.push_front(sequence);
            return;
        }
        let ticket = |entry: &&Decoding| self.slots[entry.slot()].work.ticket;
        let Some(&newest) = self.decoding.iter().max_by_key(ticket) else {
            return;
        };
        self.decoding.retain(|other| *other != newest);
        self.vacant.push(newest.slot());
        let mut sequence = self.slots[newest.slot()];
        sequence.generated = sequence.work.output - (newest.last_step() - self.steps_done) as u32;
        self.context -= u64::from(sequence.length());
        self.release(&sequence.work, sequence.length());
        self.resuming.push_front(sequence);
    }

    fn end_run(&mut self, run: &Run, clock: &Clock, finished: &mut impl FnMut(Finished)) {
        self.worked += run.end - self.clock;
        self.clock = run.end;
        self.run = None;
        self.steps_done += run.steps;
        self.context += run.steps * run.load.decoding;
        // The cache only fills during a run, so what its last step pushed out is all that any did.
        self.trim_pool(Self::cache_held);
        let now = clock.real(run.end);
        let mut ended_work: SmallVec<[Work; 4]> = SmallVec::new();
        let has_pool = self.pool.is_some();
        let mut finish = |sequence: &Sequence| {
            if has_pool {
                ended_work.push(sequence.work);
            }
            finished(Finished {
                work: sequence.work,
                first_token: sequence.first_token,
                end: now + sequence.delay,
            });
        };
        while let Some(&soonest) = self.decoding.peek()
            && soonest.last_step() == self.steps_done
        {
            let slot = soonest.slot();
            self.decoding.pop();
            self.vacant.push(slot);
            let sequence = &self.slots[slot];
            self.context -= u64::from(sequence.work.input) + u64::from(sequence.work.output);
            finish(sequence);
        }
        let ended = self
            .prefilling
            .iter()
            .take_while(|sequence| sequence.prefilled == sequence.length())
            .count();
        for index in 0..ended {
            let mut sequence = self.prefilling[index];
            if sequence.generated == 0 {
                sequence.delay += self
                    .cost
                    .first_token_delay(sequence.work.input.into(), &run.load);
                sequence.first_token = now + sequence.delay;
            }
            sequence.generated += 1;
            if sequence.generated == sequence.work.output {
                finish(&sequence)
            } else {
                self.begin_decoding(sequence)
            }
        }
        self.prefilling.drain(..ended);
        // Slots are in no order, and the order of release decides what is pushed out first.
        ended_work.sort_unstable_by_key(|work| work.ticket);
        for work in ended_work {
            self.release(&work, work.input + work.output);
        }
    }

    fn begin_decoding(&mut self, sequence: Sequence) {
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(sequence);
            self.slots.len() - 1
        });
        self.slots[slot] = sequence;
        self.context += u64::from(sequence.length());
        let last_step = self.steps_done + u64::from(sequence.work.output - sequence.generated);
        self.decoding.push(Decoding::new(last_step, slot));
    }
}

#[cfg(test)]
#[path = "llm_tests.rs"]
mod tests;
