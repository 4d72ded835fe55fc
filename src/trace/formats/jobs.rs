//! Tables with a row for each job: the native form, and any with common column names or a mapping.

use crate::diagnostic::Result;
use crate::trace::fields::{Columns, Field};
use crate::trace::log::{JobRows, Tally};
use crate::trace::spec::TraceSpec;
use crate::trace::table::{Cells, Clock, Moment, Parsed, Table};
use crate::trace::workload::{Job, Labels};
use crate::units::Time;

#[rustfmt::skip]
const FIELDS: [Field; 24] = [
    Field::Submit, Field::Duration, Field::Start, Field::End, Field::Gpus, Field::Id, Field::Cpus, Field::Memory,
    Field::GpuMemory, Field::GpuType, Field::RecordedOn, Field::GpuUtil, Field::Slice, Field::Nodes, Field::Limit,
    Field::Priority, Field::Team, Field::User, Field::Partition, Field::Class, Field::Interactive, Field::TimedOut,
    Field::Wait, Field::Eligible,
];
const MOST_NODES: u32 = 1_000_000;

pub(in crate::trace) fn read(table: &Table, spec: &TraceSpec, log: &mut JobRows, tally: &mut Tally) -> Result<()> {
    let columns = Columns::of(table, spec, &FIELDS, "jobs")?;
    let submit = columns.required(Field::Submit)?;
    let is_native = submit.name().key() == "submit" || !spec.columns.is_empty();
    let submit = Clock::new(submit, is_native.then_some(Time::SECOND)).map_err(|bad| bad.placed(table.document))?;
    let (duration, gpus) = (columns.required(Field::Duration)?, columns.required(Field::Gpus)?);
    tally.set_clock(&submit, table)?;
    tally.each_row(table, spec, |row, _| {
        let at: Moment = submit.required(row)?;
        let job = Job {
            duration: duration.required(row, Cells::duration)?,
            gpus: gpus.required(row, Cells::amount)?,
            line: table.line(row),
            ..details(&columns, row, &mut log.labels)?
        };
        log.rows.push((at, job));
        Ok(())
    })
}

/// The optional fields.
fn details(columns: &Columns, row: usize, labels: &mut Labels) -> Parsed<Job> {
    fn optional<'t, T>(
        cells: Option<Cells<'t>>,
        row: usize,
        read: impl Fn(&Cells<'t>, usize) -> Parsed<Option<T>>,
    ) -> Parsed<Option<T>> {
        cells.map_or(Ok(None), |cells| read(&cells, row))
    }
    let column = |field| columns.get(field);
    let mut label = |field| column(field).and_then(|cells| cells.value(row)).map(|text| labels.intern(text));
    let limit = column(Field::Limit).filter(|cells| !cells.text(row).eq_ignore_ascii_case("unlimited"));
    Ok(Job {
        cpus: optional(column(Field::Cpus), row, Cells::amount)?.unwrap_or_default(),
        memory: optional(column(Field::Memory), row, Cells::size)?.unwrap_or_default(),
        gpu_memory: optional(column(Field::GpuMemory), row, Cells::size)?.filter(|size| size.0 > 0),
        gpu_type: label(Field::GpuType),
        recorded_on: label(Field::RecordedOn),
        gpu_util: optional(column(Field::GpuUtil), row, Cells::share)?,
        slice: label(Field::Slice),
        nodes: optional(column(Field::Nodes), row, |cells, row| cells.count(row, MOST_NODES))?.filter(|n| *n > 0),
        limit: optional(limit, row, Cells::duration)?.filter(|limit| *limit > Time::ZERO),
        priority: optional(column(Field::Priority), row, priority)?,
        team: label(Field::Team),
        user: label(Field::User),
        partition: label(Field::Partition),
        class: label(Field::Class),
        interactive: optional(column(Field::Interactive), row, Cells::flag)?.unwrap_or(false),
        timed_out: optional(column(Field::TimedOut), row, Cells::flag)?.unwrap_or(false),
        recorded_wait: optional(column(Field::Wait), row, Cells::duration)?,
        ..Job::default()
    })
}

fn priority(cells: &Cells, row: usize) -> Parsed<Option<i32>> {
    match cells.text(row).to_lowercase().as_str() {
        "low" => Ok(Some(-1)),
        "normal" | "medium" => Ok(Some(0)),
        "high" => Ok(Some(1)),
        _ => match cells.number(row)? {
            Some(number) if number.fract() != 0.0 => Err(cells.bad(row, "is not a priority", "write a whole number")),
            number => Ok(number.map(|number| number as i32)),
        },
    }
}
