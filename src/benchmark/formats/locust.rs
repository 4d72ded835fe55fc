//! Locust's summary of one run: the file that ends in `_stats.csv`.

use super::load_tester::steady_run;
use crate::benchmark::format::{Findings, Format};
use crate::benchmark::line::Line;
use crate::diagnostic::{Error, Place, Result};
use crate::table::{Name, Parsed, Table};
use crate::units::Time;

pub(super) const FORMAT: Format = Format::Table {
    knows,
    recognises,
    read,
};

fn knows(name: &Name) -> bool {
    [
        "requestcount",
        "failurecount",
        "averageresponsetime",
        "totalaverageresponsetime",
    ]
    .contains(&name.key())
}

fn recognises(table: &Table) -> bool {
    table.has(&["averageresponsetime"]) || table.has(&["totalaverageresponsetime"])
}

fn read(table: &Table, findings: &mut Findings) -> Result<()> {
    if !table.has(&[
        "name",
        "requestcount",
        "failurecount",
        "averageresponsetime",
        "requestss",
    ]) {
        return Err(Error::new("this is not Locust's summary of a run")
            .help("give the file that ends in _stats.csv, from one run for each number of users")
            .at(table.header_place()));
    }
    let mut kinds = Vec::new();
    for row in 0..table.rows() {
        kinds.push(Requests::read(&Line { table, row }).map_err(|bad| bad.placed(table.document))?);
    }
    let is_total = |kind: &Requests| kind.name.eq_ignore_ascii_case("aggregated");
    if kinds.len() > 1 {
        kinds.retain(|kind| !is_total(kind) && kind.sent > 0.0);
    }
    if kinds.iter().any(|kind| !kind.is_check()) {
        for check in kinds.extract_if(.., |kind| kind.is_check()) {
            findings.notes.push(format!(
                "`{}` is left out, as it is no inference",
                check.name
            ));
        }
    }
    let quickest = kinds
        .iter()
        .min_by(|a, b| a.latency_ms.total_cmp(&b.latency_ms));
    let slowest = kinds
        .iter()
        .max_by(|a, b| a.latency_ms.total_cmp(&b.latency_ms));
    let Some((quickest, slowest)) = quickest.zip(slowest) else {
        return Ok(());
    };
    if slowest.latency_ms > UNLIKE * quickest.latency_ms {
        let cause = format!(
            "`{}` and `{}` take very different times, so they are not one model",
            quickest.name, slowest.name
        );
        return Err(Error::new(cause)
            .help("keep the rows of one model, and remove the others")
            .at(table.header_place()));
    }
    if kinds.len() > 1 {
        findings
            .notes
            .push("it has several kinds of request, and their total is used".to_owned());
    }
    let total = |figure: fn(&Requests) -> f64| kinds.iter().map(figure).sum::<f64>();
    let (sent, failed) = (total(|kind| kind.sent), total(|kind| kind.failed));
    if findings.accepts("the run", sent - failed, failed) {
        let partial = steady_run(
            total(|kind| kind.per_second),
            total(|kind| kind.sent * kind.latency_ms) / sent,
        );
        findings.runs.push((
            partial,
            Place::line(&table.document.path, slowest.line as usize),
        ));
    }
    Ok(())
}

/// Requests whose mean times differ by more than this factor are of different kinds.
const UNLIKE: f64 = 5.0;

/// One row: the requests of one method and name.
struct Requests {
    line: u32,
    name: String,
    sent: f64,
    failed: f64,
    per_second: f64,
    latency_ms: f64,
}

impl Requests {
    fn read(line: &Line) -> Parsed<Self> {
        Ok(Self {
            line: line.table.line(line.row),
            name: line.text("name").unwrap_or_default(),
            sent: line.count("request_count")?.unwrap_or(0).into(),
            failed: line.count("failure_count")?.unwrap_or(0).into(),
            per_second: line.number("requestss")?.unwrap_or(0.0),
            latency_ms: line
                .millis("average_response_time", Some(Time::MILLISECOND))?
                .unwrap_or(0.0),
        })
    }

    fn is_check(&self) -> bool {
        const CHECKS: [&str; 9] = [
            "health", "healthz", "ready", "readyz", "live", "livez", "ping", "metrics", "status",
        ];
        self.name
            .to_lowercase()
            .rsplit('/')
            .next()
            .is_some_and(|last| CHECKS.contains(&last))
    }
}
