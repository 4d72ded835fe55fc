//! When a simulation may stop, because an objective is lost whatever happens next.

use crate::sim::{Outcome, Tally};
use crate::units::Exact;

/// A miss by up to this share of the jobs may be luck, so a search wants to know its size.
pub(crate) const NARROW_MISS: f64 = 0.04;

/// For each workload of a simulation. One without a limit is never given up on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Patience(pub Vec<Option<MissLimit>>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct MissLimit {
    /// Times the misses that an objective allows.
    times: Exact,
    /// And at least this share of the items beyond them.
    beyond: Exact,
}

impl MissLimit {
    pub const fn times(times: f64) -> Self {
        Self {
            times: Exact(times),
            beyond: Exact(0.0),
        }
    }

    pub fn sparing_narrow_misses(self) -> Self {
        Self {
            beyond: Exact(NARROW_MISS),
            ..self
        }
    }
}

impl Patience {
    pub fn gives_up(&self, workload: usize, tally: &Tally) -> bool {
        let Some(Some(limit)) = self.0.get(workload) else {
            return false;
        };
        let allowed = 1.0 - tally.target.share.get();
        let most = (allowed * limit.times.0).max(allowed + limit.beyond.0);
        // The misses might all fall in windows that the objective forgives.
        tally.target.bad_windows == 0 && tally.surely_missed() > most + 1e-9
    }

    /// The same as it would have said on the way, so a remembered outcome changes no answer.
    pub fn is_lost(&self, outcome: &Outcome) -> bool {
        let is_lost = |workload| {
            let mut tallies = outcome.tallies(workload).iter();
            tallies.any(|tally| self.gives_up(workload, tally))
        };
        (0..self.0.len()).any(is_lost)
    }
}
