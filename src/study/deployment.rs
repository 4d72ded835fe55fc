//! A service's replicas on one kind of hardware.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Autoscale, PoolId};
use crate::perf::{Admission, Device, DevicePart, Engine, Speed};
use crate::units::{Bytes, Cpus, FineTime, Time};

#[derive(Clone, Debug)]
pub(crate) struct Deployment {
    pub name: String,
    /// An index into `Workloads::services`.
    pub service: usize,
    pub pool: PoolId,
    /// At time zero, and outside the windows of a schedule.
    pub replicas: u32,
    pub device: Device,
    pub cpus: Cpus,
    pub memory: Bytes,
    /// The part of `memory` that is a second cache tier.
    pub offload_memory: Bytes,
    pub engine: Engine,
    /// None if it does both.
    pub role: Option<ReplicaRole>,
    pub kv_transfer: KvTransfer,
    pub speed: Speed,
    pub limits: EngineLimits,
    pub batch_window: Time,
    pub autoscale: Option<Autoscale>,
    pub cold_start: Time,
    /// Rough figures: a replica's time for one request, and the replicas that the recorded peak
    /// keeps busy.
    pub request_secs: f64,
    pub peak_work: f64,
    /// The study left its size open.
    pub is_worked_out: bool,
}

/// The part of each request that a deployment does.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    derive_more::Display,
)]
#[serde(rename_all = "lowercase")]
#[display(rename_all = "lowercase")]
pub(crate) enum ReplicaRole {
    /// The prompt, up to the first token.
    Prefill,
    /// The other tokens.
    Decode,
}

/// The time to move a request's cache from one replica to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum KvTransfer {
    Fixed(Time),
    PerToken(FineTime),
}

impl KvTransfer {
    pub const NONE: Self = Self::Fixed(Time::ZERO);

    pub fn per_token(self) -> FineTime {
        match self {
            Self::Fixed(_) => FineTime::ZERO,
            Self::PerToken(time) => time,
        }
    }
}

impl Deployment {
    /// Of one replica, unless it takes only part of a GPU.
    pub fn whole_gpus(&self) -> Option<u32> {
        match self.device.part {
            DevicePart::Whole(gpus) => Some(gpus),
            _ => None,
        }
    }

    pub fn needs_host(&self) -> bool {
        self.cpus != Cpus::default() || self.memory != Bytes::ZERO
    }

    pub fn is_time_sliced(&self) -> bool {
        matches!(self.device.part, DevicePart::TimeSliced(_))
    }

    pub fn with_replicas(&self, replicas: u32) -> Self {
        Self {
            replicas,
            ..self.clone()
        }
    }

    /// The replicas that it never goes below.
    pub fn fewest_replicas(&self) -> u32 {
        self.autoscale
            .as_ref()
            .map_or(self.replicas, Autoscale::fewest)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct EngineLimits {
    pub max_sequences: u32,
    pub max_batch_tokens: u32,
    /// The most tokens in a request, prompt and answer together.
    pub max_context: u32,
    pub admission: Admission,
    pub offload: Option<Offload>,
}

/// A replica's second cache tier, in host memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Offload {
    pub tokens: u64,
    /// To bring one back.
    pub per_token: FineTime,
}

impl Default for EngineLimits {
    fn default() -> Self {
        Self {
            max_sequences: 256,
            max_batch_tokens: 2048,
            max_context: u32::MAX,
            admission: Admission::Mixed,
            offload: None,
        }
    }
}

impl EngineLimits {
    /// What is not stated is as in vLLM (0.33), whose defaults go by the memory of one GPU.
    /// `sequences` is for the replica, and `batch_tokens` for each of its stages or ranks.
    pub fn of(
        device: &Device,
        engine: &Engine,
        sequences: Option<u32>,
        batch_tokens: Option<u32>,
    ) -> Self {
        let gib = device.memory().gib() / f64::from(device.part.gpus());
        let (max_sequences, max_batch_tokens) = match device.gpu() {
            Some(_) if gib >= 160.0 => (1024, 16_384),
            Some(gpu) if gib >= 70.0 && !gpu.name.contains("a100") => (1024, 8192),
            _ => (256, 2048),
        };
        let layout = engine.layout;
        Self {
            max_sequences: sequences.unwrap_or(max_sequences * layout.attention_dp),
            max_batch_tokens: batch_tokens
                .unwrap_or(max_batch_tokens)
                .saturating_mul(layout.attention_dp * layout.pipeline),
            admission: engine
                .engine
                .as_deref()
                .and_then(Admission::of)
                .unwrap_or_default(),
            ..Self::default()
        }
    }
}
