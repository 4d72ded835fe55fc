//! What a hosted API would charge for the same tokens.

use super::Subject;
use crate::ledger::HOURS_A_YEAR;
use crate::results::Api;

pub(super) fn bills(winner: Subject) -> Vec<Api> {
    (0..winner.study.workloads.services.len())
        .filter_map(|service| bill(winner, service))
        .collect()
}

fn bill(
    Subject {
        study, evaluated, ..
    }: Subject,
    index: usize,
) -> Option<Api> {
    let service = &study.workloads.services[index];
    let prices = service.api_price?;
    let served = &evaluated.result.services[&service.name];
    let for_a_million =
        prices.input * served.input_tokens as f64 + prices.output * served.output_tokens as f64;
    let to_a_year = HOURS_A_YEAR / study.workloads.window().hours() / 1e6;
    let at_recorded_load = for_a_million * f64::from(served.stands_for) * to_a_year;
    let in_year = |years_past: u32| {
        let load = study.demand.during(years_past.into()).factor(index);
        let price = (1.0 + study.finance.cloud_price_trend).powi(years_past as i32);
        at_recorded_load * (load * price)
    };
    Some(Api {
        service: service.name.clone(),
        per_year: in_year(0),
        total: study
            .finance
            .present_value((0..study.finance.years).map(in_year)),
        own_per_year: evaluated.result.showback.with_idle(&service.name),
    })
}
