//! What renting would cost at every list price that is known for the winner's GPU.

use super::Subject;
use super::offer::Offer;
use super::swap::{can_replace, is_replaced};
use crate::ledger;
use crate::results::{ListPrice, PriceRange, Rental};
use crate::study::{Pool, Supply};
use crate::units::Money;

/// Spot is left out: its price means little without its supply.
pub(super) fn ranges(winner: Subject, offers: &[Offer]) -> Vec<PriceRange> {
    let replaced = winner.design.pools.iter().filter(|pool| is_replaced(pool));
    let Some(bought) = replaced.max_by_key(|pool| pool.gpus()) else {
        return Vec::new();
    };
    let supplies = [Supply::OnDemand, Supply::Reserved1y, Supply::Reserved3y];
    let range = |supply| range(winner, bought, supply, offers);
    supplies.into_iter().filter_map(range).collect()
}

fn range(winner: Subject, bought: &Pool, supply: Supply, offers: &[Offer]) -> Option<PriceRange> {
    let finance = &winner.study.finance;
    let gpu = bought.node.gpu_name()?;
    let is_like = |offer: &&Offer| {
        offer.meets_sla
            && offer.rental == Rental::Plain(supply)
            && offer.pool().node.gpu_name() == Some(gpu)
    };
    let total = |offer: &Offer| offer.ledger(finance).present_value(finance.discount_rate);
    let simulated = offers
        .iter()
        .filter(is_like)
        .min_by(|a, b| total(a).total_cmp(&total(b)))?;
    let gpus = simulated.pool().node.billing_units();
    let simulated_rate = ledger::hourly_rate(simulated.pool(), 1, finance) / gpus;
    let rent = simulated.rent_in(&simulated.ledger(finance), finance);
    if simulated_rate == Money::ZERO {
        return None;
    }

    let catalog = &winner.study.library.catalog;
    let mut prices = Vec::new();
    let mut count = 0;
    for node in catalog
        .nodes_on_offer()
        .filter(|node| can_replace(node, &bought.node))
    {
        let Some(listed) = supply.hourly(node) else {
            continue;
        };
        let regions = catalog
            .regions(&node.name)
            .filter(|regions| supply.among(regions.lowest).is_some());
        count += regions.map_or(1, |regions| regions.count);
        let ends = regions
            .iter()
            .flat_map(|regions| [regions.lowest, regions.highest]);
        for hourly in ends.filter_map(|end| supply.among(end)).chain([listed]) {
            let per_gpu_hour = hourly * (1.0 - finance.cloud_discount) / node.billing_units();
            prices.push(ListPrice {
                node: node.name.clone(),
                per_gpu_hour,
                total: total(simulated) + rent * (per_gpu_hour / simulated_rate - 1.0),
            });
        }
    }
    prices.sort_by(|a, b| a.per_gpu_hour.total_cmp(&b.per_gpu_hour));
    Some(PriceRange {
        supply,
        gpu: gpu.to_owned(),
        offers: count,
        lowest: prices.first()?.clone(),
        highest: prices.last()?.clone(),
        wins_below: simulated
            .wins_below_hourly(winner)
            .map(|hourly| hourly / gpus),
    })
}
