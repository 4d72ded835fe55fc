//! Least-fragmentation placement, after Weng et al., "Beware of Fragmentation" (USENIX ATC 2023).
//!
//! Fragmentation is the free GPU on a node that a typical job could not use. Work goes where it grows least.

use rand::RngExt;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::search::Rank;
use super::{Cluster, Hold, Host, NodeId, Portion, bits};
use crate::random;
use crate::study::PlacementRule;
use crate::units::{Cpus, Gpus};

/// The common shapes are those that make up this share of the jobs.
const COMMON: f64 = 0.95;
/// Bounds the time for a trace in which every job is different.
const MOST_SHAPES: usize = 256;
/// Bounds the memory for cached scores.
const MOST_CACHED: usize = 1 << 21;

pub(crate) struct Fragmentation {
    /// GPUs, CPUs, and weights that sum to 1.
    shapes: Vec<(Gpus, Cpus, f64)>,
    /// Breaks ties. Ties to the lowest number would pile work up and pack much worse.
    shuffle: Vec<u32>,
    /// For each request and node: the node's version, and its offer then.
    cache: FxHashMap<(Portion, Cpus), Vec<Cached>>,
}

/// A score from 0 to 100, higher for less fragmentation.
type Offer = (u8, Hold);
type Cached = (u64, Option<Offer>);

impl Fragmentation {
    pub fn new(jobs: impl Iterator<Item = (Gpus, Cpus)>, nodes: usize, seed: u64) -> Self {
        let mut counts: FxHashMap<(Gpus, Cpus), usize> = FxHashMap::default();
        jobs.for_each(|shape| *counts.entry(shape).or_default() += 1);
        let mut counts: Vec<_> = counts.into_iter().collect();
        counts.sort_unstable_by_key(|&(shape, count)| (std::cmp::Reverse(count), shape));
        let enough = COMMON * counts.iter().map(|(_, count)| count).sum::<usize>() as f64;
        let (mut shapes, mut covered) = (Vec::new(), 0.0);
        for ((gpus, cpus), count) in counts.into_iter().take(MOST_SHAPES) {
            if covered < enough {
                covered += count as f64;
                shapes.push((gpus, cpus, count as f64));
            }
        }
        shapes.iter_mut().for_each(|(.., weight)| *weight /= covered);
        let shuffle = (0..nodes).map(|node| random::stream(seed, "placement ties", node as u64).random()).collect();
        Self { shapes, shuffle, cache: FxHashMap::default() }
    }

    pub(super) fn best(
        &mut self,
        cluster: &Cluster,
        nodes: impl Iterator<Item = NodeId>,
        portion: Portion,
        host: Host,
    ) -> Option<(Rank, Hold)> {
        if self.cache.len() * self.shuffle.len() > MOST_CACHED {
            self.cache.clear();
        }
        let cached = self.cache.entry((portion, host.cpus)).or_insert_with(|| vec![(0, None); self.shuffle.len()]);
        let offers = nodes.filter_map(|node| {
            let version = cluster.nodes[node].version;
            if cached[node].0 != version {
                cached[node] = (version, offer(&self.shapes, cluster, node, portion, host.cpus));
            }
            let (score, hold) = cached[node].1?;
            Some(((u64::from(100 - score) << 32 | u64::from(self.shuffle[node]), Gpus::ZERO, node), hold))
        });
        offers.min_by_key(|(rank, _)| *rank)
    }
}

fn offer(shapes: &[(Gpus, Cpus, f64)], cluster: &Cluster, id: NodeId, portion: Portion, cpus: Cpus) -> Option<Offer> {
    let (node, pool) = (&cluster.nodes[id], cluster.pool_of(id));
    let free: SmallVec<[Gpus; 8]> = match cluster.gpus_on(node) {
        [] => (0..pool.node.gpus).map(|gpu| Gpus::whole((node.room.whole >> gpu & 1) as u32)).collect(),
        shared => shared.iter().map(|gpu| gpu.free(pool)).collect(),
    };
    let before = unusable(shapes, &free, node.room.host.cpus);
    let score = |hold: Hold| {
        let mut left = free.clone();
        bits(hold.mask()).for_each(|gpu| left[gpu] -= portion.share(pool).min(Gpus::ONE));
        let growth = unusable(shapes, &left, node.room.host.cpus - cpus) - before;
        // Rounding makes near ties equal, which packs better than the exact score does.
        ((100.0 / (1.0 + growth.exp())) as u8, hold)
    };
    match portion {
        Portion::Whole(_) => cluster.offer(id, portion, PlacementRule::FirstFit).map(|(_, hold)| score(hold)),
        _ => cluster.offers(id, portion).map(|(_, hold)| score(hold)).min_by_key(|(score, _)| 100 - score),
    }
}

/// The weighted free GPU, in GPUs, that the common shapes could not use.
fn unusable(shapes: &[(Gpus, Cpus, f64)], free: &[Gpus], free_cpus: Cpus) -> f64 {
    let total: Gpus = free.iter().copied().sum();
    let of_shape = |gpus: Gpus, cpus: Cpus| {
        let roomy = free.iter().copied().filter(|free| *free >= gpus.min(Gpus::ONE));
        let fits = gpus > Gpus::ZERO && cpus <= free_cpus && roomy.clone().count() >= gpus.rounded_up() as usize;
        if fits { total - roomy.sum() } else { total }
    };
    shapes.iter().map(|&(gpus, cpus, weight)| weight * of_shape(gpus, cpus).count()).sum()
}
