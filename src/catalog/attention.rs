//! The kinds of attention, and what each keeps in the cache and does for a token.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Error, Result, optional, within};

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
    /// The length of a head's value. By default `head_dim`.
    pub value_dim: Option<u32>,
}

/// Layers that keep only the latest tokens: a sliding window, or chunked attention.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Window {
    /// The most tokens that such a layer keeps.
    pub tokens: u32,
    /// How many layers are such.
    pub layers: u32,
}

/// Layers that keep a state of fixed size in place of keys and values.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Linear {
    /// How many layers are such.
    pub layers: u32,
    /// Heads of keys and queries.
    pub key_heads: u32,
    /// Heads of values, each with a state of `head_dim` squared.
    pub value_heads: u32,
    /// The length of a key or a value.
    pub head_dim: u32,
}

/// An index scans the whole context, and attention reads only the entries that it picks.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Sparse {
    /// How many entries are picked.
    pub picked: u32,
    /// The heads of the index.
    pub index_heads: u32,
    /// The length of an index entry.
    pub index_dim: u32,
}

/// Beside its window, a layer keeps one entry of `head_dim` values for every so many tokens.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Compressed {
    /// Layers whose entries `sparse` picks from.
    pub fine_layers: u32,
    /// Tokens to an entry in those.
    pub fine_ratio: u32,
    /// Layers that read all their entries.
    pub coarse_layers: u32,
    /// Tokens to an entry in those.
    pub coarse_ratio: u32,
    /// The length that queries are compressed to.
    pub q_rank: u32,
    /// The length that each group of heads' output is compressed to.
    pub o_rank: u32,
    /// How many such groups there are.
    pub o_groups: u32,
}

/// The bytes that a sequence keeps, over all layers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct CacheBytes {
    pub per_token: f64,
    /// On top, for each token within the window.
    pub per_window_token: f64,
    pub state: f64,
}

/// What attending to one earlier token takes, over all layers.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Look {
    pub bytes: f64,
    pub decode_flops: f64,
    pub prefill_flops: f64,
}

impl Look {
    fn times(self, factor: f64) -> Self {
        Self {
            bytes: self.bytes * factor,
            decode_flops: self.decode_flops * factor,
            prefill_flops: self.prefill_flops * factor,
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            bytes: self.bytes + other.bytes,
            decode_flops: self.decode_flops + other.decode_flops,
            prefill_flops: self.prefill_flops + other.prefill_flops,
        }
    }
}

/// A linear layer's state is kept in 32 bits.
const STATE_BYTES: f64 = 4.0;
/// It also keeps three tokens' inputs, in 16 bits, for its convolution.
const CONVOLUTION_BYTES: f64 = 3.0 * 2.0;
const INDEX_SCALE_BYTES: f64 = 4.0;

impl Linear {
    fn widths(self) -> (f64, f64) {
        let head_dim = f64::from(self.head_dim);
        (
            f64::from(self.key_heads) * head_dim,
            f64::from(self.value_heads) * head_dim,
        )
    }

    fn state_bytes(self) -> f64 {
        let (keys, values) = self.widths();
        let state = values * f64::from(self.head_dim) * STATE_BYTES;
        f64::from(self.layers) * (state + (2.0 * keys + values) * CONVOLUTION_BYTES)
    }

    /// Queries, keys, values, a gate and the output.
    fn parameters(self, hidden: f64) -> f64 {
        let (keys, values) = self.widths();
        f64::from(self.layers) * hidden * (2.0 * keys + 3.0 * values)
    }
}

/// All of a model's attention layers.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Attention {
    pub layers: u32,
    pub hidden: u32,
    pub heads: u32,
    pub kv_heads: u32,
    pub head_dim: u32,
    /// A gate on the output doubles the query matrix.
    pub gated_attention: bool,
    pub latent: Option<Latent>,
    pub window: Option<Window>,
    pub linear: Option<Linear>,
    pub sparse: Option<Sparse>,
    pub compressed: Option<Compressed>,
}

impl Attention {
    /// Those that keep keys and values.
    fn attention_layers(&self) -> u32 {
        self.layers - self.linear.map_or(0, |linear| linear.layers)
    }

    fn window_layers(&self) -> u32 {
        self.window.map_or(0, |window| window.layers)
    }

    /// The tokens that the second of `looks` covers.
    pub fn near_tokens(&self) -> Option<u32> {
        let picked = self.sparse.map(|sparse| sparse.picked);
        self.window.map(|window| window.tokens).or(picked)
    }

    /// Over all layers.
    pub(super) fn parameters(&self) -> f64 {
        let hidden = f64::from(self.hidden);
        let linear = self.linear.map_or(0.0, |linear| linear.parameters(hidden));
        // Each entry is a gated sum, and a fine one overlaps its neighbour.
        let compressors = self.compressed.map_or(0.0, |compressed| {
            let matrices = 4 * compressed.fine_layers + 2 * compressed.coarse_layers;
            f64::from(matrices) * hidden * f64::from(self.head_dim)
        });
        let layers = f64::from(self.attention_layers());
        layers * self.layer_parameters() + linear + compressors + self.index_parameters()
    }

    fn layer_parameters(&self) -> f64 {
        let [hidden, heads, kv_heads, head_dim] =
            [self.hidden, self.heads, self.kv_heads, self.head_dim].map(f64::from);
        if let Some(compressed) = self.compressed {
            let [q_rank, o_rank, groups] =
                [compressed.q_rank, compressed.o_rank, compressed.o_groups].map(f64::from);
            let outer = hidden * (q_rank + head_dim + groups * o_rank);
            return outer + heads * head_dim * (q_rank + o_rank);
        }
        let Some(latent) = self.latent else {
            let gate = if self.gated_attention { heads } else { 0.0 };
            return hidden * (2.0 * (heads + kv_heads) + gate) * head_dim;
        };
        let [kv_rank, rope_dim] = [latent.kv_rank, latent.rope_dim].map(f64::from);
        let value_dim = latent.value_dim.map_or(head_dim, f64::from);
        let query_width = heads * (head_dim + rope_dim);
        let queries = latent.q_rank.map_or(hidden * query_width, |rank| {
            f64::from(rank) * (hidden + query_width)
        });
        let keys_and_values =
            hidden * (kv_rank + rope_dim) + kv_rank * heads * (head_dim + value_dim);
        queries + keys_and_values + hidden * heads * value_dim
    }

    fn index_parameters(&self) -> f64 {
        let Some(sparse) = self.sparse else {
            return 0.0;
        };
        let (layers, q_rank) = match self.compressed {
            Some(compressed) => (compressed.fine_layers, Some(compressed.q_rank)),
            None => (
                self.attention_layers(),
                self.latent.and_then(|latent| latent.q_rank),
            ),
        };
        let [hidden, heads, dim] =
            [self.hidden, sparse.index_heads, sparse.index_dim].map(f64::from);
        f64::from(layers)
            * (q_rank.map_or(hidden, f64::from) * heads * dim + hidden * (dim + heads))
    }

    /// At one entry of one layer.
    fn entry_look(&self, value_bytes: f64) -> Look {
        let [heads, kv_heads, head_dim] = [self.heads, self.kv_heads, self.head_dim].map(f64::from);
        let Some(latent) = self.latent else {
            // A compressed entry serves as both key and value.
            let vectors = if self.compressed.is_some() { 1.0 } else { 2.0 };
            return Look {
                bytes: vectors * kv_heads * head_dim * value_bytes,
                decode_flops: 4.0 * heads * head_dim,
                prefill_flops: 4.0 * heads * head_dim,
            };
        };
        let [kv_rank, rope_dim] = [latent.kv_rank, latent.rope_dim].map(f64::from);
        let value_dim = latent.value_dim.map_or(head_dim, f64::from);
        let on_the_latent = 2.0 * heads * (2.0 * kv_rank + rope_dim);
        let expanded = 2.0 * heads * (head_dim + rope_dim + value_dim);
        Look {
            bytes: (kv_rank + rope_dim) * value_bytes,
            decode_flops: on_the_latent,
            prefill_flops: if self.sparse.is_some() {
                on_the_latent
            } else {
                expanded
            },
        }
    }

    /// At one entry of one layer's index. Its 8-bit arithmetic counts as half as much at 16.
    fn index_look(&self) -> Look {
        let Some(sparse) = self.sparse else {
            return Look::default();
        };
        let dim = f64::from(sparse.index_dim);
        let flops = f64::from(sparse.index_heads) * dim;
        Look {
            bytes: if self.compressed.is_some() {
                dim / 2.0
            } else {
                dim + INDEX_SCALE_BYTES
            },
            decode_flops: flops,
            prefill_flops: flops,
        }
    }

    /// For each token of the context, and on top for each of its last `near_tokens`.
    pub fn looks(&self, value_bytes: f64) -> (Look, Look) {
        let entry = self.entry_look(value_bytes);
        let layers = f64::from(self.attention_layers());
        let window_layers = f64::from(self.window_layers());
        match (self.compressed, self.sparse) {
            (Some(compressed), sparse) => {
                let (fine, coarse) = compressed.entries_per_token();
                let picked = sparse.map_or(0.0, |sparse| f64::from(sparse.picked));
                let window = f64::from(self.near_tokens().unwrap_or(1));
                let picked_per_token = f64::from(compressed.fine_layers) * picked / window;
                let far = entry.times(coarse).plus(self.index_look().times(fine));
                (far, entry.times(window_layers + picked_per_token))
            }
            (None, Some(_)) => (self.index_look().times(layers), entry.times(layers)),
            (None, None) => (
                entry.times(layers - window_layers),
                entry.times(window_layers),
            ),
        }
    }

    pub fn cache_bytes(&self, value_bytes: f64) -> CacheBytes {
        let entry = self.entry_look(value_bytes).bytes;
        let index = self.index_look().bytes;
        let per_token = match self.compressed.map(Compressed::entries_per_token) {
            Some((fine, coarse)) => fine * (entry + index) + coarse * entry,
            None => f64::from(self.attention_layers() - self.window_layers()) * (entry + index),
        };
        CacheBytes {
            per_token,
            per_window_token: f64::from(self.window_layers()) * entry,
            state: self.linear.map_or(0.0, Linear::state_bytes),
        }
    }

    /// What a long sequence keeps beside what grows with it.
    pub fn fixed_cache_bytes(&self, value_bytes: f64) -> f64 {
        let cache = self.cache_bytes(value_bytes);
        let window = self.window.map_or(0, |window| window.tokens);
        cache.state + cache.per_window_token * f64::from(window)
    }

    pub(super) fn check(&self) -> Result<()> {
        let sizes = |table, sizes: &[(&str, u32)]| {
            let check = |(key, size): &(&str, u32)| within(key, *size, 1..=100_000_000).map(drop);
            sizes
                .iter()
                .try_for_each(check)
                .map_err(|error| error.under(table))
        };
        let layers = |table, key, count, range| {
            within(key, count, range).map_err(|error| error.under(table))
        };
        if let Some(latent) = self.latent {
            within("kv_rank", latent.kv_rank, 1..=1_000_000)
                .and_then(|_| optional("value_dim", latent.value_dim, 1..=1_000_000))
                .map_err(|error| error.under("latent"))?;
        }
        if let Some(Linear {
            layers: count,
            key_heads,
            value_heads,
            head_dim,
        }) = self.linear
        {
            layers("linear", "layers", count, 1..=self.layers - 1)?;
            sizes(
                "linear",
                &[
                    ("key_heads", key_heads),
                    ("value_heads", value_heads),
                    ("head_dim", head_dim),
                ],
            )?;
        }
        let most = self.attention_layers();
        if let Some(window) = self.window {
            layers("window", "layers", window.layers, 1..=most)?;
            sizes("window", &[("tokens", window.tokens)])?;
        }
        if let Some(Sparse {
            picked,
            index_heads,
            index_dim,
        }) = self.sparse
        {
            sizes(
                "sparse",
                &[
                    ("picked", picked),
                    ("index_heads", index_heads),
                    ("index_dim", index_dim),
                ],
            )?;
        }
        if let Some(compressed) = self.compressed {
            let fine = layers(
                "compressed",
                "fine_layers",
                compressed.fine_layers,
                1..=most,
            )?;
            layers(
                "compressed",
                "coarse_layers",
                compressed.coarse_layers,
                0..=most - fine,
            )?;
            sizes(
                "compressed",
                &[
                    ("fine_ratio", compressed.fine_ratio),
                    ("coarse_ratio", compressed.coarse_ratio),
                ],
            )?;
        }
        let needs = |table: &str, cause: &str| {
            Err(Error::new(cause)
                .help("add or remove the other table")
                .under(table))
        };
        match (self.compressed, self.sparse, self.window) {
            (Some(_), None, _) | (Some(_), _, None) => needs(
                "compressed",
                "`compressed` needs both `window` and `sparse`",
            ),
            (None, Some(_), Some(_)) => needs(
                "sparse",
                "`sparse` and `window` go together only with `compressed`",
            ),
            _ => Ok(()),
        }
    }
}

impl Compressed {
    /// Fine and coarse, over all layers.
    fn entries_per_token(self) -> (f64, f64) {
        (
            f64::from(self.fine_layers) / f64::from(self.fine_ratio),
            f64::from(self.coarse_layers) / f64::from(self.coarse_ratio),
        )
    }
}

impl CacheBytes {
    /// What a token takes while it is in every layer: the unit that engines count a cache in.
    pub fn whole_token(self) -> f64 {
        self.per_token + self.per_window_token
    }
}
