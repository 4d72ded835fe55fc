//! Whether a design keeps its SLAs: over how many draws of the load, and how soon it is given up.

use super::Evaluator;
use super::alone::is_today;
use crate::diagnostic::Result;
use crate::evaluate::draws::{Allowance, Attained, Draws, judge};
use crate::evaluate::excerpt::CLEAR_MISS;
use crate::evaluate::key::Stretch;
use crate::evaluate::patience::Patience;
use crate::evaluate::scenario::Scenario;
use crate::study::{Deployment, Design};

/// Whose objectives a simulation may be given up for.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::evaluate) enum Watched {
    /// On a short log, only once they are missed by more than luck.
    Jobs,
    /// As if the first draw were the only one. That is a hint, and no verdict.
    JobsOnFirstDraw,
    All,
}

impl Evaluator<'_> {
    /// For each workload, its objectives over draws of the load. There are none for a design that is
    /// judged over seeds, or at the recorded load.
    pub(in crate::evaluate) fn over_draws(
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
    pub(in crate::evaluate) fn is_lost(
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
}
