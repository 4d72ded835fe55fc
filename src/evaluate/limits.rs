//! Which of the study's `[limits]` a design is over.

use crate::ledger::{Cost, most_at_once};
use crate::study::{Design, Pool, Study};
use crate::units::{Money, Watts, grouped, rounded};

/// In words.
pub(crate) fn breaches(design: &Design, cost: &Cost, study: &Study) -> Vec<String> {
    let limits = &study.limits;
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
        let counted = |pool: &Pool| match pool.node.name == *node && pool.stands_in_for.is_none() {
            true => pool.count.into(),
            false => 0.0,
        };
        let nodes = most_at_once(design, &study.finance, counted) as u64;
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
