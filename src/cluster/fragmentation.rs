//! Least-fragmentation placement, after Weng et al., "Beware of Fragmentation" (USENIX ATC 2023).
//!
//! Fragmentation is the free GPU on a node that a typical job could not use. Work goes where it
//! grows least.

use rand::RngExt;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Cluster, Hold, Host, NodeId, Portion, Rank, bits};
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
    shapes: Vec<CommonShape>,
    /// Breaks ties. Ties to the lowest number would pile work up and pack much worse.
    shuffle: Vec<u32>,
    /// For each request and node: the node's version, and its offer then.
    cache: FxHashMap<(Portion, Cpus), Vec<Cached>>,
}

struct CommonShape {
    gpus: Gpus,
    cpus: Cpus,
    /// The weights of all shapes sum to 1.
    weight: f64,
}

/// A score from 0 to 100, higher for less fragmentation.
type Offer = (u8, Hold);
type Cached = (u64, Option<Offer>);

impl Fragmentation {
    pub fn new(jobs: impl Iterator<Item = (Gpus, Cpus)>, nodes: usize, seed: u64) -> Self {
        let mut counts: FxHashMap<(Gpus, Cpus), usize> = FxHashMap::default();
        for shape in jobs {
            *counts.entry(shape).or_default() += 1;
        }
        let mut counts: Vec<_> = counts.into_iter().collect();
        counts.sort_unstable_by_key(|&(shape, count)| (std::cmp::Reverse(count), shape));
        let enough = COMMON * counts.iter().map(|(_, count)| count).sum::<usize>() as f64;
        let mut shapes = Vec::new();
        let mut covered = 0.0;
        for ((gpus, cpus), count) in counts.into_iter().take(MOST_SHAPES) {
            if covered < enough {
                covered += count as f64;
                shapes.push(CommonShape {
                    gpus,
                    cpus,
                    weight: count as f64,
                });
            }
        }
        for shape in &mut shapes {
            shape.weight /= covered;
        }
        let shuffle = (0..nodes)
            .map(|node| random::stream(seed, "placement ties", node as u64).random())
            .collect();
        Self {
            shapes,
            shuffle,
            cache: FxHashMap::default(),
        }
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
        let cached = self
            .cache
            .entry((portion, host.cpus))
            .or_insert_with(|| vec![(0, None); self.shuffle.len()]);
        let offers = nodes.filter_map(|node| {
            let version = cluster.nodes[node].version;
            if cached[node].0 != version {
                cached[node] = (
                    version,
                    offer(&self.shapes, cluster, node, portion, host.cpus),
                );
            }
            let (score, hold) = cached[node].1?;
            let score = u64::from(100 - score) << 32 | u64::from(self.shuffle[node]);
            Some((
                Rank {
                    score,
                    free: Gpus::ZERO,
                    node,
                },
                hold,
            ))
        });
        offers.min_by_key(|(rank, _)| *rank)
    }
}

fn offer(
    shapes: &[CommonShape],
    cluster: &Cluster,
    id: NodeId,
    portion: Portion,
    cpus: Cpus,
) -> Option<Offer> {
    let node = &cluster.nodes[id];
    let pool = cluster.pool_of(id);
    let free: SmallVec<[Gpus; 8]> = match cluster.gpus_on(node) {
        [] => (0..pool.node.gpus)
            .map(|gpu| Gpus::whole((node.room.whole >> gpu & 1) as u32))
            .collect(),
        shared => shared.iter().map(|gpu| gpu.free(pool)).collect(),
    };
    let before = unusable(shapes, &free, node.room.host.cpus);
    let score = |hold: Hold| {
        let mut left = free.clone();
        for gpu in bits(hold.mask()) {
            left[gpu] -= portion.share(pool).min(Gpus::ONE);
        }
        let growth = unusable(shapes, &left, node.room.host.cpus - cpus) - before;
        // Rounding makes near ties equal, which packs better than the exact score does.
        ((100.0 / (1.0 + growth.exp())) as u8, hold)
    };
    match portion {
        Portion::Whole(_) => cluster
            .offer(id, portion, PlacementRule::FirstFit)
            .map(|(_, hold)| score(hold)),
        _ => cluster
            .offers(id, portion)
            .map(|(_, hold)| score(hold))
            .min_by_key(|(score, _)| 100 - score),
    }
}

/// The weighted free GPU, in GPUs, that the common shapes could not use.
fn unusable(shapes: &[CommonShape], free: &[Gpus], free_cpus: Cpus) -> f64 {
    let total: Gpus = free.iter().copied().sum();
    let unusable_by = |&CommonShape { gpus, cpus, .. }: &CommonShape| {
        let roomy = free
            .iter()
            .copied()
            .filter(|free| *free >= gpus.min(Gpus::ONE));
        let fits = gpus > Gpus::ZERO
            && cpus <= free_cpus
            && roomy.clone().count() >= gpus.rounded_up() as usize;
        if fits { total - roomy.sum() } else { total }
    };
    shapes
        .iter()
        .map(|shape| shape.weight * unusable_by(shape).count())
        .sum()
}
