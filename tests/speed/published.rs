//! The figures in docs/accuracy.md, from the public data in `GPUPLAN_DATA`. Run them with
//! `--ignored`.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use serde_json::Value;

use crate::support::{Desk, Record, number, records};

const MEASURES: [&str; 4] = ["tpot_mean", "latency_mean", "ttft_p50", "ttft_p99"];

fn measured(name: &str) -> String {
    let folder =
        std::env::var_os("GPUPLAN_DATA").expect("GPUPLAN_DATA must name the folder of public data");
    let path = std::path::Path::new(&folder).join("measured").join(name);
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// Percentages must be as the manual says, to a point or a tenth of their size.
#[track_caller]
fn check(title: &str, found: &[f64], stated: &[f64]) {
    println!("{title}: {found:.1?}");
    let agrees =
        |(found, stated): (&f64, &f64)| (found - stated).abs() <= (stated.abs() / 10.0).max(1.0);
    assert!(
        found.iter().zip(stated).all(agrees),
        "{title}: the manual says {stated:?}"
    );
}

fn median_and_p90(errors: impl Iterator<Item = f64>) -> [f64; 2] {
    let mut errors: Vec<f64> = errors.map(f64::abs).collect();
    errors.sort_by(f64::total_cmp);
    let count = errors.len();
    [
        f64::midpoint(errors[(count - 1) / 2], errors[count / 2]),
        errors[count * 9 / 10],
    ]
}

fn errors(rows: &[Record]) -> Vec<f64> {
    let for_measure = |measure| {
        median_and_p90(
            rows.iter()
                .map(|row| number(row, &format!("error_{measure}_percent"))),
        )
    };
    MEASURES.into_iter().flat_map(for_measure).collect()
}

#[derive(Clone)]
struct Runs {
    header: String,
    rows: Vec<String>,
}

impl Runs {
    fn read(name: &str, gpu: &str) -> Self {
        let text = measured(name);
        let (header, rows) = text.split_once('\n').unwrap();
        let rows = rows
            .lines()
            .filter(|row| row.split(',').nth(1).unwrap().starts_with(gpu));
        let rows: Vec<String> = rows.map(str::to_owned).collect();
        assert!(!rows.is_empty(), "{name} has no runs on `{gpu}`");
        Self {
            header: header.to_owned(),
            rows,
        }
    }

    fn closed(gpu: &str) -> Self {
        Self::read("closed-loop-70b.csv", gpu)
    }

    fn predicted(&self, fitted_on: Option<&Self>) -> Vec<Record> {
        let text = |runs: &Self| format!("{}\n{}\n", runs.header, runs.rows.join("\n"));
        let desk = Desk::with(&[("test.csv", &text(self))]);
        let Some(fit) = fitted_on else {
            return desk.predict("test.csv --datasheet");
        };
        desk.write("fit.csv", &text(fit));
        desk.run("calibrate fit.csv -o fit.toml", 0);
        desk.predict("test.csv --timing fit.toml")
    }

    /// Fits each configuration on some of its rows, drawn at random, and predicts the rest. Draws
    /// are pooled.
    fn held_out(&self, draws: u64, fitted: fn(usize) -> usize) -> Vec<Record> {
        let configuration = |row: &String| row.split(',').take(3).collect::<String>();
        let draw = |seed| {
            let mut rows = self.rows.clone();
            rows.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
            rows.sort_by_key(configuration);
            let [mut fit, mut test] = [(); 2].map(|()| Self {
                rows: Vec::new(),
                ..self.clone()
            });
            for group in rows.chunk_by(|a, b| configuration(a) == configuration(b)) {
                let (first, rest) = group.split_at(fitted(group.len()));
                fit.rows.extend_from_slice(first);
                test.rows.extend_from_slice(rest);
            }
            test.predicted(Some(&fit))
        };
        (0..draws).flat_map(draw).collect()
    }
}

fn sets() -> [(&'static str, Runs); 3] {
    let open = Runs::read("open-loop-8b.csv", "");
    [
        ("70B, Hopper", Runs::closed("h")),
        ("70B, MI300X", Runs::closed("mi")),
        ("8B", open),
    ]
}

#[test]
#[ignore = "needs the public data in GPUPLAN_DATA"]
fn datasheet_against_whole_tables() {
    let cases = [
        ("llama-70b-2025", [9.0, 20.9]),
        ("gpt-oss-120b-2025", [6.4, 15.3]),
        ("deepseek-r1-2025", [11.0, 23.8]),
        ("deepseek-r1-2026", [11.3, 30.2]),
        ("deepseek-r1-disaggregated", [10.9, 41.2]),
        ("moe-2026-means", [8.4, 21.8]),
        ("nvidia-sweeps", [7.7, 19.5]),
        ("cloudrift", [14.6, 36.4]),
        ("open-loop-8b", [10.6, 48.9]),
        ("ibm-small-gpus-2023", [43.7, 66.6]),
        ("gpustack-eagle3", [9.2, 33.2]),
        ("dstack-prefill-decode-ratio", [10.6, 44.7]),
    ];
    for (name, stated) in cases {
        let rows = Runs::read(&format!("{name}.csv"), "").predicted(None);
        let errors = rows
            .iter()
            .filter_map(|row| row["error_tpot_mean_percent"].parse().ok());
        check(name, &median_and_p90(errors), &stated);
    }
}

#[test]
#[ignore = "needs the public data in GPUPLAN_DATA"]
fn stated_error_of_a_timing_that_is_carried_over_is_that_between_vendors() {
    let rows = Runs::closed("mi").predicted(Some(&Runs::closed("h")));
    let words = rows[0]["predicted_from"].split(' ');
    let stated: Vec<f64> = words
        .filter_map(|word| word.strip_suffix('%')?.parse().ok())
        .collect();
    assert_eq!(stated.len(), 2);
    check(&rows[0]["predicted_from"], &errors(&rows)[..2], &stated);
}

#[test]
#[ignore = "needs the public data in GPUPLAN_DATA"]
fn calibrated_on_half_the_runs() {
    let stated = [
        [2.1, 11.3, 2.6, 11.7, 3.9, 12.2, 5.5, 14.6],
        [4.9, 10.3, 4.5, 10.5, 8.6, 25.5, 11.9, 37.0],
        [2.2, 7.2, 2.6, 8.9, 6.4, 16.2, 7.2, 38.6],
    ];
    for ((title, runs), stated) in sets().into_iter().zip(stated) {
        check(
            &format!("half, {title}"),
            &errors(&runs.held_out(3, |rows| rows.div_ceil(2))),
            &stated,
        );
    }
}

#[test]
#[ignore = "needs the public data in GPUPLAN_DATA"]
fn calibrated_on_four_runs() {
    let stated = [
        [2.0, 10.2, 2.2, 10.4, 4.0, 12.4, 6.2, 16.8],
        [5.3, 12.9, 5.5, 13.1, 9.9, 28.2, 13.0, 42.1],
        [3.6, 15.3, 4.1, 16.2, 10.2, 26.0, 9.3, 46.0],
    ];
    for ((title, runs), stated) in sets().into_iter().zip(stated) {
        check(
            &format!("four, {title}"),
            &errors(&runs.held_out(8, |_| 4)),
            &stated,
        );
    }
}

#[test]
#[ignore = "needs the public data in GPUPLAN_DATA"]
fn carried_over_to_another_gpu() {
    let cases = [
        ("h100", "h200", [1.9, 8.5, 1.9, 8.7, 8.2, 16.4, 8.8, 19.8]),
        ("h200", "h100", [1.1, 7.4, 1.7, 7.9, 15.0, 33.5, 6.8, 30.9]),
        ("h", "mi", [9.3, 25.0, 9.6, 24.6, 24.3, 41.6, 22.9, 51.0]),
        ("mi", "h", [9.5, 18.3, 8.9, 17.7, 29.8, 51.6, 20.0, 46.3]),
    ];
    for (from, to, stated) in cases {
        let fit = Runs::closed(from);
        let test = Runs::closed(to);
        check(
            &format!("from {from} to {to}"),
            &errors(&test.predicted(Some(&fit))),
            &stated,
        );
    }
}

#[test]
#[ignore = "needs the public data in GPUPLAN_DATA"]
fn datasheet_against_argonne_a100_batches() {
    let table = measured("argonne-static-batch.csv");
    // Llama 3 and Qwen2 have the shapes of their successors.
    let models = [
        ("meta-llama/Llama-2-7b-hf", "llama-2-7b"),
        ("meta-llama/Llama-2-70b-hf", "llama-2-70b"),
        ("meta-llama/Meta-Llama-3-8B", "llama-3.1-8b"),
        ("meta-llama/Meta-Llama-3-70B", "llama-3.1-70b"),
        ("mistralai/Mistral-7B-v0.1", "mistral-7b-v0.1"),
        ("mistralai/Mixtral-8x7B-v0.1", "mixtral-8x7b"),
        ("Qwen/Qwen2-7B", "qwen2.5-7b"),
    ];
    let runs = records(&table)
        .into_iter()
        .filter(|run| run["Hardware"].contains("A100"))
        .filter_map(|run| {
            let (_, model) = models.iter().find(|(theirs, _)| *theirs == run["Model"])?;
            let [engine, gpus, tokens, batch] = [
                "Framework",
                "Num of Hardware",
                "Input Output Length",
                "Batch Size",
            ]
            .map(|column| &run[column]);
            let throughput = number(&run, "Batch Size") / number(&run, "Latency");
            Some(format!(
                "{model},{engine},{gpus},{tokens},{tokens},{batch},{batch},{throughput}\n"
            ))
        });
    let header = "model,engine,gpus,input_max,output_max,concurrency,requests,throughput";
    let desk = Desk::with(&[(
        "runs.csv",
        &format!("{header}\n{}", runs.collect::<String>()),
    )]);
    let rows = desk.predict("runs.csv --gpu a100-40gb-sxm");
    let kind = |row: &Record| match (row["model"].as_str(), row["gpus"].as_str()) {
        ("mixtral-8x7b", _) => "Mixtral",
        (_, "1") => "one GPU",
        _ => "several GPUs",
    };
    let cases = [
        ("vLLM", "one GPU", [8.9, 20.0]),
        ("vLLM", "several GPUs", [24.8, 35.9]),
        ("vLLM", "Mixtral", [17.8, 20.6]),
        ("TensorRT-LLM", "one GPU", [5.0, 18.7]),
        ("TensorRT-LLM", "several GPUs", [14.9, 29.5]),
        ("TensorRT-LLM", "Mixtral", [49.8, 70.3]),
    ];
    for (engine, case, stated) in cases {
        let rows = rows
            .iter()
            .filter(|row| row["engine"] == engine && kind(row) == case);
        let errors = rows.map(|row| {
            (number(row, "throughput") / number(row, "predicted_throughput") - 1.0) * 100.0
        });
        check(
            &format!("Argonne, {engine}, {case}"),
            &median_and_p90(errors),
            &stated,
        );
    }
}

#[test]
#[ignore = "needs the public data in GPUPLAN_DATA"]
fn run_against_overloaded_servers_request_by_request() {
    let cases = [
        (
            "rtx-pro-6000-8b",
            "llama-3.1-8b",
            "max_sequences = 128",
            [-4.2, -2.8, -5.7, -5.5, -10.0, -8.6],
        ),
        (
            "rtx4090-8b",
            "llama-3.1-8b",
            "max_sequences = 256",
            [21.0, 24.1, 20.4, 19.2, 20.4, 20.8],
        ),
        (
            "rtx-pro-6000-qwen3-32b-tp2",
            "qwen3-32b",
            "max_sequences = 128\ngpus = 2",
            [-20.0, -19.3, -22.1, -23.3, -25.1, -25.5],
        ),
        (
            "rtx-pro-6000-qwen3-30b-a3b-dp2-ep2",
            "qwen3-30b-a3b",
            "max_sequences = 256\ngpus = 2\nattention_dp = 2\nexpert_parallel = 2",
            [-15.5, -16.6, -17.2, -14.6, -67.9, -63.3],
        ),
    ];
    for (run, model, settings, stated) in cases {
        let gpu = if run.starts_with("rtx4090") {
            "rtx-4090"
        } else {
            "rtx-pro-6000"
        };
        let log = measured(&format!("per-request/{run}.jsonl"));
        let requests = log.lines().map(|line| {
            let request: Value = serde_json::from_str(line).unwrap();
            [
                "queued_ts",
                "first_token_ts",
                "last_token_ts",
                "input_toks",
                "output_toks",
            ]
            .map(|key| request[key].as_f64().unwrap())
        });
        let requests: Vec<[f64; 5]> = requests.collect();
        let trace: String = requests
            .iter()
            .map(|[time, .., input, output]| format!("{time},{input},{output}\n"))
            .collect();
        let study = format!(
            "version = 1\n[nodes.box]\ngpu = '{gpu}'\ngpus = 2\nprice = 1
            [services.chat]\ntrace = 'log.csv'\nmodel = '{model}'
            [designs.real.pools.main]\nnode = 'box'\ncount = 1
            [designs.real.deploy.chat]\npool = 'main'\nreplicas = 1\n{settings}\nmax_batch_tokens = 2048\ngpu_memory_share = 0.9"
        );
        let desk = Desk::with(&[
            ("study.toml", &study),
            (
                "log.csv",
                &format!("time,input_tokens,output_tokens\n{trace}"),
            ),
        ]);
        let results = desk.json("run study.toml");
        let errors = |measure: &str, seconds: fn(&[f64; 5]) -> f64| {
            let mut real: Vec<f64> = requests
                .iter()
                .map(|request| seconds(request) * 1e3)
                .collect();
            real.sort_by(f64::total_cmp);
            let real = [
                ("mean", real.iter().sum::<f64>() / real.len() as f64),
                ("p99", real[real.len() * 99 / 100 - 1]),
            ];
            let simulated = &results["designs"][0]["services"]["chat"][measure];
            real.map(|(figure, real)| (simulated[figure].as_f64().unwrap() / real - 1.0) * 100.0)
        };
        let found = [
            errors("tpot_ms", |[_, first, last, _, output]| {
                (last - first) / (output - 1.0)
            }),
            errors("latency_ms", |[queued, _, last, ..]| last - queued),
            errors("ttft_ms", |[queued, first, ..]| first - queued),
        ];
        check(&format!("replay of {run}"), found.as_flattened(), &stated);
    }
}
