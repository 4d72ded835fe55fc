use serde_json::Value;

use crate::support::{Desk, PLAIN_LLM, assert_near, assert_says, records};

const ONE_AT_A_TIME: &str = "[nodes.box]\ncpus = 8\nhourly = { on-demand = 3.6, spot = 1.8 }
[[timing]]\nmodel = 'ocr'\nnode = 'box'\nbatch = { 1 = '10ms' }\n";

fn figure(option: &Value, pointer: &str) -> f64 {
    option.pointer(pointer).and_then(Value::as_f64).unwrap()
}

#[test]
fn knee_of_an_md1_queue_is_where_theory_puts_it() {
    let desk = Desk::with(&[("t.toml", ONE_AT_A_TIME)]);
    let results = desk.json(
        "knee --model ocr --timing t.toml --node box --latency 20ms --share 0.9 --supply spot",
    );
    let option = &results["options"][0];
    // Erlang: P(wait <= one service) = (1 - u) e^u, which is 0.9 at u = 0.3916.
    let rate = figure(option, "/knee/rate");
    assert_near(rate, 39.16, 0.04);
    assert_near(figure(option, "/capacity"), 100.0, 1e-9);
    assert_near(
        figure(option, "/knee/cost_per_thousand_requests"),
        1.8 / 3.6 / rate,
        1e-9,
    );
    assert!(!desk.has("results"));
}

#[test]
fn options_come_cheapest_first_and_curves_are_saved() {
    let desk = Desk::with(&[]);
    let question = "--model llama-3.1-8b --input 200 --output 20 --ttft 1s --tpot 40ms";
    let text = desk
        .run(
            &format!("knee {question} --node aws-g4dn.xlarge,aws-g6.xlarge,aws-p5.4xlarge --all"),
            0,
        )
        .0;
    assert_says(
        &text,
        &["cannot run", "misses SLA", "benchmark before you choose"],
    );

    let results: Value = serde_json::from_str(&desk.read("results/knee.json")).unwrap();
    let options = results["options"].as_array().unwrap();
    let costs: Vec<f64> = options
        .iter()
        .map_while(|option| option["knee"]["cost_per_thousand_requests"].as_f64())
        .collect();
    assert!(costs.len() > 2 && costs.is_sorted() && results["cheapest"] == options[0]["name"]);
    assert_near(
        figure(&options[0], "/knee/cost_per_million_tokens"),
        costs[0] * 1000.0 / 220.0,
        1e-9,
    );
    let named = |name: &str| {
        options
            .iter()
            .find(|option| option["name"] == name)
            .unwrap()
    };
    // 15 GB of weights fill a T4, and take an L4 50 ms to read.
    assert!(
        named("t4")["fits"] == false
            && named("l4")["fits"] == true
            && named("l4")["knee"].is_null()
    );
    assert_eq!(
        named("h100-sxm 3g.40gb")["price"]["per_replica_hour"],
        6.88 / 2.0
    );
    assert!(
        records(&desk.read("results/knee-curves.csv"))
            .iter()
            .filter(|row| row["option"] == "l4")
            .count()
            >= 10
    );
}

#[test]
fn trace_gives_the_lengths_and_threads_change_nothing() {
    let trace = "time,input_tokens,output_tokens\n0,100,10\n1,300,30\n";
    let desk = Desk::with(&[("t.toml", PLAIN_LLM), ("log.csv", trace)]);
    let ask = "knee --model toy --timing t.toml --gpu t4 --trace log.csv --ttft 200ms --threads";
    let [one, eight] = [1, 8].map(|threads| desk.json(&format!("{ask} {threads}")));
    assert_eq!(one, eight);
    assert_eq!(
        (
            figure(&one, "/lengths/mean_input_tokens"),
            figure(&one, "/lengths/mean_output_tokens")
        ),
        (200.0, 20.0)
    );
    // Prompts alone take 20 ms each.
    assert!(
        figure(&one, "/options/0/knee/rate") < 50.0
            && one["options"][0]["knee"]["limited_by"] == "ttft"
    );
}

#[test]
fn questions_that_do_not_suit_the_model_are_refused() {
    let cases = [
        ("--model llama-3.1-8b --ttft 1s", "token counts"),
        ("--model llama-3.1-8b --ttft 1s --input 10", "go together"),
        ("--model resnet50 --tpot 1s", "one pass"),
        ("--model resnet5 --latency 1s", "resnet50"),
        ("--model resnet50 --latency 1", "not a duration"),
        ("--model resnet50 --latency 1s --share 99", "share"),
        (
            "--model resnet50 --latency 1s --gpu t4 --node aws-g6.xlarge",
            "no node",
        ),
    ];
    for (question, cause) in cases {
        Desk::with(&[]).refuses(&format!("knee {question}"), &[cause]);
    }
}
