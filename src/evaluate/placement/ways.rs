//! The ways to serve one service: each option, with the replicas that it needs when alone.

use std::cmp::Ordering;
use std::sync::Arc;

use crate::cluster::Portion;
use crate::diagnostic::Result;
use crate::evaluate::bisect::bisect;
use crate::evaluate::evaluator::Evaluator;
use crate::evaluate::key::ReplicasKey;
use crate::evaluate::memo::Memo;
use crate::evaluate::scenario::Scenario;
use crate::ledger::least_cost;
use crate::sim::{Outcome, TrafficScore};
use crate::study::{
    Deployment, Design, Finance, Level, OpenDeployment, PlacementRule, Pool, Replicas,
};
use crate::units::{Cpus, Money};

/// If twice the replicas leave this share of the mean latency, more would not help either.
const AMPLE: f64 = 0.99;
/// Where no SLA can decide, mean latency may be this many times what ample replicas give.
const TOLERABLE_SLOWDOWN: f64 = 2.0;
/// Times the guess.
const NEAR: u32 = 4;
const MOST_REPLICAS: u32 = 1 << 16;

/// Of the share of the pool's nodes that the replicas take.
pub(crate) fn replicas_price(deployment: &Deployment, pool: &Pool, finance: &Finance) -> Money {
    let always_on = Pool {
        count: 1,
        elastic: None,
        spot: None,
        ..pool.clone()
    };
    let node = least_cost(
        &Design {
            pools: vec![always_on],
            ..Design::default()
        },
        finance,
    )
    .total;
    let share = match Portion::for_replica(deployment, pool).share(pool).count() {
        0.0 => deployment.cpus.count() / pool.node.cpus.map_or(1.0, Cpus::count),
        gpus => gpus / f64::from(pool.node.gpus),
    };
    // On free nodes, less hardware is still better.
    node.max(Money::new(1.0)) * share * f64::from(deployment.replicas.max(1))
}

#[derive(Clone, Copy)]
pub(in crate::evaluate) struct ReplicaCount {
    replicas: u32,
    keeps_sla: bool,
}

/// By the replica, its service's load, the rule that places it, and whether the design is random.
pub(in crate::evaluate) type ReplicaCounts =
    Memo<(Arc<ReplicasKey>, Level, PlacementRule, bool), Result<ReplicaCount>>;

/// One way to deploy a service, with as many replicas as it needs.
pub(super) struct Way {
    pub deployment: Deployment,
    pub keeps_sla: bool,
    pub price: Money,
}

impl Way {
    /// The better is the lesser.
    fn rank(&self, other: &Self) -> Ordering {
        let by_sla = other.keeps_sla.cmp(&self.keeps_sla);
        let by_price = self.price.total_cmp(&other.price);
        let by_offload = offloads(&self.deployment).cmp(&offloads(&other.deployment));
        let by_pool = self.deployment.pool.cmp(&other.deployment.pool);
        let by_replicas = other.deployment.replicas.cmp(&self.deployment.replicas);
        by_sla
            .then(by_price)
            .then(by_offload)
            .then(by_pool)
            .then(by_replicas)
    }
}

#[derive(Clone, Copy)]
pub(in crate::evaluate) struct Sizer<'a> {
    pub evaluator: &'a Evaluator<'a>,
    pub counts: &'a ReplicaCounts,
    pub scenario: &'a Scenario,
}

impl Sizer<'_> {
    /// The cheapest first. If any keeps the SLA, all do: lack of room is a clearer finding than a
    /// missed SLA on hardware that could never keep it.
    pub(super) fn ways(&self, design: &Design, open: &OpenDeployment) -> Result<Vec<Way>> {
        let mut ways = self.size_options(design, open.clone())?;
        ways.sort_by(Way::rank);
        let any_keeps_sla = ways[0].keeps_sla;
        ways.retain(|way| way.keeps_sla == any_keeps_sla);
        Ok(ways)
    }

    /// Leaves out those that another is seen to beat.
    fn size_options(&self, design: &Design, open: OpenDeployment) -> Result<Vec<Way>> {
        let mut options = open.options;
        let is_open = open.replicas == Replicas::Open;
        if is_open && options.iter().all(|option| option.whole_gpus().is_some()) {
            // With the most promising first, one simulation rules out each of the others in its
            // pool.
            let likely_price =
                |option: &Deployment| self.price(design, &option.with_replicas(self.guess(option)));
            options.sort_by(|a, b| likely_price(a).total_cmp(&likely_price(b)));
        }
        // A second cache tier must then beat the best that does without.
        options.sort_by_key(offloads);
        let mut sized = Vec::new();
        for option in options {
            if is_open && self.is_outdone(design, &option, &sized)? {
                continue;
            }
            let count = match open.replicas {
                Replicas::Open => self.fewest_replicas(design, &option)?,
                Replicas::Given => ReplicaCount {
                    replicas: option.replicas,
                    keeps_sla: self.keeps_sla(design, &option, option.replicas)?,
                },
            };
            let deployment = Deployment {
                replicas: count.replicas,
                is_worked_out: true,
                ..option
            };
            let price = self.price(design, &deployment);
            sized.push(Way {
                deployment,
                keeps_sla: count.keeps_sla,
                price,
            });
        }
        Ok(sized)
    }

    pub(super) fn price(&self, design: &Design, option: &Deployment) -> Money {
        replicas_price(
            option,
            &design.pools[option.pool],
            &self.evaluator.study.finance,
        )
    }

    fn alone(&self, design: &Design, option: &Deployment, replicas: u32) -> Result<Arc<Outcome>> {
        self.evaluator
            .alone(design, &[&option.with_replicas(replicas)], self.scenario)
    }

    fn keeps_sla(&self, design: &Design, option: &Deployment, replicas: u32) -> Result<bool> {
        self.evaluator
            .keeps_sla(design, &[&option.with_replicas(replicas)], self.scenario)
    }

    /// Where the search for the replicas starts.
    fn guess(&self, option: &Deployment) -> u32 {
        let busy = option.peak_work * self.scenario.load.factor(option.service);
        (busy.ceil() as u32).clamp(1, MOST_REPLICAS)
    }

    /// Whether it misses the SLA on as many of a pool's whole GPUs as a rival keeps it on. One that
    /// takes host memory, where the rival does not, must do with fewer.
    fn is_outdone(&self, design: &Design, option: &Deployment, sized: &[Way]) -> Result<bool> {
        let Some(gpus_each) = option.whole_gpus() else {
            return Ok(false);
        };
        let rivals = sized
            .iter()
            .filter(|rival| rival.keeps_sla)
            .map(|rival| &rival.deployment);
        let rivals = rivals.filter(|rival| rival.pool == option.pool);
        // Where a rival leaves gaps and does not fit, more GPUs in smaller replicas still may.
        let rivals = rivals.filter(|rival| leaves_no_gaps(design, rival));
        let gpus_to_match = |rival: &Deployment| {
            let to_save = u32::from(offloads(option) && !offloads(rival));
            Some((rival.whole_gpus()? * rival.replicas).saturating_sub(to_save))
        };
        let Some(most_gpus) = rivals.filter_map(gpus_to_match).min() else {
            return Ok(false);
        };
        let replicas = most_gpus / gpus_each;
        Ok(replicas == 0 || !self.keeps_sla(design, option, replicas)?)
    }

    fn fewest_replicas(&self, design: &Design, option: &Deployment) -> Result<ReplicaCount> {
        let replica = Arc::new(ReplicasKey::new(option, &design.pools[option.pool]));
        let load = self.scenario.load.level(option.service);
        let key = (
            replica,
            load,
            design.scheduler.placement,
            design.is_random(),
        );
        self.counts
            .try_get(key, || self.search_replicas(design, option))
    }

    /// Doubles them until the SLA holds or more do not help, and then bisects.
    fn search_replicas(&self, design: &Design, option: &Deployment) -> Result<ReplicaCount> {
        let has_sla = !self.evaluator.recorded.services[option.service]
            .sla
            .is_empty();
        let fewest = |too_few: u32, enough: u32, is_enough: &dyn Fn(u32) -> Result<bool>| {
            let count = bisect(too_few.into(), enough.into(), |count| {
                is_enough(count as u32)
            });
            count.map(|count| count as u32)
        };
        let keeps_sla = |count| self.keeps_sla(design, option, count);
        let mut count = self.guess(option);
        if has_sla && let Some(replicas) = near_guess(count, &keeps_sla)? {
            return Ok(ReplicaCount {
                replicas,
                keeps_sla: true,
            });
        }
        let mut with_half: Option<Arc<Outcome>> = None;
        loop {
            let outcome = self.alone(design, option, count)?;
            if has_sla && keeps_sla(count)? {
                let too_few = if with_half.is_some() { count / 2 } else { 0 };
                return Ok(ReplicaCount {
                    replicas: fewest(too_few, count, &keeps_sla)?,
                    keeps_sla: true,
                });
            }
            let is_ample = with_half.is_some_and(|fewer| !is_better(&outcome, &fewer));
            if is_ample || count >= MOST_REPLICAS {
                let is_enough =
                    |fewer| Ok(is_tolerable(&*self.alone(design, option, fewer)?, &outcome));
                let replicas = fewest(0, count, &is_enough)?;
                return Ok(ReplicaCount {
                    replicas,
                    keeps_sla: !has_sla,
                });
            }
            count *= 2;
            with_half = Some(outcome);
        }
    }
}

/// The fewest that keep the SLA, if no more than a few times the guess do. Too few are quick to
/// rule out, so this climbs in short steps.
fn near_guess(guess: u32, keeps_sla: &dyn Fn(u32) -> Result<bool>) -> Result<Option<u32>> {
    let mut too_few = 0;
    let mut count = guess;
    while count <= (NEAR * guess).min(MOST_REPLICAS) {
        if keeps_sla(count)? {
            let fewest = bisect(too_few.into(), count.into(), |count| {
                keeps_sla(count as u32)
            })?;
            return Ok(Some(fewest as u32));
        }
        too_few = count;
        count += count.div_ceil(4);
    }
    Ok(None)
}

/// Open sizes are powers of two, so they pack tightly unless the node or a neighbour is odd.
fn leaves_no_gaps(design: &Design, option: &Deployment) -> bool {
    let on_a_node = design.pools[option.pool].node.gpus;
    let packs = |replica: &Deployment| {
        let is_even = |gpus: u32| {
            gpus > on_a_node || gpus.is_power_of_two() && on_a_node.is_multiple_of(gpus)
        };
        replica.whole_gpus().is_none_or(is_even)
    };
    let mut neighbours = design
        .deployments
        .iter()
        .filter(|other| other.pool == option.pool);
    option.whole_gpus().is_some() && packs(option) && neighbours.all(packs)
}

fn offloads(option: &Deployment) -> bool {
    option.limits.offload.is_some()
}

fn is_better(more: &Outcome, fewer: &Outcome) -> bool {
    let more = &more.services[0];
    let fewer = &fewer.services[0];
    let mut traffic = more.all_traffic().zip(fewer.all_traffic());
    let mut objectives = more.sla.iter().zip(&fewer.sla);
    let is_served_better = |(more, fewer): (&TrafficScore, &TrafficScore)| {
        more.latency.mean_secs() < AMPLE * fewer.latency.mean_secs()
            || more.completed() > fewer.completed()
    };
    traffic.any(is_served_better)
        || objectives.any(|(more, fewer)| more.overall() > fewer.overall())
}

fn is_tolerable(fewer: &Outcome, ample: &Outcome) -> bool {
    let fewer = &fewer.services[0];
    let ample = &ample.services[0];
    fewer.latency.mean_secs() <= TOLERABLE_SLOWDOWN * ample.latency.mean_secs()
        && fewer.total(TrafficScore::completed) >= ample.total(TrafficScore::completed)
}
