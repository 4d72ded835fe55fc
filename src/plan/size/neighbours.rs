//! More hardware is not always better: a scheduler can do worse with more room. So the search ends by looking around
//! its best design, and around the cheaper ones that missed by little.

use super::Explorer;
use crate::cost::least_cost;
use crate::diagnostic::Result;
use crate::study::Choice;

/// A miss by up to this share of the items may be luck.
const NARROW_MISS: f64 = 0.04;
/// Only so many narrow misses are followed up, the narrowest first.
const MOST_MISSES: usize = 8;

/// Each move is a list of axes and steps along them.
type Move = Vec<(usize, isize)>;

/// A setting with more values than this has had its turn in the search itself.
const MOST_SETTINGS: usize = 4;

/// `settings` are the axes that are not amounts, and that may change.
pub(super) fn check(explorer: &mut Explorer, settings: &[usize]) -> Result<()> {
    let axes = &explorer.family.axes;
    let amounts: Vec<usize> = (0..axes.len()).filter(|at| axes[*at].is_amount()).collect();
    let steps = |steps: &[isize]| -> Vec<Move> {
        amounts.iter().flat_map(|at| steps.iter().map(|step| vec![(*at, *step)])).collect()
    };
    let pairs = amounts
        .iter()
        .flat_map(|less| amounts.iter().filter(move |more| *more != less).map(move |more| (*less, *more)));
    let swaps = pairs
        .filter(|(less, _)| axes[*less].is_count())
        .flat_map(|(less, more)| [1, 2].map(|step| vec![(less, -1), (more, step)]));
    let (near, far): (Vec<Move>, Vec<Move>) =
        (steps(&[-1, 1]), steps(&[-1, -2, -3, 1]).into_iter().chain(swaps).collect());
    let (mut centre, mut followed) = (None, Vec::new());
    while let Some(best) = explorer.best().map(|(choice, _)| choice.clone()).filter(|_| !explorer.terms.stops_at_first)
    {
        if centre.as_ref() != Some(&best) {
            try_moves(explorer, &best, &far)?;
            for &at in settings.iter().filter(|at| axes[**at].values.len() <= MOST_SETTINGS) {
                for other in (0..axes[at].values.len()).map(|index| [&best[..at], &[index], &best[at + 1..]].concat()) {
                    try_moves(explorer, &other, &[Move::new()])?;
                    // With few settings there is time to look around each.
                    try_moves(explorer, &other, if settings.len() <= 2 { &near } else { &[] })?;
                }
            }
            centre = Some(best);
        } else if let Some(miss) = narrowest_miss(explorer, &followed).filter(|_| followed.len() < MOST_MISSES) {
            try_moves(explorer, &miss, &near)?;
            followed.push(miss);
        } else {
            break;
        }
    }
    Ok(())
}

fn narrowest_miss(explorer: &Explorer, followed: &[Choice]) -> Option<Choice> {
    let to_beat = explorer.to_beat();
    let cheaper =
        explorer.seen.iter().filter(|(choice, it)| it.result.cost.total.0 < to_beat && !followed.contains(choice));
    let misses = cheaper
        .filter_map(|(choice, it)| Some((it.result.margin().filter(|it| (-NARROW_MISS..0.0).contains(it))?, choice)));
    misses.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, choice)| choice.clone())
}

fn try_moves(explorer: &mut Explorer, from: &Choice, moves: &[Move]) -> Result<()> {
    for steps in moves {
        let mut choice = from.clone();
        steps
            .iter()
            .for_each(|(at, step)| choice[*at] = choice[*at].saturating_add_signed(*step).min(explorer.last(*at)));
        if least_cost(&explorer.design(&choice)?, &explorer.planner.study.finance).total.0 < explorer.to_beat() {
            explorer.evaluate(&choice)?;
        }
    }
    Ok(())
}
