//! How the work fares on one design.

use crate::report::listing::{lines, or_dash, table};
use crate::report::words;
use crate::results::{
    DesignResult, JobsResult, PartitionResult, ServiceResult, Times, TrafficResult, Verdict,
};
use crate::units::{Time, grouped};

const MOST_PARTITIONS: usize = 5;

pub(super) fn objectives(design: &DesignResult) -> String {
    let has_conditions = design.checks.len() > 1;
    let mut rows = Vec::new();
    for (check, verdict) in design.verdicts() {
        let mut row = objective_row(verdict);
        row.extend(has_conditions.then(|| check.condition.clone()));
        rows.push(row);
    }
    let mut headings = vec!["  Workload", "Objective", ">Needs", ">Attained", "SLA"];
    headings.extend(has_conditions.then_some("At"));
    if rows.is_empty() {
        String::new()
    } else {
        table(&headings, rows)
    }
}

fn objective_row(verdict: &Verdict) -> Vec<String> {
    let mut attained = words::attained(verdict.attained, verdict.share) + &words::noise(verdict);
    let interval = verdict
        .interval
        .map(|ends| ends.map(|end| words::attained(end, verdict.share)));
    if let Some([low, high]) = interval.filter(|[low, high]| low != high) {
        attained += &format!(" ({low} to {high} over seeds)");
    }
    let outcome = verdict
        .binds
        .as_ref()
        .map_or("met".to_owned(), |binds| format!("MISSED: {binds}"));
    vec![
        format!("  {}", verdict.workload),
        verdict.objective.clone(),
        words::target(verdict.share),
        attained,
        outcome,
    ]
}

fn statistics(times: Times, unit: Time) -> [String; 4] {
    [times.mean, times.p50, times.p95, times.p99]
        .map(|value| or_dash(value.map(|value| unit.scaled(value))))
}

fn completed(done: u64, all: u64) -> String {
    if done == all {
        grouped(all as f64)
    } else {
        format!("{} of {}", grouped(done as f64), grouped(all as f64))
    }
}

pub(super) fn times(design: &DesignResult) -> String {
    let services = design.services.iter().flat_map(|(name, service)| {
        let tiers = service
            .tiers
            .iter()
            .map(move |(tier, result)| tier_row(name, tier, result));
        [service_row(name, service)].into_iter().chain(tiers)
    });
    let jobs = design.jobs.iter().flat_map(|(name, jobs)| {
        let partitions = jobs
            .slowest_partitions(MOST_PARTITIONS)
            .into_iter()
            .map(partition_row);
        [jobs_row(name, jobs)].into_iter().chain(partitions)
    });
    table(
        &[
            "  Workload",
            ">Completed",
            "Measure",
            ">Mean",
            ">p50",
            ">p95",
            ">p99",
            "",
        ],
        services.chain(jobs),
    )
}

fn service_row(name: &str, service: &ServiceResult) -> Vec<String> {
    let (measure, times) = if service.output_tokens > 0 {
        ("first token", service.ttft_ms)
    } else {
        ("latency", service.latency_ms)
    };
    let mut notes = Vec::new();
    if let Some(tpot) = service.tpot_ms.p99 {
        notes.push(format!("p99 of {} a token", Time::MILLISECOND.scaled(tpot)));
    }
    if service.stands_for > 1 {
        notes.push(format!("a sample of 1 in {}", service.stands_for));
    }
    let mut row = vec![
        format!("  {name}"),
        completed(service.completed, service.requests),
        measure.to_owned(),
    ];
    row.extend(statistics(times, Time::MILLISECOND));
    row.push(notes.join("; "));
    row
}

fn tier_row(service: &str, name: &str, tier: &TrafficResult) -> Vec<String> {
    let mut row = vec![
        format!("  {service}.{name}"),
        completed(tier.completed, tier.requests),
        "latency".to_owned(),
    ];
    row.extend(statistics(tier.latency_ms, Time::MILLISECOND));
    let hit_rate = words::whole_percent(tier.cached_tokens as f64 / tier.input_tokens as f64);
    row.push(match tier.cached_tokens {
        0 => String::new(),
        _ => format!("{hit_rate} of prompt tokens cached"),
    });
    row
}

fn jobs_row(name: &str, jobs: &JobsResult) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some((cause, hours)) = jobs
        .wait_hours_by_cause
        .iter()
        .max_by(|(_, a), (_, b)| a.total_cmp(b))
    {
        let all: f64 = jobs.wait_hours_by_cause.values().sum();
        notes.push(format!(
            "{} of waiting: {cause}",
            words::whole_percent(hours / all)
        ));
    }
    if jobs.interruptions > 0 {
        let interruptions = words::count(jobs.interruptions as f64, "interruption");
        notes.push(format!(
            "{interruptions} lost {} GPU-hours",
            grouped(jobs.lost_gpu_hours)
        ));
    }
    let mut row = vec![
        format!("  {name}"),
        completed(jobs.completed, jobs.jobs),
        "wait".to_owned(),
    ];
    row.extend(statistics(jobs.wait_s, Time::SECOND));
    row.push(notes.join("; "));
    row
}

fn partition_row(partition: &PartitionResult) -> Vec<String> {
    let group = &partition.group;
    let mut row = vec![
        format!("    partition {}", group.name),
        completed(group.completed, group.jobs),
        "wait".to_owned(),
    ];
    row.extend(statistics(group.wait_s, Time::SECOND));
    row.extend(
        partition
            .allocated
            .map(|share| format!("its pools are {} allocated", words::whole_percent(share))),
    );
    row
}

pub(super) fn against_the_log(baseline: &DesignResult) -> String {
    let mut rows = Vec::new();
    let mut compare =
        |name: &str, measure: &str, recorded: Option<Times>, simulated: Times, unit: Time| {
            let Some(recorded) = recorded else { return };
            for (source, times) in [("recorded", recorded), ("simulated", simulated)] {
                let mut row = vec![format!("  {name}"), format!("{measure}, {source}")];
                row.extend(statistics(times, unit));
                rows.push(row);
            }
        };
    for (name, service) in &baseline.services {
        compare(
            name,
            "first token",
            service.recorded_ttft_ms,
            service.ttft_ms,
            Time::MILLISECOND,
        );
        compare(
            name,
            "latency",
            service.recorded_latency_ms,
            service.latency_ms,
            Time::MILLISECOND,
        );
    }
    for (name, jobs) in &baseline.jobs {
        compare(
            name,
            "wait",
            jobs.recorded_wait_s,
            jobs.wait_s,
            Time::SECOND,
        );
        for PartitionResult {
            group,
            recorded_wait_s,
            ..
        } in jobs.slowest_partitions(MOST_PARTITIONS)
        {
            compare(
                &format!("  partition {}", group.name),
                "wait",
                *recorded_wait_s,
                group.wait_s,
                Time::SECOND,
            );
        }
    }
    if rows.is_empty() {
        return String::new();
    }
    let heading = lines(["Today's cluster, against its log:".to_owned()]);
    heading
        + &table(
            &["  Workload", "Measure", ">Mean", ">p50", ">p95", ">p99"],
            rows,
        )
}
