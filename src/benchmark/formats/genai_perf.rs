//! The CSV of GenAI-Perf and AIPerf: a row for each metric, and a column for each statistic.

use super::load_tester::steady_run;
use crate::benchmark::format::{Findings, Format};
use crate::benchmark::measure::Measure;
use crate::demand::Lengths;
use crate::diagnostic::{Error, Place, Result};
use crate::table::{Name, Parsed, Table};

pub(super) const FORMAT: Format = Format::Table {
    knows: |name| ["metric", "avg", "p50", "p99", "std"].contains(&name.key()),
    recognises: |table| table.has(&["metric", "avg"]),
    read,
};

/// The figure in one column of the row whose name starts with `metric`. Times are in milliseconds.
fn figure(table: &Table, metric: &str, statistic: &str) -> Parsed<Option<f64>> {
    let (Some(names), Some(cells)) = (table.column("metric"), table.column(statistic)) else {
        return Ok(None);
    };
    let mut rows = (0..table.rows()).map(|row| (row, Name::new(names.text(row))));
    let Some((row, name)) = rows.find(|(_, name)| name.key().starts_with(metric)) else {
        return Ok(None);
    };
    let is_time = ["latency", "time"].iter().any(|word| metric.contains(word));
    let scale = match name.time_unit() {
        _ if !is_time => 1.0,
        Some(unit) => unit.millis(),
        None => {
            return Err(names.bad(
                row,
                "has no unit of time",
                "give the file as the tool wrote it",
            ));
        }
    };
    Ok(cells.number(row)?.map(|number| number * scale))
}

fn read(table: &Table, findings: &mut Findings) -> Result<()> {
    let get = |metric, statistic| {
        figure(table, metric, statistic).map_err(|bad| bad.placed(table.document))
    };
    // The second table has its values under the first statistic.
    let first_statistic = table
        .all_columns()
        .nth(1)
        .map_or("avg", |cells| cells.name().key());
    let Some((rate, latency)) =
        get("requestthroughput", first_statistic)?.zip(get("requestlatency", "avg")?)
    else {
        return Err(
            Error::new("the results have no `Request Throughput` or no `Request Latency`")
                .help("give the whole file, with both of its tables")
                .at(table.header_place()),
        );
    };
    let lengths = |metric| {
        let deviation = get(metric, "std")?.unwrap_or(0.0);
        Ok::<_, Error>(get(metric, "avg")?.map(|mean| Lengths::around(mean, deviation)))
    };
    let mut partial = steady_run(rate, latency);
    partial.input = lengths("inputsequencelength")?;
    partial.output = lengths("outputsequencelength")?;
    partial.measured[Measure::TtftP50] = get("timetofirsttoken", "p50")?;
    partial.measured[Measure::TtftP99] = get("timetofirsttoken", "p99")?;
    partial.measured[Measure::TpotMean] = get("intertokenlatency", "avg")?;
    findings.notes.push(
        "it does not record its load, which is taken as the throughput times the latency"
            .to_owned(),
    );
    findings
        .runs
        .push((partial, Place::file(&table.document.path)));
    Ok(())
}
