//! Buying year by year, against buying it all now and against waiting a year.

use super::offer::Offer;
use super::{Subject, stages};
use crate::diagnostic::Result;
use crate::ledger::{Plan, Purchase, Stage};
use crate::results::{Order, Schedule};
use crate::study::{Design, Finance, Pool, Supply};
use crate::units::Money;

fn is_bought(pool: &Pool) -> bool {
    pool.supply == Supply::Buy
}

pub(super) fn plan(
    winner: Subject,
    today: Option<&Design>,
    offers: &[Offer],
) -> Result<Option<Schedule>> {
    if !winner
        .design
        .pools
        .iter()
        .any(|pool| is_bought(pool) && pool.count > 0)
    {
        return Ok(None);
    }
    let finance = &winner.study.finance;
    let by_year = stages::by_year(winner, winner.spec, winner.evaluated, 1, is_bought)?;
    let plan = Plan::in_stages(&by_year, finance);
    let ledger = plan.ledger().priced();
    let mut bought = plan.purchases();
    bought.retain(|purchase| is_bought(purchase.pool));
    bought.sort_by(|a, b| a.paid.total_cmp(&b.paid));
    let orders = |is_replacement: bool| {
        let such = bought
            .iter()
            .filter(|purchase| purchase.is_replacement == is_replacement);
        such.map(|purchase| order(purchase, &by_year, finance))
            .collect()
    };
    let (wait_a_year, first_year_without_buying) = waiting_a_year(winner, today, offers)?;
    Ok(Some(Schedule {
        purchases: orders(false),
        replacements: orders(true),
        staged: ledger.present_value(finance.discount_rate),
        ledger,
        all_now: winner.evaluated.result.cost.total,
        wait_a_year,
        first_year_without_buying,
        has_gap_before_delivery: winner.awaited_delivery.is_some(),
    }))
}

fn order(purchase: &Purchase, stages: &[Stage], finance: &Finance) -> Order {
    let years_past = purchase.paid as usize;
    let design = &stages[years_past].design;
    let pool = design.pool_named(&purchase.pool.name);
    Order {
        year: years_past as u32 + 1,
        order_in_months: purchase.paid * 12.0 - finance.lead_time_months,
        pool: purchase.pool.name.clone(),
        nodes: purchase.nodes,
        nodes_after: pool.map_or(purchase.nodes, |id| design.pools[id].count),
        price: purchase.capital(finance).total(),
    }
}

/// The present cost, if there is a way to get through the first year, and that way or why there is
/// none.
fn waiting_a_year(
    winner: Subject,
    today: Option<&Design>,
    offers: &[Offer],
) -> Result<(Option<Money>, String)> {
    let finance = &winner.study.finance;
    if finance.years < 2 {
        return Ok((None, "the study covers only one year".to_owned()));
    }
    let total_after = |first_year: Stage| {
        let mut stages = Stage::each_year(winner.design, &winner.evaluated.periods);
        stages[0] = first_year;
        Plan::in_stages(&stages, finance)
            .ledger()
            .present_value(finance.discount_rate)
    };
    let own = (winner.design, "the other pools keep the SLAs");
    let todays = today.map(|today| (today, "today's cluster keeps the SLAs"));
    for (design, way) in [own].into_iter().chain(todays) {
        if winner.planner.lasts_without_ordering(design, 1.0)? {
            let design = design.without_ordered_nodes();
            let costing = winner.planner.costing();
            let periods = costing.periods_of_year(&design, 1, &costing.today(&design)?)?;
            return Ok((Some(total_after(Stage { design, periods })), way.to_owned()));
        }
    }
    let short_term = offers
        .iter()
        .filter(|offer| offer.meets_sla && offer.rental.term_years() <= 1);
    let totals = short_term.map(|offer| (total_after(offer.stages[0].clone()), offer));
    Ok(match totals.min_by(|(a, _), (b, _)| a.total_cmp(b)) {
        Some((total, offer)) => (Some(total), first_year_of(offer)),
        None => (
            None,
            "the SLAs would be missed, and no way of renting keeps them".to_owned(),
        ),
    })
}

/// An offer may stand in for another finalist's purchase, and keep nodes that the winner gives up.
fn first_year_of(offer: &Offer) -> String {
    let pools = &offer.stages[0].design.pools;
    let keeps_nodes = pools
        .iter()
        .any(|pool| pool.supply == Supply::Existing && pool.count > 0);
    match (pools[offer.main_pool].count, keeps_nodes) {
        (0, _) => "the nodes that you own keep the SLAs".to_owned(),
        (_, true) => format!("renting {} beside the nodes that you own", offer.name()),
        (_, false) => format!("renting {}", offer.name()),
    }
}
