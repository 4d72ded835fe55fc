//! What the GPUs of a replica send each other, and how long it takes.

use super::{ACTIVATION_BYTES, Roofline};
use crate::catalog::{Interconnect, Network};
use crate::perf::constants::Constant;
use crate::units::{Bandwidth, FineTime};

/// 100 Gb/s one way, which the GPUs of a node share.
const ETHERNET: Bandwidth = Bandwidth(12.5e9);
/// A value goes to an expert in 8 bits, and comes back in 16.
const DISPATCH_BYTES: f64 = 3.0;

/// Seconds for each step, and for each token of the busiest lane.
#[derive(Clone, Copy, Default, derive_more::Add)]
pub(super) struct Traffic {
    pub per_step: f64,
    pub per_token: f64,
}

impl Traffic {
    fn times(self, count: u32) -> Self {
        Self {
            per_step: self.per_step * f64::from(count),
            per_token: self.per_token * f64::from(count),
        }
    }
}

impl Roofline<'_> {
    /// Of a group of GPUs, how many reach each other without the network.
    fn island(&self, gpus: u32) -> u32 {
        let node = &self.device.node;
        let domain = self
            .gpu
            .nvlink_domain
            .filter(|_| node.interconnect == Interconnect::Nvlink);
        gpus.min(domain.unwrap_or(0).max(node.gpus))
    }

    pub(super) fn crosses_network(&self) -> bool {
        self.island(self.device.part.gpus()) < self.device.part.gpus()
    }

    fn link(&self, gpus: u32) -> (Interconnect, Bandwidth) {
        self.gpu
            .link(self.device.node.interconnect, self.island(gpus))
    }

    pub(super) fn talks_over_pcie(&self) -> bool {
        let gpus = self.island(self.stage_gpus());
        gpus > 1 && self.link(gpus).0 == Interconnect::Pcie
    }

    /// Bytes a second that one GPU sends to other nodes.
    fn network_rate(&self) -> f64 {
        let node = &self.device.node;
        let rate = match node.network {
            Network::Infiniband => self.gpu.network.0 / 2.0,
            Network::Ethernet => ETHERNET.0 / f64::from(node.gpus),
        };
        rate * self.share(Constant::LinkNetwork)
    }

    /// One exchange among `gpus`, in which each sends so many bytes a token within its island,
    /// and so many beyond it.
    fn exchange(&self, gpus: u32, within: f64, beyond: f64) -> Traffic {
        let constants = &self.constants;
        let island = f64::from(self.island(gpus));
        let islands = f64::from(gpus) / island;
        let (link, rate) = self.link(gpus);
        // Direct links reach all peers at once, so their latency grows far more slowly than a
        // tree's depth.
        let (latency, share) = match link {
            Interconnect::Nvlink => (
                constants[Constant::LatencyDirect] * island.log2().sqrt(),
                Constant::LinkDirect,
            ),
            Interconnect::Pcie => (
                constants[Constant::LatencyPcie] * island.log2(),
                Constant::LinkPcie,
            ),
        };
        Traffic {
            per_step: latency + constants[Constant::LatencyNetwork] * islands.log2().sqrt(),
            per_token: within / (rate.0 * self.share(share)) + beyond / self.network_rate(),
        }
    }

    fn token_bytes(&self) -> f64 {
        f64::from(self.model.hidden) * ACTIVATION_BYTES
    }

    /// A ring in each island, and then a ring of the islands for each GPU's part.
    fn all_reduce(&self) -> Traffic {
        let gpus = self.attention_gpus();
        let island = f64::from(self.island(gpus));
        let ring = |members: f64| 2.0 * (1.0 - 1.0 / members) * self.token_bytes();
        self.exchange(gpus, ring(island), ring(f64::from(gpus) / island) / island)
    }

    /// A token goes to each GPU that has a part of one of its experts, and comes back.
    fn dispatch(&self) -> Traffic {
        let layout = self.engine.layout;
        let Some(experts) = self.model.experts.filter(|_| layout.attention_dp > 1) else {
            return Traffic::default();
        };
        let gpus = self.stage_gpus();
        let missed = (1.0 - 1.0 / f64::from(layout.expert_parallel)).powi(experts.active as i32);
        let to_each = (1.0 - missed) * f64::from(self.model.hidden) * DISPATCH_BYTES;
        let island = self.island(gpus);
        let mut traffic = self.exchange(
            gpus,
            to_each * f64::from(island - 1),
            to_each * f64::from(gpus - island),
        );
        traffic.per_step = 2.0 * traffic.per_step + self.constants[Constant::LatencyDispatch];
        traffic
    }

    /// From one stage to the next, where each GPU sends its part.
    fn handover(&self) -> Traffic {
        let bytes = self.token_bytes() / f64::from(self.attention_gpus());
        if self.crosses_network() {
            let per_step = self.constants[Constant::LatencyNetwork];
            return Traffic {
                per_step,
                per_token: bytes / self.network_rate(),
            };
        }
        self.exchange(2, bytes, 0.0)
    }

    /// Under tensor parallelism every layer all-reduces twice.
    pub(super) fn traffic(&self) -> Traffic {
        self.all_reduce().times(2 * self.model.layers)
            + self.dispatch().times(self.model.expert_layers())
            + self.handover().times(self.engine.layout.pipeline - 1)
    }

    /// To send or receive one token of a request's cache. The GPUs that hold it work in parallel.
    pub fn kv_transfer_per_token(&self) -> FineTime {
        let gpus = self.attention_gpus() * self.engine.layout.pipeline;
        let bytes = self.kv_bytes_per_token() / f64::from(gpus);
        let in_one_rack = self.gpu.nvlink_domain.is_some()
            && self.device.node.interconnect == Interconnect::Nvlink;
        let seconds = if in_one_rack {
            self.exchange(2, bytes, 0.0).per_token
        } else {
            bytes / self.network_rate()
        };
        FineTime::from_secs_f64(seconds)
    }
}
