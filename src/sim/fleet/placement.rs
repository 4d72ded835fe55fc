//! What replicas ask of the cluster, and whether those that must always be there fit in it.

use std::cmp::Reverse;

use crate::cluster::{Claim, Cluster, Host, Need, Placer, Portion, Shape};
use crate::diagnostic::{Error, Result};
use crate::sim::site::place_with_other_layout;
use crate::study::{Deployment, Design, PlacementRule};

/// In the deployment's own pool, then in the pool that stands in for it.
pub(super) fn needs_for(design: &Design, deployment: &Deployment) -> Vec<Need> {
    let host = Host {
        cpus: deployment.cpus,
        memory: deployment.memory,
    };
    let portion = Portion::for_replica(deployment, &design.pools[deployment.pool]);
    let pools = [deployment.pool]
        .into_iter()
        .chain(design.stand_in_of(deployment.pool));
    let shape = |pool| match deployment.device.nodes() {
        1 => Shape::OneNode(vec![(pool, portion)]),
        nodes => Shape::Gang {
            pools: vec![pool],
            gpus: deployment.device.part.gpus(),
            nodes: Some(nodes),
        },
    };
    pools
        .map(|pool| Need {
            shape: shape(pool),
            host,
        })
        .collect()
}

pub(super) fn largest_first(design: &Design) -> Vec<usize> {
    let mut order: Vec<usize> = (0..design.deployments.len()).collect();
    order.sort_by_key(|id| {
        let deployment = &design.deployments[*id];
        let pool = &design.pools[deployment.pool];
        let portion = Portion::for_replica(deployment, pool);
        Reverse((
            portion.share(pool),
            deployment.device.memory(),
            portion.load(),
        ))
    });
    order
}

/// Least-fragmentation weighs the shapes of jobs; for replicas best fit serves the same end.
pub(super) fn placer_for_replicas(design: &Design) -> Placer {
    Placer::plain(match design.scheduler.placement {
        PlacementRule::LeastFragmentation => PlacementRule::BestFit,
        rule => rule,
    })
}

/// The most that jobs can ever have.
pub(in crate::sim) fn beside_fewest_replicas(design: &Design) -> Result<Cluster<'_>> {
    place_fewest(design, |_, _| ())
}

/// Where the replicas that are always there are placed. Empty if they do not fit.
pub(crate) fn fixed_placements(design: &Design) -> Vec<(&Deployment, Claim)> {
    let mut placements = Vec::new();
    match place_fewest(design, |deployment, claim| {
        placements.push((deployment, claim))
    }) {
        Ok(_) => placements,
        Err(_) => Vec::new(),
    }
}

fn place_fewest<'d>(
    design: &'d Design,
    mut on_placed: impl FnMut(&'d Deployment, Claim),
) -> Result<Cluster<'d>> {
    let mut cluster = Cluster::new(&design.pools);
    let mut placer = placer_for_replicas(design);
    for pool in (0..design.pools.len()).filter(|pool| design.pools[*pool].stands_in_for.is_some()) {
        for node in cluster.nodes_of(pool) {
            cluster.set_open(node, false);
        }
    }
    for deployment in largest_first(design)
        .into_iter()
        .map(|id| &design.deployments[id])
    {
        let need = &needs_for(design, deployment)[0];
        for placed in 0..deployment.fewest_replicas() {
            let found = cluster.find(need, &mut placer, &|_| true).or_else(|| {
                place_with_other_layout(&mut cluster, &design.pools, need, |_, _| true)
                    .map(|(placement, _)| placement)
            });
            match found {
                Some(placement) => {
                    cluster.claim(&placement);
                    for claim in placement {
                        on_placed(deployment, claim);
                    }
                }
                None if design.is_degraded() => break,
                None => return Err(no_room(design, deployment, placed)),
            }
        }
    }
    Ok(cluster)
}

fn no_room(design: &Design, deployment: &Deployment, placed: u32) -> Error {
    let Deployment { name, device, .. } = deployment;
    let pool = &design.pools[deployment.pool].name;
    let wanted = deployment.fewest_replicas();
    let cause = match wanted {
        1 => format!("pool `{pool}` has no room for the replica of `{name}`, on {device}"),
        _ => format!(
            "pool `{pool}` has room for {placed} of the {wanted} replicas of `{name}`, each on \
             {device}"
        ),
    };
    let error =
        Error::new(cause).help("add nodes to the pool, or ask for fewer or smaller replicas");
    ["designs", &design.family, "deploy", &deployment.name]
        .iter()
        .rev()
        .fold(error, Error::under)
}
