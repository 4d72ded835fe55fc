//! The hardware that one replica or job gets.

use std::fmt;
use std::sync::Arc;

use crate::catalog::{Gpu, NodeType, Profile, ProfileId};
use crate::diagnostic::{Result, within};
use crate::units::{Bytes, Gpus};

/// How much of a node a replica or a job has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum DevicePart {
    Cpu,
    /// This many GPUs. More than the node has means several such nodes.
    Whole(u32),
    Slice(ProfileId),
    /// Capped at this share of one GPU's compute and memory: a fraction or an MPS slot.
    Fraction(Gpus),
    /// One GPU at its full speed, with this much memory. The simulation adds the neighbours.
    TimeSliced(Bytes),
}

/// A part's share of each GPU that it is on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Shares {
    pub compute: f64,
    pub bandwidth: f64,
}

impl Shares {
    pub const WHOLE: Self = Self {
        compute: 1.0,
        bandwidth: 1.0,
    };

    pub fn capped(share: Gpus) -> Self {
        let share = share.count().clamp(1e-6, 1.0);
        Self {
            compute: share,
            bandwidth: share,
        }
    }
}

impl DevicePart {
    pub fn gpus(self) -> u32 {
        if let Self::Whole(gpus) = self {
            gpus.max(1)
        } else {
            1
        }
    }

    pub(super) fn shares(self, gpu: &Gpu) -> Shares {
        match (self, &gpu.mig) {
            (Self::Slice(id), Some(mig)) => Shares {
                compute: mig.sm_share(id),
                bandwidth: mig.bandwidth_share(id),
            },
            (Self::Fraction(share), _) => Shares::capped(share),
            _ => Shares::WHOLE,
        }
    }

    pub fn profile(self, gpu: &Gpu) -> Option<&Profile> {
        if let Self::Slice(id) = self {
            gpu.mig.as_ref().map(|mig| mig.get(id))
        } else {
            None
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Device {
    pub node: Arc<NodeType>,
    pub part: DevicePart,
}

impl Device {
    pub const MOST_GPUS: u32 = 1024;

    /// So many GPUs in servers of the usual size, for questions about speed alone.
    pub fn of_gpus(gpu: &Arc<Gpu>, gpus: u32) -> Result<Self> {
        let gpus = within("gpus", gpus, 1..=Self::MOST_GPUS)?;
        let in_a_server = if gpu.nvlink_domain.is_some() { 4 } else { 8 };
        Ok(Self {
            node: Arc::new(NodeType::holding(gpu, gpus.min(in_a_server))?),
            part: DevicePart::Whole(gpus),
        })
    }

    /// That one replica takes, or has a part of.
    pub fn nodes(&self) -> u32 {
        self.part.gpus().div_ceil(self.node.gpus.max(1))
    }

    /// The GPU that the part is cut from, unless it runs on CPUs.
    pub fn gpu(&self) -> Option<&Arc<Gpu>> {
        self.node
            .gpu
            .as_ref()
            .filter(|_| self.part != DevicePart::Cpu)
    }

    /// Summed over its GPUs. On CPUs, the node's.
    pub fn memory(&self) -> Bytes {
        let Some(gpu) = self.gpu() else {
            return self.node.memory.unwrap_or(Bytes::UNLIMITED);
        };
        match self.part {
            DevicePart::Fraction(share) => gpu.memory.scaled(share.count()),
            DevicePart::TimeSliced(memory) => memory,
            part => match part.profile(gpu) {
                Some(profile) => profile.memory,
                None => Bytes(gpu.memory.0.saturating_mul(part.gpus().into())),
            },
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(gpu) = self.gpu() else {
            return write!(f, "the CPUs of {}", self.node.name);
        };
        match (self.part, self.part.profile(gpu)) {
            (_, Some(profile)) => write!(f, "{} {}", gpu.name, profile.name),
            (DevicePart::Whole(gpus @ 2..), _) => write!(f, "{gpus} x {}", gpu.name),
            (DevicePart::Fraction(share), _) => write!(f, "{share} x {}", gpu.name),
            (DevicePart::TimeSliced(memory), _) => write!(f, "{} time-sliced, {memory}", gpu.name),
            _ => f.write_str(&gpu.name),
        }
    }
}
