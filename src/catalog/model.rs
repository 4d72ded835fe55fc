//! The shape of a language model, and the sizes that follow from it.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::attention::{Attention, Compressed, Latent, Linear, Sparse, Window};
use crate::diagnostic::{Error, Result, optional, required, within};

/// A decoder-only transformer.
#[derive(Clone, Debug, Serialize, derive_more::Deref)]
pub(crate) struct Model {
    pub name: String,
    #[deref]
    #[serde(flatten)]
    pub attention: Attention,
    /// The most tokens in a request, prompt and answer together.
    pub context: Option<u32>,
    /// The width of the feed-forward network, or of each expert.
    pub ffn: u32,
    /// A gated network has three matrices, and a plain one two.
    pub gated: bool,
    pub vocab: u32,
    pub tied_embeddings: bool,
    pub experts: Option<Experts>,
    pub four_bit: Option<FourBit>,
    pub fp8_blocks: bool,
    pub drafts: Option<Drafts>,
    pub source: Option<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Experts {
    /// Routed experts in a layer.
    pub count: u32,
    /// How many each token is routed to.
    pub active: u32,
    /// The summed width of the experts that every token uses.
    #[serde(default)]
    pub shared_ffn: u32,
    /// Layers that have one plain network, of width `dense_ffn`, in place of experts.
    #[serde(default)]
    pub dense_layers: u32,
    /// The width of the network in those layers.
    #[serde(default)]
    pub dense_ffn: u32,
}

/// How the published four-bit checkpoint of a mixture of experts is stored.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FourBit {
    /// For each weight of a routed expert, with its share of the scales.
    pub expert_bits: f64,
    /// For each other weight of a layer: 8 or 16.
    pub other_bits: u32,
}

/// How often speculation's drafts are accepted.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Drafts {
    /// The chance of a step's first draft.
    pub first: f64,
    /// The chance of each later one, once the one before was accepted.
    pub later: f64,
}

impl Model {
    fn ffn_parameters(&self, layers: u32, width: u32) -> f64 {
        let matrices = if self.gated { 3.0 } else { 2.0 };
        matrices * f64::from(layers) * f64::from(self.hidden) * f64::from(width)
    }

    /// Layer weights that every token passes through.
    pub fn shared_parameters(&self) -> f64 {
        let attention = self.attention.parameters();
        let Some(experts) = self.experts else {
            return attention + self.ffn_parameters(self.layers, self.ffn);
        };
        let sparse_layers = self.layers - experts.dense_layers;
        let routers = f64::from(sparse_layers) * f64::from(self.hidden) * f64::from(experts.count);
        let dense = self.ffn_parameters(experts.dense_layers, experts.dense_ffn);
        attention + routers + dense + self.ffn_parameters(sparse_layers, experts.shared_ffn)
    }

    /// The weights of all routed experts.
    pub fn expert_parameters(&self) -> f64 {
        self.experts.map_or(0.0, |experts| {
            f64::from(experts.count)
                * self.ffn_parameters(self.layers - experts.dense_layers, self.ffn)
        })
    }

    pub fn expert_layers(&self) -> u32 {
        self.experts
            .map_or(0, |experts| self.layers - experts.dense_layers)
    }

    /// The share of the routed experts that one token uses.
    pub fn active_share(&self) -> f64 {
        self.experts.map_or(1.0, |experts| {
            f64::from(experts.active) / f64::from(experts.count)
        })
    }

    /// The output matrix, which is as large as the input embedding.
    pub fn head_parameters(&self) -> f64 {
        f64::from(self.vocab) * f64::from(self.hidden)
    }

    pub fn embedding_parameters(&self) -> f64 {
        self.head_parameters() * if self.tied_embeddings { 1.0 } else { 2.0 }
    }

    pub fn parameters(&self) -> f64 {
        self.shared_parameters() + self.expert_parameters() + self.embedding_parameters()
    }

    pub fn active_parameters(&self) -> f64 {
        self.parameters() - self.expert_parameters() * (1.0 - self.active_share())
    }

    /// Of a low-rank adapter on every matrix but the routed experts', for each unit of its rank.
    pub fn adapter_parameters(&self) -> f64 {
        let [hidden, head_dim] = [self.hidden, self.head_dim].map(f64::from);
        let attention = 4.0 * hidden + 2.0 * f64::from(self.heads + self.kv_heads) * head_dim;
        let width = self.experts.map_or(self.ffn, |experts| experts.shared_ffn);
        let matrices = if self.gated { 3.0 } else { 2.0 };
        f64::from(self.layers) * (attention + matrices * (hidden + f64::from(width)))
    }
}

/// A `[models.NAME]` table.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Model")]
pub(crate) struct ModelEntry {
    /// Another model, which gives the keys that are left out.
    pub(super) like: Option<String>,
    /// A Hugging Face `config.json`, which gives the keys that are left out.
    pub config: Option<PathBuf>,
    /// Transformer layers.
    pub(super) layers: Option<u32>,
    /// The width of the hidden state.
    pub(super) hidden: Option<u32>,
    /// Attention heads.
    pub(super) heads: Option<u32>,
    /// By default `heads`.
    pub(super) kv_heads: Option<u32>,
    /// By default `hidden / heads`.
    pub(super) head_dim: Option<u32>,
    /// The width of the feed-forward network, or of one expert.
    pub(super) ffn: Option<u32>,
    /// Three feed-forward matrices, not two. By default true.
    pub(super) gated: Option<bool>,
    /// Tokens in the vocabulary.
    pub(super) vocab: Option<u32>,
    /// The output matrix is the input embedding.
    pub(super) tied_embeddings: Option<bool>,
    /// For a mixture of experts.
    pub(super) experts: Option<Experts>,
    /// For a mixture of experts that is published in four bits.
    pub(super) four_bit: Option<FourBit>,
    /// Its FP8 checkpoint has a scale for each block of weights. By default true for a mixture of experts.
    pub(super) fp8_blocks: Option<bool>,
    /// For speculation. By default those of the weakest drafter that was measured.
    pub(super) drafts: Option<Drafts>,
    /// For multi-head latent attention.
    pub(super) latent: Option<Latent>,
    /// For a sliding window or chunked attention.
    pub(super) window: Option<Window>,
    /// For linear attention in some layers.
    pub(super) linear: Option<Linear>,
    /// For attention to the entries that an index picks.
    pub(super) sparse: Option<Sparse>,
    /// For a cache with one entry to several tokens.
    pub(super) compressed: Option<Compressed>,
    /// Attention has a gate on its output. By default false.
    pub(super) gated_attention: Option<bool>,
    /// The most tokens in a request, prompt and answer together. By default no limit.
    pub(super) context: Option<u32>,
    /// Where the figures come from.
    pub(super) source: Option<String>,
}

impl ModelEntry {
    pub fn from_config(path: &Path) -> Self {
        Self {
            config: Some(path.to_owned()),
            ..Self::default()
        }
    }

    pub(super) fn inherit(&mut self, base: &Self) {
        inherit!(self from base: layers, hidden, heads, kv_heads, head_dim, ffn, gated, vocab, tied_embeddings);
        inherit!(self from base: experts, latent, window, linear, sparse, compressed, gated_attention, context);
        inherit!(self from base: four_bit, fp8_blocks, drafts);
    }

    fn check_four_bit(&self, format: FourBit) -> Result<()> {
        if self.experts.is_none() {
            return Err(
                Error::new("`four_bit` applies only to a mixture of experts").help("remove it"),
            );
        }
        within("expert_bits", format.expert_bits, 4.0..=8.0)?;
        match format.other_bits {
            8 | 16 => Ok(()),
            bits => Err(Error::new(format!("`other_bits` cannot be {bits}"))
                .help("give 8 or 16")
                .under("other_bits")),
        }
    }

    pub(super) fn build(&self, name: &str) -> Result<Model> {
        let size =
            |value, key, example, most| within(key, required(key, value, example)?, 1..=most);
        let layers = size(self.layers, "layers", "32", 10_000)?;
        let hidden = size(self.hidden, "hidden", "4096", 1_000_000)?;
        let heads = size(self.heads, "heads", "32", 10_000)?;
        let kv_heads = optional("kv_heads", self.kv_heads, 1..=heads)?.unwrap_or(heads);
        if !heads.is_multiple_of(kv_heads) {
            return Err(Error::new(format!(
                "{heads} heads cannot share {kv_heads} KV heads evenly"
            ))
            .help(
                "copy `num_attention_heads` and `num_key_value_heads` from the model's config.json",
            )
            .under("kv_heads"));
        }
        if let Some(experts) = self.experts {
            within("count", experts.count, 2..=4096)
                .and_then(|count| within("active", experts.active, 1..=count))
                .and_then(|_| within("shared_ffn", experts.shared_ffn, 0..=10_000_000))
                .and_then(|_| within("dense_layers", experts.dense_layers, 0..=layers - 1))
                .and_then(|dense| within("dense_ffn", experts.dense_ffn, dense.min(1)..=10_000_000))
                .map_err(|error| error.under("experts"))?;
        }
        if let Some(format) = self.four_bit {
            self.check_four_bit(format)
                .map_err(|error| error.under("four_bit"))?;
        }
        if let Some(drafts) = self.drafts {
            within("first", drafts.first, 0.0..=1.0)
                .and_then(|_| within("later", drafts.later, 0.0..=1.0))
                .map_err(|error| error.under("drafts"))?;
        }
        let attention = Attention {
            layers,
            hidden,
            heads,
            kv_heads: if self.latent.is_some() { 1 } else { kv_heads },
            head_dim: optional("head_dim", self.head_dim, 1..=100_000)?
                .unwrap_or(hidden.div_ceil(heads)),
            gated_attention: self.gated_attention.unwrap_or(false),
            latent: self.latent,
            window: self.window,
            linear: self.linear,
            sparse: self.sparse,
            compressed: self.compressed,
        };
        attention.check()?;
        Ok(Model {
            name: name.to_owned(),
            attention,
            context: optional("context", self.context, 2..=u32::MAX)?,
            ffn: size(self.ffn, "ffn", "14336", 10_000_000)?,
            gated: self.gated.unwrap_or(true),
            vocab: size(self.vocab, "vocab", "128256", 100_000_000)?,
            tied_embeddings: self.tied_embeddings.unwrap_or(false),
            experts: self.experts,
            four_bit: self.four_bit,
            fp8_blocks: self.fp8_blocks.unwrap_or(self.experts.is_some()),
            drafts: self.drafts,
            source: self.source.clone(),
        })
    }
}
