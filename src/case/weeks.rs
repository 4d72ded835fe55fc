//! What each single week of the log would have asked for.

use rayon::prelude::*;

use super::{Subject, resize};
use crate::diagnostic::Result;
use crate::results::{Footprint, Week};
use crate::study::{Service, Workloads};
use crate::units::Time;

const MOST_WEEKS: u64 = 26;
/// Exports seldom end on the hour that they began, and a warm-up takes a day or two.
const FEWEST_DAYS_OF_LAST_WEEK: u64 = 5;

pub(super) struct SizedWeek {
    /// From 1.
    number: u32,
    pub start: Time,
    /// The smallest size that serves it or, if none does, the largest that was tried.
    pub footprint: Footprint,
    pub is_served: bool,
    /// A week without arrivals is more likely a gap in the log than a week's demand.
    pub has_arrivals: bool,
}

impl SizedWeek {
    pub fn describe(&self) -> Week {
        Week {
            week: self.number,
            needs: self.is_served.then(|| self.footprint.clone()),
        }
    }
}

/// The scored weeks, with a last one that is nearly whole.
pub(super) fn count(workloads: &Workloads) -> u64 {
    let days = workloads.window().nanos() / Time::DAY.nanos();
    (days + 7 - FEWEST_DAYS_OF_LAST_WEEK) / 7
}

pub(super) fn size_each(winner: Subject) -> Result<Vec<SizedWeek>> {
    let count = count(&winner.study.workloads);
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

/// The week before fills the cluster, as it did in real life.
pub(super) fn warmed_up(all: &Workloads, start: Time, end: Time) -> Workloads {
    // A log's last arrivals may fall on the horizon itself, which `between` would leave out.
    let end = if end == all.horizon {
        end + Time::from_nanos(1)
    } else {
        end
    };
    all.between(start - Time::WEEK, start, end)
}

fn size_week(winner: Subject, week: u64) -> Result<SizedWeek> {
    let all = &winner.study.workloads;
    // A short last week borrows from the one before, so that it has every weekday.
    let start = (all.warmup + Time::WEEK * week).min(all.horizon - Time::WEEK);
    let workloads = warmed_up(all, start, start + Time::WEEK);
    let has_arrivals = has_scored_arrivals(&workloads);
    let planner = winner.planner.on(workloads);
    let searching = planner.only_for(winner.planner.required.clone());
    let smallest = resize::freely(winner, &searching)?;
    let design = match &smallest {
        Some(smallest) => smallest.design.clone(),
        None => searching.design(&resize::largest(winner))?,
    };
    // The search leaves growth out of its costs, and this total is set beside the winner's.
    let costed = planner.evaluate(design)?;
    Ok(SizedWeek {
        number: week as u32 + 1,
        start,
        footprint: resize::footprint(&costed),
        is_served: smallest.is_some(),
        has_arrivals,
    })
}

fn has_scored_arrivals(workloads: &Workloads) -> bool {
    let last_requests = workloads
        .services
        .iter()
        .flat_map(Service::all_traffic)
        .filter_map(|traffic| Some(traffic.trace.requests.last()?.time));
    let last_jobs = workloads
        .streams
        .iter()
        .filter_map(|stream| Some(stream.trace.jobs.last()?.submit));
    last_requests
        .chain(last_jobs)
        .any(|last| last >= workloads.warmup)
}
