//! Pages of OpenAI's usage API: buckets of time, each with counts of requests and tokens.

use serde::Deserialize;

use super::{cell, rates};
use crate::diagnostic::{Result, WarningKind};
use crate::table::Table;
use crate::table::json::{self, Lines};
use crate::trace::format::{Format, Holds, Input, RequestRows};
use crate::trace::kind::Kind;
use crate::trace::spec::TraceSpec;
use crate::trace::tally::Tally;

pub(super) const FORMAT: Format = Format {
    recognises_json: |object| object.mentions("data", "\"num_model_requests\""),
    requests: Some(read),
    ..Format::new("OpenAI usage", Holds::Always(Kind::Requests))
};

const COLUMNS: [&str; 6] = [
    "start_time",
    "requests",
    "input_tokens",
    "output_tokens",
    "model",
    "team",
];

#[derive(Deserialize)]
struct Page {
    #[serde(default)]
    has_more: bool,
}

#[derive(Deserialize)]
struct Bucket {
    start_time: i64,
    results: Vec<Usage>,
}

#[derive(Default, Deserialize)]
struct Usage {
    num_model_requests: u64,
    /// With those that were cached.
    input_tokens: u64,
    #[serde(default)]
    output_tokens: u64,
    model: Option<String>,
    project_id: Option<String>,
}

fn read(input: Input, spec: &TraceSpec, rows: &mut RequestRows, tally: &mut Tally) -> Result<()> {
    let document = &input.document;
    let mut table = Table::with_columns(document, &input.conventions, &COLUMNS);
    let mut lines = Lines::new(document);
    for text in json::members(document, "data")? {
        let line = lines.at(text.get());
        let Bucket {
            start_time,
            mut results,
        } = lines.parse(text.get())?;
        if results.is_empty() {
            results.push(Usage::default());
        }
        for usage in results {
            let counts = [
                usage.num_model_requests,
                usage.input_tokens,
                usage.output_tokens,
            ]
            .map(|count| count.to_string());
            let labels = [usage.model, usage.project_id].map(cell);
            table.add_row(
                line,
                [start_time.to_string()]
                    .into_iter()
                    .chain(counts)
                    .chain(labels),
            );
        }
    }
    let last_page = json::members(document, "")?.pop();
    if last_page
        .is_some_and(|page| serde_json::from_str(page.get()).is_ok_and(|page: Page| page.has_more))
    {
        tally.warn(
            WarningKind::TruncatedTrace,
            "a page of the usage export says that more follow",
            "fetch each `next_page` too, and join the pages in one file",
        );
    }
    rates::read(&table, spec, &mut rows.buckets, tally)
}
