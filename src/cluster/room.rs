//! Whether there is room, from the pools' counts alone. Most questions end here, without a search.

use super::{Cluster, Host, Portion, Shape};
use crate::study::PoolId;

impl Cluster<'_> {
    /// None where only a search can tell.
    pub(super) fn room_by_counting(&self, shape: &Shape, host: Host) -> Option<bool> {
        let nodes_with = |pool: PoolId, free: u32| {
            self.indexes[pool].by_whole.iter().skip(free as usize).map(|(count, _)| u64::from(*count)).sum::<u64>()
        };
        let has_gpus = match shape {
            Shape::OneNode(ways) => {
                let mut each = ways.iter().map(|(pool, portion)| match portion {
                    Portion::Whole(count) => Some(nodes_with(*pool, *count) > 0),
                    _ => None,
                });
                each.try_fold(false, |any, has| Some(any || has?))?
            }
            Shape::Gang { pools, gpus, nodes: None } if pools.len() == 1 => {
                let (pool, node) = (pools[0], &self.pools[pools[0]].node);
                if *gpus == 0 {
                    let whole_nodes = host.cpus.0 / node.cpus?.0;
                    let is_settled = host.cpus.0 == whole_nodes * node.cpus?.0 && host.memory.0 == 0 && whole_nodes > 0;
                    let has_enough = self.totals(pool).with_all_cpus >= whole_nodes;
                    return (is_settled || !has_enough).then_some(has_enough);
                }
                let (whole_nodes, rest) = (u64::from(gpus.checked_div(node.gpus)?), gpus % node.gpus);
                nodes_with(pool, node.gpus) >= whole_nodes && (rest == 0 || nodes_with(pool, rest) > whole_nodes)
            }
            Shape::Gang { pools, gpus: 0, nodes: Some(nodes) } if pools.len() == 1 => {
                let (pool, totals, each) =
                    (&self.pools[pools[0]], self.totals(pools[0]), host.part(1, (*nodes).into()));
                let (on_a_node, nodes) = (pool.node.cpus?.0, u64::from(*nodes));
                let is_short = each.cpus.0 * nodes > on_a_node * u64::from(pool.count) - totals.allocated_cpus.0;
                let is_ample = totals.with_all_cpus >= nodes && each.cpus.0 <= on_a_node && each.memory.0 == 0;
                return (is_short || is_ample).then_some(is_ample);
            }
            Shape::Gang { .. } => return None,
        };
        (!has_gpus || host == Host::default()).then_some(has_gpus)
    }
}
