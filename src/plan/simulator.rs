//! Runs simulations, and runs only once what designs have in common.
//!
//! A service whose replicas never change and share no GPU time does not depend on the rest of the cluster, so it is
//! simulated alone and its result is reused. So is the rest of a design, when designs differ only in price.

use std::hash::Hash;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use lru::LruCache;

use super::fingerprint;
use crate::diagnostic::Result;
use crate::perf::Part;
use crate::sim::{self, Detail, Outcome};
use crate::study::{Autoscale, Deployment, Design, Load, Pool, Study, Supply, Workloads};

/// Remembers the latest answers. Threads that ask the same question wait for the first.
pub(super) struct Memo<K, V>(Mutex<LruCache<K, Arc<OnceLock<V>>>>);

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    pub fn holding(count: usize) -> Self {
        Self(Mutex::new(LruCache::new(NonZeroUsize::new(count).unwrap_or(NonZeroUsize::MIN))))
    }

    /// `work` must not use rayon, or a thread could steal a task that waits for itself.
    pub fn get(&self, key: K, work: impl FnOnce() -> V) -> V {
        let slot = self.0.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(key, Arc::default).clone();
        slot.get_or_init(work).clone()
    }
}

pub(crate) struct Simulator<'s> {
    pub study: &'s Study,
    /// The workloads at a load of one.
    pub recorded: Arc<Workloads>,
    /// With few designs it is cheaper to keep each one's timeline than to simulate the best again.
    keeps_timelines: bool,
    loads: Memo<String, Result<Arc<Workloads>>>,
    services: Memo<String, Result<Arc<Outcome>>>,
    clusters: Memo<String, Result<Arc<Outcome>>>,
}

impl<'s> Simulator<'s> {
    pub fn new(study: &'s Study, recorded: Workloads) -> Self {
        let loads = Memo::holding((study.finance.years as usize + 4) * (recorded.services.len() + 1));
        Self {
            study,
            recorded: Arc::new(recorded),
            keeps_timelines: study.families.iter().all(|it| it.count() <= 4) && study.families.len() <= 4,
            loads,
            services: Memo::holding(512),
            clusters: Memo::holding(64),
        }
    }

    pub fn workloads(&self, load: &Load) -> Result<Arc<Workloads>> {
        if load.is_recorded() {
            return Ok(self.recorded.clone());
        }
        let scaled = || load.apply(&self.recorded, self.study.seed).map(Arc::new);
        self.loads.get(format!("{load:?}"), scaled).map_err(|error| self.study.file.locate(error.under("demand")))
    }

    /// One outcome for each seed that the design needs.
    pub fn outcomes(&self, design: &Design, load: &Load, timeline: bool) -> Result<Vec<Outcome>> {
        let seeds = if design.is_random() { self.study.seeds } else { 1 };
        (0..seeds).map(|seed| self.outcome(design, load, self.study.seed.wrapping_add(seed.into()), timeline)).collect()
    }

    pub fn outcome(&self, design: &Design, load: &Load, seed: u64, timeline: bool) -> Result<Outcome> {
        let timeline = timeline || (self.keeps_timelines && load.is_recorded());
        let steady: Vec<bool> = (0..self.recorded.services.len()).map(|service| is_steady(design, service)).collect();
        let others = load
            .0
            .iter()
            .enumerate()
            .map(|(index, factor)| if steady.get(index) == Some(&true) { 1.0 } else { *factor });
        let others = Load(others.collect());
        let key = format!("{} {others:?} {steady:?} {seed} {timeline}", fingerprint::of_design(design, &steady));
        let shared = self.clusters.get(key, || {
            let mut hollow = Workloads::clone(&*self.workloads(&others)?);
            hollow
                .services
                .iter_mut()
                .zip(&steady)
                .filter(|(_, steady)| **steady)
                .for_each(|(it, _)| it.trace = Arc::default());
            sim::simulate(&hollow, design, seed, Detail { timeline, ..Detail::default() }).map(Arc::new)
        });
        let mut outcome = Outcome::clone(&*shared?);
        for service in (0..steady.len()).filter(|service| steady[*service]) {
            let (ids, own): (Vec<_>, Vec<_>) =
                design.deployments.iter().enumerate().filter(|(_, it)| it.service == service).unzip();
            let alone = self.alone(design, &own, load)?;
            outcome.services[service] = alone.services[0].clone();
            outcome.growing_backlogs[service] = alone.growing_backlogs[0];
            for (place, id) in ids.into_iter().enumerate() {
                outcome.deployments[id] = alone.deployments[place].clone();
                outcome.usage.pools[design.deployments[id].pool].busy_gpu_secs +=
                    alone.usage.pools[place].busy_gpu_secs;
            }
        }
        Ok(outcome)
    }

    /// One service's deployments, each on as many untroubled nodes of its pool's kind as it wants.
    pub fn alone(&self, design: &Design, deployments: &[&Deployment], load: &Load) -> Result<Arc<Outcome>> {
        let service = deployments[0].service;
        // Only replicas that share a GPU's time care where they sit.
        let is_time_sliced = deployments.iter().any(|it| matches!(it.device.part, Part::TimeSliced(_)));
        let placement = if is_time_sliced { design.scheduler.placement } else { Default::default() };
        let prints: Vec<String> =
            deployments.iter().map(|it| fingerprint::of_replicas(it, &design.pools[it.pool])).collect();
        self.services.get(format!("{service} {prints:?} {} {placement:?}", load.0[service]), || {
            let own_load =
                Load((0..load.0.len()).map(|index| if index == service { load.0[index] } else { 1.0 }).collect());
            let all = self.workloads(&own_load)?;
            let services = vec![all.services[service].clone()];
            let workloads = Workloads {
                services,
                streams: Vec::new(),
                teams: Default::default(),
                time_zero: all.time_zero.clone(),
                ..*all
            };
            let pools = deployments.iter().map(|it| untroubled(&design.pools[it.pool], it)).collect();
            let deployments =
                deployments.iter().zip(0..).map(|(it, pool)| Deployment { service: 0, pool, ..Deployment::clone(it) });
            let mut design = Design { pools, deployments: deployments.collect(), ..Design::default() };
            design.scheduler.placement = placement;
            sim::simulate(&workloads, &design, 0, Detail::default()).map(Arc::new)
        })
    }
}

fn untroubled(pool: &Pool, deployment: &Deployment) -> Pool {
    let mut sharing = pool.sharing.clone();
    if let crate::study::Sharing::Mig(plan) = &mut sharing {
        (plan.layouts, plan.change) = (Vec::new(), crate::study::LayoutChange::Never);
    }
    let count = deployment.autoscale.as_ref().map_or(deployment.replicas, Autoscale::most);
    Pool {
        count,
        sharing,
        supply: Supply::Existing,
        elastic: None,
        spot: None,
        failures: None,
        stands_in_for: None,
        ..pool.clone()
    }
}

pub(super) fn is_steady(design: &Design, service: usize) -> bool {
    let mut own = design.deployments.iter().filter(|deployment| deployment.service == service).peekable();
    let is_fixed = |deployment: &Deployment| {
        let pool = &design.pools[deployment.pool];
        let is_untroubled = pool.elastic.is_none() && !pool.displaces_replicas();
        is_untroubled && deployment.autoscale.is_none() && !matches!(deployment.device.part, Part::TimeSliced(_))
    };
    !design.is_degraded && own.peek().is_some() && own.all(is_fixed)
}
