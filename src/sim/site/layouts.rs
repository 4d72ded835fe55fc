//! MIG layouts that change, on a schedule or with demand. A GPU is locked, drained, and then recut.

use std::collections::BTreeMap;

use super::Site;
use crate::cluster::{Cluster, GpuId, Need, Placement, Placer};
use crate::sim::calendar::Event;
use crate::study::{LayoutChange, MigPlan, Pool, PoolId};
use crate::units::{Gpus, Time};

#[derive(Default)]
pub(in crate::sim) struct Layouts {
    pending: BTreeMap<GpuId, Recut>,
    pub recuts: u64,
}

#[derive(Clone, Copy)]
struct Recut {
    layout: u32,
    drain_ends: Time,
    /// Set once the GPU is empty.
    done_at: Option<Time>,
}

impl Layouts {
    pub fn is_locked(&self, gpu: GpuId) -> bool {
        self.pending.contains_key(&gpu)
    }
}

/// Places a need by giving idle GPUs another of their pool's layouts, and says which GPUs it
/// changed.
pub(in crate::sim) fn place_with_other_layout(
    cluster: &mut Cluster,
    pools: &[Pool],
    need: &Need,
    may_change: impl Fn(&MigPlan, GpuId) -> bool,
) -> Option<(Placement, Vec<(GpuId, u32)>)> {
    let mut ids: Vec<PoolId> = need.ways().map(|(pool, _)| pool).collect();
    ids.dedup();
    for (pool, plan) in ids
        .into_iter()
        .filter_map(|pool| Some((pool, pools[pool].mig()?.1)))
    {
        let idle = cluster
            .gpus_of(pool)
            .filter(|gpu| may_change(plan, *gpu) && cluster.used(*gpu) == Gpus::ZERO);
        let idle: Vec<(GpuId, u32)> = idle.map(|gpu| (gpu, cluster.layout(gpu))).collect();
        for layout in 0..plan.layouts.len() as u32 {
            for &(gpu, _) in &idle {
                cluster.set_layout(gpu, layout);
            }
            let found = cluster.find(need, &mut Placer::best_fit(), &|_| true);
            let mut changed = Vec::new();
            for &(gpu, before) in idle.iter().filter(|(_, before)| *before != layout) {
                if found.iter().flatten().any(|claim| claim.touches(gpu)) {
                    changed.push((gpu, layout));
                } else {
                    cluster.set_layout(gpu, before);
                }
            }
            if let Some(placement) = found {
                return Some((placement, changed));
            }
        }
    }
    None
}

impl<'a> Site<'a> {
    fn mig_plan(&self, pool: PoolId) -> Option<&'a MigPlan> {
        self.design.pools[pool].mig().map(|(_, plan)| plan)
    }

    pub(in crate::sim) fn start_layouts(&mut self) {
        for pool in 0..self.design.pools.len() {
            if let Some(MigPlan {
                change: LayoutChange::Schedule(timetable),
                ..
            }) = self.mig_plan(pool)
            {
                let (layout, next) = timetable.at(Time::ZERO);
                for gpu in self.cluster.gpus_of(pool) {
                    self.cluster.set_layout(gpu, layout);
                }
                self.calendar.add(next, Event::LayoutDue(pool));
            }
        }
    }

    pub(in crate::sim) fn follow_layout_schedule(&mut self, pool: PoolId) {
        let Some(MigPlan {
            change: LayoutChange::Schedule(timetable),
            drain,
            ..
        }) = self.mig_plan(pool)
        else {
            return;
        };
        let (layout, next) = timetable.at(self.now);
        self.calendar.add(next, Event::LayoutDue(pool));
        for gpu in self.cluster.gpus_of(pool) {
            let is_as_wanted = self.cluster.layout(gpu) == layout;
            match self.layouts.pending.get_mut(&gpu) {
                Some(Recut { done_at: None, .. }) if is_as_wanted => self.unlock(gpu, layout),
                Some(recut) => recut.layout = layout,
                None if is_as_wanted => {}
                None => self.lock(
                    gpu,
                    layout,
                    drain.map_or(Time::NEVER, |drain| self.now + drain),
                ),
            }
        }
    }

    fn lock(&mut self, gpu: GpuId, layout: u32, drain_ends: Time) {
        self.cluster.lock(gpu);
        self.layouts.pending.insert(
            gpu,
            Recut {
                layout,
                drain_ends,
                done_at: None,
            },
        );
        self.calendar.add(drain_ends, Event::DrainOver(gpu));
        self.epoch += 1;
    }

    fn unlock(&mut self, gpu: GpuId, layout: u32) {
        self.layouts.pending.remove(&gpu);
        self.cluster.set_layout(gpu, layout);
        self.epoch += 1;
    }

    pub(in crate::sim) fn is_drain_over(&self, gpu: GpuId) -> bool {
        self.layouts
            .pending
            .get(&gpu)
            .is_some_and(|recut| recut.drain_ends == self.now)
    }

    pub(in crate::sim) fn recut_drained_gpus(&mut self) {
        for (gpu, recut) in &mut self.layouts.pending {
            if recut.done_at.is_none() && self.cluster.used(*gpu) == Gpus::ZERO {
                let plan = self.cluster.pool_of(gpu.node).mig();
                let done_at = self.now + plan.map_or(Time::ZERO, |(_, plan)| plan.reconfigure);
                recut.done_at = Some(done_at);
                self.calendar.add(done_at, Event::RecutDone(*gpu));
            }
        }
    }

    pub(in crate::sim) fn finish_recut(&mut self, gpu: GpuId) {
        if let Some(&Recut { layout, .. }) = self.layouts.pending.get(&gpu) {
            self.layouts.recuts += 1;
            self.unlock(gpu, layout);
        }
    }

    pub(in crate::sim) fn has_layouts_that_follow_demand(&self) -> bool {
        let mut plans = (0..self.design.pools.len()).filter_map(|pool| self.mig_plan(pool));
        plans.any(|plan| matches!(plan.change, LayoutChange::WithDemand))
    }

    /// Recuts idle GPUs for what waits: each need with how many want it, the most urgent first.
    pub(in crate::sim) fn recut_for_demand<'n>(
        &mut self,
        demand: impl Iterator<Item = (&'n Need, usize)>,
    ) {
        let mut demand = demand.peekable();
        if demand.peek().is_none() {
            return;
        }
        // On a copy, what waits takes what is free or already coming, so that nothing is recut
        // twice for it.
        let mut trial = self.cluster.clone();
        for (&gpu, recut) in &self.layouts.pending {
            if trial.used(gpu) == Gpus::ZERO {
                trial.set_layout(gpu, recut.layout);
            }
        }
        for (need, count) in demand {
            for _ in 0..count {
                let may_change = |plan: &MigPlan, gpu| {
                    matches!(plan.change, LayoutChange::WithDemand) && !self.layouts.is_locked(gpu)
                };
                let as_it_is = trial
                    .find(need, &mut Placer::best_fit(), &|_| true)
                    .map(|found| (found, Vec::new()));
                let Some((placement, changed)) = as_it_is.or_else(|| {
                    place_with_other_layout(&mut trial, &self.design.pools, need, may_change)
                }) else {
                    break;
                };
                trial.claim(&placement);
                for (gpu, layout) in changed {
                    self.lock(gpu, layout, Time::NEVER);
                }
            }
        }
    }
}
