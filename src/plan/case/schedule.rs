//! Buying year by year, against buying it all now and against waiting a year.

use super::Inputs;
use super::renting::Offer;
use super::variant::Variant;
use crate::cost::{YearUse, compare, staged};
use crate::diagnostic::Result;
use crate::plan::evaluate::Evaluated;
use crate::results::{Order, Schedule};
use crate::study::{Design, Pool, Supply};

/// The smallest cluster for each year that holds to that year's end. It never shrinks, and ends as `last`.
/// Only pools that `grows` accepts vary, and they change only every `term` years.
pub(super) fn by_year(
    inputs: &Inputs,
    variant: &Variant,
    last: &Evaluated,
    term: u32,
    grows: impl Fn(&Pool) -> bool,
) -> Result<Vec<(Design, YearUse)>> {
    let planner = inputs.planner;
    let mut stages: Vec<(Design, YearUse)> = Vec::new();
    for past in 0..planner.study.finance.years {
        let until = f64::from((past / term + 1) * term);
        let count = |design: &Design, name: &str| {
            design.pools.iter().find(|pool| pool.name == name).map_or(0, |pool| pool.count)
        };
        let range = |pool: &Pool| {
            let most = count(&last.design, &pool.name);
            if grows(pool) {
                stages.last().map_or(0, |(before, _)| count(before, &pool.name))..=most
            } else {
                most..=most
            }
        };
        let smaller = match until < planner.years
            && (planner.demand.required_after(until) != planner.required
                || last.design.pools.iter().any(|pool| pool.retires_after_years.is_some()))
        {
            true => variant
                .clone()
                .resizable(range)
                .cheapest(&planner.only_for(planner.demand.required_after(until), until))?,
            false => None,
        };
        stages.push(match smaller {
            Some(it) => (
                it.design.clone(),
                planner.year_use(&it.design, &planner.demand.after(past.into()), past.into(), None)?,
            ),
            None => (last.design.clone(), last.uses[past as usize].clone()),
        });
    }
    Ok(stages)
}

pub(super) fn plan(inputs: &Inputs, offers: &[Offer]) -> Result<Option<Schedule>> {
    let (planner, winner) = (inputs.planner, inputs.winner);
    let (finance, is_bought) = (&planner.study.finance, |pool: &Pool| pool.supply == Supply::Buy);
    if !winner.design.pools.iter().any(|pool| is_bought(pool) && pool.count > 0) {
        return Ok(None);
    }
    let stages = by_year(inputs, &Variant::of(inputs), winner, 1, is_bought)?;
    let present =
        |stages: &staged::Stages| compare::present_cost(&staged::cash_flow(stages, finance), finance.discount_rate);
    let mut purchases = Vec::new();
    for ((design, _), year) in stages.iter().zip(1..) {
        for (id, pool) in design.pools.iter().enumerate().filter(|(_, pool)| is_bought(pool)) {
            let ((nodes, price), order_in_months) =
                (staged::purchase(&stages, id, year, finance), f64::from(year - 1) * 12.0 - finance.lead_time_months);
            purchases.extend((nodes > 0).then(|| Order {
                year,
                order_in_months,
                pool: pool.name.clone(),
                nodes,
                nodes_after: pool.count,
                price,
            }));
        }
    }

    let mut all_now: Vec<_> = winner.uses.iter().map(|used| (winner.design.clone(), used.clone())).collect();
    let all_now_cost = present(&all_now);
    let mut without = Design { is_degraded: true, ..winner.design.clone() };
    without.pools.iter_mut().filter(|pool| is_bought(pool)).for_each(|pool| pool.count = 0);
    let lasts = |years: f64| planner.holds(&without, &planner.demand.required_after(years.min(planner.years)), years);
    let rented = offers
        .iter()
        .filter(|offer| offer.meets_sla && offer.term_years <= 1)
        .min_by(|a, b| a.first_year(finance).0.total_cmp(&b.first_year(finance).0));
    all_now[0] = (without.clone(), planner.year_use(&without, &planner.recorded_load(), 0.0, None)?);
    let (wait_a_year, first_year_without_buying) = match rented {
        _ if finance.years < 2 => (None, "the study covers only one year".to_owned()),
        _ if lasts(1.0)? => (Some(present(&all_now)), "the other pools keep the SLAs".to_owned()),
        Some(offer) => {
            let own = crate::cost::running_cost(&all_now[0].0, &all_now[0].1, finance);
            (
                Some(present(&all_now) + (offer.first_year(finance) - own) * finance.discount(1.0)),
                format!("renting {}", offer.name()),
            )
        }
        None => (None, "the SLAs would be missed, and no way of renting keeps them".to_owned()),
    };
    Ok(Some(Schedule {
        purchases,
        staged: present(&stages),
        all_now: all_now_cost,
        wait_a_year,
        first_year_without_buying,
        has_gap_before_delivery: finance.lead_time_months > 0.0 && !lasts(finance.lead_time_months / 12.0)?,
    }))
}
