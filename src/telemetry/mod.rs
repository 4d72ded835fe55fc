//! GPU and host metrics as time series, each put with its GPU or host and in one unit.

mod dmon;
mod host;
mod jobs;
mod measure;
mod table;

use indexmap::IndexMap;

pub(crate) use jobs::read_jobs;
pub(crate) use measure::Measure;

use crate::diagnostic::{Error, Result, WarningKind};
use crate::trace::metrics::{self, Series};
use crate::trace::{Format, Kind, Moment, ReadContext, Tally, TraceSpec, each_input};

const EXPORT: &str = "export DCGM_FI_DEV_GPU_UTIL and DCGM_FI_DEV_FB_USED, or run: nvidia-smi --format=csv --loop=30 \
    --query-gpu=timestamp,uuid,index,name,utilization.gpu,utilization.memory,memory.used,memory.total";

#[derive(Debug, Default)]
pub(crate) struct Telemetry {
    pub gpus: Vec<GpuMetrics>,
    pub hosts: IndexMap<String, Vec<Reading>>,
    pub tally: Tally,
}

/// A GPU, or a MIG slice of one.
#[derive(Debug, Default)]
pub(crate) struct GpuMetrics {
    /// Empty where the export does not name it.
    pub host: String,
    pub name: String,
    /// As the driver spells it.
    pub model: Option<String>,
    pub slice: Option<String>,
    /// Its slices are listed too, so it must not be counted beside them.
    pub has_slices: bool,
    pub readings: Vec<Reading>,
}

/// One measure, for as long as one workload had the GPU.
#[derive(Debug)]
pub(crate) struct Reading {
    pub measure: Measure,
    /// The pod or Slurm job, as its log names it.
    pub job: Option<String>,
    /// The job without what tells its replicas apart.
    pub workload: Option<String>,
    pub points: Vec<(Moment, f64)>,
    pub is_timed: bool,
}

impl GpuMetrics {
    /// The best measure that it has of the time that it was busy.
    pub fn compute(&self) -> Measure {
        let has = |measure: &Measure| self.readings.iter().any(|reading| reading.measure == *measure);
        [Measure::Engine, Measure::Util].into_iter().find(has).unwrap_or(Measure::Sm)
    }
}

impl Telemetry {
    /// Whether any GPU was seen to compute or to hold memory.
    pub fn shows_work(&self) -> bool {
        self.gpus.iter().filter(|gpu| !gpu.has_slices).any(|gpu| {
            let telling = gpu.readings.iter().filter(|it| [gpu.compute(), Measure::MemoryUsed].contains(&it.measure));
            telling.flat_map(|reading| &reading.points).any(|point| point.1 >= jobs::AT_WORK)
        })
    }

    /// Metrics of an unnamed host can only be those of the only host.
    pub fn host_of(&self, gpu: &GpuMetrics) -> &[Reading] {
        let is_alone = self.hosts.len() == 1 && self.gpus.iter().all(|other| other.host == gpu.host);
        let only = self.hosts.first().filter(|_| is_alone).map(|(_, readings)| readings);
        self.hosts.get(&gpu.host).or(only).map_or(&[], Vec::as_slice)
    }
}

pub(crate) fn read(specs: &[TraceSpec], context: &ReadContext) -> Result<Telemetry> {
    let (mut series, mut tally) = (Vec::new(), Tally::default());
    for spec in specs {
        spec.allow_only_reading("telemetry")?;
        let mut own = Vec::new();
        tally.is_dated = None;
        each_input(spec, context, &mut tally, |input, tally| match (input.format, input.kind) {
            (Format::Metrics, _) => metrics::read(&input.document, spec, tally, &mut own),
            (Format::Dmon, _) => dmon::read(&input, spec, tally, &mut own),
            (Format::Table, None | Some(Kind::Telemetry)) => {
                input.each_table(spec, &table::knows, tally, |rows, tally| table::read(rows, spec, tally, &mut own))
            }
            _ => Err(input.wrong_kind(Kind::Telemetry)),
        })?;
        if own.iter().any(|series| series.name.is_empty()) {
            return Err(metrics::nameless());
        }
        cut(&mut own, spec, context, &mut tally)?;
        series.extend(own);
    }
    let series = metrics::joined(series);
    let mut telemetry = Telemetry { hosts: host::derived(&series), ..Telemetry::default() };
    telemetry.sort(series, &mut tally);
    if telemetry.gpus.is_empty() && telemetry.hosts.is_empty() {
        let paths: Vec<&str> = specs.iter().map(|spec| spec.path.as_str()).collect();
        return Err(
            Error::new(format!("{} holds no reading of a GPU's or a host's use", paths.join(", "))).help(EXPORT)
        );
    }
    if telemetry.gpus.iter().any(|gpu| !gpu.has_slices && !gpu.readings.iter().any(|it| it.measure == gpu.compute())) {
        let remedy = "under MIG nvidia-smi reports none: export DCGM_FI_PROF_GR_ENGINE_ACTIVE from the DCGM exporter";
        tally.warn(WarningKind::UnknownRows, "some GPUs have no reading of compute use", remedy);
    }
    Ok(Telemetry { tally, ..telemetry })
}

fn cut(all: &mut [Series], spec: &TraceSpec, context: &ReadContext, tally: &mut Tally) -> Result<()> {
    let timed = all.iter().filter(|series| series.is_timed);
    let first = timed.flat_map(|series| &series.points).map(|point| point.0).min();
    if first.is_none() && (spec.from.is_some() || spec.to.is_some()) {
        return Err(Error::new(format!("{} has no times", spec.path)).help("remove `from` and `to`"));
    }
    let window = spec.window(first.unwrap_or_default(), tally.is_dated != Some(false), context.timezone)?;
    for series in all.iter_mut().filter(|series| series.is_timed) {
        let points = series.points.len();
        series.points.retain(|point| window.contains(&point.0));
        tally.skip_many("outside `from` and `to`", points - series.points.len());
    }
    Ok(())
}

impl Telemetry {
    fn sort(&mut self, all: Vec<Series>, tally: &mut Tally) {
        let mut gpus: IndexMap<_, GpuMetrics> = IndexMap::new();
        for series in all {
            let Some((measure, points)) = measure::of(&series, tally).filter(|(_, points)| !points.is_empty()) else {
                continue;
            };
            if series.label(&["statistic"]) == Some("Maximum") {
                tally.note("CloudWatch gave only each period's maximum, so means are too high; ask for Average.");
            }
            let text = |names: &[&str]| series.label(names).map(str::to_owned);
            let (job, workload) = jobs::named_by(&series).unzip();
            let (host, reading) =
                (host::name(&series), Reading { measure, job, workload, points, is_timed: series.is_timed });
            if measure.is_of_host() {
                self.hosts.entry(host).or_default().push(reading);
                continue;
            }
            let (uuid, index) = (text(&["uuid"]), text(&["gpu", "index", "minor_number"]));
            let (slice, instance) = (text(&["GPU_I_PROFILE"]), text(&["GPU_I_ID"]));
            let model = text(&["modelName", "name"]);
            let number = index.as_ref().map(|index| format!("gpu{index}")).or(uuid.clone()).unwrap_or("gpu".to_owned());
            let part = instance.as_ref().map(|id| format!("{}#{id}", slice.as_deref().unwrap_or("slice")));
            let name = [host.as_str(), &number, part.as_deref().unwrap_or("")].join(" ").trim().to_owned();
            let gpu = gpus.entry(((host.clone(), uuid.or(index), model.clone()), instance));
            gpu.or_insert(GpuMetrics { host, name, model, slice, ..GpuMetrics::default() }).readings.push(reading);
        }
        let parents: indexmap::IndexSet<_> =
            gpus.keys().filter(|key| key.1.is_some()).map(|key| key.0.clone()).collect();
        for ((parent, instance), mut gpu) in gpus {
            gpu.has_slices = instance.is_none() && parents.contains(&parent);
            // Under MIG some versions report this as zero.
            gpu.readings.retain(|reading| reading.measure != Measure::Util || !parents.contains(&parent));
            self.gpus.push(gpu);
        }
    }
}
