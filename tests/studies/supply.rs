//! Nodes that are rented, lost and repaired.

use crate::lab::*;

const CHECKPOINTS: &str = "checkpoint = { every = '1h', takes = '1m', restart = '5m' }";

fn outage(rows: &str) -> Lab {
    Lab::jobs(rows).with_rows("spot.csv", "time,nodes 0,1 5400,0 7200,1")
}

fn spot(keys: &str) -> String {
    format!(
        "main = {{ node = 'box', count = 1, supply = 'spot', availability = 'spot.csv', {keys} }}"
    )
}

#[test]
fn interrupted_job_resumes_from_its_last_checkpoint_or_from_the_notice() {
    let lab = outage("submit,duration,gpus 0,7200,8");
    let end = |keys: &str, stream: &str| lab.times(&jobs_on(&spot(keys), stream, ""), "end_s");
    assert_eq!(end("notice = '0s', startup = '0s'", ""), "14400");
    // Back at 7,200 s, 100 s to start the node, 300 s to restart, and an hour to go.
    assert_eq!(end("notice = '0s', startup = '100s'", CHECKPOINTS), "11200");
    // It works until 5,340 s less one checkpoint of 60 s, which leaves 1,920 s.
    assert_eq!(end("notice = '2m', startup = '100s'", CHECKPOINTS), "9520");
}

#[test]
fn spot_is_billed_only_while_it_is_held() {
    let design = outage("submit,duration,gpus 0,10,8").design(&format!(
        "horizon = '4h'\n{}",
        jobs_on(&spot("notice = '0s'"), "", "")
    ));
    assert_at(&design, "cost.per_year", 10.0 * 8760.0 * 3.5 / 4.0);
}

#[test]
fn on_demand_stands_in_while_spot_is_away() {
    let lab = outage("submit,duration,gpus 0,6000,8");
    let study = format!(
        "horizon = '4h'\n{}",
        jobs_on(
            &spot("notice = '0s', startup = '0s', fallback = 'on-demand'"),
            "",
            ""
        )
    );
    assert_eq!(lab.times(&study, "end_s"), "11400");
    assert_at(
        &lab.design(&study),
        "cost.per_year",
        (10.0 * 3.5 + 40.0 * 6000.0 / 3600.0) * 8760.0 / 4.0,
    );
}

#[test]
fn request_on_a_lost_replica_is_retried_and_keeps_its_arrival_time() {
    let lab = outage("").with_rows("requests.csv", "time 0 5399.995");
    let design = lab.design(&format!(
        "services.api = {{ trace = 'requests.csv', model = 'classifier' }}
         designs.a.deploy.api = {{ replicas = 1, cold_start = '30s' }}
         designs.a.pools.{}",
        spot("notice = '0s', startup = '0s'")
    ));
    assert_at(&design, "services.api.retries", 1.0);
    assert_at(&design, "services.api.latency_ms.max", 1_830_015.0);
}

fn billed_secs(rows: &str, keys: &str) -> (String, f64) {
    let pools = format!(
        "{ONE_BOX}\ncloud = {{ node = 'box', count = 2, supply = 'on-demand', elastic = true, {keys} }}"
    );
    let (lab, study) = (
        Lab::jobs(rows),
        format!("horizon = '1h'\n{}", jobs_on(&pools, "", "")),
    );
    (
        lab.times(&study, "start_s"),
        (at(&lab.design(&study), "pools.1.billed_node_hours_per_year") / 8760.0 * 3600.0).round(),
    )
}

#[test]
fn elastic_nodes_start_linger_and_are_billed_as_stated() {
    let rows = "submit,duration,gpus 0,3000,8 0,10,8 100,10,8";
    assert_eq!(
        billed_secs(rows, "startup = '0s'"),
        ("0 0 100".into(), 120.0)
    );
    assert_eq!(
        billed_secs(rows, "startup = '20s', minimum_billed = '0s'"),
        ("0 20 120".into(), 60.0)
    );
    assert_eq!(
        billed_secs(rows, "startup = '20s', idle_shutdown = '200s'"),
        ("0 20 100".into(), 310.0)
    );
    assert_eq!(
        billed_secs(
            rows,
            "startup = '0s', burst_after = '500s', minimum_billed = '0s'"
        ),
        ("0 500 510".into(), 20.0)
    );
}

#[test]
fn elastic_work_past_the_horizon_is_paid_for() {
    assert_eq!(
        billed_secs("submit,duration,gpus 0,3000,8 0,9000,8", "startup = '0s'").1,
        9000.0
    );
}

#[test]
fn failures_interrupt_at_the_stated_rate() {
    let lab = Lab::jobs("submit,duration,gpus 0,36000000,8");
    let pools = "main = { node = 'box', count = 1, failures = { every = '10h', repair = '1h' } }";
    let design = lab.design(&jobs_on(pools, "checkpoint = { every = '1s' }", ""));
    // 10,000 hours of work meet about 1,000 failures, of an hour each.
    assert_within(&design, "jobs.work.interruptions", 1000.0, 0.1);
    assert_within(
        &design,
        "jobs.work.completion_s.mean",
        11_000.0 * 3600.0,
        0.01,
    );
    assert!(
        at(&design, "jobs.work.completion_s_interval.0")
            < at(&design, "jobs.work.completion_s_interval.1")
    );
}

#[test]
fn spot_model_is_up_for_its_share_of_the_time_and_gives_every_design_the_same_luck() {
    let pool = "node = 'box', supply = 'spot', together = 0, lifetime = { median = '1h', mean = '3h' }, outage = { median = '30m', mean = '1h' }";
    let lab = Lab::jobs("submit,duration,gpus 0,20000,8");
    let results = lab.run(&format!(
        "horizon = '1y'
         jobs.work.trace = 'jobs.csv'
         designs.a.pools.main = {{ count = 1, {pool} }}
         designs.b.pools = {{ cpu = {{ node = 'server-cpu-128', count = 3 }}, other = {{ count = 1, {pool} }} }}"
    ));
    assert_within(
        &results,
        "designs.0.pools.0.billed_node_hours_per_year",
        0.75 * 8760.0,
        0.03,
    );
    assert_eq!(
        results["designs"][0]["jobs"]["work"]["completion_s"],
        results["designs"][1]["jobs"]["work"]["completion_s"]
    );
}

#[test]
fn job_whose_nodes_never_return_is_unfinished_and_a_miss() {
    let lab =
        Lab::jobs("submit,duration,gpus 0,7200,8").with_rows("spot.csv", "time,nodes 0,1 100,0");
    let results = lab.run(&jobs_on(
        &spot("notice = '0s'"),
        "sla = [{ wait = '1h', share = 0.5 }]",
        "",
    ));
    assert_at(&results, "designs.0.jobs.work.unfinished", 1.0);
    assert!(results["recommended"].is_null() && warns(&results, "unfinished"));
}

#[test]
fn job_is_split_over_fixed_nodes_before_a_larger_one_is_rented() {
    let pools = "own = { node = 'one', count = 8 }\ncloud = { node = 'box', count = 1, supply = 'on-demand', elastic = true }";
    assert_eq!(
        Lab::jobs("submit,duration,gpus 0,10,8 0,10,8").column(&jobs_on(pools, "", ""), "pool"),
        ["own", "cloud"]
    );
}

#[test]
fn losses_that_come_close_together_each_have_their_notice() {
    let lab = Lab::jobs("submit,duration,gpus 0,3000,8 0,3000,8")
        .with_rows("spot.csv", "time,nodes 0,2 1000,1 1010,0 2000,2");
    let design = lab.design(&jobs_on(
        &spot("notice = '2m'").replace("count = 1", "count = 2"),
        CHECKPOINTS,
        "",
    ));
    assert_eq!(
        [
            at(&design, "jobs.work.interruptions"),
            at(&design, "jobs.work.lost_gpu_hours")
        ],
        [2.0, 0.0]
    );
}
