//! The text logs of nginx, Apache and Envoy, in their default formats.

use super::requests;
use crate::diagnostic::Result;
use crate::table::{Document, Table};
use crate::trace::format::{Format, Holds, Input, RequestRows};
use crate::trace::kind::Kind;
use crate::trace::spec::TraceSpec;
use crate::trace::tally::Tally;

pub(super) const FORMAT: Format = Format {
    recognises: |document, _| {
        lines(document)
            .take(5)
            .any(|(_, line)| Entry::parse(line).is_some())
    },
    requests: Some(read),
    ..Format::new("access log", Holds::Always(Kind::Requests))
};

const COLUMNS: [&str; 5] = [
    "start_time",
    "method",
    "path",
    "response_code",
    "latency_ms",
];

struct Entry<'a> {
    time: &'a str,
    method: &'a str,
    path: &'a str,
    status: &'a str,
    /// Only Envoy has it.
    latency_ms: Option<&'a str>,
}

impl<'a> Entry<'a> {
    /// Both have `[time] "method path protocol" status`. Envoy starts with it.
    fn parse(line: &'a str) -> Option<Self> {
        let (client, rest) = line.split_once('[')?;
        let (time, rest) = rest.split_once("] \"")?;
        let (request, rest) = rest.split_once("\" ")?;
        let status = rest
            .split(' ')
            .next()
            .filter(|status| status.parse::<u16>().is_ok())?;
        let mut words = request.split(' ');
        // Envoy's figures are bytes in and out, then the time. Istio puts more words before them.
        let mut figures = rest
            .split(' ')
            .skip(1)
            .filter(|word| word.parse::<u64>().is_ok());
        Some(Self {
            time,
            method: words.next().unwrap_or(""),
            path: words.next().unwrap_or(""),
            status,
            latency_ms: if client.is_empty() {
                Some(figures.nth(2)?)
            } else {
                None
            },
        })
    }
}

fn lines(document: &Document) -> impl Iterator<Item = (u32, &str)> {
    document.lines().filter(|(_, line)| !line.starts_with('#'))
}

fn read(input: Input, spec: &TraceSpec, rows: &mut RequestRows, tally: &mut Tally) -> Result<()> {
    input.document.check_line_lengths()?;
    let mut table = Table::with_columns(&input.document, &input.conventions, &COLUMNS);
    let mut lacks_latency = false;
    for (line, text) in lines(&input.document) {
        let Some(entry) = Entry::parse(text.trim()) else {
            table.broken.push((
                line,
                "the line has no `[time] \"request\" status`".to_owned(),
            ));
            continue;
        };
        lacks_latency |= entry.latency_ms.is_none();
        table.add_row(
            line,
            [
                entry.time,
                entry.method,
                entry.path,
                entry.status,
                entry.latency_ms.unwrap_or(""),
            ],
        );
    }
    if lacks_latency {
        tally.note(
            "The log has the end of each request, to the second, and that is taken as its arrival.",
        );
    }
    requests::read(&table, spec, &mut rows.log, tally)
}
