//! Choosing the node and GPU for work that sits on one node.

use smallvec::smallvec;

use super::{
    Allowed, Claim, Cluster, Fragmentation, Hold, Host, Need, NodeId, Placement, Portion, Rank,
    Shape,
};
use crate::study::{PlacementRule, PoolId, Sharing};
use crate::units::Gpus;

/// A placement rule, with what it remembers between calls.
pub(crate) struct Placer {
    pub(super) rule: PlacementRule,
    fragmentation: Option<Fragmentation>,
}

impl Placer {
    /// `fragmentation` is called only for the rule that needs it.
    pub fn new(rule: PlacementRule, fragmentation: impl FnOnce() -> Fragmentation) -> Self {
        Self {
            rule,
            fragmentation: (rule == PlacementRule::LeastFragmentation).then(fragmentation),
        }
    }

    /// For a rule that remembers nothing.
    pub fn plain(rule: PlacementRule) -> Self {
        Self {
            rule,
            fragmentation: None,
        }
    }

    pub fn best_fit() -> Self {
        Self::plain(PlacementRule::BestFit)
    }
}

/// The best that one of a node's shared GPUs offers.
struct GpuOffer {
    hold: Hold,
    /// What is on that GPU already.
    load: Gpus,
    /// How many (profile, start) pairs a slice would rule out.
    lost_choices: u32,
}

impl Cluster<'_> {
    pub fn find(&self, need: &Need, placer: &mut Placer, allowed: Allowed) -> Option<Placement> {
        if self.room_by_counting(&need.shape, need.host) == Some(false) {
            return None;
        }
        self.find_shape(&need.shape, need.host, placer, allowed)
    }

    #[inline]
    pub fn fits(&self, need: &Need) -> bool {
        self.fits_shape(&need.shape, need.host)
    }

    pub fn fits_but_for_the_host(&self, need: &Need) -> bool {
        self.fits_shape(&need.shape, Host::default())
    }

    #[inline]
    fn fits_shape(&self, shape: &Shape, host: Host) -> bool {
        let search = || {
            self.find_shape(shape, host, &mut Placer::best_fit(), &|_| true)
                .is_some()
        };
        let counted = self.room_by_counting(shape, host);
        debug_assert!(
            self.node_count() > 64 || counted.is_none_or(|counted| counted == search()),
            "counting agrees with a search"
        );
        counted.unwrap_or_else(search)
    }

    /// Whether enough GPU is unallocated in the need's pools, wherever it lies.
    pub fn has_enough_in_total(&self, need: &Need) -> bool {
        let unallocated = |pool: PoolId| self.totals(pool).free + self.totals(pool).stranded;
        match &need.shape {
            Shape::Gang { pools, gpus, .. } => {
                pools.iter().map(|pool| unallocated(*pool)).sum::<Gpus>() >= Gpus::whole(*gpus)
            }
            Shape::OneNode(ways) if let [(pool, portion)] = ways[..] => {
                portion.share(&self.pools[pool]) <= unallocated(pool)
            }
            Shape::OneNode(ways) => {
                let pools = ways.chunk_by(|a, b| a.0 == b.0);
                let total: Gpus = pools.map(|ways| unallocated(ways[0].0)).sum();
                ways.iter()
                    .any(|(pool, portion)| portion.share(&self.pools[*pool]) <= total)
            }
        }
    }

    fn find_shape(
        &self,
        shape: &Shape,
        host: Host,
        placer: &mut Placer,
        allowed: Allowed,
    ) -> Option<Placement> {
        match shape {
            Shape::Gang { pools, gpus, nodes } => {
                self.find_gang(pools, *gpus, *nodes, host, placer.rule, allowed)
            }
            Shape::OneNode(ways) => {
                let mut best: Option<(Gpus, Rank, Claim)> = None;
                for &(pool, portion) in ways {
                    let share = portion.share(&self.pools[pool]);
                    if share > self.totals(pool).free
                        || best.is_some_and(|(smallest, ..)| share > smallest)
                    {
                        continue;
                    }
                    if let Some((rank, claim)) =
                        self.best_in_pool(pool, portion, host, placer, allowed)
                        && best.is_none_or(|(smallest, best_rank, _)| {
                            (share, rank) < (smallest, best_rank)
                        })
                    {
                        best = Some((share, rank, claim));
                    }
                }
                best.map(|(_, _, claim)| smallvec![claim])
            }
        }
    }

    fn best_in_pool(
        &self,
        pool: PoolId,
        portion: Portion,
        host: Host,
        placer: &mut Placer,
        allowed: Allowed,
    ) -> Option<(Rank, Claim)> {
        let index = &self.indexes[pool];
        let rule = placer.rule;
        let usable = |node: &NodeId| self.nodes[*node].room.host.holds(host) && allowed(*node);
        let (least_whole, partly_used) = match portion {
            Portion::Whole(count) => (count, None),
            _ => (1, Some(index.with_partial())),
        };
        let buckets = index.free_counts(least_whole);
        let may_have_a_place = |node: &NodeId| match portion {
            Portion::Slice(profile) => self.nodes[*node].room.profiles >> profile & 1 == 1,
            _ => true,
        };
        let partly_used = partly_used.into_iter().flatten();
        let partly_used = partly_used.filter(may_have_a_place).filter(usable);
        let best = match &mut placer.fragmentation {
            Some(fragmentation) if !matches!(portion, Portion::Slice(_)) => {
                let nodes = buckets
                    .flat_map(|free| index.with_whole(free))
                    .filter(usable)
                    .chain(partly_used);
                fragmentation.best(self, nodes, portion, host)
            }
            _ if rule == PlacementRule::BestFit && matches!(portion, Portion::Whole(_)) => {
                let fullest = buckets
                    .into_iter()
                    .find_map(|free| index.with_whole(free).find(usable))?;
                self.offer(fullest, portion, rule)
            }
            _ => {
                // The rules cannot tell apart nodes with equally many whole GPUs free, except by
                // number.
                let firsts = buckets.filter_map(|free| index.with_whole(free).find(usable));
                self.best_offer(firsts.chain(partly_used), portion, rule)
            }
        };
        best.map(|(rank, hold)| {
            (
                rank,
                Claim {
                    node: rank.node,
                    hold,
                    host,
                },
            )
        })
    }

    fn best_offer(
        &self,
        nodes: impl Iterator<Item = NodeId>,
        portion: Portion,
        rule: PlacementRule,
    ) -> Option<(Rank, Hold)> {
        let mut best: Option<(Rank, Hold)> = None;
        for node in nodes {
            // Two rules rank a node without looking at its GPUs, which takes most of the time.
            let is_beaten = best.is_some_and(|(rank, _)| match (rule, portion) {
                (PlacementRule::FirstFit, _) => rank.node < node,
                (PlacementRule::BestFit, Portion::Slice(_) | Portion::Shared { .. }) => {
                    (rank.free, rank.node) < (self.nodes[node].room.free, node)
                }
                _ => false,
            });
            if !is_beaten
                && let Some((rank, hold)) = self.offer(node, portion, rule)
                && best.is_none_or(|(best, _)| rank < best)
            {
                best = Some((rank, hold));
            }
        }
        best
    }

    /// The best hold on one node, and how the node ranks.
    #[inline]
    pub(super) fn offer(
        &self,
        id: NodeId,
        portion: Portion,
        rule: PlacementRule,
    ) -> Option<(Rank, Hold)> {
        let room = &self.nodes[id].room;
        let (free, offer) = match portion {
            Portion::Whole(count) => {
                // Each round clears the lowest bit, so the hold gets the lowest free GPUs.
                let unwanted = (0..count).fold(room.whole, |rest, _| rest & rest.wrapping_sub(1));
                let hold = Hold::Whole(room.whole ^ unwanted);
                (
                    Gpus::whole(room.whole_count),
                    GpuOffer {
                        hold,
                        load: Gpus::ZERO,
                        lost_choices: 0,
                    },
                )
            }
            _ => (room.free, self.best_gpu(id, portion, rule)?),
        };
        let (score, free) = match rule {
            PlacementRule::FirstFit => (0, Gpus::ZERO),
            PlacementRule::BestFit => (0, free),
            PlacementRule::Spread => (
                (offer.load.count() * 1e6) as u64,
                Gpus::whole(u128::BITS) - free,
            ),
            PlacementRule::LeastFragmentation => (offer.lost_choices.into(), free),
        };
        Some((
            Rank {
                score,
                free,
                node: id,
            },
            offer.hold,
        ))
    }

    /// Every hold that a node's GPUs offer for a slice or a part.
    pub(super) fn offers(
        &self,
        id: NodeId,
        portion: Portion,
    ) -> impl Iterator<Item = (usize, Hold)> {
        let node = &self.nodes[id];
        let pool = self.pool_of(id);
        let gpus = self.gpus_on(node).iter().enumerate();
        gpus.filter_map(move |(index, gpu)| Some((index, gpu.offer(index as u8, pool, portion)?)))
    }

    fn best_gpu(&self, id: NodeId, portion: Portion, rule: PlacementRule) -> Option<GpuOffer> {
        let gpus = self.gpus_on(&self.nodes[id]);
        let pool = self.pool_of(id);
        // Time-sliced neighbours slow each other, so the device plugin hands out the least used
        // GPU.
        let emptiest_first =
            rule == PlacementRule::Spread || matches!(pool.sharing, Sharing::TimeSlice { .. });
        let scored = self.offers(id, portion).map(|(index, hold)| {
            let before = gpus[index];
            let mut after = before;
            after.take(pool, hold);
            let lost_choices = pool.mig().map_or(0, |(mig, _)| {
                mig.choices(before.slices) - mig.choices(after.slices)
            });
            let order = match rule {
                _ if emptiest_first => (0, before.used),
                PlacementRule::FirstFit => (0, Gpus::ZERO),
                _ => (lost_choices, before.free(pool)),
            };
            (
                order,
                GpuOffer {
                    hold,
                    load: before.load,
                    lost_choices,
                },
            )
        });
        let (_, best) = scored.min_by_key(|(order, offer)| (offer.load, *order))?;
        Some(best)
    }
}
