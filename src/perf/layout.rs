//! How a replica's work is dealt out to its GPUs.

use std::fmt;

use super::device::Device;
use super::shape::Lanes;
use crate::catalog::{Model, Network, NodeType};
use crate::diagnostic::{Error, Result, optional};

/// Whatever this does not deal out is split by tensor parallelism.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Layout {
    /// Stages, each with a share of the layers.
    pub pipeline: u32,
    /// The GPUs of a stage that the experts are dealt out to.
    pub expert_parallel: u32,
    /// The GPUs of a stage that each run attention for requests of their own.
    pub attention_dp: u32,
}

/// On fewer GPUs, a copy of the attention weights for each costs more than it saves.
const FEWEST_RANKS: u32 = 4;
/// Smaller nodes are not built to be joined.
const FEWEST_GPUS_TO_JOIN: u32 = 4;
const WIDEST_REPLICA: u32 = 32;

impl Default for Layout {
    fn default() -> Self {
        Self {
            pipeline: 1,
            expert_parallel: 1,
            attention_dp: 1,
        }
    }
}

impl Layout {
    pub fn new(
        pipeline: Option<u32>,
        expert_parallel: Option<u32>,
        attention_dp: Option<u32>,
    ) -> Result<Self> {
        let count = |key, count| {
            optional(key, count, 1..=Device::MOST_GPUS).map(|count| count.unwrap_or(1))
        };
        Ok(Self {
            pipeline: count("pipeline", pipeline)?,
            expert_parallel: count("expert_parallel", expert_parallel)?,
            attention_dp: count("attention_dp", attention_dp)?,
        })
    }

    /// Where the choice is left open. Tensor parallelism stays off the network.
    pub fn worth_trying(model: &Model, device: &Device) -> Vec<Self> {
        let gpus = device.part.gpus();
        let is_in_a_rack = device.gpu().is_some_and(|gpu| gpu.nvlink_domain.is_some());
        let pipeline = if is_in_a_rack { 1 } else { device.nodes() };
        let plain = Self {
            pipeline,
            ..Self::default()
        };
        let has_experts_for_all = model
            .experts
            .is_some_and(|experts| experts.count.is_multiple_of(gpus));
        let ranks = Self {
            pipeline: 1,
            expert_parallel: gpus,
            attention_dp: gpus,
        };
        let ranks = (gpus >= FEWEST_RANKS && has_experts_for_all).then_some(ranks);
        [plain].into_iter().chain(ranks).collect()
    }

    /// The GPUs of replicas on several nodes that are worth a try. `fewest` is those of the smallest
    /// replica on one node, if one fits. A large mixture gains from more room for its cache.
    pub fn sizes_beyond_a_node(
        model: &Model,
        node: &NodeType,
        fewest: Option<u32>,
    ) -> impl Iterator<Item = u32> + use<> {
        let gpus = node.gpus;
        let is_large = fewest.is_none_or(|fewest| model.experts.is_some() && 2 * fewest >= gpus);
        let can_join = gpus >= FEWEST_GPUS_TO_JOIN && node.network == Network::Infiniband;
        let sizes = [2, 4, 8].into_iter().map(move |nodes| nodes * gpus);
        sizes.filter(move |size| is_large && can_join && *size <= WIDEST_REPLICA)
    }

    /// The keys that are not at their default.
    pub fn keys(self) -> impl Iterator<Item = (&'static str, u32)> {
        let keys = [
            ("pipeline", self.pipeline),
            ("expert_parallel", self.expert_parallel),
            ("attention_dp", self.attention_dp),
        ];
        keys.into_iter().filter(|(_, count)| *count > 1)
    }

    pub(super) fn lanes(self) -> Lanes {
        Lanes {
            stages: self.pipeline,
            ranks: self.attention_dp,
        }
    }

    pub(super) fn stage_gpus(self, device: &Device) -> u32 {
        (device.part.gpus() / self.pipeline).max(1)
    }

    /// The GPUs that share one request's attention.
    pub(super) fn attention_gpus(self, device: &Device) -> u32 {
        (self.stage_gpus(device) / self.attention_dp).max(1)
    }

    /// Whether it can be laid over the GPUs of `device`.
    pub(super) fn check(self, device: &Device) -> Result<()> {
        let gpus = device.part.gpus();
        let stage = self.stage_gpus(device);
        if !gpus.is_multiple_of(self.pipeline) {
            let cause = format!("{} pipeline stages do not divide {device}", self.pipeline);
            return Err(Error::new(cause).help("make `gpus` a multiple of `pipeline`"));
        }
        if !stage.is_multiple_of(self.expert_parallel) {
            let cause = format!(
                "`expert_parallel` cannot be {} on {device}",
                self.expert_parallel
            );
            return Err(Error::new(cause).help(format!(
                "give a number that divides {stage}, or raise `gpus`"
            )));
        }
        if self.attention_dp != 1 && self.attention_dp != stage {
            let cause = format!("`attention_dp` cannot be {} on {device}", self.attention_dp);
            return Err(Error::new(cause).help("give 1, or `gpus` divided by `pipeline`"));
        }
        Ok(())
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys: Vec<String> = self
            .keys()
            .map(|(key, count)| format!("{key} {count}"))
            .collect();
        f.write_str(&keys.join(", "))
    }
}
