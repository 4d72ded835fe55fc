//! The figures of a profile, and drift from an earlier one.

use super::*;

/// For two weeks, a job on `gpus` GPUs from 09:00 to 12:00 each day.
fn mornings(gpus: usize) -> String {
    table("submit,duration,gpus,team", 15, |day| {
        format!("{},3h,{gpus},vision", MONDAY + day * 86_400 + 9 * 3_600)
    })
}

#[test]
fn load_has_its_peak_its_mean_and_its_hours_in_the_zone_asked_for() {
    let desk = Desk::with("log", mornings(8));
    let load = desk.trace(&["log"])["load"].take();
    assert_near(&load["mean"], 8.0 * 3.0 / 24.0);
    assert_near(&load["peak_to_mean"], 8.0);
    assert_eq!(
        (&load["by_hour"][8], &load["by_hour"][9]),
        (&0.0.into(), &8.0.into())
    );
    assert_eq!(
        desk.trace(&["log", "--timezone", "Asia/Tokyo"])["load"]["by_hour"][18],
        8.0
    );
}

#[test]
fn growth_is_fitted_to_whole_weeks() {
    let log = table("submit,duration,gpus", 9, |week| {
        format!(
            "{},{},1",
            week * 604_800,
            3_600.0 * 1.01_f64.powi(week as i32)
        )
    });
    let growth = read(log, &[])["growth"].take();
    assert_within(&growth["per_year"], 1.01_f64.powf(365.0 / 7.0) - 1.0, 1e-4);
    assert!(read(mornings(1), &[])["growth"].is_null());
}

#[test]
fn classes_follow_words_and_size_unless_a_rule_says_otherwise() {
    let log =
        "submit,duration,gpus,name,team\n0,10h,8,run7,a\n1,1h,2,embed_docs,b\n604800,30m,1,try,b\n";
    let desk = Desk::with("log", log);
    let classes = desk.trace(&["log"])["by_class"].take();
    for (class, gpu_hours) in [
        ("training", 80.0),
        ("batch-inference", 2.0),
        ("experiments", 0.5),
    ] {
        assert_near(&named(&classes, class)["gpu_hours_per_week"], gpu_hours);
    }
    assert_eq!(
        named(
            &desk.trace(&["log", "--class", "team:b=training"])["by_class"],
            "training"
        )["count"],
        3
    );
    desk.refuse(
        &["profile", "log", "--class", "team:c=training"],
        &["matches `c`"],
    );
}

#[test]
fn requests_have_gpu_hours_only_where_the_model_is_known() {
    let desk = Desk::with(
        "log",
        table("time,input_tokens,output_tokens", 100, |row| {
            format!("{row},1000,100")
        }),
    );
    let gpu_hours = |options: &[&str]| {
        desk.trace(&[&["log"], options].concat())["by_class"][0]["gpu_hours_per_week"].as_f64()
    };
    assert_eq!(gpu_hours(&[]), None);
    let ratio = gpu_hours(&["--model", "llama-3.1-70b"]).unwrap()
        / gpu_hours(&["--model", "llama-3.1-8b"]).unwrap();
    assert!(
        (5.0..15.0).contains(&ratio),
        "nine times the weights took {ratio} times as long"
    );
}

#[test]
fn drift_is_listed_and_sets_the_exit_code() {
    let desk = Desk::with("old.csv", mornings(8))
        .and("same.csv", mornings(9))
        .and("new.csv", mornings(16));
    desk.succeed(&["profile", "old.csv", "--out", "old"]);
    let against = |file, tolerance| {
        desk.run(&[
            "profile",
            file,
            "--against",
            "old/profile.json",
            "--tolerance",
            tolerance,
        ])
    };
    assert_eq!(against("same.csv", "0.2").status.code(), Some(0));
    assert_eq!(against("same.csv", "0.1").status.code(), Some(1));
    let doubled = against("new.csv", "0.2");
    assert_eq!(doubled.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&doubled.stdout).contains("peak GPUs in use"));
    desk.refuse(
        &["profile", "new.csv", "--against", "old.csv"],
        &["not a profile"],
    );
}

#[test]
fn profile_is_saved_unless_json_is_printed() {
    let desk = Desk::with_samples(&["jobs.csv"]);
    desk.succeed(&["profile", "jobs.csv", "--json"]);
    assert!(!desk.path("results").exists());
    desk.succeed(&["profile", "jobs.csv"]);
    assert!(desk.path("results/profile.json").exists());
    desk.refuse(
        &["profile", "jobs.csv", "--buffer", "0.1"],
        &["only to telemetry"],
    );
}
