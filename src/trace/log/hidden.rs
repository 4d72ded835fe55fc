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
    pub(super) fn for_requests(refused: usize, served: usize, is_replayed: bool, tally: &mut Tally) -> Self {
        let share = refused as f64 / (refused + served) as f64;
        let sign =
            (share >= SATURATED_REFUSALS && !is_replayed).then(|| format!("refused {} of requests", percent(share)));
        Self { unmet: refused as u64, is_replayed, ..Self::default() }.reported("requests were refused", sign, tally)
    }

    /// `jobs` are those that ran.
    pub(super) fn with_jobs(self, jobs: &[Job], tally: &mut Tally) -> Self {
        let at_capacity = time_at_capacity(jobs);
        let cancelled = self.cancelled as f64 / (self.cancelled as f64 + jobs.len() as f64);
        let gave_up = cancelled >= SATURATED_CANCELLATIONS && !self.is_replayed && jobs.len() >= FEWEST_JOBS;
        let full = at_capacity.filter(|share| *share >= SATURATED_TIME);
        let sign = full.map(|share| format!("was full, with jobs waiting, {} of the time", percent(share)));
        let sign = sign
            .or_else(|| gave_up.then(|| format!("saw {} of jobs cancelled before they started", percent(cancelled))));
        Self { at_capacity, ..self }.reported("jobs never started", sign, tally)
    }

    fn reported(self, fate: &str, sign: Option<String>, tally: &mut Tally) -> Self {
        let unmet = format!("{} {fate}", grouped(self.unmet as f64));
        if self.unmet > 0 && self.is_replayed {
            tally.note(format!("{unmet}; they are replayed, with sizes drawn from the rest where the log has none."));
        } else if self.unmet > 0 {
            let remedy = "set replay_unmet = true for this trace to size for them too";
            tally.warn(WarningKind::UnmetDemand, format!("{unmet}, and are not replayed"), remedy);
        }
        if let Some(sign) = &sign {
            let message = format!("the logged system {sign}, so an answer from its log is a lower bound");
            tally.warn(WarningKind::SaturatedLog, message, "people ask less of a full system: allow more headroom");
        }
        Self { is_saturated: sign.is_some(), ..self }
    }
}

fn percent(share: f64) -> String {
    format!("{}%", rounded(share * 100.0, 1))
}

fn time_at_capacity(jobs: &[Job]) -> Option<f64> {
    let has_gpus = jobs.iter().any(|job| job.gpus.count() > 0.0);
    let size = |job: &Job| if has_gpus { job.gpus.count() } else { job.cpus.count() };
    // Each change has a time, what it adds to the use, and what it adds to the queue.
    let (mut changes, mut counted) =
        (Vec::with_capacity(4 * jobs.iter().filter(|job| job.recorded_wait.is_some()).count()), 0);
    for (job, wait) in jobs.iter().filter(|job| size(job) > 0.0).filter_map(|job| Some((job, job.recorded_wait?))) {
        let (ready, start) = (job.submit + job.eligible_after.unwrap_or_default(), job.submit + wait);
        changes.extend([(start, size(job), 0), (start + job.duration, -size(job), 0)]);
        if start - ready >= REAL_WAIT {
            changes.extend([(ready, 0.0, 1), (start, 0.0, -1)]);
        }
        counted += 1;
    }
    let end = jobs.last().map(|job| job.submit).filter(|end| *end > Time::ZERO && counted >= FEWEST_JOBS)?;
    changes.sort_unstable_by_key(|change| change.0);
    let spells = || {
        let spells = changes.windows(2).scan((0.0, 0), |(used, waiting), pair| {
            (*used, *waiting) = (*used + pair[0].1, *waiting + pair[0].2);
            Some((pair[1].0.min(end) - pair[0].0, *used, *waiting))
        });
        spells.filter(|spell| spell.0 > Time::ZERO)
    };
    let peak = spells().map(|spell| spell.1).fold(0.0, f64::max);
    let full = spells().filter(|&(_, used, waiting)| waiting > 0 && used >= NEAR_PEAK * peak);
    Some(full.fold(0.0, |sum, spell| sum + spell.0.secs()) / end.secs())
}
