//! The results of `knee` as a table, and its curves as CSV.

use super::listing::{csv, line, or_dash, percent, table, three_digits};
use crate::knee::{KneeOption, KneeResults, Percentiles, Separated};
use crate::units::{Money, rounded};

const USUALLY_SHOWN: usize = 15;

fn row(option: &KneeOption) -> Vec<String> {
    let money = |amount: Option<Money>| or_dash(amount.map(|amount| three_digits(amount.amount())));
    let knee = option.knee.as_ref();
    let price = option.price.as_ref();
    let outcome = match knee {
        Some(knee) => three_digits(knee.rate),
        None if option.fits => "misses SLA".to_owned(),
        None => "cannot run".to_owned(),
    };
    let speed = option.provenance.as_ref().map(|provenance| {
        let error = provenance
            .expected_error
            .map_or_else(|| "?".to_owned(), |error| percent(error.p90) + "%");
        format!(
            "{} ±{error}{}",
            provenance.source,
            if option.caveat.is_some() { " *" } else { "" }
        )
    });
    vec![
        option.name.clone(),
        outcome,
        or_dash(knee.map(|knee| knee.limited_by)),
        money(option.cost()),
        money(knee.and_then(|knee| knee.cost_per_million_tokens)),
        money(price.map(|price| price.per_replica_hour)),
        or_dash(price.map(|price| &price.node)),
        or_dash(speed),
    ]
}

pub(crate) fn summary(results: &KneeResults, show_all: bool) -> String {
    let precision = results
        .precision
        .map_or_else(String::new, |precision| format!(" in {precision}"));
    let lengths = results
        .lengths
        .as_ref()
        .map_or_else(String::new, |lengths| format!(", {}", lengths.description));
    let mut text = line(&format!("{}{precision}{lengths}", results.model));
    let sla = &results.sla;
    text += &line(&format!(
        "SLA: {} for {} of requests. Supply: {}.",
        sla.description,
        sla.share,
        results.supply.name()
    ));

    let options = &results.options;
    let within_sla = options
        .iter()
        .filter(|option| option.knee.is_some())
        .count();
    let usual = USUALLY_SHOWN.min(if within_sla > 0 {
        within_sla
    } else {
        options.len()
    });
    let (shown, hidden) = options.split_at(if show_all { options.len() } else { usual });
    let headings = [
        "Replica",
        ">Requests/s",
        "Limit",
        ">Per 1k requests",
        ">Per 1M tokens",
        ">An hour",
        "Node",
        "Speed",
    ];
    text += &format!("\n{}\n", table(&headings, shown.iter().map(row)));
    if !hidden.is_empty() {
        let count = |is: fn(&KneeOption) -> bool| hidden.iter().filter(|option| is(option)).count();
        let groups = [
            (count(|option| option.cost().is_some()), "that cost more"),
            (
                count(|option| option.knee.is_some() && option.cost().is_none()),
                "without a price",
            ),
            (
                count(|option| option.fits && option.knee.is_none()),
                "that miss the SLA",
            ),
            (count(|option| !option.fits), "that cannot run it"),
        ];
        let groups: Vec<String> = groups
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{count} {what}"))
            .collect();
        text += &line(&format!("--all adds {}.", groups.join(", ")));
    }
    text += "± is the p90 error of the speed model, not of the rate; ? means that it was not validated \
         for this case.\n";
    for option in shown {
        text.extend(
            option
                .caveat
                .iter()
                .map(|caveat| line(&format!("* {}: {caveat}.", option.name))),
        );
    }
    text += &line(&match &results.cheapest {
        Some(name) => format!("Cheapest within the SLA: {name}."),
        None if results.options.iter().any(|option| option.knee.is_some()) => {
            format!(
                "No option within the SLA has a price for the supply `{}`.",
                results.supply.name()
            )
        }
        None if options.iter().all(|option| !option.fits) => "No option can run it.".to_owned(),
        None => "No option keeps the SLA, even when nearly idle.".to_owned(),
    });
    text.extend(
        results
            .separated
            .iter()
            .map(|separated| line(&separation(separated))),
    );
    text.extend(results.notes.iter().map(|note| line(note)));
    text
}

pub(super) fn separation(
    Separated {
        prefill,
        decode,
        pays,
    }: &Separated,
) -> String {
    let cost = prefill.cost_per_thousand_requests + decode.cost_per_thousand_requests;
    format!(
        "Separate prefill and decode replicas {}: {} for 1k requests, with {} prefill replicas ({}) for each \
         that decodes ({}).",
        if *pays {
            "would cost less"
        } else {
            "would not pay"
        },
        three_digits(cost.amount()),
        rounded(decode.rate / prefill.rate, 2),
        prefill.option,
        decode.option
    )
}

pub(super) fn curves(results: &KneeResults) -> String {
    let measures = ["ttft", "tpot", "latency"].into_iter();
    let columns = measures
        .flat_map(|measure| ["p50", "p90", "p99"].map(|rank| format!("{measure}_{rank}_ms")));
    let header = ["option", "rate", "attained"]
        .map(str::to_owned)
        .into_iter()
        .chain(columns)
        .collect();
    let records = results.options.iter().flat_map(|option| {
        option.curve.iter().map(|point| {
            let cells = |spread: Option<Percentiles>| {
                spread.map_or_else(Default::default, |times| {
                    [times.p50, times.p90, times.p99].map(|millis| rounded(millis, 3))
                })
            };
            let times = [point.ttft_ms, point.tpot_ms, point.latency_ms]
                .into_iter()
                .flat_map(cells);
            [
                option.name.clone(),
                rounded(point.rate, 6),
                rounded(point.attained, 6),
            ]
            .into_iter()
            .chain(times)
            .collect()
        })
    });
    csv(std::iter::once(header).chain(records))
}
