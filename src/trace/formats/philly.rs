//! Microsoft's Philly trace as published: a JSON list of jobs, each with its attempts.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{cell, jobs};
use crate::diagnostic::Result;
use crate::table::json::{self, Lines};
use crate::table::{Conventions, Document, Table};
use crate::trace::format::{Format, Holds, Input, JobRows};
use crate::trace::kind::Kind;
use crate::trace::spec::TraceSpec;
use crate::trace::tally::Tally;

pub(super) const FORMAT: Format = Format {
    recognises_json: |object| object.has("attempts") && object.has("submitted_time"),
    jobs: Some(read),
    ..Format::new("Philly", Holds::Always(Kind::Jobs))
};

#[derive(Deserialize)]
struct Entry {
    jobid: Option<String>,
    status: Option<String>,
    vc: Option<String>,
    user: Option<String>,
    submitted_time: String,
    attempts: Vec<Attempt>,
}

#[derive(Deserialize)]
struct Attempt {
    start_time: Option<String>,
    end_time: Option<String>,
    #[serde(default)]
    detail: Vec<Server>,
}

#[derive(Deserialize)]
struct Server {
    gpus: Vec<IgnoredAny>,
}

fn read(input: Input, spec: &TraceSpec, rows: &mut JobRows, tally: &mut Tally) -> Result<()> {
    let table = table(&input.document, &input.conventions)?;
    jobs::read(&table, spec, &mut rows.log, tally)
}

fn table<'a>(document: &'a Document, conventions: &'a Conventions) -> Result<Table<'a>> {
    let columns = [
        "id", "state", "team", "user", "submit", "start", "end", "gpus",
    ];
    let mut table = Table::with_columns(document, conventions, &columns);
    let mut lines = Lines::new(document);
    for text in json::members(document, "")? {
        let line = lines.at(text.get());
        let entry = lines.parse::<Entry>(text.get())?;
        let known = |time: &Option<String>| {
            time.clone()
                .filter(|time| !["", "None"].contains(&time.as_str()))
        };
        if entry.attempts.is_empty() {
            table
                .set_aside
                .push("without an attempt, and so of unknown size");
        }
        // A retry is submitted when the attempt before it ends.
        let mut submit = entry.submitted_time;
        for attempt in &entry.attempts {
            let Some(start) = known(&attempt.start_time) else {
                table.set_aside.push("with an unknown run time");
                continue;
            };
            let gpus = attempt
                .detail
                .iter()
                .map(|server| server.gpus.len())
                .sum::<usize>();
            let [id, state, team, user] = [&entry.jobid, &entry.status, &entry.vc, &entry.user]
                .map(|text| cell(text.as_ref()));
            let end = known(&attempt.end_time);
            table.add_row(
                line,
                [
                    id,
                    state,
                    team,
                    user,
                    submit.clone(),
                    start,
                    cell(end.as_ref()),
                    gpus.to_string(),
                ],
            );
            submit = end.unwrap_or(submit);
        }
    }
    Ok(table)
}
