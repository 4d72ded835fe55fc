//! The terms of a step: bytes over bandwidth, arithmetic over its rate, and overheads.

use super::{ACTIVATION_BYTES, Roofline};
use crate::catalog::Look;
use crate::diagnostic::Result;
use crate::perf::constants::Constant;
use crate::perf::engine::{Adapters, Admission, Precision};
use crate::perf::shape::{AdapterCost, ExpertCost, Routing, StepShape, overlapped};
use crate::perf::step::{StepCost, StepTerms};
use crate::units::FineTime;

/// Seconds. Two more kernels for each of a layer's four groups of matrices, at 3 µs each.
const PER_LAYER_WITH_ADAPTERS: f64 = 24e-6;
/// The prompt for which a timing's terms match the datasheet's.
const TYPICAL_PROMPT_TOKENS: u64 = 1000;

fn time(seconds: f64) -> FineTime {
    FineTime::from_secs_f64(seconds)
}

impl Roofline<'_> {
    /// No kernel beats the datasheet.
    pub(super) fn share(&self, constant: Constant) -> f64 {
        self.constants[constant].min(1.0)
    }

    /// Bytes a second, over so many GPUs.
    fn bandwidth(&self, gpus: u32) -> f64 {
        self.gpu.bandwidth.0 * self.device.part.shares(self.gpu).bandwidth * f64::from(gpus)
    }

    fn flops(&self, tflops: f64, gpus: u32) -> f64 {
        tflops * 1e12 * self.device.part.shares(self.gpu).compute * f64::from(gpus)
    }

    /// The TFLOPS that are reached, unless the GPU must widen the format to 16 bits.
    fn native_tflops(&self, precision: Precision) -> Option<f64> {
        let (peak, share) = match precision {
            Precision::Bf16 | Precision::Fp16 => (self.gpu.tflops, Constant::Matmul16),
            Precision::Fp8 => (self.gpu.fp8_tflops?, Constant::Matmul8),
            Precision::Int8 => (self.gpu.int8_tops?, Constant::Matmul8),
            Precision::Fp4 => (self.gpu.fp4_tflops?, Constant::Matmul4),
            Precision::Int4 => return None,
        };
        Some(peak * self.share(share))
    }

    /// Activations must then be quantized by kernels of their own.
    fn has_block_scales(&self, precision: Precision) -> bool {
        precision == Precision::Fp8 && self.model.fp8_blocks
    }

    /// Bytes and operations a second, on weights in this format.
    fn matmul_rates(&self, precision: Precision, reading: Constant, gpus: u32) -> (f64, f64) {
        let bandwidth = self.bandwidth(gpus) * self.share(reading);
        if let Some(tflops) = self.native_tflops(precision) {
            let of_scales = if self.has_block_scales(precision) {
                self.share(Constant::BlockMatmul)
            } else {
                1.0
            };
            return (bandwidth, self.flops(tflops * of_scales, gpus));
        }
        let tflops =
            self.gpu.tflops * self.share(Constant::Matmul16) * self.share(Constant::WidenedMatmul);
        (
            bandwidth * self.share(Constant::WidenedRead),
            self.flops(tflops, gpus),
        )
    }

    /// To move a token's state so many times in so many layers. Tensor parallelism does not split it.
    fn passes(&self, passes: f64, layers: u32) -> f64 {
        let bytes = f64::from(self.model.hidden) * ACTIVATION_BYTES;
        passes * f64::from(layers) * bytes / self.bandwidth(1)
    }

    fn expert_cost(&self) -> Option<ExpertCost> {
        let (model, constants) = (self.model, &self.constants);
        let experts = model.experts?;
        let gpus = self.stage_gpus();
        let groups = f64::from(self.engine.layout.expert_parallel);
        let width = f64::from(model.ffn) * groups / f64::from(gpus);
        let narrowness = |half: Constant| 1.0 + constants[half] / width;
        // The largest of n normal draws is about this many deviations above their mean.
        let imbalance = (2.0 * groups.ln() * groups / f64::from(experts.count)).sqrt();
        let busiest = (1.0 + imbalance * constants[Constant::Skew].sqrt()).min(groups);
        let (bandwidth, flops) = self.matmul_rates(self.precision(), Constant::ReadExperts, gpus);
        let flops = flops * self.share(Constant::ExpertMatmul) / narrowness(Constant::NarrowMatmul);
        let copies = f64::from(experts.active) * busiest / groups;
        let operations = 2.0 * model.expert_parameters() * model.active_share();
        Some(ExpertCost {
            reading: time(self.expert_bytes() * narrowness(Constant::NarrowRead) / bandwidth),
            compute_per_token: time(operations * busiest / flops),
            per_token: time(self.passes(
                constants[Constant::PassesRouted] * copies,
                model.expert_layers(),
            )),
            active_share: model.active_share(),
            skew: constants[Constant::Skew],
            imbalance,
        })
    }

    /// For one earlier token: in a decode step, and for each token of a prompt. A speculative
    /// step reads it once for all the tokens that it verifies.
    fn attention_times(&self, look: Look, verified_tokens: f64) -> (FineTime, FineTime) {
        let gpus = self.attention_gpus();
        let kernel = match self.model.latent {
            Some(_) => Constant::CacheLatent,
            None if self.kv_bytes() < 2.0 => Constant::Cache8,
            None => Constant::Cache16,
        };
        let flops = |share| self.flops(self.gpu.tflops * self.share(share), gpus);
        let reading = look.bytes * self.kv_copies() / (self.bandwidth(gpus) * self.share(kernel));
        let compute = look.decode_flops * verified_tokens / flops(Constant::AttentionDecode);
        let decoding =
            overlapped(reading, compute) * self.with_draft_layers(self.engine.draft_tokens());
        (
            time(decoding),
            time(look.prefill_flops / flops(Constant::AttentionPrefill)),
        )
    }

    fn adapter_cost(&self, adapters: Adapters) -> AdapterCost {
        let parameters = self.adapter_parameters(adapters);
        let (bandwidth, flops) = self.matmul_rates(
            Precision::Bf16,
            Constant::ReadWeights,
            self.attention_gpus(),
        );
        AdapterCost {
            count: adapters.count,
            per_step: time(f64::from(self.model.layers) * PER_LAYER_WITH_ADAPTERS),
            reading: time(parameters * ACTIVATION_BYTES / bandwidth),
            per_token: time(2.0 * parameters / flops),
        }
    }

    /// The small kernels of all layers: their own seconds, and the host's to launch them.
    fn small_kernels(&self) -> (f64, f64) {
        let model = self.model;
        let layers_if = |applies: bool| if applies { model.layers } else { 0 };
        let is_latent = model.latent.is_some() || model.compressed.is_some();
        // An index has about as many kernels as the attention that it serves.
        let latent = layers_if(is_latent) + layers_if(model.sparse.is_some());
        let linear = model.linear.map_or(0, |linear| linear.layers);
        let quantized = layers_if(self.shared_precision().bytes() < 2.0);
        let sum = |parts: &[(Constant, u32)]| {
            parts
                .iter()
                .map(|(constant, layers)| self.constants[*constant] * f64::from(*layers))
                .sum()
        };
        let running = sum(&[
            (Constant::LayerPlain, model.layers),
            (Constant::LayerQuantized, quantized),
            (
                Constant::LayerBlocks,
                layers_if(self.has_block_scales(self.shared_precision())),
            ),
            (Constant::LayerExperts, model.expert_layers()),
            (Constant::LayerLatent, latent),
            (Constant::LayerLinear, linear),
        ]);
        let launching = sum(&[
            (Constant::LaunchPlain, model.layers),
            (Constant::LaunchExperts, model.expert_layers()),
            (Constant::LaunchAttention, latent + linear),
        ]);
        (running, launching)
    }

    /// What holds for a timing too.
    pub(in crate::perf) fn timed_shape(&self) -> StepShape {
        let others =
            (self.shared_bytes() + self.head_bytes()) * f64::from(self.engine.layout.attention_dp);
        let routing = self.model.experts.map(|_| Routing {
            expert_share: self.expert_bytes() / (self.expert_bytes() + others),
            active_share: self.model.active_share(),
        });
        StepShape {
            routing,
            adapters: self
                .engine
                .adapters
                .map(|adapters| self.adapter_cost(adapters)),
            ..self.engine.shape(Some(self.model))
        }
    }

    fn gathering_steps(&self) -> f64 {
        let is_trtllm =
            self.engine.engine.as_deref().and_then(Admission::of) == Some(Admission::Reserved);
        if is_trtllm && self.engine.layout.attention_dp > 1 {
            self.constants[Constant::GatheringSteps]
        } else {
            0.0
        }
    }

    fn terms_and_shape(&self) -> (StepTerms, StepShape) {
        let (model, constants) = (self.model, &self.constants);
        let timed = self.timed_shape();
        let verified = timed.verified_tokens as f64;
        let gpus = self.attention_gpus();
        let (far, near) = model.looks(self.kv_bytes());
        let (per_context_token, per_prefill_pair) = self.attention_times(far, verified);
        let (per_near_token, per_near_pair) = self.attention_times(near, verified);
        let (bandwidth, flops) =
            self.matmul_rates(self.shared_precision(), Constant::ReadWeights, gpus);
        let head = self.head_bytes() / (self.bandwidth(gpus) * self.share(Constant::ReadWeights));
        let (small_kernels, launching) = self.small_kernels();
        let traffic = self.traffic();
        let layers = small_kernels + traffic.per_step;
        let reading = self.shared_bytes() / bandwidth;
        let draft =
            constants[Constant::Draft] + head + (layers + reading) / f64::from(model.layers);
        let drafts = f64::from(self.engine.draft_tokens());
        let per_token =
            traffic.per_token + self.passes(constants[Constant::PassesLayer], model.layers);
        // A step reads a linear layer's state, and writes it back.
        let state = 2.0 * model.cache_bytes(self.kv_bytes()).state
            / (self.bandwidth(gpus) * self.share(Constant::Cache16));
        let terms = StepTerms {
            step: time(constants[Constant::Step] + layers + drafts * draft),
            per_sequence: time((constants[Constant::Sequence] + per_token) * verified + state),
            per_context_token,
            per_prefill_step: FineTime::ZERO,
            per_prompt: time(constants[Constant::Prompt]),
            per_prefill_token: time(per_token),
            per_prefill_pair,
            weights: time(reading + head),
            compute_per_token: time(2.0 * model.shared_parameters() / flops),
            first_token: time(constants[Constant::FirstTokenFixed]),
            first_token_per_prompt_token: time(constants[Constant::FirstTokenPerPromptToken]),
            first_token_jitter: time(constants[Constant::FirstTokenJitter]),
            first_token_steps: constants[Constant::FirstTokenSteps],
        };
        let shape = StepShape {
            routing: None,
            experts: self.expert_cost(),
            per_near_token,
            per_near_pair,
            launching: time(launching),
            gathering_steps: self.gathering_steps(),
            ..timed
        };
        (terms, shape)
    }

    pub fn cost(&self) -> Result<StepCost> {
        let (terms, shape) = self.terms_and_shape();
        Ok(StepCost::new(
            terms,
            shape,
            self.footprint(),
            self.kv_tokens()?,
        ))
    }

    /// For a few questions about single steps, whether or not the model fits.
    pub fn sketch(&self) -> StepCost {
        let (terms, shape) = self.terms_and_shape();
        StepCost::untabulated(terms, shape, self.footprint(), 1)
    }

    /// As a timing would have them, with what it cannot express folded into the nearest term.
    pub fn timing_terms(&self) -> StepTerms {
        let (mut terms, shape) = self.terms_and_shape();
        terms.per_context_token += shape.per_near_token;
        terms.per_prefill_pair += shape.per_near_pair;
        if let Some(experts) = shape.experts {
            let ranks = u64::from(shape.lanes.ranks);
            terms.weights += experts.reading;
            terms.compute_per_token += experts.compute_per_token * ranks;
            terms.per_prefill_token += experts.per_token * ranks;
            terms.per_sequence += experts.per_token * ranks * shape.verified_tokens;
        }
        let matmuls = overlapped(
            terms.weights.secs(),
            (terms.compute_per_token * TYPICAL_PROMPT_TOKENS).secs(),
        );
        let kernels =
            (terms.step + terms.per_prefill_token * TYPICAL_PROMPT_TOKENS).secs() + matmuls;
        let exposed = overlapped(shape.launching.secs(), kernels) - kernels;
        terms.per_prefill_step = time(exposed).max(shape.launching.times_ratio(1, 20));
        terms
    }

    pub fn as_timing(&self) -> Result<StepCost> {
        Ok(StepCost::new(
            self.timing_terms(),
            self.timed_shape(),
            self.footprint(),
            self.kv_tokens()?,
        ))
    }
}
