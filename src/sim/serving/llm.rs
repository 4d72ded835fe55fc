//! An LLM engine with continuous batching, which jumps over decode steps with exactly the result of
//! stepping.
//!
//! It is lazy: nothing happens until `advance`. A step that could begin at the very time advanced
//! to is not yet formed, so that every request of that instant can join it.

use std::collections::BinaryHeap;

use super::blocks::{BlockPool, Hit};
use super::queue::Queue;
use super::run::Run;
use super::work::{Clock, Finished, Sequence, TierRules, Work};
use crate::perf::{Admission, StepCost, StepLoad};
use crate::study::EngineLimits;

use crate::units::{FineTime, Time};

#[derive(Clone, Debug)]
pub(crate) struct LlmEngine {
    cost: StepCost,
    limits: EngineLimits,
    /// When the current run began or, without one, when the next may.
    clock: FineTime,
    run: Option<Run>,
    steps_done: u64,
    queue: Queue,
    /// The prompts in the current step. Between steps, at most one that is partly done.
    prefilling: Vec<Sequence>,
    decoding: BinaryHeap<Decoding>,
    slots: Vec<Sequence>,
    vacant: Vec<usize>,
    /// Prompt and output so far, over all decoding sequences.
    context: u64,
    /// The part of it that is within each one's window.
    near_context: u64,
    /// The decoding sequences that have yet to fill their window.
    near: u64,
    /// Of those, each that will, with the step in which it does.
    nearing_window: BinaryHeap<Decoding>,
    /// The room that the running sequences will take at their ends.
    promised: u64,
    /// Only where prompts are known by their blocks.
    pool: Option<BlockPool>,
    worked: FineTime,
    evictions: u64,
    /// The room that running sequences held, times seconds.
    held_secs: f64,
    most_held: u64,
}

/// How a replica's cache fared.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CacheUse {
    pub evictions: u64,
    /// The share that running sequences held, times seconds.
    pub held_secs: f64,
    pub worked_secs: f64,
    /// The largest share that they held.
    pub peak: f64,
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

impl LlmEngine {
    pub fn new(cost: StepCost, limits: EngineLimits, tiers: &[TierRules]) -> Self {
        Self {
            cost,
            limits,
            clock: FineTime::ZERO,
            run: None,
            steps_done: 0,
            queue: Queue::new(tiers),
            prefilling: Vec::new(),
            decoding: BinaryHeap::new(),
            slots: Vec::new(),
            vacant: Vec::new(),
            context: 0,
            near_context: 0,
            near: 0,
            nearing_window: BinaryHeap::new(),
            promised: 0,
            pool: BlockPool::new(tiers, limits.offload),
            worked: FineTime::ZERO,
            evictions: 0,
            held_secs: 0.0,
            most_held: 0,
        }
    }

    pub fn can_hold(&self, work: &Work) -> bool {
        work.tokens() <= self.limits.max_context.into()
            && self.room_at_end(work) <= self.cost.room()
    }

    pub fn unfinished(&self) -> usize {
        self.queue.len() + self.running()
    }

    /// Requests whose work has not begun.
    pub fn waiting(&self) -> usize {
        self.queue.waiting()
    }

    /// Those of them that an urgent request would not wait behind.
    pub fn deferred(&self) -> usize {
        self.queue.deferred()
    }

    /// Requests that have yet to get their first token, or to resume, and are not deferred.
    pub fn queued(&self) -> usize {
        self.unfinished() - self.decoding.len() - self.deferred()
    }

    /// The share of the KV cache that no running sequence holds, as of the last step formed.
    pub fn free_cache(&self) -> f64 {
        1.0 - self.cache_needed() as f64 / self.cost.room() as f64
    }

    /// How much of a prompt is cached, if that is at least `least`.
    pub fn known_tokens(&self, work: &Work, least: u32) -> Option<u32> {
        self.pool.as_ref()?.known_tokens(work, least)
    }

    pub fn cache_use(&self) -> CacheUse {
        let room = self.cost.room() as f64;
        CacheUse {
            evictions: self.evictions,
            held_secs: self.held_secs / room,
            worked_secs: self.worked.secs(),
            peak: self.most_held as f64 / room,
        }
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
        } else if self.queue.would_lead(work.tier) && self.is_below_max_sequences() {
            self.cut_run(now);
        }
        self.queue.push(work);
    }

    /// Takes a request back, unless its work has begun. The engine must have been advanced to
    /// `now`.
    pub fn withdraw(&mut self, now: FineTime, ticket: u64) -> Option<Work> {
        let (work, was_first) = self.queue.withdraw(ticket)?;
        if was_first {
            // It may have been what kept the next one out.
            self.cut_run(now);
        }
        Some(work)
    }

    /// Takes back all that are deferred. The engine must have been advanced to `now`.
    pub fn withdraw_deferred(&mut self, now: FineTime) -> Vec<Work> {
        // One of them may have been what kept a resuming sequence out.
        self.cut_run(now);
        self.queue.withdraw_deferred()
    }

    /// Everything unfinished, as when the replica is lost.
    pub fn into_unfinished(self) -> Vec<Work> {
        let decoding = self.decoding.iter().map(|entry| &self.slots[entry.slot()]);
        let begun = decoding
            .chain(&self.prefilling)
            .map(|sequence| sequence.work);
        begun.chain(self.queue.works()).collect()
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

    fn room_at_end(&self, work: &Work) -> u64 {
        self.cost.footprint.of_sequence(work.tokens())
    }

    /// What a decode step adds to the cache.
    fn room_per_step(&self) -> u64 {
        let footprint = &self.cost.footprint;
        footprint.full * self.decoding.len() as u64 + footprint.windowed * self.near
    }

    /// The cache that the running sequences need in order to get their next token.
    fn cache_needed(&self) -> u64 {
        self.cache_held() + self.room_per_step()
    }

    /// A prompt that has begun holds room for all of itself, and a token more.
    fn cache_held(&self) -> u64 {
        let footprint = &self.cost.footprint;
        let room = |sequence: &Sequence| footprint.of_sequence(u64::from(sequence.length()) + 1);
        let prefilling: u64 = self.prefilling.iter().map(room).sum();
        let tokens = footprint.full * self.context + footprint.windowed * self.near_context;
        tokens + footprint.state * self.decoding.len() as u64 + prefilling - self.shared_room()
    }

    /// A window and a state are each sequence's own, whatever prefix it shares.
    fn shared_room(&self) -> u64 {
        self.cost.footprint.full * self.pool.as_ref().map_or(0, BlockPool::shared_tokens)
    }

    /// For a sequence that stops running with so many tokens `computed`.
    #[inline]
    fn release(&mut self, work: &Work, computed: u32) {
        self.queue.stop(work.tier);
        self.promised -= self.room_at_end(work);
        if let Some(pool) = &mut self.pool {
            pool.release(work, computed);
        }
    }

    /// A block that nothing holds stays in every layer, so that a prompt can go on from it.
    fn trim_pool(&mut self, taken: impl FnOnce(&Self) -> u64) {
        if self.pool.is_some() {
            let tokens = (self.cost.room() - taken(self)) / self.cost.footprint.token();
            self.pool.iter_mut().for_each(|pool| pool.trim_to(tokens));
        }
    }

    fn begin_run(&mut self) {
        let mut needed = self.cache_needed();
        while needed > self.cost.room() {
            self.evict_last();
            needed = self.cache_needed();
        }
        while self.queue.leads_with_prefilled() && self.admit_prefilled(self.cost.room() - needed) {
            needed = self.cache_needed();
        }
        let decoding = self.decoding.len() as u64;
        let mut load = StepLoad::default();
        let prompts_go_first = self.limits.admission == Admission::PromptsFirst;
        let taken = if prompts_go_first { 0 } else { decoding as u32 };
        let room = self.cost.room() - needed;
        self.add_prompts(
            &mut load,
            self.limits.max_batch_tokens.saturating_sub(taken),
            room,
        );
        if load.prefill_tokens == 0 || !prompts_go_first {
            load.decoding = decoding;
            load.context = self.context;
            load.near_context = self.near_context;
        }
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
            let next_full = self
                .nearing_window
                .peek()
                .map_or(u64::MAX, |entry| entry.last_step());
            run.steps = soonest.last_step().min(next_full) - self.steps_done;
            // `room` is what is left after the first step.
            let per_step = self.room_per_step();
            if (run.steps - 1).saturating_mul(per_step) > room {
                run.steps = 1 + room / per_step;
            }
            run.growth = self.cost.growth(decoding, self.near);
            run.end = self.clock + run.time_of(run.steps);
        }
        self.run = Some(run);
    }

    /// Spends a budget of tokens on prompts, in order.
    fn add_prompts(&mut self, load: &mut StepLoad, mut budget: u32, mut room: u64) {
        let mut next = 0;
        while budget > 0
            && (next < self.prefilling.len() || self.queue.len() > 0 && self.admit(&mut room))
        {
            let sequence = &mut self.prefilling[next];
            let chunk = budget.min(sequence.length() - sequence.prefilled);
            load.add_chunk(
                sequence.prefilled.into(),
                chunk.into(),
                &self.cost.footprint,
            );
            sequence.prefilled += chunk;
            budget -= chunk;
            next += 1;
        }
    }

    /// Starts the next sequence if all of it, and a token more, fits in `room`.
    #[inline(always)]
    fn start_next(&mut self, room: &mut u64, is_prefilled: bool) -> Option<Sequence> {
        let sequence = self.queue.peek()?;
        if sequence.work.is_prefilled != is_prefilled || !self.is_below_max_sequences() {
            return None;
        }
        let footprint = &self.cost.footprint;
        let held_tokens = self
            .pool
            .as_ref()
            .map_or(0, |pool| pool.held_tokens(&sequence.work));
        let held = footprint.full * held_tokens;
        let needed = footprint.of_sequence(u64::from(sequence.length()) + 1) - held;
        let promised = self.promised + self.room_at_end(&sequence.work);
        let overpromises = || promised - held - self.shared_room() > self.cost.room();
        if needed > *room || self.limits.admission == Admission::Reserved && overpromises() {
            return None;
        }
        self.queue.start(sequence.work.tier);
        self.promised = promised;
        *room -= needed;
        Some(sequence)
    }

    /// It decodes from this very step on.
    fn admit_prefilled(&mut self, mut room: u64) -> bool {
        let Some(mut sequence) = self.start_next(&mut room, true) else {
            return false;
        };
        // If it is evicted, its prompt must be computed here.
        sequence.work.is_prefilled = false;
        self.begin_decoding(sequence);
        true
    }

    fn admit(&mut self, room: &mut u64) -> bool {
        let Some(mut sequence) = self.start_next(room, false) else {
            return false;
        };
        let hit = match &mut self.pool {
            Some(pool) => pool.hold(&sequence.work, self.clock),
            None => Hit::stated(&sequence.work),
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

    /// The newest of the least urgent tier.
    fn evict_last(&mut self) {
        self.evictions += 1;
        let order = |sequence: &Sequence| (sequence.work.tier, sequence.work.ticket);
        let decoding = self
            .decoding
            .iter()
            .map(|entry| (order(&self.slots[entry.slot()]), *entry));
        let last = decoding.max();
        let is_last = |prompt: &mut Sequence| last.is_none_or(|(last, _)| order(prompt) > last);
        if let Some(sequence) = self.prefilling.pop_if(is_last) {
            self.release(&sequence.work, sequence.prefilled);
            self.queue.put_back(sequence);
        } else if let Some((_, entry)) = last {
            self.decoding.retain(|other| *other != entry);
            self.nearing_window
                .retain(|other| other.slot() != entry.slot());
            let sequence = self.end_decoding(entry);
            self.release(&sequence.work, sequence.length());
            self.queue.put_back(sequence);
        }
    }

    /// The sequence as far as it has come.
    #[inline]
    fn end_decoding(&mut self, entry: Decoding) -> Sequence {
        self.vacant.push(entry.slot());
        let mut sequence = self.slots[entry.slot()];
        sequence.generated = sequence.work.output - (entry.last_step() - self.steps_done) as u32;
        let footprint = &self.cost.footprint;
        self.context -= u64::from(sequence.length());
        self.near_context -= footprint.near(sequence.length().into());
        self.near -= u64::from(sequence.length() < footprint.window);
        sequence
    }

    fn end_run(&mut self, run: &Run, clock: &Clock, finished: &mut impl FnMut(Finished)) {
        let span = run.end - self.clock;
        self.worked += span;
        self.clock = run.end;
        self.run = None;
        let mut grown = 0;
        if run.load.decoding > 0 {
            grown = run.steps * self.room_per_step();
            self.steps_done += run.steps;
            self.context += run.steps * run.load.decoding;
            self.near_context += run.steps * self.near;
            while self
                .nearing_window
                .peek()
                .is_some_and(|entry| entry.last_step() == self.steps_done)
            {
                self.nearing_window.pop();
                self.near -= 1;
            }
        }
        let held = self.cache_held();
        self.held_secs += (held - grown / 2) as f64 * span.secs();
        self.most_held = self.most_held.max(held);
        // The cache only fills during a run, so what its last step pushed out is all that any did.
        let stalled = if run.load.decoding == 0 {
            self.room_per_step()
        } else {
            0
        };
        self.trim_pool(|_| held + stalled);
        let now = clock.real(run.end);
        let mut holders: Vec<Work> = Vec::new();
        let mut finish = |engine: &mut Self, sequence: &Sequence| {
            match engine.pool {
                Some(_) => holders.push(sequence.work),
                None => engine.release(&sequence.work, sequence.length()),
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
            self.decoding.pop();
            let sequence = self.end_decoding(soonest);
            finish(self, &sequence);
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
                finish(self, &sequence)
            } else {
                self.begin_decoding(sequence)
            }
        }
        if ended > 0 {
            self.prefilling.drain(..ended);
        }
        if !holders.is_empty() {
            self.release_in_order(holders);
        }
    }

    /// Slots are in no order, and the order of release decides which blocks are pushed out first.
    fn release_in_order(&mut self, mut ended: Vec<Work>) {
        ended.sort_unstable_by_key(|work| work.ticket);
        for work in ended {
            self.release(&work, work.input + work.output);
        }
    }

    #[inline(always)]
    fn begin_decoding(&mut self, sequence: Sequence) {
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(sequence);
            self.slots.len() - 1
        });
        self.slots[slot] = sequence;
        let footprint = &self.cost.footprint;
        self.context += u64::from(sequence.length());
        self.near_context += footprint.near(sequence.length().into());
        if sequence.length() < footprint.window {
            self.near += 1;
            if sequence.work.tokens() >= footprint.window.into() {
                let steps = u64::from(footprint.window - sequence.length());
                self.nearing_window
                    .push(Decoding::new(self.steps_done + steps, slot));
            }
        }
        let last_step = self.steps_done + u64::from(sequence.work.output - sequence.generated);
        self.decoding.push(Decoding::new(last_step, slot));
    }
}

#[cfg(test)]
#[path = "llm_tests.rs"]
mod tests;
