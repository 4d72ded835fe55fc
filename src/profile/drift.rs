//! What has changed since an earlier profile.

use indexmap::IndexMap;

use super::{Drift, Items, Profile, TelemetryProfile, TraceProfile, Usage};

#[derive(Clone, Copy)]
enum Figure {
    /// Compared by ratio, unless both values are under the second number, which makes them noise.
    Amount(f64, f64),
    /// Compared by difference, as a small share doubles easily.
    Share(f64),
}

type Figures = IndexMap<String, Figure>;

/// An amount has drifted when it changed by more than `tolerance` of itself, and a share by half that in points.
pub(crate) fn drift(before: &Profile, now: &Profile, tolerance: f64) -> Vec<Drift> {
    let mut earlier: Vec<Option<&TraceProfile>> = before.traces.iter().map(Some).collect();
    let mut take =
        |is_it: &dyn Fn(&TraceProfile) -> bool| earlier.iter_mut().find(|trace| trace.is_some_and(is_it))?.take();
    // A weekly export may carry its date in its name, so what no path matches is paired in order.
    let by_path: Vec<_> =
        now.traces.iter().map(|trace| take(&|old| (&old.path, old.kind) == (&trace.path, trace.kind))).collect();
    let mut pairs = Vec::new();
    for (trace, old) in now.traces.iter().zip(by_path) {
        pairs.push((
            trace.path.as_str(),
            old.or_else(|| take(&|old| old.kind == trace.kind)).map(of_trace),
            Some(of_trace(trace)),
        ));
    }
    pairs.extend(earlier.into_iter().flatten().map(|old| (old.path.as_str(), Some(of_trace(old)), None)));
    pairs.push(("telemetry", before.telemetry.as_ref().map(of_telemetry), now.telemetry.as_ref().map(of_telemetry)));
    let gpus = |profile: &Profile| {
        let gpus = profile
            .nodes
            .iter()
            .map(|group| f64::from(group.count) * f64::from(group.gpus))
            .reduce(|sum, more| sum + more);
        gpus.map(|gpus| Figures::from([("GPUs".to_owned(), Figure::Amount(gpus, 0.0))]))
    };
    pairs.push(("nodes", gpus(before), gpus(now)));
    let mut found = Vec::new();
    for (of, before, now) in pairs {
        let mut add =
            |figure: &str, before, now| found.push(Drift { of: of.to_owned(), figure: figure.to_owned(), before, now });
        match (before, now) {
            (None, None) => {}
            (None, Some(_)) => add("is new", None, None),
            (Some(_), None) => add("is missing", None, None),
            (Some(before), Some(now)) => {
                for name in before.keys().chain(now.keys().filter(|name| !before.contains_key(*name))) {
                    changed(before.get(name), now.get(name), tolerance)
                        .into_iter()
                        .for_each(|(old, new)| add(name, Some(old), Some(new)));
                }
            }
        }
    }
    found
}

fn changed(before: Option<&Figure>, now: Option<&Figure>, tolerance: f64) -> Option<(f64, f64)> {
    let none = Figure::Share(0.0);
    match (*before.unwrap_or(&none), *now.unwrap_or(&none)) {
        (Figure::Amount(old, noise), Figure::Amount(new, _)) => {
            ((new - old).abs() > tolerance * old && old.max(new) > noise).then_some((old, new))
        }
        (Figure::Share(old), Figure::Share(new)) => ((new - old).abs() > tolerance / 2.0).then_some((old, new)),
        _ => None,
    }
}

fn of_trace(trace: &TraceProfile) -> Figures {
    let mut figures = Figures::new();
    let unit = if trace.kind == Items::Jobs { "GPUs in use" } else { "requests a second" };
    if let Some(load) = &trace.load {
        figures.extend(
            [("mean", load.mean), ("peak", load.peak)]
                .map(|(name, value)| (format!("{name} {unit}"), Figure::Amount(value, 0.0))),
        );
    }
    for (name, spread) in &trace.distributions {
        let noise = if name.ends_with("wait_s") { 300.0 } else { 0.0 };
        figures.extend(
            [("p50", spread.p50), ("p95", spread.p95)]
                .map(|(rank, value)| (format!("{rank} of {name}"), Figure::Amount(value, noise))),
        );
    }
    for (group, parts) in [("class", &trace.by_class), ("team", &trace.by_team), ("model", &trace.by_model)] {
        figures.extend(parts.iter().map(|part| (format!("share of {group} {}", part.name), Figure::Share(part.share))));
    }
    let unmet = trace.hidden.unmet as f64;
    figures.insert("share unmet".to_owned(), Figure::Share(unmet / (unmet + trace.count as f64)));
    figures
        .extend(trace.hidden.at_capacity.map(|share| ("share of time at capacity".to_owned(), Figure::Share(share))));
    figures
}

fn of_telemetry(telemetry: &TelemetryProfile) -> Figures {
    let mean =
        |value: fn(&Usage) -> Option<f64>| super::Spread::of(telemetry.gpus.iter().filter_map(value)).map(|it| it.mean);
    let figures = [
        ("GPUs", Some(Figure::Amount(telemetry.gpus.len() as f64, 0.0))),
        ("mean compute use", mean(|it| Some(it.compute?.mean)).map(Figure::Share)),
        ("share idle", mean(|it| it.idle).map(Figure::Share)),
        ("peak GiB of GPU memory", mean(|it| Some(it.memory_gib?.max)).map(|gib| Figure::Amount(gib, 1.0))),
    ];
    figures.into_iter().filter_map(|(name, figure)| Some((name.to_owned(), figure?))).collect()
}
