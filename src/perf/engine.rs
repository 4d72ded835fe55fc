//! What is served, and in which number format.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::layout::Layout;
use super::shape::StepShape;
use super::speculation::Speculation;
use crate::catalog::Model;
use crate::diagnostic::{Error, Result, suggest};
use crate::units::Exact;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Precision {
    #[default]
    Bf16,
    Fp16,
    Fp8,
    Fp4,
    Int8,
    Int4,
}

impl Precision {
    const ALL: [Self; 6] = [
        Self::Bf16,
        Self::Fp16,
        Self::Fp8,
        Self::Fp4,
        Self::Int8,
        Self::Int4,
    ];

    /// For one value. INT4 adds a scale and a zero point to each group of 128, and NVFP4 a byte to
    /// each of 16.
    pub fn bytes(self) -> f64 {
        match self {
            Self::Bf16 | Self::Fp16 => 2.0,
            Self::Fp8 | Self::Int8 => 1.0,
            Self::Fp4 => 0.5 + 1.0 / 16.0,
            Self::Int4 => 0.5 + 2.5 / 128.0,
        }
    }

    /// The two 16-bit formats run at one speed, so a timing of either holds for both.
    pub(super) fn runs_like(self, other: Self) -> bool {
        self == other || (self.bytes() == 2.0 && other.bytes() == 2.0)
    }

    /// The format that a checkpoint's name gives away, as in `Llama-3.3-70B-Instruct-FP8`.
    pub fn in_name(name: &str) -> Option<Self> {
        name.to_lowercase()
            .split(['-', '_', '.', '/'])
            .rev()
            .find_map(|word| match word {
                "fp8" => Some(Self::Fp8),
                "fp4" | "nvfp4" | "mxfp4" => Some(Self::Fp4),
                "int8" | "w8a8" | "w8a16" => Some(Self::Int8),
                "int4" | "w4a16" | "awq" | "gptq" | "4bit" => Some(Self::Int4),
                _ => None,
            })
    }

    fn name(self) -> &'static str {
        match self {
            Self::Bf16 => "bf16",
            Self::Fp16 => "fp16",
            Self::Fp8 => "fp8",
            Self::Fp4 => "fp4",
            Self::Int8 => "int8",
            Self::Int4 => "int4",
        }
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Precision {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::ALL
            .into_iter()
            .find(|precision| text.eq_ignore_ascii_case(precision.name()))
            .ok_or_else(|| {
                Error::new(format!("unknown precision `{text}`"))
                    .help(suggest(text, Self::ALL.map(Self::name)))
            })
    }
}

/// A setting that is left out takes the value of a timing that names one; failing that, precisions are 16 bits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Engine {
    pub model: String,
    pub precision: Option<Precision>,
    pub kv_precision: Option<Precision>,
    /// The serving software. It chooses among timings, and how requests are admitted.
    pub engine: Option<String>,
    /// Of each GPU's memory, what the engine claims.
    pub memory_share: Option<Exact>,
    pub adapters: Option<Adapters>,
    pub layout: Layout,
    pub speculation: Option<Speculation>,
}

/// Low-rank adapters (LoRA) that every replica keeps in GPU memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Adapters {
    /// How many.
    pub count: u32,
    /// The rank of each.
    pub rank: u32,
}

/// How an engine takes requests in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Admission {
    /// Prompts share steps with decoding, and start once they fit.
    #[default]
    Mixed,
    /// Prompts have steps of their own, which decoding waits for.
    PromptsFirst,
    /// A request starts once its whole answer fits, so none is ever evicted.
    Reserved,
}

impl Admission {
    pub(super) const BY_ENGINE: [(&str, Self); 3] = [
        ("vllm", Self::Mixed),
        ("sglang", Self::PromptsFirst),
        ("trtllm", Self::Reserved),
    ];

    /// None for an engine whose rules are not known.
    pub fn of(engine: &str) -> Option<Self> {
        let mut known = Self::BY_ENGINE.into_iter();
        known
            .find(|(name, _)| engine.eq_ignore_ascii_case(name))
            .map(|(_, rule)| rule)
    }
}

impl Engine {
    pub fn draft_tokens(&self) -> u32 {
        self.speculation
            .map_or(0, |speculation| speculation.draft_tokens)
    }

    /// Refuses a layout that means nothing for the model.
    pub(super) fn check_layout(&self, model: &Model) -> Result<()> {
        let refuse = |key, cause: String| {
            Err(Error::new(cause)
                .help(format!("lower or remove `{key}`"))
                .under(key))
        };
        let experts = model.experts.map_or(0, |experts| experts.count);
        for (key, count) in self.layout.keys() {
            match key {
                "pipeline" if count > model.layers => {
                    return refuse(
                        key,
                        format!("{} has only {} layers", model.name, model.layers),
                    );
                }
                "pipeline" => {}
                _ if experts == 0 => {
                    return refuse(
                        key,
                        format!("{} has no experts, so `{key}` does not apply", model.name),
                    );
                }
                "expert_parallel" if count > experts => {
                    return refuse(key, format!("{} has only {experts} experts", model.name));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// What the settings alone say of a step.
    pub(super) fn shape(&self, model: Option<&Model>) -> StepShape {
        StepShape {
            lanes: self.layout.lanes(),
            verified_tokens: self
                .speculation
                .map_or(1, |speculation| speculation.verified_tokens.into()),
            tokens_per_step: self
                .speculation
                .map_or(1.0, |speculation| speculation.tokens(model)),
            ..StepShape::default()
        }
    }

    pub(super) fn completed_by(&self, timed: &Self) -> Self {
        Self {
            precision: self.precision.or(timed.precision),
            kv_precision: self.kv_precision.or(timed.kv_precision),
            engine: self.engine.clone().or_else(|| timed.engine.clone()),
            ..self.clone()
        }
    }
}
