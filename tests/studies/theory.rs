//! Queues whose waits are known in closed form.

use rand::RngExt;
use rand_distr::Exp1;

use crate::lab::*;

fn poisson(rate: f64, count: usize, mut row: impl FnMut(f64, f64) -> String) -> String {
    let (mut random, mut time) = (seeded(7), 0.0);
    let rows = (0..count).map(|_| {
        time += random.sample::<f64, _>(Exp1) / rate;
        row(time, random.sample(Exp1))
    });
    rows.collect::<Vec<_>>().join(" ")
}

#[test]
fn one_replica_with_a_fixed_time_waits_as_m_d_1() {
    let lab = Lab::new().with_rows(
        "requests.csv",
        &format!(
            "time {}",
            poisson(70.0, 200_000, |time, _| format!("{time:.7}"))
        ),
    );
    let design = lab.design(
        "services.api = { trace = 'requests.csv', model = 'classifier' }
         designs.a = { pools.main = { node = 'one', count = 1 }, deploy.api.replicas = 1 }",
    );
    // The wait is rho x S / (2 (1 - rho)) = 0.7 x 10 / 0.6 ms.
    assert_within(
        &design,
        "services.api.latency_ms.mean",
        10.0 + 7.0 / 0.6,
        0.03,
    );
}

#[test]
fn exponential_jobs_wait_as_erlang_c_says_and_obey_littles_law() {
    let rows = poisson(0.06, 150_000, |time, length| {
        format!("{time:.4},{:.4},1", length * 100.0)
    });
    let lab = Lab::jobs(&format!("submit,duration,gpus {rows}"));
    let results = lab.run(&jobs_on(
        ONE_BOX,
        "sla = [{ wait = '0s', share = 0.5 }]",
        "",
    ));
    let design = &results["designs"][0];

    let (offered, servers) = (6.0_f64, 8);
    let term = |count: i32| offered.powi(count) / (1..=count).map(f64::from).product::<f64>();
    let queued = term(servers) * 8.0 / (8.0 - offered);
    let must_wait = queued / ((0..servers).map(term).sum::<f64>() + queued);
    assert_within(design, "jobs.work.sla.0.attained", 1.0 - must_wait, 0.02);
    assert_within(
        design,
        "jobs.work.wait_s.mean",
        must_wait * 100.0 / (8.0 - offered),
        0.06,
    );

    let rate = 150_000.0 / at(&results, "horizon_s");
    let waiting: Vec<f64> =
        serde_json::from_value(results["featured"]["waiting_gpus"].clone()).unwrap();
    let in_system = waiting.iter().sum::<f64>() / waiting.len() as f64
        + 8.0 * at(design, "utilization.allocated");
    assert_within(
        design,
        "jobs.work.completion_s.mean",
        in_system / rate,
        0.001,
    );
}
