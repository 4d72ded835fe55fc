//! The most power and space that a design takes at any one time.

use super::capital::switches;
use crate::study::{Design, Finance, Pool};
use crate::units::Span;

pub(super) fn switch_kw(pool: &Pool) -> f64 {
    let each = pool
        .node
        .quote
        .switch
        .map_or(0.0, |switch| switch.power.kilowatts());
    each * f64::from(switches(pool, pool.count))
}

pub(super) fn peak_kw(pool: &Pool) -> f64 {
    pool.node.peak_power.kilowatts() * f64::from(pool.count) + switch_kw(pool)
}

fn rack_units(pool: &Pool) -> f64 {
    let switch = pool.node.quote.switch.map_or(0, |switch| switch.rack_units);
    let nodes = f64::from(pool.node.rack_units.unwrap_or(0)) * f64::from(pool.count);
    nodes + f64::from(switch) * f64::from(switches(pool, pool.count))
}

/// Nodes that retire by the time that others are delivered make room for them.
pub(crate) fn most_at_once(
    design: &Design,
    finance: &Finance,
    taken: impl Fn(&Pool) -> f64,
) -> f64 {
    let taken_after = |years: f64| {
        let is_there = |service: Span| service.contains(years + Pool::GRACE);
        let there = design
            .pools
            .iter()
            .filter(|pool| is_there(pool.in_service(finance)));
        there.map(&taken).sum()
    };
    [0.0, finance.lead_time_years()]
        .map(taken_after)
        .into_iter()
        .fold(0.0, f64::max)
}

fn on_site(taken: fn(&Pool) -> f64) -> impl Fn(&Pool) -> f64 {
    move |pool| {
        if pool.supply.is_on_site() {
            taken(pool)
        } else {
            0.0
        }
    }
}

pub(super) fn most_kw(design: &Design, finance: &Finance) -> f64 {
    // An empty sum is a negative zero.
    most_at_once(design, finance, on_site(peak_kw)) + 0.0
}

/// None where the height of some node is unknown.
pub(super) fn most_rack_units(design: &Design, finance: &Finance) -> Option<u64> {
    let is_known = design
        .pools_on_site()
        .all(|pool| pool.node.rack_units.is_some());
    is_known.then(|| most_at_once(design, finance, on_site(rack_units)) as u64)
}
