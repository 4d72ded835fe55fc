//! The cost of a cluster whose size changes from year to year.

use super::{Purchase, YearUse, is_on_site, running};
use crate::study::{Design, Finance, Supply};
use crate::units::Money;

/// One design for each year, all with the same pools, and that year's use of it.
pub(crate) type Stages = [(Design, YearUse)];

/// What is paid at the start of `year`, counted from 1, to bring a pool up to that year's count.
pub(crate) fn purchase(stages: &Stages, pool: usize, year: u32, finance: &Finance) -> (u32, Money) {
    let fleet = |year: u32| year.checked_sub(1).map(|index| &stages[index as usize].0.pools[pool]);
    let worth = |year: u32| {
        fleet(year).map_or((0, Money::ZERO), |pool| (pool.count, Purchase::of(pool, finance).capital.total()))
    };
    let (before, after) = (worth(year - 1), worth(year));
    (after.0.saturating_sub(before.0), (after.1 - before.1) * trend(year, finance))
}

fn trend(year: u32, finance: &Finance) -> f64 {
    (1.0 + finance.hardware_price_trend).powi(year as i32 - 1)
}

/// What is paid at the start, and by the end of each year. Nodes are paid for on delivery, and all are sold at the end.
pub(crate) fn cash_flow(stages: &Stages, finance: &Finance) -> Vec<Money> {
    let mut flow = vec![Money::ZERO; stages.len() + 1];
    if let Some(first) = stages.iter().position(|(design, _)| is_on_site(design)) {
        flow[first] += stages[first].0.room_work;
    }
    for ((design, used), year) in stages.iter().zip(1..) {
        flow[year as usize] += running::of_design(design, used, year, finance).total();
        for (id, pool) in design.pools.iter().enumerate().filter(|(_, pool)| pool.supply.is_on_site()) {
            let (added, price) = purchase(stages, id, year, finance);
            flow[year as usize - 1] += price;
            let resale = Purchase::of(pool, finance).resale
                * (f64::from(added) / f64::from(pool.count.max(1)))
                * trend(year, finance);
            flow[stages.len()] += resale * -1.0;
            // Nodes that come later are under warranty for longer than the first ones, which `running` assumes.
            for later in (year..=stages.len() as u32).filter(|_| pool.supply == Supply::Buy) {
                let extra =
                    running::maintenance(pool, later - year + 1, finance) - running::maintenance(pool, later, finance);
                flow[later as usize] += extra * f64::from(added);
            }
        }
    }
    flow
}
