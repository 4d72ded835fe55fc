//! What is paid once.

use serde::{Deserialize, Serialize};

use crate::study::{Finance, Pool, Supply};
use crate::units::Money;

#[derive(Clone, Copy, Debug, Default, derive_more::Add, Serialize, Deserialize)]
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

/// One pool's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Purchase {
    pub capital: Capital,
    pub resale: Money,
    pub life: u32,
}

pub(super) fn switches(pool: &Pool) -> u32 {
    pool.node
        .quote
        .switch
        .map_or(0, |switch| pool.count.div_ceil(switch.nodes))
}

pub(super) fn switch_kw(pool: &Pool) -> f64 {
    pool.node.quote.switch.map_or(0.0, |switch| {
        switch.power.kilowatts() * f64::from(switches(pool))
    })
}

pub(super) fn peak_kw(pool: &Pool) -> f64 {
    pool.node.peak_power.kilowatts() * f64::from(pool.count) + switch_kw(pool)
}

pub(super) fn rack_units(pool: &Pool) -> Option<u64> {
    let of_switches = pool.node.quote.switch.map_or(0, |switch| {
        u64::from(switch.rack_units) * u64::from(switches(pool))
    });
    Some(u64::from(pool.node.rack_units?) * u64::from(pool.count) + of_switches)
}

impl Purchase {
    pub fn for_pool(pool: &Pool, finance: &Finance) -> Self {
        let quote = &pool.node.quote;
        let bought = if pool.supply == Supply::Buy {
            pool.count
        } else {
            0
        };
        let hardware = pool.node.price.unwrap_or_default() * bought.into();
        let network = match quote
            .switch
            .filter(|_| matches!(pool.supply, Supply::Buy | Supply::Lease))
        {
            Some(switch) => switch.price * switches(pool).into(),
            None => hardware * finance.network,
        };
        let tax = (hardware + network) * quote.tax.map_or(0.0, |tax| tax.get());
        let capital = Capital {
            hardware,
            network,
            tax,
            room_work: Money::ZERO,
        };
        Self {
            capital,
            resale: hardware * finance.resale,
            life: quote.life.unwrap_or(finance.years),
        }
    }

    pub(super) fn depreciation(&self, year: u32) -> Money {
        if year <= self.life {
            (self.capital.total() - self.resale) * f64::from(self.life).recip()
        } else {
            Money::ZERO
        }
    }

    fn net_of_resale(&self, years: u32, finance: &Finance) -> Money {
        self.capital.total() - self.resale * finance.discount(years.into())
    }

    /// The even yearly payment over its own life that has the same present cost.
    pub fn equivalent_annual(&self, finance: &Finance) -> Money {
        self.net_of_resale(self.life, finance) * finance.annuity(self.life).recip()
    }

    pub fn unequal_life(&self, finance: &Finance) -> Money {
        if self.life == finance.years {
            return Money::ZERO;
        }
        self.equivalent_annual(finance) * finance.annuity(finance.years)
            - self.net_of_resale(finance.years, finance)
    }
}
