//! `sacct --json`, whose numbers and states are wrapped differently from one version to the next.

use serde::Deserialize;
use serde_json::Value;

use crate::diagnostic::Result;
use crate::table::json::{self, FirstObject, Lines};
use crate::table::{Conventions, Document, Moment, Table};
use crate::trace::formats::cell;

#[rustfmt::skip]
const COLUMNS: [&str; 17] = [
    "JobID", "Cluster", "Account", "User", "Partition", "QOS", "JobName", "State", "Priority", "Submit", "Eligible",
    "Start", "End", "ElapsedRaw", "TimelimitRaw", "AllocTRES", "ReqTRES",
];

/// Leaves out a job's steps, which are most of the file.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    job_id: Value,
    array: Value,
    cluster: Value,
    account: Value,
    user: Value,
    partition: Value,
    qos: Value,
    name: Value,
    state: Value,
    priority: Value,
    time: Value,
    tres: Value,
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| {
        value["number"]
            .as_f64()
            .filter(|_| value["set"] != false && value["infinite"] != true)
    })
}

fn word(value: &Value) -> String {
    cell(value.as_str().or(value[0].as_str()))
}

fn resources(list: &Value) -> String {
    let entry = |entry: &Value| {
        let kind = word(&entry["type"]);
        let name = word(&entry["name"]);
        let count = number(&entry["count"])?;
        Some(if name.is_empty() {
            format!("{kind}={count}")
        } else {
            format!("{kind}/{name}={count}")
        })
    };
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(entry)
        .collect::<Vec<_>>()
        .join(",")
}

pub(super) fn recognises(object: &FirstObject) -> bool {
    object.mentions("jobs", "\"tres\"") || object.has("jobs") && object.has("meta")
}

pub(super) fn table<'a>(document: &'a Document, conventions: &'a Conventions) -> Result<Table<'a>> {
    let mut table = Table::with_columns(document, conventions, &COLUMNS);
    let mut lines = Lines::new(document);
    for text in json::members(document, "jobs")? {
        let line = lines.at(text.get());
        let job = lines.parse::<Entry>(text.get())?;
        // Zero, and numbers near 2^32, stand for "not yet".
        let date = |key: &str| number(&job.time[key]).filter(|time| (1.0..4e9).contains(time));
        let dates = ["submission", "eligible", "start", "end"]
            .map(|key| cell(date(key).map(|time| Moment::from_unix_seconds(time).timestamp())));
        let id = cell(number(&job.job_id));
        let pending_tasks = word(&job.array["task"]);
        let id = if pending_tasks.is_empty() || date("start").is_some() {
            id
        } else {
            format!("{id}_[{pending_tasks}]")
        };
        let mut cells = vec![id];
        let words = [
            &job.cluster,
            &job.account,
            &job.user,
            &job.partition,
            &job.qos,
            &job.name,
            &job.state["current"],
        ];
        cells.extend(words.map(word));
        cells.push(cell(number(&job.priority)));
        cells.extend(dates);
        cells.extend(
            ["elapsed", "limit"]
                .map(|key| cell(number(&job.time[key]).filter(|length| *length < 2e9))),
        );
        cells.extend(["allocated", "requested"].map(|key| resources(&job.tres[key])));
        table.add_row(line, cells);
    }
    Ok(table)
}
