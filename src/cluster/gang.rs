//! Placing a job that spans nodes: all of it at once, or none.

use super::{Allowed, Claim, Cluster, Hold, Host, NodeId, Placement, Portion, Rank};
use crate::study::{PlacementRule, PoolId};

/// A search for the nodes of one job.
struct Gang<'a> {
    cluster: &'a Cluster<'a>,
    pools: &'a [PoolId],
    rule: PlacementRule,
    allowed: Allowed<'a>,
    /// Sorted by node.
    taken: Placement,
}

impl Cluster<'_> {
    pub(super) fn find_gang(
        &self,
        pools: &[PoolId],
        gpus: u32,
        nodes: Option<u32>,
        host: Host,
        rule: PlacementRule,
        allowed: Allowed,
    ) -> Option<Placement> {
        if pools
            .iter()
            .map(|pool| self.totals(*pool).whole_free)
            .sum::<u64>()
            < gpus.into()
        {
            return None;
        }
        let mut gang = Gang {
            cluster: self,
            pools,
            rule,
            allowed,
            taken: Placement::new(),
        };
        match nodes {
            Some(nodes) => gang.split_evenly(gpus, nodes, host),
            None => gang.fill_whole_nodes(gpus, host),
        }?;
        Some(gang.taken)
    }
}

impl Gang<'_> {
    fn split_evenly(&mut self, gpus: u32, nodes: u32, host: Host) -> Option<()> {
        let each = gpus / nodes;
        let with_one_more = gpus % nodes;
        let host = host.part(1, nodes.into());
        self.take_best(with_one_more as usize, each + 1, host)?;
        self.take_best((nodes - with_one_more) as usize, each, host)
    }

    /// A job is measured in GPUs or, if it has none, in CPUs. The rest of the host follows in
    /// proportion.
    fn fill_whole_nodes(&mut self, gpus: u32, host: Host) -> Option<()> {
        let cluster = self.cluster;
        let total = if gpus > 0 { gpus.into() } else { host.cpus.0 };
        let mut left = total;
        for &pool in self.pools {
            let spec = &cluster.pools[pool];
            let index = &cluster.indexes[pool];
            let size = if gpus > 0 {
                spec.node.gpus.into()
            } else {
                Host::for_node(spec).cpus.0
            };
            let size = size.max(1);
            let host = host.part(size.min(total), total);
            let usable =
                |node: &NodeId| cluster.nodes[*node].room.host.holds(host) && (self.allowed)(*node);
            let wanted = (left / size) as usize;
            let before = self.taken.len();
            self.taken.reserve(wanted.min(index.nodes.len()));
            if gpus > 0 {
                let nodes = index.with_whole(spec.node.gpus).filter(usable).take(wanted);
                self.taken.extend(nodes.map(|node| Claim {
                    node,
                    hold: Hold::Whole(cluster.nodes[node].room.whole),
                    host,
                }));
            } else {
                let nodes = index
                    .nodes
                    .clone()
                    .filter(|node| cluster.is_open(*node))
                    .filter(usable)
                    .take(wanted);
                self.taken.extend(nodes.map(|node| Claim {
                    node,
                    hold: Hold::Whole(0),
                    host,
                }));
            }
            left -= size * (self.taken.len() - before) as u64;
        }
        if left == 0 {
            return (!self.taken.is_empty()).then_some(());
        }
        self.take_best(
            1,
            if gpus > 0 { left as u32 } else { 0 },
            host.part(left, total),
        )
    }

    /// Takes `gpus` and `host` on each of the `count` best nodes that are not yet taken.
    fn take_best(&mut self, count: usize, gpus: u32, host: Host) -> Option<()> {
        let cluster = self.cluster;
        let usable = |node: &NodeId| {
            cluster.nodes[*node].room.host.holds(host)
                && (self.allowed)(*node)
                && self
                    .taken
                    .binary_search_by_key(node, |claim| claim.node)
                    .is_err()
        };
        if count == 0 {
            return Some(());
        }
        let mut offers: Vec<(Rank, Hold)> = Vec::with_capacity(count.min(cluster.node_count()));
        for index in self.pools.iter().map(|pool| &cluster.indexes[*pool]) {
            for free in index.free_counts(gpus) {
                let nodes = index.with_whole(free).filter(usable).take(count);
                offers.extend(
                    nodes.filter_map(|node| cluster.offer(node, Portion::Whole(gpus), self.rule)),
                );
            }
        }
        offers.sort_unstable_by_key(|(rank, _)| *rank);
        let best = offers.get(..count)?;
        self.taken.extend(best.iter().map(|&(rank, hold)| Claim {
            node: rank.node,
            hold,
            host,
        }));
        if !self.taken.is_sorted_by_key(|claim| claim.node) {
            self.taken.sort_by_key(|claim| claim.node);
        }
        Some(())
    }
}
