use std::collections::HashSet;

use jiff::tz::TimeZone;

use super::*;
use crate::diagnostic::WarningKind;
use crate::trace::{Job, JobTrace, PrefixBlocks, Request, RequestTrace, SamplingFactor};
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

/// Conversations of four turns, which all begin with the same two blocks.
fn conversations(count: u64, span: Time) -> RequestTrace {
    let start = |conversation: u64| span.scaled(conversation as f64 / count as f64);
    let turns = (0..count)
        .flat_map(|own| (0..4).map(move |turn| (start(own) + Time::MINUTE * turn, own, turn)));
    let mut turns: Vec<_> = turns.collect();
    turns.sort_unstable();
    let mut blocks = PrefixBlocks::new(512, Vec::new(), Vec::new());
    for (_, conversation, turn) in &turns {
        blocks.hashes.extend([1, 2]);
        blocks
            .hashes
            .extend((0..=*turn).map(|block| 10 + conversation * 4 + block));
        blocks.ends.push(blocks.hashes.len());
    }
    RequestTrace {
        prefixes: Some(blocks.into()),
        ..requests(None, turns.iter().map(|(time, ..)| *time))
    }
}

/// Whole conversations have as many blocks of their own as they have turns.
#[track_caller]
fn assert_whole(trace: &RequestTrace) {
    let distinct: HashSet<&u64> = trace.prefixes.as_ref().unwrap().hashes.iter().collect();
    assert_eq!(distinct.len(), 2 + trace.requests.len());
}

#[test]
fn copies_and_samples_keep_conversations_whole_and_apart_and_their_common_prefix_shared() {
    let trace = conversations(2_000, Time::DAY);
    for (new_users, same_users) in [(0.25, 1.0), (3.0, 1.0), (1.0, 0.5), (2.5, 1.25)] {
        let factors = Factors {
            new_users,
            same_users,
        };
        let once = scale(&trace, factors, Time::NEVER, 1).unwrap();
        assert_whole(&once);
        assert_whole(&scale(&once, factors, Time::NEVER, 1).unwrap());
    }
    let sampling = SamplingFactor::from_sample(Time::MINUTE * 2).unwrap();
    assert_whole(&sample::apply(&trace, sampling, 1).unwrap());
}

#[test]
fn new_users_keep_the_weeks_rhythm_wherever_the_log_begins() {
    for first_day in 0..7 {
        let is_at_work = |time: &Time| {
            let hour = time.hours() as u64 + 24 * first_day;
            hour / 24 % 7 < 5 && (9..17).contains(&(hour % 24))
        };
        let minutes = (0..14 * 1_440).map(|minute| Time::MINUTE * minute);
        let mut trace = requests(None, minutes.filter(is_at_work));
        trace.coverage.to = Time::DAY * 14;
        // Later copies are shifted within their day too.
        let grown = scale(&trace, Factors::new_users(9.0), Time::NEVER, first_day).unwrap();
        assert_eq!(grown.requests.len(), 9 * trace.requests.len());
        assert!(times(&grown).iter().all(is_at_work), "from day {first_day}");
    }
}

#[test]
fn copies_of_a_repeated_hour_do_not_line_up_with_it() {
    let burst = (0..100).map(|_| Time::MINUTE * 20);
    let steady = (0..60).map(|minute| Time::MINUTE * minute);
    let mut all: Vec<Time> = burst.chain(steady).collect();
    all.sort_unstable();
    let mut hour = requests(None, all);
    beside_two_weeks(&mut hour);
    let grown = scale(&hour, Factors::new_users(4.0), Time::DAY * 14, 1).unwrap();
    assert_eq!(grown.requests.len(), 4 * hour.requests.len());
    assert!(grown.most_within(Time::MINUTE) < 110);
}

#[test]
fn copies_that_are_merged_as_they_arrive_equal_those_that_are_written_out() {
    let mut trace = requests(None, (0..20_000).map(|second| Time::from_secs(second * 40)));
    for horizon in [Time::NEVER, Time::DAY * 14] {
        for (new_users, same_users) in [(0.3, 1.0), (9.5, 1.25), (1.0, 2.5)] {
            let factors = Factors {
                new_users,
                same_users,
            };
            let written = scale(&trace, factors, horizon, 1).unwrap();
            let copies = Copies::new(&trace, factors, horizon, 1).unwrap();
            let merged = || Incoming::new(&trace, Some(&copies));
            assert!(merged().eq(written.requests.iter().copied()), "{factors:?}");
            assert_eq!(
                merged().most_within(Time::HOUR),
                written.most_within(Time::HOUR)
            );
            assert_eq!(
                Incoming::extent(&trace, Some(&copies)),
                Incoming::extent(&written, None)
            );
        }
        beside_two_weeks(&mut trace);
    }
}
