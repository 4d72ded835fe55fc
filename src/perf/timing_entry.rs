//! A `[[timing]]` table as typed, and its checks.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::batch::BatchCost;
use super::device::{Device, DevicePart};
use super::engine::Precision;
use super::provenance::{ExpectedError, TestedRange};
use super::step::StepTerms;
use crate::catalog::Catalog;
use crate::diagnostic::{Error, Result};
use crate::units::{FineTime, Time};

/// One `[[timing]]` table.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Timing")]
pub(crate) struct TimingEntry {
    /// The model that was timed.
    pub model: String,
    /// The GPU that it was timed on.
    pub gpu: Option<String>,
    /// The node type on whose CPUs it was timed, in place of `gpu`.
    pub node: Option<String>,
    /// GPUs in the replica. By default 1.
    pub gpus: Option<u32>,
    /// The MIG profile that it was timed on.
    pub slice: Option<String>,
    /// It holds only for weights in this format.
    pub precision: Option<Precision>,
    /// It holds only for a KV cache in this format.
    pub kv_precision: Option<Precision>,
    /// It holds only for this serving software.
    pub engine: Option<String>,

    /// It holds only for so many pipeline stages. By default 1.
    pub pipeline: Option<u32>,
    /// It holds only for experts that are dealt out to so many GPUs. By default 1.
    pub expert_parallel: Option<u32>,
    /// It holds only for so many data-parallel ranks of attention. By default 1.
    pub attention_dp: Option<u32>,
    /// It holds only for steps that draft so many tokens.
    pub draft_tokens: Option<u32>,
    /// For each step of a language model.
    pub step: Option<FineTime>,
    /// For each prompt token in a step.
    pub per_prefill_token: Option<FineTime>,
    /// For each decoding sequence in a step.
    pub per_sequence: Option<FineTime>,
    /// For each token in the cache of a decoding sequence.
    pub per_context_token: Option<FineTime>,
    /// For a step that has any prompt tokens.
    pub per_prefill_step: Option<FineTime>,
    /// For each prompt in a step.
    pub per_prompt: Option<FineTime>,
    /// For each prompt token, times the tokens before it.
    pub per_prefill_pair: Option<FineTime>,
    /// Reading the weights, which overlaps with `compute_per_token`.
    pub weights: Option<FineTime>,
    /// Multiplying by the weights, for each token in a step.
    pub compute_per_token: Option<FineTime>,
    /// A fixed delay, which does not hold up the engine.
    pub first_token: Option<FineTime>,
    /// A delay for each prompt token.
    pub first_token_per_prompt_token: Option<FineTime>,
    /// The mean of a random delay.
    pub first_token_jitter: Option<FineTime>,
    /// A delay in decode steps, if the engine is busy.
    pub first_token_steps: Option<f64>,
    /// The size of the KV cache, as the engine logs it.
    pub kv_tokens: Option<u64>,

    /// Times by batch size, for any other model, such as `{ 1 = "5ms", 8 = "19ms" }`.
    pub batch: Option<IndexMap<String, FineTime>>,

    /// What `gpuplan calibrate` notes about its fit.
    pub calibrated: Option<Calibration>,
}

/// What `calibrate` notes about its fit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Calibration {
    /// The runs that were fitted.
    pub rows: u32,
    /// On rows that were left out of the fit.
    pub error: Option<ExpectedError>,
    /// The largest work in those runs.
    pub range: Option<TestedRange>,
}

#[derive(Clone, Debug)]
pub(super) enum Form {
    /// Without `kv_tokens` the cache is worked out from the model's shape.
    Llm {
        terms: StepTerms,
        kv_tokens: Option<u64>,
    },
    Batch(BatchCost),
}

const MOST_BATCH: u32 = 1_000_000;
const MOST_KV_TOKENS: u64 = 1_000_000_000_000;

pub(super) fn bad(key: &str, cause: impl Into<String>, help: &str) -> Error {
    Error::new(cause).help(help).under(key)
}

impl TimingEntry {
    /// The hardware that `gpu`, `gpus`, `slice` and `node` describe.
    pub fn device(&self, catalog: &Catalog) -> Result<Device> {
        let gpu = match (&self.gpu, &self.node) {
            (Some(gpu), None) => catalog.gpu(gpu).map_err(|error| error.under("gpu"))?,
            (None, Some(node)) if self.gpus.is_none() && self.slice.is_none() => {
                let node = catalog.node(node).map_err(|error| error.under("node"))?;
                return Ok(Device {
                    node: node.clone(),
                    part: DevicePart::Cpu,
                });
            }
            (_, Some(_)) => {
                let help = "keep `node` for serving on its CPUs, or `gpu` for serving on GPUs";
                return Err(bad(
                    "node",
                    "`node` cannot go with `gpu`, `gpus` or `slice`",
                    help,
                ));
            }
            (None, None) => {
                return Err(Error::new("the hardware is missing")
                    .help("add `gpu = \"NAME\"`, or `node = \"NAME\"` for serving on CPUs"));
            }
        };
        let Device { node, part } = Device::of_gpus(gpu, self.gpus.unwrap_or(1))?;
        let part = match &self.slice {
            None => part,
            Some(_) if node.gpus > 1 => {
                return Err(bad(
                    "gpus",
                    "a replica cannot span MIG slices",
                    "remove `gpus`",
                ));
            }
            Some(name) => {
                let profile = gpu.require_mig().and_then(|mig| mig.profile(name));
                DevicePart::Slice(profile.map_err(|error| error.under("slice"))?)
            }
        };
        Ok(Device { node, part })
    }

    fn times(&self) -> [(&'static str, Option<FineTime>); 12] {
        [
            ("step", self.step),
            ("per_prefill_token", self.per_prefill_token),
            ("per_sequence", self.per_sequence),
            ("per_context_token", self.per_context_token),
            ("per_prefill_step", self.per_prefill_step),
            ("per_prompt", self.per_prompt),
            ("per_prefill_pair", self.per_prefill_pair),
            ("weights", self.weights),
            ("compute_per_token", self.compute_per_token),
            ("first_token", self.first_token),
            (
                "first_token_per_prompt_token",
                self.first_token_per_prompt_token,
            ),
            ("first_token_jitter", self.first_token_jitter),
        ]
    }

    fn check_cache(&self, can_be_derived: bool) -> Result<()> {
        let help =
            "give the cache size that the engine logs at start-up, as in `kv_tokens = 450000`";
        match self.kv_tokens {
            Some(1..=MOST_KV_TOKENS) => Ok(()),
            Some(tokens) => Err(bad(
                "kv_tokens",
                format!("a cache cannot hold {tokens} tokens"),
                help,
            )),
            None if can_be_derived => Ok(()),
            None => {
                Err(Error::new("`kv_tokens` is missing, and cannot be worked out here").help(help))
            }
        }
    }

    pub(super) fn llm_form(&self, is_in_catalog_on_gpu: bool) -> Result<Form> {
        let step = self.step.ok_or_else(|| {
            Error::new("the timing gives no speed").help(
                "add `step` and its other terms for an LLM, or `batch = { 1 = \"5ms\", 8 = \
                     \"19ms\" }`",
            )
        })?;
        if step < Time::NANOSECOND.into() {
            return Err(bad(
                "step",
                "a step cannot take no time",
                "give the time of a step with one short sequence",
            ));
        }
        if let Some((key, _)) = self
            .times()
            .iter()
            .find(|(_, time)| *time > Some(Time::HOUR.into()))
        {
            return Err(bad(
                key,
                format!("`{key}` is over an hour"),
                "check its unit",
            ));
        }
        let first_token_steps = self.first_token_steps.unwrap_or(0.0);
        if !(0.0..=100.0).contains(&first_token_steps) {
            return Err(bad(
                "first_token_steps",
                "`first_token_steps` is out of range",
                "give 0 to 100",
            ));
        }
        self.check_cache(is_in_catalog_on_gpu)?;
        let terms = StepTerms {
            step,
            per_sequence: self.per_sequence.unwrap_or_default(),
            per_context_token: self.per_context_token.unwrap_or_default(),
            per_prefill_token: self.per_prefill_token.unwrap_or_default(),
            per_prefill_step: self.per_prefill_step.unwrap_or_default(),
            per_prompt: self.per_prompt.unwrap_or_default(),
            per_prefill_pair: self.per_prefill_pair.unwrap_or_default(),
            weights: self.weights.unwrap_or_default(),
            compute_per_token: self.compute_per_token.unwrap_or_default(),
            first_token: self.first_token.unwrap_or_default(),
            first_token_per_prompt_token: self.first_token_per_prompt_token.unwrap_or_default(),
            first_token_jitter: self.first_token_jitter.unwrap_or_default(),
            first_token_steps,
        };
        Ok(Form::Llm {
            terms,
            kv_tokens: self.kv_tokens,
        })
    }

    pub(super) fn batch_form(&self, batch: &IndexMap<String, FineTime>) -> Result<Form> {
        let others = [
            ("kv_tokens", self.kv_tokens.is_some()),
            ("pipeline", self.pipeline.is_some()),
            ("expert_parallel", self.expert_parallel.is_some()),
            ("attention_dp", self.attention_dp.is_some()),
            ("draft_tokens", self.draft_tokens.is_some()),
            ("kv_precision", self.kv_precision.is_some()),
            ("first_token_steps", self.first_token_steps.is_some()),
        ];
        let mut llm_keys = self
            .times()
            .map(|(key, time)| (key, time.is_some()))
            .into_iter()
            .chain(others);
        if let Some((key, _)) = llm_keys.find(|(_, is_given)| *is_given) {
            return Err(bad(
                key,
                format!("`{key}` is for LLMs, and `batch` for other models"),
                "remove one of them",
            ));
        }
        let help = "give each batch size once, with its time, as in `batch = { 1 = \"5ms\", 8 = \"19ms\" }`";
        let mut points: Vec<(u32, Time)> = Vec::new();
        for (key, time) in batch {
            let is_new = |size: &u32| {
                (1..=MOST_BATCH).contains(size) && points.iter().all(|(seen, _)| seen != size)
            };
            let Some(size) = key.parse().ok().filter(is_new) else {
                return Err(bad(
                    key,
                    format!("`{key}` is not a new batch size from 1 to 1,000,000"),
                    help,
                )
                .under("batch"));
            };
            if *time == FineTime::ZERO {
                return Err(bad(key, "a batch cannot take no time", help).under("batch"));
            }
            points.push((size, time.ceil()));
        }
        if points.is_empty() {
            return Err(bad("batch", "`batch` is empty", help));
        }
        Ok(Form::Batch(BatchCost::from_points(&points)))
    }
}
