//! A pool's open nodes by what they have free, so that placement does not scan them all.

use std::ops::Range;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::{Host, NodeId, Room};
use crate::units::{Cpus, Gpus};

#[derive(Clone, Debug)]
pub(super) struct PoolIndex {
    pub nodes: Range<NodeId>,
    pub totals: Totals,
    /// By the number of whole GPUs free: how many nodes, and which.
    by_whole: Vec<(u32, FixedBitSet)>,
    /// A bit for each of those numbers that some node has.
    occupied: u128,
    /// Nodes with room on a GPU that cannot be had whole.
    partial: FixedBitSet,
    /// How many nodes have just these CPUs and this memory free.
    by_host: FxHashMap<Host, u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Totals {
    pub allocated: Gpus,
    pub allocated_cpus: Cpus,
    /// This and the rest count open nodes only.
    pub free: Gpus,
    pub stranded: Gpus,
    pub whole_free: u64,
}

impl PoolIndex {
    /// All nodes are closed at first.
    pub fn new(nodes: Range<NodeId>, gpus: u32) -> Self {
        let partial = FixedBitSet::with_capacity(nodes.len());
        let by_whole = vec![(0, partial.clone()); gpus as usize + 1];
        Self {
            nodes,
            totals: Totals::default(),
            by_whole,
            occupied: 0,
            partial,
            by_host: FxHashMap::default(),
        }
    }

    #[inline]
    pub fn update(&mut self, nodes: Range<NodeId>, before: &Room, after: &Room) {
        let places = nodes.start - self.nodes.start..nodes.end - self.nodes.start;
        let count = nodes.len() as u32;
        if before.open {
            self.mark(places.clone(), before, false);
            self.totals.free -= before.free * count;
            self.totals.stranded -= before.stranded * count;
            self.totals.whole_free -= u64::from(before.whole_count * count);
        }
        if after.open {
            self.mark(places, after, true);
            self.totals.free += after.free * count;
            self.totals.stranded += after.stranded * count;
            self.totals.whole_free += u64::from(after.whole_count * count);
        }
        if (before.open, before.host) != (after.open, after.host) {
            self.move_hosts(count, before, after);
        }
    }

    #[inline(always)]
    fn mark(&mut self, places: Range<usize>, room: &Room, is_in: bool) {
        let (count, nodes) = &mut self.by_whole[room.whole_count as usize];
        if is_in {
            *count += places.len() as u32;
            self.occupied |= 1 << room.whole_count;
        } else {
            *count -= places.len() as u32;
            if *count == 0 {
                self.occupied &= !(1 << room.whole_count);
            }
        }
        if places.len() > 1 {
            nodes.set_range(places, is_in);
            return;
        }
        nodes.set(places.start, is_in);
        if room.free > Gpus::whole(room.whole_count) {
            self.partial.set(places.start, is_in);
        }
    }

    fn move_hosts(&mut self, count: u32, before: &Room, after: &Room) {
        if before.open
            && let Some(left) = self.by_host.get_mut(&before.host)
        {
            *left -= count;
            if *left == 0 {
                self.by_host.remove(&before.host);
            }
        }
        if after.open {
            *self.by_host.entry(after.host).or_default() += count;
        }
    }

    /// The numbers of whole GPUs, from `least` up, that some node has free.
    pub fn free_counts(&self, least: u32) -> impl Iterator<Item = u32> + use<> {
        let mut counts = self.occupied & u128::MAX.checked_shl(least).unwrap_or(0);
        std::iter::from_fn(move || {
            let lowest = (counts != 0).then(|| counts.trailing_zeros())?;
            counts &= counts - 1;
            Some(lowest)
        })
    }

    pub fn has_node_with(&self, gpus: u32) -> bool {
        self.free_counts(gpus).next().is_some()
    }

    /// How many nodes have at least this many whole GPUs free.
    pub fn count_with(&self, gpus: u32) -> u64 {
        self.free_counts(gpus)
            .map(|free| u64::from(self.by_whole[free as usize].0))
            .sum()
    }

    pub fn count_holding(&self, host: Host) -> u64 {
        self.by_host
            .iter()
            .filter(|(free, _)| free.holds(host))
            .map(|(_, count)| u64::from(*count))
            .sum()
    }

    /// The nodes with exactly this many whole GPUs free, lowest first.
    pub fn with_whole(&self, free: u32) -> impl Iterator<Item = NodeId> {
        let (count, nodes) = &self.by_whole[free as usize];
        self.members(nodes).take(*count as usize)
    }

    pub fn with_partial(&self) -> impl Iterator<Item = NodeId> {
        self.members(&self.partial)
    }

    /// Forwards only: the set's own iterator keeps state for running backwards too, and this is a
    /// hot path.
    fn members<'s>(&self, set: &'s FixedBitSet) -> impl Iterator<Item = NodeId> + use<'s> {
        let mut words = set.as_slice().iter();
        let mut word = 0;
        // The node of the word's lowest bit. It starts a word early, as the loop begins by moving
        // on.
        let mut first = self.nodes.start.wrapping_sub(usize::BITS as usize);
        std::iter::from_fn(move || {
            while word == 0 {
                word = *words.next()?;
                first = first.wrapping_add(usize::BITS as usize);
            }
            let lowest = usize::trailing_zeros(word) as usize;
            word &= word - 1;
            Some(first + lowest)
        })
    }
}
