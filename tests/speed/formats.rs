//! Each benchmark tool's layout, with made-up figures.

use serde_json::{Value, json};

use crate::support::{Desk, Record, assert_says, records};

#[track_caller]
fn assert_cells(row: &Record, cells: &str) {
    for (column, value) in cells
        .split_whitespace()
        .filter_map(|cell| cell.split_once('='))
    {
        assert_eq!(row[column], value, "{column}");
    }
}

fn vllm_run(rate: Value, clients: Value, completed: u32) -> Value {
    json!({ "date": "20260105-101500", "model_id": "acme/Llama-3.1-8B-Instruct-FP8", "gpu": "NVIDIA H200", "gpus": "2",
        "num_prompts": 100, "completed": completed, "request_rate": rate, "max_concurrency": clients, "burstiness": 1.0,
        "total_input_tokens": 50_000, "total_output_tokens": 8000, "request_throughput": 4.5,
        "median_ttft_ms": 40.0, "p99_ttft_ms": 90.0, "mean_tpot_ms": 7.5, "mean_e2el_ms": 640.0 })
}

#[test]
fn vllm_runs_are_read_and_one_with_failures_is_left_out_aloud() {
    let runs = [
        vllm_run(json!("inf"), json!(8), 100),
        vllm_run(json!(5.0), json!(null), 100),
        vllm_run(json!(9), json!(1), 70),
    ];
    let desk = Desk::with(&[("runs.json", &runs.map(|run| run.to_string()).join("\n"))]);
    let (table, notes) = desk.run("predict runs.json", 0);
    let [closed, open] = records(&table).try_into().unwrap();
    assert_cells(
        &closed,
        "gpus=2 input_max=500 output_min=80 concurrency=8 rate= ttft_p99_ms=90 tpot_mean_ms=7.5",
    );
    assert_cells(
        &open,
        "concurrency= rate=5 arrivals=poisson latency_mean_ms=640",
    );
    assert_says(
        &notes,
        &[
            "30 failed",
            "llama-3.1-8b in fp8",
            "h200-sxm",
            "--save-detailed",
        ],
    );
}

#[test]
fn bursty_vllm_run_is_refused_with_its_line() {
    let mut bursty = vllm_run(json!(5.0), json!(null), 100);
    bursty["burstiness"] = json!(0.3);
    let desk = Desk::with(&[(
        "runs.json",
        &format!("{}\n{bursty}", vllm_run(json!(5.0), json!(null), 100)),
    )]);
    desk.refuses("predict runs.json", &["runs.json:2", "--burstiness"]);
}

#[test]
fn run_with_endless_answers_is_refused_at_once() {
    let mut run = vllm_run(json!(5.0), json!(null), 100);
    run["total_output_tokens"] = json!(1e18);
    let desk = Desk::with(&[("runs.json", &run.to_string())]);
    desk.refuses(
        "calibrate runs.json -o fit.toml",
        &["runs.json", "output_max", "1000000"],
    );
}

#[test]
fn guidellm_time_per_token_is_its_inter_token_latency() {
    let summary = |mean: f64, deviation: f64| json!({ "successful": { "mean": mean, "median": mean, "std_dev": deviation, "percentiles": { "p99": mean * 2.0 } } });
    let benchmark = |strategy: Value| {
        json!({ "config": { "strategy": strategy, "backend": { "model": "qwen2.5-7b" } }, "metrics": {
            "request_totals": { "successful": 50, "errored": 0, "incomplete": 2 },
            "prompt_token_count": summary(300.0, 57.7), "output_token_count": summary(40.0, 0.0),
            "time_to_first_token_ms": summary(60.0, 1.0), "inter_token_latency_ms": summary(9.0, 1.0),
            "time_per_output_token_ms": summary(10.3, 1.0), "request_latency": summary(0.5, 0.1) } })
    };
    let strategies = [
        json!({ "type_": "throughput" }),
        json!({ "type_": "constant", "rate": 3.0 }),
    ];
    let desk = Desk::with(&[(
        "sweep.json",
        &json!({ "benchmarks": strategies.map(benchmark) }).to_string(),
    )]);
    desk.refuses("predict sweep.json", &["--gpu"]);
    let [row] = desk.predict("sweep.json --gpu l40s").try_into().unwrap();
    // A uniform spread of 200 has a deviation of 57.7.
    assert_cells(
        &row,
        "input_min=200 input_max=400 rate=3 arrivals=even requests=52",
    );
    assert_cells(
        &row,
        "ttft_p50_ms=60 ttft_p99_ms=120 tpot_mean_ms=9 latency_mean_ms=500",
    );
}

fn timing(files: &[(&str, &str)], options: &str) -> String {
    let desk = Desk::with(files);
    let names: Vec<&str> = files.iter().map(|(name, _)| *name).collect();
    desk.run(
        &format!("calibrate {} -o fit.toml {options}", names.join(" ")),
        0,
    );
    desk.read("fit.toml")
}

#[test]
fn perf_analyzer_counts_items_and_microseconds() {
    let table = "Concurrency,Inferences/Second,Client Send,p50 latency,Avg latency\n1,400,9,10000,10000\n2,500,9,16000,16000\n";
    let text = timing(&[("perf.csv", table)], "--model ocr --gpu l4 --batch 4");
    assert_says(&text, &[r#"batch = { 4 = "10ms", 8 = "16ms" }"#]);
}

#[test]
fn model_analyzer_gives_a_timing_for_each_config_and_the_fastest_is_the_default() {
    let table = "Model,Batch,Concurrency,Model Config Path,Throughput (infer/sec),p99 Latency (ms)
ocr,1,1,fast,200,6\nocr,1,1,slow,100,12\n";
    let desk = Desk::with(&[
        ("ma.csv", table),
        (
            "ask.csv",
            "model,gpu,engine,concurrency\nocr,l4,,1\nocr,l4,slow,1\n",
        ),
    ]);
    desk.run("calibrate ma.csv --gpu l4 -o fit.toml", 0);
    let rows = desk.predict("ask.csv --timing fit.toml");
    assert_eq!(
        [0, 1].map(|row| rows[row]["predicted_latency_mean_ms"].as_str()),
        ["5", "10"]
    );
}

#[test]
fn locust_and_k6_describe_a_cpu_server() {
    let locust = "Type,Name,Request Count,Failure Count,Median Response Time,Average Response Time,Requests/s
POST,/a,100,0,30,30,5\nPOST,/b,100,0,50,50,5\n,Aggregated,200,0,40,40,10\n";
    let k6 = json!({ "metrics": { "http_reqs": { "count": 800, "rate": 80 }, "http_req_duration": { "avg": 50 },
        "http_req_failed": { "passes": 0, "fails": 800 } } });
    let text = timing(
        &[("a_stats.csv", locust), ("k6.json", &k6.to_string())],
        "--model ocr --node aws-c7g.4xlarge",
    );
    // Locust's users paused, so each request was alone. Under k6, 80 a second for 50 ms is 4 in
    // flight.
    assert_says(
        &text,
        &[
            "node = \"aws-c7g.4xlarge\"",
            r#"batch = { 1 = "40ms", 4 = "50ms" }"#,
        ],
    );
}

#[test]
fn other_files_are_refused_with_what_would_do() {
    for text in [
        "",
        "{}",
        "{\"completed\": ",
        "time,input_tokens\n0,5\n",
        "model,gpu,concurrency\n",
    ] {
        Desk::with(&[("runs.txt", text)]).refuses("predict runs.txt", &["runs.txt", "help: "]);
    }
}

#[test]
fn newer_tools_give_the_same_run() {
    let files = [
        (
            "sglang.jsonl",
            r#"{"request_rate": Infinity, "max_concurrency": 4, "completed": 40, "total_input_tokens": 12000, "total_output_tokens": 4000, "mean_e2e_latency_ms": 2000, "mean_tpot_ms": 9}"#,
        ),
        (
            "genai.csv",
            "Metric,avg,p50\nRequest Latency (ms),\"2,000.00\",1\nInter Token Latency (us),9000,1\nInput Sequence Length,300,1\nOutput Sequence Length,100,1\n\nMetric,Value\nRequest Throughput (per sec),2.00\n",
        ),
        (
            "stage.json",
            r#"{"load_summary": {"concurrency": 4}, "successes": {"count": 40, "prompt_tokens": {"mean": 300}, "output_len": {"mean": 100}, "latency": {"request_latency": {"mean": 2}, "time_per_output_token": {"mean": 0.009}}}}"#,
        ),
    ];
    let desk = Desk::with(&files);
    for (name, _) in files {
        let rows = desk.predict(&format!("{name} --model llama-3.1-8b --gpu h100-sxm"));
        assert_cells(
            &rows[0],
            "concurrency=4 input_max=300 output_min=100 latency_mean_ms=2000 tpot_mean_ms=9",
        );
    }
}

#[test]
fn lengths_of_a_detailed_run_are_replayed_as_they_were() {
    let mut run = vllm_run(json!("inf"), json!(100), 100);
    run["input_lens"] = json!(vec![500; 100]);
    let throughput = |outputs: Vec<u32>| {
        let mut run = run.clone();
        run["output_lens"] = json!(outputs);
        let rows = Desk::with(&[("run.json", &run.to_string())]).predict("run.json");
        rows[0]["predicted_throughput"].parse::<f64>().unwrap()
    };
    let long_tail = [vec![10; 99], vec![7010]].concat();
    assert!(throughput(long_tail) * 10.0 < throughput(vec![80; 100]));
}

#[test]
fn health_checks_and_other_models_do_not_blur_a_timing() {
    let locust = "Type,Name,Request Count,Failure Count,Average Response Time,Requests/s\nPOST,/run,50,0,300,1\nGET,/healthz,450,0,2,9\n";
    let analyzer =
        "Model,Batch,Concurrency,Throughput (infer/sec)\n\"a,b\",\"1,1\",\"1,1\",\"75, [25,50]\"\n";
    let by_rate = "Model,Batch,Request Rate,Throughput (infer/sec)\nc,1,10,10\nc,1,99,40\n";
    let desk = Desk::with(&[
        ("l.csv", locust),
        ("mixed.csv", &locust.replace("healthz", "tag")),
        ("a.csv", analyzer),
        ("r.csv", by_rate),
    ]);
    desk.run("calibrate l.csv --model ocr --gpu l4 -o l.toml", 0);
    desk.run("calibrate a.csv r.csv --gpu l4 -o a.toml", 0);
    assert_says(
        &(desk.read("l.toml") + &desk.read("a.toml")),
        &["300ms", "40ms", "20ms", "25ms"],
    );
    desk.refuses(
        "calibrate mixed.csv --model ocr --gpu l4 -o m.toml",
        &["very different"],
    );
}
