//! What a sweep will take, judged from a few of its designs.

use std::time::Instant;

use serde::Serialize;

use super::Sweep;
use super::shard::Shard;
use crate::diagnostic::Result;
use crate::study::{Design, Load, Study, Workloads};
use crate::trace::{Job, Request};
use crate::units::Span;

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
    let own: Vec<usize> = shard.designs(sweep.designs.len()).collect();
    let mut times = Vec::new();
    let mut result_bytes = 0;
    for index in own.iter().rev().step_by(own.len().div_ceil(SAMPLES).max(1)) {
        let start = Instant::now();
        let result = sweep.result_of(*index)?;
        times.push(start.elapsed().as_secs_f64());
        result_bytes =
            result_bytes.max(serde_json::to_vec_pretty(&result).map_or(0, |json| json.len()));
    }
    let threads = rayon::current_num_threads().min(own.len()).max(1);
    // The first design also pays for what the others share.
    let (first, later) = times.split_first().unwrap_or((&0.0, &[]));
    let each = later.iter().sum::<f64>() / later.len().max(1) as f64;

    let study = sweep.planner.study;
    let loads = loads(study);
    let simulations = own
        .iter()
        .map(|index| simulations(study, &sweep.designs[*index].settled, loads.len()));
    let results_bytes = (own.len() * result_bytes * COPIES_OF_A_RESULT) as u64;
    Ok(Estimate {
        designs: own.len(),
        simulations: simulations.sum(),
        sampled_designs: times.len(),
        threads,
        seconds: first + each * own.len().saturating_sub(1) as f64 / threads as f64,
        memory_bytes: workload_bytes(&study.workloads, &loads, threads) + results_bytes,
    })
}

/// Each that a design is simulated at, the largest last.
fn loads(study: &Study) -> Vec<Load> {
    let mut loads = vec![study.demand.required()];
    loads.extend((1..=study.finance.years).map(|year| study.demand.during(Span::of_year(year))));
    loads.sort_by(|a, b| a.largest().total_cmp(&b.largest()));
    loads.dedup();
    loads
}

fn simulations(study: &Study, design: &Design, loads: usize) -> u64 {
    let with_nodes_down = match study.limits.spare_nodes {
        0 => 0,
        _ => design
            .pools
            .iter()
            .filter(|pool| pool.elastic.is_none())
            .count(),
    };
    let seeds = if design.is_random() { study.seeds } else { 1 };
    (loads + with_nodes_down) as u64 * u64::from(seeds)
}

fn workload_bytes(workloads: &Workloads, loads: &[Load], threads: usize) -> u64 {
    let requests: usize = workloads
        .services
        .iter()
        .map(|service| service.traced_requests())
        .sum();
    let jobs: usize = workloads
        .streams
        .iter()
        .map(|stream| stream.trace.jobs.len())
        .sum();
    let recorded = requests * size_of::<Request>() + jobs * size_of::<Job>();
    let traces = recorded as f64 * loads.iter().map(Load::largest).sum::<f64>();
    let working = (jobs * BYTES_A_JOB * threads) as f64 * loads[loads.len() - 1].largest();
    (traces + working) as u64
}
