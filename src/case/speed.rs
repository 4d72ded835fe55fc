//! The sizes that the winner would need if its estimated speeds are wrong.

use indexmap::IndexMap;

use super::{Subject, resize};
use crate::diagnostic::Result;
use crate::evaluate::{Planner, bisect};
use crate::ledger;
use crate::results::{DesignResult, Range, SpeedRange};
use crate::study::{Design, DesignSpec};
use crate::units::Money;

/// The p90 error of the cautious speed-up on MPT's training runs; see docs/accuracy.md.
const JOB_SPEEDUP_ERROR: f64 = 0.29;

/// None if no speed is an estimate with a known error.
pub(super) fn range(winner: Subject) -> Result<Option<SpeedRange>> {
    let errors = errors(&winner.evaluated.result);
    let Some(error) = errors.values().copied().reduce(f64::max) else {
        return Ok(None);
    };
    let (slower, faster) = rayon::join(
        || Misjudged::new(winner, 1.0 + error).resize(),
        || Misjudged::new(winner, (1.0 + error).recip()).resize(),
    );
    let (slower, faster) = (slower?, faster?);
    let own = &winner.evaluated.result;
    let mut range = Range::at(own.gpus, own.cost.total);
    range.include(slower.gpus, slower.total);
    range.include(faster.gpus, faster.total);
    range.is_open_above = !slower.holds;
    let names = winner.study.workloads.names().map(str::to_owned);
    let (estimated, also_varied) = names.partition(|name| errors.contains_key(name.as_str()));
    Ok(Some(SpeedRange {
        range,
        error,
        estimated,
        also_varied,
    }))
}

/// The p90 error of each workload that has one.
fn errors(design: &DesignResult) -> IndexMap<&str, f64> {
    let mut errors = IndexMap::new();
    for (name, service) in &design.services {
        let expected = service
            .deployments
            .iter()
            .filter_map(|deployment| deployment.speed.expected_error);
        if let Some(p90) = expected.map(|error| error.p90).reduce(f64::max) {
            errors.insert(name.as_str(), p90);
        }
    }
    for (name, jobs) in &design.jobs {
        if jobs.speed.values().any(|speed| speed.is_estimated) {
            errors.insert(name.as_str(), JOB_SPEEDUP_ERROR);
        }
    }
    errors
}

struct Resized {
    gpus: u64,
    total: Money,
    holds: bool,
}

/// The winner, where all work takes `slowdown` times as long. The search for the cheapest design
/// always checks today's speeds too, so this scales the winner's counts together instead.
struct Misjudged<'a> {
    winner: Subject<'a>,
    planner: Planner<'a>,
    slowdown: f64,
}

impl<'a> Misjudged<'a> {
    fn new(winner: Subject<'a>, slowdown: f64) -> Self {
        // A planner remembers replica counts whatever the speed, so this needs its own.
        let mut planner =
            Planner::new(winner.study).only_for(winner.planner.required.slowed(slowdown));
        planner.evaluator = winner.planner.evaluator.clone();
        Self {
            winner,
            planner,
            slowdown,
        }
    }

    fn resize(&self) -> Result<Resized> {
        let own = self.winner.spec;
        let is_slower = self.slowdown > 1.0;
        let spec = if !is_slower {
            self.with_fewest_nodes(own)?
        } else if self.holds(own)? {
            own.clone()
        } else {
            let roomy = self.with_fewest_replicas(&resize::largest(self.winner))?;
            self.with_fewest_nodes(&roomy)?
        };
        let design = self.planner.design(&spec)?;
        let holds = self.planner.holds(&design, &self.planner.required)?;
        // One that cannot be built has no bill of its own.
        let design = if holds { &design } else { self.winner.design };
        Ok(Resized {
            gpus: design.gpus(),
            total: self.total(design)?,
            holds,
        })
    }

    fn holds(&self, spec: &DesignSpec) -> Result<bool> {
        (self.winner.tick)();
        let design = self.planner.design(spec)?;
        self.planner.holds(&design, &self.planner.required)
    }

    /// Replicas never fall, since the study may have fixed them for reasons of its own.
    fn with_fewest_replicas(&self, spec: &DesignSpec) -> Result<DesignSpec> {
        let deployments = || resize::resizable_deployments(self.winner.design);
        let Some(own) = deployments().map(|deployment| deployment.replicas).max() else {
            return Ok(spec.clone());
        };
        let scaled = |largest: u32| {
            deployments().fold(spec.clone(), |spec, deployment| {
                let replicas = in_proportion(deployment.replicas, largest, own);
                spec.with_replicas(&deployment.name, replicas)
            })
        };
        self.smallest(own, resize::most_replicas(own), scaled)
    }

    fn with_fewest_nodes(&self, spec: &DesignSpec) -> Result<DesignSpec> {
        let pools = || resize::resizable_pools(self.winner.design);
        let Some(own) = pools().map(|pool| pool.count).max() else {
            return Ok(spec.clone());
        };
        let scaled = |largest: u32| {
            pools().fold(spec.clone(), |spec, pool| {
                spec.with_count(&pool.name, in_proportion(pool.count, largest, own))
            })
        };
        if self.slowdown > 1.0 {
            self.smallest(own, resize::most_nodes(own), scaled)
        } else {
            self.smallest(0, own, scaled)
        }
    }

    /// The first of `scaled(least)` to `scaled(most)` that holds, or else the last.
    fn smallest(
        &self,
        least: u32,
        most: u32,
        scaled: impl Fn(u32) -> DesignSpec,
    ) -> Result<DesignSpec> {
        let spec = scaled(least);
        if least >= most || self.holds(&spec)? {
            return Ok(spec);
        }
        let test = |amount: u64| self.holds(&scaled(amount as u32));
        let amount = bisect(least.into(), most.into(), test)?;
        Ok(scaled(amount as u32))
    }

    fn total(&self, design: &Design) -> Result<Money> {
        let mut costing = self.winner.planner.costing();
        costing.slowdown = Some(self.slowdown);
        let periods = costing.periods(design, &costing.today(design)?)?;
        Ok(ledger::cost(design, &periods, &self.winner.study.finance).total)
    }
}

/// `amount`, when the largest of its kind goes from `was` to `largest`. Where all were zero, each
/// becomes `largest`.
fn in_proportion(amount: u32, largest: u32, was: u32) -> u32 {
    if was == 0 {
        return largest;
    }
    (u64::from(amount) * u64::from(largest)).div_ceil(was.into()) as u32
}
