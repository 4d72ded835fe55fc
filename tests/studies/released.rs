//! What a release read and saved opens, whole, in every later one. The files in `released/` are
//! never edited.

use serde_json::Value;

use crate::lab::*;

const RELEASES: [&str; 2] = ["v1", "0.2.0"];

fn files_of(release: &str) -> Lab {
    let folder = format!("tests/studies/released/{release}");
    let lab = Lab::new();
    for path in files(&format!("{folder}/**/*.*")) {
        lab.write(
            path.strip_prefix(in_repository(&folder)).unwrap(),
            std::fs::read(&path).unwrap(),
        );
    }
    lab
}

fn saved(lab: &Lab, name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(lab.path().join(name)).unwrap()).unwrap()
}

fn printed(lab: &Lab, command: &str) -> Value {
    let said = lab.say(command);
    serde_json::from_str(&said.out).unwrap_or_else(|_| panic!("{command}: {}", said.errors))
}

/// Fields may be added. `same` compares what is neither a table nor a list.
fn assert_covers(new: &Value, old: &Value, path: &str, same: fn(&Value, &Value) -> bool) {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => old.iter().for_each(|(key, old)| {
            let new = new
                .get(key)
                .unwrap_or_else(|| panic!("{path}.{key} is gone"));
            assert_covers(new, old, &format!("{path}.{key}"), same);
        }),
        (Value::Array(new), Value::Array(old)) => {
            assert!(old.is_empty() || !new.is_empty(), "{path} is empty");
            new.iter()
                .zip(old)
                .for_each(|(new, old)| assert_covers(new, old, path, same));
        }
        _ => assert!(same(new, old), "{path} was {old}, and is {new}"),
    }
}

/// A wrong figure may be corrected, but a script must still find one there.
fn same_kind(new: &Value, old: &Value) -> bool {
    old.is_null() || std::mem::discriminant(new) == std::mem::discriminant(old)
}

#[test]
fn released_study_and_timing_give_the_same_answer_and_fields() {
    for lab in RELEASES.map(files_of) {
        let new = printed(&lab, "size study.toml --json");
        let mut old = saved(&lab, "results/results.json");
        // Whether a threshold is found rests on the figures, and the release gave null for some too.
        let rows = old["case"]["sensitivity"].as_array_mut().unwrap();
        assert!(rows.iter().any(|row| row["down"].is_null()));
        for (row, now) in rows
            .iter_mut()
            .zip(new["case"]["sensitivity"].as_array().unwrap())
        {
            for side in ["down", "up"]
                .into_iter()
                .filter(|side| now[side].is_null())
            {
                row[side].take();
            }
        }
        assert_eq!(new["recommended"], old["recommended"]);
        assert_covers(&new, &old, "results", same_kind);
        let profile = printed(
            &lab,
            "profile jobs.csv --json --against results/profile.json",
        );
        assert_covers(
            &profile["traces"],
            &saved(&lab, "results/profile.json")["traces"],
            "profile",
            same_kind,
        );
    }
}

#[test]
fn released_results_are_reported() {
    for lab in RELEASES.map(files_of) {
        let said = lab.say("report results --out again");
        assert_eq!(said.code, Some(0), "{}", said.errors);
        let page =
            |name: &str| std::fs::read_to_string(lab.path().join("again").join(name)).unwrap();
        let results = saved(&lab, "results/results.json");
        assert!(page("report.html").contains(results["recommended"].as_str().unwrap()));
        assert!(
            page("knee.html").contains(
                saved(&lab, "results/knee.json")["cheapest"]
                    .as_str()
                    .unwrap()
            )
        );
        assert!(page("profile.html").contains("jobs.csv"));
    }
}

#[test]
fn released_shard_is_merged_without_losing_a_value() {
    for lab in RELEASES.map(files_of) {
        let old = saved(&lab, "shard/shard-0-of-1.json");
        assert_covers(
            &printed(&lab, "merge shard --json"),
            &old["results"],
            "results",
            Value::eq,
        );
    }
}

#[test]
fn results_of_one_release_compare_with_those_of_another() {
    let folder =
        |release: &str| in_repository(&format!("tests/studies/released/{release}/results"));
    let lab = Lab::new();
    for release in RELEASES {
        lab.write(
            format!("{release}/results.json"),
            std::fs::read(folder(release).join("results.json")).unwrap(),
        );
    }
    let compared = printed(&lab, "compare v1 0.2.0 --json");
    assert_eq!(compared["recommendation"]["fate"], "other-hardware");
}

/// Every public item of the first release, as a program may have used it.
#[test]
fn version_1_library_keeps_its_signatures() {
    use gpuplan::{Error, Results, Study};
    fn is_plain<T: Clone + std::fmt::Debug + Send + Sync + 'static>(_: &T) {}
    let lab = files_of("v1");
    let path = lab.path().join("study.toml");
    let study: Study = Study::open(&path).unwrap();
    let _: fn(&Study) -> Result<Results, Error> = Study::size;
    let results: Results = study.run().unwrap();
    let name: Option<&str> = results.recommended();
    let json: String = results.to_json();
    assert!(json.contains(name.unwrap()) && results.to_string().contains(name.unwrap()));
    let error: Error = Study::from_toml("version =", lab.path()).err().unwrap();
    is_plain(&results);
    is_plain(&error);
    let boxed: Box<dyn std::error::Error + Send + Sync> = error.into();
    assert!(boxed.to_string().contains("study.toml"));
}
