//! Services whose pools and replicas are left open.

use serde_json::Value;

use crate::lab::*;

/// A T4 takes as long as an A100 for `classifier`, and cannot run `large`.
const HARDWARE: &str = "
    nodes.old = { gpu = 't4', gpus = 4, price = 20000 }
    nodes.new = { like = 'box', gpus = 4, price = 10000 }
    timing = [
        { model = 'classifier', gpu = 't4', batch = { 1 = '10ms' } },
        { model = 'large', gpu = 'a100-80gb-sxm', batch = { 1 = '10ms' } },
        { model = 'large', gpu = 't4', batch = { 1 = '1s' } },
    ]";

/// So many requests at once take as many replicas, since none may wait.
fn bursts() -> Lab {
    let burst = |lab: Lab, count: usize| {
        lab.with_rows(
            &format!("{count}.csv"),
            &format!("time{}", " 0".repeat(count)),
        )
    };
    [4, 7]
        .into_iter()
        .fold(Lab::jobs("submit,duration,gpus 0,600,4"), burst)
}

fn service(model: &str, replicas: usize) -> String {
    format!(
        "services.{model} = {{ trace = '{replicas}.csv', model = '{model}', sla = [{{ latency = '15ms', share = 1 }}] }}\n"
    )
}

fn placed<'a>(design: &'a Value, service: &str) -> Vec<(&'a str, f64)> {
    let deployments = design["services"][service]["deployments"]
        .as_array()
        .unwrap();
    let place = |own: &'a Value| (own["pool"].as_str().unwrap(), at(own, "replicas"));
    let mut places: Vec<_> = deployments.iter().map(place).collect();
    places.sort_by_key(|(pool, _)| *pool);
    places
}

#[test]
fn small_model_leaves_the_gpus_that_the_large_one_needs_in_either_order() {
    let (small, large) = (service("classifier", 4), service("large", 4));
    for services in [format!("{small}{large}"), format!("{large}{small}")] {
        let design = bursts().design(&format!(
            "{services}{HARDWARE}
             designs.a.pools = {{ new = {{ node = 'new', count = 1 }}, old = {{ node = 'old', count = 1 }} }}"
        ));
        assert_eq!(placed(&design, "classifier"), [("old", 4.0)]);
        assert_eq!(placed(&design, "large"), [("new", 4.0)]);
    }
}

#[test]
fn service_is_spread_over_old_and_new_nodes() {
    let results = bursts().size(&format!(
        "{}{HARDWARE}
         designs.a.pools = {{ old = {{ node = 'old', count = 1, supply = 'existing' }}, new = {{ node = 'new' }} }}",
        service("classifier", 7)
    ));
    assert_eq!(results["recommended"], "a new.count=1");
    let replicas = placed(best(&results), "classifier")
        .into_iter()
        .map(|(_, replicas)| replicas);
    assert_eq!(replicas.sum::<f64>(), 7.0);
}

#[test]
fn only_what_does_not_fit_on_site_is_rented() {
    let design = bursts().design(&format!(
        "{}{HARDWARE}
         designs.a.pools.old = {{ node = 'old', count = 1, supply = 'existing' }}
         designs.a.pools.cloud = {{ node = 'one', count = 9, supply = 'on-demand', elastic = true }}",
        service("classifier", 7)
    ));
    assert_eq!(
        placed(&design, "classifier"),
        [("cloud", 3.0), ("old", 4.0)]
    );
}

#[test]
fn service_moves_off_the_cheaper_pool_if_the_jobs_need_it() {
    let design = bursts().design(&format!(
        "{}{HARDWARE}
         jobs.work = {{ trace = 'jobs.csv', only_pools = ['new'], sla = [{{ wait = '1m', share = 1 }}] }}
         designs.a.pools = {{ new = {{ node = 'new', count = 1 }}, old = {{ node = 'old', count = 1 }} }}",
        service("classifier", 4)
    ));
    assert_eq!(placed(&design, "classifier"), [("old", 4.0)]);
    assert_eq!(design["meets_sla"], true);
}

#[test]
fn spare_replicas_keep_jobs_off_a_slow_pool() {
    // One job would take the one free T4, and ten times as long there.
    let lab = bursts().with_rows("3.csv", "time 0 0 0").with_rows(
        "jobs.csv",
        "submit,duration,gpus 0,600,1 0,600,1 0,600,1 0,600,1",
    );
    let design = lab.design(&format!(
        "{}{HARDWARE}
         jobs.work = {{ trace = 'jobs.csv', recorded_on = 'a100-80gb-sxm', speed.t4 = 0.1, sla = [{{ deadline = '15m', share = 1 }}] }}
         designs.a.pools = {{ old = {{ node = 'old', count = 1 }}, new = {{ node = 'new', count = 1 }} }}",
        service("classifier", 3)
    ));
    assert_eq!(placed(&design, "classifier"), [("old", 4.0)]);
    assert_eq!(design["meets_sla"], true);
}
