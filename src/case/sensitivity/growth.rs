//! The growth at which the answer changes.

use super::{Known, fewer_nodes_would_do, overtaken, sla_missed};
use crate::case::Subject;
use crate::diagnostic::Result;
use crate::evaluate::{Planner, largest_factor};
use crate::results::{DesignResult, Life, Sensitivity, Threshold, Varied};
use crate::search::size;
use crate::study::{Demand, Design};

/// How near to a threshold, as a share of the way there, the search is run again.
const NEARLY: f64 = 0.9;
/// Each is a whole search.
const MOST_SEARCHES: usize = 3;
/// Loads within this ratio are not told apart.
const PRECISION: f64 = 1.02;

/// Growth is moved by a factor on the load that the SLAs must hold at.
struct Trial<'a> {
    winner: Subject<'a>,
    known: &'a Known<'a>,
}

/// `smaller` is the winner at the next size down.
pub(super) fn sensitivity(
    winner: Subject,
    life: &Life,
    smaller: Option<&Design>,
    known: &Known,
) -> Option<Sensitivity> {
    let planner = winner.planner;
    let required = &planner.required;
    if required.years <= 0.0 {
        return None;
    }
    let trial = Trial { winner, known };
    let down = || {
        let without_growth = Some((1.0 + planner.demand.headroom) / required.load.largest());
        let without_growth = without_growth.filter(|factor| *factor < 1.0)?;
        let fewer_would_do = smaller.and_then(|design| {
            let holds = |factor| planner.holds(design, &required.with_load_times(factor));
            largest_factor(without_growth..=1.0, holds)
        });
        let far = fewer_would_do.map_or(without_growth, |edge| edge.factor);
        trial
            .overtaken_before(far)
            .or(fewer_would_do.map(|_| fewer_nodes_would_do(trial.rate(far))))
    };
    let up = || {
        let edge = life.spare?;
        let missed = (!edge.is_lower_bound).then(|| sla_missed(trial.rate(edge.factor)));
        trial.overtaken_before(edge.factor).or(missed)
    };
    let (down, up) = rayon::join(down, up);
    let note = life.spare.filter(|_| up.is_none()).map(|edge| {
        let percent = trial.rate(edge.factor) * 100.0;
        format!("it holds at {percent:.0}% a year, the most that was tried")
    });
    let is_unsearched = trial.has_rivals() && !known.may_search_again;
    let note = note.or(is_unsearched.then(|| "other designs were not resized".to_owned()));
    Some(Sensitivity::new(Varied::Growth, down, up, note))
}

impl<'a> Trial<'a> {
    fn grown(&self, growth: f64, factor: f64) -> f64 {
        (1.0 + growth) * factor.powf(self.winner.planner.required.years.recip()) - 1.0
    }

    /// The yearly growth of the workload that grows most.
    fn rate(&self, factor: f64) -> f64 {
        self.grown(self.winner.planner.demand.fastest_growth().max(0.0), factor)
    }

    fn planner(&self, factor: f64) -> Planner<'a> {
        let demand = &self.winner.planner.demand;
        let growth = demand
            .growth
            .iter()
            .map(|growth| self.grown(*growth, factor));
        self.winner.planner.expecting(Demand {
            growth: growth.collect(),
            ..demand.clone()
        })
    }

    /// Where only one count is open, the answer changes only to a node more or fewer.
    fn has_rivals(&self) -> bool {
        let study = self.winner.study;
        let has_one_axis = matches!(&study.families[..], [family] if family.axes.len() <= 1);
        !has_one_axis || study.limits.total_budget.is_some()
    }

    /// Whether another design or a limit changes the answer sooner than `far`.
    fn overtaken_before(&self, mut far: f64) -> Option<Threshold> {
        let mut nearest = None;
        for _ in 0..MOST_SEARCHES {
            if !self.has_rivals() || !self.known.may_search_again || !are_apart(1.0, far) {
                break;
            }
            // A load too large to generate ends the search there.
            let Ok(Some((factor, threshold))) = self.overtaken_by(far.powf(NEARLY)) else {
                break;
            };
            far = factor;
            nearest = Some(threshold);
        }
        nearest
    }

    /// More load makes no other design cheaper, or pass where it did not.
    fn stays_cheapest_up_to(&self, factor: f64) -> Result<bool> {
        let planner = self.planner(factor);
        let own = planner.evaluate(planner.design(self.winner.spec)?)?.result;
        let is_dearer = |other: &&DesignResult| {
            other.passes() && other.by_cost(&self.winner.evaluated.result).is_gt()
        };
        let mut rivals = self.known.designs.iter().filter(is_dearer);
        Ok(own.passes() && rivals.all(|rival| own.by_cost(rival).is_le()))
    }

    /// Where the answer at `far` takes over from the winner, if it is another.
    fn overtaken_by(&self, mut far: f64) -> Result<Option<(f64, Threshold)>> {
        if far > 1.0 && self.stays_cheapest_up_to(far)? {
            return Ok(None);
        }
        let rival = size::recommended(&self.planner(far), self.winner.tick)?;
        let rival = rival.as_ref().unwrap_or(self.winner.spec);
        let loss = |factor: f64| -> Result<Option<[DesignResult; 2]>> {
            let planner = self.planner(factor);
            let own = planner.evaluate(planner.design(self.winner.spec)?)?.result;
            let other = planner.evaluate(planner.design(rival)?)?.result;
            let has_lost = !own.passes() || other.rank(&own).is_lt();
            Ok(has_lost.then_some([own, other]))
        };
        let Some(mut lost) = loss(far)? else {
            return Ok(None);
        };
        let mut near = 1.0;
        while are_apart(near, far) {
            let middle = f64::sqrt(near * far);
            match loss(middle)? {
                Some(designs) => (far, lost) = (middle, designs),
                None => near = middle,
            }
        }
        let [own, other] = &lost;
        Ok(Some((
            near,
            overtaken(self.rate(near), own, other, self.known.designs),
        )))
    }
}

fn are_apart(a: f64, b: f64) -> bool {
    a.max(b) / a.min(b) > PRECISION
}
