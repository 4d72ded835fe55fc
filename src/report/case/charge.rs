//! The rates that recover the cost.

use indexmap::IndexMap;

use super::{Section, Topic};
use crate::ledger::{ChargeRate, discounted_hours};
use crate::report::listing::three_digits;
use crate::report::words::{count, whole_percent};
use crate::results::{Featured, Results};
use crate::units::Money;

pub(super) fn rates(results: &Results, featured: &Featured) -> Section {
    let mut rates = featured.charge_rates.iter();
    if !rates.any(|rate| rate.per_gpu_hour > Money::ZERO) {
        return Section::new(Topic::Charge, []);
    }
    let sentence = format!(
        "Charged on the hours that work is expected to hold, these rates recover the total over {}. Less use needs higher rates.",
        count(results.finance.years, "year")
    );
    let rows = featured
        .charge_rates
        .iter()
        .flat_map(|rate| rows(results, rate));
    Section::new(
        Topic::Charge,
        [sentence]
            .into_iter()
            .chain(shared_rates(results, featured)),
    )
    .with_table(&["Pool", "For an hour of", ">Rate", ">Expected use"], rows)
}

/// Work goes to the first pool that has room, so a later one with the same GPU looks far dearer.
fn shared_rates(results: &Results, featured: &Featured) -> Vec<String> {
    let mut by_gpu: IndexMap<&str, Vec<&ChargeRate>> = IndexMap::new();
    for pool in results
        .featured_design()
        .iter()
        .flat_map(|design| &design.pools)
    {
        let rate = featured
            .charge_rates
            .iter()
            .find(|rate| rate.pool == pool.name);
        if let Some((gpu, rate)) = pool.gpu.as_deref().zip(rate) {
            by_gpu.entry(gpu).or_default().push(rate);
        }
    }
    let hours = |rate: &&ChargeRate| discounted_hours(&rate.gpu_hours, &results.finance);
    let sentence = |(gpu, rates): (&str, Vec<&ChargeRate>)| {
        let recovered: f64 = rates
            .iter()
            .map(|rate| rate.per_gpu_hour.amount() * hours(rate))
            .sum();
        let rate = three_digits(recovered / rates.iter().map(hours).sum::<f64>());
        format!("Several pools have {gpu}, and one rate for them all would be {rate}.")
    };
    by_gpu.retain(|_, rates| rates.len() > 1);
    by_gpu.into_iter().map(sentence).collect()
}

fn rows(results: &Results, rate: &ChargeRate) -> Vec<Vec<String>> {
    let mut pools = results
        .featured_design()
        .into_iter()
        .flat_map(|design| &design.pools);
    let has_gpus = pools.any(|pool| pool.name == rate.pool && pool.gpu.is_some());
    let unit = if has_gpus { "a GPU" } else { "a CPU" };
    let price = |price: Money| three_digits(price.amount());
    let part =
        |name: String, hourly: Money| vec![String::new(), name, price(hourly), String::new()];
    let mut rows = vec![vec![
        rate.pool.clone(),
        unit.to_owned(),
        price(rate.per_gpu_hour),
        whole_percent(rate.expected_use),
    ]];
    let slices = rate.per_slice_hour.iter();
    rows.extend(slices.map(|(profile, hourly)| part(format!("a {profile} slice"), *hourly)));
    rows.extend(
        rate.per_slot_hour
            .map(|hourly| part("a slot".to_owned(), hourly)),
    );
    rows
}
