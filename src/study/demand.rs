//! `[demand]`: how the recorded load grows, and how much room the SLAs must leave.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::check::unused;
use super::{Finance, Workloads};
use crate::demand::{scale_jobs, scale_requests};
use crate::diagnostic::{Result, optional, within};
use crate::units::{Exact, Time, rounded};

#[derive(Clone, Debug)]
pub(crate) struct Demand {
    /// A year, for each service and then each stream of jobs.
    pub growth: Vec<f64>,
    /// The same in the low and the high forecast.
    pub low: Vec<f64>,
    pub high: Vec<f64>,
    pub holds_for_years: f64,
    pub headroom: f64,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "Demand")]
pub(super) struct DemandEntry {
    /// A year, such as 0.4.
    growth: Option<f64>,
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
    pub fn resolve(&self, own_growths: &[Option<f64>], finance: &Finance) -> Result<Demand> {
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
            growth,
        })
    }
}

impl Demand {
    /// The expected load, without headroom.
    pub fn after(&self, years: f64) -> Load {
        self.growth
            .iter()
            .map(|growth| (1.0 + growth).powf(years))
            .collect()
    }

    /// The mean load of the year that begins so many years on.
    pub fn during(&self, years: f64) -> Load {
        let mean = |(opening, growth): (f64, &f64)| {
            opening
                * if *growth == 0.0 {
                    1.0
                } else {
                    growth / growth.ln_1p()
                }
        };
        self.after(years)
            .factors()
            .zip(&self.growth)
            .map(mean)
            .collect()
    }

    /// The load that the SLAs must hold at, so many years on. A workload that shrinks must still be
    /// carried today.
    pub fn required_after(&self, years: f64) -> Load {
        self.after(years)
            .factors()
            .map(|factor| factor.max(1.0) * (1.0 + self.headroom))
            .collect()
    }

    /// Of the workload that grows most.
    pub fn fastest_growth(&self) -> f64 {
        self.growth.iter().copied().fold(f64::MIN, f64::max)
    }

    pub fn required(&self) -> Load {
        self.required_after(self.holds_for_years)
    }
}

/// Times the recorded load, for each service and then each stream of jobs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Load(Vec<Exact>);

impl FromIterator<f64> for Load {
    fn from_iter<I: IntoIterator<Item = f64>>(factors: I) -> Self {
        Self(factors.into_iter().map(Exact).collect())
    }
}

impl Load {
    pub fn factor(&self, workload: usize) -> f64 {
        self.0[workload].0
    }

    fn factors(&self) -> impl Iterator<Item = f64> {
        self.0.iter().map(|factor| factor.0)
    }

    pub fn is_recorded(&self) -> bool {
        self.factors().all(|factor| factor == 1.0)
    }

    pub fn times(&self, factor: f64) -> Self {
        self.factors().map(|own| own * factor).collect()
    }

    /// The other workloads are at their recorded load.
    pub fn only(&self, is_kept: impl Fn(usize) -> bool) -> Self {
        self.factors()
            .enumerate()
            .map(|(workload, factor)| if is_kept(workload) { factor } else { 1.0 })
            .collect()
    }

    pub fn largest(&self) -> f64 {
        self.factors().fold(0.0, f64::max)
    }

    pub fn apply(&self, recorded: &Workloads, seed: u64) -> Result<Workloads> {
        let mut scaled = recorded.clone();
        for (workload, factor) in self
            .factors()
            .enumerate()
            .filter(|(_, factor)| *factor != 1.0)
        {
            let seed = seed.wrapping_add(workload as u64);
            match workload.checked_sub(recorded.services.len()) {
                None => {
                    let trace = &mut scaled.services[workload].trace;
                    *trace = Arc::new(scale_requests(trace, factor, recorded.horizon, seed)?);
                }
                Some(stream) => {
                    let trace = &mut scaled.streams[stream].trace;
                    *trace = Arc::new(scale_jobs(trace, factor, recorded.horizon, seed)?);
                }
            }
        }
        Ok(scaled)
    }
}

impl std::fmt::Display for Load {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let least = rounded(self.factors().fold(f64::INFINITY, f64::min), 2);
        let most = rounded(self.largest(), 2);
        match self.is_recorded() {
            true => f.write_str("the recorded load"),
            false if least == most => write!(f, "{most} times the recorded load"),
            false => write!(f, "{least} to {most} times the recorded load"),
        }
    }
}
