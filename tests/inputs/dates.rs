//! The spellings of a date.

use super::*;

fn log(dates: &[&str]) -> String {
    table("time,model", dates.len(), |row| {
        format!("\"{}\",a", dates[row])
    })
}

/// Each is there twice, as a row that repeats the one before it takes a shorter way.
#[track_caller]
fn assert_read_as(dates: &[&str], instant: &str) {
    let twice: Vec<&str> = dates.iter().flat_map(|date| [*date; 2]).collect();
    let trace = read(log(&twice), &[]);
    assert_eq!(trace["count"], twice.len());
    assert_eq!(trace["start"], instant);
    assert_eq!(trace["span_s"], 0.0);
}

#[test]
fn day_is_read_in_every_spelling() {
    let year_first = [
        "2026-03-16",
        "2026/3/16",
        "2026.03.16",
        "2026 03 16",
        "2026. 3. 16",
        "2026-Mar-16",
        "Mon 2026-03-16",
    ];
    let day_first = [
        "16.03.2026",
        "16.3.26",
        "16/03/2026",
        "16-03-2026",
        "16-MAR-26",
        "16Mar2026",
        "16 mars 2026",
        "Mon, 16 Mar 2026",
        "16\u{a0}Mar\u{a0}2026",
    ];
    let month_first = [
        "3/16/2026",
        "03-16-26",
        "Mar 16, 2026",
        "Mar. 16 26",
        "Monday, March 16, 2026",
        "Mon Mar 16 2026",
    ];
    for dates in [&year_first[..], &day_first, &month_first] {
        assert_read_as(dates, "2026-03-16T00:00:00Z");
    }
    assert_read_as(
        &["16. Sept. 99", "Thurs 16 September 1999"],
        "1999-09-16T00:00:00Z",
    );
}

#[test]
fn time_of_day_is_read_in_every_spelling() {
    let evening = [
        "2026-03-16T20:05",
        "2026-03-16t20:05:00",
        "2026-03-16_20:5:0",
        "2026-03-16, 8:05 PM",
        "2026-03-16 08:05:00pm",
        "2026-03-16 8:05:00\u{202f}PM",
        "[16/Mar/2026:20:05:00 +0000]",
        "16/Mar/26:20:05:00",
    ];
    assert_read_as(&evening, "2026-03-16T20:05:00Z");
    assert_read_as(
        &["2026-03-16 12:30 am", "2026-03-16 0:30"],
        "2026-03-16T00:30:00Z",
    );
    let fractions = [
        "2026-03-16 08:15:30.25",
        "2026-03-16 08:15:30,250",
        "Mar 16 2026 8:15:30.2500000000001",
    ];
    assert_read_as(&fractions, "2026-03-16T08:15:30.25Z");
    assert_read_as(&["2016-12-31 23:59:60"], "2016-12-31T23:59:59Z");
}

#[test]
fn zone_is_read_in_every_spelling() {
    let times = [
        "08:00:00Z",
        "08:00z",
        "08:00:00 UTC",
        "08:00 GMT",
        "08:00:00 +0000 UTC",
        "09:00:00+01:00",
        "09:00:00+01",
        "09:00 GMT+1",
        "09:00:00 GMT+0100 (CET)",
        "09:00:00+01:00[Europe/Berlin]",
        "13:30 +5:30",
        "02:30:00-0530",
        "12:00 AM UTC-08:00",
    ];
    let dates = times.map(|time| format!("2026-03-16 {time}"));
    assert_read_as(
        &dates.each_ref().map(String::as_str),
        "2026-03-16T08:00:00Z",
    );
    assert_read_as(&["2026-03-16+01:00"], "2026-03-15T23:00:00Z");
}

#[test]
fn date_with_no_year_is_refused() {
    for date in [
        "Mar 2 08:15:30",
        "Mon Mar  2 08:15:30",
        "2 Mar 8:15 PM",
        "03/02 08:15:30",
        "Mar 2",
    ] {
        refuse(
            log(&[date]),
            &[],
            &["log:2", date, "has no year", "full dates"],
        );
    }
    refuse(
        log(&["Mar 2 08 07:00", "Mar 2 08:15:30"]),
        &[],
        &["log:3", "has no year"],
    );
}

#[test]
fn what_only_looks_like_a_date_is_refused() {
    for date in [
        "08:15:30",
        "2026-02-30",
        "2026-03-16 24:00:00",
        "2026-03-16 13:00 PM",
        "2026-03-16 08:00 CST",
    ] {
        refuse(log(&[date]), &[], &["log:2", "is not a time"]);
    }
}

#[test]
fn one_date_settles_the_order_of_its_column() {
    // From 3 April to 13 April, and from 4 March to 13 April.
    assert_eq!(
        read(log(&["03/04/2026", "13/04/2026"]), &[])["span_s"],
        10.0 * 86_400.0
    );
    assert_eq!(
        read(log(&["03/04/2026", "04/13/2026"]), &[])["span_s"],
        40.0 * 86_400.0
    );
}
