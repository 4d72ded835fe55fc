//! Logs of requests, and counts that stand for them.

use super::*;

#[test]
fn gateway_log_stamped_at_completion_arrives_one_latency_earlier() {
    let trace = read(sample("gateway.jsonl"), &[]);
    assert_eq!(
        (&trace["start"], &trace["span_s"]),
        (&"2026-03-16T08:00:00Z".into(), &20.0.into())
    );
    assert_eq!(
        (&trace["input_tokens"], &trace["output_tokens"]),
        (&130.into(), &50.into())
    );
    assert_eq!(
        trace["skipped"],
        serde_json::json!({ "failed": 1, "refused": 1 })
    );
    assert_near(&trace["distributions"]["latency_ms"]["max"], 10_000.0);
    assert_eq!(trace["hidden"]["is_saturated"], true);
}

#[test]
fn refused_requests_can_be_replayed() {
    let trace = read(sample("gateway.jsonl"), &["replay_unmet=true"]);
    assert_eq!(
        (&trace["count"], &trace["hidden"]["is_saturated"]),
        (&3.into(), &false.into())
    );
}

#[test]
fn stamp_that_could_be_either_end_draws_a_warning_until_it_is_settled() {
    let log = sample("gateway.jsonl").replace("completed_at", "timestamp");
    assert!(warns(&read(&log, &[]), "assumed_stamp"));
    assert_eq!(read(&log, &["stamped=completion"])["span_s"], 20.0);
    assert_eq!(read(&log, &["stamped=arrival"])["span_s"], 11.0);
    refuse(
        log.replace("latency_ms", "latency"),
        &["stamped=completion"],
        &["duration_unit"],
    );
}

#[test]
fn mooncake_counts_milliseconds() {
    let row = |time| {
        format!(
            "{{\"timestamp\": {time}, \"input_length\": 600, \"output_length\": 5, \"hash_ids\": [1, 2]}}\n"
        )
    };
    assert_eq!(read(row(0) + &row(2_500), &[])["span_s"], 2.5);
}

#[test]
fn burst_gpt_row_without_response_tokens_was_not_served() {
    let log = "Timestamp,Model,Request tokens,Response tokens,Total tokens,Log Type\n\
        5,ChatGPT,400,20,420,API log\n45,ChatGPT,300,0,300,API log\n65,GPT-4,100,10,110,Conversation log\n";
    let trace = read(log, &[]);
    assert_eq!(
        (&trace["count"], &trace["span_s"], &trace["hidden"]["unmet"]),
        (&2.into(), &60.0.into(), &1.into())
    );
}

#[test]
fn one_log_can_feed_a_service_for_each_model() {
    assert!(warns(&read(sample("requests.csv"), &[]), "mixed_models"));
    let one = read(
        sample("requests.csv"),
        &["where.model=qwen/qwen2.5-32b-instruct"],
    );
    assert_eq!(
        (&one["count"], &one["output_tokens"]),
        (&1.into(), &1500.into())
    );
    refuse(
        sample("requests.csv"),
        &["where.model=Qwen/Qwen2.5-32B"],
        &["did you mean `Qwen/Qwen2.5-32B-Instruct`"],
    );
}

#[test]
fn counts_become_that_many_arrivals_with_those_mean_lengths() {
    let trace = read(sample("rates.csv"), &[]);
    assert_eq!(trace["count"], 4_000);
    assert_within(&trace["input_tokens"], 4_000.0 * 500.0, 0.05);
    assert_within(&trace["load"]["mean"], 4_000.0 / 240.0, 0.02);
    assert!(
        trace["notes"][0]
            .as_str()
            .unwrap()
            .contains("burstiness of 1")
    );
    assert_eq!(trace, read(sample("rates.csv"), &[]));
}

#[test]
fn rate_is_multiplied_by_the_step_and_fractions_are_kept() {
    let trace = read(
        table("time,requests_per_minute", 100, |row| {
            format!("{},0.25", row * 300)
        }),
        &["preset=code"],
    );
    assert_eq!(trace["count"], 125);
    assert!(trace["input_tokens"].as_u64() > Some(125 * 1_000));
    refuse("time,rate\n0,5\n60,5\n", &[], &["per = "]);
}

#[test]
fn vllm_counters_survive_a_restart_and_give_lengths() {
    let trace = read(sample("vllm.json"), &[]);
    // 1,000 and, after the restart, 500 that stopped; 500 that ran to their limit.
    assert_eq!(trace["count"], 2_000);
    assert_within(&trace["distributions"]["input_tokens"]["p50"], 750.0, 0.05);
    assert_within(&trace["output_tokens"], 400_000.0, 0.07);
}

#[test]
fn series_without_a_name_must_be_explained() {
    let reply = r#"{"status":"success","data":{"resultType":"matrix","result":[{"metric":{},"values":[[1773648000,"2"],[1773648060,"5"]]}]}}"#;
    refuse(reply, &[], &["metric = ", "per = "]);
    assert_eq!(read(reply, &["per=1s"])["count"], (2 + 5) * 60);
    assert_eq!(read(reply, &["metric=http_requests_total"])["count"], 3);
}

#[test]
fn short_log_is_given_a_week_that_keeps_its_mean_or_its_peak() {
    let log = table("time", 600, |row| (row * 6).to_string());
    let at_mean = read(&log, &["shape=office"]);
    assert_within(&at_mean["count"], 600.0 * 168.0, 0.02);
    assert_eq!(at_mean["is_assumed"], true);
    let hours = &at_mean["load"]["by_hour"];
    assert!(hours[10].as_f64().unwrap() > 5.0 * hours[3].as_f64().unwrap());
    let at_peak = read(&log, &["shape=office", "recorded_at=peak"]);
    assert_within(
        &at_peak["load"]["by_weekday_and_hour"][1][14],
        1.0 / 6.0,
        0.05,
    );
}

#[test]
fn key_that_would_do_nothing_is_refused() {
    for key in [
        "burstiness=2",
        "users=5",
        "gpus_per_node=8",
        "length=2d",
        "preset=chat",
    ] {
        refuse(sample("requests.csv"), &[key], &["does not apply"]);
    }
}

#[test]
fn day_of_refusals_keeps_the_other_days_tokens_but_a_day_without_counts_is_refused() {
    let day = |status| {
        format!(
            "{{\"completed_at\": \"2026-03-17T08:00:00Z\", \"latency_ms\": 3, \"status\": {status}}}\n"
        )
    };
    let desk = Desk::with("1.jsonl", sample("gateway.jsonl")).and("2.jsonl", day(429));
    assert_eq!(desk.trace(&["*.jsonl"])["input_tokens"], 130);
    desk.and("3.jsonl", day(200)).refuse(
        &["profile", "*.jsonl"],
        &["1 of the requests", "no token counts"],
    );
}
