//! Whether objectives were kept, how sure that is, and what stood in the way.

use super::draws::Draws;
use super::interval::interval;
use crate::results::{Bottleneck, Check, OverDraws, Verdict, Windows};
use crate::sim::{JobScore, Outcome, Tally, WaitCause};
use crate::study::{Clause, Design, Measure, RequestObjective, Workloads};

/// `draws` is by workload and objective. Where it has none, the `outcomes` decide.
pub(super) fn check(
    condition: String,
    workloads: &Workloads,
    design: &Design,
    outcomes: &[Outcome],
    draws: &[Vec<Draws>],
) -> Check {
    let mut objectives = Vec::new();
    for (index, service) in workloads.services.iter().enumerate() {
        for (place, objective) in service.sla.iter().enumerate() {
            let tallies = outcomes
                .iter()
                .map(|outcome| &outcome.services[index].sla[place]);
            let bottleneck = || service_bottleneck(design, &outcomes[0], index, objective);
            objectives.push(verdict(
                &service.name,
                service.clauses(objective),
                tallies.collect(),
                draws[index].get(place),
                bottleneck,
            ));
        }
    }
    for (index, stream) in workloads.streams.iter().enumerate() {
        for (place, objective) in stream.sla.iter().enumerate() {
            let tallies = outcomes
                .iter()
                .map(|outcome| &outcome.streams[index].sla[place]);
            let bottleneck =
                || jobs_bottleneck(&outcomes[0].streams[index], objective.target().share.get());
            objectives.push(verdict(
                &stream.name,
                objective.clauses(),
                tallies.collect(),
                draws[workloads.services.len() + index].get(place),
                bottleneck,
            ));
        }
    }
    Check {
        condition,
        met: objectives.iter().all(|verdict| verdict.met),
        objectives,
    }
}

/// For each objective, its verdict in the check where it fared worst.
pub(super) fn tightest(checks: &[Check]) -> Vec<Verdict> {
    let count = checks.first().map_or(0, |check| check.objectives.len());
    let tightest = |place: usize| {
        let verdicts = checks.iter().map(|check| &check.objectives[place]);
        verdicts
            .min_by(|a, b| a.margin().total_cmp(&b.margin()))
            .cloned()
    };
    (0..count).filter_map(tightest).collect()
}

/// `tallies` has one for each seed.
fn verdict(
    workload: &str,
    clauses: Vec<Clause>,
    tallies: Vec<&Tally>,
    draws: Option<&Draws>,
    bottleneck: impl FnOnce() -> Bottleneck,
) -> Verdict {
    let first = tallies[0];
    let share = first.target.share.get();
    let attained: Vec<f64> = match draws {
        Some(draws) => vec![draws.mean()],
        None => tallies.iter().map(|tally| tally.attained()).collect(),
    };
    let interval = interval(&attained).map(|ends| ends.map(|end| end.clamp(0.0, 1.0)));
    // The first seed is the one that is shown, so it must not be seen to miss an objective that is
    // called met.
    let met = interval.map_or(attained[0], |[low, _]| low.min(attained[0])) >= share;
    let mean = attained.iter().sum::<f64>() / attained.len() as f64;
    let bottleneck = match met {
        true => None,
        false if attained.len() > 1 && mean >= share => Some(Bottleneck::Chance),
        false => Some(bottleneck()),
    };
    let (counted, missed) = first.windows();
    Verdict {
        workload: workload.to_owned(),
        objective: Clause::sentence(&clauses),
        clauses,
        share,
        attained: attained[0],
        met,
        interval,
        draws: draws.and_then(|draws| {
            Some(OverDraws {
                count: draws.count(),
                noise: draws.noise()?,
            })
        }),
        windows: first.target.per.map(|_| Windows {
            counted,
            missed,
            overall: first.overall(),
        }),
        binds: bottleneck.map(|bottleneck| bottleneck.to_string()),
        bottleneck,
    }
}

fn service_bottleneck(
    design: &Design,
    outcome: &Outcome,
    service: usize,
    objective: &RequestObjective,
) -> Bottleneck {
    let limits = objective.limits();
    let all = &outcome.services[service];
    let score = all.traffic(objective.tier);
    let deployments = design.deployments.iter().zip(&outcome.deployments);
    let own: Vec<_> = deployments
        .filter(|(deployment, _)| deployment.service == service)
        .map(|(_, score)| score)
        .collect();
    if own.iter().all(|replicas| replicas.ready_secs == 0.0) {
        return Bottleneck::NoReplica;
    }
    let measures = [
        (Measure::Ttft, &score.ttft, limits.ttft),
        (Measure::Tpot, &score.tpot, limits.tpot),
        (Measure::Latency, &score.latency, limits.latency),
    ];
    for (measure, times, limit) in measures {
        if times.count() > 0 && times.quantile(0.0) > limit {
            return Bottleneck::ReplicaSpeed {
                measure,
                best_s: times.quantile(0.0).secs(),
            };
        }
    }
    if score.too_large * 100 > score.requests {
        Bottleneck::RequestsTooLarge
    } else if own
        .iter()
        .any(|replicas| replicas.unplaced_secs > 0.01 * replicas.ready_secs)
    {
        Bottleneck::NoRoomForReplicas
    } else if score.retries * 1000 > score.requests {
        Bottleneck::ReplicasLost
    } else if usize::from(objective.tier) < all.tiers.len() {
        Bottleneck::LowerTiers
    } else if all.evictions * 100 > all.total(|traffic| traffic.requests) {
        Bottleneck::KvCacheFull
    } else if own.iter().any(|replicas| replicas.cold_starts > 0) {
        Bottleneck::ColdStarts
    } else if design
        .deployments_of(service)
        .any(|deployment| deployment.is_time_sliced())
    {
        Bottleneck::TimeSlicing
    } else {
        Bottleneck::TooFewReplicas
    }
}

fn jobs_bottleneck(score: &JobScore, share: f64) -> Bottleneck {
    // Half of the misses that the objective allows.
    let is_many = |count: u64| count as f64 > (1.0 - share) * score.jobs as f64 / 2.0;
    let waits = WaitCause::ALL
        .into_iter()
        .zip(score.waited_secs)
        .filter(|(_, secs)| *secs > 0.0);
    if is_many(score.unplaceable) {
        Bottleneck::UnplaceableJobs
    } else if is_many(score.rejected) {
        Bottleneck::RejectedJobs
    } else if is_many(score.unfinished) {
        Bottleneck::UnfinishedJobs
    } else if let Some((cause, _)) = waits.max_by(|(_, a), (_, b)| a.total_cmp(b)) {
        Bottleneck::Waiting { cause }
    } else if score.unplaceable > 0 {
        Bottleneck::UnplaceableJobs
    } else if score.interruptions > 0 {
        Bottleneck::Interruptions
    } else {
        Bottleneck::RunTime
    }
}
