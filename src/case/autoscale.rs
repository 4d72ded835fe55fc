//! Tuning an autoscaler for rented nodes. A careless one can double the rent, and so flatter
//! buying.

use super::Subject;
use super::swap::Swap;
use crate::diagnostic::Result;
use crate::evaluate::bisect;
use crate::study::{Deployment, Design, DesignSpec, Metric, ScalingTarget, Traffic};
use crate::units::Time;

/// Replicas aim at these shares of what each carries at the subject's peak, the leanest first.
const SHARES_OF_PEAK: [f64; 8] = [1.0, 0.85, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2];
/// Misses while scaling up use part of the SLA, so the peak needs more replicas than a fixed
/// cluster does.
const ROOM_AT_THE_PEAK: f64 = 1.3;
const PEAK: Time = Time::MINUTE;
/// A shorter log, repeated or not, has no quiet hours in which to give nodes back.
const SHORTEST_RHYTHM: Time = Time::from_secs(3 * 3600);

/// None where there is nothing to scale, or no target keeps the SLAs.
pub(super) fn leanest(
    subject: Subject,
    elastic: &DesignSpec,
    swap: &Swap,
) -> Result<Option<Design>> {
    let scalable = subject.design.deployments.iter().filter(|deployment| {
        can_scale(subject.design, deployment, swap) && has_lulls(subject, deployment)
    });
    let at_peak: Vec<_> = scalable
        .map(|deployment| Ok((deployment, target_at_peak(subject, deployment)?)))
        .collect::<Result<_>>()?;
    if at_peak.is_empty() {
        return Ok(None);
    }
    let mut leanest = None;
    // Counted from 1, with a place past the last that stands for none of them.
    let mut holds = |place: u64| -> Result<bool> {
        let share = SHARES_OF_PEAK[place as usize - 1];
        let mut spec = elastic.clone();
        for (deployment, target) in &at_peak {
            let target = ScalingTarget {
                reading: (share * target.reading).max(0.001),
                ..*target
            };
            spec = spec.with_autoscaler(deployment, &subject.design.pools[deployment.pool], target);
        }
        let design = subject.what_if(&spec)?;
        let holds = subject.planner.holds(&design, &subject.planner.required)?;
        if holds {
            leanest = Some(design);
        }
        Ok(holds)
    };
    // A miss stops early, and a pass does not. So the leanest is worth a try by itself.
    if !holds(1)? {
        bisect(1, SHARES_OF_PEAK.len() as u64 + 1, holds)?;
    }
    Ok(leanest)
}

fn can_scale(design: &Design, deployment: &Deployment, swap: &Swap) -> bool {
    let is_fixed = deployment.autoscale.is_none() && deployment.replicas > 1;
    let is_alone = design.deployments_of(deployment.service).count() == 1;
    is_fixed && is_alone && swap.node_for(&design.pools[deployment.pool]).is_some()
}

fn has_lulls(subject: Subject, deployment: &Deployment) -> bool {
    let service = &subject.study.workloads.services[deployment.service];
    let is_brief = |traffic: &Traffic| {
        traffic
            .trace
            .coverage
            .cycle
            .is_some_and(|cycle| cycle.period < SHORTEST_RHYTHM)
    };
    subject.study.workloads.horizon >= SHORTEST_RHYTHM && !service.all_traffic().all(is_brief)
}

/// What each replica reads in the busiest minute.
fn target_at_peak(subject: Subject, deployment: &Deployment) -> Result<ScalingTarget> {
    let workloads = subject
        .planner
        .evaluator
        .workloads(&subject.planner.required.load)?;
    let service = &workloads.services[deployment.service];
    let most = service
        .incoming()
        .most_within(service.trace.sampling.to_cluster_time(PEAK));
    let replicas = f64::from(deployment.replicas);
    let rate = most as f64 / PEAK.secs() / replicas;
    let served = &subject.evaluated.result.services[deployment.service];
    // A batch model holds too few requests at a time for their number to be a steady reading.
    let (metric, reading) = match served.latency_ms.mean.filter(|_| served.output_tokens > 0) {
        Some(latency_ms) => (Metric::Concurrency, rate * latency_ms / 1e3),
        None => (Metric::Rate, rate),
    };
    Ok(ScalingTarget {
        metric,
        reading,
        most_replicas: (replicas * ROOM_AT_THE_PEAK).ceil() as u32,
    })
}
