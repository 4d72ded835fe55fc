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

impl Planner<'_> {
    pub fn complete(&self, mut design: Design, load: &Load) -> Result<Design> {
        for open in std::mem::take(&mut design.open) {
            let mut sized = Vec::new();
            for option in open.options {
                let (replicas, is_enough) = self.replicas(&design, &option, open.has_replicas, load)?;
                let option = Deployment { replicas, is_worked_out: true, ..option };
                sized.push((!is_enough, self.price(&design.pools[option.pool], &option), option));
            }
            sized.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
            let has_room = |option: &Deployment| {
                let mut trial = design.clone();
                trial.deployments.push(option.clone());
                sim::obstacle(&trial).is_none()
            };
            // Lack of room is a clearer finding than a missed SLA on hardware that could never keep it.
            let as_good = sized.iter().take_while(|option| option.0 == sized[0].0);
            let best = as_good.into_iter().position(|(.., option)| has_room(option)).unwrap_or(0);
            design.deployments.push(sized.swap_remove(best).2);
        }
        Ok(design)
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
        let key =
            format!("{} {}", fingerprint::of_replicas(option, &design.pools[option.pool]), load.0[option.service]);
        self.replica_counts.get(key, || {
            let has_sla = !self.study.workloads.services[option.service].sla.is_empty();
            let (mut count, mut fewer) = (1, None::<Arc<Outcome>>);
            let ample = loop {
                let alone = with(count)?;
                if has_sla && keeps_sla(&alone) {
                    let fewest =
                        bisect((count / 2).into(), count.into(), |count| Ok(keeps_sla(&*with(count as u32)?)))?;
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
