//! The jumping engine against a plain stepper, which is the oracle for every feature of the engine.

use std::collections::VecDeque;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// For each ticket that finished: its first token and its end.
type Times = std::collections::BTreeMap<u64, (FineTime, FineTime)>;

struct Case {
    cost: StepCost,
    limits: EngineLimits,
    timeout: Option<Time>,
    requests: Vec<Work>,
}

#[derive(Clone, Copy)]
struct Plain {
    work: Work,
    generated: u32,
    prefilled: u32,
    decoding: bool,
    /// With the delay that the client sees on every token.
    first_token: Option<(FineTime, FineTime)>,
}

impl Plain {
    fn length(&self) -> u64 {
        u64::from(self.work.input + self.generated)
    }
}

/// One step at a time, with no state but two lists.
fn by_stepping(case: &Case) -> Times {
    let fits = |work: &&Work| u64::from(work.input + work.output) <= case.cost.kv_tokens;
    let fresh = |work: &Work| Plain {
        work: *work,
        generated: 0,
        prefilled: 0,
        decoding: false,
        first_token: None,
    };
    let mut coming: VecDeque<Plain> = case.requests.iter().filter(fits).map(fresh).collect();
    // Each with whether its work has begun.
    let mut waiting = VecDeque::<(Plain, bool)>::new();
    let mut running = Vec::<Plain>::new();
    let mut now = FineTime::ZERO;
    let mut times = Times::new();
    loop {
        while let Some(next) = coming.pop_front_if(|next| FineTime::from(next.work.arrival) <= now)
        {
            waiting.push_back((next, false));
        }
        let patient = |work: &Work| {
            case.timeout
                .is_none_or(|most| now < (work.arrival + most).into())
        };
        waiting.retain(|(next, begun)| *begun || patient(&next.work));
        if waiting.is_empty() && running.is_empty() {
            let Some(next) = coming.front() else {
                return times;
            };
            now = next.work.arrival.into();
            continue;
        }
        let needed = |running: &[Plain]| {
            running
                .iter()
                .map(|sequence| sequence.length() + 1)
                .sum::<u64>()
        };
        while needed(&running) > case.cost.kv_tokens {
            waiting.push_front((
                Plain {
                    decoding: false,
                    ..running.pop().unwrap()
                },
                true,
            ));
        }
        let mut load = StepLoad::default();
        for sequence in running.iter().filter(|sequence| sequence.decoding) {
            load.decoding += 1;
            load.context += sequence.length();
        }
        for index in 0.. {
            let budget =
                u64::from(case.limits.max_batch_tokens) - load.decoding - load.prefill_tokens;
            if index == running.len() {
                let may_admit = budget > 0 && index < case.limits.max_sequences as usize;
                let room = case.cost.kv_tokens - needed(&running);
                let Some((next, _)) =
                    waiting.pop_front_if(|(next, _)| may_admit && next.length() < room)
                else {
                    break;
                };
                running.push(Plain {
                    prefilled: next.work.cached.min(next.work.input - 1),
                    ..next
                });
            }
            let sequence = &mut running[index];
            if !sequence.decoding {
                let chunk = budget.min(sequence.length() - u64::from(sequence.prefilled));
                load.prompts += u64::from(chunk > 0);
                load.prefill_tokens += chunk;
                load.prefill_pairs += chunk * (u64::from(sequence.prefilled) + chunk / 2);
                sequence.prefilled += chunk as u32;
            }
        }
        now += case.cost.step(&load);
        running.retain_mut(|sequence| {
            sequence.decoding |= u64::from(sequence.prefilled) == sequence.length();
            if sequence.decoding {
                sequence.generated += 1;
                let delay = case
                    .cost
                    .first_token_delay(sequence.work.input.into(), &load);
                let (first_token, delay) = *sequence.first_token.get_or_insert((now, delay));
                if sequence.generated == sequence.work.output {
                    times.insert(sequence.work.ticket, (first_token + delay, now + delay));
                }
            }
            sequence.generated < sequence.work.output
        });
    }
}

fn by_jumping(case: &Case) -> (Times, u64) {
    let mut engine = LlmEngine::new(case.cost.clone(), case.limits);
    let mut times = Times::new();
    let arrivals = case.requests.iter().map(|work| (work.arrival, true, work));
    let deadlines = case
        .requests
        .iter()
        .filter_map(|work| Some((work.arrival + case.timeout?, false, work)));
    let mut events: Vec<_> = arrivals.chain(deadlines).collect();
    events.sort_by_key(|(time, arrives, _)| (*time, *arrives));
    let mut record = |done: Finished| {
        assert!(
            times
                .insert(done.work.ticket, (done.first_token, done.end))
                .is_none()
        )
    };
    for (time, arrives, work) in events {
        engine.advance(time.into(), &Clock::REAL, &mut record);
        if !arrives {
            engine.withdraw(time.into(), work.ticket);
        } else if engine.can_hold(work) {
            engine.enqueue(time.into(), *work);
        }
    }
    engine.advance(FineTime::NEVER, &Clock::REAL, &mut record);
    assert_eq!(engine.unfinished(), 0);
    (times, engine.evictions())
}

fn micros(count: u64) -> FineTime {
    (Time::MICROSECOND * count).into()
}

/// Requests are (gap in milliseconds, input, output, cached).
fn case(cost: StepCost, limits: (u32, u32), requests: &[(u64, u32, u32, u32)]) -> Case {
    let mut arrival = Time::ZERO;
    let requests = (0..)
        .zip(requests)
        .map(|(ticket, &(gap, input, output, cached))| {
            arrival += Time::MILLISECOND * gap;
            Work {
                ticket,
                request: 0,
                arrival,
                input,
                output,
                cached,
            }
        });
    let limits = EngineLimits {
        max_sequences: limits.0,
        max_batch_tokens: limits.1,
    };
    Case {
        cost,
        limits,
        timeout: None,
        requests: requests.collect(),
    }
}

fn millis(times: &Times) -> Vec<(f64, f64)> {
    times
        .values()
        .map(|(first, end)| (first.ceil().millis(), end.ceil().millis()))
        .collect()
}

#[test]
fn lone_request_takes_the_sum_of_its_steps() {
    let cost = StepCost::linear(micros(10_000), micros(100), micros(1_000), micros(10), 1000);
    // Two chunks of 10 + 5 ms; then contexts of 101 and 102 cost 12.01 and 12.02 ms.
    assert_eq!(
        millis(&by_jumping(&case(cost, (8, 50), &[(0, 100, 3, 0)])).0),
        [(30.0, 54.03)]
    );
}

#[test]
fn request_that_arrives_during_a_step_waits_for_the_next() {
    let cost = StepCost::linear(micros(10_000), micros(0), micros(0), micros(0), 1000);
    let times = by_jumping(&case(
        cost,
        (8, 50),
        &[(0, 1, 10, 0), (25, 1, 1, 0), (25, 1, 1, 0)],
    ))
    .0;
    assert_eq!(millis(&times), [(10.0, 100.0), (40.0, 40.0), (60.0, 60.0)]);
}

#[test]
fn evicted_sequence_is_recomputed() {
    let cost = StepCost::linear(micros(10_000), micros(1_000), micros(0), micros(0), 12);
    // Both prompts take 18 ms, and a step later the cache is full. The first ends alone, two steps
    // on. The second then recomputes 6 tokens in 16 ms, which yields its third, and needs one step
    // more.
    let (times, evictions) = by_jumping(&case(cost, (8, 50), &[(0, 4, 4, 0), (0, 4, 4, 0)]));
    assert_eq!(
        (millis(&times), evictions),
        (vec![(18.0, 48.0), (18.0, 74.0)], 1)
    );
}

fn with_every_term(linear: &StepCost) -> StepCost {
    linear.with_terms(crate::perf::StepTerms {
        per_prefill_step: micros(300),
        per_prompt: micros(70),
        per_prefill_pair: FineTime::from_secs_f64(0.37e-6),
        weights: micros(900),
        compute_per_token: micros(21),
        first_token: micros(2000),
        first_token_per_prompt_token: micros(3),
        first_token_jitter: micros(1500),
        first_token_steps: 0.4,
        ..*linear.terms()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn jumping_equals_stepping_request_by_request(
        // Whole milliseconds make arrivals fall on the ends of steps.
        terms in prop_oneof![Just((1000, 0, 0, 0)), (1..3000u64, 0..50u64, 0..200u64, 0..9000u64)],
        kv_tokens in prop_oneof![20..400u64, Just(100_000)],
        is_calibrated in any::<bool>(),
        limits in (1..12u32, 1..200u32),
        timeout in proptest::option::of(1..300u64),
        requests in proptest::collection::vec((0..40u64, 1..120u32, 1..80u32, prop_oneof![Just(0), 0..150u32]), 1..60),
    ) {
        let per_context_token = FineTime::from_secs_f64(terms.3 as f64 * 1.1e-9);
        let cost = StepCost::linear(micros(terms.0), micros(terms.1), micros(terms.2), per_context_token, kv_tokens);
        let cost = if is_calibrated { with_every_term(&cost) } else { cost };
        let case = Case { timeout: timeout.map(|most| Time::MILLISECOND * most), ..case(cost, limits, &requests) };
        prop_assert_eq!(by_jumping(&case).0, by_stepping(&case));
    }
}
