//! A year's cost, capital included, shared out by who held the hardware.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Purchase, YearUse, running};
use crate::sim::Usage;
use crate::study::{Design, Finance, Workloads};
use crate::units::Money;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Showback {
    /// The first year's running cost, and a year's share of the purchase.
    pub per_year: Money,
    pub by_workload: IndexMap<String, Money>,
    /// The jobs' part again, by team. Only the largest teams are named.
    pub by_team: IndexMap<String, Money>,
    /// Hardware that nothing held.
    pub idle: Money,
}

const MOST_TEAMS: usize = 20;

impl Showback {
    /// A workload's cost with its share of the idle hardware, which is what its unit costs must cover.
    pub fn with_idle(&self, workload: &str) -> Money {
        let used = self.per_year - self.idle;
        if used > Money::ZERO { self.by_workload[workload] * (self.per_year.0 / used.0) } else { Money::ZERO }
    }
}

pub(crate) fn showback(
    design: &Design,
    workloads: &Workloads,
    usage: &Usage,
    used: &YearUse,
    finance: &Finance,
) -> Showback {
    let capital = |pool| Purchase::of(pool, finance).equivalent_annual(finance);
    let own = design
        .pools
        .iter()
        .zip(&used.pools)
        .map(|(pool, used)| capital(pool) + running::of_pool(pool, used, 1, finance).total());
    let own: Vec<Money> = own.collect();
    let room_work =
        if super::is_on_site(design) { design.room_work * finance.annuity(finance.years).recip() } else { Money::ZERO };
    let per_year = design.pools.iter().map(capital).sum::<Money>()
        + room_work
        + running::of_design(design, used, 1, finance).total();
    // Staff and the like belong to no pool, so they are spread over the pools by cost.
    let overhead = per_year.0 / own.iter().copied().sum::<Money>().0.max(f64::MIN_POSITIVE);
    let rates = design.pools.iter().zip(&usage.pools).zip(&own).map(|((pool, used), own)| {
        let on_a_node =
            if pool.node.gpus > 0 { pool.node.gpus.into() } else { pool.node.cpus.map_or(1.0, |cpus| cpus.count()) };
        if used.node_secs > 0.0 && own.0 > 0.0 { *own * (overhead / (used.node_secs * on_a_node)) } else { Money::ZERO }
    });
    let rates: Vec<Money> = rates.collect();
    let charge = |held: &dyn Fn(&crate::sim::PoolUsage) -> f64| {
        usage.pools.iter().zip(&rates).map(|(pool, rate)| *rate * held(pool)).sum()
    };
    let by_workload =
        workloads.names().enumerate().map(|(index, name)| (name.to_owned(), charge(&|pool| pool.by_workload[index])));
    let by_workload: IndexMap<String, Money> = by_workload.collect();
    let by_team =
        workloads.teams.iter().enumerate().map(|(index, name)| (name.clone(), charge(&|pool| pool.by_team[index])));
    let mut by_team: IndexMap<String, Money> = by_team.collect();
    by_team.sort_by(|_, a, _, b| b.0.total_cmp(&a.0));
    if by_team.len() > MOST_TEAMS {
        let others = by_team.split_off(MOST_TEAMS);
        by_team.insert(format!("({} other teams)", others.len()), others.into_values().sum());
    }
    let idle = Money((per_year - by_workload.values().copied().sum()).0.max(0.0));
    Showback { per_year, by_workload, by_team, idle }
}
