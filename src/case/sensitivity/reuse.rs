//! How much the answer depends on reuse that the study assumes, and no log shows.

use super::sla_missed;
use crate::case::{Subject, resize};
use crate::diagnostic::Result;
use crate::evaluate::bisect;
use crate::results::{Sensitivity, Varied};
use crate::study::{Service, Traffic};
use crate::units::grouped;

/// The share that is kept is searched in so many steps.
const STEPS: u64 = 50;

/// None where nothing is assumed.
pub(super) fn sensitivity(winner: Subject) -> Result<Option<Sensitivity>> {
    let workloads = &winner.study.workloads;
    let mut traffic = workloads.services.iter().flat_map(Service::all_traffic);
    if !traffic.any(Traffic::assumes_reuse) {
        return Ok(None);
    }
    let required = &winner.planner.required;
    let share = |steps: u64| steps as f64 / STEPS as f64;
    let planner = |steps: u64| {
        (winner.tick)();
        winner.planner.on(workloads.with_less_reuse(share(steps)))
    };
    let without = planner(0).only_for(required.clone());
    if without.holds(winner.design, required)? {
        let note = "it holds without any".to_owned();
        return Ok(Some(Sensitivity::new(
            Varied::Reuse,
            None,
            None,
            Some(note),
        )));
    }
    // Replicas that the study leaves open are worked out again, as `size` would.
    let holds = |steps: u64| {
        let planner = planner(steps);
        Ok(planner.holds(winner.design, required)?
            || planner.holds(&planner.design(winner.spec)?, required)?)
    };
    let resized = resize::freely(winner, &without)?;
    let gpus = resized.map(|resized| resized.result.gpus);
    if gpus.is_some_and(|gpus| gpus <= winner.design.gpus()) {
        let note = "without any, the same GPUs do, with other replicas".to_owned();
        return Ok(Some(Sensitivity::new(
            Varied::Reuse,
            None,
            None,
            Some(note),
        )));
    }
    let down = sla_missed(share(bisect(0, STEPS, holds)?) - 1.0);
    let note = match gpus {
        Some(gpus) => format!("without any, it needs {} GPUs", grouped(gpus as f64)),
        None => "without any, no size that was tried is enough".to_owned(),
    };
    Ok(Some(Sensitivity::new(
        Varied::Reuse,
        Some(down),
        None,
        Some(note),
    )))
}
