//! What a cluster's own exports say of it: nodes, partitions, limits and outages.

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use crate::table::Moment;
use crate::units::Time;

#[derive(Clone, Debug, Default)]
pub(crate) struct Site {
    /// By name. A host with several types of GPU has an entry for each.
    pub hosts: IndexMap<String, Vec<NodeGroup>>,
    /// The partitions of each host.
    pub memberships: IndexMap<String, IndexSet<String>>,
    /// Hosts that were down or drained when they were listed.
    pub out_of_service: IndexSet<String>,
    pub partitions: IndexMap<String, Limits>,
    /// The QOS whose limits a partition takes.
    pub partition_qos: IndexMap<String, String>,
    pub qos: IndexMap<String, Limits>,
    pub accounts: IndexMap<String, Limits>,
    pub users: IndexMap<String, Limits>,
    /// Kueue's cluster queues.
    pub queues: IndexMap<String, Queue>,
    /// The cluster queues behind each of Kueue's local queues, and behind each namespace.
    pub queue_aliases: IndexMap<String, IndexSet<String>>,
    pub outages: Vec<Outage>,
    /// For each partition, its GPUs from each date on.
    pub history: IndexMap<String, Vec<(Moment, u32)>>,
    /// The names of settings that bear on scheduling, and that a study cannot express.
    pub unread: IndexSet<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Limits {
    /// For all of its jobs together.
    pub gpus: Option<u32>,
    pub gpus_per_user: Option<u32>,
    pub jobs_per_user: Option<u32>,
    pub max_time: Option<Time>,
    pub priority: Option<i32>,
    /// Its fair share.
    pub weight: Option<u32>,
}

impl Limits {
    /// With `other`'s where it has none.
    pub fn or(self, other: Self) -> Self {
        Self {
            gpus: self.gpus.or(other.gpus),
            gpus_per_user: self.gpus_per_user.or(other.gpus_per_user),
            jobs_per_user: self.jobs_per_user.or(other.jobs_per_user),
            max_time: self.max_time.or(other.max_time),
            priority: self.priority.or(other.priority),
            weight: self.weight.or(other.weight),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Queue {
    pub quota: f64,
    /// None means all that its cohort leaves idle.
    pub borrow: Option<f64>,
    pub cohort: Option<String>,
    pub reclaims: bool,
    /// No workload passes an earlier one.
    pub is_strict: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Outage {
    pub hosts: Vec<String>,
    pub from: Moment,
    /// None while it lasts.
    pub to: Option<Moment>,
}

/// Nodes that are alike.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
    /// How many pods share each GPU, where they do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shares: Option<u32>,
}

impl NodeGroup {
    /// Equal for alike nodes. Small differences in memory, which firmware takes, do not count.
    pub fn kind(&self) -> Self {
        Self {
            count: 0,
            memory_gib: self.memory_gib.map(|gib| gib.div_ceil(32)),
            ..self.clone()
        }
    }
}

impl Site {
    pub fn node_groups(&self) -> Vec<NodeGroup> {
        group_nodes(self.hosts.values().flatten())
    }

    /// A table's header may spell a partition in another letter case than the log does.
    pub fn history_of(&self, partition: &str) -> Option<&[(Moment, u32)]> {
        let in_any_case = || {
            let mut all = self.history.iter();
            let (_, days) = all.find(|(name, _)| name.eq_ignore_ascii_case(partition))?;
            Some(days)
        };
        let days = self.history.get(partition).or_else(in_any_case)?;
        Some(days)
    }

    pub fn shares_gpus(&self) -> bool {
        self.hosts
            .values()
            .flatten()
            .any(|node| node.shares.is_some())
    }

    pub(super) fn join(&mut self, host: &str, partition: &str) {
        let partitions = self.memberships.entry(host.to_owned()).or_default();
        partitions.insert(partition.to_owned());
    }

    pub(super) fn limit_partition(&mut self, partition: &str, limits: Limits) {
        let known = self.partitions.entry(partition.to_owned()).or_default();
        *known = limits.or(*known);
    }
}

/// The most GPUs first.
pub(crate) fn group_nodes<'a>(nodes: impl Iterator<Item = &'a NodeGroup>) -> Vec<NodeGroup> {
    let mut groups: IndexMap<_, NodeGroup> = IndexMap::new();
    for node in nodes {
        let group = groups.entry(node.kind()).or_insert(NodeGroup {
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
