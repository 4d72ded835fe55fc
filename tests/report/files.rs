//! Which files are saved, and what `report` makes of them.

use std::collections::BTreeMap;

use crate::lab::Lab;
use crate::samples::*;

fn contents(lab: &Lab, folder: &str) -> BTreeMap<String, Vec<u8>> {
    let entries = std::fs::read_dir(lab.path().join(folder))
        .unwrap()
        .map(Result::unwrap);
    entries
        .map(|entry| {
            (
                entry.file_name().into_string().unwrap(),
                std::fs::read(entry.path()).unwrap(),
            )
        })
        .collect()
}

#[test]
fn report_writes_the_same_bytes_from_saved_results_alone() {
    let lab = lab();
    for arguments in ["size study.toml", "profile jobs.csv", KNEE] {
        lab.command(&growing(), arguments).success();
    }
    std::fs::remove_file(lab.path().join("jobs.csv")).unwrap();
    lab.command("", "report results --out again --threads 1")
        .success();
    let (mut first, again) = (contents(&lab, "results"), contents(&lab, "again"));
    first.retain(|name, _| !name.ends_with(".json") && name != "outcomes.bin");
    assert_eq!(
        first.keys().collect::<Vec<_>>(),
        again.keys().collect::<Vec<_>>()
    );
    first
        .iter()
        .for_each(|(name, bytes)| assert!(again[name] == *bytes, "{name} differs"));
}

#[test]
fn newer_damaged_and_missing_results_are_refused() {
    let refusal = |text: &str| {
        complaint(
            Lab::new()
                .with("results.json", text)
                .command("", "report ."),
        )
    };
    let newer = refusal(r#"{ "version": 2, "designs": "of another shape" }"#);
    assert!(
        newer.contains("have version 2")
            && newer.contains("results.json")
            && newer.contains("upgrade"),
        "{newer}"
    );
    for text in [
        "",
        "[]",
        r#"{ "version": 1 }"#,
        r#"{ "version": 1, "name": "#,
    ] {
        assert!(
            refusal(text).contains("not results that gpuplan saved"),
            "{text}"
        );
    }
    assert!(complaint(Lab::new().command("", "report .")).contains("none of results.json"));
}

/// Each list is emptied, and each number set to an extreme, as an editor might leave them.
#[test]
fn edited_results_never_cause_a_panic() {
    fn edit(value: &mut serde_json::Value, list: Option<&str>, number: Option<f64>) {
        match value {
            serde_json::Value::Object(fields) => {
                fields
                    .iter_mut()
                    .for_each(|(key, value)| match value.as_array_mut() {
                        Some(items) if list == Some(key) => items.clear(),
                        _ => edit(value, list, number),
                    })
            }
            serde_json::Value::Array(items) => {
                items.iter_mut().for_each(|item| edit(item, list, number))
            }
            _ => {
                *value = number
                    .filter(|_| value.is_f64())
                    .map_or(value.clone(), Into::into)
            }
        }
    }
    let lab = lab();
    lab.command(&growing(), "size study.toml").success();
    let results: serde_json::Value = serde_json::from_str(&saved(&lab, "results.json")).unwrap();
    let lists = [
        "designs",
        "years",
        "pools",
        "checks",
        "objectives",
        "points",
        "cash_flow",
        "provisioned_gpus",
        "node_hours",
    ];
    let numbers = [0.0, -1.0, 1e308, 1e-300].map(|number| (None, Some(number)));
    for (list, number) in lists
        .map(|list| (Some(list), None))
        .into_iter()
        .chain(numbers)
    {
        let mut edited = results.clone();
        edit(&mut edited, list, number);
        let said = Lab::new()
            .with("results.json", &edited.to_string())
            .command("", "report .");
        assert!(
            matches!(said.get_output().status.code(), Some(0 | 2)),
            "{list:?} {number:?}: {said}"
        );
    }
}

#[test]
fn operator_gets_the_layout_and_the_time_slices() {
    let lab = lab();
    lab.command(&shared(), "run study.toml").success();
    insta::assert_snapshot!(
        saved(&lab, "mig-parted.yaml") + "---\n" + &saved(&lab, "device-plugin.yaml")
    );
    assert!(saved(&lab, "report.html").contains(">3g.40gb</text>"));
}

#[test]
fn earlier_layout_is_cleared_away_and_a_users_own_file_is_not() {
    let lab = lab();
    lab.command(&shared(), "run study.toml").success();
    let lab = lab.with("results/device-plugin.yaml", "version: v1");
    lab.command(&sweep(2), "run study.toml").success();
    assert!(!lab.path().join("results/mig-parted.yaml").exists());
    assert_eq!(saved(&lab, "device-plugin.yaml"), "version: v1");
}

#[test]
fn file_that_cannot_be_written_leaves_the_others_as_they_were() {
    let lab = lab();
    lab.command(&sweep(2), "run study.toml").success();
    let (before, workbook) = (
        saved(&lab, "report.html"),
        lab.path().join("results/report.xlsx"),
    );
    std::fs::remove_file(&workbook)
        .and_then(|()| std::fs::create_dir(&workbook))
        .unwrap();
    assert!(complaint(lab.command(&sweep(3), "run study.toml")).contains("report.xlsx"));
    assert_eq!(saved(&lab, "report.html"), before);
}

#[cfg(target_os = "linux")]
#[test]
fn pdf_needs_a_browser_and_one_that_fails_costs_no_results() {
    let lab = lab().with("study.toml", &Lab::text(&sweep(2)));
    let with = |browser: &str| {
        let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_gpuplan"));
        command
            .current_dir(lab.path())
            .env("PATH", "")
            .env("GPUPLAN_BROWSER", browser);
        complaint(command.args(["run", "study.toml", "--pdf"]).assert())
    };
    assert!(with("").contains("needs Chrome, Chromium or Edge"));
    assert!(with("no-such-browser").contains("not a program"));
    assert!(!lab.path().join("results/results.json").exists());
    assert!(with("/bin/false").contains("did not print"));
    assert!(lab.path().join("results/results.json").exists());
    assert!(complaint(lab.command(&sweep(2), "run study.toml --json --pdf")).contains("add --out"));
}
