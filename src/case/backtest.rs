//! Whether a size chosen on the earlier part of the log would have held on the later part, and
//! with how much headroom.

use std::sync::Arc;

use super::weeks::{self, SizedWeek};
use super::{Subject, resize};
use crate::diagnostic::Result;
use crate::evaluate::{Evaluated, Planner, Scenario, bisect};
use crate::results::Backtest;
use crate::study::Demand;
use crate::units::Time;

/// Each costs a search, and one split of one log cannot tell finer steps apart.
const HEADROOMS: [f64; 7] = [0.0, 0.1, 0.2, 0.3, 0.5, 0.75, 1.0];

struct Split<'a> {
    winner: Subject<'a>,
    earlier: Planner<'a>,
    later: Planner<'a>,
}

impl Split<'_> {
    /// The study's growth, with another headroom.
    fn scenario(&self, headroom: f64) -> Scenario {
        let planner = self.winner.planner;
        let demand = Demand {
            headroom,
            ..planner.demand.clone()
        };
        planner.expecting(demand).required
    }

    fn size_earlier(&self, headroom: f64) -> Result<Option<Arc<Evaluated>>> {
        let planner = self.earlier.only_for(self.scenario(headroom));
        resize::freely(self.winner, &planner)
    }

    /// Headroom is there to be used up by the later part, so none is asked for on top.
    fn holds_later(&self, sized: &Evaluated) -> Result<bool> {
        self.later.holds(&sized.design, &self.scenario(0.0))
    }

    fn is_enough(&self, headroom: f64) -> bool {
        // A load that is too large to generate or to serve does not show that it is enough.
        let sized = self.size_earlier(headroom).ok().flatten();
        sized.is_some_and(|sized| self.holds_later(&sized).unwrap_or(false))
    }

    /// The least of `headrooms`, which ascend, that is enough.
    fn least_enough(&self, headrooms: &[f64]) -> Result<Option<f64>> {
        let beyond_last = headrooms.len() as u64 + 1;
        let test = |place: u64| Ok(self.is_enough(headrooms[place as usize - 1]));
        let place = bisect(0, beyond_last, test)?;
        Ok(headrooms.get(place as usize - 1).copied())
    }
}

/// None if no size serves the earlier part.
pub(super) fn run(winner: Subject, weeks: &[&SizedWeek]) -> Result<Option<Backtest>> {
    let Some(first_later) = weeks.get(weeks.len().div_ceil(2)) else {
        return Ok(None);
    };
    let (all, middle) = (&winner.study.workloads, first_later.start);
    let split = Split {
        winner,
        earlier: winner
            .planner
            .on(all.between(Time::ZERO, all.warmup, middle)),
        later: winner
            .planner
            .on(weeks::warmed_up(all, middle, all.horizon)),
    };
    let stated = winner.planner.demand.headroom;
    let Some(sized) = split.size_earlier(stated)? else {
        return Ok(None);
    };
    let held = split.holds_later(&sized)?;
    let mut headrooms = HEADROOMS.to_vec();
    let headroom_needed = if held {
        headrooms.retain(|headroom| *headroom < stated);
        split.least_enough(&headrooms)?.or(Some(stated))
    } else {
        headrooms.retain(|headroom| *headroom > stated);
        split.least_enough(&headrooms)?
    };
    Ok(Some(Backtest {
        earlier_s: (middle - all.warmup).secs(),
        later_s: (all.horizon - middle).secs(),
        gpus: sized.result.gpus,
        held,
        headroom_needed,
        most_headroom_tried: headrooms.into_iter().fold(stated, f64::max),
    }))
}
