//! What has changed since an earlier profile.

use indexmap::IndexMap;

use super::results::{ELIGIBLE_WAIT_KEY, WAIT_KEY};
use super::{Drift, Items, Profile, Spread, TelemetryProfile, TraceProfile, Usage};

const WAIT_NOISE_SECS: f64 = 300.0;

#[derive(Clone, Copy)]
enum Figure {
    /// Compared by ratio, unless both values are under `noise`.
    Amount { value: f64, noise: f64 },
    /// Compared by difference, as a small share doubles easily.
    Share(f64),
}

impl Figure {
    fn amount(value: f64) -> Self {
        Self::Amount { value, noise: 0.0 }
    }
}

type Figures = IndexMap<String, Figure>;

/// One input in both profiles. It may be in only one.
struct Comparison<'a> {
    subject: &'a str,
    before: Option<Figures>,
    now: Option<Figures>,
}

/// An amount has drifted when it changed by more than `tolerance` of itself, and a share by half
/// that in points.
pub(crate) fn drift(before: &Profile, now: &Profile, tolerance: f64) -> Vec<Drift> {
    let mut comparisons = pair_traces(&before.traces, &now.traces);
    comparisons.push(Comparison {
        subject: "telemetry",
        before: before.telemetry.as_ref().map(telemetry_figures),
        now: now.telemetry.as_ref().map(telemetry_figures),
    });
    comparisons.push(Comparison {
        subject: "nodes",
        before: node_figures(before),
        now: node_figures(now),
    });
    let mut found = Vec::new();
    for Comparison {
        subject,
        before,
        now,
    } in comparisons
    {
        let mut add = |figure: &str, before, now| {
            found.push(Drift {
                of: subject.to_owned(),
                figure: figure.to_owned(),
                before,
                now,
            })
        };
        match (before, now) {
            (None, None) => {}
            (None, Some(_)) => add("is new", None, None),
            (Some(_), None) => add("is missing", None, None),
            (Some(before), Some(now)) => {
                let added = now.keys().filter(|name| !before.contains_key(*name));
                for name in before.keys().chain(added) {
                    if let Some((old, new)) = changed(before.get(name), now.get(name), tolerance) {
                        add(name, Some(old), Some(new));
                    }
                }
            }
        }
    }
    found
}

/// A weekly export may carry its date in its name, so what no path matches is paired in order.
fn pair_traces<'a>(before: &'a [TraceProfile], now: &'a [TraceProfile]) -> Vec<Comparison<'a>> {
    let mut unpaired: Vec<&TraceProfile> = before.iter().collect();
    let mut take = |matches: &dyn Fn(&TraceProfile) -> bool| {
        let position = unpaired.iter().position(|old| matches(old))?;
        Some(unpaired.remove(position))
    };
    let by_path: Vec<_> = now
        .iter()
        .map(|trace| take(&|old| old.path == trace.path && old.kind == trace.kind))
        .collect();
    let mut comparisons = Vec::new();
    for (trace, old) in now.iter().zip(by_path) {
        let old = old.or_else(|| take(&|old| old.kind == trace.kind));
        comparisons.push(Comparison {
            subject: &trace.path,
            before: old.map(trace_figures),
            now: Some(trace_figures(trace)),
        });
    }
    for old in unpaired {
        comparisons.push(Comparison {
            subject: &old.path,
            before: Some(trace_figures(old)),
            now: None,
        });
    }
    comparisons
}

fn node_figures(profile: &Profile) -> Option<Figures> {
    let gpus = profile
        .nodes
        .iter()
        .map(|group| f64::from(group.count) * f64::from(group.gpus));
    let total = gpus.reduce(|sum, more| sum + more)?;
    Some(Figures::from([("GPUs".to_owned(), Figure::amount(total))]))
}

fn changed(before: Option<&Figure>, now: Option<&Figure>, tolerance: f64) -> Option<(f64, f64)> {
    let none = Figure::Share(0.0);
    match (*before.unwrap_or(&none), *now.unwrap_or(&none)) {
        (Figure::Amount { value: old, noise }, Figure::Amount { value: new, .. }) => {
            ((new - old).abs() > tolerance * old && old.max(new) > noise).then_some((old, new))
        }
        (Figure::Share(old), Figure::Share(new)) => {
            ((new - old).abs() > tolerance / 2.0).then_some((old, new))
        }
        _ => None,
    }
}

fn trace_figures(trace: &TraceProfile) -> Figures {
    let mut figures = Figures::new();
    let unit = if trace.kind == Items::Jobs {
        "GPUs in use"
    } else {
        "requests a second"
    };
    if let Some(load) = &trace.load {
        figures.insert(format!("mean {unit}"), Figure::amount(load.mean));
        figures.insert(format!("peak {unit}"), Figure::amount(load.peak));
    }
    for (name, spread) in &trace.distributions {
        let is_wait = [WAIT_KEY, ELIGIBLE_WAIT_KEY].contains(&name.as_str());
        let noise = if is_wait { WAIT_NOISE_SECS } else { 0.0 };
        for (rank, value) in [("p50", spread.p50), ("p95", spread.p95)] {
            figures.insert(format!("{rank} of {name}"), Figure::Amount { value, noise });
        }
    }
    for (group, parts) in [
        ("class", &trace.by_class),
        ("team", &trace.by_team),
        ("model", &trace.by_model),
    ] {
        figures.extend(parts.iter().map(|part| {
            (
                format!("share of {group} {}", part.name),
                Figure::Share(part.share),
            )
        }));
    }
    let unmet = trace.hidden.unmet as f64;
    figures.insert(
        "share unmet".to_owned(),
        Figure::Share(unmet / (unmet + trace.count as f64)),
    );
    if let Some(share) = trace.hidden.at_capacity {
        figures.insert("share of time at capacity".to_owned(), Figure::Share(share));
    }
    figures
}

fn telemetry_figures(telemetry: &TelemetryProfile) -> Figures {
    let mean = |value: fn(&Usage) -> Option<f64>| {
        Spread::from_values(telemetry.gpus.iter().filter_map(value)).map(|spread| spread.mean)
    };
    let peak_gib = mean(|gpu| Some(gpu.memory_gib?.max));
    let figures = [
        ("GPUs", Some(Figure::amount(telemetry.gpus.len() as f64))),
        (
            "mean compute use",
            mean(|gpu| Some(gpu.compute?.mean)).map(Figure::Share),
        ),
        ("share idle", mean(|gpu| gpu.idle).map(Figure::Share)),
        (
            "peak GiB of GPU memory",
            peak_gib.map(|value| Figure::Amount { value, noise: 1.0 }),
        ),
    ];
    figures
        .into_iter()
        .filter_map(|(name, figure)| Some((name.to_owned(), figure?)))
        .collect()
}
