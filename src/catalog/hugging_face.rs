//! A model's shape from its Hugging Face `config.json`.

use std::path::Path;

use serde_json::{Map, Value};

use super::attention::{Compressed, Latent, Linear, Sparse, Window};
use super::model::{Experts, ModelEntry};
use crate::diagnostic::{Error, Place, Result, read_whole};

/// Families whose feed-forward network has two matrices. Later ones have three.
const UNGATED: &[&str] = &[
    "bloom",
    "codegen",
    "falcon",
    "gpt2",
    "gpt_bigcode",
    "gpt_neo",
    "gpt_neox",
    "gptj",
    "mpt",
    "nemotron",
    "opt",
    "phi",
    "starcoder2",
];
/// Families that tie their embeddings unless the file says otherwise.
const TIED: &[&str] = &[
    "bloom",
    "cohere",
    "cohere2",
    "falcon",
    "gemma",
    "gemma2",
    "gemma3_text",
    "gpt2",
    "gpt_bigcode",
    "gpt_neo",
    "mpt",
    "opt",
    "starcoder2",
];
/// What a family's configs may leave out, from its class in the transformers library.
const DEFAULTS: &[(&str, &[(&str, u32)])] = &[
    (
        "gemma3_text",
        &[
            ("vocab_size", 262_208),
            ("hidden_size", 2304),
            ("intermediate_size", 9216),
            ("num_hidden_layers", 26),
            ("num_attention_heads", 8),
            ("num_key_value_heads", 4),
            ("head_dim", 256),
            ("sliding_window", 4096),
            ("sliding_window_pattern", 6),
            ("max_position_embeddings", 131_072),
        ],
    ),
    ("gemma2", &[("sliding_window_pattern", 2)]),
    ("cohere2", &[("sliding_window_pattern", 4)]),
    ("gpt_oss", &[("sliding_window_pattern", 2)]),
    (
        "llama4_text",
        &[("sliding_window_pattern", 4), ("n_shared_experts", 1)],
    ),
    ("qwen3_next", &[("full_attention_interval", 4)]),
];
const LAYERS: &[&str] = &["num_hidden_layers", "n_layer", "n_layers", "num_layers"];
const EXPERT_COUNTS: [&str; 4] = [
    "num_local_experts",
    "n_routed_experts",
    "num_experts",
    "moe_num_experts",
];
const BY_HAND: &str =
    "write the shape in a [models.NAME] table, or give its speed in a [[timing]] table";

pub(super) fn read(path: &Path) -> Result<ModelEntry> {
    let bytes = read_whole(path, "a model's config", 16)?;
    // Python writes numbers that JSON lacks. No size is one of them.
    let text = String::from_utf8_lossy(&bytes)
        .replace("-Infinity", "null")
        .replace("Infinity", "null")
        .replace("NaN", "null");
    let root: Map<String, Value> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| {
            Error::new(format!("this is not a JSON object: {error}"))
                .help("use the config.json from the model's repository")
                .at(Place::line(path, error.line().max(1)))
        })?;
    let entry = Config::new(&root)
        .entry()
        .and_then(|entry| entry.build("").map(|_| entry));
    entry.map_err(|error| error.at(Place::file(path)))
}

/// A multimodal model keeps its language model's keys one level down.
struct Config<'a> {
    text: Option<&'a Map<String, Value>>,
    root: &'a Map<String, Value>,
}

impl<'a> Config<'a> {
    fn new(root: &'a Map<String, Value>) -> Self {
        Self {
            text: ["text_config", "llm_config"]
                .iter()
                .find_map(|key| root.get(*key)?.as_object()),
            root,
        }
    }

    fn get(&self, key: &str) -> Option<&'a Value> {
        self.text
            .into_iter()
            .chain([self.root])
            .find_map(|keys| keys.get(key).filter(|value| !value.is_null()))
    }

    fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.as_bool()
    }

    /// The first of `keys` that is there: families name the same thing differently.
    fn number(&self, keys: &[&str]) -> Result<Option<u32>> {
        let Some((key, value)) = keys.iter().find_map(|key| Some((key, self.get(key)?))) else {
            let defaults = DEFAULTS
                .iter()
                .filter(|(family, _)| *family == self.family());
            let mut defaults = defaults.flat_map(|(_, defaults)| *defaults);
            return Ok(defaults
                .find(|(key, _)| keys.contains(key))
                .map(|(_, number)| *number));
        };
        let number = value.as_u64().and_then(|number| u32::try_from(number).ok());
        number.map(Some).ok_or_else(|| {
            Error::new(format!("`{key}` is {value}, not a whole number")).help(BY_HAND)
        })
    }

    fn required(&self, keys: &[&str]) -> Result<u32> {
        self.number(keys)?
            .ok_or_else(|| Error::new(format!("the config has no `{}`", keys[0])).help(BY_HAND))
    }

    /// Of a list with an item for each layer, and perhaps more for draft layers, those that count.
    fn count_layers(&self, key: &str, counts: impl Fn(&Value) -> bool) -> Result<Option<u32>> {
        let layers = self.required(LAYERS)? as usize;
        let list = self.get(key).and_then(Value::as_array);
        Ok(list.map(|list| list.iter().take(layers).filter(|item| counts(item)).count() as u32))
    }

    fn family(&self) -> &str {
        self.get("model_type").and_then(Value::as_str).unwrap_or("")
    }

    fn check_is_decoder(&self) -> Result<()> {
        let classes = self
            .get("architectures")
            .and_then(Value::as_array)
            .map_or(&[][..], Vec::as_slice);
        let generates = |class: &str| {
            ["CausalLM", "LMHead", "ConditionalGeneration"]
                .iter()
                .any(|suffix| class.contains(suffix))
        };
        let is_encoder =
            !classes.is_empty() && !classes.iter().filter_map(Value::as_str).any(generates);
        let has_state_space = [
            "state_size",
            "mamba_d_state",
            "ssm_state_size",
            "linear_attn_config",
            "attn_type_list",
        ]
        .iter()
        .any(|key| self.get(key).is_some());
        if is_encoder || has_state_space || self.flag("is_encoder_decoder") == Some(true) {
            return Err(Error::new(format!(
                "this `{}` model is not a plain decoder-only transformer",
                self.family()
            ))
            .help("benchmark it, and let `gpuplan calibrate` write its [[timing]] table"));
        }
        Ok(())
    }

    /// Experts under a name that is not known would pass for a dense model of a fraction of the size.
    fn check_is_dense(&self) -> Result<()> {
        fn of_experts(keys: &Map<String, Value>) -> Option<&str> {
            keys.iter().find_map(|(key, value)| {
                let counts = |value: &Value| value.as_u64().is_some_and(|count| count > 1);
                let is_count =
                    counts(value) || value.as_array().is_some_and(|list| list.iter().any(counts));
                match value.as_object() {
                    Some(inner) if !key.contains("vision") && !key.contains("audio") => {
                        of_experts(inner)
                    }
                    _ => (is_count && key.contains("expert") && !key.contains("tok"))
                        .then_some(key.as_str()),
                }
            })
        }
        let is_stated = self.number(&EXPERT_COUNTS)?.is_some();
        match of_experts(self.root).filter(|_| !is_stated) {
            Some(key) => Err(Error::new(format!(
                "`{key}` suggests experts, in a form that is not known"
            ))
            .help(BY_HAND)),
            None => Ok(()),
        }
    }

    fn entry(&self) -> Result<ModelEntry> {
        self.check_is_decoder()?;
        let hidden = self.required(&["hidden_size", "n_embd", "n_embed", "d_model"])?;
        let gated = !UNGATED.contains(&self.family());
        let widths = ["intermediate_size", "ffn_dim", "ffn_hidden_size", "n_inner"];
        let ffn = match self.number(&widths)? {
            Some(width) => width,
            None if !gated => hidden.saturating_mul(4),
            None => match self.number(&["moe_intermediate_size"])? {
                Some(width) if self.dense_layers()? == 0 => width,
                _ => self.required(&widths)?,
            },
        };
        let experts = self.experts(ffn)?;
        if experts.is_none() {
            self.check_is_dense()?;
        }
        let is_multi_query = self.flag("multi_query") == Some(true)
            && self.flag("new_decoder_architecture") != Some(true);
        let caveat = match self.get("quantization_config") {
            Some(_) => "; it is quantized, which only `precision` can say",
            None => "",
        };
        Ok(ModelEntry {
            layers: Some(self.required(LAYERS)?),
            hidden: Some(hidden),
            heads: Some(self.required(&[
                "num_attention_heads",
                "n_head",
                "n_heads",
                "num_heads",
            ])?),
            kv_heads: if is_multi_query {
                Some(1)
            } else {
                self.number(&["num_key_value_heads", "num_kv_heads"])?
            },
            head_dim: self.number(&["qk_nope_head_dim", "head_dim", "kv_channels"])?,
            ffn: Some(
                self.number(&["moe_intermediate_size"])?
                    .filter(|_| experts.is_some())
                    .unwrap_or(ffn),
            ),
            gated: Some(gated),
            vocab: Some(self.required(&["vocab_size", "padded_vocab_size"])?),
            tied_embeddings: Some(
                self.flag("tie_word_embeddings")
                    .unwrap_or(TIED.contains(&self.family())),
            ),
            experts,
            latent: self.latent()?,
            window: self.window()?,
            linear: self.linear()?,
            sparse: self.sparse()?,
            compressed: self.compressed()?,
            gated_attention: self
                .flag("attn_output_gate")
                .or(Some(self.family() == "qwen3_next")),
            context: self.number(&["max_position_embeddings", "n_positions", "max_seq_len"])?,
            fp8_blocks: self
                .get("quantization_config")
                .and_then(|format| format.get("weight_block_size"))
                .map(|size| !size.is_null()),
            source: Some(format!("its config.json{caveat}")),
            ..ModelEntry::default()
        })
    }

    fn experts(&self, plain_ffn: u32) -> Result<Option<Experts>> {
        let Some(count) = self.number(&EXPERT_COUNTS)?.filter(|count| *count > 1) else {
            return Ok(None);
        };
        let active = [
            "num_experts_per_tok",
            "num_experts_per_token",
            "experts_per_token",
            "top_k_experts",
            "moe_k",
        ];
        let shared_counts = [
            "n_shared_experts",
            "num_shared_experts",
            "moe_num_shared_experts",
        ];
        let shared_widths = [
            "shared_expert_intermediate_size",
            "moe_shared_expert_intermediate_size",
            "shared_intermediate_size",
            "share_expert_dim",
        ];
        let width = self
            .number(&["moe_intermediate_size"])?
            .unwrap_or(plain_ffn);
        let shared = self.number(&shared_counts)?.unwrap_or(0);
        let dense_layers = self.dense_layers()?;
        let dense_ffn = self.number(&["intermediate_size_mlp", "dense_intermediate_size"])?;
        Ok(Some(Experts {
            count,
            active: self.required(&active)?,
            shared_ffn: self
                .number(&shared_widths)?
                .unwrap_or(shared.saturating_mul(width)),
            dense_layers,
            dense_ffn: if dense_layers > 0 {
                dense_ffn.unwrap_or(plain_ffn)
            } else {
                0
            },
        }))
    }

    fn dense_layers(&self) -> Result<u32> {
        let by_flag = self.count_layers("moe_layer_freq", |flag| flag == 0)?;
        let by_name = self.count_layers("mlp_layer_types", |kind| kind == "dense")?;
        if let Some(listed) = by_flag.or(by_name) {
            return Ok(listed);
        }
        let layers = self.required(LAYERS)?.min(u16::MAX.into());
        let steps = [
            "interleave_moe_layer_step",
            "decoder_sparse_step",
            "moe_layer_freq",
            "moe_layer_interval",
        ];
        let every = self.number(&steps)?.unwrap_or(1).max(1);
        let first = self
            .number(&["first_k_dense_replace", "moe_layer_start_index"])?
            .unwrap_or(0);
        let last = self.get("moe_layer_end_index").and_then(Value::as_u64);
        let named = self.get("mlp_only_layers").and_then(Value::as_array);
        let has_experts = |layer: u32| {
            layer >= first
                && last.is_none_or(|last| u64::from(layer) <= last)
                && (layer + 1).is_multiple_of(every)
                && named.is_none_or(|named| !named.contains(&layer.into()))
        };
        Ok((0..layers).filter(|layer| !has_experts(*layer)).count() as u32)
    }

    fn window(&self) -> Result<Option<Window>> {
        let tokens = self.number(&["sliding_window", "attention_chunk_size"])?;
        let Some(tokens) =
            tokens.filter(|tokens| *tokens > 0 && self.flag("use_sliding_window") != Some(false))
        else {
            return Ok(None);
        };
        let all = self.required(LAYERS)?;
        let is_near = |kind: &Value| kind == "sliding_attention" || kind == "chunked_attention";
        let by_name = self.count_layers("layer_types", is_near)?;
        let by_flag = self.count_layers("hybrid_layer_pattern", |flag| flag == 1)?;
        let layers = match by_name.or(by_flag) {
            Some(listed) => listed,
            None => {
                let every = self.number(&["sliding_window_pattern"])?;
                let leading = self.number(&["max_window_layers"])?.unwrap_or(0);
                all.saturating_sub(
                    every
                        .and_then(|every| all.checked_div(every))
                        .unwrap_or(leading),
                )
            }
        };
        Ok((layers > 0).then_some(Window { tokens, layers }))
    }

    fn linear(&self) -> Result<Option<Linear>> {
        let Some(key_heads) = self.number(&["linear_num_key_heads"])? else {
            return Ok(None);
        };
        let layers = match self.count_layers("layer_types", |kind| kind == "linear_attention")? {
            Some(listed) => listed,
            None => {
                let all = self.required(LAYERS)?;
                all - all / self.required(&["full_attention_interval"])?.max(1)
            }
        };
        Ok(Some(Linear {
            layers,
            key_heads,
            value_heads: self.required(&["linear_num_value_heads"])?,
            head_dim: self.required(&["linear_value_head_dim"])?,
        }))
    }

    fn sparse(&self) -> Result<Option<Sparse>> {
        let Some(picked) = self.number(&["index_topk"])? else {
            return Ok(None);
        };
        Ok(Some(Sparse {
            picked,
            index_heads: self.required(&["index_n_heads"])?,
            index_dim: self.required(&["index_head_dim"])?,
        }))
    }

    fn compressed(&self) -> Result<Option<Compressed>> {
        let listed = self.get("compress_ratios").and_then(Value::as_array);
        let ratios = || {
            listed
                .into_iter()
                .flatten()
                .filter_map(Value::as_u64)
                .filter(|ratio| *ratio > 0)
        };
        let Some((fine, coarse)) = ratios().min().zip(ratios().max()) else {
            return Ok(None);
        };
        if ratios().any(|ratio| ratio != fine && ratio != coarse) {
            return Err(Error::new("`compress_ratios` has more than two ratios").help(BY_HAND));
        }
        let layers_at = |ratio: u64| self.count_layers("compress_ratios", |item| item == ratio);
        Ok(Some(Compressed {
            fine_layers: layers_at(fine)?.unwrap_or(0),
            fine_ratio: u32::try_from(fine).unwrap_or(u32::MAX),
            coarse_layers: layers_at(coarse)?.filter(|_| coarse != fine).unwrap_or(0),
            coarse_ratio: u32::try_from(coarse).unwrap_or(u32::MAX),
            q_rank: self.required(&["q_lora_rank"])?,
            o_rank: self.required(&["o_lora_rank"])?,
            o_groups: self.required(&["o_groups"])?,
        }))
    }

    fn latent(&self) -> Result<Option<Latent>> {
        let Some(kv_rank) = self.number(&["kv_lora_rank"])? else {
            return Ok(None);
        };
        Ok(Some(Latent {
            kv_rank,
            q_rank: self.number(&["q_lora_rank"])?,
            rope_dim: self.required(&["qk_rope_head_dim"])?,
            value_dim: self.number(&["v_head_dim"])?,
        }))
    }
}

#[cfg(test)]
#[path = "hugging_face_tests.rs"]
mod tests;
