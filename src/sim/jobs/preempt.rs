//! Evicting running jobs to make room for a replica, or for a job with a better claim.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::needs::Tier;
use super::{ClassId, JobId, Jobs};
use crate::cluster::{Claim, Cluster, Need, NodeId, Placement, Placer};
use crate::sim::site::Site;
use crate::study::PoolId;
use crate::units::{Gpus, Time};

/// The running jobs in the order of eviction: the lowest priority first, then the newest, which has
/// the least to lose.
pub(super) type Tenants = BTreeMap<(i32, Reverse<(Time, JobId)>), Tenant>;

/// Enough of a running job to pass it over without looking it up.
pub(super) struct Tenant {
    id: JobId,
    class: ClassId,
    /// Each node with its pool, and how many of its GPUs the job touches.
    nodes: SmallVec<[(NodeId, PoolId, u32); 1]>,
}

/// Where a need goes once these jobs are gone.
struct Eviction {
    placement: Placement,
    victims: Vec<JobId>,
}

impl Jobs<'_> {
    fn eviction_priority(&self, id: JobId) -> i32 {
        let own = self.class_of(id).limits.priority.or(self.job(id).priority);
        own.unwrap_or(self.stream_of(id).priority)
    }

    fn may_be_evicted(&self, id: JobId) -> bool {
        self.rules.preempt || self.stream_of(id).preemptible
    }

    pub(super) fn add_tenant(&mut self, site: &Site, id: JobId, placement: &[Claim]) {
        if !self.may_be_evicted(id) {
            return;
        }
        let node = |claim: &Claim| {
            let pool = site.cluster.pool_id(claim.node);
            (claim.node, pool, claim.hold.mask().count_ones())
        };
        let tenant = Tenant {
            id,
            class: self.entries[id as usize].class as usize,
            nodes: placement.iter().map(node).collect(),
        };
        let key = (self.eviction_priority(id), Reverse((site.now, id)));
        self.tenants.insert(key, tenant);
    }

    pub(super) fn remove_tenant(&mut self, id: JobId, claimed_at: Time) {
        if self.may_be_evicted(id) {
            let key = (self.eviction_priority(id), Reverse((claimed_at, id)));
            self.tenants.remove(&key);
        }
    }

    pub fn evict_for_replica(&mut self, site: &mut Site, need: &Need) -> Option<Placement> {
        let streams = &self.workloads.streams;
        let candidates = in_the_way(self.tenants.values(), need)
            .filter(|tenant| streams[self.classes[tenant.class].stream].preemptible);
        let eviction = self.plan_eviction(&mut site.cluster, need, candidates)?;
        Some(self.evict(site, eviction))
    }

    /// In an owned pool the owner evicts its guests. In any other, priority and quotas decide.
    pub(super) fn preempt(&mut self, site: &mut Site, id: JobId, tier: Tier) -> Option<Placement> {
        let routes = self.class_of(id).routes.iter();
        let eviction = routes
            .filter(|route| route.tier != Tier::Elastic)
            .filter(|route| tier != Tier::Owned || route.tier == Tier::Owned)
            .find_map(|route| self.plan_preemption(site, id, tier, &route.need))?;
        Some(self.evict(site, eviction))
    }

    fn plan_preemption(
        &self,
        site: &mut Site,
        id: JobId,
        tier: Tier,
        need: &Need,
    ) -> Option<Eviction> {
        let class = self.class_of(id);
        let pools = &site.design.pools;
        let borrows = self.teams.would_borrow(class);
        let reclaims = self.teams.has_quota(class.team) && !borrows;
        let mut taken_back = FxHashMap::<usize, Gpus>::default();
        let may_evict = |tenant: &&Tenant| {
            let other = &self.classes[tenant.class];
            let is_lower = other.priority < class.priority;
            if other.team == class.team {
                return is_lower;
            }
            let (_, pool, _) = tenant.nodes[0];
            let team = self.workloads.teams.get_index(other.team);
            let is_at_home = team.is_some_and(|team| pools[pool].is_owned_by(team));
            if tier == Tier::Owned || is_at_home {
                return tier == Tier::Owned;
            }
            let is_borrowed = reclaims && {
                let taken = taken_back.entry(other.team).or_default();
                *taken += other.gpus;
                self.teams.borrowed(other.team) + other.gpus > *taken
            };
            is_borrowed || (is_lower && !borrows)
        };
        let only_lower = tier != Tier::Owned && !reclaims;
        let tenants = self.tenants.iter();
        let tenants =
            tenants.take_while(|((priority, _), _)| !only_lower || *priority < class.priority);
        let candidates = in_the_way(tenants.map(|(_, tenant)| tenant), need).filter(may_evict);
        self.plan_eviction(&mut site.cluster, need, candidates)
    }

    /// Frees candidates in order until the need fits, then spares those that turn out not to be in
    /// its way. The cluster is left as it was.
    fn plan_eviction<'t>(
        &self,
        cluster: &mut Cluster,
        need: &Need,
        mut candidates: impl Iterator<Item = &'t Tenant>,
    ) -> Option<Eviction> {
        let placement_of = |id: &JobId| &self.running[id].placement;
        let mut freed = fewest_that_could_do(cluster, need, &mut candidates)?;
        for id in &freed {
            cluster.release(placement_of(id));
        }
        let find = |cluster: &Cluster| cluster.find(need, &mut Placer::best_fit(), &|_| true);
        let mut found = find(cluster);
        while found.is_none()
            && let Some(tenant) = candidates.next()
        {
            cluster.release(placement_of(&tenant.id));
            freed.push(tenant.id);
            found = find(cluster);
        }
        if let Some(placement) = &found {
            cluster.claim(placement);
        }
        let mut victims = Vec::new();
        for id in freed.iter().rev() {
            let placement = placement_of(id);
            if cluster.has_room(placement) {
                cluster.claim(placement)
            } else {
                victims.push(*id)
            }
        }
        let placement = found?;
        cluster.release(&placement);
        for id in &victims {
            cluster.claim(placement_of(id));
        }
        Some(Eviction { placement, victims })
    }

    fn evict(&mut self, site: &mut Site, eviction: Eviction) -> Placement {
        for id in eviction.victims {
            self.interrupt(site, id, Time::ZERO);
        }
        eviction.placement
    }
}

fn in_the_way<'t>(
    tenants: impl Iterator<Item = &'t Tenant>,
    need: &Need,
) -> impl Iterator<Item = &'t Tenant> {
    let pools: SmallVec<[PoolId; 4]> = need.ways().map(|(pool, _)| pool).collect();
    tenants.filter(move |tenant| tenant.nodes.iter().any(|(_, pool, _)| pools.contains(pool)))
}

/// The first candidates, up to the one whose going could leave enough nodes with enough GPUs free.
/// Counting is much cheaper than freeing them, and most attempts end here.
fn fewest_that_could_do<'t>(
    cluster: &Cluster,
    need: &Need,
    candidates: &mut impl Iterator<Item = &'t Tenant>,
) -> Option<Vec<JobId>> {
    let first = candidates.next()?;
    let footprint = cluster.footprint(need);
    let mut roomy = cluster.count_nodes_with(need, footprint.gpus);
    let mut freed_gpus = vec![0_u16; cluster.node_count()];
    let mut freed = Vec::with_capacity(64);
    for tenant in std::iter::once(first).chain(candidates) {
        freed.push(tenant.id);
        for &(node, _, gpus) in &tenant.nodes {
            let before = cluster.whole_gpus_free(node) + u32::from(freed_gpus[node]);
            freed_gpus[node] = freed_gpus[node].saturating_add(gpus as u16);
            roomy += u64::from(before < footprint.gpus && before + gpus >= footprint.gpus);
        }
        if roomy >= footprint.nodes {
            return Some(freed);
        }
    }
    None
}
