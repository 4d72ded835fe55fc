//! Buying against renting: the offers that were simulated, and the list prices around them.

use super::{Section, Topic};
use crate::report::listing::or_dash;
use crate::report::words::{count, whole_percent};
use crate::results::{Case, ListPrice, PriceRange, Renting, Results, gpu_label};
use crate::study::Supply;
use crate::units::{Money, grouped};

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

pub(super) fn offers(results: &Results, case: &Case) -> Section {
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
    if results.awaited_delivery().is_some() && !case.renting.is_empty() {
        sentences
            .push("Each outcome allows for renting in that way until the delivery.".to_owned());
    }
    sentences.extend(case.not_rented.iter().cloned());
    let rows = case.renting.iter().map(|offer| {
        let name = format!("{} {}", offer.node, offer.supply);
        vec![
            name,
            offer.hourly.to_string(),
            offer.total.whole(),
            against_buying(offer),
            or_dash(offer.wins_below_hourly),
            offer.sizing.clone(),
        ]
    });
    let headings = [
        "Instead, rent",
        ">An hour",
        ">Total",
        "Outcome",
        ">Wins below",
        "Sized as",
    ];
    Section::new(Topic::Renting, sentences).with_table(&headings, rows)
}

fn against_buying(offer: &Renting) -> String {
    if !offer.meets_sla {
        return "misses the SLAs".to_owned();
    }
    if offer.versus.saving < Money::ZERO {
        return format!("renting is cheaper by {}", (-offer.versus.saving).whole());
    }
    let mut text = match offer.versus.payback_month() {
        Some(month) => format!("buying breaks even in month {month}"),
        None => "buying is cheaper".to_owned(),
    };
    if let Some(share) = offer.break_even_utilization {
        text += &format!(", or above {} utilization", whole_percent(share));
    }
    text
}

pub(super) fn list_prices(case: &Case) -> Section {
    let Some(first) = case.list_prices.first() else {
        return Section::new(Topic::ListPrices, []);
    };
    let sentence = format!(
        "For an hour of one {}, over the clouds and regions in the catalog. Totals are those of the \
         rental above, at that price.",
        gpu_label(&first.gpu)
    );
    let price = |price: &ListPrice| format!("{} ({})", price.per_gpu_hour, price.node);
    let rows = case.list_prices.iter().map(|range| {
        vec![
            range.supply.name().to_owned(),
            grouped(range.offers.into()),
            price(&range.lowest),
            price(&range.highest),
            format!(
                "{} to {}",
                range.lowest.total.whole(),
                range.highest.total.whole()
            ),
            or_dash(range.wins_below),
        ]
    });
    let headings = [
        "Terms",
        ">Prices",
        "Lowest",
        "Highest",
        ">Total",
        ">Wins below",
    ];
    Section::new(Topic::ListPrices, [sentence]).with_table(&headings, rows)
}

/// For the terms that come nearest to winning.
pub(in crate::report) fn list_prices_summary(results: &Results) -> Option<String> {
    let ranges = results.case.iter().flat_map(|case| &case.list_prices);
    let nearest = ranges.min_by(|a, b| a.lowest.total.total_cmp(&b.lowest.total))?;
    let PriceRange {
        supply,
        lowest,
        highest,
        wins_below,
        offers,
        gpu,
    } = nearest;
    let terms = match supply {
        Supply::Reserved1y => "by the year",
        Supply::Reserved3y => "for three years",
        _ => "on demand",
    };
    let listed = match offers {
        1 => format!("the one known price is {}", lowest.per_gpu_hour),
        _ => format!(
            "{} run from {} to {}",
            count(*offers, "known price"),
            lowest.per_gpu_hour,
            highest.per_gpu_hour
        ),
    };
    let currency = &results.finance.currency;
    Some(format!(
        "Renting the {} {terms} wins below {currency}\u{a0}{} a GPU-hour; {listed}.",
        gpu_label(gpu),
        (*wins_below)?
    ))
}
