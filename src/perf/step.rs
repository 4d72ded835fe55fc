//! The time of one step of an LLM engine.
//!
//! It is exactly linear in the context, and in the part of it within a window, which is what lets a
//! replica jump over decode steps. The engine sees one token a step: a speculative step that yields
//! y tokens is y steps, each with 1/y of its time.

use std::sync::Arc;

use super::footprint::Footprint;
use super::shape::{Lanes, StepShape, overlapped};
use crate::units::{FineTime, Time};

/// What is in one step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct StepLoad {
    pub decoding: u64,
    /// Summed over the decoding sequences.
    pub context: u64,
    /// The part of `context` that is within each sequence's window.
    pub near_context: u64,
    pub prefill_tokens: u64,
    /// Those that the prefill tokens belong to.
    pub prompts: u64,
    /// Summed over prompt chunks: chunk x (tokens before it + chunk / 2).
    pub prefill_pairs: u64,
    /// The same, with no more than a window before each token.
    pub near_pairs: u64,
}

impl StepLoad {
    /// Adds the `chunk` tokens of a prompt that follow its first `done`.
    #[inline]
    pub fn add_chunk(&mut self, done: u64, chunk: u64, footprint: &Footprint) {
        self.prompts += 1;
        self.prefill_tokens += chunk;
        self.prefill_pairs += chunk * (done + chunk / 2);
        self.near_pairs += chunk * footprint.near(done + chunk / 2);
    }

    /// A prompt with one token left to compute is, to the kernels, a decoding sequence.
    fn has_prompts(&self) -> bool {
        self.prefill_tokens > self.prompts
    }

    /// What the busiest of so many lanes gets, if `gathered` prompts like these start together.
    #[inline]
    fn on_busiest(&self, lanes: u32, gathered: f64) -> Self {
        if lanes == 1 && gathered <= self.prompts as f64 {
            return *self;
        }
        let prompts = self.prompts.max(1) as f64;
        let share = (gathered.max(prompts) / f64::from(lanes)).max(1.0) / prompts;
        let part = |count: u64| (count as f64 * share).round() as u64;
        Self {
            decoding: self.decoding.div_ceil(lanes.into()),
            prefill_tokens: part(self.prefill_tokens),
            prompts: part(self.prompts),
            prefill_pairs: part(self.prefill_pairs),
            near_pairs: part(self.near_pairs),
            ..*self
        }
    }

    fn without_prompts(&self) -> Self {
        Self {
            decoding: self.decoding,
            context: self.context,
            near_context: self.near_context,
            ..Self::default()
        }
    }
}

/// The coefficients of a step on the busiest lane, named as in a `[[timing]]` table.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct StepTerms {
    pub step: FineTime,
    pub per_sequence: FineTime,
    pub per_context_token: FineTime,
    /// Once in a step that has prompt tokens, which cannot replay a recorded graph of kernels.
    pub per_prefill_step: FineTime,
    pub per_prompt: FineTime,
    pub per_prefill_token: FineTime,
    pub per_prefill_pair: FineTime,
    /// Reading all weights once. It overlaps with `compute_per_token`.
    pub weights: FineTime,
    pub compute_per_token: FineTime,
    /// The rest is time before the first token that does not hold up the engine: HTTP, tokenizing,
    /// hand-over.
    pub first_token: FineTime,
    pub first_token_per_prompt_token: FineTime,
    /// The mean of a further delay, which is exponentially distributed.
    pub first_token_jitter: FineTime,
    /// In decode steps of the sequences that are running.
    pub first_token_steps: f64,
}

#[derive(Clone, derive_more::Debug, PartialEq)]
pub(crate) struct StepCost {
    /// Tokens that are in every layer.
    pub kv_tokens: u64,
    pub footprint: Footprint,
    terms: Arc<StepTerms>,
    shape: Arc<StepShape>,
    /// For each token of the context, and on top for each within the window.
    slopes: [FineTime; 2],
    /// Decode steps without their context, for the commonest numbers of sequences.
    #[debug(skip)]
    decode_steps: Arc<[FineTime]>,
}

const TABULATED_SEQUENCES: u64 = 257;
/// Sets how many requests end, and so how many prompts come, while an engine gathers them.
const TYPICAL_ANSWER_TOKENS: f64 = 1000.0;

impl StepCost {
    pub fn with_terms(&self, terms: StepTerms) -> Self {
        Self::new(terms, *self.shape, self.footprint, self.kv_tokens)
    }

    /// The same steps, with another yield.
    pub fn yielding(&self, tokens_per_step: f64) -> Self {
        let shape = StepShape {
            tokens_per_step,
            ..*self.shape
        };
        Self::new(*self.terms, shape, self.footprint, self.kv_tokens)
    }

    /// The size of the cache, in the units of `footprint`.
    pub fn room(&self) -> u64 {
        self.kv_tokens.saturating_mul(self.footprint.token())
    }

    /// How many sequences of this length the cache holds.
    pub fn sequences_held(&self, length: u64) -> u64 {
        self.room() / self.footprint.of_sequence(length.max(1))
    }

    /// How much longer a decode step is than the one before, where `near` of its sequences have
    /// yet to fill their window.
    #[inline]
    pub fn growth(&self, decoding: u64, near: u64) -> FineTime {
        self.context_time(decoding, decoding, near)
    }

    /// The slopes are rounded before they are multiplied, so that the time is exactly linear.
    #[inline(always)]
    fn context_time(&self, decoding: u64, context: u64, near_context: u64) -> FineTime {
        let [mut far, mut near] = self.slopes;
        if self.shape.lanes != Lanes::ONE {
            let sequences = decoding.max(1) as u32;
            let busiest = sequences.div_ceil(self.shape.lanes.count());
            far = far.times_ratio(busiest, sequences);
            near = near.times_ratio(busiest, sequences);
        }
        far * context + near * near_context
    }

    pub(super) fn slowed(&self, factor: f64) -> Self {
        let mut terms = *self.terms;
        let mut shape = *self.shape;
        // The delays before the first token are outside the engine, so they stay.
        let in_the_engine = [
            &mut terms.step,
            &mut terms.per_sequence,
            &mut terms.per_context_token,
            &mut terms.weights,
            &mut terms.compute_per_token,
            &mut terms.per_prefill_step,
            &mut terms.per_prompt,
            &mut terms.per_prefill_token,
            &mut terms.per_prefill_pair,
        ];
        for time in in_the_engine.into_iter().chain(shape.times_mut()) {
            *time = FineTime::from_secs_f64(time.secs() * factor);
        }
        Self::new(terms, shape, self.footprint, self.kv_tokens)
    }

    pub(super) fn new(
        terms: StepTerms,
        shape: StepShape,
        footprint: Footprint,
        kv_tokens: u64,
    ) -> Self {
        let cost = Self::untabulated(terms, shape, footprint, kv_tokens);
        let decode_steps = (0..TABULATED_SEQUENCES)
            .map(|decoding| cost.decode_time(decoding))
            .collect();
        Self {
            decode_steps,
            ..cost
        }
    }

    /// The same as `new`, but quicker to make and slower to ask.
    pub(super) fn untabulated(
        mut terms: StepTerms,
        shape: StepShape,
        footprint: Footprint,
        kv_tokens: u64,
    ) -> Self {
        terms.step = terms.step.max(Time::NANOSECOND.into());
        let slopes = [terms.per_context_token, shape.per_near_token];
        Self {
            kv_tokens,
            footprint,
            slopes: slopes.map(|slope| divided(slope, shape.tokens_per_step)),
            terms: Arc::new(terms),
            shape: Arc::new(shape),
            decode_steps: Arc::default(),
        }
    }

    /// Parts of the replica that each serve requests of their own.
    pub fn lanes(&self) -> u64 {
        self.shape.lanes.count().into()
    }

    pub fn terms(&self) -> &StepTerms {
        &self.terms
    }

    #[inline(always)]
    pub fn step(&self, load: &StepLoad) -> FineTime {
        let rest = if load.prefill_tokens == 0 {
            self.decode_time(load.decoding)
        } else {
            self.mixed_time(load)
        };
        rest + self.context_time(load.decoding, load.context, load.near_context)
    }

    /// For one token of each sequence, without the context.
    #[inline(always)]
    fn decode_time(&self, decoding: u64) -> FineTime {
        match self.decode_steps.get(decoding as usize) {
            Some(time) => *time,
            None => divided(self.whole_decode_step(decoding), self.shape.tokens_per_step),
        }
    }

    fn whole_decode_step(&self, decoding: u64) -> FineTime {
        self.whole_step(
            &StepLoad {
                decoding,
                ..StepLoad::default()
            },
            0.0,
        )
    }

    /// The prompts that start together, those of `load` among them.
    fn gathered(&self, load: &StepLoad) -> f64 {
        if self.shape.gathering_steps == 0.0 || !load.has_prompts() {
            return 0.0;
        }
        let tokens = self.shape.gathering_steps * self.shape.tokens_per_step * load.decoding as f64;
        (1.0 + tokens / TYPICAL_ANSWER_TOKENS).min(self.shape.lanes.ranks.into())
    }

    /// Without the context. Prompts that are gathered pay only their share of their common step.
    fn mixed_time(&self, load: &StepLoad) -> FineTime {
        let gathered = self.gathered(load);
        let whole = self.whole_step(load, gathered);
        let sharers = (gathered / load.prompts.max(1) as f64).max(1.0);
        if load.decoding == 0 || (sharers == 1.0 && self.shape.tokens_per_step == 1.0) {
            return whole;
        }
        let prompts = whole - self.whole_decode_step(load.decoding);
        divided(prompts, sharers) + self.decode_time(load.decoding)
    }

    /// A step as the engine really runs it, without the context.
    fn whole_step(&self, load: &StepLoad, gathered: f64) -> FineTime {
        let (terms, shape) = (&*self.terms, &*self.shape);
        let tokens_of = |load: &StepLoad| {
            (load.decoding * shape.verified_tokens).saturating_add(load.prefill_tokens)
        };
        let lane = load.on_busiest(shape.lanes.count(), gathered);
        let routed = tokens_of(&load.on_busiest(shape.lanes.stages, gathered));
        let mut kernels = terms.step + self.matmul_time(tokens_of(&lane), routed);
        if let Some(experts) = &shape.experts {
            kernels += experts.time(routed);
        }
        if let Some(adapters) = &shape.adapters {
            kernels += adapters.time(lane.decoding + lane.prompts, tokens_of(&lane));
        }
        let mut around = terms.per_sequence * lane.decoding;
        if load.prefill_tokens > 0 {
            around += terms.per_prefill_step + terms.per_prompt * lane.prompts;
            kernels += terms.per_prefill_token * lane.prefill_tokens
                + terms.per_prefill_pair * lane.prefill_pairs
                + shape.per_near_pair * lane.near_pairs;
        }
        if shape.launching > FineTime::ZERO && load.has_prompts() {
            kernels = FineTime::from_secs_f64(overlapped(shape.launching.secs(), kernels.secs()));
        }
        kernels + around
    }

    /// `routed` counts the tokens that share the experts.
    #[inline]
    fn matmul_time(&self, tokens: u64, routed: u64) -> FineTime {
        let compute = self.terms.compute_per_token * tokens;
        if self.terms.weights == FineTime::ZERO {
            return compute;
        }
        let unread = self
            .shape
            .routing
            .map_or(0.0, |routing| routing.unread(routed));
        let reading = self.terms.weights.secs() * (1.0 - unread);
        FineTime::from_secs_f64(overlapped(reading, compute.secs()))
    }

    /// Added to a request's TTFT and latency; `load` is that of the step that ended its prompt.
    #[inline]
    pub fn first_token_delay(&self, prompt_tokens: u64, load: &StepLoad) -> FineTime {
        let terms = &self.terms;
        let mut delay = terms.first_token + terms.first_token_per_prompt_token * prompt_tokens;
        let mut varying = 0.0;
        if terms.first_token_jitter > FineTime::ZERO {
            varying +=
                terms.first_token_jitter.secs() * unit_exponential(prompt_tokens, load.context);
        }
        if load.decoding > 0 {
            let gathered = self.gathered(load);
            let tokens_per_step = self.shape.tokens_per_step;
            // A busy engine has already formed its next step when a request comes.
            let mut missed = terms.first_token_steps;
            if gathered > 0.0 {
                missed += self.gathering_wait(load);
            }
            if missed > 0.0 {
                varying += self.step(&load.without_prompts()).secs() * tokens_per_step * missed;
            }
            // The request waits for all of its step, of which the others were charged only a share.
            if gathered > 0.0 || tokens_per_step > 1.0 {
                let context = self.context_time(load.decoding, load.context, load.near_context);
                delay += self.whole_step(load, gathered) - self.mixed_time(load);
                varying += context.secs() * (tokens_per_step - 1.0);
            }
        }
        delay + FineTime::from_secs_f64(varying)
    }

    /// In steps: half of the time until every rank has a prompt, or until the engine gives up.
    fn gathering_wait(&self, load: &StepLoad) -> f64 {
        let ending = load.decoding as f64 * self.shape.tokens_per_step / TYPICAL_ANSWER_TOKENS;
        let until_full = f64::from(self.shape.lanes.ranks) / ending;
        self.shape.gathering_steps.min(until_full) / 2.0
    }
}

/// Exact where there is nothing to divide.
#[inline]
fn divided(time: FineTime, by: f64) -> FineTime {
    if by == 1.0 {
        time
    } else {
        FineTime::from_secs_f64(time.secs() / by)
    }
}

/// A draw with mean 1 that depends on its arguments alone, so that jumping and stepping get the
/// same one.
fn unit_exponential(prompt_tokens: u64, context: u64) -> f64 {
    // SplitMix64's finalizer.
    let mut bits = (prompt_tokens << 32 ^ context).wrapping_add(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    -((f64::from((bits >> 32) as u32) + 0.5) / 2f64.powi(32)).ln()
}

#[cfg(test)]
mod tests;
