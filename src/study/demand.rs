//! `[demand]`: how the recorded load grows, and how much room the SLAs must leave.

use indexmap::IndexSet;

use schemars::JsonSchema;
use serde::Deserialize;

use super::check::unused;
use super::{Changes, Finance, GrowthFrom, Level, Load};
use crate::diagnostic::{Result, optional, within};
use crate::units::{Span, Time};

#[derive(Clone, Debug)]
pub(crate) struct Demand {
    /// A year, for each service and then each stream of jobs.
    pub growth: Vec<f64>,
    /// The same in the low and the high forecast.
    pub low: Vec<f64>,
    pub high: Vec<f64>,
    pub growth_from: GrowthFrom,
    pub changes: Vec<Changes>,
    pub holds_for_years: f64,
    pub headroom: f64,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "Demand")]
pub(super) struct DemandEntry {
    /// A year, such as 0.4.
    growth: Option<f64>,
    /// Where growth comes from. By default `new-users`.
    growth_from: GrowthFrom,
    /// A lower forecast of `growth`, for `size`. By default half of it.
    low: Option<f64>,
    /// A higher forecast of `growth`, for `size`. By default half as much again.
    high: Option<f64>,
    /// How long the design must last. By default `finance.years`.
    holds_for: Option<Time>,
    /// The SLAs must hold at this much more than the grown load, such as 0.25.
    headroom: f64,
}

pub(super) fn checked_growth(key: &str, growth: Option<f64>) -> Result<Option<f64>> {
    optional(key, growth, -0.9..=10.0)
}

impl DemandEntry {
    pub fn resolve(
        &self,
        own_growths: &[Option<f64>],
        changes: Vec<Changes>,
        finance: &Finance,
    ) -> Result<Demand> {
        let base = checked_growth("growth", self.growth)?.unwrap_or(0.0);
        unused(
            &[(
                "growth",
                self.growth.is_some() && own_growths.iter().all(Option::is_some),
            )],
            "to workloads without their own",
        )?;
        let growth: Vec<f64> = own_growths.iter().map(|own| own.unwrap_or(base)).collect();
        // A stated forecast moves every workload by as many points as it moves the base.
        let forecast = |stated: Option<f64>, direction: f64| {
            let moved = |own: &f64| {
                own + stated.map_or(direction * own.abs() / 2.0, |stated| stated - base)
            };
            growth.iter().map(|own| moved(own).max(-0.9)).collect()
        };
        let holds_for = optional("holds_for", self.holds_for, Time::ZERO..=Time::YEAR * 30)?;
        Ok(Demand {
            low: forecast(optional("low", self.low, -0.9..=base)?, -1.0),
            high: forecast(optional("high", self.high, base..=10.0)?, 1.0),
            holds_for_years: holds_for
                .map_or(finance.years.into(), |time| time.secs() / Time::YEAR.secs()),
            headroom: within("headroom", self.headroom, 0.0..=100.0)?,
            growth_from: self.growth_from,
            changes,
            growth,
        })
    }
}

impl Demand {
    /// The load of the logs themselves.
    pub fn recorded(&self) -> Load {
        self.load(|_| 1.0)
    }

    fn load(&self, factor: impl Fn(usize) -> f64) -> Load {
        let level = |workload| Level::grown(factor(workload), self.growth_from);
        (0..self.growth.len()).map(level).collect()
    }

    fn grown_after(&self, workload: usize, years: f64) -> f64 {
        (1.0 + self.growth[workload]).powf(self.changes[workload].years_of_growth(years))
    }

    fn factor_after(&self, workload: usize, years: f64) -> f64 {
        self.grown_after(workload, years) * self.changes[workload].factor_after(years)
    }

    /// The expected load, without headroom.
    pub fn after(&self, years: f64) -> Load {
        self.load(|workload| self.factor_after(workload, years))
    }

    /// The mean of the expected load.
    pub fn during(&self, span: Span) -> Load {
        self.load(|workload| {
            let pieces = span.split_at(self.changes[workload].moments());
            let mean = |piece: &Span| {
                let growth = (1.0 + self.growth[workload]).powf(piece.years()) - 1.0;
                let opening = self.factor_after(workload, piece.from);
                opening * mean_over_opening(growth) * (piece.years() / span.years())
            };
            pieces.iter().map(mean).sum()
        })
    }

    /// When a workload starts, ends or steps, in years.
    pub fn moments_of_change(&self) -> impl Iterator<Item = f64> {
        self.changes.iter().flat_map(Changes::moments)
    }

    /// The load that the SLAs must hold at, so many years on. It has each workload at its peak until
    /// then, since one that shrinks must still be carried today.
    pub fn required_after(&self, years: f64) -> Load {
        let peak = |workload: usize| {
            let moments = self.changes[workload].turning_points(years);
            let factors = moments.map(|moment| self.factor_after(workload, moment));
            factors.fold(0.0, f64::max)
        };
        self.load(peak).busier(1.0 + self.headroom)
    }

    pub fn required(&self) -> Load {
        self.required_after(self.holds_for_years)
    }

    /// Which workloads run together within so many years. One that ends before another starts need
    /// not fit beside it.
    pub fn companies(&self, years: f64) -> Vec<Vec<bool>> {
        let moments = self
            .changes
            .iter()
            .flat_map(|changes| changes.turning_points(years));
        let running = |moment: f64| {
            let is_running = |changes: &Changes| changes.factor_after(moment) > 0.0;
            self.changes.iter().map(is_running).collect()
        };
        let all: IndexSet<Vec<bool>> = moments.map(running).collect();
        let is_within = |own: &[bool], other: &[bool]| {
            own != other && own.iter().zip(other).all(|(own, other)| own <= other)
        };
        let largest = all
            .iter()
            .filter(|own| !all.iter().any(|other| is_within(own, other)));
        largest.cloned().collect()
    }

    /// The same workloads, always at their recorded load.
    pub fn unchanging(&self) -> Self {
        Self {
            growth: vec![0.0; self.growth.len()],
            changes: vec![Changes::default(); self.growth.len()],
            ..self.clone()
        }
    }

    /// Of the workload that grows most.
    pub fn fastest_growth(&self) -> f64 {
        self.growth.iter().copied().fold(f64::MIN, f64::max)
    }
}

fn mean_over_opening(growth: f64) -> f64 {
    if growth == 0.0 {
        1.0
    } else {
        growth / growth.ln_1p()
    }
}
