//! What the featured design costs, and how that compares with today and with renting.

use super::Sections;
use crate::cost::compare::payback_months;
use crate::cost::{Running, cash_flow};
use crate::report::case;
use crate::report::chart::{Axis, BLUE, Bar, Chart, GOLD, Mark, Plot, Series, bars};
use crate::report::document::{Block, Part, headed};
use crate::report::listing::three_digits;
use crate::report::words::{self, count, priced};
use crate::results::{DesignResult, Results};
use crate::units::{Money, grouped};

const MOST_RIVALS: usize = 3;

/// Another way to get the work done.
struct Rival {
    name: String,
    total: Money,
    cash_flow: Vec<Money>,
}

impl Rival {
    fn of(name: String, design: &DesignResult) -> Self {
        Self { name, total: design.cost.total, cash_flow: cash_flow(&design.cost) }
    }

    fn payback(&self, design: &DesignResult) -> Option<f64> {
        payback_months(&cash_flow(&design.cost), &self.cash_flow).filter(|months| *months > 0.0)
    }

    fn compared(&self, results: &Results, design: &DesignResult) -> String {
        let (saving, years) = (self.total - design.cost.total, count(results.finance.years, "year"));
        let amount = priced(&results.finance, Money(saving.0.abs()));
        let payback = self.payback(design).map(|months| format!(", and breaks even in month {}", months.ceil()));
        match saving >= Money::ZERO {
            true => format!("It saves {amount} over {years} against {}{}.", self.name, payback.unwrap_or_default()),
            false => format!("It costs {amount} more over {years} than {}.", self.name),
        }
    }
}

fn is_rented(design: &DesignResult) -> bool {
    design.pools.iter().all(|pool| pool.count == 0 || !pool.supply.is_on_site())
}

/// The ways of renting everything that keep the SLAs, cheapest first.
fn clouds(results: &Results, design: &DesignResult) -> Vec<Rival> {
    let offers = results.case.iter().flat_map(|case| &case.renting).filter(|it| it.meets_sla).map(|it| Rival {
        name: format!("renting {} ({})", it.node, it.supply),
        total: it.total,
        cash_flow: it.cash_flow.clone(),
    });
    let studied = results.ranked().into_iter().find(|it| it.passes() && is_rented(it) && it.name != design.name);
    let mut all: Vec<Rival> =
        offers.chain(studied.map(|it| Rival::of(format!("renting as in {}", it.name), it))).collect();
    all.sort_by(|a, b| a.total.0.total_cmp(&b.total.0));
    all
}

fn today(results: &Results, design: &DesignResult) -> Option<Rival> {
    let today = results.baseline().filter(|it| it.name != design.name && it.obstacle.is_none())?;
    let name = if today.meets_sla { "today's design" } else { "today's design, which misses the service levels" };
    Some(Rival::of(name.to_owned(), today))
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
            let offer = offers().find(|it| it.total == cheapest.total);
            let is_listed = offer.is_some_and(|it| it.priced_on.is_some());
            let follows_load = offer.is_some_and(|it| !it.supply.starts_with("reserved"));
            let sentences = [
                Some(cheapest.compared(results, best)),
                Some("That is the cheapest way found to rent in place of buying.".to_owned()),
                is_listed.then(|| "Its rate is a list price, before any discount.".to_owned()),
                case::unlike(results).filter(|_| follows_load),
            ];
            sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
        }
        None if offers().next().is_some() => "No way of renting that was tried keeps the service levels.".to_owned(),
        None if results.designs.iter().any(is_rented) => "No rented design in the study passes.".to_owned(),
        None if results.case.is_some() => "Not compared: no price was found for renting such hardware.".to_owned(),
        None => "Not compared: the study has no design that is all rented.".to_owned(),
    };
    Some(said)
}

pub(super) fn part(results: &Results, design: &DesignResult, sections: &mut Sections) -> Part {
    let blocks = [
        vec![Block::charts([breakdown(results, design), cumulative(results, design)].into_iter().flatten())],
        headed("Cash flow", years(results, design)),
        sections.take(case::RENTING),
        sections.take(case::SAVINGS),
        sections.take(case::SCHEDULE),
        headed("What each workload costs", showback(design)),
    ];
    Part::new("Costs", blocks.into_iter().flatten())
}

fn breakdown(results: &Results, design: &DesignResult) -> Option<Chart> {
    let (cost, finance) = (&design.cost, &results.finance);
    let running = Running::default().lines().into_iter().enumerate().map(|(line, (name, _))| {
        let years = cost.years.iter().zip(1..);
        (name, years.map(|(it, year)| it.running.lines()[line].1 * finance.discount(year.into())).sum())
    });
    let ends = [
        ("Resale", cost.resale * -finance.discount(finance.years.into())),
        ("Replacements, less life left", cost.unequal_life),
    ];
    let mut lines: Vec<(&str, Money)> =
        [("Upfront", cost.upfront)].into_iter().chain(running).chain(ends).filter(|it| it.1.0.abs() >= 0.5).collect();
    lines.sort_by(|a, b| b.1.0.total_cmp(&a.1.0));
    let most = lines.first()?.1.0;
    let all: Vec<Bar> = lines.iter().map(|(name, it)| Bar::new(*name, grouped(it.0), it.0 / most, BLUE)).collect();
    let note = format!("Present values in {}, over {}.", finance.currency, count(finance.years, "year"));
    Some(bars(format!("What makes up the total of {}", grouped(cost.total.0)), &all, &[]).noted(note))
}

pub(super) fn cumulative(results: &Results, design: &DesignResult) -> Option<Chart> {
    let sums = |flow: &[Money]| -> Vec<[f64; 2]> {
        (0..flow.len()).map(|year| [year as f64, flow[..=year].iter().map(|paid| paid.0).sum()]).collect()
    };
    let own = sums(&cash_flow(&design.cost));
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
    let name = if results.recommended.is_some() { "Recommended" } else { "Nearest design" };
    let lines = rivals.iter().map(|it| (words::capitalised(&it.name), sums(&it.cash_flow)));
    let lines = [(name.to_owned(), own.clone())].into_iter().chain(lines).enumerate();
    let series = lines.map(|(index, (name, points))| Series::nth(index, name, Mark::Line, points)).chain(even);
    let paid = |sums| Axis::from_zero(format!("Paid so far, {}", results.finance.currency), sums);
    let plot = Plot::new(series.collect(), |years| Axis::whole("Years from now", years), paid);
    (design.cost.total > Money::ZERO)
        .then(|| plot.titled("Cumulative cost").noted("Cash as it is paid, without discounting."))
}

fn years(results: &Results, design: &DesignResult) -> [Block; 2] {
    let (cost, finance) = (&design.cost, &results.finance);
    let row = |when: String, paid: Option<Money>, present: Money, written_off: Option<Money>| {
        let cells = [paid, Some(present), written_off].map(|it| it.map_or(String::new(), |it| grouped(it.0)));
        [when].into_iter().chain(cells).collect::<Vec<_>>()
    };
    let mut rows = vec![row("Upfront".to_owned(), Some(cost.upfront), cost.upfront, None)];
    rows.extend(cost.years.iter().zip(1..).map(|(it, year)| {
        let written_off = (cost.upfront > Money::ZERO).then_some(it.depreciation);
        row(format!("Year {year}"), Some(it.total), it.total * finance.discount(year.into()), written_off)
    }));
    if cost.resale > Money::ZERO {
        let back = cost.resale * -1.0;
        rows.push(row("Resale".to_owned(), Some(back), back * finance.discount(finance.years.into()), None));
    }
    if cost.unequal_life != Money::ZERO {
        rows.push(row("Replacements, less life left".to_owned(), None, cost.unequal_life, None));
    }
    rows.push(row("Total".to_owned(), Some(cash_flow(cost).into_iter().sum()), cost.total, None));
    let note = format!(
        "Each year is costed at its own load, and discounted from its end at {} a year. The total is worth the same as {} every year.",
        words::target(finance.discount_rate),
        priced(finance, cost.equivalent_annual)
    );
    [Block::table(&["When", ">Cash paid", ">Present value", ">Depreciation (not cash)"], rows), Block::Note(note)]
}

fn showback(design: &DesignResult) -> Vec<Block> {
    let shares = &design.showback;
    if shares.per_year <= Money::ZERO {
        return Vec::new();
    }
    let unit = |name: &str| {
        let service = design.services.get(name);
        let units = [
            (service.and_then(|it| it.cost_per_million_tokens), "a million tokens"),
            (service.and_then(|it| it.cost_per_thousand_requests), "a thousand requests"),
            (design.jobs.get(name).and_then(|it| it.cost_per_job), "a job"),
        ];
        units
            .into_iter()
            .find_map(|(cost, unit)| Some(format!("{} for {unit}", three_digits(cost?.0))))
            .unwrap_or_default()
    };
    let row = |name: &str, amount: Money, unit: String| {
        vec![name.to_owned(), grouped(amount.0), words::whole_percent(amount.0 / shares.per_year.0), unit]
    };
    let rows = shares.by_workload.iter().map(|(name, amount)| row(name, *amount, unit(name)));
    let rows = rows.chain([row("Hardware that nothing held", shares.idle, String::new())]);
    let teams = shares.by_team.iter().filter(|_| shares.by_team.len() > 1);
    vec![
        Block::table(&["Workload", ">A year", ">Share", "Unit cost"], rows),
        Block::Note("The first year's running cost and a year's share of the purchase, by who held the hardware. Unit costs also carry the hardware that nothing held.".to_owned()),
        Block::table(&["Jobs, by team", ">A year", ">Share"], teams.map(|(name, it)| row(name, *it, String::new()))),
    ]
}
