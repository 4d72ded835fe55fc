//! An LLM's speed from the GPU's datasheet and the model's shape: a roofline with overheads.

use super::device::{Device, DevicePart};
use super::engine::{Adapters, Engine, Precision};
use super::footprint::Footprint;
use super::provenance::{ExpectedError, Provenance, Source, TestedRange};
use super::step::{AdapterCost, Routing, StepCost, StepShape, StepTerms};
use crate::catalog::{Catalog, Gpu, Interconnect, Look, Model};
use crate::diagnostic::{Error, Result};
use crate::units::{Bandwidth, Bytes, FineTime};

// Set on vLLM runs of Llama 70B and 8B on H100 and H200; docs/accuracy.md has the errors on other
// GPUs.

// Shares of the datasheet's peaks that real kernels reach.
const WEIGHT_READ_EFFICIENCY: f64 = 0.8;
const KV_READ_EFFICIENCY: f64 = 0.85;
/// A quantized cache holds twice the tokens, but each is read hardly any faster.
const QUANTIZED_KV_READ_EFFICIENCY: f64 = 0.48;
const MATMUL_EFFICIENCY: f64 = 0.65;
/// At 8 bits the activations must be scaled and converted too.
const QUANTIZED_MATMUL_EFFICIENCY: f64 = 0.54;
const ATTENTION_EFFICIENCY: f64 = 0.5;
const LINK_EFFICIENCY: f64 = 0.6;

// Overheads, in seconds.
const PER_STEP: f64 = 0.5e-3;
const PER_LAYER: f64 = 30e-6;
const PER_LAYER_WITH_PREFILL: f64 = 30e-6;
const PER_PROMPT: f64 = 150e-6;
const PER_SEQUENCE: f64 = 18e-6;
const NVLINK_ALL_REDUCE: f64 = 10e-6;
const PCIE_ALL_REDUCE: f64 = 20e-6;
/// Two more kernels for each of a layer's four groups of matrices, at 3 µs each.
const PER_LAYER_WITH_ADAPTERS: f64 = 24e-6;
const FIRST_TOKEN: f64 = 4e-3;
const FIRST_TOKEN_PER_PROMPT_TOKEN: f64 = 2e-6;
const FIRST_TOKEN_JITTER: f64 = 3e-3;
const FIRST_TOKEN_STEPS: f64 = 0.5;

/// vLLM's default `gpu_memory_utilization`.
const MEMORY_CLAIMED: f64 = 0.92;
/// Activations and the runtime, on each GPU.
const WORKSPACE: Bytes = Bytes(1 << 30);
/// With a smaller cache than this a replica is of no use.
const FEWEST_KV_TOKENS: u64 = 1024;
const ACTIVATION_BYTES: f64 = 2.0;

/// On the MI300X runs, which had no part in setting the constants.
const ERROR: ExpectedError = ExpectedError {
    median: 0.14,
    p90: 0.25,
};
/// Every GPU that the model was checked on has more.
const LEAST_TESTED_BANDWIDTH: Bandwidth = Bandwidth(1e12);
const TESTED_RANGE: TestedRange = TestedRange {
    input_tokens: 8192,
    output_tokens: 8192,
    sequences: 256,
};

/// A model in given number formats on a GPU device, from which its speed and its cache follow.
#[derive(Clone, Copy)]
pub(super) struct Roofline<'a> {
    pub model: &'a Model,
    pub weights: Precision,
    pub kv: Precision,
    memory_share: f64,
    adapters: Option<Adapters>,
    pub gpu: &'a Gpu,
    pub device: &'a Device,
}

impl<'a> Roofline<'a> {
    /// Unless the model's shape is unknown, or the device is a CPU.
    pub fn new(catalog: &'a Catalog, engine: &Engine, device: &'a Device) -> Option<Self> {
        Some(Self {
            model: catalog.model(&engine.model).ok()?,
            weights: engine.precision.unwrap_or_default(),
            kv: engine.kv_precision.unwrap_or_default(),
            memory_share: engine.memory_share.map_or(MEMORY_CLAIMED, |share| share.0),
            adapters: engine.adapters,
            gpu: device.gpu()?,
            device,
        })
    }

    fn gpus(&self) -> f64 {
        self.device.part.gpus().into()
    }

    /// Quantization leaves the embeddings at 16 bits.
    fn layer_bytes(&self) -> f64 {
        (self.model.shared_parameters() + self.model.expert_parameters()) * self.weights.bytes()
    }

    fn bytes_read_per_step(&self) -> f64 {
        self.layer_bytes() + self.model.head_parameters() * ACTIVATION_BYTES
    }

    fn weight_bytes(&self) -> f64 {
        let adapters = self.adapters.map_or(0.0, |adapters| {
            f64::from(adapters.count) * self.adapter_parameters(adapters)
        });
        self.layer_bytes() + (self.model.embedding_parameters() + adapters) * ACTIVATION_BYTES
    }

    fn adapter_parameters(&self, adapters: Adapters) -> f64 {
        f64::from(adapters.rank) * self.model.adapter_parameters()
    }

    /// With more GPUs than KV heads, each keeps a copy of one.
    fn kv_copies(&self) -> f64 {
        (self.gpus() / f64::from(self.model.kv_heads)).max(1.0)
    }

    /// Over all GPUs.
    fn kv_bytes_per_token(&self) -> f64 {
        self.model.cache_bytes(self.kv.bytes()).whole_token() * self.kv_copies()
    }

    /// A linear layer's state is split by head, never copied.
    pub fn footprint(&self) -> Footprint {
        let mut footprint = Footprint::of(self.model, self.kv.bytes());
        footprint.state = (footprint.state as f64 / self.kv_copies()).ceil() as u64;
        footprint
    }

    /// As reached in practice. Formats that the GPU cannot multiply in are widened to 16 bits,
    /// which saves memory but no arithmetic.
    fn matmul_tflops(&self) -> f64 {
        let native = match self.weights {
            Precision::Fp8 => self.gpu.fp8_tflops,
            Precision::Int8 => self.gpu.int8_tops,
            _ => None,
        };
        native.map_or(self.gpu.tflops * MATMUL_EFFICIENCY, |peak| {
            peak * QUANTIZED_MATMUL_EFFICIENCY
        })
    }

    /// How many tokens the cache holds, or why the model cannot run here.
    pub fn kv_tokens(&self) -> Result<u64> {
        let Self { model, device, .. } = *self;
        let gpus = device.part.gpus();
        let kv_heads_divide =
            model.kv_heads.is_multiple_of(gpus) || gpus.is_multiple_of(model.kv_heads);
        if !model.heads.is_multiple_of(gpus) || !kv_heads_divide {
            return Err(Error::new(format!(
                "the {} heads and {} KV heads of {} do not divide among {gpus} GPUs",
                model.heads, model.kv_heads, model.name
            ))
            .help("give each replica a number of GPUs that divides both"));
        }
        let held = self.weight_bytes() + WORKSPACE.0 as f64 * self.gpus();
        let tokens = ((device.memory().0 as f64 * self.memory_share - held)
            / self.kv_bytes_per_token()) as u64;
        if tokens >= FEWEST_KV_TOKENS {
            return Ok(tokens);
        }
        let needed =
            (held + FEWEST_KV_TOKENS as f64 * self.kv_bytes_per_token()) / self.memory_share;
        Err(Error::new(format!(
            "{} in {} needs {} ({} of it weights), and {device} has {}",
            model.name,
            self.weights,
            Bytes(needed as u64),
            Bytes(self.weight_bytes() as u64),
            device.memory()
        ))
        .help("give each replica more GPUs or a larger slice, or lower its `precision`"))
    }

    fn routing(&self) -> Option<Routing> {
        self.model.experts.map(|_| Routing {
            expert_share: self.model.expert_parameters() * self.weights.bytes()
                / self.bytes_read_per_step(),
            active_share: self.model.active_share(),
        })
    }

    /// Seconds that tensor parallelism adds to each step, and to each token in it. Every layer
    /// all-reduces twice.
    fn all_reduce(&self) -> (f64, f64) {
        let (link, rate) = self
            .gpu
            .link(self.device.node.interconnect, self.device.part.gpus());
        let latency = if link == Interconnect::Nvlink {
            NVLINK_ALL_REDUCE
        } else {
            PCIE_ALL_REDUCE
        };
        let count = 2.0 * f64::from(self.model.layers);
        let ring_bytes =
            2.0 * (1.0 - 1.0 / self.gpus()) * f64::from(self.model.hidden) * ACTIVATION_BYTES;
        // NVLink reaches all peers at once, so its latency grows far more slowly than a tree's
        // depth.
        let hops = if link == Interconnect::Nvlink {
            self.gpus().log2().sqrt()
        } else {
            self.gpus().log2()
        };
        (
            count * hops * latency,
            count * ring_bytes / (rate.0 * LINK_EFFICIENCY),
        )
    }

    /// Bytes a second, over all its GPUs.
    fn bandwidth(&self) -> f64 {
        self.gpu.bandwidth.0 * self.device.part.shares(self.gpu).bandwidth * self.gpus()
    }

    fn flops(&self, tflops: f64) -> f64 {
        tflops * 1e12 * self.device.part.shares(self.gpu).compute * self.gpus()
    }

    /// For one earlier token: in a decode step, and for each token of a prompt.
    fn attention_times(&self, look: Look) -> (FineTime, FineTime) {
        let flops = self.flops(self.gpu.tflops) * ATTENTION_EFFICIENCY;
        let efficiency = if self.kv.bytes() < 2.0 {
            QUANTIZED_KV_READ_EFFICIENCY
        } else {
            KV_READ_EFFICIENCY
        };
        let reading = look.bytes * self.kv_copies() / (self.bandwidth() * efficiency);
        (
            FineTime::from_secs_f64(reading + look.decode_flops / flops),
            FineTime::from_secs_f64(look.prefill_flops / flops),
        )
    }

    fn adapter_cost(&self, adapters: Adapters) -> AdapterCost {
        let parameters = self.adapter_parameters(adapters);
        let time = FineTime::from_secs_f64;
        AdapterCost {
            count: adapters.count,
            per_step: time(f64::from(self.model.layers) * PER_LAYER_WITH_ADAPTERS),
            reading: time(
                parameters * ACTIVATION_BYTES / (self.bandwidth() * WEIGHT_READ_EFFICIENCY),
            ),
            per_token: time(2.0 * parameters / self.flops(self.gpu.tflops * MATMUL_EFFICIENCY)),
        }
    }

    /// What holds for a timing too.
    pub fn timed_shape(&self) -> StepShape {
        StepShape {
            routing: self.routing(),
            adapters: self.adapters.map(|adapters| self.adapter_cost(adapters)),
            ..StepShape::default()
        }
    }

    fn terms(&self) -> StepTerms {
        let model = self.model;
        let bandwidth = self.bandwidth();
        let (all_reduce_per_step, all_reduce_per_token) = self.all_reduce();
        let (per_context_token, per_prefill_pair) =
            self.attention_times(model.looks(self.kv.bytes()).0);
        // A step reads a linear layer's state, and writes it back.
        let state =
            2.0 * model.cache_bytes(self.kv.bytes()).state / (bandwidth * KV_READ_EFFICIENCY);
        let matmul_flops =
            2.0 * (model.shared_parameters() + model.expert_parameters() * model.active_share());
        let time = FineTime::from_secs_f64;
        StepTerms {
            step: time(PER_STEP + f64::from(model.layers) * PER_LAYER + all_reduce_per_step),
            per_sequence: time(PER_SEQUENCE + all_reduce_per_token + state),
            per_context_token,
            per_prefill_step: time(f64::from(model.layers) * PER_LAYER_WITH_PREFILL),
            per_prompt: time(PER_PROMPT),
            per_prefill_token: time(all_reduce_per_token),
            per_prefill_pair,
            weights: time(self.bytes_read_per_step() / (bandwidth * WEIGHT_READ_EFFICIENCY)),
            compute_per_token: time(matmul_flops / self.flops(self.matmul_tflops())),
            first_token: time(FIRST_TOKEN),
            first_token_per_prompt_token: time(FIRST_TOKEN_PER_PROMPT_TOKEN),
            first_token_jitter: time(FIRST_TOKEN_JITTER),
            first_token_steps: FIRST_TOKEN_STEPS,
        }
    }

    fn cost_with(&self, kv_tokens: u64) -> StepCost {
        let (per_near_token, per_near_pair) =
            self.attention_times(self.model.looks(self.kv.bytes()).1);
        let shape = StepShape {
            per_near_token,
            per_near_pair,
            ..self.timed_shape()
        };
        StepCost::new(self.terms(), shape, self.footprint(), kv_tokens)
    }

    pub fn cost(&self) -> Result<StepCost> {
        Ok(self.cost_with(self.kv_tokens()?))
    }

    /// As a timing would have them, whether or not the model fits.
    pub fn timing_terms(&self) -> StepTerms {
        *self.cost_with(1).as_timing().terms()
    }

    /// What sets this case apart from all that were checked against real runs.
    pub fn unvalidated(&self) -> Option<&'static str> {
        let gpus = self.device.part.gpus();
        let over_pcie =
            gpus > 1 && self.gpu.link(self.device.node.interconnect, gpus).0 == Interconnect::Pcie;
        let cases = [
            (
                matches!(
                    self.device.part,
                    DevicePart::Slice(_) | DevicePart::Fraction(_)
                ),
                "part of a GPU",
            ),
            (self.model.experts.is_some(), "a mixture of experts"),
            (
                self.model.near_tokens().is_some() || self.model.linear.is_some(),
                "sliding, sparse or linear attention",
            ),
            (self.adapters.is_some(), "adapters"),
            (
                matches!(self.weights, Precision::Int8 | Precision::Int4),
                "integer weights",
            ),
            (over_pcie, "tensor parallelism over PCIe"),
            (
                self.gpu.bandwidth < LEAST_TESTED_BANDWIDTH,
                "a GPU with under 1,000 GB/s",
            ),
        ];
        cases
            .into_iter()
            .find(|(applies, _)| *applies)
            .map(|(_, case)| case)
    }

    pub fn provenance(&self) -> Provenance {
        let note = self
            .unvalidated()
            .map(|case| format!("not validated for {case}"));
        let expected_error = note.is_none().then_some(ERROR);
        Provenance {
            source: Source::Datasheet,
            expected_error,
            note,
            range: Some(TESTED_RANGE),
        }
    }
}
