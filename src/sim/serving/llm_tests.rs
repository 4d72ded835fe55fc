//! The jumping engine against a plain stepper, which is the oracle for every feature of the engine.

use std::collections::{BTreeSet, VecDeque};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::perf::Footprint;
use crate::study::Offload;
use crate::trace::PrefixBlocks;
use std::sync::Arc;

/// For each ticket that finished: its first token and its end.
type Times = std::collections::BTreeMap<u64, (FineTime, FineTime)>;

struct Case {
    cost: StepCost,
    limits: EngineLimits,
    /// For each, the most sequences that may run.
    tiers: Vec<u32>,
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
        self.room_for(running, |sequence| sequence.length() + 1)
    }

    fn has_room_for(&self, next: &Plain, running: &[Plain]) -> bool {
        let all = [running, &[*next]].concat();
        let room = match self.case.limits.admission {
            Admission::Reserved => self.room_for(&all, |sequence| sequence.work.tokens()),
            _ => self.needed(&all),
        };
        room <= self.case.cost.room()
    }

    fn room_for(&self, running: &[Plain], length: impl Fn(&Plain) -> u64) -> u64 {
        let Footprint {
            full,
            windowed,
            state,
            window,
        } = self.case.cost.footprint;
        let own = running.iter().map(|sequence| {
            let unnamed = length(sequence) - self.named_tokens(&sequence.work);
            full * unnamed + windowed * length(sequence).min(window.into()) + state
        });
        own.chain(self.held(running).iter().map(|(_, tokens)| full * tokens))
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
        let room =
            (self.case.cost.room() - self.needed(running)) / self.case.cost.footprint.token();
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
    let fits = |work: &&Work| {
        work.input + work.output <= case.limits.max_context
            && case.cost.sequences_held(work.tokens()) > 0
    };
    let order = |sequence: &Plain| (sequence.work.tier, sequence.work.ticket);
    let window = u64::from(case.cost.footprint.window);
    let fresh = |work: &Work| Plain {
        work: *work,
        generated: work.is_prefilled.into(),
        prefilled: 0,
        decoding: false,
        first_token: work.is_prefilled.then(|| work.arrival.into()),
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
        while cache.needed(&running) > case.cost.room() {
            let last = (0..running.len()).max_by_key(|place| order(&running[*place]));
            let newest = running.remove(last.unwrap());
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
        waiting
            .make_contiguous()
            .sort_by_key(|(next, begun)| (next.work.tier, !begun, next.work.ticket));
        while let Some(&(next, false)) = waiting.front()
            && next.work.is_prefilled
            && running.len() < case.limits.max_sequences.min(case.tiers[0]) as usize
            && cache.has_room_for(&next, &running)
        {
            waiting.pop_front();
            running.push(Plain {
                decoding: true,
                ..next
            });
        }
        let mut load = StepLoad::default();
        for sequence in running.iter().filter(|sequence| sequence.decoding) {
            load.decoding += 1;
            load.context += sequence.length();
            load.near_context += sequence.length().min(window);
        }
        let prompts_go_first = case.limits.admission == Admission::PromptsFirst;
        let taken = if prompts_go_first { 0 } else { load.decoding };
        for index in 0.. {
            let budget =
                u64::from(case.limits.max_batch_tokens).saturating_sub(taken + load.prefill_tokens);
            if index == running.len() {
                let may_admit = budget > 0 && index < case.limits.max_sequences as usize;
                let fits = |(next, begun): &(Plain, bool)| {
                    (*begun || !next.work.is_prefilled) && cache.has_room_for(next, &running)
                };
                let has_seat = |tier: u8| {
                    let of_tier = running.iter().filter(|other| other.work.tier == tier);
                    of_tier.count() < case.tiers[usize::from(tier)] as usize
                };
                let first = waiting
                    .iter()
                    .position(|(next, _)| has_seat(next.work.tier));
                let Some(place) = first.filter(|place| may_admit && fits(&waiting[*place])) else {
                    break;
                };
                let (next, _) = waiting.remove(place).unwrap();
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
                load.near_pairs += chunk * window.min(u64::from(sequence.prefilled) + chunk / 2);
                sequence.prefilled += chunk as u32;
            }
        }
        cache.trim(&running);
        let is_stalled = prompts_go_first && load.prefill_tokens > 0;
        if is_stalled {
            (load.decoding, load.context, load.near_context) = (0, 0, 0);
        }
        now += case.cost.step(&load);
        for sequence in running
            .iter_mut()
            .filter(|sequence| !(is_stalled && sequence.decoding))
        {
            sequence.decoding |= u64::from(sequence.prefilled) == sequence.length();
            sequence.generated += u32::from(sequence.decoding);
            if sequence.decoding && sequence.first_token.is_none() {
                sequence.delay += case
                    .cost
                    .first_token_delay(sequence.work.input.into(), &load);
                sequence.first_token = Some(now + sequence.delay);
            }
        }
        while let Some(place) = (0..running.len())
            .filter(|place| running[*place].generated == running[*place].work.output)
            .min_by_key(|place| running[*place].work.ticket)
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

fn on_a_decode_replica(mut case: Case) -> Case {
    for work in &mut case.requests {
        work.is_prefilled = true;
        work.output += 1;
        work.cached = 0;
    }
    case
}

fn by_jumping(case: &Case) -> (Times, u64) {
    let rules = |most: &u32| TierRules {
        most_running: *most,
        prompts: case.prompts.clone(),
    };
    let tiers: Vec<TierRules> = case.tiers.iter().map(rules).collect();
    let mut engine = LlmEngine::new(case.cost.clone(), case.limits, &tiers);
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
    (times, engine.cache_use().evictions)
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
                ..Work::default()
            }
        });
    let limits = EngineLimits {
        max_sequences: limits.0,
        max_batch_tokens: limits.1,
        ..EngineLimits::default()
    };
    Case {
        cost,
        limits,
        tiers: vec![u32::MAX],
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

#[test]
fn window_stops_a_sequences_steps_from_growing() {
    let footprint = Footprint {
        full: 0,
        windowed: 1,
        state: 0,
        window: 5,
    };
    let cost = StepCost::linear(micros(10_000), micros(0), micros(0), micros(0), 5)
        .with_window(footprint, micros(1_000));
    // A prompt with 2 pairs, then contexts of 3, 4 and six times 5, in a cache of 5 tokens.
    assert_eq!(
        millis(&by_jumping(&case(cost, (8, 50), &[(0, 2, 9, 0)])).0),
        [(12.0, 129.0)]
    );
}

#[test]
fn each_engine_admits_in_its_own_way() {
    let cost = StepCost::linear(micros(10_000), micros(0), micros(0), micros(0), 12);
    let second = |admission| {
        let mut case = case(cost.clone(), (8, 50), &[(0, 1, 6, 0), (5, 1, 5, 0)]);
        case.limits.admission = admission;
        millis(&by_jumping(&case).0)
    };
    assert_eq!(second(Admission::Mixed)[0], (10.0, 60.0));
    assert_eq!(second(Admission::PromptsFirst)[0], (10.0, 70.0));
    assert_eq!(second(Admission::Reserved), [(10.0, 60.0), (70.0, 110.0)]);
}

#[test]
fn urgent_request_goes_before_those_that_came_earlier() {
    let cost = StepCost::linear(micros(10_000), micros(0), micros(0), micros(0), 100);
    let mut case = case(cost, (1, 50), &[(0, 1, 2, 0), (1, 1, 1, 0), (1, 1, 1, 0)]);
    case.tiers = vec![9, 9];
    case.requests[..2].iter_mut().for_each(|work| work.tier = 1);
    assert_eq!(
        millis(&by_jumping(&case).0),
        [(10.0, 20.0), (40.0, 40.0), (30.0, 30.0)]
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
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn jumping_equals_stepping_request_by_request(
        // Whole milliseconds make arrivals fall on the ends of steps.
        terms in prop_oneof![Just((1000, 0, 0, 0)), (1..3000u64, 0..50u64, 0..200u64, 0..9000u64)],
        kv_tokens in prop_oneof![20..400u64, Just(100_000)],
        is_calibrated in any::<bool>(),
        lanes in proptest::option::of((1..3u32, 1..5u32, prop_oneof![Just(1.0), 1.0..4.0])),
        limits in (1..12u32, 1..200u32),
        paths in proptest::option::of(proptest::collection::vec((0..4u64, 0..9u32), 1..20)),
        host_tokens in proptest::option::of(0..900u64),
        footprint in proptest::option::of((0..4u64, 1..4u64, 0..30u64, 1..150u32)),
        admission in proptest::sample::select(&[Admission::Mixed, Admission::PromptsFirst, Admission::Reserved]),
        tiers in proptest::collection::vec(1..9u32, 1..4),
        max_context in 100..300u32,
        timeout in proptest::option::of(1..300u64),
        requests in proptest::collection::vec((0..40u64, 1..120u32, 1..80u32, prop_oneof![Just(0), 0..150u32]), 1..60),
    ) {
        let per_context_token = FineTime::from_secs_f64(terms.3 as f64 * 1.1e-9);
        let cost = StepCost::linear(micros(terms.0), micros(terms.1), micros(terms.2), per_context_token, kv_tokens);
        let cost = if is_calibrated { with_every_term(&cost) } else { cost };
        let cost = match footprint {
            Some((full, windowed, state, window)) => cost.with_window(Footprint { full, windowed, state, window }, micros(3)),
            None => cost,
        };
        let cost = lanes.map_or(cost.clone(), |(stages, ranks, tokens)| cost.with_lanes(stages, ranks, tokens));
        let mut case = Case { timeout: timeout.map(|most| Time::MILLISECOND * most), ..case(cost, limits, &requests) };
        case.limits = EngineLimits { admission, max_context, ..case.limits };
        for work in &mut case.requests {
            work.tier = (work.input as usize % tiers.len()) as u8;
        }
        case.tiers = tiers;
        let case = match paths {
            Some(paths) => with_prefixes(case, &paths, host_tokens),
            None if case.tiers.len() == 1 && max_context % 2 == 0 => on_a_decode_replica(case),
            None => case,
        };
        prop_assert_eq!(by_jumping(&case).0, by_stepping(&case));
    }
}
