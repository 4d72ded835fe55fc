//! Growth, dated changes, and answers that do not depend on how the question is written down.

use rand::RngExt;
use serde_json::Value;

use crate::lab::*;

const SLA: &str = "sla = [{ wait = '1h', share = 0.9 }]";
const POOL: &str = "[designs.a.pools.main]\nnode = 'box'\ncount = { from = 1, to = 60 }\n";
const DAY: u64 = 86_400;

/// Two weeks. Team `a` works by day, `b` by night, and `c` for one hour of the ninth day.
fn three_teams(seed: u64) -> Lab {
    let mut random = seeded(seed);
    let mut rows = Vec::new();
    for (team, count, days, hours) in [
        ("a", 90, 0..14, 8..18),
        ("b", 60, 0..14, 20..24),
        ("c", 5, 8..9, 12..13),
    ] {
        for _ in 0..count {
            let second = random.random_range(hours.start * 3_600..hours.end * 3_600);
            let submit = random.random_range(days.clone()) * DAY + second;
            let duration = random.random_range(600..30_000);
            rows.push((submit, duration, 1 << random.random_range(0..4), team));
        }
    }
    rows.sort_unstable();
    let rows = rows
        .iter()
        .map(|(submit, duration, gpus, team)| format!("{submit},{duration},{gpus},{team}"));
    Lab::jobs(&format!(
        "submit,duration,gpus,team {}",
        rows.collect::<Vec<_>>().join(" ")
    ))
}

fn stream(name: &str, cut: &str) -> String {
    format!("[jobs.{name}]\ntrace = {{ path = 'jobs.csv', {cut} }}\n{SLA}\n")
}

fn team(name: &str, team: &str) -> String {
    stream(name, &format!("where.team = '{team}'"))
}

fn quick(lab: &Lab, study: &str) -> Value {
    let said = lab
        .command(study, "size study.toml --quick --json")
        .success();
    serde_json::from_slice(&said.get_output().stdout).unwrap()
}

fn gpus(lab: &Lab, study: &str) -> f64 {
    at(best(&quick(lab, study)), "gpus")
}

/// When each job was submitted and started, whichever stream it is in.
fn schedule(lab: &Lab, streams: &[String]) -> Vec<(String, String)> {
    let study = format!("{}[designs.a.pools]\n{ONE_BOX}", streams.concat());
    let submits = lab.column(&study, "submit_s");
    let mut jobs: Vec<_> = submits
        .into_iter()
        .zip(lab.column(&study, "start_s"))
        .collect();
    jobs.sort();
    jobs
}

#[test]
fn parts_of_a_file_add_up_to_it_however_it_is_cut() {
    for seed in 0..3 {
        let lab = three_teams(seed);
        let whole = schedule(&lab, &[stream("all", "from = '0s'")]);
        assert_eq!(whole.len(), 155);
        let by_team = vec![team("x", "a"), team("y", "b"), team("z", "c")];
        let by_time = vec![
            stream("late", "from = '10d'"),
            stream("early", "to = '10d'"),
        ];
        let by_both = vec![
            stream("x", "where.team = ['a', 'b']"),
            stream("y", "where.team = 'c', from = '1d'"),
        ];
        for parts in [by_team, by_time, by_both] {
            assert_eq!(schedule(&lab, &parts), whole, "seed {seed}: {parts:?}");
        }
    }
}

#[test]
fn order_of_streams_changes_nothing_and_their_names_a_node_at_most() {
    for seed in 0..3 {
        let lab = three_teams(seed);
        let study = |first: String, second: String| {
            format!(
                "demand = {{ growth = 0.5, holds_for = '2y', headroom = 0.1 }}\n{first}{second}{POOL}"
            )
        };
        let answer = |study: &str| {
            let results = quick(&lab, study);
            let verdicts = best(&results)["checks"][1]["objectives"]
                .as_array()
                .unwrap()
                .iter();
            let mut verdicts: Vec<String> = verdicts.map(Value::to_string).collect();
            verdicts.sort();
            (at(best(&results), "gpus"), verdicts)
        };
        let first = answer(&study(team("x", "a"), team("y", "b")));
        assert_eq!(answer(&study(team("y", "b"), team("x", "a"))), first);
        let renamed = gpus(&lab, &study(team("q", "a"), team("p", "b")));
        assert!(
            (renamed - first.0).abs() <= 8.0,
            "{renamed} and {}",
            first.0
        );
    }
}

/// Over four weeks, a small job every day, and on one day a sweep that fills four nodes.
fn one_burst() -> Lab {
    let daily = (0..28).map(|day| format!("{},600,1,ann", day * DAY));
    let sweep = (0..4).map(|_| format!("{},36000,8,bo", 9 * DAY + 3_600));
    let rows: Vec<String> = daily.chain(sweep).collect();
    Lab::jobs(&format!("submit,duration,gpus,user {}", rows.join(" ")))
}

const NO_WAIT: &str = "trace = 'jobs.csv'\nsla = [{ wait = '1h', share = 1 }]";

#[test]
fn new_users_bring_their_own_bursts_and_the_same_users_larger_ones() {
    let lab = one_burst();
    let study = |demand: &str| format!("demand = {{ {demand} }}\n[jobs.work]\n{NO_WAIT}\n{POOL}");
    let tripled = "growth = 2, holds_for = '1y'";
    assert_eq!(gpus(&lab, &study(tripled)), 32.0);
    assert_eq!(
        gpus(
            &lab,
            &study(&format!("{tripled}, growth_from = 'same-users'"))
        ),
        96.0
    );
    assert_eq!(gpus(&lab, &study("headroom = 2")), 96.0);
    let other = &lab.size(&study(tripled))["case"]["other_growth"];
    assert_eq!(other["from"], "same-users");
    assert_at(other, "needs.gpus", 96.0);
}

#[test]
fn workloads_that_never_run_together_need_not_fit_together() {
    let lab = one_burst();
    let needs = |old: &str, new: &str| {
        let top = "finance.start = 2027-01-01\ndemand.growth_from = 'same-users'";
        gpus(
            &lab,
            &format!("{top}\n[jobs.old]\n{NO_WAIT}\n{old}\n[jobs.new]\n{NO_WAIT}\n{new}\n{POOL}"),
        )
    };
    assert_eq!(needs("", "starts = 2028-01-01"), 64.0);
    assert_eq!(needs("ends = 2028-01-01", "starts = 2028-01-01"), 32.0);
    assert_eq!(needs("ends = 2028-01-02", "starts = 2028-01-01"), 64.0);
    assert_eq!(needs("", "starts = 2040-01-01"), 32.0);
    assert_eq!(needs("", "steps = [{ on = 2028-01-01, times = 2 }]"), 96.0);
}

#[test]
fn change_is_paid_for_from_its_date() {
    let hourly = (0..48).map(|hour| format!("{},1800,8", hour * 3_600));
    let lab = Lab::jobs(&format!(
        "submit,duration,gpus {}",
        hourly.collect::<Vec<_>>().join(" ")
    ));
    let rent = |dates: &str| {
        let study = format!(
            "finance = {{ start = 2027-01-01, years = 2, discount_rate = 0 }}\n[jobs.work]\ntrace = 'jobs.csv'\n{dates}\n\
             [designs.a.pools]\nmain = {{ node = 'box', count = 4, supply = 'on-demand', elastic = true }}"
        );
        at(&lab.design(&study), "cost.total")
    };
    let share = |dates| rent(dates) / rent("");
    assert!((share("starts = 2028-01-01") - 0.5).abs() < 0.01);
    assert!((share("ends = 2027-07-02") - 0.25).abs() < 0.03);
}
