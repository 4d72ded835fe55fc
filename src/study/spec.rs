//! A design spec: a design as a study states it, with its open choices still open.
//!
//! Searches and what-ifs derive one spec from another here. A derived spec is resolved like a typed
//! one, so it gets the same checks and defaults.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use toml::{Table, Value};

use super::autoscale::AutoscaleEntry;
use super::check::{Under, unused};
use super::deployment_entry::{DeploymentEntry, OffloadEntry};
use super::pool_entry::{Fallback, PoolEntry};
use super::{
    Deployment, Metric, Pool, ReplicaRole, Role, SavingsPlan, Scheduler, SharingKind, Supply,
    extends,
};
use crate::diagnostic::{Result, from_toml};
use crate::perf::DevicePart;
use crate::units::{Bytes, Gpus, Money, Time};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Design")]
pub(super) struct DesignEntry {
    /// Another design, which this one is but for the keys that it gives.
    extends: Option<String>,
    /// Groups of alike nodes, by name.
    pools: IndexMap<String, PoolEntry>,
    /// The replicas of each service, by name. Worked out if left out.
    #[serde(default)]
    deploy: IndexMap<String, DeploymentEntry>,
    /// The rules by which jobs start.
    #[serde(default)]
    #[schemars(with = "Scheduler")]
    scheduler: Table,
    /// This is what you have today. It is compared with its log, and cannot have a sweep.
    #[serde(default)]
    baseline: bool,
    /// Paid once, for hardware on site.
    #[serde(default, deserialize_with = "Money::price")]
    room_work: Money,
    /// A promised spend that buys on-demand nodes at a discount.
    savings_plan: Option<SavingsPlan>,
}

#[derive(Clone, Default)]
pub(crate) struct DesignSpec {
    pub(super) name: String,
    pub(super) family: String,
    /// The value that it has on each axis of its family.
    pub(super) parameters: IndexMap<String, serde_json::Value>,
    pub(super) role: Role,
    pub(super) pools: IndexMap<String, PoolEntry>,
    pub(super) deploy: IndexMap<String, DeploymentEntry>,
    pub(super) scheduler: Scheduler,
    pub(super) room_work: Money,
    pub(super) savings_plan: Option<SavingsPlan>,
}

/// An autoscaler that aims at one reading, as Kubernetes' does, with the usual settings otherwise.
#[derive(Clone, Copy)]
pub(crate) struct ScalingTarget {
    pub metric: Metric,
    pub reading: f64,
    pub most_replicas: u32,
}

impl DesignSpec {
    /// From a design's table with no sweep left in it. `shared_scheduler` has the keys that it need
    /// not give itself.
    pub(super) fn read(family: &str, table: Value, shared_scheduler: &Table) -> Result<Self> {
        let entry: DesignEntry = from_toml(table)?;
        if entry.extends.is_some() {
            return Err(extends::misplaced().under("extends"));
        }
        let has_own_quotas = entry.scheduler.contains_key("baseline_quotas");
        let scheduler: Table = shared_scheduler
            .clone()
            .into_iter()
            .chain(entry.scheduler)
            .collect();
        let has_idle_quotas = has_own_quotas && !entry.baseline;
        unused(&[("baseline_quotas", has_idle_quotas)], "to the baseline").under(&["scheduler"])?;
        let mut scheduler: Scheduler = from_toml(scheduler).under(&["scheduler"])?;
        match entry.baseline {
            true => scheduler.apply_baseline_quotas(),
            false => scheduler.baseline_quotas = None,
        }
        Ok(Self {
            name: family.to_owned(),
            family: family.to_owned(),
            parameters: IndexMap::new(),
            role: if entry.baseline {
                Role::Baseline
            } else {
                Role::Candidate
            },
            pools: entry.pools,
            deploy: entry.deploy,
            scheduler,
            room_work: entry.room_work,
            savings_plan: entry.savings_plan,
        })
    }

    pub fn role(&self) -> Role {
        self.role
    }

    /// The service of a deployment that the spec lists, unless an autoscaler sets its replicas.
    pub fn service_on_fixed_replicas(&self, deployment: &str) -> Option<&str> {
        let (name, entry) = self.deploy.get_key_value(deployment)?;
        entry.autoscale.is_none().then(|| entry.service(name))
    }

    /// Whatever is derived is no longer what the site has today.
    fn derived(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut spec = Self {
            role: Role::Candidate,
            ..self.clone()
        };
        change(&mut spec);
        spec
    }

    fn with_pool(&self, pool: &str, change: impl FnOnce(&mut PoolEntry)) -> Self {
        self.derived(|spec| change(spec.pools.entry(pool.to_owned()).or_default()))
    }

    fn with_deployment(&self, deployment: &str, change: impl FnOnce(&mut DeploymentEntry)) -> Self {
        self.derived(|spec| change(spec.deploy.entry(deployment.to_owned()).or_default()))
    }

    pub fn with_count(&self, pool: &str, count: u32) -> Self {
        self.with_pool(pool, |entry| entry.count = count)
    }

    pub fn with_replicas(&self, deployment: &str, replicas: u32) -> Self {
        self.with_deployment(deployment, |entry| entry.replicas = Some(replicas))
    }

    pub fn with_scheduler(&self, change: impl FnOnce(&mut Scheduler)) -> Self {
        self.derived(|spec| change(&mut spec.scheduler))
    }

    /// Any job may use any pool.
    pub fn with_merged_partitions(&self) -> Self {
        self.derived(|spec| {
            spec.pools
                .values_mut()
                .for_each(|pool| pool.partitions.clear());
            spec.scheduler
                .partitions
                .values_mut()
                .for_each(|partition| partition.gpus = None);
        })
    }

    /// Slices are cut as jobs ask for them.
    pub fn with_mig(&self, pool: &str) -> Self {
        self.with_pool(pool, |entry| entry.sharing = SharingKind::Mig)
    }

    /// Rented nodes of another type in place of a pool's own. No team owns them.
    pub fn with_rented(&self, pool: &str, node: &str, supply: Supply) -> Self {
        self.with_pool(pool, |entry| {
            entry.node = node.to_owned();
            entry.supply = supply;
            entry.owner = None;
        })
    }

    pub fn with_elastic(&self, pool: &str, idle_shutdown: Time) -> Self {
        self.with_pool(pool, |entry| {
            entry.elastic = true;
            entry.idle_shutdown = Some(idle_shutdown);
        })
    }

    pub fn with_on_demand_fallback(&self, spot_pool: &str) -> Self {
        self.with_pool(spot_pool, |entry| entry.fallback = Some(Fallback::OnDemand))
    }

    /// Keeps a deployment in the pool and at the size that were worked out for it, and lets its
    /// replicas vary.
    pub fn with_autoscaler(
        &self,
        deployment: &Deployment,
        pool: &Pool,
        target: ScalingTarget,
    ) -> Self {
        self.with_deployment(&deployment.name, |entry| {
            *entry = entry.with_layout(deployment.engine.layout);
            entry.autoscale = Some(AutoscaleEntry::hpa(
                target.metric,
                target.reading,
                target.most_replicas,
            ));
            entry.replicas = Some(deployment.replicas);
            entry.pool = Some(pool.name.clone());
            if deployment.offload_memory > Bytes::ZERO {
                entry.kv_offload.get_or_insert(OffloadEntry {
                    memory: deployment.offload_memory,
                    bandwidth: None,
                });
            }
            match deployment.device.part {
                _ if !deployment.is_worked_out => {}
                DevicePart::Whole(gpus) => entry.gpus = Some(Gpus::whole(gpus)),
                DevicePart::Fraction(share) => entry.gpus = Some(share),
                DevicePart::Slice(profile) => {
                    entry.slice = pool.mig().map(|(mig, _)| mig.get(profile).name.clone())
                }
                DevicePart::Cpu | DevicePart::TimeSliced(_) => {}
            }
        })
    }

    /// With a prefill and a decode deployment in place of a service's own, or with one in place of
    /// those two. Only its engine's settings stay, and the rest is left open.
    pub fn with_roles(&self, service: &str, are_separate: bool) -> Self {
        let is_own = |name: &str, entry: &DeploymentEntry| entry.service(name) == service;
        let own = self
            .deploy
            .iter()
            .filter(|(name, entry)| is_own(name, entry));
        let mut decoding = own.filter(|(_, entry)| entry.role != Some(ReplicaRole::Prefill));
        let settings = decoding
            .next()
            .and_then(|(_, entry)| entry.engine_settings());
        let both = DeploymentEntry {
            service: Some(service.to_owned()),
            ..settings.unwrap_or_default()
        };
        let prefill = DeploymentEntry {
            role: Some(ReplicaRole::Prefill),
            draft_tokens: None,
            tokens_per_step: None,
            ..both.clone()
        };
        let decode = DeploymentEntry {
            role: Some(ReplicaRole::Decode),
            kv_offload: None,
            ..both.clone()
        };
        self.derived(|spec| {
            spec.deploy.retain(|name, entry| !is_own(name, entry));
            if are_separate {
                spec.deploy.insert(format!("{service} (prefill)"), prefill);
                spec.deploy.insert(format!("{service} (decode)"), decode);
            } else {
                spec.deploy.insert(service.to_owned(), both);
            }
        })
    }

    /// The same engines on one pool of bought nodes that shares no GPU, with every deployment left
    /// open.
    pub fn on_dedicated_gpus(&self, node: &str, count: u32) -> Self {
        let pool = PoolEntry {
            node: node.to_owned(),
            count,
            ..PoolEntry::default()
        };
        let engines = self.deploy.iter().filter_map(|(name, entry)| {
            Some((entry.service(name).to_owned(), entry.engine_settings()?))
        });
        Self {
            name: self.family.clone(),
            family: self.family.clone(),
            pools: IndexMap::from([("main".to_owned(), pool)]),
            deploy: engines.collect(),
            ..Self::default()
        }
    }
}
