//! Runs every simulation of a cluster, and runs only once what designs have in common.
//!
//! A *steady* service has replicas that never change and share no GPU time. It does not depend on
//! the rest of the cluster, so it is simulated alone and its outcome is reused. So is the rest of a
//! design, when designs differ only in price.

use std::sync::Arc;

use super::draws::{Allowance, Attained, Draws, judge};
use super::key::{DesignKey, ReplicasKey};
use super::memo::Memo;
use super::scenario::Scenario;
use crate::diagnostic::Result;
use crate::sim::{self, Detail, Outcome, Tally};
use crate::study::{
    Autoscale, Deployment, Design, LayoutChange, Level, Load, PlacementRule, Pool, Sharing, Study,
    Supply, Workloads,
};
use crate::units::Exact;

pub(crate) struct Evaluator<'s> {
    pub study: &'s Study,
    /// The workloads at a load of one: the study's, or a part of them.
    pub recorded: Arc<Workloads>,
    /// With few designs it is cheaper to keep each one's timeline than to simulate the best again.
    keeps_timelines: bool,
    /// The load that the study itself asks about.
    required: Load,
    loads: Memo<Load, Result<Arc<Workloads>>>,
    services: Memo<ServiceKey, Result<Arc<Outcome>>>,
    clusters: Memo<ClusterKey, Result<Arc<Outcome>>>,
}

#[derive(PartialEq, Eq, Hash)]
struct ServiceKey {
    deployments: Vec<ReplicasKey>,
    load: Level,
    slowdown: Option<Exact>,
    placement: PlacementRule,
}

#[derive(PartialEq, Eq, Hash)]
struct ClusterKey {
    design: DesignKey,
    /// For each service.
    is_steady: Vec<bool>,
    load: Load,
    slowdown: Option<Exact>,
    seed: u64,
    timeline: bool,
}

impl<'s> Evaluator<'s> {
    pub fn new(study: &'s Study, recorded: Workloads) -> Self {
        let required = study.demand.required();
        let draws = Allowance::for_work(&study.workloads, &required, |_| true).most();
        let loads = Memo::holding(
            (study.finance.years as usize + 3 + draws) * (recorded.services.len() + 1),
        );
        Self {
            study,
            recorded: Arc::new(recorded),
            keeps_timelines: study.families.len() <= 4
                && study.families.iter().all(|family| family.count() <= 4),
            required,
            loads,
            services: Memo::holding(512 + 8 * draws),
            clusters: Memo::holding(64 + 4 * draws),
        }
    }

    /// The recorded load, on today's hardware.
    pub fn today(&self) -> Scenario {
        Scenario::new(self.study.demand.recorded(), 0.0)
    }

    pub fn workloads(&self, load: &Load) -> Result<Arc<Workloads>> {
        if load.is_recorded() {
            return Ok(self.recorded.clone());
        }
        let scaled = || load.apply(&self.recorded, self.study.seed).map(Arc::new);
        self.loads
            .get(load.clone(), scaled)
            .map_err(|error| self.study.file.locate(error.under("demand")))
    }

    /// One outcome for each seed that the design needs. Each has its own draw of the jobs' growth.
    pub(super) fn outcomes(
        &self,
        design: &Design,
        scenario: &Scenario,
        timeline: bool,
    ) -> Result<Vec<Outcome>> {
        let draws = if design.is_random() {
            self.study.seeds
        } else {
            1
        };
        let is_stream = |workload| workload >= self.recorded.services.len();
        let outcome = |draw| {
            let load = scenario.load.drawn(draw, is_stream);
            self.outcome(
                design,
                &Scenario {
                    draw,
                    ..scenario.with_load(load)
                },
                timeline,
            )
        };
        (0..draws).map(outcome).collect()
    }

    /// For each workload, its objectives over draws of the load. There are none for a design that is
    /// judged over seeds, or at the recorded load.
    pub(super) fn over_draws(
        &self,
        design: &Design,
        scenario: &Scenario,
    ) -> Result<Vec<Vec<Draws>>> {
        let count = self.recorded.names().count();
        let mut all = vec![Vec::new(); count];
        if design.is_random() || scenario.load.is_recorded() {
            return Ok(all);
        }
        let design = &*scenario.remaining(design);
        let is_steady = self.steady_services(design);
        let is_apart = |workload: &usize| is_steady.get(*workload) == Some(&true);
        for service in (0..count).filter(is_apart) {
            let deployments: Vec<&Deployment> = design.deployments_of(service).collect();
            all[service] = self.alone_over_draws(design, &deployments, scenario)?;
        }
        let rest: Vec<usize> = (0..count).filter(|workload| !is_apart(workload)).collect();
        if !rest
            .iter()
            .any(|workload| scenario.load.level(*workload).is_drawn())
        {
            return Ok(all);
        }
        let simulate = |draw| {
            let drawn = scenario.with_load(scenario.load.drawn(draw, |_| true));
            self.without_steady_services(design, &drawn, &is_steady, false)
        };
        let first = simulate(0)?;
        let owners: Vec<usize> = rest
            .iter()
            .flat_map(|workload| tallies(&first, *workload).iter().map(|_| *workload))
            .collect();
        let allowances: Vec<Allowance> = owners
            .iter()
            .map(|workload| self.allowance(*workload, &rest, scenario))
            .collect();
        let attained = |draw| {
            let outcome = simulate(draw)?;
            let own = rest
                .iter()
                .flat_map(|workload| tallies(&outcome, *workload));
            Ok(own.map(Attained::from).collect())
        };
        for (workload, draws) in owners.into_iter().zip(judge(&allowances, attained)?) {
            all[workload].push(draws);
        }
        Ok(all)
    }

    /// Whether one service's deployments keep its SLA alone, judged as the whole design will be.
    pub fn keeps_sla(
        &self,
        design: &Design,
        deployments: &[&Deployment],
        scenario: &Scenario,
    ) -> Result<bool> {
        Ok(self
            .alone_over_draws(design, deployments, scenario)?
            .iter()
            .all(Draws::is_met))
    }

    fn alone_over_draws(
        &self,
        design: &Design,
        deployments: &[&Deployment],
        scenario: &Scenario,
    ) -> Result<Vec<Draws>> {
        let service = deployments[0].service;
        let allowance = match !design.is_random() && scenario.load.level(service).is_drawn() {
            true => self.allowance(service, &[], scenario),
            false => Allowance::ONE,
        };
        let allowances = vec![allowance; self.recorded.services[service].sla.len()];
        judge(&allowances, |draw| {
            let drawn = scenario.with_load(scenario.load.drawn(draw, |_| true));
            let outcome = self.alone(design, deployments, &drawn)?;
            Ok(tallies(&outcome, 0).iter().map(Attained::from).collect())
        })
    }

    /// `company` is what a stream of jobs is simulated with. A service gets the same allowance alone
    /// as in any company, or replicas that were worked out alone could be found too few.
    fn allowance(&self, workload: usize, company: &[usize], scenario: &Scenario) -> Allowance {
        let all = &self.study.workloads;
        let is_service = workload < all.services.len();
        let is_included = |other: usize| is_service || company.contains(&other);
        let allowance = Allowance::for_work(all, &self.required, is_included);
        let is_main_question = scenario.load.level(workload) == self.required.level(workload)
            && scenario.slowdown.is_none()
            && self.recorded.horizon == all.horizon;
        if is_main_question {
            allowance
        } else {
            allowance.rough()
        }
    }

    fn steady_services(&self, design: &Design) -> Vec<bool> {
        (0..self.recorded.services.len())
            .map(|service| is_steady(design, service))
            .collect()
    }

    pub(super) fn outcome(
        &self,
        design: &Design,
        scenario: &Scenario,
        timeline: bool,
    ) -> Result<Outcome> {
        let design = &*scenario.remaining(design);
        let is_steady = self.steady_services(design);
        let mut outcome =
            Outcome::clone(&*self.without_steady_services(design, scenario, &is_steady, timeline)?);
        for service in (0..is_steady.len()).filter(|service| is_steady[*service]) {
            let deployments: Vec<&Deployment> = design.deployments_of(service).collect();
            let alone = self.alone(design, &deployments, scenario)?;
            add_service(&mut outcome, design, service, &alone);
        }
        Ok(outcome)
    }

    /// The whole design at once, with a record of each item that `detail` asks for. It is too large
    /// to remember.
    pub fn outcome_in_detail(
        &self,
        design: &Design,
        scenario: &Scenario,
        detail: Detail,
    ) -> Result<Outcome> {
        let workloads = Workloads::clone(&*self.workloads(&scenario.load)?);
        let design = scenario.remaining(design).into_owned();
        simulate(workloads, design, scenario, self.seed(scenario), detail)
    }

    fn seed(&self, scenario: &Scenario) -> u64 {
        self.study.seed.wrapping_add(scenario.draw.into())
    }

    /// Their replicas take up room, but get no requests.
    fn without_steady_services(
        &self,
        design: &Design,
        scenario: &Scenario,
        is_steady: &[bool],
        timeline: bool,
    ) -> Result<Arc<Outcome>> {
        let is_apart = |workload: usize| is_steady.get(workload) == Some(&true);
        let load = scenario.load.only(|workload| !is_apart(workload));
        let is_today = scenario.load.is_recorded() && scenario.slowdown.is_none();
        let timeline = timeline || (self.keeps_timelines && is_today);
        let seed = self.seed(scenario);
        let key = ClusterKey {
            design: DesignKey::without_services(design, is_apart),
            is_steady: is_steady.to_vec(),
            load: load.clone(),
            slowdown: scenario.slowdown.map(Exact),
            seed,
            timeline,
        };
        self.clusters.get(key, || {
            let mut workloads = Workloads::clone(&*self.workloads(&load)?);
            for service in (0..is_steady.len()).filter(|service| is_steady[*service]) {
                workloads.services[service].remove_requests();
            }
            simulate(
                workloads,
                design.clone(),
                scenario,
                seed,
                Detail {
                    timeline,
                    ..Detail::default()
                },
            )
            .map(Arc::new)
        })
    }

    /// One service's deployments, each on as many untroubled nodes of its pool's kind as it wants.
    pub fn alone(
        &self,
        design: &Design,
        deployments: &[&Deployment],
        scenario: &Scenario,
    ) -> Result<Arc<Outcome>> {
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
        let key = ServiceKey {
            deployments: deployments.iter().map(replicas_key).collect(),
            load: scenario.load.level(service),
            slowdown: scenario.slowdown.map(Exact),
            placement,
        };
        self.services.get(key, || {
            let workloads = self
                .workloads(&scenario.load.only(|workload| workload == service))?
                .only_service(service);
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
            simulate(workloads, own, scenario, 0, Detail::default()).map(Arc::new)
        })
    }
}

fn simulate(
    mut workloads: Workloads,
    mut design: Design,
    scenario: &Scenario,
    seed: u64,
    detail: Detail,
) -> Result<Outcome> {
    if let Some(factor) = scenario.slowdown {
        for deployment in &mut design.deployments {
            deployment.speed.cost = deployment.speed.cost.slowed(factor);
        }
        for job in workloads
            .streams
            .iter_mut()
            .flat_map(|stream| &mut Arc::make_mut(&mut stream.trace).jobs)
        {
            job.duration = job.duration.scaled(factor);
            job.limit = job.limit.map(|limit| limit.scaled(factor));
        }
    }
    sim::simulate(&workloads, &design, seed, detail)
}

/// One for each of a workload's objectives.
fn tallies(outcome: &Outcome, workload: usize) -> &[Tally] {
    match workload.checked_sub(outcome.services.len()) {
        None => &outcome.services[workload].sla,
        Some(stream) => &outcome.streams[stream].sla,
    }
}

/// Puts what a service did alone into the outcome of its cluster.
fn add_service(outcome: &mut Outcome, design: &Design, service: usize, alone: &Outcome) {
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

/// A node for each replica, which is never lost, rented late or cut anew.
fn untroubled(pool: &Pool, deployment: &Deployment) -> Pool {
    let mut sharing = pool.sharing.clone();
    if let Sharing::Mig(plan) = &mut sharing {
        plan.layouts.clear();
        plan.change = LayoutChange::Never;
    }
    Pool {
        count: deployment
            .autoscale
            .as_ref()
            .map_or(deployment.replicas, Autoscale::most),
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
        let pool = &design.pools[deployment.pool];
        let is_untroubled = pool.elastic.is_none() && !pool.displaces_replicas();
        is_untroubled && deployment.autoscale.is_none() && !deployment.is_time_sliced()
    };
    let is_deployed = design.deployments_of(service).next().is_some();
    is_deployed && !design.is_degraded() && design.deployments_of(service).all(is_fixed)
}
