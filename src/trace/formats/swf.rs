//! The Standard Workload Format: 18 numbers a job, -1 where unknown, under `;` comments.

use super::cell;
use crate::diagnostic::{Result, WarningKind};
use crate::trace::document::Document;
use crate::trace::spec::{Processors, TraceSpec};
use crate::trace::table::{Conventions, Moment, Table};
use crate::trace::tally::Tally;

#[rustfmt::skip]
const COLUMNS: [&str; 12] = [
    "id", "submit", "wait_s", "duration_s", "gpus", "cpus", "memory_kib", "limit_s", "state", "user", "team", "partition",
];

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with([';', '#'])
}

fn numbers(line: &str) -> Option<[Option<f64>; 18]> {
    let numbers =
        line.split_whitespace().take(19).map(|word| word.parse::<f64>().ok().filter(|number| number.is_finite()));
    let numbers: [f64; 18] = numbers.collect::<Option<Vec<_>>>()?.try_into().ok()?;
    Some(numbers.map(|number| (number >= 0.0).then_some(number)))
}

pub(in crate::trace) fn recognises(document: &Document) -> bool {
    document.lines().filter(|(_, line)| !is_comment(line)).take(5).any(|(_, line)| numbers(line).is_some())
}

pub(in crate::trace) fn table<'a>(
    document: &'a Document,
    conventions: &'a Conventions,
    spec: &TraceSpec,
    tally: &mut Tally,
) -> Result<Table<'a>> {
    document.check_line_lengths()?;
    if spec.processors.is_none() {
        let remedy = "set processors = \"gpus\" or \"cpus\" for this trace";
        tally.warn(WarningKind::AssumedUnit, "an SWF log counts processors, and they are taken as GPUs", remedy);
    }
    let comments = document.lines().map(|(_, line)| line).take_while(|line| is_comment(line));
    let zero = comments
        .filter_map(|line| line.split_once("UnixStartTime:")?.1.trim().parse::<f64>().ok())
        .find(|zero| *zero > 0.0);
    let mut table = Table::with_columns(document, conventions, &COLUMNS);
    for (line, text) in document.lines().filter(|(_, line)| !is_comment(line)) {
        let Some([id, submit, wait, run, held, _, _, asked, limit, memory, status, user, group, _, _, partition, ..]) =
            numbers(text)
        else {
            table.broken.push((line, "the row is not 18 numbers".to_owned()));
            continue;
        };
        let Some(processors) = held.filter(|held| *held > 0.0).or(asked) else {
            tally.skip("with an unknown size");
            continue;
        };
        let state = match status.map(|status| status as u8) {
            Some(2..=4) => {
                tally.skip("part of a job that has a row of its own");
                continue;
            }
            Some(5) => "cancelled",
            _ => "ended",
        };
        let submit = submit.map(|time| {
            zero.map_or(time.to_string(), |zero| Moment::from_unix_seconds(zero + time).timestamp().to_string())
        });
        let (gpus, cpus) =
            if spec.processors == Some(Processors::Cpus) { (0.0, processors) } else { (processors, 0.0) };
        let memory = memory.map(|each| each * processors);
        let [id, wait, run, memory, limit, user, group, partition] =
            [id, wait, run, memory, limit, user, group, partition].map(cell);
        table.add_row(
            line,
            [
                id,
                cell(submit),
                wait,
                run,
                gpus.to_string(),
                cpus.to_string(),
                memory,
                limit,
                state.to_owned(),
                user,
                group,
                partition,
            ],
        );
    }
    Ok(table)
}
