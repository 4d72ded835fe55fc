//! Everything that is asked of one design: each load, each seed, each year's cost and the limits.

use std::sync::Arc;

use super::simulator::{Memo, Simulator};
use super::{describe, doubts, verdict};
use crate::cost::{self, Cost, YearUse};
use crate::diagnostic::{Error, Result};
use crate::results::{Check, DesignResult};
use crate::sim::{self, Outcome};
use crate::study::{Demand, Design, Load, Study, Supply, Workloads};
use crate::units::{Watts, rounded};

#[derive(Clone)]
pub(crate) struct Planner<'s> {
    pub study: &'s Study,
    /// It sets the load that each year is costed at.
    pub(super) demand: Demand,
    /// The SLAs must hold at this load, so many years on.
    pub required: Load,
    pub(super) years: f64,
    pub(super) simulator: Arc<Simulator<'s>>,
    pub(super) replica_counts: Arc<Memo<String, Result<(u32, bool)>>>,
    pub(super) lengths: Arc<Memo<usize, (u32, u32)>>,
}

pub(crate) struct Evaluated {
    pub design: Design,
    pub result: DesignResult,
    /// For each year.
    pub uses: Vec<YearUse>,
}

impl<'s> Planner<'s> {
    pub fn new(study: &'s Study) -> Self {
        Self::on(study, study.workloads.clone())
    }

    /// With other workloads in place of the study's, such as one week of them.
    pub(super) fn on(study: &'s Study, workloads: Workloads) -> Self {
        Self {
            study,
            demand: study.demand.clone(),
            required: study.demand.required(),
            years: study.demand.holds_for_years,
            simulator: Arc::new(Simulator::new(study, workloads)),
            replica_counts: Arc::new(Memo::holding(1 << 14)),
            lengths: Arc::new(Memo::holding(64)),
        }
    }

    pub(super) fn expecting(&self, demand: Demand) -> Self {
        Self { required: demand.required(), demand, ..self.clone() }
    }

    /// Asks only what size holds at one load. To save time, every year is costed at the recorded load.
    pub(super) fn only_for(&self, required: Load, years: f64) -> Self {
        let demand = Demand { growth: vec![0.0; required.0.len()], ..self.demand.clone() };
        Self { demand, required, years, ..self.clone() }
    }

    pub(super) fn recorded_load(&self) -> Load {
        self.study.demand.after(0.0)
    }

    pub fn evaluate(&self, design: Design) -> Result<Evaluated> {
        let (study, workloads) = (self.study, &*self.simulator.recorded);
        let design = self.complete(design, &self.required)?;
        if let Some(obstacle) = sim::obstacle(&design) {
            return Ok(self.unbuildable(design, &obstacle));
        }
        let recorded = self.recorded_load();
        let outcomes = self.simulator.outcomes(&design, &recorded, design.savings_plan.is_some())?;
        let at_recorded = verdict::check(recorded.to_string(), workloads, &design, &outcomes);
        let (required, years) = (&self.required, self.years);
        let is_harder = !required.is_recorded() || study.limits.spare_nodes > 0 || aged(&design, years).is_degraded;
        let mut checks = vec![at_recorded];
        if is_harder {
            checks.extend(self.checks(&design, required, years)?);
            checks.dedup_by(|a, b| a.condition == b.condition);
        }
        let uses = self.uses(&design, &outcomes)?;
        let cost = cost::cost(&design, &uses, &study.finance);
        let mut result = describe::design(study, workloads, &design, cost, Some((&outcomes, &uses[0])), checks);
        result.over_limits = self.breaches(&design, &result.cost);
        result.warnings = [doubts::of_design(self, &design, &outcomes[0]), doubts::of_job_speeds(&result)].concat();
        Ok(Evaluated { design, result, uses })
    }

    fn unbuildable(&self, design: Design, obstacle: &Error) -> Evaluated {
        let finance = &self.study.finance;
        let mut result = describe::design(
            self.study,
            &self.simulator.recorded,
            &design,
            cost::least_cost(&design, finance),
            None,
            Vec::new(),
        );
        result.obstacle = Some(obstacle.cause().to_owned());
        result.over_limits = self.breaches(&design, &result.cost);
        result.warnings = vec![doubts::cannot_be_built(obstacle)];
        Evaluated { uses: vec![YearUse::idle(&design); finance.years as usize], design, result }
    }

    /// The SLAs at a load, so many years on: with all nodes, and with the spare nodes of each pool down.
    pub(super) fn checks(&self, design: &Design, load: &Load, years: f64) -> Result<Vec<Check>> {
        let (aged, spare) = (aged(design, years), self.study.limits.spare_nodes);
        let condition = format!("{load}{}", if aged.is_degraded { ", without the retired nodes" } else { "" });
        let may_fail = (0..aged.pools.len())
            .filter(|pool| spare > 0 && aged.pools[*pool].elastic.is_none() && aged.pools[*pool].count > 0);
        let variants = may_fail.map(|id| {
            let mut design = Design { is_degraded: true, ..aged.clone() };
            let fewer = design.pools[id].count.saturating_sub(spare);
            [Some(id), design.stand_in_of(id)].into_iter().flatten().for_each(|pool| design.pools[pool].count = fewer);
            let nodes = if spare == 1 { "a node".to_owned() } else { format!("{spare} nodes") };
            (format!("{condition}, with {nodes} of `{}` down", design.pools[id].name), design)
        });
        let all: Vec<_> = [(condition.clone(), aged.clone())].into_iter().chain(variants).collect();
        let checks = all.into_iter().map(|(condition, design)| {
            Ok(verdict::check(
                condition,
                &self.simulator.recorded,
                &design,
                &self.simulator.outcomes(&design, load, false)?,
            ))
        });
        checks.collect()
    }

    /// Whether a complete design keeps every SLA at a load.
    pub(super) fn holds(&self, design: &Design, load: &Load, years: f64) -> Result<bool> {
        Ok(sim::obstacle(design).is_none() && self.checks(design, load, years)?.iter().all(|check| check.met))
    }

    fn uses(&self, design: &Design, at_recorded: &[Outcome]) -> Result<Vec<YearUse>> {
        let first = YearUse::of(design, &self.simulator.recorded, at_recorded.iter().map(|outcome| &outcome.usage));
        let years = (0..self.study.finance.years).map(|past| match past {
            0 => Ok(first.clone()),
            _ => self.year_use(design, &self.demand.after(past.into()), past.into(), Some(&first)),
        });
        years.collect()
    }

    /// `today` is the use at the recorded load, where it is known.
    pub(super) fn year_use(
        &self,
        design: &Design,
        load: &Load,
        years: f64,
        today: Option<&YearUse>,
    ) -> Result<YearUse> {
        let aged = aged(design, years);
        let is_same = (load.is_recorded() && !aged.is_degraded) || !cost::depends_on_load(design, &self.study.finance);
        if let Some(today) = today.filter(|_| is_same) {
            return Ok(today.clone());
        }
        let outcomes = self.simulator.outcomes(&aged, load, design.savings_plan.is_some())?;
        Ok(YearUse::of(design, &self.simulator.recorded, outcomes.iter().map(|outcome| &outcome.usage)))
    }

    /// The limits that a design is over, in words.
    pub(super) fn breaches(&self, design: &Design, cost: &Cost) -> Vec<String> {
        let limits = &self.study.limits;
        let over = |what: &str, value: f64, most: Option<f64>, show: &dyn Fn(f64) -> String| {
            most.filter(|most| value > most * (1.0 + 1e-12))
                .map(|most| format!("{what} {} is over the limit of {}", show(value), show(most)))
        };
        let (money, count) = (crate::units::grouped, |count: f64| rounded(count, 0));
        let by_type = limits.nodes.iter().map(|(node, most)| {
            let pools = design.pools.iter().filter(|pool| pool.node.name == *node && pool.stands_in_for.is_none());
            over(
                &format!("the count of {node}"),
                pools.map(|pool| f64::from(pool.count)).sum(),
                Some(*most as f64),
                &count,
            )
        });
        let is_measurable =
            |pool: &&crate::study::Pool| pool.node.rack_units.is_some() || !pool.supply.is_on_site() || pool.count == 0;
        let unknown_height =
            design.pools.iter().find(|pool| !is_measurable(pool)).filter(|_| limits.rack_units.is_some());
        let all = [
            over("upfront cost", cost.upfront.0, limits.budget.map(|it| it.0), &money),
            over("total cost", cost.total.0, limits.total_budget.map(|it| it.0), &money),
            over("peak power", cost.power_kw, limits.power.map(Watts::kilowatts), &|kw| {
                format!("{} kW", rounded(kw, 1))
            }),
            over("rack units", cost.rack_units.unwrap_or(0) as f64, limits.rack_units.map(|it| it as f64), &count),
            unknown_height
                .map(|pool| format!("node `{}` has no `rack_units` to check against the limit", pool.node.name)),
        ];
        all.into_iter().chain(by_type).flatten().collect()
    }
}

/// Without the existing nodes that have retired by then.
pub(super) fn aged(design: &Design, years: f64) -> Design {
    let mut aged = design.clone();
    let existing = aged.pools.iter_mut().filter(|pool| pool.supply == Supply::Existing && pool.count > 0);
    for pool in existing.filter(|pool| pool.retires_after_years.is_some_and(|retires| retires < years - 0.005)) {
        (pool.count, aged.is_degraded) = (0, true);
    }
    aged
}
