//! An LLM's speed from the GPU's datasheet and the model's shape: a roofline with overheads.

mod links;
mod memory;
mod steps;
mod trust;

use super::constants::{Constants, Values};
use super::device::Device;
use super::engine::{Engine, Precision};
use crate::catalog::{Catalog, Gpu, Model};

/// The plainest kind of case.
pub(super) const DENSE: &str = "a dense model";
const ACTIVATION_BYTES: f64 = 2.0;

/// A model as an engine serves it on a GPU device, from which its speed and its cache follow.
#[derive(Clone, Copy)]
pub(crate) struct Roofline<'a> {
    pub model: &'a Model,
    pub gpu: &'a Gpu,
    engine: &'a Engine,
    device: &'a Device,
    constants: Values,
}

impl<'a> Roofline<'a> {
    /// Unless the model's shape is unknown, or the device is a CPU.
    pub fn new(catalog: &'a Catalog, engine: &'a Engine, device: &'a Device) -> Option<Self> {
        let gpu = device.gpu()?;
        Some(Self {
            model: catalog.model(&engine.model).ok()?,
            gpu,
            engine,
            device,
            constants: Constants::builtin()
                .values(engine.engine.as_deref(), gpu.generation.as_deref()),
        })
    }

    pub fn with_constants(&self, constants: Values) -> Self {
        Self { constants, ..*self }
    }

    fn precision(&self) -> Precision {
        self.engine.precision.unwrap_or_default()
    }

    /// Of one value in the cache.
    fn kv_bytes(&self) -> f64 {
        self.engine.kv_precision.unwrap_or_default().bytes()
    }

    fn stage_gpus(&self) -> u32 {
        self.engine.layout.stage_gpus(self.device)
    }

    fn attention_gpus(&self) -> u32 {
        self.engine.layout.attention_gpus(self.device)
    }

    /// Each draft runs through about one more layer.
    fn with_draft_layers(&self, drafts: u32) -> f64 {
        1.0 + f64::from(drafts) / f64::from(self.model.layers)
    }
}
