//! One way of renting in place of buying, sized and costed for each year.

use super::Subject;
use super::swap::is_replaced;
use crate::ledger::staged::{self, Stage};
use crate::ledger::{self, HOURS_A_YEAR, compare};
use crate::results::{Rental, Renting};
use crate::study::{Finance, Pool, PoolId};
use crate::units::Money;

#[derive(Clone)]
pub(super) struct Offer {
    pub rental: Rental,
    /// How it was sized, in words.
    pub sizing: String,
    pub meets_sla: bool,
    /// One for each year.
    pub stages: Vec<Stage>,
    /// The largest of the pools that replace bought ones.
    pub main_pool: PoolId,
}

impl Offer {
    fn pool(&self) -> &Pool {
        &self.stages[self.stages.len() - 1].design.pools[self.main_pool]
    }

    pub fn name(&self) -> String {
        format!("{} {}", self.pool().node.name, self.rental)
    }

    pub fn first_year(&self, finance: &Finance) -> Money {
        ledger::running_cost(&self.stages[0].design, &self.stages[0].used, finance)
    }

    pub fn describe(&self, winner: Subject) -> Renting {
        let finance = &winner.study.finance;
        let pool = self.pool();
        let cash_flow = staged::cash_flow(&self.stages, finance);
        let total = compare::present_cost(&cash_flow, finance.discount_rate);
        Renting {
            supply: self.rental,
            node: pool.node.name.clone(),
            hourly: ledger::hourly_rate(pool, 1, finance),
            priced_on: pool.node.priced_on.map(|day| day.to_string()),
            sizing: self.sizing.clone(),
            meets_sla: self.meets_sla,
            versus: winner.versus(&self.name(), self.meets_sla, total, &cash_flow),
            break_even_utilization: self.break_even_utilization(winner),
            total,
            cash_flow,
        }
    }

    /// It has a meaning only where the winner owns GPUs of this type alone, and these are rented by
    /// the hour.
    fn break_even_utilization(&self, winner: Subject) -> Option<f64> {
        let rented = self.pool();
        let is_like =
            |pool: &Pool| is_replaced(pool) && pool.node.gpu_name() == rented.node.gpu_name();
        let owns_all = winner
            .design
            .pools
            .iter()
            .filter(|pool| pool.count > 0)
            .all(is_like);
        if !owns_all || self.rental.term_years() > 0 {
            return None;
        }
        let finance = &winner.study.finance;
        let result = &winner.evaluated.result;
        let nodes = result.gpus as f64 / f64::from(rented.node.gpus);
        let hourly_rates =
            (1..=finance.years).map(|year| ledger::hourly_rate(rented, year, finance));
        let always_on = finance.present_value(hourly_rates) * HOURS_A_YEAR * nodes;
        Some(result.cost.total / always_on).filter(|share| share.is_finite())
    }
}
