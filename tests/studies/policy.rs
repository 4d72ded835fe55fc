//! The rules of a real site, and what a change of them does.

use crate::lab::*;

const ONE_BOX: &str = "main = { node = 'box', count = 1 }";

#[test]
fn job_at_its_time_limit_goes_to_the_back_and_that_wait_counts() {
    let lab = Lab::jobs("submit,duration,gpus 0,9000,8 10,1000,8");
    let study = jobs_on(ONE_BOX, "", "max_time = '1h'");
    assert_eq!(lab.times(&study, "start_s"), "0 3600");
    assert_eq!(lab.times(&study, "end_s"), "10000 4600");
    assert_at(
        &lab.design(&study),
        "jobs.work.wait_s.mean",
        (1000.0 + 3590.0) / 2.0,
    );
}

#[test]
fn each_cut_costs_a_checkpoint_and_a_restart() {
    let lab = Lab::jobs("submit,duration,gpus 0,5000,8");
    let study = jobs_on(
        ONE_BOX,
        "checkpoint = { every = '9h', takes = '100s', restart = '50s' }",
        "max_time = '1h'",
    );
    assert_within(
        &lab.design(&study),
        "jobs.work.completion_s.mean",
        5150.0,
        1e-6,
    );
}

#[test]
fn job_that_asked_for_no_more_than_the_limit_is_not_cut() {
    let lab = Lab::jobs("submit,duration,gpus,limit 0,9000,8,3600 10,1000,8,3600");
    assert_eq!(
        lab.times(&jobs_on(ONE_BOX, "", "max_time = '1h'"), "start_s"),
        "0 9000"
    );
}

#[test]
fn limits_of_a_qos_count_only_its_own_jobs() {
    let lab = Lab::jobs(
        "submit,duration,gpus,user,qos 0,100,2,ann,low 0,100,2,ann,low 0,100,2,ann,high 0,100,2,bo,low",
    );
    let starts = |rule| lab.times(&jobs_on(ONE_BOX, "", rule), "start_s");
    assert_eq!(starts("qos.low.per_user.jobs = 1"), "0 100 0 0");
    assert_eq!(starts("qos.low.gpus = 2"), "0 100 0 200");
}

#[test]
fn drained_node_finishes_its_job_and_takes_no_other() {
    let lab = Lab::jobs("submit,duration,gpus 0,100,4 20,100,4");
    let pool = "main = { node = 'box', count = 1, supply = 'existing', capacity = [{ at = '10s', nodes = 0 }, { at = '500s', nodes = 1 }] }";
    assert_eq!(lab.times(&jobs_on(pool, "", ""), "end_s"), "100 600");
}

#[test]
fn quota_holds_for_a_team_in_either_case() {
    let lab = Lab::jobs("submit,duration,gpus,team 0,100,4,vision 0,100,4,Vision");
    let study = jobs_on(ONE_BOX, "", "teams.vision.quota = 4");
    assert_eq!(lab.times(&study, "start_s"), "0 100");
    assert!(
        lab.run(&study)["warnings"]
            .to_string()
            .contains("differ only in case")
    );
}

/// Partition `a` has one node and gets two jobs at once. Partition `b` has three and gets one.
fn divided_log() -> Lab {
    let rows: String = (0..150)
        .map(|round| round * 3000)
        .map(|at| format!(" {at},1000,8,a,0 {at},1000,8,a,1000 {at},1000,8,b,0"))
        .collect();
    Lab::jobs(&format!("submit,duration,gpus,partition,wait{rows}"))
}

#[test]
fn merging_partitions_is_set_beside_the_purchase() {
    let study = "jobs.work = { trace = 'jobs.csv', sla = [{ wait = '1m', share = 0.99 }] }
        [designs.today]
        baseline = true
        pools.a = { node = 'box', count = 1, supply = 'existing', partitions = ['a'] }
        pools.b = { node = 'box', count = 3, supply = 'existing', partitions = ['b'] }
        [designs.more]
        extends = 'today'
        pools.added = { node = 'box', count = { from = 1, to = 2 } }";
    let lab = divided_log();
    let results = lab.size(study);
    assert_eq!(results["policies"][0]["changes"][0], "merge_partitions");
    assert_eq!(results["policies"][0]["meets_sla"], true);
    assert_at(
        &results,
        "designs.0.jobs.work.by_partition.0.wait_s.mean",
        500.0,
    );
    lab.write("study.toml", Lab::text(study));
    assert!(
        lab.say("size study.toml")
            .out
            .contains("merging the partitions would cut")
    );
    let unaffordable = lab.say("size study.toml --set limits.budget=1");
    assert_eq!(unaffordable.code, Some(1));
    assert!(
        unaffordable
            .out
            .contains("keep the SLAs without a purchase")
    );
}

#[test]
fn fit_finds_the_full_partition_and_invents_no_hold() {
    let lab = divided_log();
    let study = "jobs.work.trace = 'jobs.csv'\ndesigns.today = { baseline = true, pools.main = { node = 'box', count = 4 } }";
    lab.command(study, "calibrate --waits study.toml -o rules.toml")
        .success();
    let rules = std::fs::read_to_string(lab.path().join("rules.toml")).unwrap();
    assert!(
        rules.ends_with("[scheduler]\nbaseline_quotas = { partitions = { a = 8 } }\n"),
        "{rules}"
    );
}
