//! Vision and embedding models whose batch times ship with the program.

use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::batch::BatchCost;
use super::device::{Device, DevicePart};
use super::provenance::{ExpectedError, Provenance, Source};
use super::scaling::kernel_speedup;
use crate::catalog::{Catalog, Gpu};
use crate::diagnostic::{Error, Result};
use crate::units::{Bytes, FineTime, Time};

const MEASURED_ON: &str = "a100-80gb-sxm";
/// The largest that was measured.
const LARGEST_BATCH: u32 = 256;
pub(super) const ERROR_ON_SLICES: ExpectedError = ExpectedError {
    median: 0.02,
    p90: 0.07,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct BatchModel {
    /// Where it is not the slices of an A100 80GB.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measured_on: Option<String>,
    /// What the host needs to launch the kernels, however fast they run.
    pub launch: FineTime,
    pub gpu_per_batch: FineTime,
    pub gpu_per_item: FineTime,
    pub host_per_item: FineTime,
    pub memory_per_item: Bytes,
}

static MODELS: LazyLock<IndexMap<String, BatchModel>> = LazyLock::new(|| {
    toml::from_str(include_str!("data/batch_models.toml")).expect("the embedded timings are valid")
});

/// A study may redefine the GPU that a model was measured on.
static BUILT_IN: LazyLock<Catalog> = LazyLock::new(Catalog::builtin);

pub(crate) fn batch_models() -> &'static IndexMap<String, BatchModel> {
    &MODELS
}

impl BatchModel {
    pub(super) fn cost(&self, name: &str, gpu: &Gpu, device: &Device) -> Result<BatchCost> {
        let fitting = (device.memory().0 / self.memory_per_item.0).min(LARGEST_BATCH.into());
        let Some(doublings) = fitting.checked_ilog2() else {
            let needed = self.memory_per_item;
            let has = device.memory();
            return Err(Error::new(format!(
                "{name} needs {needed} for a batch of one, and {device} has {has}"
            ))
            .help("give each replica more memory"));
        };
        let reference = self.measured_on.as_deref().unwrap_or(MEASURED_ON);
        let reference = BUILT_IN.gpu(reference).expect("it is built in");
        let speed = kernel_speedup(reference, gpu) * device.part.shares(gpu).kernel_speed();
        let time = |size: u32| {
            let on_gpu = (self.gpu_per_batch + self.gpu_per_item * size.into()).secs() / speed;
            Time::from_secs_f64(
                on_gpu.max(self.launch.secs()) + (self.host_per_item * size.into()).secs(),
            )
        };
        let points: Vec<_> = (1..=1 << doublings)
            .map(|size| (size, time(size)))
            .collect();
        Ok(BatchCost::from_points(&points))
    }

    pub(super) fn provenance(&self, gpu: &Gpu, part: DevicePart) -> Provenance {
        if let Some(reference) = &self.measured_on {
            let note = format!("an estimate from one published throughput on {reference}");
            return Provenance::new(Source::CarriedOver, None, Some(note));
        }
        let runs = "published PyTorch runs";
        if gpu.name == MEASURED_ON && matches!(part, DevicePart::Slice(_)) {
            return Provenance::new(
                Source::Calibrated,
                Some(ERROR_ON_SLICES),
                Some(format!("on {runs}")),
            );
        }
        Provenance::new(
            Source::CarriedOver,
            None,
            Some(format!(
                "an estimate from {runs} on slices of {MEASURED_ON}"
            )),
        )
    }
}
