//! Runs every simulation of a cluster, and runs only once what designs have in common.
//!
//! A *steady* service has replicas that never change and share no GPU time. It does not depend on
//! the rest of the cluster, so it is simulated alone and its outcome is reused. So is the rest of a
//! design, when designs differ only in price.

use std::sync::Arc;

use super::archive::Fingerprint;
use super::draws::{Allowance, Attained, Draws, judge, work_of_each};
use super::excerpt::{CLEAR_MISS, Excerpts};
use super::key::{DesignKey, ReplicasKey, SimulationKey, Stretch};
use super::memo::Memo;
use super::patience::Patience;
use super::scenario::Scenario;
use super::session::Session;
use super::store::{Request, Simulation, Store};
use crate::diagnostic::Result;
use crate::sim::{Detail, Outcome};
use crate::study::{
    Autoscale, Deployment, Design, JobStream, LayoutChange, Level, Load, Minimize, PlacementRule,
    Pool, Sharing, Study, Supply, Workloads,
};
use crate::units::Exact;

/// In requests.
const LITTLE_WORK: f64 = 250_000.0;
const MUCH_WORK: f64 = 1_000_000.0;

pub(crate) struct Evaluator<'s> {
    pub study: &'s Study,
    /// The workloads at a load of one: the study's, or a part of them.
    pub recorded: Arc<Workloads>,
    pub session: Arc<Session>,
    /// With few designs it is cheaper to keep each one's timeline than to simulate the best again.
    keeps_timelines: bool,
    /// The load that the study itself asks about.
    required: Load,
    /// What a simulation of each workload takes at that load: whole, and with excerpts.
    work: Vec<f64>,
    abridged_work: f64,
    jobs_need_hosts: bool,
    /// For each service whose log repeats.
    excerpts: Vec<Option<Excerpts>>,
    loads: Memo<Load, Result<Arc<Workloads>>>,
    /// Of one service alone.
    service_loads: Memo<(usize, Level, Stretch), Result<Arc<Workloads>>>,
    services: Store,
    clusters: Store,
}

/// Whose objectives a simulation may be given up for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Watched {
    /// On a short log, only once they are missed by more than luck.
    Jobs,
    /// As if the first draw were the only one. That is a hint, and no verdict.
    JobsOnFirstDraw,
    All,
}

impl<'s> Evaluator<'s> {
    pub fn new(study: &'s Study, recorded: Workloads, session: Arc<Session>) -> Self {
        let required = study.demand.required();
        let services = recorded.services.len();
        // A mean over several services needs the true count of each one's requests.
        let may_abridge = study.minimize != Minimize::Latency;
        let excerpts: Vec<_> = (0..services)
            .map(|service| may_abridge.then(|| Excerpts::new(&recorded, service))?)
            .collect();
        let at_required = |(workload, work): (usize, f64)| work * required.factor(workload);
        let work = work_of_each(&study.workloads).into_iter().enumerate();
        let work: Vec<f64> = work.map(at_required).collect();
        let abridged = |workload: usize| {
            let first = excerpts
                .get(workload)
                .and_then(|own| own.as_ref()?.get(Stretch::First));
            first.map_or(work[workload], |first| {
                at_required((workload, work_of_each(first)[0]))
            })
        };
        let abridged_work = (0..work.len()).map(abridged).sum();
        let loads = study.finance.years as usize + 3;
        let draws = Allowance::for_work(abridged_work).most();
        // An outcome has a histogram for each team.
        let clusters = (16_000 / (16 + recorded.teams.len())).max(64);
        let fingerprint = session
            .archive
            .as_ref()
            .map(|_| Fingerprint::from_workloads(study, &recorded));
        let store = |outcomes| Store::new(session.clone(), fingerprint, outcomes);
        Self {
            study,
            jobs_need_hosts: recorded.streams.iter().any(JobStream::needs_host),
            recorded: Arc::new(recorded),
            keeps_timelines: study.families.len() <= 4
                && study.families.iter().all(|family| family.count() <= 4),
            required,
            work,
            abridged_work,
            excerpts,
            loads: Memo::holding(loads + draws),
            service_loads: Memo::holding((loads + draws) * services),
            services: store(512 + 8 * draws + 2 * (loads + draws) * services),
            clusters: store(clusters + 4 * draws),
            session,
        }
    }

    /// In requests: about what it takes to try one design.
    pub fn work(&self) -> f64 {
        self.abridged_work
    }

    /// With so little work, a smaller design may hold where a larger one narrowly missed.
    pub fn has_much_luck(&self) -> bool {
        self.abridged_work < LITTLE_WORK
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
        let is_long =
            scenario.is_rough && !scenario.is_for_cost && self.work.iter().sum::<f64>() > MUCH_WORK;
        let draws = if design.is_random() && !is_long {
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
            self.clusters
                .outcome(self.cluster(design, &drawn, &is_steady, false))
        };
        let first = simulate(0)?;
        let owners: Vec<usize> = rest
            .iter()
            .flat_map(|workload| first.tallies(*workload).iter().map(|_| *workload))
            .collect();
        let allowances: Vec<Allowance> = owners
            .iter()
            .map(|workload| self.allowance(*workload, &rest, scenario))
            .collect();
        let attained = |draw| {
            let outcome = simulate(draw)?;
            let own = rest.iter().flat_map(|workload| outcome.tallies(*workload));
            Ok(own.map(Attained::from).collect())
        };
        for (workload, draws) in owners.into_iter().zip(judge(&allowances, attained)?) {
            all[workload].push(draws);
        }
        Ok(all)
    }

    /// Whether the first draw alone shows that an SLA is missed. It is simulated only so far as that
    /// takes.
    pub(super) fn is_lost(
        &self,
        design: &Design,
        scenario: &Scenario,
        watched: Watched,
    ) -> Result<bool> {
        let design = &*scenario.remaining(design);
        let is_steady = self.steady_services(design);
        let is_apart = |workload: &usize| is_steady.get(*workload) == Some(&true);
        let all = 0..self.work.len();
        for service in all
            .clone()
            .filter(is_apart)
            .filter(|_| watched == Watched::All)
        {
            let deployments: Vec<&Deployment> = design.deployments_of(service).collect();
            if self.is_lost_alone(design, &deployments, scenario)? {
                return Ok(true);
            }
        }
        let rest: Vec<usize> = all.clone().filter(|workload| !is_apart(workload)).collect();
        let is_drawn = |workload: &usize| scenario.load.level(*workload).is_drawn();
        let has_draws =
            watched != Watched::JobsOnFirstDraw && !design.is_random() && rest.iter().any(is_drawn);
        let limit = |workload: usize| {
            let limit = match has_draws {
                true => self.allowance(workload, &rest, scenario).miss_limit(),
                false => Allowance::ONE.miss_limit(),
            };
            match watched {
                Watched::All => Some(limit),
                _ if workload < is_steady.len() => None,
                Watched::Jobs if self.has_much_luck() => Some(limit.sparing_narrow_misses()),
                _ => Some(limit),
            }
        };
        let patience = Patience(all.map(limit).collect());
        self.clusters
            .is_lost(self.cluster(design, scenario, &is_steady, false), &patience)
    }

    fn is_lost_alone(
        &self,
        design: &Design,
        deployments: &[&Deployment],
        scenario: &Scenario,
    ) -> Result<bool> {
        let service = deployments[0].service;
        let of_draws = self.allowance_alone(design, service, scenario).miss_limit();
        let (stretch, limit) = match self.excerpts[service] {
            Some(_) if is_today(service, scenario) => (Stretch::First, CLEAR_MISS),
            Some(_) => (Stretch::First, of_draws),
            None => (Stretch::Whole, of_draws),
        };
        let request = self.service(design, deployments, scenario, stretch);
        self.services.is_lost(request, &Patience(vec![Some(limit)]))
    }

    /// Whether one service's deployments keep its SLA alone, judged as the whole design will be.
    pub fn keeps_sla(
        &self,
        design: &Design,
        deployments: &[&Deployment],
        scenario: &Scenario,
    ) -> Result<bool> {
        if self.is_lost_alone(design, deployments, scenario)? {
            return Ok(false);
        }
        let draws = self.alone_over_draws(design, deployments, scenario)?;
        Ok(draws.iter().all(Draws::is_met))
    }

    fn alone_over_draws(
        &self,
        design: &Design,
        deployments: &[&Deployment],
        scenario: &Scenario,
    ) -> Result<Vec<Draws>> {
        let service = deployments[0].service;
        let allowance = self.allowance_alone(design, service, scenario);
        let allowances = vec![allowance; self.recorded.services[service].sla.len()];
        judge(&allowances, |draw| {
            let drawn = scenario.with_load(scenario.load.drawn(draw, |_| true));
            let outcome = self.alone(design, deployments, &drawn)?;
            Ok(outcome.tallies(0).iter().map(Attained::from).collect())
        })
    }

    fn allowance_alone(&self, design: &Design, service: usize, scenario: &Scenario) -> Allowance {
        if design.is_random() || !scenario.load.level(service).is_drawn() {
            return Allowance::ONE;
        }
        match self.excerpts[service] {
            Some(_) => self.allowance_for(self.abridged_work, service, scenario),
            None => self.allowance(service, &[], scenario),
        }
    }

    /// `company` is what a stream of jobs is simulated with. A service gets the same allowance alone
    /// as in any company, or replicas that were worked out alone could be found too few.
    fn allowance(&self, workload: usize, company: &[usize], scenario: &Scenario) -> Allowance {
        let work = match workload < self.recorded.services.len() {
            true => self.work.iter().sum(),
            false => company.iter().map(|other| self.work[*other]).sum(),
        };
        self.allowance_for(work, workload, scenario)
    }

    fn allowance_for(&self, work: f64, workload: usize, scenario: &Scenario) -> Allowance {
        let allowance = Allowance::for_work(work);
        let is_main_question = scenario.load.level(workload) == self.required.level(workload)
            && scenario.slowdown.is_none()
            && self.recorded.horizon == self.study.workloads.horizon;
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
        let is_apart = |service| {
            is_steady(design, service) || (scenario.is_for_cost && has_steady_rent(design, service))
        };
        let is_steady: Vec<bool> = (0..self.recorded.services.len()).map(is_apart).collect();
        let cluster = self.cluster(design, scenario, &is_steady, timeline);
        let mut outcome = Outcome::clone(&*self.clusters.outcome(cluster)?);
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
        let simulation = Simulation {
            workloads: Workloads::clone(&*self.workloads(&scenario.load)?),
            design: scenario.remaining(design).into_owned(),
            slowdown: scenario.slowdown,
            seed: self.seed(scenario),
            detail,
        };
        simulation.run(&self.session)
    }

    fn seed(&self, scenario: &Scenario) -> u64 {
        self.study.seed.wrapping_add(scenario.draw.into())
    }

    /// The replicas of steady services take up room, but get no requests.
    fn cluster<'a>(
        &'a self,
        design: &'a Design,
        scenario: &Scenario,
        is_steady: &'a [bool],
        timeline: bool,
    ) -> Request<'a> {
        let is_apart = |workload: usize| is_steady.get(workload) == Some(&true);
        let load = scenario.load.only(|workload| !is_apart(workload));
        let slowdown = scenario.slowdown;
        let is_today = load.is_recorded() && slowdown.is_none();
        let timeline = timeline || (self.keeps_timelines && is_today);
        let seed = self.seed(scenario);
        let mut design_key = DesignKey::without_services(design, is_apart);
        if !self.jobs_need_hosts && !design.deployments.iter().any(Deployment::needs_host) {
            design_key = design_key.by_gpus_alone();
        }
        let key = Arc::new(SimulationKey::Cluster {
            design: Box::new(design_key),
            is_steady: is_steady.to_vec(),
            load: load.clone(),
            slowdown: slowdown.map(Exact),
            seed,
            timeline,
        });
        let set_up = Box::new(move || {
            let mut workloads = Workloads::clone(&*self.workloads(&load)?);
            for service in (0..is_steady.len()).filter(|service| is_steady[*service]) {
                workloads.services[service].remove_requests();
            }
            Ok(Simulation {
                workloads,
                design: design.clone(),
                slowdown,
                seed,
                detail: Detail {
                    timeline,
                    ..Detail::default()
                },
            })
        });
        Request { key, set_up }
    }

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

    fn service<'a>(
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

fn is_today(service: usize, scenario: &Scenario) -> bool {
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
fn has_steady_rent(design: &Design, service: usize) -> bool {
    let is_fixed = |deployment: &Deployment| {
        let is_rented = !design.pools[deployment.pool].supply.is_on_site();
        is_rented && deployment.autoscale.is_none() && !deployment.is_time_sliced()
    };
    design.deployments_of(service).next().is_some() && design.deployments_of(service).all(is_fixed)
}
