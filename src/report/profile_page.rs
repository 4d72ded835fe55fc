//! What the report on `profile` says.

use super::chart::{Axis, BLUE, Bar, Chart, Mark, Plot, RED, Series, bars, week};
use super::document::{Block, Chapter, Document, Figure, headed};
use super::listing::{percent, three_digits};
use super::profile as text;
use super::words::{self, count, long_duration};
use crate::profile::{self, Items, Profile, TelemetryProfile, TraceProfile};
use crate::units::{grouped, rounded};

const MOST_BARS: usize = 8;
const MOST_ROWS: usize = 100;

pub(super) fn document(profile: &Profile) -> Document {
    let nodes = Block::table(
        &text::NODE_HEADINGS,
        profile.nodes.iter().map(text::node_row),
    );
    let parts = [summary(profile)]
        .into_iter()
        .chain(profile.traces.iter().map(trace));
    let parts = parts
        .chain(profile.telemetry.as_ref().map(telemetry))
        .chain([Chapter::new("Nodes", [nodes])]);
    Document::new(
        "Workload profile".to_owned(),
        format!("Weekdays and hours are in {}.", profile.timezone),
        parts,
    )
}

fn unit(trace: &TraceProfile) -> &'static str {
    if trace.kind == Items::Jobs {
        "GPUs in use"
    } else {
        "requests a second"
    }
}

fn summary(profile: &Profile) -> Chapter {
    let traces = profile.traces.iter().map(|trace| {
        let items = count(
            trace.count as f64,
            if trace.kind == Items::Jobs {
                "job"
            } else {
                "request"
            },
        );
        let load = trace.load.as_ref().map(|load| {
            format!(
                " That is {} {} on average, and {} at the peak.",
                three_digits(load.mean),
                unit(trace),
                three_digits(load.peak)
            )
        });
        format!(
            "`{}` has {items} over {}.{}",
            trace.path,
            long_duration(trace.span_s),
            load.unwrap_or_default()
        )
    });
    let telemetry = profile.telemetry.iter().flat_map(|telemetry| {
        let covered = format!(
            "The telemetry covers {} and {}.",
            count(telemetry.gpus.len() as f64, "GPU"),
            count(telemetry.hosts.len() as f64, "host")
        );
        [covered].into_iter().chain(text::waste(telemetry))
    });
    let nodes = profile
        .nodes
        .iter()
        .map(|group| f64::from(group.count))
        .reduce(|a, b| a + b);
    let nodes = nodes.map(|nodes| format!("The cluster has {}.", count(nodes, "node")));
    let of_traces = profile.traces.iter().flat_map(|trace| {
        trace
            .warnings
            .iter()
            .map(|warning| warning.about(&trace.path))
    });
    let warnings = of_traces.chain(
        profile
            .telemetry
            .iter()
            .flat_map(|telemetry| telemetry.warnings.clone()),
    );
    let drift = profile.drift.iter().flat_map(|all| match all.is_empty() {
        true => vec![Block::Text(
            "Nothing has drifted since the earlier profile.".to_owned(),
        )],
        false => headed(
            "Since the earlier profile",
            [Block::table(
                &text::DRIFT_HEADINGS,
                all.iter().map(text::drift_row),
            )],
        ),
    });
    let blocks = [
        Block::List(traces.chain(telemetry).chain(nodes).collect()),
        Block::Caution(
            "Warnings",
            warnings.map(|warning| words::advice(&warning)).collect(),
        ),
    ];
    Chapter::new("In short", blocks.into_iter().chain(drift))
}

fn trace(trace: &TraceProfile) -> Chapter {
    let load = trace.load.as_ref();
    let figures = [
        (
            words::capitalised(&trace.kind.to_string()),
            Some(grouped(trace.count as f64)),
        ),
        ("GPU-hours".to_owned(), trace.gpu_hours.map(three_digits)),
        (
            "Input tokens".to_owned(),
            trace.input_tokens.map(|tokens| grouped(tokens as f64)),
        ),
        (
            "Output tokens".to_owned(),
            trace.output_tokens.map(|tokens| grouped(tokens as f64)),
        ),
        (
            "Peak against mean".to_owned(),
            load.map(|load| rounded(load.peak_to_mean, 1) + " ×"),
        ),
    ];
    let by_hour = load.and_then(|load| {
        week(
            format!("Mean {}, by day and hour", unit(trace)),
            &load.by_weekday_and_hour.concat(),
            true,
        )
    });
    let shares = text::groups(trace)
        .into_iter()
        .filter_map(|(by, parts)| shares(trace, by, parts));
    let step = load.map(|load| {
        format!(
            "The peak is the busiest step of {}.",
            long_duration(load.step_s)
        )
    });
    let spreads = trace
        .distributions
        .iter()
        .map(|(name, spread)| text::distribution(name, spread));
    let blocks = [
        Block::Figures(
            figures
                .into_iter()
                .filter_map(|(label, value)| Some(Figure::new(label, value?)))
                .collect(),
        ),
        Block::List(
            [step, text::growth(trace), text::hidden(trace)]
                .into_iter()
                .flatten()
                .map(|text| words::sentence(&text))
                .collect(),
        ),
        Block::charts(by_hour.into_iter().chain(weeks(trace)).chain(shares)),
        Block::table(
            &[
                "Measure",
                ">Mean",
                ">Half within",
                ">95% within",
                ">99% within",
                ">Most",
            ],
            spreads,
        ),
        Block::List(trace.notes.clone()),
    ];
    Chapter::new(format!("{} ({})", trace.path, trace.format), blocks)
}

fn weeks(trace: &TraceProfile) -> Option<Chart> {
    let growth = trace.growth.as_ref()?;
    let point = |at: usize| growth.weeks.get(at).map(|work| [(at + 1) as f64, *work]);
    let points = (0..growth.weeks.len()).filter_map(point);
    let left_out = growth.incomplete_weeks.iter().chain(&growth.outlier_weeks);
    let left_out: Vec<_> = left_out.copied().filter_map(point).collect();
    let unit = if trace.kind == Items::Jobs {
        "GPU-hours submitted"
    } else {
        "Requests"
    };
    let mut series = vec![Series::new("", Mark::Joined(0), BLUE, points.collect())];
    if !left_out.is_empty() {
        let name = "Left out of the trend";
        series.push(Series::new(name, Mark::Cross, RED, left_out));
    }
    Some(
        Plot::new(
            series,
            |weeks| Axis::whole("Week", weeks),
            |amounts| Axis::from_zero(unit, amounts),
        )
        .titled("Demand by week"),
    )
}

fn shares(trace: &TraceProfile, by: &str, parts: &[profile::Subtotal]) -> Option<Chart> {
    let (shown, rest) = parts.split_at(parts.len().min(MOST_BARS));
    let rest = (!rest.is_empty()).then(|| {
        (
            format!("{} more", rest.len()),
            rest.iter().map(|group| group.share).sum(),
        )
    });
    let all = shown
        .iter()
        .map(|group| (group.name.clone(), group.share))
        .chain(rest);
    let all: Vec<Bar> = all
        .map(|(name, share)| Bar::new(name, percent(share) + "%", share, BLUE))
        .collect();
    let of = if trace.kind == Items::Jobs {
        "GPU-hours"
    } else {
        "requests"
    };
    (!all.is_empty()).then(|| bars(format!("{by}: share of {of}"), &all, &[]))
}

fn telemetry(profile: &TelemetryProfile) -> Chapter {
    let more = |all: usize| {
        Block::Note(if all > MOST_ROWS {
            format!("The other {} are in profile.json.", all - MOST_ROWS)
        } else {
            String::new()
        })
    };
    let usages = [("GPU", &profile.gpus), ("Workload", &profile.workloads)]
        .into_iter()
        .flat_map(|(heading, all)| {
            [
                Block::table(
                    &text::usage_headings(heading),
                    text::usage_rows(all).take(MOST_ROWS),
                ),
                more(all.len()),
            ]
        });
    let hosts = Block::table(
        &text::HOST_HEADINGS,
        profile.hosts.iter().take(MOST_ROWS).map(text::host_row),
    );
    let key = Block::Text(
        "Use is given as mean/p95/peak, and money is for a month. The most wasteful come first."
            .to_owned(),
    );
    Chapter::new(
        "Telemetry",
        [key].into_iter().chain(usages).chain([
            hosts,
            more(profile.hosts.len()),
            Block::List(profile.notes.clone()),
        ]),
    )
}
