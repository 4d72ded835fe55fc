//! The load that saved results rest on, and the load that they plan for.

use serde::Serialize;

use crate::results::Results;
use crate::study::{Change, Changes, Demand, Evidence};
use crate::units::Time;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum LoadUnit {
    Requests,
    GpuHours,
}

/// A tier grows with its service. Any other workload is its own owner.
pub(super) fn owner<'a>(results: &'a Results, workload: &'a str) -> &'a str {
    let mut services = results
        .featured_design()
        .into_iter()
        .flat_map(|design| &design.services);
    let found = services.find(|(name, service)| {
        let mut tiers = service.tiers.keys();
        tiers.any(|tier| format!("{name}.{tier}") == workload)
    });
    found.map_or(workload, |(name, _)| name)
}

/// What arrives in a day of a workload's log. Each hour of the week counts alike, so that it does
/// not matter on which weekday a long log ends.
pub(super) fn per_day(results: &Results, log: &Evidence) -> Option<(f64, LoadUnit)> {
    let owner = owner(results, &log.workload);
    let service = results.featured_design()?.services.get(owner);
    let span_s = log.covered_s();
    // The week's hours would round a short log up, and a tier has none of its own.
    let is_by_count = span_s >= 1.0 && (span_s < Time::WEEK.secs() || owner != log.workload);
    if let Some(service) = service.filter(|_| is_by_count) {
        let requests = log.count as f64 * f64::from(service.stands_for);
        return Some((requests / span_s * Time::DAY.secs(), LoadUnit::Requests));
    }
    let week = results.featured.as_ref()?.week.get(&log.workload)?;
    let hours: Vec<f64> = week.iter().flatten().copied().collect();
    let per_day = hours.iter().sum::<f64>() / hours.len() as f64 * 24.0;
    let unit = service.map_or(LoadUnit::GpuHours, |_| LoadUnit::Requests);
    (per_day > 0.0).then_some((per_day, unit))
}

pub(super) fn dated_changes(results: &Results, workload: &str) -> Vec<Change> {
    let changes = results.demand.changes.get(workload);
    changes.cloned().unwrap_or_default()
}

/// The forecast of one workload alone.
pub(super) fn demand(results: &Results, workload: &str, changes: Vec<Change>) -> Option<Demand> {
    let saved = &results.demand;
    let growth = vec![*saved.growth.get(workload)?];
    Some(Demand {
        low: growth.clone(),
        high: growth.clone(),
        growth,
        growth_from: saved.growth_from.unwrap_or_default(),
        changes: vec![Changes(changes)],
        holds_for_years: saved.holds_for_years,
        headroom: saved.headroom,
    })
}

/// The load of a day at which the SLAs must hold.
pub(super) fn required_per_day(results: &Results, log: &Evidence) -> Option<f64> {
    let demand = demand(
        results,
        &log.workload,
        dated_changes(results, &log.workload),
    )?;
    let (recorded, _) = per_day(results, log)?;
    Some(recorded * demand.required().factor(0))
}
