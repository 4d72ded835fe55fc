//! Usage and prices to dated entries, and every sum of them.

mod capital;
mod charge;
mod compare;
mod cost;
mod entry;
mod plan;
mod rent;
mod running;
mod showback;
mod site;
mod terms;
mod usage;

pub(crate) use capital::{Capital, Purchase};
pub(crate) use charge::{ChargeRate, charge_rates, discounted_hours};
pub(crate) use compare::Comparison;
pub(crate) use cost::{Cost, added_by_use, cost, idle_periods, least_cost, upfront};
pub(crate) use entry::{Entry, Kind, Ledger};
pub(crate) use plan::{Plan, Stage};
pub(crate) use rent::{best_commitment, hourly_rate, on_demand_by_hour};
pub(crate) use showback::{Showback, showback};
pub(crate) use site::most_at_once;
pub(crate) use terms::{PoolTerms, Terms};
pub(crate) use usage::{HOURS_A_YEAR, Period, YearUse};
