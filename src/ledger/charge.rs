//! The price of a GPU-hour that recovers a design's cost.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::cost::node_hours;
use super::entry::Ledger;
use super::usage::{Period, PoolUse};
use crate::catalog::ProfileId;
use crate::study::{Design, Finance, Pool};
use crate::units::{Gpus, Money, Span};

/// One pool's. On a pool without GPUs, the hours are those of a CPU.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ChargeRate {
    pub pool: String,
    /// That work is expected to hold, in each year.
    pub gpu_hours: Vec<f64>,
    /// The share of the hours paid for that work holds.
    pub expected_use: f64,
    /// The same in every year. Charged on `gpu_hours`, the pools' rates recover `cost.total`.
    pub per_gpu_hour: Money,
    /// For each MIG profile that the pool offers.
    pub per_slice_hour: IndexMap<String, Money>,
    /// On time-sliced and MPS GPUs.
    pub per_slot_hour: Option<Money>,
}

/// Pools that nothing holds have none. Their cost, like that of staff, is spread over the others by
/// their own cost. `periods` must all have been simulated.
pub(crate) fn charge_rates(
    design: &Design,
    periods: &[Period],
    ledger: &Ledger,
    finance: &Finance,
) -> Vec<ChargeRate> {
    let in_year = |year| node_hours(design, periods, Span::of_year(year), finance);
    let years: Vec<Vec<PoolUse>> = (1..=finance.years).map(in_year).collect();
    let mut used_pools = Vec::new();
    for (id, pool) in design.pools.iter().enumerate() {
        let used: Vec<PoolUse> = years.iter().map(|year| year[id]).collect();
        if used.iter().any(|year| year.held > 0.0) {
            let own =
                ledger.present_value_of(finance.discount_rate, |entry| entry.is_of(&pool.name));
            used_pools.push((pool, used, own));
        }
    }
    let of_pools: Money = used_pools.iter().map(|(.., own)| *own).sum();
    let total = ledger.present_value(finance.discount_rate);
    let share = |own: Money| match of_pools > Money::ZERO {
        true => own / of_pools,
        false => (used_pools.len() as f64).recip(),
    };
    let rates = used_pools.iter();
    rates
        .map(|(pool, used, own)| rate(pool, used, total * share(*own), finance))
        .collect()
}

/// Charges come in over the years too, so they are discounted like the costs.
pub(crate) fn discounted_hours(yearly: &[f64], finance: &Finance) -> f64 {
    let years = yearly.iter().zip(1..);
    years
        .map(|(hours, year)| hours * finance.discount(f64::from(year)))
        .sum()
}

fn rate(pool: &Pool, used: &[PoolUse], to_recover: Money, finance: &Finance) -> ChargeRate {
    let units = pool.node.billing_units();
    let gpu_hours: Vec<f64> = used.iter().map(|year| year.held * units).collect();
    let per_gpu_hour = to_recover / discounted_hours(&gpu_hours, finance);
    let held: f64 = used.iter().map(|year| year.held).sum();
    let billed: f64 = used.iter().map(|year| year.billed).sum();
    let slot = pool.sharing.slot();
    ChargeRate {
        pool: pool.name.clone(),
        gpu_hours,
        expected_use: (held / billed).min(1.0),
        per_gpu_hour,
        per_slice_hour: slice_rates(pool, per_gpu_hour),
        per_slot_hour: (slot != Gpus::ONE).then(|| per_gpu_hour * slot.count()),
    }
}

/// By the share of a GPU that a slice counts for when it is held.
fn slice_rates(pool: &Pool, per_gpu_hour: Money) -> IndexMap<String, Money> {
    let Some((mig, plan)) = pool.mig() else {
        return IndexMap::new();
    };
    let offered = (0..mig.profiles.len() as ProfileId).filter(|profile| plan.offers(*profile));
    let rate = |profile| {
        (
            mig.get(profile).name.clone(),
            per_gpu_hour * mig.share(profile).count(),
        )
    };
    offered.map(rate).collect()
}
