//! Opening results that have the sums of a ledger but not its entries, as those of gpuplan 0.1 do.

use super::Results;
use super::design::DesignResult;
use crate::ledger::{Entry, Kind, Ledger};
use crate::study::Finance;
use crate::units::{Money, Span};

/// Each gets the coarsest ledger that has the same sums.
pub(super) fn with_ledgers(mut results: Results) -> Results {
    for design in results
        .designs
        .iter_mut()
        .filter(|design| design.cost.ledger.is_empty())
    {
        design.cost.ledger = of_design(design, &results.finance);
    }
    let offers = results.case.iter_mut().flat_map(|case| &mut case.renting);
    for offer in offers.filter(|offer| offer.ledger.is_empty()) {
        let entry = |(paid, year): (&Money, u32)| match year {
            0 => Entry::once(0.0, Kind::RoomWork, *paid),
            _ => Entry::running(Span::of_year(year), Kind::Rent, *paid),
        };
        offer.ledger = offer
            .cash_flow
            .iter()
            .zip(0..)
            .map(entry)
            .collect::<Ledger>()
            .priced();
    }
    results
}

fn of_design(design: &DesignResult, finance: &Finance) -> Ledger {
    let cost = &design.cost;
    let end = f64::from(finance.years);
    let life = if cost.unequal_life > Money::ZERO {
        Kind::Hardware
    } else {
        Kind::LifeLeft
    };
    let mut entries = vec![
        Entry::once(0.0, Kind::RoomWork, cost.capital.room_work),
        Entry::once(end, Kind::Resale, -cost.resale),
        Entry::once(end, life, cost.unequal_life / finance.discount(end)),
    ];
    for pool in &design.pools {
        let capital = [
            (Kind::Hardware, pool.capital.hardware),
            (Kind::Network, pool.capital.network),
            (Kind::Tax, pool.capital.tax),
        ];
        entries.extend(
            capital.map(|(kind, amount)| Entry::once(0.0, kind, amount).of_pool(&pool.name)),
        );
    }
    for (costs, year) in cost.years.iter().zip((1..).map(Span::of_year)) {
        let running = costs.running;
        let lines = [
            (Kind::Electricity, running.electricity),
            (Kind::Maintenance, running.maintenance),
            (Kind::Colocation, running.colocation),
            (Kind::Licences, running.licences),
            (Kind::Lease, running.lease),
            (Kind::Staff, running.staff),
            (Kind::Storage, running.storage),
            (Kind::Rent, running.rent),
            (Kind::Egress, running.egress),
        ];
        entries.extend(lines.map(|(kind, amount)| Entry::running(year, kind, amount)));
    }
    entries.into_iter().collect::<Ledger>().priced()
}
