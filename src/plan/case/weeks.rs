//! What each single week of the log would have asked for.

use rayon::prelude::*;

use super::Inputs;
use super::variant::{Variant, sized};
use crate::diagnostic::Result;
use crate::plan::Planner;
use crate::results::Week;
use crate::units::Time;

const MOST_WEEKS: u64 = 26;

pub(super) fn each(inputs: &Inputs) -> Result<Vec<Week>> {
    let (study, all) = (inputs.planner.study, &inputs.planner.study.workloads);
    let count = all.window().nanos() / Time::WEEK.nanos();
    if count < 2 {
        return Ok(Vec::new());
    }
    let chosen: Vec<u64> = (0..count).step_by(count.div_ceil(MOST_WEEKS) as usize).collect();
    let weeks = chosen.into_par_iter().with_max_len(1).map(|week| {
        let start = all.warmup + Time::WEEK * week;
        // The week before fills the cluster, as it did in real life.
        let workloads = all.between(start - Time::WEEK, start, start + Time::WEEK);
        let planner = Planner::on(study, workloads).only_for(inputs.planner.required.clone(), inputs.planner.years);
        Ok(Week {
            week: week as u32 + 1,
            needs: Variant::of(inputs).freely_resizable().cheapest(&planner)?.as_deref().map(sized),
        })
    });
    weeks.collect::<Vec<_>>().into_iter().collect()
}
