//! A profile as text.

use super::listing::{line, or_dash, percent, table, three_digits};
use crate::profile::{
    Drift, Growth, HostUsage, Items, Load, Profile, Spread, Subtotal, TelemetryProfile,
    TraceProfile, Usage,
};
use crate::trace::NodeGroup;
use crate::units::{Time, grouped, rounded};

const MOST_PARTS: usize = 10;
const MOST_GPUS: usize = 24;

pub(crate) fn summary(profile: &Profile) -> String {
    let mut sections: Vec<String> = profile
        .traces
        .iter()
        .map(|log| trace(log, &profile.timezone))
        .collect();
    sections.extend(profile.telemetry.as_ref().map(telemetry));
    sections.extend((!profile.nodes.is_empty()).then(|| nodes(&profile.nodes)));
    sections.extend(profile.drift.as_deref().map(drift));
    sections.join("\n")
}

fn trace(trace: &TraceProfile, timezone: &str) -> String {
    let since = trace
        .start
        .as_ref()
        .and_then(|start| start.get(..10))
        .map(|day| format!(" from {day}"))
        .unwrap_or_default();
    let count = grouped(trace.count as f64);
    let span = Time::from_secs_f64(trace.span_s);
    let items = trace.kind.to_string();
    let items = if trace.count == 1 {
        items.trim_end_matches('s')
    } else {
        &items
    };
    let mut text = line(&format!(
        "{} ({}): {count} {items} over {span}{since}",
        trace.path, trace.format
    ));
    if let Some(gpu_hours) = trace.gpu_hours {
        text += &format!("{} GPU-hours\n", three_digits(gpu_hours));
    }
    if let Some((input, output)) = trace.input_tokens.zip(trace.output_tokens) {
        text += &format!(
            "{} input and {} output tokens\n",
            grouped(input as f64),
            grouped(output as f64)
        );
    }
    if let Some(load) = &trace.load {
        let unit = if trace.kind == Items::Jobs {
            "GPUs in use"
        } else {
            "Requests a second"
        };
        let [mean, p95, peak] = [load.mean, load.p95, load.peak].map(three_digits);
        let step = Time::from_secs_f64(load.step_s);
        let ratio = rounded(load.peak_to_mean, 1);
        text += &format!(
            "{unit}, over steps of {step}: mean {mean}, p95 {p95}, peak {peak} ({ratio} times \
             the mean)\n"
        );
    }
    text.extend(
        [growth(trace), hidden(trace)]
            .into_iter()
            .flatten()
            .map(|sentence| sentence + "\n"),
    );
    for (heading, all) in groups(trace).into_iter().filter(|(_, all)| !all.is_empty()) {
        text += &format!("\n{}", parts(heading, all, trace.kind));
    }
    if !trace.distributions.is_empty() {
        let rows = trace
            .distributions
            .iter()
            .map(|(name, spread)| distribution(name, spread));
        text += &format!(
            "\n{}",
            table(&["", ">Mean", ">p50", ">p95", ">p99", ">Most"], rows)
        );
    }
    text += &trace
        .load
        .as_ref()
        .filter(|load| !load.by_hour.is_empty() && span >= Time::HOUR * 6)
        .map(|load| week(load, timezone))
        .unwrap_or_default();
    text + &notes(&trace.notes)
}

pub(super) fn growth(trace: &TraceProfile) -> Option<String> {
    let growth = trace.growth.as_ref()?;
    let verdict = if growth.is_clear() {
        Growth::rate_in_words(growth.per_year) + " a year"
    } else if growth.high - growth.low > 3.0 {
        "too uneven to tell".to_owned()
    } else {
        "no clear trend".to_owned()
    };
    let weeks = growth.weeks_in_words();
    let interval = growth.interval_in_words();
    Some(format!("Growth over {weeks}: {verdict} ({interval})"))
}

pub(super) fn groups(trace: &TraceProfile) -> [(&'static str, &[Subtotal]); 5] {
    [
        ("Class", &trace.by_class),
        ("Team", &trace.by_team),
        ("Model", &trace.by_model),
        ("GPU", &trace.by_gpu),
        ("GPUs a job", &trace.by_size),
    ]
}

fn notes(notes: &[String]) -> String {
    notes.iter().fold(
        if notes.is_empty() { "" } else { "\n" }.to_owned(),
        |text, note| text + &line(note),
    )
}

pub(super) fn hidden(trace: &TraceProfile) -> Option<String> {
    let (hidden, mut facts) = (&trace.hidden, Vec::new());
    let unmet = grouped(hidden.unmet as f64);
    match hidden.unmet_gpu_hours {
        _ if hidden.unmet == 0 => {}
        Some(hours) => facts.push(format!(
            "{unmet} jobs never started ({} cancelled; about {} GPU-hours)",
            grouped(hidden.cancelled as f64),
            three_digits(hours)
        )),
        None => facts.push(format!("{unmet} requests refused")),
    }
    facts.extend(
        hidden
            .at_capacity
            .map(|share| format!("at capacity {}% of the time", percent(share))),
    );
    let fullest = hidden
        .at_capacity_by_partition
        .iter()
        .take(MOST_PARTS)
        .filter(|(_, share)| **share >= 0.01);
    facts.extend(fullest.map(|(name, share)| format!("partition {name} {}%", percent(*share))));
    facts.extend(
        hidden
            .is_saturated
            .then(|| "these figures are a lower bound".to_owned()),
    );
    (!facts.is_empty()).then(|| format!("Hidden demand: {}", facts.join("; ")))
}

fn parts(heading: &str, all: &[Subtotal], kind: Items) -> String {
    let shown = all.iter().take(MOST_PARTS).map(|part| {
        let [per_week, gpu_hours] = [part.per_week, part.gpu_hours_per_week]
            .map(|figure| or_dash(figure.map(three_digits)));
        vec![
            part.name.clone(),
            grouped(part.count as f64),
            per_week,
            gpu_hours,
            percent(part.share) + "%",
        ]
    });
    let count = if kind == Items::Jobs {
        ">Jobs"
    } else {
        ">Requests"
    };
    table(
        &[heading, count, ">A week", ">GPU-hours a week", ">Share"],
        shown,
    ) + &more(all.len(), MOST_PARTS)
}

fn more(count: usize, shown: usize) -> String {
    if count > shown {
        format!("and {} more, in the JSON\n", count - shown)
    } else {
        String::new()
    }
}

pub(super) fn distribution(name: &str, spread: &Spread) -> Vec<String> {
    let time = |seconds: f64| Time::from_secs_f64(seconds).to_string();
    let shown = |value: f64| match name.rsplit('_').next() {
        Some("s") => time(value),
        Some("ms") => time(value / 1e3),
        Some("util") => percent(value) + "%",
        Some("tokens") => grouped(value),
        _ => rounded(value, 2),
    };
    let title = match name {
        "gpus" => "GPUs",
        "duration_s" => "Duration",
        "wait_s" => "Recorded wait",
        "eligible_wait_s" => "Wait once eligible",
        "gpu_util" => "GPU use",
        "gpu_memory_gib" => "GPU memory, GiB",
        "input_tokens" => "Input tokens",
        "output_tokens" => "Output tokens",
        "ttft_ms" => "Recorded TTFT",
        "latency_ms" => "Recorded latency",
        other => other,
    };
    [title.to_owned()]
        .into_iter()
        .chain([spread.mean, spread.p50, spread.p95, spread.p99, spread.max].map(shown))
        .collect()
}

fn week(load: &Load, timezone: &str) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let top = load
        .by_weekday_and_hour
        .iter()
        .flatten()
        .flatten()
        .copied()
        .fold(f64::MIN_POSITIVE, f64::max);
    let bar = |level: &Option<f64>| {
        level.map_or('·', |level| BARS[((level / top * 8.0) as usize).min(7)])
    };
    let days = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
        .into_iter()
        .zip(&load.by_weekday_and_hour)
        .zip(&load.by_weekday);
    let rows = days.map(|((day, hours), mean)| {
        vec![
            day.to_owned(),
            hours.iter().map(bar).collect(),
            or_dash(mean.map(three_digits)),
        ]
    });
    format!(
        "\n{}",
        table(&[timezone, "0     6     12    18", ">Mean"], rows)
    )
}

fn shares(spread: Option<Spread>) -> String {
    or_dash(spread.map(|spread| {
        [spread.mean, spread.p95, spread.max]
            .map(|share| format!("{:.0}", share * 100.0))
            .join("/")
    }))
}

fn amounts(spread: Option<Spread>) -> String {
    or_dash(spread.map(|spread| {
        [spread.mean, spread.p95, spread.max]
            .map(|amount| rounded(amount, 1))
            .join("/")
    }))
}

/// The most wasteful first.
pub(super) fn usage_rows(all: &[Usage]) -> impl Iterator<Item = Vec<String>> {
    let waste = |usage: &Usage| {
        let saving = usage.fits.as_ref().map(|fit| fit.saving_per_month);
        usage
            .idle_cost_per_month
            .unwrap_or_default()
            .max(saving.unwrap_or_default())
    };
    let mut worst: Vec<&Usage> = all.iter().collect();
    worst.sort_by(|a, b| waste(b).total_cmp(&waste(a)));
    worst.into_iter().map(|usage| {
        vec![
            usage.name.clone(),
            or_dash(usage.gpu.as_ref()),
            shares(usage.compute),
            amounts(usage.memory_gib),
            or_dash(usage.level),
            or_dash(usage.bottleneck),
            or_dash(usage.idle.map(|share| format!("{:.0}%", share * 100.0))),
            or_dash(usage.idle_cost_per_month),
            or_dash(
                usage
                    .fits
                    .as_ref()
                    .map(|fit| format!("{} {}", fit.gpu, fit.slice.as_deref().unwrap_or(""))),
            ),
            or_dash(usage.fits.as_ref().map(|fit| fit.saving_per_month)),
        ]
    })
}

pub(super) fn usage_headings(first: &str) -> [&str; 10] {
    [
        first,
        "Type",
        ">Compute %",
        ">Memory GiB",
        "Use",
        "Bottleneck",
        ">Idle",
        ">Idle cost",
        "Would fit",
        ">Saving",
    ]
}

pub(super) const HOST_HEADINGS: [&str; 6] = [
    "Host",
    ">CPU %",
    ">RAM %",
    ">I/O wait %",
    ">Swap %",
    ">Network in, MB/s",
];

pub(super) fn host_row((name, host): (&String, &HostUsage)) -> Vec<String> {
    let name = if name.is_empty() { "(unnamed)" } else { name };
    let uses = [host.cpu, host.ram, host.io_wait, host.swap].map(shares);
    [name.to_owned()]
        .into_iter()
        .chain(uses)
        .chain([amounts(host.network_in_mb_per_s)])
        .collect()
}

fn first_rows(headings: &[&str], rows: impl Iterator<Item = Vec<String>>, count: usize) -> String {
    table(headings, rows.take(MOST_GPUS)) + &more(count, MOST_GPUS)
}

fn telemetry(profile: &TelemetryProfile) -> String {
    let mut text = "Telemetry: use is mean/p95/peak, and money is for a month\n".to_owned();
    for (heading, all) in [("GPU", &profile.gpus), ("Workload", &profile.workloads)]
        .into_iter()
        .filter(|(_, all)| !all.is_empty())
    {
        text += &format!(
            "\n{}",
            first_rows(&usage_headings(heading), usage_rows(all), all.len())
        );
    }
    if !profile.hosts.is_empty() {
        text += &format!(
            "\n{}",
            first_rows(
                &HOST_HEADINGS,
                profile.hosts.iter().map(host_row),
                profile.hosts.len()
            )
        );
    }
    text + &notes(
        &waste(profile)
            .chain(profile.notes.iter().cloned())
            .collect::<Vec<_>>(),
    )
}

pub(super) fn waste(profile: &TelemetryProfile) -> impl Iterator<Item = String> {
    let limits = &profile.thresholds;
    let idle = profile.idle_cost_per_month.map(|cost| {
        format!(
            "Idle spells (under {}% for {}) cost {cost} a month.",
            percent(limits.idle_below),
            Time::from_secs_f64(limits.idle_for_s)
        )
    });
    let saving = profile.saving_per_month.map(|saving| {
        format!(
            "Hardware that holds each peak and {}% more would save {saving} a month; that \
             overlaps the idle cost.",
            percent(limits.buffer)
        )
    });
    idle.into_iter().chain(saving)
}

pub(super) const NODE_HEADINGS: [&str; 5] = [">Nodes", "GPU", ">GPUs each", ">CPUs", ">Memory GiB"];

pub(super) fn node_row(group: &NodeGroup) -> Vec<String> {
    let gpus = format!(
        "{}{}",
        group.gpus,
        if group.counts_slices { " slices" } else { "" }
    );
    vec![
        grouped(group.count.into()),
        or_dash(group.gpu.as_ref()),
        gpus,
        or_dash(group.cpus),
        or_dash(group.memory_gib),
    ]
}

fn nodes(groups: &[NodeGroup]) -> String {
    first_rows(&NODE_HEADINGS, groups.iter().map(node_row), groups.len())
}

pub(super) const DRIFT_HEADINGS: [&str; 4] = ["Drifted", "Figure", ">Before", ">Now"];

pub(super) fn drift_row(drift: &Drift) -> Vec<String> {
    vec![
        drift.of.clone(),
        drift.figure.clone(),
        or_dash(drift.before.map(three_digits)),
        or_dash(drift.now.map(three_digits)),
    ]
}

fn drift(all: &[Drift]) -> String {
    if all.is_empty() {
        "Nothing has drifted.\n".to_owned()
    } else {
        table(&DRIFT_HEADINGS, all.iter().map(drift_row))
    }
}
