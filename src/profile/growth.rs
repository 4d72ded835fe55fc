//! A log's steady rate of growth, from the weeks that it covers in full.

use super::Growth;
use super::inputs::Workload;
use super::trend::{self, FEWEST_POINTS, median};
use super::weeks::{self, Week};
use crate::trace::Job;
use crate::units::Time;

/// A week is cut if an end of the log bears on over this share of its GPU-hours.
const CUT_SHARE: f64 = 0.1;

/// Why a log has no rate of growth.
#[derive(Clone, Copy, Debug, derive_more::Display)]
pub(crate) enum NoGrowth {
    #[display("it covers under {FEWEST_POINTS} weeks")]
    Short,
    #[display("its jobs hold no GPUs")]
    NoGpuHours,
    #[display(
        "{left_out} of its {weeks} weeks are incomplete or outliers, which leaves under \
         {FEWEST_POINTS}"
    )]
    Incomplete { weeks: usize, left_out: usize },
}

pub(crate) fn growth_of(workload: &Workload) -> Result<Growth, NoGrowth> {
    let weeks = match workload {
        Workload::Requests(loaded) => {
            let requests = loaded.trace.requests.iter();
            whole_weeks(requests.map(|request| (request.time, 1.0)))
        }
        Workload::Jobs(loaded) => {
            let jobs = &loaded.trace.jobs;
            let mut weeks = whole_weeks(jobs.iter().map(|job| (job.submit, job.gpu_hours())));
            mark_cut_start(jobs, &mut weeks);
            mark_cut_end(jobs, &mut weeks);
            weeks
        }
    };
    fit(&weeks)
}

fn fit(weeks: &[Week]) -> Result<Growth, NoGrowth> {
    if weeks.len() < FEWEST_POINTS {
        return Err(NoGrowth::Short);
    }
    if weeks.iter().all(|week| week.work == 0.0) {
        return Err(NoGrowth::NoGpuHours);
    }
    let complete = weeks::complete(weeks);
    let points = weeks::ordinary(weeks, &complete);
    let slope = trend::slope(&points).ok_or(NoGrowth::Incomplete {
        weeks: weeks.len(),
        left_out: weeks.len() - points.len(),
    })?;
    let is_incomplete = |at: &usize| complete.binary_search(at).is_err();
    let is_outlier = |at: &usize| points.binary_search_by_key(at, |(week, _)| *week).is_err();
    Ok(Growth {
        weeks: weeks.iter().map(|week| week.work).collect(),
        per_year: yearly(slope.per_week),
        low: yearly(slope.per_week - slope.margin),
        high: yearly(slope.per_week + slope.margin),
        incomplete_weeks: (0..weeks.len()).filter(is_incomplete).collect(),
        outlier_weeks: complete.iter().copied().filter(is_outlier).collect(),
    })
}

fn yearly(slope: f64) -> f64 {
    let exponent = slope * Time::YEAR.secs() / Time::WEEK.secs();
    // JSON has no infinity.
    exponent.min(20.0).exp_m1()
}

fn week_of(time: Time) -> usize {
    (time.nanos() / Time::WEEK.nanos()) as usize
}

/// `work` is each arrival's time, rising from zero, and its amount.
fn whole_weeks(work: impl DoubleEndedIterator<Item = (Time, f64)> + Clone) -> Vec<Week> {
    let span = work.clone().next_back().map_or(Time::ZERO, |last| last.0);
    // A log of four weeks ends a little before the fourth does.
    let mut weeks = vec![Week::default(); week_of(span + Time::HOUR * 6)];
    for (time, amount) in work {
        if let Some(week) = weeks.get_mut(week_of(time)) {
            let day = time.nanos() / Time::DAY.nanos() % 7;
            week.daily_arrivals[day as usize] += 1.0;
            week.work += amount;
        }
    }
    weeks
}

/// Some exports give the jobs that were already running their own start as a time of submission.
fn mark_cut_start(jobs: &[Job], weeks: &mut [Week]) {
    let opening = &jobs[..jobs.partition_point(|job| job.submit == Time::ZERO)];
    let gpu_hours: f64 = opening.iter().map(Job::gpu_hours).sum();
    if let Some(first) = weeks.first_mut() {
        first.is_cut |= opening.len() > 1 && gpu_hours > CUT_SHARE * first.work;
    }
}

/// An export drops or shortens the jobs that have not ended, so its last weeks lack long ones.
fn mark_cut_end(jobs: &[Job], weeks: &mut [Week]) {
    let ends = jobs.iter().map(|job| job.submit + turnaround(job));
    let last_end = ends.max().unwrap_or_default();
    let by_week = jobs.chunk_by(|a, b| week_of(a.submit) == week_of(b.submit));
    // Counting a week once for each job keeps weeks of stray rows from deciding.
    let weighted = by_week.flat_map(|week| std::iter::repeat_n(long_turnaround(week), week.len()));
    let long = Time::from_secs_f64(median(weighted.map(Time::secs)));
    for (week, number) in weeks.iter_mut().zip(0..) {
        let last_day = Time::WEEK * number + Time::DAY * 6;
        week.is_cut |= last_day + long > last_end;
    }
}

/// From submission to the end.
fn turnaround(job: &Job) -> Time {
    job.recorded_wait.unwrap_or_default() + job.duration
}

/// Jobs that take this long or longer hold `CUT_SHARE` of the GPU-hours.
fn long_turnaround(jobs: &[Job]) -> Time {
    let mut longest_first: Vec<&Job> = jobs.iter().collect();
    longest_first.sort_by_key(|job| std::cmp::Reverse(turnaround(job)));
    let total: f64 = jobs.iter().map(Job::gpu_hours).sum();
    let mut held = 0.0;
    for job in longest_first {
        held += job.gpu_hours();
        if held > CUT_SHARE * total {
            return turnaround(job);
        }
    }
    Time::ZERO
}
