//! Evicting running jobs to make room for a replica, or for a job with a better claim.

use std::cmp::Reverse;

use super::needs::Tier;
use super::{JobId, Jobs};
use crate::cluster::{Need, Placement, Placer};
use crate::sim::site::Site;
use crate::units::{Gpus, Time};

impl Jobs<'_> {
    pub fn evict_for_replica(&mut self, site: &mut Site, need: &Need) -> Option<Placement> {
        if !self
            .workloads
            .streams
            .iter()
            .any(|stream| stream.preemptible)
        {
            return None;
        }
        let candidates = self.candidates(site, need, |victim| self.stream_of(victim).preemptible);
        self.make_room(site, need, &candidates)
    }

    /// In an owned pool the owner evicts its guests. In any other, priority and quotas decide.
    pub(super) fn preempt(&mut self, site: &mut Site, id: JobId, tier: Tier) -> Option<Placement> {
        for route in 0..self.class_of(id).routes.len() {
            let class = self.class_of(id);
            let route = &class.routes[route];
            if route.tier == Tier::Elastic || (tier == Tier::Owned && route.tier != Tier::Owned) {
                continue;
            }
            let need = route.need.clone();
            let borrows = self.teams.would_borrow(class);
            let reclaims = self.teams.has_quota(class.team) && !borrows;
            let mut taken_back = vec![Gpus::ZERO; self.workloads.teams.len()];
            let candidates = self.candidates(site, &need, |victim| {
                let other = self.class_of(victim);
                let is_lower = other.priority < class.priority;
                if other.team == class.team {
                    return is_lower;
                }
                let owner = &site
                    .cluster
                    .pool_of(self.running[&victim].placement[0].node)
                    .owner;
                if tier == Tier::Owned
                    || owner.as_ref() == self.workloads.teams.get_index(other.team)
                {
                    return tier == Tier::Owned;
                }
                let is_borrowed =
                    reclaims && self.teams.borrowed(other.team) > taken_back[other.team];
                taken_back[other.team] += other.gpus;
                is_borrowed || (is_lower && !borrows)
            });
            if let Some(placement) = self.make_room(site, &need, &candidates) {
                return Some(placement);
            }
        }
        None
    }

    /// Lowest priority first, then the newest, which has the least to lose.
    fn candidates(
        &self,
        site: &Site,
        need: &Need,
        mut may_evict: impl FnMut(JobId) -> bool,
    ) -> Vec<JobId> {
        let in_the_way = self.running.iter().filter(|(_, run)| {
            run.placement.iter().any(|claim| {
                need.ways()
                    .any(|(pool, _)| pool == site.cluster.pool_id(claim.node))
            })
        });
        let priority = |id: JobId| self.job(id).priority.unwrap_or(self.stream_of(id).priority);
        let mut order: Vec<_> = in_the_way
            .map(|(id, run)| (priority(*id), Reverse((run.claimed_at, *id))))
            .collect();
        order.sort_unstable();

        order
            .into_iter()
            .map(|(_, Reverse((_, id)))| id)
            .filter(|id| may_evict(*id))
            .collect()
    }

    /// Frees candidates in order until the need fits, then spares those that turn out not to be in
    /// its way.
    fn make_room(
        &mut self,
        site: &mut Site,
        need: &Need,
        candidates: &[JobId],
    ) -> Option<Placement> {
        let cluster = &mut site.cluster;
        let mut freed = 0;
        let mut found = None;
        while found.is_none() && freed < candidates.len() {
            cluster.release(&self.running[&candidates[freed]].placement);
            freed += 1;
            found = cluster.find(need, &mut Placer::best_fit(), &|_| true);
        }
        if let Some(placement) = &found {
            cluster.claim(placement);
        }
        let mut victims = Vec::new();
        for id in candidates[..freed].iter().rev() {
            let placement = &self.running[id].placement;
            if cluster.has_room(placement) {
                cluster.claim(placement)
            } else {
                victims.push(*id)
            }
        }
        if let Some(placement) = &found {
            cluster.release(placement);
        }
        // Interrupting a job releases its placement, so the victims must hold theirs again first.
        for id in &victims {
            cluster.claim(&self.running[id].placement);
        }
        for id in victims {
            self.interrupt(site, id, Time::ZERO);
        }
        found
    }
}
