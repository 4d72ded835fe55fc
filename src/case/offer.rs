//! One way of renting in place of buying, sized and costed for each year.

use super::Subject;
use super::swap::is_replaced;
use crate::ledger::{self, Entry, HOURS_A_YEAR, Kind, Ledger, Plan, Stage};
use crate::results::{Rental, Renting, Return};
use crate::study::{Design, Finance, Pool, PoolId};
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
    /// The study's own design, where it has this rental as one.
    pub design: Option<String>,
}

impl Offer {
    fn last_design(&self) -> &Design {
        &self.stages[self.stages.len() - 1].design
    }

    pub fn pool(&self) -> &Pool {
        &self.last_design().pools[self.main_pool]
    }

    pub fn name(&self) -> String {
        format!("{} {}", self.pool().node.name, self.rental)
    }

    pub fn is_resized(&self) -> bool {
        self.stages[0].design.gpus() < self.last_design().gpus()
            || self.stages[0].design.pools[self.main_pool].count < self.pool().count
    }

    pub fn ledger(&self, finance: &Finance) -> Ledger {
        Plan::in_stages(&self.stages, finance).ledger().priced()
    }

    /// One rental has one price, so a finalist that rents the same nodes in the same way stands for
    /// it, with the study's own settings and discounts.
    pub fn or_as_designed(self, finalists: &[Subject]) -> Self {
        fn terms(design: &Design) -> Vec<(&str, &str, bool, Option<u32>)> {
            let pools = design
                .pools
                .iter()
                .filter(|pool| pool.count > 0 && pool.stands_in_for.is_none());
            let mut terms: Vec<_> = pools
                .map(|pool| {
                    let owned = pool.supply.is_on_site().then_some(pool.count);
                    (
                        pool.node.name.as_str(),
                        pool.supply.name(),
                        pool.elastic.is_some(),
                        owned,
                    )
                })
                .collect();
            terms.sort_unstable();
            terms
        }
        let has_plan = |design: &Design| {
            design
                .savings_plan
                .is_some_and(|plan| plan.hourly > Money::ZERO)
        };
        let own = self.last_design();
        let is_same = |finalist: &&Subject| {
            terms(finalist.design) == terms(own) && has_plan(finalist.design) == has_plan(own)
        };
        let Some(same) = finalists
            .iter()
            .find(is_same)
            .filter(|_| !self.is_resized())
        else {
            return self;
        };
        let is_main = |pool: &Pool| {
            pool.node.name == self.pool().node.name && pool.supply == self.pool().supply
        };
        Self {
            sizing: "as in the study".to_owned(),
            meets_sla: true,
            stages: Stage::each_year(same.design, &same.evaluated.periods),
            main_pool: same.design.pools.iter().position(is_main).unwrap_or(0),
            design: Some(same.design.name.clone()),
            rental: self.rental,
        }
    }

    /// The present value of the main pool's rent.
    pub fn rent_in(&self, ledger: &Ledger, finance: &Finance) -> Money {
        let is_rent = |entry: &Entry| entry.kind == Kind::Rent && entry.is_of(&self.pool().name);
        ledger.present_value_of(finance.discount_rate, is_rent)
    }

    /// The price of a node-hour at which it costs what the winner does.
    pub fn wins_below_hourly(&self, winner: Subject) -> Option<Money> {
        let finance = &winner.study.finance;
        let comparison = winner.compared_with(&self.ledger(finance));
        let rent = self.rent_in(&comparison.other, finance);
        let factor = 1.0 - comparison.saving(finance.discount_rate) / rent;
        // A commitment would be chosen anew at another price.
        let is_linear = self.rental != Rental::SavingsPlan;
        let is_price = factor.is_finite() && factor > 0.0;
        (self.meets_sla && is_linear && is_price)
            .then(|| ledger::hourly_rate(self.pool(), 1, finance) * factor)
    }

    pub fn describe(&self, winner: Subject) -> Renting {
        let finance = &winner.study.finance;
        let pool = self.pool();
        let ledger = self.ledger(finance);
        let versus = winner.versus(&self.name(), self.meets_sla, &ledger);
        Renting {
            supply: self.rental,
            node: pool.node.name.clone(),
            hourly: ledger::hourly_rate(pool, 1, finance),
            priced_on: pool.node.priced_on.map(|day| day.to_string()),
            sizing: self.sizing.clone(),
            is_resized: self.is_resized(),
            design: self.design.clone(),
            meets_sla: self.meets_sla,
            break_even_utilization: self.break_even_utilization(winner, &versus),
            wins_below_hourly: self.wins_below_hourly(winner),
            versus,
            total: ledger.present_value(finance.discount_rate),
            cash_flow: ledger.cash_flow(finance.years),
            ledger,
        }
    }

    /// It has a meaning only where the winner owns GPUs of this type alone, and these are rented by
    /// the hour.
    fn break_even_utilization(&self, winner: Subject, versus: &Return) -> Option<f64> {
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
        let hourly =
            |year| ledger::hourly_rate(rented, year, finance) * finance.discount(year.into());
        let always_on = (1..=finance.years).map(hourly).sum::<Money>() * HOURS_A_YEAR * nodes;
        let owning = result.cost.total + versus.until_delivery;
        Some(owning / always_on).filter(|share| share.is_finite())
    }
}
