//! A short log that repeats to fill the horizon soon settles, and its later repeats tell nothing
//! new. So only a few are replayed, and stand for the others.

use super::key::Stretch;
use super::patience::MissLimit;
use crate::sim::Outcome;
use crate::study::Workloads;
use crate::units::Time;

/// Of the first repeats. One is their warm-up. A backlog is read at the ends of the other three,
/// which are then alike in the log's rhythm.
const QUARTERS: u64 = 4;
const FEWEST_REQUESTS: f64 = 20_000.0;
/// The strictest objective must allow at least so many misses.
const FEWEST_MISSES: f64 = 100.0;
/// Where the first repeats miss this much, all of them together cannot hold.
pub(super) const CLEAR_MISS: MissLimit = MissLimit::times(1.25);
/// Mean latency has settled if a longer replay moves it by less than this share.
const SETTLED: f64 = 0.005;

/// Parts of one service's recorded work.
pub(super) struct Excerpts {
    first: Workloads,
    /// The horizon without most of its middle, where that is exactly some copies of `first`.
    ends: Option<Ends>,
    /// The horizon's scored time over that of `first`.
    scale: f64,
}

struct Ends {
    workloads: Workloads,
    copies_left_out: u64,
}

impl Excerpts {
    /// None if its log does not repeat, or they would save little.
    pub fn new(all: &Workloads, service: usize) -> Option<Self> {
        let quarter = quarter(all, service)?;
        let whole = all.only_service(service);
        let first = whole.between(Time::ZERO, quarter, quarter * QUARTERS);
        Some(Self {
            ends: Ends::new(&whole, &first),
            scale: whole.window().secs() / first.window().secs(),
            first,
        })
    }

    pub fn get(&self, stretch: Stretch) -> Option<&Workloads> {
        match stretch {
            Stretch::Whole => None,
            Stretch::First => Some(&self.first),
            Stretch::Ends => Some(&self.ends.as_ref()?.workloads),
        }
    }

    /// For a verdict and a cost: its counts of requests stay those of the first repeats. None if a
    /// queue that still grows could break an objective later.
    pub fn roughly_whole(&self, first: &Outcome) -> Option<Outcome> {
        let mut tallies = first.tallies(0).iter();
        let is_missed = tallies.any(|tally| tally.attained() < tally.target.share.get());
        let mut whole = first.clone();
        add_use(&mut whole, first, self.scale - 1.0);
        (is_missed || !first.has_rising_backlog).then_some(whole)
    }

    /// With every request of the recorded load counted. None unless it has settled.
    pub fn whole(&self, first: &Outcome, ends: &Outcome) -> Option<Outcome> {
        let copies = self.ends.as_ref()?.copies_left_out;
        let [early, longer] = [first, ends].map(|outcome| outcome.services[0].latency.mean_secs());
        let mut whole = ends.clone();
        whole.services[0].add(&first.services[0], copies);
        add_use(&mut whole, first, copies as f64);
        ((longer - early).abs() <= SETTLED * early && !first.has_rising_backlog).then_some(whole)
    }
}

/// Enough whole repeats of the log that three times as many can judge its objectives.
fn quarter(all: &Workloads, service: usize) -> Option<Time> {
    let served = &all.services[service];
    // A tier has a rhythm of its own, and a backlog that may outlast many repeats.
    if !served.tiers.is_empty() {
        return None;
    }
    let coverage = served.trace.coverage;
    let period = coverage.cycle?.period;
    let targets = || served.sla.iter().map(|objective| objective.target());
    // The worst hour of many is worse than the worst of a few.
    let has_windows = targets().any(|target| target.per.is_some());
    if has_windows || coverage.from > Time::ZERO || served.trace.sampling.sample().is_some() {
        return None;
    }
    let for_objectives = targets().map(|target| FEWEST_MISSES / (1.0 - target.share.get()));
    let wanted = for_objectives.fold(FEWEST_REQUESTS, f64::max);
    let in_a_period = served.trace.requests.len() as f64 * period.secs() / all.horizon.secs();
    let periods = (wanted / in_a_period / (QUARTERS - 1) as f64).ceil();
    let saves_half = 2.0 * periods * QUARTERS as f64 * period.secs() <= all.horizon.secs();
    saves_half.then(|| period * periods as u64)
}

impl Ends {
    /// They begin and end where the horizon does in the log's rhythm, and are scored for at least
    /// twice as long as `first`.
    fn new(whole: &Workloads, first: &Workloads) -> Option<Self> {
        let fits = |part: Time, all: Time| all.nanos() / part.nanos();
        let copies_left_out = fits(first.window(), whole.window()).saturating_sub(2);
        let warmup =
            whole.warmup - first.warmup * fits(first.warmup, whole.warmup).saturating_sub(1);
        let horizon = warmup + whole.window() - first.window() * copies_left_out;
        let workloads = whole.between(Time::ZERO, warmup, horizon);
        let adds_up = scored(&workloads) + scored(first) * copies_left_out == scored(whole);
        (adds_up && horizon < whole.horizon).then_some(Self {
            workloads,
            copies_left_out,
        })
    }
}

fn scored(alone: &Workloads) -> u64 {
    let requests = &alone.services[0].trace.requests;
    (requests.len() - requests.partition_point(|request| request.time < alone.warmup)) as u64
}

fn add_use(outcome: &mut Outcome, more: &Outcome, times: f64) {
    for (pool, more) in outcome.usage.pools.iter_mut().zip(&more.usage.pools) {
        pool.busy_gpu_secs += more.busy_gpu_secs * times;
    }
    for (deployment, more) in outcome.deployments.iter_mut().zip(&more.deployments) {
        deployment.ready_secs += more.ready_secs * times;
        deployment.busy_secs += more.busy_secs * times;
    }
}
