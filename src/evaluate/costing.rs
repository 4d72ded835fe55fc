//! The use that a design is costed at: the plan cut into periods, each simulated at its own load
//! with the nodes that are there.

use super::evaluator::Evaluator;
use super::scenario::Scenario;
use crate::diagnostic::Result;
use crate::ledger::{Period, YearUse};
use crate::sim::Outcome;
use crate::study::{Demand, Design, Finance, Pool};
use crate::units::{Money, Span};

/// Rent beyond fixed pools starts only where they fill, so the rent at a mean load is not the mean
/// rent. Such a design's year is cut until the load grows no more than this in each part.
const MOST_GROWTH: f64 = 1.25;
const MOST_PARTS: f64 = 6.0;

#[derive(Clone, Copy)]
pub(crate) struct Costing<'a> {
    pub(super) evaluator: &'a Evaluator<'a>,
    pub(super) demand: &'a Demand,
    pub(super) finance: &'a Finance,
    /// As in a scenario.
    pub slowdown: Option<f64>,
    /// Periods are simulated even where the bill does not depend on their load.
    pub simulates_all: bool,
}

fn rents_by_use(pool: &Pool) -> bool {
    pool.count > 0 && (pool.elastic.is_some() || pool.stands_in_for.is_some())
}

impl Costing<'_> {
    /// At the recorded load, with all its nodes.
    pub fn today(&self, design: &Design) -> Result<YearUse> {
        self.simulated(design, self.evaluator.today())
    }

    pub fn periods(&self, design: &Design, today: &YearUse) -> Result<Vec<Period>> {
        let mut periods = Vec::new();
        for year in 1..=self.finance.years {
            periods.extend(self.periods_of_year(design, year, today)?);
        }
        Ok(periods)
    }

    /// The year is counted from 1.
    pub fn periods_of_year(
        &self,
        design: &Design,
        year: u32,
        today: &YearUse,
    ) -> Result<Vec<Period>> {
        let period = |span| {
            let used = self.use_during(design, span, today)?;
            Ok(Period { span, used })
        };
        self.spans(design, Span::of_year(year))
            .into_iter()
            .map(period)
            .collect()
    }

    fn spans(&self, design: &Design, year: Span) -> Vec<Span> {
        let mut cuts: Vec<f64> = design.turning_points(self.finance).collect();
        let is_fixed = |pool: &Pool| pool.count > 0 && !rents_by_use(pool);
        if design.pools.iter().any(rents_by_use) && design.pools.iter().any(is_fixed) {
            let speeds = self.demand.growth.iter().map(|growth| growth.ln_1p().abs());
            let parts = (speeds.fold(0.0, f64::max) / MOST_GROWTH.ln())
                .ceil()
                .min(MOST_PARTS);
            cuts.extend((1..parts as u32).map(|part| year.from + f64::from(part) / parts));
            cuts.extend(self.demand.moments_of_change());
        }
        year.split_at(cuts)
    }

    fn use_during(&self, design: &Design, span: Span, today: &YearUse) -> Result<YearUse> {
        let there = design.in_service_after(span.middle(), self.finance);
        let load = self.demand.during(span);
        let is_like_today = load.is_recorded() && !there.is_degraded();
        if is_like_today || !(self.simulates_all || self.depends_on_load(&there)) {
            return Ok(today.clone());
        }
        self.simulated(&there, Scenario::new(load, 0.0))
    }

    fn depends_on_load(&self, design: &Design) -> bool {
        let pays_for_power =
            design.has_hardware_on_site() && self.finance.electricity > Money::ZERO;
        pays_for_power || design.pools.iter().any(rents_by_use)
    }

    fn simulated(&self, design: &Design, scenario: Scenario) -> Result<YearUse> {
        let scenario = Scenario {
            slowdown: self.slowdown,
            ..scenario.for_cost()
        };
        let outcomes = self
            .evaluator
            .outcomes(design, &scenario, design.savings_plan.is_some())?;
        Ok(self.scaled_to_a_year(design, &outcomes))
    }

    pub(super) fn scaled_to_a_year(&self, design: &Design, outcomes: &[Outcome]) -> YearUse {
        let usages = outcomes.iter().map(|outcome| &outcome.usage);
        YearUse::from_usages(design, &self.evaluator.recorded, usages)
    }
}
