//! Every financial figure is a sum of a ledger's entries, in seeded random studies.

use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::Value;

use crate::lab::*;

fn list<'v>(value: &'v Value, key: &str) -> &'v [Value] {
    value[key].as_array().map_or(&[], Vec::as_slice)
}

fn sum(ledger: &Value, rate: f64, counts: impl Fn(&Value) -> bool) -> f64 {
    let entries = ledger
        .as_array()
        .unwrap()
        .iter()
        .filter(|entry| counts(entry));
    entries
        .map(|entry| at(entry, "amount") / (1.0 + rate).powf(at(entry, "after_years")))
        .sum()
}

fn present_value(ledger: &Value, rate: f64) -> f64 {
    sum(ledger, rate, |_| true)
}

fn year(entry: &Value) -> usize {
    at(entry, "after_years").ceil() as usize
}

fn is_running(entry: &Value) -> bool {
    entry.get("period").is_some()
}

/// With running costs as they run up.
fn paid_by(ledger: &Value, years: f64) -> f64 {
    let paid = |entry: &Value| match entry.get("period") {
        Some(period) => {
            let (from, until) = (at(period, "from"), at(period, "until"));
            at(entry, "amount") * ((years - from) / (until - from)).clamp(0.0, 1.0)
        }
        None if at(entry, "after_years") <= years => at(entry, "amount"),
        None => 0.0,
    };
    ledger.as_array().unwrap().iter().map(paid).sum()
}

#[track_caller]
fn assert_same(value: &Value, path: &str, expected: f64) {
    let found = at(value, path);
    assert!(
        (found - expected).abs() < 0.01,
        "{path} is {found}, and the ledger gives {expected}"
    );
}

fn random_study(seed: u64) -> (Lab, String) {
    let mut random = seeded(seed);
    let job = |index: u32| {
        format!(
            " {},{},{}",
            index * 900,
            random.random_range(600..4000),
            [1, 4, 8][index as usize % 3]
        )
    };
    let jobs: String = (0..96).map(job).collect();
    let mut pick = |options: &[&'static str]| *options.choose(&mut random).unwrap();
    let study = format!(
        "horizon = '1d'
         jobs.work = {{ trace = 'jobs.csv', sla = [{{ wait = '1h', share = 0.9 }}] }}
         nodes.quoted = {{ like = 'box', price = {}, quote = {{ {} {} {} lease = 3000 }} }}
         demand.growth = {}
         designs.today = {{ baseline = true, pools.old = {{ node = 'box', count = 2, supply = '{}' }} }}
         [designs.a]
         room_work = {}
         [designs.a.pools]
         {}
         new = {{ node = 'quoted', count = {{ from = 1, to = 9 }}, supply = '{}' }}
         {}
         [finance]
         start = 2027-02-15
         years = {}
         discount_rate = {}
         lead_time = '{}'
         resale = {}
         staff = {}
         hardware_price_trend = {}
         cloud_price_trend = {}",
        pick(&["100000", "400000"]),
        pick(&["", "life = '2.5y',", "life = 2,", "life = 7,"]),
        pick(&["", "warranty = 1, tax = 0.2,"]),
        pick(&["", "switch = { nodes = 2, price = 9000, power = '1kW' },"]),
        pick(&["0", "0.3"]),
        pick(&["existing", "on-demand"]),
        pick(&["0", "5000"]),
        pick(&["", "old = { node = 'box', count = 1, supply = 'existing', retires = 2028-06-01 }"]),
        pick(&["buy", "buy", "buy", "lease"]),
        pick(&["", "burst = { node = 'box', count = 2, supply = 'on-demand', elastic = true }"]),
        pick(&["3", "4"]),
        pick(&["0", "0.08"]),
        pick(&["0s", "0s", "120d"]),
        pick(&["0", "0.2"]),
        pick(&["0", "20000"]),
        pick(&["0", "-0.15"]),
        pick(&["0", "-0.1"]),
    );
    (Lab::jobs(&format!("submit,duration,gpus{jobs}")), study)
}

fn check_design(design: &Value, rate: f64) {
    let (cost, ledger) = (&design["cost"], &design["cost"]["ledger"]);
    assert_same(cost, "total", present_value(ledger, rate));
    assert_same(cost, "upfront", sum(ledger, 0.0, |entry| year(entry) == 0));
    assert_same(cost, "per_year", at(cost, "years.0.total"));
    let mut released_total = at(cost, "upfront") + at(cost, "unequal_life");
    for (costs, number) in list(cost, "years").iter().zip(1..) {
        let running = sum(ledger, 0.0, |entry| {
            is_running(entry) && year(entry) == number
        });
        let lines = costs["running"].as_object().unwrap().values();
        assert_same(costs, "total", running);
        assert_same(costs, "total", lines.filter_map(Value::as_f64).sum());
        released_total += running / (1.0 + rate).powi(number as i32);
    }
    let resale = at(cost, "resale") / (1.0 + rate).powi(list(cost, "years").len() as i32);
    assert_same(cost, "total", released_total - resale);
    for pool in list(design, "pools") {
        let is_hardware =
            |entry: &Value| entry["pool"] == pool["name"] && entry["kind"] == "hardware";
        assert_same(
            pool,
            "capital.hardware",
            sum(ledger, 0.0, |entry| is_hardware(entry) && year(entry) == 0),
        );
    }
}

/// Says whether it had a payback and a rate of return to check.
fn check_return(versus: &Value, own: &Value, other: &Value, rate: f64) -> bool {
    let until_delivery = at(versus, "until_delivery");
    let saving = present_value(other, rate) - present_value(own, rate);
    assert_same(versus, "saving", saving - until_delivery);
    let found = versus["payback_months"]
        .as_f64()
        .zip(versus["rate_of_return"].as_f64());
    let Some((months, rate_of_return)) = found.filter(|_| until_delivery == 0.0) else {
        return false;
    };
    let ahead = |months: f64| paid_by(other, months / 12.0) - paid_by(own, months / 12.0);
    assert!(ahead(months + 1e-6) > -1.0 && ahead(months - 0.05) < 0.0);
    assert!(
        (present_value(other, rate_of_return) - present_value(own, rate_of_return)).abs() < 1.0
    );
    true
}

fn check_schedule(schedule: &Value, best: &Value, rate: f64) {
    assert_same(schedule, "all_now", at(best, "cost.total"));
    assert_same(schedule, "staged", present_value(&schedule["ledger"], rate));
    let orders = [list(schedule, "purchases"), list(schedule, "replacements")].concat();
    let is_paid = |entry: &Value| {
        ["hardware", "network", "tax"]
            .iter()
            .any(|kind| entry["kind"] == *kind)
    };
    let ordered: f64 = orders.iter().map(|order| at(order, "price")).sum();
    assert!((ordered - sum(&schedule["ledger"], 0.0, is_paid)).abs() < 0.01);
    if list(schedule, "purchases")
        .iter()
        .all(|order| order["year"] == 1)
    {
        assert_same(schedule, "staged", at(best, "cost.total"));
    }
}

fn recovered(rates: &[Value], rate: f64) -> f64 {
    let of_pool = |pool: &Value| {
        let hours = list(pool, "gpu_hours").iter().zip(1..);
        let discounted =
            hours.map(|(hours, year)| hours.as_f64().unwrap() / (1.0 + rate).powi(year));
        discounted.sum::<f64>() * at(pool, "per_gpu_hour")
    };
    rates.iter().map(of_pool).sum()
}

#[test]
fn every_figure_is_a_sum_of_the_ledger() {
    let mut returns = 0;
    for seed in 0..seeds(24) {
        let (lab, study) = random_study(seed);
        println!("seed {seed}:\n{study}");
        let results: Value = serde_json::from_str(&{
            lab.command(&study, "size study.toml").success();
            std::fs::read_to_string(lab.path().join("results/results.json")).unwrap()
        })
        .unwrap();
        let rate = at(&results, "finance.discount_rate");
        let designs = list(&results, "designs");
        designs.iter().for_each(|design| check_design(design, rate));
        let (best, case) = (best(&results), &results["case"]);
        let own = &best["cost"]["ledger"];
        assert_same(
            best,
            "cost.total",
            recovered(list(&results["featured"], "charge_rates"), rate),
        );
        assert_same(best, "cost.total", total_in_workbook(&lab));
        if !case["schedule"].is_null() {
            check_schedule(&case["schedule"], best, rate);
        }
        if !case["against_today"].is_null() {
            let today = designs
                .iter()
                .find(|design| design["baseline"] == true)
                .unwrap();
            check_return(&case["against_today"], own, &today["cost"]["ledger"], rate);
        }
        for offer in list(case, "renting") {
            assert_same(offer, "total", present_value(&offer["ledger"], rate));
            for number in 0..list(offer, "cash_flow").len() {
                let paid = sum(&offer["ledger"], 0.0, |entry| year(entry) == number);
                assert_same(offer, &format!("cash_flow.{number}"), paid);
            }
            returns += usize::from(check_return(&offer["versus"], own, &offer["ledger"], rate));
        }
    }
    assert!(returns > 10, "only {returns} returns were checked");
}

/// Worked out from the workbook's own inputs and quantities.
fn total_in_workbook(lab: &Lab) -> f64 {
    use calamine::{DataType, Reader};
    let mut book: calamine::Xlsx<_> =
        calamine::open_workbook(lab.path().join("results/report.xlsx")).unwrap();
    let ledger = book.worksheet_range("Ledger").unwrap();
    let total = ledger.rows().find(|row| row[0] == "Total").unwrap();
    total.last().unwrap().as_f64().unwrap()
}
