//! A study's results for the terminal.

use super::case::Section;
use super::listing::{or_dash, table};
use super::{shortlist, words};
use crate::diagnostic::{Error, printable};
use crate::results::{DesignResult, Results, Times};
use crate::units::{Time, grouped};

const MOST_ROWS: usize = 20;

pub(crate) fn of(results: &Results) -> String {
    let warmup = if results.warmup_s > 0.0 {
        format!(" after a warm-up of {}", words::duration(results.warmup_s))
    } else {
        String::new()
    };
    let mut parts = vec![lines([
        results.name.clone(),
        format!(
            "{} scored over {}{warmup}.",
            words::count(results.designs.len() as u32, "design"),
            words::duration(results.horizon_s - results.warmup_s)
        ),
        format!(
            "SLAs must hold at {}. Costs are in {}, over {}.",
            results.demand.required,
            results.finance.currency,
            words::count(results.finance.years, "year")
        ),
    ])];
    parts.push(designs(results));
    if let Some(design) = results.featured_design() {
        parts.extend([decision(results, design), objectives(design), workloads(design)]);
    }
    parts.extend(results.baseline().map(replay));
    parts.extend(super::case::sections(results).iter().map(section));
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

/// Why nothing passes, where nothing does.
pub(crate) fn failure(results: &Results) -> Option<Error> {
    let nearest = results.featured_design().filter(|_| results.recommended.is_none())?;
    let enough = results.ranked().into_iter().find(|design| design.meets_sla);
    let why = words::why_not(enough.unwrap_or(nearest))?;
    let cannot_help = nearest
        .tightest()
        .and_then(|(_, it)| it.binds.as_deref())
        .is_some_and(|binds| binds.starts_with("replica speed"));
    Some(match enough {
        Some(design) => Error::new(format!("no design meets the SLAs within the limits; {} meets them, but its {why}", design.name))
            .help("raise the limit, relax an objective, or plan for less demand"),
        None => Error::new(format!("no design meets every SLA; in the nearest, {}, {why}", nearest.name)).help(match cannot_help {
            true => "more hardware of this kind cannot help; relax the objective, or try a faster GPU or more GPUs for each replica",
            false => "widen the ranges in the study, add other node types, or relax the objective",
        }),
    })
}

pub(super) fn lines(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| printable(&line).into_owned() + "\n").collect()
}

fn designs(results: &Results) -> String {
    let shown = shortlist::of(results, MOST_ROWS);
    let rows = shown.iter().map(|design| {
        let mark = if results.recommended.as_ref() == Some(&design.name) { "*" } else { " " };
        let tightest = design.tightest().map(|(_, it)| format!("{} {}", it.workload, words::score(it)));
        let simulated = |text: String| or_dash(design.obstacle.is_none().then_some(text));
        vec![
            format!("{mark} {}{}", results.label(&design.name), if design.baseline { " (today)" } else { "" }),
            format!("{}{}", if design.rents_by_use() { "≤ " } else { "" }, grouped(design.gpus as f64)),
            or_dash((design.cost.power_kw > 0.0).then(|| grouped(design.cost.power_kw.ceil()))),
            words::status(design).to_owned(),
            or_dash(tightest),
            simulated(words::whole_percent(design.utilization.allocated)),
            simulated(words::whole_percent(design.utilization.busy)),
            simulated(grouped(design.cost.upfront.0)),
            simulated(grouped(design.cost.per_year.0)),
            simulated(grouped(design.cost.total.0)),
        ]
    });
    let headings = [
        "  Design",
        ">GPUs",
        ">kW",
        "SLA",
        "Tightest objective",
        ">Allocated",
        ">Busy",
        ">Upfront",
        ">Per year",
        ">Total",
    ];
    let hidden = results.designs.len() - shown.len();
    let mut obstacles = indexmap::IndexMap::new();
    shown
        .iter()
        .for_each(|it| _ = it.obstacle.as_ref().map(|why| obstacles.entry(&it.family).or_insert((&it.name, why))));
    let notes = obstacles.into_values().map(|(name, why)| format!("  {name} cannot be built: {why}."));
    let is_shortened = shown.iter().any(|design| results.label(&design.name) != design.name);
    let notes = notes.chain(is_shortened.then(|| {
        format!(
            "  … stands for settings that are as in {}",
            if results.recommended.is_some() { "the recommended design" } else { "the nearest design" }
        )
    }));
    let has_llm = shown.iter().flat_map(|design| design.services.values()).any(|it| it.output_tokens > 0);
    let notes = notes.chain(has_llm.then(|| {
        "  A language model counts as busy with even one request, so Busy does not show its room to spare".to_owned()
    }));
    table(&headings, rows)
        + &lines(
            (hidden > 0)
                .then(|| format!("  and {} more in designs.csv", grouped(hidden as f64)))
                .into_iter()
                .chain(notes),
        )
}

fn decision(results: &Results, design: &DesignResult) -> String {
    let headline = match words::why_not(design) {
        None => vec![format!(
            "* Recommended{}: {}",
            if results.thin_evidence.is_empty() { "" } else { ", on thin evidence" },
            design.name
        )],
        Some(why) => vec![format!("No design passes. The nearest is {}:", design.name), format!("  {why}")],
    };
    let pools =
        design.pools.iter().filter(|pool| pool.count > 0).map(|pool| format!("  {}: {}", pool.name, words::pool(pool)));
    let deployments = design.services.values().flat_map(|service| &service.deployments).map(|it| {
        let replicas = match it.peak_replicas > it.replicas || it.cold_starts > 0 {
            true => format!("{:.1} replicas on average, {} at most,", it.mean_replicas, it.peak_replicas),
            false => words::count(it.replicas, "replica"),
        };
        format!(
            "  {}: {replicas} on {}{}; speed: {}",
            it.name,
            it.device,
            if it.worked_out { " (worked out)" } else { "" },
            it.speed
        )
    });
    let speeds = design.jobs.iter().flat_map(|(name, jobs)| {
        let changed = jobs.speed.iter().filter(|(_, speed)| speed.is_estimated || speed.speedup != 1.0);
        changed.map(move |(gpu, speed)| format!("  {name}: on {gpu}, {}", speed.source))
    });
    let spread = design.jobs.iter().filter(|(_, jobs)| jobs.gpu_hours_by_pool.len() > 1).map(|(name, jobs)| {
        let pools = jobs.gpu_hours_by_pool.iter().map(|(pool, hours)| format!("{} in {pool}", grouped(*hours)));
        format!("  {name}: GPU-hours held, {}", words::listed(pools))
    });
    let shared = results.featured.iter().flat_map(|it| &it.shared_gpus).take(MOST_ROWS);
    let shared =
        shared.map(|it| format!("  {} of {}: {}", words::count(it.gpus, "GPU"), it.pool, words::tenants(&it.replicas)));
    let doubts = results.thin_evidence.iter().map(|it| format!("  Indicative only: {}.", it.message));
    lines(headline.into_iter().chain(pools).chain(deployments).chain(shared).chain(speeds).chain(spread).chain(doubts))
}

fn objectives(design: &DesignResult) -> String {
    let has_conditions = design.checks.len() > 1;
    let rows =
        design.checks.iter().flat_map(|check| check.objectives.iter().map(move |it| (check, it))).map(|(check, it)| {
            let interval = it.interval.map(|ends| ends.map(|end| words::attained(end, it.share)));
            let over_seeds = interval
                .filter(|[low, high]| low != high)
                .map_or(String::new(), |[low, high]| format!(" ({low} to {high} over seeds)"));
            let attained = words::attained(it.attained, it.share) + &over_seeds;
            let verdict = it.binds.as_ref().map_or("met".to_owned(), |binds| format!("MISSED: {binds}"));
            let row = [format!("  {}", it.workload), it.objective.clone(), words::target(it.share), attained, verdict];
            row.into_iter().chain(has_conditions.then(|| check.condition.clone())).collect()
        });
    let rows: Vec<Vec<String>> = rows.collect();
    let headings = ["  Workload", "Objective", ">Needs", ">Attained", "SLA", "At"];
    if rows.is_empty() { String::new() } else { table(&headings[..5 + usize::from(has_conditions)], rows) }
}

fn section(section: &Section) -> String {
    let indented = |cells: &[String]| {
        cells
            .iter()
            .enumerate()
            .map(|(at, it)| if at == 0 { format!("  {it}") } else { it.clone() })
            .collect::<Vec<_>>()
    };
    let grid = section.grid.as_ref().map(|grid| {
        let headings = indented(&grid.headings.iter().map(|it| it.to_string()).collect::<Vec<_>>());
        table(&headings.iter().map(String::as_str).collect::<Vec<_>>(), grid.rows.iter().map(|row| indented(row)))
    });
    lines([section.title.to_owned()].into_iter().chain(section.sentences.iter().map(|it| format!("  {it}"))))
        + &grid.unwrap_or_default()
}

fn spread(times: Times, unit: Time) -> impl Iterator<Item = String> {
    [times.mean, times.p50, times.p95, times.p99]
        .into_iter()
        .map(move |value| or_dash(value.map(|value| unit.scaled(value))))
}

fn workloads(design: &DesignResult) -> String {
    let row = |name: &str, done: u64, all: u64, measure: &str, times: Times, unit: Time, note: String| {
        let done = if done == all {
            grouped(all as f64)
        } else {
            format!("{} of {}", grouped(done as f64), grouped(all as f64))
        };
        [format!("  {name}"), done, measure.to_owned()]
            .into_iter()
            .chain(spread(times, unit))
            .chain([note])
            .collect::<Vec<_>>()
    };
    let services = design.services.iter().map(|(name, it)| {
        let (measure, times) =
            if it.output_tokens > 0 { ("first token", it.ttft_ms) } else { ("latency", it.latency_ms) };
        let note = it.tpot_ms.p99.map(|tpot| format!("p99 of {} a token", Time::MILLISECOND.scaled(tpot)));
        let sampled = (it.stands_for > 1).then(|| format!("a sample of 1 in {}", it.stands_for));
        row(
            name,
            it.completed,
            it.requests,
            measure,
            times,
            Time::MILLISECOND,
            [note, sampled].into_iter().flatten().collect::<Vec<_>>().join("; "),
        )
    });
    let jobs = design.jobs.iter().map(|(name, it)| {
        let all: f64 = it.wait_hours_by_cause.values().sum();
        let main = it.wait_hours_by_cause.iter().max_by(|a, b| a.1.total_cmp(b.1));
        let cause = main.map(|(cause, hours)| format!("{} of waiting: {cause}", words::whole_percent(hours / all)));
        let lost = (it.interruptions > 0).then(|| {
            format!(
                "{} lost {} GPU-hours",
                words::count(it.interruptions as f64, "interruption"),
                grouped(it.lost_gpu_hours)
            )
        });
        row(
            name,
            it.completed,
            it.jobs,
            "wait",
            it.wait_s,
            Time::SECOND,
            [cause, lost].into_iter().flatten().collect::<Vec<_>>().join("; "),
        )
    });
    table(&["  Workload", ">Completed", "Measure", ">Mean", ">p50", ">p95", ">p99", ""], services.chain(jobs))
}

fn replay(baseline: &DesignResult) -> String {
    let jobs = baseline.jobs.iter().map(|(name, it)| (name, "wait", it.recorded_wait_s, it.wait_s, Time::SECOND));
    let services = baseline.services.iter().flat_map(|(name, it)| {
        let measures =
            [("first token", it.recorded_ttft_ms, it.ttft_ms), ("latency", it.recorded_latency_ms, it.latency_ms)];
        measures.map(|(measure, recorded, simulated)| (name, measure, recorded, simulated, Time::MILLISECOND))
    });
    let rows = services.chain(jobs).filter_map(|(name, measure, recorded, simulated, unit)| {
        let row = |source: &str, times| {
            [format!("  {name}"), format!("{measure}, {source}")].into_iter().chain(spread(times, unit)).collect()
        };
        Some([row("recorded", recorded?), row("simulated", simulated)])
    });
    let rows: Vec<Vec<String>> = rows.flatten().collect();
    if rows.is_empty() {
        return String::new();
    }
    lines([format!("Today's design, {}, against its log:", baseline.name)])
        + &table(&["  Workload", "Measure", ">Mean", ">p50", ">p95", ">p99"], rows)
}
