//! What was measured on each GPU and host.

use indexmap::IndexMap;

use super::measure::Measure;
use crate::table::Moment;
use crate::trace::Tally;

/// Any use that does not round to 0%.
pub(super) const AT_WORK: f64 = 0.005;

pub(super) const EXPORT: &str = "export DCGM_FI_DEV_GPU_UTIL and DCGM_FI_DEV_FB_USED, or run: nvidia-smi --format=csv --loop=30 \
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
        let has = |measure: &Measure| {
            self.readings
                .iter()
                .any(|reading| reading.measure == *measure)
        };
        [Measure::Engine, Measure::Util]
            .into_iter()
            .find(has)
            .unwrap_or(Measure::Sm)
    }
}

impl Telemetry {
    /// Whether any GPU was seen to compute or to hold memory.
    pub fn shows_work(&self) -> bool {
        self.gpus.iter().filter(|gpu| !gpu.has_slices).any(|gpu| {
            let telling = gpu
                .readings
                .iter()
                .filter(|reading| [gpu.compute(), Measure::MemoryUsed].contains(&reading.measure));
            telling
                .flat_map(|reading| &reading.points)
                .any(|point| point.1 >= AT_WORK)
        })
    }

    /// Metrics of an unnamed host can only be those of the only host.
    pub fn host_of(&self, gpu: &GpuMetrics) -> &[Reading] {
        let is_alone =
            self.hosts.len() == 1 && self.gpus.iter().all(|other| other.host == gpu.host);
        let only = self
            .hosts
            .first()
            .filter(|_| is_alone)
            .map(|(_, readings)| readings);
        self.hosts
            .get(&gpu.host)
            .or(only)
            .map_or(&[], Vec::as_slice)
    }
}
