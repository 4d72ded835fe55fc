//! What a hosted API would charge for the same tokens.

use super::Inputs;
use crate::cost::HOURS_A_YEAR;
use crate::results::Api;

pub(super) fn of(inputs: &Inputs) -> Vec<Api> {
    let (study, result) = (inputs.planner.study, &inputs.winner.result);
    let apis = study.workloads.services.iter().enumerate().filter_map(|(index, service)| {
        let (prices, served) = (service.api_price?, &result.services[&service.name]);
        let in_window = prices.input * served.input_tokens as f64 + prices.output * served.output_tokens as f64;
        let per_year =
            in_window * f64::from(served.stands_for) * (HOURS_A_YEAR / study.workloads.window().hours() / 1e6);
        let trend = |past: u32| {
            study.demand.during(past.into()).0[index] * (1.0 + study.finance.cloud_price_trend).powi(past as i32)
        };
        let total = (0..study.finance.years)
            .map(|past| per_year * trend(past) * study.finance.discount(f64::from(past + 1)))
            .sum();
        Some(Api {
            service: service.name.clone(),
            per_year: per_year * trend(0),
            total,
            own_per_year: result.showback.with_idle(&service.name),
        })
    });
    apis.collect()
}
