//! What the featured design costs, and how that compares with today and with renting.

use super::Sections;
use crate::ledger::Running;
use crate::ledger::compare::payback_months;
use crate::report::case::{self, Topic};
use crate::report::chart::{Axis, BLUE, Bar, Chart, GOLD, Mark, Plot, Series, bars};
use crate::report::document::{Block, Chapter, headed};
use crate::report::grid::Grid;
use crate::report::listing::three_digits;
use crate::report::words::{self, count, priced};
use crate::results::{DesignResult, Renting, Results};
use crate::units::Money;

const MOST_RIVALS: usize = 3;

/// Another way to get the work done.
struct Rival<'a> {
    name: String,
    total: Money,
    cash_flow: Vec<Money>,
    /// None for a design of the study's own.
    offer: Option<&'a Renting>,
}

impl Rival<'_> {
    fn from_design(name: String, design: &DesignResult) -> Self {
        Self {
            name,
            total: design.cost.total,
            cash_flow: design.cost.cash_flow(),
            offer: None,
        }
    }

    fn payback(&self, design: &DesignResult) -> Option<f64> {
        payback_months(&design.cost.cash_flow(), &self.cash_flow).filter(|months| *months > 0.0)
    }

    fn compared(&self, results: &Results, design: &DesignResult) -> String {
        let saving = self.total - design.cost.total;
        let years = count(results.finance.years, "year");
        let amount = priced(&results.finance, saving.abs());
        let payback = self
            .payback(design)
            .map(|months| format!(", and breaks even in month {}", months.ceil()));
        match saving >= Money::ZERO {
            true => format!(
                "It saves {amount} over {years} against {}{}.",
                self.name,
                payback.unwrap_or_default()
            ),
            false => format!("It costs {amount} more over {years} than {}.", self.name),
        }
    }
}

fn is_rented(design: &DesignResult) -> bool {
    design
        .pools
        .iter()
        .all(|pool| pool.count == 0 || !pool.supply.is_on_site())
}

/// The ways of renting everything that keep the SLAs, cheapest first.
fn clouds<'a>(results: &'a Results, design: &DesignResult) -> Vec<Rival<'a>> {
    let offers = results
        .case
        .iter()
        .flat_map(|case| &case.renting)
        .filter(|offer| offer.meets_sla)
        .map(|offer| Rival {
            name: format!("renting {} ({})", offer.node, offer.supply),
            total: offer.total,
            cash_flow: offer.cash_flow.clone(),
            offer: Some(offer),
        });
    let studied = results
        .ranked()
        .into_iter()
        .find(|other| other.passes() && is_rented(other) && other.name != design.name);
    let mut all: Vec<Rival> = offers
        .chain(
            studied.map(|other| Rival::from_design(format!("renting as in {}", other.name), other)),
        )
        .collect();
    all.sort_by(|a, b| a.total.total_cmp(&b.total));
    all
}

fn today(results: &Results, design: &DesignResult) -> Option<Rival<'static>> {
    let today = results
        .baseline()
        .filter(|today| today.name != design.name && today.obstacle.is_none())?;
    let name = if today.meets_sla {
        "today's design"
    } else {
        "today's design, which misses the service levels"
    };
    Some(Rival::from_design(name.to_owned(), today))
}

pub(super) fn against_today(results: &Results, best: &DesignResult) -> String {
    match today(results, best) {
        Some(today) => today.compared(results, best),
        None if best.baseline => "This is today's design.".to_owned(),
        None => "Not compared: the study has no working design of what runs today.".to_owned(),
    }
}

pub(super) fn against_cloud(results: &Results, best: &DesignResult) -> Option<String> {
    let offers = || results.case.iter().flat_map(|case| &case.renting);
    let said = match clouds(results, best).first() {
        _ if is_rented(best) => return None,
        Some(cheapest) => {
            let is_listed = cheapest
                .offer
                .is_some_and(|offer| offer.priced_on.is_some());
            let follows_load = cheapest
                .offer
                .is_some_and(|offer| offer.supply.follows_load());
            let sentences = [
                Some(cheapest.compared(results, best)),
                Some("That is the cheapest way found to rent in place of buying.".to_owned()),
                is_listed.then(|| "Its rate is a list price, before any discount.".to_owned()),
                case::unlike_work(results).filter(|_| follows_load),
            ];
            sentences
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join(" ")
        }
        None if offers().next().is_some() => {
            "No way of renting that was tried keeps the service levels.".to_owned()
        }
        None if results.designs.iter().any(is_rented) => {
            "No rented design in the study passes.".to_owned()
        }
        None if results.case.is_some() => {
            "Not compared: no price was found for renting such hardware.".to_owned()
        }
        None => "Not compared: the study has no design that is all rented.".to_owned(),
    };
    Some(said)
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
        sections.take(Topic::Savings),
        sections.take(Topic::Schedule),
        headed("What each workload costs", showback(design)),
    ];
    Chapter::new("Costs", blocks.into_iter().flatten())
}

fn breakdown(results: &Results, design: &DesignResult) -> Option<Chart> {
    let (cost, finance) = (&design.cost, &results.finance);
    let running = Running::default()
        .lines()
        .into_iter()
        .enumerate()
        .map(|(line, (name, _))| {
            (
                name,
                finance.present_value(cost.years.iter().map(|year| year.running.lines()[line].1)),
            )
        });
    let ends = [
        (
            "Resale",
            cost.resale * -finance.discount(finance.years.into()),
        ),
        ("Replacements, less life left", cost.unequal_life),
    ];
    let mut lines: Vec<(&str, Money)> = [("Upfront", cost.upfront)]
        .into_iter()
        .chain(running)
        .chain(ends)
        .filter(|(_, amount)| !amount.rounds_to_zero())
        .collect();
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
    let sums = |flow: &[Money]| -> Vec<[f64; 2]> {
        (0..flow.len())
            .map(|year| {
                [
                    year as f64,
                    flow[..=year].iter().map(|paid| paid.amount()).sum(),
                ]
            })
            .collect()
    };
    let own = sums(&design.cost.cash_flow());
    let mut rivals = clouds(results, design);
    rivals.truncate(MOST_RIVALS);
    rivals.extend(today(results, design));
    let even = rivals.first().and_then(|rival| {
        let months = rival.payback(design)?;
        let year = ((months / 12.0) as usize).min(own.len().checked_sub(2)?);
        let paid = own[year][1] + (own[year + 1][1] - own[year][1]) * (months / 12.0 - year as f64);
        Some(Series::new(
            format!("Break-even, in month {}", months.ceil()),
            Mark::Diamond,
            GOLD,
            vec![[months / 12.0, paid]],
        ))
    });
    let name = if results.recommended.is_some() {
        "Recommended"
    } else {
        "Nearest design"
    };
    let lines = rivals
        .iter()
        .map(|rival| (words::capitalised(&rival.name), sums(&rival.cash_flow)));
    let lines = [(name.to_owned(), own.clone())]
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
        plot.titled("Cumulative cost")
            .noted("Cash as it is paid, without discounting.")
    })
}

fn years(results: &Results, design: &DesignResult) -> [Block; 2] {
    let (cost, finance) = (&design.cost, &results.finance);
    let row = |when: String, paid: Option<Money>, present: Money, written_off: Option<Money>| {
        let cells = [paid, Some(present), written_off]
            .map(|amount| amount.map_or(String::new(), Money::whole));
        [when].into_iter().chain(cells).collect::<Vec<_>>()
    };
    let mut rows = vec![row(
        "Upfront".to_owned(),
        Some(cost.upfront),
        cost.upfront,
        None,
    )];
    rows.extend(cost.years.iter().zip(1..).map(|(costs, year)| {
        let written_off = (cost.upfront > Money::ZERO).then_some(costs.depreciation);
        row(
            format!("Year {year}"),
            Some(costs.total),
            costs.total * finance.discount(year.into()),
            written_off,
        )
    }));
    if cost.resale > Money::ZERO {
        let back = -cost.resale;
        rows.push(row(
            "Resale".to_owned(),
            Some(back),
            back * finance.discount(finance.years.into()),
            None,
        ));
    }
    if cost.unequal_life != Money::ZERO {
        rows.push(row(
            "Replacements, less life left".to_owned(),
            None,
            cost.unequal_life,
            None,
        ));
    }
    let total = row(
        "Total".to_owned(),
        Some(cost.cash_flow().into_iter().sum()),
        cost.total,
        None,
    );
    let note = format!(
        "Each year is costed at its own load, and discounted from its end at {} a year. The \
         total is worth the same as {} every year.",
        words::target(finance.discount_rate),
        priced(finance, cost.equivalent_annual)
    );
    let grid = Grid::new(
        &[
            "When",
            ">Cash paid",
            ">Present value",
            ">Depreciation (not cash)",
        ],
        rows,
    );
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
            "The first year's running cost and a year's share of the purchase, by who held the \
             hardware. Unit costs also carry the hardware that nothing held."
                .to_owned(),
        ),
        Block::table(
            &["Jobs, by team", ">A year", ">Share"],
            teams.map(|(name, amount)| row(name, *amount, String::new())),
        ),
    ]
}
