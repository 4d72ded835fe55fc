//! What today's hardware would do under other rules, which cost nothing to buy.

use rayon::prelude::*;

use crate::diagnostic::Result;
use crate::evaluate::{Evaluated, Planner};
use crate::results::{DesignResult, Policy, PolicyChange};
use crate::study::{Blocked, Design, DesignSpec, Order, Pool, Sharing, Workloads};
use crate::units::{Gpus, Time};

/// Of the mean wait. Less is not worth a change of policy.
const LEAST_GAIN: f64 = 0.05;

pub(super) fn all(
    planner: &Planner,
    today: Option<&Evaluated>,
    tick: &(dyn Fn() + Sync),
) -> Result<Vec<Policy>> {
    let waiting = today.filter(|today| {
        today
            .result
            .job_waits()
            .is_some_and(|(mean, _)| mean >= Time::MINUTE.secs())
    });
    let (Some(today), Some((_, spec))) = (waiting, planner.study.baseline()?) else {
        return Ok(Vec::new());
    };
    let try_out = |changes: Vec<PolicyChange>| {
        let changed = changes.iter().fold(spec.clone(), |spec, change| {
            changed(&spec, *change, &today.design)
        });
        tick();
        let result = planner.evaluate(planner.design(&changed)?)?.result;
        Ok(describe(changes, &result, &today.result))
    };
    let possible = possible(&today.design, &planner.study.workloads);
    let singly: Vec<Result<_>> = possible
        .into_par_iter()
        .map(|change| try_out(vec![change]))
        .collect();
    let mut policies: Vec<Policy> = singly
        .into_iter()
        .filter_map(Result::transpose)
        .collect::<Result<_>>()?;
    let helping = policies.iter().filter(|policy| policy.helps);
    let together: Vec<PolicyChange> = helping.flat_map(|policy| policy.changes.clone()).collect();
    if together.len() > 1 {
        policies.extend(try_out(together)?);
    }
    // Of those that are enough, the fewest changes.
    let rank = |policy: &Policy| {
        (
            !policy.meets_sla,
            !policy.helps,
            if policy.meets_sla {
                policy.changes.len()
            } else {
                0
            },
        )
    };
    policies.sort_by(|a, b| {
        rank(a)
            .cmp(&rank(b))
            .then(a.mean_wait_s.total_cmp(&b.mean_wait_s))
    });
    Ok(policies)
}

fn could_be_cut(pool: &Pool) -> bool {
    pool.sharing == Sharing::None && pool.node.gpu.as_ref().is_some_and(|gpu| gpu.mig.is_some())
}

fn possible(today: &Design, workloads: &Workloads) -> Vec<PolicyChange> {
    let rules = &today.scheduler;
    let jobs = || {
        workloads
            .streams
            .iter()
            .flat_map(|stream| &stream.trace.jobs)
    };
    let has_partitions = today
        .pools
        .iter()
        .any(|pool| pool.partitions != today.pools[0].partitions)
        || rules
            .partitions
            .values()
            .any(|partition| partition.gpus.is_some());
    let has_hard_quotas = rules
        .teams
        .values()
        .any(|team| team.quota.is_some() && team.borrow.is_none());
    let has_long_jobs = rules.order != Order::Sjf && jobs().any(|job| job.duration > Time::DAY * 2);
    // Replicas would have to be placed anew.
    let has_small_jobs = workloads.services.is_empty()
        && today.pools.iter().any(could_be_cut)
        && jobs()
            .any(|job| job.gpus.is_fraction() || job.gpus == Gpus::ONE && job.gpu_memory.is_some());
    let changes = [
        (PolicyChange::MergePartitions, has_partitions),
        (PolicyChange::BorrowQuota, has_hard_quotas),
        (PolicyChange::Backfill, rules.blocked == Blocked::Wait),
        (PolicyChange::CapAtOneDay, has_long_jobs),
        (PolicyChange::SmallJobsOnMig, has_small_jobs),
    ];
    changes
        .into_iter()
        .filter_map(|(change, is_possible)| is_possible.then_some(change))
        .collect()
}

fn changed(spec: &DesignSpec, change: PolicyChange, today: &Design) -> DesignSpec {
    match change {
        PolicyChange::MergePartitions => spec.with_merged_partitions(),
        PolicyChange::BorrowQuota => spec.with_scheduler(|rules| {
            for team in rules.teams.values_mut().filter(|team| team.quota.is_some()) {
                team.borrow.get_or_insert(Gpus::whole(today.gpus() as u32));
            }
        }),
        PolicyChange::Backfill => spec.with_scheduler(|rules| rules.blocked = Blocked::Backfill),
        PolicyChange::CapAtOneDay => spec.with_scheduler(|rules| {
            let queues = rules.partitions.values_mut().chain(rules.qos.values_mut());
            for max_time in queues
                .filter_map(|queue| queue.max_time.as_mut())
                .chain([rules.max_time.get_or_insert(Time::DAY)])
            {
                *max_time = Time::DAY.min(*max_time);
            }
        }),
        PolicyChange::SmallJobsOnMig => {
            let pools = today
                .pools
                .iter()
                .filter(|pool| could_be_cut(pool) && pool.stands_in_for.is_none());
            pools.fold(spec.clone(), |spec, pool| spec.with_mig(&pool.name))
        }
    }
}

fn describe(
    changes: Vec<PolicyChange>,
    result: &DesignResult,
    today: &DesignResult,
) -> Option<Policy> {
    let (mean_wait_s, p95_wait_s) = result.job_waits()?;
    let (mean_today, _) = today.job_waits()?;
    let completed =
        |design: &DesignResult| design.jobs.values().map(|jobs| jobs.completed).sum::<u64>();
    Some(Policy {
        changes,
        mean_wait_s,
        p95_wait_s,
        meets_sla: result.meets_sla,
        helps: mean_wait_s <= mean_today * (1.0 - LEAST_GAIN)
            && completed(result) >= completed(today),
    })
}
