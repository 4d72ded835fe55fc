//! Why jobs wait. Every second before a first start is put down to one cause.

use serde::{Deserialize, Serialize};

use super::{ClassId, JobId, Jobs};
use crate::sim::site::Site;
use crate::units::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "snake_case")]
pub(crate) enum WaitCause {
    #[display("no free GPU")]
    NoFreeGpu,
    #[display("fragmentation")]
    Fragmentation,
    #[display("CPU or memory")]
    CpuOrMemory,
    #[display("quota")]
    Quota,
    #[display("behind another job")]
    BehindAnotherJob,
    #[display("scheduler cycle")]
    SchedulerCycle,
    #[display("wait before bursting")]
    BurstThreshold,
    #[display("node start-up or slice cutting")]
    Startup,
    #[display("hold or dependency")]
    Held,
    #[display("downtime")]
    Downtime,
}

impl WaitCause {
    pub const ALL: [Self; 10] = [
        Self::NoFreeGpu,
        Self::Fragmentation,
        Self::CpuOrMemory,
        Self::Quota,
        Self::BehindAnotherJob,
        Self::SchedulerCycle,
        Self::BurstThreshold,
        Self::Startup,
        Self::Held,
        Self::Downtime,
    ];
}

impl Jobs<'_> {
    pub(super) fn record_wait(&mut self, id: JobId, cause: WaitCause, time: Time) {
        if time > Time::ZERO && self.is_scored(id) {
            self.score_of(id).waited_secs[cause as usize] += time.secs();
        }
    }

    /// Books an interval in which nothing changes. Gives the pools whose free GPUs are too
    /// scattered for a job.
    pub fn attribute_waits(&mut self, site: &Site, interval: Time) -> &[bool] {
        self.fragmented.fill(false);
        for &id in &self.active {
            let cause = self.cause(site, id);
            let class = &self.classes[id];
            self.scores[class.stream].waited_secs[cause as usize] +=
                class.awaiting_first_start as f64 * interval.secs();
            if cause == WaitCause::Fragmentation {
                for (pool, _) in class.ways() {
                    self.fragmented[pool] = true;
                }
            }
        }
        &self.fragmented
    }

    /// The first in line speaks for its class.
    fn cause(&self, site: &Site, id: ClassId) -> WaitCause {
        let class = &self.classes[id];
        let cluster = &site.cluster;
        if !self.teams.allows(class) {
            return WaitCause::Quota;
        }
        let roomy = || {
            class
                .routes
                .iter()
                .filter(|route| cluster.has_enough_in_total(&route.need))
        };
        if roomy().next().is_none() {
            return WaitCause::NoFreeGpu;
        }
        let fitting = roomy().filter(|route| cluster.fits(&route.need));
        let Some(soonest) = fitting.map(|route| route.after).min() else {
            let lacks_host = roomy().any(|route| cluster.fits_but_for_the_host(&route.need));
            return if lacks_host {
                WaitCause::CpuOrMemory
            } else {
                WaitCause::Fragmentation
            };
        };
        let first = class.queue.first_at_most(u64::MAX).unwrap_or(0);
        if class.queue.get(first) > self.time_to_downtime(site.now).nanos() {
            WaitCause::Downtime
        } else if soonest > self.waited(class.members[first], site.now) {
            WaitCause::BurstThreshold
        } else if self.is_awake {
            WaitCause::SchedulerCycle
        } else {
            WaitCause::BehindAnotherJob
        }
    }
}
