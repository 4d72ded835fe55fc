//! When to buy, and what that saves against the other ways to do the work.

use super::{Section, Topic};
use crate::report::words::{count, whole_percent};
use crate::results::{
    Api, Case, Commitment, Dedicated, DesignResult, Order, Renting, Results, Return, Schedule,
};
use crate::units::{Money, grouped};

pub(super) fn schedule(schedule: &Schedule) -> Section {
    let all_now = schedule.all_now.whole();
    let first_year = &schedule.first_year_without_buying;
    let mut sentences = vec![
        match schedule.purchases.iter().any(|order| order.year > 1) {
            true => format!(
                "Buying in stages costs {}, against {all_now} for all of it now.",
                schedule.staged.whole()
            ),
            false => format!("All of it is needed in the first year, and costs {all_now}."),
        },
        match schedule.wait_a_year {
            Some(total) => format!(
                "Waiting a year costs {}; meanwhile, {first_year}.",
                total.whole()
            ),
            None => format!("Waiting a year is not possible: {first_year}."),
        },
    ];
    if schedule.has_gap_before_delivery {
        sentences
            .push("Until the first delivery, the other pools cannot keep the SLAs.".to_owned());
    }
    let headings = ["Needed for", "Order", "Pool", ">Nodes", ">In all", ">Price"];
    Section::new(Topic::Schedule, sentences)
        .with_table(&headings, schedule.purchases.iter().map(order_row))
}

fn order_row(order: &Order) -> Vec<String> {
    let months = order.order_in_months;
    vec![
        format!("Year {}", order.year),
        if months < 0.5 {
            "now".to_owned()
        } else {
            format!("in {}", count(months.round(), "month"))
        },
        order.pool.clone(),
        grouped(order.nodes.into()),
        grouped(order.nodes_after.into()),
        order.price.whole(),
    ]
}

pub(super) fn savings(results: &Results, case: &Case, best: &DesignResult) -> Section {
    let mut sentences = Vec::new();
    sentences.extend(case.against_today.as_ref().map(against_today));
    sentences.extend(
        case.dedicated
            .as_ref()
            .map(|dedicated| against_dedicated(dedicated, best)),
    );
    sentences.extend(case.commitment.as_ref().and_then(savings_plan));
    sentences.extend(
        case.apis
            .iter()
            .map(|api| against_api(api, results.finance.years)),
    );
    Section::new(Topic::Savings, sentences)
}

fn against_today(today: &Return) -> String {
    let name = if today.other_meets_sla {
        "today's design"
    } else {
        "today's design, which misses the SLAs"
    };
    let mut text = match today.saving >= Money::ZERO {
        true => format!("It saves {} against {name}", today.saving.whole()),
        false => format!("It costs {} more than {name}", (-today.saving).whole()),
    };
    if let Some(months) = today.payback_months.filter(|months| *months > 0.0) {
        text += &format!(", and pays back in month {}", months.ceil());
    }
    if let Some(rate) = today.rate_of_return.filter(|rate| *rate > 0.0) {
        text += &format!(". The rate of return is {} a year", whole_percent(rate));
    }
    text + "."
}

fn against_dedicated(dedicated: &Dedicated, best: &DesignResult) -> String {
    let more = dedicated.total - best.cost.total;
    let difference = match more > Money::ZERO {
        _ if more.rounds_to_zero() => "the same".to_owned(),
        true => format!("{} more", more.whole()),
        false => format!("{} less", more.abs().whole()),
    };
    let nodes = format!(
        "{} × {} ({} GPUs in all)",
        dedicated.nodes,
        dedicated.node,
        grouped(dedicated.gpus as f64)
    );
    let total = dedicated.total.whole();
    format!(
        "Sizing for each workload's peak on dedicated GPUs would buy {nodes} and cost {total}, \
         which is {difference}."
    )
}

fn savings_plan(
    Commitment {
        discount,
        hourly,
        saves_per_year,
    }: &Commitment,
) -> Option<String> {
    let pays = *saves_per_year > Money::ZERO && !saves_per_year.rounds_to_zero();
    let discount = whole_percent(*discount);
    let saving = saves_per_year.whole();
    pays.then(|| format!("A savings plan of {hourly} an hour at {discount} off would save {saving} in the first year."))
}

fn against_api(api: &Api, years: u32) -> String {
    format!(
        "A per-token API would charge {} for {} in the first year ({} over {}), against {} here; its latency is not \
         simulated.",
        api.per_year.whole(),
        api.service,
        api.total.whole(),
        count(years, "year"),
        api.own_per_year.whole()
    )
}

/// Says so where renting by the hour is costed for more or less work than buying is.
pub(in crate::report) fn unlike_work(results: &Results) -> Option<String> {
    results
        .case
        .as_ref()
        .filter(|case| !case.renting.is_empty())?;
    let mut sentences = Vec::new();
    if let Some(month) = results.runs_out_while_costed() {
        sentences.push(format!(
            "After month {month}, renting by the hour pays for work that the recommended design has no room for, \
             which flatters buying."
        ));
    }
    if results
        .best()
        .is_some_and(|best| best.services.values().any(|service| service.stands_for > 1))
    {
        sentences.push(
            "A sampled service scales more calmly than a real one, which flatters renting by \
             the hour."
                .to_owned(),
        );
    }
    (!sentences.is_empty()).then(|| sentences.join(" "))
}

pub(super) fn renting(results: &Results, case: &Case) -> Section {
    let mut sentences = Vec::new();
    if let Some(day) = case
        .renting
        .iter()
        .filter_map(|offer| offer.priced_on.as_ref())
        .min()
    {
        sentences.push(format!(
            "Some rates are list prices from as long ago as {day}. They flatter owning, so \
             enter any discount or quote."
        ));
    }
    sentences.extend(unlike_work(results));
    sentences.extend(case.not_rented.iter().cloned());
    let rows = case.renting.iter().map(|offer| {
        let name = format!("{} {}", offer.node, offer.supply);
        vec![
            name,
            offer.hourly.to_string(),
            offer.total.whole(),
            against_buying(offer),
            offer.sizing.clone(),
        ]
    });
    let headings = ["Instead, rent", ">An hour", ">Total", "Outcome", "Sized as"];
    Section::new(Topic::Renting, sentences).with_table(&headings, rows)
}

fn against_buying(offer: &Renting) -> String {
    if !offer.meets_sla {
        return "misses the SLAs".to_owned();
    }
    if offer.versus.saving < Money::ZERO {
        return format!("renting is cheaper by {}", (-offer.versus.saving).whole());
    }
    let mut text = match offer.versus.payback_months {
        Some(months) => format!("buying breaks even in month {}", months.ceil().max(1.0)),
        None => "buying is cheaper".to_owned(),
    };
    if let Some(share) = offer.break_even_utilization {
        text += &format!(", or above {} utilization", whole_percent(share));
    }
    text
}
