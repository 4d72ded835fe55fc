//! Text that is equal for two designs only if they simulate alike. Names of designs and prices are left out.
//!
//! Every field is named, so that a new one cannot be forgotten here.

use std::sync::Arc;

use crate::catalog::NodeType;
use crate::study::{Deployment, Design, Pool, SpotSource};

/// A service that is marked `steady` counts only by the room that it takes.
pub(super) fn of_design(design: &Design, steady: &[bool]) -> String {
    let Design {
        pools,
        deployments,
        scheduler,
        is_degraded,
        name: _,
        family: _,
        parameters: _,
        open: _,
        is_baseline: _,
        room_work: _,
        savings_plan: _,
        obstacle: _,
        assumptions: _,
    } = design;
    let deployments = deployments.iter().map(|it| match steady.get(it.service) {
        Some(true) => format!("{:?}", (it.service, it.pool, it.replicas, it.device.part, it.cpus, it.memory)),
        _ => format!("{} {}", it.pool, of_replicas(it, &pools[it.pool])),
    });
    let (pools, deployments): (Vec<_>, Vec<_>) = (pools.iter().map(of_pool).collect(), deployments.collect());
    format!("{pools:?} {deployments:?} {scheduler:?} {is_degraded}")
}

pub(super) fn of_replicas(deployment: &Deployment, pool: &Pool) -> String {
    let Deployment {
        service,
        replicas,
        device,
        cpus,
        memory,
        speed,
        limits,
        batch_window,
        autoscale,
        cold_start,
        name: _,
        pool: _,
        request_secs: _,
        peak_work: _,
        is_worked_out: _,
    } = deployment;
    let cut = pool.mig().map(|(_, plan)| plan.reconfigure);
    let hardware = (of_node(&pool.node), device.part, pool.sharing.slot(), cut, cpus, memory);
    format!("{:?}", (service, replicas, hardware, &speed.cost, limits, batch_window, autoscale, cold_start))
}

fn of_pool(pool: &Pool) -> String {
    let Pool {
        name,
        node,
        count,
        supply,
        sharing,
        elastic,
        startup,
        spot,
        failures,
        partitions,
        owner,
        stands_in_for,
        discount: _,
        retires_after_years: _,
    } = pool;
    let spot = spot.as_ref().map(|spot| match &spot.source {
        SpotSource::History(history) => format!("{:?} {:?}", Arc::as_ptr(history), spot.notice),
        SpotSource::Model(model) => format!("{model:?} {:?}", spot.notice),
    });
    let rest = (sharing, elastic, startup, spot, failures, partitions, owner, stands_in_for);
    format!("{:?}", (name, of_node(node), count, supply.is_on_site(), rest))
}

fn of_node(node: &NodeType) -> String {
    let NodeType {
        gpu,
        gpus,
        cpus,
        memory,
        interconnect,
        network,
        storage,
        name: _,
        price: _,
        idle_power: _,
        peak_power: _,
        power_is_assumed: _,
        hourly: _,
        rack_units: _,
        source: _,
        priced_on: _,
        quote: _,
    } = node;
    format!("{:?}", (gpu.as_ref().map(|gpu| &gpu.name), gpus, cpus, memory, interconnect, network, storage))
}
