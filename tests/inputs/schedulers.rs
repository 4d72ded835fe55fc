//! Schedulers other than Slurm, and job tables whose columns must be checked against each other.

use serde_json::json;

use super::*;

#[track_caller]
fn assert_gpu_hours(content: &str, settings: &[&str], gpu_hours: f64) -> Value {
    let trace = read(content, settings);
    assert_near(&trace["gpu_hours"], gpu_hours);
    trace
}

#[test]
fn each_scheduler_gives_the_same_job() {
    let logs: [(_, &[&str]); 5] = [
        ("pbs.log", &[]),
        ("grid-engine.log", &[]),
        ("lsf.log", &[]),
        ("kueue.json", &[]),
        ("job-table.csv", &["gpu_tres=1001"]),
    ];
    for (name, settings) in logs {
        let trace = assert_gpu_hours(&sample(name), settings, 12.0);
        assert_near(&trace["distributions"]["wait_s"]["max"], 1800.0);
    }
    refuse(sample("job-table.csv"), &[], &["1001, 1004", "gpu_tres"]);
}

#[test]
fn resource_that_may_be_gpus_is_named() {
    let trace = read(sample("pbs.log").replace(":ngpus=", ":gpu_v100="), &[]);
    assert!(trace["warnings"].to_string().contains("`gpu_v100`"));
}

#[test]
fn duration_is_checked_against_start_and_end() {
    for duration in [9000, 7_200_000, 2] {
        let table = format!("submit,start,end,duration,gpus\n0,1800,9000,{duration},1\n");
        assert!(warns(&assert_gpu_hours(&table, &[], 2.0), "assumed_unit"));
    }
}

#[test]
fn repeated_hour_keeps_a_jobs_times_in_order() {
    let table = "submit,start,end,gpus\n2026-11-01 01:45,2026-11-01 01:15,2026-11-01 02:15,1\n";
    let trace = assert_gpu_hours(table, &["timezone=America/New_York"], 1.0);
    assert_near(&trace["distributions"]["wait_s"]["max"], 1800.0);
}

#[test]
fn ids_with_decimals_are_jobs_and_swf_may_have_more_columns() {
    let sacct = "JobID,User,Submit,Elapsed,AllocTRES\n100.0,ann,2026-03-16T08:00:00,01:00:00,gres/gpu=2\n100.0,,2026-03-16T08:00:05,00:59:00,gres/gpu=2\n";
    assert_gpu_hours(sacct, &[], 2.0);
    assert_gpu_hours(
        "1 0 5 3600 3 -1 -1 3 -1 -1 1 1 1 -1 1 1 -1 -1 0.5 x\n",
        &[],
        3.0,
    );
}

#[test]
fn parts_of_gpus_are_not_rounded_up_and_old_pods_count_from_the_start() {
    assert_gpu_hours("j,worker,3,Terminated,0,3600,100,1,50,T4\n", &[], 1.5);
    assert_gpu_hours(
        "gpu_request,creation_time,scheduled_time,deletion_time\n2,,,\n1,3600,3600,7200\n",
        &[],
        5.0,
    );
}

fn pod(annotations: Value, spec: Value) -> String {
    let ended = json!([{ "state": { "terminated": { "finishedAt": "2026-03-16T09:00:00Z" } } }]);
    json!({ "metadata": { "name": "p", "creationTimestamp": "2026-03-16T08:00:00Z", "annotations": annotations }, "spec": spec,
        "status": { "phase": "Succeeded", "startTime": "2026-03-16T08:00:00Z", "containerStatuses": ended } })
    .to_string()
}

#[test]
fn pods_may_ask_by_annotation_claim_or_share() {
    let halves = json!({ "gpu-fraction": "0.5", "gpu-fraction-num-devices": "3" });
    assert_gpu_hours(&pod(halves, json!({ "containers": [{}] })), &[], 1.5);
    let claimed = assert_gpu_hours(
        &pod(
            json!({}),
            json!({ "containers": [{}], "resourceClaims": [{}] }),
        ),
        &[],
        1.0,
    );
    assert!(claimed["warnings"].to_string().contains("resourceClaims"));

    let shared = pod(
        json!({}),
        json!({ "nodeName": "n", "containers": [{ "resources": { "limits": { "nvidia.com/gpu.shared": 1 } } }] }),
    );
    assert!(warns(&read(&shared, &[]), "unknown_rows"));
    let node = json!({ "metadata": { "name": "n", "labels": { "nvidia.com/gpu.replicas": "4" } }, "status": { "allocatable": { "nvidia.com/gpu.shared": 8 } } });
    let profile = Desk::with("pods", shared)
        .and("nodes", node.to_string())
        .json("profile", &["pods", "nodes"]);
    assert_near(&profile["traces"][0]["gpu_hours"], 0.25);
    assert_eq!(profile["nodes"][0]["gpus"], 2);
}

#[test]
fn phase_outranks_the_times_of_kube_state_metrics() {
    let start = 1_773_648_000;
    let series = |name: &str, pod: &str, phase: &str, value: i64, hours: std::ops::Range<i64>| {
        let values: Vec<Value> = hours
            .map(|hour| json!([start + hour * 3600, value.to_string()]))
            .collect();
        json!({ "metric": { "__name__": format!("kube_pod_{name}"), "pod": pod, "phase": phase, "resource": "nvidia_com_gpu" }, "values": values })
    };
    let mut all = vec![series(
        "completion_time",
        "restarted",
        "",
        start + 3000,
        1..2,
    )];
    for (pod, phase) in [("restarted", "Running"), ("refused", "Failed")] {
        all.push(series("container_resource_requests", pod, "", 1, 0..5));
        all.push(series("start_time", pod, "", start, 0..5));
        all.push(series("status_phase", pod, phase, 1, 0..5));
    }
    let export =
        |all: &[Value]| json!({ "data": { "resultType": "matrix", "result": all } }).to_string();
    let desk = Desk::with("day-1", export(&[])).and("day-2", export(&all));
    assert_near(&desk.trace(&["day-*"])["gpu_hours"], 4.0);
}
