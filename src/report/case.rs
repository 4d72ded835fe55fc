//! The search and the case for its answer, as sentences and small tables that any format can set.

use super::listing::or_dash;
use super::words::{self, count, whole_percent};
use crate::results::*;
use crate::units::{Money, grouped, rounded};

pub(super) struct Section {
    pub title: &'static str,
    pub sentences: Vec<String>,
    pub grid: Option<Grid>,
}

/// A heading that starts with `>` is over numbers.
pub(super) struct Grid {
    pub headings: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
}

pub(super) struct Column {
    index: usize,
    pub heading: &'static str,
    pub is_number: bool,
}

impl Column {
    pub fn cell<'a>(&self, row: &'a [String]) -> &'a str {
        row.get(self.index).map_or("", String::as_str)
    }
}

impl Grid {
    /// Those that have something in them.
    pub fn columns(&self) -> Vec<Column> {
        let all = self.headings.iter().enumerate().map(|(index, heading)| Column {
            index,
            heading: heading.trim_start_matches('>'),
            is_number: heading.starts_with('>'),
        });
        all.filter(|column| self.rows.iter().any(|row| !column.cell(row).is_empty())).collect()
    }
}

impl Section {
    pub fn new(title: &'static str, sentences: impl IntoIterator<Item = String>) -> Self {
        Self { title, sentences: sentences.into_iter().collect(), grid: None }
    }

    pub fn with(self, headings: &[&'static str], rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        let rows: Vec<_> = rows.into_iter().collect();
        Self { grid: (!rows.is_empty()).then(|| Grid { headings: headings.to_vec(), rows }), ..self }
    }

    pub fn is_empty(&self) -> bool {
        self.sentences.is_empty() && self.grid.is_none()
    }
}

pub(super) const SEARCH: &str = "The search";
pub(super) const NEIGHBOURS: &str = "One node fewer or more";
pub(super) const LIFE: &str = "How long it lasts";
pub(super) const WEEKS: &str = "From week to week";
pub(super) const SAVINGS: &str = "What it saves";
pub(super) const RENTING: &str = "Buying against renting";
pub(super) const SCHEDULE: &str = "When to buy";
pub(super) const SENSITIVITY: &str = "What would change the answer";

fn amount(money: Money) -> String {
    grouped(money.0)
}

pub(super) fn sections(results: &Results) -> Vec<Section> {
    let mut all: Vec<Section> = results.search.iter().map(|it| search(results, it)).collect();
    if let Some((case, best)) = results.case.as_ref().zip(results.best()) {
        let future =
            Section::new(LIFE, life(results, &case.life)).with(&FORECAST_HEADINGS, forecasts(results, &case.forecasts));
        all.extend([neighbours(case, best), future, weeks(case, best)]);
        all.extend(case.schedule.iter().map(schedule));
        all.extend([savings(results, case, best), renting(results, case), sensitivity(case)]);
    }
    all.retain(|section| !section.is_empty());
    all
}

fn search(results: &Results, search: &Search) -> Section {
    let claim = match (results.recommended.is_some(), search.is_proven, search.is_complete) {
        (true, true, _) => "Nothing cheaper passes: every design that could have been cheaper was simulated.",
        (true, false, true) => {
            "This is the cheapest found. The search assumes that more nodes do no harm, and checks that near the answer."
        }
        (true, false, false) => {
            "This is the cheapest found. There were too many settings to try every combination of them."
        }
        (false, true, _) => "Every design that could be built within the limits was simulated.",
        (false, false, _) => "None was found that passes.",
    };
    let most = search.most_demand.iter().map(|it| {
        let (bound, factor) = (if it.edge.is_lower_bound { "at least" } else { "about" }, rounded(it.edge.factor, 2));
        format!("Within the limits, {bound} {factor} times the study's demand can be carried: {}, for {} upfront and {} in total.", it.design, amount(it.upfront), amount(it.total))
    });
    let sentences = [
        format!("{} of {} designs were simulated.", grouped(search.simulated as f64), grouped(search.space)),
        claim.to_owned(),
    ];
    let rows = search.families.iter().filter(|_| search.families.len() > 1).filter_map(|it| {
        let design = results.design(&it.design)?;
        let why = words::why_not(design).or(results.best().map(|best| match (design.cost.total - best.cost.total).0 {
            _ if best.name == design.name => "recommended".to_owned(),
            more => format!("costs {} more", grouped(more)),
        }));
        Some(vec![
            it.family.clone(),
            grouped(design.gpus as f64),
            or_dash(design.obstacle.is_none().then(|| amount(design.cost.total))),
            or_dash(why),
        ])
    });
    Section::new(SEARCH, sentences.into_iter().chain(most)).with(&["Best of", ">GPUs", ">Total", "Outcome"], rows)
}

fn neighbours(case: &Case, best: &DesignResult) -> Section {
    let rows = case.neighbours.iter().map(|it| {
        let outcome = it.obstacle.clone().or(it.tightest.as_ref().map(|verdict| {
            let state = verdict.binds.as_ref().map_or("met".to_owned(), |binds| format!("MISSED, {binds}"));
            format!("{state}: {} {} for {}", verdict.workload, verdict.objective, words::score(verdict))
        }));
        let change = (it.total - best.cost.total).0;
        vec![
            it.pool.clone(),
            grouped(it.count.into()),
            or_dash(
                it.obstacle.is_none().then(|| format!("{}{}", if change > 0.0 { "+" } else { "" }, grouped(change))),
            ),
            or_dash(outcome),
        ]
    });
    Section::new(NEIGHBOURS, []).with(&["Pool", ">Nodes", ">Change in cost", "SLAs"], rows)
}

pub(super) fn life(results: &Results, life: &Life) -> Vec<String> {
    let load = life.spare.zip(life.breaks_at_load).map(|(edge, load)| {
        let load = if load == 1.0 {
            "the recorded load".to_owned()
        } else {
            format!("{} times the recorded load", rounded(load, 2))
        };
        match edge.factor {
            1.0 => format!("It keeps the SLAs at {load}, with nothing to spare: 2% more and one is missed."),
            _ => format!("It keeps the SLAs {} {load}.", if edge.is_lower_bound { "to at least" } else { "up to" }),
        }
    });
    let grows = results.demand.grows();
    let time = match life.runs_out_in_month {
        Some(month) => Some(format!("On the expected demand it runs out in month {month}.")),
        None => grows.then(|| format!("On the expected demand it lasts beyond month {}.", life.months_checked)),
    };
    load.into_iter().chain(time).collect()
}

const FORECAST_HEADINGS: [&str; 5] = ["Forecast", ">Growth", ">GPUs needed", "If you choose", "Then"];

fn forecasts(results: &Results, forecasts: &[Forecast]) -> impl Iterator<Item = Vec<String>> {
    forecasts.iter().flat_map(move |forecast| {
        forecast.finalists.iter().enumerate().map(move |(place, bet)| {
            let then = match (bet.overspend, bet.runs_out_in_month) {
                (Some(more), _) if more.0 < 0.5 => "it is the right size".to_owned(),
                (Some(more), _) => format!("it holds, and costs {} more than was needed", amount(more)),
                (None, Some(month)) => format!("it runs out in month {month}"),
                (None, None) => "it holds, but without the headroom".to_owned(),
            };
            let head = [
                forecast.name.clone(),
                whole_percent(forecast.growth),
                or_dash(forecast.right_size.as_ref().map(|it| grouped(it.gpus as f64))),
            ];
            head.map(|cell| if place == 0 { cell } else { String::new() })
                .into_iter()
                .chain([results.label(&bet.design), then])
                .collect()
        })
    })
}

fn weeks(case: &Case, best: &DesignResult) -> Section {
    let needs: Vec<String> = case
        .weeks
        .iter()
        .map(|week| week.needs.as_ref().map_or("more".to_owned(), |it| grouped(it.gpus as f64)))
        .collect();
    let gpus = || case.weeks.iter().filter_map(|week| Some(week.needs.as_ref()?.gpus as f64));
    let range = gpus().reduce(f64::min).zip(gpus().reduce(f64::max)).map(|(least, most)| {
        let whole = grouped(best.gpus as f64);
        [
            format!(
                "Sized on one week of the log alone, the answer runs from {} to {} GPUs; on all of it, {whole}.",
                grouped(least),
                grouped(most)
            ),
            format!("In order: {}.", needs.join(" / ")),
        ]
    });
    Section::new(WEEKS, range.into_iter().flatten())
}

fn schedule(schedule: &Schedule) -> Section {
    let waiting = match schedule.wait_a_year {
        Some(total) => {
            format!("Waiting a year costs {}; meanwhile, {}.", amount(total), schedule.first_year_without_buying)
        }
        None => format!("Waiting a year is not possible: {}.", schedule.first_year_without_buying),
    };
    let now = match schedule.purchases.iter().any(|order| order.year > 1) {
        true => format!(
            "Buying in stages costs {}, against {} for all of it now.",
            amount(schedule.staged),
            amount(schedule.all_now)
        ),
        false => format!("All of it is needed in the first year, and costs {}.", amount(schedule.all_now)),
    };
    let gap = schedule
        .has_gap_before_delivery
        .then(|| "Until the first delivery, the other pools cannot keep the SLAs.".to_owned());
    let rows = schedule.purchases.iter().map(|it| {
        let when = if it.order_in_months < 0.5 {
            "now".to_owned()
        } else {
            format!("in {}", count(it.order_in_months.round(), "month"))
        };
        vec![
            format!("Year {}", it.year),
            when,
            it.pool.clone(),
            grouped(it.nodes.into()),
            grouped(it.nodes_after.into()),
            amount(it.price),
        ]
    });
    Section::new(SCHEDULE, [now, waiting].into_iter().chain(gap))
        .with(&["Needed for", "Order", "Pool", ">Nodes", ">In all", ">Price"], rows)
}

/// Such as "saves 1,000 against X, and pays back in month 9".
pub(super) fn gain(it: &Return, against: &str) -> String {
    let saving = if it.saving >= Money::ZERO {
        format!("saves {} against {against}", amount(it.saving))
    } else {
        format!("costs {} more than {against}", amount(it.saving * -1.0))
    };
    let payback = it
        .payback_months
        .filter(|months| *months > 0.0)
        .map(|months| format!(", and pays back in month {}", months.ceil()));
    saving + &payback.unwrap_or_default()
}

pub(super) fn against_today(it: &Return) -> String {
    let rate = it
        .rate_of_return
        .filter(|rate| *rate > 0.0)
        .map(|rate| format!(" The rate of return is {} a year.", whole_percent(rate)));
    format!(
        "It {}.{}",
        gain(it, if it.other_meets_sla { "today's design" } else { "today's design, which misses the SLAs" }),
        rate.unwrap_or_default()
    )
}

fn savings(results: &Results, case: &Case, best: &DesignResult) -> Section {
    let dedicated = case.dedicated.iter().map(|it| {
        let (more, nodes) = (
            (it.total - best.cost.total).0,
            format!("{} × {} ({} GPUs in all)", it.nodes, it.node, grouped(it.gpus as f64)),
        );
        let difference = if more.abs() < 0.5 {
            "the same".to_owned()
        } else {
            format!("{} {}", grouped(more.abs()), if more > 0.0 { "more" } else { "less" })
        };
        format!(
            "Sizing for each workload's peak on dedicated GPUs would buy {nodes} and cost {}, which is {difference}.",
            amount(it.total)
        )
    });
    let commitment = case.commitment.iter().filter(|it| it.saves_per_year.0 >= 0.5).map(|it| {
        format!(
            "A savings plan of {} an hour at {} off would save {} in the first year.",
            it.hourly,
            whole_percent(it.discount),
            amount(it.saves_per_year)
        )
    });
    let apis = case.apis.iter().map(|it| {
        let (years, own) = (count(results.finance.years, "year"), amount(it.own_per_year));
        format!("A per-token API would charge {} for {} in the first year ({} over {years}), against {own} here; its latency is not simulated.", amount(it.per_year), it.service, amount(it.total))
    });
    Section::new(SAVINGS, case.against_today.iter().map(against_today).chain(dedicated).chain(commitment).chain(apis))
}

/// Says so where renting by the hour is costed for more or less work than buying is.
pub(super) fn unlike(results: &Results) -> Option<String> {
    let case = results.case.as_ref().filter(|case| !case.renting.is_empty())?;
    let late = case.life.runs_out_in_month.filter(|month| month / 12 < results.finance.years).map(|month| {
        format!("After month {month}, renting by the hour pays for work that the recommended design has no room for, which flatters buying.")
    });
    let is_sampled = results.best().is_some_and(|best| best.services.values().any(|it| it.stands_for > 1));
    let sampled = is_sampled.then(|| {
        "A sampled service scales more calmly than a real one, which flatters renting by the hour.".to_owned()
    });
    [late, sampled].into_iter().flatten().reduce(|all, next| format!("{all} {next}"))
}

fn renting(results: &Results, case: &Case) -> Section {
    let rows = case.renting.iter().map(|it| {
        let outcome = match it.versus.payback_months {
            _ if !it.meets_sla => "misses the SLAs".to_owned(),
            _ if it.versus.saving < Money::ZERO => format!("renting is cheaper by {}", amount(it.versus.saving * -1.0)),
            Some(months) => format!("buying breaks even in month {}", months.ceil().max(1.0)),
            None => "buying is cheaper".to_owned(),
        };
        let above = it
            .break_even_utilization
            .filter(|_| it.meets_sla)
            .map(|share| format!(", or above {} utilization", whole_percent(share)));
        vec![
            format!("{} {}", it.node, it.supply),
            it.hourly.to_string(),
            amount(it.total),
            outcome + &above.filter(|_| it.versus.saving >= Money::ZERO).unwrap_or_default(),
            it.sizing.clone(),
        ]
    });
    let oldest = case.renting.iter().filter_map(|it| it.priced_on.as_ref()).min();
    let caveat = oldest.map(|day| {
        format!(
            "Some rates are list prices from as long ago as {day}. They flatter owning, so enter any discount or quote."
        )
    });
    Section::new(RENTING, caveat.into_iter().chain(unlike(results)).chain(case.not_rented.iter().cloned()))
        .with(&["Instead, rent", ">An hour", ">Total", "Outcome", "Sized as"], rows)
}

fn sensitivity(case: &Case) -> Section {
    let rows = case.sensitivity.iter().map(|it| {
        let turn = |turn: &Option<Turn>| match turn {
            Some(turn) if it.input == "growth" => format!("past {} a year, {}", whole_percent(turn.at), turn.then),
            Some(turn) if turn.at.abs() < 0.015 => format!("by under 2%, {}", turn.then),
            Some(turn) => format!("by {}, {}", whole_percent(turn.at.abs()), turn.then),
            None => "no change found".to_owned(),
        };
        vec![it.input.clone(), turn(&it.down), turn(&it.up), it.note.clone().unwrap_or_default()]
    });
    Section::new(SENSITIVITY, []).with(&["Input", "If it falls", "If it rises", "Note"], rows)
}
