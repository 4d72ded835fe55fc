//! One concrete design: every sweep chosen, every name resolved and every default filled in.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Assumption, Deployment, Finance, Pool, PoolId, Scheduler, SpotSource};
use crate::diagnostic::Error;
use crate::units::{Money, Share};

#[derive(Clone, Debug, Default)]
pub(crate) struct Design {
    pub name: String,
    /// The `[designs.NAME]` table that it came from.
    pub family: String,
    pub parameters: IndexMap<String, serde_json::Value>,
    pub role: Role,
    pub state: DesignState,
    pub pools: Vec<Pool>,
    pub deployments: Vec<Deployment>,
    pub scheduler: Scheduler,
    /// Paid once, if it has hardware on site.
    pub room_work: Money,
    pub savings_plan: Option<SavingsPlan>,
    /// Defaults that stood in for what the design left out.
    pub assumptions: Vec<Assumption>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Role {
    #[default]
    Candidate,
    /// What the site has today.
    Baseline,
}

#[derive(Clone, Debug, Default)]
pub(crate) enum DesignState {
    /// Every replica must find room.
    #[default]
    Whole,
    /// Nodes have been taken out of it, so replicas that find no room are simply missing.
    Degraded,
    /// Its hardware has no price, or cannot serve a model. In a sweep that is a finding, not a mistake.
    Unbuildable(Error),
}

impl Design {
    /// Stand-in nodes only replace others, so they add nothing.
    pub fn gpus(&self) -> u64 {
        self.pools
            .iter()
            .filter(|pool| pool.stands_in_for.is_none())
            .map(Pool::gpus)
            .sum()
    }

    pub fn pool_named(&self, name: &str) -> Option<PoolId> {
        self.pools.iter().position(|pool| pool.name == name)
    }

    pub fn stand_in_of(&self, spot_pool: PoolId) -> Option<PoolId> {
        self.pools
            .iter()
            .position(|pool| pool.stands_in_for == Some(spot_pool))
    }

    pub fn pools_on_site(&self) -> impl Iterator<Item = &Pool> {
        self.pools
            .iter()
            .filter(|pool| pool.supply.is_on_site() && pool.count > 0)
    }

    pub fn has_hardware_on_site(&self) -> bool {
        self.pools_on_site().next().is_some()
    }

    /// Without the nodes that have yet to be delivered, or have retired, so many years on.
    pub fn in_service_after(&self, years: f64, finance: &Finance) -> Self {
        let mut design = self.clone();
        for (id, pool) in self.pools.iter().enumerate() {
            if pool.count > 0 && !pool.in_service(finance).contains(years) {
                design.degrade(id, 0);
            }
        }
        design
    }

    pub fn without_ordered_nodes(&self) -> Self {
        let mut design = self.clone();
        for id in (0..self.pools.len()).filter(|id| self.pools[*id].supply.is_ordered()) {
            design.degrade(id, 0);
        }
        design
    }

    /// When its nodes are delivered or retire, in years.
    pub fn turning_points(&self, finance: &Finance) -> impl Iterator<Item = f64> {
        let spans = self.pools_on_site().map(|pool| pool.in_service(finance));
        spans.flat_map(|span| [span.from, span.until])
    }

    pub fn deployments_of(&self, service: usize) -> impl Iterator<Item = &Deployment> {
        self.deployments
            .iter()
            .filter(move |deployment| deployment.service == service)
    }

    /// Whether another seed could give another result.
    pub fn is_random(&self) -> bool {
        let is_random = |pool: &Pool| {
            pool.failures.is_some() || matches!(pool.spot_source(), Some(SpotSource::Model(_)))
        };
        self.pools.iter().any(is_random)
    }

    pub fn is_degraded(&self) -> bool {
        matches!(self.state, DesignState::Degraded)
    }

    pub fn obstacle(&self) -> Option<&Error> {
        match &self.state {
            DesignState::Unbuildable(obstacle) => Some(obstacle),
            DesignState::Whole | DesignState::Degraded => None,
        }
    }

    /// The first obstacle is the one that is reported.
    pub(super) fn mark_unbuildable(&mut self, obstacle: Error) {
        if self.obstacle().is_none() {
            self.state = DesignState::Unbuildable(obstacle);
        }
    }

    /// Takes nodes out of a pool, and leaves its replicas to find what room they can.
    pub fn degrade(&mut self, pool: PoolId, nodes_left: u32) {
        self.pools[pool].count = nodes_left;
        if self.obstacle().is_none() {
            self.state = DesignState::Degraded;
        }
    }
}

/// A design with deployments that are still to be worked out. Only a `Design` can be simulated.
#[derive(Clone, Debug, Default)]
pub(crate) struct OpenDesign {
    /// All that the study settles.
    pub settled: Design,
    pub open: Vec<OpenDeployment>,
}

#[derive(Clone, Debug)]
pub(crate) struct OpenDeployment {
    /// Each pool and part of a GPU that could serve it.
    pub options: Vec<Deployment>,
    pub replicas: Replicas,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Replicas {
    /// Every option has the study's count.
    Given,
    Open,
}

/// A promise to spend `hourly`, which buys on-demand nodes at a discount.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavingsPlan {
    /// The spend that is promised for every hour.
    #[serde(deserialize_with = "Money::price")]
    pub hourly: Money,
    /// Off the on-demand price.
    pub discount: Share,
}
