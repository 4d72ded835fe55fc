//! The shape of a language model, and the sizes that follow from it.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Error, Result, optional, required, within};

/// A decoder-only transformer.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Model {
    pub name: String,
    pub layers: u32,
    pub hidden: u32,
    pub heads: u32,
    pub kv_heads: u32,
    pub head_dim: u32,
    /// The width of the feed-forward network, or of each expert.
    pub ffn: u32,
    /// A gated network has three matrices, and a plain one two.
    pub gated: bool,
    pub vocab: u32,
    pub tied_embeddings: bool,
    pub experts: Option<Experts>,
    pub latent: Option<Latent>,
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

/// Multi-head latent attention: all heads share one short cached vector.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Latent {
    /// The length of the cached vector.
    pub kv_rank: u32,
    /// The length that queries are compressed to.
    pub q_rank: Option<u32>,
    /// The part of a key that carries its position.
    pub rope_dim: u32,
}

impl Model {
    fn ffn_parameters(&self, layers: u32, width: u32) -> f64 {
        let matrices = if self.gated { 3.0 } else { 2.0 };
        matrices * f64::from(layers) * f64::from(self.hidden) * f64::from(width)
    }

    /// In one layer.
    fn attention_parameters(&self) -> f64 {
        let [hidden, heads, kv_heads, head_dim] =
            [self.hidden, self.heads, self.kv_heads, self.head_dim].map(f64::from);
        let Some(latent) = self.latent else {
            return 2.0 * hidden * (heads + kv_heads) * head_dim;
        };
        let [kv_rank, rope_dim] = [latent.kv_rank, latent.rope_dim].map(f64::from);
        let query_width = heads * (head_dim + rope_dim);
        let queries = latent.q_rank.map_or(hidden * query_width, |rank| {
            f64::from(rank) * (hidden + query_width)
        });
        queries + hidden * (kv_rank + rope_dim) + (2.0 * kv_rank + hidden) * heads * head_dim
    }

    /// Layer weights that every token passes through.
    pub fn shared_parameters(&self) -> f64 {
        let attention = f64::from(self.layers) * self.attention_parameters();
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

    /// Keys and values that one token adds to the cache.
    pub fn kv_values_per_token(&self) -> f64 {
        let plain = 2.0 * f64::from(self.kv_heads) * f64::from(self.head_dim);
        f64::from(self.layers)
            * self.latent.map_or(plain, |latent| {
                f64::from(latent.kv_rank) + f64::from(latent.rope_dim)
            })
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
    /// For multi-head latent attention.
    pub(super) latent: Option<Latent>,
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
        inherit!(self from base: experts, latent);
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
        if let Some(latent) = self.latent {
            within("kv_rank", latent.kv_rank, 1..=1_000_000)
                .map_err(|error| error.under("latent"))?;
        }
        Ok(Model {
            name: name.to_owned(),
            layers,
            hidden,
            heads,
            kv_heads: if self.latent.is_some() { 1 } else { kv_heads },
            head_dim: optional("head_dim", self.head_dim, 1..=100_000)?
                .unwrap_or(hidden.div_ceil(heads)),
            ffn: size(self.ffn, "ffn", "14336", 10_000_000)?,
            gated: self.gated.unwrap_or(true),
            vocab: size(self.vocab, "vocab", "128256", 100_000_000)?,
            tied_embeddings: self.tied_embeddings.unwrap_or(false),
            experts: self.experts,
            latent: self.latent,
            source: self.source.clone(),
        })
    }
}
