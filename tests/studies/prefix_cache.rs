//! One KV cache for running requests and cached prefixes, its second tier, and the routers that
//! look at it.

use serde_json::Value;

use crate::lab::*;

/// Each request is its second, its blocks of 512 tokens, and its output.
fn chat(requests: &[(u32, Vec<u32>, u32)]) -> Lab {
    let row = |(second, blocks, output): &(u32, Vec<u32>, u32)| {
        let (time, input) = (second * 1000, blocks.len() * 512);
        format!(
            "{{\"timestamp\":{time},\"input_length\":{input},\"output_length\":{output},\"hash_ids\":{blocks:?}}}\n"
        )
    };
    Lab::new().with("chat.jsonl", &requests.iter().map(row).collect::<String>())
}

/// A step takes 10 ms, and a prompt token 0.1 ms more.
fn study(kv_tokens: u32, service: &str, deployment: &str) -> String {
    format!(
        "timing = [{{ model = 'llama-3.1-8b', gpu = 'a100-80gb-sxm', step = '10ms', per_prefill_token = '100us', kv_tokens = {kv_tokens} }}]
         nodes.small = {{ like = 'box', memory = '100GiB' }}
         services.chat = {{ trace = 'chat.jsonl', model = 'llama-3.1-8b', {service} prefix_cache = true }}
         designs.a = {{ pools.main = {{ node = 'small', count = 1 }}, deploy.chat = {{ {deployment} }} }}"
    )
}

fn served(lab: &Lab, study: &str) -> Value {
    lab.design(study)["services"]["chat"].take()
}

#[test]
fn prefix_that_running_requests_share_is_stored_once() {
    let lab = chat(
        &(0..4)
            .map(|own| (0, vec![1, 2, 3, 10 + own], 50))
            .collect::<Vec<_>>(),
    );
    // Seven blocks and four answers fit, where sixteen blocks would not. All start in one step.
    let deployment = "replicas = 1, max_batch_tokens = 8192";
    let chat = served(&lab, &study(7 * 512 + 4 * 50, "", deployment));
    assert_within(&chat, "latency_ms.max", 7.0 * 51.2 + 500.0, 0.01);
    assert_at(&chat, "cached_tokens", 9.0 * 512.0);
    assert_at(&chat, "evictions", 0.0);
}

#[test]
fn running_request_pushes_out_the_tail_of_an_idle_prefix() {
    let cached = |output| {
        let lab = chat(&[
            (0, vec![1, 2, 3], 1),
            (10, vec![7], output),
            (100, vec![1, 2, 3], 1),
        ]);
        at(
            &served(&lab, &study(4 * 512 + 100, "", "replicas = 1")),
            "cached_tokens",
        )
    };
    assert_eq!(
        [cached(50), cached(200), cached(700)],
        [1536.0, 1024.0, 512.0]
    );
}

#[test]
fn offloaded_prefix_comes_back_at_the_links_speed_if_the_host_has_room() {
    let lab = chat(&[(0, vec![1, 2], 1), (10, vec![7, 8], 1), (20, vec![1, 2], 1)]);
    let last_ttft = |memory: &str| {
        let deployment =
            format!("replicas = 1, kv_offload = {{ memory = '{memory}', bandwidth = '4GiB/s' }}");
        at(
            &served(
                &lab,
                &format!("warmup = '15s'\n{}", study(1100, "", &deployment)),
            ),
            "ttft_ms.mean",
        )
    };
    // A block is 64 MiB.
    assert!((last_ttft("256MiB") - (10.1 + 2000.0 / 64.0)).abs() < 0.01);
    assert!((last_ttft("128MiB") - (10.0 + 102.4)).abs() < 0.01);
    let too_much = study(1100, "", "replicas = 2, kv_offload.memory = '60GiB'");
    assert!(
        lab.error(&too_much).contains("room"),
        "{}",
        lab.error(&too_much)
    );
}

#[test]
fn one_common_block_does_not_draw_requests_into_a_queue() {
    let request = |second: u32, own: u32| (second, vec![1, own, own + 1, own + 2], 1);
    let lab = chat(&[
        request(0, 10),
        request(10, 20),
        request(10, 30),
        request(10, 40),
    ]);
    let chat = served(
        &lab,
        &study(100_000, "routing = 'cache-aware',", "replicas = 3"),
    );
    assert_within(&chat, "ttft_ms.max", 10.0 + 4.0 * 51.2, 0.01);
}

#[test]
fn conversations_return_to_their_replicas() {
    let turn =
        |second: u32, first: u32, blocks: u32| (second, (first..first + blocks).collect(), 200);
    let lab = chat(&[
        turn(0, 10, 2),
        turn(1, 20, 2),
        turn(10, 20, 3),
        turn(11, 10, 3),
    ]);
    let cached = |routing: &str| {
        let study = study(100_000, &format!("routing = '{routing}',"), "replicas = 2");
        at(&served(&lab, &study), "cached_tokens")
    };
    assert_eq!(
        ["least-loaded", "affinity", "cache-aware"].map(cached),
        [0.0, 2048.0, 2048.0]
    );
}

fn from_log(name: &str, text: &str) -> Value {
    let study = study(100_000, "", "replicas = 1").replace("chat.jsonl", name);
    served(&Lab::new().with(name, text), &study)
}

#[test]
fn each_providers_count_of_cached_tokens_is_replayed() {
    for usage in [
        r#""usage":{"prompt_tokens":1000,"completion_tokens":1,"prompt_tokens_details":{"cached_tokens":900}}"#,
        r#""usage":{"input_tokens":1000,"output_tokens":1,"input_tokens_details":{"cached_tokens":900}}"#,
        r#""usage":{"input_tokens":40,"output_tokens":1,"cache_read_input_tokens":900,"cache_creation_input_tokens":60}"#,
        r#""usage":{"prompt_tokens":1000,"completion_tokens":1,"cache_read_input_tokens":900}"#,
        r#""prompt_tokens":1000,"completion_tokens":1,"num_cached_tokens":900"#,
    ] {
        let chat = from_log(
            "log.jsonl",
            &format!("{{\"time\":0,{usage}}}\n{{\"time\":9,{usage}}}\n"),
        );
        assert_at(&chat, "input_tokens", 2000.0);
        assert_at(&chat, "ttft_ms.mean", 10.0 + 100.0 * 0.1);
    }
}

#[test]
fn longer_turn_finds_the_one_before_and_a_shorter_one_starts_afresh() {
    let rows = "time,input_tokens,output_tokens,conversation_id\n20,1536,1,a\n0,1024,1,a\n10,1024,1,b\n30,512,1,a\n40,1024,1,a\n";
    assert_at(&from_log("log.csv", rows), "cached_tokens", 1024.0 + 512.0);
}

#[test]
fn log_with_hits_turns_caching_on_in_a_draft_and_draws_a_warning_without() {
    let lab = Lab::new().with_rows(
        "log.csv",
        "time,input_tokens,output_tokens,cached_tokens 0,900,9,0 9,900,9,800",
    );
    assert_eq!(lab.say("init log.csv").code, Some(0));
    let draft = std::fs::read_to_string(lab.path().join("study.toml")).unwrap();
    assert!(draft.contains("prefix_cache = true"), "{draft}");
    let warned = |key: &str| {
        let study = study(9000, "", "replicas = 1").replace("chat.jsonl", "log.csv");
        warns(
            &lab.run(&study.replace("prefix_cache = true", key)),
            "unused_cache",
        )
    };
    assert_eq!(
        [warned("timeout = '1h'"), warned("prefix_cache = false")],
        [true, false]
    );
}

#[test]
fn saved_outcomes_are_not_reused_for_a_log_with_other_hits() {
    let lab = Lab::new();
    let cached = |tokens: u32| {
        lab.write(
            "log.csv",
            format!("time,input_tokens,output_tokens,cached_tokens\n0,900,9,{tokens}\n"),
        );
        let study = study(9000, "", "replicas = 1").replace("chat.jsonl", "log.csv");
        let run = lab
            .command(&study, "size study.toml --quick --json --out results")
            .success();
        let results: Value = serde_json::from_slice(&run.get_output().stdout).unwrap();
        at(&results, "designs.0.services.chat.cached_tokens")
    };
    assert_eq!([cached(100), cached(800)], [100.0, 800.0]);
}
