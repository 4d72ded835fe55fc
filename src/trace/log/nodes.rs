//! The nodes of a cluster, with alike ones together.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// Nodes that are alike.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct NodeGroup {
    pub count: u32,
    /// As the list spells it.
    pub gpu: Option<String>,
    /// In each node.
    pub gpus: u32,
    /// `gpus` counts MIG slices, so there are fewer real ones.
    pub counts_slices: bool,
    pub cpus: Option<u32>,
    pub memory_gib: Option<u32>,
}

/// The most GPUs first. Small differences in memory, which firmware takes, do not part a group.
pub(in crate::trace) fn group_nodes(nodes: impl Iterator<Item = NodeGroup>) -> Vec<NodeGroup> {
    let mut groups: IndexMap<_, NodeGroup> = IndexMap::new();
    for node in nodes {
        let rough_memory = node.memory_gib.map(|gib| gib.div_ceil(32));
        let key = (
            node.gpu.clone(),
            node.gpus,
            node.counts_slices,
            node.cpus,
            rough_memory,
        );
        let group = groups.entry(key).or_insert(NodeGroup {
            count: 0,
            ..node.clone()
        });
        group.count = group.count.saturating_add(node.count);
        group.memory_gib = group.memory_gib.min(node.memory_gib);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| std::cmp::Reverse(u64::from(group.count) * u64::from(group.gpus)));
    groups
}
