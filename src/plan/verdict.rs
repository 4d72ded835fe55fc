//! Whether objectives were kept, how sure that is, and what stood in the way.

use crate::perf::Part;
use crate::results::{Check, Verdict, Windows};
use crate::sim::{JobScore, Outcome, Tally, WaitCause};
use crate::study::{Design, Workloads};

/// A 95% interval for the mean over seeds, by Student's t. None for one seed.
pub(super) fn interval(values: &[f64]) -> Option<[f64; 2]> {
    const T: [f64; 10] = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228];
    let freedom = values.len().checked_sub(1).filter(|freedom| *freedom > 0)?;
    let t = T.get(freedom - 1).copied().unwrap_or(1.96 + 2.65 / freedom as f64);
    let count = values.len() as f64;
    // Taken about the first value, so that equal values give exactly that value.
    let mean = values[0] + values.iter().map(|value| value - values[0]).sum::<f64>() / count;
    let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / freedom as f64;
    let half = t * (variance / count).sqrt();
    Some([mean - half, mean + half])
}

pub(super) fn check(condition: String, workloads: &Workloads, design: &Design, outcomes: &[Outcome]) -> Check {
    let mut objectives = Vec::new();
    for (index, service) in workloads.services.iter().enumerate() {
        for (place, objective) in service.sla.iter().enumerate() {
            let tallies = outcomes.iter().map(|outcome| &outcome.services[index].sla[place]);
            let cause = || service_cause(design, &outcomes[0], index, objective.limits());
            objectives.push(verdict(&service.name, objective.describe(), tallies.collect(), cause));
        }
    }
    for (index, stream) in workloads.streams.iter().enumerate() {
        for (place, objective) in stream.sla.iter().enumerate() {
            let tallies = outcomes.iter().map(|outcome| &outcome.streams[index].sla[place]);
            let cause = || jobs_cause(&outcomes[0].streams[index], objective.target().share.get());
            objectives.push(verdict(&stream.name, objective.describe(), tallies.collect(), cause));
        }
    }
    Check { condition, met: objectives.iter().all(|verdict| verdict.met), objectives }
}

fn verdict(workload: &str, objective: String, tallies: Vec<&Tally>, cause: impl FnOnce() -> String) -> Verdict {
    let (first, share) = (tallies[0], tallies[0].target.share.get());
    let attained: Vec<f64> = tallies.iter().map(|tally| tally.attained()).collect();
    let interval = interval(&attained).map(|ends| ends.map(|end| end.clamp(0.0, 1.0)));
    // The first seed is the one that is shown, so it must not be seen to miss an objective that is called met.
    let met = interval.map_or(attained[0], |[low, _]| low.min(attained[0])) >= share;
    let is_unsure = attained.len() > 1 && attained.iter().sum::<f64>() / attained.len() as f64 >= share;
    let (counted, missed) = first.windows();
    Verdict {
        workload: workload.to_owned(),
        objective,
        share,
        attained: attained[0],
        met,
        interval,
        windows: first.target.per.map(|_| Windows { counted, missed, overall: first.overall() }),
        binds: (!met).then(|| {
            if is_unsure { "chance: the mean over the seeds meets it, so raise `seeds`".to_owned() } else { cause() }
        }),
    }
}

fn service_cause(design: &Design, outcome: &Outcome, service: usize, limits: crate::study::RequestLimits) -> String {
    let score = &outcome.services[service];
    let own = || design.deployments.iter().zip(&outcome.deployments).filter(|(it, _)| it.service == service);
    let floors = [
        ("ttft", &score.ttft, limits.ttft),
        ("tpot", &score.tpot, limits.tpot),
        ("latency", &score.latency, limits.latency),
    ];
    let too_slow = floors.into_iter().find(|(_, times, limit)| times.count() > 0 && times.quantile(0.0) > *limit);
    let cause = match too_slow {
        _ if own().all(|(_, it)| it.ready_secs == 0.0) => "no replica is running",
        Some((name, times, _)) => {
            return format!("replica speed: the best {name} of any request is {}", times.quantile(0.0));
        }
        _ if score.too_large * 100 > score.requests => "GPU memory: requests are larger than the KV cache",
        _ if own().any(|(_, it)| it.unplaced_secs > 0.01 * it.ready_secs) => "no room for the replicas that are wanted",
        _ if score.retries * 1000 > score.requests => "replicas lost with their nodes",
        _ if score.evictions * 100 > score.requests => "GPU memory: the KV cache fills",
        _ if own().any(|(_, it)| it.cold_starts > 0) => "replicas start too late",
        _ if own().any(|(it, _)| matches!(it.device.part, Part::TimeSliced(_))) => "a time-sliced GPU that is too busy",
        _ => "too few replicas, or too slow ones",
    };
    cause.to_owned()
}

fn jobs_cause(score: &JobScore, share: f64) -> String {
    let is_many = |count: u64| count as f64 > (1.0 - share) * score.jobs as f64 / 2.0;
    let longest = WaitCause::ALL
        .into_iter()
        .zip(score.waited_secs)
        .filter(|(_, secs)| *secs > 0.0)
        .max_by(|a, b| a.1.total_cmp(&b.1));
    match longest {
        _ if is_many(score.unplaceable) => "jobs that can never fit".to_owned(),
        _ if is_many(score.rejected) => "jobs rejected for lack of room".to_owned(),
        _ if is_many(score.unfinished) => "jobs that never finish".to_owned(),
        Some((cause, _)) => cause.to_string(),
        None if score.unplaceable > 0 => "jobs that can never fit".to_owned(),
        None if score.interruptions > 0 => "interruptions".to_owned(),
        None => "the jobs' own run time".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interval_is_students() {
        // The deviation of 1 to 5 is 1.5811, and t for four degrees of freedom is 2.776.
        let [low, high] = interval(&[1.0, 2.0, 3.0, 4.0, 5.0]).unwrap();
        assert!((low - 1.0371).abs() < 1e-3 && (high - 4.9629).abs() < 1e-3);
        assert_eq!((interval(&[0.95; 5]), interval(&[0.95])), (Some([0.95; 2]), None));
    }
}
