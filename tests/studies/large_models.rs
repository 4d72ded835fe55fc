//! Replicas over several nodes, separate prefill and decode, and what `size` chooses and says of them.

use serde_json::Value;

use crate::lab::*;

/// A step takes 10 ms, and a prompt token 0.1 ms more.
const TIMING: &str = "timing = [{ model = 'llama-3.1-8b', gpu = 'a100-80gb-sxm', step = '10ms', per_prefill_token = '100us', kv_tokens = 100000 }]";

fn requests(rows: &str) -> Lab {
    Lab::new().with_rows(
        "chat.csv",
        &format!("time,input_tokens,output_tokens {rows}"),
    )
}

fn separated(service: &str, pool: &str, prefill: &str, decode: &str) -> String {
    format!(
        "{TIMING}
         services.chat = {{ {service} trace = 'chat.csv', model = 'llama-3.1-8b' }}
         [designs.a]
         pools.main = {{ {pool} node = 'box', count = 4 }}
         deploy.prompts = {{ {prefill} service = 'chat', role = 'prefill' }}
         deploy.tokens = {{ {decode} service = 'chat', role = 'decode' }}"
    )
}

const ONE: &str = "replicas = 1, kv_transfer = '20ms',";

#[test]
fn prompt_holds_up_no_answer_on_another_replica() {
    // The second prompt is computed while the first answer is decoded.
    let lab = requests("0,1000,11 0.15,1000,11 9,1000,1");
    let chat = lab.design(&separated("", "", ONE, "replicas = 1,"))["services"]["chat"].take();
    assert_at(&chat, "ttft_ms.mean", 110.0);
    assert_at(&chat, "latency_ms.mean", (230.0 + 230.0 + 110.0) / 3.0);
    assert_at(&chat, "output_tokens", 23.0);
}

#[test]
fn cache_takes_its_bytes_over_the_network_unless_a_time_is_given() {
    let moving = |tokens: u32| {
        let design = requests(&format!("0,{tokens},2")).design(&separated(
            "",
            "",
            "replicas = 1,",
            "replicas = 1,",
        ));
        at(&design, "services.chat.latency_ms.mean")
            - at(&design, "services.chat.ttft_ms.mean")
            - 10.0
    };
    // A token is 128 KiB, and the network moves between 5 and 50 GB/s.
    assert!((2.6..26.0).contains(&moving(1000)), "{}", moving(1000));
    assert!((moving(2000) / moving(1000) - 2.0).abs() < 1e-3);
}

#[test]
fn request_without_a_decode_replica_never_finishes() {
    let design = requests("0,100,5").design(&separated("", "", ONE, "replicas = 0,"));
    assert_at(&design, "services.chat.unfinished", 1.0);
}

#[test]
fn rented_replicas_stay_until_the_last_prompt_has_been_answered() {
    let study = separated(
        "",
        "supply = 'on-demand', elastic = true,",
        ONE,
        "replicas = 1,",
    );
    let design = requests("0,10,2 59.9,90000,11").design(&format!("horizon = '1m'\n{study}"));
    assert_at(&design, "services.chat.completed", 2.0);
    assert_at(&design, "services.chat.deployments.1.cold_starts", 0.0);
}

#[test]
fn request_that_is_lost_with_its_decode_replica_starts_again_from_its_prompt() {
    let lab = requests("0,1000,1001").with_rows("spot.csv", "time,nodes 0,4 5,0 10,4 9000,4");
    let spot = "supply = 'spot', availability = 'spot.csv', notice = '0s', startup = '0s',";
    let cold = "cold_start = '0s',";
    let study = separated(
        "",
        spot,
        &format!("{cold} {ONE}"),
        &format!("{cold} replicas = 1,"),
    );
    let chat = lab.design(&study)["services"]["chat"].take();
    assert_at(&chat, "retries", 1.0);
    assert_at(&chat, "latency_ms.mean", 10_000.0 + 130.0 + 10_000.0);
}

#[test]
fn each_role_gets_the_replicas_that_its_own_work_needs() {
    // Five prompts at once, of which only one is in time on each replica. One replica decodes all.
    let burst: String = (0..100)
        .map(|index| format!(" {},2000,50", index / 5))
        .collect();
    let sla = "sla = [{ ttft = '250ms', tpot = '20ms', share = 1 }],";
    let design = requests(&burst).design(&separated(sla, "", "kv_transfer = '20ms',", ""));
    let deployments = design["services"]["chat"]["deployments"]
        .as_array()
        .unwrap();
    let replicas: Vec<f64> = deployments.iter().map(|own| at(own, "replicas")).collect();
    assert_eq!(
        (replicas, &design["meets_sla"]),
        (vec![5.0, 1.0], &Value::Bool(true))
    );
}

#[test]
fn roles_that_keep_a_latency_alone_are_raised_until_they_keep_it_together() {
    // On two replicas the second pair of prompts ends at 420 ms, which leaves no time to answer.
    let burst: String = (0..80)
        .map(|index| format!(" {},2000,21", index / 4))
        .collect();
    let sla = "sla = [{ latency = '500ms', share = 1 }],";
    let design = requests(&burst).design(&separated(
        sla,
        "",
        "kv_transfer = '20ms',",
        "replicas = 1,",
    ));
    let deployments = design["services"]["chat"]["deployments"]
        .as_array()
        .unwrap();
    let prefill = deployments
        .iter()
        .find(|own| own["name"] == "prompts")
        .unwrap();
    assert_at(prefill, "replicas", 4.0);
}

#[test]
fn service_needs_both_roles() {
    let study =
        separated("", "", ONE, "replicas = 1,").replace("role = 'decode'", "role = 'prefill'");
    assert!(
        requests("0,1,1")
            .error(&study)
            .contains("has no decode deployment")
    );
}

fn deepseek(pool: &str, deployment: &str) -> String {
    format!(
        "nodes.h100 = {{ like = 'server-8x-h100', hourly = {{ spot = 10 }} }}
         nodes.rack = {{ gpu = 'gb200', gpus = 72, price = 3000000, peak_power = '120kW' }}
         services.chat = {{ trace = 'chat.csv', model = 'deepseek-r1' }}
         designs.a = {{ pools.main = {{ {pool} }}, deploy.chat = {{ {deployment} precision = 'fp8' }} }}"
    )
}

#[test]
fn replica_over_two_nodes_is_lost_with_either() {
    let lab =
        requests("0,100,20 200,100,20").with_rows("spot.csv", "time,nodes 0,2 100,1 900,2 9000,2");
    let pool =
        "node = 'h100', count = 2, supply = 'spot', availability = 'spot.csv', notice = '0s'";
    let design = lab.design(&deepseek(pool, "replicas = 1, gpus = 16, pipeline = 2,"));
    assert_at(&design, "services.chat.deployments.0.lost_replicas", 1.0);
    assert!(at(&design, "services.chat.latency_ms.max") > 700e3);
}

#[test]
fn replica_beyond_a_node_takes_whole_nodes() {
    let error = requests("0,1,1").error(&deepseek(
        "node = 'h100', count = 2",
        "replicas = 1, gpus = 12,",
    ));
    assert!(error.contains("a multiple of 8"), "{error}");
}

#[test]
fn rack_is_bought_whole_and_no_replica_spans_two() {
    let sized = |replicas: u32| {
        let deployment =
            format!("replicas = {replicas}, gpus = 16, expert_parallel = 16, attention_dp = 16,");
        let results = requests("0,100,20").size(&deepseek("node = 'rack'", &deployment));
        at(best(&results), "gpus")
    };
    // Nine replicas have as many GPUs as two racks, but a rack holds only four.
    assert_eq!([sized(1), sized(8), sized(9)], [72.0, 144.0, 216.0]);
}

#[test]
fn model_that_fits_no_node_is_spread_over_two_and_keeps_its_precision() {
    let results = requests("0,100,20 60,100,20").size(&deepseek("node = 'h100'", ""));
    let launch = &best(&results)["services"]["chat"]["deployments"][0]["launch"];
    assert_at(launch, "nodes", 2.0);
    assert_eq!(launch["precision"], "fp8");
    let doubts = results["thin_evidence"].as_array().unwrap();
    let doubt = doubts
        .iter()
        .find(|doubt| doubt["kind"] == "unvalidated_speed")
        .unwrap();
    let remedy = doubt["remedy"].as_str().unwrap();
    assert!(
        remedy.contains("--random-input-len 100 --random-output-len 20"),
        "{remedy}"
    );
    assert!(
        remedy.contains("--model deepseek-r1 --gpu h100-sxm --gpus 16 --precision fp8"),
        "{remedy}"
    );
}

#[test]
fn lead_within_the_error_of_the_speeds_is_indicative() {
    let is_close = |price: u32| {
        let study = format!(
            "{FREE_TO_RUN}
             [nodes]
             a = {{ gpu = 'h100-sxm', gpus = 1, price = 30000 }}
             b = {{ gpu = 'h200-sxm', gpus = 1, price = {price} }}
             [services]
             chat = {{ trace = 'chat.csv', model = 'llama-3.1-8b' }}
             [designs]
             a.pools.main = {{ node = {{ try = ['a', 'b'] }}, count = 1 }}"
        );
        warns(&requests("0,100,20").run(&study), "close_call")
    };
    assert_eq!([is_close(33_000), is_close(60_000)], [true, false]);
}

#[test]
fn published_timing_is_used_only_for_the_very_engine_and_formats() {
    let source = |deployment: &str| {
        let study = format!(
            "services.chat = {{ trace = 'chat.csv', model = 'gpt-oss-120b' }}
             designs.a.pools.main = {{ node = 'server-8x-h200', count = 1 }}
             designs.a.deploy.chat = {{ {deployment} replicas = 1, gpus = 2 }}"
        );
        let mut design = requests("0,100,20").design(&study);
        design["services"]["chat"]["deployments"][0]["speed"]["source"].take()
    };
    assert_eq!(source("engine = 'vllm', precision = 'fp4',"), "published");
    assert_eq!(source("engine = 'sglang', precision = 'fp4',"), "datasheet");
    assert_eq!(source("engine = 'vllm',"), "datasheet");
}

#[test]
fn case_says_whether_separating_pays_at_the_price_that_size_then_finds() {
    let lab = Lab::new();
    let study = |deploy: &str| {
        format!(
            "[services.chat]
             trace = {{ preset = 'rag', requests_per_day = 1500000, length = '2m', shape = 'flat' }}
             model = 'qwen3-30b-a3b'
             sla = [{{ ttft = '2s', tpot = '20ms', share = 0.9 }}]
             [designs.a]
             pools.main = {{ node = 'one', count = {{ from = 1, to = 200 }} }}
             {deploy}"
        )
    };
    let separation = lab.size(&study(""))["case"]["separation"][0].take();
    let roles = "deploy.p = { service = 'chat', role = 'prefill' }\ndeploy.d = { service = 'chat', role = 'decode' }";
    let apart = lab.size(&study(roles));
    assert_at(
        &separation,
        "otherwise.total",
        at(best(&apart), "cost.total"),
    );
    assert_eq!(apart["case"]["separation"][0]["is_separate"], true);
}

#[cfg(unix)]
#[test]
fn script_starts_the_engine_with_the_plans_arguments_whatever_the_names() {
    use std::os::unix::fs::PermissionsExt;

    let lab = requests("0,100,20").with("vllm", "#!/bin/sh\necho \"$@\"\n");
    std::fs::set_permissions(lab.path().join("vllm"), PermissionsExt::from_mode(0o755)).unwrap();
    let name = "it's $(false) *";
    let study = deepseek(
        "node = 'h100', count = 2",
        "service = 'chat', replicas = 1, gpus = 16, pipeline = 2,",
    );
    lab.command(
        &study.replace("deploy.chat", &format!("deploy.\"{name}\"")),
        "run study.toml",
    )
    .success();
    let mut shell = std::process::Command::new("/bin/sh");
    shell.args(["results/serve.sh", name, "weights", "--node-rank=1"]);
    let said = Said::by(shell.current_dir(lab.path()).env("PATH", lab.path()));
    assert_eq!(
        said.out.trim(),
        "serve weights --tensor-parallel-size 8 --pipeline-parallel-size 2 --nnodes 2 --max-num-seqs 1024 \
         --max-num-batched-tokens 8192 --max-model-len 163840 --node-rank=1"
    );
}
