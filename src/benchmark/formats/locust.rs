//! Locust's summary of one run: the file that ends in `_stats.csv`.

use super::load_tester::steady_run;
use crate::benchmark::format::{Findings, Format, each_row};
use crate::benchmark::line::Line;
use crate::diagnostic::{Error, Result};
use crate::table::{Name, Table};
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
    let is_total = |row| {
        Line { table, row }
            .text("name")
            .is_some_and(|name| name.eq_ignore_ascii_case("aggregated"))
    };
    let has_total = (0..table.rows()).any(is_total);
    if table.rows() > 1 + usize::from(has_total) {
        if !has_total {
            return Err(Error::new("the row named Aggregated is missing")
                .help("export the run again")
                .at(table.header_place()));
        }
        findings
            .notes
            .push("it has several kinds of request, and their total is used".to_owned());
    }
    each_row(table, findings, |row, findings| {
        if has_total && !is_total(row) {
            return Ok(None);
        }
        let line = Line { table, row };
        let sent = f64::from(line.count("request_count")?.unwrap_or(0));
        let failed = f64::from(line.count("failure_count")?.unwrap_or(0));
        let figures = line
            .number("requestss")?
            .zip(line.millis("average_response_time", Some(Time::MILLISECOND))?);
        Ok(figures
            .filter(|_| findings.accepts("the run", sent - failed, failed))
            .map(|(rate, latency)| steady_run(rate, latency)))
    })
}
