//! A log of jobs: those that ran, each attempt once, and those that never did.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use rand::seq::IndexedRandom;
use rustc_hash::{FxHashMap, FxHashSet};

use super::hidden::HiddenDemand;
use super::window::{self, LogKind};
use crate::diagnostic::{Error, Result, WarningKind};
use crate::random::stream;
use crate::table::Moment;
use crate::trace::coverage::Origin;
use crate::trace::spec::{ReadContext, TraceSpec};
use crate::trace::tally::Tally;
use crate::trace::workload::{Job, JobTrace, Labels, MOST_JOBS};
use crate::units::{Gpus, Time};

/// A long weekend is not a gap.
const KIND: LogKind = LogKind {
    items: "jobs",
    quiet: Time::from_secs(4 * 86_400),
};

#[derive(Default)]
pub(in crate::trace) struct JobLog {
    pub rows: Vec<JobRow>,
    pub unstarted: Vec<Unstarted>,
    pub labels: Labels,
}

#[derive(Clone, Copy)]
pub(in crate::trace) struct JobRow {
    pub at: Moment,
    pub job: Job,
    /// Tells one job from another where rows may be repeated.
    pub identity: Option<u64>,
    /// It has no end or duration, and so lasts until the last moment that the log knows of.
    pub is_open: bool,
}

pub(in crate::trace) struct Unstarted {
    pub row: JobRow,
    /// A pending array is one row.
    pub tasks: u32,
    pub is_cancelled: bool,
    /// Whether the log says what it asked for.
    pub has_size: bool,
}

pub(in crate::trace) fn identity(name: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(name)
}

impl JobRow {
    fn since(self, zero: Moment) -> Job {
        Job {
            submit: self.at.since(zero),
            ..self.job
        }
    }

    fn start(&self) -> Moment {
        self.at.after(self.job.recorded_wait.unwrap_or_default())
    }
}

impl JobLog {
    pub fn finish(
        mut self,
        spec: &TraceSpec,
        context: &ReadContext,
        tally: &mut Tally,
    ) -> Result<(JobTrace, HiddenDemand)> {
        self.close_open_jobs(tally);
        self.drop_repeats(tally);
        if !self.rows.is_sorted_by_key(|row| row.at) {
            // Rows are large, so it is quicker to move each once.
            self.rows.sort_by_cached_key(|row| row.at);
        }
        if !spec.replay_unmet || self.rows.is_empty() {
            tally.skip_many("never started", self.unstarted.len());
        }
        let window = window::cut(
            &self.rows,
            |row| row.at,
            &KIND,
            spec,
            context.timezone,
            tally,
        )?;
        let mut rows = self.rows;
        rows.truncate(window.rows.end);
        rows.drain(..window.rows.start);
        if spec.only_gpu_jobs == Some(true) {
            keep_gpu_jobs(&mut rows, tally)?;
        }
        let is_wanted = |job: &Unstarted| {
            spec.only_gpu_jobs != Some(true) || !job.has_size || job.row.job.gpus > Gpus::ZERO
        };
        let mut zero = rows[0].at;
        let mut jobs: Vec<Job> = rows.into_iter().map(|row| row.since(zero)).collect();
        let all_unstarted = self.unstarted.len();
        self.unstarted.retain(|job| {
            is_wanted(job)
                && window.moments.contains(&job.row.at)
                && window.zero.since(job.row.at) < Time::YEAR
        });
        give_sizes(&mut self.unstarted, &jobs, context.seed);
        let hidden =
            summed(&self.unstarted, spec.replay_unmet).with_jobs(&jobs, &self.labels, tally);
        if spec.replay_unmet {
            if hidden.unmet > MOST_JOBS as u64 {
                let help = "remove it, or leave the pending arrays out with `where`";
                return Err(Error::new("over 20,000,000 jobs never started")
                    .help(help)
                    .under("replay_unmet"));
            }
            tally.skip_many("never started", all_unstarted - self.unstarted.len());
            zero = add_unstarted(&mut jobs, &self.unstarted, zero);
        }
        if jobs.iter().all(|job| job.gpus == Gpus::ZERO) {
            let remedy =
                "if they had GPUs that the log does not count, set gpus_per_node for this trace";
            tally.warn(
                WarningKind::NoGpus,
                "none of the jobs asks for a GPU",
                remedy,
            );
        }
        tally.origin = Some(Origin {
            zero,
            log: window.log,
        });
        let start = window.start.map(|_| zero.timestamp());
        Ok((
            JobTrace {
                jobs,
                labels: self.labels,
                start,
                ..JobTrace::default()
            },
            hidden,
        ))
    }

    fn close_open_jobs(&mut self, tally: &mut Tally) {
        let ends = self
            .rows
            .iter()
            .map(|row| row.start().after(row.job.duration));
        let Some(last) = ends
            .chain(self.unstarted.iter().map(|job| job.row.at))
            .max()
        else {
            return;
        };
        for row in self.rows.iter_mut().filter(|row| row.is_open) {
            row.job.duration = last.since(row.start()).min(Time::LONGEST);
            tally.note(
                "Jobs that were still running count until the last time that the log mentions.",
            );
        }
    }

    /// Of a job that overlapping exports show twice, the later state is kept: it has run for
    /// longer.
    fn drop_repeats(&mut self, tally: &mut Tally) {
        let before = self.rows.len() + self.unstarted.len();
        let mut places = FxHashMap::default();
        let mut kept = 0;
        for index in 0..self.rows.len() {
            let row = &self.rows[index];
            let place = row.identity.map_or(kept, |id| {
                *places.entry((id, row.at, row.start())).or_insert(kept)
            });
            let earlier = &self.rows[place];
            let is_new = place == kept;
            let is_later_state =
                earlier.is_open || !row.is_open && row.job.duration > earlier.job.duration;
            if place != index && (is_new || is_later_state) {
                self.rows[place] = *row;
            }
            kept += usize::from(is_new);
        }
        self.rows.truncate(kept);
        let mut seen: FxHashSet<_> = places.into_keys().map(|(id, at, _)| (id, at)).collect();
        self.unstarted.reverse();
        self.unstarted.retain(|job| {
            job.row
                .identity
                .is_none_or(|id| seen.insert((id, job.row.at)))
        });
        self.unstarted.reverse();
        tally.skip_many("repeated", before - self.rows.len() - self.unstarted.len());
    }
}

fn keep_gpu_jobs(rows: &mut Vec<JobRow>, tally: &mut Tally) -> Result<()> {
    let before = rows.len();
    rows.retain(|row| row.job.gpus > Gpus::ZERO);
    tally.skip_many("without GPUs", before - rows.len());
    if rows.is_empty() {
        return Err(Error::new("none of the jobs asks for a GPU")
            .help("remove it")
            .under("only_gpu_jobs"));
    }
    Ok(())
}

/// Gives the new time zero, which is earlier than `zero` if one of them came first.
fn add_unstarted(jobs: &mut Vec<Job>, unstarted: &[Unstarted], zero: Moment) -> Moment {
    let earliest = unstarted
        .iter()
        .map(|job| job.row.at)
        .fold(zero, Moment::min);
    for job in jobs.iter_mut() {
        job.submit += zero.since(earliest);
    }
    for job in unstarted {
        jobs.extend(std::iter::repeat_n(
            job.row.since(earliest),
            job.tasks as usize,
        ));
    }
    jobs.sort_by_key(|job| job.submit);
    earliest
}

/// Each job that never ran takes its duration, and its size if need be, from one of its size that
/// did.
fn give_sizes(unstarted: &mut [Unstarted], ran: &[Job], seed: u64) {
    if unstarted.is_empty() {
        return;
    }
    let mut by_size: FxHashMap<Gpus, Vec<&Job>> = FxHashMap::default();
    for job in ran {
        by_size.entry(job.gpus).or_default().push(job);
    }
    let mut random = stream(seed, "unstarted jobs", 0);
    for Unstarted {
        row: JobRow { job, .. },
        has_size,
        ..
    } in unstarted
    {
        let alike = by_size
            .get(&job.gpus)
            .filter(|_| *has_size)
            .and_then(|jobs| jobs.choose(&mut random).copied());
        let Some(other) = alike.or_else(|| ran.choose(&mut random)) else {
            return;
        };
        job.duration = other.duration.min(job.limit.unwrap_or(Time::NEVER));
        job.recorded_on = other.recorded_on;
        if !*has_size {
            *job = Job {
                gpus: other.gpus,
                cpus: other.cpus,
                memory: other.memory,
                slice: other.slice,
                nodes: other.nodes,
                ..*job
            };
        }
    }
}

fn summed(unstarted: &[Unstarted], is_replayed: bool) -> HiddenDemand {
    let gpu_hours = |job: &Unstarted| f64::from(job.tasks) * job.row.job.gpu_hours();
    HiddenDemand {
        unmet: unstarted.iter().map(|job| u64::from(job.tasks)).sum(),
        cancelled: unstarted
            .iter()
            .filter(|job| job.is_cancelled)
            .map(|job| u64::from(job.tasks))
            .sum(),
        unmet_gpu_hours: (!unstarted.is_empty()).then(|| unstarted.iter().map(gpu_hours).sum()),
        is_replayed,
        ..HiddenDemand::default()
    }
}
