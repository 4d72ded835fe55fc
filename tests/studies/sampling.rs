//! `sample`: a few minutes of each hour stand for all of it.

use crate::lab::*;

/// Ten requests a second.
fn poisson(hours: u32) -> Lab {
    let rows: String = (0..hours)
        .map(|hour| format!(" {},36000", hour * 3600))
        .collect();
    Lab::new().with_rows("rates.csv", &format!("time,requests{rows}"))
}

fn day(keys: &str, deploy: &str) -> String {
    format!(
        "[services.api]
         trace = 'rates.csv'
         model = 'slow'
         {keys}
         [[timing]]
         model = 'slow'
         gpu = 'a100-80gb-sxm'
         batch = {{ 1 = '50ms' }}
         [designs.a]
         pools.{ONE_BOX}
         deploy.api = {{ {deploy} }}"
    )
}

#[test]
fn sample_has_the_waits_use_and_unit_cost_of_the_whole() {
    let design = poisson(24).design(&day("sample = '5m'", "replicas = 1"));
    assert_at(&design, "services.api.stands_for", 12.0);
    assert_within(&design, "services.api.requests", 72_000.0, 0.02);
    // M/D/1 at half load waits half a service time.
    assert_within(&design, "services.api.latency_ms.mean", 75.0, 0.02);
    assert_within(&design, "utilization.busy", 0.5 / 8.0, 0.02);
    let per_thousand = at(&design, "showback.per_year") / (864.0 * 365.0);
    assert_within(
        &design,
        "services.api.cost_per_thousand_requests",
        per_thousand,
        0.02,
    );
}

#[test]
fn warmup_timeouts_and_autoscalers_keep_their_real_times() {
    let scaled =
        "autoscale = { policy = 'hpa', max = 8, metric = 'rate', target = 2.9, sync = '10m' }";
    let design = poisson(24).design(&format!("warmup = '12h'\n{}", day("sample = '5m'", scaled)));
    assert_within(&design, "services.api.requests", 36_000.0, 0.02);
    assert_within(
        &design,
        "services.api.deployments.0.mean_replicas",
        4.0,
        0.02,
    );
    let impatient = poisson(24).design(&day("sample = '5m'\ntimeout = '20ms'", "replicas = 1"));
    assert_within(&impatient, "services.api.latency_ms.max", 70.0, 0.001);
}

#[test]
fn growth_keeps_a_sampled_hours_load_in_that_hour() {
    // Every other hour has three requests a second, and the rest none.
    let rows: String = (0..86_400)
        .filter(|second| second / 3600 % 2 == 0)
        .map(|second| format!(" {second} {second}.3 {second}.6"))
        .collect();
    let study = "services.api = { trace = { path = 'log.csv', scale = 4 }, model = 'classifier', sample = '1m', \
                 sla = [{ latency = '1s', share = 0.5, per = 'hour' }] }
                 designs.a = { pools.main = { node = 'one', count = 1 }, deploy.api.replicas = 1 }";
    let design = Lab::new()
        .with_rows("log.csv", &format!("time{rows}"))
        .design(study);
    assert_at(&design, "services.api.requests", 12.0 * 180.0 * 4.0);
    assert_at(&design, "services.api.sla.0.windows.counted", 12.0);
}

#[test]
fn sample_is_refused_where_it_would_mislead() {
    let lab = poisson(24);
    assert!(
        lab.error(&day("sample = '7m'", ""))
            .contains("divides an hour")
    );
    assert!(
        poisson(2)
            .error(&day("sample = '1m'", ""))
            .contains("too short")
    );
    let sliced = day("sample = '1m'", "").replace("count = 1", "count = 1, sharing = 'time-slice'");
    assert!(lab.error(&sliced).contains("share a GPU's time"));
    let spot = day("sample = '1m'", "").replace("count = 1", "count = 1, supply = 'spot'");
    assert!(lab.error(&spot).contains("replicas are lost"));
    let to_zero = day(
        "sample = '1m'",
        "autoscale = { policy = 'hpa', min = 0, max = 2, target = 1 }",
    );
    assert!(lab.error(&to_zero).contains("no replicas"));
    assert!(
        lab.error(&day(
            "sample = '1m'\nsla = [{ latency = '2m', share = 0.99 }]",
            ""
        ))
        .contains("at least 20m")
    );
}

#[test]
fn chance_in_a_thin_log_is_not_scaled_into_surges() {
    let rows: String = (0..24)
        .map(|hour| format!(" {},180", hour * 3600))
        .collect();
    let study = day("sample = '1m'", "replicas = 1")
        .replace("'rates.csv'", "{ path = 'rates.csv', scale = 200 }");
    let design = Lab::new()
        .with_rows("rates.csv", &format!("time,requests{rows}"))
        .design(&study);
    assert_within(&design, "services.api.latency_ms.mean", 75.0, 0.1);
}
