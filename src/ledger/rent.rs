//! What rented nodes cost.

use super::entry::{Entry, Kind};
use super::usage::{HOURS_A_YEAR, Period, YearUse};
use crate::study::{Design, Finance, Pool, Supply};
use crate::units::{Money, Share};

/// In years. A commitment keeps its price until it is renewed.
fn priced_after(pool: &Pool, year: u32) -> u32 {
    let term = if pool.supply == Supply::Reserved3y {
        3
    } else {
        1
    };
    (year - 1) / term * term
}

/// For one node, after discounts.
pub(crate) fn hourly_rate(pool: &Pool, year: u32, finance: &Finance) -> Money {
    let trend = (1.0 + finance.cloud_price_trend).powi(priced_after(pool, year) as i32);
    let discount = pool.discount.map_or(finance.cloud_discount, Share::get);
    pool.hourly().unwrap_or_default() * (1.0 - discount) * trend
}

pub(super) fn entries(design: &Design, period: &Period, finance: &Finance) -> Vec<Entry> {
    let Period { span, used } = period;
    let year = period.year();
    let mut entries = Vec::new();
    for (pool, used) in design.pools.iter().zip(&used.pools) {
        if pool.supply.is_on_site() || pool.count == 0 {
            continue;
        }
        let hours_a_year = match pool.supply.is_reserved() {
            true => f64::from(pool.count) * HOURS_A_YEAR,
            false => used.billed,
        };
        let rent = Entry::running(*span, Kind::Rent, hourly_rate(pool, year, finance))
            .times(hours_a_year * span.years())
            .priced_after(priced_after(pool, year).into());
        entries.push(rent.of_pool(&pool.name));
    }
    if let Some(plan) = design.savings_plan {
        let spend = on_demand_by_hour(design, used, year, finance);
        let without = with_savings_plan(&spend, Money::ZERO, 0.0);
        let change = with_savings_plan(&spend, plan.hourly, plan.discount.get()) - without;
        entries.push(Entry::running(
            *span,
            Kind::SavingsPlan,
            change * span.years(),
        ));
    }
    entries
}

/// What the on-demand pools cost in each simulated hour. Without a timeline, one hour at their
/// mean.
pub(crate) fn on_demand_by_hour(
    design: &Design,
    used: &YearUse,
    year: u32,
    finance: &Finance,
) -> Vec<Money> {
    let mean = [used
        .pools
        .iter()
        .map(|pool| pool.billed / HOURS_A_YEAR)
        .collect()];
    let hours: &[Vec<f64>] = if used.hours.is_empty() {
        &mean
    } else {
        &used.hours
    };
    let spend = |nodes: &Vec<f64>| {
        let on_demand = design
            .pools
            .iter()
            .zip(nodes)
            .filter(|(pool, _)| pool.supply == Supply::OnDemand);
        on_demand
            .map(|(pool, nodes)| hourly_rate(pool, year, finance) * *nodes)
            .sum()
    };
    hours.iter().map(spend).collect()
}

/// A year's bill. What is not used of an hour's commitment lapses, and the rest of the use is at
/// the full price.
fn with_savings_plan(spend: &[Money], hourly: Money, discount: f64) -> Money {
    let covered = hourly / (1.0 - discount);
    let beyond: Money = spend
        .iter()
        .map(|spend| (*spend - covered).max(Money::ZERO))
        .sum();
    (hourly + beyond / spend.len() as f64) * HOURS_A_YEAR
}

/// The hourly commitment that costs least: one more unit pays while it is used for more than `1 -
/// discount` of the hours. Each spend comes with the time that it stands for.
pub(crate) fn best_commitment(mut spends: Vec<(Money, f64)>, discount: f64) -> Money {
    spends.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    let all: f64 = spends.iter().map(|(_, time)| time).sum();
    let mut used = 0.0;
    for (level, time) in spends {
        used += time / all;
        if used > 1.0 - discount + 1e-9 {
            return level * (1.0 - discount);
        }
    }
    Money::ZERO
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn best_commitment_covers_what_is_used_often_enough() {
        // At 40% off, a level pays if it is used over 60% of the time: 20 is (75%), and 30 is not
        // (50%).
        let spend = [10.0, 20.0, 30.0, 40.0].map(Money::new);
        let hours = spend.map(|spend| (spend, 1.0)).to_vec();
        assert_eq!(best_commitment(hours, 0.4), Money::new(12.0));
        assert_eq!(
            with_savings_plan(&spend, Money::new(12.0), 0.4),
            Money::new((12.0 + 30.0 / 4.0) * HOURS_A_YEAR)
        );
    }
}
