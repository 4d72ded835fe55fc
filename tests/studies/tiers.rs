//! Tiers of traffic on shared replicas, and reuse that a service states.

use crate::lab::*;

/// A replica serves one request at a time, at 10 ms a token.
fn study(service: &str, tier: &str, deployment: &str) -> String {
    format!(
        "timing = [{{ model = 'llama-3.1-8b', gpu = 'a100-80gb-sxm', step = '10ms', kv_tokens = 100000 }}]
         [services.chat]
         trace = 'chat.csv'
         model = 'llama-3.1-8b'
         {service}
         tiers.night = {{ {tier} trace = 'night.csv' }}
         [designs.a]
         pools.main = {{ node = 'box', count = 1 }}
         deploy.chat = {{ {deployment} max_sequences = 1 }}"
    )
}

/// Sixty batch requests of a second each at the start, and two short ones that are urgent.
fn lab() -> Lab {
    let header = "time,input_tokens,output_tokens";
    Lab::new()
        .with_rows("chat.csv", &format!("{header} 0,10,10 10.5,10,10"))
        .with_rows("night.csv", &format!("{header} {}", "0,10,100 ".repeat(60)))
}

#[test]
fn urgent_request_waits_for_the_one_that_runs_and_not_for_the_backlog() {
    let chat = lab().design(&study("", "", "replicas = 1,"))["services"]["chat"].take();
    // The batch request that runs from 10.1 s ends at 11.1 s.
    assert_within(&chat, "ttft_ms.max", 610.0, 0.01);
    assert_at(&chat, "tiers.night.completed", 60.0);
    assert_within(&chat, "tiers.night.latency_ms.max", 60_200.0, 0.01);
}

#[test]
fn deadline_of_a_tier_sets_the_replicas() {
    let replicas = |deadline: &str| {
        let sla = format!("sla = [{{ deadline = '{deadline}', share = 1 }}],");
        at(
            &lab().design(&study("", &sla, "")),
            "services.chat.deployments.0.replicas",
        )
    };
    assert_eq!([replicas("61s"), replicas("21s")], [1.0, 3.0]);
}

#[test]
fn timeout_is_for_the_urgent_traffic_alone() {
    let chat =
        lab().design(&study("timeout = '100ms'", "", "replicas = 1,"))["services"]["chat"].take();
    assert_at(&chat, "timed_out", 1.0);
    assert_at(&chat, "tiers.night.completed", 60.0);
}

#[test]
fn stated_shared_prompt_is_found_by_all_but_the_first_and_size_says_what_rests_on_it() {
    let rows: String = (0..400)
        .map(|index| format!(" {},4096,1", f64::from(index) / 10.0))
        .collect();
    let lab = Lab::new().with_rows(
        "chat.csv",
        &format!("time,input_tokens,output_tokens{rows}"),
    );
    let results = lab.size(
        "timing = [{ model = 'llama-3.1-8b', gpu = 'a100-80gb-sxm', step = '1ms', per_prefill_token = '80us', kv_tokens = 100000 }]
         designs.a.pools.main.node = 'one'
         [services.chat]
         trace = 'chat.csv'
         model = 'llama-3.1-8b'
         reuse = { shared_prompt = 3072 }
         sla = [{ ttft = '1s', share = 0.99 }]",
    );
    assert_at(
        best(&results),
        "services.chat.cached_tokens",
        399.0 * 3072.0,
    );
    // Ten whole prompts a second are 3.3 s of work.
    let sensitivities = results["case"]["sensitivity"].to_string();
    assert!(
        sensitivities.contains("without any, it needs 4 GPUs"),
        "{sensitivities}"
    );
}
