//! The cheapest counts of nodes on one line, by branch and bound.
//!
//! A region of counts is dropped if its largest corner misses an SLA, or its smallest costs more
//! than the best so far. Both assume that more nodes never hurt, which is only nearly true, so the
//! winner's neighbours are checked at the end.

use std::sync::Arc;

use super::counts::{Counts, Region};
use super::explorer::{Explorer, Goal};
use super::guess::Guess;
use super::line::Line;
use crate::diagnostic::Result;
use crate::evaluate::{Evaluated, bisect};
use crate::ledger;
use crate::study::{Choice, with_index};
use crate::units::Money;

/// What use adds to a design's least cost differs from one count to another, so only part of it is
/// counted on.
const SURE_SHARE_OF_ONE_POOL: f64 = 0.9;
const SURE_SHARE: f64 = 0.5;

pub(super) fn explore(explorer: &mut Explorer, settings: &Choice) -> Result<()> {
    let line = Line::new(explorer, settings)?;
    if line.hopeless_services > 0 {
        return Ok(());
    }
    let sides = line.amounts.fixed_pools.clone();
    let counts = Counts::new(explorer, line, sides);
    let mut search = CostSearch {
        guess: None,
        counts,
        least_cost_of_use: None,
    };
    let mut regions = search.counts.first_regions();
    search.guess = search.guess_within(&regions[0])?;
    while let Some(region) = regions.pop() {
        if search.counts.explorer.is_finished() {
            return search.counts.explorer.cost_the_cheapest_trial();
        }
        if let Some((lower, upper)) = search.visit(region)? {
            regions.extend([upper, lower]);
        }
    }
    Ok(())
}

struct CostSearch<'e, 'a> {
    counts: Counts<'e, 'a>,
    guess: Option<Guess>,
    /// The least that use, other than rent, was seen to add to a design's cost.
    least_cost_of_use: Option<Money>,
}

impl CostSearch<'_, '_> {
    fn guess_within(&self, region: &Region) -> Result<Option<Guess>> {
        let mut region = region.clone();
        if region.low.len() != 1 || self.counts.least_cost(&region.low) >= self.affordable() {
            return Ok(None);
        }
        self.counts.trim_to(&mut region, self.affordable())?;
        Guess::new(&self.counts, region.high[0])
    }

    /// Simulates a region's largest affordable corner. Gives its halves, if they could hold
    /// something cheaper.
    fn visit(&mut self, mut region: Region) -> Result<Option<(Region, Region)>> {
        let affordable = self.affordable();
        let least = self.counts.least_cost(&region.low);
        if least >= affordable {
            return Ok(None);
        }
        self.counts.trim_to(&mut region, affordable)?;
        if let Some(halves) = self.guess.and_then(|guess| guess.split_above(&region)) {
            return Ok(Some(halves));
        }
        let Some(choice) = self.counts.probe(&region.high)? else {
            return Ok(self.counts.with_fewer_slow_nodes(&region));
        };
        // Otherwise a corner is dearer than one within it, and need not be costed.
        let is_wanted = region.low == region.high
            || self.rents_by_use()
            || self.counts.explorer.options.goal == Goal::AnyWithinLimits;
        if is_wanted && let Some(leanest) = self.with_lowest_caps(choice)? {
            self.note_cost_of_use(&leanest);
            // Fewer nodes of its own can only make a design rent more.
            let rent = self.counts.rent_by_use(&leanest) * SURE_SHARE;
            if least + rent > self.counts.explorer.cost_to_beat() {
                return Ok(None);
            }
        }
        let near_guess = self.guess.and_then(|guess| guess.split_below(&region));
        Ok(near_guess.or_else(|| self.counts.halves(&region)))
    }

    fn rents_by_use(&self) -> bool {
        let mut pools = self.counts.line.design.settled.pools.iter();
        pools.any(|pool| pool.elastic.is_some() || pool.stands_in_for.is_some())
    }

    /// What a design may cost when idle, and still be the cheapest in use.
    fn affordable(&self) -> Money {
        let sure_share = if self.counts.sides.len() == 1 {
            SURE_SHARE_OF_ONE_POOL
        } else {
            SURE_SHARE
        };
        self.counts.explorer.cost_to_beat()
            - self.least_cost_of_use.unwrap_or_default() * sure_share
    }

    fn note_cost_of_use(&mut self, evaluated: &Evaluated) {
        let idle = ledger::least_cost(
            &evaluated.design,
            &self.counts.explorer.planner.study.finance,
        )
        .total;
        let of_use = evaluated.result.cost.total - idle - self.counts.rent_by_use(evaluated);
        self.least_cost_of_use = Some(
            self.least_cost_of_use
                .map_or(of_use, |least| least.min(of_use)),
        );
    }

    /// A lower cap on an elastic pool makes more jobs wait for a node that is already paid for.
    fn with_lowest_caps(&mut self, mut choice: Choice) -> Result<Option<Arc<Evaluated>>> {
        for &(axis, _) in &self.counts.line.amounts.elastic_pools {
            // Counted from 1, so that 0 can stand for too few.
            let fewest = bisect(0, choice[axis] as u64 + 1, |place| {
                let trial =
                    self.counts
                        .explorer
                        .screen(&with_index(&choice, axis, place as usize - 1))?;
                Ok(trial.is_some_and(|trial| trial.meets_sla))
            })?;
            choice[axis] = fewest as usize - 1;
        }
        self.counts.explorer.evaluate(&choice)
    }
}
