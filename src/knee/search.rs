//! Raises the load on one replica until the SLA breaks.

use super::results::{CurvePoint, Limit, Percentiles};
use super::{KneeSpec, Sizes};
use crate::demand::{Arrivals, Load};
use crate::load_test::{self, Planned, Served, mean, percentile};
use crate::perf::{ReplicaCost, TestedRange};
use crate::study::EngineLimits;
use crate::study::RequestObjective;
use crate::units::FineTime;

/// Shares of the capacity. Nearer to it, a queue takes longer to settle than a test lasts.
const LOADS: [f64; 10] = [0.01, 0.1, 0.25, 0.4, 0.55, 0.7, 0.8, 0.85, 0.9, 0.95];
/// The search ends when a rate that keeps the SLA and one that breaks it are this close.
const PRECISION: f64 = 1.01;

// A test has this many requests, more if few may miss or many are served at once.
const FEWEST_REQUESTS: f64 = 10_000.0;
const MOST_REQUESTS: f64 = 300_000.0;
const MISSES_ALLOWED: f64 = 100.0;
const TURNOVERS: f64 = 30.0;

pub(super) struct Search {
    pub capacity: f64,
    pub curve: Vec<CurvePoint>,
    pub knee: Option<Found>,
    /// The share of requests that are larger than the cache.
    pub rejected: f64,
}

pub(super) struct Found {
    pub rate: f64,
    pub limited_by: Limit,
    /// The work that the replica does at that rate.
    pub work: TestedRange,
}

struct Trial {
    point: CurvePoint,
    is_met: bool,
    most_missed: Limit,
    in_flight: f64,
}

/// The requests that every option gets.
pub(super) fn requests(spec: &KneeSpec, max_sequences: u32) -> Vec<Planned> {
    let by_share = MISSES_ALLOWED / (1.0 - spec.objective.target().share.get());
    let by_batch = TURNOVERS * f64::from(max_sequences);
    let count = by_share
        .max(by_batch)
        .clamp(FEWEST_REQUESTS, MOST_REQUESTS)
        .round() as usize;
    load_test::plan(count, Arrivals::Poisson, spec.seed, |first, second| {
        spec.sizes.at(first, second)
    })
}

/// `None` if the replica can hold too few of the requests to be measured.
pub(super) fn search(
    sizes: &Sizes,
    objective: &RequestObjective,
    cost: &ReplicaCost,
    limits: EngineLimits,
    planned: &[Planned],
) -> Option<Search> {
    let test = Test {
        sizes,
        objective,
        limits,
        cost,
        planned,
    };
    let (capacity, served) = test.capacity()?;
    let mut trials: Vec<Trial> = LOADS.iter().map(|load| test.at(capacity * load)).collect();
    // The first break counts: a higher rate that happens to pass is luck.
    let mut broken = trials
        .iter()
        .position(|trial| !trial.is_met)
        .unwrap_or(trials.len());
    while (1..trials.len()).contains(&broken)
        && trials[broken].point.rate > trials[broken - 1].point.rate * PRECISION
    {
        let trial = test.at((trials[broken].point.rate * trials[broken - 1].point.rate).sqrt());
        let is_met = trial.is_met;
        trials.insert(broken, trial);
        broken += usize::from(is_met);
    }
    let knee = trials[..broken].last().map(|kept| {
        let (input_tokens, output_tokens) = sizes.typical_longest();
        let sequences = (kept.in_flight.ceil() as u32).min(limits.max_sequences);
        Found {
            rate: kept.point.rate,
            limited_by: trials
                .get(broken)
                .map_or(Limit::Capacity, |trial| trial.most_missed),
            work: TestedRange {
                input_tokens,
                output_tokens,
                sequences,
            },
        }
    });
    let curve = trials.into_iter().map(|trial| trial.point).collect();
    Some(Search {
        capacity,
        curve,
        knee,
        rejected: 1.0 - served as f64 / planned.len() as f64,
    })
}

fn misses(request: &Served, objective: &RequestObjective, limit: Limit) -> bool {
    let (time, most) = match limit {
        Limit::Ttft => (request.ttft, objective.ttft),
        Limit::Tpot => (
            request.latency - request.ttft,
            objective
                .tpot
                .map(|each| each * u64::from(request.output - 1)),
        ),
        Limit::Latency | Limit::Capacity => (request.latency, objective.latency),
    };
    most.is_some_and(|most| time > FineTime::from(most))
}

/// In milliseconds. `share` is the SLA's.
fn percentiles(seconds: impl Iterator<Item = f64>, share: f64) -> Option<Percentiles> {
    let mut millis: Vec<f64> = seconds.map(|seconds| seconds * 1e3).collect();
    let mut at = |share| percentile(&mut millis, share);
    Some(Percentiles {
        p50: at(0.5)?,
        p90: at(0.9)?,
        p99: at(0.99)?,
        at_share: at(share)?,
    })
}

struct Test<'a> {
    sizes: &'a Sizes,
    objective: &'a RequestObjective,
    limits: EngineLimits,
    cost: &'a ReplicaCost,
    planned: &'a [Planned],
}

impl Test<'_> {
    /// Requests a second with all of them waiting from the start, and how many were served.
    fn capacity(&self) -> Option<(f64, usize)> {
        let served = load_test::run(self.cost, self.limits, self.planned, Load::default());
        // The engine drains at the end, so the count stops early, at the last of a batch.
        let counted = served.get(served.len() * 9 / 10)?.end;
        let done = served
            .iter()
            .filter(|request| request.end <= counted)
            .count();
        let offered = done as f64 * self.planned.len() as f64 / served.len() as f64;
        Some((offered / counted.secs(), served.len()))
    }

    fn at(&self, rate: f64) -> Trial {
        let objective = self.objective;
        let mut served = load_test::run(
            self.cost,
            self.limits,
            self.planned,
            Load {
                clients: None,
                rate: Some(rate),
            },
        );
        // The first requests meet an empty replica, and the last ones no newcomers.
        let scored = self.planned.len() / 10..self.planned.len() * 19 / 20;
        served.retain(|request| scored.contains(&request.index));

        let misses = |request: &Served, limit: Limit| misses(request, objective, limit);
        let limits = [Limit::Ttft, Limit::Tpot, Limit::Latency];
        let kept = served
            .iter()
            .filter(|request| !limits.iter().any(|limit| misses(request, *limit)))
            .count();
        let missed = |limit: &Limit| {
            served
                .iter()
                .filter(|request| misses(request, *limit))
                .count()
        };
        let attained = kept as f64 / scored.len() as f64;

        let share = objective.target().share.get();
        let spread = |seconds: fn(&Served) -> Option<f64>| {
            percentiles(served.iter().filter_map(seconds), share)
        };
        let has_tokens = !matches!(self.sizes, Sizes::Uncounted);
        let point = CurvePoint {
            rate,
            attained,
            ttft_ms: has_tokens
                .then(|| spread(|request| Some(request.ttft.secs())))
                .flatten(),
            tpot_ms: spread(Served::tpot),
            latency_ms: spread(|request| Some(request.latency.secs())),
        };
        Trial {
            point,
            is_met: attained >= share,
            most_missed: limits
                .into_iter()
                .max_by_key(missed)
                .unwrap_or(Limit::Latency),
            in_flight: rate
                * mean(served.iter().map(|request| request.latency.secs())).unwrap_or(0.0),
        }
    }
}
