//! Buying year by year, against buying it all now and against waiting a year.

use super::offer::Offer;
use super::{Subject, resize};
use crate::diagnostic::Result;
use crate::evaluate::Scenario;
use crate::ledger::{
    self,
    staged::{self, Stage},
};
use crate::results::{Order, Schedule};
use crate::study::{Design, Finance, Pool, Supply};
use crate::units::Money;

fn is_bought(pool: &Pool) -> bool {
    pool.supply == Supply::Buy
}

pub(super) fn plan(winner: Subject, offers: &[Offer]) -> Result<Option<Schedule>> {
    if !winner
        .design
        .pools
        .iter()
        .any(|pool| is_bought(pool) && pool.count > 0)
    {
        return Ok(None);
    }
    let finance = &winner.study.finance;
    let by_year = resize::by_year(winner, winner.spec, winner.evaluated, 1, is_bought)?;
    let whole = |used: &ledger::YearUse| Stage {
        design: winner.design.clone(),
        used: used.clone(),
    };
    let all_now: Vec<Stage> = winner.evaluated.uses.iter().map(whole).collect();
    let (wait_a_year, first_year_without_buying) = waiting_a_year(winner, all_now.clone(), offers)?;
    let lead_time = finance.lead_time_months / 12.0;
    Ok(Some(Schedule {
        purchases: orders(&by_year, finance),
        staged: staged::present_cost(&by_year, finance),
        all_now: staged::present_cost(&all_now, finance),
        wait_a_year,
        first_year_without_buying,
        has_gap_before_delivery: lead_time > 0.0 && !lasts_without_buying(winner, lead_time)?,
    }))
}

fn orders(stages: &[Stage], finance: &Finance) -> Vec<Order> {
    let mut orders = Vec::new();
    for (stage, year) in stages.iter().zip(1..) {
        for (id, pool) in stage
            .design
            .pools
            .iter()
            .enumerate()
            .filter(|(_, pool)| is_bought(pool))
        {
            let (nodes, price) = staged::purchase(stages, id, year, finance);
            let order_in_months = f64::from(year - 1) * 12.0 - finance.lead_time_months;
            if nodes > 0 {
                orders.push(Order {
                    year,
                    order_in_months,
                    pool: pool.name.clone(),
                    nodes,
                    nodes_after: pool.count,
                    price,
                });
            }
        }
    }
    orders
}

fn without_bought_nodes(design: &Design) -> Design {
    let mut without = design.clone();
    for id in (0..design.pools.len()).filter(|id| is_bought(&design.pools[*id])) {
        without.degrade(id, 0);
    }
    without
}

fn lasts_without_buying(
    Subject {
        planner, design, ..
    }: Subject,
    years: f64,
) -> Result<bool> {
    let load = planner
        .demand
        .required_after(years.min(planner.required.years));
    planner.holds(&without_bought_nodes(design), &Scenario::new(load, years))
}

/// The present cost, if there is a way to get through the first year, and that way or why there is
/// none.
fn waiting_a_year(
    winner: Subject,
    mut stages: Vec<Stage>,
    offers: &[Offer],
) -> Result<(Option<Money>, String)> {
    let finance = &winner.study.finance;
    if finance.years < 2 {
        return Ok((None, "the study covers only one year".to_owned()));
    }
    let design = without_bought_nodes(winner.design);
    let used = winner
        .planner
        .year_use(&design, &winner.planner.evaluator.today())?;
    let own_first_year = ledger::running_cost(&design, &used, finance);
    stages[0] = Stage { design, used };
    let buying_later = staged::present_cost(&stages, finance);
    if lasts_without_buying(winner, 1.0)? {
        return Ok((
            Some(buying_later),
            "the other pools keep the SLAs".to_owned(),
        ));
    }
    let short_term = offers
        .iter()
        .filter(|offer| offer.meets_sla && offer.rental.term_years() <= 1);
    let Some(offer) =
        short_term.min_by(|a, b| a.first_year(finance).total_cmp(&b.first_year(finance)))
    else {
        return Ok((
            None,
            "the SLAs would be missed, and no way of renting keeps them".to_owned(),
        ));
    };
    let rent = (offer.first_year(finance) - own_first_year) * finance.discount(1.0);
    Ok((
        Some(buying_later + rent),
        format!("renting {}", offer.name()),
    ))
}
