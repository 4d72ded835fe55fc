//! The task table of Alibaba's PAI trace of 2020. It has no header, and counts CPUs and GPUs in
//! percent.

use super::jobs;
use super::pods::{self, MOST_PARTS, Pod};
use crate::diagnostic::Result;
use crate::table::{Cells, Conventions, Document, Moment, Table};
use crate::trace::format::{Format, Holds, Input, JobRows, TABLE_KEYS};
use crate::trace::kind::Kind;
use crate::trace::spec::TraceSpec;
use crate::trace::tally::Tally;

pub(super) const FORMAT: Format = Format {
    recognises,
    keys: TABLE_KEYS,
    jobs: Some(read),
    ..Format::new("Alibaba PAI", Holds::Always(Kind::Jobs))
};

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

fn recognises(document: &Document, _: &Conventions) -> bool {
    let Some((_, cells)) = document.bare_rows(COLUMNS.len() + 1).next() else {
        return false;
    };
    let [_, _, instances, status, _, _, _, _, _, _] = &cells[..] else {
        return false;
    };
    let is_status = ["Terminated", "Failed", "Running", "Waiting"].contains(&status.as_str());
    cells == COLUMNS || is_status && instances.parse::<f64>().is_ok()
}

fn read(input: Input, spec: &TraceSpec, rows: &mut JobRows, tally: &mut Tally) -> Result<()> {
    let pods = tasks(&input.document, &input.conventions, spec, tally)?;
    let table = pods::table(pods, &input.document, &input.conventions, tally);
    jobs::read(&table, spec, &mut rows.log, tally)
}

fn tasks(
    document: &Document,
    conventions: &Conventions,
    spec: &TraceSpec,
    tally: &mut Tally,
) -> Result<Vec<Pod>> {
    let conventions = Conventions {
        header: Some(COLUMNS.map(str::to_owned).into()),
        ..conventions.clone()
    };
    let table = Table::read(document, &conventions, &|_| true)?;
    let columns: Vec<_> = table.all_columns().collect();
    let [
        job,
        _,
        instances,
        status,
        start,
        end,
        cpus,
        memory,
        gpus,
        gpu_type,
    ] = columns[..]
    else {
        unreachable!("the table was given these columns")
    };
    let mut pods = Vec::new();
    tally.each_row(&table, &spec.without_filter(), None, |row, tally| {
        let Some(start) = start.number(row)?.map(Moment::from_unix_seconds) else {
            tally.skip("without a start time");
            return Ok(());
        };
        let ended = end.number(row)?.map(Moment::from_unix_seconds);
        let parts = instances.count(row, MOST_PARTS)?.unwrap_or(1);
        let total = |cells: Cells, scale: f64| {
            cells
                .number(row)
                .map(|each| each.unwrap_or(0.0) * f64::from(parts) * scale)
        };
        pods.push(Pod {
            line: table.line(row),
            name: job.text(row).to_owned(),
            gang: Some(job.text(row).to_owned()),
            created: start,
            started: (status.text(row) != "Waiting").then_some(start),
            ended,
            state: status.text(row).to_owned(),
            cpus: total(cpus, 0.01)?,
            memory: total(memory, 1e9)?,
            gpus: total(gpus, 1.0)? / 100.0,
            parts,
            gpu_model: gpu_type
                .value(row)
                .filter(|model| *model != "MISC")
                .map(str::to_owned),
            is_undated: true,
            ..Pod::default()
        });
        Ok(())
    })?;
    tally.note(
        "The task table has no submit times, so jobs arrive when they started, which hides their \
         peaks.",
    );
    Ok(pods)
}
