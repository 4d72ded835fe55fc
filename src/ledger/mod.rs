//! Usage and prices to costs, and every sum of them.

mod capital;
pub(crate) mod compare;
mod running;
mod showback;
pub(crate) mod staged;
mod terms;
mod usage;

use serde::{Deserialize, Serialize};

use crate::study::{Design, Finance};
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
    /// Part of `total`: replacements for hardware that lasts less than `finance.years`, or a credit
    /// for life left.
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
    let purchases: Vec<Purchase> = design
        .pools
        .iter()
        .map(|pool| Purchase::for_pool(pool, finance))
        .collect();
    let room_work = if design.has_hardware_on_site() {
        design.room_work
    } else {
        Money::ZERO
    };
    let mut capital = Capital {
        room_work,
        ..Capital::default()
    };
    for purchase in &purchases {
        capital = capital + purchase.capital;
    }
    let mut years = Vec::new();
    for (used, year) in uses.iter().zip(1..) {
        let running = running::of_design(design, used, year, finance);
        let written_off: Money = purchases
            .iter()
            .map(|purchase| purchase.depreciation(year))
            .sum();
        let pools = design.pools.iter().zip(&used.pools);
        years.push(Year {
            total: running.total(),
            running,
            energy_kwh: pools
                .map(|(pool, used)| running::energy_kwh(pool, used, year, finance))
                .sum(),
            node_hours: used.pools.clone(),
            depreciation: written_off + room_work * f64::from(finance.years).recip(),
        });
    }
    let resale: Money = purchases.iter().map(|purchase| purchase.resale).sum();
    let unequal_life: Money = purchases
        .iter()
        .map(|purchase| purchase.unequal_life(finance))
        .sum();
    let running = finance.present_value(years.iter().map(|year| year.total));
    let total =
        capital.total() + running - resale * finance.discount(finance.years.into()) + unequal_life;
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
        // An empty sum is a negative zero.
        power_kw: design.pools_on_site().map(capital::peak_kw).sum::<f64>() + 0.0,
        rack_units: design.pools_on_site().map(capital::rack_units).sum(),
        capital,
        years,
    }
}

pub(crate) fn running_cost(design: &Design, first_year: &YearUse, finance: &Finance) -> Money {
    running::of_design(design, first_year, 1, finance).total()
}

/// No load could make the design cheaper than this.
pub(crate) fn least_cost(design: &Design, finance: &Finance) -> Cost {
    cost(
        design,
        &vec![YearUse::idle(design); finance.years as usize],
        finance,
    )
}

/// The present value of what use adds to one line of a design's running costs.
pub(crate) fn added_by_use(
    design: &Design,
    cost: &Cost,
    finance: &Finance,
    line: fn(&Running) -> Money,
) -> Money {
    let idle = least_cost(design, finance);
    let years = cost.years.iter().zip(&idle.years);
    finance.present_value(years.map(|(used, idle)| line(&used.running) - line(&idle.running)))
}

/// Whether a heavier load would change the bill.
pub(crate) fn depends_on_load(design: &Design, finance: &Finance) -> bool {
    let rents_by_use = design
        .pools
        .iter()
        .any(|pool| pool.elastic.is_some() || pool.stands_in_for.is_some());
    rents_by_use || (design.has_hardware_on_site() && finance.electricity > Money::ZERO)
}

impl Cost {
    /// The cash that leaves at the start and at the end of each year.
    pub fn cash_flow(&self) -> Vec<Money> {
        let mut flow = vec![self.upfront];
        flow.extend(self.years.iter().map(|year| year.total));
        let last = self.years.len();
        flow[last] = flow[last] - self.resale;
        flow
    }
}
