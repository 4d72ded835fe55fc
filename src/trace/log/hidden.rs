//! Demand that a log hides: work that was turned away, and time in which more would have run.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::diagnostic::WarningKind;
use crate::trace::occupancy::Occupancy;
use crate::trace::tally::Tally;
use crate::trace::workload::{Job, Labels};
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
    /// The same for each partition alone, where there are several. The fullest is first.
    #[serde(default)]
    pub at_capacity_by_partition: IndexMap<String, f64>,
    pub is_saturated: bool,
}

const SATURATED_TIME: f64 = 0.2;
const SATURATED_REFUSALS: f64 = 0.01;
/// Higher than for requests, as people also cancel jobs for reasons of their own.
const SATURATED_CANCELLATIONS: f64 = 0.1;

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
    pub(super) fn with_jobs(self, jobs: &[Job], labels: &Labels, tally: &mut Tally) -> Self {
        let end = jobs.last().map_or(Time::ZERO, |job| job.submit);
        let whole = Occupancy::of(jobs.iter(), end).filter(Occupancy::is_telling);
        let at_capacity = whole.map(|whole| whole.at_capacity);
        let parts = Occupancy::by(jobs, |job| job.partition, end);
        let mut at_capacity_by_partition: IndexMap<String, f64> = parts
            .iter()
            .filter(|(_, part)| parts.len() > 1 && part.is_telling())
            .map(|(label, part)| (labels.text(*label).to_owned(), part.at_capacity))
            .collect();
        at_capacity_by_partition.sort_by(|_, a, _, b| b.total_cmp(a));
        let cancelled = self.cancelled as f64 / (self.cancelled as f64 + jobs.len() as f64);
        let gave_up = cancelled >= SATURATED_CANCELLATIONS
            && !self.is_replayed
            && jobs.len() >= Occupancy::FEWEST_JOBS;
        let full = at_capacity.filter(|share| *share >= SATURATED_TIME);
        let sign = full.map(|share| {
            format!(
                "was full, with jobs waiting, {} of the time",
                percent(share)
            )
        });
        let sign = sign.or_else(|| {
            let fullest = at_capacity_by_partition.first();
            let (name, share) = fullest.filter(|(_, share)| **share >= SATURATED_TIME)?;
            Some(format!(
                "had its partition `{name}` full, with jobs waiting, {} of the time",
                percent(*share)
            ))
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
            at_capacity_by_partition,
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
