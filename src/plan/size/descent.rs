//! Going through the settings of a family that are not amounts: node types, layouts, tensor parallelism and the like.

use rayon::prelude::*;

use super::{Explorer, neighbours};
use crate::diagnostic::Result;
use crate::study::Choice;

/// Up to this many combinations are all tried. Beyond it, one setting is varied at a time.
const MOST_ENUMERATED: usize = 512;
/// Combinations are explored so many at once, whatever the number of threads, so that the result is the same.
const WAVE: usize = 4;

/// Says whether every combination was explored to the end.
pub(super) fn search(explorer: &mut Explorer, fixed: &[Option<usize>]) -> Result<bool> {
    let axes = &explorer.family.axes;
    let base: Choice = fixed.iter().map(|fixed| fixed.unwrap_or(0)).collect();
    let amounts = explorer.amount_axes(&base)?;
    let free: Vec<usize> = (0..axes.len()).filter(|at| fixed[*at].is_none() && !amounts.contains(at)).collect();
    let varied = |line: &Choice, at: usize| -> Vec<Choice> {
        (0..axes[at].values.len()).map(|index| [&line[..at], &[index], &line[at + 1..]].concat()).collect()
    };
    let is_small =
        free.iter().fold(1, |count: usize, at| count.saturating_mul(axes[*at].values.len())) <= MOST_ENUMERATED;
    let mut current = base.clone();
    if is_small {
        let lines = free.iter().fold(vec![base], |lines, at| lines.iter().flat_map(|line| varied(line, *at)).collect());
        current = explore_all(explorer, lines)?.unwrap_or(current);
    } else {
        let mut tried = rustc_hash::FxHashSet::default();
        while tried.insert(current.clone()) && !explorer.is_spent() {
            for at in &free {
                let most_promising = explore_all(explorer, varied(&current, *at))?.unwrap_or(current);
                let best = explorer.best().map_or(&most_promising, |(choice, _)| choice);
                current = (0..axes.len()).map(|at| if amounts.contains(&at) { 0 } else { best[at] }).collect();
            }
        }
    }
    let is_complete = is_small && !explorer.is_spent();
    neighbours::check(explorer, &free)?;
    explorer.show_why_not(&current)?;
    Ok(is_complete)
}

/// Gives the line that looked the most promising before any was simulated.
fn explore_all(explorer: &mut Explorer, lines: Vec<Choice>) -> Result<Option<Choice>> {
    let promises: Vec<_> = lines.into_par_iter().map(|line| Ok((explorer.promise(&line)?, line))).collect();
    let mut lines: Vec<_> = promises.into_iter().collect::<Result<_>>()?;
    lines.sort_by(|a, b| a.0.partial_cmp(&b.0).unwrap_or(std::cmp::Ordering::Equal));
    // The first goes alone, so that the others have a cost to beat.
    let (first, rest) = lines.split_at(lines.len().min(1));
    for wave in [first].into_iter().chain(rest.chunks(WAVE)) {
        let explored =
            wave.par_iter().with_max_len(1).filter(|(promise, _)| promise.hopeless_services == 0).map(|(_, line)| {
                let mut own = explorer.clone();
                own.explore(line).map(|()| own.seen)
            });
        for seen in explored.collect::<Vec<_>>() {
            explorer.seen.extend(seen?);
        }
    }
    Ok(lines.into_iter().next().map(|(_, line)| line))
}
