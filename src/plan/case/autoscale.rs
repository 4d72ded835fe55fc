//! Tuning an autoscaler for rented nodes. A careless one can double the rent, and so flatter buying.

use super::Inputs;
use super::swap::{Swap, node_for};
use super::variant::{Variant, table};
use crate::diagnostic::Result;
use crate::plan::complete::bisect;
use crate::study::Design;
use crate::units::Time;

/// Replicas aim at these shares of what each carries at the winner's peak, the leanest first.
const TARGETS: [f64; 8] = [1.0, 0.85, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2];
/// Misses while scaling up use part of the SLA, so the peak needs more replicas than a fixed cluster does.
const ROOM_AT_THE_PEAK: f64 = 1.3;
const PEAK: Time = Time::MINUTE;

/// None where there is nothing to scale, or no target keeps the SLAs.
pub(super) fn leanest(
    inputs: &Inputs,
    elastic: &Variant,
    swap: &Swap,
    holds: impl Fn(&Design) -> Result<bool>,
) -> Result<Option<Design>> {
    let mut leanest = None;
    bisect(0, TARGETS.len() as u64 + 1, |place| {
        let Some(variant) = scaled(inputs, elastic, swap, TARGETS[place as usize - 1])? else { return Ok(false) };
        let design = variant.design()?;
        let is_enough = holds(&design)?;
        leanest = is_enough.then_some(design).or(leanest.take());
        Ok(is_enough)
    })?;
    Ok(leanest)
}

fn scaled<'a>(inputs: &Inputs, elastic: &Variant<'a>, swap: &Swap, share: f64) -> Result<Option<Variant<'a>>> {
    let (winner, at_most) = (&inputs.winner.design, inputs.planner.simulator.workloads(&inputs.planner.required)?);
    let mut variant = None;
    for deployment in winner.deployments.iter().filter(|it| it.autoscale.is_none() && it.replicas > 1) {
        let pool = &winner.pools[deployment.pool];
        let is_alone = winner.deployments.iter().filter(|other| other.service == deployment.service).count() == 1;
        if !is_alone || node_for(swap, pool).is_none() {
            continue;
        }
        let (trace, served) =
            (&at_most.services[deployment.service].trace, &inputs.winner.result.services[deployment.service]);
        let rate = trace.most_within(trace.stretch.real(PEAK)) as f64 / PEAK.secs() / f64::from(deployment.replicas);
        // A batch model holds too few requests at a time for their number to be a steady reading.
        let (metric, at_peak) = match served.latency_ms.mean.filter(|_| served.output_tokens > 0) {
            Some(latency_ms) => ("concurrency", rate * latency_ms / 1e3),
            None => ("rate", rate),
        };
        let most = (f64::from(deployment.replicas) * ROOM_AT_THE_PEAK).ceil() as u32;
        let rule = table([
            ("policy", "hpa".into()),
            ("metric", metric.into()),
            ("target", (share * at_peak).max(0.001).into()),
            ("max", most.into()),
        ]);
        let entry = variant.get_or_insert_with(|| elastic.clone()).entry("deploy", &deployment.name);
        entry.extend(table([
            ("autoscale", rule.into()),
            ("replicas", deployment.replicas.into()),
            ("pool", pool.name.as_str().into()),
        ]));
        if deployment.is_worked_out {
            entry.extend(deployment.size_as_typed(pool));
        }
    }
    Ok(variant)
}
