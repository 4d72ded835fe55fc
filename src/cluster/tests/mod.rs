//! The allocator on clusters that are small enough to work out by eye.

mod properties;

use std::sync::Arc;

use super::*;
use crate::catalog::{Catalog, NodeType, ProfileId};
use crate::study::{LayoutChange, MigPlan, PlacementRule, Supply};
use crate::units::{Bytes, Cpus};

const CPUS_ON_A_NODE: u64 = 64_000;

/// Nodes of A100s, which have 7 compute slices and 8 memory slices.
fn pool(count: u32, gpus: u32, sharing: Sharing) -> Pool {
    let catalog = Catalog::builtin();
    let node = NodeType::holding(catalog.gpu("a100-80gb-sxm").unwrap(), gpus).unwrap();
    Pool {
        capacity: None,
        name: "main".to_owned(),
        node: Arc::new(NodeType {
            cpus: Some(Cpus(CPUS_ON_A_NODE)),
            ..node
        }),
        count,
        supply: Supply::Buy,
        discount: None,
        retires_after_years: None,
        sharing,
        elastic: None,
        startup: Time::ZERO,
        spot: None,
        failures: None,
        partitions: Vec::new(),
        owner: None,
        stands_in_for: None,
    }
}

fn profile(name: &str) -> ProfileId {
    let catalog = Catalog::builtin();
    catalog
        .gpu("a100-80gb-sxm")
        .unwrap()
        .require_mig()
        .unwrap()
        .profile(name)
        .unwrap()
}

/// With no layouts, slices are cut on demand.
fn mig(layouts: &[&[(&str, u8)]]) -> Sharing {
    let layout = |slices: &&[(&str, u8)]| {
        slices
            .iter()
            .map(|&(name, start)| (profile(name), start))
            .collect()
    };
    let layouts = layouts.iter().map(layout).collect();
    Sharing::Mig(MigPlan {
        layouts,
        change: LayoutChange::Never,
        reconfigure: Time::MINUTE,
        drain: None,
    })
}

fn on_one_node(portion: Portion) -> Need {
    Need {
        shape: Shape::OneNode(vec![(0, portion)]),
        host: Host::default(),
    }
}

fn whole(gpus: u32) -> Need {
    on_one_node(Portion::Whole(gpus))
}

fn slice(name: &str) -> Need {
    on_one_node(Portion::Slice(profile(name)))
}

fn quarters(count: u32, gib: f64) -> Need {
    on_one_node(Portion::Shared {
        share: Gpus::ratio(count, 4),
        memory: Bytes::from_gib(gib),
        load: Gpus::ZERO,
    })
}

fn gang(gpus: u32, nodes: Option<u32>) -> Need {
    Need {
        shape: Shape::Gang {
            pools: vec![0],
            gpus,
            nodes,
        },
        host: Host::default(),
    }
}

fn with_cpus(need: Need, cpus: u64) -> Need {
    Need {
        host: Host {
            cpus: Cpus(cpus),
            memory: Bytes::ZERO,
        },
        ..need
    }
}

fn find(cluster: &Cluster, need: &Need, rule: PlacementRule) -> Option<Placement> {
    cluster.find(need, &mut Placer::plain(rule), &|_| true)
}

#[track_caller]
fn place(cluster: &mut Cluster, need: &Need) -> Placement {
    let placement = find(cluster, need, PlacementRule::BestFit).expect("there is room");
    cluster.claim(&placement);
    placement
}

/// Takes so many GPUs on each node.
fn occupy(cluster: &mut Cluster, gpus: &[u32]) {
    for (node, count) in gpus.iter().enumerate() {
        cluster.claim(&[Claim {
            node,
            hold: Hold::Whole((1 << count) - 1),
            host: Host::default(),
        }]);
    }
}

fn gpus_by_node(placement: &[Claim]) -> Vec<(NodeId, usize)> {
    placement
        .iter()
        .map(|claim| (claim.node, claim.gpus().count()))
        .collect()
}

#[test]
fn each_rule_chooses_its_own_node() {
    let pools = [pool(4, 8, Sharing::None)];
    let mut cluster = Cluster::new(&pools);
    // That leaves 1, 4, 2 and 7 free.
    occupy(&mut cluster, &[7, 4, 6, 1]);
    let chosen = |rule| find(&cluster, &whole(2), rule).unwrap()[0].node;
    assert_eq!(chosen(PlacementRule::FirstFit), 1);
    assert_eq!(chosen(PlacementRule::BestFit), 2);
    assert_eq!(chosen(PlacementRule::Spread), 3);
}

#[test]
fn least_fragmentation_keeps_room_for_the_common_job() {
    let pools = [pool(2, 8, Sharing::None)];
    let mut cluster = Cluster::new(&pools);
    occupy(&mut cluster, &[4, 3]);
    let jobs_of_four = std::iter::once((Gpus::whole(4), Cpus(0)));
    let mut placer = Placer::new(PlacementRule::LeastFragmentation, || {
        Fragmentation::new(jobs_of_four, 2, 1)
    });
    // One GPU of the 4 that are free would leave 3 that such jobs cannot use. One of the 5 wastes
    // none.
    assert_eq!(
        cluster.find(&whole(1), &mut placer, &|_| true).unwrap()[0].node,
        1
    );
    assert_eq!(
        find(&cluster, &whole(1), PlacementRule::BestFit).unwrap()[0].node,
        0
    );
}

#[test]
fn gpus_that_are_free_on_different_nodes_do_not_add_up() {
    let pools = [pool(2, 8, Sharing::None)];
    let mut cluster = Cluster::new(&pools);
    occupy(&mut cluster, &[5, 5]);
    assert!(cluster.has_enough_in_total(&whole(4)) && !cluster.fits(&whole(4)));
    assert!(!cluster.has_enough_in_total(&whole(7)));
}

#[test]
fn free_gpus_are_no_use_without_cpus() {
    let pools = [pool(1, 8, Sharing::None)];
    let mut cluster = Cluster::new(&pools);
    place(&mut cluster, &with_cpus(whole(1), CPUS_ON_A_NODE - 1000));
    assert!(cluster.fits(&with_cpus(whole(1), 1000)));
    let greedy = with_cpus(whole(1), 1001);
    assert!(!cluster.fits(&greedy) && cluster.fits_but_for_the_host(&greedy));
}

#[test]
fn closed_node_keeps_its_work_and_takes_no_more() {
    let pools = [pool(1, 8, Sharing::None)];
    let mut cluster = Cluster::new(&pools);
    let running = place(&mut cluster, &whole(3));
    cluster.set_open(0, false);
    assert!(!cluster.fits(&whole(1)));
    assert_eq!(
        (cluster.totals(0).allocated, cluster.totals(0).free),
        (Gpus::whole(3), Gpus::ZERO)
    );
    cluster.release(&running);
    cluster.set_open(0, true);
    assert!(cluster.is_idle(0) && cluster.fits(&whole(8)));
}

#[test]
fn gang_takes_whole_nodes_and_the_best_fit_for_the_rest() {
    let pools = [pool(4, 8, Sharing::None)];
    let mut cluster = Cluster::new(&pools);
    occupy(&mut cluster, &[0, 4, 0, 0]);
    // 19 = 8 + 8 + 3, and the 3 go where 4 are free.
    assert_eq!(
        gpus_by_node(&place(&mut cluster, &gang(19, None))),
        [(0, 8), (1, 3), (2, 8)]
    );
    // 9 are left, as 8 and 1.
    assert!(cluster.fits(&gang(9, None)) && !cluster.fits(&gang(10, None)));
}

#[test]
fn gang_with_a_node_count_is_split_evenly_or_not_at_all() {
    let pools = [pool(3, 8, Sharing::None)];
    let mut cluster = Cluster::new(&pools);
    let placement = place(&mut cluster, &with_cpus(gang(10, Some(3)), 9000));
    assert_eq!(gpus_by_node(&placement), [(0, 4), (1, 3), (2, 3)]);
    assert!(placement.iter().all(|claim| claim.host.cpus == Cpus(3000)));
    // 4, 5 and 5 are left, which is 14 in all, but no node has the 6 of 6 + 5.
    assert!(find(&cluster, &gang(11, Some(2)), PlacementRule::BestFit).is_none());
}

#[test]
fn gang_over_two_pools_is_booked_to_each() {
    let pools = [pool(1, 8, Sharing::None), pool(2, 4, Sharing::None)];
    let mut cluster = Cluster::new(&pools);
    let shape = Shape::Gang {
        pools: vec![0, 1],
        gpus: 14,
        nodes: None,
    };
    let placement = place(
        &mut cluster,
        &Need {
            shape,
            host: Host::default(),
        },
    );
    let shares: Vec<_> = cluster
        .by_pool(&placement)
        .iter()
        .map(|share| (share.pool, share.gpus))
        .collect();
    // 14 = 8 + (4 + 2).
    assert_eq!(shares, [(0, Gpus::whole(8)), (1, Gpus::whole(6))]);
}

#[test]
fn fractions_share_a_gpu_until_its_compute_or_its_memory_is_full() {
    let pools = [pool(1, 1, Sharing::Fraction)];
    let mut cluster = Cluster::new(&pools);
    place(&mut cluster, &quarters(2, 60.0));
    assert!(cluster.fits(&quarters(2, 10.0)));
    assert!(!cluster.fits(&quarters(3, 10.0)), "five quarters");
    assert!(!cluster.fits(&quarters(1, 30.0)), "90 GiB of 80");
    assert!(!cluster.fits(&whole(1)));
}

#[test]
fn fractions_are_packed_and_time_slices_are_spread() {
    for (sharing, gpu_of_second) in [(Sharing::Fraction, 0), (Sharing::TimeSlice { slots: 4 }, 1)] {
        let pools = [pool(1, 2, sharing)];
        let mut cluster = Cluster::new(&pools);
        place(&mut cluster, &quarters(1, 1.0));
        let second = place(&mut cluster, &quarters(1, 1.0));
        assert!(second[0].touches(GpuId {
            node: 0,
            index: gpu_of_second
        }));
    }
}

#[test]
fn two_3g_slices_strand_the_seventh_compute_slice() {
    let pools = [pool(1, 1, mig(&[]))];
    let mut cluster = Cluster::new(&pools);
    let first = place(&mut cluster, &slice("3g.40gb"));
    place(&mut cluster, &slice("3g.40gb"));
    assert_eq!(cluster.time_to_cut(&first), Time::MINUTE);
    // Each takes 4 of the 8 memory slices.
    assert!(!cluster.fits(&slice("1g.10gb")));
    assert_eq!(cluster.totals(0).free, Gpus::ZERO);
    assert!((cluster.totals(0).stranded.count() - 1.0 / 7.0).abs() < 1e-5);
}

#[test]
fn fixed_layout_offers_only_its_own_slices_and_none_while_locked() {
    let pools = [pool(1, 1, mig(&[&[("4g.40gb", 0), ("3g.40gb", 4)], &[]]))];
    let mut cluster = Cluster::new(&pools);
    assert!(cluster.fits(&slice("3g.40gb")));
    assert!(!cluster.fits(&slice("1g.10gb")) && !cluster.fits(&whole(1)));

    let gpu = GpuId { node: 0, index: 0 };
    cluster.lock(gpu);
    assert!(!cluster.fits(&slice("3g.40gb")));
    // The empty layout is the whole GPU.
    cluster.set_layout(gpu, 1);
    assert!(cluster.fits(&whole(1)) && !cluster.fits(&slice("3g.40gb")));
}

#[test]
fn smallest_share_that_is_free_wins() {
    let pools = [
        pool(1, 1, Sharing::None),
        pool(1, 1, mig(&[&[("3g.40gb", 4)]])),
    ];
    let mut cluster = Cluster::new(&pools);
    let ways = vec![
        (0, Portion::Whole(1)),
        (1, Portion::Slice(profile("3g.40gb"))),
    ];
    let need = Need {
        shape: Shape::OneNode(ways),
        host: Host::default(),
    };
    assert_eq!(place(&mut cluster, &need)[0].node, 1);
    assert_eq!(place(&mut cluster, &need)[0].node, 0);
    assert!(!cluster.fits(&need));
}
