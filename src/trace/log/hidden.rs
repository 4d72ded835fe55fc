//! Demand that a log hides: work that was turned away, and time in which more would have run.

use serde::{Deserialize, Serialize};

use crate::diagnostic::WarningKind;
use crate::trace::tally::Tally;
use crate::trace::workload::Job;
use crate::units::{Time, grouped, rounded};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct HiddenDemand {
    /// Jobs that never started, or requests that were refused.
    pub unmet: u64,
    /// Of those jobs, the ones that were cancelled while they waited.
    pub cancelled: u64,
    /// What those jobs would have used, judged by the ones that ran.
    pub unmet_gpu_hours: Option<f64>,
    pub is_replayed: bool,
    /// The share of time in which jobs waited while use was near its peak, where the log has waits.
    pub at_capacity: Option<f64>,
    pub is_saturated: bool,
}

const SATURATED_TIME: f64 = 0.2;
const SATURATED_REFUSALS: f64 = 0.01;
/// Higher than for requests, as people also cancel jobs for reasons of their own.
const SATURATED_CANCELLATIONS: f64 = 0.1;
const NEAR_PEAK: f64 = 0.85;
/// A shorter wait is the scheduler's own delay.
const REAL_WAIT: Time = Time::from_secs(300);
const FEWEST_JOBS: usize = 20;

impl HiddenDemand {
    pub(super) fn for_requests(
        refused: usize,
        served: usize,
        is_replayed: bool,
        tally: &mut Tally,
    ) -> Self {
        let share = refused as f64 / (refused + served) as f64;
        let sign = (share >= SATURATED_REFUSALS && !is_replayed)
            .then(|| format!("refused {} of requests", percent(share)));
        Self {
            unmet: refused as u64,
            is_replayed,
            ..Self::default()
        }
        .reported("requests were refused", sign, tally)
    }

    /// `jobs` are those that ran.
    pub(super) fn with_jobs(self, jobs: &[Job], tally: &mut Tally) -> Self {
        let at_capacity = time_at_capacity(jobs);
        let cancelled = self.cancelled as f64 / (self.cancelled as f64 + jobs.len() as f64);
        let gave_up =
            cancelled >= SATURATED_CANCELLATIONS && !self.is_replayed && jobs.len() >= FEWEST_JOBS;
        let full = at_capacity.filter(|share| *share >= SATURATED_TIME);
        let sign = full.map(|share| {
            format!(
                "was full, with jobs waiting, {} of the time",
                percent(share)
            )
        });
        let sign = sign.or_else(|| {
            gave_up.then(|| {
                format!(
                    "saw {} of jobs cancelled before they started",
                    percent(cancelled)
                )
            })
        });
        Self {
            at_capacity,
            ..self
        }
        .reported("jobs never started", sign, tally)
    }

    fn reported(self, outcome: &str, sign: Option<String>, tally: &mut Tally) -> Self {
        let unmet = format!("{} {outcome}", grouped(self.unmet as f64));
        if self.unmet > 0 && self.is_replayed {
            tally.note(format!(
                "{unmet}; they are replayed, with sizes drawn from the rest where the log has none."
            ));
        } else if self.unmet > 0 {
            let remedy = "set replay_unmet = true for this trace to size for them too";
            tally.warn(
                WarningKind::UnmetDemand,
                format!("{unmet}, and are not replayed"),
                remedy,
            );
        }
        if let Some(sign) = &sign {
            let message =
                format!("the logged system {sign}, so an answer from its log is a lower bound");
            tally.warn(
                WarningKind::SaturatedLog,
                message,
                "people ask less of a full system: allow more headroom",
            );
        }
        Self {
            is_saturated: sign.is_some(),
            ..self
        }
    }
}

fn percent(share: f64) -> String {
    format!("{}%", rounded(share * 100.0, 1))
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

fn time_at_capacity(jobs: &[Job]) -> Option<f64> {
    let has_gpus = jobs.iter().any(|job| job.gpus.count() > 0.0);
    let size = |job: &Job| {
        if has_gpus {
            job.gpus.count()
        } else {
            job.cpus.count()
        }
    };
    let mut changes = Vec::with_capacity(
        4 * jobs
            .iter()
            .filter(|job| job.recorded_wait.is_some())
            .count(),
    );
    let mut counted = 0;
    for job in jobs.iter().filter(|job| size(job) > 0.0) {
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
    let end = jobs
        .last()
        .map(|job| job.submit)
        .filter(|end| *end > Time::ZERO && counted >= FEWEST_JOBS)?;
    changes.sort_unstable_by_key(|change| change.time);
    let peak = intervals(&changes, end)
        .map(|interval| interval.used)
        .fold(0.0, f64::max);
    let full = intervals(&changes, end)
        .filter(|interval| interval.waiting > 0 && interval.used >= NEAR_PEAK * peak);
    Some(full.fold(0.0, |sum, interval| sum + interval.length.secs()) / end.secs())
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
