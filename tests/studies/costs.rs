//! Each financial figure, against a sum worked by hand.

use serde_json::Value;

use crate::lab::*;

const FREE: &str = "electricity = 0\nmaintenance = 0\ncolocation = 0\nnetwork = 0\n";

/// One node's GPUs are all busy for half of a day.
fn costed(pools: &str, rest: &str) -> Value {
    let lab = Lab::jobs("submit,duration,gpus,team 0,43200,6,a 0,43200,2,b");
    lab.design(&format!("horizon = '1d'\n{}{rest}", jobs_on(pools, "", "")))
}

fn quoted(count: u32, quote: &str, finance: &str) -> Value {
    costed(
        &format!("main = {{ node = 'quoted', count = {count} }}"),
        &format!(
            "[nodes.quoted]\nlike = 'box'\nrack_units = 4\nquote = {{ {quote} }}\n[finance]\n{finance}"
        ),
    )
}

#[test]
fn owning_costs_add_up() {
    let finance = "[finance]\nelectricity = 0.1\npue = 1.5\nmaintenance = 0.1\ncolocation = 100\nnetwork = 0.1\nstaff = 7000\nstorage = 500\nlicences = 100\ncarbon = 0.4\nresale = 0.2\nyears = 4";
    let design = costed(ONE_BOX, finance);
    // 3 kW on average x 8,760 h x 1.5.
    assert_at(&design, "cost.energy_kwh_per_year", 39_420.0);
    assert_at(&design, "cost.carbon_tonnes_per_year", 15.768);
    let per_year = 3942.0 + 10_000.0 + 6000.0 + 7000.0 + 500.0 + 800.0;
    assert_at(&design, "cost.per_year", per_year);
    assert_at(&design, "cost.total", 110_000.0 + 4.0 * per_year - 20_000.0);
    assert_at(&design, "cost.years.3.depreciation", 22_500.0);
    let existing = costed(
        "main = { node = 'box', count = 1, supply = 'existing' }",
        finance,
    );
    assert_at(&existing, "cost.total", 4.0 * per_year);
}

#[test]
fn every_way_of_renting_has_its_price() {
    for (keys, per_year) in [
        ("supply = 'on-demand'", 40.0 * 8760.0),
        ("supply = 'on-demand', discount = 0.25", 30.0 * 8760.0),
        (
            "supply = 'on-demand', elastic = true, startup = '0s'",
            40.0 * 4380.0,
        ),
        ("supply = 'reserved-1y'", 24.0 * 8760.0),
        ("supply = 'reserved-3y'", 16.0 * 8760.0),
    ] {
        let design = costed(
            &format!("main = {{ node = 'box', count = 1, {keys} }}"),
            "[finance]\nstaff = 9",
        );
        assert_at(&design, "cost.total", 5.0 * per_year);
    }
}

#[test]
fn cloud_prices_follow_the_trend_as_terms_renew() {
    let finance = "[finance]\nyears = 4\ncloud_price_trend = -0.5\ncloud_discount = 0.5\ncloud_egress = 100\ncloud_storage = 10";
    let total = |supply: &str| {
        at(
            &costed(
                &format!("main = {{ node = 'box', count = 1, supply = '{supply}' }}"),
                finance,
            ),
            "cost.total",
        )
    };
    assert_eq!(total("reserved-1y"), 12.0 * 8760.0 * 1.875 + 440.0);
    assert_eq!(total("reserved-3y"), 8.0 * 8760.0 * 3.125 + 440.0);
}

#[test]
fn savings_plan_lapses_in_idle_hours() {
    let pools =
        "main = { node = 'box', count = 1, supply = 'on-demand', elastic = true, startup = '0s' }";
    // 10 an hour buys 20 of the 40 in a busy hour.
    assert_at(
        &costed(
            pools,
            "[designs.a.savings_plan]\nhourly = 10\ndiscount = 0.5",
        ),
        "cost.per_year",
        (10.0 + 20.0 / 2.0) * 8760.0,
    );
}

#[test]
fn quote_goes_in_as_it_is() {
    let quote = "tax = 0.2, switch = { nodes = 2, price = 10000, power = '1kW', rack_units = 1 }, warranty = '1.5y', maintenance = 2000";
    let design = quoted(3, quote, &FREE.replace("network = 0", "network = 0.5"));
    assert_at(&design, "cost.upfront", (300_000.0 + 20_000.0) * 1.2);
    for (year, maintenance) in [0.0, 3000.0, 6000.0].into_iter().enumerate() {
        assert_at(&design, &format!("cost.years.{year}.total"), maintenance);
    }
    assert_at(&design, "cost.power_kw", 17.0);
    assert_at(&design, "cost.rack_units", 14.0);
}

#[test]
fn lease_and_room_work_are_paid_when_they_fall_due() {
    let rest = format!(
        "[nodes.leased]\nlike = 'box'\nquote.lease = 3000\n[finance]\n{FREE}discount_rate = 0.1\nyears = 2"
    );
    let lab = Lab::jobs("submit,duration,gpus 0,1,1");
    let design = lab.design(&format!("jobs.work.trace = 'jobs.csv'\ndesigns.a = {{ room_work = 5000, pools.main = {{ node = 'leased', count = 1, supply = 'lease' }} }}\n{rest}"));
    let total = 5000.0 + 36_000.0 / 1.1 + 36_000.0 / 1.21;
    assert_at(&design, "cost.total", total);
    assert_at(
        &design,
        "cost.equivalent_annual",
        total / (1.0 / 1.1 + 1.0 / 1.21),
    );
}

#[test]
fn unequal_lives_are_compared_by_their_annual_cost() {
    // Lasting two years, it is bought twice in four.
    assert_at(
        &quoted(
            1,
            "life = 2",
            &format!("{FREE}years = 4\ndiscount_rate = 0.1"),
        ),
        "cost.total",
        100_000.0 + 100_000.0 / 1.21,
    );
    assert_at(
        &quoted(1, "life = 8", &format!("{FREE}years = 4")),
        "cost.total",
        50_000.0,
    );
}

#[test]
fn retired_nodes_cost_nothing_and_carry_nothing() {
    let lab = Lab::jobs("submit,duration,gpus 0,10,8");
    let pools = "old = { node = 'box', count = 1, supply = 'existing', retires = 2029-01-01 }";
    let study = |holds_for: &str| {
        let jobs = jobs_on(pools, "sla = [{ wait = '1h', share = 1 }]", "");
        format!(
            "{jobs}[demand]\nholds_for = '{holds_for}'\n[finance]\nstart = 2026-01-01\nelectricity = 0\ncolocation = 0\nmaintenance = 0.1"
        )
    };
    assert_within(&lab.design(&study("3y")), "cost.total", 30_000.0, 0.001);
    assert_eq!(
        [
            &lab.design(&study("3y"))["meets_sla"],
            &lab.design(&study("4y"))["meets_sla"]
        ],
        [true, false]
    );
}

#[test]
fn each_year_is_costed_at_its_mean_load() {
    let rows: String = (0..200)
        .map(|job| format!(" {},100,8", job * 400))
        .collect();
    let pools =
        "main = { node = 'box', count = 9, supply = 'on-demand', elastic = true, startup = '0s' }";
    let study = format!(
        "horizon = '80000s'\n{}[demand]\ngrowth = 1\nheadroom = 0.5\n[finance]\nyears = 3",
        jobs_on(pools, "", "")
    );
    let design = Lab::jobs(&format!("submit,duration,gpus{rows}")).design(&study);
    // The mean of 2^t over a year is 1 / ln 2 of its opening value. Part of a copy is drawn.
    let total = 40.0 * 8760.0 / 4.0 * (1.0 + 2.0 + 4.0) / 2_f64.ln();
    assert_within(&design, "cost.total", total, 0.02);
}

#[test]
fn showback_gives_idle_hardware_its_own_line() {
    let design = costed(ONE_BOX, &format!("[finance]\n{FREE}staff = 4000"));
    assert_at(&design, "showback.per_year", 24_000.0);
    assert_at(&design, "showback.idle", 12_000.0);
    assert_at(&design, "showback.by_team.a", 9000.0);
    assert_at(&design, "showback.by_workload.work", 12_000.0);
    assert_at(
        &design,
        "cost_per_useful_gpu_hour",
        24_000.0 / (8.0 * 4380.0),
    );
    assert_at(&design, "jobs.work.cost_per_job", 24_000.0 / 730.0);
}

#[test]
fn unit_costs_of_a_service_cover_the_whole_bill() {
    let lab = Lab::new().with_rows(
        "chat.csv",
        "time,input_tokens,output_tokens 0,900,100 9,900,100",
    );
    let results = lab.size(
        "services.chat = { trace = 'chat.csv', model = 'llama-3.1-8b', api_price = { input = 1, output = 11 } }
         designs.a.pools.main = { node = 'one', count = 1, supply = 'on-demand' }",
    );
    // An hour costs 40, and holds two requests of 1,000 tokens.
    assert_at(
        &results,
        "designs.0.services.chat.cost_per_thousand_requests",
        20_000.0,
    );
    assert_at(
        &results,
        "designs.0.services.chat.cost_per_million_tokens",
        20_000.0,
    );
    assert_at(&results, "case.apis.0.per_year", 4000.0 / 1e6 * 8760.0);
    assert_at(&results, "case.commitment.hourly", 24.0);
    assert_at(&results, "case.commitment.saves_per_year", 16.0 * 8760.0);
}
