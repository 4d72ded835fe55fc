//! One deployment's replicas, from being placed until they have drained or are lost.

use super::autoscale::{Observation, Scaler};
use super::placement::{needs_for, placer_for_replicas};
use crate::cluster::{Claim, GpuId, Need, Placement};
use crate::perf::DevicePart;
use crate::sim::calendar::Event;
use crate::sim::meter::Holder;
use crate::sim::serving::{Reading, ReplicaId};
use crate::sim::site::Site;
use crate::sim::site::place_with_other_layout;
use crate::study::{Autoscale, Deployment, LayoutChange, Metric, MigPlan};
use crate::units::Time;

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct DeploymentScore {
    /// Time that replicas were ready, and the part of it in which they had work.
    pub ready_secs: f64,
    pub busy_secs: f64,
    pub peak_replicas: u32,
    pub cold_starts: u64,
    pub lost_replicas: u64,
    /// Time for which replicas were wanted and found no room.
    pub unplaced_secs: f64,
}

/// Evicts jobs to make room for a replica, if it may.
pub(in crate::sim) type Evict<'e> = &'e mut dyn FnMut(&mut Site, &Need) -> Option<Placement>;

/// One deployment's replicas, oldest first.
pub(super) struct Group {
    id: usize,
    /// In its own pool, then in the pool that stands in for it.
    pub needs: Vec<Need>,
    pub wanted: u32,
    /// How many are wanted but not placed.
    pub missing: u32,
    missing_since: Time,
    members: Vec<Member>,
    scaler: Option<Scaler>,
    /// With no replica ready there is nothing to measure, so the autoscaler rests until there is
    /// one.
    scaler_rests: bool,
    pub score: DeploymentScore,
}

struct Member {
    placement: Placement,
    claimed_at: Time,
    ready_at: Time,
    state: ReplicaState,
    last_reading: Reading,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ReplicaState {
    Starting,
    Serving(ReplicaId),
    /// It finishes what it has, and gets no more.
    Draining(ReplicaId),
}

impl Member {
    fn is_serving(&self) -> bool {
        matches!(self.state, ReplicaState::Serving(_))
    }

    fn is_draining(&self) -> bool {
        matches!(self.state, ReplicaState::Draining(_))
    }

    fn replica(&self) -> Option<ReplicaId> {
        match self.state {
            ReplicaState::Starting => None,
            ReplicaState::Serving(replica) | ReplicaState::Draining(replica) => Some(replica),
        }
    }

    fn must_leave(&self, site: &Site) -> bool {
        self.placement.iter().any(|claim| {
            site.nodes.is_warned(claim.node) || claim.gpus().any(|gpu| site.layouts.is_locked(gpu))
        })
    }

    /// One on a stand-in node whose spot node is back serves only until it is replaced.
    fn is_staying(&self, site: &Site) -> bool {
        let is_open = |claim: &Claim| site.cluster.is_open(claim.node);
        !self.is_draining() && self.placement.iter().all(is_open)
    }
}

/// At time zero, a pool that follows demand already has the layouts that its replicas need.
fn recut_at_once(site: &mut Site, need: &Need) -> Option<Placement> {
    let may_change = |plan: &MigPlan, _| matches!(plan.change, LayoutChange::WithDemand);
    place_with_other_layout(&mut site.cluster, &site.design.pools, need, may_change)
        .map(|(placement, _)| placement)
}

impl Group {
    /// Also books the autoscaler's first turn.
    pub fn new(site: &mut Site, id: usize) -> Self {
        let spec = &site.design.deployments[id];
        let (wanted, next, scaler) = match &spec.autoscale {
            None => (spec.replicas, Time::NEVER, None),
            Some(Autoscale::Schedule(timetable)) => {
                let (wanted, next) = timetable.at(Time::ZERO);
                (wanted, next, None)
            }
            Some(Autoscale::Feedback(rule)) => (
                spec.replicas,
                rule.sync,
                Some(Scaler::new(*rule, spec.replicas)),
            ),
        };
        site.calendar.add(next, Event::Autoscale { deployment: id });
        Self {
            id,
            needs: needs_for(site.design, spec),
            wanted,
            missing: 0,
            missing_since: Time::ZERO,
            members: Vec::new(),
            scaler,
            scaler_rests: false,
            score: DeploymentScore::default(),
        }
    }

    /// Brings it up to `count` replicas that are ready at time zero, as far as there is room.
    pub fn place_at_once(&mut self, site: &mut Site, count: u32) {
        while self.members.len() < count as usize
            && let Some(placement) = self.find(site, &mut recut_at_once)
        {
            site.claim(&placement);
            for claim in &placement {
                site.skip_startup(claim.node);
            }
            self.add(site, placement, Time::ZERO);
        }
    }

    pub fn lose_where(&mut self, site: &mut Site, is_lost: impl Fn(&Claim) -> bool) {
        while let Some(index) = self
            .members
            .iter()
            .position(|member| member.placement.iter().any(&is_lost))
        {
            self.score.lost_replicas += u64::from(site.now >= site.workloads.warmup);
            self.remove(site, index);
        }
    }

    pub fn finish(mut self, site: &mut Site) -> DeploymentScore {
        for member in std::mem::take(&mut self.members) {
            self.charge(site, &member);
        }
        self.set_missing(site, 0);
        self.score
    }

    fn spec<'a>(&self, site: &Site<'a>) -> &'a Deployment {
        &site.design.deployments[self.id]
    }

    fn is_elastic(&self, site: &Site) -> bool {
        let pool = self.spec(site).pool;
        site.design.pools[pool].elastic.is_some() || site.design.stand_in_of(pool).is_some()
    }

    /// Once the arrivals are over, rented replicas finish what they have and go.
    fn target(&self, site: &mut Site) -> usize {
        let is_over = site.now > site.workloads.horizon && self.is_elastic(site);
        let service = self.spec(site).service;
        if is_over
            && site.serving.parked(service, site.now) == 0
            && !site.serving.is_handing_over(service)
        {
            0
        } else {
            self.wanted as usize
        }
    }

    pub fn shrink(&mut self, site: &mut Site) {
        let target = self.target(site);
        let mut staying = 0;
        let mut serving = 0;
        let mut leaving: Vec<bool> = self
            .members
            .iter()
            .map(|member| member.must_leave(site))
            .collect();
        for (member, leaves) in self
            .members
            .iter()
            .zip(&mut leaving)
            .filter(|(member, _)| member.is_staying(site))
        {
            *leaves |= staying >= target;
            staying += usize::from(!*leaves);
            serving += usize::from(!*leaves && member.ready_at <= site.now);
        }
        for (member, leaves) in self
            .members
            .iter()
            .zip(&mut leaving)
            .filter(|(member, _)| !member.is_staying(site))
        {
            *leaves |= member.is_draining() || serving >= target;
            serving += usize::from(!*leaves);
        }
        for index in (0..leaving.len()).rev().filter(|index| leaving[*index]) {
            match self.members[index].replica() {
                Some(replica) if site.serving.read(replica, site.now).unfinished > 0 => {
                    site.serving.stop_routing_to(replica);
                    self.members[index].state = ReplicaState::Draining(replica);
                }
                _ => self.remove(site, index),
            }
        }
    }

    pub fn grow(&mut self, site: &mut Site, evict: Evict) {
        let staying = self
            .members
            .iter()
            .filter(|member| member.is_staying(site))
            .count();
        let mut missing = self.target(site).saturating_sub(staying);
        while missing > 0
            && let Some(placement) = self.find(site, evict)
        {
            let spec = self.spec(site);
            let ready_at =
                site.claim(&placement) + site.cluster.time_to_cut(&placement) + spec.cold_start;
            self.score.cold_starts += u64::from(site.now >= site.workloads.warmup);
            self.add(site, placement, ready_at);
            missing -= 1;
        }
        self.set_missing(site, missing as u32);
    }

    fn find(&self, site: &mut Site, otherwise: Evict) -> Option<Placement> {
        let mut placer = placer_for_replicas(site.design);
        self.needs.iter().find_map(|need| {
            let held = site
                .cluster
                .find(need, &mut placer, &|node| site.nodes.is_held(node));
            held.or_else(|| site.cluster.find(need, &mut placer, &|_| true))
                .or_else(|| otherwise(site, need))
        })
    }

    fn set_missing(&mut self, site: &Site, missing: u32) {
        let secs = site.meter.scored_secs(self.missing_since, site.now);
        self.score.unplaced_secs += f64::from(self.missing) * secs;
        self.missing = missing;
        self.missing_since = site.now;
    }

    fn add(&mut self, site: &mut Site, placement: Placement, ready_at: Time) {
        self.members.push(Member {
            placement,
            claimed_at: site.now,
            ready_at,
            state: ReplicaState::Starting,
            last_reading: Reading::default(),
        });
        site.epoch += 1;
    }

    pub fn open_ready(&mut self, site: &mut Site) {
        let is_time_sliced = matches!(self.spec(site).device.part, DevicePart::TimeSliced(_));
        for member in &mut self.members {
            if member.state == ReplicaState::Starting && member.ready_at <= site.now {
                let claim = &member.placement[0];
                let gpu: Option<GpuId> = claim.gpus().next().filter(|_| is_time_sliced);
                let time_sliced = gpu.map(|gpu| (gpu, site.cluster.pool_id(gpu.node)));
                let replica = site.serving.add_replica(self.id, time_sliced, site.now);
                member.state = ReplicaState::Serving(replica);
                member.last_reading = site.serving.read(replica, site.now);
            }
        }
        let serving = self
            .members
            .iter()
            .filter(|member| member.is_serving())
            .count() as u32;
        self.score.peak_replicas = self.score.peak_replicas.max(serving);
        if self.scaler_rests
            && serving > 0
            && let Some(scaler) = &self.scaler
        {
            self.scaler_rests = false;
            let next = (site.now + Time::NANOSECOND).rounded_up_to(scaler.spec.sync);
            site.calendar.add(
                next,
                Event::Autoscale {
                    deployment: self.id,
                },
            );
        }
    }

    pub fn next_wake(&mut self, site: &mut Site) -> Time {
        let soon = site.now + Time::NANOSECOND;
        let is_elastic = self.is_elastic(site);
        let service = self.spec(site).service;
        let may_go_at = match site.serving.is_handing_over(service) {
            true => soon.max(site.serving.next_handover(service)),
            false => soon,
        };
        let wakes = self.members.iter().map(|member| match member.state {
            ReplicaState::Starting => member.ready_at,
            ReplicaState::Draining(replica) => {
                site.serving.read(replica, site.now).next_change.max(soon)
            }
            ReplicaState::Serving(_) if is_elastic => {
                may_go_at.max(site.workloads.horizon + Time::NANOSECOND)
            }
            ReplicaState::Serving(_) => Time::NEVER,
        });
        wakes.min().unwrap_or(Time::NEVER)
    }

    fn remove(&mut self, site: &mut Site, index: usize) {
        let member = self.members.remove(index);
        if let Some(replica) = member.replica() {
            site.serving.remove_replica(replica, site.now);
        }
        self.charge(site, &member);
        site.release(&member.placement);
        site.epoch += 1;
    }

    fn charge(&mut self, site: &mut Site, member: &Member) {
        let holder = Holder {
            workload: self.spec(site).service,
            team: None,
        };
        site.meter.charge(
            holder,
            &site.cluster.by_pool(&member.placement),
            member.claimed_at,
            site.now,
        );
        self.score.ready_secs += site.meter.scored_secs(member.ready_at, site.now);
    }

    /// Gives the replicas wanted, and when to ask again.
    pub fn ask_scaler(&mut self, site: &mut Site) -> (u32, Time) {
        let service = self.spec(site).service;
        let Some(scaler) = &mut self.scaler else {
            return (self.wanted, Time::NEVER);
        };
        let now = site.now;
        let rule = scaler.spec;
        let sampling = site.workloads.services[service].trace.sampling;
        let parked = site.serving.parked(service, now);
        let mut seen = Observation {
            current: self.wanted,
            ready: 0,
            total: 0.0,
            has_work: parked > 0,
        };
        for member in &mut self.members {
            let ReplicaState::Serving(replica) = member.state else {
                continue;
            };
            let reading = site.serving.read(replica, now);
            let last = std::mem::replace(&mut member.last_reading, reading);
            seen.ready += 1;
            seen.has_work |= reading.unfinished > 0 || reading.received > last.received;
            seen.total += match rule.metric {
                Metric::Concurrency => (reading.unfinished - reading.deferred) as f64,
                Metric::Queue => (reading.waiting - reading.deferred) as f64,
                Metric::Rate => {
                    (reading.received - last.received) as f64
                        / sampling.to_service_time(rule.sync).secs()
                }
                Metric::Utilization if reading.own_time == last.own_time => 0.0,
                Metric::Utilization => {
                    (reading.worked - last.worked).secs()
                        / (reading.own_time - last.own_time).secs()
                }
            };
        }
        let wanted = scaler.decide(now, seen);
        self.scaler_rests = seen.ready == 0 && wanted > 0;
        let next = if self.scaler_rests {
            Time::NEVER
        } else if wanted > rule.min || seen.has_work {
            now + rule.sync
        } else {
            // Nothing can change until the next arrival, so the idle periods are skipped.
            match site.serving.next_arrival(service) {
                Time::NEVER => now + rule.sync.max(Time::HOUR),
                arrival => (now + rule.sync).max(arrival.rounded_up_to(rule.sync) - rule.sync),
            }
        };
        (wanted, next)
    }
}
