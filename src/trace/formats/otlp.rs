//! OpenTelemetry's spans in JSON. Those with `gen_ai` usage are requests.

use rustc_hash::FxHashSet;
use serde::Deserialize;
use serde_json::Value;

use super::{cell, requests};
use crate::diagnostic::Result;
use crate::table::json::{self, Lines};
use crate::table::{Moment, Table};
use crate::trace::format::{Format, Holds, Input, RequestRows};
use crate::trace::kind::Kind;
use crate::trace::spec::TraceSpec;
use crate::trace::tally::Tally;

pub(super) const FORMAT: Format = Format {
    recognises_json: |object| object.has("resourceSpans"),
    requests: Some(read),
    ..Format::new("OTLP", Holds::Always(Kind::Requests))
};

const INPUT: &[&str] = &["gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"];
/// Each column, and the attributes that may hold it.
const ATTRIBUTES: [(&str, &[&str]); 6] = [
    ("input_tokens", INPUT),
    (
        "output_tokens",
        &[
            "gen_ai.usage.output_tokens",
            "gen_ai.usage.completion_tokens",
        ],
    ),
    ("cached_tokens", &["gen_ai.usage.cache_read.input_tokens"]),
    ("model", &["gen_ai.request.model", "gen_ai.response.model"]),
    ("conversation", &["gen_ai.conversation.id"]),
    ("error_code", &["http.response.status_code", "error.type"]),
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resource {
    scope_spans: Vec<Scope>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Scope {
    spans: Vec<Span>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Span {
    trace_id: String,
    span_id: String,
    parent_span_id: String,
    start_time_unix_nano: Value,
    end_time_unix_nano: Value,
    attributes: Vec<Attribute>,
    status: Value,
}

#[derive(Deserialize)]
struct Attribute {
    key: String,
    /// An object with one key, which names its type.
    #[serde(default)]
    value: Value,
}

/// Whole numbers may be written as text.
fn text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| cell(value.as_number()), str::to_owned)
}

impl Span {
    fn attribute(&self, keys: &[&str]) -> Option<String> {
        let find = |key: &&str| {
            self.attributes
                .iter()
                .find(|attribute| attribute.key == *key)
        };
        Some(text(
            keys.iter()
                .find_map(find)?
                .value
                .as_object()?
                .values()
                .next()?,
        ))
    }

    fn has_failed(&self) -> bool {
        self.status["code"] == 2 || self.status["code"] == "STATUS_CODE_ERROR"
    }

    fn is_request(&self) -> bool {
        self.attribute(INPUT).is_some()
            || self.has_failed() && self.attribute(&["gen_ai.request.model"]).is_some()
    }

    fn cells(&self) -> Vec<String> {
        let date = |nanos: &Value| {
            let nanos = text(nanos);
            nanos
                .parse()
                .map_or(nanos, |nanos| Moment(nanos).timestamp().to_string())
        };
        let status = if self.has_failed() { "error" } else { "ok" };
        let mut cells = vec![
            date(&self.start_time_unix_nano),
            date(&self.end_time_unix_nano),
            status.to_owned(),
        ];
        cells.extend(ATTRIBUTES.map(|(column, keys)| {
            // An embedding has no output.
            let absent = if column == "output_tokens" { "0" } else { "" };
            self.attribute(keys).unwrap_or(absent.to_owned())
        }));
        cells
    }
}

fn read(input: Input, spec: &TraceSpec, rows: &mut RequestRows, tally: &mut Tally) -> Result<()> {
    let mut names = vec!["start_time", "end_time", "status"];
    names.extend(ATTRIBUTES.map(|(column, _)| column));
    let mut table = Table::with_columns(&input.document, &input.conventions, &names);
    let mut lines = Lines::new(&input.document);
    let mut spans = Vec::new();
    for text in json::members(&input.document, "resourceSpans")? {
        let line = lines.at(text.get());
        let scopes = lines.parse::<Resource>(text.get())?.scope_spans;
        for span in scopes.into_iter().flat_map(|scope| scope.spans) {
            match span.is_request() {
                true => spans.push((line, span)),
                false => table.set_aside.push("span without `gen_ai` usage"),
            }
        }
    }
    // An agent, a client and a gateway may each report the tokens of the call below them.
    let parents: FxHashSet<_> = spans
        .iter()
        .map(|(_, span)| (&span.trace_id, &span.parent_span_id))
        .collect();
    for (line, span) in &spans {
        match !span.span_id.is_empty() && parents.contains(&(&span.trace_id, &span.span_id)) {
            true => table.set_aside.push("span around another request"),
            false => table.add_row(*line, span.cells()),
        }
    }
    requests::read(&table, spec, &mut rows.log, tally)
}
