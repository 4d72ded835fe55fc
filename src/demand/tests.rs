use jiff::tz::TimeZone;

use super::*;
use crate::diagnostic::WarningKind;
use crate::trace::{Job, JobTrace, Request, RequestTrace};
use crate::units::{Gpus, Time};

fn requests(start: Option<&str>, times: impl IntoIterator<Item = Time>) -> RequestTrace {
    let requests = times.into_iter().zip(0..).map(|(time, id)| Request {
        time,
        input_tokens: id,
        output_tokens: 1,
    });
    RequestTrace {
        requests: requests.collect(),
        start: start.map(|start| start.parse().unwrap()),
        ..Default::default()
    }
}

fn times(trace: &RequestTrace) -> Vec<Time> {
    trace.requests.iter().map(|request| request.time).collect()
}

/// Aligns `trace` with a log of two weeks that starts on a Wednesday at 06:00.
fn beside_two_weeks(trace: &mut RequestTrace) -> Vec<WarningKind> {
    let mut long = requests(
        Some("2026-03-04T06:00:00Z"),
        [Time::ZERO, Time::DAY * 14 - Time::MINUTE],
    );
    let timeline = align(
        &mut [("long", &mut long), ("short", trace)],
        &mut [],
        None,
        None,
        &TimeZone::UTC,
    )
    .unwrap();
    timeline
        .warnings
        .iter()
        .map(|warning| warning.kind)
        .collect()
}

#[test]
fn shorter_log_keeps_its_time_of_day_and_repeats() {
    let mut day = requests(Some("2025-01-10T09:00:00Z"), [Time::ZERO, Time::HOUR * 23]);
    assert_eq!(beside_two_weeks(&mut day), [WarningKind::RepeatedTrace]);
    assert_eq!(times(&day)[..3], [2, 3, 26].map(|hours| Time::HOUR * hours));
    assert_eq!(day.requests.len(), 2 * 14);
}

#[test]
fn assumed_week_starts_on_the_other_logs_monday_and_not_before_its_launch() {
    let launch = "2026-03-12T00:00:00Z".parse().ok();
    let mut week = RequestTrace {
        is_weekly: true,
        launch,
        ..requests(None, [Time::ZERO, Time::DAY * 6])
    };
    beside_two_weeks(&mut week);
    // Sunday the 15th and Monday the 16th, counted from the 4th at 06:00.
    assert_eq!(
        times(&week),
        [11, 12].map(|days| Time::DAY * days - Time::HOUR * 6)
    );
}

#[test]
fn scaled_load_has_that_many_times_the_arrivals_and_holds_any_smaller_load() {
    let trace = requests(None, (0..5_000).map(Time::from_secs));
    let scaled = |factor| {
        scale(&trace, Factors::new_users(factor), Time::NEVER, 1)
            .unwrap()
            .requests
    };
    for factor in [0.3, 1.25, 3.7] {
        let smaller = scaled(factor);
        let larger = scaled(factor + 0.2);
        assert!(
            (smaller.len() as f64 / 5_000.0 - factor).abs() < 0.03
                && smaller.is_sorted_by_key(|request| request.time)
        );
        let mut rest = larger.iter();
        assert!(
            smaller
                .iter()
                .all(|request| rest.any(|other| other == request))
        );
    }
}

#[test]
fn scaling_jobs_scales_their_gpu_hours_though_a_few_hold_most() {
    let job = |at: u64| Job {
        submit: Time::MINUTE * at,
        duration: Time::HOUR,
        gpus: Gpus::whole(if at.is_multiple_of(50) { 512 } else { 1 }),
        ..Job::default()
    };
    let trace = JobTrace {
        jobs: (0..2_000).map(job).collect(),
        ..JobTrace::default()
    };
    let gpu_hours = |trace: &JobTrace| trace.jobs.iter().map(Job::gpu_hours).sum::<f64>();
    for seed in 0..5 {
        let ratio = gpu_hours(&scale(&trace, Factors::new_users(1.25), Time::NEVER, seed).unwrap())
            / gpu_hours(&trace);
        assert!((ratio - 1.25).abs() < 0.05, "{ratio}");
    }
}
