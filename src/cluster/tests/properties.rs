//! The index against a plain scan of the nodes, through random claims, releases and closures.

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::*;
use crate::random::{self, Stream};

/// More than one word of the index's bit sets.
const NODES: usize = 70;
const GPUS: u32 = 4;

/// What a node has free, kept without the allocator's help.
#[derive(Clone, Copy)]
struct PlainNode {
    is_open: bool,
    gpus: u32,
    cpus: u64,
}

struct Scan(Vec<PlainNode>);

impl Scan {
    fn claim(&mut self, placement: &[Claim]) {
        for claim in placement {
            let node = &mut self.0[claim.node];
            assert!(node.is_open);
            node.gpus -= claim.gpus().count() as u32;
            node.cpus -= claim.host.cpus.0;
        }
    }

    fn release(&mut self, placement: &[Claim]) {
        for claim in placement {
            self.0[claim.node].gpus += claim.gpus().count() as u32;
            self.0[claim.node].cpus += claim.host.cpus.0;
        }
    }

    fn holding(&self, gpus: u32, cpus: u64) -> impl Iterator<Item = NodeId> {
        let holds = move |node: PlainNode| node.is_open && node.gpus >= gpus && node.cpus >= cpus;
        (0..NODES).filter(move |id| holds(self.0[*id]))
    }

    fn choose(&self, gpus: u32, cpus: u64, rule: PlacementRule) -> Option<NodeId> {
        self.holding(gpus, cpus).min_by_key(|id| match rule {
            PlacementRule::FirstFit => 0,
            PlacementRule::Spread => GPUS - self.0[*id].gpus,
            _ => self.0[*id].gpus,
        })
    }

    #[track_caller]
    fn assert_agrees_with(&self, cluster: &Cluster, random: &mut Stream) {
        let gpus = random.random_range(0..=GPUS);
        let cpus = random.random_range(0..=CPUS_ON_A_NODE);
        for rule in [
            PlacementRule::FirstFit,
            PlacementRule::BestFit,
            PlacementRule::Spread,
        ] {
            let found = find(cluster, &with_cpus(whole(gpus), cpus), rule);
            assert_eq!(
                found.map(|placement| placement[0].node),
                self.choose(gpus, cpus, rule)
            );
        }
        let index = &cluster.indexes[0];
        assert_eq!(index.count_with(gpus), self.holding(gpus, 0).count() as u64);
        let host = Host {
            cpus: Cpus(cpus),
            memory: Bytes::ZERO,
        };
        assert_eq!(
            index.count_holding(host),
            self.holding(0, cpus).count() as u64
        );

        let free = self.holding(0, 0).map(|id| self.0[id].gpus).sum();
        let allocated = self.0.iter().map(|node| GPUS - node.gpus).sum();
        assert_eq!(cluster.totals(0).free, Gpus::whole(free));
        assert_eq!(cluster.totals(0).allocated, Gpus::whole(allocated));
    }
}

fn random_need(random: &mut Stream) -> Need {
    let nodes = random.random_range(2..8);
    let need = match random.random_range(0..4) {
        0 => gang(random.random_range(GPUS + 1..12 * GPUS), None),
        1 => gang(random.random_range(nodes..=nodes * GPUS), Some(nodes)),
        _ => whole(random.random_range(0..=GPUS)),
    };
    with_cpus(need, *[0, 8000, 40_000].choose(random).unwrap())
}

#[test]
fn index_agrees_with_a_scan_of_the_nodes() {
    let mut random = random::stream(1, "test", 0);
    let pools = [pool(NODES as u32, GPUS, Sharing::None)];
    let mut cluster = Cluster::new(&pools);
    let mut scan = Scan(vec![
        PlainNode {
            is_open: true,
            gpus: GPUS,
            cpus: CPUS_ON_A_NODE
        };
        NODES
    ]);
    let mut running: Vec<Placement> = Vec::new();
    let mut refusals = 0;
    for _ in 0..5000 {
        match random.random_range(0..10) {
            0 => {
                let node = random.random_range(0..NODES);
                scan.0[node].is_open = random.random_bool(0.8);
                cluster.set_open(node, scan.0[node].is_open);
            }
            1..=4 if !running.is_empty() => {
                let placement = running.swap_remove(random.random_range(0..running.len()));
                cluster.release(&placement);
                scan.release(&placement);
            }
            _ => {
                let need = random_need(&mut random);
                let found = find(&cluster, &need, PlacementRule::BestFit);
                assert_eq!(cluster.fits(&need), found.is_some(), "{need:?}");
                refusals += usize::from(found.is_none());
                if let Some(placement) = found {
                    cluster.claim(&placement);
                    scan.claim(&placement);
                    running.push(placement);
                }
            }
        }
        scan.assert_agrees_with(&cluster, &mut random);
    }
    assert!(refusals > 100, "the cluster was often full");
}

#[test]
fn releasing_every_slice_in_any_order_gives_back_whole_gpus() {
    let mut random = random::stream(2, "test", 0);
    let pools = [pool(2, 2, mig(&[]))];
    let mut cluster = Cluster::new(&pools);
    let empty = cluster.totals(0);
    let needs = ["1g.10gb", "2g.20gb", "3g.40gb", "4g.40gb"].map(slice);
    for _ in 0..100 {
        let mut running = Vec::new();
        while let Some(placement) = find(
            &cluster,
            needs.choose(&mut random).unwrap(),
            PlacementRule::BestFit,
        ) {
            cluster.claim(&placement);
            assert!(!cluster.has_room(&placement));
            let Totals {
                allocated,
                free,
                stranded,
                ..
            } = cluster.totals(0);
            assert_eq!(allocated + free + stranded, Gpus::whole(4));
            running.push(placement);
        }
        while !running.is_empty() {
            cluster.release(&running.swap_remove(random.random_range(0..running.len())));
        }
        assert_eq!(cluster.totals(0), empty);
    }
}
