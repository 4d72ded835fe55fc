//! The time of one step of an LLM engine.
//!
//! It is exactly linear in the context, and in the part of it within a window, which is what lets a replica jump over decode steps.

use std::sync::Arc;

use super::footprint::Footprint;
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

    fn without_prompts(&self) -> Self {
        Self {
            decoding: self.decoding,
            context: self.context,
            near_context: self.near_context,
            ..Self::default()
        }
    }
}

/// The coefficients of a step, named as in a `[[timing]]` table.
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
    /// Reading all weights once. It overlaps with `compute_per_token`: see `matmul_time`.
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

/// How the weights of a mixture of experts are spread.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Routing {
    /// The share of the weights that belongs to routed experts.
    pub expert_share: f64,
    /// The share of those that one token uses.
    pub active_share: f64,
}

/// Low-rank adapters, which requests are taken to choose evenly and independently.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct AdapterCost {
    pub count: u32,
    pub per_step: FineTime,
    /// For each adapter that the step uses.
    pub reading: FineTime,
    pub per_token: FineTime,
}

impl AdapterCost {
    fn time(&self, load: &StepLoad) -> FineTime {
        let count = f64::from(self.count);
        let used = count * (1.0 - (1.0 - 1.0 / count).powf((load.decoding + load.prompts) as f64));
        let reading = FineTime::from_secs_f64(self.reading.secs() * used);
        self.per_step + reading + self.per_token * (load.decoding + load.prefill_tokens)
    }
}

/// What shapes a step beside the terms that a timing gives.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct StepShape {
    pub routing: Option<Routing>,
    pub per_near_token: FineTime,
    pub per_near_pair: FineTime,
    pub adapters: Option<AdapterCost>,
}

#[derive(Clone, derive_more::Debug, PartialEq)]
pub(crate) struct StepCost {
    /// Tokens that are in every layer.
    pub kv_tokens: u64,
    pub footprint: Footprint,
    terms: Arc<StepTerms>,
    /// `matmul_time` for the commonest numbers of tokens.
    #[debug(skip)]
    matmuls: Arc<[FineTime]>,
    shape: StepShape,
}

const TABULATED_TOKENS: u64 = 257;

/// Reading the weights overlaps with multiplying by them, but not perfectly: where both take as
/// long, a step takes a quarter more than either.
#[inline]
fn matmul_time(terms: &StepTerms, routing: Option<Routing>, tokens: u64) -> FineTime {
    let compute = terms.compute_per_token * tokens;
    if terms.weights == FineTime::ZERO {
        return compute;
    }
    // Tokens are taken to choose experts evenly and independently.
    let unread = routing.map_or(0.0, |routing| {
        routing.expert_share * (1.0 - routing.active_share).powf(tokens as f64)
    });
    let reading = terms.weights.secs() * (1.0 - unread);
    FineTime::from_secs_f64((reading.powi(3) + compute.secs().powi(3)).cbrt())
}

impl StepCost {
    #[cfg(test)]
    pub fn linear(
        step: FineTime,
        per_prefill_token: FineTime,
        per_sequence: FineTime,
        per_context_token: FineTime,
        kv_tokens: u64,
    ) -> Self {
        let terms = StepTerms {
            step,
            per_prefill_token,
            per_sequence,
            per_context_token,
            ..StepTerms::default()
        };
        Self::dense(terms, kv_tokens)
    }

    #[cfg(test)]
    pub fn with_window(&self, footprint: Footprint, per_near_token: FineTime) -> Self {
        let shape = StepShape {
            per_near_token,
            per_near_pair: per_near_token,
            ..self.shape
        };
        Self::new(*self.terms, shape, footprint, self.kv_tokens)
    }

    /// For a model without experts.
    pub fn dense(terms: StepTerms, kv_tokens: u64) -> Self {
        Self::new(terms, StepShape::default(), Footprint::PLAIN, kv_tokens)
    }

    pub fn with_terms(&self, terms: StepTerms) -> Self {
        Self::new(terms, self.shape, self.footprint, self.kv_tokens)
    }

    /// In the form of a timing, which has one rate for all of the context.
    pub fn as_timing(&self) -> Self {
        let mut terms = *self.terms;
        let mut shape = self.shape;
        terms.per_context_token += std::mem::take(&mut shape.per_near_token);
        terms.per_prefill_pair += std::mem::take(&mut shape.per_near_pair);
        Self::new(terms, shape, self.footprint, self.kv_tokens)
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
        self.terms.per_context_token * decoding + self.shape.per_near_token * near
    }

    pub(super) fn slowed(&self, factor: f64) -> Self {
        let mut terms = *self.terms;
        let mut shape = self.shape;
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
            &mut shape.per_near_token,
            &mut shape.per_near_pair,
        ];
        let adapters = shape
            .adapters
            .iter_mut()
            .flat_map(|cost| [&mut cost.per_step, &mut cost.reading, &mut cost.per_token]);
        for time in in_the_engine.into_iter().chain(adapters) {
            *time = FineTime::from_secs_f64(time.secs() * factor);
        }
        Self::new(terms, shape, self.footprint, self.kv_tokens)
    }

    pub(super) fn new(
        mut terms: StepTerms,
        shape: StepShape,
        footprint: Footprint,
        kv_tokens: u64,
    ) -> Self {
        terms.step = terms.step.max(Time::NANOSECOND.into());
        let tabulated = if terms.weights == FineTime::ZERO {
            0
        } else {
            TABULATED_TOKENS
        };
        let matmuls = (0..tabulated)
            .map(|tokens| matmul_time(&terms, shape.routing, tokens))
            .collect();
        Self {
            kv_tokens,
            footprint,
            terms: Arc::new(terms),
            matmuls,
            shape,
        }
    }

    pub fn terms(&self) -> &StepTerms {
        &self.terms
    }

    #[inline(always)]
    pub fn step(&self, load: &StepLoad) -> FineTime {
        let terms = &self.terms;
        let mut time = terms.step
            + terms.per_sequence * load.decoding
            + self.growth(load.context, load.near_context);
        if load.prefill_tokens > 0 {
            time += terms.per_prefill_step + terms.per_prompt * load.prompts;
            time += terms.per_prefill_token * load.prefill_tokens
                + terms.per_prefill_pair * load.prefill_pairs
                + self.shape.per_near_pair * load.near_pairs;
        }
        if let Some(adapters) = &self.shape.adapters {
            time += adapters.time(load);
        }
        let tokens = load.decoding.saturating_add(load.prefill_tokens);
        time + match self.matmuls.get(tokens as usize) {
            Some(time) => *time,
            None => matmul_time(terms, self.shape.routing, tokens),
        }
    }

    /// Added to a request's TTFT and latency; `load` is that of the step that ended its prompt.
    #[inline]
    pub fn first_token_delay(&self, prompt_tokens: u64, load: &StepLoad) -> FineTime {
        let terms = &self.terms;
        let delay = terms.first_token + terms.first_token_per_prompt_token * prompt_tokens;
        if terms.first_token_steps == 0.0 && terms.first_token_jitter == FineTime::ZERO {
            return delay;
        }
        let jitter =
            terms.first_token_jitter.secs() * unit_exponential(prompt_tokens, load.context);
        // A busy engine has already formed its next step when a request comes.
        let missed = if load.decoding > 0 {
            self.step(&load.without_prompts()).secs() * terms.first_token_steps
        } else {
            0.0
        };
        delay + FineTime::from_secs_f64(missed + jitter)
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
mod tests {
    use super::*;

    fn time(text: &str) -> FineTime {
        text.parse().unwrap()
    }

    fn with_experts(terms: StepTerms, expert_share: f64, active_share: f64) -> StepCost {
        let shape = StepShape {
            routing: Some(Routing {
                expert_share,
                active_share,
            }),
            ..StepShape::default()
        };
        StepCost::new(terms, shape, Footprint::PLAIN, 1)
    }

    #[test]
    fn step_reads_each_adapter_that_it_uses_once() {
        let adapters = AdapterCost {
            count: 2,
            per_step: time("1ms"),
            reading: time("4ms"),
            per_token: time("10us"),
        };
        let shape = StepShape {
            adapters: Some(adapters),
            ..StepShape::default()
        };
        let cost = StepCost::new(StepTerms::default(), shape, Footprint::PLAIN, 1);
        let millis = |decoding| {
            (cost
                .step(&StepLoad {
                    decoding,
                    ..StepLoad::default()
                })
                .secs()
                * 1e5)
                .round()
                / 100.0
        };
        assert_eq!([1, 2, 100].map(millis), [5.01, 7.02, 10.0]);
    }

    #[test]
    fn linear_step_is_the_sum_of_its_terms_and_adds_no_delay() {
        let cost = StepCost::linear(time("6ms"), time("28us"), time("20us"), time("45ns"), 1);
        let load = StepLoad {
            decoding: 10,
            context: 2000,
            prefill_tokens: 100,
            prompts: 1,
            prefill_pairs: 5000,
            ..StepLoad::default()
        };
        assert_eq!(cost.step(&load), time("6ms 2800us 200us 90us"));
        assert_eq!(cost.first_token_delay(100, &load), FineTime::ZERO);
    }

    #[test]
    fn step_grows_exactly_with_the_context_whatever_its_other_terms() {
        let terms = StepTerms {
            weights: time("5.1ms"),
            compute_per_token: time("21.7us"),
            per_context_token: time("43.21ns"),
            ..Default::default()
        };
        let cost = with_experts(terms, 0.9, 0.1);
        for decoding in [1, 7, 256, 257, 5000] {
            let step = |context| {
                cost.step(&StepLoad {
                    decoding,
                    context,
                    ..Default::default()
                })
            };
            assert_eq!(
                step(1_000_003),
                step(3) + terms.per_context_token * 1_000_000
            );
        }
    }

    #[test]
    fn first_token_misses_a_decode_step_only_on_a_busy_engine() {
        let terms = StepTerms {
            step: time("8ms"),
            per_prefill_token: time("1ms"),
            first_token_steps: 0.5,
            ..Default::default()
        };
        let delay = |decoding| {
            let load = StepLoad {
                decoding,
                prefill_tokens: 100,
                ..Default::default()
            };
            StepCost::dense(terms, 1).first_token_delay(100, &load)
        };
        assert_eq!([delay(0), delay(3)], [FineTime::ZERO, time("4ms")]);
    }

    #[test]
    fn step_is_never_free() {
        let free = FineTime::ZERO;
        assert!(StepCost::linear(free, free, free, free, 1).step(&StepLoad::default()) > free);
    }

    #[test]
    fn more_tokens_read_more_experts_until_compute_takes_over() {
        let terms = StepTerms {
            step: time("1ms"),
            weights: time("16ms"),
            compute_per_token: time("10us"),
            ..Default::default()
        };
        let cost = with_experts(terms, 0.5, 0.25);
        let millis = [1, 2, 100, 2000].map(|decoding| {
            cost.step(&StepLoad {
                decoding,
                ..Default::default()
            })
        });
        // Of the experts' 8 ms, one token reads 1/4 and two read 7/16. The cube root of 16³ + 20³
        // is 22.955.
        for (step, expected) in millis.into_iter().zip([11.0, 12.5, 17.001, 23.955]) {
            assert!((step.secs() * 1e3 - expected).abs() < 1e-3);
        }
    }
}
