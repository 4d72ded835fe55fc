//! What new prices do to the old plan: each entry of its ledger moves with its price.

use super::inputs::{Input, InputChange};
use super::saved::Saved;
use crate::ledger::{Entry, Kind};
use crate::results::{DesignResult, PoolResult, Results};
use crate::study::{Finance, Supply};
use crate::units::Money;

/// A pool of the old plan, with the pool of the new results that has its prices.
type Pair<'a> = (&'a PoolResult, &'a PoolResult);

struct Repricing<'a> {
    pools: Vec<Pair<'a>>,
    old: &'a Saved<'a>,
    new: &'a Finance,
}

/// The change in the plan's `cost.total`. None if an entry has no new price that it can be scaled to.
pub(super) fn price_effect(
    plan: &DesignResult,
    old: &Saved,
    new: &Results,
    changes: &[InputChange],
) -> Option<Money> {
    if changes.iter().any(|change| has_no_line(change, plan)) {
        return None;
    }
    let pools = plan.pools.iter();
    let pools = pools.map(|pool| Some((pool, priced_now(pool, plan, new)?)));
    let repricing = Repricing {
        pools: pools.collect::<Option<_>>()?,
        old,
        new: &new.finance,
    };
    let unpriced = old
        .results
        .featured
        .iter()
        .flat_map(|featured| featured.terms.unpriced.entries());
    let entries = plan.cost.ledger.entries().chain(unpriced);
    let has_quantities = entries.clone().any(|entry| entry.quantity.is_some());
    if !has_quantities && repricing.charges_for_what_was_free() {
        return None;
    }
    entries.map(|entry| repricing.gain(entry)).sum()
}

/// Results do not keep apart what these prices are charged on.
fn has_no_line(change: &InputChange, plan: &DesignResult) -> bool {
    let Input::Key { path, .. } = &change.input else {
        return false;
    };
    let path: Vec<&str> = path.iter().map(String::as_str).collect();
    let mut pools = plan.pools.iter().filter(|pool| pool.count > 0);
    match path[..] {
        ["nodes", node, "quote", "tax" | "maintenance" | "lease"]
        | ["nodes", node, "quote", "switch", "price"] => pools.any(|pool| pool.node == node),
        ["finance", "cloud_price_trend"] => pools.any(|pool| !pool.supply.is_on_site()),
        ["finance", "hardware_price_trend"] => plan.cost.unequal_life != Money::ZERO,
        _ => false,
    }
}

/// The same pool of the same family if there is one, since it may have a discount of its own.
fn priced_now<'a>(
    pool: &'a PoolResult,
    plan: &DesignResult,
    new: &'a Results,
) -> Option<&'a PoolResult> {
    let designs = new.designs.iter();
    let all = designs.flat_map(|design| design.pools.iter().map(move |now| (design, now)));
    let alike = all.filter(|(_, now)| now.node == pool.node && now.supply == pool.supply);
    let nearest =
        alike.max_by_key(|(design, now)| (design.family == plan.family, now.name == pool.name));
    let unused = (pool.count == 0).then_some(pool);
    nearest.map(|(_, now)| now).or(unused)
}

/// What is paid for one of a kind's unit, for the kinds whose price is in `[finance]` alone.
fn rate(kind: Kind, finance: &Finance) -> Option<Money> {
    Some(match kind {
        Kind::Electricity => finance.electricity,
        Kind::Colocation => finance.colocation,
        Kind::Licences => finance.licences,
        Kind::Staff => finance.staff,
        Kind::Storage => finance.storage,
        Kind::CloudStorage => finance.cloud_storage,
        Kind::Egress => finance.cloud_egress,
        _ => return None,
    })
}

impl Repricing<'_> {
    /// Results of gpuplan 0.1 have no entry for such a cost.
    fn charges_for_what_was_free(&self) -> bool {
        let rates = |finance: &Finance| {
            let amounts = [
                finance.electricity,
                finance.colocation,
                finance.licences,
                finance.staff,
                finance.storage,
                finance.cloud_storage,
                finance.cloud_egress,
            ];
            let shares = [finance.maintenance, finance.network, finance.resale];
            amounts.map(Money::amount).into_iter().chain(shares)
        };
        let mut both = rates(&self.old.results.finance).zip(rates(self.new));
        both.any(|(old, new)| old == 0.0 && new > 0.0)
    }

    /// In present value.
    fn gain(&self, entry: &Entry) -> Option<Money> {
        let finance = &self.old.results.finance;
        let [old, new] = self.prices(entry);
        if old == new {
            Some(Money::ZERO)
        } else if entry.kind == Kind::SavingsPlan {
            // What it saves is not in proportion to the price.
            None
        } else if old != Money::ZERO {
            Some(entry.present_value(finance.discount_rate) * (new / old - 1.0))
        } else {
            let with_cooling = if entry.kind == Kind::Electricity {
                finance.pue
            } else {
                1.0
            };
            Some(new * entry.quantity? * with_cooling * finance.discount(entry.after_years))
        }
    }

    /// The old one and the new. An entry that names no pool is priced by them all.
    fn prices(&self, entry: &Entry) -> [Money; 2] {
        let old = &self.old.results.finance;
        if let Some(rates) = rate(entry.kind, old).zip(rate(entry.kind, self.new)) {
            return rates.into();
        }
        let mut prices = [Money::ZERO; 2];
        for (pool, now) in self
            .pools
            .iter()
            .filter(|(pool, _)| entry.pool.is_none() || entry.is_of(&pool.name))
        {
            let weight = if entry.pool.is_some() {
                1.0
            } else {
                pool.count.into()
            };
            prices[0] += self.price(entry.kind, pool, pool, old) * weight;
            prices[1] += self.price(entry.kind, pool, now, self.new) * weight;
        }
        prices
    }

    /// For the old plan's `pool`, at the prices of `priced`. Zero for what a quote fixes.
    fn price(
        &self,
        kind: Kind,
        pool: &PoolResult,
        priced: &PoolResult,
        finance: &Finance,
    ) -> Money {
        let node = priced.price.unwrap_or_default();
        let bought = if pool.supply == Supply::Buy {
            node
        } else {
            Money::ZERO
        };
        let was = pool.capital;
        let has_switches =
            !(was.network - was.hardware * self.old.results.finance.network).rounds_to_zero();
        let has_contract = self
            .old
            .value(&["nodes", &pool.node, "quote", "maintenance"])
            .is_some();
        let hardware = bought * pool.count.into();
        let network = if has_switches {
            was.network
        } else {
            hardware * finance.network
        };
        match kind {
            Kind::Hardware => bought,
            Kind::Network if !has_switches => bought * finance.network,
            Kind::Tax if was.tax > Money::ZERO => hardware + network,
            Kind::Maintenance if !has_contract => node * finance.maintenance,
            Kind::Resale => -hardware * finance.resale,
            Kind::LifeLeft => hardware + network - hardware * finance.resale,
            Kind::Rent | Kind::SavingsPlan => priced.hourly.unwrap_or_default(),
            _ => Money::ZERO,
        }
    }
}
