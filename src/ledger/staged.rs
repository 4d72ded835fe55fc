//! The cost of a cluster whose size changes from year to year.

use super::{Purchase, YearUse, compare, running};
use crate::study::{Design, Finance, Pool, PoolId, Supply};
use crate::units::Money;

/// A cluster as it is in one year, with that year's use of it. The stages of one plan all have the
/// same pools.
#[derive(Clone)]
pub(crate) struct Stage {
    pub design: Design,
    pub used: YearUse,
}

/// The nodes that are added to a pool at the start of `year`, counted from 1, and what is paid for
/// them.
pub(crate) fn purchase(
    stages: &[Stage],
    pool: PoolId,
    year: u32,
    finance: &Finance,
) -> (u32, Money) {
    let worth = |pool: &Pool| Purchase::for_pool(pool, finance).capital.total();
    let index = year as usize - 1;
    let now = &stages[index].design.pools[pool];
    let before = index
        .checked_sub(1)
        .map(|index| &stages[index].design.pools[pool]);
    let added = now
        .count
        .saturating_sub(before.map_or(0, |pool| pool.count));
    let price = worth(now) - before.map_or(Money::ZERO, worth);
    (added, price * trend(year, finance))
}

fn trend(year: u32, finance: &Finance) -> f64 {
    (1.0 + finance.hardware_price_trend).powi(year as i32 - 1)
}

/// What is paid at the start, and by the end of each year. Nodes are paid for on delivery, and all
/// are sold at the end.
pub(crate) fn cash_flow(stages: &[Stage], finance: &Finance) -> Vec<Money> {
    let mut flow = vec![Money::ZERO; stages.len() + 1];
    if let Some(first) = stages
        .iter()
        .position(|stage| stage.design.has_hardware_on_site())
    {
        flow[first] += stages[first].design.room_work;
    }
    for (Stage { design, used }, year) in stages.iter().zip(1..) {
        flow[year as usize] += running::of_design(design, used, year, finance).total();
        for (id, pool) in design
            .pools
            .iter()
            .enumerate()
            .filter(|(_, pool)| pool.supply.is_on_site())
        {
            let (added, price) = purchase(stages, id, year, finance);
            flow[year as usize - 1] += price;
            let share_added = f64::from(added) / f64::from(pool.count.max(1));
            flow[stages.len()] +=
                -(Purchase::for_pool(pool, finance).resale * share_added * trend(year, finance));
            if pool.supply != Supply::Buy {
                continue;
            }
            // Nodes that come later are under warranty for longer than the first ones, which
            // `running` assumes.
            for later in year..=stages.len() as u32 {
                let own = running::maintenance(pool, later - year + 1, finance);
                let assumed = running::maintenance(pool, later, finance);
                flow[later as usize] += (own - assumed) * f64::from(added);
            }
        }
    }
    flow
}

pub(crate) fn present_cost(stages: &[Stage], finance: &Finance) -> Money {
    compare::present_cost(&cash_flow(stages, finance), finance.discount_rate)
}
