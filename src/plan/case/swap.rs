//! Which rented nodes could take the place of a design's bought ones.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::Inputs;
use crate::catalog::NodeType;
use crate::study::{Pool, Supply};

/// Each bought pool, and the node type that takes its place.
pub(super) type Swap<'a> = Vec<(&'a Pool, Arc<NodeType>)>;

pub(super) fn is_replaced(pool: &Pool) -> bool {
    matches!(pool.supply, Supply::Buy | Supply::Lease) && pool.count > 0
}

pub(super) fn node_for<'s>(swap: &'s Swap, pool: &Pool) -> Option<&'s NodeType> {
    swap.iter().find(|(own, _)| own.name == pool.name).map(|(_, node)| &**node)
}

pub(super) fn node_names<'s>(swap: &'s Swap) -> Vec<&'s str> {
    swap.iter().map(|(_, node)| node.name.as_str()).collect()
}

/// An hour of one GPU or, on a node without any, of one CPU.
fn unit_rate(node: &NodeType, supply: Supply) -> Option<f64> {
    Some(supply.hourly(node)?.0 / units(node))
}

fn units(node: &NodeType) -> f64 {
    node.cpus.filter(|_| node.gpus == 0).map_or(node.gpus.max(1).into(), |cpus| cpus.count())
}

/// An hour of as much rented hardware as was bought.
pub(super) fn always_on(swap: &Swap, supply: Supply) -> f64 {
    let each = swap
        .iter()
        .filter_map(|(pool, node)| Some(unit_rate(node, supply)? * units(&pool.node) * f64::from(pool.count)));
    each.sum()
}

/// The study's own node where it has such a price. Otherwise the catalog's cheapest with the same GPU: at a large
/// cloud, and at a GPU cloud.
pub(super) fn swaps<'a>(inputs: &'a Inputs, supply: Supply) -> Vec<Swap<'a>> {
    let mut all: Vec<Swap> = Vec::new();
    for is_gpu_cloud in [false, true] {
        let swap = inputs.winner.design.pools.iter().filter(|pool| is_replaced(pool)).map(|pool| {
            let gpu = |node: &NodeType| node.gpu.as_ref().map(|gpu| gpu.name.clone());
            let similar = inputs.planner.study.library.catalog.nodes().filter(|node| gpu(node) == gpu(&pool.node));
            let similar = similar.filter(|node| {
                node.gpus >= pool.node.gpus.min(4) && node.name.starts_with("gpu-cloud") == is_gpu_cloud
            });
            let priced = similar.filter_map(|node| Some((unit_rate(node, supply)?, node)));
            let cheapest = priced.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, node)| node);
            Some((pool, supply.hourly(&pool.node).map(|_| &pool.node).or(cheapest)?.clone()))
        });
        let is_new = |swap: &Swap| !swap.is_empty() && all.iter().all(|other| node_names(other) != node_names(swap));
        let swap = swap.collect::<Option<Swap>>().filter(is_new);
        all.extend(swap);
    }
    all
}

/// Room for twice the GPUs, since a cloud's node may have fewer CPUs or lose time to starting.
pub(super) fn ample(pool: &Pool, node: &NodeType) -> u32 {
    (2 * pool.count * pool.node.gpus.max(1)).div_ceil(node.gpus.max(1)).min(Pool::MOST_NODES)
}

/// The counts to search for one of the design's pools.
pub(super) fn counts(swap: &Swap, pool: &Pool) -> RangeInclusive<u32> {
    node_for(swap, pool).map_or(pool.count..=pool.count, |node| 1..=ample(pool, node))
}
