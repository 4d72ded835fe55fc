//! Configs of each kind, against sizes that are published or worked out by hand.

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
    let llama =
        model(json!({ "model_type": "llava", "tie_word_embeddings": true, "text_config": text }))
            .unwrap();
    assert_eq!((llama.parameters() / 1e7).round(), 124.0);
    assert_eq!(llama.cache_bytes(1.0).per_token, 2.0 * 16.0 * 8.0 * 64.0);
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
        [deepseek.parameters(), deepseek.active_parameters()].map(|count| (count / 1e9).floor()),
        [671.0, 37.0]
    );
    assert_eq!(deepseek.cache_bytes(1.0).per_token, 61.0 * 576.0);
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

fn toy(more: Value) -> Model {
    let mut config = json!({ "hidden_size": 1024, "num_hidden_layers": 4, "num_attention_heads": 8,
        "num_key_value_heads": 2, "vocab_size": 32000, "moe_intermediate_size": 512, "n_routed_experts": 16,
        "num_experts_per_tok": 2 });
    config
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    model(config).unwrap()
}

#[test]
fn dense_layers_are_read_in_every_spelling() {
    let spellings = [
        json!({ "moe_layer_freq": [0, 1, 1, 1] }),
        json!({ "first_k_dense_replace": 1 }),
        json!({ "mlp_only_layers": [2] }),
        json!({ "mlp_layer_types": ["dense", "sparse", "sparse", "sparse"] }),
        json!({ "moe_layer_start_index": 1, "moe_layer_end_index": -1 }),
        json!({ "moe_layer_end_index": 2 }),
    ];
    for mut spelling in spellings {
        spelling["intermediate_size"] = json!(4096);
        assert_eq!((toy(spelling).parameters() / 1e5).round(), 1642.0);
    }
    assert_eq!((toy(json!({})).parameters() / 1e5).round(), 1768.0);
}

#[test]
fn gemma_3_takes_its_familys_defaults_and_slides_in_five_layers_of_six() {
    let gemma = model(
        json!({ "model_type": "gemma3_text", "head_dim": 128, "hidden_size": 5376,
        "intermediate_size": 21504, "num_hidden_layers": 62, "num_attention_heads": 32,
        "num_key_value_heads": 16, "sliding_window": 1024 }),
    )
    .unwrap();
    assert_eq!((gemma.parameters() / 1e8).round(), 270.0);
    let cache = gemma.cache_bytes(2.0);
    assert_eq!(
        [cache.per_token, cache.per_window_token],
        [10.0 * 8192.0, 52.0 * 8192.0]
    );
}

#[test]
fn window_that_is_switched_off_keeps_everything() {
    let off = toy(json!({ "sliding_window": 64, "use_sliding_window": false }));
    assert_eq!(off.cache_bytes(2.0), toy(json!({})).cache_bytes(2.0));
    assert_eq!(
        toy(json!({ "sliding_window": 64 }))
            .cache_bytes(2.0)
            .per_token,
        0.0
    );
}

#[test]
#[ignore = "needs the public data"]
fn published_configs_have_their_published_sizes() {
    // Billions of parameters, KiB for each token, and MiB for each sequence.
    let sizes = [
        ("deepseek-r1", 671.0, 68.6, 0.0),
        ("deepseek-v3.2", 671.9, 76.5, 0.0),
        ("deepseek-v4-flash", 284.3, 5.73, 5.4),
        ("glm-5", 743.9, 97.8, 0.0),
        ("gpt-oss-120b", 116.8, 36.0, 4.5),
        ("kimi-k2.5", 1026.4, 68.6, 0.0),
        ("llama-4-maverick", 400.7, 48.0, 1152.0),
        ("minimax-m2.5", 228.7, 248.0, 0.0),
        ("qwen3.5-397b-a17b", 396.3, 30.0, 183.0),
    ];
    let folder = std::env::var("GPUPLAN_DATA").unwrap();
    for (name, billions, per_token, fixed) in sizes {
        let path = Path::new(&folder).join(format!("models/{name}.json"));
        let model = read(&path).unwrap().build(name).unwrap();
        let cache = model.cache_bytes(2.0);
        let own = [
            model.parameters() / 1e9,
            cache.per_token / 1024.0,
            model.fixed_cache_bytes(2.0) / 1024.0 / 1024.0,
        ];
        for (own, published) in own.into_iter().zip([billions, per_token, fixed]) {
            assert!(
                (own - published).abs() <= 0.005 * published,
                "{name}: {own} for {published}"
            );
        }
    }
}

#[test]
#[ignore = "needs the public data"]
fn built_in_models_have_the_shapes_of_their_configs() {
    let catalog = crate::catalog::Catalog::builtin();
    let folder = Path::new(&std::env::var("GPUPLAN_DATA").unwrap()).join("models");
    let sizes = |model: &Model| {
        let looks = format!("{:?}", model.looks(2.0));
        (
            model.parameters(),
            model.active_parameters(),
            model.cache_bytes(2.0),
            looks,
            model.context,
        )
    };
    let mut compared = 0;
    for file in std::fs::read_dir(folder).unwrap() {
        let path = file.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let read = read(&path).unwrap().build(name).unwrap();
        assert_eq!(sizes(catalog.model(name).unwrap()), sizes(&read), "{name}");
        compared += 1;
    }
    assert!(compared >= 15);
}
