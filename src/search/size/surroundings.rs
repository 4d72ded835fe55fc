//! Whole figures for the sizes around the winner, which the search had only screened.

use rayon::prelude::*;

use super::branch::{DesignId, Searched};
use super::explorer::{SearchOptions, spare_trials};
use crate::diagnostic::Result;
use crate::evaluate::Planner;
use crate::study::with_index;

/// A further step to each side is taken for so many spare trials.
const TRIALS_A_STEP: usize = 40;
const MOST_STEPS: usize = 3;

pub(super) fn list(
    planner: &Planner,
    searched: &mut Searched,
    options: SearchOptions,
) -> Result<()> {
    let Some((id, _)) = searched.winner() else {
        return Ok(());
    };
    let DesignId { family, choice } = id.clone();
    let explorer = searched.explorer(planner, family, options);
    let reach = (1 + spare_trials(planner) / TRIALS_A_STEP).min(MOST_STEPS);
    let mut around = Vec::new();
    for (at, axis) in explorer.family.axes.iter().enumerate() {
        if axis.is_count() {
            let near = choice[at].saturating_sub(reach)..=axis.last().min(choice[at] + reach);
            around.extend(near.map(|index| with_index(&choice, at, index)));
        }
    }
    let evaluated = around.into_par_iter().with_max_len(1).map(|near| {
        let mut own = explorer.clone();
        own.evaluate(&near)?;
        Ok(own)
    });
    for own in evaluated.collect::<Vec<Result<_>>>() {
        searched.add(family, own?);
    }
    Ok(())
}
