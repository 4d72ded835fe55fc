//! The least that a need takes in whole GPUs, which rules much out without a search.

use smallvec::SmallVec;

use super::{Claim, Cluster, Host, Need, NodeId, Portion, Shape};
use crate::study::{PlacementRule, PoolId};

/// Wherever it goes, it takes at least so many `gpus` on each of at least so many `nodes`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Footprint {
    pub gpus: u32,
    pub nodes: u64,
}

impl Cluster<'_> {
    /// All zero for a need that may do without a whole GPU.
    pub fn footprint(&self, need: &Need) -> Footprint {
        let (gpus, nodes) = match &need.shape {
            Shape::OneNode(ways) => {
                let whole = |(_, portion): &(PoolId, Portion)| match portion {
                    Portion::Whole(count) => *count,
                    _ => 0,
                };
                (ways.iter().map(whole).min().unwrap_or(0), 1)
            }
            Shape::Gang {
                gpus,
                nodes: Some(nodes),
                ..
            } => (gpus / nodes, *nodes),
            Shape::Gang { pools, gpus, .. } => {
                let sizes = pools.iter().map(|pool| self.pools[*pool].node.gpus);
                let smallest = sizes.clone().min().unwrap_or(0);
                let largest = sizes.max().unwrap_or(0).max(1);
                (smallest.min(*gpus), (gpus / largest).max(1))
            }
        };
        let nodes = if gpus > 0 { nodes.into() } else { 0 };
        Footprint { gpus, nodes }
    }

    pub fn whole_gpus_free(&self, node: NodeId) -> u32 {
        self.nodes[node].room.whole_count
    }

    /// The open nodes of a need's pools that have at least so many whole GPUs free.
    pub fn count_nodes_with(&self, need: &Need, gpus: u32) -> u64 {
        let pools = pools_of(need).into_iter();
        pools.map(|pool| self.indexes[pool].count_with(gpus)).sum()
    }

    /// For each of the same nodes, a claim on just those GPUs.
    pub fn claims_on_nodes_with(&self, need: &Need, gpus: u32) -> impl Iterator<Item = Claim> {
        let nodes = pools_of(need).into_iter().flat_map(move |pool| {
            let index = &self.indexes[pool];
            index
                .free_counts(gpus)
                .flat_map(|free| index.with_whole(free))
        });
        nodes.filter_map(move |node| {
            let (_, hold) = self.offer(node, Portion::Whole(gpus), PlacementRule::FirstFit)?;
            let host = Host::default();
            Some(Claim { node, hold, host })
        })
    }
}

fn pools_of(need: &Need) -> SmallVec<[PoolId; 4]> {
    let mut pools: SmallVec<[PoolId; 4]> = need.ways().map(|(pool, _)| pool).collect();
    pools.dedup();
    pools
}
