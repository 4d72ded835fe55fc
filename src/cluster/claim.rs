//! What work asks of the cluster, and what it is given.

use smallvec::SmallVec;

use crate::catalog::ProfileId;
use crate::perf::DevicePart;
use crate::study::{Deployment, Pool, PoolId};
use crate::units::{Bytes, Cpus, Gpus};

/// Nodes are numbered through the pools in file order.
pub(crate) type NodeId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct GpuId {
    pub node: NodeId,
    pub index: u8,
}

/// CPUs and main memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Host {
    pub cpus: Cpus,
    pub memory: Bytes,
}

impl Host {
    pub fn for_node(pool: &Pool) -> Self {
        Self {
            cpus: pool.node.cpus.unwrap_or(Cpus::UNLIMITED),
            memory: pool.node.memory.unwrap_or(Bytes::UNLIMITED),
        }
    }

    pub fn holds(self, other: Self) -> bool {
        self.cpus >= other.cpus && self.memory >= other.memory
    }

    /// The lesser CPUs and the lesser memory of the two.
    pub fn least(self, other: Self) -> Self {
        Self {
            cpus: self.cpus.min(other.cpus),
            memory: self.memory.min(other.memory),
        }
    }

    pub fn most(self, other: Self) -> Self {
        Self {
            cpus: self.cpus.max(other.cpus),
            memory: self.memory.max(other.memory),
        }
    }

    /// `parts` out of `whole`, rounded down.
    pub fn part(self, parts: u64, whole: u64) -> Self {
        let part = |amount: u64| {
            (u128::from(amount) * u128::from(parts) / u128::from(whole.max(1))) as u64
        };
        if self == Self::default() {
            return self;
        }
        Self {
            cpus: Cpus(part(self.cpus.0)),
            memory: Bytes(part(self.memory.0)),
        }
    }
}

/// How much of one node's GPUs is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Portion {
    /// Zero for work that needs only CPUs.
    Whole(u32),
    Slice(ProfileId),
    /// Part of a GPU that is shared by fractions, time-slicing or MPS.
    Shared {
        share: Gpus,
        memory: Bytes,
        /// How busy a time-sliced replica is expected to keep the GPU, so that busy ones can be
        /// kept apart.
        load: Gpus,
    },
}

impl Portion {
    pub fn for_replica(deployment: &Deployment, pool: &Pool) -> Self {
        match deployment.device.part {
            DevicePart::Cpu => Self::Whole(0),
            DevicePart::Whole(count) => Self::Whole(count),
            DevicePart::Slice(profile) => Self::Slice(profile),
            DevicePart::Fraction(share) => Self::Shared {
                share,
                memory: pool.gpu_memory().scaled(share.count()),
                load: Gpus::ZERO,
            },
            DevicePart::TimeSliced(memory) => {
                let load =
                    Gpus::try_from(deployment.peak_work / f64::from(deployment.replicas.max(1)));
                Self::Shared {
                    share: pool.sharing.slot(),
                    memory,
                    load: load.unwrap_or(Gpus::ONE),
                }
            }
        }
    }

    pub fn load(self) -> Gpus {
        if let Self::Shared { load, .. } = self {
            load
        } else {
            Gpus::ZERO
        }
    }

    pub fn share(self, pool: &Pool) -> Gpus {
        match self {
            Self::Whole(count) => Gpus::whole(count),
            Self::Slice(profile) => pool.mig().map_or(Gpus::ONE, |(mig, _)| mig.share(profile)),
            Self::Shared { share, .. } => share,
        }
    }
}

/// One way to place a job or a replica.
#[derive(Clone, Debug)]
pub(crate) struct Need {
    pub shape: Shape,
    /// In total, over all nodes.
    pub host: Host,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Shape {
    /// On one node, in any one of these ways. The smallest share that is free wins.
    OneNode(Vec<(PoolId, Portion)>),
    /// Over several nodes of these pools: on exactly `nodes`, or else on whole nodes and a
    /// remainder.
    Gang {
        pools: Vec<PoolId>,
        gpus: u32,
        nodes: Option<u32>,
    },
}

impl Need {
    /// Each pool that it may use, with all that it would take.
    pub fn ways(&self) -> impl Iterator<Item = (PoolId, Portion)> {
        let (single, pools, gpus) = match &self.shape {
            Shape::OneNode(ways) => (&ways[..], &[][..], 0),
            Shape::Gang { pools, gpus, .. } => (&[][..], &pools[..], *gpus),
        };
        single
            .iter()
            .copied()
            .chain(pools.iter().map(move |pool| (*pool, Portion::Whole(gpus))))
    }
}

/// The exact GPUs or part of one that a claim holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hold {
    /// A bit for each GPU of the node.
    Whole(u128),
    Slice {
        gpu: u8,
        profile: ProfileId,
        start: u8,
    },
    Shared {
        gpu: u8,
        share: Gpus,
        memory: Bytes,
        load: Gpus,
    },
}

impl Hold {
    pub fn portion(self) -> Portion {
        match self {
            Self::Whole(mask) => Portion::Whole(mask.count_ones()),
            Self::Slice { profile, .. } => Portion::Slice(profile),
            Self::Shared {
                share,
                memory,
                load,
                ..
            } => Portion::Shared {
                share,
                memory,
                load,
            },
        }
    }

    /// A bit for each GPU that it touches.
    pub fn mask(self) -> u128 {
        match self {
            Self::Whole(mask) => mask,
            Self::Slice { gpu, .. } | Self::Shared { gpu, .. } => 1 << gpu,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Claim {
    pub node: NodeId,
    pub hold: Hold,
    pub host: Host,
}

impl Claim {
    pub fn gpus(&self) -> impl Iterator<Item = GpuId> + use<> {
        let node = self.node;
        super::bits(self.hold.mask()).map(move |index| GpuId {
            node,
            index: index as u8,
        })
    }

    pub fn touches(&self, gpu: GpuId) -> bool {
        self.node == gpu.node && self.hold.mask() >> gpu.index & 1 == 1
    }
}

/// What a placement holds in one pool.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PoolShare {
    pub pool: PoolId,
    pub gpus: Gpus,
    pub cpus: Cpus,
}

/// At least one claim, in the order of their nodes, and at most one on any node.
pub(crate) type Placement = SmallVec<[Claim; 1]>;
