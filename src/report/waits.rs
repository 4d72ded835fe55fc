//! The scheduler rules that were fitted to a log's waits.

use super::listing::{lines, table};
use super::words::duration;
use crate::calibrate::waits::{Comparison, WaitFit, Waits};
use crate::units::grouped;

fn rules(fit: &WaitFit) -> impl Iterator<Item = String> {
    fit.rules.iter().map(ToString::to_string)
}

pub(crate) fn summary(fit: &WaitFit) -> String {
    let halves = [
        ("first (fitted)", &fit.fitted_half),
        ("second (held out)", &fit.held_out_half),
    ];
    let rows = halves.into_iter().flat_map(
        |(
            name,
            Comparison {
                jobs,
                recorded,
                plain,
                fitted,
            },
        )| {
            [
                ("mean", (|waits| waits.mean) as fn(Waits) -> f64),
                ("p95", Waits::p95),
            ]
            .map(|(statistic, of)| {
                let against_log = |waits: Waits| match of(*recorded) {
                    0.0 => duration(of(waits)),
                    real => format!(
                        "{} ({:+.0}%)",
                        duration(of(waits)),
                        (of(waits) / real - 1.0) * 100.0
                    ),
                };
                vec![
                    name.to_owned(),
                    grouped(*jobs as f64),
                    statistic.to_owned(),
                    duration(of(*recorded)),
                    against_log(*plain),
                    against_log(*fitted),
                ]
            })
        },
    );
    let found = if fit.rules.is_empty() {
        "No rule helps on jobs that did not choose it, so the plain replay of {} is the best there is."
    } else {
        "These rules bring {} nearest to its log:"
    };
    let headings = [
        "Half of the log",
        ">Jobs",
        "Wait",
        ">Recorded",
        ">Plain replay",
        ">With the rules",
    ];
    lines(
        [found.replace("{}", &fit.design)]
            .into_iter()
            .chain(rules(fit).map(|rule| format!("  {rule}"))),
    ) + "\n"
        + &table(&headings, rows)
        + &lines(remarks(fit))
}

fn remarks(fit: &WaitFit) -> impl Iterator<Item = String> {
    let remarks = [
        (
            fit.held_out_half.is_worse_than_plain(),
            "On the second half the rules do worse than the plain replay. The site may have changed: do not rely on them.",
        ),
        (
            fit.rules.iter().any(|rule| rule.is_quotas()),
            "The quotas are the most that each held in the log, and only the baseline has them. If they are \
             separate nodes, give each a pool.",
        ),
    ];
    remarks
        .into_iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, remark)| remark.to_owned())
}

pub(crate) fn scheduler_file(fit: &WaitFit) -> String {
    let comments: String = summary(fit)
        .lines()
        .skip(fit.rules.len() + 2)
        .map(|line| format!("# {line}\n"))
        .collect();
    format!(
        "{}\n{comments}\n[scheduler]\n{}",
        super::calibration::FIRST_LINE.trim_end(),
        lines(rules(fit))
    )
}
