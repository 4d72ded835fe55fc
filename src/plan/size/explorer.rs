//! Finding the amounts of nodes and replicas, once every other setting of a family is chosen.
//!
//! Replicas are sized first, with each service alone. Node counts are then searched by branch and bound: a box of
//! counts is dropped if its largest corner misses an SLA, or its smallest costs more than the best so far. Both
//! assume that more nodes never hurt, which is only nearly true, so the winner's neighbours are checked at the end.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::cost::least_cost;
use crate::diagnostic::Result;
use crate::plan::Planner;
use crate::plan::complete::{bisect, keeps_sla};
use crate::plan::evaluate::Evaluated;
use crate::plan::simulator::is_steady;
use crate::sim;
use crate::study::{Choice, Design, Family};

#[derive(Clone, Copy)]
pub(in crate::plan) struct Terms<'a> {
    pub most_designs: usize,
    pub heeds_limits: bool,
    /// Any design that passes will do.
    pub stops_at_first: bool,
    pub tick: &'a (dyn Fn() + Sync),
}

#[derive(Clone)]
pub(in crate::plan) struct Explorer<'a> {
    pub(super) planner: &'a Planner<'a>,
    pub family: &'a Family,
    pub(super) terms: Terms<'a>,
    pub seen: IndexMap<Choice, Arc<Evaluated>>,
}

/// What can be said of a line without simulating a cluster. Less is better.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) struct Promise {
    pub hopeless_services: usize,
    replica_price: f64,
}

/// One combination of settings, with its amounts still open.
struct Line {
    /// With the most nodes, and the fewest replicas that could do.
    top: Choice,
    design: Design,
    /// Each is an axis, and the pool or service that it sizes.
    fixed_pools: Vec<(usize, usize)>,
    elastic_pools: Vec<usize>,
    replicas: Vec<(usize, usize)>,
    hopeless_services: usize,
}

/// What use adds to a design's least cost differs from one count to another, so only part of it is counted on.
const SURE_SHARE_OF_ONE_POOL: f64 = 0.9;
const SURE_SHARE: f64 = 0.5;
const MOST_FACES: usize = 6;
const MOST_REPLICA_RISES: u32 = 8;

impl<'a> Explorer<'a> {
    pub fn new(planner: &'a Planner<'a>, family: &'a Family, terms: Terms<'a>) -> Self {
        Self { planner, family, terms, seen: IndexMap::new() }
    }

    fn passes(&self, it: &Evaluated) -> bool {
        if self.terms.heeds_limits { it.result.passes() } else { it.result.meets_sla }
    }

    pub fn best(&self) -> Option<(&Choice, &Arc<Evaluated>)> {
        let passing = self.seen.iter().filter(|(_, it)| self.passes(it));
        passing.min_by(|a, b| a.1.result.cost.total.0.total_cmp(&b.1.result.cost.total.0).then(a.0.cmp(b.0)))
    }

    pub(super) fn to_beat(&self) -> f64 {
        self.best().map_or(f64::INFINITY, |(_, best)| best.result.cost.total.0)
    }

    pub fn is_spent(&self) -> bool {
        self.seen.len() >= self.terms.most_designs || (self.terms.stops_at_first && self.best().is_some())
    }

    pub(super) fn design(&self, choice: &Choice) -> Result<Design> {
        self.planner.study.design(self.family, choice)
    }

    pub(super) fn last(&self, axis: usize) -> usize {
        self.family.axes[axis].values.len() - 1
    }

    /// The axes that `explore` settles by itself.
    pub(super) fn amount_axes(&self, choice: &Choice) -> Result<Vec<usize>> {
        let line = self.outline(choice)?;
        Ok(line.fixed_pools.iter().chain(&line.replicas).map(|(axis, _)| *axis).chain(line.elastic_pools).collect())
    }

    fn outline(&self, choice: &Choice) -> Result<Line> {
        let axes = &self.family.axes;
        let top: Choice =
            (0..axes.len()).map(|at| if axes[at].is_count() { self.last(at) } else { choice[at] }).collect();
        let (table, design) = (self.family.table_of(&top), self.design(&top)?);
        let (mut fixed_pools, mut elastic_pools, mut replicas) = (Vec::new(), Vec::new(), IndexMap::new());
        for (at, (owner, _)) in
            axes.iter().enumerate().filter(|(_, axis)| axis.is_amount()).filter_map(|(at, it)| Some((at, it.owner()?)))
        {
            if axes[at].is_count() {
                let pool = design.pools.iter().position(|pool| pool.name == owner).unwrap_or(0);
                if design.pools[pool].elastic.is_some() { elastic_pools.push(at) } else { fixed_pools.push((at, pool)) }
            } else if let Some(entry) =
                table.get("deploy").and_then(|all| all.get(owner)).filter(|it| it.get("autoscale").is_none())
            {
                // Where a service has several deployments, the last one makes up what the others leave.
                let name = entry.get("service").and_then(toml::Value::as_str).unwrap_or(owner);
                replicas.extend(
                    self.planner.study.workloads.names().position(|it| it == name).map(|service| (service, at)),
                );
            }
        }
        let replicas = replicas.into_iter().map(|(service, axis)| (axis, service)).collect();
        Ok(Line { top, design, fixed_pools, elastic_pools, replicas, hopeless_services: 0 })
    }

    fn line(&self, choice: &Choice) -> Result<Line> {
        let mut line = self.outline(choice)?;
        line.replicas.iter().for_each(|(axis, _)| line.top[*axis] = 0);
        for service in 0..self.planner.study.workloads.services.len() {
            let axis = line.replicas.iter().find(|(_, sized)| *sized == service).map(|(axis, _)| *axis);
            let mut trial = line.top.clone();
            let mut is_enough = |index: u64| {
                axis.into_iter().for_each(|axis| trial[axis] = index as usize - 1);
                let design = self.design(&trial)?;
                let own: Vec<_> = design.deployments.iter().filter(|it| it.service == service).collect();
                let is_open = design.open.iter().any(|open| open.options[0].service == service);
                match own.is_empty() || (axis.is_none() && !is_steady(&design, service)) {
                    true => Ok(is_open || !own.is_empty()),
                    false => Ok(keeps_sla(&*self.planner.simulator.alone(&design, &own, &self.planner.required)?)),
                }
            };
            let most = axis.map_or(1, |axis| self.last(axis) as u64 + 1);
            let is_possible = is_enough(most)?;
            let fewest = if is_possible { bisect(0, most, is_enough)? } else { most };
            axis.into_iter().for_each(|axis| line.top[axis] = fewest as usize - 1);
            line.hopeless_services += usize::from(!is_possible);
        }
        line.design = self.design(&line.top)?;
        Ok(line)
    }

    pub(super) fn promise(&self, choice: &Choice) -> Result<Promise> {
        let Line { design, hopeless_services, .. } = self.line(choice)?;
        let replica_price = design.deployments.iter().map(|it| self.planner.price(&design.pools[it.pool], it)).sum();
        Ok(Promise { hopeless_services, replica_price })
    }

    /// None for a design that cannot be built, which is not worth listing.
    pub(super) fn evaluate(&mut self, choice: &Choice) -> Result<Option<Arc<Evaluated>>> {
        if let Some(known) = self.seen.get(choice) {
            return Ok(Some(known.clone()));
        }
        let design = self.planner.complete(self.design(choice)?, &self.planner.required)?;
        if sim::obstacle(&design).is_some() {
            return Ok(None);
        }
        let evaluated = Arc::new(self.planner.evaluate(design)?);
        (self.terms.tick)();
        self.seen.insert(choice.clone(), evaluated.clone());
        Ok(Some(evaluated))
    }

    /// A design with these counts that meets the SLAs. A service that did well alone may need more replicas among
    /// neighbours or on spot nodes.
    fn probe(&mut self, line: &Line, mut choice: Choice) -> Result<Option<(Choice, Arc<Evaluated>)>> {
        for rise in 0..=MOST_REPLICA_RISES {
            let Some(evaluated) = self.evaluate(&choice)? else { break };
            if evaluated.result.meets_sla {
                return Ok(Some((choice, evaluated)));
            }
            let missed =
                evaluated.result.checks.iter().flat_map(|check| &check.objectives).filter(|verdict| !verdict.met);
            let axis_of = |workload: &str| {
                let service = self.planner.study.workloads.names().position(|name| name == workload)?;
                line.replicas
                    .iter()
                    .find(|(axis, sized)| *sized == service && choice[*axis] < self.last(*axis))
                    .map(|(axis, _)| *axis)
            };
            let Some(axes) =
                missed.map(|verdict| axis_of(&verdict.workload)).collect::<Option<indexmap::IndexSet<_>>>()
            else {
                break;
            };
            axes.into_iter()
                .for_each(|axis| choice[axis] = (choice[axis] + (1 << rise.saturating_sub(3))).min(self.last(axis)));
        }
        Ok(None)
    }

    /// Infinite for counts that are over a limit.
    fn least_cost(&self, line: &Line, counts: &[usize]) -> f64 {
        let mut design = Design { deployments: Vec::new(), open: Vec::new(), ..line.design.clone() };
        design.pools.iter_mut().filter(|pool| pool.elastic.is_some()).for_each(|pool| pool.count = 0);
        for ((axis, pool), index) in line.fixed_pools.iter().zip(counts) {
            design.pools[*pool].count = self.family.axes[*axis].values[*index].as_integer().unwrap_or(0) as u32;
        }
        let least = least_cost(&design, &self.planner.study.finance);
        if self.terms.heeds_limits && !self.planner.breaches(&design, &least).is_empty() {
            f64::INFINITY
        } else {
            least.total.0
        }
    }

    fn is_none(&self, line: &Line, at: usize, index: usize) -> bool {
        line.fixed_pools.len() > 1 && self.family.axes[line.fixed_pools[at].0].values[index].as_integer() == Some(0)
    }

    /// A pool's first node can do harm, since jobs that fit on it are no longer split over smaller ones. So having
    /// none of a pool is searched apart from having some.
    fn faces(&self, line: &Line, tops: Vec<usize>) -> Vec<(Vec<usize>, Vec<usize>)> {
        let optional: Vec<usize> =
            (0..tops.len()).filter(|at| tops[*at] > 0 && self.is_none(line, *at, 0)).take(MOST_FACES).collect();
        optional.into_iter().fold(vec![(vec![0; tops.len()], tops)], |boxes, at| {
            let halves = boxes.into_iter().flat_map(|(low, high)| {
                let (mut some, mut none) = ((low.clone(), high.clone()), (low, high));
                (some.0[at], none.1[at]) = (1, 0);
                [some, none]
            });
            halves.collect()
        })
    }

    pub fn explore(&mut self, choice: &Choice) -> Result<()> {
        let line = self.line(choice)?;
        let tops: Vec<usize> = line.fixed_pools.iter().map(|(axis, _)| line.top[*axis]).collect();
        let (mut boxes, mut missing) = (self.faces(&line, tops), Vec::<Vec<usize>>::new());
        let sure_share = if line.fixed_pools.len() == 1 { SURE_SHARE_OF_ONE_POOL } else { SURE_SHARE };
        let mut least_use: Option<f64> = None;
        while let Some((low, mut high)) = boxes.pop().filter(|_| !self.is_spent() && line.hopeless_services == 0) {
            let affordable = self.to_beat() - least_use.map_or(0.0, |cost| cost * sure_share);
            let least = self.least_cost(&line, &low);
            if least >= affordable {
                continue;
            }
            for at in 0..low.len() {
                let with = |index: u64| [&low[..at], &[index as usize], &low[at + 1..]].concat();
                let too_dear = bisect(low[at] as u64, high[at] as u64 + 1, |index| {
                    Ok(self.least_cost(&line, &with(index)) >= affordable)
                })?;
                high[at] = too_dear as usize - 1;
            }
            let covers = |(at, (larger, own)): (usize, (&usize, &usize))| {
                larger >= own && (larger == own || !self.is_none(&line, at, *own))
            };
            if missing.iter().any(|larger| larger.iter().zip(&high).enumerate().all(covers)) {
                continue;
            }
            let mut corner = line.top.clone();
            line.fixed_pools.iter().zip(&high).for_each(|((axis, _), index)| corner[*axis] = *index);
            let Some((corner, evaluated)) = self.probe(&line, corner)? else {
                missing.push(high);
                continue;
            };
            let idle = least_cost(&evaluated.design, &self.planner.study.finance).total;
            let of_use = (evaluated.result.cost.total - idle).0 - self.rent_by_use(&evaluated);
            least_use = Some(least_use.map_or(of_use, |least| least.min(of_use)));
            // Fewer nodes of its own can only make a design rent more.
            let leanest = self.shrink_elastic_pools(&line, corner)?.unwrap_or(evaluated);
            let is_promising = least + SURE_SHARE * self.rent_by_use(&leanest) <= self.to_beat();
            if let Some(at) = self.widest(&line, &low, &high).filter(|_| is_promising) {
                let middle = split(low[at], high[at]);
                let with = |corner: &[usize], index: usize| [&corner[..at], &[index], &corner[at + 1..]].concat();
                boxes.extend([(with(&low, middle + 1), high.clone()), (low.clone(), with(&high, middle))]);
            }
        }
        Ok(())
    }

    fn rent_by_use(&self, evaluated: &Evaluated) -> f64 {
        let finance = &self.planner.study.finance;
        let years = evaluated.result.cost.years.iter().zip(least_cost(&evaluated.design, finance).years).zip(1..);
        years
            .map(|((used, idle), year)| (used.running.rent - idle.running.rent).0 * finance.discount(f64::from(year)))
            .sum()
    }

    /// The side of a box whose ends differ most in cost, unless the box is a point.
    fn widest(&self, line: &Line, low: &[usize], high: &[usize]) -> Option<usize> {
        let at_end = |at: usize| self.least_cost(line, &[&low[..at], &[high[at]], &low[at + 1..]].concat());
        (0..low.len()).filter(|at| low[*at] < high[*at]).max_by(|a, b| at_end(*a).total_cmp(&at_end(*b)))
    }

    /// A lower cap on an elastic pool makes more jobs wait for a node that is already paid for.
    fn shrink_elastic_pools(&mut self, line: &Line, mut choice: Choice) -> Result<Option<Arc<Evaluated>>> {
        for &axis in &line.elastic_pools {
            let mut trial = choice.clone();
            let fewest = bisect(0, choice[axis] as u64 + 1, |index| {
                trial[axis] = index as usize - 1;
                Ok(self.evaluate(&trial)?.is_some_and(|it| it.result.meets_sla))
            });
            choice[axis] = fewest? as usize - 1;
        }
        self.evaluate(&choice)
    }

    /// Where nothing was worth simulating, lists the design that had the best chance, to show what it misses.
    pub(super) fn show_why_not(&mut self, choice: &Choice) -> Result<()> {
        if !self.seen.is_empty() {
            return Ok(());
        }
        let line = self.line(choice)?;
        let mut trial = line.top.clone();
        while self.evaluate(&trial)?.is_none() {
            let Some(&(axis, _)) =
                line.replicas.iter().max_by_key(|(axis, _)| trial[*axis]).filter(|(axis, _)| trial[*axis] > 0)
            else {
                self.seen.insert(line.top, Arc::new(self.planner.evaluate(line.design)?));
                break;
            };
            trial[axis] -= trial[axis].div_ceil(8);
        }
        Ok(())
    }
}

/// Wide ranges are split by ratio, since answers are usually near their low end.
fn split(low: usize, high: usize) -> usize {
    if high > 8 * (low + 1) { ((low + 1) * high).isqrt() } else { low.midpoint(high) }
}
