//! An old plan against what a newer log shows, for the terminal.

use super::listing::{lines, or_dash, table, three_digits};
use super::words;
use crate::compare::{Caveat, LoadUnit, Outturn, TimesOutturn};
use crate::study::Measure;
use crate::units::grouped;

pub(super) fn loads(outturns: &[Outturn]) -> String {
    if outturns.is_empty() {
        return String::new();
    }
    let headings = [
        "  Workload",
        "A day",
        ">Old log",
        ">Forecast",
        ">New log",
        ">Off by",
        "When",
        "Growth a year",
    ];
    let caveats = outturns.iter().flat_map(|outturn| {
        let sentence = |caveat| format!("  {}: {}.", outturn.workload, caveat_words(caveat));
        outturn.caveats.iter().map(sentence)
    });
    lines(["The old plan against what happened:".to_owned()])
        + &table(&headings, outturns.iter().map(load_row))
        + &lines(caveats)
}

fn signed_percent(share: f64) -> String {
    // Adding zero turns a negative zero into a positive one.
    format!("{:+}%", (share * 100.0).round() + 0.0)
}

fn load_row(outturn: &Outturn) -> Vec<String> {
    let unit = match outturn.unit {
        LoadUnit::Requests => "requests",
        LoadUnit::GpuHours => "GPU-hours",
    };
    let forecast = outturn.forecast_per_day;
    let error = forecast
        .filter(|forecast| *forecast > 0.0)
        .map(|forecast| signed_percent(outturn.recorded_per_day / forecast - 1.0));
    let later = outturn
        .after_years
        .map(|years| format!("{} on", words::count((years * 365.0).round(), "day")));
    let when: Vec<String> = outturn.on.iter().cloned().chain(later).collect();
    let mut growth = format!("{} planned", signed_percent(outturn.planned_growth));
    if let Some(actual) = outturn.actual_growth {
        growth += &format!(", {} seen", signed_percent(actual));
    }
    vec![
        format!("  {}", outturn.workload),
        unit.to_owned(),
        three_digits(outturn.old_per_day),
        or_dash(forecast.map(three_digits)),
        three_digits(outturn.recorded_per_day),
        or_dash(error),
        when.join(", "),
        growth,
    ]
}

fn caveat_words(caveat: &Caveat) -> String {
    match caveat {
        Caveat::Undated => "the results do not date both logs; for a forecast, give the time \
             between them, as in --elapsed 26w"
            .to_owned(),
        Caveat::NotLater => {
            "the new log is no later than the old, so there is no forecast".to_owned()
        }
        Caveat::UnderAWeek { span_s } => format!(
            "a log covers only {}, so the time of day or week may explain the difference",
            words::duration(*span_s)
        ),
        Caveat::Saturated => "the new log's system was full, so true demand is higher".to_owned(),
        Caveat::OtherGpu => {
            "the logs come from different GPUs, whose hours do not hold the same work".to_owned()
        }
        Caveat::OtherRequestSize {
            old_tokens,
            new_tokens,
        } => format!(
            "a request has gone from {} to {} tokens, which a count does not show",
            grouped(*old_tokens),
            grouped(*new_tokens)
        ),
    }
}

pub(super) fn times(outturns: &[Outturn]) -> String {
    let mut rows = Vec::new();
    for outturn in outturns {
        let row = |times| times_row(&outturn.workload, times);
        rows.extend(outturn.times.iter().map(row));
    }
    if rows.is_empty() {
        return String::new();
    }
    let headings = [
        "  Workload",
        "Measure",
        ">Planned mean",
        ">Recorded mean",
        ">Planned p95",
        ">Recorded p95",
    ];
    let note = "  Planned times are the old recommendation's at the old log's load. They test the \
        plan only if it was built.";
    table(&headings, rows) + &lines([note.to_owned()])
}

fn times_row(workload: &str, times: &TimesOutturn) -> Vec<String> {
    let measure = match times.measure {
        Measure::Ttft => "first token",
        other => other.name(),
    };
    let (planned, recorded) = (times.planned_s, times.recorded_s);
    let figures = [planned.mean, recorded.mean, planned.p95, recorded.p95];
    let mut row = vec![format!("  {workload}"), measure.to_owned()];
    row.extend(figures.map(|secs| or_dash(secs.map(words::duration))));
    row
}
