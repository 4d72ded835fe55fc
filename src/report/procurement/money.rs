//! What the featured design costs, and how that compares with today and with renting.

use std::collections::BTreeSet;

use super::Sections;
use crate::ledger::{Entry, Kind, Ledger};
use crate::report::case::{self, Topic};
use crate::report::chart::{Axis, BLUE, Bar, Chart, GOLD, Mark, Plot, Series, bars};
use crate::report::document::{Block, Chapter, headed};
use crate::report::grid::Grid;
use crate::report::listing::three_digits;
use crate::report::rivals::{self, is_rented};
use crate::report::words::{self, count, priced};
use crate::results::{DesignResult, Results};
use crate::study::Minimize;
use crate::units::Money;

const MOST_RIVALS: usize = 3;

pub(super) fn against_today(results: &Results, best: &DesignResult) -> String {
    match rivals::today(results, best) {
        Some(today) => today.compared(results),
        None if best.baseline => "This is today's design.".to_owned(),
        None => match results.baseline().and_then(|today| today.obstacle.as_ref()) {
            Some(why) => format!("Not compared, as today's cluster cannot hold the work: {why}."),
            None => "Not compared: the study has no working design of what runs today.".to_owned(),
        },
    }
}

/// None where nothing is bought or leased.
pub(super) fn against_cloud(results: &Results, best: &DesignResult) -> Option<String> {
    if !rivals::orders_nodes(best) {
        return None;
    }
    if results.minimize != Minimize::Cost {
        return Some(
            "Not compared: renting is sized only where the study minimizes cost.".to_owned(),
        );
    }
    let has_offers = results.case.as_ref().map(|case| !case.renting.is_empty());
    let rentals = rivals::rentals(results, best);
    let Some(cheapest) = rentals.first() else {
        let why = match has_offers {
            Some(true) => "No way of renting that was tried keeps the service levels.",
            _ if results.designs.iter().any(is_rented) => "No rented design in the study passes.",
            Some(false) => "Not compared: no price was found for renting such hardware.",
            None => "Not compared: the study has no design that rents in place of buying.",
        };
        return Some(why.to_owned());
    };
    let is_listed = cheapest
        .offer
        .is_some_and(|offer| offer.priced_on.is_some());
    let is_listed = is_listed && results.finance.cloud_discount == 0.0;
    let follows_load = cheapest
        .offer
        .is_some_and(|offer| offer.supply.follows_load());
    let price = if is_listed { ", at list price" } else { "" };
    let sentences = [
        Some(cheapest.compared(results)),
        Some(format!("That is the cheapest way found to rent{price}.")),
        case::list_prices_summary(results),
        case::unlike_work(results).filter(|_| follows_load),
    ];
    Some(
        sentences
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" "),
    )
}

pub(super) fn chapter(
    results: &Results,
    design: &DesignResult,
    sections: &mut Sections,
) -> Chapter {
    let blocks = [
        vec![Block::charts(
            [breakdown(results, design), cumulative(results, design)]
                .into_iter()
                .flatten(),
        )],
        headed("Cash flow", years(results, design)),
        sections.take(Topic::Renting),
        sections.take(Topic::ListPrices),
        sections.take(Topic::Savings),
        sections.take(Topic::Schedule),
        headed("What each workload costs", showback(design)),
        sections.take(Topic::Charge),
    ];
    Chapter::new("Costs", blocks.into_iter().flatten())
}

fn breakdown(results: &Results, design: &DesignResult) -> Option<Chart> {
    let (cost, finance) = (&design.cost, &results.finance);
    let kinds: BTreeSet<Kind> = cost.ledger.entries().map(|entry| entry.kind).collect();
    let line = |kind: Kind| {
        let amount = cost
            .ledger
            .present_value_of(finance.discount_rate, |entry| entry.kind == kind);
        (words::kind(kind), amount)
    };
    let mut lines: Vec<(&str, Money)> = kinds.into_iter().map(line).collect();
    lines.retain(|(_, amount)| !amount.rounds_to_zero());
    lines.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    let (_, most) = *lines.first()?;
    let all: Vec<Bar> = lines
        .iter()
        .map(|(name, amount)| Bar::new(*name, amount.whole(), *amount / most, BLUE))
        .collect();
    let note = format!(
        "Present values in {}, over {}.",
        finance.currency,
        count(finance.years, "year")
    );
    Some(
        bars(
            format!("What makes up the total of {}", cost.total.whole()),
            &all,
            &[],
        )
        .noted(note),
    )
}

pub(super) fn cumulative(results: &Results, design: &DesignResult) -> Option<Chart> {
    let sums = |ledger: &Ledger| -> Vec<[f64; 2]> {
        let corners = ledger.cumulative(results.finance.years).into_iter();
        corners
            .map(|(years, paid)| [years, paid.amount()])
            .collect()
    };
    let own = sums(&design.cost.ledger);
    let mut rivals = rivals::rentals(results, design);
    rivals.truncate(if rivals::orders_nodes(design) {
        MOST_RIVALS
    } else {
        0
    });
    rivals.extend(rivals::purchase(results, design));
    rivals.extend(rivals::today(results, design));
    let even = rivals
        .first()
        .filter(|rival| !rival.is_cheaper())
        .and_then(|rival| {
            let years = rival.versus.payback_months? / 12.0;
            Some(Series::new(
                format!("Break-even, in month {}", rival.versus.payback_month()?),
                Mark::Diamond,
                GOLD,
                vec![[years, design.cost.ledger.paid_by(years).amount()]],
            ))
        });
    let name = if results.recommended.is_some() {
        "Recommended"
    } else {
        "Nearest design"
    };
    let lines = rivals
        .iter()
        .map(|rival| (words::capitalised(&rival.name), sums(&rival.ledger)));
    let lines = [(name.to_owned(), own)]
        .into_iter()
        .chain(lines)
        .enumerate();
    let series = lines
        .map(|(index, (name, points))| Series::nth(index, name, Mark::Line, points))
        .chain(even);
    let paid = |sums| Axis::from_zero(format!("Paid so far, {}", results.finance.currency), sums);
    let plot = Plot::new(
        series.collect(),
        |years| Axis::whole("Years from now", years),
        paid,
    );
    (design.cost.total > Money::ZERO).then(|| {
        let late = results
            .awaited_delivery()
            .map(|_| " The others are counted from the delivery.");
        let note = format!(
            "Cash as it is paid, without discounting.{}",
            late.unwrap_or_default()
        );
        plot.titled("Cumulative cost").noted(note)
    })
}

fn years(results: &Results, design: &DesignResult) -> [Block; 2] {
    let (cost, finance) = (&design.cost, &results.finance);
    let row = |when: String, counts: &dyn Fn(&Entry) -> bool, written_off: Option<Money>| {
        let paid = cost.ledger.sum(counts);
        let present = cost.ledger.present_value_of(finance.discount_rate, counts);
        vec![
            when,
            paid.whole(),
            present.whole(),
            written_off.map_or(String::new(), Money::whole),
        ]
    };
    let row_if_any = |when: String, counts: &dyn Fn(&Entry) -> bool| {
        cost.ledger
            .entries()
            .any(counts)
            .then(|| row(when, counts, None))
    };
    let mut rows = Vec::from_iter(row_if_any("Upfront".to_owned(), &|entry| entry.year() == 0));
    for (costs, year) in cost.years.iter().zip(1..) {
        let written_off = (cost.upfront > Money::ZERO).then_some(costs.depreciation);
        let is_running = |entry: &Entry| entry.year() == year && entry.period.is_some();
        rows.push(row(format!("Year {year}"), &is_running, written_off));
        let is_replacement = |entry: &Entry| entry.year() == year && entry.kind.is_capital();
        rows.extend(row_if_any(
            format!("Replacements, by the end of year {year}"),
            &is_replacement,
        ));
    }
    for kind in [Kind::Resale, Kind::LifeLeft] {
        rows.extend(row_if_any(words::kind(kind).to_owned(), &|entry| {
            entry.kind == kind
        }));
    }
    let note = format!(
        "Running costs follow the load through each year, and are discounted from its end at {} a \
         year. The total is worth the same as {} every year. The workbook has every entry.",
        words::target(finance.discount_rate),
        priced(finance, cost.equivalent_annual)
    );
    let grid = Grid::new(
        &[
            "When",
            ">Amount",
            ">Present value",
            ">Depreciation (not cash)",
        ],
        rows,
    );
    let total = row("Total".to_owned(), &|_| true, None);
    [Block::Table(grid.with_total(total)), Block::Note(note)]
}

fn showback(design: &DesignResult) -> Vec<Block> {
    let shares = &design.showback;
    if shares.per_year <= Money::ZERO {
        return Vec::new();
    }
    let unit = |name: &str| {
        let service = design.services.get(name);
        let units = [
            (
                service.and_then(|service| service.cost_per_million_tokens),
                "a million tokens",
            ),
            (
                service.and_then(|service| service.cost_per_thousand_requests),
                "a thousand requests",
            ),
            (
                design.jobs.get(name).and_then(|jobs| jobs.cost_per_job),
                "a job",
            ),
        ];
        units
            .into_iter()
            .find_map(|(cost, unit)| Some(format!("{} for {unit}", three_digits(cost?.amount()))))
            .unwrap_or_default()
    };
    let row = |name: &str, amount: Money, unit: String| {
        vec![
            name.to_owned(),
            amount.whole(),
            words::whole_percent(amount / shares.per_year),
            unit,
        ]
    };
    let rows = shares
        .by_workload
        .iter()
        .map(|(name, amount)| row(name, *amount, unit(name)));
    let rows = rows.chain([row(
        "Hardware that nothing held",
        shares.idle,
        String::new(),
    )]);
    let teams = shares.by_team.iter().filter(|_| shares.by_team.len() > 1);
    vec![
        Block::table(&["Workload", ">A year", ">Share", "Unit cost"], rows),
        Block::Note(
            "A year at the recorded load and a year's share of the purchase, by who held the \
             hardware. Unit costs also carry the hardware that nothing held."
                .to_owned(),
        ),
        Block::table(
            &["Jobs, by team", ">A year", ">Share"],
            teams.map(|(name, amount)| row(name, *amount, String::new())),
        ),
    ]
}
