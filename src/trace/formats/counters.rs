//! Request counters and token histograms from Prometheus. vLLM's are known by name.

use std::collections::BTreeMap;
use std::rc::Rc;

use indexmap::IndexMap;

use super::rates::{Bucket, Tokens};
use crate::diagnostic::{Error, Result};
use crate::trace::metrics::{self, MODEL_LABELS, Series, usual_step};
use crate::trace::spec::TraceSpec;
use crate::trace::table::Moment;
use crate::trace::tally::Tally;
use crate::units::Time;

/// Ends of the names of counters of requests. An export may have several, so only the first found is counted.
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

pub(in crate::trace) fn knows(name: &str) -> bool {
    name.starts_with("vllm") || REQUESTS.iter().any(|end| name.ends_with(end))
}

pub(in crate::trace) fn read(all: &[Series], spec: &TraceSpec, tally: &mut Tally) -> Result<Vec<Bucket>> {
    let names = || all.iter().map(|series| series.name.as_str());
    let known = REQUESTS.iter().find_map(|end| names().find(|name| name.ends_with(end)));
    let is_rate = spec.per.is_some();
    let name = spec.metric.as_deref().or(known).or(names().next().filter(|_| is_rate)).ok_or_else(|| {
        match names().any(str::is_empty) {
            true => metrics::nameless(),
            false => Error::new(format!("{} has no counter of requests", spec.path))
                .help("add vllm:request_success_total to the query, or name the counter with metric = \"NAME\""),
        }
    })?;
    let mut by_model: IndexMap<Option<&str>, BTreeMap<(Moment, Time), f64>> = IndexMap::new();
    for series in all.iter().filter(|series| series.name == name && series.is_timed) {
        let counts = by_model.entry(series.label(&MODEL_LABELS)).or_default();
        let mut add = |(start, length, count)| *counts.entry((start, length)).or_default() += count;
        match spec.per.zip(usual_step(series.points.iter().map(|point| point.0))) {
            Some((per, step)) => series
                .points
                .iter()
                .for_each(|&(end, rate)| add((end.before(step), step, rate.max(0.0) * step.secs() / per.secs()))),
            None => series.increases().for_each(add),
        }
    }
    if by_model.values().all(BTreeMap::is_empty) {
        let help = "export a range of time with query_range; one scrape shows no rate";
        return Err(Error::new(format!("{} does not have `{name}` at two or more times", spec.path)).help(help));
    }
    (tally.format, tally.is_dated) = ("request counters", Some(true));
    let mut buckets = Vec::new();
    for (model, counts) in by_model {
        let own: Vec<&Series> = all.iter().filter(|series| series.label(&MODEL_LABELS) == model).collect();
        let requests = counts.values().sum();
        let [input, output] = ["prompt", "generation"].map(|part| lengths(&own, part, requests));
        if input.is_some() != output.is_some() {
            tally.note(super::requests::ONE_SIDED);
        }
        let tokens = input.zip(output).map(<[_; 2]>::from);
        let model = model.map(Rc::from);
        let bucket = |((start, length), count)| Bucket {
            start,
            length,
            count,
            per: None,
            tokens: tokens.clone(),
            model: model.clone(),
            team: None,
        };
        buckets.extend(counts.into_iter().map(bucket));
    }
    Ok(buckets)
}

fn growth(series: &Series) -> f64 {
    series.increases().map(|(_, _, increase)| increase).sum()
}

/// The lengths of prompts or generations over the whole export.
fn lengths(all: &[&Series], part: &str, requests: f64) -> Option<Tokens> {
    let named = |end: String| all.iter().filter(move |series| series.name.ends_with(&end));
    let total = |end: String| named(end).map(|series| growth(series)).reduce(|sum, more| sum + more);
    let tokens = total(format!("request_{part}_tokens_sum")).or_else(|| total(format!("{part}_tokens_total")));
    let requests = total(format!("request_{part}_tokens_count")).unwrap_or(requests);
    let mean = tokens.map(|tokens| tokens / requests).filter(|mean| mean.is_finite());
    let bound = |series: &Series| series.label(&["le"])?.parse::<f64>().ok().filter(|bound| *bound > 0.0);
    let mut bounds: Vec<_> = named(format!("request_{part}_tokens_bucket"))
        .filter_map(|series| Some((bound(series)?, growth(series))))
        .collect();
    bounds.sort_by(|a, b| a.0.total_cmp(&b.0));
    let sum = |same: &[(f64, f64)]| (same[0].0, same.iter().map(|bound| bound.1).sum::<f64>());
    let bounds: Vec<_> = bounds.chunk_by(|a, b| a.0 == b.0).map(sum).collect();
    let Some(&(_, all_requests)) = bounds.last().filter(|last| last.1 > 0.0 && bounds.len() > 1) else {
        return mean.map(Tokens::Mean);
    };
    let (mut bins, mut low, mut below, mut binned_mean) = (Vec::new(), 0.0, 0.0, 0.0);
    for (bound, count) in bounds {
        let (high, share) = (if bound.is_finite() { bound } else { low * 2.0 }, count / all_requests);
        bins.push((low, high, share));
        binned_mean += (low + high) / 2.0 * (share - below);
        (low, below) = (high, share);
    }
    // The bins are wide, so they are stretched to give the mean where that is known.
    let stretch = mean.map_or(1.0, |mean| mean / binned_mean);
    Some(Tokens::Bins(bins.into_iter().map(|(low, high, share)| (low * stretch, high * stretch, share)).collect()))
}
