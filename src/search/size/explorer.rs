//! The designs of one family that a search has simulated so far, and the best of them.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::diagnostic::Result;
use crate::evaluate::{Evaluated, Planner, breaches};
use crate::ledger::least_cost;
use crate::results::{Delay, DesignResult};
use crate::sim;
use crate::study::{Axis, Choice, Design, Family, OpenDesign, Study};
use crate::units::Money;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Goal {
    CheapestWithinLimits,
    /// The question is what it would take.
    CheapestAtAnyCost,
    AnyWithinLimits,
    /// The least wait or latency, and then the cheapest.
    LeastDelayWithinLimits,
}

impl Goal {
    pub(super) fn heeds_limits(self) -> bool {
        self != Self::CheapestAtAnyCost
    }
}

/// Judged without simulating it.
pub(super) fn could_beat(
    study: &Study,
    goal: Goal,
    design: &Design,
    best: Option<&DesignResult>,
) -> bool {
    let least = least_cost(design, &study.finance);
    if goal.heeds_limits() && !breaches(design, &least, study).is_empty() {
        return false;
    }
    best.is_none_or(|best| {
        let could_be_quicker =
            goal == Goal::LeastDelayWithinLimits && best.delay != Some(Delay::NONE);
        could_be_quicker || least.total < best.cost.total
    })
}

#[derive(Clone, Copy)]
pub(crate) struct SearchOptions<'a> {
    pub goal: Goal,
    /// The search stops widening once it has simulated about this many.
    pub most_designs: usize,
    /// Called for each design that is simulated.
    pub tick: &'a (dyn Fn() + Sync),
}

#[derive(Clone)]
pub(super) struct Explorer<'a> {
    pub planner: &'a Planner<'a>,
    pub family: &'a Family,
    pub options: SearchOptions<'a>,
    pub seen: IndexMap<Choice, Arc<Evaluated>>,
}

impl<'a> Explorer<'a> {
    pub fn new(planner: &'a Planner<'a>, family: &'a Family, options: SearchOptions<'a>) -> Self {
        Self {
            planner,
            family,
            options,
            seen: IndexMap::new(),
        }
    }

    pub fn axis(&self, axis: usize) -> &'a Axis {
        &self.family.axes[axis]
    }

    fn passes(&self, evaluated: &Evaluated) -> bool {
        if self.options.goal.heeds_limits() {
            evaluated.result.passes()
        } else {
            evaluated.result.meets_sla
        }
    }

    pub fn best(&self) -> Option<(&Choice, &Arc<Evaluated>)> {
        let passing = self
            .seen
            .iter()
            .filter(|(_, evaluated)| self.passes(evaluated));
        passing.min_by(|(a_choice, a), (b_choice, b)| {
            let by_merit = match self.options.goal {
                Goal::LeastDelayWithinLimits => a.result.rank(&b.result),
                _ => a.result.by_cost(&b.result),
            };
            by_merit.then(a_choice.cmp(b_choice))
        })
    }

    pub fn cost_to_beat(&self) -> Money {
        self.best()
            .map_or(Money::INFINITE, |(_, best)| best.result.cost.total)
    }

    /// Whether a design could turn out better than the best so far.
    pub fn is_worth_trying(&self, design: &Design) -> bool {
        let best = self.best().map(|(_, best)| &best.result);
        could_beat(self.planner.study, self.options.goal, design, best)
    }

    pub fn is_finished(&self) -> bool {
        let is_answered = self.options.goal == Goal::AnyWithinLimits && self.best().is_some();
        is_answered || self.seen.len() >= self.options.most_designs
    }

    pub fn design(&self, choice: &Choice) -> Result<OpenDesign> {
        self.planner.study.design(self.family, choice)
    }

    /// None for a design that cannot be built, which is not worth listing.
    pub fn evaluate(&mut self, choice: &Choice) -> Result<Option<Arc<Evaluated>>> {
        if let Some(known) = self.seen.get(choice) {
            return Ok(Some(known.clone()));
        }
        let design = self.planner.complete(self.design(choice)?)?;
        if sim::obstacle(&design).is_some() {
            return Ok(None);
        }
        let evaluated = Arc::new(self.planner.evaluate(design)?);
        (self.options.tick)();
        self.seen.insert(choice.clone(), evaluated.clone());
        Ok(Some(evaluated))
    }
}
