//! Everything that is asked of one design: each load, each seed, each year's cost and the limits.

use std::sync::Arc;

use super::costing::Costing;
use super::delay::DelaySum;
use super::describe::{self, Simulated};
use super::evaluator::{Evaluator, Watched};
use super::limits::breaches;
use super::memo::Memo;
use super::placement::{
    Preference, ReplicaCounts, Sizer, beside_jobs, fill, grown_in_proportion, place,
};
use super::scenario::Scenario;
use super::session::Session;
use super::{verdict, warnings};
use crate::diagnostic::{Error, Result};
use crate::ledger::{self, Period};
use crate::results::{Check, Delay, DesignResult};
use crate::sim::{self, Outcome};
use crate::study::{
    Demand, Design, DesignSpec, Minimize, OpenDesign, Pool, Role, Study, Workloads,
};

#[derive(Clone)]
pub(crate) struct Planner<'s> {
    pub study: &'s Study,
    /// It sets the load that each year is costed at.
    pub demand: Demand,
    /// The SLAs must hold here.
    pub required: Scenario,
    pub evaluator: Arc<Evaluator<'s>>,
    /// Only a design's cost and whether it holds are read, so its other figures may be left rough.
    is_abridged: bool,
    replica_counts: Arc<ReplicaCounts>,
    long_requests: Arc<warnings::LongRequests>,
}

pub(crate) struct Evaluated {
    pub design: Design,
    pub result: DesignResult,
    /// What it is costed at.
    pub periods: Vec<Period>,
}

impl<'s> Planner<'s> {
    pub fn new(study: &'s Study) -> Self {
        Self::in_session(study, Arc::default())
    }

    pub fn in_session(study: &'s Study, session: Arc<Session>) -> Self {
        Self::with(Evaluator::new(study, study.workloads.clone(), session))
    }

    /// With other workloads in place of the study's, such as one week of them.
    pub fn on(&self, workloads: Workloads) -> Self {
        let session = self.evaluator.session.clone();
        Self::with(Evaluator::new(self.study, workloads, session)).abridged()
    }

    fn with(evaluator: Evaluator<'s>) -> Self {
        let study = evaluator.study;
        Self {
            study,
            demand: study.demand.clone(),
            required: Scenario::new(study.demand.required(), study.demand.holds_for_years),
            is_abridged: false,
            evaluator: Arc::new(evaluator),
            replica_counts: Arc::new(Memo::holding(1 << 16)),
            long_requests: Arc::new(Memo::holding(64 + 8 * study.workloads.services.len())),
        }
    }

    /// For designs that will not be listed.
    pub fn abridged(&self) -> Self {
        Self {
            is_abridged: true,
            ..self.clone()
        }
    }

    /// For the same study at other prices, with the outcomes that are known.
    pub fn repriced(&self, study: &'s Study) -> Self {
        Self {
            study,
            ..self.abridged()
        }
    }

    /// Under another forecast.
    pub fn expecting(&self, demand: Demand) -> Self {
        let required = Scenario::new(demand.required(), self.required.years);
        Self {
            required,
            demand,
            ..self.abridged()
        }
    }

    /// Asks only what size holds in one scenario. To save time, every year is costed at the
    /// recorded load.
    pub fn only_for(&self, required: Scenario) -> Self {
        Self {
            demand: self.demand.unchanging(),
            required,
            ..self.abridged()
        }
    }

    /// The expected load so many years on, without headroom.
    pub fn expected_after(&self, years: f64) -> Scenario {
        Scenario::new(self.demand.after(years), years)
    }

    /// What the SLAs must hold at so many years on.
    pub fn required_after(&self, years: f64) -> Scenario {
        Scenario::new(self.demand.required_after(years), years)
    }

    pub fn complete(&self, design: OpenDesign) -> Result<Design> {
        if design.open.is_empty() {
            return Ok(design.settled);
        }
        let completed = self.complete_for(&design, &self.required)?;
        if design.settled.role == Role::Baseline && sim::obstacle(&completed).is_some() {
            return self.as_much_as_fits(&design);
        }
        Ok(completed)
    }

    fn complete_for(&self, design: &OpenDesign, scenario: &Scenario) -> Result<Design> {
        let sizer = Sizer {
            evaluator: &self.evaluator,
            counts: &self.replica_counts,
            scenario,
        };
        if self.study.minimize != Minimize::Latency {
            return beside_jobs(sizer, design, |placed| self.holds(placed, scenario));
        }
        let fewest = place(sizer, design, Preference::Cheapest)?;
        fill(&self.evaluator, scenario, fewest, &design.open)
    }

    /// Today's cluster exists, even if it has no room for the replicas of a later year. It gets
    /// those of today's load, and any room that jobs have no use for.
    fn as_much_as_fits(&self, design: &OpenDesign) -> Result<Design> {
        let now = self.complete_for(design, &self.expected_after(0.0))?;
        if sim::obstacle(&now).is_some() || !self.evaluator.recorded.streams.is_empty() {
            return Ok(now);
        }
        grown_in_proportion(&now, &design.open)
    }

    pub fn design(&self, spec: &DesignSpec) -> Result<Design> {
        self.complete(self.study.resolve(spec)?)
    }

    pub fn evaluate(&self, design: Design) -> Result<Evaluated> {
        if let Some(obstacle) = sim::obstacle(&design) {
            return Ok(self.unbuildable(design, &obstacle));
        }
        let workloads = &*self.evaluator.recorded;
        // A larger load decides the verdict then, and nobody reads the figures.
        let is_for_cost = self.is_abridged && self.required.load.is_larger_than_recorded();
        let today = if is_for_cost {
            self.evaluator.today().for_cost()
        } else {
            self.evaluator.today()
        };
        let outcomes = self
            .evaluator
            .outcomes(&design, &today, design.savings_plan.is_some())?;
        let mut checks = Vec::new();
        // Workloads that never run together are shown together, but need not fit together.
        let companies = self.study.demand.companies(self.required.years);
        let run_together = companies.iter().flatten().all(|is_running| *is_running);
        if run_together {
            checks.push(self.check_of(&design, &today, &outcomes)?);
        }
        for scenario in self.conditions(&design, &self.required) {
            let is_harder =
                !scenario.load.is_recorded() || scenario.remaining(&design).is_degraded();
            if is_harder
                && self.is_abridged
                && run_together
                && self.evaluator.is_lost(&design, &scenario, Watched::All)?
            {
                checks.push(Check {
                    condition: scenario.condition(&design, workloads),
                    met: false,
                    objectives: Vec::new(),
                });
            } else if is_harder {
                checks.push(self.check(&design, &scenario)?);
            }
        }
        let recorded_year = self.costing().scaled_to_a_year(&design, &outcomes);
        let periods = self.costing().periods(&design, &recorded_year)?;
        let cost = ledger::cost(&design, &periods, &self.study.finance);
        let verdicts = verdict::tightest(if run_together { &checks[..1] } else { &checks });
        let simulated = Simulated {
            verdicts,
            workloads,
            outcomes: &outcomes,
            recorded_year: &recorded_year,
            checks,
        };
        let mut result = describe::simulated(&design, cost, simulated, &self.study.finance);
        result.over_limits = breaches(&design, &result.cost, self.study);
        result.delay = self.delay(&design)?;
        result.warnings =
            warnings::of_design(&design, workloads, &outcomes[0], &self.long_requests);
        result.warnings.extend(warnings::of_job_speeds(&result));
        if !self.is_abridged {
            self.evaluator.session.note(&result);
        }
        Ok(Evaluated {
            design,
            result,
            periods,
        })
    }

    /// None where the study minimizes cost.
    fn delay(&self, design: &Design) -> Result<Option<Delay>> {
        if self.study.minimize == Minimize::Cost {
            return Ok(None);
        }
        let mut sum = DelaySum::default();
        let conditions = self.conditions(design, &self.required);
        for scenario in conditions.iter().filter(|whole| whole.nodes_down.is_none()) {
            for outcome in self.evaluator.outcomes(design, scenario, false)? {
                match self.study.minimize {
                    Minimize::Latency => sum.add_latencies(&outcome, &self.evaluator.recorded),
                    Minimize::Wait | Minimize::Cost => sum.add_waits(&outcome),
                }
            }
        }
        Ok(Some(sum.delay()))
    }

    fn unbuildable(&self, design: Design, obstacle: &Error) -> Evaluated {
        let finance = &self.study.finance;
        let mut result = describe::idle(&design, ledger::least_cost(&design, finance), finance);
        result.obstacle = Some(obstacle.cause().to_owned());
        result.over_limits = breaches(&design, &result.cost, self.study);
        result.warnings = vec![warnings::cannot_be_built(obstacle)];
        Evaluated {
            periods: ledger::idle_periods(&design, finance),
            design,
            result,
        }
    }

    /// The error for a study in which no design can be built, of which this is one.
    pub fn why_unbuildable(&self, design: OpenDesign) -> Error {
        let obstacle = match self.complete(design) {
            Ok(design) => sim::obstacle(&design),
            Err(error) => Some(error),
        };
        self.study.file.locate(
            obstacle
                .unwrap_or_else(|| Error::new("no design can be built").help("check the pools")),
        )
    }

    /// For each set of workloads that run together: the scenario with all nodes, and with the spare
    /// nodes of each pool down.
    fn conditions(&self, design: &Design, scenario: &Scenario) -> Vec<Scenario> {
        let companies = self.study.demand.companies(scenario.years);
        let in_company = |company: &Vec<bool>| scenario.with_load(scenario.load.among(company));
        let whole: Vec<Scenario> = companies.iter().map(in_company).collect();
        let mut conditions = whole.clone();
        let spare = self.study.limits.spare_nodes;
        for (id, pool) in design.pools.iter().enumerate() {
            if spare > 0 && pool.elastic.is_none() && pool.count > 0 && !scenario.has_retired(pool)
            {
                conditions.extend(whole.iter().map(|whole| whole.with_nodes_down(id, spare)));
            }
        }
        conditions
    }

    fn check(&self, design: &Design, scenario: &Scenario) -> Result<Check> {
        let outcomes = self.evaluator.outcomes(design, scenario, false)?;
        self.check_of(design, scenario, &outcomes)
    }

    fn check_of(
        &self,
        design: &Design,
        scenario: &Scenario,
        outcomes: &[Outcome],
    ) -> Result<Check> {
        let workloads = &self.evaluator.recorded;
        let draws = self.evaluator.over_draws(design, scenario)?;
        let condition = scenario.condition(design, workloads);
        Ok(verdict::check(
            condition, workloads, design, outcomes, &draws,
        ))
    }

    /// The SLAs in a scenario, under each of its conditions.
    pub fn checks(&self, design: &Design, scenario: &Scenario) -> Result<Vec<Check>> {
        self.conditions(design, scenario)
            .iter()
            .map(|condition| self.check(design, condition))
            .collect()
    }

    /// Whether a design keeps every SLA in a scenario.
    pub fn holds(&self, design: &Design, scenario: &Scenario) -> Result<bool> {
        if sim::obstacle(design).is_some() || self.is_lost(design, scenario, Watched::All)? {
            return Ok(false);
        }
        Ok(self.checks(design, scenario)?.iter().all(|check| check.met))
    }

    /// The required checks of a design that can be built, with no costs or figures. None if its
    /// jobs miss an SLA by far.
    pub fn screen(&self, design: &Design) -> Result<Option<Vec<Check>>> {
        if self.is_lost(design, &self.required, Watched::Jobs)? {
            return Ok(None);
        }
        self.checks(design, &self.required).map(Some)
    }

    /// A hint for a search, which takes one simulation where a verdict may take many.
    pub fn jobs_seem_to_fit(&self, design: &Design) -> Result<bool> {
        Ok(!self.is_lost(design, &self.required, Watched::JobsOnFirstDraw)?)
    }

    fn is_lost(&self, design: &Design, scenario: &Scenario, watched: Watched) -> Result<bool> {
        // Those with nodes down come last, and are the likeliest.
        for condition in self.conditions(design, scenario).iter().rev() {
            if self.evaluator.is_lost(design, condition, watched)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether it cannot do the work until its ordered nodes are delivered.
    pub fn has_gap_before_delivery(&self, design: &Design) -> Result<bool> {
        let lead_time = self.study.finance.lead_time_years();
        let is_awaited = |pool: &Pool| pool.supply.is_ordered() && pool.count > 0;
        if lead_time == 0.0 || !design.pools.iter().any(is_awaited) {
            return Ok(false);
        }
        Ok(!self.lasts_without_ordering(design, lead_time)?)
    }

    /// Whether the pools that need no delivery keep the SLAs for so many years.
    pub fn lasts_without_ordering(&self, design: &Design, years: f64) -> Result<bool> {
        let without = design.without_ordered_nodes();
        let load = self.demand.required_after(years.min(self.required.years));
        let has_nodes = without.pools.iter().any(|pool| pool.count > 0);
        Ok(has_nodes && self.holds(&without, &Scenario::new(load, years))?)
    }

    pub fn costing(&self) -> Costing<'_> {
        Costing {
            evaluator: &self.evaluator,
            demand: &self.demand,
            finance: &self.study.finance,
            slowdown: None,
            simulates_all: false,
        }
    }
}
