//! What became of a stream's jobs.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::WaitCause;
use crate::sim::{Distribution, Tally};
use crate::study::{JobObjective, JobStream, PoolId, Weight, Workloads};
use crate::trace::{Job, Label};
use crate::units::{Gpus, Time};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fate {
    /// `worked` is the time that the work itself took here.
    Completed {
        start: Time,
        end: Time,
        worked: Time,
        pool: PoolId,
    },
    Rejected,
    Unplaceable,
    Unfinished,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct JobRecord {
    pub job: Job,
    pub fate: Fate,
    pub interruptions: u32,
    /// After it had reached `max_time`. This counts as waiting too.
    pub waited_again: Time,
}

/// Jobs that are submitted in the warm-up are left out.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct JobScore {
    pub jobs: u64,
    pub rejected: u64,
    pub unplaceable: u64,
    pub unfinished: u64,
    /// Its line and its GPUs.
    pub first_unplaceable: Option<(u32, f64)>,
    pub interruptions: u64,
    pub lost_gpu_secs: f64,
    pub wait: Distribution,
    pub completion: Distribution,
    pub sla: Vec<Tally>,
    /// Indexed by `WaitCause`.
    pub waited_secs: [f64; WaitCause::ALL.len()],
    /// By the largest GPU count of each band: 0, 1, 2, 4, 8 and so on.
    pub by_size: BTreeMap<u32, Breakdown>,
    pub by_team: FxHashMap<Option<Label>, Breakdown>,
    pub by_partition: FxHashMap<Label, Breakdown>,
    /// Every job, warm-up included, where they were asked for.
    #[serde(skip)]
    pub records: Option<Vec<JobRecord>>,
    #[serde(skip)]
    warmup: Time,
}

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Breakdown {
    pub jobs: u64,
    /// As recorded.
    pub gpu_secs: f64,
    pub wait: Distribution,
}

/// A shorter job counts as this long in its slowdown, so that a ten-second wait does not look like
/// a disaster.
const SHORTEST_FOR_SLOWDOWN: Time = Time::from_secs(10);

fn weight(objective: &JobObjective, stream: &JobStream, job: &Job) -> Option<u128> {
    objective
        .covers(job.gpus, stream.team_of(job), stream.text(job.partition))
        .then(|| match objective.weight {
            Weight::Jobs => 1,
            Weight::GpuHours => {
                (job.gpus.count() * 1e6).round() as u128 * u128::from(job.duration.nanos())
            }
        })
}

impl JobScore {
    pub(super) fn new(stream: &JobStream, workloads: &Workloads, keeps_records: bool) -> Self {
        let sla = stream
            .sla
            .iter()
            .map(|objective| Tally::new(objective.target(), workloads))
            .collect();
        Self {
            sla,
            records: keeps_records.then(Vec::new),
            warmup: workloads.warmup,
            ..Self::default()
        }
    }

    pub fn completed(&self) -> u64 {
        self.wait.count()
    }

    pub(super) fn arrive(&mut self, stream: &JobStream, job: &Job) {
        if job.submit >= self.warmup {
            self.jobs += 1;
            for (tally, objective) in self.sla.iter_mut().zip(&stream.sla) {
                if let Some(weight) = weight(objective, stream, job) {
                    tally.arrive(job.submit, weight);
                }
            }
        }
    }

    pub(super) fn close(&mut self, stream: &JobStream, record: JobRecord) {
        if let Some(records) = &mut self.records {
            records.push(record);
        }
        let JobRecord {
            job,
            fate,
            interruptions,
            waited_again,
        } = record;
        if job.submit < self.warmup {
            return;
        }
        self.interruptions += u64::from(interruptions);
        let mut wait = None;
        match fate {
            Fate::Rejected => self.rejected += 1,
            Fate::Unfinished => self.unfinished += 1,
            Fate::Unplaceable => {
                self.unplaceable += 1;
                self.first_unplaceable
                    .get_or_insert((job.line, job.gpus.count()));
            }
            Fate::Completed {
                start, end, worked, ..
            } => {
                let waited = start - job.submit + waited_again;
                wait = Some(waited);
                self.complete(stream, &job, waited, end - job.submit, worked);
            }
        }
        if wait.is_none() {
            for (tally, objective) in self.sla.iter_mut().zip(&stream.sla) {
                tally.miss(weight(objective, stream, &job).unwrap_or(0));
            }
        }
        let band = if job.gpus == Gpus::ZERO {
            0
        } else {
            job.gpus
                .rounded_up()
                .checked_next_power_of_two()
                .unwrap_or(u32::MAX)
        };
        let partition = job
            .partition
            .map(|label| self.by_partition.entry(label).or_default());
        let groups = [
            self.by_size.entry(band).or_default(),
            self.by_team.entry(job.team).or_default(),
        ];
        for group in groups.into_iter().chain(partition) {
            group.jobs += 1;
            group.gpu_secs += job.gpus.count() * job.duration.secs();
            if let Some(wait) = wait {
                group.wait.record(wait);
            }
        }
    }

    fn complete(
        &mut self,
        stream: &JobStream,
        job: &Job,
        wait: Time,
        completion: Time,
        worked: Time,
    ) {
        self.wait.record(wait);
        self.completion.record(completion);
        for (tally, objective) in self.sla.iter_mut().zip(&stream.sla) {
            let is_kept = objective.wait.is_none_or(|most| wait <= most)
                && objective.deadline.is_none_or(|most| completion <= most)
                && objective.slowdown.is_none_or(|most| {
                    completion <= worked.max(SHORTEST_FOR_SLOWDOWN).scaled(most)
                });
            match weight(objective, stream, job) {
                Some(weight) if is_kept => tally.keep(job.submit, weight),
                Some(weight) => tally.miss(weight),
                None => {}
            }
        }
    }
}
