//! Finding the counts of nodes on one line, by branch and bound.
//!
//! A region of counts is dropped if its largest corner misses an SLA, or its smallest costs more
//! than the best so far. Both assume that more nodes never hurt, which is only nearly true, so the
//! winner's neighbours are checked at the end.

use std::sync::Arc;

use indexmap::IndexSet;

use super::explorer::Explorer;
use super::line::Line;
use crate::diagnostic::Result;
use crate::evaluate::{Evaluated, bisect, breaches};
use crate::ledger;
use crate::study::{Choice, Design, with_index};
use crate::units::Money;

/// What use adds to a design's least cost differs from one count to another, so only part of it is
/// counted on.
const SURE_SHARE_OF_ONE_POOL: f64 = 0.9;
const SURE_SHARE: f64 = 0.5;
/// So many pools are searched both with nodes and without.
const MOST_OPTIONAL_POOLS: usize = 6;
const MOST_REPLICA_RISES: u32 = 8;

/// For each of a line's fixed pools, an index into its axis.
type Corner = Vec<usize>;

/// Every corner from `low` to `high`, both included.
#[derive(Clone)]
struct Region {
    low: Corner,
    high: Corner,
}

impl Region {
    /// The lower half, which ends at `last`, and the upper.
    fn halves(&self, side: usize, last: usize) -> (Self, Self) {
        let lower = Self {
            low: self.low.clone(),
            high: with_index(&self.high, side, last),
        };
        let upper = Self {
            low: with_index(&self.low, side, last + 1),
            high: self.high.clone(),
        };
        (lower, upper)
    }
}

pub(super) fn explore(explorer: &mut Explorer, settings: &Choice) -> Result<()> {
    let line = Line::new(explorer, settings)?;
    if line.hopeless_services > 0 {
        return Ok(());
    }
    let mut search = CountSearch {
        explorer,
        line,
        too_small: Vec::new(),
        least_cost_of_use: None,
    };
    let mut regions = search.first_regions();
    while let Some(region) = regions.pop() {
        if search.explorer.is_finished() {
            break;
        }
        if let Some((lower, upper)) = search.visit(region)? {
            regions.extend([upper, lower]);
        }
    }
    Ok(())
}

struct CountSearch<'e, 'a> {
    explorer: &'e mut Explorer<'a>,
    line: Line,
    /// Corners that miss an SLA.
    too_small: Vec<Corner>,
    /// The least that use, other than rent, was seen to add to a design's cost.
    least_cost_of_use: Option<Money>,
}

impl CountSearch<'_, '_> {
    /// A pool's first node can do harm, since jobs that fit on it are no longer split over smaller
    /// ones. So having none of a pool is searched apart from having some.
    fn first_regions(&self) -> Vec<Region> {
        let high: Corner = self
            .line
            .amounts
            .fixed_pools
            .iter()
            .map(|(axis, _)| self.line.top[*axis])
            .collect();
        let optional =
            (0..high.len()).filter(|side| high[*side] > 0 && self.leaves_out_pool(*side, 0));
        let mut regions = vec![Region {
            low: vec![0; high.len()],
            high: high.clone(),
        }];
        for side in optional.take(MOST_OPTIONAL_POOLS) {
            let halves = regions.iter().map(|region| region.halves(side, 0));
            regions = halves.flat_map(|(without, with)| [with, without]).collect();
        }
        regions
    }

    fn nodes(&self, side: usize, index: usize) -> u32 {
        let (axis, _) = self.line.amounts.fixed_pools[side];
        self.explorer.axis(axis).amount(index)
    }

    fn leaves_out_pool(&self, side: usize, index: usize) -> bool {
        self.line.amounts.fixed_pools.len() > 1 && self.nodes(side, index) == 0
    }

    /// Simulates a region's largest affordable corner. Gives its halves, if they could hold
    /// something cheaper.
    fn visit(&mut self, mut region: Region) -> Result<Option<(Region, Region)>> {
        let affordable = self.affordable();
        let least = self.least_cost(&region.low);
        if least >= affordable {
            return Ok(None);
        }
        self.trim_to(&mut region, affordable)?;
        if self
            .too_small
            .iter()
            .any(|missed| self.is_no_larger(&region.high, missed))
        {
            return Ok(None);
        }
        let Some((choice, evaluated)) = self.probe(&region.high)? else {
            self.too_small.push(region.high);
            return Ok(None);
        };
        self.note_cost_of_use(&evaluated);
        // Fewer nodes of its own can only make a design rent more.
        let leanest = self.shrink_elastic_pools(choice)?.unwrap_or(evaluated);
        if least + self.rent_by_use(&leanest) * SURE_SHARE > self.explorer.cost_to_beat() {
            return Ok(None);
        }
        let halve = |side: usize| region.halves(side, middle(region.low[side], region.high[side]));
        Ok(self.widest_side(&region).map(halve))
    }

    /// What a design may cost when idle, and still be the cheapest in use.
    fn affordable(&self) -> Money {
        let sure_share = if self.line.amounts.fixed_pools.len() == 1 {
            SURE_SHARE_OF_ONE_POOL
        } else {
            SURE_SHARE
        };
        self.explorer.cost_to_beat() - self.least_cost_of_use.unwrap_or_default() * sure_share
    }

    fn note_cost_of_use(&mut self, evaluated: &Evaluated) {
        let idle =
            ledger::least_cost(&evaluated.design, &self.explorer.planner.study.finance).total;
        let of_use = evaluated.result.cost.total - idle - self.rent_by_use(evaluated);
        self.least_cost_of_use = Some(
            self.least_cost_of_use
                .map_or(of_use, |least| least.min(of_use)),
        );
    }

    fn rent_by_use(&self, evaluated: &Evaluated) -> Money {
        let finance = &self.explorer.planner.study.finance;
        ledger::added_by_use(
            &evaluated.design,
            &evaluated.result.cost,
            finance,
            |running| running.rent,
        )
    }

    /// Infinite for counts that are over a limit.
    fn least_cost(&self, corner: &[usize]) -> Money {
        let mut design = Design {
            deployments: Vec::new(),
            ..self.line.design.settled.clone()
        };
        for pool in design
            .pools
            .iter_mut()
            .filter(|pool| pool.elastic.is_some())
        {
            pool.count = 0;
        }
        for (side, (_, pool)) in self.line.amounts.fixed_pools.iter().enumerate() {
            design.pools[*pool].count = self.nodes(side, corner[side]);
        }
        let study = self.explorer.planner.study;
        let least = ledger::least_cost(&design, &study.finance);
        let is_over = self.explorer.options.goal.heeds_limits()
            && !breaches(&design, &least, &study.limits).is_empty();
        if is_over {
            Money::INFINITE
        } else {
            least.total
        }
    }

    /// Cuts off, on each side, the counts that are too dear even with the fewest nodes in the other
    /// pools.
    fn trim_to(&self, region: &mut Region, affordable: Money) -> Result<()> {
        for side in 0..region.low.len() {
            let is_too_dear = |index: u64| {
                Ok(self.least_cost(&with_index(&region.low, side, index as usize)) >= affordable)
            };
            let first_too_dear = bisect(
                region.low[side] as u64,
                region.high[side] as u64 + 1,
                is_too_dear,
            )?;
            region.high[side] = first_too_dear as usize - 1;
        }
        Ok(())
    }

    /// Whether `corner` must miss an SLA if `other` does.
    fn is_no_larger(&self, corner: &[usize], other: &[usize]) -> bool {
        (0..corner.len()).all(|side| {
            corner[side] == other[side]
                || (corner[side] < other[side] && !self.leaves_out_pool(side, corner[side]))
        })
    }

    /// A design with these counts that meets the SLAs. A service that did well alone may need more
    /// replicas among neighbours or on spot nodes.
    fn probe(&mut self, corner: &[usize]) -> Result<Option<(Choice, Arc<Evaluated>)>> {
        let mut choice = self.line.top.clone();
        for ((axis, _), index) in self.line.amounts.fixed_pools.iter().zip(corner) {
            choice[*axis] = *index;
        }
        for rise in 0..=MOST_REPLICA_RISES {
            let Some(evaluated) = self.explorer.evaluate(&choice)? else {
                break;
            };
            if evaluated.result.meets_sla {
                return Ok(Some((choice, evaluated)));
            }
            let Some(axes) = self.axes_to_raise(&evaluated, &choice) else {
                break;
            };
            // One more at first, and then in doubling steps.
            let step = 1 << rise.saturating_sub(3);
            for axis in axes {
                choice[axis] = (choice[axis] + step).min(self.explorer.axis(axis).last());
            }
        }
        Ok(None)
    }

    /// The replicas of each workload that misses. None unless they can all be raised.
    fn axes_to_raise(&self, evaluated: &Evaluated, choice: &Choice) -> Option<IndexSet<usize>> {
        let axis_of = |workload: &str| {
            let service = self.explorer.planner.study.workloads.index_of(workload)?;
            let axis = *self.line.amounts.replicas.get(&service)?;
            (choice[axis] < self.explorer.axis(axis).last()).then_some(axis)
        };
        let missed = evaluated
            .result
            .verdicts()
            .filter(|(_, verdict)| !verdict.met);
        missed
            .map(|(_, verdict)| axis_of(&verdict.workload))
            .collect()
    }

    /// A lower cap on an elastic pool makes more jobs wait for a node that is already paid for.
    fn shrink_elastic_pools(&mut self, mut choice: Choice) -> Result<Option<Arc<Evaluated>>> {
        for &axis in &self.line.amounts.elastic_pools {
            // Counted from 1, so that 0 can stand for too few.
            let fewest = bisect(0, choice[axis] as u64 + 1, |place| {
                let trial =
                    self.explorer
                        .evaluate(&with_index(&choice, axis, place as usize - 1))?;
                Ok(trial.is_some_and(|trial| trial.result.meets_sla))
            })?;
            choice[axis] = fewest as usize - 1;
        }
        self.explorer.evaluate(&choice)
    }

    /// The side whose ends differ most in cost, unless the region is a point.
    fn widest_side(&self, Region { low, high }: &Region) -> Option<usize> {
        let cost_at_end = |side: usize| self.least_cost(&with_index(low, side, high[side]));
        let open_sides = (0..low.len()).filter(|side| low[*side] < high[*side]);
        open_sides.max_by(|a, b| cost_at_end(*a).total_cmp(&cost_at_end(*b)))
    }
}

/// Wide ranges are split by ratio, since answers are usually near their low end.
fn middle(low: usize, high: usize) -> usize {
    if high > 8 * (low + 1) {
        ((low + 1) * high).isqrt()
    } else {
        low.midpoint(high)
    }
}
