//! How much of each GPU and host was used, by GPU and by workload.

use std::sync::Arc;

use indexmap::IndexMap;

use super::advice::{self, Hardware};
use super::{HostUsage, Options, Spread, TelemetryProfile, Thresholds, Usage};
use crate::catalog::Gpu;
use crate::diagnostic::{Result, Warning, WarningKind};
use crate::table::Moment;
use crate::table::metrics::usual_step;
use crate::telemetry::{GpuMetrics, Measure, Reading, Telemetry};
use crate::units::{Bytes, Money, Time};

/// A GPU, and those of its readings that belong to what is being described.
type GpuReadings<'a> = (&'a GpuMetrics, Vec<&'a Reading>);

pub(super) fn profile(telemetry: &Telemetry, options: &Options) -> Result<TelemetryProfile> {
    let fallback = options
        .gpu
        .map(|name| options.catalog.gpu(name))
        .transpose()?;
    let describe =
        |name: &str, seen: &[GpuReadings]| describe(name, seen, telemetry, fallback, options);
    let gpus: Vec<Usage> = telemetry
        .gpus
        .iter()
        .map(|gpu| describe(&gpu.name, &[(gpu, gpu.readings.iter().collect())]))
        .collect();
    let total = |amount: fn(&Usage) -> Option<Money>| {
        gpus.iter()
            .filter_map(amount)
            .reduce(|sum, more| sum + more)
    };
    let mut profile = TelemetryProfile {
        files: telemetry
            .tally
            .files
            .iter()
            .map(|path| path.to_string_lossy().into_owned())
            .collect(),
        thresholds: options.thresholds,
        workloads: by_workload(telemetry)
            .iter()
            .map(|(name, seen)| describe(name, seen))
            .collect(),
        hosts: telemetry
            .hosts
            .iter()
            .map(|(name, readings)| (name.clone(), host(readings.iter(), None)))
            .collect(),
        idle_cost_per_month: total(|usage| usage.idle_cost_per_month),
        saving_per_month: total(|usage| usage.fits.as_ref().map(|fit| fit.saving_per_month)),
        notes: telemetry.tally.all_notes(),
        warnings: telemetry.tally.warnings.clone(),
        gpus,
    };
    add_caveats(&mut profile, options);
    Ok(profile)
}

/// `fallback` stands for a GPU whose type the metrics do not tell.
fn describe(
    name: &str,
    seen: &[GpuReadings],
    telemetry: &Telemetry,
    fallback: Option<&Arc<Gpu>>,
    options: &Options,
) -> Usage {
    let mut usage = Usage {
        name: name.to_owned(),
        ..measured(seen, telemetry, &options.thresholds)
    };
    let (first, _) = seen[0];
    let known = first
        .model
        .as_ref()
        .and_then(|name| options.catalog.gpu_in_log(name))
        .or(fallback);
    let hardware = known.and_then(|known| Hardware::new(known, first.slice.as_deref()));
    usage.gpu = hardware
        .as_ref()
        .map(|hardware| hardware.gpu.name.clone())
        .or(first.model.clone());
    usage.memory_total_gib = usage
        .memory_total_gib
        .or(hardware.as_ref().map(|hardware| hardware.memory.gib()));
    advice::judge(&mut usage, &options.thresholds);
    let is_uniform = seen
        .iter()
        .all(|(gpu, _)| gpu.model == first.model && gpu.slice == first.slice);
    if !first.has_slices && is_uniform {
        advice::price(&mut usage, hardware.as_ref(), gpus_held(seen), options);
    }
    usage
}

fn by_workload(telemetry: &Telemetry) -> IndexMap<&str, Vec<GpuReadings<'_>>> {
    let mut workloads: IndexMap<&str, Vec<GpuReadings>> = IndexMap::new();
    for gpu in telemetry.gpus.iter().filter(|gpu| !gpu.has_slices) {
        for reading in &gpu.readings {
            let Some(workload) = reading.workload.as_deref() else {
                continue;
            };
            let seen = workloads.entry(workload).or_default();
            match seen.last_mut().filter(|(last, _)| std::ptr::eq(*last, gpu)) {
                Some((_, readings)) => readings.push(reading),
                None => seen.push((gpu, vec![reading])),
            }
        }
    }
    workloads
}

fn add_caveats(profile: &mut TelemetryProfile, options: &Options) {
    let any = |test: fn(&Usage) -> bool| profile.gpus.iter().any(test);
    let notes = [
        (
            any(|gpu| gpu.cost_per_month.is_some()) && options.gpu_hour.is_none(),
            "Costs are each GPU's share of the catalog's cheapest on-demand node; --gpu-hour \
             gives your own.",
        ),
        (
            any(|gpu| gpu.idle.is_some() && gpu.gpu.is_none()) && options.gpu_hour.is_none(),
            "The metrics do not name every GPU's type; --gpu names it, for costs and sizes.",
        ),
        (
            any(|gpu| gpu.fits.is_some()),
            "Smaller hardware is judged by datasheet ratios; test it with `gpuplan run` or \
             `knee` before you move.",
        ),
        (
            any(|gpu| gpu.bottleneck == Some(super::Bottleneck::Memory)),
            "Servers such as vLLM claim most GPU memory at start-up, whether they need it or not.",
        ),
    ];
    profile.notes.extend(
        notes
            .into_iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, note)| note.to_owned()),
    );
    if any(|gpu| gpu.compute.is_some() && gpu.observed_hours.is_none_or(|hours| hours < 23.0)) {
        let message = "some GPUs were watched for less than a day, or without times, so their peaks and idle \
             spells may be missed";
        profile.warnings.push(Warning::new(
            WarningKind::ThinTelemetry,
            message,
            "export a week, with timestamps",
        ));
    }
}

fn spread<'a>(
    readings: impl Iterator<Item = &'a Reading>,
    unit: f64,
    during: Option<(Moment, Moment)>,
) -> Option<Spread> {
    let within = |reading: &'a Reading| {
        let during = during.filter(|_| reading.is_timed);
        reading
            .points
            .iter()
            .filter(move |point| during.is_none_or(|(from, to)| (from..=to).contains(&point.0)))
    };
    Spread::from_values(readings.flat_map(within).map(|point| point.1 / unit))
}

fn host<'a>(
    readings: impl Iterator<Item = &'a Reading> + Clone,
    during: Option<(Moment, Moment)>,
) -> HostUsage {
    let spread_of = |measure, unit| {
        spread(
            readings
                .clone()
                .filter(|reading| reading.measure == measure),
            unit,
            during,
        )
    };
    HostUsage {
        cpu: spread_of(Measure::Cpu, 1.0),
        ram: spread_of(Measure::Ram, 1.0),
        io_wait: spread_of(Measure::IoWait, 1.0),
        swap: spread_of(Measure::Swap, 1.0),
        network_in_mb_per_s: spread_of(Measure::Network, 1e6),
    }
}

/// Each GPU's timed samples of compute use, in order.
fn timelines(seen: &[GpuReadings]) -> Vec<Vec<(Moment, f64)>> {
    let timeline = |(gpu, readings): &GpuReadings| {
        let timed = readings
            .iter()
            .filter(|reading| reading.is_timed && reading.measure == gpu.compute());
        let mut points: Vec<_> = timed
            .flat_map(|reading| reading.points.iter().copied())
            .collect();
        points.sort_by_key(|point| point.0);
        points.dedup_by_key(|point| point.0);
        points
    };
    seen.iter().map(timeline).collect()
}

fn first_and_last(timelines: &[Vec<(Moment, f64)>]) -> Option<(Moment, Moment)> {
    let ends = || {
        timelines
            .iter()
            .flat_map(|points| [points.first(), points.last()])
            .flatten()
            .map(|point| point.0)
    };
    ends().min().zip(ends().max())
}

/// The mean number of GPUs that a workload held while it lasted.
fn gpus_held(seen: &[GpuReadings]) -> f64 {
    let timelines = timelines(seen);
    let times: indexmap::IndexSet<_> = timelines.iter().flatten().map(|point| point.0).collect();
    if times.is_empty() {
        seen.len() as f64
    } else {
        timelines.iter().map(Vec::len).sum::<usize>() as f64 / times.len() as f64
    }
}

fn measured(seen: &[GpuReadings], telemetry: &Telemetry, thresholds: &Thresholds) -> Usage {
    let with = |measure: Option<Measure>| {
        seen.iter().flat_map(move |(gpu, readings)| {
            let measure = measure.unwrap_or(gpu.compute());
            readings
                .iter()
                .copied()
                .filter(move |reading| reading.measure == measure)
        })
    };
    let spread_of = |measure, unit| spread(with(Some(measure)), unit, None);
    let gib = |measure| spread_of(measure, Bytes::from_gib(1.0).0 as f64);
    let mean = |measure| gib(measure).map(|spread| spread.mean);
    let by_parts = || {
        Some(
            mean(Measure::MemoryUsed)?
                + mean(Measure::MemoryFree)?
                + mean(Measure::MemoryReserved).unwrap_or(0.0),
        )
    };
    let timelines = timelines(seen);
    let mut observed = Time::ZERO;
    let mut idle = Time::ZERO;
    for points in &timelines {
        let (gpu_observed, gpu_idle) = idle_time(points, thresholds);
        observed += gpu_observed;
        idle += gpu_idle;
    }
    let hosts: IndexMap<_, _> = seen
        .iter()
        .map(|(gpu, _)| (&gpu.host, telemetry.host_of(gpu)))
        .collect();
    Usage {
        slice: seen[0].0.slice.clone(),
        samples: with(None).map(|reading| reading.points.len() as u64).sum(),
        observed_hours: (observed > Time::ZERO).then(|| observed.hours()),
        compute: spread(with(None), 1.0, None),
        sm: spread_of(Measure::Sm, 1.0),
        tensor: spread_of(Measure::Tensor, 1.0),
        bandwidth: spread_of(Measure::Bandwidth, 1.0),
        memory_gib: gib(Measure::MemoryUsed),
        memory_total_gib: mean(Measure::MemoryTotal).or_else(by_parts),
        power_w: spread_of(Measure::Power, 1.0),
        host: host(
            hosts.values().copied().flatten(),
            first_and_last(&timelines),
        ),
        idle: (observed > Time::ZERO && observed.secs() >= thresholds.idle_for_s)
            .then(|| idle.secs() / observed.secs()),
        ..Usage::default()
    }
}

/// The time observed, and the part of it in long idle spells. A gap in the samples is neither, and
/// ends a spell.
fn idle_time(points: &[(Moment, f64)], thresholds: &Thresholds) -> (Time, Time) {
    let Some(step) = usual_step(points.iter().map(|point| point.0)) else {
        return (Time::ZERO, Time::ZERO);
    };
    let is_idle = |point: &(Moment, f64)| point.1 < thresholds.idle_below;
    let length = |run: &[(Moment, f64)]| run[run.len() - 1].0.since(run[0].0) + step;
    let mut observed = Time::ZERO;
    let mut idle = Time::ZERO;
    for unbroken in points.chunk_by(|a, b| b.0.since(a.0) <= step.scaled(2.5)) {
        observed += length(unbroken);
        let spells = unbroken
            .chunk_by(|a, b| is_idle(a) == is_idle(b))
            .filter(|run| is_idle(&run[0]))
            .map(length);
        for spell in spells.filter(|spell| spell.secs() >= thresholds.idle_for_s) {
            idle += spell;
        }
    }
    (observed, idle.min(observed))
}
