//! Whether there is room, from the pools' counts alone. Most questions end here, without a search.

use super::{Cluster, Host, Portion, Shape};
use crate::study::PoolId;

impl Cluster<'_> {
    /// None where only a search can tell.
    #[inline]
    pub(super) fn room_by_counting(&self, shape: &Shape, host: Host) -> Option<bool> {
        let has_gpus = match shape {
            Shape::OneNode(ways) => {
                let mut has_gpus = false;
                for (pool, portion) in ways {
                    let Portion::Whole(count) = portion else {
                        return None;
                    };
                    has_gpus |= self.indexes[*pool].has_node_with(*count);
                }
                has_gpus
            }
            Shape::Gang {
                pools,
                gpus: 0,
                nodes,
            } => return self.has_hosts(pools, *nodes, host),
            Shape::Gang {
                pools,
                gpus,
                nodes: None,
            } => {
                let [pool] = pools[..] else { return None };
                let index = &self.indexes[pool];
                let size = self.pools[pool].node.gpus;
                let whole_nodes = u64::from(gpus.checked_div(size)?);
                let rest = gpus % size;
                index.count_with(size) >= whole_nodes
                    && (rest == 0 || index.count_with(rest) > whole_nodes)
            }
            Shape::Gang {
                pools,
                gpus,
                nodes: Some(nodes),
            } => {
                let count_with = |gpus| {
                    pools
                        .iter()
                        .map(|pool| self.indexes[*pool].count_with(gpus))
                        .sum::<u64>()
                };
                let each = gpus / nodes;
                let with_one_more = gpus % nodes;
                count_with(each) >= (*nodes).into() && count_with(each + 1) >= with_one_more.into()
            }
        };
        (!has_gpus || host == Host::default()).then_some(has_gpus)
    }

    /// For a job over several nodes that needs no GPU.
    fn has_hosts(&self, pools: &[PoolId], nodes: Option<u32>, host: Host) -> Option<bool> {
        let holding = |host: Host| {
            pools
                .iter()
                .map(|pool| self.indexes[*pool].count_holding(host))
                .sum::<u64>()
        };
        if let Some(nodes) = nodes.map(u64::from) {
            return Some(holding(host.part(1, nodes)) >= nodes);
        }
        let [pool] = pools[..] else { return None };
        let total = host.cpus.0;
        if total == 0 {
            return None;
        }
        let size = self.pools[pool].node.cpus?.0;
        let whole_nodes = total.checked_div(size)?;
        let rest = total % size;
        let has_whole_nodes = whole_nodes == 0 || holding(host.part(size, total)) >= whole_nodes;
        Some(has_whole_nodes && (rest == 0 || holding(host.part(rest, total)) > whole_nodes))
    }
}
