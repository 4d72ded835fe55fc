//! The designs of one family that a search has simulated so far, and the best of them.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::diagnostic::Result;
use crate::evaluate::{Evaluated, Planner, breaches};
use crate::ledger::least_cost;
use crate::results::{Check, Delay, DesignResult, Verdict};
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
    /// Those with whole figures and costs.
    pub seen: IndexMap<Choice, Arc<Evaluated>>,
    /// Those, and the ones that were simulated only to learn whether they keep the SLAs.
    pub tried: IndexMap<Choice, Trial>,
    /// For each axis of counts, about how many nodes it will take.
    pub expected_nodes: IndexMap<usize, f64>,
}

/// How a design fared at the load that it must carry.
#[derive(Clone)]
pub(super) struct Trial {
    pub meets_sla: bool,
    /// Of its tightest objective. None if it has none, or missed by too much to wait for the end.
    pub margin: Option<f64>,
    /// The workloads that miss, as far as they are known.
    pub missed: Vec<String>,
    pub least_cost: Money,
}

impl Trial {
    fn new(checks: Option<&[Check]>, least_cost: Money) -> Self {
        let verdicts = || {
            checks
                .into_iter()
                .flatten()
                .flat_map(|check| &check.objectives)
        };
        let missed = verdicts().filter(|verdict| !verdict.met);
        Self {
            meets_sla: checks.is_some_and(|checks| checks.iter().all(|check| check.met)),
            margin: verdicts().map(Verdict::margin).reduce(f64::min),
            missed: missed.map(|verdict| verdict.workload.clone()).collect(),
            least_cost,
        }
    }
}

impl<'a> Explorer<'a> {
    pub fn new(planner: &'a Planner<'a>, family: &'a Family, options: SearchOptions<'a>) -> Self {
        Self {
            planner,
            family,
            options,
            seen: IndexMap::new(),
            tried: IndexMap::new(),
            expected_nodes: IndexMap::new(),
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
        is_answered || self.tried.len() >= self.options.most_designs
    }

    pub fn design(&self, choice: &Choice) -> Result<OpenDesign> {
        self.planner.study.design(self.family, choice)
    }

    /// None for a design that cannot be built, which is not worth listing.
    pub fn buildable(&self, choice: &Choice) -> Result<Option<Design>> {
        let design = self.planner.complete(self.design(choice)?)?;
        Ok(sim::obstacle(&design).is_none().then_some(design))
    }

    /// Simulates no more than it takes to learn whether a design keeps the SLAs.
    pub fn screen(&mut self, choice: &Choice) -> Result<Option<Trial>> {
        if !self.tried.contains_key(choice)
            && let Some(design) = self.buildable(choice)?
        {
            let checks = self.planner.screen(&design)?;
            self.note(choice, &design, checks.as_deref());
        }
        Ok(self.tried.get(choice).cloned())
    }

    pub fn evaluate(&mut self, choice: &Choice) -> Result<Option<Arc<Evaluated>>> {
        if !self.seen.contains_key(choice)
            && let Some(design) = self.buildable(choice)?
        {
            let evaluated = self.planner.evaluate(design)?;
            self.note(choice, &evaluated.design, Some(&evaluated.result.checks));
            self.seen.insert(choice.clone(), Arc::new(evaluated));
        }
        Ok(self.seen.get(choice).cloned())
    }

    /// None unless it keeps the SLAs.
    pub fn evaluate_if_it_holds(&mut self, choice: &Choice) -> Result<Option<Arc<Evaluated>>> {
        if !self.screen(choice)?.is_some_and(|trial| trial.meets_sla) {
            return Ok(None);
        }
        Ok(self
            .evaluate(choice)?
            .filter(|evaluated| evaluated.result.meets_sla))
    }

    fn note(&mut self, choice: &Choice, design: &Design, checks: Option<&[Check]>) {
        let least = least_cost(design, &self.planner.study.finance).total;
        if self
            .tried
            .insert(choice.clone(), Trial::new(checks, least))
            .is_none()
        {
            (self.options.tick)();
        }
    }

    /// A search that ends early may have seen a design hold without having costed it.
    pub fn cost_the_cheapest_trial(&mut self) -> Result<()> {
        let holding = self.tried.iter().filter(|(_, trial)| trial.meets_sla);
        let cheapest = holding.min_by(|(_, a), (_, b)| a.least_cost.total_cmp(&b.least_cost));
        if let Some((choice, trial)) = cheapest
            && trial.least_cost < self.cost_to_beat()
        {
            self.evaluate(&choice.clone())?;
        }
        Ok(())
    }

    /// Takes in what a copy of it has found.
    pub fn absorb(&mut self, other: Self) {
        self.seen.extend(other.seen);
        for (choice, trial) in other.tried {
            // A whole evaluation knows more than a screening did.
            let known = self.tried.entry(choice).or_insert_with(|| trial.clone());
            known.meets_sla &= trial.meets_sla;
        }
    }
}

/// How many designs it is worth trying only to make sure of an answer. It does not go by the clock,
/// which would let the machine change the results.
pub(super) fn spare_trials(planner: &Planner) -> usize {
    /// In requests, of which a million take about a second.
    const SPARE_WORK: f64 = 4e6;
    ((SPARE_WORK / planner.evaluator.work()) as usize).clamp(8, 600)
}
