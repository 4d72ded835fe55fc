//! A year's cost, capital included, shared out by who held the hardware.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::entry::{Entry, Kind, Ledger};
use super::plan::Plan;
use super::usage::{Period, YearUse};
use crate::sim::{PoolUsage, Usage};
use crate::study::{Design, Finance, Pool, Workloads};
use crate::units::{Money, Span};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Showback {
    /// A year's running cost at the recorded load, and a year's share of the purchase.
    pub per_year: Money,
    pub by_workload: IndexMap<String, Money>,
    /// The jobs' part again, by team. Only the largest teams are named.
    pub by_team: IndexMap<String, Money>,
    /// Hardware that nothing held.
    pub idle: Money,
}

const MOST_TEAMS: usize = 20;

impl Showback {
    /// A workload's cost with its share of the idle hardware, which is what its unit costs must
    /// cover.
    pub fn with_idle(&self, workload: &str) -> Money {
        let used = self.per_year - self.idle;
        if used > Money::ZERO {
            self.by_workload[workload] * (self.per_year / used)
        } else {
            Money::ZERO
        }
    }
}

pub(crate) fn showback(
    design: &Design,
    workloads: &Workloads,
    usage: &Usage,
    used: &YearUse,
    finance: &Finance,
) -> Showback {
    let ledger = recorded_year(design, used, finance);
    let per_year = ledger.sum(|_| true);
    let pool_cost = |pool: &Pool| ledger.sum(|entry| entry.is_of(&pool.name));
    let pool_costs: Vec<Money> = design.pools.iter().map(pool_cost).collect();
    // Staff and the like belong to no pool, so they are spread over the pools by cost.
    let overhead = per_year / pool_costs.iter().copied().sum::<Money>();
    let pools = design.pools.iter().zip(&usage.pools).zip(pool_costs);
    let rates: Vec<Money> = pools
        .map(|((pool, used), cost)| unit_rate(pool, used, cost, overhead))
        .collect();
    let charge = |held: &dyn Fn(&PoolUsage) -> f64| -> Money {
        usage
            .pools
            .iter()
            .zip(&rates)
            .map(|(pool, rate)| *rate * held(pool))
            .sum()
    };

    let mut by_workload = IndexMap::new();
    for (index, name) in workloads.names().enumerate() {
        by_workload.insert(name.to_owned(), charge(&|pool| pool.by_workload[index]));
    }
    let mut by_team = IndexMap::new();
    for (index, name) in workloads.teams.iter().enumerate() {
        by_team.insert(name.clone(), charge(&|pool| pool.by_team[index]));
    }
    let idle = (per_year - by_workload.values().copied().sum()).max(Money::ZERO);
    Showback {
        per_year,
        by_workload,
        by_team: largest_teams(by_team),
        idle,
    }
}

/// A whole first year at the recorded load, with what is paid once spread evenly over its life.
fn recorded_year(design: &Design, used: &YearUse, finance: &Finance) -> Ledger {
    let mut finance = finance.clone();
    finance.lead_time_months = 0.0;
    let span = Span::of_year(1);
    let periods = [Period {
        span,
        used: used.clone(),
    }];
    let plan = Plan::for_design(design, &periods, &finance);
    let ledger = plan.ledger();
    let running = ledger
        .entries()
        .filter(|entry| entry.period.is_some() && entry.year() == 1);
    let mut entries: Vec<Entry> = running.cloned().collect();
    for purchase in plan
        .purchases()
        .iter()
        .filter(|purchase| !purchase.is_replacement)
    {
        let yearly = Entry::running(span, Kind::Hardware, purchase.equivalent_annual(&finance));
        entries.push(yearly.of_pool(&purchase.pool.name));
    }
    let room_work = ledger.sum(|entry| entry.kind == Kind::RoomWork);
    let yearly = room_work / finance.annuity(finance.years.into());
    entries.push(Entry::running(span, Kind::RoomWork, yearly));
    entries.into_iter().collect()
}

/// What a year of a pool costs, for each second that one of its GPUs, or else CPUs, was there in
/// the scored window.
fn unit_rate(pool: &Pool, used: &PoolUsage, cost: Money, overhead: f64) -> Money {
    if used.node_secs > 0.0 && cost > Money::ZERO {
        cost * (overhead / (used.node_secs * pool.node.billing_units()))
    } else {
        Money::ZERO
    }
}

fn largest_teams(mut teams: IndexMap<String, Money>) -> IndexMap<String, Money> {
    teams.sort_by(|_, a, _, b| b.total_cmp(a));
    if teams.len() > MOST_TEAMS {
        let others = teams.split_off(MOST_TEAMS);
        teams.insert(
            format!("({} other teams)", others.len()),
            others.into_values().sum(),
        );
    }
    teams
}
