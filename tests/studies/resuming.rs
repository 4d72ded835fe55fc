//! `size` keeps its simulations, and can be stopped.

use serde_json::Value;

use crate::lab::*;

const SIZE: &str = "size study.toml --json --out kept";
/// Only what is known already can be used.
const NO_TIME: &str = "size study.toml --json --out kept --time-limit 0s";

fn lab() -> Lab {
    let rows: String = (0..300)
        .map(|job| format!(" {},{},{}", job * 60, 100 + job * 37 % 900, 1 << (job % 4)))
        .collect();
    let times: String = (0..600)
        .map(|request| format!(" {}", request / 20 * 600))
        .collect();
    Lab::jobs(&format!("submit,duration,gpus{rows}"))
        .with_rows("requests.csv", &format!("time{times}"))
}

fn study(nodes: &str, more: &str) -> String {
    format!(
        "demand = {{ growth = 0.2 }}
         finance.years = 2
         nodes.dear = {{ like = 'box', gpus = 4, price = 90000 }}
         jobs.work = {{ trace = 'jobs.csv', sla = [{{ wait = '5m', share = 0.9 }}] }}
         services.api = {{ trace = 'requests.csv', model = 'classifier', sla = [{{ latency = '90ms', share = 0.9 }}] }}
         designs.a.pools.main.node = {{ try = {nodes} }}
         {more}"
    )
}

fn results(lab: &Lab, study: &str, arguments: &str, code: i32) -> Value {
    let said = lab.command(study, arguments).code(code);
    serde_json::from_slice(&said.get_output().stdout).unwrap()
}

#[test]
fn search_at_another_price_takes_no_simulation_and_gives_the_results_of_a_fresh_one() {
    let lab = lab();
    results(&lab, &study("['box']", ""), SIZE, 0);
    let dearer = study("['box']", "finance.electricity = 0.31");
    results(&lab, &dearer, &format!("{NO_TIME} --quick"), 0);
    assert_eq!(results(&lab, &dearer, SIZE, 0), lab.size(&dearer));
}

#[test]
fn nothing_kept_is_used_for_what_would_simulate_otherwise() {
    let lab = lab();
    let first = study("['box']", "");
    let quick = format!("{SIZE} --quick");
    results(&lab, &first, &quick, 0);
    let changed = [
        first.replace("'5m'", "'1m'"),
        first.replace("'90ms'", "'40ms'"),
        study("['box']", "seed = 2"),
        study("['box']", "scheduler.blocked = 'wait'"),
        study(
            "['box']",
            "timing = [{ model = 'classifier', gpu = 'a100-80gb-sxm', batch = { 1 = '20ms' } }]",
        ),
    ];
    let check = |study: &str| {
        let fresh = results(&lab, study, "size study.toml --json --quick", 0);
        assert_eq!(results(&lab, study, &quick, 0), fresh, "{study}");
    };
    changed.iter().for_each(|study| check(study));
    let jobs = std::fs::read_to_string(lab.path().join("jobs.csv")).unwrap();
    lab.write("jobs.csv", jobs.replace("\n60,137,", "\n60,9137,"));
    check(&first);
}

#[test]
fn search_goes_on_from_a_file_that_a_kill_has_torn() {
    let (lab, study) = (lab(), study("['box']", ""));
    let quick = format!("{SIZE} --quick");
    let whole = results(&lab, &study, &quick, 0);
    let kept = std::fs::read(lab.path().join("kept/outcomes.bin")).unwrap();
    lab.write("kept/outcomes.bin", &kept[..kept.len() / 2]);
    assert_eq!(results(&lab, &study, &quick, 0), whole);
    assert_eq!(
        results(&lab, &study, &format!("{NO_TIME} --quick"), 0),
        whole
    );
}

#[test]
fn time_limit_gives_what_there_is_and_says_what_is_unfinished() {
    let (lab, one) = (lab(), study("['box']", ""));
    let said = lab.command(&one, NO_TIME).code(3);
    assert!(
        String::from_utf8_lossy(&said.get_output().stderr).contains("before any design had passed")
    );

    let quick = results(&lab, &one, &format!("{SIZE} --quick"), 0);
    let without_case = results(&lab, &one, NO_TIME, 3);
    assert_eq!(without_case["search"]["unfinished"], "case");
    assert_eq!(without_case["designs"], quick["designs"]);

    let so_far = results(&lab, &study("['box', 'dear']", ""), NO_TIME, 3);
    assert_eq!(so_far["search"]["unfinished"], "search");
    assert_eq!(so_far["search"]["is_proven"], false);
    assert_eq!(so_far["recommended"], quick["recommended"]);
    assert_eq!(so_far["thin_evidence"][0]["kind"], "stopped");
}
