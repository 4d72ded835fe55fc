//! How long a step, a batch or a job takes on given hardware, and how far that figure can be
//! trusted.

mod batch;
mod batch_models;
mod carry;
mod constants;
mod datasheet;
mod device;
mod engine;
mod footprint;
mod job;
mod layout;
mod library;
mod provenance;
mod published;
#[cfg(test)]
mod published_runs;
mod replica;
mod scaling;
mod shape;
mod speculation;
mod step;
mod timing;
mod timing_entry;

pub(crate) use batch::BatchCost;
pub(crate) use batch_models::batch_models;
pub(crate) use constants::{Constants, LeftOut, Number, Values};
pub(crate) use datasheet::Roofline;
pub(crate) use device::{Device, DevicePart};
pub(crate) use engine::{Adapters, Admission, Engine, Precision};
#[cfg(test)]
pub(crate) use footprint::Footprint;
pub(crate) use job::{JobPlacement, JobSpeed, Pace};
pub(crate) use layout::Layout;
pub(crate) use library::Library;
pub(crate) use provenance::{ExpectedError, Provenance, Source, TestedRange};
pub(crate) use replica::{
    ReplicaCost, Speed, TYPICAL_BATCH, Unservable, datasheet_cost, replica_speed, shapeless_cost,
};
pub(crate) use speculation::Speculation;
pub(crate) use step::{StepCost, StepLoad, StepTerms};
pub(crate) use timing::Timings;
pub(crate) use timing_entry::{Calibration, TimingEntry};

/// The extra share of time lost while two or more tenants of a time-sliced GPU are busy, as
/// measured with YOLOS on an A100 (nebuly-ai/nos).
pub(crate) const TIME_SLICE_OVERHEAD: f64 = 0.11;
