//! Warnings that a design's cost rests on old prices, or leaves something out.

use indexmap::IndexMap;

use crate::diagnostic::{Warning, WarningKind};
use crate::study::{Design, Pool, Study, Supply, Workloads};
use crate::units::Time;

const HALF_A_YEAR_IN_HOURS: i64 = 183 * 24;

pub(crate) fn of_prices(study: &Study, design: &Design) -> Vec<Warning> {
    let today = study.finance.first_day();
    let pools = || design.pools.iter().filter(|pool| pool.count > 0);
    let paid_for = pools().filter(|pool| pool.supply != Supply::Existing);
    let nodes: IndexMap<_, _> = paid_for.map(|pool| (&pool.node.name, &pool.node)).collect();
    let mut warnings = Vec::new();
    for (name, node) in nodes {
        if let Some(day) = node
            .priced_on
            .filter(|day| day.duration_until(today).as_hours() > HALF_A_YEAR_IN_HOURS)
        {
            let message = format!("the price of `{name}` dates from {day}, over six months ago");
            let remedy = "get a current quote, and put it under [nodes.NAME]";
            warnings.push(Warning::new(WarningKind::StalePrice, message, remedy));
        }
        if let Some(day) = node.withdrawn_on {
            let message = format!("`{name}` is not on offer after {day}");
            warnings.push(Warning::new(
                WarningKind::ExpiredQuote,
                message,
                "choose another node",
            ));
        }
        if let Some(day) = node.quote.expires.filter(|day| *day < today) {
            let message = format!("the quote for `{name}` expired on {day}");
            warnings.push(Warning::new(
                WarningKind::ExpiredQuote,
                message,
                "have it renewed",
            ));
        }
    }
    if let Some(pool) = pools()
        .find(|pool| is_kept_for_nothing(pool))
        .filter(|_| study.finance.maintenance > 0.0)
    {
        let message = format!(
            "`{}` has no price, so keeping it costs no maintenance",
            pool.node.name
        );
        let remedy = "give it quote = { maintenance = ... }, for a node and a year";
        warnings.push(Warning::new(WarningKind::MissingCost, message, remedy));
    }
    let workloads = &study.workloads;
    let end = end_of_work(workloads);
    if end * 2 < workloads.horizon && pools().any(|pool| pool.elastic.is_some()) {
        let message = format!(
            "the work ends after {end} of a horizon of {}, so elastic rent is costed as mostly idle",
            workloads.horizon
        );
        let remedy = "unless the rest is really idle, shorten `horizon`";
        warnings.push(Warning::new(WarningKind::MissingCost, message, remedy));
    }
    warnings
}

/// If nothing waited.
fn end_of_work(workloads: &Workloads) -> Time {
    let requests = workloads.services.iter().map(|service| service.extent().1);
    let jobs = workloads
        .streams
        .iter()
        .flat_map(|stream| &stream.trace.jobs);
    requests
        .chain(jobs.map(|job| job.submit + job.duration))
        .max()
        .unwrap_or_default()
}

fn is_kept_for_nothing(pool: &Pool) -> bool {
    pool.supply == Supply::Existing
        && pool.node.price.is_none()
        && pool.node.quote.maintenance.is_none()
}
