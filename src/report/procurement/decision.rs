//! The first screen: what to buy, what it costs, and how sure that is.

use super::{FIRST_SCREEN_ROWS, money, risks};
use crate::ledger::Kind;
use crate::report::document::{Block, Chapter, Figure};
use crate::report::words::{self, count, priced, sentence};
use crate::report::{benefit, case, replicas, rivals, timing};
use crate::results::{DesignResult, PoolResult, Results};
use crate::study::Supply;
use crate::units::{Money, grouped};

/// The rest come later in the report.
const MOST_CAUTIONS: usize = 3;

pub(super) fn chapter(results: &Results) -> Chapter {
    let mut cautions: Vec<String> = results.thin_evidence.iter().map(words::advice).collect();
    if cautions.len() > MOST_CAUTIONS {
        let more = cautions.split_off(MOST_CAUTIONS - 1).len();
        cautions.push(format!(
            "The full report lists {more} more such reasons among its warnings."
        ));
    }
    let mut blocks = vec![
        Block::Answer(answer(results)),
        Block::Caution(
            "Indicative only: the evidence is too thin to order on",
            cautions,
        ),
        Block::Caution(
            "Some requests cannot be served",
            results.best().map(replicas::rejections).unwrap_or_default(),
        ),
        Block::Caution("There is a cheaper way", rivals::cheaper(results)),
    ];
    blocks.extend(results.best().map(|best| figures(results, best)));
    blocks.push(Block::Facts(facts(results)));
    if let Some(design) = results.featured_design() {
        let benefit = benefit::before_and_after(results, design, FIRST_SCREEN_ROWS);
        blocks.extend(
            benefit
                .into_iter()
                .flat_map(|benefit| [Block::Table(benefit.grid), Block::Note(benefit.note)]),
        );
        blocks.extend(objectives(results, design));
    }
    Chapter::new("The decision", blocks)
}

/// Pools that differ only in how they are used are one line of an order.
fn hardware(design: &DesignResult) -> String {
    let mut orders: Vec<PoolResult> = Vec::new();
    for pool in design.pools.iter().filter(|pool| pool.count > 0) {
        match orders.iter_mut().find(|order| {
            (&order.node, order.supply, order.elastic) == (&pool.node, pool.supply, pool.elastic)
        }) {
            Some(order) => order.count = order.count.saturating_add(pool.count),
            None => orders.push(pool.clone()),
        }
    }
    words::listed(orders.iter().map(words::order))
}

pub(in crate::report) fn answer(results: &Results) -> String {
    let Some(best) = results.best() else {
        return match results.designs.iter().any(|design| design.meets_sla) {
            true => "No design keeps the service levels within the study's limits, so none is recommended.",
            false => "No design keeps every service level, so none is recommended.",
        }
        .to_owned();
    };
    let is_there = best
        .pools
        .iter()
        .all(|pool| pool.count == 0 || pool.supply == Supply::Existing);
    sentence(&format!(
        "{}{}",
        if is_there { "buy nothing: " } else { "" },
        hardware(best)
    ))
}

fn figures(results: &Results, best: &DesignResult) -> Block {
    let (finance, cost) = (&results.finance, &best.cost);
    let discounted = if finance.discount_rate > 0.0 {
        ", present value"
    } else {
        ""
    };
    let gpus = (best.gpus > 0).then(|| {
        Figure::new(
            if best.rents_by_use() {
                "GPUs, with all rented"
            } else {
                "GPUs"
            },
            grouped(best.gpus as f64),
        )
    });
    let upfront = (cost.upfront > Money::ZERO)
        .then(|| Figure::new("To pay upfront", priced(finance, cost.upfront)));
    let figures = [
        Figure::new("To run in the first year", priced(finance, cost.per_year)),
        Figure::new(
            format!("Total over {}{discounted}", count(finance.years, "year")),
            priced(finance, cost.total),
        ),
    ];
    Block::Figures(upfront.into_iter().chain(figures).chain(gpus).collect())
}

pub(in crate::report) fn facts(results: &Results) -> Vec<(&'static str, String)> {
    let Some(best) = results.best() else {
        return failure(results);
    };
    let schedule = results
        .case
        .as_ref()
        .and_then(|case| case.schedule.as_ref());
    let staging = schedule.and_then(|schedule| timing::staging(&results.finance, schedule));
    let when: Vec<String> = [timing::runway(results), timing::gap(results), staging]
        .into_iter()
        .flatten()
        .collect();
    let range = case::range_summary(results);
    let buying = rivals::purchase(results, best).map(|purchase| purchase.compared(results));
    let facts = [
        ("Range", (!range.is_empty()).then(|| range.join(" "))),
        ("Main risk", risks::all(results, best).into_iter().next()),
        ("In the total", renewal(results, best)),
        ("Why this one", Some(why(results, best))),
        ("When", (!when.is_empty()).then(|| when.join(" "))),
        ("How long it lasts", Some(life(results))),
        ("Against today", Some(money::against_today(results, best))),
        ("Against the cloud", money::against_cloud(results, best)),
        ("Against buying", buying),
    ];
    facts
        .into_iter()
        .filter_map(|(question, answer)| Some((question, answer?)))
        .collect()
}

/// What the total holds besides the first purchase and running it.
fn renewal(results: &Results, best: &DesignResult) -> Option<String> {
    let (finance, ledger) = (&results.finance, &best.cost.ledger);
    let replaced = ledger.sum(|entry| entry.kind.is_capital() && entry.year() > 0);
    let life_left = ledger.sum(|entry| entry.kind == Kind::LifeLeft);
    let parts = [
        (replaced > Money::ZERO).then(|| {
            format!(
                "{} for replacing nodes at the end of their life",
                priced(finance, replaced)
            )
        }),
        (life_left < Money::ZERO).then(|| {
            format!(
                "a credit of {} for the life left at the end, which is not cash",
                priced(finance, -life_left)
            )
        }),
    ];
    let parts = words::listed(parts.into_iter().flatten());
    (!parts.is_empty()).then(|| format!("Before discounting, it includes {parts}."))
}

fn why(results: &Results, best: &DesignResult) -> String {
    let among = match &results.search {
        Some(search) if search.is_proven => format!(
            "the {} that the study allows",
            count(search.space, "design")
        ),
        _ => format!(
            "the {} simulated",
            count(super::simulated(results), "design")
        ),
    };
    if let Some(merit) = case::spend::merit(results, best) {
        return format!("Of {among}, this {merit}.");
    }
    let is_alone = results.designs.len() == 1 && results.search.is_none();
    let reason = match (best.tightest().is_some(), is_alone) {
        (true, true) => {
            "This design keeps every service level (SLA). No other was tried, so a cheaper one may too"
        }
        (true, false) => {
            &format!("Of {among}, this is the cheapest that keeps every service level (SLA)")
        }
        (false, true) => "This is the only design. The study sets no service level to test it by",
        (false, false) => &format!(
            "Of {among}, this is the cheapest. The study sets no service level to test it by"
        ),
    };
    sentence(reason)
}

fn life(results: &Results) -> String {
    if results.best().is_some_and(|best| best.tightest().is_none()) {
        return "The study sets no service level, so it cannot say.".to_owned();
    }
    let searched = results
        .case
        .iter()
        .flat_map(|searched| case::life(results, &searched.life))
        .collect::<Vec<_>>()
        .join(" ");
    match (searched.is_empty(), results.demand.grows()) {
        (false, true) => searched,
        (false, false) => searched + " The study assumes no growth.",
        (true, true) => format!(
            "It holds at {}, which allows for {} of growth. Nothing beyond that was tested.",
            results.demand.required,
            words::long_duration(results.demand.holds_for_years * crate::units::Time::YEAR.secs())
        ),
        (true, false) => format!(
            "It holds at {}. The study assumes no growth.",
            results.demand.required
        ),
    }
}

fn failure(results: &Results) -> Vec<(&'static str, String)> {
    let Some(nearest) = results.featured_design() else {
        return Vec::new();
    };
    let (finance, cost) = (&results.finance, &nearest.cost);
    let about = format!(
        "It would {}. It costs {} upfront and {} over {}. The rest of this report describes it.",
        hardware(nearest),
        priced(finance, cost.upfront),
        priced(finance, cost.total),
        count(finance.years, "year")
    );
    let enough = results
        .ranked()
        .into_iter()
        .find(|design| design.meets_sla)
        .and_then(|design| {
            Some(format!(
                "{} keeps every service level, but its {}.",
                words::capitalised(&results.label(&design.name)),
                design.over_limits.first()?
            ))
        });
    let remedy =
        crate::report::failure::explain(results).and_then(|error| error.remedy().map(sentence));
    let facts = [
        ("The nearest", Some(about)),
        (
            "Why it fails",
            words::plain_why_not(nearest).as_deref().map(sentence),
        ),
        ("Beyond the limits", enough.filter(|_| !nearest.meets_sla)),
        ("What to do", remedy),
        ("When today runs out", timing::runway(results)),
    ];
    facts
        .into_iter()
        .filter_map(|(question, answer)| Some((question, answer?)))
        .collect()
}

fn objectives(results: &Results, design: &DesignResult) -> [Block; 2] {
    let today = results.baseline().filter(|today| today.name != design.name);
    let today = today
        .map(super::service::worst_verdicts)
        .unwrap_or_default();
    let mut worst = super::service::worst_verdicts(design);
    let all = worst.len();
    if all > FIRST_SCREEN_ROWS {
        worst.sort_by(|a, b| a.margin().total_cmp(&b.margin()));
        worst.truncate(FIRST_SCREEN_ROWS);
    }
    let rows = worst.iter().map(|verdict| {
        let attained = words::attained(verdict.cautious(), verdict.share);
        let before = today.iter().find(|before| {
            (&before.workload, &before.objective) == (&verdict.workload, &verdict.objective)
        });
        vec![
            verdict.workload.clone(),
            words::in_full(&verdict.clauses),
            words::target(verdict.share),
            before.map_or(String::new(), |before| {
                words::attained(before.cautious(), before.share)
            }),
            attained,
            words::margin(verdict),
        ]
    });
    let notes = [
        (all > 0).then(|| "Target and achieved are shares of the requests or jobs.".to_owned()),
        (all > 0 && design.checks.len() > 1)
            .then(|| "Each is shown under the hardest condition tested.".to_owned()),
        (all > FIRST_SCREEN_ROWS)
            .then(|| format!("These are the {FIRST_SCREEN_ROWS} tightest of {all}.")),
    ];
    [
        Block::table(
            &[
                "Workload",
                "Service level",
                ">Target",
                ">Today",
                ">Achieved",
                "Outcome",
            ],
            rows,
        ),
        Block::Note(notes.into_iter().flatten().collect::<Vec<_>>().join(" ")),
    ]
}
