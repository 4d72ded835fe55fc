//! Request counters and token histograms from Prometheus. vLLM's are known by name.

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

pub(super) fn knows(name: &str) -> bool {
    name.starts_with("vllm") || REQUESTS.iter().any(|end| name.ends_with(end))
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
        let input = lengths(&own, "prompt", requests);
        let output = lengths(&own, "generation", requests);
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
    let known = REQUESTS
        .iter()
        .find_map(|end| names().find(|name| name.ends_with(end)));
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
fn lengths(all: &[&Series], side: &str, requests: f64) -> Option<Tokens> {
    let named = |end: String| all.iter().filter(move |series| series.name.ends_with(&end));
    let total = |end: String| {
        named(end)
            .map(|series| growth(series))
            .reduce(|sum, more| sum + more)
    };
    let tokens = total(format!("request_{side}_tokens_sum"))
        .or_else(|| total(format!("{side}_tokens_total")));
    let requests = total(format!("request_{side}_tokens_count")).unwrap_or(requests);
    let mean = tokens
        .map(|tokens| tokens / requests)
        .filter(|mean| mean.is_finite());
    let counts = cumulative_counts(named(format!("request_{side}_tokens_bucket")).copied());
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
