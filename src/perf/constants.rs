//! The constants of the datasheet model: one value of each, and factors on some of them for an
//! engine or a generation of GPUs. None belongs to a model or to a single GPU.

use std::ops::Index;
use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::provenance::ExpectedError;
use crate::diagnostic::{Error, Result, TomlFile, from_toml, required, suggest, within};

/// Each has its key, the value that physics or microbenchmarks suggest, and how far its logarithm
/// may be expected to lie from that.
macro_rules! constants {
    ($($variant:ident $key:literal $prior:literal $spread:literal;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Constant { $($variant),+ }

        const PRIORS: &[(&str, f64, f64)] = &[$(($key, $prior, $spread)),+];
    };
}

constants! {
    // Shares of the datasheet's bandwidth.
    ReadWeights "read_weights" 0.8 0.1;
    ReadExperts "read_experts" 0.75 0.2;
    Cache16 "cache_16" 0.85 0.15;
    Cache8 "cache_8" 0.5 0.3;
    CacheLatent "cache_latent" 0.6 0.3;
    // Shares of its arithmetic.
    Matmul16 "matmul_16" 0.65 0.15;
    Matmul8 "matmul_8" 0.55 0.2;
    Matmul4 "matmul_4" 0.45 0.3;
    AttentionPrefill "attention_prefill" 0.5 0.3;
    AttentionDecode "attention_decode" 0.5 0.4;
    // Of those, what grouped matmuls reach, and kernels that must widen their weights.
    ExpertMatmul "expert_matmul" 0.7 0.3;
    WidenedRead "widened_read" 0.7 0.3;
    WidenedMatmul "widened_matmul" 0.7 0.3;
    // And FP8 kernels with a scale for each block of weights.
    BlockMatmul "block_matmul" 0.85 0.2;
    // The width of an expert's shard at which kernels reach half of their speed.
    NarrowRead "narrow_read" 30.0 1.0;
    NarrowMatmul "narrow_matmul" 200.0 0.7;
    // How often a layer's small kernels move a token's state, and each copy that is routed.
    PassesLayer "passes_layer" 8.0 0.6;
    PassesRouted "passes_routed" 3.0 0.6;
    // The variance of an expert's popularity, whose mean is 1.
    Skew "skew" 0.3 0.8;
    // Shares of the links' rates.
    LinkDirect "link_direct" 0.6 0.3;
    LinkPcie "link_pcie" 0.5 0.4;
    LinkNetwork "link_network" 0.6 0.3;
    // Seconds for one exchange between two GPUs, and to send tokens to experts and back.
    LatencyDirect "latency_direct" 7e-06 0.4;
    LatencyPcie "latency_pcie" 1.5e-05 0.5;
    LatencyNetwork "latency_network" 4e-05 0.5;
    LatencyDispatch "latency_dispatch" 3e-05 0.5;
    // Seconds of small kernels in a layer, and on top in a layer of each kind.
    LayerPlain "layer_plain" 2.5e-05 0.4;
    LayerQuantized "layer_quantized" 5e-06 0.8;
    LayerBlocks "layer_blocks" 1.5e-05 0.8;
    LayerExperts "layer_experts" 2e-05 0.6;
    LayerLatent "layer_latent" 2.5e-05 0.6;
    LayerLinear "layer_linear" 2e-05 0.6;
    // Seconds that the host takes to launch them one by one.
    LaunchPlain "launch_plain" 0.0004 0.5;
    LaunchExperts "launch_experts" 0.0004 0.6;
    LaunchAttention "launch_attention" 0.0004 0.6;
    // Seconds of the host for a step, a sequence, a prompt and a draft.
    Step "step" 0.0005 0.5;
    Sequence "sequence" 1.5e-05 0.5;
    Prompt "prompt" 0.00015 0.8;
    Draft "draft" 0.0003 0.7;
    // As in a timing.
    FirstTokenFixed "first_token_fixed" 0.004 0.7;
    FirstTokenPerPromptToken "first_token_per_prompt_token" 2e-06 0.6;
    FirstTokenJitter "first_token_jitter" 0.003 0.5;
    FirstTokenSteps "first_token_steps" 0.5 0.6;
    // How long TensorRT-LLM holds prompts back under attention data parallelism.
    GatheringSteps "gathering_steps" 50.0 0.5;
}

/// The table that holds values. The others hold factors.
const USUAL: &str = "usual";
/// An engine that is not named is taken to be this one.
const DEFAULT_ENGINE: &str = "vllm";

/// The constants of one engine on one GPU.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Values([f64; PRIORS.len()]);

impl Index<Constant> for Values {
    type Output = f64;

    fn index(&self, constant: Constant) -> &f64 {
        &self.0[constant as usize]
    }
}

impl Values {
    pub const ONES: Self = Self([1.0; PRIORS.len()]);

    /// Multiplies the constants that `number` bears on.
    pub fn multiply(&mut self, number: &Number, by: f64) {
        for place in &number.places {
            self.0[*place] *= by;
        }
    }
}

/// One number of the file.
#[derive(Clone, Debug)]
pub(crate) struct Number {
    pub table: String,
    pub key: String,
    pub value: f64,
    pub prior: f64,
    pub spread: f64,
    /// A key such as `layer` stands for every constant that begins with it.
    places: Vec<usize>,
}

impl Number {
    fn new(table: &str, key: &str, value: f64) -> Result<Self> {
        let is_meant =
            |name: &str| name == key || (table != USUAL && name.starts_with(&format!("{key}_")));
        let places: Vec<usize> = (0..PRIORS.len())
            .filter(|place| is_meant(PRIORS[*place].0))
            .collect();
        let Some(&first) = places.first() else {
            let nearest = suggest(key, PRIORS.iter().map(|(name, ..)| *name));
            return Err(Error::new(format!("unknown constant `{key}`"))
                .help(nearest)
                .under(key));
        };
        let (_, prior, spread) = PRIORS[first];
        Ok(Self {
            table: table.to_owned(),
            key: key.to_owned(),
            value: within(key, value, 1e-9..=1e6)?,
            prior: if table == USUAL { prior } else { 1.0 },
            spread,
            places,
        })
    }

    pub fn with_value(&self, value: f64) -> Self {
        Self {
            value,
            ..self.clone()
        }
    }

    /// A table is named after an engine, a generation, or both, as in "sglang on blackwell".
    pub fn applies(&self, engine: Option<&str>, generation: Option<&str>) -> bool {
        let is_ours = |word: &str| {
            word.eq_ignore_ascii_case(engine.unwrap_or(DEFAULT_ENGINE)) || Some(word) == generation
        };
        self.table == USUAL || self.table.split(" on ").all(is_ours)
    }
}

/// The errors in time per token on one kind of case, each on runs that the fit did not see.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LeftOut {
    pub runs: usize,
    pub models: Vec<String>,
    pub generations: Vec<String>,
    pub new_gpu: ExpectedError,
    pub new_model: ExpectedError,
    pub new_generation: ExpectedError,
}

#[derive(Clone, Debug)]
pub(crate) struct Constants {
    pub numbers: Vec<Number>,
    /// By kind of case.
    pub errors: IndexMap<String, LeftOut>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Tables {
    constants: IndexMap<String, IndexMap<String, f64>>,
    #[serde(default)]
    errors: IndexMap<String, LeftOut>,
}

impl Constants {
    pub fn builtin() -> &'static Self {
        static BUILTIN: LazyLock<Constants> = LazyLock::new(|| {
            let file = TomlFile::new("constants.toml", include_str!("data/constants.toml"));
            Constants::read(&file).expect("the embedded constants are valid")
        });
        &BUILTIN
    }

    pub fn read(file: &TomlFile) -> Result<Self> {
        let tables = from_toml(file.table()?).and_then(Self::from_tables);
        tables.map_err(|error| file.locate(error))
    }

    fn from_tables(Tables { constants, errors }: Tables) -> Result<Self> {
        for (key, prior, _) in PRIORS {
            let value = constants.get(USUAL).and_then(|usual| usual.get(*key));
            required(key, value, &prior.to_string())
                .map_err(|error| error.under(USUAL).under("constants"))?;
        }
        let mut numbers = Vec::new();
        for (table, values) in &constants {
            for (key, value) in values {
                let number = Number::new(table, key, *value);
                numbers.push(number.map_err(|error| error.under(table).under("constants"))?);
            }
        }
        Ok(Self { numbers, errors })
    }

    pub(super) fn values(&self, engine: Option<&str>, generation: Option<&str>) -> Values {
        let mut values = Values::ONES;
        for number in self
            .numbers
            .iter()
            .filter(|number| number.applies(engine, generation))
        {
            values.multiply(number, number.value);
        }
        values
    }
}
