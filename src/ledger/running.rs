//! What is paid each year.

use serde::{Deserialize, Serialize};

use super::HOURS_A_YEAR;
use super::capital::{peak_kw, switch_kw};
use super::terms::warranty_years;
use super::usage::{PoolUse, YearUse};
use crate::study::{Design, Finance, Pool, Supply};
use crate::units::{Money, Share};

#[derive(Clone, Copy, Debug, Default, derive_more::Add, Serialize, Deserialize)]
pub(crate) struct Running {
    pub electricity: Money,
    pub maintenance: Money,
    pub colocation: Money,
    pub licences: Money,
    pub lease: Money,
    pub staff: Money,
    pub storage: Money,
    pub rent: Money,
    pub egress: Money,
}

impl Running {
    pub fn lines(self) -> [(&'static str, Money); 9] {
        [
            ("Electricity", self.electricity),
            ("Maintenance", self.maintenance),
            ("Colocation", self.colocation),
            ("Licences", self.licences),
            ("Lease", self.lease),
            ("Staff", self.staff),
            ("Storage", self.storage),
            ("Cloud rent", self.rent),
            ("Egress", self.egress),
        ]
    }

    pub fn total(self) -> Money {
        self.lines().into_iter().map(|(_, amount)| amount).sum()
    }
}

/// The share of a year, counted from 1, before the pool retires.
fn in_service(pool: &Pool, year: u32) -> f64 {
    pool.retires_after_years
        .map_or(1.0, |years| (years - f64::from(year - 1)).clamp(0.0, 1.0))
}

pub(super) fn energy_kwh(pool: &Pool, used: &PoolUse, year: u32, finance: &Finance) -> f64 {
    if !pool.supply.is_on_site() {
        return 0.0;
    }
    let idle = pool.node.idle_power.kilowatts();
    let peak = pool.node.peak_power.kilowatts();
    let always = (idle * f64::from(pool.count) + switch_kw(pool)) * HOURS_A_YEAR;
    (always + (peak - idle) * used.busy) * finance.pue * in_service(pool, year)
}

/// For one node, after discounts. A commitment keeps its price until it is renewed.
pub(crate) fn hourly_rate(pool: &Pool, year: u32, finance: &Finance) -> Money {
    let term = if pool.supply == Supply::Reserved3y {
        3
    } else {
        1
    };
    let trend = (1.0 + finance.cloud_price_trend).powi(((year - 1) / term * term) as i32);
    pool.hourly().unwrap_or_default()
        * (1.0 - pool.discount.map_or(finance.cloud_discount, Share::get))
        * trend
}

/// For one node, in a year of its life counted from 1.
pub(super) fn maintenance(pool: &Pool, year: u32, finance: &Finance) -> Money {
    let quote = &pool.node.quote;
    let full = quote
        .maintenance
        .unwrap_or(pool.node.price.unwrap_or_default() * finance.maintenance);
    full * (f64::from(year) - warranty_years(pool)).clamp(0.0, 1.0)
}

pub(super) fn of_pool(pool: &Pool, used: &PoolUse, year: u32, finance: &Finance) -> Running {
    let count = f64::from(pool.count);
    if !pool.supply.is_on_site() {
        let hours = if pool.supply.is_reserved() {
            count * HOURS_A_YEAR
        } else {
            used.billed
        };
        return Running {
            rent: hourly_rate(pool, year, finance) * hours,
            ..Running::default()
        };
    }
    let quote = &pool.node.quote;
    let share = in_service(pool, year);
    Running {
        electricity: finance.electricity * energy_kwh(pool, used, year, finance),
        maintenance: maintenance(pool, year, finance) * count * share,
        colocation: finance.colocation * peak_kw(pool) * 12.0 * share,
        licences: finance.licences * pool.gpus() as f64 * share,
        lease: quote
            .lease
            .filter(|_| pool.supply == Supply::Lease)
            .unwrap_or_default()
            * count
            * 12.0,
        ..Running::default()
    }
}

pub(super) fn of_design(design: &Design, used: &YearUse, year: u32, finance: &Finance) -> Running {
    let of_pools = design
        .pools
        .iter()
        .zip(&used.pools)
        .map(|(pool, used)| of_pool(pool, used, year, finance));
    let mut running = of_pools.fold(Running::default(), |sum, pool| sum + pool);
    if design.has_hardware_on_site() {
        running.staff += finance.staff;
        running.storage += finance.storage;
    }
    if design
        .pools
        .iter()
        .any(|pool| !pool.supply.is_on_site() && pool.count > 0)
    {
        running.storage += finance.cloud_storage;
        running.egress += finance.cloud_egress;
    }
    if let Some(plan) = design.savings_plan {
        let spend = on_demand_by_hour(design, used, year, finance);
        let without = spend.iter().copied().sum::<Money>() * (HOURS_A_YEAR / spend.len() as f64);
        running.rent += with_savings_plan(&spend, plan.hourly, plan.discount.get()) - without;
    }
    running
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
pub(crate) fn with_savings_plan(spend: &[Money], hourly: Money, discount: f64) -> Money {
    let covered = hourly / (1.0 - discount);
    let beyond: Money = spend
        .iter()
        .map(|spend| (*spend - covered).max(Money::ZERO))
        .sum();
    (hourly + beyond / spend.len() as f64) * HOURS_A_YEAR
}
