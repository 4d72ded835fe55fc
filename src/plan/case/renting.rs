//! The winner's or a finalist's bought nodes, rented instead: in each way that has a price, and sized to keep the
//! same SLAs.

use rayon::iter::Either;
use rayon::prelude::*;

use super::swap::{Swap, always_on, ample, counts, is_replaced, node_for, node_names, swaps};
use super::variant::Variant;
use super::{Inputs, autoscale, schedule, versus};
use crate::cost::{self, HOURS_A_YEAR, YearUse, compare, staged};
use crate::diagnostic::{Error, Result};
use crate::results::{Commitment, Renting};
use crate::study::{Design, Finance, Pool, SavingsPlan, Supply};
use crate::units::{Money, Share};

pub(super) struct Offer {
    supply: String,
    sizing: String,
    pub meets_sla: bool,
    pub term_years: u32,
    pub stages: Vec<(Design, YearUse)>,
    /// The largest of the pools that replace bought ones.
    main: usize,
}

impl Offer {
    fn pool(&self) -> &Pool {
        &self.stages[self.stages.len() - 1].0.pools[self.main]
    }

    pub fn name(&self) -> String {
        format!("{} {}", self.pool().node.name, self.supply)
    }

    pub fn first_year(&self, finance: &Finance) -> Money {
        cost::running_cost(&self.stages[0].0, &self.stages[0].1, finance)
    }

    pub fn describe(&self, inputs: &Inputs) -> Renting {
        let (finance, winner, pool) = (&inputs.planner.study.finance, inputs.winner, self.pool());
        let cash_flow = staged::cash_flow(&self.stages, finance);
        let total = compare::present_cost(&cash_flow, finance.discount_rate);
        let owns_all = winner.design.pools.iter().all(|it| {
            it.count == 0
                || (is_replaced(it)
                    && it.node.gpu.as_ref().map(|gpu| &gpu.name) == pool.node.gpu.as_ref().map(|gpu| &gpu.name))
        });
        let nodes = winner.result.gpus as f64 / f64::from(pool.node.gpus);
        let always_on: f64 = (1..=finance.years)
            .map(|year| cost::hourly_rate(pool, year, finance).0 * finance.discount(year.into()))
            .sum();
        let break_even = winner.result.cost.total.0 / (always_on * HOURS_A_YEAR * nodes);
        Renting {
            supply: self.supply.clone(),
            node: pool.node.name.clone(),
            hourly: cost::hourly_rate(pool, 1, finance),
            priced_on: pool.node.priced_on.map(|day| day.to_string()),
            sizing: self.sizing.clone(),
            meets_sla: self.meets_sla,
            versus: versus(inputs, &self.name(), self.meets_sla, total, &cash_flow),
            break_even_utilization: Some(break_even).filter(|it| it.is_finite() && owns_all && self.term_years == 0),
            total,
            cash_flow,
        }
    }
}

/// Also says why any way of renting is missing.
pub(super) fn offers(inputs: &Inputs) -> (Vec<Offer>, Vec<String>) {
    let rivals = inputs.rivals.iter().map(|(rival, table)| Inputs {
        winner: rival,
        table: table.clone(),
        rivals: Vec::new(),
        ..*inputs
    });
    let rivals: Vec<Inputs> = rivals.collect();
    let mut ways: Vec<(&Inputs, Supply, Swap)> = Vec::new();
    for supply in [Supply::OnDemand, Supply::Reserved1y, Supply::Reserved3y, Supply::Spot] {
        let own = swaps(inputs, supply);
        // The GPU that is cheapest to buy need not be the cheapest to rent.
        let to_beat = own.iter().map(|swap| always_on(swap, supply)).fold(f64::INFINITY, f64::min);
        let others = rivals.iter().flat_map(|rival| swaps(rival, supply).into_iter().map(move |swap| (rival, swap)));
        let others = others.map(|(rival, swap)| (always_on(&swap, supply), rival, swap));
        let is_new = |swap: &Swap| own.iter().all(|other| node_names(other) != node_names(swap));
        let best = others.filter(|(rate, _, swap)| *rate < to_beat && is_new(swap)).min_by(|a, b| a.0.total_cmp(&b.0));
        ways.extend(own.into_iter().map(|swap| (inputs, supply, swap)));
        ways.extend(best.map(|(_, rival, swap)| (rival, supply, swap)));
    }
    let offers = ways.par_iter().with_max_len(1).map(|(base, supply, swap)| {
        let offers = match supply {
            Supply::Reserved1y => reserved(base, swap, *supply, 1).map(Vec::from_iter),
            Supply::Reserved3y => reserved(base, swap, *supply, 3).map(Vec::from_iter),
            _ => by_the_hour(base, swap, *supply),
        };
        let why = match offers {
            Ok(offers) if !offers.is_empty() => return Either::Left(offers),
            Ok(_) => "no number of them that was tried keeps the SLAs".to_owned(),
            Err(error) => error.cause().to_owned(),
        };
        Either::Right(format!("{} {} is left out: {why}.", node_names(swap).join(" and "), supply.name()))
    });
    let (offers, missing): (Vec<Vec<Offer>>, _) = offers.partition_map(|either| either);
    (offers.into_iter().flatten().collect(), missing)
}

fn rented<'a>(inputs: &'a Inputs, swap: &Swap, supply: Supply) -> Variant<'a> {
    let mut variant = Variant::of(inputs);
    for (pool, node) in swap {
        variant.set(&pool.name, "node", node.name.as_str());
        variant.set(&pool.name, "supply", supply.name());
        variant.set(&pool.name, "count", ample(pool, node));
        variant.entry("pools", &pool.name).remove("owner");
    }
    variant
}

fn main_pool(design: &Design, swap: &Swap) -> usize {
    let largest = swap.iter().max_by_key(|(pool, _)| pool.gpus()).map(|(pool, _)| &pool.name);
    design.pools.iter().position(|pool| Some(&pool.name) == largest).unwrap_or(0)
}

fn reserved(inputs: &Inputs, swap: &Swap, supply: Supply, term_years: u32) -> Result<Option<Offer>> {
    let variant = rented(inputs, swap, supply);
    let Some(last) = variant.clone().resizable(|pool| counts(swap, pool)).cheapest(inputs.planner)? else {
        return Ok(None);
    };
    let stages = schedule::by_year(inputs, &variant, &last, term_years, |pool| node_for(swap, pool).is_some())?;
    let main = main_pool(&last.design, swap);
    let (first, most) = (stages[0].0.pools[main].count, last.design.pools[main].count);
    let sizing =
        if first < most { format!("{first} nodes, rising to {most} as terms renew") } else { format!("{most} nodes") };
    Ok(Some(Offer { supply: supply.name().to_owned(), sizing, meets_sla: true, term_years, stages, main }))
}

/// Tries the leanest way of scaling down first. On demand, it also gives the best savings plan.
fn by_the_hour(inputs: &Inputs, swap: &Swap, supply: Supply) -> Result<Vec<Offer>> {
    let (planner, base) = (inputs.planner, rented(inputs, swap, supply));
    let mut elastic = base.clone();
    for (pool, node) in swap {
        elastic.set(&pool.name, "elastic", true);
        elastic.set(&pool.name, "idle_shutdown", "10m");
        if supply == Supply::Spot && node.hourly.on_demand.is_some() {
            elastic.set(&pool.name, "fallback", "on-demand");
        }
    }
    let holds = |design: &Design| planner.holds(design, &planner.required, planner.years);
    let (mut design, mut sizing, holds) = match autoscale::leanest(inputs, &elastic, swap, holds)? {
        Some(design) => (design, "nodes and replicas scale with the load", true),
        None => {
            let design = elastic.design()?;
            let holds = holds(&design)?;
            (design, "nodes are rented only while they have work", holds)
        }
    };
    if !holds
        && supply == Supply::OnDemand
        && let Some(always_on) = base.resizable(|pool| counts(swap, pool)).cheapest(planner)?
    {
        (design, sizing) = (always_on.design.clone(), "always on, since starting nodes is too slow for the SLAs");
    }
    let main = main_pool(&design, swap);
    let discount = commitment_discount(&design.pools[main])
        .filter(|_| supply == Supply::OnDemand && design.savings_plan.is_none());
    // An empty plan changes no cost, but has the use kept by the hour.
    design.savings_plan =
        design.savings_plan.or(discount.map(|discount| SavingsPlan { hourly: Money::ZERO, discount }));
    let it = planner.only_for(planner.required.clone(), planner.years).evaluate(design)?;
    if let Some(obstacle) = &it.result.obstacle {
        return Err(Error::new(obstacle));
    }
    // Rent follows the load as it grows through each year.
    let stages = (0..planner.study.finance.years).map(f64::from).map(|past| {
        Ok((it.design.clone(), planner.year_use(&it.design, &planner.demand.during(past), past, Some(&it.uses[0]))?))
    });
    let stages: Vec<_> = stages.collect::<Result<_>>()?;
    let offer = |supply: &str, sizing: String, term_years, stages| Offer {
        supply: supply.to_owned(),
        sizing,
        meets_sla: it.result.meets_sla,
        term_years,
        stages,
        main,
    };
    let planned = discount.and_then(|discount| {
        let mut stages = stages.clone();
        for ((design, used), year) in stages.iter_mut().zip(1..) {
            let spend = cost::on_demand_by_hour(design, used, year, &planner.study.finance);
            design.savings_plan =
                Some(SavingsPlan { hourly: compare::best_commitment(&spend, discount.get()), discount });
        }
        let first = stages[0].0.savings_plan.map_or(Money::ZERO, |plan| plan.hourly);
        let commits =
            stages.iter().any(|(design, _)| design.savings_plan.is_some_and(|plan| plan.hourly > Money::ZERO));
        let sizing = format!("on demand, with {first} an hour committed in the first year");
        commits.then(|| offer("savings plan", sizing, 1, stages))
    });
    Ok([offer(supply.name(), sizing.to_owned(), 0, stages)].into_iter().chain(planned).collect())
}

/// A savings plan is taken to give what a one-year reservation gives.
fn commitment_discount(pool: &Pool) -> Option<Share> {
    let discount = 1.0 - pool.node.hourly.reserved_1y?.0 / pool.node.hourly.on_demand?.0;
    (discount > 0.0 && discount < 0.95).then(|| Share::new(discount))
}

pub(super) fn commitment(inputs: &Inputs) -> Result<Option<Commitment>> {
    let (planner, mut design) = (inputs.planner, inputs.winner.design.clone());
    let on_demand = design.pools.iter().filter(|pool| pool.supply == Supply::OnDemand && pool.count > 0);
    let Some(discount) =
        design.savings_plan.map(|plan| plan.discount).or(on_demand.into_iter().find_map(commitment_discount))
    else {
        return Ok(None);
    };
    let now = design
        .savings_plan
        .replace(SavingsPlan { hourly: Money::ZERO, discount })
        .map_or(Money::ZERO, |plan| plan.hourly);
    let used = planner.year_use(&design, &planner.recorded_load(), 0.0, None)?;
    let spend = cost::on_demand_by_hour(&design, &used, 1, &planner.study.finance);
    let (hourly, bill) = (compare::best_commitment(&spend, discount.get()), |hourly| {
        cost::with_savings_plan(&spend, hourly, discount.get())
    });
    Ok(Some(Commitment { discount: discount.get(), hourly, saves_per_year: bill(now) - bill(hourly) }))
}
