//! Which of the study's `[limits]` a design is over.

use crate::ledger::Cost;
use crate::study::{Design, Limits};
use crate::units::{Money, Watts, grouped, rounded};

/// In words.
pub(crate) fn breaches(design: &Design, cost: &Cost, limits: &Limits) -> Vec<String> {
    let money = |what, amount: Money, most: Option<Money>| {
        over(what, amount.amount(), most.map(Money::amount), grouped)
    };
    let count = |what: &str, count: u64, most: Option<u64>| {
        over(what, count as f64, most.map(|most| most as f64), |count| {
            rounded(count, 0)
        })
    };
    let mut breaches = Vec::new();
    breaches.extend(money("upfront cost", cost.upfront, limits.budget));
    breaches.extend(money("total cost", cost.total, limits.total_budget));
    let kilowatts = |kw: f64| format!("{} kW", rounded(kw, 1));
    breaches.extend(over(
        "peak power",
        cost.power_kw,
        limits.power.map(Watts::kilowatts),
        kilowatts,
    ));
    breaches.extend(count(
        "rack units",
        cost.rack_units.unwrap_or(0),
        limits.rack_units,
    ));
    if limits.rack_units.is_some()
        && let Some(pool) = design
            .pools_on_site()
            .find(|pool| pool.node.rack_units.is_none())
    {
        breaches.push(format!(
            "node `{}` has no `rack_units` to check against the limit",
            pool.node.name
        ));
    }
    for (node, most) in &limits.nodes {
        let pools = design
            .pools
            .iter()
            .filter(|pool| pool.node.name == *node && pool.stands_in_for.is_none());
        let nodes = pools.map(|pool| u64::from(pool.count)).sum();
        breaches.extend(count(&format!("the count of {node}"), nodes, Some(*most)));
    }
    breaches
}

fn over(what: &str, value: f64, most: Option<f64>, show: impl Fn(f64) -> String) -> Option<String> {
    let most = most.filter(|most| value > most * (1.0 + 1e-12))?;
    Some(format!(
        "{what} {} is over the limit of {}",
        show(value),
        show(most)
    ))
}
