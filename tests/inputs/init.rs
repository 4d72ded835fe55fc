//! Drafted studies, which must run as they are.

use super::profile::growing_log;
use super::*;

#[track_caller]
fn draft(desk: &Desk, args: &[&str]) -> toml::Table {
    desk.succeed(&[&["init", "--force"], args].concat());
    std::fs::read_to_string(desk.path("study.toml"))
        .unwrap()
        .parse()
        .unwrap()
}

#[test]
fn draft_of_each_sample_log_runs() {
    let logs = "jobs.csv requests.csv gateway.jsonl rates.csv vllm.json sacct.txt sacct.json jobs.swf philly.json \
        helios.csv alibaba-pods.csv alibaba-tasks.csv pods.json kube-state.json";
    for name in logs.split_whitespace() {
        let desk = Desk::with_samples(&[name]);
        draft(&desk, &[name]);
        assert!(
            desk.json("run", &["study.toml"])["recommended"].is_string(),
            "{name}"
        );
    }
}

#[test]
fn two_commands_lead_from_raw_exports_to_an_answer() {
    let files = ["sacct.txt", "requests.csv", "sinfo.txt", "nvidia-smi.csv"];
    let desk = Desk::with_samples(&files);
    let study = draft(&desk, &files);
    assert_eq!(study["demand"]["headroom"].as_float(), Some(0.25));
    assert_eq!(
        study["services"]["qwen2-5-32b-instruct"]["model"].as_str(),
        Some("qwen2.5-32b")
    );
    assert_eq!(
        study["jobs"]["sacct"]["trace"]["telemetry"].as_str(),
        Some("nvidia-smi.csv")
    );
    assert_eq!(
        study["designs"]["today"]["pools"]["4x-a100-80gb-sxm"]["count"].as_integer(),
        Some(4)
    );
    assert!(desk.json("size", &["study.toml"])["recommended"].is_string());
}

fn drafted_text(desk: &Desk, args: &[&str]) -> String {
    draft(desk, args);
    std::fs::read_to_string(desk.path("study.toml")).unwrap()
}

#[test]
fn clear_trend_is_suggested_with_an_interval_that_a_study_takes() {
    for truth in [-0.5, 1.0] {
        let log = growing_log(26, truth, |day| f64::from(!(23..68).contains(&day)));
        let desk = Desk::with("log", log);
        let mut text = drafted_text(&desk, &["log"]);
        let words = "over 19 of 26 weeks, leaving out 7 incomplete";
        assert!(
            text.contains("95% interval") && text.contains(words),
            "{text}"
        );
        for key in ["growth", "low", "high"] {
            text = text.replace(&format!("# {key} = "), &format!("{key} = "));
        }
        let study: toml::Table = text.parse().unwrap();
        let [growth, low, high] = ["growth", "low", "high"].map(|key| {
            let rate: f64 = study["demand"][key].clone().try_into().unwrap();
            rate
        });
        assert!((growth - truth).abs() < 0.15, "{text}");
        assert!(low <= truth && truth <= high, "{text}");
        assert!(low <= growth && growth <= high, "{text}");
    }
}

#[test]
fn draft_says_why_it_suggests_no_growth() {
    let after_a_gap = |day| f64::from(day == 0 || day >= 69);
    for (log, why) in [
        (growing_log(22, 0.0, after_a_gap), "no clear trend (95%"),
        (growing_log(2, 1.0, |_| 1.0), "under 4 weeks"),
        (growing_log(6, 1.0, |_| 1.0), "takes 8 weeks"),
        (growing_log(12, 50.0, |_| 1.0), "too steep"),
    ] {
        let text = drafted_text(&Desk::with("log", log), &["log"]);
        assert!(text.contains(why) && !text.contains("growth ="), "{text}");
    }
}

#[test]
fn trend_of_one_log_is_not_suggested_for_another() {
    let desk = Desk::with("rising", growing_log(20, 1.0, |_| 1.0))
        .and("flat", growing_log(20, 0.0, |_| 1.0));
    let text = drafted_text(&desk, &["rising", "flat"]);
    assert!(text.contains("The trend of rising"), "{text}");
    assert!(text.contains("No growth is suggested for flat"), "{text}");
    assert!(!text.contains("# low ="), "{text}");
}

#[test]
fn described_work_needs_no_log_and_is_marked_as_assumed() {
    let desk = Desk::new();
    for work in [
        ["--preset", "rag", "--users", "50"],
        ["--preset", "training", "--busy-gpus", "8"],
    ] {
        draft(&desk, &[&work[..], &["--launch", "2027-03-01"]].concat());
        assert!(
            desk.succeed(&["run", "study.toml", "--json"])
                .contains("\"is_assumed\": true")
        );
    }
    desk.refuse(
        &["init", "--preset", "chat", "--busy-gpus", "8", "--force"],
        &["users"],
    );
}

#[test]
fn thin_start_is_cut_off_or_becomes_the_warm_up_if_it_holds_much_work() {
    let log = |early: &str| {
        table(
            &format!("submit,duration,gpus\n{MONDAY},{early}"),
            500,
            |job| format!("{},1h,1", MONDAY + 20 * 86_400 + job * 1_800),
        )
    };
    let light = draft(&Desk::with("a.csv", log("1h,1")), &["a.csv"]);
    assert_eq!(
        light["jobs"]["a"]["trace"]["from"].as_str(),
        Some("2026-04-05 00:00:00")
    );
    let heavy = draft(&Desk::with("a.csv", log("25d,8")), &["a.csv"]);
    assert_eq!(
        (
            heavy["jobs"]["a"]["trace"].as_str(),
            heavy["warmup"].as_str()
        ),
        (Some("a.csv"), Some("20d"))
    );
}

#[test]
fn thin_start_is_scored_if_it_is_most_of_a_short_log() {
    let dense = |job: usize| format!("{},1h,1", 15 * 86_400 + job * 1_800);
    let log = table("submit,duration,gpus\n0,25d,8", 3 * 48, dense);
    let study = draft(&Desk::with("a.csv", log), &["a.csv"]);
    assert_eq!(study["warmup"].as_str(), Some("1h"));
}

#[test]
fn guesses_are_marked_and_options_replace_them() {
    let desk = Desk::with_samples(&["jobs.csv", "rates.csv"]);
    let guessed = |options: &[&str]| {
        draft(&desk, &[&["jobs.csv", "rates.csv"], options].concat());
        let text = std::fs::read_to_string(desk.path("study.toml")).unwrap();
        let keys = text
            .lines()
            .filter(|line| line.contains("# GUESS"))
            .filter_map(|line| line.split(' ').next());
        keys.collect::<Vec<_>>().join(" ")
    };
    assert_eq!(guessed(&[]), "model sla recorded_on sla");
    assert_eq!(
        guessed(&["--model", "qwen2.5-7b", "--gpu", "h100-sxm"]),
        "sla sla"
    );
}

#[test]
fn existing_study_is_kept_unless_forced() {
    let desk = Desk::with_samples(&["jobs.csv"]).and("study.toml", "mine");
    desk.refuse(&["init", "jobs.csv"], &["--force"]);
    assert_eq!(
        std::fs::read_to_string(desk.path("study.toml")).unwrap(),
        "mine"
    );
}

#[test]
fn study_in_another_folder_finds_its_logs() {
    let desk = Desk::with_samples(&["jobs.csv"]);
    std::fs::create_dir(desk.path("plans")).unwrap();
    desk.succeed(&["init", "jobs.csv", "-o", "plans/a.toml"]);
    desk.json("run", &["plans/a.toml"]);
}

#[test]
fn model_names_stay_text_in_the_study() {
    let row = |time, model: &str| {
        serde_json::json!({ "time": time, "input_tokens": 5, "output_tokens": 5, "model": model })
            .to_string()
            + "\n"
    };
    let desk = Desk::with("log", row(0, "a\"\nseed = 7\n#") + &row(1, "b\\'''"));
    assert!(!draft(&desk, &["log"]).contains_key("seed"));
    assert_eq!(
        desk.json("run", &["study.toml"])["designs"][0]["services"]
            .as_object()
            .unwrap()
            .len(),
        2
    );
}

#[test]
fn days_of_one_log_are_not_replayed_side_by_side() {
    let desk = Desk::with("day-16.csv", sample("requests.csv"))
        .and("day-17.csv", sample("requests.csv").replace("-16 ", "-17 "));
    desk.refuse(&["init", "day-16.csv", "day-17.csv"], &["'day-*.csv'"]);
    assert_eq!(
        draft(&desk, &["day-*.csv"])["services"]
            .as_table()
            .unwrap()
            .len(),
        2
    );
}

#[test]
fn horizon_is_shortened_for_a_busy_service_but_reaches_past_a_thin_start() {
    let dense = |job: usize| format!("{},1h,1", (20 * 24 + job) * 3_600);
    let jobs = table("submit,duration,gpus\n0,25d,8", 60 * 24, dense);
    // 10 requests a second make 20 million in a little over three weeks.
    let desk = Desk::with("jobs.csv", jobs).and("chat.csv", "time,requests\n0,18000\n1800,18000\n");
    let study = draft(&desk, &["jobs.csv", "chat.csv"]);
    assert_eq!(
        (study["warmup"].as_str(), study["horizon"].as_str()),
        (Some("20d"), Some("41d"))
    );
}
