//! How the work fares on the featured design, and where its GPU-hours go.

use indexmap::IndexMap;

use crate::report::chart::{
    Axis, BLUE, Bar, Chart, GOLD, GREY, INK, Mark, Plot, RED, Series, bars,
};
use crate::report::document::{Block, Chapter, headed};
use crate::report::listing::{or_dash, percent};
use crate::report::words::{self, long_duration};
use crate::report::{benefit, replicas};
use crate::results::{Curve, DesignResult, Featured, Results, ServiceResult, Times, Verdict};
use crate::units::{Time, grouped};

const MOST_CURVES: usize = 12;

/// Each objective under the condition that leaves it the least to spare.
pub(super) fn worst_verdicts(design: &DesignResult) -> Vec<&Verdict> {
    let objectives = design
        .checks
        .first()
        .map_or(0, |check| check.objectives.len());
    let worst = |index: usize| {
        let all = design
            .checks
            .iter()
            .filter_map(|check| check.objectives.get(index));
        all.min_by(|a, b| a.met.cmp(&b.met).then(a.margin().total_cmp(&b.margin())))
    };
    (0..objectives).filter_map(worst).collect()
}

pub(super) fn levels(results: &Results, design: &DesignResult, featured: &Featured) -> Chapter {
    let verdicts = design
        .checks
        .iter()
        .flat_map(|check| check.objectives.iter().map(move |verdict| (check, verdict)));
    let rows = verdicts.map(|(check, verdict)| {
        let ends = verdict
            .interval
            .map(|ends| ends.map(|end| words::attained(end, verdict.share)));
        vec![
            verdict.workload.clone(),
            words::in_full(&verdict.clauses),
            check.condition.clone(),
            words::target(verdict.share),
            words::attained(verdict.attained, verdict.share) + &words::noise(verdict),
            ends.map_or(String::new(), |[low, high]| format!("{low} to {high}")),
            words::margin(verdict)
                + &verdict.binds.as_ref().map_or(String::new(), |binds| {
                    format!(": {}", words::without_shorthand(binds))
                }),
        ]
    });
    let headings = [
        "Workload",
        "Service level",
        "At",
        ">Target",
        ">Achieved",
        ">Over seeds",
        "Outcome",
    ];
    let spread = [
        Block::Text("At the recorded load. A service level is kept where its curve passes above and to the \
             left of the diamond. The shortest times are drawn at the left edge. Work that never \
             finished is not in these curves, but counts as a miss.".to_owned()),
        Block::charts(featured.curves.iter().take(MOST_CURVES).map(curve)),
    ];
    let blocks = [
        vec![Block::table(&headings, rows)],
        headed(
            "Response times and waits",
            spread
                .into_iter()
                .filter(|_| !featured.curves.is_empty())
                .chain([times(design)]),
        ),
        headed(replicas::TITLE, caches(design)),
        headed(
            "Today and after, by workload and team",
            benefit::before_and_after(results, design, usize::MAX)
                .filter(|benefit| benefit.grid.rows.len() > super::FIRST_SCREEN_ROWS)
                .into_iter()
                .flat_map(|benefit| [Block::Table(benefit.grid), Block::Note(benefit.note)]),
        ),
        headed(
            "The simulation of today, against its log",
            results.baseline().map(replay),
        ),
    ];
    Chapter::new("Service levels", blocks.into_iter().flatten())
}

fn curve(curve: &Curve) -> Chart {
    let flipped = |points: &[[f64; 2]]| {
        points
            .iter()
            .map(|[share, secs]| [*secs, *share])
            .collect::<Vec<_>>()
    };
    let mut series = vec![Series::new("", Mark::Line(0), BLUE, flipped(&curve.points))];
    for [share, secs] in curve.limits.iter().copied() {
        let name = format!(
            "Target: {} within {}",
            words::target(share),
            long_duration(secs)
        );
        series.push(Series::new(
            "",
            Mark::Line(2),
            INK,
            vec![[secs, 0.0], [secs, share]],
        ));
        series.push(Series::new(name, Mark::Diamond, GOLD, vec![[secs, share]]));
    }
    // The curve stays at its top beyond its slowest item.
    let longest = series
        .iter()
        .flat_map(|line| &line.points)
        .map(|point| point[0])
        .fold(0.0, f64::max);
    series[0].points.push([longest, 1.0]);
    let measure = words::capitalised(&curve.measure);
    let time = |secs: Vec<f64>| match longest > 0.0 {
        // A time of zero is drawn at the left edge.
        true => Axis::time(
            measure,
            secs.into_iter().map(|time| time.max(longest / 1e4)),
        ),
        false => Axis::time(measure, [1.0]),
    };
    Plot::new(series, time, |_| Axis::percent("Share within that time"))
        .titled(format!("{}: {}", curve.workload, curve.measure))
}

fn spread(times: Times, unit: Time) -> [String; 3] {
    [times.p50, times.p95, times.p99]
        .map(|time| or_dash(time.map(|time| long_duration(time * unit.secs()))))
}

fn times(design: &DesignResult) -> Block {
    let row = |name: &String, [all, done]: [u64; 2], measure: &str, times: [String; 3]| {
        [
            name.clone(),
            grouped(all as f64),
            grouped(done as f64),
            measure.to_owned(),
        ]
        .into_iter()
        .chain(times)
        .collect()
    };
    let services = design.services.iter().flat_map(|(name, service)| {
        let (measure, times) = if service.output_tokens > 0 {
            ("first token", service.ttft_ms)
        } else {
            ("answer", service.latency_ms)
        };
        let own = row(
            name,
            [service.requests, service.completed],
            measure,
            spread(times, Time::MILLISECOND),
        );
        let tiers = service.tiers.iter().map(move |(tier, result)| {
            let times = spread(result.latency_ms, Time::MILLISECOND);
            row(
                &format!("{name}.{tier}"),
                [result.requests, result.completed],
                "answer",
                times,
            )
        });
        [own].into_iter().chain(tiers)
    });
    let jobs = design.jobs.iter().map(|(name, jobs)| {
        row(
            name,
            [jobs.jobs, jobs.completed],
            "start",
            spread(jobs.wait_s, Time::SECOND),
        )
    });
    let headings = [
        "Workload",
        ">Arrived",
        ">Completed",
        "Time to",
        ">Half within",
        ">95% within",
        ">99% within",
    ];
    Block::table(&headings, services.chain(jobs))
}

fn caches(design: &DesignResult) -> Vec<Block> {
    let Some(grid) = replicas::grid(design) else {
        return Vec::new();
    };
    let note = "At the recorded load. The hit rate is the share of prompt tokens that were found cached. \
        Fill is the share of a replica's KV cache that running requests held; cached prefixes stay in \
        the rest. An evicted request is computed again.";
    let offloads = design.deployments().filter_map(|deployment| {
        Some(format!(
            "The replicas of `{}` are sized {}.",
            deployment.name,
            words::offload(deployment)?
        ))
    });
    let charts = design
        .services
        .iter()
        .filter_map(|(name, service)| cache_chart(name, service));
    vec![
        Block::Text(note.to_owned()),
        Block::List(offloads.collect()),
        Block::Table(grid),
        Block::charts(charts.take(MOST_CURVES)),
    ]
}

fn cache_chart(name: &str, service: &ServiceResult) -> Option<Chart> {
    let cache = service.cache?;
    let share = |label, share, colour| Bar::new(label, words::whole_percent(share), share, colour);
    let evictions = words::count(service.evictions as f64, "eviction");
    let peak_colour = if service.evictions > 0 { RED } else { GOLD };
    let mut all = vec![
        share("Prompt tokens found cached", cache.hit_rate, BLUE),
        share("KV cache held, on average", cache.mean_fill, GOLD),
        Bar::new(
            "At its peak",
            format!("{}; {evictions}", words::whole_percent(cache.peak_fill)),
            cache.peak_fill,
            peak_colour,
        ),
    ];
    all.extend(service.load_spread.map(|spread| {
        share(
            "Idlest replica's requests, against the busiest",
            spread.least / spread.most,
            GREY,
        )
    }));
    Some(bars(format!("{name}: cache and load"), &all, &[]))
}

fn replay(today: &DesignResult) -> Block {
    let services = today.services.iter().map(|(name, service)| {
        (
            name,
            "latency",
            service.recorded_latency_ms,
            service.latency_ms,
            Time::MILLISECOND,
        )
    });
    let jobs = today.jobs.iter().map(|(name, jobs)| {
        (
            name,
            "wait",
            jobs.recorded_wait_s,
            jobs.wait_s,
            Time::SECOND,
        )
    });
    let rows = services
        .chain(jobs)
        .filter_map(|(name, measure, recorded, simulated, unit)| {
            let row = |source: &str, times| {
                [name.clone(), format!("{source} {measure}")]
                    .into_iter()
                    .chain(spread(times, unit))
                    .collect()
            };
            Some([row("recorded", recorded?), row("simulated", simulated)])
        });
    Block::table(
        &[
            "Workload",
            "Measure",
            ">Half within",
            ">95% within",
            ">99% within",
        ],
        rows.flatten(),
    )
}

pub(super) fn hours(design: &DesignResult) -> Chapter {
    Chapter::new(
        "Where the GPU-hours go",
        [Block::charts(
            [uses(design), waits(design)].into_iter().flatten(),
        )],
    )
}

fn uses(design: &DesignResult) -> Option<Chart> {
    let used = &design.utilization;
    let shares = [
        ("Busy with useful work", used.busy - used.lost, BLUE),
        ("Allocated, but idle", used.allocated - used.busy, GOLD),
        ("Lost to interruptions", used.lost, RED),
        ("Stranded between MIG slices", used.stranded, RED),
        (
            "Free, but too scattered for a waiting job",
            used.fragmented,
            RED,
        ),
        (
            "Free",
            1.0 - used.allocated - used.stranded - used.fragmented,
            GREY,
        ),
    ];
    let all = shares
        .map(|(name, share, colour)| Bar::new(name, percent(share.max(0.0)) + "%", share, colour));
    let note = format!(
        "Shares of the {} GPU-hours that were owned or rented, at the recorded load. Free \
         hours are the room for peaks and growth.",
        grouped(used.gpu_hours)
    );
    (used.gpu_hours > 0.0).then(|| bars("Use of the GPUs", &all, &[]).noted(note))
}

fn waits(design: &DesignResult) -> Option<Chart> {
    let mut hours = IndexMap::new();
    for (cause, waited) in design
        .jobs
        .values()
        .flat_map(|jobs| &jobs.wait_hours_by_cause)
    {
        *hours.entry(cause).or_insert(0.0) += waited;
    }
    hours.sort_by(|_, a, _, b| b.total_cmp(a));
    let total: f64 = hours.values().sum();
    let bar = |(cause, hours): (_, f64)| {
        Bar::new(
            words::capitalised(&format!("{cause}")),
            percent(hours / total) + "%",
            hours / total,
            BLUE,
        )
    };
    let note = format!(
        "Shares of all the waiting, which adds up to {}.",
        long_duration(total * Time::HOUR.secs())
    );
    (total > 0.0).then(|| {
        bars(
            "Why jobs waited",
            &hours.into_iter().map(bar).collect::<Vec<_>>(),
            &[],
        )
        .noted(note)
    })
}
