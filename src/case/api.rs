//! What a hosted API would charge for the same tokens.

use super::Subject;
use crate::ledger::{Entry, HOURS_A_YEAR, Kind, Ledger};
use crate::results::{Api, ApiTotal, ServiceResult};
use crate::study::TokenPrices;
use crate::units::{Money, Share, Span};

/// For each service that has a price, and for them all.
pub(super) fn bills(winner: Subject) -> (Vec<Api>, Option<ApiTotal>) {
    let workloads = &winner.study.workloads;
    let each = (0..workloads.services.len()).filter_map(|service| bill(winner, service));
    let (apis, ledgers): (Vec<Api>, Vec<Ledger>) = each.unzip();
    let ledger: Ledger = ledgers.iter().flat_map(Ledger::entries).cloned().collect();
    let covers_all_work = apis.len() == workloads.names().count();
    let own = &winner.evaluated.result;
    let own_per_year: Money = apis.iter().map(|api| api.own_per_year).sum();
    let share = match covers_all_work || own.showback.per_year == Money::ZERO {
        true => 1.0,
        false => own_per_year / own.showback.per_year,
    };
    let total = (!apis.is_empty()).then(|| ApiTotal {
        per_year: ledger.sum(|entry| entry.year() == 1),
        total: ledger.present_value(winner.study.finance.discount_rate),
        own_total: own.cost.total * share,
        covers_all_work,
        ledger,
    });
    (apis, total)
}

fn input_tokens(served: &ServiceResult) -> u64 {
    served.total(|traffic| traffic.input_tokens)
}

/// None where cached tokens have no price of their own.
fn cached_share(prices: &TokenPrices, served: &ServiceResult) -> Option<f64> {
    let cached = served.total(|traffic| traffic.cached_tokens);
    let simulated = cached as f64 / input_tokens(served).max(1) as f64;
    prices
        .cached_input
        .map(|_| prices.cached_share.map_or(simulated, Share::get))
}

/// For the tokens that were served.
fn price(prices: &TokenPrices, served: &ServiceResult) -> Money {
    let cached = cached_share(prices, served).unwrap_or(0.0);
    let input = prices.input * (1.0 - cached) + prices.cached_input.unwrap_or_default() * cached;
    let output_tokens = served.total(|traffic| traffic.output_tokens);
    let tokens = input * input_tokens(served) as f64 + prices.output * output_tokens as f64;
    let discount = prices
        .batch_discount
        .map_or(TokenPrices::USUAL_BATCH_DISCOUNT, Share::get);
    let batched = prices.batch_share.map_or(0.0, Share::get);
    tokens * (1.0 - batched * discount) / 1e6
}

fn bill(
    Subject {
        study, evaluated, ..
    }: Subject,
    index: usize,
) -> Option<(Api, Ledger)> {
    let service = &study.workloads.services[index];
    let prices = service.api_price?;
    let served = &evaluated.result.services[&service.name];
    let to_a_year = HOURS_A_YEAR / study.workloads.window().hours();
    let at_recorded_load = price(&prices, served) * f64::from(served.stands_for) * to_a_year;
    let entry = |year: Span| {
        let load = study.demand.during(year).factor(index);
        let trend = (1.0 + study.finance.cloud_price_trend).powf(year.from);
        Entry::running(year, Kind::Tokens, at_recorded_load * (load * trend))
    };
    let ledger: Ledger = (1..=study.finance.years)
        .map(Span::of_year)
        .map(entry)
        .collect();
    let api = Api {
        service: service.name.clone(),
        per_year: ledger.sum(|entry| entry.year() == 1),
        total: ledger.present_value(study.finance.discount_rate),
        own_per_year: evaluated.result.showback.with_idle(&service.name),
        cached_share: cached_share(&prices, served),
        batch_share: prices.batch_share.map(Share::get),
    };
    Some((api, ledger))
}
