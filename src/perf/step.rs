//! The time of one step of an LLM engine.
//!
//! It is exactly linear in the context, which is what lets a replica jump over decode steps.

use std::sync::Arc;

use crate::units::{FineTime, Time};

/// What is in one step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct StepLoad {
    pub decoding: u64,
    /// Summed over the decoding sequences.
    pub context: u64,
    pub prefill_tokens: u64,
    /// Those that the prefill tokens belong to.
    pub prompts: u64,
    /// Summed over prompt chunks: chunk x (tokens before it + chunk / 2).
    pub prefill_pairs: u64,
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

#[derive(Clone, derive_more::Debug, PartialEq)]
pub(crate) struct StepCost {
    pub kv_tokens: u64,
    pub per_context_token: FineTime,
    terms: Arc<StepTerms>,
    /// `matmul_time` for the commonest numbers of tokens.
    #[debug(skip)]
    matmuls: Arc<[FineTime]>,
    routing: Option<Routing>,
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
        Self::new(terms, None, kv_tokens)
    }

    /// For a model without experts.
    pub fn dense(terms: StepTerms, kv_tokens: u64) -> Self {
        Self::new(terms, None, kv_tokens)
    }

    pub fn with_terms(&self, terms: StepTerms) -> Self {
        Self::new(terms, self.routing, self.kv_tokens)
    }

    pub(super) fn slowed(&self, factor: f64) -> Self {
        let mut terms = *self.terms;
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
        for time in in_the_engine {
            *time = FineTime::from_secs_f64(time.secs() * factor);
        }
        self.with_terms(terms)
    }

    pub(super) fn new(mut terms: StepTerms, routing: Option<Routing>, kv_tokens: u64) -> Self {
        terms.step = terms.step.max(Time::NANOSECOND.into());
        let tabulated = if terms.weights == FineTime::ZERO {
            0
        } else {
            TABULATED_TOKENS
        };
        let matmuls = (0..tabulated)
            .map(|tokens| matmul_time(&terms, routing, tokens))
            .collect();
        Self {
            kv_tokens,
            per_context_token: terms.per_context_token,
            terms: Arc::new(terms),
            matmuls,
            routing,
        }
    }

    pub fn terms(&self) -> &StepTerms {
        &self.terms
    }

    #[inline(always)]
    pub fn step(&self, load: &StepLoad) -> FineTime {
        let terms = &self.terms;
        let mut time =
            terms.step + terms.per_sequence * load.decoding + self.per_context_token * load.context;
        if load.prefill_tokens > 0 {
            time += terms.per_prefill_step + terms.per_prompt * load.prompts;
            time += terms.per_prefill_token * load.prefill_tokens
                + terms.per_prefill_pair * load.prefill_pairs;
        }
        let tokens = load.decoding.saturating_add(load.prefill_tokens);
        time + match self.matmuls.get(tokens as usize) {
            Some(time) => *time,
            None => matmul_time(terms, self.routing, tokens),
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
        let decode = StepLoad {
            decoding: load.decoding,
            context: load.context,
            ..StepLoad::default()
        };
        let missed = if load.decoding > 0 {
            self.step(&decode).secs() * terms.first_token_steps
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

    #[test]
    fn linear_step_is_the_sum_of_its_terms_and_adds_no_delay() {
        let cost = StepCost::linear(time("6ms"), time("28us"), time("20us"), time("45ns"), 1);
        let load = StepLoad {
            decoding: 10,
            context: 2000,
            prefill_tokens: 100,
            prompts: 1,
            prefill_pairs: 5000,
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
        let cost = StepCost::new(
            terms,
            Some(Routing {
                expert_share: 0.9,
                active_share: 0.1,
            }),
            1,
        );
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
        let cost = StepCost::new(
            terms,
            Some(Routing {
                expert_share: 0.5,
                active_share: 0.25,
            }),
            1,
        );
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
