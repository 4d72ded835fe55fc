//! The Standard Workload Format: 18 numbers a job, -1 where unknown, under `;` comments.

use super::jobs;
use crate::diagnostic::{Result, WarningKind};
use crate::table::{Conventions, Document, Moment, Table, whole_number};
use crate::trace::format::{Format, Holds, Input, JobRows};
use crate::trace::kind::Kind;
use crate::trace::spec::{Processors, TraceSpec};
use crate::trace::tally::Tally;

pub(super) const FORMAT: Format = Format {
    recognises,
    keys: &["where", "processors"],
    jobs: Some(read),
    ..Format::new("SWF", Holds::Always(Kind::Jobs))
};

#[rustfmt::skip]
const COLUMNS: [&str; 12] = [
    "id", "submit", "wait_s", "duration_s", "gpus", "cpus", "memory_kib", "limit_s", "state", "user", "team", "partition",
];

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with([';', '#'])
}

/// The row's first 18 numbers as they are written, and empty where unknown.
fn numbers(line: &str) -> Option<[&str; 18]> {
    let mut words = line.split_ascii_whitespace();
    let mut numbers = [""; 18];
    for number in &mut numbers {
        let word = words.next()?;
        let is_known = word != "-1"
            && (word.bytes().all(|byte| byte.is_ascii_digit()) || parsed(word)? >= 0.0);
        *number = if is_known { word } else { "" };
    }
    Some(numbers)
}

fn parsed(word: &str) -> Option<f64> {
    whole_number(word)
        .map(|number| number as f64)
        .or_else(|| word.parse().ok().filter(|number: &f64| number.is_finite()))
}

fn recognises(document: &Document, conventions: &Conventions) -> bool {
    let mut first_rows = document
        .lines()
        .filter(|(_, line)| !is_comment(line))
        .take(5);
    conventions.header.is_none() && first_rows.any(|(_, line)| numbers(line).is_some())
}

fn read(input: Input, spec: &TraceSpec, rows: &mut JobRows, tally: &mut Tally) -> Result<()> {
    let table = table(&input.document, &input.conventions, spec, tally)?;
    jobs::read(&table, spec, &mut rows.log, tally)
}

fn table<'a>(
    document: &'a Document,
    conventions: &'a Conventions,
    spec: &TraceSpec,
    tally: &mut Tally,
) -> Result<Table<'a>> {
    document.check_line_lengths()?;
    if spec.processors.is_none() {
        let remedy = "set processors = \"gpus\" or \"cpus\" for this trace";
        tally.warn(
            WarningKind::AssumedUnit,
            "an SWF log counts processors, and they are taken as GPUs",
            remedy,
        );
    }
    let comments = document
        .lines()
        .map(|(_, line)| line)
        .take_while(|line| is_comment(line));
    let zero = comments
        .filter_map(|line| {
            line.split_once("UnixStartTime:")?
                .1
                .trim()
                .parse::<f64>()
                .ok()
        })
        .find(|zero| *zero > 0.0);
    let mut table = Table::with_columns(document, conventions, &COLUMNS);
    table.reserve_rows();
    let rows = document.lines().filter(|(_, line)| !is_comment(line));
    let width = |text: &str| text.split_ascii_whitespace().count();
    let first_widths = rows.clone().take(5).map(|(_, text)| width(text));
    let columns = first_widths
        .filter(|width| *width >= 18)
        .min()
        .unwrap_or(18);
    if columns > 18 {
        tally.note("The columns after the 18 of the standard format are not used.");
    }
    for (line, text) in rows {
        let Some(
            [
                id,
                submit,
                wait,
                run,
                held,
                _,
                _,
                asked,
                limit,
                memory,
                status,
                user,
                group,
                _,
                _,
                partition,
                ..,
            ],
        ) = numbers(text).filter(|_| width(text) == columns)
        else {
            table
                .broken
                .push((line, format!("the row is not {columns} numbers")));
            continue;
        };
        let processors = if parsed(held).is_some_and(|held| held > 0.0) {
            held
        } else {
            asked
        };
        let Some(count) = parsed(processors) else {
            tally.skip("with an unknown size");
            continue;
        };
        let state = match parsed(status).map(|status| status as u8) {
            Some(2..=4) => {
                tally.skip("part of a job that has a row of its own");
                continue;
            }
            Some(5) => "cancelled",
            _ => "ended",
        };
        let date = zero.and_then(|zero| {
            Some(
                Moment::from_unix_seconds(zero + parsed(submit)?)
                    .timestamp()
                    .to_string(),
            )
        });
        let submit = date.as_deref().unwrap_or(submit);
        let (gpus, cpus) = if spec.processors == Some(Processors::Cpus) {
            ("0", processors)
        } else {
            (processors, "")
        };
        let memory = parsed(memory)
            .map(|each| ((each * count) as u64).to_string())
            .unwrap_or_default();
        table.add_row(
            line,
            [
                id, submit, wait, run, gpus, cpus, &memory, limit, state, user, group, partition,
            ],
        );
    }
    Ok(table)
}
