//! The difference in cost, split into demand, prices and the rest.

use serde::Serialize;

use super::inputs::{Cause, InputChange};
use super::load::required_per_day;
use super::plan::has_same_hardware;
use super::reprice::price_effect;
use super::saved::Saved;
use crate::results::{DesignResult, Results};
use crate::study::Minimize;
use crate::units::Money;

/// In whole units of the currency, so that the parts sum exactly to the difference.
#[derive(Serialize)]
pub(crate) struct CostChange {
    pub old: Money,
    pub new: Money,
    pub difference: Money,
    pub parts: Vec<CostPart>,
}

#[derive(Serialize)]
pub(crate) struct CostPart {
    /// Several where they cannot be told apart.
    pub causes: Vec<Cause>,
    pub amount: Money,
    #[serde(flatten)]
    pub basis: Basis,
}

#[derive(Clone, Copy, Serialize)]
#[serde(tag = "basis", rename_all = "kebab-case")]
pub(crate) enum Basis {
    /// Nothing of another kind changed.
    OnlyChange,
    /// The old plan, with its use unchanged, at the new prices.
    Repriced,
    /// An estimate: as if cost were in proportion to the load that the SLAs must hold at.
    InProportion {
        load_ratio: f64,
    },
    /// What the other parts leave.
    Remainder,
    NotSplit {
        reason: Inseparable,
    },
    /// No input that results record has changed.
    Unexplained,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Inseparable {
    NoNewPrice,
    /// These keep cost from following load.
    SetByLimits,
    SameHardware,
    OwnedHardware,
    OtherWorkloads,
}

fn whole(amount: Money) -> Money {
    // Adding zero turns a negative zero into a positive one.
    Money::new(amount.amount().round() + 0.0)
}

pub(super) fn cost_change(old: &Saved, new: &Saved, changes: &[InputChange]) -> Option<CostChange> {
    let plan = old.results.best()?;
    let before = whole(plan.cost.total);
    let after = whole(new.results.best()?.cost.total);
    if old.results.finance.currency != new.results.finance.currency {
        return None;
    }
    let mut causes: Vec<Cause> = changes.iter().filter_map(|change| change.cause).collect();
    causes.sort();
    causes.dedup();
    let mut split = Split {
        parts: Vec::new(),
        open: causes,
        left: after - before,
    };
    let basis = split.take_what_is_known(plan, old, new, changes);
    Some(CostChange {
        old: before,
        new: after,
        difference: after - before,
        parts: split.finish(basis),
    })
}

struct Split {
    parts: Vec<CostPart>,
    /// The causes that have no part yet, and what is left for them.
    open: Vec<Cause>,
    left: Money,
}

impl Split {
    /// Gives the basis of what is left.
    fn take_what_is_known(
        &mut self,
        plan: &DesignResult,
        old: &Saved,
        new: &Saved,
        changes: &[InputChange],
    ) -> Basis {
        match self.open.len() {
            0 => return Basis::Unexplained,
            1 => return Basis::OnlyChange,
            _ => {}
        }
        // Under a budget, a dearer quote buys other hardware, so the old plan's price says nothing.
        if [old, new]
            .iter()
            .any(|saved| saved.results.minimize != Minimize::Cost)
        {
            let reason = Inseparable::SetByLimits;
            return Basis::NotSplit { reason };
        }
        let mut at_new_prices = plan.cost.total;
        if self.open.contains(&Cause::Prices) {
            let Some(effect) = price_effect(plan, old, new.results, changes) else {
                let reason = Inseparable::NoNewPrice;
                return Basis::NotSplit { reason };
            };
            self.take(Cause::Prices, effect, Basis::Repriced);
            at_new_prices += effect;
        }
        if self.open.len() > 1 {
            let load_ratio = match load_ratio(plan, old, new) {
                Ok(ratio) => ratio,
                Err(reason) => return Basis::NotSplit { reason },
            };
            let effect = at_new_prices * (load_ratio - 1.0);
            self.take(Cause::Demand, effect, Basis::InProportion { load_ratio });
        }
        Basis::Remainder
    }

    fn take(&mut self, cause: Cause, amount: Money, basis: Basis) {
        let amount = whole(amount);
        self.open.retain(|open| *open != cause);
        self.left = self.left - amount;
        self.parts.push(CostPart {
            causes: vec![cause],
            amount,
            basis,
        });
    }

    fn finish(mut self, basis: Basis) -> Vec<CostPart> {
        if self.open.is_empty() && self.left == Money::ZERO {
            return self.parts;
        }
        self.open
            .extend(self.open.is_empty().then_some(Cause::Rest));
        self.parts.push(CostPart {
            causes: self.open,
            amount: self.left,
            basis,
        });
        self.parts
    }
}

/// The new required load over the old, with each workload weighted by its cost in the old plan.
fn load_ratio(plan: &DesignResult, old: &Saved, new: &Saved) -> Result<f64, Inseparable> {
    if new
        .results
        .best()
        .is_some_and(|now| has_same_hardware(plan, now))
    {
        return Err(Inseparable::SameHardware);
    }

    if keeps_hardware(old.results) || keeps_hardware(new.results) {
        return Err(Inseparable::OwnedHardware);
    }
    weighted_load_ratio(plan, old, new).ok_or(Inseparable::OtherWorkloads)
}

fn keeps_hardware(results: &Results) -> bool {
    results.best().is_some_and(DesignResult::has_existing_nodes)
}

fn weighted_load_ratio(plan: &DesignResult, old: &Saved, new: &Saved) -> Option<f64> {
    let logs = &old.results.evidence;
    if logs.len() != new.results.evidence.len() {
        return None;
    }
    let mut weighted = Money::ZERO;
    let mut weights = Money::ZERO;
    for log in logs {
        if old.job_gpu_differs(new, &log.workload) {
            return None;
        }
        let before = required_per_day(old.results, log)?;
        let after = required_per_day(new.results, new.evidence(&log.workload)?)?;
        let weight = *plan.showback.by_workload.get(&log.workload)?;
        weighted += weight * (after / before);
        weights += weight;
    }
    Some(weighted / weights).filter(|ratio| ratio.is_finite())
}
