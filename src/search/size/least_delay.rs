//! The counts of nodes on one line that give the least wait or latency, by branch and bound.
//!
//! A region of counts is dropped if its largest corner is worse than the best so far, or no better
//! and nothing in it could be cheaper. That assumes that more nodes never hurt, which is only nearly
//! true, so the winner's neighbours are checked at the end.

use std::sync::Arc;

use super::counts::{Corner, Counts, Region};
use super::explorer::Explorer;
use super::line::Line;
use crate::diagnostic::Result;
use crate::evaluate::{Evaluated, bisect};
use crate::study::{Choice, Minimize};
use crate::units::Money;

/// Replicas grow together in steps of one part in this many.
const PARTS: u64 = 64;
/// Rent differs from one count of fixed nodes to another, so only part of it is counted on.
const SURE_SHARE_OF_RENT: f64 = 0.5;

pub(super) fn explore(explorer: &mut Explorer, settings: &Choice) -> Result<()> {
    let Some(mut counts) = of_every_pool(explorer, settings)? else {
        return Ok(());
    };
    let mut regions = counts.first_regions();
    while let Some(region) = regions.pop() {
        if counts.explorer.is_finished() {
            break;
        }
        if let Some((lower, upper)) = visit(&mut counts, region)? {
            regions.extend([lower, upper]);
        }
    }
    Ok(())
}

/// Simulates the settings and nodes of a choice, with the replicas that suit them.
pub(super) fn try_counts(explorer: &mut Explorer, choice: &Choice) -> Result<()> {
    if let Some(mut counts) = of_every_pool(explorer, choice)? {
        let corner: Corner = counts.sides.iter().map(|(axis, _)| choice[*axis]).collect();
        probe(&mut counts, &corner)?;
    }
    Ok(())
}

/// The fixed pools, and then the elastic ones. None where some service cannot keep its SLA.
fn of_every_pool<'e, 'a>(
    explorer: &'e mut Explorer<'a>,
    settings: &Choice,
) -> Result<Option<Counts<'e, 'a>>> {
    let line = Line::new(explorer, settings)?;
    let sides = [&line.amounts.fixed_pools[..], &line.amounts.elastic_pools].concat();
    Ok((line.hopeless_services == 0).then(|| Counts::new(explorer, line, sides)))
}

/// Gives the halves of a region, if they could hold something better.
fn visit(counts: &mut Counts, mut region: Region) -> Result<Option<(Region, Region)>> {
    if counts.least_cost(&region.low) == Money::INFINITE {
        return Ok(None);
    }
    counts.trim_to(&mut region, Money::INFINITE)?;
    let Some(largest) = probe(counts, &region.high)? else {
        return Ok(counts.with_fewer_slow_nodes(&region));
    };
    let least = least_cost_in_use(counts, &region)?;
    let total_budget = counts.explorer.planner.study.limits.total_budget;
    if total_budget.is_some_and(|most| least > most) {
        return Ok(None);
    }
    let best = counts.explorer.best().map(|(_, best)| &best.result);
    if let Some((best, bound)) = best.and_then(|best| best.delay).zip(largest.result.delay) {
        let by_cost = least.total_cmp(&counts.explorer.cost_to_beat());
        if bound.rank(&best).then(by_cost).is_ge() {
            return Ok(None);
        }
    }
    Ok(counts.halves(&region))
}

/// A region rents least with the most nodes of its own and the lowest caps.
fn least_cost_in_use(counts: &mut Counts, Region { low, high }: &Region) -> Result<Money> {
    let idle = counts.least_cost(low);
    let fixed = counts.line.amounts.fixed_pools.len();
    if low[fixed..] == high[fixed..] {
        return Ok(idle);
    }
    let Some((_, thrifty)) =
        with_fewest_replicas(counts, &[&high[..fixed], &low[fixed..]].concat())?
    else {
        return Ok(idle);
    };
    Ok(match low[..fixed] == high[..fixed] {
        true => thrifty.result.cost.total,
        false => idle + counts.rent_by_use(&thrifty) * SURE_SHARE_OF_RENT,
    })
}

fn with_fewest_replicas(
    counts: &mut Counts,
    corner: &[usize],
) -> Result<Option<(Choice, Arc<Evaluated>)>> {
    let Some(choice) = counts.probe(corner)? else {
        return Ok(None);
    };
    let evaluated = counts.explorer.evaluate(&choice)?;
    Ok(evaluated.map(|evaluated| (choice, evaluated)))
}

/// Jobs wait least beside the fewest replicas. For latency, replicas grow in proportion for as long
/// as they fit and every SLA holds.
fn probe(counts: &mut Counts, corner: &[usize]) -> Result<Option<Arc<Evaluated>>> {
    let Some((fewest, mut evaluated)) = with_fewest_replicas(counts, corner)? else {
        return Ok(None);
    };
    let explorer = &mut *counts.explorer;
    let axes = &counts.line.amounts.replicas;
    if explorer.planner.study.minimize != Minimize::Latency || axes.is_empty() {
        return Ok(Some(evaluated));
    }
    let longest = axes.values().map(|axis| explorer.axis(*axis).len() as u64);
    let too_many = PARTS * (longest.max().unwrap_or(1) + 1);
    bisect(PARTS, too_many, |parts| {
        let mut grown = fewest.clone();
        for &axis in axes.values() {
            let place = (fewest[axis] as u64 + 1) * parts / PARTS;
            grown[axis] = (place as usize - 1).min(explorer.axis(axis).last());
        }
        let holding = explorer.evaluate_if_it_holds(&grown)?;
        let fails = holding.is_none();
        evaluated = holding.unwrap_or_else(|| evaluated.clone());
        Ok(fails)
    })?;
    Ok(Some(evaluated))
}
