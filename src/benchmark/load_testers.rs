//! Summaries from the HTTP load testers Locust (`_stats.csv`) and k6 (JSON). Each file is one run.

use serde_json::Value;

use super::json::required;
use super::native::Line;
use super::{Draft, Findings, Measure, each_row};
use crate::diagnostic::{Error, Place, Result};
use crate::load_test::{Arrivals, Load};
use crate::trace::{Name, Table};
use crate::units::Time;

pub(super) fn knows(name: &Name) -> bool {
    ["requestcount", "failurecount", "averageresponsetime", "totalaverageresponsetime"].contains(&name.key())
}

pub(super) fn is_locust(table: &Table) -> bool {
    table.has(&["averageresponsetime"]) || table.has(&["totalaverageresponsetime"])
}

/// Users may pause between requests, so the load is what was in flight, by Little's law.
fn draft(per_second: f64, latency_ms: f64) -> Draft {
    let in_flight = per_second * latency_ms / 1e3;
    let mut draft = if in_flight < 0.8 {
        let load = Load { clients: Some(1), rate: Some(per_second) };
        Draft { load, arrivals: Some(Arrivals::Even), ..Draft::default() }
    } else {
        Draft { load: Load { clients: Some(in_flight.round() as u32), rate: None }, ..Draft::default() }
    };
    draft.measured[Measure::Throughput] = Some(per_second);
    draft.measured[Measure::LatencyMean] = Some(latency_ms);
    draft
}

pub(super) fn read_locust(table: &Table, findings: &mut Findings) -> Result<()> {
    if !table.has(&["name", "requestcount", "failurecount", "averageresponsetime", "requestss"]) {
        return Err(Error::new("this is not Locust's summary of a run")
            .help("give the file that ends in _stats.csv, from one run for each number of users")
            .at(table.header_place()));
    }
    let is_total = |row| Line { table, row }.text("name").is_some_and(|name| name.eq_ignore_ascii_case("aggregated"));
    let has_total = (0..table.rows()).any(is_total);
    if table.rows() > 1 + usize::from(has_total) {
        if !has_total {
            return Err(Error::new("the row named Aggregated is missing")
                .help("export the run again")
                .at(table.header_place()));
        }
        findings.notes.push("it has several kinds of request, and their total is used".to_owned());
    }
    each_row(table, findings, |row, findings| {
        if has_total && !is_total(row) {
            return Ok(None);
        }
        let line = Line { table, row };
        let [sent, failed] =
            [line.count("request_count")?, line.count("failure_count")?].map(|it| f64::from(it.unwrap_or(0)));
        let figures = line.number("requestss")?.zip(line.millis("average_response_time", Some(Time::MILLISECOND))?);
        Ok(figures
            .filter(|_| findings.accepts("the run", sent - failed, failed))
            .map(|(rate, latency)| draft(rate, latency)))
    })
}

pub(super) fn is_k6(summary: &Value) -> bool {
    summary["metrics"].get("http_req_duration").is_some()
}

pub(super) fn read_k6(summary: &Value, place: &Place, findings: &mut Findings) -> Result<()> {
    // `handleSummary` nests the figures one level deeper than `--summary-export`.
    let metric = |name: &str| summary["metrics"][name].get("values").unwrap_or(&summary["metrics"][name]);
    let sent = required(metric("http_reqs"), "count")?;
    // This metric is true for a failure, so its "passes" are the requests that failed.
    let failed = metric("http_req_failed")["passes"].as_f64().unwrap_or(0.0);
    if findings.accepts("the run", sent - failed, failed) {
        let draft = draft(required(metric("http_reqs"), "rate")?, required(metric("http_req_duration"), "avg")?);
        findings.drafts.push((draft, place.clone()));
    }
    Ok(())
}
