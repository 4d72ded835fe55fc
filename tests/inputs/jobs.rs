//! Each scheduler's log.

use super::*;

/// 2 GPUs for 2 h and again for 3 h, a seventh of one for 7 h, and 4 for half an hour so far.
const SACCT_GPU_HOURS: f64 = 4.0 + 6.0 + 1.0 + 2.0;

#[track_caller]
fn assert_is_the_sacct_sample(trace: &Value) {
    assert_eq!(trace["count"], 4);
    assert_near(&trace["gpu_hours"], SACCT_GPU_HOURS);
    // Five tasks of 2-10:2, task 20, and the cancelled job.
    assert_eq!(
        (&trace["hidden"]["unmet"], &trace["hidden"]["cancelled"]),
        (&7.into(), &1.into())
    );
}

#[test]
fn sacct_counts_attempts_and_leaves_out_steps_and_jobs_that_never_started() {
    let trace = read(sample("sacct.txt"), &[]);
    assert_is_the_sacct_sample(&trace);
    assert_eq!(
        trace["skipped"],
        serde_json::json!({ "job steps": 1, "never started": 2 })
    );
    assert_near(&trace["distributions"]["wait_s"]["max"], 1800.0);
    assert_near(&trace["distributions"]["eligible_wait_s"]["max"], 1200.0);
    assert!(warns(&trace, "unmet_demand"));
}

#[test]
fn sacct_is_read_with_any_delimiter_and_without_a_header() {
    let text = sample("sacct.txt");
    let rows = text.split_once('\n').unwrap().1;
    let forms = [
        text.replace('\n', "|\n"),
        text.replace('|', "|#"),
        text.replace('|', ";"),
        text.replace('|', "\t"),
        rows.to_owned(),
        text.replace("TRES", " Tres").replace("JobID", "Job Id"),
    ];
    forms
        .iter()
        .for_each(|form| assert_is_the_sacct_sample(&read(form, &[])));
    assert_is_the_sacct_sample(&read(
        rows,
        &[&format!(
            "header={}",
            text.lines().next().unwrap().replace('|', ",")
        )],
    ));
}

#[test]
fn job_names_may_hold_the_separator_and_line_breaks() {
    let text = sample("sacct.txt").replace("|fit\n", "|cat a | sort\necho done\n");
    assert_is_the_sacct_sample(&read(&text, &[]));
    let in_the_middle = "JobID|JobName|Submit|Elapsed|AllocTRES\n1|a|b\nc|2026-03-16T08:00:00|01:00:00|gres/gpu=2\n";
    assert_near(&read(in_the_middle, &[])["gpu_hours"], 2.0);
}

fn fixed_width(width: usize) -> String {
    let line = |cells: Vec<String>| {
        cells
            .iter()
            .map(|cell| format!("{cell:>width$} "))
            .collect::<String>()
            + "\n"
    };
    let cut = |cell: &str| {
        if cell.len() > width {
            format!("{}+", &cell[..width - 1])
        } else {
            cell.to_owned()
        }
    };
    let mut lines: Vec<String> = sample("sacct.txt")
        .lines()
        .map(|text| line(text.split('|').map(cut).collect()))
        .collect();
    lines.insert(1, line(vec!["-".repeat(width); 13]));
    lines.concat()
}

#[test]
fn fixed_width_sacct_is_read_unless_its_resources_are_cut_short() {
    assert_is_the_sacct_sample(&read(fixed_width(80), &[]));
    refuse(fixed_width(20), &[], &["cut short", "log:3", "--parsable2"]);
}

#[test]
fn overlapping_exports_count_each_attempt_once_in_its_latest_state() {
    let later = sample("sacct.txt").replace("|Unknown|30:00|", "|2026-03-16T13:00:00|01:00:00|");
    let trace = Desk::with("1.txt", sample("sacct.txt"))
        .and("2.txt", later)
        .trace(&["*.txt"]);
    assert_eq!(
        (&trace["count"], &trace["hidden"]["unmet"]),
        (&4.into(), &7.into())
    );
    assert_near(&trace["gpu_hours"], SACCT_GPU_HOURS + 2.0);
}

#[test]
fn old_sacct_counts_gpus_in_gres_and_sites_without_either_are_told_what_to_export() {
    let old = "JobID|Submit|Elapsed|NNodes|ReqMem|AllocGRES\n1|2026-03-16T08:00:00|01:00:00|2|4000Mc|gpu:v100:6\n";
    assert_near(&read(old, &[])["gpu_hours"], 6.0);
    let none = "JobID|Submit|Elapsed|NNodes\n1|2026-03-16T08:00:00|01:00:00|2\n";
    refuse(none, &[], &["AllocTRES", "sacct --allusers"]);
    assert_near(&read(none, &["gpus_per_node=4"])["gpu_hours"], 8.0);
}

#[test]
fn waits_are_real_time_across_daylight_saving() {
    let log = "JobID|Submit|Start|Elapsed|AllocTRES\n1|2026-03-29T01:30:00|2026-03-29T03:30:00|01:00:00|gres/gpu=1\n";
    assert_near(
        &read(log, &["timezone=Europe/Berlin"])["distributions"]["wait_s"]["max"],
        3600.0,
    );
}

#[test]
fn jobs_that_never_started_can_be_replayed() {
    let trace = read(sample("sacct.txt"), &["replay_unmet=true"]);
    assert_eq!(trace["count"], 4 + 7);
    assert!(!warns(&trace, "unmet_demand"));
}

#[test]
fn published_and_kubernetes_logs_give_their_gpu_hours() {
    // The file, its jobs, their GPU-hours, and the jobs that never started.
    let cases = [
        ("sacct.json", 1, 3.0 * 2.0, 4),
        ("jobs.swf", 2, 4.0 + 2.0 * 0.5, 1),
        ("philly.json", 2, 2.0 + 2.0 * 0.5, 0),
        ("helios.csv", 2, 16.0, 0),
        ("alibaba-pods.csv", 2, 0.25 * 4.0 + 4.0, 1),
        ("alibaba-tasks.csv", 2, 4.0 + 0.5 * 2.0, 0),
        // A gang of 8 for an hour, its retry, and a slice from 08:15 until the last end at 10:00.
        ("pods.json", 3, 8.0 + 4.0 * 0.5 + 1.75 / 7.0, 1),
        ("kube-state.json", 1, 4.0 * 1.5, 1),
    ];
    for (name, count, gpu_hours, unmet) in cases {
        let trace = read(sample(name), &[]);
        assert_eq!(
            (name, &trace["count"], &trace["hidden"]["unmet"]),
            (name, &count.into(), &unmet.into())
        );
        assert_near(&trace["gpu_hours"], gpu_hours);
    }
}

#[test]
fn swf_processors_are_gpus_unless_said_otherwise() {
    let trace = read(sample("jobs.swf"), &[]);
    assert!(warns(&trace, "assumed_unit"));
    assert_eq!(trace["start"], "1995-05-09T06:13:20Z");
    assert_eq!(
        read(sample("jobs.swf"), &["processors=cpus"])["gpu_hours"],
        0.0
    );
}

#[test]
fn log_of_a_full_cluster_is_called_a_lower_bound() {
    // One GPU, a job of an hour every hour, and each waits an hour.
    let log = |wait: usize| {
        table("submit,duration,gpus,wait", 41, |job| {
            format!("{},3600,1,{wait}", job * 3_600)
        })
    };
    let full = read(log(3_600), &[]);
    assert_near(&full["hidden"]["at_capacity"], 39.0 / 40.0);
    assert!(warns(&full, "saturated_log"));
    assert_eq!(read(log(10), &[])["hidden"]["is_saturated"], false);
}

#[test]
fn node_lists_count_each_node_once_and_real_gpus() {
    let nodes = |name| Desk::with_samples(&[name]).json("profile", &[name])["nodes"][0].take();
    let group = |count, gpu, gpus, cpus, gib| serde_json::json!({ "count": count, "gpu": gpu, "gpus": gpus, "counts_slices": false, "cpus": cpus, "memory_gib": gib });
    assert_eq!(nodes("sinfo.txt"), group(4, "a100", 4, 64, 500));
    let padded = Desk::with("a", sample("sinfo.txt").replace('\n', "  \n"));
    assert_eq!(
        padded.json("profile", &["a"])["nodes"][0],
        nodes("sinfo.txt")
    );
    assert_eq!(
        nodes("nodes.json"),
        group(2, "NVIDIA-H100-80GB-HBM3", 8, 96, 1024)
    );
    refuse(
        "PARTITION AVAIL TIMELIMIT NODES STATE NODELIST\ngpu* up infinite 2 idle g[1-2]\n",
        &[],
        &["sinfo --Node"],
    );
}
