//! The rates that recover the cost.

use super::{Section, Topic};
use crate::ledger::{ChargeRate, discounted_hours};
use crate::report::listing::three_digits;
use crate::report::words::{count, whole_percent};
use crate::results::{Featured, PoolResult, Results};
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
        [sentence].into_iter().chain(one_rate(results, featured)),
    )
    .with_table(&["Pool", "For an hour of", ">Rate", ">Expected use"], rows)
}

/// Work goes to the first pool that has room, so a later one with the same GPU looks far dearer.
fn one_rate(results: &Results, featured: &Featured) -> Option<String> {
    let design = results.featured_design()?;
    let rates = &featured.charge_rates;
    let is_used = |pool: &&PoolResult| rates.iter().any(|rate| rate.pool == pool.name);
    let mut gpus = design.pools.iter().filter(is_used).map(|pool| &pool.gpu);
    let first = gpus.next()?;
    let is_alike = rates.len() > 1 && first.is_some() && gpus.all(|gpu| gpu == first);
    let hours: f64 = rates
        .iter()
        .map(|rate| discounted_hours(&rate.gpu_hours, &results.finance))
        .sum();
    let rate = three_digits(design.cost.total.amount() / hours);
    is_alike
        .then(|| format!("The pools have the same GPU, and one rate for them all would be {rate}."))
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
