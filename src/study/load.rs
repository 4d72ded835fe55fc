//! A load: how many times its recorded work each workload has, and where the extra comes from.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Workloads;
use crate::demand::{Copies, Factors, scale};
use crate::diagnostic::Result;
use crate::random::seed_for;
use crate::trace::RequestTrace;
use crate::units::{Exact, Time, rounded};

/// Where growth comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum GrowthFrom {
    /// More people, whose bursts are their own.
    #[default]
    NewUsers,
    /// Today's people, whose bursts get larger.
    SameUsers,
}

impl GrowthFrom {
    pub fn other(self) -> Self {
        match self {
            Self::NewUsers => Self::SameUsers,
            Self::SameUsers => Self::NewUsers,
        }
    }
}

/// The load of one workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Level {
    grown: Exact,
    from: GrowthFrom,
    /// A busier spell than the log saw, which is always the same users'.
    busier: Exact,
    /// Which of the many ways to copy and thin the log, from 0.
    draw: u32,
}

impl Level {
    const RECORDED: Self = Self::grown(1.0, GrowthFrom::NewUsers);

    pub(super) const fn grown(factor: f64, from: GrowthFrom) -> Self {
        Self {
            grown: Exact(factor),
            from,
            busier: Exact(1.0),
            draw: 0,
        }
    }

    fn factor(self) -> f64 {
        self.grown.0 * self.busier.0
    }

    pub fn is_recorded(self) -> bool {
        self.grown.0 == 1.0 && self.busier.0 == 1.0
    }

    /// Whether chance has a part in it.
    pub fn is_drawn(self) -> bool {
        !self.is_recorded() && self.factor() > 0.0
    }

    fn factors(self) -> Factors {
        let (new_users, same_users) = match self.from {
            GrowthFrom::NewUsers => (self.grown.0, self.busier.0),
            GrowthFrom::SameUsers => (1.0, self.factor()),
        };
        Factors {
            new_users,
            same_users,
        }
    }
}

/// For each service and then each stream of jobs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Load(Vec<Level>);

impl FromIterator<Level> for Load {
    fn from_iter<I: IntoIterator<Item = Level>>(levels: I) -> Self {
        Self(levels.into_iter().collect())
    }
}

impl Load {
    pub fn level(&self, workload: usize) -> Level {
        self.0[workload]
    }

    /// Times the recorded load.
    pub fn factor(&self, workload: usize) -> f64 {
        self.0[workload].factor()
    }

    pub fn is_recorded(&self) -> bool {
        self.0.iter().all(|level| level.is_recorded())
    }

    pub fn is_larger_than_recorded(&self) -> bool {
        self.largest() > 1.0 && self.0.iter().all(|level| level.factor() >= 1.0)
    }

    fn changed(&self, change: impl Fn(usize, Level) -> Level) -> Self {
        let levels = self.0.iter().enumerate();
        levels
            .map(|(workload, level)| change(workload, *level))
            .collect()
    }

    /// With more growth, or less.
    pub fn times(&self, factor: f64) -> Self {
        self.changed(|_, level| Level {
            grown: Exact(level.grown.0 * factor),
            ..level
        })
    }

    /// With more from the same users, as headroom asks.
    pub fn busier(&self, factor: f64) -> Self {
        self.changed(|_, level| Level {
            busier: Exact(level.busier.0 * factor),
            ..level
        })
    }

    /// The other workloads are at their recorded load.
    pub fn only(&self, is_kept: impl Fn(usize) -> bool) -> Self {
        self.changed(|workload, level| {
            if is_kept(workload) {
                level
            } else {
                Level::RECORDED
            }
        })
    }

    /// The other workloads have no work.
    pub fn among(&self, is_running: &[bool]) -> Self {
        self.changed(|workload, level| match is_running[workload] {
            true => level,
            false => Level {
                grown: Exact(0.0),
                ..level
            },
        })
    }

    /// With another draw for the workloads that `is_chosen` accepts.
    pub fn drawn(&self, draw: u32, is_chosen: impl Fn(usize) -> bool) -> Self {
        self.changed(
            |workload, level| match level.is_drawn() && is_chosen(workload) {
                true => Level { draw, ..level },
                false => level,
            },
        )
    }

    pub fn largest(&self) -> f64 {
        self.0
            .iter()
            .map(|level| level.factor())
            .fold(0.0, f64::max)
    }

    /// For the simulator, which can replay a service's copies without their being written out.
    pub fn apply(&self, recorded: &Workloads, seed: u64) -> Result<Workloads> {
        self.apply_with(recorded, seed, Copies::if_large)
    }

    /// As traces, which can be cut or grown again.
    pub fn write_out(&self, recorded: &Workloads, seed: u64) -> Result<Workloads> {
        self.apply_with(recorded, seed, |_, _, _, _| Ok(None))
    }

    fn apply_with(
        &self,
        recorded: &Workloads,
        seed: u64,
        copies: fn(&RequestTrace, Factors, Time, u64) -> Result<Option<Copies>>,
    ) -> Result<Workloads> {
        let mut scaled = recorded.clone();
        let levels = self.0.iter().zip(recorded.names()).enumerate();
        for (workload, (level, name)) in levels.filter(|(_, (level, _))| !level.is_recorded()) {
            let seed_of = |name| seed_for(seed_for(seed, name, 0), "growth", level.draw.into());
            let factors = level.factors();
            match workload.checked_sub(recorded.services.len()) {
                None => {
                    let originals = recorded.services[workload].all_traffic();
                    for (own, traffic) in originals.zip(scaled.services[workload].all_traffic_mut())
                    {
                        let (trace, seed) = (&*own.trace, seed_of(&own.label));
                        match copies(trace, factors, recorded.horizon, seed)? {
                            Some(copies) => traffic.copies = Some(Arc::new(copies)),
                            None => {
                                traffic.trace =
                                    Arc::new(scale(trace, factors, recorded.horizon, seed)?)
                            }
                        }
                    }
                }
                Some(stream) => {
                    let trace = &mut scaled.streams[stream].trace;
                    *trace = Arc::new(scale(&**trace, factors, recorded.horizon, seed_of(name))?);
                }
            }
        }
        Ok(scaled)
    }
}

impl std::fmt::Display for Load {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let factors = self.0.iter().map(|level| level.factor());
        let running = factors.filter(|factor| *factor > 0.0);
        let least = rounded(running.clone().fold(self.largest(), f64::min), 2);
        let most = rounded(self.largest(), 2);
        match self.largest() == 1.0 && running.fold(1.0, f64::min) == 1.0 {
            true => f.write_str("the recorded load"),
            false if least == most => write!(f, "{most} times the recorded load"),
            false => write!(f, "{least} to {most} times the recorded load"),
        }
    }
}
