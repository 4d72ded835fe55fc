//! From files to series, and from series to the GPUs and hosts that they measure.

use indexmap::{IndexMap, IndexSet};

use super::measure::{self, Measure};
use super::readings::{EXPORT, GpuMetrics, Reading, Telemetry};
use super::{host, labels, table};
use crate::diagnostic::{Error, Result, WarningKind};
use crate::table::metrics::{Series, joined};
use crate::trace::{
    Input, Kind, ReadContext, Readings, Tally, TraceSpec, each_input, nameless_series, read_series,
};

pub(crate) fn read(specs: &[TraceSpec], context: &ReadContext) -> Result<Telemetry> {
    let mut all = Vec::new();
    let mut tally = Tally::default();
    for spec in specs {
        spec.allow_only_reading("telemetry")?;
        let mut own = Vec::new();
        tally.is_dated = None;
        each_input(spec, context, &mut tally, |input, tally| {
            read_input(input, spec, &mut own, tally)
        })?;
        if own.iter().any(|series| series.name.is_empty()) {
            return Err(nameless_series());
        }
        cut(&mut own, spec, context, &mut tally)?;
        all.extend(own);
    }
    let mut telemetry = by_device(joined(all), tally);
    if telemetry.gpus.is_empty() && telemetry.hosts.is_empty() {
        let paths: Vec<&str> = specs.iter().map(|spec| spec.path.as_str()).collect();
        let cause = format!(
            "{} holds no reading of a GPU's or a host's use",
            paths.join(", ")
        );
        return Err(Error::new(cause).help(EXPORT));
    }
    let lacks_compute = |gpu: &GpuMetrics| {
        gpu.readings
            .iter()
            .all(|reading| reading.measure != gpu.compute())
    };
    if telemetry
        .gpus
        .iter()
        .any(|gpu| !gpu.has_slices && lacks_compute(gpu))
    {
        let remedy = "under MIG nvidia-smi reports none: export DCGM_FI_PROF_GR_ENGINE_ACTIVE from the DCGM \
             exporter";
        telemetry.tally.warn(
            WarningKind::UnknownRows,
            "some GPUs have no reading of compute use",
            remedy,
        );
    }
    Ok(telemetry)
}

fn read_input(
    input: Input,
    spec: &TraceSpec,
    all: &mut Vec<Series>,
    tally: &mut Tally,
) -> Result<()> {
    match input.reader_for(Kind::Telemetry, input.format.readings)? {
        Readings::Series => read_series(&input.document, spec, all, tally),
        Readings::Converted(convert) => table::read(&convert(&input)?, spec, tally, all),
        Readings::Table => input.each_table(spec, &table::knows, tally, |rows, tally| {
            table::read(rows, spec, tally, all)
        }),
    }
}

/// Applies `from` and `to`.
fn cut(
    all: &mut [Series],
    spec: &TraceSpec,
    context: &ReadContext,
    tally: &mut Tally,
) -> Result<()> {
    let timed = all.iter().filter(|series| series.is_timed);
    let first = timed
        .flat_map(|series| &series.points)
        .map(|point| point.0)
        .min();
    if first.is_none() && (spec.from.is_some() || spec.to.is_some()) {
        return Err(
            Error::new(format!("{} has no times", spec.path)).help("remove `from` and `to`")
        );
    }
    let window = spec.window(
        first.unwrap_or_default(),
        tally.is_dated != Some(false),
        context.timezone,
    )?;
    for series in all.iter_mut().filter(|series| series.is_timed) {
        let points = series.points.len();
        series.points.retain(|point| window.contains(&point.0));
        tally.skip_many("outside `from` and `to`", points - series.points.len());
    }
    Ok(())
}

/// What tells one GPU from another. Its MIG slices share it.
#[derive(Clone, PartialEq, Eq, Hash)]
struct GpuId {
    host: String,
    uuid_or_index: Option<String>,
    model: Option<String>,
}

fn by_device(all: Vec<Series>, mut tally: Tally) -> Telemetry {
    let mut hosts = host::derived(&all);
    // By GPU and MIG instance.
    let mut gpus: IndexMap<(GpuId, Option<String>), GpuMetrics> = IndexMap::new();
    for series in all {
        let Some((measure, points)) = measure::normalised(&series, &mut tally) else {
            continue;
        };
        if points.is_empty() {
            continue;
        }
        if series.label(&["statistic"]) == Some("Maximum") {
            tally.note("CloudWatch gave only each period's maximum, so means are too high; ask for Average.");
        }
        let (job, workload) = labels::job_and_workload(&series).unzip();
        let reading = Reading {
            measure,
            job,
            workload,
            points,
            is_timed: series.is_timed,
        };
        if measure.is_of_host() {
            hosts
                .entry(labels::host_name(&series))
                .or_default()
                .push(reading);
        } else {
            let (id, instance, gpu) = identify_gpu(&series);
            gpus.entry((id, instance))
                .or_insert(gpu)
                .readings
                .push(reading);
        }
    }
    let sliced: IndexSet<GpuId> = gpus
        .keys()
        .filter(|(_, instance)| instance.is_some())
        .map(|(id, _)| id.clone())
        .collect();
    for ((_, instance), gpu) in gpus.iter_mut().filter(|((id, _), _)| sliced.contains(id)) {
        gpu.has_slices = instance.is_none();
        // Under MIG some versions report this as zero.
        gpu.readings
            .retain(|reading| reading.measure != Measure::Util);
    }
    Telemetry {
        gpus: gpus.into_values().collect(),
        hosts,
        tally,
    }
}

/// The series' GPU, its MIG instance if it has one, and an entry for them with no readings yet.
fn identify_gpu(series: &Series) -> (GpuId, Option<String>, GpuMetrics) {
    let label = |names: &[&str]| series.label(names).map(str::to_owned);
    let host = labels::host_name(series);
    let uuid = label(&["uuid"]);
    let index = label(&["gpu", "index", "minor_number"]);
    let slice = label(&["GPU_I_PROFILE"]);
    let instance = label(&["GPU_I_ID"]);
    let model = label(&["modelName", "name"]);
    let gpu_name = index
        .as_ref()
        .map(|index| format!("gpu{index}"))
        .or(uuid.clone())
        .unwrap_or("gpu".to_owned());
    let slice_name = instance
        .as_ref()
        .map(|id| format!("{}#{id}", slice.as_deref().unwrap_or("slice")));
    let name = format!("{host} {gpu_name} {}", slice_name.unwrap_or_default())
        .trim()
        .to_owned();
    let id = GpuId {
        host: host.clone(),
        uuid_or_index: uuid.or(index),
        model: model.clone(),
    };
    (
        id,
        instance,
        GpuMetrics {
            host,
            name,
            model,
            slice,
            ..GpuMetrics::default()
        },
    )
}
