//! The shape of a language model, and the sizes that follow from it.

use serde::{Deserialize, Serialize};

use super::check::{optional, required, within};
use crate::diagnostic::{Error, Result};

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
    pub source: Option<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Experts {
    pub count: u32,
    /// How many each token is routed to.
    pub active: u32,
    /// The summed width of the experts that every token uses.
    #[serde(default)]
    pub shared_ffn: u32,
}

impl Model {
    fn ffn_parameters(&self, width: u32) -> f64 {
        let matrices = if self.gated { 3.0 } else { 2.0 };
        matrices * f64::from(self.layers) * f64::from(self.hidden) * f64::from(width)
    }

    /// Layer weights that every token passes through.
    pub fn shared_parameters(&self) -> f64 {
        let projections = 2.0 * f64::from(self.heads + self.kv_heads) * f64::from(self.head_dim);
        let router = self.experts.map_or(0, |experts| experts.count);
        let width = self.experts.map_or(self.ffn, |experts| experts.shared_ffn);
        f64::from(self.layers) * f64::from(self.hidden) * (projections + f64::from(router)) + self.ffn_parameters(width)
    }

    /// The weights of all routed experts.
    pub fn expert_parameters(&self) -> f64 {
        self.experts.map_or(0.0, |experts| f64::from(experts.count) * self.ffn_parameters(self.ffn))
    }

    /// The share of the routed experts that one token uses.
    pub fn active_share(&self) -> f64 {
        self.experts.map_or(1.0, |experts| f64::from(experts.active) / f64::from(experts.count))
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
        2.0 * f64::from(self.layers) * f64::from(self.kv_heads) * f64::from(self.head_dim)
    }
}

/// A `[models.NAME]` table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ModelEntry {
    pub(super) like: Option<String>,
    pub(super) layers: Option<u32>,
    pub(super) hidden: Option<u32>,
    pub(super) heads: Option<u32>,
    pub(super) kv_heads: Option<u32>,
    pub(super) head_dim: Option<u32>,
    pub(super) ffn: Option<u32>,
    pub(super) gated: Option<bool>,
    pub(super) vocab: Option<u32>,
    pub(super) tied_embeddings: Option<bool>,
    pub(super) experts: Option<Experts>,
    pub(super) source: Option<String>,
}

impl ModelEntry {
    pub(super) fn inherit(&mut self, base: &Self) {
        inherit!(self from base: layers, hidden, heads, kv_heads, head_dim, ffn, gated, vocab, tied_embeddings, experts);
    }

    pub(super) fn build(&self, name: &str) -> Result<Model> {
        let size = |value, key, example, most| within(required(value, key, example)?, key, 1..=most);
        let layers = size(self.layers, "layers", "32", 10_000)?;
        let hidden = size(self.hidden, "hidden", "4096", 1_000_000)?;
        let heads = size(self.heads, "heads", "32", 10_000)?;
        let kv_heads = optional(self.kv_heads, "kv_heads", 1..=heads)?.unwrap_or(heads);
        if !heads.is_multiple_of(kv_heads) {
            return Err(Error::new(format!("{heads} heads cannot share {kv_heads} KV heads evenly"))
                .help("copy `num_attention_heads` and `num_key_value_heads` from the model's config.json")
                .under("kv_heads"));
        }
        if let Some(experts) = self.experts {
            within(experts.count, "count", 2..=4096)
                .and_then(|count| within(experts.active, "active", 1..=count))
                .and_then(|_| within(experts.shared_ffn, "shared_ffn", 0..=10_000_000))
                .map_err(|error| error.under("experts"))?;
        }
        Ok(Model {
            name: name.to_owned(),
            layers,
            hidden,
            heads,
            kv_heads,
            head_dim: optional(self.head_dim, "head_dim", 1..=100_000)?.unwrap_or(hidden.div_ceil(heads)),
            ffn: size(self.ffn, "ffn", "14336", 10_000_000)?,
            gated: self.gated.unwrap_or(true),
            vocab: size(self.vocab, "vocab", "128256", 100_000_000)?,
            tied_embeddings: self.tied_embeddings.unwrap_or(false),
            experts: self.experts,
            source: self.source.clone(),
        })
    }
}
