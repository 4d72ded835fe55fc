//! Hardware by date, one price for one rental, and the questions that are asked of a plan.

use serde_json::Value;

use crate::lab::*;

const CLOUD: &str =
    "cloud = { node = 'box', count = 40, supply = 'on-demand', elastic = true, startup = '0s' }";
const RENT: f64 = 40.0 * 8760.0;

fn plan(pools: &str, finance: &str) -> String {
    format!(
        "horizon = '1d'\n{}{FREE_TO_RUN}start = 2026-01-01\n{finance}\n",
        jobs_on(pools, NO_WAIT, "")
    )
}

/// One node is busy all day.
fn always_on() -> Lab {
    Lab::jobs("submit,duration,gpus 0,86400,8")
}

fn price_row(results: &Value) -> &Value {
    &results["case"]["sensitivity"][0]
}

#[test]
fn work_of_a_retired_node_is_rented_from_that_day() {
    let old = "old = { node = 'box', count = 1, supply = 'existing', retires = 2028-07-02 }";
    let design = always_on().design(&plan(&format!("{old}\n{CLOUD}"), "years = 4"));
    assert_at(&design, "cost.total", 1.5 * RENT);
}

#[test]
fn bought_nodes_run_and_cost_from_their_delivery() {
    let study = plan(
        &format!("{ONE_BOX}\n{CLOUD}"),
        "years = 2\nlead_time = '0.25y'\nstaff = 1000",
    );
    let results = always_on().run(&study);
    assert_at(
        &results,
        "designs.0.cost.total",
        100_000.0 + 0.25 * RENT + 1750.0,
    );
    assert_eq!(results["featured"]["has_gap_before_delivery"], false);
}

#[test]
fn longer_lead_time_never_makes_buying_look_better() {
    let versus = |lead_time: &str| {
        let finance = format!("years = 3\nstaff = 20000\nlead_time = '{lead_time}'");
        let mut results = always_on().size(&plan("main = { node = 'box' }", &finance));
        results["case"]["renting"][0]["versus"].take()
    };
    let (at_once, late) = (versus("0s"), versus("0.5y"));
    // Starting a rented node takes a few minutes of each day.
    assert_within(&late, "until_delivery", 0.5 * RENT, 0.01);
    assert_within(&late, "saving", 2.5 * (RENT - 20_000.0) - 100_000.0, 0.01);
    assert_at(
        &late,
        "payback_months",
        at(&at_once, "payback_months") + 6.0,
    );
    assert!(at(&late, "rate_of_return") < at(&at_once, "rate_of_return"));
}

#[test]
fn nodes_that_have_gone_leave_their_power_and_space_to_new_ones() {
    let lab = always_on();
    let over_limits = |retires: &str, lead_time: &str| {
        let pools = format!(
            "old = {{ node = 'box', count = 1, supply = 'existing', retires = {retires} }}\n{ONE_BOX}"
        );
        let study = plan(&pools, &format!("lead_time = '{lead_time}'"));
        let design = lab.design(&format!(
            "limits = {{ power = '6kW', nodes.box = 1 }}\n{study}"
        ));
        design["over_limits"].as_array().unwrap().len()
    };
    assert_eq!(over_limits("2025-12-01", "0s"), 0);
    assert_eq!(over_limits("2026-01-01", "0s"), 0);
    assert_eq!(over_limits("2026-07-02", "0.5y"), 0);
    assert_eq!(over_limits("2026-07-02", "0.25y"), 2);
}

#[test]
fn short_life_is_bought_again_with_a_new_warranty() {
    let lab = always_on();
    for life in ["3", "'3y'", "'1095d'"] {
        let node = format!(
            "nodes.short = {{ like = 'box', quote = {{ life = {life}, warranty = 2, maintenance = 900 }} }}"
        );
        let results = lab.size(&format!(
            "{node}\n{}",
            plan("main = { node = 'short' }", "years = 4")
        ));
        // A third of the second purchase is used, and only the third year is out of warranty.
        let total = 100_000.0 * 4.0 / 3.0 + 900.0;
        assert_at(best(&results), "cost.total", total);
        assert_at(&results, "case.schedule.staged", total);
        assert_at(
            &results,
            "case.schedule.replacements.0.order_in_months",
            36.0,
        );
    }
}

#[test]
fn rent_beyond_a_fixed_pool_starts_when_the_load_passes_it() {
    // Ten nodes' work doubles in the year, and passes 15 after log2(1.5) of it.
    let pools = format!("main = {{ node = 'box', count = 15, supply = 'existing' }}\n{CLOUD}");
    let study = plan(
        &pools,
        "years = 1\n[demand]\ngrowth = 1\ngrowth_from = 'same-users'",
    );
    let rows: String = (0..24 * 200)
        .map(|job| format!(" {},180,8", job * 18))
        .collect();
    let design = Lab::jobs(&format!("submit,duration,gpus{rows}")).design(&study);
    let nodes = 5.0 / 2_f64.ln() - 15.0 * (1.0 - 1.5_f64.log2());
    // Copies arrive by chance, so some rent is paid sooner than on an even load.
    let rented = at(&design, "cost.total") / RENT;
    assert!(
        (0.9 * nodes..1.5 * nodes).contains(&rented),
        "{rented} nodes, not {nodes}"
    );
}

#[test]
fn rental_costs_the_same_as_a_design_and_as_a_comparison() {
    let rented = "[designs.b.pools]
        main = { node = 'box', count = 40, supply = 'on-demand', elastic = true, discount = 0.1 }
        [designs.c.pools]
        main = { node = 'box', supply = 'reserved-1y' }";
    let study = plan(
        "main = { node = 'box' }",
        &format!("years = 2\n[demand]\ngrowth = 0.8\n{rented}"),
    );
    let results = steady(1.5).size(&study);
    let offers = results["case"]["renting"].as_array().unwrap();
    for (family, supply) in [("b", "on-demand"), ("c", "reserved-1y")] {
        let designs = results["designs"].as_array().unwrap().iter();
        let passing =
            designs.filter(|design| design["family"] == family && design["meets_sla"] == true);
        let total = passing
            .map(|design| at(design, "cost.total"))
            .fold(f64::INFINITY, f64::min);
        assert_at(
            offers
                .iter()
                .find(|offer| offer["supply"] == supply)
                .unwrap(),
            "total",
            total,
        );
    }
}

#[test]
fn budget_bounds_how_far_a_price_may_rise() {
    let study = format!(
        "limits.budget = 345000\n{}",
        plan("main = { node = 'box' }", "")
    );
    let results = steady(2.5).size(&study);
    assert_at(price_row(&results), "up.at", 0.15);
    assert_eq!(
        price_row(&results)["up"]["consequence"]["kind"],
        "over_limit"
    );
}

#[test]
fn size_changes_its_answer_at_each_price_threshold() {
    let rows: String = (0..8)
        .map(|node| format!(" 0,{},8", 86_400 >> node))
        .collect();
    let lab = Lab::jobs(&format!("submit,duration,gpus{rows}"));
    let size = |factor: f64| {
        let node = format!(
            "nodes.quoted = {{ like = 'box', price = {} }}",
            150_000.0 * factor
        );
        let pools =
            format!("main = {{ node = 'quoted', count = {{ from = 0, to = 8 }} }}\n{CLOUD}");
        lab.size(&format!("{node}\n{}", plan(&pools, "")))
    };
    let results = size(1.0);
    // The fourth node saves an eighth of five years' rent, and a fifth would save a sixteenth.
    assert_at(
        price_row(&results),
        "up.at",
        5.0 * RENT / 8.0 / 150_000.0 - 1.0,
    );
    assert_at(
        price_row(&results),
        "down.at",
        5.0 * RENT / 16.0 / 150_000.0 - 1.0,
    );
    for side in ["up.at", "down.at"] {
        let change = at(price_row(&results), side);
        assert_eq!(
            size(1.0 + 0.98 * change)["recommended"],
            results["recommended"]
        );
        assert_ne!(
            size(1.0 + 1.02 * change)["recommended"],
            results["recommended"]
        );
    }
}

#[test]
fn growth_at_which_renting_would_be_recommended_is_found() {
    let size = |growth: f64| {
        let rest = format!("years = 2\n[demand]\ngrowth = {growth}\n[designs.b.pools]\n{CLOUD}");
        let node = "nodes.quoted = { like = 'box', price = 350000 }";
        steady(4.0).size(&format!(
            "{node}\n{}",
            plan("main = { node = 'quoted', count = 12 }", &rest)
        ))
    };
    // Twelve nodes cost what six busy ones rent for. Four nodes' work averages that at 45% a year.
    let results = size(0.6);
    let rows = results["case"]["sensitivity"].as_array().unwrap();
    let growth = rows.iter().find(|row| row["input"] == "growth").unwrap();
    assert_eq!(growth["down"]["consequence"]["design"], "b");
    assert_within(growth, "down.at", 0.46, 0.1);
}

#[test]
fn renting_wins_below_the_price_that_makes_it_level() {
    let study = format!(
        "nodes.h100 = {{ like = 'server-8x-h100', price = 175200 }}\n{}",
        plan("main = { node = 'h100' }", "")
    );
    let results = always_on().size(&study);
    // 175,200 for 8 GPUs and 43,800 hours.
    let yearly = &results["case"]["list_prices"][1];
    assert_eq!(yearly["supply"], "reserved-1y");
    assert_at(yearly, "wins_below", 0.5);
    assert_at(yearly, "lowest.total", 20.0 * 43_800.0);
    assert_at(yearly, "highest.total", 98.214 * 43_800.0);
}

fn said(lab: &Lab, study: &str) -> String {
    let run = lab.command(study, "size study.toml").success();
    let memo = std::fs::read_to_string(lab.path().join("results/decision.md")).unwrap();
    String::from_utf8_lossy(&run.get_output().stdout).into_owned() + &memo
}

#[test]
fn first_screen_says_so_when_renting_is_cheaper() {
    let study = |price| {
        format!(
            "nodes.dear = {{ like = 'box', price = {price} }}\n{}",
            plan("main = { node = 'dear' }", "")
        )
    };
    let text = said(&always_on(), &study(1_000_000));
    assert_eq!(text.matches("Renting is cheaper").count(), 2, "{text}");
    assert!(text.contains("Recommended") && text.contains("1 × 8 A100 80GB, bought"));
    assert!(!said(&always_on(), &study(100_000)).contains("Renting is cheaper"));
}

#[test]
fn buying_nothing_has_no_order_and_no_break_even() {
    let pools = "old = { node = 'box', count = 2, supply = 'existing' }\nnew = { node = 'box', count = { from = 0, to = 2 } }";
    let study = plan(pools, "[designs.b.pools]\nmain = { node = 'box' }");
    let text = said(&always_on(), &study);
    assert!(text.contains("Buy nothing"), "{text}");
    assert!(
        !text.contains("breaks even") && !text.contains("Ordering"),
        "{text}"
    );
}

#[test]
fn api_is_summed_over_services_with_cached_and_batch_prices() {
    let lab = Lab::new().with_rows(
        "log.csv",
        "time,input_tokens,output_tokens 0,500,50 3000,500,50",
    );
    let service = |name: &str, prices: &str| {
        format!(
            "services.{name} = {{ trace = 'log.csv', model = 'llama-3.1-8b', api_price = {{ input = 1000, output = 0, {prices} }} }}\n"
        )
    };
    let study = service("chat", "cached_input = 100, cached_share = 0.5")
        + &service("nightly", "batch_share = 0.8");
    let results = lab.size(&format!(
        "{study}finance.years = 2\ndesigns.a.pools.{ONE_BOX}"
    ));
    // At the full price, each is one unit of money an hour.
    assert_at(
        &results,
        "case.api_total.total",
        (0.55 + 0.6) * 8760.0 * 2.0,
    );
    assert_eq!(results["case"]["api_total"]["covers_all_work"], true);
}

#[test]
fn runway_gives_the_day_to_order_by() {
    let runway = |nodes: f64, stream: &str, growth: f64| {
        let today = "[designs.today]\nbaseline = true\npools.old = { node = 'box', count = 4, supply = 'existing' }";
        let rest = format!("years = 2\nlead_time = '90d'\n[demand]\ngrowth = {growth}\n{today}");
        let study = plan("main = { node = 'box' }", &rest).replace(
            "trace = 'jobs.csv'",
            &format!("trace = 'jobs.csv'\n{stream}"),
        );
        let run = steady(nodes)
            .command(&study, "size study.toml --quick --json")
            .success();
        serde_json::from_slice::<Value>(&run.get_output().stdout).unwrap()["runway"].take()
    };
    assert_within(&runway(2.0, "", 1.0), "runs_out_in_month", 12.5, 0.13);
    assert_at(&runway(5.0, "", 0.0), "runs_out_in_month", 0.0);
    assert_eq!(runway(2.0, "", 0.0)["runs_out_in_month"], Value::Null);
    // A peak that is over before the year ends.
    let launch = runway(
        2.0,
        "steps = [{ on = 2026-06-15, times = 3 }, { on = 2026-09-15, times = 0.3 }]",
        0.0,
    );
    assert_eq!(
        [&launch["needed_on"], &launch["order_by"]],
        ["2026-06-01", "2026-03-03"]
    );
}

#[test]
fn charge_for_a_slice_is_its_share_of_a_gpu_at_the_expected_use() {
    let lab = Lab::jobs("submit,duration,gpus,slice 0,43200,1,3g.40gb 0,43200,1,3g.40gb");
    let pools =
        "main = { node = 'one', count = 1, sharing = 'mig', layout = ['3g.40gb', '3g.40gb'] }";
    let results = lab.run(&plan(pools, ""));
    // Two slices are held half of the time, for five years.
    let rates = &results["featured"]["charge_rates"][0]["per_slice_hour"];
    let recovered = rates["3g.40gb"].as_f64().unwrap() * 2.0 * 0.5 * 43_800.0;
    assert!((recovered / 100_000.0 - 1.0).abs() < 0.02, "{recovered}");
}

#[test]
fn waits_before_and_after_are_given_by_team() {
    let lab = Lab::jobs("submit,duration,gpus,team 0,7200,8,red 0,7200,8,blue");
    let today = "[designs.today]\nbaseline = true\npools.old = { node = 'box', count = 1, supply = 'existing' }";
    let text = said(&lab, &plan("main = { node = 'box' }", today));
    let row = text
        .lines()
        .find(|line| line.contains("work, team blue"))
        .unwrap();
    assert_eq!(
        row.split_whitespace().skip(3).take(5).collect::<Vec<_>>(),
        ["start", "2", "hours", "0", "seconds"]
    );
}

#[test]
fn rent_on_a_horizon_that_the_work_does_not_fill_draws_a_warning() {
    let warned = |horizon: &str| {
        let study = plan(CLOUD, "").replace("'1d'", horizon);
        warns(&always_on().run(&study), "missing_cost")
    };
    assert_eq!([warned("'1d'"), warned("'7d'")], [false, true]);
}
