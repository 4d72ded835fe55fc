use crate::support::{Desk, Record, assert_near, assert_says, number};

const SETTINGS: &str = "model,gpu,input_min,input_max,output_min,output_max,concurrency";
const MEASURES: [&str; 4] = [
    "ttft_p50_ms",
    "ttft_p99_ms",
    "tpot_mean_ms",
    "latency_mean_ms",
];
/// An engine that is about half as fast as the datasheet says.
const TRUTH: &str = "[[timing]]\nmodel = 'llama-3.1-8b'\ngpu = 'h100-sxm'\nstep = '13ms'\nper_prefill_token = '45us'
per_sequence = '50us'\nper_context_token = '80ns'\nfirst_token = '10ms'\n";
const FOUR_RUNS: [(u32, u32, u32); 4] = [
    (200, 200, 1),
    (200, 200, 64),
    (4000, 200, 1),
    (4000, 200, 32),
];

/// Writes `name` with what `truth.toml` gives for each prompt length, answer length and number of
/// clients.
fn benchmark(desk: &Desk, name: &str, runs: &[(u32, u32, u32)]) {
    let settings = runs.iter().map(|(input, output, clients)| {
        format!(
            "llama-3.1-8b,h100-sxm,{},{input},{},{output},{clients}",
            input / 2,
            output / 2
        )
    });
    let settings: Vec<String> = settings.collect();
    desk.write(name, &format!("{SETTINGS}\n{}\n", settings.join("\n")));
    let outcomes = desk.predict(&format!("{name} --timing truth.toml"));
    let rows = settings.iter().zip(outcomes).map(|(settings, outcome)| {
        format!(
            "{settings},{}\n",
            MEASURES
                .map(|measure| outcome[&format!("predicted_{measure}")].clone())
                .join(",")
        )
    });
    desk.write(
        name,
        &format!(
            "{SETTINGS},{}\n{}",
            MEASURES.join(","),
            rows.collect::<String>()
        ),
    );
}

fn calibrated(truth: &str, runs: &[(u32, u32, u32)], options: &str) -> Desk {
    let desk = Desk::with(&[("truth.toml", truth)]);
    benchmark(&desk, "runs.csv", runs);
    desk.run(&format!("calibrate runs.csv -o fit.toml {options}"), 0);
    desk
}

fn tpot(row: &Record) -> f64 {
    number(row, "predicted_tpot_mean_ms")
}

#[test]
fn four_runs_predict_other_lengths_and_loads_with_or_without_a_datasheet() {
    for options in ["", "--model unheard-of"] {
        let desk = calibrated(TRUTH, &FOUR_RUNS, options);
        benchmark(&desk, "others.csv", &[(1000, 400, 8), (2000, 100, 24)]);
        for row in desk.predict(&format!("others.csv --timing fit.toml {options}")) {
            assert_near(tpot(&row), number(&row, "tpot_mean_ms"), 0.06);
            assert_says(
                &row["predicted_from"],
                &["calibrated (fitted to 4 runs), error"],
            );
        }
    }
}

#[test]
fn slow_engine_is_slow_on_a_gpu_that_was_not_benchmarked() {
    let desk = calibrated(TRUTH, &FOUR_RUNS, "");
    let [h100, h200, datasheet] = [
        "--timing fit.toml",
        "--timing fit.toml --gpu h200-sxm",
        "--gpu h200-sxm",
    ]
    .map(|options| desk.predict(&format!("runs.csv {options}")).remove(0));
    assert!(tpot(&datasheet) * 1.5 < tpot(&h200) && tpot(&h200) < tpot(&h100));
    assert_says(&h200["predicted_from"], &["carried over (from h100-sxm)"]);
}

#[test]
fn small_cache_is_found_from_the_waits_and_a_roomy_one_is_left_alone() {
    let cache = |truth: &str| {
        let text = calibrated(
            truth,
            &[FOUR_RUNS.as_slice(), &[(4000, 200, 16)]].concat(),
            "",
        )
        .read("fit.toml");
        text.parse::<toml::Table>().unwrap()["timing"][0]
            .get("kv_tokens")
            .and_then(toml::Value::as_integer)
    };
    assert_near(
        cache(&format!("{TRUTH}kv_tokens = 70000")).unwrap() as f64,
        70_000.0,
        0.1,
    );
    assert_eq!(cache(TRUTH), None);
}

#[test]
fn fit_is_the_same_on_any_number_of_threads() {
    let [one, eight] = [1, 8]
        .map(|gpus| calibrated(TRUTH, &FOUR_RUNS, &format!("--threads {gpus}")).read("fit.toml"));
    assert_eq!(one, eight);
}

#[test]
fn error_is_measured_on_runs_that_the_fit_did_not_see() {
    let runs = "model,gpu,concurrency,latency_mean_ms\nm,t4,1,10\nm,t4,2,16\nm,t4,3,14\n";
    let desk = Desk::with(&[("runs.csv", runs)]);
    desk.run("calibrate runs.csv -o fit.toml", 0);
    // Its neighbours put the middle run at 12 ms.
    assert_says(&desk.read("fit.toml"), &["2 = \"16ms\"", "median = 0.25"]);
}

#[test]
fn only_its_own_file_is_replaced_without_force() {
    let runs = "model,gpu,concurrency,latency_mean_ms\nm,t4,1,10\n";
    let desk = Desk::with(&[("runs.csv", runs), ("mine.toml", "# Mine")]);
    desk.refuses("calibrate runs.csv -o mine.toml", &["--force"]);
    assert_eq!(desk.read("mine.toml"), "# Mine");
    desk.run("calibrate runs.csv -o mine.toml --force", 0);
    assert_says(
        &desk.run("calibrate runs.csv -o mine.toml", 0).0,
        &["the error is unknown"],
    );
}

#[test]
fn run_that_could_not_have_fitted_is_questioned() {
    let runs = "model,gpu,input_max,output_max,concurrency,tpot_mean_ms\nllama-3.3-70b,h100-sxm,100,100,1,12\n";
    assert_says(
        &Desk::with(&[("runs.csv", runs)])
            .run("calibrate runs.csv -o fit.toml", 0)
            .0,
        &["check `--gpus`"],
    );
}

#[test]
fn run_without_a_measurement_is_refused() {
    let desk = Desk::with(&[(
        "runs.csv",
        "model,gpu,concurrency,latency_mean_ms\nm,t4,1,10\nm,t4,2,\n",
    )]);
    desk.refuses(
        "calibrate runs.csv -o fit.toml",
        &["runs.csv:3", "no measurement"],
    );
    assert!(!desk.has("fit.toml"));
}
