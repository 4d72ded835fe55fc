//! One GPU of a pool that shares them: what is on it, and what more would fit.

use super::{Hold, Portion};
use crate::study::{Layout, Pool};
use crate::units::{Bytes, Gpus};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct SharedGpu {
    pub used: Gpus,
    pub load: Gpus,
    memory: Bytes,
    /// A bit for each MIG memory slice in use.
    pub slices: u8,
    pub layout: u32,
    /// Draining or being reconfigured: it takes no new work.
    pub locked: bool,
}

impl SharedGpu {
    fn fixed_layout<'a>(&self, pool: &'a Pool) -> Option<&'a Layout> {
        pool.mig()
            .and_then(|(_, plan)| plan.layouts.get(self.layout as usize))
    }

    pub fn is_whole_and_free(&self, pool: &Pool) -> bool {
        !self.locked && self.used == Gpus::ZERO && self.fixed_layout(pool).is_none_or(Vec::is_empty)
    }

    /// The share that new work could get.
    pub fn free(&self, pool: &Pool) -> Gpus {
        if self.locked {
            return Gpus::ZERO;
        }
        match (pool.mig(), self.fixed_layout(pool)) {
            (Some((mig, _)), None) => mig.usable(self.slices),
            (Some((mig, _)), Some(layout)) if !layout.is_empty() => layout
                .iter()
                .filter(|(profile, start)| {
                    mig.profiles[*profile as usize].mask(*start) & self.slices == 0
                })
                .map(|(profile, _)| mig.share(*profile))
                .sum(),
            _ => Gpus::ONE - self.used,
        }
    }

    /// A bit for each MIG profile that has a free place on it.
    pub fn profiles(&self, pool: &Pool) -> u16 {
        let Some((mig, _)) = pool.mig().filter(|_| !self.locked) else {
            return 0;
        };
        let Some(layout) = self.fixed_layout(pool) else {
            return mig.profiles_that_fit(self.slices);
        };
        let free = layout
            .iter()
            .filter(|(profile, start)| mig.get(*profile).mask(*start) & self.slices == 0);
        free.fold(0, |all, (profile, _)| all | 1 << profile)
    }

    /// Compute that is unallocated, yet out of reach of every possible slice.
    pub fn stranded(&self, pool: &Pool) -> Gpus {
        if self.locked {
            Gpus::ZERO
        } else {
            (Gpus::ONE - self.used).saturating_sub(self.free(pool))
        }
    }

    /// Where `portion` would go on this GPU, which is the node's number `gpu`.
    pub fn offer(&self, gpu: u8, pool: &Pool, portion: Portion) -> Option<Hold> {
        if self.used == Gpus::ONE && matches!(portion, Portion::Slice(_)) {
            return None;
        }
        let hold = match portion {
            Portion::Whole(_) => return None,
            Portion::Shared {
                share,
                memory,
                load,
            } => Hold::Shared {
                gpu,
                share,
                memory,
                load,
            },
            Portion::Slice(profile) => {
                let (mig, _) = pool.mig()?;
                let is_free =
                    |start: u8| mig.profiles[profile as usize].mask(start) & self.slices == 0;
                let start = match self.fixed_layout(pool) {
                    None => mig.best_start(self.slices, profile)?,
                    Some(layout) => {
                        layout
                            .iter()
                            .find(|(cut, start)| *cut == profile && is_free(*start))?
                            .1
                    }
                };
                Hold::Slice {
                    gpu,
                    profile,
                    start,
                }
            }
        };
        (!self.locked && self.has_room(pool, hold)).then_some(hold)
    }

    pub fn has_room(&self, pool: &Pool, hold: Hold) -> bool {
        let (share, memory, slices) = footprint(pool, hold);
        self.used + share <= Gpus::ONE
            && self.memory + memory <= pool.gpu_memory()
            && self.slices & slices == 0
    }

    pub fn take(&mut self, pool: &Pool, hold: Hold) {
        let (share, memory, slices) = footprint(pool, hold);
        self.used += share;
        self.load += hold.portion().load();
        self.memory += memory;
        self.slices |= slices;
    }

    pub fn give_back(&mut self, pool: &Pool, hold: Hold) {
        let (share, memory, slices) = footprint(pool, hold);
        self.used -= share;
        self.load -= hold.portion().load();
        self.memory -= memory;
        self.slices &= !slices;
    }
}

/// The share, memory and MIG memory slices that a hold takes on each GPU that it touches.
fn footprint(pool: &Pool, hold: Hold) -> (Gpus, Bytes, u8) {
    match (hold, pool.mig()) {
        (Hold::Shared { share, memory, .. }, _) => (share, memory, 0),
        (Hold::Slice { profile, start, .. }, Some((mig, _))) => (
            mig.share(profile),
            Bytes::ZERO,
            mig.profiles[profile as usize].mask(start),
        ),
        _ => (Gpus::ONE, Bytes::ZERO, u8::MAX),
    }
}
