//! Services: routing, limits, scaling, and sharing a pool with jobs.

use crate::lab::*;

fn service(keys: &str, deploy: &str) -> String {
    format!(
        "[services.api]\ntrace = 'requests.csv'\nmodel = 'classifier'\n{keys}\n[designs.a.pools]\n{ONE_BOX}\n[designs.a.deploy]\n{deploy}\n"
    )
}

fn requests(times: impl IntoIterator<Item = f64>) -> Lab {
    Lab::new().with_rows(
        "requests.csv",
        &times
            .into_iter()
            .fold("time".to_owned(), |rows, time| format!("{rows} {time:.4}")),
    )
}

/// A step takes 10 ms, and 1 ms more for each prompt token in it.
const LLM: &str = "
timing = [{ model = 'llm', gpu = 'a100-80gb-sxm', step = '10ms', per_prefill_token = '1ms', per_sequence = '0s', per_context_token = '0s', kv_tokens = 100000 }]
designs.a = { pools.main = { node = 'box', count = 1 }, deploy.chat.replicas = 2 }
[services.chat]
model = 'llm'
";

#[test]
fn full_queue_and_timeout_reject_and_count_as_misses() {
    let lab = requests([0.0, 0.001, 0.002, 0.003]);
    let sla = "sla = [{ latency = '1s', share = 0.9 }]";
    let limited = lab.design(&service(
        &format!("max_queue = 1\n{sla}"),
        "api.replicas = 1",
    ));
    assert_at(&limited, "services.api.queue_full", 2.0);
    assert_at(&limited, "services.api.sla.0.attained", 0.5);
    assert_at(
        &lab.design(&service("timeout = '20ms'", "api.replicas = 1")),
        "services.api.timed_out",
        1.0,
    );
}

#[test]
fn weighted_routing_gives_the_faster_replica_more() {
    let lab = requests((0..400).map(f64::from));
    let slow = "timing = [{ model = 'classifier', gpu = 'l40s', batch = { 1 = '30ms' } }]";
    let deploy = "api = { pool = 'main', replicas = 1 }\nslow = { service = 'api', pool = 'old', replicas = 1 }";
    let mean = |routing: &str| {
        let study = service(&format!("routing = '{routing}'"), deploy).replace(
            ONE_BOX,
            &format!("{ONE_BOX}\nold = {{ node = 'server-4x-l40s', count = 1 }}"),
        );
        at(
            &lab.design(&format!("{slow}\n{study}")),
            "services.api.latency_ms.mean",
        )
    };
    assert_eq!(
        [mean("round-robin"), mean("weighted"), mean("least-loaded")],
        [20.0, 15.0, 10.0]
    );
}

#[test]
fn stated_hit_rate_shortens_the_prefill() {
    let lab = Lab::new().with_rows("chat.csv", "time,input_tokens,output_tokens 0,100,3");
    let design = lab.design(&format!("{LLM}trace = 'chat.csv'\nprefix_hit_rate = 0.75"));
    assert_at(&design, "services.chat.ttft_ms.mean", 35.0);
    assert_at(&design, "services.chat.latency_ms.mean", 55.0);
}

#[test]
fn cache_aware_routing_finds_the_replica_that_holds_the_prefix() {
    let row = |time: u32, last: u32| {
        format!(
            r#"{{"timestamp":{time},"input_length":1024,"output_length":1,"hash_ids":[1,{last}]}}"#
        )
    };
    let lab = Lab::new().with_rows("chat.jsonl", &format!("{} {}", row(0, 2), row(9000, 3)));
    let cached = |routing: &str| {
        at(
            &lab.design(&format!(
                "{LLM}trace = 'chat.jsonl'\nprefix_cache = true\nrouting = '{routing}'"
            )),
            "services.chat.cached_tokens",
        )
    };
    assert_eq!([cached("round-robin"), cached("cache-aware")], [0.0, 512.0]);
}

#[test]
fn scaling_from_zero_costs_a_sync_and_a_cold_start() {
    let lab = requests([0.0, 1000.0]);
    let design = lab.design(&service(
        "",
        "api = { cold_start = '40s', autoscale = { policy = 'hpa', min = 0, max = 4, target = 5 } }",
    ));
    // The requests are noticed at 15 and 1,005 s.
    assert_at(&design, "services.api.latency_ms.mean", 50_010.0);
    assert_at(&design, "services.api.deployments.0.cold_starts", 2.0);
}

#[test]
fn both_feedback_policies_settle_at_the_replicas_that_the_rate_needs() {
    let lab = requests((0..90_000).map(|index| f64::from(index) / 150.0));
    for rule in [
        "policy = 'hpa', target = 50",
        "policy = 'threshold', up = 60, down = 20",
    ] {
        let design = lab.design(&service(
            "",
            &format!(
                "api = {{ cold_start = '5s', autoscale = {{ {rule}, metric = 'rate', max = 8 }} }}"
            ),
        ));
        assert_at(&design, "services.api.deployments.0.peak_replicas", 3.0);
    }
}

#[test]
fn jobs_fill_the_night_and_are_evicted_in_the_morning() {
    let lab =
        requests([0.0, 80_000.0]).with_rows("jobs.csv", "submit,duration,gpus 0,36000,8 80000,1,0");
    let by_day = "api.autoscale = { policy = 'schedule', schedule = [{ from = '08:00', to = '20:00', replicas = 2 }] }";
    let end = |stream: &str| {
        lab.times(
            &format!(
                "{}[jobs.work]\ntrace = 'jobs.csv'\n{stream}",
                service("", by_day)
            ),
            "end_s",
        )
    };
    // Eight of its ten hours are done by 08:00, and the rest from 20:00.
    assert_eq!(
        end("preemptible = true\ncheckpoint.every = '1h'"),
        "79200 80001"
    );
    assert_eq!(end(""), "36000 80001");
}

#[test]
fn replicas_that_are_left_out_are_worked_out_for_the_load_that_must_be_carried() {
    // 250 requests a second, evenly spaced, need three replicas of 100 a second.
    let lab = requests((0..5000).map(|index| f64::from(index) / 250.0));
    let study = service("sla = [{ latency = '50ms', share = 0.99 }]", "");
    assert_at(
        &lab.design(&study),
        "services.api.deployments.0.replicas",
        3.0,
    );
    assert_at(
        &lab.design(&format!("horizon = '20s'\ndemand.headroom = 1\n{study}")),
        "services.api.deployments.0.replicas",
        5.0,
    );
}

#[test]
fn model_that_does_not_fit_is_reported_with_the_memory_that_it_needs() {
    let lab = Lab::new().with_rows("chat.csv", "time,input_tokens,output_tokens 0,100,3");
    let study = |gpus: &str| {
        format!(
            "services.chat = {{ trace = 'chat.csv', model = 'llama-3.3-70b' }}\ndesigns.a = {{ pools.{ONE_BOX}, deploy.chat = {{ replicas = 1, gpus = {gpus} }} }}"
        )
    };
    let error = lab.error(&study("1"));
    assert!(
        error.contains("GiB") && error.contains("study.toml:4"),
        "{error}"
    );
    let swept = lab.run(&study("{ try = [1, 4] }"));
    assert!(swept["designs"][0]["obstacle"].is_string() && swept["recommended"] == "a chat.gpus=4");
}

#[test]
fn service_is_the_same_whether_it_is_simulated_alone_or_with_the_cluster() {
    let lab = requests((0..3000).map(|index| f64::from(index).powf(0.5)))
        .with_rows("jobs.csv", "submit,duration,gpus 0,20,4 54,20,4");
    let study = format!(
        "{}[jobs.work]\ntrace = 'jobs.csv'",
        service("", "api.replicas = 2")
    );
    // Failures that never come keep the service in the cluster's own simulation.
    let joint = study.replace(
        "count = 1",
        "count = 1, failures = { every = '100y', repair = '1s' }",
    );
    let (alone, joint) = (lab.design(&study), lab.design(&joint));
    for path in [
        "services.api.latency_ms.mean",
        "services.api.deployments.0.busy",
        "utilization.busy",
        "cost.total",
    ] {
        assert_within(&alone, path, at(&joint, path), 1e-12);
    }
}

#[test]
fn long_prompt_goes_to_a_replica_that_can_hold_it() {
    let lab = Lab::new().with_rows(
        "chat.csv",
        "time,input_tokens,output_tokens 0,1000,3 9,1000,3",
    );
    let small = "{ model = 'llm', gpu = 'l40s', step = '1ms', per_prefill_token = '1us', per_sequence = '0s', per_context_token = '0s', kv_tokens = 500 }, {";
    let mixed = LLM.replacen('{', small, 1).replace(
        "deploy.chat.replicas = 2",
        "pools.old = { node = 'server-4x-l40s', count = 1 }, deploy.small = { service = 'chat', pool = 'old', replicas = 1 }, deploy.chat = { pool = 'main', replicas = 1 }",
    );
    assert_at(
        &lab.design(&format!("{mixed}trace = 'chat.csv'")),
        "services.chat.completed",
        2.0,
    );
}
