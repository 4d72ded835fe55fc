//! Classes that ask the same of GPUs form a group, whatever their users, teams, priorities, CPUs and
//! memory. A real log has thousands of classes, but few groups. What rules a whole group out is
//! asked once, so a pass need not look at each class.

use rustc_hash::FxHashMap;

use super::classes::{Class, Membership};
use super::needs::{Route, Tier};
use super::teams::Teams;
use super::{ClassId, GroupId, JobId, Jobs};
use crate::cluster::{Cluster, FreeHosts, Host, Need, Shape};
use crate::sim::min_tree::MinTree;
use crate::sim::treap::Treap;
use crate::study::{Blocked, Design, Order};
use crate::units::{Gpus, Time};

/// Where a class's first job stands in the queue: its rank, its arrival and itself.
pub(super) type HeadKey = (u64, i64, JobId);

pub(super) struct Group {
    pub classes: Vec<ClassId>,
    /// What each of them asks for.
    pub hosts: Vec<Host>,
    /// Those of any class, with the least CPUs and memory that any asks for.
    pub routes: Vec<Route>,
    /// For each route, the same with the most.
    pub largest: Vec<Need>,
    /// The classes that have a job waiting.
    pub active: Vec<ClassId>,
    /// The same in the order of the queue, each with the shortest estimate among its jobs. A group
    /// of one class does without.
    pub heads: Treap<HeadKey>,
    pub within_limits: Count,
    /// Those whose users have all that they may.
    pub at_user_limit: Count,
}

/// Of active classes.
#[derive(Clone, Copy, Default)]
pub(super) struct Count {
    pub classes: usize,
    pub awaiting_first_start: usize,
}

#[derive(PartialEq, Eq, Hash)]
struct Key<'a> {
    stream: usize,
    gpus: Gpus,
    lane: usize,
    team_with_quota: Option<usize>,
    limited_queues: [Option<usize>; 2],
    routes: Vec<(&'a Shape, Tier, Time)>,
    /// A job without GPUs is spread over nodes by its CPUs, so less of them need not fit better.
    spread_host: Option<Host>,
    /// A few such jobs would keep their whole group from being known to fit.
    is_host_hungry: bool,
}

impl<'a> Key<'a> {
    fn new(class: &'a Class, design: &Design, teams: &Teams) -> Self {
        let routes = class.routes.iter();
        let is_spread = |route: &Route| matches!(route.need.shape, Shape::Gang { gpus: 0, .. });
        let host = class.host();
        let is_host_hungry = class.ways().any(|(pool, portion)| {
            let pool = &design.pools[pool];
            let gpus = portion.share(pool).rounded_up();
            let node = Host::for_node(pool);
            let is_over = |asked: u64, of_node: u64| {
                u128::from(asked) * u128::from(pool.node.gpus)
                    > u128::from(of_node) * u128::from(gpus)
            };
            is_over(host.cpus.0, node.cpus.0) || is_over(host.memory.0, node.memory.0)
        });
        Self {
            stream: class.stream,
            gpus: class.gpus,
            lane: class.lane,
            team_with_quota: teams.has_quota(class.team).then_some(class.team),
            limited_queues: class.limits.queues,
            spread_host: routes.clone().any(is_spread).then_some(host),
            routes: routes
                .map(|route| (&route.need.shape, route.tier, route.after))
                .collect(),
            is_host_hungry,
        }
    }
}

/// Tells each class of its group.
pub(super) fn sort_into_groups(
    classes: &mut [Class],
    design: &Design,
    teams: &Teams,
) -> Vec<Group> {
    let mut ids = FxHashMap::<Key, GroupId>::default();
    let mut members: Vec<Vec<ClassId>> = Vec::new();
    for (id, class) in classes.iter().enumerate() {
        let group = *ids
            .entry(Key::new(class, design, teams))
            .or_insert(members.len());
        members.resize_with(members.len().max(group + 1), Vec::new);
        members[group].push(id);
    }
    for (group, members) in members.iter().enumerate() {
        for (index, class) in members.iter().enumerate() {
            classes[*class].membership = Membership {
                group,
                index,
                ..Membership::default()
            };
        }
    }
    members
        .into_iter()
        .map(|members| Group::new(members, classes))
        .collect()
}

impl Group {
    fn new(members: Vec<ClassId>, classes: &[Class]) -> Self {
        let mut routes = classes[members[0]].routes.clone();
        let mut largest: Vec<Need> = routes.iter().map(|route| route.need.clone()).collect();
        for class in &members {
            let bounds = routes.iter_mut().zip(&mut largest);
            for ((least, most), own) in bounds.zip(&classes[*class].routes) {
                least.need.host = least.need.host.least(own.need.host);
                most.host = most.host.most(own.need.host);
            }
        }
        Self {
            hosts: members.iter().map(|class| classes[*class].host()).collect(),
            routes,
            largest,
            active: Vec::new(),
            heads: Treap::with_room_for(members.len()),
            within_limits: Count::default(),
            at_user_limit: Count::default(),
            classes: members,
        }
    }

    /// Whether all its classes fit on a route that they need not wait for.
    pub fn fits_at_once(&self, cluster: &Cluster) -> bool {
        let mut routes = self.routes.iter().zip(&self.largest);
        routes.any(|(route, largest)| {
            route.after == Time::ZERO
                && cluster.has_enough_in_total(largest)
                && cluster.fits(largest)
        })
    }

    /// A class fits just if these hold its host. None where only a search can tell.
    pub fn free_hosts(&self, cluster: &Cluster) -> Option<FreeHosts> {
        cluster.free_hosts(self.routes.iter().map(|route| &route.need.shape))
    }

    fn count_of(&mut self, is_at_user_limit: bool) -> &mut Count {
        match is_at_user_limit {
            true => &mut self.at_user_limit,
            false => &mut self.within_limits,
        }
    }
}

impl Jobs<'_> {
    pub(super) fn active_classes(&self) -> impl Iterator<Item = ClassId> {
        let groups = self.active.iter().map(|group| &self.groups[*group]);
        groups.flat_map(|group| group.active.iter().copied())
    }

    /// For a class that had no job waiting.
    pub(super) fn activate(&mut self, id: ClassId) {
        let class = &mut self.classes[id];
        let group = &mut self.groups[class.membership.group];
        if group.active.is_empty() {
            self.active.push(class.membership.group);
        }
        class.membership.active_index = group.active.len();
        group.active.push(id);
        self.activations += 1;
        class.activation = self.activations;
        if let Some(user) = class.limits.user {
            self.active_by_user[user].push(id);
        }
    }

    /// For a class whose last job has left the queue.
    pub(super) fn deactivate(&mut self, id: ClassId) {
        let Membership {
            group,
            active_index,
            ..
        } = self.classes[id].membership;
        let active = &mut self.groups[group].active;
        active.swap_remove(active_index);
        if let Some(moved) = active.get(active_index) {
            self.classes[*moved].membership.active_index = active_index;
        }
        if active.is_empty() {
            self.active.retain(|other| *other != group);
        }
        if let Some(user) = self.classes[id].limits.user {
            self.active_by_user[user].retain(|other| *other != id);
        }
    }

    /// Brings a class's group up to date after its queue has changed.
    pub(super) fn refile(&mut self, id: ClassId, now: Time) {
        let Membership { group, index, .. } = self.classes[id].membership;
        if self.groups[group].classes.len() > 1 {
            self.recount(id);
            let entry = self
                .head_key(id, now)
                .map(|key| (key, self.shortest_to_try(id)));
            self.groups[group].heads.set(index, entry);
        }
    }

    /// The same after a job of this class has started or stopped, for its user's other classes.
    pub(super) fn refile_user(&mut self, of: ClassId) {
        let Some(user) = self.classes[of].limits.user else {
            return;
        };
        for place in 0..self.active_by_user[user].len() {
            let id = self.active_by_user[user][place];
            let Membership { group, index, .. } = self.classes[id].membership;
            if let Some((key, _)) = self.groups[group].heads.get(index) {
                self.recount(id);
                let entry = (key, self.shortest_to_try(id));
                self.groups[group].heads.set(index, Some(entry));
            }
        }
    }

    fn recount(&mut self, id: ClassId) {
        let class = &mut self.classes[id];
        let group = &mut self.groups[class.membership.group];
        if let Some((was_at_limit, jobs)) = class.membership.counted.take() {
            let count = group.count_of(was_at_limit);
            count.classes -= 1;
            count.awaiting_first_start -= jobs;
        }
        if class.waiting > 0 {
            let is_at_limit = !self.teams.user_allows(class);
            let count = group.count_of(is_at_limit);
            count.classes += 1;
            count.awaiting_first_start += class.awaiting_first_start;
            class.membership.counted = Some((is_at_limit, class.awaiting_first_start));
        }
    }

    /// Fair share's order moves with time, so its keys are only floors under the ranks.
    fn head_key(&self, id: ClassId, now: Time) -> Option<HeadKey> {
        let class = &self.classes[id];
        let job = class.members[class.queue.first_at_most(u64::MAX)?];
        let rank = match self.rules.order {
            Order::FairShare => self.teams.use_floor(class.team, now),
            _ => self.rank(class, job, now),
        };
        Some((rank, self.arrival(class, job), job))
    }

    /// A pass need not meet a class at its user's limit, unless it would be rejected, or an eviction
    /// could bring it back within the limit.
    fn shortest_to_try(&self, id: ClassId) -> u64 {
        let class = &self.classes[id];
        let must_be_met = self.rules.preempt || self.rules.blocked == Blocked::Reject;
        match must_be_met || self.teams.user_allows(class) {
            true => class.queue.least(),
            false => MinTree::ABSENT,
        }
    }
}
