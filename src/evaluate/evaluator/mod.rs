//! Runs every simulation of a cluster, and runs only once what designs have in common: a service
//! that can be simulated `alone`, or all of a design where only prices differ.

mod alone;
mod judging;

use std::sync::Arc;

use super::archive::Fingerprint;
use super::draws::{Allowance, work_of_each};
use super::excerpt::Excerpts;
use super::key::{DesignKey, SimulationKey, Stretch};
use super::memo::Memo;
use super::scenario::Scenario;
use super::session::Session;
use super::store::{Request, Simulation, Store};
use crate::diagnostic::Result;
use crate::sim::{Detail, Outcome};
use crate::study::{Deployment, Design, JobStream, Level, Load, Minimize, Study, Workloads};
use crate::units::Exact;
pub(crate) use alone::is_steady;
use alone::{add_service, has_steady_rent};
pub(super) use judging::Watched;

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
}
