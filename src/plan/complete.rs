//! Works out the replicas, slices and pools that a study leaves open.
//!
//! Each option is sized on its own at the load that the SLAs must hold at; the cheapest that keeps them and has room
//! wins. The whole design is simulated afterwards, like any other.

use std::sync::Arc;

use super::Planner;
use super::fingerprint;
use crate::cluster::Portion;
use crate::cost::least_cost;
use crate::diagnostic::Result;
use crate::perf::Part;
use crate::sim::{self, Outcome};
use crate::study::{Deployment, Design, Load, Pool};

/// If twice the replicas leave this share of the mean latency, more would not help either.
const AMPLE: f64 = 0.99;
/// Where no SLA can decide, mean latency may be this many times what ample replicas give.
const TOLERABLE_SLOWDOWN: f64 = 2.0;
const MOST_REPLICAS: u32 = 1 << 16;

/// The least number above `fails`, up to `passes`, that passes.
pub(super) fn bisect(mut fails: u64, mut passes: u64, mut test: impl FnMut(u64) -> Result<bool>) -> Result<u64> {
    while passes - fails > 1 {
        let middle = fails.midpoint(passes);
        *(if test(middle)? { &mut passes } else { &mut fails }) = middle;
    }
    Ok(passes)
}

pub(super) fn keeps_sla(alone: &Outcome) -> bool {
    alone.services[0].sla.iter().all(|tally| tally.attained() >= tally.target.share.get())
}

fn is_better(more: &Outcome, fewer: &Outcome) -> bool {
    let (more, fewer) = (&more.services[0], &fewer.services[0]);
    more.latency.mean_secs() < AMPLE * fewer.latency.mean_secs()
        || more.completed() > fewer.completed()
        || more.sla.iter().zip(&fewer.sla).any(|(more, fewer)| more.overall() > fewer.overall())
}

fn leaves_no_gaps(design: &Design, option: &Deployment) -> bool {
    let on_a_node = design.pools[option.pool].node.gpus;
    design.deployments.is_empty() && matches!(option.device.part, Part::Whole(gpus) if on_a_node.is_multiple_of(gpus))
}

/// Where the search for the replicas starts.
fn guess(option: &Deployment, load: &Load) -> u32 {
    ((option.peak_work * load.0[option.service]).ceil() as u32).clamp(1, MOST_REPLICAS)
}

impl Planner<'_> {
    pub fn complete(&self, mut design: Design, load: &Load) -> Result<Design> {
        for open in std::mem::take(&mut design.open) {
            let mut sized: Vec<(bool, f64, Deployment)> = Vec::new();
            let mut options = open.options;
            // With the most promising first, one simulation rules out each of the others in its pool.
            let promise = |it: &Deployment| {
                self.price(&design.pools[it.pool], &Deployment { replicas: guess(it, load), ..it.clone() })
            };
            if !open.has_replicas && options.iter().all(|it| matches!(it.device.part, Part::Whole(_))) {
                options.sort_by(|a, b| promise(a).total_cmp(&promise(b)));
            }
            let has_room = |option: &Deployment| {
                let mut trial = design.clone();
                trial.deployments.push(option.clone());
                sim::obstacle(&trial).is_none()
            };
            for option in options {
                let rivals = sized.iter().filter(|it| !it.0 && !open.has_replicas).map(|(.., rival)| rival);
                // Where a rival leaves gaps and does not fit, more GPUs in smaller replicas still may.
                let rivals = rivals.filter(|rival| leaves_no_gaps(&design, rival) || has_room(rival));
                if self.is_outdone(&design, &option, rivals, load)? {
                    continue;
                }
                let (replicas, is_enough) = self.replicas(&design, &option, open.has_replicas, load)?;
                let option = Deployment { replicas, is_worked_out: true, ..option };
                sized.push((!is_enough, self.price(&design.pools[option.pool], &option), option));
            }
            sized.sort_by(|a, b| {
                a.0.cmp(&b.0)
                    .then(a.1.total_cmp(&b.1))
                    .then(a.2.pool.cmp(&b.2.pool))
                    .then(b.2.replicas.cmp(&a.2.replicas))
            });
            // Lack of room is a clearer finding than a missed SLA on hardware that could never keep it.
            let as_good = sized.iter().take_while(|option| option.0 == sized[0].0);
            let best = as_good.into_iter().position(|(.., option)| has_room(option)).unwrap_or(0);
            design.deployments.push(sized.swap_remove(best).2);
        }
        Ok(design)
    }

    /// Whether it misses the SLA on as many of a pool's whole GPUs as a rival keeps it on.
    fn is_outdone<'d>(
        &self,
        design: &Design,
        option: &Deployment,
        rivals: impl Iterator<Item = &'d Deployment>,
        load: &Load,
    ) -> Result<bool> {
        let gpus = |it: &Deployment| if let Part::Whole(gpus) = it.device.part { Some(gpus) } else { None };
        let fewest = rivals.filter(|it| it.pool == option.pool).filter_map(|it| Some(gpus(it)? * it.replicas)).min();
        let Some(replicas) = fewest.zip(gpus(option)).map(|(fewest, each)| fewest / each) else { return Ok(false) };
        let alone = || self.simulator.alone(design, &[&Deployment { replicas, ..option.clone() }], load);
        Ok(replicas == 0 || !keeps_sla(&*alone()?))
    }

    /// Of the share of the pool's nodes that the replicas take.
    pub(super) fn price(&self, pool: &Pool, option: &Deployment) -> f64 {
        let always_on = Pool { count: 1, elastic: None, spot: None, ..pool.clone() };
        let node = least_cost(&Design { pools: vec![always_on], ..Design::default() }, &self.study.finance).total;
        let share = match Portion::of_replica(option, pool).share(pool).count() {
            0.0 => option.cpus.count() / pool.node.cpus.map_or(1.0, |cpus| cpus.count()),
            gpus => gpus / f64::from(pool.node.gpus),
        };
        node.0.max(1.0) * share * f64::from(option.replicas.max(1))
    }

    /// Also says whether they keep the SLA.
    fn replicas(&self, design: &Design, option: &Deployment, is_given: bool, load: &Load) -> Result<(u32, bool)> {
        let with = |replicas: u32| self.simulator.alone(design, &[&Deployment { replicas, ..option.clone() }], load);
        if is_given {
            return Ok((option.replicas, keeps_sla(&*with(option.replicas)?)));
        }
        let replica = fingerprint::of_replicas(option, &design.pools[option.pool]);
        let key = format!("{replica} {} {:?}", load.0[option.service], design.scheduler.placement);
        self.replica_counts.get(key, || {
            let has_sla = !self.study.workloads.services[option.service].sla.is_empty();
            let (mut count, mut fewer) = (guess(option, load), None::<Arc<Outcome>>);
            let ample = loop {
                let alone = with(count)?;
                if has_sla && keeps_sla(&alone) {
                    let too_few = if fewer.is_some() { count / 2 } else { 0 };
                    let fewest = bisect(too_few.into(), count.into(), |count| Ok(keeps_sla(&*with(count as u32)?)))?;
                    return Ok((fewest as u32, true));
                }
                if fewer.is_some_and(|fewer| !is_better(&alone, &fewer)) || count >= MOST_REPLICAS {
                    break alone;
                }
                (count, fewer) = (count * 2, Some(alone));
            };
            let is_tolerable = |alone: &Outcome| {
                let (score, ample) = (&alone.services[0], &ample.services[0]);
                score.latency.mean_secs() <= TOLERABLE_SLOWDOWN * ample.latency.mean_secs()
                    && score.completed() >= ample.completed()
            };
            Ok((bisect(0, count.into(), |count| Ok(is_tolerable(&*with(count as u32)?)))? as u32, !has_sla))
        })
    }
}
