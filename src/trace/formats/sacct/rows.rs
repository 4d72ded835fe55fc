//! A table with sacct's column names, as jobs.

use super::resources::{self, Resources};
use crate::diagnostic::{Error, Result, WarningKind};
use crate::table::{BadCell, Cells, Clock, Parsed, Table, clock_time, read_milestones};
use crate::trace::formats::jobs::{self, MOST_NODES};
use crate::trace::log::{JobLog, JobRow, Unstarted, identity};
use crate::trace::spec::TraceSpec;
use crate::trace::tally::Tally;
use crate::trace::workload::{Job, Labels};
use crate::units::{Bytes, Cpus, Gpus, Time};

const EXPORT: &str = "export with: TZ=UTC sacct --allusers --parsable2 --allocations --duplicates --starttime=now-90days \
    --format=JobID,User,Account,Partition,QOS,Submit,Eligible,Start,End,Elapsed,Timelimit,State,ReqTRES,AllocTRES,JobName";

macro_rules! columns {
    ($($column:ident: $($key:literal)+,)*) => {
        pub(super) struct Columns<'t> { $($column: Option<Cells<'t>>,)* }

        impl<'t> Columns<'t> {
            pub const KEYS: &'static [&'static str] = &[$($($key,)+)*];

            fn from_table(table: &'t Table) -> Self {
                Self { $($column: [$($key),+].into_iter().find_map(|key| table.column(key)),)* }
            }
        }
    };
}

columns! {
    id: "jobid" "jobidraw",
    raw_id: "jobidraw",
    cluster: "cluster",
    submit: "submit",
    eligible: "eligible",
    start: "start",
    end: "end",
    elapsed: "elapsedraw" "elapsed",
    limit: "timelimit" "timelimitraw",
    state: "state",
    allocated: "alloctres",
    requested: "reqtres",
    gres: "allocgres",
    requested_gres: "reqgres",
    cpus: "alloccpus" "ncpus" "reqcpus",
    nodes: "allocnodes" "nnodes" "reqnodes",
    memory: "reqmem",
    account: "account",
    user: "user",
    partition: "partition",
    qos: "qos",
    priority: "priority",
    name: "jobname",
}

fn value<'t>(cells: Option<Cells<'t>>, row: usize) -> Option<&'t str> {
    cells?.value(row)
}

pub(super) fn read(
    table: &Table,
    spec: &TraceSpec,
    log: &mut JobLog,
    tally: &mut Tally,
) -> Result<()> {
    let columns = Columns::from_table(table);
    let clocks = Clocks::from_columns(table, &columns)?;
    if columns.elapsed.is_none() && (clocks.start.is_none() || clocks.end.is_none()) {
        return Err(lacks(table, "`Elapsed` column"));
    }
    let resources = columns
        .allocated
        .or(columns.requested)
        .or(columns.gres)
        .or(columns.requested_gres);
    if resources.is_none() && spec.gpus_per_node.is_none() {
        return Err(lacks(table, "`AllocTRES` column, which counts the GPUs"));
    }
    if columns.submit.is_none() {
        tally.note("The log has no submit times, so jobs arrive when they started, which hides their peaks.");
    }
    tally.set_clock(&clocks.submit, table)?;
    let reader = RowReader {
        table,
        has_decimal_ids: has_decimal_ids(table, &columns),
        columns,
        clocks,
        spec,
    };
    let clock = Some(&reader.clocks.submit);
    tally.each_row(table, spec, clock, |row, tally| reader.add(row, log, tally))
}

fn lacks(table: &Table, what: &str) -> Error {
    Error::new(format!("the sacct export has no {what}"))
        .at(table.header_place())
        .help(EXPORT)
}

struct Clocks<'t> {
    /// The start, where the export has no submit times.
    submit: Clock<'t>,
    eligible: Option<Clock<'t>>,
    start: Option<Clock<'t>>,
    end: Option<Clock<'t>>,
}

impl<'t> Clocks<'t> {
    fn from_columns(table: &Table, columns: &Columns<'t>) -> Result<Self> {
        let placed = |bad: BadCell| bad.placed(table.document);
        let arrivals = columns
            .submit
            .or(columns.start)
            .ok_or_else(|| lacks(table, "`Submit` column"))?;
        let submit = Clock::new(arrivals, None).map_err(placed)?;
        let beside = |cells: Option<Cells<'t>>| {
            cells
                .map(|cells| submit.beside(cells))
                .transpose()
                .map_err(placed)
        };
        Ok(Self {
            eligible: beside(columns.eligible)?,
            start: beside(columns.start)?,
            end: beside(columns.end)?,
            submit,
        })
    }
}

struct RowReader<'t> {
    table: &'t Table<'t>,
    columns: Columns<'t>,
    clocks: Clocks<'t>,
    spec: &'t TraceSpec,
    has_decimal_ids: bool,
}

/// A spreadsheet writes job 100 as `100.0`, which is also how sacct names that job's first step.
fn has_decimal_ids(table: &Table, columns: &Columns) -> bool {
    let ids = (0..table.rows()).filter_map(|row| value(columns.id, row));
    ids.clone().all(|id| id.parse::<u64>().is_err())
        && ids
            .filter(|id| id.contains('.'))
            .all(|id| id.parse::<f64>().is_ok())
}

impl RowReader<'_> {
    fn add(&self, row: usize, log: &mut JobLog, tally: &mut Tally) -> Parsed<()> {
        let Self {
            columns, clocks, ..
        } = self;
        let id = value(columns.id, row).unwrap_or("");
        // Steps have no user or partition.
        let owner = columns.user.or(columns.partition);
        let may_be_job =
            self.has_decimal_ids && owner.is_none_or(|cells| cells.value(row).is_some());
        let id = id.strip_suffix(".0").filter(|_| may_be_job).unwrap_or(id);
        if id.contains('.') {
            tally.skip("job steps");
            return Ok(());
        }
        if columns.submit.is_none() && clocks.submit.moment(row)?.is_none() {
            tally.skip("never started");
            return Ok(());
        }
        // Elapsed leaves out time spent suspended, which End less Start does not.
        let elapsed = columns
            .elapsed
            .map_or(Ok(None), |cells| duration(&cells, row))?;
        let all = [
            Some(&clocks.submit),
            clocks.eligible.as_ref(),
            clocks.start.as_ref(),
            clocks.end.as_ref(),
        ];
        let [at, eligible, started, ended] = read_milestones(all, row, elapsed)?;
        let at = at.ok_or_else(|| clocks.submit.cells.missing(row))?;
        let state = value(columns.state, row).unwrap_or("").to_ascii_uppercase();
        let (mut job, has_size) = columns.job(row, self.spec, &mut log.labels, tally)?;
        job.line = self.table.line(row);
        job.timed_out = state.starts_with("TIMEOUT");
        let duration = elapsed.or(started.zip(ended).map(|(start, end)| end.since(start)));
        // Older versions give a job that was cancelled while pending a start, but no time and no
        // allocation.
        let is_cancelled = state.starts_with("CANCEL");
        let is_pending = clocks.start.is_none() && state.starts_with("PEND");
        let held_nothing = duration == Some(Time::ZERO) && (is_cancelled || is_pending);
        // A cut-off id may be that of several tasks.
        let identity = (!id.is_empty() && !id.ends_with('+'))
            .then(|| identity((value(columns.cluster, row), id)));
        if held_nothing || clocks.start.is_some() && started.is_none() {
            let row = JobRow {
                at,
                job,
                identity,
                is_open: false,
            };
            log.unstarted.push(Unstarted {
                row,
                tasks: tasks(id),
                is_cancelled,
                has_size,
            });
            return Ok(());
        }
        job.duration = duration.unwrap_or_default().min(Time::LONGEST);
        job.recorded_wait = started
            .filter(|_| columns.submit.is_some())
            .map(|start| start.since(at));
        job.eligible_after = eligible
            .zip(job.recorded_wait)
            .map(|(eligible, wait)| eligible.since(at).min(wait));
        log.rows.push(JobRow {
            at,
            job,
            identity,
            is_open: duration.is_none(),
        });
        Ok(())
    }
}

/// What a job held, or else what it asked for.
struct Allocation<'t> {
    held: Resources<'t>,
    nodes: u32,
    cpus: f64,
    /// Whether the row has a list of resources.
    is_stated: bool,
}

impl<'t> Columns<'t> {
    /// All but its times, and whether the log says what it asked for.
    fn job(
        &self,
        row: usize,
        spec: &TraceSpec,
        labels: &mut Labels,
        tally: &mut Tally,
    ) -> Parsed<(Job, bool)> {
        let Allocation {
            held,
            nodes,
            cpus,
            is_stated,
        } = self.allocation(row)?;
        if held.has_shards && held.gpus == 0.0 {
            let message = "jobs that hold GPU shards or MPS shares count as using no GPU";
            tally.warn(
                WarningKind::UnknownRows,
                message,
                "give them as a table, with a fraction in `gpus`",
            );
        }

        if let Some(name) = held
            .unread
            .filter(|_| held.gpus == 0.0 && spec.gpus_per_node.is_none())
        {
            tally.warn_of_unread(name);
        }

        let mut label = |text: Option<&str>| text.map(|text| labels.intern(text));
        let name = value(self.name, row);
        let partition = value(self.partition, row);
        let job = Job {
            gpus: spec.gpus_per_node.map_or(
                Gpus::try_from(held.gpus.min(1e8)).unwrap_or_default(),
                |each| each * nodes,
            ),
            cpus: Cpus::try_from(cpus).unwrap_or_default(),
            memory: held
                .memory
                .or_else(|| self.requested_memory(row, cpus, nodes))
                .unwrap_or_default(),
            recorded_on: label(held.model),
            slice: label(held.slice),
            nodes: Some(nodes).filter(|nodes| *nodes > 1),
            limit: self
                .limit
                .map_or(Ok(None), |cells| jobs::limit(&cells, row, duration))?,
            priority: self
                .priority
                .map_or(Ok(None), |cells| jobs::priority(&cells, row))?,
            team: label(value(self.account, row)),
            user: label(value(self.user, row)),
            partition: label(partition),
            qos: label(value(self.qos, row)),
            name: label(name),
            id: label(value(self.raw_id.or(self.id), row).filter(|_| spec.telemetry.is_some())),
            interactive: name.is_some_and(is_interactive)
                || partition.is_some_and(|name| name.contains("interactive")),
            ..Job::default()
        };
        Ok((job, is_stated))
    }

    fn allocation(&self, row: usize) -> Parsed<Allocation<'t>> {
        let given = |cells: &Cells| cells.value(row).is_some();
        let tres = self
            .allocated
            .filter(given)
            .or(self.requested.filter(given));
        let gres = self
            .gres
            .filter(given)
            .or(self.requested_gres.filter(given));
        if let Some(cut) = tres.or(gres).filter(|cells| cells.text(row).ends_with('+')) {
            return Err(cut.ambiguous(row, "is cut short", EXPORT));
        }
        let parsed = |cells: Cells<'t>| {
            Resources::from_tres(cells.text(row)).ok_or_else(|| {
                cells.bad(
                    row,
                    "is not a list of resources",
                    "write one such as cpu=8,gres/gpu=2",
                )
            })
        };
        let mut held = tres.map(parsed).transpose()?.unwrap_or_default();
        let nodes = held
            .nodes
            .or_else(|| Some(resources::count(value(self.nodes, row)?)? as u32))
            .unwrap_or(1)
            .min(MOST_NODES);
        let cpus = held
            .cpus
            .or_else(|| resources::count(value(self.cpus, row)?))
            .unwrap_or(0.0);
        if let Some(cells) = gres.filter(|_| held.gpus == 0.0) {
            let old = Resources::from_gres(cells.text(row));
            // What was asked for is for each node, and what was allocated is the total.
            let is_each = cells.name().is("reqgres") && !cells.text(row).starts_with("PER_JOB");
            held = Resources {
                gpus: old.gpus * if is_each { nodes.into() } else { 1.0 },
                model: old.model,
                slice: old.slice,
                ..held
            };
        }
        Ok(Allocation {
            held,
            nodes,
            cpus,
            is_stated: tres.or(gres).is_some(),
        })
    }

    /// `ReqMem` is for each CPU if it ends in `c`, and for each node if it ends in `n`.
    fn requested_memory(&self, row: usize, cpus: f64, nodes: u32) -> Option<Bytes> {
        let text = value(self.memory, row)?;
        let times = match text.chars().last() {
            Some('c') => cpus,
            Some('n') => nodes.into(),
            _ => 1.0,
        };
        let size = resources::memory(text.trim_end_matches(['c', 'n', '?']))?;
        // Some versions leak a flag into the number, which makes it petabytes.
        (size.gib() < 1e6).then(|| size.scaled(times))
    }
}

/// The names that salloc, `srun --pty` and Open OnDemand give.
fn is_interactive(name: &str) -> bool {
    ["bash", "sh", "zsh", "tcsh", "interactive", "salloc"].contains(&name)
        || name.contains("jupyter")
        || name.starts_with("sys/dashboard")
}

fn duration(cells: &Cells, row: usize) -> Parsed<Option<Time>> {
    let Some(text) = cells.value(row).filter(|text| *text != "INVALID") else {
        return Ok(None);
    };
    let unit = if cells.name().key() == "timelimitraw" {
        60
    } else {
        1
    };
    match clock_time(text, Time::SECOND) {
        Some(time) => Ok(Some(time)),
        None => Ok(cells.duration(row)?.map(|time| time * unit)),
    }
}

/// How many tasks an id such as `7_[1-9:2,20%5]` stands for.
fn tasks(id: &str) -> u32 {
    let Some((_, list)) = id.split_once('[') else {
        return 1;
    };
    let in_range = |range: &str| {
        let (range, step) = range.split_once(':').unwrap_or((range, "1"));
        let (first, last) = range.split_once('-')?;
        let span = last.parse::<u32>().ok()?.checked_sub(first.parse().ok()?)?;
        span.checked_div(step.parse().ok()?)?.checked_add(1)
    };
    let ranges = list.split(['%', ']']).next().unwrap_or("").split(',');
    ranges
        .map(|range| in_range(range).unwrap_or(1))
        .fold(0, u32::saturating_add)
}
