//! Fits the terms of an LLM's step so that replaying the rows gives what was measured.
//!
//! Each unknown is the logarithm of a factor on a first guess. Whatever the rows cannot tell apart
//! stays near that guess, which is why a few rows are enough.

use rayon::prelude::*;

use super::four_digits;
use super::predict::Replay;
use super::solver::{Point, Problem};
use crate::benchmark::{Measure, Measures, Row};
use crate::catalog::Catalog;
use crate::diagnostic::Result;
use crate::perf::{
    ReplicaCost, Roofline, StepCost, StepTerms, TimingEntry, datasheet_cost, shapeless_cost,
};
use crate::units::{FineTime, Time};

/// A time in `StepTerms`, and how far its logarithm may be expected to lie from the datasheet's.
type Term = (fn(&mut StepTerms) -> &mut FineTime, f64);

const TERMS: [Term; 12] = [
    (|terms| &mut terms.step, 0.7),
    (|terms| &mut terms.weights, 0.15),
    (|terms| &mut terms.per_sequence, 0.7),
    (|terms| &mut terms.per_context_token, 0.3),
    (|terms| &mut terms.compute_per_token, 0.3),
    (|terms| &mut terms.per_prefill_token, 0.7),
    (|terms| &mut terms.per_prefill_step, 1.0),
    (|terms| &mut terms.per_prompt, 1.0),
    (|terms| &mut terms.per_prefill_pair, 0.4),
    (|terms| &mut terms.first_token, 1.0),
    (|terms| &mut terms.first_token_per_prompt_token, 1.0),
    (|terms| &mut terms.first_token_jitter, 1.0),
];
const FIRST_TOKEN_STEPS: usize = TERMS.len();
const CACHE: usize = TERMS.len() + 1;
const OTHER_SPREADS: [f64; 2] = [0.7, 0.5];
/// A guess made without a datasheet is this much vaguer.
const WITHOUT_DATASHEET: f64 = 4.0;

/// A cache that is never full has no slope, so these factors on its size are tried outright.
const CACHE_FACTORS: [f64; 8] = [0.125, 0.25, 0.35, 0.5, 0.65, 0.8, 1.25, 2.0];
/// What another cache size must save in loss. A wrong size does much harm, so noise must not choose
/// it.
const CACHE_EVIDENCE: f64 = 5.0;

/// A long run is cut short, to the larger of a number of requests and a multiple of what is in
/// flight.
#[derive(Clone, Copy)]
struct Cut {
    requests: u32,
    turnovers: u32,
}

/// Near saturation a replica takes long to fill, so a shorter replay would flatter it.
const FOR_ERRORS: Cut = Cut {
    requests: 1500,
    turnovers: 150,
};
const FOR_SLOPES: Cut = Cut {
    requests: 300,
    turnovers: 12,
};

/// How far a good model is expected to be from each measure, as a share.
fn scatter(measure: Measure) -> f64 {
    match measure {
        Measure::TpotMean => 0.02,
        Measure::LatencyMean | Measure::Throughput => 0.04,
        Measure::TtftP50 => 0.08,
        Measure::TtftP99 | Measure::TtftP90 | Measure::TtftMean => 0.2,
    }
}

struct Guess {
    cost: StepCost,
    from_datasheet: bool,
    /// Every measured request fitted in the cache.
    least_cache: u64,
}

impl Guess {
    fn new(rows: &[&Row], all: &[&Row], catalog: &Catalog) -> Self {
        let lengths = all.iter().filter_map(|row| row.lengths);
        let least_cache = lengths
            .map(|(input, output)| u64::from(input.max + output.max))
            .max()
            .unwrap_or(1);
        let datasheet =
            datasheet_cost(catalog, &rows[0].engine, &rows[0].device).and_then(Result::ok);
        let from_datasheet = datasheet.is_some();
        let mut cost = datasheet.unwrap_or_else(|| guess_from_rows(rows, all));
        // A factor cannot move a term away from zero.
        let mut terms = *cost.terms();
        terms.per_prefill_token = terms
            .per_prefill_token
            .max(terms.compute_per_token.times_ratio(1, 10));
        cost = cost.with_terms(terms);
        Self {
            cost,
            from_datasheet,
            least_cache,
        }
    }

    fn times(&self, unknowns: &[f64]) -> StepCost {
        let mut terms = *self.cost.terms();
        for ((term, _), unknown) in TERMS.iter().zip(unknowns) {
            let time = term(&mut terms);
            *time = FineTime::from_secs_f64(time.secs() * unknown.exp()).min(Time::HOUR.into());
        }
        terms.first_token_steps =
            (terms.first_token_steps * unknowns[FIRST_TOKEN_STEPS].exp()).min(100.0);
        let mut cost = self.cost.with_terms(terms);
        cost.kv_tokens =
            ((cost.kv_tokens as f64 * unknowns[CACHE].exp()) as u64).max(self.least_cache);
        cost
    }
}

/// For a CPU, or a model of unknown shape: the fastest token that was seen, split in the
/// proportions of a small model on a GPU. The cache is what the rows are known to have used.
fn guess_from_rows(rows: &[&Row], all: &[&Row]) -> StepCost {
    let token_ms = |row: &&Row| {
        let by_throughput = row.measured[Measure::Throughput]
            .map(|rate| f64::from(row.load.clients.unwrap_or(1)) * 1e3 / rate);
        let whole = row.measured[Measure::LatencyMean]
            .or(by_throughput)
            .or(row.measured[Measure::TtftP50])
            .or(row.measured[Measure::TtftMean]);
        row.measured[Measure::TpotMean].or(whole
            .zip(row.lengths)
            .map(|(ms, (_, output))| ms / output.mean()))
    };
    let token = rows
        .iter()
        .filter_map(token_ms)
        .reduce(f64::min)
        .unwrap_or(10.0)
        / 1e3;
    let share = |share: f64| FineTime::from_secs_f64(token * share);
    let terms = StepTerms {
        step: share(0.95),
        per_sequence: share(1e-2),
        per_context_token: share(5e-6),
        per_prefill_token: share(5e-3),
        per_prefill_step: share(0.1),
        per_prompt: share(0.02),
        per_prefill_pair: share(1e-7),
        first_token: share(0.5),
        first_token_per_prompt_token: share(2e-4),
        first_token_jitter: share(0.3),
        first_token_steps: 1.0,
        ..StepTerms::default()
    };
    let held = |row: &&Row| {
        let reach = row.reach(&row.measured)?;
        Some(u64::from(reach.sequences) * u64::from(reach.input_tokens + reach.output_tokens))
    };
    shapeless_cost(
        &rows[0].engine,
        terms,
        all.iter().filter_map(held).max().unwrap_or(1),
    )
}

fn replayed_requests(row: &Row, cut: Cut) -> u32 {
    let in_flight = row
        .reach(&row.measured)
        .map_or(0, |reach| reach.sequences)
        .max(row.load.clients.unwrap_or(0));
    // Once a backlog grows, the waits depend on how long the run went on.
    let [wait, latency] =
        [Measure::TtftP50, Measure::LatencyMean].map(|measure| row.measured[measure]);
    let has_backlog = in_flight >= row.limits.max_sequences
        || wait.is_some_and(|ms| ms > latency.unwrap_or(5e3) / 3.0);
    if has_backlog {
        row.requests
    } else {
        row.requests
            .min(cut.requests.max(in_flight * cut.turnovers))
    }
}

/// A fit replays each run some hundreds of times.
pub(super) fn check_replay_size(row: &Row) -> Result<()> {
    row.check_size(replayed_requests(row, FOR_ERRORS), 300_000.0)
}

/// A prefill pool is not fitted: it keeps the datasheet's speed.
pub(super) fn prefill_cost(row: &Row, catalog: &Catalog) -> Result<Option<StepCost>> {
    let pool = row.prefill.as_ref();
    let roofline = pool.and_then(|pool| Roofline::new(catalog, &pool.engine, &pool.device));
    roofline.map(|roofline| roofline.cost()).transpose()
}

fn replay<'a>(row: &'a Row, requests: u32, catalog: &Catalog) -> Replay<'a> {
    Replay::new(row, requests).with_prefill(prefill_cost(row, catalog).ok().flatten(), catalog)
}

fn outcome(replay: &Replay, cost: &StepCost) -> Measures {
    let stated = replay
        .row
        .engine
        .speculation
        .and_then(|drafts| drafts.tokens_per_step);
    let mut cost = stated.map_or_else(|| cost.clone(), |tokens| cost.yielding(tokens.0));
    cost.kv_tokens = replay.row.kv_tokens.unwrap_or(cost.kv_tokens);
    replay.on(&ReplicaCost::Llm(cost))
}

fn residuals(replays: &[Replay], cost: &StepCost) -> Vec<f64> {
    let for_row = |replay: &Replay| {
        let predicted = outcome(replay, cost);
        let measured = replay.row.measured;
        // Beside a latency, throughput says nothing new, and depends on how the run was ended.
        let is_used = |measure| measure != Measure::Throughput || measured.known().count() == 1;
        let residual = |(measure, truth): (Measure, f64)| {
            predicted[measure].map_or(0.0, |predicted| (predicted / truth).ln() / scatter(measure))
        };
        measured
            .known()
            .filter(|(measure, _)| is_used(*measure))
            .map(residual)
            .collect::<Vec<_>>()
    };
    replays.par_iter().flat_map_iter(for_row).collect()
}

fn with_cache(problem: &Problem, point: &Point, factor: f64) -> Point {
    let mut unknowns = point.unknowns.clone();
    unknowns[CACHE] = factor.ln();
    problem.at(unknowns)
}

/// Looks for a cache size that explains the rows better.
fn try_cache_sizes(problem: &Problem, point: Point) -> Point {
    let tried = CACHE_FACTORS.map(|factor| with_cache(problem, &point, factor));
    tried.into_iter().fold(
        point,
        |best, tried| if tried.loss < best.loss { tried } else { best },
    )
}

pub(super) struct Fitted {
    cost: StepCost,
    /// Otherwise the size follows from the model's shape, and need not be written.
    states_cache: bool,
    pub from_datasheet: bool,
}

/// Fits `rows`. Of the rest of `all`, only how much cache they needed is used.
pub(super) fn fit(rows: &[&Row], all: &[&Row], catalog: &Catalog) -> Fitted {
    let guess = Guess::new(rows, all, catalog);
    let replays = |cut| {
        rows.iter()
            .map(|row| replay(row, replayed_requests(row, cut), catalog))
            .collect::<Vec<_>>()
    };
    let long = replays(FOR_ERRORS);
    let short = replays(FOR_SLOPES);
    let vagueness = if guess.from_datasheet {
        1.0
    } else {
        WITHOUT_DATASHEET
    };
    let spreads: Vec<f64> = TERMS
        .iter()
        .map(|(_, spread)| spread * vagueness)
        .chain(OTHER_SPREADS)
        .collect();
    let problem = Problem {
        residuals: &|unknowns| residuals(&long, &guess.times(unknowns)),
        rough_residuals: &|unknowns| residuals(&short, &guess.times(unknowns)),
        spreads: &spreads,
    };
    let start = problem.at(vec![0.0; spreads.len()]);
    let first = problem.descend(try_cache_sizes(&problem, start));
    let resized = try_cache_sizes(&problem, first.clone());
    let best = if resized.loss < first.loss {
        problem.descend(resized)
    } else {
        first
    };
    let unresized = with_cache(&problem, &best, 1.0);
    let best = if unresized.loss < best.loss + CACHE_EVIDENCE {
        unresized
    } else {
        best
    };

    let mut cost = guess.times(&best.unknowns);
    let stated = rows.iter().filter_map(|row| row.kv_tokens).min();
    cost.kv_tokens = stated.unwrap_or(cost.kv_tokens);
    let states_cache = !guess.from_datasheet
        || stated.is_some()
        || rows[0].engine.memory_share.is_some()
        || cost.kv_tokens.abs_diff(guess.cost.kv_tokens) > cost.kv_tokens / 100;
    Fitted {
        cost,
        states_cache,
        from_datasheet: guess.from_datasheet,
    }
}

impl Fitted {
    pub fn predict(&self, row: &Row, catalog: &Catalog) -> Measures {
        outcome(&replay(row, row.requests, catalog), &self.cost)
    }

    pub fn write(&self, entry: &mut TimingEntry) {
        let time = |time: FineTime| {
            (time > FineTime::ZERO).then(|| FineTime::from_secs_f64(four_digits(time.secs())))
        };
        let terms = self.cost.terms();
        *entry = TimingEntry {
            step: time(terms.step),
            weights: time(terms.weights),
            compute_per_token: time(terms.compute_per_token),
            per_sequence: time(terms.per_sequence),
            per_context_token: time(terms.per_context_token),
            per_prefill_token: time(terms.per_prefill_token),
            per_prefill_step: time(terms.per_prefill_step),
            per_prompt: time(terms.per_prompt),
            per_prefill_pair: time(terms.per_prefill_pair),
            first_token: time(terms.first_token),
            first_token_per_prompt_token: time(terms.first_token_per_prompt_token),
            first_token_jitter: time(terms.first_token_jitter),
            first_token_steps: Some(four_digits(terms.first_token_steps)),
            kv_tokens: self.states_cache.then_some(self.cost.kv_tokens),
            ..std::mem::take(entry)
        };
    }
}
