//! Replicas on the cluster: placing, starting, scaling, draining and losing them.

mod autoscale;
mod group;
mod placement;

use super::calendar::Event;
use super::site::Site;
use crate::cluster::{Claim, Need};
use crate::study::Autoscale;
use crate::units::Time;
pub(crate) use group::DeploymentScore;
use group::{Evict, Group};
pub(super) use placement::beside_fewest_replicas;
pub(crate) use placement::fixed_placements;
use placement::largest_first;

pub(super) struct Fleet {
    groups: Vec<Group>,
    is_awake: bool,
    seen_epoch: Option<u64>,
    next_wake: Time,
}

impl Fleet {
    pub fn new(site: &mut Site) -> Self {
        let groups = (0..site.design.deployments.len()).map(|id| Group::new(site, id));
        Self {
            groups: groups.collect(),
            is_awake: true,
            seen_epoch: None,
            next_wake: Time::NEVER,
        }
    }

    pub fn wake(&mut self) {
        self.is_awake = true;
    }

    /// Brings the replicas that there are towards those that are wanted.
    pub fn reconcile(&mut self, site: &mut Site, evict: Evict) {
        let is_short = self.groups.iter().any(|group| group.missing > 0);
        if self.groups.is_empty()
            || !(self.is_awake || is_short || self.seen_epoch != Some(site.epoch))
        {
            return;
        }
        if self.seen_epoch.is_none() {
            self.place_first_replicas(site);
        }
        for group in &mut self.groups {
            group.shrink(site);
        }
        for id in largest_first(site.design) {
            self.groups[id].grow(site, evict);
        }
        for group in &mut self.groups {
            group.open_ready(site);
        }
        site.serving.unpark(site.now);
        let wake = self
            .groups
            .iter_mut()
            .map(|group| group.next_wake(site))
            .min()
            .unwrap_or(Time::NEVER);
        if wake != self.next_wake {
            site.calendar.add(wake, Event::Replicas);
        }
        self.is_awake = false;
        self.seen_epoch = Some(site.epoch);
        self.next_wake = wake;
    }

    /// The replicas that never go come first, so that they sit where jobs are told to expect them.
    fn place_first_replicas(&mut self, site: &mut Site) {
        for only_fewest in [true, false] {
            for id in largest_first(site.design) {
                let group = &mut self.groups[id];
                let count = if only_fewest {
                    site.design.deployments[id].fewest_replicas()
                } else {
                    group.wanted
                };
                group.place_at_once(site, count);
            }
        }
    }

    pub fn autoscale(&mut self, site: &mut Site, deployment: usize) {
        let group = &mut self.groups[deployment];
        let (wanted, next) = match &site.design.deployments[deployment].autoscale {
            Some(Autoscale::Schedule(timetable)) => timetable.at(site.now),
            _ => group.ask_scaler(site),
        };
        self.is_awake |= wanted != group.wanted;
        group.wanted = wanted;
        site.calendar.add(next, Event::Autoscale { deployment });
    }

    pub fn lose_where(&mut self, site: &mut Site, is_lost: impl Fn(&Claim) -> bool) {
        for group in &mut self.groups {
            group.lose_where(site, &is_lost);
        }
    }

    pub fn unmet_needs(&self) -> impl Iterator<Item = (&Need, usize)> {
        let short = self.groups.iter().filter(|group| group.missing > 0);
        short.map(|group| (&group.needs[0], group.missing as usize))
    }

    pub fn read_meters(&mut self, site: &mut Site, sign: f64) {
        for (group, worked) in self.groups.iter_mut().zip(site.serving.worked(site.now)) {
            group.score.busy_secs += sign * worked.secs();
        }
    }

    pub fn finish(self, site: &mut Site) -> Vec<DeploymentScore> {
        self.groups
            .into_iter()
            .map(|group| group.finish(site))
            .collect()
    }
}
