//! Keys that are equal for two designs only if they simulate alike. Names of designs and prices are
//! left out.
//!
//! Each constructor names every field of what it reads, so that a new field cannot be forgotten
//! here. On disk a key is known by its `Debug` text, so that must leave nothing out either.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::catalog::{Interconnect, Network, NodeType};
use crate::perf::{DevicePart, ReplicaCost};
use crate::study::{
    Autoscale, Blocked, Deployment, Design, Downtime, Elastic, EngineLimits, Failures, Holds,
    KvTransfer, Level, Load, Order, PlacementRule, Pool, PoolId, QueueRules, ReplicaRole,
    Scheduler, Sharing, SpotModel, SpotSource, TeamRules, UserLimits,
};
use crate::trace::Availability;
use crate::units::{Bytes, Cpus, Exact, Gpus, Time};

/// Which part of a service's log is replayed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Stretch {
    Whole,
    /// Of a log that repeats: its first repeats.
    First,
    /// The same: the horizon without most of its middle.
    Ends,
}

/// Tells apart the simulations of one set of recorded workloads.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) enum SimulationKey {
    /// One service alone.
    Service {
        deployments: Vec<ReplicasKey>,
        load: Level,
        slowdown: Option<Exact>,
        placement: PlacementRule,
        stretch: Stretch,
    },
    Cluster {
        design: Box<DesignKey>,
        /// For each service.
        is_steady: Vec<bool>,
        load: Load,
        slowdown: Option<Exact>,
        seed: u64,
        timeline: bool,
    },
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct DesignKey {
    pools: Vec<PoolKey>,
    deployments: Vec<(PoolId, DeploymentKey)>,
    scheduler: SchedulerKey,
    is_degraded: bool,
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum DeploymentKey {
    Simulated(Box<ReplicasKey>),
    /// Its service is simulated apart, so only the room that it takes counts.
    RoomOnly {
        service: usize,
        replicas: u32,
        part: DevicePart,
        cpus: Cpus,
        memory: Bytes,
    },
}

impl DesignKey {
    pub fn new(design: &Design) -> Self {
        Self::without_services(design, |_| false)
    }

    /// For workloads that ask nothing of a node but its GPUs. A rental can then share the outcomes of
    /// the servers that it stands for.
    pub(super) fn by_gpus_alone(mut self) -> Self {
        let is_only_pool = self.pools.len() == 1;
        for pool in &mut self.pools {
            pool.node.cpus = None;
            pool.node.memory = None;
            pool.node.storage = None;
            pool.is_on_site |= is_only_pool;
        }
        self
    }

    pub(super) fn without_services(design: &Design, is_apart: impl Fn(usize) -> bool) -> Self {
        let Design {
            pools,
            deployments,
            scheduler,
            state: _,
            name: _,
            family: _,
            parameters: _,
            role: _,
            room_work: _,
            savings_plan: _,
            assumptions: _,
        } = design;
        let deployment_key = |deployment: &Deployment| {
            let &Deployment {
                service,
                pool,
                replicas,
                cpus,
                memory,
                ..
            } = deployment;
            let key = match is_apart(service) {
                true => DeploymentKey::RoomOnly {
                    service,
                    replicas,
                    part: deployment.device.part,
                    cpus,
                    memory,
                },
                false => {
                    DeploymentKey::Simulated(Box::new(ReplicasKey::new(deployment, &pools[pool])))
                }
            };
            (pool, key)
        };
        Self {
            pools: pools.iter().map(PoolKey::new).collect(),
            deployments: deployments.iter().map(deployment_key).collect(),
            scheduler: SchedulerKey::new(scheduler),
            is_degraded: design.is_degraded(),
        }
    }
}

/// A deployment and the hardware under it, whichever pool that is in.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct ReplicasKey {
    service: usize,
    replicas: u32,
    gpu: Option<String>,
    /// None where the node matters only through the speed, so that a rental can share an outcome.
    node: Option<NodeKey>,
    part: DevicePart,
    slot: Gpus,
    slice_cutting: Option<Time>,
    cpus: Cpus,
    memory: Bytes,
    role: Option<ReplicaRole>,
    kv_transfer: KvTransfer,
    speed: SpeedKey,
    limits: EngineLimits,
    batch_window: Time,
    autoscale: Option<Autoscale>,
    cold_start: Time,
}

impl ReplicasKey {
    pub fn new(deployment: &Deployment, pool: &Pool) -> Self {
        let &Deployment {
            service,
            replicas,
            ref device,
            cpus,
            memory,
            role,
            kv_transfer,
            ref speed,
            limits,
            batch_window,
            ref autoscale,
            cold_start,
            name: _,
            pool: _,
            offload_memory: _,
            engine: _,
            request_secs: _,
            peak_work: _,
            is_worked_out: _,
        } = deployment;
        let asks_of_node = deployment.is_time_sliced() || deployment.needs_host();
        Self {
            service,
            replicas,
            gpu: pool.node.gpu.as_ref().map(|gpu| gpu.name.clone()),
            node: asks_of_node.then(|| NodeKey::new(&pool.node)),
            part: device.part,
            slot: pool.sharing.slot(),
            slice_cutting: pool.mig().map(|(_, plan)| plan.reconfigure),
            cpus,
            memory,
            role,
            kv_transfer,
            speed: SpeedKey(speed.cost.clone()),
            limits,
            batch_window,
            autoscale: autoscale.clone(),
            cold_start,
        }
    }
}

/// Compared whole, and hashed by the time of one sample request.
#[derive(Debug, PartialEq)]
struct SpeedKey(ReplicaCost);

impl Eq for SpeedKey {}

impl Hash for SpeedKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Exact(self.0.occupancy(1, 100, 10)).hash(state);
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct PoolKey {
    /// Jobs may ask for a pool by name.
    name: String,
    node: NodeKey,
    count: u32,
    is_on_site: bool,
    sharing: Sharing,
    elastic: Option<Elastic>,
    startup: Time,
    spot: Option<(SpotKey, Time)>,
    failures: Option<Failures>,
    capacity: Option<Vec<(Time, u32)>>,
    partitions: Vec<String>,
    owner: Option<String>,
    stands_in_for: Option<PoolId>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum SpotKey {
    History(HistoryKey),
    Model(SpotModel),
}

/// A study reads each history once and keeps it, so in memory its address tells it from the others.
#[derive(Debug)]
struct HistoryKey(Arc<Availability>);

impl PartialEq for HistoryKey {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for HistoryKey {}

impl Hash for HistoryKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl PoolKey {
    fn new(pool: &Pool) -> Self {
        let Pool {
            name,
            node,
            count,
            supply,
            sharing,
            elastic,
            startup,
            spot,
            failures,
            capacity,
            partitions,
            owner,
            stands_in_for,
            discount: _,
            retires_after_years: _,
        } = pool.clone();
        let spot = spot.map(|spot| match spot.source {
            SpotSource::History(history) => (SpotKey::History(HistoryKey(history)), spot.notice),
            SpotSource::Model(model) => (SpotKey::Model(model), spot.notice),
        });
        Self {
            name,
            node: NodeKey::new(&node),
            count,
            is_on_site: supply.is_on_site(),
            sharing,
            elastic,
            startup,
            spot,
            failures,
            capacity: capacity.map(|history| history.changes.clone()),
            partitions,
            owner,
            stands_in_for,
        }
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct NodeKey {
    gpu: Option<String>,
    gpus: u32,
    cpus: Option<Cpus>,
    memory: Option<Bytes>,
    interconnect: Interconnect,
    network: Network,
    storage: Option<Exact>,
}

impl NodeKey {
    fn new(node: &NodeType) -> Self {
        let &NodeType {
            ref gpu,
            gpus,
            cpus,
            memory,
            interconnect,
            network,
            storage,
            name: _,
            price: _,
            idle_power: _,
            peak_power: _,
            power_is_assumed: _,
            hourly: _,
            provider: _,
            rack_units: _,
            source: _,
            priced_on: _,
            withdrawn_on: _,
            quote: _,
        } = node;
        let gpu = gpu.as_ref().map(|gpu| gpu.name.clone());
        let storage = storage.map(|bandwidth| Exact(bandwidth.0));
        Self {
            gpu,
            gpus,
            cpus,
            memory,
            interconnect,
            network,
            storage,
        }
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct SchedulerKey {
    order: Order,
    blocked: Blocked,
    placement: PlacementRule,
    cycle: Time,
    preempt: bool,
    half_life: Option<Time>,
    teams: Vec<TeamKey>,
    size_boost: Time,
    per_user: UserLimits,
    users: Vec<(String, UserLimits)>,
    max_time: Option<Time>,
    queues: [Vec<(String, QueueRules)>; 2],
    recorded_holds: bool,
    holds: Option<Holds>,
    downtime: Option<Downtime>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct TeamKey {
    name: String,
    quota: Option<Gpus>,
    borrow: Option<Gpus>,
    weight: Option<Exact>,
}

impl SchedulerKey {
    fn new(scheduler: &Scheduler) -> Self {
        let Scheduler {
            order,
            blocked,
            placement,
            cycle,
            preempt,
            half_life,
            teams,
            size_boost,
            per_user,
            recorded_holds,
            holds,
            downtime,
            users,
            max_time,
            partitions,
            qos,
            baseline_quotas: _,
        } = scheduler.clone();
        let team_key = |(
            name,
            TeamRules {
                quota,
                borrow,
                weight,
            },
        )| TeamKey {
            name,
            quota,
            borrow,
            weight: weight.map(Exact),
        };
        let teams = teams.into_iter().map(team_key).collect();
        Self {
            order,
            blocked,
            placement,
            cycle,
            preempt,
            half_life,
            teams,
            size_boost,
            per_user,
            recorded_holds,
            holds,
            downtime,
            users: users.into_iter().collect(),
            max_time,
            queues: [partitions, qos].map(Vec::from_iter),
        }
    }
}
