//! The logs of web servers, gateways and tracers.

use serde_json::json;

use super::*;

#[test]
fn access_log_counts_what_was_posted_and_served() {
    let trace = read(sample("access.log"), &[]);
    assert_eq!(trace["count"], 2);
    assert_eq!(
        trace["skipped"],
        json!({ "not inference": 1, "refused": 1 })
    );
    let envoy = |status| {
        format!(
            "[2026-03-16T08:00:00.5Z] \"POST /run HTTP/2\" {status} - 10 20 1500 1490 \"-\" \"cli\"\n"
        )
    };
    assert_eq!(read(envoy(200) + &envoy(0), &[])["count"], 1);
}

#[test]
fn request_time_is_a_latency_beside_another_time_and_an_arrival_if_it_holds_dates() {
    assert_near(
        &read(
            "timestamp,request_time\n2026-03-16 08:00:10,10\n2026-03-16 08:01:00,1\n",
            &[],
        )["span_s"],
        59.0,
    );
    assert_near(
        &read(
            "request_time,timestamp\n2026-03-16 08:00:00,1\n2026-03-16 08:01:00,2\n",
            &[],
        )["span_s"],
        60.0,
    );
}

#[test]
fn spans_count_the_innermost_call_once() {
    assert_eq!(read(sample("otlp.json"), &[])["input_tokens"], 70);
}

#[test]
fn gateway_rows_without_a_gpu_are_left_out_and_one_without_usage_is_kept() {
    let table = "time,model,prompt_tokens,completion_tokens,cache_hit,spend\n0,m,50,5,False,1\n1,m,50,5,True,0\n2,,,,,0\n3,m,,,False,0\n";
    let trace = read(table, &[]);
    assert_eq!(
        (&trace["count"], &trace["input_tokens"]),
        (&2.into(), &100.into())
    );
    assert!(warns(&trace, "unknown_rows"));
}

#[test]
fn usage_buckets_add_up_and_may_be_empty() {
    let usage = json!({ "num_model_requests": 7, "input_tokens": 70, "output_tokens": 7 });
    let page = json!({ "data": [{ "start_time": 1_773_648_000, "results": [usage, usage] }, { "start_time": 1_773_648_060, "results": [] }] });
    assert_eq!(read(page.to_string(), &[])["count"], 14);
    assert_eq!(
        read(
            "start_time,num_model_requests\n1773648000,\n1773648060,9\n",
            &[]
        )["count"],
        9
    );
}

#[test]
fn counter_of_only_some_requests_is_not_taken_and_two_candidates_are_refused() {
    let export = |names: [&str; 2]| {
        let series = |(name, count): (&str, &str)| json!({ "metric": { "__name__": name }, "values": [[1_773_648_000, "0"], [1_773_648_060, count]] });
        let all: Vec<Value> = names.into_iter().zip(["3", "40"]).map(series).collect();
        json!({ "data": { "resultType": "matrix", "result": all } }).to_string()
    };
    assert_eq!(
        read(
            export(["x_failed_requests_total", "x_served_requests_total"]),
            &[]
        )["count"],
        40
    );
    refuse(
        export(["a_requests_total", "b_requests_total"]),
        &[],
        &["several counters", "metric"],
    );
}

#[test]
fn requests_go_on_through_the_repeated_hour() {
    let log = "time\n2026-10-25 02:30\n2026-10-25 02:55\n2026-10-25 02:05\n2026-10-25 02:40\n";
    assert_near(&read(log, &["timezone=Europe/Berlin"])["span_s"], 4200.0);
}

#[test]
fn size_of_a_block_is_told_from_the_number_of_hashes() {
    let trace = read(
        "time,input_tokens,output_tokens,hash_ids\n0,60,1,1 2 3 4\n1,32,1,1 2\n",
        &[],
    );
    assert!(trace["notes"].to_string().contains("covers 16 tokens"));
}
