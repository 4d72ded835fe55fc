use crate::support::{Desk, PLAIN_LLM, assert_near, assert_says, number};

const HEADER: &str = "model,gpu,input_max,output_max,concurrency,tpot_mean_ms";

fn desk(rows: &str) -> Desk {
    Desk::with(&[
        ("runs.csv", &format!("{HEADER}\n{rows}")),
        ("t.toml", PLAIN_LLM),
    ])
}

#[test]
fn lone_client_sees_the_sum_of_its_steps() {
    let desk = desk("toy,t4,200,11,1,8\n");
    let row = &desk.predict("runs.csv --timing t.toml")[0];
    // The prompt's step takes 10 + 200 x 0.1 ms, and ten more follow.
    let columns = [
        "predicted_ttft_p50_ms",
        "predicted_tpot_mean_ms",
        "predicted_latency_mean_ms",
    ];
    assert_eq!(
        columns.map(|column| number(row, column)),
        [30.0, 10.0, 130.0]
    );
    assert_eq!(
        (
            number(row, "error_tpot_mean_percent"),
            row["predicted_from"].as_str()
        ),
        (25.0, "measured")
    );
}

#[test]
fn units_may_have_a_row_of_their_own() {
    let runs =
        "model,gpu,input_max,output_max,concurrency,latency_mean\n,,,,,s\ntoy,t4,200,11,1,0.1\n";
    let desk = Desk::with(&[("runs.csv", runs), ("t.toml", PLAIN_LLM)]);
    assert_eq!(
        number(
            &desk.predict("runs.csv --timing t.toml")[0],
            "error_latency_mean_percent"
        ),
        30.0
    );
}

#[test]
fn own_output_can_be_read_again() {
    let desk = desk("toy,t4,200,11,4,8\n");
    let first = desk.run("predict runs.csv --timing t.toml", 0).0;
    desk.write("again.csv", &first);
    assert_eq!(desk.run("predict again.csv --timing t.toml", 0).0, first);
}

#[test]
fn row_that_cannot_be_served_keeps_its_place_and_says_why() {
    let desk = desk(
        "llama-3.3-70b,t4,10,10,1,\nllama-3.1-8b,inferentia2,10,10,1,\nllama-3.1-8b,b200,50000,10,1,\n",
    );
    let rows = desk.predict("runs.csv");
    for (row, caveat) in rows.iter().zip(["needs", "no timing", "extrapolated"]) {
        assert_says(&row["predicted_caveat"], &[caveat]);
    }
    assert_eq!(
        rows.iter()
            .map(|row| row["predicted_tpot_mean_ms"].is_empty())
            .collect::<Vec<_>>(),
        [true, true, false]
    );
}

#[test]
fn mistake_in_a_row_is_shown_with_its_line() {
    let cases = [
        ("toy,t4,200,11,many,8", "many"),
        ("toy,t4,200,11,0,8", "concurrency"),
        ("toy,t4,200,11,,8", "no load"),
        ("toy,t4,0,11,1,8", "too small"),
        ("toy,t5,200,11,1,8", "unknown GPU"),
        ("tot,t4,200,11,1,8", "unknown model"),
        ("toy,t4,200,11,1,-8", "tpot"),
    ];
    for (row, cause) in cases {
        desk(&format!("toy,t4,1,1,1,\n{row}\n"))
            .refuses("predict runs.csv --timing t.toml", &["runs.csv:3", cause]);
    }
}

#[test]
fn formula_in_a_cell_stays_text() {
    let desk = Desk::with(&[(
        "runs.csv",
        "model,gpu,concurrency,remark\nresnet50,t4,1,=1+1\n",
    )]);
    assert_eq!(desk.predict("runs.csv")[0]["remark"], "'=1+1");
}

#[test]
fn model_from_a_config_runs_like_the_built_in_one_of_its_shape() {
    let config = r#"{ "model_type": "llama", "hidden_size": 4096, "intermediate_size": 14336, "vocab_size": 128256,
        "num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 8 }"#;
    let desk = desk("llama-3.1-8b,h100-sxm,500,100,8,9\n");
    let path = "models--acme--Tuned/snapshots/0a1b/config.json";
    desk.write(path, config);
    let [own, built_in] = [&format!("runs.csv --model {path}"), "runs.csv"]
        .map(|arguments| desk.predict(arguments).remove(0));
    assert_eq!(own["model"], "tuned");
    assert_near(
        number(&own, "predicted_latency_mean_ms"),
        number(&built_in, "predicted_latency_mean_ms"),
        0.0,
    );

    // The timing file must stand alone.
    desk.run(&format!("calibrate runs.csv --model {path} -o own.toml"), 0);
    assert_says(
        &desk.predict("runs.csv --model tuned --timing own.toml")[0]["predicted_from"],
        &["calibrated"],
    );
}
