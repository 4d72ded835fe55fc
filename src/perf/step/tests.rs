use super::*;
use crate::perf::shape::{AdapterCost, Routing};

/// Costs for tests here and of the engine.
impl StepCost {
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

    fn dense(terms: StepTerms, kv_tokens: u64) -> Self {
        Self::new(terms, StepShape::default(), Footprint::PLAIN, kv_tokens)
    }

    pub fn with_window(&self, footprint: Footprint, per_near_token: FineTime) -> Self {
        let shape = StepShape {
            per_near_token,
            per_near_pair: per_near_token,
            ..*self.shape
        };
        Self::new(*self.terms, shape, footprint, self.kv_tokens)
    }

    /// Deals the work out to lanes, and speculates.
    pub fn with_lanes(&self, stages: u32, ranks: u32, tokens_per_step: f64) -> Self {
        let shape = StepShape {
            lanes: Lanes { stages, ranks },
            verified_tokens: tokens_per_step.ceil() as u64,
            tokens_per_step,
            launching: self.terms.step * 3,
            gathering_steps: 200.0 * f64::from(ranks - 1),
            ..*self.shape
        };
        Self::new(*self.terms, shape, self.footprint, self.kv_tokens)
    }
}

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

fn millis(cost: &StepCost, load: StepLoad) -> f64 {
    (cost.step(&load).secs() * 1e6).round() / 1e3
}

fn shaped(shape: StepShape) -> StepCost {
    let terms = StepTerms {
        step: time("10ms"),
        per_sequence: time("1ms"),
        per_context_token: time("1us"),
        per_prefill_token: time("100us"),
        ..StepTerms::default()
    };
    StepCost::new(terms, shape, Footprint::PLAIN, 1)
}

fn load(decoding: u64, prompts: u64) -> StepLoad {
    StepLoad {
        decoding,
        context: decoding * 1000,
        prompts,
        prefill_tokens: prompts * 1000,
        ..StepLoad::default()
    }
}

#[test]
fn step_waits_for_the_busiest_lane_and_a_lone_prompt_has_only_one() {
    let cost = shaped(StepShape {
        lanes: Lanes {
            stages: 1,
            ranks: 4,
        },
        ..StepShape::default()
    });
    assert_eq!(
        [1, 4, 5].map(|decoding| millis(&cost, load(decoding, 0))),
        [12.0, 12.0, 14.0]
    );
    assert_eq!(
        [1, 4, 8].map(|prompts| millis(&cost, load(0, prompts))),
        [110.0, 110.0, 210.0]
    );
}

#[test]
fn speculation_divides_decoding_but_a_prompt_waits_for_its_whole_step() {
    let cost = shaped(StepShape {
        tokens_per_step: 2.0,
        ..StepShape::default()
    });
    assert_eq!(
        [load(5, 0), load(0, 1), load(5, 1)].map(|load| millis(&cost, load)),
        [10.0, 110.0, 110.0]
    );
    let rest = cost.first_token_delay(1000, &load(5, 1));
    assert!((rest.secs() - 0.010).abs() < 1e-9);
}

#[test]
fn gathered_prompts_share_a_step_and_wait_for_each_other() {
    let cost = shaped(StepShape {
        lanes: Lanes {
            stages: 1,
            ranks: 4,
        },
        gathering_steps: 50.0,
        ..StepShape::default()
    });
    // A decode step is 60 ms. A request ends every ten, so four prompts take forty to gather.
    assert_eq!(millis(&cost, load(100, 1)), 60.0 + 100.0 / 4.0);
    let wait = cost.first_token_delay(1000, &load(100, 1));
    assert!((wait.secs() - (20.0 * 0.060 + 0.075)).abs() < 1e-9);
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
