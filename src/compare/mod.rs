//! What changed between two saved results, and why. Nothing is simulated, so the logs need not be
//! at hand.

mod forecast;
mod inputs;
mod load;
mod plan;
mod reprice;
mod saved;
mod split;

use serde::Serialize;

use crate::diagnostic::Result;
use crate::results::{Results, VERSION};
use crate::units::Time;
pub(crate) use forecast::{Caveat, Outturn, TimesOutturn};
pub(crate) use inputs::{Cause, Input, InputChange};
pub(crate) use load::LoadUnit;
pub(crate) use plan::{Counts, Fate, Recommendation};
use saved::Saved;
pub(crate) use split::{Basis, CostChange, Inseparable};

#[derive(Serialize)]
pub(crate) struct Comparison {
    pub version: u32,
    pub changes: Vec<InputChange>,
    pub recommendation: Recommendation,
    /// None unless both recommend a design, in one currency.
    pub cost: Option<CostChange>,
    /// For each workload that has another log.
    pub against_plan: Vec<Outturn>,
}

/// `elapsed` is the time from the old logs to the new, in place of what their dates say.
pub(crate) fn compare(old: &Results, new: &Results, elapsed: Option<Time>) -> Result<Comparison> {
    let old = Saved::new(old)?;
    let new = Saved::new(new)?;
    let changes = inputs::changes(&old, &new);
    Ok(Comparison {
        version: VERSION,
        recommendation: Recommendation::between(old.results, new.results),
        cost: split::cost_change(&old, &new, &changes),
        against_plan: forecast::outturns(&old, &new, elapsed),
        changes,
    })
}
