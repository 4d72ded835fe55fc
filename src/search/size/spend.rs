//! Where wait or latency is minimized: what bounds the spend, and what less or more would buy.

use super::branch::{DesignId, Searched};
use super::explorer::SearchOptions;
use super::least_delay;
use crate::diagnostic::{Error, Result};
use crate::evaluate::{Planner, breaches};
use crate::ledger::least_cost;
use crate::study::{Axis, Minimize, Pool, Study};

/// The curve has a point at each of these times the winner's nodes.
const SIZES: [f64; 9] = [0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.1, 1.25, 1.5];

/// A pool without a count must be held back by a limit, and rent must not slip past a `budget`.
pub(super) fn check_is_bounded(study: &Study) -> Result<()> {
    if study.minimize == Minimize::Cost || study.limits.total_budget.is_some() {
        return Ok(());
    }
    for family in &study.families {
        let largest = study.design(family, &family.samples()[0])?.settled;
        let cost = least_cost(&largest, &study.finance);
        if !breaches(&largest, &cost, study).is_empty() {
            continue;
        }
        let rents = |pool: &Pool| pool.count > 0 && !pool.supply.is_on_site();
        let escapes_budget = study.limits.budget.is_some()
            && cost.upfront.rounds_to_zero()
            && largest.pools.iter().any(rents)
            && family.axes.iter().any(Axis::is_count);
        let (what, help) = match &family.open_pool {
            Some(pool) => (
                format!("what is spent on pool `{pool}`"),
                "set `budget` under [limits] or, for rented nodes, `total_budget`",
            ),
            None if escapes_budget => (
                "the rent".to_owned(),
                "`budget` holds only the upfront cost: set `total_budget` under [limits], or remove the design",
            ),
            None => continue,
        };
        let cause = format!(
            "`minimize` asks for the least {}, but nothing limits {what} of design `{}`",
            study.minimize, family.name
        );
        return Err(study
            .file
            .locate(Error::new(cause).help(help).under("minimize")));
    }
    Ok(())
}

/// Simulates smaller and larger designs of the winner's kind.
pub(super) fn trace_curve(
    planner: &Planner,
    searched: &mut Searched,
    options: SearchOptions,
) -> Result<()> {
    let Some((id, _)) = searched.winner() else {
        return Ok(());
    };
    let DesignId { family, choice } = id.clone();
    let mut explorer = searched.explorer(planner, family, options);
    for size in SIZES {
        let scale = |(axis, index): (&Axis, &usize)| match axis.is_count() {
            true => axis.nearest(f64::from(axis.amount(*index)) * size),
            false => *index,
        };
        let scaled = explorer
            .family
            .axes
            .iter()
            .zip(&choice)
            .map(scale)
            .collect();
        least_delay::try_counts(&mut explorer, &scaled)?;
    }
    searched.add(family, explorer);
    Ok(())
}
