//! What a sweep will take, judged from a few of its designs.

use std::time::Instant;

use serde::Serialize;

use super::Sweep;
use super::shard::Shard;
use crate::diagnostic::Result;
use crate::trace::{Job, Request};

#[derive(Serialize)]
pub(crate) struct Estimate {
    pub designs: usize,
    /// Designs times loads times seeds. What designs have in common is run only once.
    pub simulations: u64,
    pub sampled_designs: usize,
    pub threads: usize,
    pub seconds: f64,
    pub memory_bytes: u64,
}

const SAMPLES: usize = 4;
/// A simulation's own state for each job.
const BYTES_A_JOB: usize = 64;
/// A result is held as data, as JSON and as a row of the table at once.
const COPIES_OF_A_RESULT: usize = 3;

pub(crate) fn estimate(sweep: &Sweep, shard: Shard) -> Result<Estimate> {
    let (planner, own): (_, Vec<usize>) = (&sweep.planner, shard.designs(sweep.designs.len()).collect());
    let (mut times, mut result_bytes) = (Vec::new(), 0);
    for index in own.iter().rev().step_by(own.len().div_ceil(SAMPLES).max(1)) {
        let start = Instant::now();
        let result = planner.evaluate(sweep.designs[*index].clone())?.result;
        times.push(start.elapsed().as_secs_f64());
        result_bytes = result_bytes.max(serde_json::to_vec_pretty(&result).map_or(0, |json| json.len()));
    }
    let threads = rayon::current_num_threads().min(own.len()).max(1);
    // The first design also pays for what the others share.
    let (first, later) = times.split_first().unwrap_or((&0.0, &[]));
    let each = later.iter().sum::<f64>() / later.len().max(1) as f64;

    let mut loads = vec![planner.required.clone()];
    loads.extend((0..planner.study.finance.years).map(|past| planner.demand.after(past.into())));
    loads.sort_by(|a, b| a.largest().total_cmp(&b.largest()));
    loads.dedup();
    let study = planner.study;
    let simulations = own.iter().map(|index| &sweep.designs[*index]).map(|design| {
        let with_spares = if study.limits.spare_nodes > 0 {
            design.pools.iter().filter(|it| it.elastic.is_none()).count()
        } else {
            0
        };
        (loads.len() + with_spares) as u64 * u64::from(if design.is_random() { study.seeds } else { 1 })
    });
    let requests: usize = study.workloads.services.iter().map(|service| service.trace.requests.len()).sum();
    let jobs: usize = study.workloads.streams.iter().map(|stream| stream.trace.jobs.len()).sum();
    let traces = (requests * size_of::<Request>() + jobs * size_of::<Job>()) as f64
        * loads.iter().map(|it| it.largest()).sum::<f64>();
    let working = (jobs * BYTES_A_JOB * threads) as f64 * loads[loads.len() - 1].largest();
    Ok(Estimate {
        designs: own.len(),
        simulations: simulations.sum(),
        sampled_designs: times.len(),
        threads,
        seconds: first + each * own.len().saturating_sub(1) as f64 / threads as f64,
        memory_bytes: (traces + working) as u64 + (own.len() * result_bytes * COPIES_OF_A_RESULT) as u64,
    })
}
