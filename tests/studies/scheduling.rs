//! The order in which jobs start, where they go, and why they wait.

use crate::lab::*;

const TWO_BOXES: &str = "main = { node = 'box', count = 2 }";

fn starts(rows: &str, pools: &str, scheduler: &str) -> String {
    Lab::jobs(rows).times(&jobs_on(pools, "", scheduler), "start_s")
}

#[test]
fn each_rule_for_a_blocked_job_has_its_own_outcome() {
    // The second job needs the whole node at 100 s. The third would run past that, and the fourth
    // would not.
    let rows = "submit,duration,gpus 0,100,6 1,50,8 2,200,2 3,90,2";
    assert_eq!(starts(rows, ONE_BOX, "blocked = 'wait'"), "0 100 150 150");
    assert_eq!(starts(rows, ONE_BOX, "blocked = 'skip'"), "0 202 2 100");
    assert_eq!(starts(rows, ONE_BOX, "blocked = 'backfill'"), "0 100 150 3");
    assert_eq!(starts(rows, ONE_BOX, "blocked = 'reject'"), "0 - 2 -");
}

#[test]
fn backfill_goes_by_the_limit_and_may_use_what_the_reservation_leaves() {
    assert_eq!(
        starts(
            "submit,duration,gpus,limit 0,100,6,100 1,50,8,50 2,10,2,500",
            ONE_BOX,
            ""
        ),
        "0 100 150"
    );
    assert_eq!(
        starts(
            "submit,duration,gpus 0,100,4 1,50,6 2,900,2 3,900,2",
            ONE_BOX,
            ""
        ),
        "0 100 2 150"
    );
}

#[test]
fn long_job_backfills_on_another_node_than_the_reserved_one() {
    // Best fit would put the last job beside the first, on the node that the third job waits for.
    let rows = "submit,duration,gpus 0,100,6 0,900,5 1,50,8 2,500,2";
    assert_eq!(starts(rows, TWO_BOXES, ""), "0 0 100 2");
}

#[test]
fn orders_choose_by_arrival_length_priority_and_size() {
    let rows = "submit,duration,gpus,priority 0,100,8,0 1,30,5,1 2,10,5,0 3,20,8,5";
    assert_eq!(starts(rows, ONE_BOX, "order = 'fifo'"), "0 100 130 140");
    assert_eq!(starts(rows, ONE_BOX, "order = 'sjf'"), "0 130 100 110");
    assert_eq!(starts(rows, ONE_BOX, "order = 'priority'"), "0 120 150 100");
    assert_eq!(starts(rows, ONE_BOX, "size_boost = '1h'"), "0 120 150 100");
}

#[test]
fn fair_share_serves_the_team_that_has_used_less_for_its_weight() {
    let rows = "submit,duration,gpus,team 0,100,8,a 1,50,8,b 2,10,8,a 3,10,8,b";
    assert_eq!(
        starts(rows, ONE_BOX, "order = 'fair-share'"),
        "0 100 160 150"
    );
    assert_eq!(
        starts(rows, ONE_BOX, "order = 'fair-share'\nteams.a.weight = 4"),
        "0 100 150 160"
    );
}

#[test]
fn higher_priority_evicts_only_what_is_in_its_way() {
    let lab = Lab::jobs("submit,duration,gpus,priority 0,1000,4,0 1,1000,4,0 101,100,4,9");
    let study = jobs_on(ONE_BOX, "", "order = 'priority'\npreempt = true");
    assert_eq!(lab.times(&study, "end_s"), "1000 1201 201");
    assert_at(
        &lab.design(&study),
        "jobs.work.lost_gpu_hours",
        400.0 / 3600.0,
    );
}

#[test]
fn quota_holds_a_team_back_without_blocking_others() {
    let lab = Lab::jobs("submit,duration,gpus,team 0,100,4,a 1,100,4,a 2,100,4,b 3,1,5,a");
    let study = jobs_on(ONE_BOX, "", "blocked = 'wait'\nteams.a.quota = 4");
    assert_eq!(lab.times(&study, "start_s"), "0 100 2 -");
    assert_at(
        &lab.design(&study),
        "jobs.work.wait_hours_by_cause.quota",
        99.0 / 3600.0,
    );
}

#[test]
fn borrowed_gpus_go_back_to_their_team() {
    let lab = Lab::jobs("submit,duration,gpus,team 0,100,4,a 1,100,4,a 50,10,4,b");
    let quotas = "teams = { a = { quota = 4, borrow = 4 }, b = { quota = 4 } }";
    assert_eq!(
        lab.times(&jobs_on(ONE_BOX, "", quotas), "end_s"),
        "100 101 110"
    );
    assert_eq!(
        lab.times(
            &jobs_on(ONE_BOX, "", &format!("{quotas}\npreempt = true")),
            "end_s"
        ),
        "100 160 60"
    );
}

#[test]
fn owner_goes_first_on_its_nodes_and_may_evict_guests() {
    let lab = Lab::jobs("submit,duration,gpus,team 0,100,8,guest 1,100,8,guest 2,10,8,lab");
    let pools = "main = { node = 'box', count = 1, owner = 'lab' }";
    assert_eq!(lab.times(&jobs_on(pools, "", ""), "end_s"), "100 210 110");
    assert_eq!(
        lab.times(&jobs_on(pools, "", "preempt = true"), "end_s"),
        "112 212 12"
    );
}

#[test]
fn partitions_queue_apart() {
    let rows = "submit,duration,gpus,partition 0,100,8,x 1,100,8,x 2,100,8,y";
    let pools = "x = { node = 'box', count = 1, partitions = ['x'] }\ny = { node = 'box', count = 1, partitions = ['y'] }";
    assert_eq!(starts(rows, pools, "blocked = 'wait'"), "0 100 2");
}

#[test]
fn work_keeps_to_the_pools_and_gpus_that_it_can_use() {
    let lab = Lab::jobs("submit,duration,gpus 0,100,1");
    let pools = "small = { node = 'server-4x-l40s', count = 1 }\nbig = { node = 'box', count = 1 }";
    let pool = |stream: &str| lab.column(&jobs_on(pools, stream, ""), "pool").concat();
    assert_eq!(pool(""), "small");
    for stream in [
        "needs_fp64 = true",
        "only_pools = ['big']",
        "only_gpus = ['a100-80gb-sxm']",
    ] {
        assert_eq!(pool(stream), "big");
    }
    assert_eq!(
        Lab::jobs("submit,duration,gpus,gpu_type 0,100,1,A100")
            .column(&jobs_on(pools, "", ""), "pool"),
        ["big"]
    );
}

#[test]
fn placement_rules_leave_different_room() {
    // Spread puts the small jobs on both nodes, so the large one waits.
    let rows = "submit,duration,gpus 0,100,2 0,100,2 1,10,8";
    assert_eq!(starts(rows, TWO_BOXES, "placement = 'spread'"), "0 0 100");
    assert_eq!(
        starts(rows, TWO_BOXES, "placement = 'least-fragmentation'"),
        "0 0 1"
    );
    // First fit spoils the first node's four free GPUs, where best fit fills the second node.
    let rows = "submit,duration,gpus 0,100,4 0,100,6 0,100,2 1,10,4";
    assert_eq!(
        starts(rows, TWO_BOXES, "placement = 'first-fit'"),
        "0 0 0 100"
    );
    assert_eq!(starts(rows, TWO_BOXES, "placement = 'best-fit'"), "0 0 0 1");
}

#[test]
fn large_job_takes_whole_nodes_and_a_remainder_and_a_small_one_splits_only_if_told() {
    assert_eq!(
        starts(
            "submit,duration,gpus 0,100,3 1,10,13 2,10,14",
            TWO_BOXES,
            ""
        ),
        "0 1 100"
    );
    assert_eq!(
        starts(
            "submit,duration,gpus,nodes 0,100,5,1 0,100,5,1 1,10,6,2 20,10,6,1",
            TWO_BOXES,
            ""
        ),
        "0 0 1 100"
    );
}

#[test]
fn every_wait_has_a_cause() {
    let cause = |rows: &str, pools: &str, scheduler: &str, cause: &str, secs: f64| {
        let design = Lab::jobs(rows).design(&jobs_on(pools, "", scheduler));
        assert_at(
            &design,
            &format!("jobs.work.wait_hours_by_cause.{cause}"),
            secs / 3600.0,
        );
    };
    cause(
        "submit,duration,gpus 0,100,8 10,1,1",
        ONE_BOX,
        "",
        "no_free_gpu",
        90.0,
    );
    cause(
        "submit,duration,gpus 0,100,5 0,100,5 10,1,6",
        TWO_BOXES,
        "",
        "fragmentation",
        90.0,
    );
    cause(
        "submit,duration,gpus 0,100,4 1,10,8 10,1,1",
        ONE_BOX,
        "blocked = 'wait'",
        "behind_another_job",
        90.0,
    );
    cause(
        "submit,duration,gpus 0,100,1 10,1,1",
        ONE_BOX,
        "cycle = '60s'",
        "scheduler_cycle",
        50.0,
    );
    let with_cpus = "main = { node = 'server-8x-h100', count = 1 }";
    cause(
        "submit,duration,gpus,cpus 0,100,1,200 10,1,1,100",
        with_cpus,
        "",
        "cpu_or_memory",
        90.0,
    );
}

#[test]
fn objectives_can_single_out_large_jobs_a_team_or_gpu_hours() {
    let lab = Lab::jobs("submit,duration,gpus,team 0,100,1,a 0,100,1,a 0,100,1,b 1,100,8,b");
    let filters = [
        "",
        "min_gpus = 8,",
        "max_gpus = 1,",
        "team = 'b',",
        "weight = 'gpu-hours',",
    ];
    let sla = filters
        .map(|filter| format!("{{ {filter} wait = '10s', share = 0.7 }}"))
        .join(",");
    let others = "{ deadline = '100s', share = 0.7 }, { slowdown = 1.99, share = 1 }, { slowdown = 1.98, share = 1 }";
    let design = lab.design(&jobs_on(ONE_BOX, &format!("sla = [{sla}, {others}]"), ""));
    for (index, share) in [0.75, 0.0, 1.0, 0.5, 3.0 / 11.0, 0.75, 1.0, 0.75]
        .into_iter()
        .enumerate()
    {
        assert_at(&design, &format!("jobs.work.sla.{index}.attained"), share);
    }
    assert_eq!(design["jobs"]["work"]["by_size"][1]["name"], "5 to 8 GPUs");
    assert_at(&design, "jobs.work.by_size.1.wait_s.mean", 99.0);
    assert_at(&design, "jobs.work.by_team.0.wait_s.mean", 49.5);
}

#[test]
fn one_bad_day_fails_a_daily_objective_unless_it_is_allowed_for() {
    let quiet: String = (1..30)
        .map(|day| format!(" {},10,8", day * 86_400))
        .collect();
    let lab = Lab::jobs(&format!("submit,duration,gpus 0,100,8 0,100,8{quiet}"));
    let meets = |extra: &str| {
        lab.design(&jobs_on(
            ONE_BOX,
            &format!("sla = [{{ wait = '1s', share = 0.9{extra} }}]"),
            "",
        ))["meets_sla"]
            == true
    };
    assert_eq!(
        [
            meets(""),
            meets(", per = 'day'"),
            meets(", per = 'day', bad_windows = 1")
        ],
        [true, false, true]
    );
}

#[test]
fn user_limits_and_downtime_delay_jobs() {
    let rows = "submit,duration,gpus,user 0,100,1,ann 1,100,1,ann 2,100,1,bo";
    assert_eq!(starts(rows, ONE_BOX, "per_user.jobs = 1"), "0 100 2");
    // The machine is down from 3,000 to 3,600 s, and only the short job ends before that.
    let rows = "submit,duration,gpus 0,1,1 2000,1500,1 2001,500,1 3100,1,1";
    assert_eq!(
        starts(rows, ONE_BOX, "downtime = { every = '1h', lasts = '10m' }"),
        "0 3600 2001 3600"
    );
}

#[test]
fn held_jobs_wait_the_stated_time_on_average() {
    let rows: String = (0..4000).map(|job| format!(" {job},1,0")).collect();
    let design = Lab::jobs(&format!("submit,duration,gpus{rows}")).design(&jobs_on(
        ONE_BOX,
        "",
        "holds = { share = 0.5, mean = '200s' }",
    ));
    assert_within(&design, "jobs.work.wait_s.mean", 100.0, 0.08);
}

#[test]
fn job_too_large_for_a_gpus_memory_runs_only_if_it_may_be_sharded() {
    let lab = Lab::jobs("submit,duration,gpus,gpu_memory 0,3600,1,200GiB");
    assert_at(
        &lab.design(&jobs_on(ONE_BOX, "", "")),
        "jobs.work.unplaceable",
        1.0,
    );
    // 200 GiB at nine tenths of 80 GiB each takes three GPUs.
    assert_at(
        &lab.design(&jobs_on(ONE_BOX, "shard = true", "")),
        "utilization.peak_allocated",
        3.0 / 8.0,
    );
}

#[test]
fn warm_up_is_simulated_but_not_scored() {
    let lab = Lab::jobs("submit,duration,gpus 0,5400,8 3600,900,8");
    let design = lab.design(&format!(
        "horizon = '2h'\nwarmup = '1h'\n{}",
        jobs_on(ONE_BOX, "", "")
    ));
    assert_at(&design, "jobs.work.jobs", 1.0);
    assert_at(&design, "jobs.work.wait_s.mean", 1800.0);
    assert_at(&design, "utilization.allocated", 0.75);
}

#[test]
fn backlog_that_still_grows_draws_a_warning() {
    let grows = |duration: u32| {
        let rows: String = (0..100)
            .map(|job| format!(" {},{duration},8", job * 100))
            .collect();
        warns(
            &Lab::jobs(&format!("submit,duration,gpus{rows}")).run(&jobs_on(ONE_BOX, "", "")),
            "growing_backlog",
        )
    };
    assert_eq!([grows(90), grows(150)], [false, true]);
}

#[test]
fn own_speed_up_counts_from_the_gpu_that_each_job_ran_on() {
    let row = |id: u32, gpu: &str| {
        format!(
            "{id}|2026-01-05T00:00:00|2026-01-05T00:00:00|2026-01-05T01:00:00|COMPLETED|gres/gpu:{gpu}=1,gres/gpu=1"
        )
    };
    let lab = Lab::jobs(&format!(
        "JobID|Submit|Start|End|State|AllocTRES {} {}",
        row(1, "a100-80gb-sxm"),
        row(2, "h100-sxm")
    ));
    let study = jobs_on(
        "main = { node = 'server-8x-h100', count = 1 }",
        "recorded_on = 'a100-80gb-sxm'\nspeed.h100-sxm = 2",
        "",
    );
    assert_eq!(lab.times(&study, "end_s"), "1800 3600");
}

#[test]
fn cpu_job_over_several_nodes_needs_its_share_on_each() {
    // The third job finds 56 CPUs in all, but not 40 on either node; the fourth needs 20 on each.
    let rows = "submit,duration,gpus,cpus,nodes 0,100,0,200,2 0,50,0,256,2 1,10,0,80,2 2,10,0,40,2";
    assert_eq!(
        starts(rows, "main = { node = 'server-cpu-128', count = 2 }", ""),
        "0 100 150 2"
    );
}

#[test]
fn limits_that_copy_the_durations_do_not_stop_a_speedup() {
    let rows: String = (0..30)
        .map(|job| format!(" {},100,1,100", job * 200))
        .collect();
    let study = jobs_on(ONE_BOX, "speed = { a100-80gb-sxm = 2 }", "");
    let copied = Lab::jobs(&format!("submit,duration,gpus,limit{rows}")).run(&study);
    assert_at(&copied, "designs.0.jobs.work.completion_s.mean", 50.0);
    assert!(warns(&copied, "ideal_scheduler"));
    // Among jobs that end in time, one that lasts its limit was stopped by it: 200 s of work become
    // 150.
    let stopped = Lab::jobs("submit,duration,gpus,limit 0,100,1,100 0,100,1,900").design(&study);
    assert_at(
        &stopped,
        "jobs.work.speed.a100-80gb-sxm.speedup",
        200.0 / 150.0,
    );
}

#[test]
fn large_guessed_speedup_is_shown_and_makes_the_answer_indicative() {
    let study = jobs_on(
        "main = { node = 'server-8x-b200', count = 1 }",
        "recorded_on = 'v100-32gb-sxm'",
        "",
    );
    let results = Lab::jobs("submit,duration,gpus 0,100,1 86400,100,1").run(&study);
    // The ratio of their memory bandwidths.
    assert_within(
        &results,
        "designs.0.jobs.work.speed.b200.speedup",
        7700.0 / 900.0,
        0.001,
    );
    assert_eq!(results["thin_evidence"][0]["kind"], "guessed_job_speed");
}

#[test]
fn jobs_without_gpus_share_the_cpus_of_many_nodes() {
    let lab = Lab::jobs(
        "submit,duration,gpus,cpus,nodes 0,100,0,12,3 0,200,0,16,4 0,50,0,8,2 0,10,0,20,",
    );
    let study = jobs_on("main = { node = 'cpu', count = 4 }", "", "blocked = 'wait'");
    // Two jobs leave 4 CPUs on one node. The third needs that on two; the last needs two whole
    // nodes and a half.
    assert_eq!(
        lab.times(
            &format!("nodes.cpu = {{ cpus = 8, price = 1 }}\n{study}"),
            "start_s"
        ),
        "0 0 100 200"
    );
}

/// Users, teams and hosts split the queue into hundreds of classes, which are screened in groups.
#[test]
fn differences_that_never_bind_change_no_start() {
    use rand::RngExt;

    let mut dice = seeded(1);
    let mut rows = "submit,duration,gpus,user,team,cpus".to_owned();
    for job in 0..1500 {
        let gpus = [1, 1, 2, 4, 8, 16][dice.random_range(0..6)];
        let [duration, user, team, cpus] = [900, 40, 9, 12].map(|most| dice.random_range(1..most));
        rows += &format!(" {},{duration},{gpus},u{user},t{team},{cpus}", job * 70);
    }
    let lab = Lab::jobs(&rows);
    let starts = |node: &str, scheduler: &str| {
        let study = jobs_on("main = { node = 'big', count = 4 }", "", scheduler);
        let study = format!("nodes.big = {{ like = 'box'{node} }}\n{study}");
        lab.times(&study, "start_s")
    };
    for rule in ["blocked = 'backfill'", "blocked = 'skip'", "order = 'sjf'"] {
        let limited = format!("{rule}\nper_user.gpus = 1000\nteams.t1.quota = 1000");
        assert!(
            starts(", cpus = 1000", &limited) == starts("", rule),
            "{rule}"
        );
    }
}
