//! Pools, nodes, GPUs and slices: the one allocator that replicas and jobs both use.

mod claim;
mod footprint;
mod fragmentation;
mod free_hosts;
mod gang;
mod gpu;
mod index;
mod room;
mod search;
#[cfg(test)]
mod tests;

use std::ops::Range;

use smallvec::SmallVec;

pub(crate) use claim::{
    Claim, GpuId, Hold, Host, Need, NodeId, Placement, PoolShare, Portion, Shape,
};
pub(crate) use fragmentation::Fragmentation;
pub(crate) use free_hosts::FreeHosts;
pub(crate) use index::Totals;
pub(crate) use search::Placer;

use crate::study::{Pool, PoolId, Sharing};
use crate::units::{Gpus, Time};
use gpu::SharedGpu;
use index::PoolIndex;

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
    room: Room,
    claims: u32,
    shared_gpus: Range<usize>,
    /// Counts changes, so that scores can be cached.
    version: u64,
}

/// What a node has free.
#[derive(Clone, Copy, Debug, Default)]
struct Room {
    /// Whether it takes new work.
    open: bool,
    /// A bit for each GPU that is free and can be had whole, and the number of them.
    whole: u128,
    whole_count: u32,
    free: Gpus,
    stranded: Gpus,
    /// A bit for each MIG profile that one of its GPUs has a place for.
    profiles: u16,
    host: Host,
}

/// Says which nodes a search may use.
type Allowed<'a> = &'a dyn Fn(NodeId) -> bool;

/// How good a node is for a placement. Lower is better, and the fields count in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// The placement rule's own.
    score: u64,
    free: Gpus,
    node: NodeId,
}

/// The numbers of the bits that are set, lowest first.
fn bits(mut mask: u128) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(lowest)
    })
}

impl<'a> Cluster<'a> {
    /// Every node is open and empty, and every GPU has its pool's first layout.
    pub fn new(pools: &'a [Pool]) -> Self {
        let mut cluster = Self {
            pools,
            indexes: Vec::new(),
            nodes: Vec::new(),
            shared_gpus: Vec::new(),
        };
        for (id, pool) in pools.iter().enumerate() {
            let count = pool.count as usize;
            let gpus = pool.node.gpus;
            let nodes = cluster.nodes.len()..cluster.nodes.len() + count;
            cluster.indexes.push(PoolIndex::new(nodes.clone(), gpus));
            let whole = (1 << gpus) - 1;
            let room = Room {
                whole,
                host: Host::for_node(pool),
                ..Room::default()
            };
            for node in nodes {
                let first = cluster.shared_gpus.len();
                let shared = if matches!(pool.sharing, Sharing::None) {
                    0
                } else {
                    gpus as usize
                };
                cluster
                    .shared_gpus
                    .resize(first + shared, SharedGpu::default());
                cluster.nodes.push(Node {
                    pool: id,
                    room,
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
        self.nodes_of(pool)
            .flat_map(move |node| (0..gpus).map(move |index| GpuId { node, index }))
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
        self.nodes[node].room.open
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
        self.change(node..node + 1, 0, |room, _| room.open = open);
    }

    /// Whether nothing else holds what this placement holds. Closed nodes and locked GPUs do not
    /// matter to it.
    pub fn has_room(&self, placement: &[Claim]) -> bool {
        placement.iter().all(|claim| {
            let node = &self.nodes[claim.node];
            let mask = claim.hold.mask();
            let shared = self.gpus_on(node);
            if !node.room.host.holds(claim.host) {
                false
            } else if shared.is_empty() {
                node.room.whole & mask == mask
            } else {
                bits(mask).all(|gpu| shared[gpu].has_room(&self.pools[node.pool], claim.hold))
            }
        })
    }

    pub fn claim(&mut self, mut placement: &[Claim]) {
        debug_assert!(self.has_room(placement), "nothing is allocated twice");
        while let Some((claim, nodes)) = self.next_alike(&mut placement) {
            let pool = self.pool_of(claim.node);
            let share = self.share_of(claim);
            let count = nodes.len() as u32;
            let totals = self.change(nodes, 1, |room, shared| {
                room.whole &= !claim.hold.mask();
                room.host.cpus -= claim.host.cpus;
                room.host.memory -= claim.host.memory;
                if !shared.is_empty() {
                    for gpu in bits(claim.hold.mask()) {
                        shared[gpu].take(pool, claim.hold);
                    }
                }
            });
            totals.allocated += share * count;
            totals.allocated_cpus.0 += claim.host.cpus.0 * u64::from(count);
        }
    }

    pub fn release(&mut self, mut placement: &[Claim]) {
        while let Some((claim, nodes)) = self.next_alike(&mut placement) {
            let pool = self.pool_of(claim.node);
            let share = self.share_of(claim);
            let count = nodes.len() as u32;
            let totals = self.change(nodes, -1, |room, shared| {
                room.whole |= claim.hold.mask();
                room.host.cpus += claim.host.cpus;
                room.host.memory += claim.host.memory;
                if !shared.is_empty() {
                    for gpu in bits(claim.hold.mask()) {
                        shared[gpu].give_back(pool, claim.hold);
                    }
                }
            });
            totals.allocated -= share * count;
            totals.allocated_cpus.0 -= claim.host.cpus.0 * u64::from(count);
        }
    }

    /// Takes off a placement's first claims, as far as they ask the same of neighbouring nodes in
    /// the same state. A job over many nodes is then booked in a few steps.
    #[inline]
    fn next_alike<'p>(&self, placement: &mut &'p [Claim]) -> Option<(&'p Claim, Range<NodeId>)> {
        let (first, others) = placement.split_first()?;
        let node = &self.nodes[first.node];
        let mut count = 1;
        if !others.is_empty() && node.shared_gpus.is_empty() {
            let neighbours = &self.nodes[first.node + 1..self.indexes[node.pool].nodes.end];
            let state = |room: &Room| (room.open, room.whole, room.host);
            for (claim, other) in others.iter().zip(neighbours) {
                let asks_the_same =
                    claim.hold.mask() == first.hold.mask() && claim.host == first.host;
                if claim.node != first.node + count
                    || !asks_the_same
                    || state(&other.room) != state(&node.room)
                {
                    break;
                }
                count += 1;
            }
        }
        *placement = &placement[count..];
        Some((first, first.node..first.node + count))
    }

    /// What a placement holds in each of its pools.
    pub fn by_pool(&self, mut placement: &[Claim]) -> SmallVec<[PoolShare; 1]> {
        let mut shares = SmallVec::new();
        while let Some(first) = placement.first() {
            let mut share = PoolShare {
                pool: self.pool_id(first.node),
                ..PoolShare::default()
            };
            let nodes = self.nodes_of(share.pool);
            let (own, rest) =
                placement.split_at(placement.partition_point(|claim| claim.node < nodes.end));
            for alike in own.chunk_by(|a, b| a.hold == b.hold && a.host.cpus == b.host.cpus) {
                share.gpus += self.share_of(&alike[0]) * alike.len() as u32;
                share.cpus.0 += alike[0].host.cpus.0 * alike.len() as u64;
            }
            shares.push(share);
            placement = rest;
        }
        shares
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
        self.change(gpu.node..gpu.node + 1, 0, |_, shared| {
            shared[gpu.index as usize].locked = true
        });
    }

    pub fn set_layout(&mut self, gpu: GpuId, layout: u32) {
        debug_assert!(
            self.used(gpu) == Gpus::ZERO || self.layout(gpu) == layout,
            "only an idle GPU is recut"
        );
        self.change(gpu.node..gpu.node + 1, 0, |_, shared| {
            let gpu = &mut shared[gpu.index as usize];
            gpu.layout = layout;
            gpu.locked = false;
        });
    }

    fn gpus_on(&self, node: &Node) -> &[SharedGpu] {
        &self.shared_gpus[node.shared_gpus.clone()]
    }

    fn shared_gpu(&self, gpu: GpuId) -> &SharedGpu {
        &self.gpus_on(&self.nodes[gpu.node])[gpu.index as usize]
    }

    /// The only way that nodes change, so that the index always agrees with them. Several must be
    /// alike, and have no shared GPUs. Each gains so many `claims`.
    #[inline]
    fn change(
        &mut self,
        ids: Range<NodeId>,
        claims: i32,
        change: impl FnOnce(&mut Room, &mut [SharedGpu]),
    ) -> &mut Totals {
        let first = &self.nodes[ids.start];
        let pool = &self.pools[first.pool];
        let index = &mut self.indexes[first.pool];
        let shared = &mut self.shared_gpus[first.shared_gpus.clone()];
        let mut room = first.room;
        change(&mut room, shared);
        if shared.is_empty() {
            room.whole_count = room.whole.count_ones();
            room.free = Gpus::whole(room.whole_count);
        } else {
            room.whole = shared.iter().rev().fold(0, |mask, gpu| {
                mask << 1 | u128::from(gpu.is_whole_and_free(pool))
            });
            room.whole_count = room.whole.count_ones();
            room.free = shared.iter().map(|gpu| gpu.free(pool)).sum();
            room.stranded = shared.iter().map(|gpu| gpu.stranded(pool)).sum();
            room.profiles = shared.iter().fold(0, |all, gpu| all | gpu.profiles(pool));
        }
        index.update(ids.clone(), &first.room, &room);
        for node in &mut self.nodes[ids] {
            node.room = room;
            node.claims = node.claims.wrapping_add_signed(claims);
            node.version += 1;
        }
        &mut index.totals
    }
}
