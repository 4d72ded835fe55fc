//! The rules that are worth trying on a log, with values that its first half suggests.

use indexmap::IndexMap;

use super::rule::Rule;
use crate::study::{Design, Order, Role, Workloads};
use crate::trace::{Job, Label, Occupancy};
use crate::units::Time;

/// A partition or team that waited at its peak for this share of the time may have been confined.
const CONFINED: f64 = 0.01;
/// Of the GPUs.
const FULL: f64 = 0.9;

/// Of `whole`, only the sizes of jobs are used: a limit below the largest would make it unplaceable.
pub(super) fn all(
    half: &Workloads,
    whole: &Workloads,
    design: &Design,
    mean_wait_s: f64,
) -> Vec<Rule> {
    let jobs = || half.streams.iter().flat_map(|stream| &stream.trace.jobs);
    let minutes = |secs: f64| (secs / 60.0).ceil().clamp(1.0, 1e6) as u64;
    let mut rules = vec![Rule::Skip, Rule::Wait];
    rules.extend(
        jobs()
            .any(|job| job.eligible_after.is_some())
            .then_some(Rule::RecordedHolds),
    );
    if design.role == Role::Baseline {
        if design.pools.iter().all(|pool| pool.partitions.is_empty()) {
            rules.extend(
                quotas(half, whole, design, |job| job.partition).map(Rule::PartitionQuotas),
            );
        }
        if design.scheduler.teams.is_empty() {
            rules.extend(quotas(half, whole, design, |job| job.team).map(Rule::TeamQuotas));
        }
    }
    rules.extend((half.teams.len() > 1).then_some(Rule::FairShare));
    rules.extend(
        jobs()
            .any(|job| job.priority.is_some())
            .then_some(Rule::Priority),
    );
    if design.scheduler.order != Order::Sjf {
        rules.extend([1.0, 4.0, 16.0, 64.0].map(|times| Rule::SizeBoost {
            minutes: minutes(mean_wait_s * times),
        }));
    }
    if half.names_any(|job| job.user) {
        rules.extend(
            held_by_users(half, |_| 1)
                .into_iter()
                .map(Rule::JobsPerUser),
        );
        let all_jobs = whole.streams.iter().flat_map(|stream| &stream.trace.jobs);
        let largest = all_jobs.map(|job| job.gpus.rounded_up()).fold(1, u32::max);
        let limits = held_by_users(half, |job| job.gpus.rounded_up());
        rules.extend(
            limits
                .into_iter()
                .filter(|gpus| *gpus >= largest)
                .map(Rule::GpusPerUser),
        );
    }
    for (every_days, lasts_hours) in [(7, 8), (14, 8), (14, 24), (28, 24)] {
        rules.push(Rule::Downtime {
            every_days,
            lasts_hours,
        });
    }
    for share in [0.01, 0.025, 0.05, 0.1, 0.2, 0.4, 0.7] {
        for part_of_wait in [0.15, 0.3, 0.45, 0.6, 0.75, 0.9] {
            rules.push(Rule::Holds {
                share,
                mean_minutes: minutes(mean_wait_s * part_of_wait / share),
            });
        }
    }
    rules
}

/// Limits that the log bears out: what a user had running as a job started, at most and in all but
/// one start in a hundred. A lower one might fit the waits, but the site did not have it.
fn held_by_users(half: &Workloads, size: fn(&Job) -> u32) -> Vec<u32> {
    let mut changes = Vec::new();
    for stream in &half.streams {
        for job in stream
            .trace
            .jobs
            .iter()
            .filter(|job| job.duration > Time::ZERO)
        {
            if let Some((user, wait)) = stream.text(job.user).zip(job.recorded_wait) {
                let (start, size) = (job.submit + wait, i64::from(size(job)));
                changes.extend([(user, start, size), (user, start + job.duration, -size)]);
            }
        }
    }
    changes.sort_unstable();
    let mut held = 0;
    let mut at_starts = Vec::new();
    for (_, _, change) in changes {
        held += change;
        at_starts.extend(u32::try_from(held).ok().filter(|_| change > 0));
    }
    at_starts.sort_unstable();
    let usual = at_starts.get(at_starts.len() * 99 / 100);
    usual.into_iter().chain(at_starts.last()).copied().collect()
}

/// The most that each held at once, for those that waited there.
fn quotas(
    half: &Workloads,
    whole: &Workloads,
    design: &Design,
    label: fn(&Job) -> Option<Label>,
) -> Option<IndexMap<String, u32>> {
    let mut peaks: IndexMap<String, (u32, bool)> = IndexMap::new();
    for (stream, whole) in half.streams.iter().zip(&whole.streams) {
        // Waiting while the cluster was full shows no quota.
        let all = Occupancy::of(stream.trace.jobs.iter(), half.horizon);
        let full = all
            .filter(|all| all.peak >= FULL * design.gpus() as f64)
            .map_or(0.0, |all| all.at_capacity);
        let mut parts = Occupancy::by(&stream.trace.jobs, label, half.horizon);
        for job in &whole.trace.jobs {
            if let Some(part) = label(job).and_then(|label| parts.get_mut(&label)) {
                part.peak = part.peak.max(job.gpus.count());
            }
        }
        for (label, part) in parts {
            let (peak, is_confined) = peaks
                .entry(stream.trace.labels.text(label).to_owned())
                .or_default();
            *peak = peak.saturating_add(part.peak.ceil() as u32);
            *is_confined |= part.is_telling() && part.at_capacity >= full + CONFINED;
        }
    }
    let has_several = peaks.len() > 1;
    let confined: IndexMap<_, _> = peaks
        .into_iter()
        .filter_map(|(name, (peak, is_confined))| is_confined.then_some((name, peak)))
        .collect();
    (has_several && !confined.is_empty()).then_some(confined)
}
