//! Sweeps that are cut off, split into shards, or sent to a cluster.
//!
//! The Slurm tests submit real jobs, so they refuse any cluster but the one that `.ci/with-slurm`
//! starts.

use std::process::{Command, Stdio};

use crate::lab::*;

/// Forty designs, with randomness, a baseline that misses its log, and some that cannot be built.
fn sweep() -> (Lab, String) {
    let rows: String = (0..1500)
        .map(|job| {
            format!(
                " {},{},{},9000",
                job * 60,
                100 + job * 37 % 900,
                1 << (job % 4)
            )
        })
        .collect();
    let lab = Lab::jobs(&format!("submit,duration,gpus,wait{rows}"))
        .with_rows("requests.csv", "time 0 1 89940");
    let study = "
        services.api = { trace = 'requests.csv', model = 'classifier' }
        jobs.work = { trace = 'jobs.csv', sla = [{ wait = '10m', share = 0.9 }] }
        nodes.lasting = { like = 'box', quote.life = 9 }
        designs.today = { baseline = true, pools.main = { node = 'box', count = 30 } }
        designs.a.pools.main = { node = 'lasting', count = { from = 0, to = 38 }, failures = { every = '2d', repair = '1h' } }";
    (lab, study.to_owned())
}

fn saved(lab: &Lab, folder: &str) -> String {
    std::fs::read_to_string(lab.path().join(folder).join("results.json")).unwrap()
}

fn said(assert: &assert_cmd::assert::Assert) -> String {
    String::from_utf8_lossy(&assert.get_output().stderr).into_owned()
}

/// Kills a run once it has saved some designs, and tears its last line as a full disk would.
fn break_off(lab: &Lab) {
    let journal = lab.path().join("broken/unfinished-0-of-1.jsonl");
    let mut run = Command::new(env!("CARGO_BIN_EXE_gpuplan"));
    let mut run = run
        .args(["run", "study.toml", "--out", "broken", "--threads", "1"])
        .current_dir(lab.path())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    while std::fs::read_to_string(&journal).map_or(0, |text| text.lines().count()) < 5
        && run.try_wait().unwrap().is_none()
    {
        std::thread::yield_now();
    }
    run.kill().unwrap();
    run.wait().unwrap();
    let text = std::fs::read(&journal).unwrap();
    std::fs::write(&journal, &text[..text.len() - 9]).unwrap();
}

#[test]
fn killed_run_resumes_and_gives_the_same_bytes() {
    let (lab, study) = sweep();
    lab.command(&study, "run study.toml --out whole").success();
    break_off(&lab);
    assert!(
        said(&lab.command(&study, "run study.toml --out broken").success()).contains("resuming")
    );
    assert!(saved(&lab, "whole") == saved(&lab, "broken"));
    assert!(!lab.path().join("broken/unfinished-0-of-1.jsonl").exists());
}

#[test]
fn changed_trace_is_noticed_on_resuming() {
    let (lab, study) = sweep();
    lab.command(&study, "run study.toml --dry-run").success();
    break_off(&lab);
    let lab = lab.with_rows("requests.csv", "time 0 2 89940");
    assert!(
        said(&lab.command(&study, "run study.toml --out broken").success())
            .contains("starts afresh")
    );
}

#[test]
fn shards_merge_into_the_bytes_of_one_run_and_strays_are_named() {
    let (lab, study) = sweep();
    lab.command(&study, "run study.toml --out whole").success();
    for index in 0..3 {
        lab.command(
            &study,
            &format!("run study.toml --shard {index}/3 --out {index}"),
        )
        .success();
    }
    lab.command(&study, "merge 2 0 1 --out merged").success();
    assert!(saved(&lab, "whole") == saved(&lab, "merged"));

    lab.command(
        &format!("seed = 2\n{study}"),
        "run study.toml --shard 1/3 --out other",
    )
    .success();
    for (folders, words) in [
        ("0 2", "missing: shard 1/3"),
        ("0 1 2 1", "shard 1/3 is repeated"),
        ("other 0 2", "shard 1/3 is foreign"),
    ] {
        assert!(
            said(
                &lab.command(&study, &format!("merge {folders} --out merged"))
                    .code(2)
            )
            .contains(words),
            "{words}"
        );
    }
}

#[test]
fn shards_of_a_search_leave_it_less_to_simulate_and_change_no_byte() {
    let (lab, study) = sweep();
    let saved_bytes = |folder: &str| {
        lab.path()
            .join(folder)
            .join("outcomes.bin")
            .metadata()
            .unwrap()
            .len()
    };
    lab.command(&study, "size study.toml --quick --out whole")
        .success();
    for index in 0..2 {
        lab.command(
            &study,
            &format!("size study.toml --shard {index}/2 --out parts"),
        )
        .success();
    }
    lab.command(&study, "size study.toml --quick --out parts")
        .success();
    assert!(saved(&lab, "whole") == saved(&lab, "parts"));
    assert!(saved_bytes("parts") < saved_bytes("whole"));
}

/// The test cluster has no second one, so stand-ins note what they are asked.
#[cfg(unix)]
#[test]
fn jobs_on_another_cluster_are_looked_for_there() {
    use std::os::unix::fs::PermissionsExt;

    let (lab, study) = sweep();
    lab.write("study.toml", Lab::text(&study));
    for (program, says) in [
        ("sbatch", "7;far"),
        ("scontrol", "MaxArraySize = 9"),
        ("squeue", ""),
    ] {
        lab.write(
            program,
            format!("#!/bin/sh\necho {program} \"$@\" >>asked\necho '{says}'\n"),
        );
        std::fs::set_permissions(lab.path().join(program), PermissionsExt::from_mode(0o755))
            .unwrap();
    }
    Said::by(
        lab.gpuplan("run study.toml --on slurm --sbatch=--clusters=far")
            .env("PATH", lab.path()),
    );
    let asked = std::fs::read_to_string(lab.path().join("asked")).unwrap();
    assert_eq!(asked.lines().count(), 4, "{asked}");
    assert!(
        asked.lines().all(|line| line.contains("--clusters=far")),
        "{asked}"
    );
}

#[test]
fn dry_run_counts_designs_and_seeds_and_saves_nothing() {
    let (lab, study) = sweep();
    let estimate = serde_json::from_slice(
        &lab.command(&study, "run study.toml --dry-run --json")
            .success()
            .get_output()
            .stdout,
    )
    .unwrap();
    assert_eq!(
        [at(&estimate, "designs"), at(&estimate, "simulations")],
        [40.0, 1.0 + 39.0 * 5.0]
    );
    assert!(!lab.path().join("results").exists());
}

#[test]
fn commands_of_the_kubernetes_jobs_give_the_same_bytes() {
    let (lab, study) = sweep();
    lab.command(&study, "run study.toml --out whole").success();
    lab.command(
        &study,
        "run study.toml --on kubernetes --shards 2 --out pods",
    )
    .success();
    for (file, index) in [("run.json", "0"), ("run.json", "1"), ("merge.json", "")] {
        let path = lab.path().join("pods/kubernetes").join(file);
        let job: serde_json::Value =
            serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let arguments: Vec<String> = serde_json::from_value(
            job["spec"]["template"]["spec"]["containers"][0]["args"].clone(),
        )
        .unwrap();
        lab.command(
            &study,
            &arguments
                .join(" ")
                .replace("$(JOB_COMPLETION_INDEX)", index),
        )
        .success();
    }
    assert!(saved(&lab, "whole") == saved(&lab, "pods"));
}

#[test]
#[ignore = "needs kubernetes-validate"]
fn kubernetes_jobs_are_valid() {
    let validator = which::which("kubernetes-validate")
        .expect("this test needs `kubernetes-validate` on the PATH");
    let (lab, study) = sweep();
    lab.command(
        &study,
        "run study.toml --on kubernetes --shards 2 --out pods",
    )
    .success();
    for file in ["run.json", "merge.json"] {
        let path = lab.path().join("pods/kubernetes").join(file);
        assert_cmd::Command::new(&validator)
            .arg("--strict")
            .arg(path)
            .assert()
            .success();
    }
}

#[track_caller]
fn require_test_cluster() {
    assert!(
        std::env::var_os("GPUPLAN_SLURM").is_some(),
        "run this test through .ci/with-slurm"
    );
}

#[test]
#[ignore = "needs the Slurm cluster of .ci/with-slurm"]
fn slurm_keeps_to_the_array_limit_and_repeats_only_failed_shards() {
    require_test_cluster();
    let (lab, study) = sweep();
    lab.command(&study, "run study.toml --out whole").success();
    // The test cluster allows arrays of four. The folder's name must survive the job scripts.
    let command = "run study.toml --on slurm --shards 9 --sbatch=--time=5 --out it's$HOME";
    let blocked = lab.path().join("it's$HOME/unfinished-2-of-4.jsonl");
    std::fs::create_dir_all(&blocked).unwrap();
    assert!(
        said(&lab.command(&study, command).code(2)).contains("these shards of 4 did not finish: 2")
    );
    std::fs::remove_dir(&blocked).unwrap();
    assert!(said(&lab.command(&study, command).success()).contains("submitted 1 of 4 shards"));
    assert!(saved(&lab, "whole") == saved(&lab, "it's$HOME"));
    let logs = std::fs::read_dir(lab.path().join("it's$HOME/slurm"))
        .unwrap()
        .map(|entry| std::fs::read_to_string(entry.unwrap().path()).unwrap());
    assert!(
        logs.filter(|log| log.contains("* Recommended")).count() == 1,
        "the merge job ran"
    );
    assert!(
        said(
            &lab.command(
                &study,
                "run study.toml --on slurm --sbatch=--partition=none --out x"
            )
            .code(2)
        )
        .contains("partition")
    );
}

#[test]
#[ignore = "needs the Slurm cluster of .ci/with-slurm"]
fn slurm_runs_a_search() {
    require_test_cluster();
    let (lab, study) = sweep();
    lab.command(&study, "size study.toml --quick --out here")
        .success();
    // Were it heeded, the jobs would seem to have ended at once.
    let mut command = lab.gpuplan("size study.toml --quick --on slurm --out there");
    let said = Said::by(command.env("SQUEUE_NAMES", "other"));
    assert!(said.errors.contains("submitted 2 shards"), "{said:?}");
    assert!(saved(&lab, "here") == saved(&lab, "there"));
}
