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

/// What arrives in a day of a workload's log. Each hour of the week counts alike, so that it does
/// not matter on which weekday a long log ends.
pub(super) fn per_day(results: &Results, log: &Evidence) -> Option<(f64, LoadUnit)> {
    let service = results.featured_design()?.services.get(&log.workload);
    // The week's hours would round a short log up.
    if let Some(service) = service.filter(|_| (1.0..Time::WEEK.secs()).contains(&log.span_s)) {
        let requests = log.count as f64 * f64::from(service.stands_for);
        return Some((requests / log.span_s * Time::DAY.secs(), LoadUnit::Requests));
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
