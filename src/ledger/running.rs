//! What it costs to keep hardware on site, and to have a site or a cloud at all.

use super::capital::Purchase;
use super::entry::{Entry, Kind};
use super::site::{peak_kw, switch_kw};
use super::usage::{HOURS_A_YEAR, Period};
use crate::study::{Design, Finance, Pool, Supply};
use crate::units::{Money, Span};

/// The quantity is in kWh, without cooling.
pub(super) fn electricity(design: &Design, period: &Period, finance: &Finance) -> Vec<Entry> {
    let pools = design.pools.iter().zip(&period.used.pools);
    let on_site = pools.filter(|(pool, _)| pool.supply.is_on_site() && pool.count > 0);
    let entries = on_site.filter_map(|(pool, used)| {
        let span = pool.in_service(finance).overlap(period.span)?;
        let idle = pool.node.idle_power.kilowatts();
        let peak = pool.node.peak_power.kilowatts();
        let always = (idle * f64::from(pool.count) + switch_kw(pool)) * HOURS_A_YEAR;
        let kwh = (always + (peak - idle) * used.busy) * span.years();
        let entry = Entry::running(span, Kind::Electricity, finance.electricity * finance.pue);
        Some(entry.times(kwh).of_pool(&pool.name))
    });
    entries.collect()
}

fn maintenance(pool: &Pool, nodes: u32, span: Span, finance: &Finance) -> Entry {
    let share_of_price = pool.node.price.unwrap_or_default() * finance.maintenance;
    let yearly = pool.node.quote.maintenance.unwrap_or(share_of_price);
    Entry::running(span, Kind::Maintenance, yearly)
        .times(f64::from(nodes) * span.years())
        .of_pool(&pool.name)
}

/// Each purchase has a warranty of its own.
pub(super) fn after_warranty(purchase: &Purchase, year: Span, finance: &Finance) -> Option<Entry> {
    let Purchase {
        pool,
        nodes,
        service,
        ..
    } = *purchase;
    let uncovered = Span::new(service.from + pool.node.quote.warranty.get(), service.until);
    Some(maintenance(pool, nodes, uncovered.overlap(year)?, finance))
}

/// What a year costs however little is run.
pub(super) fn standing(design: &Design, year: Span, finance: &Finance) -> Vec<Entry> {
    let mut entries = Vec::new();
    for pool in design.pools_on_site() {
        let Some(span) = pool.in_service(finance).overlap(year) else {
            continue;
        };
        let entry = |kind, price: Money, a_year: f64| {
            Entry::running(span, kind, price)
                .times(a_year * span.years())
                .of_pool(&pool.name)
        };
        entries.push(entry(
            Kind::Colocation,
            finance.colocation,
            peak_kw(pool) * 12.0,
        ));
        entries.push(entry(Kind::Licences, finance.licences, pool.gpus() as f64));
        match pool.supply {
            Supply::Existing => entries.push(maintenance(pool, pool.count, span, finance)),
            Supply::Lease => {
                let monthly = pool.node.quote.lease.unwrap_or_default();
                entries.push(entry(Kind::Lease, monthly, f64::from(pool.count) * 12.0));
            }
            _ => {}
        }
    }
    let yearly = |span: Span, kind, price| Entry::running(span, kind, price).times(span.years());
    for span in year.split_at(design.turning_points(finance)) {
        let runs = |pool: &Pool| pool.in_service(finance).contains(span.middle());
        if design.pools_on_site().any(runs) {
            entries.push(yearly(span, Kind::Staff, finance.staff));
            entries.push(yearly(span, Kind::Storage, finance.storage));
        }
    }
    let rents = |pool: &Pool| !pool.supply.is_on_site() && pool.count > 0;
    if design.pools.iter().any(rents) {
        entries.push(yearly(year, Kind::CloudStorage, finance.cloud_storage));
        entries.push(yearly(year, Kind::Egress, finance.cloud_egress));
    }
    entries
}
