//! What the weights take, and what is left for the cache.

use super::{ACTIVATION_BYTES, Roofline};
use crate::diagnostic::{Error, Result};
use crate::perf::engine::{Adapters, Precision};
use crate::perf::footprint::Footprint;
use crate::units::Bytes;

/// vLLM's default `gpu_memory_utilization`.
const MEMORY_CLAIMED: f64 = 0.92;
/// Activations and the runtime, on each GPU.
const WORKSPACE: Bytes = Bytes(1 << 30);
/// With a smaller cache than this a replica is of no use.
const FEWEST_KV_TOKENS: u64 = 1024;

impl Roofline<'_> {
    /// The format of the layers' weights outside the routed experts. The FP4 checkpoints of
    /// mixtures leave them wider.
    pub(super) fn shared_precision(&self) -> Precision {
        match (self.precision(), self.model.four_bit) {
            (Precision::Fp4 | Precision::Int4, Some(format)) if format.other_bits == 8 => {
                Precision::Fp8
            }
            (Precision::Fp4 | Precision::Int4, Some(_)) => Precision::Bf16,
            (Precision::Fp4, None) if self.model.experts.is_some() => Precision::Bf16,
            (precision, _) => precision,
        }
    }

    pub(super) fn expert_bytes(&self) -> f64 {
        let each = match (self.precision(), self.model.four_bit) {
            (Precision::Fp4 | Precision::Int4, Some(format)) => format.expert_bits / 8.0,
            (precision, _) => precision.bytes(),
        };
        self.model.expert_parameters() * each
    }

    pub(super) fn shared_bytes(&self) -> f64 {
        self.model.shared_parameters() * self.shared_precision().bytes()
    }

    /// Quantization leaves the embeddings at 16 bits.
    pub(super) fn head_bytes(&self) -> f64 {
        self.model.head_parameters() * ACTIVATION_BYTES
    }

    pub(super) fn adapter_parameters(&self, adapters: Adapters) -> f64 {
        f64::from(adapters.rank) * self.model.adapter_parameters()
    }

    /// Over all GPUs. Each data-parallel rank has its own copy of all but the routed experts.
    fn weight_bytes(&self) -> f64 {
        let ranks = f64::from(self.engine.layout.attention_dp);
        let adapters = self.engine.adapters.map_or(0.0, |adapters| {
            f64::from(adapters.count) * self.adapter_parameters(adapters)
        });
        let layers = self.shared_bytes() * ranks + self.expert_bytes();
        let outside = (self.model.embedding_parameters() + adapters) * ACTIVATION_BYTES;
        layers * self.with_draft_layers(self.engine.draft_tokens().min(1)) + outside * ranks
    }

    /// With more GPUs than KV heads, each keeps a copy of one.
    pub(super) fn kv_copies(&self) -> f64 {
        (f64::from(self.attention_gpus()) / f64::from(self.model.kv_heads)).max(1.0)
    }

    /// Over all GPUs.
    pub(super) fn kv_bytes_per_token(&self) -> f64 {
        self.model.cache_bytes(self.kv_bytes()).whole_token() * self.kv_copies()
    }

    /// A linear layer's state is split by head, never copied.
    pub fn footprint(&self) -> Footprint {
        let mut footprint = Footprint::of(self.model, self.kv_bytes());
        footprint.state = (footprint.state as f64 / self.kv_copies()).ceil() as u64;
        footprint
    }

    fn check_heads(&self) -> Result<()> {
        let model = self.model;
        let gpus = self.attention_gpus();
        let kv_heads_divide =
            model.kv_heads.is_multiple_of(gpus) || gpus.is_multiple_of(model.kv_heads);
        if model.heads.is_multiple_of(gpus) && kv_heads_divide {
            return Ok(());
        }
        Err(Error::new(format!(
            "the {} heads and {} KV heads of {} do not divide among {gpus} GPUs",
            model.heads, model.kv_heads, model.name
        ))
        .help("give each replica a number of GPUs that divides both"))
    }

    /// How many tokens the cache holds, or why the model cannot run here.
    pub fn kv_tokens(&self) -> Result<u64> {
        let Self { model, device, .. } = *self;
        self.engine.layout.check(device)?;
        self.check_heads()?;
        let share = self
            .engine
            .memory_share
            .map_or(MEMORY_CLAIMED, |share| share.0);
        let held = self.weight_bytes() + WORKSPACE.0 as f64 * f64::from(device.part.gpus());
        let tokens = ((device.memory().0 as f64 * share - held) / self.kv_bytes_per_token()) as u64;
        if tokens >= FEWEST_KV_TOKENS {
            return Ok(tokens);
        }
        let needed = (held + FEWEST_KV_TOKENS as f64 * self.kv_bytes_per_token()) / share;
        Err(Error::new(format!(
            "{} in {} needs {} ({} of it weights), and {device} has {}",
            model.name,
            self.precision(),
            Bytes(needed as u64),
            Bytes(self.weight_bytes() as u64),
            device.memory()
        ))
        .help("give each replica more GPUs or a larger slice, or lower its `precision`"))
    }
}
