//! When to buy, and what that saves against the other ways to do the work.

use super::{Section, Topic};
use crate::report::words::{count, whole_percent};
use crate::report::{rivals, timing};
use crate::results::{
    Api, ApiTotal, Case, Commitment, Dedicated, DesignResult, Order, Results, Schedule,
};
use crate::units::{Money, grouped};

pub(super) fn schedule(results: &Results, schedule: &Schedule) -> Section {
    let all_now = schedule.all_now.whole();
    let first_year = &schedule.first_year_without_buying;
    let mut sentences = vec![
        match schedule.purchases.iter().any(|order| order.year > 1) {
            true => format!(
                "With running costs, buying in stages comes to {}, against {all_now} for all of it now.",
                schedule.staged.whole()
            ),
            false => format!(
                "All of it is needed in the first year. With running costs it comes to {all_now}."
            ),
        },
        match schedule.wait_a_year {
            Some(total) => format!(
                "Waiting a year comes to {}; meanwhile, {first_year}.",
                total.whole()
            ),
            None => format!("Waiting a year is not possible: {first_year}."),
        },
    ];
    if gives_up_today(results) {
        let caveat = "The recommendation does without today's nodes, and the orders below assume that they go now.";
        sentences.insert(0, caveat.to_owned());
    }
    if schedule.has_gap_before_delivery {
        sentences
            .push("Until the first delivery, the other pools cannot keep the SLAs.".to_owned());
    }
    let new = schedule.purchases.iter().map(|order| (order, ""));
    let mut orders: Vec<_> = new
        .chain(
            schedule
                .replacements
                .iter()
                .map(|order| (order, ", to replace")),
        )
        .collect();
    orders.sort_by(|(a, _), (b, _)| a.order_in_months.total_cmp(&b.order_in_months));
    let rows = orders
        .into_iter()
        .map(|(order, purpose)| order_row(results, order, purpose));
    let headings = ["Needed for", "Order", "Pool", ">Nodes", ">In all", ">Price"];
    Section::new(Topic::Schedule, sentences).with_table(&headings, rows)
}

fn gives_up_today(results: &Results) -> bool {
    let owns_nodes = DesignResult::has_existing_nodes;
    results.baseline().is_some_and(owns_nodes) && !results.best().is_some_and(owns_nodes)
}

fn order_row(results: &Results, order: &Order, purpose: &str) -> Vec<String> {
    vec![
        format!("Year {}{purpose}", order.year),
        timing::in_months(&results.finance, order.order_in_months),
        order.pool.clone(),
        grouped(order.nodes.into()),
        grouped(order.nodes_after.into()),
        order.price.whole(),
    ]
}

pub(super) fn savings(results: &Results, case: &Case, best: &DesignResult) -> Section {
    let others = [
        rivals::today(results, best),
        rivals::purchase(results, best),
    ];
    let mut sentences: Vec<String> = others
        .iter()
        .flatten()
        .map(|other| other.compared(results))
        .collect();
    sentences.extend(
        case.dedicated
            .as_ref()
            .map(|dedicated| against_dedicated(dedicated, best)),
    );
    sentences.extend(case.commitment.as_ref().and_then(savings_plan));
    sentences.extend(
        case.api_total
            .as_ref()
            .map(|total| against_api(total, results.finance.years)),
    );
    let headings = ["Per-token API for", ">First year", ">Total", "Billed as"];
    Section::new(Topic::Savings, sentences).with_table(&headings, case.apis.iter().map(api_row))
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

fn against_api(api: &ApiTotal, years: u32) -> String {
    let (services, own) = match api.covers_all_work {
        true => ("all the work", "here"),
        false => ("the services below", "as their share of the total here"),
    };
    format!(
        "A per-token API would charge {} for {services} over {}, against {} {own}. Its latency is not simulated.",
        api.total.whole(),
        count(years, "year"),
        api.own_total.whole()
    )
}

fn api_row(api: &Api) -> Vec<String> {
    let cached = api
        .cached_share
        .map(|share| format!("{} of input cached", whole_percent(share)));
    let batched = api
        .batch_share
        .map(|share| format!("{} in batches", whole_percent(share)));
    let terms: Vec<String> = cached.into_iter().chain(batched).collect();
    let terms = if terms.is_empty() {
        "full price".to_owned()
    } else {
        terms.join(", ")
    };
    vec![
        api.service.clone(),
        api.per_year.whole(),
        api.total.whole(),
        terms,
    ]
}
