//! `gpuplan compare`

use serde_json::{Value, json};

use crate::lab::*;

/// A node costs 100,000 and nothing to run.
const STUDY: &str = "
finance = { electricity = 0, maintenance = 0, network = 0, colocation = 0 }
jobs.work = { trace = 'old.csv', sla = [{ wait = '1m', share = 0.99 }] }
designs.a.pools.main = { node = 'box', count = { from = 1, to = 9 } }
";
/// 2026-01-05, a Monday.
const JANUARY: u64 = 1_767_571_200;

/// For a week, so many jobs arrive each hour and hold a node for half of it.
fn log(start: u64, at_once: u64, wait: u64) -> String {
    let row = |job: u64| format!("{},1800,8,{wait}\n", start + job / at_once * 3600);
    let rows: String = (0..168 * at_once).map(row).collect();
    format!("submit,duration,gpus,wait\n{rows}")
}

/// The new log is 52 weeks later, and has twice the load.
fn lab() -> Lab {
    Lab::new()
        .with("study.toml", &Lab::text(STUDY))
        .with("old.csv", &log(JANUARY, 2, 0))
        .with("new.csv", &log(JANUARY + 364 * 86_400, 4, 600))
}

/// Each side is a list of values to set.
fn compared(lab: &Lab, old: &str, new: &str) -> Value {
    for (folder, values) in [("old", old), ("new", new)] {
        let flags: String = values
            .split_whitespace()
            .map(|set| format!(" --set {set}"))
            .collect();
        let said = lab.say(&format!("run study.toml --out {folder}{flags}"));
        assert_eq!(said.code, Some(0), "{}", said.errors);
    }
    let said = lab.say("compare old new/results.json --json");
    let comparison: Value = serde_json::from_str(&said.out).expect(&said.errors);
    if let Some(parts) = comparison["cost"]["parts"].as_array() {
        let sum: f64 = parts.iter().map(|part| at(part, "amount")).sum();
        assert_eq!(sum, at(&comparison, "cost.difference"));
    }
    comparison
}

/// Each with its causes, basis and amount.
fn parts(comparison: &Value) -> Value {
    let parts = comparison["cost"]["parts"].as_array().unwrap().iter();
    parts
        .map(|part| json!([part["causes"], part["basis"], part["amount"]]))
        .collect()
}

const NEWER: &str = "jobs.work.trace=new.csv";

#[test]
fn same_study_written_another_way_has_no_changes() {
    let same = "nodes.box.price=100000.0 jobs.work.trace.path=old.csv finance.years=5";
    let comparison = compared(&lab(), "", same);
    assert_eq!(comparison["changes"], json!([]));
    assert_eq!(comparison["recommendation"]["fate"], "same-hardware");
    assert_eq!(parts(&comparison), json!([]));
}

#[test]
fn new_price_of_a_built_in_node_is_only_a_price() {
    let node = "designs.a.pools.main.node=server-8x-h100";
    let cheaper = format!("{node} nodes.server-8x-h100.price=1000");
    let comparison = compared(&lab(), node, &cheaper);
    assert_eq!(comparison["changes"].as_array().unwrap().len(), 1);
    assert_eq!(parts(&comparison)[0][1], "only-change");
}

#[test]
fn one_kind_of_change_gets_the_whole_difference() {
    let lab = lab();
    let dearer = compared(&lab, "", "nodes.box.price=130000 name=Other");
    assert_eq!(
        parts(&dearer),
        json!([[["prices"], "only-change", 2.0 * 30_000.0]])
    );
    let busier = compared(&lab, "", NEWER);
    assert_eq!(
        parts(&busier),
        json!([[["demand"], "only-change", 2.0 * 100_000.0]])
    );
    assert_eq!(
        busier["recommendation"]["old_hardware_now"]["passes"],
        false
    );
}

#[test]
fn old_hardware_that_the_search_passed_over_is_judged_by_its_kind() {
    let lab = lab().with("new.csv", &log(JANUARY + 364 * 86_400, 20, 600));
    let size = "size study.toml --quick --set designs.a.pools.main.count.to=40";
    lab.say(&format!("{size} --out small"));
    lab.say(&format!("{size} --out large --set {NEWER}"));
    let grown = lab.say("compare small large").out;
    assert!(
        grown.contains("is too little") && grown.contains("now take 20 ×"),
        "{grown}"
    );
    lab.say("size study.toml --quick --out small");
    let shrunk = lab.say("compare large small").out;
    assert!(
        shrunk.contains("more than is needed. Of these nodes, 2 ×"),
        "{shrunk}"
    );
}

#[test]
fn demand_prices_and_the_rest_are_told_apart() {
    let lab = lab();
    let changes = format!("{NEWER} nodes.box.price=130000 limits.spare_nodes=1");
    let comparison = compared(
        &lab,
        "demand.growth=0",
        &format!("demand.growth=0 {changes}"),
    );
    // Two nodes get dearer, two more carry the doubled load, and a fifth is spare.
    let expected = json!([
        [["prices"], "repriced", 2.0 * 30_000.0],
        [["demand"], "in-proportion", 2.0 * 130_000.0],
        [["rest"], "remainder", 130_000.0],
    ]);
    assert_eq!(parts(&comparison), expected);
    insta::assert_snapshot!(lab.say("compare old new").out);
}

/// The ledger is the oracle: a looser SLA leaves the design alone, so prices explain everything.
#[test]
fn repricing_agrees_with_the_ledger() {
    let lab = lab();
    let plan = "designs.a.pools={main={node='box',count=1},cloud={node='box',count=1,supply='on-demand',elastic=true,startup='1s'}} \
        nodes.box.quote={tax=0.2,warranty='1y'}";
    let old = "finance={discount_rate=0.08,resale=0.1,licences=500,staff=1000}";
    let new = "finance={discount_rate=0.08,resale=0.2,licences=900,staff=5000,electricity=0.3,\
        maintenance=0.05,network=0.2,colocation=220,storage=700,cloud_egress=300,cloud_discount=0.1} \
        nodes.box.price=87000 nodes.box.hourly.on-demand=55 jobs.work.sla.0.wait=2m";
    let comparison = compared(&lab, &format!("{plan} {old}"), &format!("{plan} {new}"));
    let parts = parts(&comparison);
    assert_eq!(parts[0][1], "repriced");
    assert!(
        at(&parts, "0.2").abs() > 1e4 && at(&parts, "1.2").abs() <= 1.0,
        "{parts}"
    );
}

#[test]
fn causes_that_cannot_be_told_apart_stay_together() {
    let lab = lab();
    let owned = "designs.a.pools.old={node='box',count=1,supply='existing'}";
    let comparison = compared(
        &lab,
        owned,
        &format!("{owned} {NEWER} limits.spare_nodes=1"),
    );
    assert_eq!(
        parts(&comparison),
        json!([[["demand", "rest"], "not-split", 3.0 * 100_000.0]])
    );
    let taxed = compared(&lab, "", &format!("{NEWER} nodes.box.quote.tax=0.5"));
    assert_eq!(
        parts(&taxed),
        json!([[
            ["demand", "prices"],
            "not-split",
            4.0 * 150_000.0 - 200_000.0
        ]])
    );
    assert_eq!(
        compared(&lab, "", "finance.currency=EUR")["cost"],
        Value::Null
    );
    let lost = compared(&lab, "", "limits.budget=1000");
    assert_eq!(
        (&lost["recommendation"]["fate"], &lost["cost"]),
        (&json!("lost"), &Value::Null)
    );
}

#[test]
fn newer_log_is_set_against_the_forecast() {
    let lab = lab();
    let growing = "demand={growth=0.5,holds_for='1y',growth_from='same-users'}";
    let outturn = &compared(&lab, growing, NEWER)["against_plan"][0];
    // Each job takes 8 GPUs for half an hour.
    let old = 2.0 * 4.0 * 24.0;
    assert_within(outturn, "old_per_day", old, 0.01);
    assert_within(outturn, "recorded_per_day", 2.0 * old, 0.01);
    assert_within(
        outturn,
        "forecast_per_day",
        old * 1.5_f64.powf(364.0 / 365.0),
        0.01,
    );
    assert_at(outturn, "times.0.planned_s.mean", 0.0);
    assert_at(outturn, "times.0.recorded_s.mean", 600.0);

    let stepping = "finance.start=2026-01-01 jobs.work.steps=[{on='2026-06-01',times=3},{on='2028-01-01',times=0.5}]";
    let outturn = &compared(&lab, stepping, NEWER)["against_plan"][0];
    assert_within(outturn, "forecast_per_day", 3.0 * old, 0.01);
}

#[test]
fn undated_logs_need_the_time_between_them() {
    let lab = lab()
        .with("old.csv", &log(0, 2, 0))
        .with("new.csv", &log(0, 4, 0));
    let outturn = &compared(&lab, "demand={growth=0.44,holds_for='1y'}", NEWER)["against_plan"][0];
    assert_eq!(outturn["forecast_per_day"], Value::Null);
    assert_eq!(outturn["caveats"][0]["kind"], "undated");
    let said = lab.say("compare old new --elapsed 0.5y --json");
    let comparison: Value = serde_json::from_str(&said.out).unwrap();
    assert_within(
        &comparison,
        "against_plan.0.forecast_per_day",
        192.0 * 1.2,
        0.01,
    );
    let later_window = compared(&lab, "", "jobs.work.trace.from=3d");
    assert_eq!(later_window["against_plan"][0]["workload"], "work");
    assert!(
        lab.say("compare old old --elapsed 1y")
            .refuses(&["--elapsed"])
    );
}

#[test]
fn released_results_are_compared_and_other_files_refused() {
    let lab = lab();
    let released = in_repository("tests/studies/released/v1/results");
    for name in ["results.json", "knee.json"] {
        lab.write(
            format!("v1/{name}"),
            std::fs::read(released.join(name)).unwrap(),
        );
    }
    lab.say("run study.toml --out now");
    let said = lab.say("compare v1 now");
    assert!(
        said.out.contains("The recommendation has changed."),
        "{said:?}"
    );
    assert!(
        lab.say("compare v1 v1")
            .out
            .contains("No input has changed.")
    );
    assert!(lab.say("compare v1/knee.json now").refuses(&["knee.json"]));
    assert!(lab.say("compare . now").refuses(&["no results.json"]));
}
