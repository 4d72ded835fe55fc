//! The case for the design that `size` chose: how long it lasts, what else would do, and how sure the choice is.

mod api;
mod autoscale;
mod dedicated;
mod future;
mod renting;
mod schedule;
mod sensitivity;
mod swap;
mod variant;
mod weeks;

use std::sync::Arc;

use rayon::prelude::*;

use super::Planner;
use super::evaluate::Evaluated;
use crate::cost::{self, compare};
use crate::diagnostic::Result;
use crate::results::{Case, Neighbour, Return};
use crate::units::Money;

pub(super) struct Inputs<'a> {
    pub planner: &'a Planner<'a>,
    pub winner: &'a Arc<Evaluated>,
    /// The winner's table from the study.
    pub table: toml::Table,
    /// The best of the other families that pass, each with its table.
    pub rivals: Vec<(&'a Arc<Evaluated>, toml::Table)>,
    pub baseline: Option<&'a Arc<Evaluated>>,
    pub tick: &'a (dyn Fn() + Sync),
}

pub(super) fn make(inputs: &Inputs) -> Result<Case> {
    let ((offers, neighbours), ((life, forecasts), weeks)) = rayon::join(
        || rayon::join(|| renting::offers(inputs), || neighbours(inputs)),
        || rayon::join(|| rayon::join(|| future::life(inputs), || future::forecasts(inputs)), || weeks::each(inputs)),
    );
    let ((offers, not_rented), life) = (offers, life?);
    let (schedule, sensitivity) =
        rayon::join(|| schedule::plan(inputs, &offers), || sensitivity::all(inputs, &offers, &life));
    let today = inputs.baseline.filter(|today| today.design.name != inputs.winner.design.name);
    Ok(Case {
        neighbours: neighbours?,
        life,
        forecasts: forecasts?,
        weeks: weeks?,
        schedule: schedule?,
        against_today: today.map(|it| {
            versus(
                inputs,
                &it.result.name,
                it.result.meets_sla,
                it.result.cost.total,
                &cost::cash_flow(&it.result.cost),
            )
        }),
        renting: offers.iter().map(|offer| offer.describe(inputs)).collect(),
        not_rented,
        commitment: renting::commitment(inputs)?,
        apis: api::of(inputs),
        dedicated: dedicated::peak(inputs)?,
        sensitivity: sensitivity?,
    })
}

fn versus(inputs: &Inputs, name: &str, other_meets_sla: bool, total: Money, flow: &[Money]) -> Return {
    let own = &inputs.winner.result.cost;
    let own_flow = cost::cash_flow(own);
    Return {
        against: name.to_owned(),
        other_meets_sla,
        saving: total - own.total,
        payback_months: compare::payback_months(&own_flow, flow),
        rate_of_return: compare::rate_of_return(&own_flow, flow),
    }
}

fn neighbours(inputs: &Inputs) -> Result<Vec<Neighbour>> {
    let pools = inputs.winner.design.pools.iter().filter(|pool| variant::is_chosen(pool));
    let changes = pools.flat_map(|pool| {
        [pool.count.checked_sub(1), Some(pool.count + 1)].into_iter().flatten().map(move |it| (pool, it))
    });
    let neighbours = changes.collect::<Vec<_>>().into_par_iter().map(|(pool, count)| {
        let mut variant = variant::Variant::of(inputs);
        variant.set(&pool.name, "count", count);
        let result = inputs.planner.evaluate(variant.design()?)?.result;
        Ok(Neighbour {
            pool: pool.name.clone(),
            count,
            is_larger: count > pool.count,
            total: result.cost.total,
            meets_sla: result.meets_sla,
            tightest: result.tightest().map(|(_, verdict)| verdict.clone()),
            obstacle: result.obstacle,
        })
    });
    neighbours.collect::<Vec<_>>().into_iter().collect()
}
