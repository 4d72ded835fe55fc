//! How long a recorded job runs on other hardware.

use std::sync::Arc;

use super::device::Part;
use crate::catalog::{Gpu, Interconnect, Network, NodeType};
use crate::trace::Job;
use crate::units::{Bandwidth, Share};

/// What a study says about the speed of a stream of jobs.
#[derive(Clone, Debug, Default)]
pub(crate) struct JobSpeed {
    pub recorded_on: Option<Arc<Gpu>>,
    /// The user's own speed-ups, by the name of a GPU or of a MIG profile.
    pub speed: Vec<(String, f64)>,
    pub recorded_interconnect: Option<Interconnect>,
    pub recorded_network: Option<Network>,
    pub gpu_util: Option<Share>,
    pub data_loading: Option<Share>,
    pub recorded_storage: Option<Bandwidth>,
    pub cpus_per_gpu: Option<f64>,
}

/// Where a job is placed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Seat<'a> {
    pub node: &'a NodeType,
    /// `Whole` counts the GPUs on all nodes: more than the job asked for if it is sharded.
    pub part: Part,
    pub nodes: u32,
    /// The trace named this slice.
    pub slice_as_recorded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pace {
    /// Run time over recorded duration.
    pub stretch: f64,
    /// How busy its allocation is while it runs here.
    pub busy: Share,
}

impl JobSpeed {
    /// `recorded_on` is the job's own, and overrides the stream's.
    pub fn pace(&self, job: &Job, recorded_on: Option<&Gpu>, seat: &Seat) -> Pace {
        let busy = job.gpu_util.or(self.gpu_util).unwrap_or(Share::ALL);
        let fixed = job.interactive || job.timed_out || job.limit.is_some_and(|limit| job.duration >= limit);
        let Some(gpu) = seat.node.gpu.as_ref().filter(|_| !fixed && seat.part != Part::Cpu) else {
            return Pace { stretch: 1.0, busy };
        };
        let own = self.speed.iter().find(|(name, _)| *name == gpu.name).map(|(_, speed)| *speed);
        let recorded = recorded_on.or(self.recorded_on.as_deref());
        let speed = own.or(recorded.map(|recorded| gpu.bandwidth.0 / recorded.bandwidth.0)).unwrap_or(1.0);
        let stretch = if speed == 1.0 { 1.0 } else { busy.get() / speed + (1.0 - busy.get()) };
        Pace { stretch, busy: Share::new(busy.get() / speed / stretch) }
    }
}
