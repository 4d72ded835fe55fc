//! Pools, nodes, GPUs and slices: the one allocator that replicas and jobs both use.

mod claim;
mod fragmentation;
mod gang;
mod gpu;
mod room;
mod search;

use std::ops::Range;

use fixedbitset::FixedBitSet;

pub(crate) use claim::{Claim, GpuId, Hold, Host, Need, NodeId, Placement, Portion, Shape};
pub(crate) use fragmentation::Fragmentation;
pub(crate) use search::Placer;

use crate::study::{Pool, PoolId, Sharing};
use crate::units::{Cpus, Gpus, Time};
use gpu::SharedGpu;

#[derive(Clone, Debug)]
pub(crate) struct Cluster<'a> {
    pools: &'a [Pool],
    indexes: Vec<PoolIndex>,
    nodes: Vec<Node>,
    /// The GPUs of the pools that share them; for the others a node's `whole` says it all.
    shared_gpus: Vec<SharedGpu>,
}

#[derive(Clone, Debug)]
struct Node {
    pool: PoolId,
    /// Whether it takes new work.
    open: bool,
    /// A bit for each GPU that is free and can be had whole.
    whole: u64,
    free: Gpus,
    stranded: Gpus,
    host: Host,
    has_all_cpus: bool,
    claims: u32,
    shared_gpus: Range<usize>,
    /// Counts changes, so that scores can be cached.
    version: u64,
}

/// A pool's open nodes by what they have free, so that placement does not scan them all.
#[derive(Clone, Debug)]
struct PoolIndex {
    nodes: Range<NodeId>,
    /// By the number of whole GPUs free: how many nodes, and which.
    by_whole: Vec<(u32, FixedBitSet)>,
    /// Nodes with room on a GPU that cannot be had whole.
    partial: FixedBitSet,
    totals: Totals,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Totals {
    pub allocated: Gpus,
    pub allocated_cpus: Cpus,
    /// This and the rest count open nodes only.
    pub free: Gpus,
    pub stranded: Gpus,
    pub whole_free: u64,
    /// Nodes on which no CPU is allocated.
    pub with_all_cpus: u64,
}

/// The numbers of the bits that are set, lowest first.
fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(lowest)
    })
}

impl<'a> Cluster<'a> {
    /// Every node is open and empty, and every GPU has its pool's first layout.
    pub fn new(pools: &'a [Pool]) -> Self {
        let mut cluster = Self { pools, indexes: Vec::new(), nodes: Vec::new(), shared_gpus: Vec::new() };
        for (id, pool) in pools.iter().enumerate() {
            let (count, gpus) = (pool.count as usize, pool.node.gpus);
            let nodes = cluster.nodes.len()..cluster.nodes.len() + count;
            let empty = FixedBitSet::with_capacity(count);
            let by_whole = vec![(0, empty.clone()); gpus as usize + 1];
            cluster.indexes.push(PoolIndex {
                nodes: nodes.clone(),
                by_whole,
                partial: empty,
                totals: Totals::default(),
            });
            for node in nodes {
                let first = cluster.shared_gpus.len();
                let shared = if matches!(pool.sharing, Sharing::None) { 0 } else { gpus as usize };
                cluster.shared_gpus.resize(first + shared, SharedGpu::default());
                cluster.nodes.push(Node {
                    pool: id,
                    open: false,
                    whole: u64::MAX.checked_shr(64 - gpus).unwrap_or(0),
                    free: Gpus::ZERO,
                    stranded: Gpus::ZERO,
                    host: Host::of_node(pool),
                    has_all_cpus: true,
                    claims: 0,
                    shared_gpus: first..first + shared,
                    version: 0,
                });
                cluster.set_open(node, true);
            }
        }
        cluster
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub fn nodes_of(&self, pool: PoolId) -> Range<NodeId> {
        self.indexes[pool].nodes.clone()
    }

    pub fn gpus_of(&self, pool: PoolId) -> impl Iterator<Item = GpuId> + use<> {
        let gpus = self.pools[pool].node.gpus as u8;
        self.nodes_of(pool).flat_map(move |node| (0..gpus).map(move |index| GpuId { node, index }))
    }

    pub fn pool_id(&self, node: NodeId) -> PoolId {
        self.nodes[node].pool
    }

    pub fn pool_of(&self, node: NodeId) -> &'a Pool {
        &self.pools[self.pool_id(node)]
    }

    pub fn totals(&self, pool: PoolId) -> Totals {
        self.indexes[pool].totals
    }

    pub fn is_open(&self, node: NodeId) -> bool {
        self.nodes[node].open
    }

    pub fn is_idle(&self, node: NodeId) -> bool {
        self.nodes[node].claims == 0
    }

    pub fn share_of(&self, claim: &Claim) -> Gpus {
        claim.hold.portion().share(self.pool_of(claim.node))
    }

    /// How long a placement waits for its slice, where slices are cut on demand.
    pub fn time_to_cut(&self, placement: &[Claim]) -> Time {
        match (placement[0].hold, self.pool_of(placement[0].node).mig()) {
            (Hold::Slice { .. }, Some((_, plan))) if plan.cuts_on_demand() => plan.reconfigure,
            _ => Time::ZERO,
        }
    }

    pub fn set_open(&mut self, node: NodeId, open: bool) {
        self.change(node, |node, _| node.open = open);
    }

    /// Whether nothing else holds what this placement holds. Closed nodes and locked GPUs do not matter to it.
    pub fn has_room(&self, placement: &[Claim]) -> bool {
        placement.iter().all(|claim| {
            let (node, mask) = (&self.nodes[claim.node], claim.hold.mask());
            let shared = self.gpus_on(node);
            node.host.holds(claim.host)
                && if shared.is_empty() {
                    node.whole & mask == mask
                } else {
                    bits(mask).all(|gpu| shared[gpu].has_room(&self.pools[node.pool], claim.hold))
                }
        })
    }

    pub fn claim(&mut self, placement: &[Claim]) {
        debug_assert!(self.has_room(placement), "nothing is allocated twice");
        for claim in placement {
            let (pool, share) = (self.pool_of(claim.node), self.share_of(claim));
            let totals = self.change(claim.node, |node, shared| {
                node.whole &= !claim.hold.mask();
                node.host.cpus -= claim.host.cpus;
                node.host.memory -= claim.host.memory;
                node.claims += 1;
                if !shared.is_empty() {
                    bits(claim.hold.mask()).for_each(|gpu| shared[gpu].take(pool, claim.hold));
                }
            });
            totals.allocated += share;
            totals.allocated_cpus += claim.host.cpus;
        }
    }

    pub fn release(&mut self, placement: &[Claim]) {
        for claim in placement {
            let (pool, share) = (self.pool_of(claim.node), self.share_of(claim));
            let totals = self.change(claim.node, |node, shared| {
                node.whole |= claim.hold.mask();
                node.host.cpus += claim.host.cpus;
                node.host.memory += claim.host.memory;
                node.claims -= 1;
                if !shared.is_empty() {
                    bits(claim.hold.mask()).for_each(|gpu| shared[gpu].give_back(pool, claim.hold));
                }
            });
            totals.allocated -= share;
            totals.allocated_cpus -= claim.host.cpus;
        }
    }

    /// The share in use on a GPU of a MIG pool.
    pub fn used(&self, gpu: GpuId) -> Gpus {
        self.shared_gpu(gpu).used
    }

    pub fn layout(&self, gpu: GpuId) -> u32 {
        self.shared_gpu(gpu).layout
    }

    /// Stops new work from landing on a GPU of a MIG pool, until it is given a layout.
    pub fn lock(&mut self, gpu: GpuId) {
        self.change(gpu.node, |_, shared| shared[gpu.index as usize].locked = true);
    }

    pub fn set_layout(&mut self, gpu: GpuId, layout: u32) {
        debug_assert!(self.used(gpu) == Gpus::ZERO || self.layout(gpu) == layout, "only an idle GPU is recut");
        self.change(gpu.node, |_, shared| {
            let gpu = &mut shared[gpu.index as usize];
            (gpu.layout, gpu.locked) = (layout, false);
        });
    }

    fn gpus_on(&self, node: &Node) -> &[SharedGpu] {
        &self.shared_gpus[node.shared_gpus.clone()]
    }

    fn shared_gpu(&self, gpu: GpuId) -> &SharedGpu {
        &self.gpus_on(&self.nodes[gpu.node])[gpu.index as usize]
    }

    /// The only way that a node changes, so that the index always agrees with it.
    fn change(&mut self, id: NodeId, change: impl FnOnce(&mut Node, &mut [SharedGpu])) -> &mut Totals {
        let node = &mut self.nodes[id];
        let (pool, index) = (&self.pools[node.pool], &mut self.indexes[node.pool]);
        let shared = &mut self.shared_gpus[node.shared_gpus.clone()];
        index.remove(id, node);
        change(node, shared);
        node.version += 1;
        node.has_all_cpus = node.host.cpus == Host::of_node(pool).cpus;
        if shared.is_empty() {
            node.free = Gpus::whole(node.whole.count_ones());
        } else {
            node.whole = shared.iter().rev().fold(0, |mask, gpu| mask << 1 | u64::from(gpu.is_whole_and_free(pool)));
            node.free = shared.iter().map(|gpu| gpu.free(pool)).sum();
            node.stranded = shared.iter().map(|gpu| gpu.stranded(pool)).sum();
        }
        index.insert(id, node);
        &mut index.totals
    }
}

impl PoolIndex {
    fn insert(&mut self, id: NodeId, node: &Node) {
        if node.open {
            let (position, whole) = (id - self.nodes.start, node.whole.count_ones());
            self.by_whole[whole as usize].0 += 1;
            self.by_whole[whole as usize].1.insert(position);
            if node.free > Gpus::whole(whole) {
                self.partial.insert(position);
            }
            self.totals.free += node.free;
            self.totals.stranded += node.stranded;
            self.totals.whole_free += u64::from(whole);
            self.totals.with_all_cpus += u64::from(node.has_all_cpus);
        }
    }

    fn remove(&mut self, id: NodeId, node: &Node) {
        if node.open {
            let (position, whole) = (id - self.nodes.start, node.whole.count_ones());
            self.by_whole[whole as usize].0 -= 1;
            self.by_whole[whole as usize].1.remove(position);
            if node.free > Gpus::whole(whole) {
                self.partial.remove(position);
            }
            self.totals.free -= node.free;
            self.totals.stranded -= node.stranded;
            self.totals.whole_free -= u64::from(whole);
            self.totals.with_all_cpus -= u64::from(node.has_all_cpus);
        }
    }

    /// The open nodes with exactly this many whole GPUs free, lowest first.
    fn with_whole(&self, free: usize) -> impl Iterator<Item = NodeId> {
        let (count, nodes) = &self.by_whole[free];
        nodes.ones().take(*count as usize).map(|position| self.nodes.start + position)
    }

    fn with_partial(&self) -> impl Iterator<Item = NodeId> {
        self.partial.ones().map(|position| self.nodes.start + position)
    }
}
