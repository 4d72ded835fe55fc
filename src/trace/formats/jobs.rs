//! Tables with a row for each job: the native form, Philly, Helios, Alibaba's pods, and any with
//! common column names or a mapping.

use crate::diagnostic::{Result, WarningKind};
use crate::table::{Cells, Clock, Moment, Parsed, Table, read_milestones};
use crate::trace::fields::Field;
use crate::trace::log::{JobLog, JobRow, Unstarted, identity};
use crate::trace::mapping::Columns;
use crate::trace::spec::TraceSpec;
use crate::trace::tally::Tally;
use crate::trace::workload::{Job, Labels};
use crate::units::{Gpus, Time};

#[rustfmt::skip]
const FIELDS: [Field; 28] = [
    Field::Submit, Field::Duration, Field::Start, Field::End, Field::Gpus, Field::Id, Field::JobName, Field::Cpus,
    Field::Memory, Field::GpuMemory, Field::GpuType, Field::RecordedOn, Field::GpuUtil, Field::Slice, Field::Nodes,
    Field::Limit, Field::Priority, Field::Team, Field::User, Field::Partition, Field::Class, Field::Model,
    Field::Interactive, Field::TimedOut, Field::State, Field::Wait, Field::Eligible, Field::Qos,
];
pub(super) const MOST_NODES: u32 = 1_000_000;

pub(super) fn read(
    table: &Table,
    spec: &TraceSpec,
    log: &mut JobLog,
    tally: &mut Tally,
) -> Result<()> {
    let mut columns = Columns::find(table, spec, &FIELDS, "jobs")?;
    let is_by_name = spec.columns.is_empty();
    // Alibaba's pods give a count of GPUs, and the part of each that is used.
    let gpu_part = table
        .column("gpumilli")
        .filter(|_| is_by_name && table.has(&["numgpu"]));
    if gpu_part.is_some() {
        columns.set(Field::Gpus, table.column("numgpu"));
        columns.set(Field::Class, table.column("qos"));
    }
    let is_history = is_by_name && columns.get(Field::State).is_some();
    if let Some(cells) = columns
        .get(Field::GpuType)
        .filter(|cells| is_history && cells.name().is("gputype"))
    {
        columns.set(Field::RecordedOn, Some(cells));
        columns.set(Field::GpuType, None);
    }
    let times = Times::from_columns(table, &columns, spec, gpu_part.is_some(), tally)?;
    let size = Size::from_columns(&columns, spec, gpu_part)?;
    log.rows.reserve(table.rows());
    tally.each_row(table, spec, Some(&times.submit), |row, tally| {
        let mut job = details(&columns, row, spec, &mut log.labels)?;
        job.line = table.line(row);
        job.gpus = size.gpus(row)?;
        let state = columns.text(Field::State, row).unwrap_or("").to_lowercase();
        job.timed_out |= state.contains("timeout");
        let is_cancelled = ["cancel", "kill"]
            .iter()
            .any(|word| state.starts_with(word));
        let (at, status) = times.fill(&mut job, row, &state, tally)?;
        let identity = columns
            .text(Field::Id, row)
            .filter(|_| is_history)
            .map(identity);
        let row = JobRow {
            at,
            job,
            identity,
            is_open: status == JobStatus::Running,
        };
        match status {
            JobStatus::Ended | JobStatus::Running => log.rows.push(row),
            JobStatus::NeverStarted => log.unstarted.push(Unstarted {
                row,
                tasks: 1,
                is_cancelled,
                has_size: true,
            }),
            JobStatus::Unknown => tally.skip("with an unknown run time"),
        }
        Ok(())
    })
}

/// How a table gives a job's GPUs.
enum Size<'t> {
    Gpus(Cells<'t>),
    /// A job on one GPU may use only a part of it.
    SharedGpus {
        count: Cells<'t>,
        part: Cells<'t>,
    },
    Nodes {
        nodes: Cells<'t>,
        gpus_each: Gpus,
    },
}

impl<'t> Size<'t> {
    fn from_columns(
        columns: &Columns<'t>,
        spec: &TraceSpec,
        gpu_part: Option<Cells<'t>>,
    ) -> Result<Self> {
        if let Some(gpus_each) = spec.gpus_per_node {
            return Ok(Self::Nodes {
                nodes: columns.required(Field::Nodes)?,
                gpus_each,
            });
        }
        let count =
            columns
                .required(Field::Gpus)
                .map_err(|error| match columns.get(Field::Nodes) {
                    Some(_) => {
                        error.help("name it with `columns`, or set gpus_per_node for this trace")
                    }
                    None => error,
                })?;
        Ok(gpu_part.map_or(Self::Gpus(count), |part| Self::SharedGpus { count, part }))
    }

    fn gpus(&self, row: usize) -> Parsed<Gpus> {
        match self {
            Self::Gpus(count) => count.required(row, Cells::amount),
            Self::SharedGpus { count, part } => {
                let count: Gpus = count.required(row, Cells::amount)?;
                let part: Gpus = part.required(row, Cells::amount)?;
                Ok(if count == Gpus::ONE && part > Gpus::ZERO {
                    part
                } else {
                    count
                })
            }
            Self::Nodes { nodes, gpus_each } => {
                Ok(*gpus_each * nodes.required(row, |cells, row| cells.count(row, MOST_NODES))?)
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum JobStatus {
    Ended,
    Running,
    NeverStarted,
    Unknown,
}

struct Times<'t> {
    submit: Clock<'t>,
    start: Option<Clock<'t>>,
    end: Option<Clock<'t>>,
    eligible: Option<Clock<'t>>,
    duration: Option<Cells<'t>>,
    /// A pod that has no creation time is older than the trace, whose times count from its start.
    may_predate_trace: bool,
}

impl<'t> Times<'t> {
    fn from_columns(
        table: &'t Table,
        columns: &Columns<'t>,
        spec: &TraceSpec,
        is_seconds: bool,
        tally: &mut Tally,
    ) -> Result<Self> {
        let only_start = columns
            .get(Field::Start)
            .filter(|_| columns.get(Field::Submit).is_none());
        let cells = only_start.map_or_else(|| columns.required(Field::Submit), Ok)?;
        if only_start.is_some() {
            tally.note(
                "The log has no submit times, so jobs arrive when they started, which hides their \
                 peaks.",
            );
        }
        // A published conversion of Helios counts microseconds, and its other times name their
        // unit.
        let is_micros = spec.columns.is_empty()
            && table.has(&["submittime", "numchips", "durations", "walltimelimits"]);
        let is_seconds = is_seconds || cells.name().key() == "submit" || !spec.columns.is_empty();
        let submit = if is_micros {
            Clock::in_unit(cells, Time::MICROSECOND)
        } else {
            Clock::new(cells, is_seconds.then_some(Time::SECOND))
        };
        let submit = submit.map_err(|bad| bad.placed(table.document))?;
        tally.set_clock(&submit, table)?;
        let beside = |field| columns.clock_beside(field, &submit);
        let start = beside(Field::Start)?.filter(|_| only_start.is_none());
        let end = beside(Field::End)?;
        let duration = if end.is_some() {
            columns.get(Field::Duration)
        } else {
            Some(columns.required(Field::Duration)?)
        };
        if duration.is_none()
            && columns
                .get(Field::Start)
                .or(columns.get(Field::Wait))
                .is_none()
        {
            tally.note("The log has no start times, so each job's duration includes its wait.");
        }
        if let Some(cells) = duration.filter(|cells| may_be_hours_or_days(*cells, table)) {
            let message = format!(
                "`{}` is read as seconds, which makes nearly every job very short",
                cells.name().text()
            );
            let remedy = "set duration_unit for this trace: \"s\", \"h\", or \"d\" for a spreadsheet's times";
            tally.warn(WarningKind::AssumedUnit, message, remedy);
        }
        let mut times = Self {
            eligible: beside(Field::Eligible)?,
            may_predate_trace: !submit.is_dated && cells.name().is("creationtime"),
            submit,
            start,
            end,
            duration,
        };
        times.check_duration_unit(table, tally);
        Ok(times)
    }

    /// Durations that are mostly a small part of the time from start to end count something longer
    /// than seconds.
    fn check_duration_unit(&mut self, table: &Table, tally: &mut Tally) {
        let (Some(start), Some(end), Some(cells)) = (&self.start, &self.end, self.duration) else {
            return;
        };
        let ratio = |row| {
            let run = end.moment(row).ok()??.since(start.moment(row).ok()??);
            let duration = cells.duration(row).ok()??;
            (is_exact(run) && duration > Time::ZERO).then(|| run.secs() / duration.secs())
        };
        let ratios: Vec<f64> = (0..table.rows().min(1_000)).filter_map(ratio).collect();
        if ratios.iter().filter(|ratio| **ratio > 30.0).count() * 2 > ratios.len() {
            let message = format!(
                "`{}` is far less than the time from each job's start to its end, which is used instead",
                cells.name().text()
            );
            tally.warn(
                WarningKind::AssumedUnit,
                message,
                "set duration_unit for this trace",
            );
            self.duration = None;
        }
    }

    /// A run cannot be longer than from its start to its end. A column that says so counts the wait
    /// too, or is in another unit.
    fn at_most(&self, duration: Time, run: Time, wait: Time, tally: &mut Tally) -> Time {
        let excess = duration - run;
        // Local times that are read as UTC lose an hour each autumn.
        let is_clock_change = (Time::HOUR - Time::MINUTE..=Time::HOUR + Time::MINUTE)
            .contains(&excess)
            && excess != wait;
        if excess <= Time::MINUTE || !is_exact(run) || is_clock_change {
            return duration;
        }
        let name = self.duration.map_or("", |cells| cells.name().text());
        tally.warn(
            WarningKind::AssumedUnit,
            format!("`{name}` is longer than the time from a job's start to its end, which is used instead"),
            "the column may include the wait; if its numbers are not seconds, set duration_unit",
        );
        run
    }

    /// Sets the job's duration and waits, and gives its arrival. `state` is in lower case.
    fn fill(
        &self,
        job: &mut Job,
        row: usize,
        state: &str,
        tally: &mut Tally,
    ) -> Parsed<(Moment, JobStatus)> {
        let duration = self
            .duration
            .map_or(Ok(None), |cells| cells.duration(row))?;
        let clocks = [
            Some(&self.submit),
            self.eligible.as_ref(),
            self.start.as_ref(),
            self.end.as_ref(),
        ];
        let [submit, eligible, mut start, end] = read_milestones(clocks, row, duration)?;
        let at = match submit {
            Some(at) => at,
            None if self.may_predate_trace => {
                tally.note("Pods without a creation time are older than the trace, and count from its start.");
                start = start.or(Some(Moment(0)));
                Moment(0)
            }
            None => {
                tally.note("Jobs without a submit time arrive when they started.");
                start.ok_or_else(|| self.submit.cells.missing(row))?
            }
        };
        let is_waiting = ["pending", "queued", "waiting"].contains(&state);
        let gave_up = state.starts_with("cancel") && duration.is_none() && end.is_none();
        let shows_no_run = start.is_none() && duration.is_none_or(|time| time == Time::ZERO);
        if shows_no_run && (self.start.is_some() || is_waiting || gave_up) {
            return Ok((at, JobStatus::NeverStarted));
        }
        job.recorded_wait = job.recorded_wait.or(start.map(|start| start.since(at)));
        job.eligible_after = eligible
            .zip(job.recorded_wait)
            .map(|(eligible, wait)| eligible.since(at).min(wait));
        let wait = job.recorded_wait.unwrap_or_default();
        let run = start.zip(end).map(|(start, end)| end.since(start));
        let start = at.after(wait);
        job.duration = match (duration, end, &self.end, self.duration) {
            (Some(duration), ..) => {
                run.map_or(duration, |run| self.at_most(duration, run, wait, tally))
            }
            (None, Some(end), Some(clock), _)
                if end < start || end.since(start) > Time::LONGEST =>
            {
                return Err(clock.cells.bad(
                    row,
                    "is not a time after the job's start",
                    "mend the row",
                ));
            }
            (None, Some(end), ..) => end.since(start),
            (None, None, Some(_), _) if state.is_empty() || state == "running" => {
                return Ok((at, JobStatus::Running));
            }
            (None, None, _, Some(cells)) if state.is_empty() => return Err(cells.missing(row)),
            _ => return Ok((at, JobStatus::Unknown)),
        };
        Ok((at, JobStatus::Ended))
    }
}

/// Whole days may come from dates without a time of day.
fn is_exact(run: Time) -> bool {
    !run.nanos().is_multiple_of(Time::DAY.nanos())
}

fn may_be_hours_or_days(durations: Cells, table: &Table) -> bool {
    let has_unit =
        table.conventions.duration_unit.is_some() || durations.name().time_unit().is_some();
    let numbers = || (0..table.rows().min(1_000)).filter_map(|row| durations.number(row).ok()?);
    !has_unit
        && numbers().any(|number| number.fract() > 0.0)
        && numbers().filter(|number| *number > 48.0).count() * 10 < numbers().count()
}

/// The optional fields.
fn details(columns: &Columns, row: usize, spec: &TraceSpec, labels: &mut Labels) -> Parsed<Job> {
    let mut label = |field| columns.text(field, row).map(|text| labels.intern(text));
    Ok(Job {
        cpus: columns
            .optional(Field::Cpus, row, Cells::amount)?
            .unwrap_or_default(),
        memory: columns
            .optional(Field::Memory, row, Cells::size)?
            .unwrap_or_default(),
        gpu_memory: columns
            .optional(Field::GpuMemory, row, Cells::size)?
            .filter(|size| size.0 > 0),
        gpu_type: label(Field::GpuType),
        recorded_on: label(Field::RecordedOn),
        gpu_util: columns.optional(Field::GpuUtil, row, Cells::share)?,
        slice: label(Field::Slice),
        nodes: columns
            .optional(Field::Nodes, row, |cells, row| cells.count(row, MOST_NODES))?
            .filter(|nodes| *nodes > 0),
        limit: columns.optional(Field::Limit, row, |cells, row| {
            limit(cells, row, Cells::duration)
        })?,
        priority: columns.optional(Field::Priority, row, priority)?,
        team: label(Field::Team),
        user: label(Field::User),
        partition: label(Field::Partition),
        qos: label(Field::Qos),
        class: label(Field::Class),
        model: label(Field::Model),
        name: label(Field::JobName),
        id: spec.telemetry.as_ref().and_then(|_| label(Field::Id)),
        interactive: columns
            .optional(Field::Interactive, row, Cells::flag)?
            .unwrap_or(false),
        timed_out: columns
            .optional(Field::TimedOut, row, Cells::flag)?
            .unwrap_or(false),
        recorded_wait: columns.optional(Field::Wait, row, Cells::duration)?,
        ..Job::default()
    })
}

pub(super) fn limit<'t>(
    cells: &Cells<'t>,
    row: usize,
    read: impl Fn(&Cells<'t>, usize) -> Parsed<Option<Time>>,
) -> Parsed<Option<Time>> {
    let text = cells.text(row);
    let is_none = ["unlimited", "partition", "invalid", "infinite"]
        .iter()
        .any(|word| {
            text.get(..word.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(word))
        });
    Ok(if is_none {
        None
    } else {
        read(cells, row)?.filter(|limit| *limit > Time::ZERO)
    })
}

pub(super) fn priority(cells: &Cells, row: usize) -> Parsed<Option<i32>> {
    match cells.text(row).to_lowercase().as_str() {
        "low" => Ok(Some(-1)),
        "normal" | "medium" => Ok(Some(0)),
        "high" => Ok(Some(1)),
        _ => match cells.number(row)? {
            Some(number) if number.fract() != 0.0 => {
                Err(cells.bad(row, "is not a priority", "write a whole number"))
            }
            number => Ok(number.map(|number| number as i32)),
        },
    }
}
