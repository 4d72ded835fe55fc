//! `[designs.NAME.deploy.NAME]`, as typed.

use schemars::JsonSchema;
use serde::Deserialize;

use super::ReplicaRole;
use super::autoscale::AutoscaleEntry;
use crate::perf::{Adapters, Layout, Precision};
use crate::units::{Bandwidth, Bytes, Cpus, Gpus, Time};

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "Deployment")]
pub(super) struct DeploymentEntry {
    /// The service that it serves. By default the deployment's name.
    pub service: Option<String>,
    /// Where the replicas run. Worked out if left out.
    pub pool: Option<String>,
    /// How many. Worked out if left out; with `autoscale`, the count at time zero.
    pub replicas: Option<u32>,
    /// For each replica: several, on one node or on whole nodes; a fraction on a shared GPU; 0 for CPUs.
    pub gpus: Option<Gpus>,
    /// A MIG profile for each replica, such as "3g.40gb", in place of `gpus`.
    pub slice: Option<String>,
    /// For each replica on a time-sliced GPU. By default one slot's share.
    pub gpu_memory: Option<Bytes>,
    /// The node's CPUs that each replica takes.
    pub cpus: Option<Cpus>,
    /// The node's memory that each replica takes.
    pub memory: Bytes,
    /// The number format of the weights. By default 16 bits.
    pub precision: Option<Precision>,
    /// The number format of the KV cache. By default 16 bits.
    pub kv_precision: Option<Precision>,
    /// The serving software: "vllm", "sglang", "trtllm", or a name that a timing has.
    pub engine: Option<String>,
    /// Pipeline stages, which share the replica's `gpus` and the model's layers. By default 1.
    pub pipeline: Option<u32>,
    /// The GPUs of a stage that whole experts are dealt out to. By default 1, which splits each.
    pub expert_parallel: Option<u32>,
    /// 1, or the GPUs of a stage if each runs attention for requests of its own. By default 1.
    pub attention_dp: Option<u32>,
    /// "prefill" or "decode", where a service's prompts and answers have replicas of their own.
    pub role: Option<ReplicaRole>,
    /// On a prefill deployment, the time to move a request's cache. By default its bytes over the link.
    pub kv_transfer: Option<Time>,
    /// Tokens drafted ahead in each step. By default 0, which is no speculation.
    pub draft_tokens: Option<u32>,
    /// The mean yield of a speculative step. By default as the model's drafts are accepted.
    pub tokens_per_step: Option<f64>,
    /// The most requests that a replica serves at once. By default as in vLLM, or the batch limit.
    pub max_sequences: Option<u32>,
    /// The most tokens in a language model's step, for each stage or rank. By default as in vLLM.
    pub max_batch_tokens: Option<u32>,
    /// The most tokens in a request, prompt and answer together. By default the model's `context`.
    pub max_context: Option<u32>,
    /// The share of each GPU's memory that the engine claims. By default 0.92.
    pub gpu_memory_share: Option<f64>,
    /// Low-rank adapters that share the model's replicas.
    pub adapters: Option<Adapters>,
    /// A second cache tier for each replica, in the node's memory.
    pub kv_offload: Option<OffloadEntry>,
    /// How long a batch model waits to fill a batch.
    pub batch_window: Option<Time>,
    /// Changes the number of replicas over time.
    pub autoscale: Option<AutoscaleEntry>,
    /// From placing a new replica until it serves. By default "60s".
    pub cold_start: Option<Time>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Offload")]
pub(super) struct OffloadEntry {
    /// For each replica, on top of the deployment's own `memory`.
    pub memory: Bytes,
    /// From the host to one replica's GPUs. By default "50GB/s" for each of them.
    pub bandwidth: Option<Bandwidth>,
}

impl DeploymentEntry {
    /// `name` is the deployment's own.
    pub fn service<'a>(&'a self, name: &'a str) -> &'a str {
        self.service.as_deref().unwrap_or(name)
    }

    pub fn with_layout(&self, layout: Layout) -> Self {
        let stated = |count: u32| (count > 1).then_some(count);
        Self {
            pipeline: stated(layout.pipeline),
            expert_parallel: stated(layout.expert_parallel),
            attention_dp: stated(layout.attention_dp),
            ..self.clone()
        }
    }

    pub fn states_layout(&self) -> bool {
        self.pipeline
            .or(self.expert_parallel)
            .or(self.attention_dp)
            .is_some()
    }

    /// How its engine is set up, with nothing about where it runs. None if all of that is left to
    /// the defaults.
    pub fn engine_settings(&self) -> Option<Self> {
        let has_precision = self.precision.is_some() || self.kv_precision.is_some();
        let has_limit = self
            .max_sequences
            .or(self.max_batch_tokens)
            .or(self.max_context)
            .is_some();
        let has_memory =
            self.kv_offload.is_some() || self.gpu_memory_share.is_some() || self.adapters.is_some();
        let has_engine = self.engine.is_some() || self.draft_tokens.is_some();
        (has_precision || has_limit || has_memory || has_engine).then(|| Self {
            draft_tokens: self.draft_tokens,
            tokens_per_step: self.tokens_per_step,
            precision: self.precision,
            kv_precision: self.kv_precision,
            engine: self.engine.clone(),
            max_sequences: self.max_sequences,
            max_batch_tokens: self.max_batch_tokens,
            max_context: self.max_context,
            gpu_memory_share: self.gpu_memory_share,
            adapters: self.adapters,
            kv_offload: self.kv_offload,
            ..Self::default()
        })
    }

    pub fn replicas_in(&self, pool: &str, pools: usize) -> u64 {
        let is_here = self.pool.as_deref().map_or(pools == 1, |own| own == pool);
        if is_here {
            self.replicas.unwrap_or(1).into()
        } else {
            0
        }
    }
}
