//! Judging an objective on enough draws of a grown load.
//!
//! A grown load is one of many that the log could turn into. An objective is judged on its mean
//! over them, and a further one is simulated only while that mean is too near the objective to call.

use super::interval::interval;
use super::patience::MissLimit;
use crate::diagnostic::Result;
use crate::sim::Tally;
use crate::study::Workloads;

/// How many requests' worth of simulation one question may take, at about a million a second.
const BUDGET: f64 = 400_000.0;
const REQUESTS_LIKE_A_JOB: f64 = 10.0;
const MOST_DRAWS: u32 = 64;
/// Over the budget, these few still show the noise, unless even they would be a long wait.
const FEW_DRAWS: u32 = 4;
const LONG_WAIT: f64 = 5.0 * BUDGET;
/// Misses that are this many times more or fewer than an objective allows are no matter of chance.
const FAR: f64 = 4.0;

/// In requests: what it takes to simulate each workload at its recorded load.
pub(super) fn work_of_each(all: &Workloads) -> Vec<f64> {
    let requests = all
        .services
        .iter()
        .map(|service| service.traced_requests() as f64);
    let jobs = all
        .streams
        .iter()
        .map(|stream| stream.trace.jobs.len() as f64);
    requests
        .chain(jobs.map(|jobs| jobs * REQUESTS_LIKE_A_JOB))
        .collect()
}

/// How many draws an objective may get.
#[derive(Clone, Copy)]
pub(super) struct Allowance(u32);

impl Allowance {
    pub const ONE: Self = Self(1);

    /// For simulations that each take so much `work`.
    pub fn for_work(work: f64) -> Self {
        if work > LONG_WAIT {
            return Self::ONE;
        }
        Self(((BUDGET / work) as u32).clamp(FEW_DRAWS, MOST_DRAWS))
    }

    /// For the many questions around an answer, which need less precision than the answer.
    pub fn rough(self) -> Self {
        Self(self.0.div_ceil(4))
    }

    pub fn most(self) -> usize {
        self.0 as usize
    }

    /// No later draws could make up for a first one that misses more than this.
    pub fn miss_limit(self) -> MissLimit {
        MissLimit::times(f64::min(self.most() as f64, FAR * self.fewest() as f64))
    }

    /// A small log is noisy enough to be far off by luck, and it is cheap to draw again.
    fn fewest(self) -> usize {
        self.most().div_ceil(12)
    }
}

/// What one objective attained in each draw so far.
#[derive(Clone)]
pub(super) struct Draws {
    target: f64,
    attained: Vec<f64>,
    allowance: Allowance,
}

impl Draws {
    pub fn count(&self) -> usize {
        self.attained.len()
    }

    pub fn mean(&self) -> f64 {
        // Taken about the first value, so that equal values give exactly that value.
        let first = self.attained[0];
        first + self.attained.iter().map(|value| value - first).sum::<f64>() / self.count() as f64
    }

    /// Half of the 95% interval of the mean.
    pub fn noise(&self) -> Option<f64> {
        interval(&self.attained).map(|[low, high]| (high - low) / 2.0)
    }

    pub fn is_met(&self) -> bool {
        self.mean() >= self.target
    }

    fn is_settled(&self) -> bool {
        let allowed = 1.0 - self.target;
        let missed = 1.0 - self.mean();
        let is_far = missed * FAR <= allowed || missed > allowed * FAR;
        // The margin is for looking again after every draw.
        let is_beyond_noise = self.count() >= FEW_DRAWS as usize
            && self
                .noise()
                .is_some_and(|noise| (missed - allowed).abs() >= 1.5 * noise);
        let has_enough = self.count() >= self.allowance.fewest() && (is_far || is_beyond_noise);
        has_enough || self.count() >= self.allowance.most()
    }
}

/// The objectives of some workloads that are simulated together, each with its allowance.
/// `simulate` gives what each attains in a draw. It stops once all are settled, or one is missed.
pub(super) fn judge(
    allowances: &[Allowance],
    mut simulate: impl FnMut(u32) -> Result<Vec<Attained>>,
) -> Result<Vec<Draws>> {
    let first = simulate(0)?.into_iter().zip(allowances);
    let begun = |(first, allowance): (Attained, &Allowance)| Draws {
        target: first.target,
        attained: vec![first.share],
        allowance: *allowance,
    };
    let mut all: Vec<Draws> = first.map(begun).collect();
    let is_missed = |draws: &Draws| draws.is_settled() && !draws.is_met();
    let mut draw = 1;
    while !all.iter().all(Draws::is_settled) && !all.iter().any(is_missed) {
        // A settled one takes no more, so that it gets the same verdict in any company.
        for (draws, attained) in all.iter_mut().zip(simulate(draw)?) {
            if !draws.is_settled() {
                draws.attained.push(attained.share);
            }
        }
        draw += 1;
    }
    Ok(all)
}

pub(super) struct Attained {
    share: f64,
    target: f64,
}

impl From<&Tally> for Attained {
    fn from(tally: &Tally) -> Self {
        Self {
            share: tally.attained(),
            target: tally.target.share.get(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Against a target of 95%, with up to 24 draws.
    fn judged(share: impl Fn(u32) -> f64) -> (usize, bool) {
        let simulate = |draw| {
            Ok(vec![Attained {
                share: share(draw),
                target: 0.95,
            }])
        };
        let draws = &judge(&[Allowance(24)], simulate).unwrap()[0];
        (draws.count(), draws.is_met())
    }

    #[test]
    fn draws_are_spent_only_near_the_objective() {
        assert_eq!(judged(|_| 0.5), (2, false));
        assert_eq!(judged(|_| 0.999), (2, true));
        assert_eq!(judged(|_| 0.96), (4, true));
        // The first draw is lucky, and the mean is 94.9%.
        assert_eq!(judged(|draw| [0.97, 0.928][draw as usize % 2]), (24, false));
    }
}
