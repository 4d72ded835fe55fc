//! `size`: the ranges around the recommendation, and the backtest.

use serde_json::Value;

use crate::lab::*;

const FREE: &str = "[finance]\nelectricity = 0\nmaintenance = 0\ncolocation = 0\nnetwork = 0\n";
const NO_WAIT: &str = "sla = [{ wait = '1m', share = 0.99 }]";

/// Each day of a week, so many whole-node jobs arrive at once and run for an hour. So that week
/// needs as many nodes. The log ends with its last day's jobs, a day short of whole weeks.
fn weekly(nodes: &[u32]) -> Lab {
    let mut rows = "submit,duration,gpus".to_owned();
    for day in 0..7 * nodes.len() {
        rows += &format!(" {},3600,8", day * 86_400).repeat(nodes[day / 7] as usize);
    }
    Lab::jobs(&rows)
}

fn study(settings: &str) -> String {
    let design = jobs_on("main = { node = 'box' }", NO_WAIT, "");
    format!("{settings}\n{FREE}{design}")
}

fn gpus(range: &Value) -> [f64; 2] {
    [at(range, "gpus_low"), at(range, "gpus_high")]
}

#[test]
fn identical_weeks_leave_no_range_and_need_no_headroom() {
    let results = weekly(&[3, 3, 3, 3]).size(&study(""));
    assert_eq!(gpus(&results["range"]), [24.0, 24.0]);
    assert!(results["no_range"].is_null() && results["case"]["widest_range"].is_null());
    assert_eq!(results["case"]["backtest"]["held"], true);
    assert_at(&results, "case.backtest.headroom_needed", 0.0);
}

#[test]
fn range_reaches_twice_the_weeks_spread_each_way_in_gpus_and_money() {
    let lab = weekly(&[10, 9, 10, 9]);
    let results = lab.size(&study(""));
    assert_eq!(gpus(&results["range"]), [8.0 * 8.0, 12.0 * 8.0]);
    let per_node = at(best(&results), "cost.total") / 10.0;
    assert_at(&results, "range.total_low", 8.0 * per_node);
    assert_at(&results, "range.total_high", 12.0 * per_node);
    assert_eq!(results["case"]["widest_range"], "workload");

    lab.write("study.toml", Lab::text(&study("")));
    assert!(lab.say("size study.toml").out.contains("64 to 96 GPUs"));
    let page = std::fs::read_to_string(lab.path().join("results/report.html")).unwrap();
    assert!(page.contains("64 to 96 GPUs"));
}

#[test]
fn longer_log_halves_the_margin_at_sixteen_weeks() {
    let results = weekly(&[10, 9].repeat(8)).size(&study(""));
    assert_eq!(gpus(&results["range"]), [9.0 * 8.0, 11.0 * 8.0]);
}

#[test]
fn week_that_no_size_serves_leaves_the_range_open() {
    // The last day's 25 jobs are under 4% of the log's, but 15% of their week's.
    let mut rows = "submit,duration,gpus".to_owned();
    rows.extend((0..27 * 24).map(|hour| format!(" {},600,8", hour * 3600)));
    rows += &format!(" {},3600,8", 27 * 86_400).repeat(25);
    let sla = "sla = [{ wait = '1m', share = 0.95 }]";
    let results = Lab::jobs(&rows).size(&jobs_on("main = { node = 'box' }", sla, ""));
    assert_at(best(&results), "gpus", 8.0);
    assert_eq!(results["range"]["is_open_above"], true);
    assert_at(&results, "range.gpus_high", 8.0 * 8.0);
}

#[test]
fn backtest_finds_the_headroom_that_the_later_weeks_took() {
    // 42% more: 30% is too little, and 50% the next that is tried.
    let lab = weekly(&[50, 50, 71, 71]);
    let results = lab.size(&study(""));
    assert_at(&results, "case.backtest.gpus", 400.0);
    assert_eq!(results["case"]["backtest"]["held"], false);
    assert_at(&results, "case.backtest.headroom_needed", 0.5);

    let results = lab.size(&study("demand = { headroom = 1 }"));
    assert_eq!(results["case"]["backtest"]["held"], true);
    assert_at(&results, "case.backtest.headroom_needed", 0.5);
}

#[test]
fn short_log_gap_and_quick_each_give_a_reason() {
    for nodes in [&[2, 2, 2][..], &[2, 0, 2, 2]] {
        let results = weekly(nodes).size(&study(""));
        assert!(results["range"].is_null() && results["case"]["backtest"].is_null());
        assert_eq!(results["no_range"]["kind"], "short_log");
        assert_at(&results, "no_range.weeks", 3.0);
    }
    let lab = weekly(&[2, 2, 2, 2]);
    lab.write("study.toml", Lab::text(&study("")));
    let said = lab.say("size study.toml --quick --json");
    let results: Value = serde_json::from_str(&said.out).unwrap();
    assert!(results["range"].is_null());
    assert_eq!(results["no_range"]["kind"], "quick");
}

#[test]
fn forecast_range_spans_the_low_and_high_sizes() {
    let demand = "demand = { growth = 1, low = 0, high = 2, holds_for = '1y' }";
    let results = weekly(&[4]).size(&study(demand));
    let case = &results["case"];
    let sizes = [0, 2].map(|forecast| at(case, &format!("forecasts.{forecast}.right_size.gpus")));
    assert_eq!(gpus(&case["forecast_range"]), sizes);
    assert_at(case, "forecast_range.gpus_low", 32.0);
    assert_eq!(case["widest_range"], "forecast");
    assert!(case["speed_range"].is_null());
}

#[test]
fn estimated_job_speed_moves_the_size_by_its_error() {
    let rows: String = (0..600)
        .map(|minute| format!(" {},6000,8", minute * 60))
        .collect();
    let stream = format!("recorded_on = 'v100-32gb-sxm'\n{NO_WAIT}");
    let results = Lab::jobs(&format!("submit,duration,gpus{rows}")).size(&jobs_on(
        "main = { node = 'box' }",
        &stream,
        "",
    ));
    // Jobs that come at a steady rate hold nodes in proportion to their length.
    let own = at(best(&results), "gpus");
    assert_within(&results, "case.speed_range.gpus_high", own * 1.29, 0.05);
    assert_within(&results, "case.speed_range.gpus_low", own / 1.29, 0.05);
    assert_eq!(results["case"]["widest_range"], "speed");
}
