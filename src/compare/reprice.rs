//! What new prices do to the old plan: each line of its cost moves with its rate.

use super::inputs::{Input, InputChange};
use super::saved::Saved;
use crate::ledger::Year;
use crate::results::{DesignResult, PoolResult, Results};
use crate::study::{Finance, Supply};
use crate::units::Money;

/// A pool of the old plan, with the pool of the new results that has its prices.
type Pair<'a> = (&'a PoolResult, &'a PoolResult);

struct Repricing<'a> {
    plan: &'a DesignResult,
    pools: Vec<Pair<'a>>,
    old: &'a Finance,
    new: &'a Finance,
}

/// The change in the plan's `cost.total`. None if a line has no new rate that it can be scaled to.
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
        plan,
        pools: pools.collect::<Option<_>>()?,
        old: &old.results.finance,
        new: &new.finance,
    };
    if repricing.moves_an_agreed_amount(old) {
        return None;
    }
    let years = plan.cost.years.iter();
    let running: Vec<Money> = years
        .map(|year| repricing.running(year))
        .collect::<Option<_>>()?;
    Some(repricing.capital()? + repricing.old.present_value(running))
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

/// What an amount gains when its rate goes from `old` to `new`. None if there was no rate.
fn gain(amount: Money, old: Money, new: Money) -> Option<Money> {
    if old == new {
        return Some(Money::ZERO);
    }
    (old > Money::ZERO).then(|| amount * (new / old - 1.0))
}

impl Repricing<'_> {
    fn on_site(&self) -> impl Iterator<Item = &Pair<'_>> {
        let pools = self.pools.iter();
        pools.filter(|(pool, _)| pool.supply.is_on_site() && pool.count > 0)
    }

    fn rents(&self) -> bool {
        let mut pools = self.pools.iter();
        pools.any(|(pool, _)| !pool.supply.is_on_site() && pool.count > 0)
    }

    /// A savings plan and a quote's own maintenance are in a line without following its rate.
    fn moves_an_agreed_amount(&self, old: &Saved) -> bool {
        let family = self.plan.family.as_str();
        let has_savings_plan = old
            .value(&["designs", family, "savings_plan", "hourly"])
            .is_some();
        let moves_rent = self
            .pools
            .iter()
            .any(|(pool, now)| pool.hourly != now.hourly);
        let has_contract = |(pool, _): &Pair| {
            old.value(&["nodes", &pool.node, "quote", "maintenance"])
                .is_some()
        };
        let [upkeep, upkeep_now] = self.upkeep();
        let contracts = self.on_site().filter(|pair| has_contract(pair)).count();
        has_savings_plan && moves_rent || contracts > 0 && upkeep != upkeep_now
    }

    /// A year's maintenance out of warranty, at the old prices and at the new.
    fn upkeep(&self) -> [Money; 2] {
        let mut upkeep = [Money::ZERO; 2];
        for (pool, now) in self.on_site() {
            let count = f64::from(pool.count);
            upkeep[0] += pool.price.unwrap_or_default() * count * self.old.maintenance;
            upkeep[1] += now.price.unwrap_or_default() * count * self.new.maintenance;
        }
        upkeep
    }

    /// With what comes back at the end, and what is replaced before then.
    fn capital(&self) -> Option<Money> {
        let cost = &self.plan.cost;
        let mut paid = Money::ZERO;
        let mut resale = -cost.resale;
        for (pool, now) in self
            .on_site()
            .filter(|(pool, _)| pool.supply == Supply::Buy)
        {
            let was = pool.capital;
            let hardware = now.price? * pool.count.into();
            let has_switches = !(was.network - was.hardware * self.old.network).rounds_to_zero();
            let network = match has_switches {
                true => was.network,
                false => hardware * self.new.network,
            };
            let untaxed = was.hardware + was.network;
            paid += hardware + network - untaxed;
            paid += gain(was.tax, untaxed, hardware + network)?;
            resale += hardware * self.new.resale;
        }
        let at_the_end = self.old.discount(self.old.years.into());
        let net = cost.capital.total() - cost.capital.room_work - cost.resale * at_the_end;
        let net_change = paid - resale * at_the_end;
        Some(net_change + gain(cost.unequal_life, net, net + net_change)?)
    }

    fn running(&self, year: &Year) -> Option<Money> {
        let (old, new) = (self.old, self.new);
        let was = year.running;
        let mut change = Money::ZERO;
        if self.on_site().next().is_some() {
            let [upkeep, upkeep_now] = self.upkeep();
            change += (new.electricity - old.electricity) * year.energy_kwh;
            change += gain(was.maintenance, upkeep, upkeep_now)?;
            change += gain(was.colocation, old.colocation, new.colocation)?;
            change += gain(was.licences, old.licences, new.licences)?;
            change += new.staff - old.staff + new.storage - old.storage;
        }
        if self.rents() {
            let [rent, rent_now] = self.rent(year);
            change += gain(was.rent, rent, rent_now)?;
            change += new.cloud_storage - old.cloud_storage + new.cloud_egress - old.cloud_egress;
        }
        Some(change)
    }

    /// A year's hours at the old opening prices and at the new.
    fn rent(&self, year: &Year) -> [Money; 2] {
        let mut rent = [Money::ZERO; 2];
        for ((pool, now), hours) in self.pools.iter().zip(&year.node_hours) {
            if !pool.supply.is_on_site() {
                rent[0] += pool.hourly.unwrap_or_default() * hours.billed;
                rent[1] += now.hourly.unwrap_or_default() * hours.billed;
            }
        }
        rent
    }
}
