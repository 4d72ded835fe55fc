//! What each single week of the log would have asked for.

use rayon::prelude::*;

use super::{Subject, resize};
use crate::diagnostic::Result;
use crate::evaluate::Planner;
use crate::results::Week;
use crate::units::Time;

const MOST_WEEKS: u64 = 26;

pub(super) fn size_each(winner: Subject) -> Result<Vec<Week>> {
    let count = winner.study.workloads.window().nanos() / Time::WEEK.nanos();
    if count < 2 {
        return Ok(Vec::new());
    }
    let chosen: Vec<u64> = (0..count)
        .step_by(count.div_ceil(MOST_WEEKS) as usize)
        .collect();
    let weeks: Vec<_> = chosen
        .into_par_iter()
        .with_max_len(1)
        .map(|week| size_week(winner, week))
        .collect();
    weeks.into_iter().collect()
}

fn size_week(winner: Subject, week: u64) -> Result<Week> {
    let all = &winner.study.workloads;
    let start = all.warmup + Time::WEEK * week;
    // The week before fills the cluster, as it did in real life.
    let workloads = all.between(start - Time::WEEK, start, start + Time::WEEK);
    let planner = Planner::on(winner.study, workloads).only_for(winner.planner.required.clone());
    let needs = resize::freely(winner, &planner)?;
    Ok(Week {
        week: week as u32 + 1,
        needs: needs.as_deref().map(resize::footprint),
    })
}
