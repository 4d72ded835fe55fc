//! `size`: the search, and the case that it makes.

use serde_json::Value;

use crate::lab::*;

const OPEN_BOXES: &str = "main = { node = 'box' }";

#[test]
fn quotes_alone_are_enough_for_an_answer() {
    let results = steady(2.5).size(&format!("[jobs.work]\ntrace = 'jobs.csv'\n{NO_WAIT}"));
    assert_eq!(results["recommended"], "box main.count=3");
    assert_eq!(
        results["case"]["neighbours"][0]["tightest"]["binds"],
        "no free GPU"
    );
    assert_within(&results, "case.life.breaks_at_load", 3.0 / 2.5, 0.04);
}

#[test]
fn range_that_is_too_small_is_answered_with_the_count_that_would_pass() {
    let study = jobs_on(
        "main = { node = 'box', count = { from = 1, to = 2 } }",
        NO_WAIT,
        "",
    );
    let said = steady(4.5)
        .command(&study, "size study.toml --json")
        .code(1);
    let errors = String::from_utf8_lossy(&said.get_output().stderr);
    assert!(
        errors.contains("it would pass with `pools.main.count = 5`"),
        "{errors}"
    );
}

#[test]
fn nearest_design_is_no_larger_than_helps() {
    // One job in four runs past the deadline on any cluster, and three nodes let none wait.
    let lab = Lab::jobs("submit,duration,gpus 0,60,8 0,60,8 0,60,8 100,900,8");
    let study = jobs_on(OPEN_BOXES, "sla = [{ deadline = '90s', share = 0.9 }]", "");
    assert_eq!(lab.size(&study)["featured"]["design"], "a main.count=3");
    let said = lab.command(&study, "size study.toml --json").code(1);
    assert!(String::from_utf8_lossy(&said.get_output().stderr).contains("`share = 0.75`"));
}

#[test]
fn open_count_is_proven_unless_a_placement_is_open_too() {
    let lab = steady(2.5).with_rows("requests.csv", "time 0 86340");
    let jobs = jobs_on(OPEN_BOXES, NO_WAIT, "");
    assert_eq!(lab.size(&jobs)["search"]["is_proven"], true);
    let service = "services.api = { trace = 'requests.csv', model = 'classifier' }";
    let search = &lab.size(&format!("{service}\n{jobs}"))["search"];
    assert_eq!(search["is_proven"], false);
    assert_eq!(search["proof"], "apart_from_placements");
}

/// For 30 hours, beside a job log as long: each hour, a request every half second.
fn repeating(takes: &str, limit: &str, demand: &str) -> Value {
    let times: String = (0..7200)
        .map(|half| format!(" {}", f64::from(half) / 2.0))
        .collect();
    let lab = Lab::jobs("submit,duration,gpus 0,1,1 107999,1,1")
        .with_rows("requests.csv", &format!("time{times}"));
    lab.design(&format!(
        "{demand}
         timing = [{{ model = 'slow', gpu = 'a100-80gb-sxm', batch = {{ 1 = '{takes}' }} }}]
         services.api = {{ trace = 'requests.csv', model = 'slow', sla = [{{ latency = '{limit}', share = 0.9 }}] }}
         jobs.work.trace = 'jobs.csv'
         designs.a.pools.{ONE_BOX}"
    ))
}

#[test]
fn repeating_log_is_not_cut_short_while_its_queue_grows() {
    // One replica falls 7.2 s behind in each hour: under a minute after four, and over it after nine.
    let design = repeating("501ms", "1m", "");
    assert_at(&design, "services.api.deployments.0.replicas", 2.0);
    assert_at(&design, "services.api.requests", 30.0 * 7200.0);
}

#[test]
fn repeating_log_that_has_settled_has_every_request_counted() {
    // The warm-up ends within a repeat. One replica is busy for a fifth of the time.
    let api = &repeating("100ms", "1m", "warmup = '270m'")["services"]["api"];
    assert_at(api, "completed", 25.5 * 7200.0);
    assert_at(api, "latency_ms.mean", 100.0);
    assert_at(api, "deployments.0.busy", 0.2);
    assert_at(api, "deployments.0.mean_replicas", 1.0);
}

#[test]
fn first_repeats_stand_for_the_whole_in_a_later_years_use() {
    let design = repeating("100ms", "1m", "demand.growth = 1\nfinance.years = 2");
    let busy = |year: u32| at(&design, &format!("cost.years.{year}.node_hours.0.busy"));
    assert!(
        (busy(1) / busy(0) - 2.0).abs() < 0.02,
        "{}",
        busy(1) / busy(0)
    );
}

#[test]
fn spare_node_adds_one() {
    let results = steady(2.5).size(&format!(
        "limits.spare_nodes = 1\n{}",
        jobs_on(OPEN_BOXES, NO_WAIT, "")
    ));
    assert_at(best(&results), "gpus", 32.0);
}

#[test]
fn each_limit_can_rule_out_the_cheapest_design() {
    let study = |limit: &str| {
        format!(
            "limits = {{ {limit} }}
             nodes.cheap = {{ like = 'box', price = 60000, rack_units = 8 }}
             nodes.dense = {{ like = 'box', price = 50000, peak_power = '3kW', rack_units = 2, quote.maintenance = 9000 }}
             {}{FREE_TO_RUN}",
            jobs_on("main = { node = { try = ['cheap', 'dense'] } }", NO_WAIT, "")
        )
    };
    let lab = steady(2.5);
    assert_eq!(
        lab.size(&study(""))["recommended"],
        "a main.node=cheap main.count=3"
    );
    for limit in [
        "budget = 170000",
        "power = '10kW'",
        "rack_units = 20",
        "nodes.cheap = 2",
    ] {
        assert_eq!(
            lab.size(&study(limit))["recommended"],
            "a main.node=dense main.count=3",
            "{limit}"
        );
    }
}

#[test]
fn budget_that_is_too_small_is_answered_with_the_demand_that_it_can_carry() {
    let (lab, study) = (
        steady(2.5),
        format!(
            "limits.total_budget = 250000\n{}{FREE_TO_RUN}",
            jobs_on(OPEN_BOXES, NO_WAIT, "")
        ),
    );
    let said = lab.command(&study, "size study.toml --json").code(1);
    assert!(
        String::from_utf8_lossy(&said.get_output().stderr)
            .contains("total cost 300,000 is over the limit of 250,000")
    );
    let results: Value = serde_json::from_slice(&said.get_output().stdout).unwrap();
    assert_within(&results, "search.most_demand.edge.factor", 2.0 / 2.5, 0.06);
}

fn growing() -> Value {
    let finance =
        "years = 3\ndiscount_rate = 0.1\nhardware_price_trend = -0.2\nlead_time = '2190h'";
    steady(0.8).size(&format!(
        "demand = {{ growth = 1, low = 0, high = 2 }}\n{}{FREE_TO_RUN}{finance}",
        jobs_on(OPEN_BOXES, NO_WAIT, "")
    ))
}

#[test]
fn schedule_buys_each_years_nodes_at_that_years_price() {
    // The work needs 1.6, 3.2 and 6.4 nodes at the ends of the three years.
    let results = growing();
    let schedule = &results["case"]["schedule"];
    for (index, (nodes, price, months)) in [
        (2.0, 200_000.0, -3.0),
        (2.0, 160_000.0, 9.0),
        (3.0, 192_000.0, 21.0),
    ]
    .into_iter()
    .enumerate()
    {
        assert_at(schedule, &format!("purchases.{index}.nodes"), nodes);
        assert_at(schedule, &format!("purchases.{index}.price"), price);
        assert_at(
            schedule,
            &format!("purchases.{index}.order_in_months"),
            months,
        );
    }
    assert_at(
        schedule,
        "staged",
        200_000.0 + 160_000.0 / 1.1 + 192_000.0 / 1.21,
    );
    assert_at(schedule, "all_now", 700_000.0);
    assert_eq!(schedule["has_gap_before_delivery"], true);
    let rents = results["case"]["renting"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|offer| offer["meets_sla"] == true && offer["supply"] != "reserved-3y");
    let first_year = rents
        .map(|offer| at(offer, "cash_flow.1"))
        .fold(f64::INFINITY, f64::min);
    assert_at(schedule, "wait_a_year", (first_year + 560_000.0) / 1.1);
}

#[test]
fn wrong_forecast_has_a_price_or_a_date() {
    let case = &growing()["case"];
    assert_at(case, "forecasts.0.finalists.0.overspend", 600_000.0);
    // Seven nodes last until 0.8 x 2^t or 0.8 x 3^t passes 7: 37.6 and 23.7 months.
    assert_within(case, "life.runs_out_in_month", 38.0, 0.03);
    assert_within(
        case,
        "forecasts.2.finalists.0.runs_out_in_month",
        24.0,
        0.05,
    );
    assert_within(case, "forecasts.2.right_size.gpus", 22.0 * 8.0, 0.05);
}

#[test]
fn renting_and_today_are_compared_by_their_cash_flows() {
    let today = "[designs.today]\nbaseline = true\npools.main = { node = 'box', count = 3, supply = 'on-demand' }";
    let results = steady(2.5).size(&format!(
        "{}{today}\n{FREE_TO_RUN}",
        jobs_on(OPEN_BOXES, NO_WAIT, "")
    ));
    let case = &results["case"];
    assert_at(
        case,
        "against_today.saving",
        120.0 * 8760.0 * 5.0 - 300_000.0,
    );
    assert_at(
        case,
        "against_today.payback_months",
        300_000.0 / (120.0 * 730.0),
    );
    assert_within(
        case,
        "against_today.rate_of_return",
        120.0 * 8760.0 / 300_000.0,
        0.001,
    );

    let offer = |supply: &str| {
        case["renting"]
            .as_array()
            .unwrap()
            .iter()
            .find(|offer| offer["supply"] == supply)
            .unwrap()
    };
    assert_at(offer("reserved-3y"), "total", 3.0 * 16.0 * 8760.0 * 5.0);
    assert_at(
        offer("on-demand"),
        "break_even_utilization",
        100_000.0 / (40.0 * 8760.0 * 5.0),
    );
    assert_at(case, "dedicated.nodes", 3.0);
}

#[test]
fn sensitivity_gives_the_price_at_which_the_runner_up_wins() {
    let study = jobs_on("main = { node = { try = ['box', 'dear'] } }", NO_WAIT, "");
    let results = steady(2.5).size(&format!(
        "nodes.dear = {{ like = 'box', price = 125000 }}\n{study}{FREE_TO_RUN}"
    ));
    let input = |name: &str| {
        results["case"]["sensitivity"]
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row["input"] == name)
            .unwrap()
    };
    assert_at(input("price of box"), "up.at", 0.25);
    assert_within(input("time that the work takes"), "up.at", 0.22, 0.12);
    assert_within(input("time that the work takes"), "down.at", -0.19, 0.12);
}

#[test]
fn each_week_gets_its_own_answer() {
    let rows: String = (0..336)
        .map(|hour| {
            format!(
                " {},{},8",
                hour * 3600,
                if hour < 168 { 5400 } else { 12_600 }
            )
        })
        .collect();
    let results = Lab::jobs(&format!("submit,duration,gpus{rows}")).size(&format!(
        "horizon = '14d'\n{}",
        jobs_on(OPEN_BOXES, NO_WAIT, "")
    ));
    assert_eq!(
        [0, 1].map(|week| at(&results, &format!("case.weeks.{week}.needs.gpus"))),
        [16.0, 32.0]
    );
}

#[test]
fn unknown_recorded_gpu_is_a_warning_for_run_and_refused_by_size() {
    let (lab, study) = (
        steady(0.5),
        jobs_on(
            "main = { node = { try = ['box', 'server-8x-h100'] }, count = 1 }",
            NO_WAIT,
            "",
        ),
    );
    assert!(warns(&lab.run(&study), "unknown_job_speed"));
    assert!(
        lab.study(&study)
            .unwrap()
            .size()
            .unwrap_err()
            .to_string()
            .contains("recorded_on")
    );
}

#[test]
fn having_none_of_a_pool_is_tried_even_where_having_a_few_fails() {
    // With any large node, the jobs are not split, and two large nodes are too few.
    let pools = "large = { node = 'box', count = { from = 0, to = 2 } }\nsmall = { node = 'one', count = { from = 0, to = 400 } }";
    let results = steady(2.5).size(&jobs_on(pools, NO_WAIT, ""));
    assert_eq!(results["recommended"], "a large.count=0 small.count=24");
}

#[test]
fn without_growth_everything_is_bought_at_once() {
    // One replica would do, and would free a node; but the study asks for eight.
    let lab = steady(0.5).with_rows("requests.csv", "time 0 86340");
    let service = "services.api = { trace = 'requests.csv', model = 'classifier' }\ndesigns.a.deploy.api.replicas = 8";
    let results = lab.size(&format!(
        "{service}\ndesigns.a.pools.{OPEN_BOXES}\n[jobs.work]\ntrace = 'jobs.csv'\n{NO_WAIT}"
    ));
    assert_at(&results, "case.schedule.purchases.0.nodes", 2.0);
    assert_at(
        &results,
        "case.schedule.staged",
        at(best(&results), "cost.total"),
    );
}

#[test]
fn giving_a_precision_leaves_the_gpus_of_a_replica_open() {
    // The weights of a 70B model in FP8 fit on one H100, but take over 20 ms to read for each
    // token.
    let study = "[services.chat]
        trace = { preset = 'chat', requests_per_day = 86400, shape = 'flat', length = '10m' }
        model = 'llama-3.3-70b'
        sla = [{ tpot = '20ms', share = 0.9 }]
        [designs.a]
        pools.main = { node = 'server-8x-h100', count = 2 }
        deploy.chat.precision = 'fp8'";
    let design = Lab::new().design(study);
    assert_eq!(design["meets_sla"], true);
    assert!(
        design["services"]["chat"]["deployments"][0]["device"]
            .as_str()
            .unwrap()
            .contains("x h100")
    );
}

#[test]
fn renting_tries_a_finalists_gpu_where_that_is_cheaper_to_rent() {
    let nodes = "nodes.other = { like = 'box', gpu = 'h100-sxm', price = 200000, hourly = { reserved-3y = 2 } }";
    let stream = format!("speed = {{ h100-sxm = 1, a100-80gb-sxm = 1 }}\n{NO_WAIT}");
    let study = jobs_on("main = { node = { try = ['box', 'other'] } }", &stream, "");
    let results = steady(2.5).size(&format!("{nodes}\n{study}{FREE_TO_RUN}"));
    let totals = results["case"]["renting"]
        .as_array()
        .unwrap()
        .iter()
        .map(|offer| at(offer, "total"));
    assert_eq!(results["recommended"], "a main.node=box main.count=3");
    assert_eq!(
        totals.fold(f64::INFINITY, f64::min),
        3.0 * 2.0 * 8760.0 * 5.0
    );
}

#[test]
fn older_gpus_are_not_counted_off_against_new_ones_and_steps_are_pointed_out() {
    let pools = "old = { node = 'old', count = 1, supply = 'existing' }
                 new = { node = 'box', count = { from = 0, to = 8, step = 4 } }";
    let study = jobs_on(
        pools,
        &format!("recorded_on = 'v100-32gb-sxm'\n{NO_WAIT}"),
        "",
    );
    let results = steady(2.5).size(&format!(
        "nodes.old = {{ gpu = 'v100-32gb-sxm', gpus = 8 }}\n{study}"
    ));
    assert_eq!(results["case"]["dedicated"], Value::Null);
    assert!(warns(&results, "search_at_its_edge") && warns(&results, "missing_cost"));
}

#[test]
fn rent_by_the_hour_follows_growth_within_each_year() {
    let lab = Lab::jobs(&format!(
        "submit,duration,gpus{}",
        (0..480)
            .map(|job| format!(" {},1800,8", job * 180))
            .collect::<String>()
    ));
    let on_demand = |growth: u32, scale: f64| {
        let study = format!(
            "demand.growth = {growth}\n{}{FREE_TO_RUN}years = 1",
            jobs_on(OPEN_BOXES, NO_WAIT, "")
        );
        let study = study.replace(
            "'jobs.csv'",
            &format!("{{ path = 'jobs.csv', scale = {scale} }}"),
        );
        let results = lab.size(&study);
        at(
            results["case"]["renting"]
                .as_array()
                .unwrap()
                .iter()
                .find(|offer| offer["supply"] == "on-demand")
                .unwrap(),
            "total",
        )
    };
    // The mean of 2^t over a year is 1 / ln 2.
    assert!((on_demand(1, 1.0) / on_demand(0, 2_f64.ln().recip()) - 1.0).abs() < 0.05);
}

#[test]
fn hosted_api_is_paid_for_the_growth_within_a_year() {
    let study = "demand.growth = 1
        finance.years = 1
        designs.a = { pools.main = { node = 'box', count = 1 }, deploy.chat.replicas = 1 }
        services.chat = { trace = 'log.csv', model = 'llama-3.1-8b', api_price = { input = 1000, output = 0 } }";
    let results = Lab::new()
        .with_rows(
            "log.csv",
            "time,input_tokens,output_tokens 0,500,9 3000,500,9",
        )
        .size(study);
    // One unit of money an hour, times the mean of 2^t.
    assert_at(&results, "case.apis.0.total", 8760.0 / 2_f64.ln());
}

#[test]
fn todays_cluster_has_a_runway_though_it_has_no_room_for_later_replicas() {
    // A replica serves 100 requests a second, and the load doubles each year from 150.
    let study = "finance.years = 3\ndemand.growth = 1.0\n[services.web]\nmodel = 'classifier'\n\
        trace = { preset = 'vision', requests_per_day = 12960000, shape = 'flat', length = '1m' }\n\
        sla = [{ latency = '200ms', share = 0.9 }]\n\
        [designs.today]\nbaseline = true\npools.old = { node = 'one', count = 5, supply = 'existing' }\n\
        [designs.new]\npools.main.node = 'box'";
    let results = Lab::new().size(study);
    let designs = results["designs"].as_array().unwrap();
    let today = designs
        .iter()
        .find(|design| design["name"] == "today")
        .unwrap();
    assert!(today["obstacle"].is_null() && today["meets_sla"] == false);
    // Five replicas are full at 500 a second, which is 20.8 months away.
    assert_within(&results, "runway.runs_out_in_month", 20.0, 0.1);
    let waiting = &results["case"]["schedule"]["first_year_without_buying"];
    assert_eq!(waiting, "today's cluster keeps the SLAs");

    let lab = Lab::new();
    lab.write(
        "study.toml",
        Lab::text(&study.replace("count = 5", "count = 1")),
    );
    let said = lab.say("size study.toml --quick").out;
    assert!(
        said.contains("cannot hold the work: pool `old` has room for 1 of the 2 replicas"),
        "{said}"
    );
}
