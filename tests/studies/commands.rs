//! What `run` prints, saves and exits with.

use crate::lab::*;

fn sweep() -> (Lab, String) {
    let pools = "main = { node = 'box', count = { from = 1, to = 3 } }";
    (
        Lab::jobs("submit,duration,gpus 0,100,8 0,100,8"),
        jobs_on(pools, "sla = [{ wait = '1m', share = 0.9 }]", ""),
    )
}

#[test]
fn table_and_files_name_the_cheapest_design_that_passes() {
    let (lab, study) = sweep();
    let said = lab.command(&study, "run study.toml").success();
    insta::assert_snapshot!(String::from_utf8_lossy(&said.get_output().stdout));
    let rows = std::fs::read_to_string(lab.path().join("results/designs.csv")).unwrap();
    assert!(
        rows.lines().count() == 4 && rows.contains("a main.count=2,a,16,true,true,"),
        "{rows}"
    );
}

#[test]
fn json_alone_saves_nothing() {
    let (lab, study) = sweep();
    let said = lab.command(&study, "run study.toml --json").success();
    let results: serde_json::Value = serde_json::from_slice(&said.get_output().stdout).unwrap();
    assert_eq!(
        results["designs"][1]["parameters"],
        serde_json::json!({ "pools.main.count": 2 })
    );
    assert!(!lab.path().join("results").exists());
}

#[test]
fn failed_run_exits_with_two_and_leaves_earlier_results_whole() {
    let (lab, study) = sweep();
    lab.command(&study, "run study.toml").success();
    let saved = || std::fs::read(lab.path().join("results/results.json")).unwrap();
    let before = saved();
    lab.command(&study.replace("'box'", "'bx'"), "run study.toml")
        .code(2);
    lab.command(&study, "run study.toml --out jobs.csv/below")
        .code(2);
    assert_eq!(saved(), before);
}

#[test]
fn names_cannot_drive_the_terminal_or_a_spreadsheet() {
    let (lab, study) = sweep();
    let said = lab
        .command(
            &study.replace("designs.a", "designs.\"=1+\\u001b[2J\""),
            "run study.toml",
        )
        .success();
    assert!(!said.get_output().stdout.contains(&0x1b));
    let rows = std::fs::read_to_string(lab.path().join("results/designs.csv")).unwrap();
    assert!(
        rows.lines().skip(1).all(|row| row.starts_with("'=1+")),
        "{rows}"
    );
}

#[test]
fn requests_and_the_timeline_can_be_saved_row_by_row() {
    let lab = Lab::new().with_rows("requests.csv", "time 0 0.004");
    let study = format!(
        "services.api = {{ trace = 'requests.csv', model = 'classifier' }}\ndesigns.a = {{ pools.{ONE_BOX}, deploy.api.replicas = 1 }}"
    );
    lab.command(&study, "run study.toml --csv requests,timeline")
        .success();
    let line = |file: &str| {
        std::fs::read_to_string(lab.path().join("results").join(file))
            .unwrap()
            .lines()
            .nth(2)
            .unwrap()
            .to_owned()
    };
    assert_eq!(
        [line("requests.csv"), line("timeline.csv")],
        ["api,0.004,0,0,16,16,true", "60,8,0,1"]
    );
}

#[test]
fn every_example_study_opens_and_the_quick_ones_have_an_answer() {
    for path in files("configs/*.toml") {
        let study = gpuplan::Study::open(&path).unwrap_or_else(|error| panic!("{error}"));
        if [
            "example.toml",
            "spot-or-on-demand.toml",
            "nvlink-or-pcie.toml",
        ]
        .iter()
        .any(|name| path.ends_with(name))
        {
            assert!(study.run().unwrap().recommended().is_some(), "{path:?}");
        }
    }
}
