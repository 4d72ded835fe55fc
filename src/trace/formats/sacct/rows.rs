//! A table with sacct's column names, as jobs.

use super::resources::{self, Resources};
use crate::diagnostic::{Error, Result, WarningKind};
use crate::table::{Cells, Clock, Parsed, Table, clock_time};
use crate::trace::formats::jobs::{self, MOST_NODES};
use crate::trace::log::{JobLog, JobRow, Unstarted, identity};
use crate::trace::spec::TraceSpec;
use crate::trace::tally::Tally;
use crate::trace::workload::{Job, Labels};
use crate::units::{Cpus, Gpus, Time};

const EXPORT: &str = "export with: TZ=UTC sacct --allusers --parsable2 --allocations --duplicates --starttime=now-90days \
    --format=JobID,User,Account,Partition,Submit,Eligible,Start,End,Elapsed,Timelimit,State,ReqTRES,AllocTRES,JobName";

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
    priority: "priority",
    name: "jobname",
}

fn value<'t>(cells: Option<Cells<'t>>, row: usize) -> Option<&'t str> {
    cells?.value(row)
}

pub(super) fn read(table: &Table, spec: &TraceSpec, log: &mut JobLog, tally: &mut Tally) -> Result<()> {
    let columns = Columns::from_table(table);
    let lacks =
        |what: &str| Error::new(format!("the sacct export has no {what}")).at(table.header_place()).help(EXPORT);
    let placed = |bad: crate::table::BadCell| bad.placed(table.document);
    let submit =
        Clock::new(columns.submit.or(columns.start).ok_or_else(|| lacks("`Submit` column"))?, None).map_err(placed)?;
    let [eligible, start, end] =
        [columns.eligible, columns.start, columns.end].map(|cells| cells.map(|cells| submit.beside(cells)).transpose());
    let (eligible, start, end) = (eligible.map_err(placed)?, start.map_err(placed)?, end.map_err(placed)?);
    if columns.elapsed.is_none() && (start.is_none() || end.is_none()) {
        return Err(lacks("`Elapsed` column"));
    }
    if columns.allocated.or(columns.requested).or(columns.gres).or(columns.requested_gres).is_none()
        && spec.gpus_per_node.is_none()
    {
        return Err(lacks("`AllocTRES` column, which counts the GPUs"));
    }
    if columns.submit.is_none() {
        tally.note("The log has no submit times, so jobs arrive when they started, which hides their peaks.");
    }
    tally.set_clock(&submit, table)?;
    tally.each_row(table, spec, |row, tally| {
        let id = value(columns.id, row).unwrap_or("");
        if id.contains('.') {
            tally.skip("job steps");
            return Ok(());
        }
        if columns.submit.is_none() && submit.moment(row)?.is_none() {
            tally.skip("never started");
            return Ok(());
        }
        let moment = |clock: &Option<Clock>| clock.as_ref().map_or(Ok(None), |clock| clock.moment(row));
        let (at, started, ended) = (submit.required(row)?, moment(&start)?, moment(&end)?);
        let state = value(columns.state, row).unwrap_or("").to_ascii_uppercase();
        let (mut job, has_size) = columns.job(row, spec, &mut log.labels, tally)?;
        (job.line, job.timed_out) = (table.line(row), state.starts_with("TIMEOUT"));
        // Elapsed leaves out time spent suspended, which End less Start does not.
        let duration = columns
            .elapsed
            .map_or(Ok(None), |cells| duration(&cells, row))?
            .or(started.zip(ended).map(|(start, end)| end.since(start)));
        // Older versions give a job that was cancelled while pending a start, but no time and no allocation.
        let is_cancelled = state.starts_with("CANCEL");
        let held_nothing =
            duration == Some(Time::ZERO) && (is_cancelled || start.is_none() && state.starts_with("PEND"));
        // A cut-off id may be that of several tasks.
        let identity = (!id.is_empty() && !id.ends_with('+')).then(|| identity((value(columns.cluster, row), id)));
        if held_nothing || start.is_some() && started.is_none() {
            let row = JobRow { at, job, identity, is_open: false };
            log.unstarted.push(Unstarted { row, tasks: tasks(id), is_cancelled, has_size });
            return Ok(());
        }
        job.duration = duration.unwrap_or_default().min(Time::LONGEST);
        job.recorded_wait = started.filter(|_| columns.submit.is_some()).map(|start| start.since(at));
        job.eligible_after =
            moment(&eligible)?.zip(job.recorded_wait).map(|(eligible, wait)| eligible.since(at).min(wait));
        log.rows.push(JobRow { at, job, identity, is_open: duration.is_none() });
        Ok(())
    })
}

impl<'t> Columns<'t> {
    /// All but its times, and whether the log says what it asked for.
    fn job(&self, row: usize, spec: &TraceSpec, labels: &mut Labels, tally: &mut Tally) -> Parsed<(Job, bool)> {
        let given = |cells: &Cells| cells.value(row).is_some();
        let tres = self.allocated.filter(given).or(self.requested.filter(given));
        let gres = self.gres.filter(given).or(self.requested_gres.filter(given));
        if let Some(cut) = tres.or(gres).filter(|cells| cells.text(row).ends_with('+')) {
            return Err(cut.ambiguous(row, "is cut short", EXPORT));
        }
        let parsed = |cells: Cells<'t>| {
            Resources::from_tres(cells.text(row))
                .ok_or_else(|| cells.bad(row, "is not a list of resources", "write one such as cpu=8,gres/gpu=2"))
        };
        let mut held = tres.map(parsed).transpose()?.unwrap_or_default();
        let nodes =
            held.nodes.or_else(|| Some(resources::count(value(self.nodes, row)?)? as u32)).unwrap_or(1).min(MOST_NODES);
        let cpus = held.cpus.or_else(|| resources::count(value(self.cpus, row)?)).unwrap_or(0.0);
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
        if held.has_shards && held.gpus == 0.0 {
            let message = "jobs that hold GPU shards or MPS shares count as using no GPU";
            tally.warn(WarningKind::UnknownRows, message, "give them as a table, with a fraction in `gpus`");
        }
        let asked_memory = || {
            let text = value(self.memory, row)?;
            let times = if text.ends_with('c') {
                cpus
            } else if text.ends_with('n') {
                nodes.into()
            } else {
                1.0
            };
            // Some versions leak a flag into the number, which makes it petabytes.
            resources::memory(text.trim_end_matches(['c', 'n', '?']))
                .filter(|size| size.gib() < 1e6)
                .map(|size| size.scaled(times))
        };
        let mut label = |text: Option<&str>| text.map(|text| labels.intern(text));
        let (name, partition) = (value(self.name, row), value(self.partition, row));
        let job = Job {
            gpus: spec
                .gpus_per_node
                .map_or(Gpus::try_from(held.gpus.min(1e8)).unwrap_or_default(), |each| each * nodes),
            cpus: Cpus::try_from(cpus).unwrap_or_default(),
            memory: held.memory.or_else(asked_memory).unwrap_or_default(),
            recorded_on: label(held.model),
            slice: label(held.slice),
            nodes: Some(nodes).filter(|nodes| *nodes > 1),
            limit: self.limit.map_or(Ok(None), |cells| jobs::limit(&cells, row, duration))?,
            priority: self.priority.map_or(Ok(None), |cells| jobs::priority(&cells, row))?,
            team: label(value(self.account, row)),
            user: label(value(self.user, row)),
            partition: label(partition),
            name: label(name),
            id: label(value(self.raw_id.or(self.id), row).filter(|_| spec.telemetry.is_some())),
            interactive: name.is_some_and(is_interactive) || partition.is_some_and(|name| name.contains("interactive")),
            ..Job::default()
        };
        Ok((job, tres.or(gres).is_some()))
    }
}

/// The names that salloc, `srun --pty` and Open OnDemand give.
fn is_interactive(name: &str) -> bool {
    ["bash", "sh", "zsh", "tcsh", "interactive", "salloc"].contains(&name)
        || name.contains("jupyter")
        || name.starts_with("sys/dashboard")
}

fn duration(cells: &Cells, row: usize) -> Parsed<Option<Time>> {
    let Some(text) = cells.value(row).filter(|text| *text != "INVALID") else { return Ok(None) };
    let unit = if cells.name().key() == "timelimitraw" { 60 } else { 1 };
    match clock_time(text, Time::SECOND) {
        Some(time) => Ok(Some(time)),
        None => Ok(cells.duration(row)?.map(|time| time * unit)),
    }
}

/// How many tasks an id such as `7_[1-9:2,20%5]` stands for.
fn tasks(id: &str) -> u32 {
    let Some((_, list)) = id.split_once('[') else { return 1 };
    let in_range = |range: &str| {
        let (range, step) = range.split_once(':').unwrap_or((range, "1"));
        let (first, last) = range.split_once('-')?;
        last.parse::<u32>().ok()?.checked_sub(first.parse().ok()?)?.checked_div(step.parse().ok()?)?.checked_add(1)
    };
    let ranges = list.split(['%', ']']).next().unwrap_or("").split(',');
    ranges.map(|range| in_range(range).unwrap_or(1)).fold(0, u32::saturating_add)
}
