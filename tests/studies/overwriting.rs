//! No command destroys a user's file.

use crate::lab::*;

const JOBS: &str = "submit,duration,gpus 0,100,8 50,100,2 4000,10,1";
const STUDY: &str = "version = 1
include = ['hardware.toml']
jobs.work.trace = 'jobs.csv'
services.ask = { trace = 'requests.csv', model = 'classifier' }
designs.a.pools.main = { node = 'box', count = 2 }
designs.a.pools.small = { node = 'one', count = 1, sharing = 'time-slice' }
designs.a.deploy.ask = { pool = 'small', replicas = 1 }
";
const RUNS: &str = "model,gpu,concurrency,latency_mean_ms resnet50,t4,1,5 resnet50,t4,8,20";

fn lab() -> Lab {
    let lab = Lab::jobs(JOBS)
        .with_rows("requests.csv", "time 0 1 5")
        .with_rows("runs.csv", RUNS);
    lab.with("study.toml", STUDY)
}

fn read(lab: &Lab, name: &str) -> Vec<u8> {
    std::fs::read(lab.path().join(name)).unwrap()
}

#[track_caller]
fn succeed(lab: &Lab, command: &str) {
    let said = lab.say(command);
    assert_eq!(said.code, Some(0), "{command}: {said:?}");
}

#[test]
fn input_is_never_replaced_by_any_spelling_of_its_path() {
    let lab = lab();
    let inputs = [
        "jobs.csv",
        "requests.csv",
        "runs.csv",
        "study.toml",
        "hardware.toml",
    ];
    let before = inputs.map(|name| read(&lab, name));
    let mut commands = vec![
        "run study.toml --csv jobs,requests --out .",
        "size study.toml --quick --csv requests --out ./",
        "run study.toml --csv jobs --out new/..",
        "init jobs.csv -o ./jobs.csv",
        "calibrate runs.csv -o runs.csv",
        "calibrate runs.csv --include hardware.toml -o hardware.toml",
    ];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(".", lab.path().join("here")).unwrap();
        std::fs::create_dir(lab.path().join("linked")).unwrap();
        std::os::unix::fs::symlink("../study.toml", lab.path().join("linked/designs.csv")).unwrap();
        commands.extend([
            "run study.toml --csv jobs --out here",
            "run study.toml --out linked",
        ]);
    }
    for command in commands {
        assert!(lab.say(command).refuses(&[]), "{command}");
        let forced = lab.say(&format!("{command} --force"));
        assert!(forced.refuses(&["is an input"]), "{command}: {forced:?}");
        assert_eq!(inputs.map(|name| read(&lab, name)), before, "{command}");
    }
}

#[test]
fn every_saved_file_is_replaced_if_it_is_ours_and_kept_if_it_is_not() {
    for command in [
        "run study.toml --csv jobs,requests,timeline",
        "run study.toml --shard 0/2",
        "run study.toml --on kubernetes",
        "profile jobs.csv",
        "knee --model resnet50 --gpu t4 --latency 1s",
    ] {
        let lab = lab();
        succeed(&lab, command);
        succeed(&lab, command);
        let saved = glob::glob(&format!("{}/results/**/*", lab.path().display())).unwrap();
        let saved: Vec<_> = saved
            .map(Result::unwrap)
            .filter(|path| path.is_file())
            .collect();
        assert!(!saved.is_empty());
        for path in saved {
            let name = path.file_name().unwrap().to_str().unwrap();
            lab.write(&path, "mine");
            assert!(
                lab.say(command).refuses(&[name, "--force"]),
                "{command}: {name}"
            );
            assert_eq!(std::fs::read(&path).unwrap(), b"mine");
            succeed(&lab, &format!("{command} --force"));
            assert_ne!(std::fs::read(&path).unwrap(), b"mine");
        }
    }
}

#[test]
fn earlier_result_that_is_also_an_input_needs_force() {
    let lab = lab();
    succeed(&lab, "profile jobs.csv");
    let command = "profile jobs.csv --against results/profile.json";
    assert!(lab.say(command).refuses(&["is an input", "--force"]));
    succeed(&lab, &format!("{command} --force"));
}

#[test]
fn rerun_removes_the_rows_of_an_earlier_run_and_nobody_elses() {
    let lab = lab();
    succeed(&lab, "run study.toml --csv jobs,requests,timeline");
    succeed(&lab, "report results");
    let exists = |name: &str| lab.path().join("results").join(name).exists();
    assert_eq!(
        ["jobs.csv", "requests.csv", "timeline.csv"].map(exists),
        [true; 3]
    );
    lab.write("results/requests.csv", "mine");
    succeed(&lab, "run study.toml --csv timeline");
    assert_eq!(
        ["jobs.csv", "requests.csv", "timeline.csv"].map(exists),
        [false, true, true]
    );
    succeed(&lab, "run study.toml --out . --force");
    assert!(read(&lab, "jobs.csv").starts_with(b"submit"));
}

#[test]
#[cfg(target_os = "linux")]
fn results_are_saved_even_if_they_cannot_be_printed() {
    let lab = lab();
    let full = std::fs::File::options()
        .write(true)
        .open("/dev/full")
        .unwrap();
    assert!(Said::by(lab.gpuplan("run study.toml").stdout(full)).refuses(&["standard output"]));
    assert!(lab.path().join("results/results.json").is_file());
}
