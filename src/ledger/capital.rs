//! What is paid once: each purchase, its replacements, and what it is worth at the end.

use serde::{Deserialize, Serialize};

use super::entry::{Entry, Kind};
use crate::study::{Design, Finance, Pool, Supply};
use crate::units::{Money, Span};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Capital {
    pub hardware: Money,
    pub network: Money,
    pub tax: Money,
    pub room_work: Money,
}

impl Capital {
    pub fn total(self) -> Money {
        self.hardware + self.network + self.tax + self.room_work
    }
}

/// Nodes of one pool that are ordered together.
#[derive(Clone, Copy)]
pub(crate) struct Purchase<'a> {
    pub pool: &'a Pool,
    pub nodes: u32,
    switches: u32,
    /// In years: when they are first needed, which is when they are paid for.
    pub paid: f64,
    /// From their delivery to the end of their life, or else of the plan.
    pub service: Span,
    pub is_replacement: bool,
}

/// The pool's switches, if it had so many nodes.
pub(super) fn switches(pool: &Pool, nodes: u32) -> u32 {
    let switch = pool.node.quote.switch;
    switch.map_or(0, |switch| nodes.div_ceil(switch.nodes))
}

/// `designs` has the cluster of each year. A pool grows, or stays as it is.
pub(super) fn purchases<'a>(designs: &[&'a Design], finance: &Finance) -> Vec<Purchase<'a>> {
    let end = designs.len() as f64;
    let mut purchases = Vec::new();
    for (years_past, design) in designs.iter().enumerate() {
        let last_year = designs[..years_past].last().into_iter();
        let last_year = last_year.flat_map(|design| &design.pools);
        for pool in design.pools.iter().filter(|pool| pool.supply.is_ordered()) {
            let is_same = |other: &&Pool| other.name == pool.name && other.supply == pool.supply;
            let had = last_year.clone().find(is_same).map_or(0, |pool| pool.count);
            if pool.count <= had {
                continue;
            }
            let life = pool.node.quote.life.map(|life| life.get());
            let serves_from = |delivery: f64| {
                Span::new(
                    delivery,
                    life.map_or(end.max(delivery), |life| delivery + life),
                )
            };
            let paid = years_past as f64;
            let mut purchase = Purchase {
                pool,
                nodes: pool.count - had,
                switches: switches(pool, pool.count) - switches(pool, had),
                paid,
                service: serves_from(paid.max(finance.lead_time_years())),
                is_replacement: false,
            };
            purchases.push(purchase);
            while purchase.service.until < end {
                purchase.paid = purchase.service.until;
                purchase.service = serves_from(purchase.paid);
                purchase.is_replacement = true;
                purchases.push(purchase);
            }
        }
    }
    purchases
}

impl Purchase<'_> {
    fn bought_nodes(&self) -> f64 {
        match self.pool.supply {
            Supply::Buy => self.nodes.into(),
            _ => 0.0,
        }
    }

    pub fn capital(&self, finance: &Finance) -> Capital {
        let node = &self.pool.node;
        let trend = (1.0 + finance.hardware_price_trend).powf(self.paid);
        let hardware = node.price.unwrap_or_default() * self.bought_nodes() * trend;
        let network = match node.quote.switch {
            Some(switch) => switch.price * self.switches.into() * trend,
            None => hardware * finance.network,
        };
        Capital {
            hardware,
            network,
            tax: (hardware + network) * node.quote.tax.map_or(0.0, |tax| tax.get()),
            room_work: Money::ZERO,
        }
    }

    fn resale(&self, finance: &Finance) -> Money {
        self.capital(finance).hardware * finance.resale
    }

    /// The even yearly payment over its service that has the same present cost.
    pub(super) fn equivalent_annual(&self, finance: &Finance) -> Money {
        let life = self.service.years();
        if life <= 0.0 {
            return Money::ZERO;
        }
        let net = self.capital(finance).total() - self.resale(finance) * finance.discount(life);
        net / finance.annuity(life)
    }

    /// Straight-line, over its service.
    pub(super) fn depreciation(&self, year: Span, finance: &Finance) -> Money {
        let served = self.service.overlap(year);
        let share = served.map_or(0.0, |served| served.years() / self.service.years());
        (self.capital(finance).total() - self.resale(finance)) * share
    }

    /// `end` is the plan's, in years.
    pub(super) fn entries(&self, end: f64, finance: &Finance) -> Vec<Entry> {
        let entry = |after_years, kind, amount, quantity| Entry {
            quantity: Some(quantity),
            ..Entry::once(after_years, kind, amount)
                .of_pool(&self.pool.name)
                .priced_after(self.paid)
        };
        let capital = self.capital(finance);
        let resale = self.resale(finance);
        let networked = match self.pool.node.quote.switch {
            Some(_) => self.switches.into(),
            None => self.bought_nodes(),
        };
        let mut entries = vec![
            entry(
                self.paid,
                Kind::Hardware,
                capital.hardware,
                self.bought_nodes(),
            ),
            entry(self.paid, Kind::Network, capital.network, networked),
            entry(self.paid, Kind::Tax, capital.tax, 1.0),
            entry(self.service.until.min(end), Kind::Resale, -resale, 1.0),
        ];
        let years_left = self.service.until - end.max(self.service.from);
        if years_left > 0.0 {
            // So that a long life and a short one are compared by their cost for a year.
            let service_left = self.equivalent_annual(finance) * finance.annuity(years_left);
            let worth = service_left + resale * finance.discount(years_left);
            entries.push(entry(end, Kind::LifeLeft, resale - worth, years_left));
        }
        entries
    }
}

/// Paid when the first hardware comes on site.
pub(super) fn room_work(designs: &[&Design]) -> Option<Entry> {
    let first = designs
        .iter()
        .position(|design| design.has_hardware_on_site())?;
    Some(Entry::once(first as f64, Kind::RoomWork, designs[first].room_work).times(1.0))
}
