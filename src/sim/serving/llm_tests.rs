//! The jumping engine against a plain stepper, which is the oracle for every feature of the engine.

use std::collections::{BTreeSet, VecDeque};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::study::Offload;

/// For each ticket that finished: its first token and its end.
type Times = std::collections::BTreeMap<u64, (FineTime, FineTime)>;

struct Case {
    cost: StepCost,
    limits: EngineLimits,
    timeout: Option<Time>,
    requests: Vec<Work>,
    prompts: Option<Arc<PrefixBlocks>>,
}

/// The cache as a list that is searched for every question.
struct PlainCache<'a> {
    case: &'a Case,
    /// Oldest first: each is a block's hash, if it has one, and its tokens.
    idle: Vec<(Option<u64>, u64)>,
    /// The hashes in host memory, oldest first.
    host: Vec<u64>,
    link_free: FineTime,
}

impl PlainCache<'_> {
    fn blocks(&self, work: &Work) -> Vec<(u64, u64)> {
        let Some(prompts) = &self.case.prompts else {
            return Vec::new();
        };
        let hashes = prompts.for_request(work.request as usize).iter();
        let starts = (0..work.input).step_by(prompts.tokens_per_block as usize);
        let sizes = starts.map(|start| u64::from(prompts.tokens_per_block.min(work.input - start)));
        hashes.copied().zip(sizes).collect()
    }

    fn held(&self, running: &[Plain]) -> BTreeSet<(u64, u64)> {
        running
            .iter()
            .flat_map(|sequence| self.blocks(&sequence.work))
            .collect()
    }

    fn named_tokens(&self, work: &Work) -> u64 {
        self.blocks(work).iter().map(|(_, tokens)| tokens).sum()
    }

    /// For each to get its next token.
    fn needed(&self, running: &[Plain]) -> u64 {
        let own = running
            .iter()
            .map(|sequence| sequence.length() + 1 - self.named_tokens(&sequence.work));
        own.chain(self.held(running).iter().map(|(_, tokens)| *tokens))
            .sum()
    }

    /// The tokens that need no prefill, and the wait for those in host memory.
    fn look_up(&mut self, work: &Work, running: &[Plain], now: FineTime) -> (u32, FineTime) {
        if self.case.prompts.is_none() {
            return (work.cached, FineTime::ZERO);
        }
        let (blocks, held) = (self.blocks(work), self.held(running));
        let leading = |has: &dyn Fn(u64, u64) -> bool| -> u64 {
            let known = blocks
                .iter()
                .take_while(|(hash, tokens)| has(*hash, *tokens));
            known.map(|(_, tokens)| tokens).sum()
        };
        let on_gpu = leading(&|hash, tokens| {
            held.contains(&(hash, tokens)) || self.idle.contains(&(Some(hash), tokens))
        });
        let in_host = leading(&|hash, _| self.host.contains(&hash));
        self.idle
            .retain(|(hash, tokens)| !hash.is_some_and(|hash| blocks.contains(&(hash, *tokens))));
        let Some(offload) = self.case.limits.offload else {
            return (on_gpu as u32, FineTime::ZERO);
        };
        self.host
            .retain(|hash| blocks.iter().all(|(own, _)| own != hash));
        self.host.extend(blocks.iter().rev().map(|(hash, _)| hash));
        let capacity = (offload.tokens / BLOCK_TOKENS as u64) as usize;
        self.host.drain(..self.host.len().saturating_sub(capacity));
        if in_host <= on_gpu {
            return (on_gpu as u32, FineTime::ZERO);
        }
        self.link_free = self.link_free.max(now) + offload.per_token * (in_host - on_gpu);
        (in_host as u32, self.link_free - now)
    }

    fn release(&mut self, work: &Work, computed: u64, others: &[Plain]) {
        self.idle
            .push((None, computed.saturating_sub(self.named_tokens(work))));
        let held = self.held(others);
        let mut end = self.named_tokens(work);
        for (hash, tokens) in self.blocks(work).into_iter().rev() {
            if end <= computed && !held.contains(&(hash, tokens)) {
                self.idle.push((Some(hash), tokens));
            }
            end -= tokens;
        }
    }

    fn trim(&mut self, running: &[Plain]) {
        let room = self.case.cost.kv_tokens - self.needed(running);
        while self.idle.iter().map(|(_, tokens)| tokens).sum::<u64>() > room {
            match &mut self.idle[0] {
                (None, tokens @ 1..) => *tokens -= 1,
                _ => _ = self.idle.remove(0),
            }
        }
    }
}

const BLOCK_TOKENS: u32 = 16;

#[derive(Clone, Copy)]
struct Plain {
    work: Work,
    generated: u32,
    prefilled: u32,
    decoding: bool,
    first_token: Option<FineTime>,
    /// What the client sees on top of every token's time.
    delay: FineTime,
}

impl Plain {
    fn length(&self) -> u64 {
        u64::from(self.work.input + self.generated)
    }
}

/// One step at a time, with no state but lists.
fn by_stepping(case: &Case) -> Times {
    let fits = |work: &&Work| u64::from(work.input + work.output) <= case.cost.kv_tokens;
    let fresh = |work: &Work| Plain {
        work: *work,
        generated: 0,
        prefilled: 0,
        decoding: false,
        first_token: None,
        delay: FineTime::ZERO,
    };
    let mut coming: VecDeque<Plain> = case.requests.iter().filter(fits).map(fresh).collect();
    // Each with whether its work has begun.
    let mut waiting = VecDeque::<(Plain, bool)>::new();
    let mut running = Vec::<Plain>::new();
    let mut now = FineTime::ZERO;
    let mut times = Times::new();
    let mut cache = PlainCache {
        case,
        idle: Vec::new(),
        host: Vec::new(),
        link_free: FineTime::ZERO,
    };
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
        while cache.needed(&running) > case.cost.kv_tokens {
            let newest = running.pop().unwrap();
            let computed = if newest.decoding {
                newest.length()
            } else {
                newest.prefilled.into()
            };
            cache.release(&newest.work, computed, &running);
            waiting.push_front((
                Plain {
                    decoding: false,
                    ..newest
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
                let fits = |next: &Plain| {
                    cache.needed(&[&running[..], &[*next]].concat()) <= case.cost.kv_tokens
                };
                let Some((next, _)) = waiting.pop_front_if(|(next, _)| may_admit && fits(next))
                else {
                    break;
                };
                let (cached, delay) = cache.look_up(&next.work, &running, now);
                running.push(Plain {
                    prefilled: cached.min(next.work.input - 1),
                    delay: next.delay + delay,
                    ..next
                });
                cache.trim(&running);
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
        cache.trim(&running);
        now += case.cost.step(&load);
        for sequence in &mut running {
            sequence.decoding |= u64::from(sequence.prefilled) == sequence.length();
            sequence.generated += u32::from(sequence.decoding);
            if sequence.decoding && sequence.first_token.is_none() {
                sequence.delay += case
                    .cost
                    .first_token_delay(sequence.work.input.into(), &load);
                sequence.first_token = Some(now + sequence.delay);
            }
        }
        while let Some(place) = running
            .iter()
            .position(|sequence| sequence.generated == sequence.work.output)
        {
            let done = running.remove(place);
            times.insert(
                done.work.ticket,
                (done.first_token.unwrap(), now + done.delay),
            );
            cache.release(&done.work, done.length(), &running);
        }
    }
}

/// Each prompt follows one of a few paths for some blocks, and then goes its own way.
fn with_prefixes(case: Case, paths: &[(u64, u32)], host_tokens: Option<u64>) -> Case {
    let (mut hashes, mut ends) = (Vec::new(), Vec::new());
    for (work, (path, common)) in case.requests.iter().zip(paths.iter().cycle()) {
        let hash = |block: u32| match block {
            0 => path % 2,
            block if block < *common => u64::from(block) << 8 | path,
            block => (work.ticket + 1) << 16 | u64::from(block),
        };
        hashes.extend((0..work.input.div_ceil(BLOCK_TOKENS)).map(hash));
        ends.push(hashes.len());
    }
    let offload = host_tokens.map(|tokens| Offload {
        tokens,
        per_token: micros(7),
    });
    Case {
        prompts: Some(Arc::new(PrefixBlocks::new(BLOCK_TOKENS, hashes, ends))),
        limits: EngineLimits {
            offload,
            ..case.limits
        },
        ..case
    }
}

fn by_jumping(case: &Case) -> (Times, u64) {
    let mut engine = LlmEngine::new(case.cost.clone(), case.limits, case.prompts.clone());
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
                request: ticket as u32,
                arrival,
                input,
                output,
                cached,
            }
        });
    let limits = EngineLimits {
        max_sequences: limits.0,
        max_batch_tokens: limits.1,
        offload: None,
    };
    Case {
        cost,
        limits,
        timeout: None,
        requests: requests.collect(),
        prompts: None,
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
    #![proptest_config(ProptestConfig { cases: 800, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn jumping_equals_stepping_request_by_request(
        // Whole milliseconds make arrivals fall on the ends of steps.
        terms in prop_oneof![Just((1000, 0, 0, 0)), (1..3000u64, 0..50u64, 0..200u64, 0..9000u64)],
        kv_tokens in prop_oneof![20..400u64, Just(100_000)],
        is_calibrated in any::<bool>(),
        limits in (1..12u32, 1..200u32),
        paths in proptest::option::of(proptest::collection::vec((0..4u64, 0..9u32), 1..20)),
        host_tokens in proptest::option::of(0..900u64),
        timeout in proptest::option::of(1..300u64),
        requests in proptest::collection::vec((0..40u64, 1..120u32, 1..80u32, prop_oneof![Just(0), 0..150u32]), 1..60),
    ) {
        let per_context_token = FineTime::from_secs_f64(terms.3 as f64 * 1.1e-9);
        let cost = StepCost::linear(micros(terms.0), micros(terms.1), micros(terms.2), per_context_token, kv_tokens);
        let cost = if is_calibrated { with_every_term(&cost) } else { cost };
        let case = Case { timeout: timeout.map(|most| Time::MILLISECOND * most), ..case(cost, limits, &requests) };
        let case = match paths {
            Some(paths) => with_prefixes(case, &paths, host_tokens),
            None => case,
        };
        prop_assert_eq!(by_jumping(&case).0, by_stepping(&case));
    }
}
