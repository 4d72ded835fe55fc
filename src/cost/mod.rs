//! Usage to money.

mod capital;
pub(crate) mod compare;
mod running;
mod showback;
pub(crate) mod staged;
mod terms;
mod usage;

use serde::{Deserialize, Serialize};

use crate::study::{Design, Finance, Supply};
use crate::units::Money;
pub(crate) use capital::{Capital, Purchase};
pub(crate) use running::{Running, hourly_rate, on_demand_by_hour, with_savings_plan};
pub(crate) use showback::{Showback, showback};
pub(crate) use terms::{PoolTerms, Terms};
pub(crate) use usage::{PoolUse, YearUse};

pub(crate) const HOURS_A_YEAR: f64 = 8760.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Cost {
    pub upfront: Money,
    /// The first year's running cost.
    pub per_year: Money,
    /// The net present cost over `finance.years`.
    pub total: Money,
    /// In the first year, with cooling.
    pub energy_kwh_per_year: f64,
    pub carbon_tonnes_per_year: Option<f64>,
    /// The even yearly payment that has the same present cost.
    pub equivalent_annual: Money,
    /// At the end, not discounted.
    pub resale: Money,
    /// Part of `total`: replacements for hardware that lasts less than `finance.years`, or a credit for life left.
    pub unequal_life: Money,
    /// The peak draw and the height of the hardware on site.
    pub power_kw: f64,
    pub rack_units: Option<u64>,
    pub capital: Capital,
    pub years: Vec<Year>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Year {
    pub running: Running,
    pub total: Money,
    pub energy_kwh: f64,
    /// Straight-line. It is not cash, and is in no total.
    pub depreciation: Money,
    /// For each pool.
    pub node_hours: Vec<PoolUse>,
}

/// `uses` has an entry for each year.
pub(crate) fn cost(design: &Design, uses: &[YearUse], finance: &Finance) -> Cost {
    let purchases: Vec<Purchase> = design.pools.iter().map(|pool| Purchase::of(pool, finance)).collect();
    let room_work = if is_on_site(design) { design.room_work } else { Money::ZERO };
    let capital =
        purchases.iter().fold(Capital { room_work, ..Capital::default() }, |sum, purchase| sum + purchase.capital);
    let years = uses.iter().zip(1..).map(|(used, year)| {
        let running = running::of_design(design, used, year, finance);
        let written_off = purchases.iter().map(|purchase| purchase.depreciation(year)).sum::<Money>();
        let energy_kwh =
            design.pools.iter().zip(&used.pools).map(|(pool, used)| running::energy_kwh(pool, used, year, finance));
        Year {
            total: running.total(),
            running,
            energy_kwh: energy_kwh.sum(),
            node_hours: used.pools.clone(),
            depreciation: written_off + room_work * f64::from(finance.years).recip(),
        }
    });
    let years: Vec<Year> = years.collect();
    let resale: Money = purchases.iter().map(|purchase| purchase.resale).sum();
    let unequal_life: Money = purchases.iter().map(|purchase| purchase.unequal_life(finance)).sum();
    let running: Money = years.iter().zip(1..).map(|(it, year)| it.total * finance.discount(year.into())).sum();
    let total = capital.total() + running - resale * finance.discount(finance.years.into()) + unequal_life;
    let on_site = || design.pools.iter().filter(|pool| pool.supply.is_on_site() && pool.count > 0);
    let energy_kwh_per_year = years.first().map_or(0.0, |year| year.energy_kwh);
    Cost {
        upfront: capital.total(),
        per_year: years.first().map_or(Money::ZERO, |year| year.total),
        total,
        energy_kwh_per_year,
        carbon_tonnes_per_year: finance.carbon.map(|kg| energy_kwh_per_year * kg / 1000.0),
        equivalent_annual: total * finance.annuity(finance.years).recip(),
        resale,
        unequal_life,
        power_kw: on_site().map(capital::peak_kw).sum::<f64>() + 0.0,
        rack_units: on_site().map(capital::rack_units).sum(),
        capital,
        years,
    }
}

pub(crate) fn running_cost(design: &Design, first_year: &YearUse, finance: &Finance) -> Money {
    running::of_design(design, first_year, 1, finance).total()
}

/// No load could make the design cheaper than this.
pub(crate) fn least_cost(design: &Design, finance: &Finance) -> Cost {
    cost(design, &vec![YearUse::idle(design); finance.years as usize], finance)
}

/// Whether a heavier load would change the bill.
pub(crate) fn depends_on_load(design: &Design, finance: &Finance) -> bool {
    let varies = |pool: &crate::study::Pool| pool.elastic.is_some() || pool.stands_in_for.is_some();
    design.pools.iter().any(varies) || (is_on_site(design) && finance.electricity > Money::ZERO)
}

fn is_on_site(design: &Design) -> bool {
    design.pools.iter().any(|pool| pool.supply.is_on_site() && pool.count > 0)
}

/// The cash that leaves at the start and at the end of each year.
pub(crate) fn cash_flow(cost: &Cost) -> Vec<Money> {
    let mut flow: Vec<Money> = [cost.upfront].into_iter().chain(cost.years.iter().map(|year| year.total)).collect();
    flow.last_mut().into_iter().for_each(|last| *last = *last - cost.resale);
    flow
}

/// Whether the pool is billed whether or not it works.
fn is_committed(supply: Supply) -> bool {
    matches!(supply, Supply::Reserved1y | Supply::Reserved3y)
}
