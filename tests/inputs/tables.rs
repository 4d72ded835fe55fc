//! Tables as people save them, and rows that cannot be used.

use super::*;

#[test]
fn ways_of_saving_a_table_give_the_same_profile() {
    let clean = sample("jobs.csv");
    let german = clean
        .replace(',', ";")
        .replace('.', ",")
        .replace("2026-03-16", "16.03.2026");
    let wide: Vec<u8> = format!("\u{feff}{clean}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let texts = [
        german,
        clean.replace(',', "\t"),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace(',', " , "),
        format!(
            "\u{feff}GPU jobs, March,,,\n,,,,\n{}\n\n",
            clean.replacen("\n2026-03-17", "\n,,,,\n2026-03-17", 1)
        ),
        clean.replace("submit,duration,gpus", "Submit Time,Run time (s),Num GPUs"),
        clean
            .replace("2026-03-18 23:15:00", "3/18/2026 11:15 PM")
            .replace("7200", "02:00:00"),
        clean.replace("2026-03-17 14:00:00", "2026-03-17T15:00:00+01:00"),
    ];
    let expected = read(&clean, &[]);
    assert_near(
        &expected["gpu_hours"],
        2.0 + 0.5 * 1_800.5 / 3_600.0 + 16.0 + 0.25,
    );
    for form in texts.map(String::into_bytes).into_iter().chain([wide]) {
        assert_eq!(
            read(&form, &[]),
            expected,
            "{}",
            String::from_utf8_lossy(&form)
        );
    }
}

#[test]
fn row_that_begins_with_a_failed_formula_is_no_comment() {
    for failed in ["#N/A", "#REF!", "#DIV/0!"] {
        let log = format!("submit,duration,gpus\n0,60,1\n{failed},60,1\n9,60,1\n");
        refuse(&log, &[], &["log:3", failed]);
    }
}

#[test]
fn ambiguous_file_is_refused_with_the_key_that_settles_it() {
    let dates = "submit,duration,gpus\n03/04/2026 08:00,60,1\n03/05/2026 08:00,60,1\n";
    refuse(dates, &[], &["log:2", "date_order"]);
    assert_eq!(read(dates, &["date_order=month-first"])["span_s"], 86_400.0);
    let numbers = "submit_time,duration,gpus\n0,60,1\n900000000,60,1\n";
    refuse(numbers, &[], &["time_unit"]);
    assert_eq!(read(numbers, &["time_unit=ms"])["span_s"], 900_000.0);
    refuse(
        "submit,duration,gpus,memory\n0,60,1,16\n",
        &[],
        &["memory_unit"],
    );
}

#[test]
fn malformed_row_is_an_error_unless_skipping_is_asked_for() {
    let log = "submit,duration,gpus\n0,60,1\n5,soon,1\n9,60,1,extra\n";
    refuse(
        log.replace(",extra", ""),
        &[],
        &["log:3", "`soon`", "skip_bad_rows"],
    );
    let trace = read(log, &["skip_bad_rows=true"]);
    assert_eq!(
        (&trace["count"], &trace["skipped"]["malformed"]),
        (&1.into(), &2.into())
    );
    assert!(warns(&trace, "skipped_rows"));
}

#[test]
fn window_takes_dates_or_times_and_counts_what_it_cuts() {
    let by_date = read(sample("jobs.csv"), &["from=2026-03-17", "to=2026-03-18"]);
    assert_eq!(
        (
            &by_date["count"],
            &by_date["skipped"]["outside `from` and `to`"]
        ),
        (&1.into(), &3.into())
    );
    assert_eq!(read(sample("jobs.csv"), &["from=1h"])["count"], 3);
    refuse(
        sample("jobs.csv"),
        &["from=2027-01-01"],
        &["runs from 2026-03-16 08:00"],
    );
}

#[test]
fn stray_1970_row_is_left_out_and_a_gap_draws_a_warning() {
    let stray = read(
        sample("jobs.csv") + "1970-01-01 00:00:00,60,1,1GiB,vision\n",
        &[],
    );
    assert_eq!(
        (&stray["count"], &stray["start"]),
        (&4.into(), &"2026-03-16T08:00:00Z".into())
    );
    assert!(warns(&stray, "stray_time"));
    let log = |gap: usize| {
        table("time", 400, |row| {
            (MONDAY + row * 600 + gap * (row / 200)).to_string()
        })
    };
    assert!(warns(&read(log(86_400), &[]), "gap_in_trace"));
    assert!(!warns(&read(log(0), &[]), "gap_in_trace"));
}

#[test]
fn unknown_columns_are_listed_and_can_be_mapped() {
    let log = "when,secs,cards,site\n0,3600,2,a\n10,3600,4,b\n";
    refuse(log, &[], &["`when`, `secs`, `cards`", "columns = "]);
    let mapped = read(
        log,
        &[
            "columns={ submit = 'when', duration = 'secs', gpus = 'cards' }",
            "where.site=b",
        ],
    );
    assert_near(&mapped["gpu_hours"], 4.0);
}

#[test]
fn names_cannot_drive_the_terminal() {
    let desk = Desk::with("log", "submit,duration,gpus,team\n0,60,1,\u{1b}[2Jx\n");
    assert!(!desk.succeed(&["profile", "log"]).contains('\u{1b}'));
}

#[test]
fn day_and_time_of_day_may_be_two_columns() {
    let jobs =
        "Submit Date;Submit Time;Duration;GPUs\n16.03.2026;08:00;60;1\n17.03.2026;09:00;60;1\n";
    assert_eq!(read(jobs, &[])["span_s"], 25.0 * 3_600.0);
    let counts = read(
        "date,hour,requests\n2026-03-16,8,3600\n2026-03-16,9,3600\nTotal,17,7200\n",
        &[],
    );
    assert_eq!(
        (&counts["count"], &counts["skipped"]["row of totals"]),
        (&7_200.into(), &1.into())
    );
    assert_within(&counts["span_s"], 7_200.0, 0.01);
}

#[test]
fn durations_that_look_like_parts_of_a_day_draw_a_warning() {
    let log = "submit,duration,gpus\n0,0.125,1\n60,1.5,1\n";
    assert!(warns(&read(log, &[]), "assumed_unit"));
    assert_near(&read(log, &["duration_unit=d"])["gpu_hours"], 3.0 + 36.0);
}
