//! `minimize`: the least wait or latency that the limits allow.

use serde_json::Value;

use crate::lab::*;

const OPEN_BOXES: &str = "main = { node = 'box' }";

/// Six whole-node jobs of 600 s, all at once.
fn six_jobs() -> Lab {
    Lab::jobs(&format!("submit,duration,gpus{}", " 0,600,8".repeat(6)))
}

fn for_wait(limits: &str, pools: &str) -> String {
    format!("minimize = 'wait'\n{limits}\n{}", jobs_on(pools, "", ""))
}

#[test]
fn budget_is_spent_on_the_least_wait_and_the_curve_shows_other_sums() {
    let results = six_jobs().size(&for_wait("limits.budget = 350000", OPEN_BOXES));
    assert_eq!(results["recommended"], "a main.count=3");
    // On n nodes, job i waits floor(i / n) x 600 s.
    let point = |point: &Value| {
        (
            at(point, "upfront"),
            at(point, "mean_s"),
            point["is_within_limits"] == true,
        )
    };
    let curve: Vec<_> = results["spend_curve"]
        .as_array()
        .unwrap()
        .iter()
        .map(point)
        .collect();
    // The network adds a tenth to the price.
    let expected = [
        (1.1e5, 1500.0, true),
        (2.2e5, 600.0, true),
        (3.3e5, 300.0, true),
        (4.4e5, 200.0, false),
    ];
    assert_eq!(curve[..4], expected);
    assert_eq!(results["no_range"]["kind"], "set_by_limits");
}

#[test]
fn nothing_is_spent_once_no_job_waits() {
    let lab = six_jobs();
    let sized = lab.size(&for_wait("limits.budget = 9000000", OPEN_BOXES));
    let swept = lab.run(&for_wait(
        "",
        "main = { node = 'box', count = { from = 1, to = 9 } }",
    ));
    assert_eq!(
        [&sized["recommended"], &swept["recommended"]],
        ["a main.count=6"; 2]
    );
}

#[test]
fn short_wait_does_not_win_by_leaving_a_job_out() {
    let lab = Lab::jobs("submit,duration,gpus 0,600,16 0,600,8");
    let results = lab.size(&for_wait("limits.budget = 250000", OPEN_BOXES));
    assert_eq!(results["recommended"], "a main.count=2");
    assert_at(best(&results), "delay.mean_s", 300.0);
}

#[test]
fn rent_is_held_to_the_total_budget() {
    let pools =
        |count| format!("main = {{ node = 'box', supply = 'on-demand', elastic = true{count} }}");
    let swept = six_jobs().run(&for_wait("", &pools(", count = 3")));
    let limit = format!(
        "limits.total_budget = {}",
        at(best(&swept), "cost.total") + 1.0
    );
    let sized = six_jobs().size(&for_wait(&limit, &pools("")));
    let swept = six_jobs().run(&for_wait(&limit, &pools(", count = { from = 1, to = 9 }")));
    assert_eq!(sized["recommended"], swept["recommended"]);
    assert!(at(&sized, "search.simulated") < 40.0);
}

#[test]
fn spend_that_nothing_bounds_is_refused() {
    let error = six_jobs()
        .study(&for_wait("", OPEN_BOXES))
        .unwrap()
        .size()
        .unwrap_err();
    assert!(error.to_string().contains("nothing limits"), "{error}");
}

#[test]
fn rent_does_not_slip_past_an_upfront_budget() {
    let rented = "cloud = { node = 'box', supply = 'on-demand', count = { from = 1, to = 9 } }";
    let designs = [
        rented,
        &format!("main = {{ node = 'box', count = 1 }}\n{rented}"),
        &format!("{OPEN_BOXES}\n{rented}"),
        "cloud = { node = 'box', supply = { try = ['buy', 'on-demand'] }, count = { from = 1, to = 9 } }",
    ];
    for pools in designs {
        let study = six_jobs().study(&for_wait("limits.budget = 250000", pools));
        let error = study.unwrap().size().unwrap_err().to_string();
        assert!(
            error.contains("nothing limits the rent of pool `cloud`"),
            "{error}"
        );
    }
}

#[test]
fn replicas_fill_what_the_budget_buys() {
    // Of 32 requests at once, 16 replicas serve half in 10 ms and half in 20.
    let lab = Lab::new().with_rows("requests.csv", &format!("time{}", " 0".repeat(32)));
    for deploy in ["", "deploy.api.replicas = { from = 1, to = 64 }"] {
        let results = lab.size(&format!(
            "minimize = 'latency'
             limits.budget = 250000
             services.api = {{ trace = 'requests.csv', model = 'classifier' }}
             [designs.a]
             pools.{OPEN_BOXES}
             {deploy}"
        ));
        assert_at(best(&results), "services.api.deployments.0.replicas", 16.0);
        assert_at(best(&results), "delay.mean_s", 0.015);
    }
}

#[test]
fn limit_that_today_is_over_is_said_to_make_waits_worse() {
    let study = |pools: &str| {
        let today = "[designs.today]\nbaseline = true\npools.old = { node = 'box', count = 6, supply = 'existing' }";
        format!(
            "{}{today}",
            for_wait("limits.power = '21kW'\nlimits.budget = 250000", pools)
        )
    };
    let lab = six_jobs();
    lab.write("study.toml", Lab::text(&study(OPEN_BOXES)));
    let said = lab.say("size study.toml").out;
    assert!(
        said.contains("worse than today: a mean wait of 10m, against 0s"),
        "{said}"
    );
    let fewer = "old = { node = 'box', count = { from = 1, to = 6 }, supply = 'existing' }";
    assert_eq!(lab.size(&study(fewer))["recommended"], "a old.count=4");
}

#[test]
fn dearer_quote_under_a_budget_does_not_make_the_old_hardware_too_much() {
    let lab = six_jobs();
    lab.write(
        "study.toml",
        Lab::text(&for_wait("limits.budget = 9000000", OPEN_BOXES)),
    );
    lab.say("size study.toml --out old");
    lab.say("size study.toml --out new --set nodes.box.price=3000000 --set demand.headroom=0.01");
    let said = lab.say("compare old new").out;
    assert!(!said.contains("more than is needed"), "{said}");
    assert!(
        said.contains("lowest mean wait") && said.contains("not split"),
        "{said}"
    );
}
