//! The figures of a profile, and drift from an earlier one.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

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

/// One-hour jobs, 48 a day at first and growing by `growth` a year, of which `share(day)` are in the
/// log. Each day's number is off by up to a tenth.
pub(super) fn growing_log(weeks: usize, growth: f64, share: impl Fn(usize) -> f64) -> String {
    let mut random = StdRng::seed_from_u64(1);
    let mut log = "submit,duration,gpus\n".to_owned();
    for day in 0..weeks * 7 {
        let expected = 48.0 * (1.0 + growth).powf(day as f64 / 365.0);
        let noise: f64 = random.random_range(0.9..1.1);
        let jobs = (expected * noise * share(day)).round() as usize;
        for job in 0..jobs {
            log += &format!("{},1h,1\n", MONDAY + day * 86_400 + job * 86_400 / jobs);
        }
    }
    log
}

/// The growth in the profile of `log`, whose interval must be narrow and hold the truth.
#[track_caller]
fn growth_near(log: String, truth: f64) -> Value {
    let growth = read(log, &[])["growth"].take();
    let [low, high] = ["low", "high"].map(|end| growth[end].as_f64().unwrap());
    assert!(low <= truth && truth <= high, "{growth}");
    assert!((1.0 + high) / (1.0 + low) < 1.5, "{growth}");
    growth
}

#[test]
fn steady_growth_and_decline_are_found_across_a_gap() {
    for truth in [-0.5, 0.0, 1.0] {
        // From the third day of week 3 to the fifth of week 9.
        let log = growing_log(26, truth, |day| f64::from(!(23..68).contains(&day)));
        assert_eq!(
            growth_near(log, truth)["incomplete_weeks"],
            Value::from_iter(3..=9)
        );
    }
}

#[test]
fn stray_rows_make_no_trend_even_in_most_weeks() {
    let log = growing_log(50, 0.0, |day| match day {
        213.. => 1.0,
        _ if day % 5 == 0 => 0.02,
        _ => 0.0,
    });
    assert_eq!(
        growth_near(log, 0.0)["incomplete_weeks"],
        Value::from_iter(0..=30)
    );
}

#[test]
fn thin_ends_make_no_trend() {
    let log = growing_log(26, 0.0, |day| match day {
        ..21 => 0.5,
        175.. => 0.6,
        _ => 1.0,
    });
    assert_eq!(
        growth_near(log, 0.0)["incomplete_weeks"],
        Value::from_iter([0, 1, 2, 25])
    );
}

#[test]
fn wild_week_makes_no_trend_and_is_reported() {
    let log = growing_log(20, 0.0, |day| if day >= 133 { 20.0 } else { 1.0 });
    let said = Desk::with("log", &log).succeed(&["profile", "log"]);
    let words = "Growth over 19 of 20 weeks, leaving out 1 outlying: no clear trend (95%";
    assert!(said.contains(words), "{said}");
    assert_eq!(
        growth_near(log, 0.0)["outlier_weeks"],
        Value::from_iter([19])
    );
}

#[test]
fn weekends_are_not_gaps() {
    let log = growing_log(26, 1.0, |day| f64::from(day % 7 < 5));
    assert_eq!(
        growth_near(log, 1.0)["incomplete_weeks"],
        Value::Array(Vec::new())
    );
}

#[test]
fn jobs_cut_at_the_ends_make_no_trend() {
    // A job of 20 days every 6 hours, seen through a window of 12 weeks.
    let (length, window) = (20 * 24, 12 * 7 * 24);
    let log = table("submit,duration,gpus", (length + window) / 6 - 1, |job| {
        let end = (job + 1) * 6;
        let start = end.saturating_sub(length);
        format!("{},{}h,1", MONDAY + start * 3_600, end.min(window) - start)
    });
    // Those submitted from day 64 on, which is in week 9, are cut short.
    assert_eq!(
        growth_near(log, 0.0)["incomplete_weeks"],
        Value::from_iter([0, 9, 10, 11])
    );
}

#[test]
fn log_with_too_few_complete_weeks_says_so() {
    let log = growing_log(12, 0.0, |day| f64::from(!(4..70).contains(&day)));
    let profile = read(log, &[]);
    assert!(profile["growth"].is_null());
    let notes = profile["notes"].to_string();
    assert!(notes.contains("10 of its 12 weeks"), "{notes}");
}

#[test]
fn growth_saved_without_its_left_out_weeks_still_opens() {
    let desk = Desk::with("log", growing_log(5, 0.0, |_| 1.0));
    let mut saved = desk.json("profile", &["log"]);
    let growth = saved["traces"][0]["growth"].as_object_mut().unwrap();
    growth.retain(|key, _| !key.ends_with("_weeks"));
    let desk = desk.and("old.json", saved.to_string());
    desk.succeed(&["profile", "log", "--against", "old.json"]);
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
