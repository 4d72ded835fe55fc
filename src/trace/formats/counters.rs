//! Request counters and token histograms from Prometheus. Those of vLLM, SGLang, TGI and Triton are known
//! by name.

use std::collections::BTreeMap;
use std::rc::Rc;

use indexmap::IndexMap;

use super::requests::ONE_SIDED;
use crate::diagnostic::{Error, Result};
use crate::table::Moment;
use crate::table::metrics::{Series, usual_step};
use crate::trace::log::{Bin, Bucket, Tokens};
use crate::trace::spec::TraceSpec;
use crate::trace::tally::Tally;
use crate::units::Time;

pub(super) const MODEL_LABELS: [&str; 2] = ["model_name", "model"];

/// Ends of the names of counters of requests. An export may have several, so only the first found
/// is counted.
const REQUESTS: [&str; 8] = [
    "request_success_total",
    "e2e_request_latency_seconds_count",
    "request_prompt_tokens_count",
    "request_generation_tokens_count",
    "nv_inference_request_success",
    "tgi_request_count",
    "requests_total",
    "request_total",
];

/// Words in the name of a counter of only some requests, or some tokens.
const PARTIAL: [&str; 12] = [
    "abort", "fail", "error", "cache", "reject", "retr", "drop", "cancel", "preempt", "timeout",
    "throttl", "so_req",
];

/// Of the lengths of prompts or of answers: their histogram in each engine, and their total.
struct Side {
    histograms: [&'static str; 3],
    total: &'static str,
}

const INPUT: Side = Side {
    histograms: [
        "request_prompt_tokens",
        "prompt_tokens_histogram",
        "request_input_length",
    ],
    total: "prompt_tokens_total",
};
const OUTPUT: Side = Side {
    histograms: [
        "request_generation_tokens",
        "generation_tokens_histogram",
        "request_generated_tokens",
    ],
    total: "generation_tokens_total",
};

pub(super) fn knows(name: &str) -> bool {
    name.starts_with("vllm")
        || name.starts_with("sglang")
        || REQUESTS.iter().any(|end| name.ends_with(end))
}

/// The distinct names with this end that count everything, the shortest first.
fn whole_names<'a>(all: impl Iterator<Item = &'a Series>, end: &str) -> Vec<&'a str> {
    let is_whole =
        |name: &&str| name.ends_with(end) && !PARTIAL.iter().any(|word| name.contains(word));
    let mut names: Vec<&str> = all
        .map(|series| series.name.as_str())
        .filter(is_whole)
        .collect();
    names.sort_by_key(|name| (name.len(), *name));
    names.dedup();
    names
}

fn growth(series: &Series) -> f64 {
    series.increases().map(|(_, _, increase)| increase).sum()
}

pub(crate) fn nameless_series() -> Error {
    Error::new("the series have no metric name, as sum() and rate() drop it").help(
        "export the bare metric, or set metric = \"NAME\"; for the rate() of a request counter \
             set per = \"1s\"",
    )
}

/// By the start and the length of each step.
type Counts = BTreeMap<(Moment, Time), f64>;

pub(super) fn read(all: &[Series], spec: &TraceSpec, tally: &mut Tally) -> Result<Vec<Bucket>> {
    let name = counter_name(all, spec)?;
    let mut by_model: IndexMap<Option<&str>, Counts> = IndexMap::new();
    for series in all
        .iter()
        .filter(|series| series.name == name && series.is_timed)
    {
        add_counts(
            series,
            spec.per,
            by_model.entry(series.label(&MODEL_LABELS)).or_default(),
        );
    }
    if by_model.values().all(BTreeMap::is_empty) {
        let help = "export a range of time with query_range; one scrape shows no rate";
        return Err(Error::new(format!(
            "{} does not have `{name}` at two or more times",
            spec.path
        ))
        .help(help));
    }
    tally.format = "request counters";
    tally.is_dated = Some(true);
    let mut buckets = Vec::new();
    for (model, counts) in by_model {
        let own: Vec<&Series> = all
            .iter()
            .filter(|series| series.label(&MODEL_LABELS) == model)
            .collect();
        let requests = counts.values().sum();
        let input = lengths(&own, &INPUT, requests);
        let output = lengths(&own, &OUTPUT, requests);
        if input.is_some() != output.is_some() {
            tally.note(ONE_SIDED);
        }
        let tokens = input.zip(output).map(<[_; 2]>::from);
        let model = model.map(Rc::from);
        for ((start, length), count) in counts {
            buckets.push(Bucket {
                start,
                length,
                count,
                per: None,
                tokens: tokens.clone(),
                model: model.clone(),
                team: None,
            });
        }
    }
    Ok(buckets)
}

fn counter_name<'a>(all: &'a [Series], spec: &'a TraceSpec) -> Result<&'a str> {
    let names = || all.iter().map(|series| series.name.as_str());
    let mut candidates = REQUESTS.iter().map(|end| whole_names(all.iter(), end));
    let candidates = candidates
        .find(|names| !names.is_empty())
        .unwrap_or_default();
    // An engine's own counter outranks that of the web server around it.
    let of_engine = candidates
        .iter()
        .copied()
        .find(|name| name.ends_with("num_requests_total"));
    if let [first, second, ..] = candidates[..]
        && spec.metric.is_none()
        && of_engine.is_none()
    {
        let cause = format!(
            "{} has several counters of requests, such as `{first}` and `{second}`",
            spec.path
        );
        return Err(Error::new(cause).help("name the one to replay with metric = \"NAME\""));
    }
    let known = of_engine.or(candidates.first().copied());
    let stated_rate = names().next().filter(|_| spec.per.is_some());
    match spec.metric.as_deref().or(known).or(stated_rate) {
        Some(name) => Ok(name),
        None if names().any(str::is_empty) => Err(nameless_series()),
        None => Err(
            Error::new(format!("{} has no counter of requests", spec.path)).help(
                "add vllm:request_success_total to the query, or name the counter with metric = \
                 \"NAME\"",
            ),
        ),
    }
}

/// With `per` the series is a rate in that time, and without it a counter.
fn add_counts(series: &Series, per: Option<Time>, counts: &mut Counts) {
    if let Some(per) = per
        && let Some(step) = usual_step(series.points.iter().map(|(at, _)| *at))
    {
        for &(end, rate) in &series.points {
            *counts.entry((end.before(step), step)).or_default() +=
                rate.max(0.0) * step.secs() / per.secs();
        }
    } else {
        for (start, length, increase) in series.increases() {
            *counts.entry((start, length)).or_default() += increase;
        }
    }
}

/// The lengths of prompts or generations over the whole export.
fn lengths(all: &[&Series], side: &Side, requests: f64) -> Option<Tokens> {
    let named = |end: &str| {
        let name = whole_names(all.iter().copied(), end).first().copied();
        all.iter()
            .copied()
            .filter(move |series| Some(series.name.as_str()) == name)
    };
    let total = |end: &str| named(end).map(growth).reduce(|sum, more| sum + more);
    let is_exported = |stem: &&str| all.iter().any(|series| series.name.contains(*stem));
    let stem = side
        .histograms
        .into_iter()
        .find(is_exported)
        .unwrap_or(side.histograms[0]);
    let tokens = total(&format!("{stem}_sum")).or_else(|| total(side.total));
    let requests = total(&format!("{stem}_count")).unwrap_or(requests);
    let mean = tokens
        .map(|tokens| tokens / requests)
        .filter(|mean| mean.is_finite());
    let counts = cumulative_counts(named(&format!("{stem}_bucket")));
    histogram(&counts, mean).or(mean.map(Tokens::Mean))
}

/// Each upper bound of a histogram, in rising order, with the requests up to it.
fn cumulative_counts<'a>(bins: impl Iterator<Item = &'a Series>) -> Vec<(f64, f64)> {
    let bound = |series: &Series| {
        series
            .label(&["le"])?
            .parse::<f64>()
            .ok()
            .filter(|bound| *bound > 0.0)
    };
    let mut counts: Vec<_> = bins
        .filter_map(|series| Some((bound(series)?, growth(series))))
        .collect();
    counts.sort_by(|a, b| a.0.total_cmp(&b.0));
    let summed =
        |replicas: &[(f64, f64)]| (replicas[0].0, replicas.iter().map(|(_, count)| count).sum());
    counts.chunk_by(|a, b| a.0 == b.0).map(summed).collect()
}

fn histogram(counts: &[(f64, f64)], mean: Option<f64>) -> Option<Tokens> {
    let &(_, requests) = counts
        .last()
        .filter(|(_, requests)| *requests > 0.0 && counts.len() > 1)?;
    let mut bins: Vec<Bin> = Vec::new();
    let mut binned_mean = 0.0;
    for &(bound, count) in counts {
        let low = bins.last().map_or(0.0, |bin| bin.high);
        let share_below = bins.last().map_or(0.0, |bin| bin.cumulative_share);
        let high = if bound.is_finite() { bound } else { low * 2.0 };
        let cumulative_share = count / requests;
        binned_mean += (low + high) / 2.0 * (cumulative_share - share_below);
        bins.push(Bin {
            low,
            high,
            cumulative_share,
        });
    }
    // The bins are wide, so they are scaled to give the mean where that is known.
    let scale = mean.map_or(1.0, |mean| mean / binned_mean);
    let scaled = |bin: Bin| Bin {
        low: bin.low * scale,
        high: bin.high * scale,
        ..bin
    };
    Some(Tokens::Histogram(bins.into_iter().map(scaled).collect()))
}
