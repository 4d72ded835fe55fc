//! More or less of the same work, without squeezing time.
//!
//! A larger load is the trace plus copies of it, each shifted by a little; the last copy is
//! thinned. Peaks so grow in proportion and stay where they were, and the gaps within a burst are
//! kept. A copy's shift and each item's place in the thinning depend only on the seed, so a larger
//! load holds every item of a smaller one.

use rand::RngExt;
use rand::seq::SliceRandom;

use crate::diagnostic::{Error, Result};
use crate::random::{Stream, evenly, stream};
use crate::trace::{JobTrace, MOST_JOBS, MOST_REQUESTS, RequestTrace, SamplingFactor, Trace};
use crate::units::{Time, grouped, rounded};

pub(crate) fn scale_requests(
    trace: &RequestTrace,
    factor: f64,
    horizon: Time,
    seed: u64,
) -> Result<RequestTrace> {
    check(trace, factor, MOST_REQUESTS)?;
    Ok(scale(
        trace,
        factor,
        horizon,
        trace.sampling,
        seed,
        |random| (0..trace.count()).map(|_| random.random()).collect(),
    ))
}

pub(crate) fn scale_jobs(
    trace: &JobTrace,
    factor: f64,
    horizon: Time,
    seed: u64,
) -> Result<JobTrace> {
    check(trace, factor, MOST_JOBS)?;
    // A few jobs hold most of the GPU-hours, so thinning takes an even share of every size.
    Ok(scale(
        trace,
        factor,
        horizon,
        SamplingFactor::NONE,
        seed,
        |random| {
            let work = |item: &usize| trace.jobs[*item].gpu_hours();
            let mut by_size: Vec<usize> = (0..trace.count()).collect();
            by_size.shuffle(random);
            by_size.sort_by(|a, b| work(b).total_cmp(&work(a)));
            let mut ranks = vec![0.0; trace.count()];
            let first = random.random::<f64>();
            for (place, item) in by_size.into_iter().enumerate() {
                ranks[item] = evenly(first, place);
            }
            ranks
        },
    ))
}

/// What arrives from `from` until `to`, with `from` as time zero.
pub(crate) fn between<T: Trace>(trace: &T, from: Time, to: Time) -> T {
    let inside = (0..trace.count()).filter(|item| (from..to).contains(&trace.time(*item)));
    trace.picked(
        &inside
            .map(|item| (trace.time(item) - from, item))
            .collect::<Vec<_>>(),
        None,
    )
}

fn check(trace: &impl Trace, factor: f64, most: usize) -> Result<()> {
    if !(factor > 0.0 && factor.is_finite()) {
        return Err(Error::new(format!("a load cannot be scaled by {factor}"))
            .help("give a number above zero"));
    }
    let count = factor * trace.count().max(1) as f64;
    if factor > 1.0 && count > most as f64 {
        let factor = rounded(factor, 2);
        let count = grouped(count);
        let most = grouped(most as f64);
        return Err(Error::new(format!(
            "{factor} times the load is {count} arrivals, and the limit is {most}"
        ))
        .help("replay a shorter time or a `sample` of each hour, or ask for less growth"));
    }
    Ok(())
}

/// `ranks` gives each item a number from 0 to 1; thinning to a share keeps those below it.
fn scale<T: Trace + Clone>(
    trace: &T,
    factor: f64,
    horizon: Time,
    sampling: SamplingFactor,
    seed: u64,
    ranks: impl Fn(&mut Stream) -> Vec<f64>,
) -> T {
    if factor == 1.0 || trace.count() == 0 {
        return trace.clone();
    }
    let mean_gap = trace.last_arrival().scaled(1.0 / trace.count() as f64);
    // Wide enough to hold some 200 arrivals, so that chance clumps are not multiplied into surges.
    let window = (mean_gap * 200)
        .max(sampling.to_cluster_time(Time::MINUTE))
        .min(Time::HOUR)
        .min(trace.last_arrival().scaled(0.125));
    let end = (trace.last_arrival() + mean_gap)
        .min(horizon)
        .nanos()
        .max(1);
    // Each hour of a sample is a piece of its own, and mixing it with the next would flatten its
    // bursts.
    let is_sampled = sampling != SamplingFactor::NONE;
    let mut items = Vec::with_capacity((factor * trace.count() as f64) as usize + 1);
    for copy in 0..factor.ceil() as u64 {
        let mut random = stream(seed, "scale", copy);
        let shift = window.scaled(random.random()).nanos();
        let shifted = |time: Time| {
            if copy == 0 {
                return time;
            }
            // What is shifted past the end of its piece comes round to the start.
            let start = if is_sampled {
                time.nanos() / Time::HOUR.nanos() * Time::HOUR.nanos()
            } else {
                0
            };
            let length = if is_sampled {
                end.saturating_sub(start).clamp(1, Time::HOUR.nanos())
            } else {
                end
            };
            let centring = length - (window.nanos() / 2).min(length);
            Time::from_nanos(start + (time.nanos() - start + shift + centring) % length)
        };
        let share = factor - copy as f64;
        let ranks = (share < 1.0).then(|| ranks(&mut random));
        let kept = (0..trace.count())
            .filter(|item| ranks.as_ref().is_none_or(|ranks| ranks[*item] < share));
        items.extend(kept.map(|item| (shifted(trace.time(item)), item)));
    }
    items.sort_by_key(|(time, _)| *time);
    trace.picked(&items, trace.start())
}
