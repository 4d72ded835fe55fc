//! What a design's cost depends on beyond its pools' prices and `[finance]`, so that it can be
//! worked out again.

use serde::{Deserialize, Serialize};

use super::entry::Ledger;
use crate::study::{Design, Finance, Pool, Supply};
use crate::units::{Money, Years};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Terms {
    pub pools: Vec<PoolTerms>,
    pub has_savings_plan: bool,
    /// What the ledger leaves out because its price is zero, such as staff.
    #[serde(default)]
    pub unpriced: Ledger,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PoolTerms {
    pub idle_kw: f64,
    pub tax: f64,
    pub switch: Option<SwitchTerms>,
    pub warranty_years: f64,
    /// For one node and year, in place of `finance.maintenance`.
    pub maintenance: Option<Money>,
    /// `life` to the nearest year, or else `finance.years`.
    pub life_years: u32,
    /// In years, where the quote gives one.
    #[serde(default)]
    pub life: Option<f64>,
    /// For one node and month.
    pub lease: Option<Money>,
    pub retires_after_years: Option<f64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct SwitchTerms {
    pub nodes: u32,
    pub price: Money,
    pub kw: f64,
    pub rack_units: u32,
}

impl Terms {
    pub fn for_design(design: &Design, ledger: &Ledger, finance: &Finance) -> Self {
        Self {
            pools: design
                .pools
                .iter()
                .map(|pool| PoolTerms::for_pool(pool, finance))
                .collect(),
            has_savings_plan: design.savings_plan.is_some(),
            unpriced: ledger.only(|entry| entry.amount == Money::ZERO),
        }
    }
}

impl PoolTerms {
    fn for_pool(pool: &Pool, finance: &Finance) -> Self {
        let quote = &pool.node.quote;
        let life = quote.life.map(Years::get);
        Self {
            idle_kw: pool.node.idle_power.kilowatts(),
            tax: quote.tax.map_or(0.0, |tax| tax.get()),
            switch: quote.switch.map(|switch| SwitchTerms {
                nodes: switch.nodes,
                price: switch.price,
                kw: switch.power.kilowatts(),
                rack_units: switch.rack_units,
            }),
            warranty_years: warranty_years(pool),
            maintenance: quote.maintenance,
            life_years: life.map_or(finance.years, |life| life.round() as u32),
            life,
            lease: quote.lease.filter(|_| pool.supply == Supply::Lease),
            retires_after_years: pool.retires_after_years,
        }
    }
}

fn warranty_years(pool: &Pool) -> f64 {
    if pool.supply == Supply::Existing {
        0.0
    } else {
        pool.node.quote.warranty.get()
    }
}
