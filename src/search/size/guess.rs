//! Where to begin on a line with one count of nodes. A first guess is improved on one draw of the
//! load. The range is then cut into steps that double with the distance from it.

use super::counts::{Counts, Region};
use crate::diagnostic::Result;
use crate::evaluate::bisect;
use crate::study::{Deployment, Design, JobStream, Pool, with_index};

/// A cluster that keeps a queue short is about this full.
const USUAL_UTILIZATION: f64 = 0.5;
/// The first step is one part in so many of a first guess: one from the mean demand, and one from
/// another answer.
const ROUGH: usize = 6;
const CLOSE: usize = 16;
/// This many times a guess is far. The end of the range is then tried, in case nothing holds.
const FAR: usize = 4;

/// An index on the one axis.
#[derive(Clone, Copy)]
pub(super) struct Guess(usize);

impl Guess {
    /// None unless exactly one count varies, and something up to the index `last` seems to hold.
    pub fn new(counts: &Counts, last: usize) -> Result<Option<Self>> {
        let [(axis, pool)] = counts.sides[..] else {
            return Ok(None);
        };
        let explorer = &*counts.explorer;
        let (nodes, parts) = match explorer.expected_nodes.get(&axis) {
            Some(nodes) => (*nodes, CLOSE),
            None => (from_mean_demand(counts, pool)?, ROUGH),
        };
        let first = explorer.axis(axis).nearest(nodes).min(last);
        let seems_to_hold = |index: usize| {
            let design = explorer.buildable(&with_index(&counts.line.top, axis, index))?;
            design.map_or(Ok(false), |design| {
                explorer.planner.jobs_seem_to_fit(&design)
            })
        };
        let last = last.min(FAR * (first + 1));
        Ok(fewest_near(first, (first / parts).max(1), last, seems_to_hold)?.map(Self))
    }

    fn step_at(self, index: usize) -> usize {
        index.abs_diff(self.0).max(1)
    }

    /// The halves of a region whose top lies too far above the guess to be worth a simulation yet.
    pub fn split_above(self, region: &Region) -> Option<(Region, Region)> {
        let (low, high) = (region.low[0], region.high[0]);
        let last = match low.checked_sub(1).filter(|below| *below >= self.0) {
            Some(below) => below + self.step_at(below),
            None => self.0,
        };
        (last < high && last <= FAR * (self.0 + 1)).then(|| region.halves(0, last))
    }

    /// The halves of a region at or below the guess, whose top holds.
    pub fn split_below(self, region: &Region) -> Option<(Region, Region)> {
        let (low, high) = (region.low[0], region.high[0]);
        let last = high.checked_sub(self.step_at(high))?;
        (high <= self.0 && last > low.midpoint(high)).then(|| region.halves(0, last))
    }
}

/// The least index up to `last` that holds, by steps that double from `first`.
fn fewest_near(
    first: usize,
    mut step: usize,
    last: usize,
    holds: impl Fn(usize) -> Result<bool>,
) -> Result<Option<usize>> {
    let (mut too_few, mut enough) = (None, None);
    let mut next = Some(first);
    while let Some(index) = next {
        if holds(index)? {
            enough = Some(index);
        } else {
            too_few = Some(index);
        }
        next = match (too_few, enough) {
            (None, Some(_)) => index.checked_sub(step),
            (Some(_), None) if index < last => Some(last.min(index + step)),
            _ => None,
        };
        step *= 2;
    }
    // Counted from 1, so that 0 can stand for too few.
    let place = |index: usize| index as u64 + 1;
    let fewest = |enough| {
        bisect(too_few.map_or(0, place), place(enough), |place| {
            holds(place as usize - 1)
        })
    };
    Ok(enough
        .map(fewest)
        .transpose()?
        .map(|place| place as usize - 1))
}

/// The nodes of one pool that the replicas and the jobs' mean demand take, beside the other pools.
fn from_mean_demand(counts: &Counts, pool: usize) -> Result<f64> {
    let planner = counts.explorer.planner;
    let design: Design = planner.complete(counts.line.design.clone())?;
    let own = &design.pools[pool];
    let workloads = &planner.evaluator.recorded;
    let of_stream = |(stream, workload): (&JobStream, usize)| {
        let jobs = stream.trace.jobs.iter();
        let gpu_secs: f64 = jobs.map(|job| job.gpus.count() * job.duration.secs()).sum();
        let speed = own
            .node
            .gpu
            .as_ref()
            .map(|gpu| stream.speed_on(&own.node, gpu));
        let gpus = gpu_secs / workloads.horizon.secs() / speed.map_or(1.0, |speed| speed.speedup);
        gpus * planner.required.load.factor(workload) / USUAL_UTILIZATION
    };
    let streams = workloads.streams.iter().zip(workloads.services.len()..);
    let of_jobs: f64 = streams.map(of_stream).sum();
    let of_replicas = |own: &Deployment| f64::from(own.whole_gpus().unwrap_or(0) * own.replicas);
    let of_services: f64 = design.deployments.iter().map(of_replicas).sum();
    let fixed = design.pools.iter().filter(|pool| pool.elastic.is_none());
    let elsewhere = fixed.map(Pool::gpus).sum::<u64>() - own.gpus();
    Ok(((of_jobs + of_services - elsewhere as f64) / f64::from(own.node.gpus.max(1))).ceil())
}
