//! Several tenants on one GPU.

use crate::lab::*;

fn one_gpu(keys: &str) -> String {
    jobs_on(
        &format!("main = {{ node = 'one', count = 1, {keys} }}"),
        "",
        "",
    )
}

#[test]
fn fixed_layout_strands_what_it_leaves_uncut() {
    let lab = Lab::jobs("submit,duration,gpus,slice 0,3600,1,3g.40gb 0,3600,1,3g.40gb");
    let design = lab.design(&one_gpu("sharing = 'mig', layout = ['3g.40gb', '3g.40gb']"));
    assert_at(&design, "utilization.allocated", 6.0 / 7.0);
    assert_at(&design, "utilization.stranded", 1.0 / 7.0);
}

#[test]
fn no_job_spans_slices() {
    let design = Lab::jobs("submit,duration,gpus 0,10,1")
        .design(&one_gpu("sharing = 'mig', layout = ['4g.40gb', '3g.40gb']"));
    assert_at(&design, "jobs.work.unplaceable", 1.0);
}

#[test]
fn cutting_a_slice_takes_time() {
    let lab = Lab::jobs("submit,duration,gpus,slice 0,100,1,1g.10gb");
    assert_eq!(
        lab.times(&one_gpu("sharing = 'mig', reconfigure = '7s'"), "end_s"),
        "107"
    );
}

const SLICES_UNTIL_ONE: &str =
    "sharing = 'mig', reconfigure = '60s', schedule = [{ to = '01:00', layout = ['3g.40gb'] }]";

#[test]
fn scheduled_layout_waits_for_the_gpu_to_drain_but_not_for_ever() {
    let lab = Lab::jobs("submit,duration,gpus,slice 0,5000,1,3g.40gb 1,100,1,");
    assert_eq!(lab.times(&one_gpu(SLICES_UNTIL_ONE), "end_s"), "5000 5160");
    // The first job saves its work when it is evicted at 3,900 s, and has its slice again a minute
    // after midnight.
    let study = one_gpu(&format!("{SLICES_UNTIL_ONE}, drain = '5m'"))
        .replace("[jobs.work]", "[jobs.work]\ncheckpoint.every = '1h'");
    assert_eq!(lab.times(&study, "end_s"), "87560 4060");
}

#[test]
fn idle_gpu_is_recut_for_what_waits() {
    let lab = Lab::jobs("submit,duration,gpus,slice 0,100,1,3g.40gb 0,100,1,3g.40gb 10,100,1,");
    let study =
        one_gpu("sharing = 'mig', reconfigure = '5s', layouts = [['3g.40gb', '3g.40gb'], []]");
    assert_eq!(lab.times(&study, "start_s"), "0 0 105");
    assert_at(&lab.design(&study), "layout_changes", 1.0);
}

#[test]
fn fractions_add_up_and_so_does_memory() {
    let shared = one_gpu("sharing = 'fraction'");
    let lab = Lab::jobs("submit,duration,gpus 0,100,0.5 0,100,0.3 0,100,0.3");
    assert_eq!(lab.times(&shared, "start_s"), "0 0 100");
    assert_eq!(
        lab.times(&one_gpu("sharing = 'none'"), "start_s"),
        "0 100 200"
    );
    assert_eq!(
        Lab::jobs("submit,duration,gpus,gpu_memory 0,100,0.1,50GiB 0,100,0.1,50GiB")
            .times(&shared, "start_s"),
        "0 100"
    );
}

#[test]
fn mps_hands_out_whole_slots() {
    let lab = Lab::jobs("submit,duration,gpus 0,100,0.3 0,100,0.3 0,100,0.1");
    assert_eq!(
        lab.times(&one_gpu("sharing = 'mps', slots = 4"), "start_s"),
        "0 0 100"
    );
}

#[test]
fn time_sliced_jobs_slow_each_other_only_while_they_ask_for_more_than_the_gpu() {
    let study = one_gpu("sharing = 'time-slice'");
    // Both run 2 x 1.11 times slower until the short one ends; the other then has 200 s left.
    assert_eq!(
        Lab::jobs("submit,duration,gpus 0,100,1 0,300,1").times(&study, "end_s"),
        "222 422"
    );
    assert_eq!(
        Lab::jobs("submit,duration,gpus,gpu_util 0,100,1,0.4 0,300,1,0.4").times(&study, "end_s"),
        "100 300"
    );
}

#[test]
fn time_slicing_widens_the_tail_and_mig_does_not() {
    let lab = Lab::new()
        .with_rows("a.csv", "time 0 1 2 3")
        .with_rows("b.csv", "time 0 1.5 2.5 3");
    let latency = |pool: &str, replica: &str| {
        let design = lab.design(&format!(
            "services.a = {{ trace = 'a.csv', model = 'classifier' }}
             services.b = {{ trace = 'b.csv', model = 'classifier' }}
             timing = [{{ model = 'classifier', gpu = 'a100-80gb-sxm', slice = '3g.40gb', batch = {{ 1 = '15ms' }} }}]
             designs.x.pools.main = {{ node = 'one', count = 1, {pool} }}
             designs.x.deploy = {{ a = {{ replicas = 1{replica} }}, b = {{ replicas = 1{replica} }} }}"
        ));
        ["mean", "max"].map(|statistic| {
            (at(&design, &format!("services.a.latency_ms.{statistic}")) * 100.0).round() / 100.0
        })
    };
    // Two of the four meet a neighbour, and take 2 x 1.11 times as long.
    assert_eq!(latency("sharing = 'time-slice'", ""), [16.1, 22.2]);
    assert_eq!(
        latency("sharing = 'mig'", ", slice = '3g.40gb'"),
        [15.0, 15.0]
    );
}

#[test]
fn busy_time_sliced_replica_gets_a_gpu_to_itself_whatever_its_name() {
    let service = |(name, per_day): (&str, u32)| {
        let trace = format!(
            "{{ preset = 'vision', requests_per_day = {per_day}, shape = 'flat', length = '1m' }}"
        );
        format!(
            "services.{name} = {{ model = 'classifier', trace = {trace} }}\ndesigns.a.deploy.{name}.replicas = 1\n"
        )
    };
    let services: String = [
        ("a", 900_000),
        ("b", 800_000),
        ("c", 6_000_000),
        ("d", 700_000),
    ]
    .map(service)
    .concat();
    let pool = "designs.a.pools.main = { node = 'one', count = 2, sharing = 'time-slice' }";
    let results = Lab::new().run(&format!("scheduler.placement = 'spread'\n{services}{pool}"));
    let tenants = |gpu: usize| results["featured"]["shared_gpus"][gpu]["replicas"].to_string();
    assert_eq!([tenants(0), tenants(1)], [r#"["c"]"#, r#"["a","b","d"]"#]);
    assert!(warns(&results, "unvalidated") && warns(&results, "short_trace"));
}
