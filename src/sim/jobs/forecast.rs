//! When a blocked job can start, for EASY backfill.
//!
//! A copy of the cluster is kept as it will be at a cutoff time, when every job expected to end by
//! then has gone. Moving the cutoff a little from pass to pass is much cheaper than replaying all
//! running jobs each time.

use std::ops::Bound::{Excluded, Unbounded};

use super::classes::Class;
use super::needs::Route;
use super::{ClassId, GroupId, JobId, Jobs};
use crate::cluster::{Claim, Cluster, Placement, Placer};
use crate::sim::site::Site;
use crate::units::Time;

pub(super) struct Forecast<'a> {
    cluster: Cluster<'a>,
    cutoff: Time,
    /// The class, and how many routes it had, that is known not to fit before the cutoff.
    settled_for: Option<(ClassId, usize)>,
}

impl Forecast<'_> {
    pub fn note_start(&mut self, expected_end: Time, placement: &[Claim]) {
        if expected_end > self.cutoff {
            self.cluster.claim(placement);
        }
    }

    pub fn note_stop(&mut self, expected_end: Time, placement: &[Claim]) {
        if expected_end > self.cutoff {
            self.cluster.release(placement);
        }
        if expected_end >= self.cutoff {
            self.settled_for = None;
        }
    }

    fn claim_all<'p>(&mut self, placements: impl Iterator<Item = &'p Placement>) {
        for placement in placements {
            self.cluster.claim(placement);
        }
    }

    fn release_all<'p>(&mut self, placements: impl Iterator<Item = &'p Placement>) {
        for placement in placements {
            self.cluster.release(placement);
        }
    }

    fn find(&self, class: &Class, waited: Time) -> Option<Placement> {
        class.routes_after(waited).find_map(|route| {
            self.cluster
                .find(&route.need, &mut Placer::best_fit(), &|_| true)
        })
    }

    fn fits(&self, class: &Class, waited: Time) -> bool {
        class
            .routes_after(waited)
            .any(|route| self.cluster.fits(&route.need))
    }

    fn fits_beside(&mut self, placement: &[Claim], class: &Class, waited: Time) -> bool {
        self.cluster.claim(placement);
        let fits = self.fits(class, waited);
        self.cluster.release(placement);
        fits
    }
}

impl<'a> Jobs<'a> {
    /// None if the job would not fit even with every running job gone.
    pub(super) fn forecast_start(&mut self, site: &Site<'a>, id: JobId) -> Option<Time> {
        let class_id = self.entries[id as usize].class as usize;
        let waited = self.waited(id, site.now);
        let Self {
            classes,
            forecasts,
            expected_ends,
            running,
            ..
        } = self;
        let class = &classes[class_id];
        let ending_at = |time: Time| {
            expected_ends
                .range((time, 0)..=(time, JobId::MAX))
                .map(|(_, id)| &running[id].placement)
        };
        let forecast = forecasts[class.lane].get_or_insert_with(|| {
            let mut forecast = Forecast {
                cluster: site.cluster.clone(),
                cutoff: Time::ZERO,
                settled_for: None,
            };
            forecast.release_all(ending_at(Time::ZERO));
            forecast
        });
        let this = Some((class_id, class.routes_after(waited).count()));
        while !forecast.fits(class, waited) {
            forecast.settled_for = this;
            let mut later =
                expected_ends.range((Excluded((forecast.cutoff, JobId::MAX)), Unbounded));
            let (next_end, _) = later.next()?;
            forecast.cutoff = *next_end;
            forecast.release_all(ending_at(forecast.cutoff));
        }
        while forecast.settled_for != this && forecast.cutoff > site.now {
            forecast.claim_all(ending_at(forecast.cutoff));
            if forecast.fits(class, waited) {
                let earlier = expected_ends.range(..(forecast.cutoff, 0)).next_back();
                forecast.cutoff = earlier.map_or(Time::ZERO, |(time, _)| *time);
            } else {
                forecast.release_all(ending_at(forecast.cutoff));
                forecast.settled_for = this;
            }
        }
        Some(forecast.cutoff.max(site.now))
    }

    /// False only if a job with these routes and the head could not both run, wherever they went.
    pub(super) fn may_be_spare(&self, site: &Site, head: JobId, routes: &[Route]) -> bool {
        let head = self.class_of(head);
        let (Some(forecast), [pool]) = (&self.forecasts[head.lane], &site.design.pools[..]) else {
            return true;
        };
        let totals = forecast.cluster.totals(0);
        let least = |routes: &[Route]| {
            routes
                .iter()
                .flat_map(|route| route.need.ways())
                .map(|(_, portion)| portion.share(pool))
                .min()
                .unwrap_or_default()
        };
        let cpus = |routes: &[Route]| routes[0].need.host.cpus.0;
        let all_cpus = pool
            .node
            .cpus
            .map_or(u64::MAX, |cpus| cpus.0 * u64::from(pool.count));
        // Shares of the host are rounded down on each node, so a little is allowed for.
        let free_cpus =
            (all_cpus - totals.allocated_cpus.0).saturating_add(2 * u64::from(pool.count));
        let has_cpus = cpus(&head.routes) + cpus(routes) <= free_cpus;
        least(&head.routes) + least(routes) <= totals.free + totals.stranded && has_cpus
    }

    /// True only if the group's jobs would displace the head from any node that has room for them.
    /// Later starts cannot change that, as they only take room.
    pub(super) fn is_all_room_reserved(
        &mut self,
        site: &Site,
        head: JobId,
        until: Time,
        group: GroupId,
    ) -> bool {
        let class = &self.classes[self.entries[head as usize].class as usize];
        let waited = self.waited(head, site.now);
        let group = &self.groups[group];
        let forecast = self.forecasts[class.lane].as_mut();
        // A job that ends between the two takes room in the forecast without being asked this.
        let Some(forecast) = forecast.filter(|forecast| forecast.cutoff == until) else {
            return false;
        };
        let cluster = &site.cluster;
        let is_reserved = |route: &Route| {
            let gpus = cluster.footprint(&route.need).gpus;
            // Beyond this, asking each class is cheaper.
            let most_nodes = group.active.len() as u64;
            if gpus == 0 || cluster.count_nodes_with(&route.need, gpus) > most_nodes {
                return false;
            }
            let mut claims = cluster.claims_on_nodes_with(&route.need, gpus);
            claims.all(|claim| !forecast.fits_beside(&[claim], class, waited))
        };
        group.routes.iter().all(is_reserved)
    }

    /// Where the head would go, if it no longer fits at its time with `placement` taken.
    pub(super) fn displaced_by(
        &mut self,
        now: Time,
        head: JobId,
        placement: &[Claim],
    ) -> Option<Placement> {
        let class = &self.classes[self.entries[head as usize].class as usize];
        let waited = self.waited(head, now);
        let forecast = self.forecasts[class.lane].as_mut()?;
        if forecast.fits_beside(placement, class, waited) {
            None
        } else {
            forecast.find(class, waited)
        }
    }
}
