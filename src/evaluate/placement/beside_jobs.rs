//! The cheapest placement of the services may be the wrong one for the jobs beside them.

use std::collections::BTreeSet;

use super::place;
use super::programme::Preference;
use super::ways::Sizer;
use crate::diagnostic::Result;
use crate::sim;
use crate::study::{Deployment, Design, OpenDesign, PoolId, Replicas};

/// The cheapest placement or, if that misses an SLA, the first of some others that `holds`.
pub(in crate::evaluate) fn beside_jobs(
    sizer: Sizer,
    design: &OpenDesign,
    holds: impl Fn(&Design) -> Result<bool>,
) -> Result<Design> {
    let cheapest = place(sizer, design, Preference::Cheapest)?;
    let options = design.open.iter().flat_map(|open| &open.options);
    let pools: BTreeSet<PoolId> = options.map(|option| option.pool).collect();
    let streams = &sizer.evaluator.recorded.streams;
    if streams.iter().all(|stream| stream.sla.is_empty())
        || pools.len() < 2
        || sim::obstacle(&cheapest).is_some()
        || holds(&cheapest)?
    {
        return Ok(cheapest);
    }
    // With two pools, to leave one is to go to the other.
    let off = pools
        .iter()
        .copied()
        .filter(|_| pools.len() > 2)
        .map(Preference::Off);
    for preference in pools.iter().copied().map(Preference::Onto).chain(off) {
        let other = place(sizer, design, preference)?;
        let filled = match preference {
            Preference::Onto(pool) => with_pool_filled(&other, design, pool),
            Preference::Off(_) | Preference::Cheapest => None,
        };
        for trial in [other].into_iter().chain(filled) {
            if holds(&trial)? {
                return Ok(trial);
            }
        }
    }
    Ok(cheapest)
}

/// Jobs that land on the last few GPUs of a slow pool can miss their deadlines. Spare replicas there
/// keep them off.
fn with_pool_filled(placed: &Design, design: &OpenDesign, pool: PoolId) -> Option<Design> {
    let gpu = |pool: PoolId| placed.pools[pool].node.gpu.as_ref().map(|gpu| &gpu.name);
    let is_other_type = |other: PoolId| placed.pools[other].count > 0 && gpu(other) != gpu(pool);
    let here = placed.deployments.iter().filter(|own| own.pool == pool);
    let used: Option<u64> = here
        .map(|own| Some(u64::from(own.whole_gpus()? * own.replicas)))
        .sum();
    let free = placed.pools[pool].gpus().checked_sub(used?)?;
    if free > placed.pools[pool].node.gpus.into() || !(0..placed.pools.len()).any(is_other_type) {
        return None;
    }
    let is_open = |own: &Deployment| {
        let mut open = design
            .open
            .iter()
            .filter(|open| open.replicas == Replicas::Open);
        open.any(|open| open.options[0].service == own.service)
    };
    let mut filled = placed.clone();
    let padded = filled
        .deployments
        .iter_mut()
        .find(|own| own.pool == pool && is_open(own))?;
    let spare = free as u32 / padded.whole_gpus()?;
    padded.replicas += spare;
    (spare > 0).then_some(filled)
}
