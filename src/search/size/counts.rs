//! The counts of nodes on one line, as regions for a branch and bound to halve.

use indexmap::IndexSet;

use super::explorer::{Explorer, Trial};
use super::line::Line;
use crate::diagnostic::Result;
use crate::evaluate::{Evaluated, bisect, breaches};
use crate::ledger;
use crate::study::{Choice, Design, Pool, PoolId, Workloads, with_index};
use crate::units::Money;

/// So many pools are searched both with nodes and without.
const MOST_OPTIONAL_POOLS: usize = 6;
const MOST_REPLICA_RISES: u32 = 8;

/// For each pool that varies, an index into its axis.
pub(super) type Corner = Vec<usize>;

/// Every corner from `low` to `high`, both included.
#[derive(Clone)]
pub(super) struct Region {
    pub low: Corner,
    pub high: Corner,
}

impl Region {
    /// The lower half, which ends at `last`, and the upper.
    pub fn halves(&self, side: usize, last: usize) -> (Self, Self) {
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

/// The counts of some of a line's pools.
pub(super) struct Counts<'e, 'a> {
    pub explorer: &'e mut Explorer<'a>,
    pub line: Line,
    /// The axis of each pool that varies.
    pub sides: Vec<(usize, PoolId)>,
    /// Corners that miss an SLA.
    too_small: Vec<Corner>,
    /// For each side: jobs run faster in some other pool, so more nodes here can do harm.
    is_slow: Vec<bool>,
}

impl<'e, 'a> Counts<'e, 'a> {
    pub fn new(explorer: &'e mut Explorer<'a>, line: Line, sides: Vec<(usize, PoolId)>) -> Self {
        let workloads = &explorer.planner.evaluator.recorded;
        let is_slow =
            |(_, pool): &(usize, PoolId)| is_slower(workloads, &line.design.settled, *pool);
        Self {
            is_slow: sides.iter().map(is_slow).collect(),
            explorer,
            line,
            sides,
            too_small: Vec::new(),
        }
    }

    /// A pool's first node can do harm, since jobs that fit on it are no longer split over smaller
    /// ones. So having none of a pool is searched apart from having some.
    pub fn first_regions(&self) -> Vec<Region> {
        let high: Corner = self
            .sides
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
        let (axis, _) = self.sides[side];
        self.explorer.axis(axis).amount(index)
    }

    fn leaves_out_pool(&self, side: usize, index: usize) -> bool {
        self.sides.len() > 1 && self.nodes(side, index) == 0
    }

    pub fn rent_by_use(&self, evaluated: &Evaluated) -> Money {
        let finance = &self.explorer.planner.study.finance;
        ledger::added_by_use(
            &evaluated.design,
            &evaluated.result.cost,
            finance,
            |running| running.rent,
        )
    }

    /// Infinite for counts that are over a limit.
    pub fn least_cost(&self, corner: &[usize]) -> Money {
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
        for (side, (_, pool)) in self.sides.iter().enumerate() {
            design.pools[*pool].count = self.nodes(side, corner[side]);
        }
        let study = self.explorer.planner.study;
        let least = ledger::least_cost(&design, &study.finance);
        let is_over = self.explorer.options.goal.heeds_limits()
            && !breaches(&design, &least, study).is_empty();
        if is_over {
            Money::INFINITE
        } else {
            least.total
        }
    }

    /// Cuts off, on each side, the counts that are too dear even with the fewest nodes in the other
    /// pools.
    pub fn trim_to(&self, region: &mut Region, affordable: Money) -> Result<()> {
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
                || (corner[side] < other[side]
                    && !self.is_slow[side]
                    && !self.leaves_out_pool(side, corner[side]))
        })
    }

    /// A design with these counts that meets the SLAs.
    pub fn probe(&mut self, corner: &[usize]) -> Result<Option<Choice>> {
        let mut misses = self.too_small.iter();
        if misses.any(|missed| self.is_no_larger(corner, missed)) {
            return Ok(None);
        }
        let found = self.with_enough_replicas(corner)?;
        if found.is_none() {
            self.too_small.push(corner.to_vec());
        }
        Ok(found)
    }

    /// A service that did well alone may need more replicas among neighbours or on spot nodes.
    fn with_enough_replicas(&mut self, corner: &[usize]) -> Result<Option<Choice>> {
        let mut choice = self.line.top.clone();
        for ((axis, _), index) in self.sides.iter().zip(corner) {
            choice[*axis] = *index;
        }
        for rise in 0..=MOST_REPLICA_RISES {
            let Some(trial) = self.explorer.screen(&choice)? else {
                break;
            };
            if trial.meets_sla {
                return Ok(Some(choice));
            }
            let Some(axes) = self.axes_to_raise(&trial, &choice) else {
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
    fn axes_to_raise(&self, trial: &Trial, choice: &Choice) -> Option<IndexSet<usize>> {
        let axis_of = |workload: &str| {
            let service = self.explorer.planner.study.workloads.index_of(workload)?;
            let axis = *self.line.amounts.replicas.get(&service)?;
            (choice[axis] < self.explorer.axis(axis).last()).then_some(axis)
        };
        let axes: IndexSet<usize> = trial
            .missed
            .iter()
            .map(|missed| axis_of(missed))
            .collect::<Option<_>>()?;
        (!axes.is_empty()).then_some(axes)
    }

    /// Where a region's largest corner misses an SLA, one with fewer slow nodes may still hold.
    /// Gives the halves along those, down to a width of a fifth.
    pub fn with_fewer_slow_nodes(&self, region: &Region) -> Option<(Region, Region)> {
        let Region { low, high } = region;
        let is_wide =
            |side: &usize| self.is_slow[*side] && high[*side] - low[*side] > low[*side] / 5;
        let side = (0..low.len()).find(is_wide)?;
        Some(region.halves(side, middle(low[side], high[side])))
    }

    /// The lower and the upper, unless the region is a point.
    pub fn halves(&self, region: &Region) -> Option<(Region, Region)> {
        let side = self.widest_side(region)?;
        Some(region.halves(side, middle(region.low[side], region.high[side])))
    }

    /// The side whose ends differ most in cost, unless the region is a point.
    fn widest_side(&self, Region { low, high }: &Region) -> Option<usize> {
        let cost_at_end = |side: usize| self.least_cost(&with_index(low, side, high[side]));
        let open_sides = (0..low.len()).filter(|side| low[*side] < high[*side]);
        open_sides.max_by(|a, b| cost_at_end(*a).total_cmp(&cost_at_end(*b)))
    }
}

/// Whether some jobs with an SLA run faster in another pool.
fn is_slower(workloads: &Workloads, design: &Design, pool: PoolId) -> bool {
    let mut judged = workloads
        .streams
        .iter()
        .filter(|stream| !stream.sla.is_empty());
    let gpu_name = |pool: &Pool| pool.node.gpu.as_ref().map(|gpu| gpu.name.clone());
    let differs = |other: &Pool| gpu_name(other) != gpu_name(&design.pools[pool]);
    design.pools.iter().any(differs)
        && judged.any(|stream| {
            let speedup =
                |pool: &Pool| Some(stream.speed_on(&pool.node, pool.node.gpu.as_ref()?).speedup);
            let own = speedup(&design.pools[pool]);
            own.is_some() && design.pools.iter().any(|other| speedup(other) > own)
        })
}

/// Wide ranges are split by ratio, since answers are usually near their low end.
fn middle(low: usize, high: usize) -> usize {
    if high > 8 * (low + 1) {
        ((low + 1) * high).isqrt()
    } else {
        low.midpoint(high)
    }
}
