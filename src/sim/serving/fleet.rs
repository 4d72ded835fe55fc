//! Replicas on the cluster: placing, starting, scaling, draining and losing them.

use super::autoscale::{Observation, Scaler};
use super::seating::{largest_first, needs_of, placer_for_replicas};
use super::{Reading, ReplicaId};
use crate::cluster::{Claim, GpuId, Need, Placement};
use crate::perf::Part;
use crate::sim::calendar::Event;
use crate::sim::meter::Holder;
use crate::sim::site::Site;
use crate::sim::supply::place_with_other_layout;
use crate::study::{Autoscale, Deployment, LayoutChange, Metric};
use crate::units::Time;

#[derive(Clone, Debug, Default)]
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

pub(in crate::sim) struct Fleet {
    groups: Vec<Group>,
    is_awake: bool,
    seen_epoch: Option<u64>,
    next_wake: Time,
}

/// One deployment's replicas, oldest first.
struct Group {
    id: usize,
    /// In its own pool, then in the pool that stands in for it.
    needs: Vec<Need>,
    wanted: u32,
    /// How many are wanted but not placed, and since when.
    missing: (u32, Time),
    members: Vec<Member>,
    scaler: Option<Scaler>,
    /// With no replica ready there is nothing to measure, so the autoscaler rests until there is one.
    scaler_rests: bool,
    score: DeploymentScore,
}

struct Member {
    placement: Placement,
    claimed_at: Time,
    ready_at: Time,
    /// None until it is ready.
    replica: Option<ReplicaId>,
    is_draining: bool,
    last_reading: Reading,
}

impl Member {
    fn is_serving(&self) -> bool {
        self.replica.is_some() && !self.is_draining
    }

    fn must_leave(&self, site: &Site) -> bool {
        let claim = &self.placement[0];
        site.nodes.is_warned(claim.node) || claim.gpus().any(|gpu| site.layouts.is_locked(gpu))
    }

    /// One on a stand-in node whose spot node is back serves only until it is replaced.
    fn is_staying(&self, site: &Site) -> bool {
        !self.is_draining && site.cluster.is_open(self.placement[0].node)
    }
}

impl Fleet {
    pub fn new(site: &mut Site) -> Self {
        let groups = site.design.deployments.iter().enumerate().map(|(id, spec)| {
            let (wanted, next, scaler) = match &spec.autoscale {
                None => (spec.replicas, Time::NEVER, None),
                Some(Autoscale::Schedule(timetable)) => (timetable.at(Time::ZERO).0, timetable.at(Time::ZERO).1, None),
                Some(Autoscale::Feedback(rule)) => (spec.replicas, rule.sync, Some(Scaler::new(*rule, spec.replicas))),
            };
            site.calendar.add(next, Event::Autoscale { deployment: id });
            let (needs, score) = (needs_of(site.design, spec), DeploymentScore::default());
            Group {
                id,
                needs,
                wanted,
                missing: (0, Time::ZERO),
                members: Vec::new(),
                scaler,
                scaler_rests: false,
                score,
            }
        });
        Self { groups: groups.collect(), is_awake: true, seen_epoch: None, next_wake: Time::NEVER }
    }

    pub fn wake(&mut self) {
        self.is_awake = true;
    }

    /// Brings the replicas that there are towards those that are wanted.
    pub fn reconcile(&mut self, site: &mut Site, evict: Evict) {
        let is_short = self.groups.iter().any(|group| group.missing.0 > 0);
        if self.groups.is_empty() || !(self.is_awake || is_short || self.seen_epoch != Some(site.epoch)) {
            return;
        }
        if self.seen_epoch.is_none() {
            self.place_first_replicas(site);
        }
        self.groups.iter_mut().for_each(|group| group.shrink(site));
        for id in largest_first(site.design) {
            self.groups[id].grow(site, evict);
        }
        self.groups.iter_mut().for_each(|group| group.open_ready(site));
        site.serving.unpark(site.now);
        let wake = self.groups.iter_mut().map(|group| group.next_wake(site)).min().unwrap_or(Time::NEVER);
        if wake != self.next_wake {
            site.calendar.add(wake, Event::Replicas);
        }
        (self.is_awake, self.seen_epoch, self.next_wake) = (false, Some(site.epoch), wake);
    }

    /// The replicas that never go come first, so that they sit where jobs are told to expect them.
    fn place_first_replicas(&mut self, site: &mut Site) {
        for only_fewest in [true, false] {
            for id in largest_first(site.design) {
                let group = &mut self.groups[id];
                let count = if only_fewest { site.design.deployments[id].fewest_replicas() } else { group.wanted };
                while group.members.len() < count as usize
                    && let Some(placement) = group.find(site, &mut |site, need| recut_at_once(site, need))
                {
                    site.claim(&placement);
                    site.skip_startup(placement[0].node);
                    group.add(site, placement, Time::ZERO);
                }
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
            while let Some(index) = group.members.iter().position(|member| is_lost(&member.placement[0])) {
                group.score.lost_replicas += u64::from(site.now >= site.workloads.warmup);
                group.remove(site, index);
            }
        }
    }

    pub fn unmet_needs(&self) -> impl Iterator<Item = (&Need, usize)> {
        self.groups.iter().filter(|group| group.missing.0 > 0).map(|group| (&group.needs[0], group.missing.0 as usize))
    }

    pub fn read_meters(&mut self, site: &mut Site, sign: f64) {
        for (group, worked) in self.groups.iter_mut().zip(site.serving.worked(site.now)) {
            group.score.busy_secs += sign * worked.secs();
        }
    }

    pub fn finish(self, site: &mut Site) -> Vec<DeploymentScore> {
        let scores = self.groups.into_iter().map(|mut group| {
            std::mem::take(&mut group.members).iter().for_each(|member| group.charge(site, member));
            group.set_missing(site, 0);
            group.score
        });
        scores.collect()
    }
}

/// At time zero, a pool that follows demand already has the layouts that its replicas need.
fn recut_at_once(site: &mut Site, need: &Need) -> Option<Placement> {
    let may_change = |plan: &crate::study::MigPlan, _| matches!(plan.change, LayoutChange::WithDemand);
    place_with_other_layout(&mut site.cluster, &site.design.pools, need, may_change).map(|(placement, _)| placement)
}

impl Group {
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
        if is_over && site.serving.parked(self.spec(site).service, site.now) == 0 { 0 } else { self.wanted as usize }
    }

    fn shrink(&mut self, site: &mut Site) {
        let target = self.target(site);
        let (mut staying, mut serving) = (0, 0);
        let mut leaving: Vec<bool> = self.members.iter().map(|member| member.must_leave(site)).collect();
        for (member, leaves) in self.members.iter().zip(&mut leaving).filter(|(member, _)| member.is_staying(site)) {
            *leaves |= staying >= target;
            staying += usize::from(!*leaves);
            serving += usize::from(!*leaves && member.ready_at <= site.now);
        }
        for (member, leaves) in self.members.iter().zip(&mut leaving).filter(|(member, _)| !member.is_staying(site)) {
            *leaves |= member.is_draining || serving >= target;
            serving += usize::from(!*leaves);
        }
        for index in (0..leaving.len()).rev().filter(|index| leaving[*index]) {
            match self.members[index].replica {
                Some(replica) if site.serving.read(replica, site.now).unfinished > 0 => {
                    site.serving.stop_routing_to(replica);
                    self.members[index].is_draining = true;
                }
                _ => self.remove(site, index),
            }
        }
    }

    fn grow(&mut self, site: &mut Site, evict: Evict) {
        let mut missing =
            self.target(site).saturating_sub(self.members.iter().filter(|it| it.is_staying(site)).count());
        while missing > 0
            && let Some(placement) = self.find(site, evict)
        {
            let spec = self.spec(site);
            let ready_at = site.claim(&placement) + site.cluster.time_to_cut(&placement) + spec.cold_start;
            self.score.cold_starts += u64::from(site.now >= site.workloads.warmup);
            self.add(site, placement, ready_at);
            missing -= 1;
        }
        self.set_missing(site, missing as u32);
    }

    fn find(&self, site: &mut Site, otherwise: Evict) -> Option<Placement> {
        let mut placer = placer_for_replicas(site.design);
        self.needs.iter().find_map(|need| {
            let held = site.cluster.find(need, &mut placer, &|node| site.nodes.is_held(node));
            held.or_else(|| site.cluster.find(need, &mut placer, &|_| true)).or_else(|| otherwise(site, need))
        })
    }

    fn set_missing(&mut self, site: &Site, missing: u32) {
        let (before, since) = std::mem::replace(&mut self.missing, (missing, site.now));
        self.score.unplaced_secs += f64::from(before) * site.meter.scored_secs(since, site.now);
    }

    fn add(&mut self, site: &mut Site, placement: Placement, ready_at: Time) {
        let (claimed_at, last_reading) = (site.now, Reading::default());
        self.members.push(Member { placement, claimed_at, ready_at, replica: None, is_draining: false, last_reading });
        site.epoch += 1;
    }

    fn open_ready(&mut self, site: &mut Site) {
        let is_time_sliced = matches!(self.spec(site).device.part, Part::TimeSliced(_));
        for member in self.members.iter_mut().filter(|member| member.replica.is_none()) {
            if member.ready_at <= site.now {
                let claim = &member.placement[0];
                let gpu: Option<GpuId> = claim.gpus().next().filter(|_| is_time_sliced);
                let replica =
                    site.serving.add_replica(self.id, gpu.map(|gpu| (gpu, site.cluster.pool_id(gpu.node))), site.now);
                (member.replica, member.last_reading) = (Some(replica), site.serving.read(replica, site.now));
            }
        }
        let serving = self.members.iter().filter(|member| member.is_serving()).count() as u32;
        self.score.peak_replicas = self.score.peak_replicas.max(serving);
        if let Some(scaler) = self.scaler.as_ref().filter(|_| self.scaler_rests && serving > 0) {
            self.scaler_rests = false;
            let next = (site.now + Time::NANOSECOND).rounded_up_to(scaler.spec.sync);
            site.calendar.add(next, Event::Autoscale { deployment: self.id });
        }
    }

    fn next_wake(&mut self, site: &mut Site) -> Time {
        let (soon, is_elastic) = (site.now + Time::NANOSECOND, self.is_elastic(site));
        let wakes = self.members.iter().map(|member| match member.replica {
            None => member.ready_at,
            Some(replica) if member.is_draining => site.serving.read(replica, site.now).next_change.max(soon),
            Some(_) if is_elastic => soon.max(site.workloads.horizon + Time::NANOSECOND),
            Some(_) => Time::NEVER,
        });
        wakes.min().unwrap_or(Time::NEVER)
    }

    fn remove(&mut self, site: &mut Site, index: usize) {
        let member = self.members.remove(index);
        if let Some(replica) = member.replica {
            site.serving.remove_replica(replica, site.now);
        }
        self.charge(site, &member);
        site.release(&member.placement);
        site.epoch += 1;
    }

    fn charge(&mut self, site: &mut Site, member: &Member) {
        let holder = Holder { workload: self.spec(site).service, team: None };
        site.meter.charge(holder, &site.cluster.by_pool(&member.placement), member.claimed_at, site.now);
        self.score.ready_secs += site.meter.scored_secs(member.ready_at, site.now);
    }

    /// Gives the replicas wanted, and when to ask again.
    fn ask_scaler(&mut self, site: &mut Site) -> (u32, Time) {
        let service = self.spec(site).service;
        let Some(scaler) = &mut self.scaler else { return (self.wanted, Time::NEVER) };
        let (now, rule, stretch) = (site.now, scaler.spec, site.workloads.services[service].trace.stretch);
        let parked = site.serving.parked(service, now);
        let mut seen = Observation { current: self.wanted, ready: 0, total: 0.0, has_work: parked > 0 };
        for member in self.members.iter_mut().filter(|member| !member.is_draining) {
            let Some(reading) = member.replica.map(|replica| site.serving.read(replica, now)) else { continue };
            let last = std::mem::replace(&mut member.last_reading, reading);
            seen.ready += 1;
            seen.has_work |= reading.unfinished > 0 || reading.received > last.received;
            seen.total += match rule.metric {
                Metric::Concurrency => reading.unfinished as f64,
                Metric::Queue => reading.waiting as f64,
                Metric::Rate => (reading.received - last.received) as f64 / stretch.own(rule.sync).secs(),
                Metric::Utilization if reading.own_time == last.own_time => 0.0,
                Metric::Utilization => {
                    (reading.worked - last.worked).secs() / (reading.own_time - last.own_time).secs()
                }
            };
        }
        let wanted = scaler.decide(now, seen);
        self.scaler_rests = seen.ready == 0 && wanted > 0;
        let next = match self.scaler_rests {
            true => Time::NEVER,
            false if wanted > rule.min || seen.has_work => now + rule.sync,
            // Nothing can change until the next arrival, so the idle periods are skipped.
            false => match site.serving.next_arrival(service) {
                Time::NEVER => now + rule.sync.max(Time::HOUR),
                arrival => (now + rule.sync).max(arrival.rounded_up_to(rule.sync) - rule.sync),
            },
        };
        (wanted, next)
    }
}
