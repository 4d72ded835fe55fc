//! How full the logged system was, from when its jobs waited and ran.

use indexmap::IndexMap;

use super::workload::{Job, Label};
use crate::units::Time;

const NEAR_PEAK: f64 = 0.85;
/// A shorter wait is the scheduler's own delay.
const REAL_WAIT: Time = Time::from_secs(300);

/// In GPUs or, where no job has any, in CPUs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Occupancy {
    /// The most in use at once.
    pub peak: f64,
    /// The share of time in which jobs waited while use was near that peak.
    pub at_capacity: f64,
    /// Of the jobs that have a recorded wait.
    pub jobs: usize,
}

/// What a moment adds to the resources in use, and to the jobs that wait.
struct Change {
    time: Time,
    used: f64,
    waiting: i32,
}

/// A time between two changes.
struct Interval {
    length: Time,
    used: f64,
    waiting: i32,
}

impl Occupancy {
    /// Fewer jobs say nothing of how full it was.
    pub const FEWEST_JOBS: usize = 20;

    /// From time zero to `end`. None where no job has a recorded wait.
    pub fn of<'a>(jobs: impl Iterator<Item = &'a Job> + Clone, end: Time) -> Option<Self> {
        let has_gpus = jobs.clone().any(|job| job.gpus.count() > 0.0);
        let size = |job: &Job| {
            if has_gpus {
                job.gpus.count()
            } else {
                job.cpus.count()
            }
        };
        let mut changes = Vec::new();
        let mut counted = 0;
        for job in jobs.filter(|job| size(job) > 0.0) {
            let Some(wait) = job.recorded_wait else {
                continue;
            };
            let ready = job.submit + job.eligible_after.unwrap_or_default();
            let start = job.submit + wait;
            let mut change = |time, used, waiting| {
                changes.push(Change {
                    time,
                    used,
                    waiting,
                })
            };
            change(start, size(job), 0);
            change(start + job.duration, -size(job), 0);
            if start - ready >= REAL_WAIT {
                change(ready, 0.0, 1);
                change(start, 0.0, -1);
            }
            counted += 1;
        }
        if counted == 0 || end == Time::ZERO {
            return None;
        }
        changes.sort_unstable_by_key(|change| change.time);
        let peak = intervals(&changes, end)
            .map(|interval| interval.used)
            .fold(0.0, f64::max);
        let full = intervals(&changes, end)
            .filter(|interval| interval.waiting > 0 && interval.used >= NEAR_PEAK * peak);
        let full_secs = full.fold(0.0, |sum, interval| sum + interval.length.secs());
        Some(Self {
            peak,
            at_capacity: full_secs / end.secs(),
            jobs: counted,
        })
    }

    /// For each value of a label, such as the partition.
    pub fn by(jobs: &[Job], label: fn(&Job) -> Option<Label>, end: Time) -> IndexMap<Label, Self> {
        let mut parts: IndexMap<Label, Vec<&Job>> = IndexMap::new();
        for job in jobs.iter().filter(|job| job.recorded_wait.is_some()) {
            if let Some(label) = label(job) {
                parts.entry(label).or_default().push(job);
            }
        }
        let of_part =
            |(label, jobs): (Label, Vec<&Job>)| Some((label, Self::of(jobs.iter().copied(), end)?));
        parts.into_iter().filter_map(of_part).collect()
    }

    pub fn is_telling(&self) -> bool {
        self.jobs >= Self::FEWEST_JOBS
    }
}

/// Those that have a length, up to `end`.
fn intervals(changes: &[Change], end: Time) -> impl Iterator<Item = Interval> {
    let mut used = 0.0;
    let mut waiting = 0;
    changes.array_windows().filter_map(move |[change, next]| {
        used += change.used;
        waiting += change.waiting;
        let length = next.time.min(end) - change.time;
        (length > Time::ZERO).then_some(Interval {
            length,
            used,
            waiting,
        })
    })
}
