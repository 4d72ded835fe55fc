//! A time-sliced GPU. Everything on it runs on one clock, which slows while its tenants ask for
//! more than all of it.

use super::ReplicaId;
use super::service::ServiceState;
use super::work::Clock;
use crate::perf::TIME_SLICE_OVERHEAD;
use crate::study::PoolId;
use crate::units::{FineTime, Gpus, Time};

pub(super) struct SlicedGpu {
    pub pool: PoolId,
    pub replicas: Vec<ReplicaId>,
    /// What its jobs would use if each were alone.
    pub job_load: Gpus,
    /// That, and a whole GPU for each replica that has work.
    load: Gpus,
    clock: Clock,
    /// How far it has been advanced, in real time and in its own.
    real_time: FineTime,
    pub own_time: FineTime,
    pub busy_secs: f64,
}

pub(in crate::sim) fn slowdown(load: Gpus) -> f64 {
    if load <= Gpus::ONE {
        1.0
    } else {
        load.count() * (1.0 + TIME_SLICE_OVERHEAD)
    }
}

impl SlicedGpu {
    pub fn new(pool: PoolId) -> Self {
        Self {
            pool,
            replicas: Vec::new(),
            job_load: Gpus::ZERO,
            load: Gpus::ZERO,
            clock: Clock::REAL,
            real_time: FineTime::ZERO,
            own_time: FineTime::ZERO,
            busy_secs: 0.0,
        }
    }

    /// Moves its replicas in step, since the clock speeds up whenever one of them runs out of work.
    pub fn advance(&mut self, now: Time, services: &mut [ServiceState]) {
        loop {
            let target = self.clock.own(now.into()).max(self.own_time);
            let engines = self
                .replicas
                .iter()
                .filter_map(|id| services[id.service].replicas[id.index].as_ref());
            let next = engines
                .map(|replica| replica.engine.next_change())
                .min()
                .unwrap_or(FineTime::NEVER);
            let own_time = next.min(target);
            for id in &self.replicas {
                services[id.service].advance(id.index, own_time, &self.clock);
            }
            let real_time = if next < target {
                self.clock.real(next).max(self.real_time)
            } else {
                now.into()
            };
            self.busy_secs +=
                (real_time - self.real_time).secs() * self.load.min(Gpus::ONE).count();
            self.real_time = real_time;
            self.own_time = own_time;
            self.update_speed(services);
            if next >= target {
                break;
            }
        }
        for id in &self.replicas {
            services[id.service].refresh(id.index, now, self.own_time);
        }
    }

    /// Sets the clock's speed from the load, after anything that may have changed it.
    pub fn update_speed(&mut self, services: &[ServiceState]) {
        let replicas = self
            .replicas
            .iter()
            .filter_map(|id| services[id.service].replicas[id.index].as_ref());
        let busy = replicas
            .filter(|replica| replica.engine.unfinished() > 0)
            .count();
        let load = self.job_load + Gpus::whole(busy as u32);
        if load != self.load {
            self.load = load;
            self.clock = Clock::slowed(self.real_time, self.own_time, slowdown(load));
        }
    }
}
