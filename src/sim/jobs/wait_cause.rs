//! Why jobs wait. Every second before a first start is put down to one cause.

use serde::{Deserialize, Serialize};

use super::needs::Route;
use super::{ClassId, GroupId, JobId, Jobs};
use crate::cluster::Cluster;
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
    #[display("queued again at the time limit")]
    TimeLimit,
}

impl WaitCause {
    pub const ALL: [Self; 11] = [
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
        Self::TimeLimit,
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
        for place in 0..self.active.len() {
            let id = self.active[place];
            if let [only] = self.groups[id].active[..] {
                let jobs = self.classes[only].awaiting_first_start;
                self.book_wait(only, self.cause(site, only), jobs, interval);
                continue;
            }
            let Some(cause) = self.common_cause(site, id) else {
                self.book_each_class(site, id, interval);
                continue;
            };
            let group = &self.groups[id];
            debug_assert!(
                group.active.len() > 8 || self.is_cause_of_all(site, id, cause),
                "a group's cause is that of each of its classes"
            );
            let any = group.classes[0];
            let counts = [
                (group.within_limits, cause),
                (group.at_user_limit, WaitCause::Quota),
            ];
            for (count, cause) in counts.into_iter().filter(|(count, _)| count.classes > 0) {
                self.book_wait(any, cause, count.awaiting_first_start, interval);
            }
        }
        &self.fragmented
    }

    fn book_each_class(&mut self, site: &Site, id: GroupId, interval: Time) {
        let group = &self.groups[id];
        let turns_on_host_alone = self.rules.downtime.is_none()
            && group.routes.iter().all(|route| route.after == Time::ZERO);
        let hosts = turns_on_host_alone
            .then(|| group.free_hosts(&site.cluster))
            .flatten();
        let mut jobs = [None; WaitCause::ALL.len()];
        for &id in &group.active {
            let class = &self.classes[id];
            let cause = match &hosts {
                None => self.cause(site, id),
                Some(_) if !self.teams.user_allows(class) => WaitCause::Quota,
                Some(hosts) if hosts.hold(group.hosts[class.membership.index]) => {
                    self.cause_despite_room()
                }
                Some(_) => WaitCause::CpuOrMemory,
            };
            debug_assert!(group.active.len() > 8 || cause == self.cause(site, id));
            *jobs[cause as usize].get_or_insert(0) += class.awaiting_first_start;
        }
        let any = group.classes[0];
        for (cause, jobs) in WaitCause::ALL.into_iter().zip(jobs) {
            if let Some(jobs) = jobs {
                self.book_wait(any, cause, jobs, interval);
            }
        }
    }

    fn book_wait(&mut self, class: ClassId, cause: WaitCause, jobs: usize, interval: Time) {
        let class = &self.classes[class];
        self.scores[class.stream].waited_secs[cause as usize] += jobs as f64 * interval.secs();
        if cause == WaitCause::Fragmentation {
            for (pool, _) in class.ways() {
                self.fragmented[pool] = true;
            }
        }
    }

    /// The cause of all a group's classes that are within their users' limits, if they must have
    /// the same.
    fn common_cause(&self, site: &Site, id: GroupId) -> Option<WaitCause> {
        let group = &self.groups[id];
        if !self.teams.team_allows(&self.classes[group.classes[0]]) {
            return Some(WaitCause::Quota);
        }
        let cluster = &site.cluster;
        if let Err(cause) = soonest_route(cluster, &group.routes) {
            return Some(cause);
        }
        let all_could_start = self.rules.downtime.is_none() && group.fits_at_once(cluster);
        all_could_start.then(|| self.cause_despite_room())
    }

    fn is_cause_of_all(&self, site: &Site, group: GroupId, cause: WaitCause) -> bool {
        self.groups[group].active.iter().all(|class| {
            !self.teams.user_allows(&self.classes[*class]) || self.cause(site, *class) == cause
        })
    }

    fn cause_despite_room(&self) -> WaitCause {
        if self.is_awake {
            WaitCause::SchedulerCycle
        } else {
            WaitCause::BehindAnotherJob
        }
    }

    /// The first in line speaks for its class.
    fn cause(&self, site: &Site, id: ClassId) -> WaitCause {
        let class = &self.classes[id];
        if !self.teams.allows(class) {
            return WaitCause::Quota;
        }
        let soonest = match soonest_route(&site.cluster, &class.routes) {
            Ok(soonest) => soonest,
            Err(cause) => return cause,
        };
        let first = class.queue.first_at_most(u64::MAX).unwrap_or(0);
        if class.queue.get(first) > self.time_to_downtime(site.now).nanos() {
            WaitCause::Downtime
        } else if soonest > self.waited(class.members[first], site.now) {
            WaitCause::BurstThreshold
        } else {
            self.cause_despite_room()
        }
    }
}

/// The least wait after which a route with room may be taken, or why none has room.
fn soonest_route(cluster: &Cluster, routes: &[Route]) -> Result<Time, WaitCause> {
    let roomy = || {
        routes
            .iter()
            .filter(|route| cluster.has_enough_in_total(&route.need))
    };
    if roomy().next().is_none() {
        return Err(WaitCause::NoFreeGpu);
    }
    let fitting = roomy().filter(|route| cluster.fits(&route.need));
    fitting.map(|route| route.after).min().ok_or_else(|| {
        match roomy().any(|route| cluster.fits_but_for_the_host(&route.need)) {
            true => WaitCause::CpuOrMemory,
            false => WaitCause::Fragmentation,
        }
    })
}
