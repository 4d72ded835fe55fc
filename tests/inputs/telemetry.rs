//! GPU and host metrics, and the advice drawn from them.

use serde_json::json;

use super::*;

fn telemetry(content: impl AsRef<[u8]>, options: &[&str]) -> Value {
    Desk::with("n1", content).json("profile", &[&["n1"], options].concat())["telemetry"].take()
}

/// Four hours of samples, a minute apart.
fn series(name: &str, mut labels: Value, value: impl Fn(usize) -> f64) -> Value {
    labels["__name__"] = name.into();
    let values: Vec<_> = (0..240)
        .map(|minute| json!([MONDAY + minute * 60, value(minute).to_string()]))
        .collect();
    json!({ "metric": labels, "values": values })
}

fn reply(result: Vec<Value>) -> String {
    json!({ "status": "success", "data": { "resultType": "matrix", "result": result } }).to_string()
}

fn h100(pod: &str, percent: impl Fn(usize) -> f64, gib: f64) -> Vec<Value> {
    let labels = json!({ "gpu": "0", "UUID": pod, "Hostname": "n1", "modelName": "NVIDIA H100 80GB HBM3", "namespace": "ml", "pod": pod });
    vec![
        series("DCGM_FI_DEV_GPU_UTIL", labels.clone(), percent),
        series("DCGM_FI_DEV_FB_USED", labels, |_| gib * 1024.0),
    ]
}

fn host(user: f64, iowait: f64) -> Vec<Value> {
    let counter = |(mode, share): (&str, f64)| {
        series(
            "node_cpu_seconds_total",
            json!({ "instance": "n1.example.org:9100", "cpu": "0", "mode": mode }),
            |minute| minute as f64 * 60.0 * share,
        )
    };
    [
        ("user", user),
        ("iowait", iowait),
        ("idle", 1.0 - user - iowait),
    ]
    .map(counter)
    .into()
}

#[test]
fn each_export_gives_mean_compute_use() {
    let cases = [
        ("nvidia-smi.csv", "n1 gpu0", 0.3),
        ("nvidia-smi.csv", "n1 gpu1", 0.9),
        ("dmon.txt", "n1 gpu0", 0.6),
        ("dcgmi.txt", "n1 gpu1", 0.5),
        ("dcgm.prom", "n1 gpu1", 0.75),
        ("cloudwatch.json", "gpu", 0.2),
    ];
    for (file, gpu, mean) in cases {
        assert_near(
            &named(&telemetry(sample(file), &[])["gpus"], gpu)["compute"]["mean"],
            mean,
        );
    }
}

#[test]
fn memory_is_the_same_with_and_without_units_in_the_cells() {
    let with_units = sample("nvidia-smi.csv");
    for text in [with_units.replace(" MiB", "").replace(" %", ""), with_units] {
        let gpu = telemetry(text, &[])["gpus"][0].take();
        assert_eq!(
            (&gpu["memory_gib"]["max"], &gpu["gpu"]),
            (&4.0.into(), &"l4".into())
        );
    }
}

#[test]
fn mig_parent_is_not_idle_or_priced_and_blank_markers_are_not_values() {
    let gpus = telemetry(sample("dcgm.prom"), &[])["gpus"].take();
    let parent = named(&gpus, "n1 gpu0");
    assert!(
        parent["compute"].is_null()
            && parent["memory_gib"].is_null()
            && parent["cost_per_month"].is_null()
    );
    assert_eq!(named(&gpus, "n1 gpu0 3g.40gb#2")["compute"]["max"], 1.0);
}

#[test]
fn only_long_spells_are_idle_and_they_cost_their_share_of_the_month() {
    // Idle for one hour, and later for 20 minutes, of four hours.
    let export = reply(h100(
        "a",
        |minute| {
            if minute < 60 || (100..120).contains(&minute) {
                2.0
            } else {
                95.0
            }
        },
        40.0,
    ));
    let profile = telemetry(&export, &["--gpu-hour", "4"]);
    assert_near(&profile["gpus"][0]["idle"], 0.25);
    assert_near(&profile["idle_cost_per_month"], 0.25 * 730.0 * 4.0);
    assert_near(
        &telemetry(&export, &["--idle-for", "15m"])["gpus"][0]["idle"],
        80.0 / 240.0,
    );
    assert_eq!(
        telemetry(&export, &["--idle-below", "0.01"])["gpus"][0]["idle"],
        0.0
    );
}

#[test]
fn starved_gpu_is_told_from_an_oversized_one() {
    let verdict = |host: Vec<Value>| {
        telemetry(reply([h100("a", |_| 8.0, 6.0), host].concat()), &[])["gpus"][0].take()
    };
    for (host, bottleneck) in [
        (host(0.95, 0.0), "starved_by_cpu"),
        (host(0.2, 0.3), "starved_by_io"),
    ] {
        let gpu = verdict(host);
        assert_eq!(
            (&gpu["bottleneck"], &gpu["fits"]),
            (&bottleneck.into(), &Value::Null)
        );
    }
    assert_eq!(verdict(Vec::new())["bottleneck"], "oversized_or_starved");
    let oversized = verdict(host(0.1, 0.0));
    assert_eq!(
        (&oversized["bottleneck"], &oversized["level"]),
        (&"oversized".into(), &"low".into())
    );
    assert!(oversized["fits"]["saving_per_month"].as_f64() > Some(0.0));
}

#[test]
fn smaller_hardware_must_hold_the_peak_and_the_buffer() {
    // A T4, the cheapest GPU, has under 15 GiB: that holds 11 GiB and a quarter more, but not 13.
    let fit = |gib, options: &[&str]| {
        telemetry(reply(h100("a", |_| 5.0, gib)), options)["gpus"][0]["fits"]["gpu"].take()
    };
    assert_eq!(fit(11.0, &[]), "t4");
    assert_ne!(fit(13.0, &[]), "t4");
    assert_eq!(fit(13.0, &["--buffer", "0"]), "t4");
    let busy = telemetry(reply(h100("a", |_| 95.0, 11.0)), &[])["gpus"][0].take();
    assert_eq!(
        (&busy["level"], &busy["bottleneck"], &busy["fits"]),
        (&"high".into(), &"compute".into(), &Value::Null)
    );
}

#[test]
fn replicas_of_a_deployment_are_one_workload() {
    let export = reply(
        [
            h100("chat-7d9f8c6b5-x2k4p", |_| 20.0, 8.0),
            h100("chat-7d9f8c6b5-q8w7z", |_| 60.0, 8.0),
        ]
        .concat(),
    );
    let workloads = telemetry(export, &["--gpu-hour", "1"])["workloads"].take();
    assert_near(&named(&workloads, "ml/chat")["compute"]["mean"], 0.4);
    assert_near(&named(&workloads, "ml/chat")["cost_per_month"], 2.0 * 730.0);
}

#[test]
fn jobs_take_their_own_use_from_telemetry_and_the_rest_take_the_mean() {
    let export = reply([h100("fit-0", |_| 80.0, 30.0), h100("other", |_| 20.0, 50.0)].concat());
    let trace = Desk::with_samples(&["pods.json"])
        .and("gpu.json", export)
        .trace(&["pods.json", "--set", "telemetry=gpu.json"]);
    // Both attempts of `fit` have 80% and 30 GiB; `small` gets the mean of 50% and the peak of 50
    // GiB.
    assert_near(
        &trace["distributions"]["gpu_util"]["mean"],
        (0.8 + 0.8 + 0.5) / 3.0,
    );
    assert_near(
        &trace["distributions"]["gpu_memory_gib"]["mean"],
        (30.0 + 30.0 + 50.0) / 3.0,
    );
    assert!(warns(&trace, "unmatched_telemetry"));
}

#[test]
fn failed_or_empty_query_says_what_to_do() {
    refuse(
        r#"{"status":"error","errorType":"bad_data","error":"too many points"}"#,
        &[],
        &["too many points", "in pieces"],
    );
    refuse(reply(Vec::new()), &[], &["no values"]);
    refuse(
        reply(vec![series("DCGM_FI_DEV_GPU_TEMP", json!({}), |_| 50.0)]),
        &[],
        &["DCGM_FI_DEV_GPU_UTIL"],
    );
}
