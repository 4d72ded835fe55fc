//! The sums of one design's ledger.

use serde::{Deserialize, Serialize};

use super::capital::Capital;
use super::entry::{Entry, Kind, Ledger};
use super::plan::Plan;
use super::site;
use super::usage::{Period, PoolUse, YearUse};
use crate::study::{Design, Finance};
use crate::units::{Money, Span};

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
    /// Part of `total`: replacements for hardware that lasts less than `finance.years`, less the
    /// value of any life left.
    pub unequal_life: Money,
    /// The peak draw and the height of the hardware on site, at their most.
    pub power_kw: f64,
    pub rack_units: Option<u64>,
    pub capital: Capital,
    pub years: Vec<Year>,
    #[serde(default)]
    pub ledger: Ledger,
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

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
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
    fn in_year(ledger: &Ledger, year: u32) -> Self {
        let sum = |kind| ledger.sum(|entry| entry.kind == kind && entry.year() == year);
        Self {
            electricity: sum(Kind::Electricity),
            maintenance: sum(Kind::Maintenance),
            colocation: sum(Kind::Colocation),
            licences: sum(Kind::Licences),
            lease: sum(Kind::Lease),
            staff: sum(Kind::Staff),
            storage: sum(Kind::Storage) + sum(Kind::CloudStorage),
            rent: sum(Kind::Rent) + sum(Kind::SavingsPlan),
            egress: sum(Kind::Egress),
        }
    }
}

/// What is paid at the start, for the entries that `counts` accepts.
pub(crate) fn upfront(ledger: &Ledger, counts: impl Fn(&Entry) -> bool) -> Capital {
    let sum = |kind| ledger.sum(|entry| entry.kind == kind && entry.year() == 0 && counts(entry));
    Capital {
        hardware: sum(Kind::Hardware),
        network: sum(Kind::Network),
        tax: sum(Kind::Tax),
        room_work: sum(Kind::RoomWork),
    }
}

/// `periods` cover every year.
pub(crate) fn cost(design: &Design, periods: &[Period], finance: &Finance) -> Cost {
    let plan = Plan::for_design(design, periods, finance);
    let ledger = plan.ledger();
    let purchases = plan.purchases();
    let end = f64::from(finance.years);
    let capital = upfront(&ledger, |_| true);
    let year = |year: u32| {
        let electricity = ledger
            .entries()
            .filter(|entry| entry.kind == Kind::Electricity);
        let in_year = electricity.filter(|entry| entry.year() == year);
        let kwh: f64 = in_year.filter_map(|entry| entry.quantity).sum();
        let span = Span::of_year(year);
        let written_off = purchases
            .iter()
            .map(|purchase| purchase.depreciation(span, finance));
        Year {
            running: Running::in_year(&ledger, year),
            total: ledger.sum(|entry| entry.period.is_some() && entry.year() == year),
            // An empty sum is a negative zero.
            energy_kwh: kwh * finance.pue + 0.0,
            depreciation: written_off.sum::<Money>() + capital.room_work / end,
            node_hours: node_hours(design, periods, span, finance),
        }
    };
    let years: Vec<Year> = (1..=finance.years).map(year).collect();
    let is_final_resale = |entry: &Entry| entry.kind == Kind::Resale && entry.after_years == end;
    let is_of_life =
        |entry: &Entry| entry.year() > 0 && entry.period.is_none() && !is_final_resale(entry);
    let total = ledger.present_value(finance.discount_rate);
    let energy_kwh_per_year = years[0].energy_kwh;
    Cost {
        upfront: capital.total(),
        per_year: years[0].total,
        total,
        energy_kwh_per_year,
        carbon_tonnes_per_year: finance.carbon.map(|kg| energy_kwh_per_year * kg / 1000.0),
        equivalent_annual: total / finance.annuity(end),
        resale: Money::ZERO - ledger.sum(is_final_resale),
        unequal_life: ledger.present_value_of(finance.discount_rate, is_of_life),
        power_kw: site::most_kw(design, finance),
        rack_units: site::most_rack_units(design, finance),
        capital,
        years,
        ledger: ledger.priced(),
    }
}

/// For each pool.
pub(super) fn node_hours(
    design: &Design,
    periods: &[Period],
    year: Span,
    finance: &Finance,
) -> Vec<PoolUse> {
    let mut pools = vec![PoolUse::default(); design.pools.len()];
    for period in periods {
        for ((pool, used), sum) in design.pools.iter().zip(&period.used.pools).zip(&mut pools) {
            let served = pool.in_service(finance).overlap(period.span);
            let years = served
                .and_then(|served| served.overlap(year))
                .map_or(0.0, Span::years);
            sum.billed += used.billed * years;
            sum.busy += used.busy * years;
            sum.held += used.held * years;
        }
    }
    pools
}

/// Every year, with nothing run.
pub(crate) fn idle_periods(design: &Design, finance: &Finance) -> Vec<Period> {
    let period = |year| Period {
        span: Span::of_year(year),
        used: YearUse::idle(design),
    };
    (1..=finance.years).map(period).collect()
}

/// No load could make the design cheaper than this.
pub(crate) fn least_cost(design: &Design, finance: &Finance) -> Cost {
    cost(design, &idle_periods(design, finance), finance)
}

/// The present value of what use adds to one line of a design's running costs.
pub(crate) fn added_by_use(
    design: &Design,
    cost: &Cost,
    finance: &Finance,
    line: fn(&Running) -> Money,
) -> Money {
    let idle = least_cost(design, finance);
    let years = cost.years.iter().zip(&idle.years).zip(1..);
    let added = years.map(|((used, idle), year)| {
        (line(&used.running) - line(&idle.running)) * finance.discount(f64::from(year))
    });
    added.sum()
}
