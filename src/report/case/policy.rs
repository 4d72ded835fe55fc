//! What a change of policy would do for today's cluster, beside the purchase.

use super::{Section, Topic};
use crate::report::words::{duration, listed};
use crate::results::{DesignResult, Policy, PolicyChange, Results};

fn words(policy: &Policy) -> String {
    let names = policy.changes.iter().map(|change| match change {
        PolicyChange::MergePartitions => "merging the partitions",
        PolicyChange::BorrowQuota => "lending idle quota",
        PolicyChange::Backfill => "backfill",
        PolicyChange::CapAtOneDay => "a one-day limit with restarts",
        PolicyChange::SmallJobsOnMig => "MIG for small jobs",
    });
    listed(names.map(str::to_owned))
}

/// For the headline.
pub(in crate::report) fn best(results: &Results) -> Option<String> {
    let policy = results.policies.first().filter(|policy| policy.helps)?;
    let today = results.baseline()?;
    let (mean_today, _) = today.job_waits()?;
    let verdict = match (policy.meets_sla, today.meets_sla) {
        (true, false) => ", and keep the SLAs without a purchase",
        (false, _) => &format!(
            ", though not enough for the SLAs at {}",
            results.demand.required
        ),
        (true, true) => "",
    };
    Some(format!(
        "On today's hardware, {} would cut the mean wait from {} to {}{verdict}.",
        words(policy),
        duration(mean_today),
        duration(policy.mean_wait_s)
    ))
}

pub(super) fn section(results: &Results) -> Section {
    let Some(today) = results.baseline().filter(|_| !results.policies.is_empty()) else {
        return Section::new(Topic::Policy, []);
    };
    let row = |name: String, (mean, p95): (f64, f64), meets_sla| {
        let verdict = match (meets_sla, today.tightest()) {
            (false, _) => "missed",
            (true, Some(_)) => "met",
            (true, None) => "none set",
        };
        vec![name, duration(mean), duration(p95), verdict.to_owned()]
    };
    let of_design = |design: &DesignResult| {
        Some(row(
            design.label(&results.designs),
            design.job_waits()?,
            design.meets_sla,
        ))
    };
    let of_policy = |policy: &Policy| {
        row(
            format!("with {}", words(policy)),
            (policy.mean_wait_s, policy.p95_wait_s),
            policy.meets_sla,
        )
    };
    let rows = of_design(today)
        .into_iter()
        .chain(results.policies.iter().map(of_policy));
    let purchase = results
        .featured_design()
        .filter(|design| design.name != today.name);
    let verdict = best(results)
        .unwrap_or("No change of policy that was tried shortens today's waits.".to_owned());
    let restarts = results
        .policies
        .iter()
        .any(|policy| policy.changes.contains(&PolicyChange::CapAtOneDay));
    let caveat = "A time limit works only if long jobs can restart from checkpoints. Their waits between runs count.";
    Section::new(
        Topic::Policy,
        [verdict]
            .into_iter()
            .chain(restarts.then(|| caveat.to_owned())),
    )
    .with_table(
        &[
            "At the recorded load",
            ">Mean wait",
            ">p95",
            "SLAs as planned",
        ],
        rows.chain(purchase.and_then(of_design)),
    )
}
