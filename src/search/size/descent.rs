//! Going through the settings of a family that are not amounts: node types, layouts, tensor
//! parallelism and the like.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::explorer::{Explorer, Goal, Trial};
use super::line::{Amounts, Line};
use super::{least_cost, least_delay, neighbours};
use crate::diagnostic::Result;
use crate::study::{Choice, with_index};

/// Up to this many combinations are all tried. Beyond it, one setting is varied at a time.
const MOST_ENUMERATED: usize = 512;
/// Combinations are explored so many at once, whatever the number of threads, so that the result is
/// the same.
const WAVE: usize = 4;

/// `fixed` has an index for each axis that may not vary. Says whether every combination was
/// explored to the end.
pub(super) fn search(explorer: &mut Explorer, fixed: &[Option<usize>]) -> Result<bool> {
    let start: Choice = fixed.iter().map(|index| index.unwrap_or(0)).collect();
    let amounts = Amounts::find(explorer, &start)?;
    let free: Vec<usize> = (0..fixed.len())
        .filter(|axis| fixed[*axis].is_none() && !amounts.has_axis(*axis))
        .collect();
    let combinations = free
        .iter()
        .map(|axis| explorer.axis(*axis).len())
        .fold(1, usize::saturating_mul);
    let is_enumerated = combinations <= MOST_ENUMERATED;
    let last = match is_enumerated {
        true => enumerate(explorer, start, &free)?,
        false => descend(explorer, start, &free, &amounts)?,
    };
    let is_complete = is_enumerated && !explorer.is_finished();
    neighbours::check(explorer, &free)?;
    if explorer.best().is_none()
        && let Some(nearest) = nearest_miss(explorer)
    {
        explorer.evaluate(&nearest)?;
    }
    if explorer.seen.is_empty() {
        Line::new(explorer, &last)?.list_best_chance(explorer)?;
    }
    Ok(is_complete)
}

/// Of those that missed by too much to know by how much, the dearest.
fn nearest_miss(explorer: &Explorer) -> Option<Choice> {
    let margin = |trial: &Trial| trial.margin.unwrap_or(f64::NEG_INFINITY);
    let misses = explorer.tried.iter().filter(|(_, trial)| !trial.meets_sla);
    let nearest = misses.max_by(|(_, a), (_, b)| {
        margin(a)
            .total_cmp(&margin(b))
            .then(a.least_cost.total_cmp(&b.least_cost))
    });
    nearest.map(|(choice, _)| choice.clone())
}

/// The same settings with each value of one axis.
fn along(explorer: &Explorer, settings: &Choice, axis: usize) -> Vec<Choice> {
    (0..explorer.axis(axis).len())
        .map(|index| with_index(settings, axis, index))
        .collect()
}

/// Gives the most promising settings.
fn enumerate(explorer: &mut Explorer, start: Choice, free: &[usize]) -> Result<Choice> {
    let mut all = vec![start];
    for axis in free {
        all = all
            .iter()
            .flat_map(|settings| along(explorer, settings, *axis))
            .collect();
    }
    explore_all(explorer, all)
}

/// Moves to the best value of one setting after another, until it comes back to where it has been.
fn descend(
    explorer: &mut Explorer,
    start: Choice,
    free: &[usize],
    amounts: &Amounts,
) -> Result<Choice> {
    let mut current = start;
    let mut visited = FxHashSet::default();
    while visited.insert(current.clone()) && !explorer.is_finished() {
        for axis in free {
            let most_promising = explore_all(explorer, along(explorer, &current, *axis))?;
            let best = explorer
                .best()
                .map_or(&most_promising, |(choice, _)| choice);
            current = (0..best.len())
                .map(|axis| {
                    if amounts.has_axis(axis) {
                        0
                    } else {
                        best[axis]
                    }
                })
                .collect();
        }
    }
    Ok(current)
}

/// Gives the settings that looked the most promising before any cluster was simulated. `all` is not
/// empty.
fn explore_all(explorer: &mut Explorer, all: Vec<Choice>) -> Result<Choice> {
    let with_prospect =
        |settings: Choice| Ok((Line::new(explorer, &settings)?.prospect(explorer), settings));
    let lines: Vec<_> = all.into_par_iter().map(with_prospect).collect();
    let mut lines: Vec<_> = lines.into_iter().collect::<Result<_>>()?;
    lines.sort_by(|(a, _), (b, _)| a.rank(b));
    // The first goes alone, so that the others have a cost to beat.
    let (first, rest) = lines.split_at(1);
    for wave in [first].into_iter().chain(rest.chunks(WAVE)) {
        let hopeful = wave
            .par_iter()
            .with_max_len(1)
            .filter(|(prospect, _)| prospect.hopeless_services == 0);
        let explored = hopeful.map(|(_, settings)| {
            let mut own = explorer.clone();
            let result = match own.options.goal {
                Goal::LeastDelayWithinLimits => least_delay::explore(&mut own, settings),
                _ => least_cost::explore(&mut own, settings),
            };
            (own, result)
        });
        // What was found is kept even if the search was stopped.
        let (explored, results): (Vec<_>, Vec<_>) = explored.unzip();
        explored.into_iter().for_each(|own| explorer.absorb(own));
        results.into_iter().collect::<Result<()>>()?;
    }
    Ok(lines.swap_remove(0).1)
}
