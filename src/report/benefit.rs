//! What users get for the money: waits and latencies today, and on another design.

use super::grid::Grid;
use super::listing::or_dash;
use super::words::long_duration;
use crate::results::{DesignResult, Results, Times};
use crate::units::{Time, grouped};

/// One workload or team on one design.
struct Measured {
    name: String,
    measure: &'static str,
    times: Times,
    unit: Time,
    not_completed: u64,
    is_part: bool,
}

fn measured(design: &DesignResult) -> Vec<Measured> {
    let mut all = Vec::new();
    for (name, service) in &design.services {
        let has_tokens = service.ttft_ms.mean.is_some() && service.output_tokens > 0;
        all.push(Measured {
            name: name.clone(),
            measure: if has_tokens { "first token" } else { "answer" },
            times: if has_tokens {
                service.ttft_ms
            } else {
                service.latency_ms
            },
            unit: Time::MILLISECOND,
            not_completed: service.requests.saturating_sub(service.completed),
            is_part: false,
        });
    }
    for (name, jobs) in &design.jobs {
        let waits = |name, times, not_completed, is_part| Measured {
            name,
            measure: "start",
            times,
            unit: Time::SECOND,
            not_completed,
            is_part,
        };
        all.push(waits(
            name.clone(),
            jobs.wait_s,
            jobs.jobs.saturating_sub(jobs.completed),
            false,
        ));
        let teams = jobs
            .by_team
            .iter()
            .filter(|_| jobs.by_team.len() > 1)
            .map(|team| ("team", team));
        let partitions = jobs
            .by_partition
            .iter()
            .map(|partition| ("partition", &partition.group));
        for (kind, group) in teams.chain(partitions) {
            let not_completed = group.jobs.saturating_sub(group.completed);
            all.push(waits(
                format!("{name}, {kind} {}", group.name),
                group.wait_s,
                not_completed,
                true,
            ));
        }
    }
    all
}

pub(super) struct Benefit {
    pub grid: Grid,
    pub note: String,
}

/// At most so many rows: the workloads, then the teams and partitions that wait, the longest first. None without a baseline
/// that differs from the design.
pub(super) fn before_and_after(
    results: &Results,
    design: &DesignResult,
    most_rows: usize,
) -> Option<Benefit> {
    let today = results
        .baseline()
        .filter(|today| today.name != design.name && today.obstacle.is_none())?;
    let before = measured(today);
    let after = measured(design);
    let with_before = |after: Measured| {
        (
            before.iter().find(|before| before.name == after.name),
            after,
        )
    };
    let mut pairs: Vec<_> = after.into_iter().map(with_before).collect();
    let has_waited = |side: &Measured| {
        side.times.max.is_some_and(|longest| longest > 0.0) || side.not_completed > 0
    };
    pairs.retain(|(before, after)| {
        !after.is_part || has_waited(after) || before.is_some_and(has_waited)
    });
    let wait = |before: &Option<&Measured>| {
        before
            .filter(|before| before.is_part)
            .and_then(|before| before.times.mean)
            .unwrap_or(0.0)
    };
    pairs.sort_by(|(a_before, a), (b_before, b)| {
        a.is_part
            .cmp(&b.is_part)
            .then(wait(b_before).total_cmp(&wait(a_before)))
    });
    let mut note = "Times are at the recorded load, for work that completed.".to_owned();
    if pairs.len() > most_rows {
        note += &format!(
            " These are {most_rows} of {} workloads and teams.",
            pairs.len()
        );
    }
    let rows = pairs
        .iter()
        .take(most_rows)
        .map(|(before, after)| row(*before, after));
    let headings = [
        "Who",
        "Time to",
        ">Mean today",
        ">Mean after",
        ">p95 today",
        ">p95 after",
        "Not completed",
    ];
    Some(Benefit {
        grid: Grid::new(&headings, rows),
        note,
    })
}

fn row(before: Option<&Measured>, after: &Measured) -> Vec<String> {
    let mut row = vec![after.name.clone(), after.measure.to_owned()];
    let statistics: [fn(&Times) -> Option<f64>; 2] = [|times| times.mean, |times| times.p95];
    for statistic in statistics {
        let time = |side: &Measured| {
            statistic(&side.times).map(|time| long_duration(time * side.unit.secs()))
        };
        row.extend([before, Some(after)].map(|side| or_dash(side.and_then(time))));
    }
    let lost = [
        before.map_or(0, |before| before.not_completed),
        after.not_completed,
    ];
    row.push(match lost.map(|count| grouped(count as f64)) {
        _ if lost == [0, 0] => String::new(),
        [before, after] => format!("{before} today, {after} after"),
    });
    row
}
