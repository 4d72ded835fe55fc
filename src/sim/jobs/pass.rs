//! One pass of the scheduler over the queue.

use super::needs::{Route, Tier};
use super::running::Offer;
use super::walk::{Next, QueuedJob, Screen};
use super::{GroupId, JobId, Jobs};
use crate::cluster::{NodeId, Placement};
use crate::sim::calendar::Event;
use crate::sim::site::Site;
use crate::study::Blocked;
use crate::units::Time;

#[derive(Clone, Copy, PartialEq)]
enum Lane {
    Open,
    Stopped,
    /// A job waits for this time, and others may start only if they do not delay it.
    Reserved {
        head: JobId,
        until: Time,
    },
}

#[derive(Default)]
pub(super) struct Scratch {
    lanes: Vec<Lane>,
    /// They rejoin the queue when the pass is over.
    pub evicted: Vec<JobId>,
}

impl<'a> Jobs<'a> {
    pub fn schedule(&mut self, site: &mut Site<'a>) {
        if self.seen_epoch != site.epoch {
            self.seen_epoch = site.epoch;
            self.forecasts.fill_with(|| None);
            self.is_awake = true;
        }
        self.requeue_evicted(site);
        if !self.is_awake || self.active.is_empty() {
            return;
        }
        let cycle = self.rules.cycle;
        let mut due = if cycle == Time::ZERO {
            site.now
        } else {
            site.now.rounded_up_to(cycle)
        };
        let downtime = self.rules.downtime.map(|downtime| downtime.next(site.now));
        if let Some((_, end)) = downtime.filter(|(start, _)| *start <= due) {
            due = end;
        }
        if due == site.now {
            self.run_pass(site, self.rules.preempt);
            if self.requeue_evicted(site) {
                self.run_pass(site, false);
            }
            self.is_awake = false;
            due = downtime
                .filter(|_| !self.active.is_empty())
                .map_or(Time::NEVER, |(_, end)| end);
        }
        if self.next_wake != due {
            self.next_wake = due;
            site.calendar.add(due, Event::Schedule);
        }
    }

    fn requeue_evicted(&mut self, site: &mut Site) -> bool {
        let evicted = std::mem::take(&mut self.pass.evicted);
        for &id in &evicted {
            self.enqueue(site, id);
        }
        !evicted.is_empty()
    }

    fn run_pass(&mut self, site: &mut Site<'a>, may_preempt: bool) {
        if site.design.pools.iter().any(|pool| pool.owner.is_some()) {
            self.walk_queue(
                site,
                |jobs, site, group| jobs.screen_for_own_pools(site, group, may_preempt),
                |jobs, site, next| jobs.try_own_pools(site, next, may_preempt),
            );
        }
        self.pass.lanes.clear();
        self.pass.lanes.resize(self.forecasts.len(), Lane::Open);
        let screen = |jobs: &mut Self, site: &Site, group| jobs.screen(site, group, may_preempt);
        self.walk_queue(site, screen, |jobs, site, next| {
            let lane = jobs.classes[next.class].lane;
            match jobs.pass.lanes[lane] {
                Lane::Open => jobs.try_start(site, next, may_preempt),
                Lane::Stopped => Next::None,
                Lane::Reserved { head, until } => jobs.try_backfill(site, next, head, until),
            }
        });
    }

    /// For a walk in which nothing is evicted, and a job that cannot start is passed over.
    fn screen_by_room(&self, site: &Site, id: GroupId, is_open: impl Fn(&Route) -> bool) -> Screen {
        let group = &self.groups[id];
        let mut routes = group.routes.iter().filter(|route| is_open(route));
        let has_room = self.teams.team_allows(&self.classes[group.classes[0]])
            && routes.any(|route| site.cluster.fits(&route.need));
        match has_room {
            true => Screen::Fitting(Time::NEVER),
            false => Screen::None,
        }
    }

    fn screen_for_own_pools(&self, site: &Site, group: GroupId, may_preempt: bool) -> Screen {
        let is_owned = |route: &Route| route.tier == Tier::Owned;
        let could_evict = may_preempt && self.groups[group].routes.iter().any(is_owned);
        // A job over a limit is rejected in either walk.
        if could_evict || self.rules.blocked == Blocked::Reject {
            return Screen::Any;
        }
        self.screen_by_room(site, group, is_owned)
    }

    fn screen(&mut self, site: &Site, id: GroupId, may_preempt: bool) -> Screen {
        let group = &self.groups[id];
        let skips = self.rules.blocked == Blocked::Skip && !may_preempt;
        match self.pass.lanes[self.classes[group.classes[0]].lane] {
            Lane::Open if skips => self.screen_by_room(site, id, |_| true),
            Lane::Open => Screen::Any,
            Lane::Stopped => Screen::None,
            Lane::Reserved { head, until } => {
                let mut routes = group.routes.iter();
                if !routes.any(|route| site.cluster.fits(&route.need)) {
                    return Screen::None;
                }
                let longest = self.time_to_downtime(site.now);
                let has_no_spare = !self.may_be_spare(site, head, &group.routes)
                    || self.is_all_room_reserved(site, head, until, id);
                match has_no_spare {
                    true => Screen::Fitting(longest.min(until - site.now)),
                    false => Screen::Fitting(longest),
                }
            }
        }
    }

    fn try_own_pools(&mut self, site: &mut Site<'a>, next: QueuedJob, may_preempt: bool) -> Next {
        let mut owned = self.classes[next.class]
            .routes
            .iter()
            .filter(|route| route.tier == Tier::Owned);
        let mut found = owned.find_map(|route| site.find_held(&route.need));
        if found.is_none() && may_preempt {
            found = self.preempt(site, next.job, Tier::Owned);
        }
        let Some(placement) = found else {
            return Next::None;
        };
        let offer = self.offer(site, next.job, placement);
        if offer.estimate > self.time_to_downtime(site.now) {
            return Next::NoLongerThan(self.time_to_downtime(site.now));
        }
        self.start(site, next.job, offer);
        Next::Any
    }

    /// Fixed pools come first, then elastic nodes that are running, and new ones last.
    fn find(
        &mut self,
        site: &mut Site<'a>,
        id: JobId,
        may_preempt: bool,
        allowed: &dyn Fn(NodeId) -> bool,
    ) -> Option<Placement> {
        let Site {
            cluster,
            placer,
            nodes,
            ..
        } = site;
        let mut routes = self.class_of(id).routes.iter();
        let is_held = |node| nodes.is_held(node) && allowed(node);
        if let Some(placement) =
            routes.find_map(|route| cluster.find(&route.need, placer, &is_held))
        {
            return Some(placement);
        }
        if may_preempt && let Some(placement) = self.preempt(site, id, Tier::Fixed) {
            return Some(placement);
        }
        let routes = self.class_of(id).routes_after(self.waited(id, site.now));
        let mut elastic = routes.filter(|route| route.tier == Tier::Elastic);
        elastic.find_map(|route| site.cluster.find(&route.need, &mut site.placer, allowed))
    }

    /// The longest that a job which starts now may be expected to take.
    pub(super) fn time_to_downtime(&self, now: Time) -> Time {
        let Some(downtime) = self.rules.downtime else {
            return Time::NEVER;
        };
        let (start, _) = downtime.next(now);
        let left = start - now;
        // A job that is longer than the time between downtimes would never start, so it may just
        // after one.
        if left + self.rules.cycle < downtime.uptime() {
            left
        } else {
            Time::NEVER
        }
    }

    fn try_start(&mut self, site: &mut Site<'a>, next: QueuedJob, may_preempt: bool) -> Next {
        let id = next.job;
        let lane = self.classes[next.class].lane;
        let longest = self.time_to_downtime(site.now);
        let could_end_in_time =
            self.classes[next.class].queue.get(next.position) <= longest.nanos();
        let found = if could_end_in_time {
            self.find(site, id, may_preempt, &|_| true)
        } else {
            None
        };
        let offer = found.map(|placement| self.offer(site, id, placement));
        let is_too_long = !could_end_in_time || offer.is_some();
        if let Some(offer) = offer.filter(|offer| offer.estimate <= longest) {
            self.start(site, id, offer);
            return Next::Any;
        }
        match self.rules.blocked {
            Blocked::Wait => self.pass.lanes[lane] = Lane::Stopped,
            Blocked::Reject => return self.pass_over(site, id),
            Blocked::Skip => {}
            // Nothing can be promised to a job whose nodes are away, so the next in line gets the
            // reservation.
            Blocked::Backfill => {
                if let Some(soonest) = self.forecast_start(site, id) {
                    let shortest =
                        Time::from_nanos(self.classes[next.class].queue.get(next.position));
                    let clashes = longest != Time::NEVER && soonest + shortest > site.now + longest;
                    let until = if is_too_long || clashes {
                        soonest.max(site.now + longest)
                    } else {
                        soonest
                    };
                    self.pass.lanes[lane] = Lane::Reserved { head: id, until };
                }
            }
        }
        if is_too_long {
            Next::NoLongerThan(longest)
        } else {
            Next::None
        }
    }

    fn try_backfill(
        &mut self,
        site: &mut Site<'a>,
        next: QueuedJob,
        head: JobId,
        until: Time,
    ) -> Next {
        let id = next.job;
        let class = &self.classes[next.class];
        let longest = self.time_to_downtime(site.now);
        if !class
            .routes
            .iter()
            .any(|route| site.cluster.fits(&route.need))
        {
            return Next::None;
        }
        let is_too_long = class.queue.get(next.position) > (until - site.now).nanos();
        if is_too_long && !self.may_be_spare(site, head, &class.routes) {
            return Next::NoLongerThan(longest.min(until - site.now));
        }
        let Some(placement) = self.find(site, id, false, &|_| true) else {
            return Next::None;
        };
        let offer = self.offer(site, id, placement);
        if offer.estimate > longest {
            return Next::NoLongerThan(longest);
        }
        let harmless = if site.now + offer.estimate <= until {
            Some(offer)
        } else {
            self.on_spare_nodes(site, id, head, offer)
                .filter(|offer| offer.estimate <= longest)
        };
        let Some(offer) = harmless else {
            return Next::NoLongerThan(longest.min(until - site.now));
        };
        self.start(site, id, offer);
        Next::Any
    }

    /// The offer or another, if it uses only what the reservation leaves spare.
    fn on_spare_nodes(
        &mut self,
        site: &mut Site<'a>,
        id: JobId,
        head: JobId,
        offer: Offer,
    ) -> Option<Offer> {
        let Some(reserved) = self.displaced_by(site.now, head, &offer.placement) else {
            return Some(offer);
        };
        let is_spare = |node| {
            reserved
                .binary_search_by_key(&node, |claim| claim.node)
                .is_err()
        };
        let elsewhere = self.find(site, id, false, &is_spare)?;
        Some(self.offer(site, id, elsewhere))
    }
}
