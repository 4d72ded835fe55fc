//! Which rented nodes could take the place of a design's bought ones.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::Subject;
use crate::catalog::{Catalog, NodeType, Provider};
use crate::study::{Design, DesignSpec, Pool, PoolId, Supply};
use crate::units::Money;

/// Nodes with fewer GPUs than this cannot stand in for a larger server.
const ENOUGH_GPUS: u32 = 4;

pub(super) struct Swap<'a> {
    pub supply: Supply,
    /// Each bought pool, and the node type that takes its place. Never empty.
    pub pools: Vec<(&'a Pool, Arc<NodeType>)>,
}

pub(super) fn is_replaced(pool: &Pool) -> bool {
    pool.supply.is_ordered() && pool.count > 0
}

pub(super) fn can_replace(rented: &NodeType, own: &NodeType) -> bool {
    rented.gpu_name() == own.gpu_name() && rented.gpus >= own.gpus.min(ENOUGH_GPUS)
}

impl<'a> Swap<'a> {
    /// The study's own node where it has such a price. Otherwise the catalog's cheapest with the
    /// same GPU, from each kind of provider.
    pub fn all(subject: Subject<'a>, supply: Supply) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for provider in [Provider::General, Provider::GpuCloud] {
            let replaced = subject.design.pools.iter().filter(|pool| is_replaced(pool));
            let catalog = &subject.study.library.catalog;
            let pools =
                replaced.map(|pool| Some((pool, stand_in(&pool.node, supply, provider, catalog)?)));
            let Some(pools) = pools.collect::<Option<Vec<_>>>() else {
                continue;
            };
            let swap = Self { supply, pools };
            if !swap.pools.is_empty() && !swap.is_among(&all) {
                all.push(swap);
            }
        }
        all
    }

    pub fn is_among(&self, others: &[Self]) -> bool {
        others
            .iter()
            .any(|other| other.node_names() == self.node_names())
    }

    pub fn node_for(&self, pool: &Pool) -> Option<&NodeType> {
        self.pools
            .iter()
            .find(|(own, _)| own.name == pool.name)
            .map(|(_, node)| &**node)
    }

    pub fn node_names(&self) -> Vec<&str> {
        self.pools
            .iter()
            .map(|(_, node)| node.name.as_str())
            .collect()
    }

    /// For an hour of as much rented hardware as was bought.
    pub fn hourly_when_always_on(&self) -> Money {
        let rent = |(pool, node): &(&Pool, Arc<NodeType>)| {
            Some(unit_rate(node, self.supply)? * pool.node.billing_units() * f64::from(pool.count))
        };
        self.pools.iter().filter_map(rent).sum()
    }

    /// With ample nodes.
    pub fn applied_to(&self, spec: &DesignSpec) -> DesignSpec {
        let mut spec = spec.clone();
        for (pool, node) in &self.pools {
            spec = spec
                .with_rented(&pool.name, &node.name, self.supply)
                .with_count(&pool.name, ample(pool, node));
        }
        spec
    }

    /// The counts to search for one of the design's pools.
    pub fn counts(&self, pool: &Pool) -> RangeInclusive<u32> {
        self.node_for(pool)
            .map_or(pool.count..=pool.count, |node| 1..=ample(pool, node))
    }

    /// The pool of a rented design that replaces the largest bought one.
    pub fn main_pool(&self, design: &Design) -> PoolId {
        let largest = self.pools.iter().max_by_key(|(pool, _)| pool.gpus());
        largest
            .and_then(|(pool, _)| design.pool_named(&pool.name))
            .unwrap_or(0)
    }
}

fn stand_in(
    own: &Arc<NodeType>,
    supply: Supply,
    provider: Provider,
    catalog: &Catalog,
) -> Option<Arc<NodeType>> {
    if supply.hourly(own).is_some() {
        return Some(own.clone());
    }
    let offered = catalog
        .nodes_on_offer()
        .filter(|node| node.provider == provider);
    let similar = offered.filter(|node| can_replace(node, own));
    let priced = similar.filter_map(|node| Some((unit_rate(node, supply)?, node)));
    priced
        .min_by(|(a, _), (b, _)| a.total_cmp(b))
        .map(|(_, node)| node.clone())
}

/// An hour of one GPU or, on a node without any, of one CPU.
fn unit_rate(node: &NodeType, supply: Supply) -> Option<Money> {
    Some(supply.hourly(node)? / node.billing_units())
}

/// Room for twice the GPUs, since a cloud's node may have fewer CPUs or lose time to starting.
fn ample(pool: &Pool, node: &NodeType) -> u32 {
    (2 * pool.count * pool.node.gpus.max(1))
        .div_ceil(node.gpus.max(1))
        .min(Pool::MOST_NODES)
}
