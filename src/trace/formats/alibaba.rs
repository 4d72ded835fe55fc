//! The task table of Alibaba's PAI trace of 2020. It has no header, and counts CPUs and GPUs in percent.

use super::pods::Pod;
use crate::diagnostic::Result;
use crate::trace::document::Document;
use crate::trace::spec::TraceSpec;
use crate::trace::table::{Conventions, Moment, Table};
use crate::trace::tally::Tally;

const COLUMNS: [&str; 10] = [
    "job_name",
    "task_name",
    "inst_num",
    "status",
    "start_time",
    "end_time",
    "plan_cpu",
    "plan_mem",
    "plan_gpu",
    "gpu_type",
];

pub(in crate::trace) fn recognises(first_line: &str) -> bool {
    let cells: Vec<&str> = first_line.split(',').take(11).collect();
    let is_row =
        || ["Terminated", "Failed", "Running", "Waiting"].contains(&cells[3]) && cells[2].parse::<f64>().is_ok();
    cells == COLUMNS || cells.len() == COLUMNS.len() && is_row()
}

pub(in crate::trace) fn tasks(
    document: &Document,
    conventions: &Conventions,
    spec: &TraceSpec,
    tally: &mut Tally,
) -> Result<Vec<Pod>> {
    let conventions = Conventions { header: Some(COLUMNS.map(str::to_owned).into()), ..conventions.clone() };
    let table = Table::read(document, &conventions, &|_| true)?;
    let columns: Vec<_> = table.all_columns().collect();
    let mut pods = Vec::new();
    tally.each_row(&table, &spec.without_filter(), |row, tally| {
        let number = |column: usize| columns[column].number(row);
        let Some(start) = number(4)?.map(Moment::from_unix_seconds) else {
            tally.skip("without a start time");
            return Ok(());
        };
        let (state, end) = (columns[3].text(row), number(5)?.map(Moment::from_unix_seconds));
        let instances = number(2)?.unwrap_or(1.0);
        let total = |column, scale: f64| number(column).map(|each| each.unwrap_or(0.0) * instances * scale);
        pods.push(Pod {
            line: table.line(row),
            name: columns[0].text(row).to_owned(),
            gang: Some(columns[0].text(row).to_owned()),
            created: start,
            started: (state != "Waiting").then_some(start),
            ended: end,
            state: state.to_owned(),
            cpus: total(6, 0.01)?,
            memory: total(7, 1e9)?,
            gpus: total(8, 0.01)?,
            gpu_model: columns[9].value(row).filter(|model| *model != "MISC").map(str::to_owned),
            is_undated: true,
            ..Pod::default()
        });
        Ok(())
    })?;
    tally.note("The task table has no submit times, so jobs arrive when they started, which hides their peaks.");
    Ok(pods)
}
