//! A *steady* service has replicas that never change and share no GPU time. It does not depend on
//! the rest of the cluster, so it is simulated alone and its outcome is reused.

use std::sync::Arc;

use super::Evaluator;
use crate::diagnostic::Result;
use crate::evaluate::key::{ReplicasKey, SimulationKey, Stretch};
use crate::evaluate::scenario::Scenario;
use crate::evaluate::store::{Request, Simulation};
use crate::sim::{Detail, Outcome};
use crate::study::{
    Autoscale, Deployment, Design, LayoutChange, Level, Load, PlacementRule, Pool, Sharing, Supply,
    Workloads,
};
use crate::units::Exact;

impl Evaluator<'_> {
    /// One service's deployments, each on as many untroubled nodes of its pool's kind as it wants.
    pub fn alone(
        &self,
        design: &Design,
        deployments: &[&Deployment],
        scenario: &Scenario,
    ) -> Result<Arc<Outcome>> {
        let service = deployments[0].service;
        let replay = |stretch| {
            self.services
                .outcome(self.service(design, deployments, scenario, stretch))
        };
        let Some(excerpts) = &self.excerpts[service] else {
            return replay(Stretch::Whole);
        };
        // Figures are shown for the recorded load, so there every request must be counted.
        let settled = match (is_today(service, scenario), excerpts.get(Stretch::Ends)) {
            (false, _) => excerpts.roughly_whole(&*replay(Stretch::First)?),
            (true, Some(_)) => excerpts.whole(&*replay(Stretch::First)?, &*replay(Stretch::Ends)?),
            (true, None) => None,
        };
        settled.map_or_else(|| replay(Stretch::Whole), |whole| Ok(Arc::new(whole)))
    }

    pub(super) fn service<'a>(
        &'a self,
        design: &'a Design,
        deployments: &'a [&Deployment],
        scenario: &Scenario,
        stretch: Stretch,
    ) -> Request<'a> {
        let service = deployments[0].service;
        // Only replicas that share a GPU's time care where they sit.
        let placement = match deployments
            .iter()
            .any(|deployment| deployment.is_time_sliced())
        {
            true => design.scheduler.placement,
            false => PlacementRule::default(),
        };
        let replicas_key =
            |deployment: &&Deployment| ReplicasKey::new(deployment, &design.pools[deployment.pool]);
        let (level, slowdown) = (scenario.load.level(service), scenario.slowdown);
        let key = Arc::new(SimulationKey::Service {
            deployments: deployments.iter().map(replicas_key).collect(),
            load: level,
            slowdown: slowdown.map(Exact),
            placement,
            stretch,
        });
        let set_up = Box::new(move || {
            Ok(Simulation {
                workloads: Workloads::clone(&*self.service_at(service, level, stretch)?),
                design: on_their_own(design, deployments, placement),
                slowdown,
                seed: 0,
                detail: Detail::default(),
            })
        });
        Request { key, set_up }
    }

    fn service_at(&self, service: usize, level: Level, stretch: Stretch) -> Result<Arc<Workloads>> {
        let scaled = || {
            let excerpt = self.excerpts[service]
                .as_ref()
                .and_then(|own| own.get(stretch));
            let recorded =
                excerpt.map_or_else(|| self.recorded.only_service(service), Workloads::clone);
            Load::from_iter([level])
                .apply(&recorded, self.study.seed)
                .map(Arc::new)
        };
        self.service_loads
            .get((service, level, stretch), scaled)
            .map_err(|error| self.study.file.locate(error.under("demand")))
    }
}

pub(super) fn is_today(service: usize, scenario: &Scenario) -> bool {
    scenario.load.level(service).is_recorded() && scenario.slowdown.is_none()
}

fn on_their_own(design: &Design, deployments: &[&Deployment], placement: PlacementRule) -> Design {
    let mut own = Design::default();
    own.scheduler.placement = placement;
    for (pool, deployment) in deployments.iter().enumerate() {
        own.pools
            .push(untroubled(&design.pools[deployment.pool], deployment));
        own.deployments.push(Deployment {
            service: 0,
            pool,
            ..Deployment::clone(deployment)
        });
    }
    own
}

/// Puts what a service did alone into the outcome of its cluster.
pub(super) fn add_service(outcome: &mut Outcome, design: &Design, service: usize, alone: &Outcome) {
    outcome.services[service] = alone.services[0].clone();
    outcome.growing_backlogs[service] = alone.growing_backlogs[0];
    let own = design
        .deployments
        .iter()
        .enumerate()
        .filter(|(_, deployment)| deployment.service == service);
    for (place, (id, deployment)) in own.enumerate() {
        outcome.deployments[id] = alone.deployments[place].clone();
        outcome.usage.pools[deployment.pool].busy_gpu_secs +=
            alone.usage.pools[place].busy_gpu_secs;
    }
}

/// Nodes of its own for each replica, which are never lost, rented late or cut anew.
fn untroubled(pool: &Pool, deployment: &Deployment) -> Pool {
    let mut sharing = pool.sharing.clone();
    if let Sharing::Mig(plan) = &mut sharing {
        plan.layouts.clear();
        plan.change = LayoutChange::Never;
    }
    let replicas = deployment
        .autoscale
        .as_ref()
        .map_or(deployment.replicas, Autoscale::most);
    Pool {
        count: replicas.saturating_mul(deployment.device.nodes()),
        sharing,
        supply: Supply::Existing,
        elastic: None,
        spot: None,
        failures: None,
        stands_in_for: None,
        ..pool.clone()
    }
}

pub(crate) fn is_steady(design: &Design, service: usize) -> bool {
    let is_fixed = |deployment: &Deployment| {
        let is_untroubled = !design.pools[deployment.pool].displaces_replicas();
        is_untroubled && deployment.autoscale.is_none() && !deployment.is_time_sliced()
    };
    let is_deployed = design.deployments_of(service).next().is_some();
    is_deployed && !design.is_degraded() && design.deployments_of(service).all(is_fixed)
}

/// Whether a service is on fixed replicas and rented nodes, whose bill its requests do not change.
pub(super) fn has_steady_rent(design: &Design, service: usize) -> bool {
    let is_fixed = |deployment: &Deployment| {
        let is_rented = !design.pools[deployment.pool].supply.is_on_site();
        is_rented && deployment.autoscale.is_none() && !deployment.is_time_sliced()
    };
    design.deployments_of(service).next().is_some() && design.deployments_of(service).all(is_fixed)
}
