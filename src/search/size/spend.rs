//! Where wait or latency is minimized: what bounds the spend, and what less or more would buy.

use super::branch::{DesignId, Searched};
use super::explorer::SearchOptions;
use super::least_delay;
use crate::diagnostic::{Error, Result};
use crate::evaluate::{Planner, breaches};
use crate::ledger::least_cost;
use crate::study::{Axis, AxisKind, Choice, Family, Minimize, Pool, Study, with_index};

/// The curve has a point at each of these times the winner's nodes.
const SIZES: [f64; 9] = [0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.1, 1.25, 1.5];

/// More nodes seldom lengthen a wait, so the search takes all that it may. A limit must therefore
/// hold back each pool without a count and, beside a `budget`, each rented pool with a range.
pub(super) fn check_is_bounded(study: &Study) -> Result<()> {
    if study.minimize == Minimize::Cost || study.limits.total_budget.is_some() {
        return Ok(());
    }
    for family in &study.families {
        for choice in family.samples() {
            for axis in 0..family.axes.len() {
                check_axis_is_bounded(study, family, &choice, axis)?;
            }
        }
    }
    Ok(())
}

fn check_axis_is_bounded(study: &Study, family: &Family, choice: &Choice, at: usize) -> Result<()> {
    let axis = &family.axes[at];
    let AxisKind::Count { pool } = axis.kind() else {
        return Ok(());
    };
    // The other pools are at their smallest, lest their limits seem to hold this one.
    let smallest = |(axis, index): (&Axis, &usize)| if axis.is_count() { 0 } else { *index };
    let smallest: Choice = family.axes.iter().zip(choice).map(smallest).collect();
    let largest = with_index(&smallest, at, axis.last());
    let design = study.design(family, &largest)?.settled;
    let cost = least_cost(&design, &study.finance);
    if !breaches(&design, &cost, study).is_empty() {
        return Ok(());
    }
    let is_rented = |other: &Pool| other.name == pool && !other.supply.is_on_site();
    let (what, help) = if study.limits.budget.is_some() && design.pools.iter().any(is_rented) {
        (
            "the rent of",
            "`budget` holds only the upfront cost: set `total_budget` under [limits], or remove the design",
        )
    } else if family.open_pools.iter().any(|open| open == pool) {
        (
            "what is spent on",
            "set `budget` under [limits] or, for rented nodes, `total_budget`",
        )
    } else {
        return Ok(());
    };
    let cause = format!(
        "`minimize` asks for the least {}, but nothing limits {what} pool `{pool}` of design `{}`",
        study.minimize, family.name
    );
    let error = Error::new(cause).help(help).under("minimize");
    Err(study.file.locate(error))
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
