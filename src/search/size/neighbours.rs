//! More hardware is not always better: a scheduler can do worse with more room. So the search ends
//! by looking around its best design, and around the cheaper ones that missed by little.

use super::explorer::{Explorer, Goal};
use crate::diagnostic::Result;
use crate::evaluate::NARROW_MISS;
use crate::study::{Choice, Minimize, with_index};

/// Only so many narrow misses are followed up, the narrowest first.
const MOST_MISSES: usize = 8;
/// A setting with more values than this has had its turn in the search itself.
const MOST_VALUES: usize = 4;
/// With no more settings than this, there is time to look around each of their values.
const FEW_SETTINGS: usize = 2;

/// Axes, each with a step along it.
type Move = Vec<(usize, isize)>;

/// `settings` are the axes that are not amounts, and that may change.
pub(super) fn check(explorer: &mut Explorer, settings: &[usize]) -> Result<()> {
    if explorer.options.goal == Goal::AnyWithinLimits {
        return Ok(());
    }
    let amounts: Vec<usize> = (0..explorer.family.axes.len())
        .filter(|axis| explorer.axis(*axis).is_amount())
        .collect();
    let near = steps(&amounts, &[-1, 1]);
    let (most_misses, reach): (usize, &[isize]) = match explorer.planner.evaluator.has_much_luck() {
        true => (MOST_MISSES, &[-1, -2, -3, 1]),
        false => (0, &[-1, 1]),
    };
    let far = [steps(&amounts, reach), trades(explorer, &amounts)].concat();
    let mut centre = None;
    let mut followed = Vec::new();
    while let Some(best) = explorer.best().map(|(choice, _)| choice.clone()) {
        if centre.as_ref() != Some(&best) {
            try_moves(explorer, &best, &far)?;
            try_other_settings(explorer, &best, settings, &near)?;
            centre = Some(best);
        } else if followed.len() < most_misses
            && let Some(miss) = narrowest_miss(explorer, &followed)
        {
            try_moves(explorer, &miss, &near)?;
            followed.push(miss);
        } else {
            break;
        }
    }
    Ok(())
}

fn steps(axes: &[usize], steps: &[isize]) -> Vec<Move> {
    axes.iter()
        .flat_map(|axis| steps.iter().map(|step| vec![(*axis, *step)]))
        .collect()
}

/// A node fewer in one pool, for one or two more of something else. For latency, a replica too.
fn trades(explorer: &Explorer, amounts: &[usize]) -> Vec<Move> {
    let trades_replicas = explorer.planner.study.minimize == Minimize::Latency;
    let mut trades = Vec::new();
    for &fewer in amounts
        .iter()
        .filter(|axis| explorer.axis(**axis).is_count() || trades_replicas)
    {
        for &more in amounts.iter().filter(|axis| **axis != fewer) {
            trades.extend([1, 2].map(|step| vec![(fewer, -1), (more, step)]));
        }
    }
    trades
}

fn try_other_settings(
    explorer: &mut Explorer,
    best: &Choice,
    settings: &[usize],
    near: &[Move],
) -> Result<()> {
    for &axis in settings {
        let values = explorer.axis(axis).len();
        if values > MOST_VALUES {
            continue;
        }
        for index in 0..values {
            let other = with_index(best, axis, index);
            try_if_promising(explorer, &other)?;
            if settings.len() <= FEW_SETTINGS {
                try_moves(explorer, &other, near)?;
            }
        }
    }
    Ok(())
}

fn narrowest_miss(explorer: &Explorer, followed: &[Choice]) -> Option<Choice> {
    let to_beat = explorer.cost_to_beat();
    let misses = explorer.tried.iter().filter_map(|(choice, trial)| {
        let margin = trial.margin?;
        let is_candidate = trial.least_cost < to_beat && !followed.contains(choice);
        (is_candidate && (-NARROW_MISS..0.0).contains(&margin)).then_some((margin, choice))
    });
    misses
        .max_by(|(a, _), (b, _)| a.total_cmp(b))
        .map(|(_, choice)| choice.clone())
}

fn try_moves(explorer: &mut Explorer, from: &Choice, moves: &[Move]) -> Result<()> {
    for steps in moves {
        let mut choice = from.clone();
        for &(axis, step) in steps {
            choice[axis] = choice[axis]
                .saturating_add_signed(step)
                .min(explorer.axis(axis).last());
        }
        try_if_promising(explorer, &choice)?;
    }
    Ok(())
}

fn try_if_promising(explorer: &mut Explorer, choice: &Choice) -> Result<()> {
    if explorer.is_worth_trying(&explorer.design(choice)?.settled) {
        explorer.evaluate_if_it_holds(choice)?;
    }
    Ok(())
}
