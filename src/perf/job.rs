//! How long a recorded job runs on other hardware.

use std::sync::Arc;

use super::device::{DevicePart, Shares};
use super::scaling::{cautious_speedup, kernel_speedup};
use crate::catalog::{Gpu, Interconnect, Network, NodeType};
use crate::trace::Job;
use crate::units::{Bandwidth, Gpus, Share};

/// What a study says about the speed of a stream of jobs.
#[derive(Clone, Debug, Default)]
pub(crate) struct JobSpeed {
    pub recorded_on: Option<Arc<Gpu>>,
    /// The user's own speed-ups, by the name of a GPU or of a MIG profile.
    pub speed: Vec<(String, f64)>,
    /// By default the recorded GPU's usual one.
    pub recorded_interconnect: Option<Interconnect>,
    /// By default InfiniBand, so that no gain is assumed.
    pub recorded_network: Option<Network>,
    /// For jobs whose rows give none.
    pub gpu_util: Option<Share>,
    /// The share of a job's time spent waiting for `recorded_storage`.
    pub data_loading: Option<Share>,
    pub recorded_storage: Option<Bandwidth>,
    /// The CPUs that a job kept busy for each GPU.
    pub cpus_per_gpu: Option<f64>,
    /// The log's limits were filled in afterwards, and stopped no job.
    pub limits_are_no_cap: bool,
}

/// Where a job is placed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct JobPlacement<'a> {
    pub node: &'a NodeType,
    /// `Whole` counts the GPUs on all nodes: more than the job asked for if it is sharded.
    pub part: DevicePart,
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

// Time that communication adds, as a share of computing, each time the GPUs in a node or the nodes
// double. InfiniBand's is fitted on MosaicML's MPT runs, and the others on Gavel's.
const NVLINK_PER_DOUBLING: f64 = 0.125;
const PCIE_PER_DOUBLING: f64 = 0.25;
const INFINIBAND_PER_DOUBLING: f64 = 0.004;
const ETHERNET_PER_DOUBLING: f64 = 0.64;
/// The largest node in those runs.
const MOST_GPUS_ON_A_LINK: u32 = 8;

/// How a job's GPUs are joined.
#[derive(Clone, Copy, Debug)]
pub(super) struct Topology {
    pub gpus: u32,
    pub nodes: u32,
    pub interconnect: Interconnect,
    pub network: Network,
}

impl Topology {
    /// The time of a step, over that of its computing alone. Spreading a job over more nodes never
    /// helps it.
    pub fn overhead(self) -> f64 {
        let link = if self.interconnect == Interconnect::Nvlink {
            NVLINK_PER_DOUBLING
        } else {
            PCIE_PER_DOUBLING
        };
        let network = if self.network == Network::Infiniband {
            INFINIBAND_PER_DOUBLING
        } else {
            ETHERNET_PER_DOUBLING
        };
        let doublings = |count: u32| f64::from(count.max(1)).log2();
        1.0 + link * doublings(self.gpus.min(MOST_GPUS_ON_A_LINK)) + network * doublings(self.nodes)
    }
}

/// What `gpus` on `nodes` really talk over: a bridge joins only pairs.
fn link_in_use(gpu: &Gpu, interconnect: Interconnect, gpus: u32, nodes: u32) -> Interconnect {
    gpu.link(interconnect, gpus.div_ceil(nodes.max(1))).0
}

/// A job's hardware, then and now.
struct HardwareChange<'a> {
    job: &'a Job,
    from: Option<&'a Gpu>,
    to: &'a Gpu,
    placement: &'a JobPlacement<'a>,
}

impl HardwareChange<'_> {
    /// What the job loses by getting less of a GPU than it had. More than it asked for gains it
    /// nothing.
    fn part_speed(&self) -> f64 {
        if self.placement.slice_as_recorded {
            return 1.0;
        }
        let had = if self.job.gpus.is_fraction() {
            Shares::capped(self.job.gpus)
        } else {
            Shares::WHOLE
        };
        (self.placement.part.shares(self.to).kernel_speed() / had.kernel_speed()).min(1.0)
    }
}

impl JobSpeed {
    /// Whether something other than the GPU set the job's length.
    pub fn is_fixed(&self, job: &Job) -> bool {
        let reached_limit =
            !self.limits_are_no_cap && job.limit.is_some_and(|limit| job.duration >= limit);
        job.interactive || job.timed_out || reached_limit
    }

    /// `recorded_on` is the job's own, and overrides the stream's.
    pub fn pace(&self, job: &Job, recorded_on: Option<&Gpu>, placement: &JobPlacement) -> Pace {
        let measured = job.gpu_util.or(self.gpu_util);
        let loading = self.data_loading.map_or(0.0, Share::get);
        let busy = measured.map_or(1.0 - loading, Share::get);
        let is_fixed = self.is_fixed(job);
        let depends_on_gpu =
            !is_fixed && placement.part != DevicePart::Cpu && job.gpus > Gpus::ZERO;
        let Some(to) = placement.node.gpu.as_deref().filter(|_| depends_on_gpu) else {
            return Pace {
                stretch: 1.0,
                busy: Share::new(busy),
            };
        };

        let change = HardwareChange {
            job,
            from: recorded_on.or(self.recorded_on.as_deref()),
            to,
            placement,
        };
        let on_gpu = busy * self.gpu_stretch(&change, measured.is_some());
        let storage = self
            .recorded_storage
            .zip(placement.node.storage)
            .map_or(1.0, |(then, now)| then.0 / now.0);
        // Written as changes, so that a job that nothing affects keeps its duration to the
        // nanosecond.
        let stretch = 1.0 + (on_gpu - busy) + loading.min(1.0 - busy) * (storage - 1.0);
        let stretch = stretch
            .max(self.cpu_floor(job, placement))
            .max(f64::MIN_POSITIVE);
        Pace {
            stretch,
            busy: Share::new(on_gpu / stretch),
        }
    }

    pub fn own_speed(&self, name: &str) -> Option<f64> {
        self.speed
            .iter()
            .find(|(named, _)| named == name)
            .map(|(_, speed)| *speed)
    }

    /// How much longer the GPU-busy share takes.
    fn gpu_stretch(&self, change: &HardwareChange, has_telemetry: bool) -> f64 {
        if let Some(speed) = change
            .placement
            .part
            .profile(change.to)
            .and_then(|slice| self.own_speed(&slice.name))
        {
            return 1.0 / speed;
        }
        let own = self.own_speed(&change.to.name);
        let modelled = |from: &Gpu, to: &Gpu| {
            if from.name == to.name {
                1.0
            } else if has_telemetry {
                kernel_speedup(from, to)
            } else {
                cautious_speedup(from, to)
            }
        };
        let speed = match (own, change.from) {
            // The user's figures are against the stream's GPU, and this job may have run on
            // another.
            (Some(speed), Some(from)) => {
                let stream = self.recorded_on.as_deref();
                let own_then = self
                    .own_speed(&from.name)
                    .filter(|_| stream.is_none_or(|stream| stream.name != from.name));
                speed
                    / own_then
                        .or(stream.map(|stream| modelled(stream, from)))
                        .unwrap_or(1.0)
            }
            (Some(speed), None) => speed,
            (None, Some(from)) => modelled(from, change.to),
            (None, None) => return 1.0,
        };
        self.communication_factor(change, own.is_some()) / (speed * change.part_speed())
    }

    /// The change in time spent between GPUs. The extra GPUs of a sharded job add memory and
    /// communication, but no speed.
    fn communication_factor(&self, change: &HardwareChange, speed_is_own: bool) -> f64 {
        let HardwareChange {
            job,
            from,
            to,
            placement,
        } = *change;
        let DevicePart::Whole(gpus @ 2..) = placement.part else {
            return 1.0;
        };
        let JobPlacement { node, nodes, .. } = *placement;
        let interconnect = link_in_use(to, node.interconnect, gpus, nodes);
        let now = Topology {
            gpus,
            nodes,
            interconnect,
            network: node.network,
        };

        let gpus = job.gpus.rounded_up().clamp(1, gpus);
        let nodes = job.nodes.unwrap_or_else(|| gpus.div_ceil(node.gpus.max(1)));
        // The user's own figure already covers the links, unless they are stated too.
        let modelled = from.filter(|_| !speed_is_own);
        let usual_link = modelled.map_or(interconnect, |from| {
            link_in_use(from, from.interconnect, gpus, nodes)
        });
        let usual_network = modelled.map_or(node.network, |_| Network::Infiniband);
        let then = Topology {
            gpus,
            nodes,
            interconnect: self.recorded_interconnect.unwrap_or(usual_link),
            network: self.recorded_network.unwrap_or(usual_network),
        };
        now.overhead() / then.overhead()
    }

    /// The least stretch in which the job's CPUs can do the work that they did before.
    fn cpu_floor(&self, job: &Job, placement: &JobPlacement) -> f64 {
        let Some((needed, on_node)) = self.cpus_per_gpu.zip(placement.node.cpus) else {
            return 0.0;
        };
        let fair_share = on_node.count() / f64::from(placement.node.gpus.max(1));
        needed / fair_share.max(job.cpus.count() / job.gpus.count())
    }
}

#[cfg(test)]
mod tests;
