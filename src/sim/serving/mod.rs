//! Requests on replicas. Between cluster events this runs on its own, straight down each trace.

mod arrivals;
mod batch;
mod blocks;
mod engine;
mod handover;
mod llm;
mod prefix;
mod queue;
mod router;
mod run;
mod score;

mod service;
mod sliced;
mod work;

use std::cmp::Reverse;

use indexmap::IndexMap;

pub(crate) use engine::ReplicaEngine;

pub(crate) use score::{ServiceScore, TrafficScore};

pub(super) use sliced::slowdown;
pub(crate) use work::{Clock, Finished, Work};

use crate::cluster::{GpuId, Portion};
use crate::perf::DevicePart;
use crate::sim::min_tree::MinTree;
use crate::study::{Deployment, Design, PoolId, ReplicaRole, Workloads};
use crate::units::{FineTime, Gpus, Time};
use handover::Handovers;
use router::ReplicaIndex;
use service::{Replica, ServiceState};
use sliced::SlicedGpu;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ReplicaId {
    service: usize,
    index: ReplicaIndex,
}

pub(super) struct Serving<'a> {
    design: &'a Design,
    services: Vec<ServiceState<'a>>,
    sliced: IndexMap<GpuId, SlicedGpu>,
    /// For each deployment: its routing weight, and the time worked by replicas that are gone.
    weights: Vec<u64>,
    retired_work: Vec<FineTime>,
}

/// A replica's counters, with times on its own clock.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Reading {
    pub unfinished: usize,
    pub waiting: usize,
    /// Those of both that wait in a lower tier.
    pub deferred: usize,
    pub received: u64,
    pub worked: FineTime,
    pub own_time: FineTime,
    /// In real time.
    pub next_change: Time,
}

impl<'a> Serving<'a> {
    pub fn new(workloads: &'a Workloads, design: &'a Design, keeps_records: bool) -> Self {
        let mut weights = vec![0; design.deployments.len()];
        let mut services = Vec::new();
        for (service, spec) in workloads.services.iter().enumerate() {
            let deployments = design.deployments.iter().enumerate();
            let (ids, own): (Vec<_>, Vec<_>) = deployments
                .filter(|(_, deployment)| deployment.service == service)
                .unzip();
            for (id, weight) in ids.into_iter().zip(router::weights(&own)) {
                weights[id] = weight;
            }
            let score = ServiceScore::new(service, workloads, design, keeps_records);
            let handovers = Handovers::new(&own, spec.trace.sampling);
            services.push(ServiceState::new(spec, score, handovers));
        }
        Self {
            design,
            services,
            sliced: IndexMap::new(),
            retired_work: vec![FineTime::ZERO; weights.len()],
            weights,
        }
    }

    /// Handles every arrival and timeout that comes before `limit`.
    pub fn serve_before(&mut self, limit: Time) {
        if self.sliced.is_empty() {
            for service in 0..self.services.len() {
                self.serve(service, limit);
            }
            return;
        }
        // Services that share a GPU affect each other, so their requests must be taken in order of
        // time.
        loop {
            let next = self.services.iter().map(ServiceState::next_event);
            let Some((time, service)) = next.zip(0..).min().filter(|(time, _)| *time < limit)
            else {
                return;
            };
            self.serve(service, time + Time::NANOSECOND);
        }
    }

    fn serve(&mut self, service: usize, limit: Time) {
        loop {
            let state = &mut self.services[service];
            let arrival = state.next_arrival();
            let deadline = state.next_deadline();
            let handover = state.next_handover();
            if arrival.min(deadline).min(handover) >= limit {
                return;
            }
            if handover <= arrival.min(deadline) {
                self.hand_over(service, handover);
            } else if arrival < deadline {
                let Some(work) = state.take_arrival() else {
                    return;
                };
                self.dispatch(service, work, arrival, arrival);
            } else if let Some(Reverse((_, ticket, index))) = state.deadlines.pop() {
                self.time_out(ReplicaId { service, index }, ticket, deadline);
            }
        }
    }

    /// Brings up to date the replicas whose load may have changed.
    #[inline]
    fn catch_up(&mut self, service: usize, now: Time) {
        while let Some(index) = self.services[service].changes.first_at_most(now.nanos()) {
            self.with_replica(ReplicaId { service, index }, now, |_, _| ());
        }
    }

    fn handovers(&mut self, service: usize) -> Option<&mut Handovers> {
        self.services[service].handovers.as_deref_mut()
    }

    /// Gives the caches that have arrived to decode replicas, as far as there are any.
    fn hand_over(&mut self, service: usize, now: Time) {
        self.catch_up(service, now);
        while let Some(handovers) = self.handovers(service) {
            while let Some(work) = handovers.take_arrival(now) {
                handovers.parked.push_back(work);
            }
            let Some(index) = handovers.router.least_loaded() else {
                return;
            };
            let Some(work) = handovers.parked.pop_front() else {
                return;
            };
            self.with_replica(ReplicaId { service, index }, now, |state, own_time| {
                state.give_cache(index, work, own_time);
            });
        }
    }

    pub fn is_handing_over(&self, service: usize) -> bool {
        let handovers = self.services[service].handovers.as_ref();
        handovers.is_some_and(|handovers| !handovers.is_idle())
    }

    pub fn next_handover(&self, service: usize) -> Time {
        self.services[service].next_handover()
    }

    #[inline]
    fn dispatch(&mut self, service: usize, work: Work, since: Time, now: Time) {
        self.catch_up(service, now);
        match self.services[service].choose(&work) {
            None => self.services[service].park(work, since),
            Some(index) => {
                self.with_replica(ReplicaId { service, index }, now, |state, own_time| {
                    state.give(index, work, since, own_time);
                })
            }
        }
    }

    fn time_out(&mut self, id: ReplicaId, ticket: u64, now: Time) {
        self.with_replica(id, now, |state, own_time| {
            let replica = state.replicas[id.index].as_mut();
            if let Some(work) =
                replica.and_then(|replica| replica.engine.withdraw(own_time, ticket))
            {
                state.score.own.timed_out += state.score.counts(work.arrival);
                state.abandon(work);
            }
        });
    }

    /// Brings a replica up to `now`, lets `action` at it with the time on its own clock, and notes
    /// what changed.
    #[inline]
    fn with_replica<T>(
        &mut self,
        id: ReplicaId,
        now: Time,
        action: impl FnOnce(&mut ServiceState, FineTime) -> T,
    ) -> T {
        let sliced = self.services[id.service].replicas[id.index]
            .as_ref()
            .and_then(|replica| replica.sliced_gpu);
        let own_time = if let Some(gpu) = sliced {
            self.sliced[gpu].advance(now, &mut self.services);
            self.sliced[gpu].own_time
        } else {
            let state = &mut self.services[id.service];
            let own_time = state.sampling.to_service_time(now).into();
            state.advance(id.index, own_time, &Clock::REAL);
            own_time
        };
        let result = action(&mut self.services[id.service], own_time);
        self.services[id.service].refresh(id.index, now, own_time);
        if let Some(gpu) = sliced {
            self.sliced[gpu].update_speed(&self.services);
        }
        result
    }

    /// Offers the requests that had nowhere to go to the replicas that there are now.
    pub fn unpark(&mut self, now: Time) {
        for service in 0..self.services.len() {
            self.services[service].time_out_parked(now);
            while self.services[service].router.has_replicas()
                && let Some((since, work)) = self.services[service].parked.pop_front()
            {
                self.dispatch(service, work, since, now);
            }
            if self.is_handing_over(service) {
                self.hand_over(service, now);
            }
            if std::mem::take(&mut self.services[service].must_deal_again) {
                self.deal_deferred(service, now);
            }
        }
    }

    /// A lower tier's backlog belongs to the service, so a new replica takes its share of it and one
    /// that leaves does not wait for it.
    fn deal_deferred(&mut self, service: usize, now: Time) {
        if self.services[service].spec.tiers.is_empty() {
            return;
        }
        let mut deferred = std::mem::take(&mut self.services[service].held);
        for id in self.replicas_of(service) {
            deferred.extend(self.withdraw_deferred(id, now));
        }
        deferred.sort_unstable_by_key(|work| (work.tier, work.request));
        for work in deferred {
            self.dispatch(service, work, now, now);
        }
    }

    fn withdraw_deferred(&mut self, id: ReplicaId, now: Time) -> Vec<Work> {
        self.with_replica(id, now, |state, own_time| {
            let replica = state.replicas[id.index].as_mut();
            replica.map_or_else(Vec::new, |replica| {
                replica.engine.withdraw_deferred(own_time)
            })
        })
    }

    pub fn add_replica(
        &mut self,
        deployment: usize,
        time_sliced: Option<(GpuId, PoolId)>,
        now: Time,
    ) -> ReplicaId {
        let spec = &self.design.deployments[deployment];
        let sliced_gpu = time_sliced.map(|(gpu, pool)| self.sliced_gpu(gpu, pool, now));
        let state = &mut self.services[spec.service];
        let takes_prompts = spec.role != Some(ReplicaRole::Decode);
        let tiers = takes_prompts.then(|| state.tier_rules());
        let engine = ReplicaEngine::new(
            &router::as_routed(&spec.speed.cost, state.spec.routing),
            spec.limits,
            spec.batch_window,
            tiers.as_deref(),
        );
        let index = state
            .replicas
            .iter()
            .position(Option::is_none)
            .unwrap_or(state.replicas.len());
        state
            .replicas
            .resize_with(state.replicas.len().max(index + 1), || None);
        state.replicas[index] = Some(Replica {
            engine,
            deployment,
            role: spec.role,
            kv_transfer: spec.kv_transfer,
            sliced_gpu,
            received: 0,
        });
        state.open(index, spec.role, self.weights[deployment]);
        state.score.routed.resize(state.replicas.len(), 0);
        state.must_deal_again = true;
        let id = ReplicaId {
            service: spec.service,
            index,
        };
        if let Some(gpu) = sliced_gpu {
            self.sliced[gpu].replicas.push(id);
        }
        id
    }

    pub fn stop_routing_to(&mut self, id: ReplicaId) {
        let state = &mut self.services[id.service];
        state.must_deal_again |= state.router.open_replicas().any(|open| open == id.index);
        state.close(id.index);
    }

    /// Its unfinished requests are parked, to be tried again from the start.
    pub fn remove_replica(&mut self, id: ReplicaId, now: Time) {
        let (replica, own_time) = self.with_replica(id, now, |state, own_time| {
            (state.replicas[id.index].take(), own_time)
        });
        let Some(mut replica) = replica else { return };
        let state = &mut self.services[id.service];
        state.close(id.index);
        state.changes.set(id.index, MinTree::ABSENT);
        state.score.add_replica(replica.engine.cache_use());
        self.retired_work[replica.deployment] += replica.engine.worked(own_time);
        if let Some(gpu) = replica.sliced_gpu {
            self.sliced[gpu].replicas.retain(|other| *other != id);
        }
        let deferred = replica.engine.withdraw_deferred(own_time);
        state.held.extend(deferred);
        let mut lost = replica.engine.into_unfinished();
        lost.sort_by_key(|work| work.request);
        for work in lost {
            state.score.traffic_mut(work.tier).retries += state.score.counts(work.arrival);
            let whole = state.abandon(work);
            state.park(Work { cached: 0, ..whole }, now);
        }
        state.must_deal_again |= !state.held.is_empty();
    }

    pub fn read(&mut self, id: ReplicaId, now: Time) -> Reading {
        self.with_replica(id, now, |state, own_time| {
            state.replicas[id.index]
                .as_ref()
                .map_or_else(Reading::default, |replica| Reading {
                    unfinished: replica.engine.unfinished(),
                    waiting: replica.engine.waiting(),
                    deferred: replica.engine.deferred(),
                    received: replica.received,
                    worked: replica.engine.worked(own_time),
                    own_time,
                    next_change: replica.change_after(now, own_time, state.sampling),
                })
        })
    }

    fn replicas_of(&self, service: usize) -> Vec<ReplicaId> {
        let live = self.services[service].live();
        live.map(|(index, _)| ReplicaId { service, index })
            .collect()
    }

    fn read_all(&mut self, service: usize, now: Time) -> Vec<Reading> {
        let replicas = self.replicas_of(service).into_iter();
        replicas.map(|id| self.read(id, now)).collect()
    }

    pub fn scores(&self) -> impl Iterator<Item = &ServiceScore> {
        self.services.iter().map(|service| &service.score)
    }

    pub fn next_arrival(&self, service: usize) -> Time {
        self.services[service].next_arrival()
    }

    pub fn parked(&mut self, service: usize, now: Time) -> usize {
        let state = &mut self.services[service];
        state.time_out_parked(now);
        let caches = state
            .handovers
            .as_ref()
            .map_or(0, |handovers| handovers.parked.len());
        state.parked.len() + state.held.len() + caches
    }

    /// The requests of a service whose work has not begun.
    pub fn backlog(&mut self, service: usize, now: Time) -> usize {
        self.parked(service, now)
            + self
                .read_all(service, now)
                .iter()
                .map(|reading| reading.waiting)
                .sum::<usize>()
    }

    pub fn is_done(&mut self, now: Time) -> bool {
        (0..self.services.len()).all(|service| {
            self.services[service].next_arrival() == Time::NEVER
                && self.parked(service, now) == 0
                && self
                    .read_all(service, now)
                    .iter()
                    .all(|reading| reading.unfinished == 0)
                && !self.is_handing_over(service)
        })
    }

    fn sliced_gpu(&mut self, gpu: GpuId, pool: PoolId, now: Time) -> usize {
        let entry = self.sliced.entry(gpu);
        let index = entry.index();
        entry
            .or_insert_with(|| SlicedGpu::new(pool))
            .advance(now, &mut self.services);
        index
    }

    /// Changes what jobs ask of a time-sliced GPU. Gives that load, and the time on the GPU's own
    /// clock.
    pub fn load_gpu(
        &mut self,
        gpu: GpuId,
        pool: PoolId,
        now: Time,
        change: impl FnOnce(Gpus) -> Gpus,
    ) -> (Gpus, Time) {
        let index = self.sliced_gpu(gpu, pool, now);
        let gpu = &mut self.sliced[index];
        gpu.job_load = change(gpu.job_load);
        gpu.update_speed(&self.services);
        (gpu.job_load, gpu.own_time.ceil())
    }

    /// For each deployment, the time that its replicas have worked since time zero, as if alone on
    /// their GPUs.
    pub fn worked(&mut self, now: Time) -> Vec<FineTime> {
        let mut worked = self.retired_work.clone();
        for service in 0..self.services.len() {
            let readings = self.read_all(service, now);
            for ((_, replica), reading) in self.services[service].live().zip(readings) {
                worked[replica.deployment] += reading.worked;
            }
        }
        let sampling =
            |deployment: &Deployment| self.services[deployment.service].sampling.factor().into();
        self.design
            .deployments
            .iter()
            .zip(worked)
            .map(|(deployment, worked)| worked * sampling(deployment))
            .collect()
    }

    /// For each pool, the GPU-seconds that replicas and time-sliced GPUs have been busy since time
    /// zero.
    pub fn busy_gpu_secs(&mut self, now: Time) -> Vec<f64> {
        let mut busy = vec![0.0; self.design.pools.len()];
        for (deployment, worked) in self.design.deployments.iter().zip(self.worked(now)) {
            let pool = &self.design.pools[deployment.pool];
            if !matches!(deployment.device.part, DevicePart::TimeSliced(_)) {
                busy[deployment.pool] +=
                    worked.secs() * Portion::for_replica(deployment, pool).share(pool).count();
            }
        }
        for gpu in self.sliced.values_mut() {
            gpu.advance(now, &mut self.services);
            busy[gpu.pool] += gpu.busy_secs;
        }
        busy
    }

    /// Runs every replica until `end`.
    pub fn finish(mut self, end: Time) -> Vec<ServiceScore> {
        self.serve_before(end);
        for service in 0..self.services.len() {
            // Reading a backlog brings the replicas and the parked requests up to date.
            self.backlog(service, end);
        }
        let scores = self.services.into_iter().map(|state| {
            let mut score = state.score;
            for replica in state.replicas.iter().flatten() {
                score.add_replica(replica.engine.cache_use());
            }
            score
        });
        scores.collect()
    }
}
