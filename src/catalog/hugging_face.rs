//! A model's shape from its Hugging Face `config.json`.

use std::path::Path;

use serde_json::{Map, Value};

use super::model::{Experts, Latent, ModelEntry};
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
const BY_HAND: &str =
    "write the shape in a [models.NAME] table, or give its speed in a [[timing]] table";

pub(super) fn read(path: &Path) -> Result<ModelEntry> {
    let bytes = read_whole(path, "a model's config", 16)?;
    let text = String::from_utf8_lossy(&bytes);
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
            return Ok(None);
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
            "linear_num_key_heads",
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

    fn entry(&self) -> Result<ModelEntry> {
        self.check_is_decoder()?;
        let hidden = self.required(&["hidden_size", "n_embd", "n_embed", "d_model"])?;
        let gated = !UNGATED.contains(&self.family());
        let widths = ["intermediate_size", "ffn_dim", "ffn_hidden_size", "n_inner"];
        let ffn = if gated {
            self.required(&widths)?
        } else {
            self.number(&widths)?.unwrap_or(hidden.saturating_mul(4))
        };
        let experts = self.experts(ffn)?;
        let latent = self.latent()?;
        let is_multi_query = self.flag("multi_query") == Some(true)
            && self.flag("new_decoder_architecture") != Some(true);
        let has_window =
            self.get("sliding_window").is_some() && self.flag("use_sliding_window") != Some(false);
        let caveats = [
            (has_window, "; its sliding window is not modelled"),
            (
                self.get("quantization_config").is_some(),
                "; it is quantized, which only `precision` can say",
            ),
        ];
        let caveat: String = caveats
            .iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, caveat)| *caveat)
            .collect();
        Ok(ModelEntry {
            layers: Some(self.required(&[
                "num_hidden_layers",
                "n_layer",
                "n_layers",
                "num_layers",
            ])?),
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
            latent,
            source: Some(format!("its config.json{caveat}")),
            ..ModelEntry::default()
        })
    }

    fn experts(&self, plain_ffn: u32) -> Result<Option<Experts>> {
        let count = self.number(&["num_local_experts", "n_routed_experts", "num_experts"])?;
        let Some(count) = count.filter(|count| *count > 1) else {
            return Ok(None);
        };
        let layers = self.required(&["num_hidden_layers", "n_layer", "n_layers", "num_layers"])?;
        let every = self
            .number(&[
                "interleave_moe_layer_step",
                "decoder_sparse_step",
                "moe_layer_freq",
            ])?
            .unwrap_or(1);
        let leading = self.number(&["first_k_dense_replace"])?.unwrap_or(0);
        let dense_layers = layers - layers.saturating_sub(leading) / every.max(1);
        let width = self
            .number(&["moe_intermediate_size"])?
            .unwrap_or(plain_ffn);
        let shared = self
            .number(&["n_shared_experts"])?
            .unwrap_or(self.family().starts_with("llama4").into());
        let dense_ffn = self
            .number(&["intermediate_size_mlp"])?
            .unwrap_or(plain_ffn);
        Ok(Some(Experts {
            count,
            active: self.required(&["num_experts_per_tok", "experts_per_token"])?,
            shared_ffn: self
                .number(&["shared_expert_intermediate_size"])?
                .unwrap_or(shared.saturating_mul(width)),
            dense_layers,
            dense_ffn: if dense_layers > 0 { dense_ffn } else { 0 },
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
        }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::catalog::Model;

    fn model(config: Value) -> Result<Model> {
        Config::new(config.as_object().unwrap()).entry()?.build("m")
    }

    #[test]
    fn grouped_query_model_has_its_published_size_even_inside_a_multimodal_config() {
        let text = json!({ "model_type": "llama", "hidden_size": 2048, "intermediate_size": 8192, "head_dim": null,
            "num_hidden_layers": 16, "num_attention_heads": 32, "num_key_value_heads": 8, "vocab_size": 128_256 });
        let llama = model(
            json!({ "model_type": "llava", "tie_word_embeddings": true, "text_config": text }),
        )
        .unwrap();
        assert_eq!((llama.parameters() / 1e7).round(), 124.0);
        assert_eq!(llama.kv_values_per_token(), 2.0 * 16.0 * 8.0 * 64.0);
    }

    #[test]
    fn gpt2_has_its_own_key_names_and_124_million_parameters() {
        let config = json!({ "model_type": "gpt2", "n_embd": 768, "n_layer": 12, "n_head": 12, "vocab_size": 50257 });
        assert_eq!((model(config).unwrap().parameters() / 1e6).round(), 124.0);
    }

    #[test]
    fn deepseek_v3_has_671_billion_parameters_and_a_latent_cache() {
        let deepseek = model(json!({ "model_type": "deepseek_v3", "hidden_size": 7168, "num_hidden_layers": 61,
            "num_attention_heads": 128, "num_key_value_heads": 128, "intermediate_size": 18432, "vocab_size": 129_280,
            "moe_intermediate_size": 2048, "n_routed_experts": 256, "n_shared_experts": 1, "num_experts_per_tok": 8,
            "first_k_dense_replace": 3, "kv_lora_rank": 512, "q_lora_rank": 1536, "qk_nope_head_dim": 128,
            "qk_rope_head_dim": 64 }))
        .unwrap();
        assert_eq!(
            [deepseek.parameters(), deepseek.active_parameters()]
                .map(|count| (count / 1e9).floor()),
            [671.0, 37.0]
        );
        assert_eq!(deepseek.kv_values_per_token(), 61.0 * 576.0);
    }

    #[test]
    fn models_that_do_not_decode_with_a_cache_are_refused() {
        let configs = [
            json!({ "model_type": "bert", "architectures": ["BertForMaskedLM"] }),
            json!({ "model_type": "t5", "is_encoder_decoder": true }),
            json!({ "model_type": "mamba", "state_size": 16 }),
        ];
        for config in configs {
            assert!(model(config).unwrap_err().cause().contains("decoder-only"));
        }
        assert_eq!(
            model(json!({ "hidden_size": -1 })).unwrap_err().cause(),
            "`hidden_size` is -1, not a whole number"
        );
    }
}
