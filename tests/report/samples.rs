//! Small studies that between them reach every part of the report.

use crate::lab::{Lab, jobs_on};

/// A name that is markup in HTML, Markdown, a workbook's XML and YAML, and too long for a phone.
pub const ODD_NAME: &str = r#"<r><script>x</script>[a](b)|*\n\u001b: &amp; WWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWW</r>"#;

/// Two days in which a job for a whole node arrives each hour, and runs for ninety minutes.
pub fn lab() -> Lab {
    let jobs: String = (0..48)
        .map(|hour| format!("{},5400,8 ", hour * 3600))
        .collect();
    Lab::jobs(&format!("submit,duration,gpus {jobs}"))
        .with_rows("requests.csv", "time 0 0.004 60 7200")
}

pub fn study(pools: &str) -> String {
    let stream = "recorded_on = 'a100-80gb-sxm'\nsla = [{ wait = '30m', share = 0.9 }]";
    format!(
        "name = 'Lab'\nfinance = {{ start = 2026-03-01, discount_rate = 0.1 }}\n{}",
        jobs_on(pools, stream, "")
    )
}

pub fn sweep(most: u32) -> String {
    study(&format!(
        "main = {{ node = 'box', count = {{ from = 1, to = {most} }} }}"
    ))
}

/// With growth, and with a design of today that is too small.
pub fn growing() -> String {
    let today = "[designs.today]\nbaseline = true\npools.old = { node = 'box', count = 1, supply = 'existing' }";
    format!(
        "{}{today}\n[demand]\ngrowth = 0.3\nholds_for = '3y'\n",
        sweep(8)
    )
}

pub fn shared() -> String {
    let pools = "main = { node = 'box', count = 2 }
        sliced = { node = 'one', count = 1, sharing = 'mig', layout = ['3g.40gb', '1g.10gb', '1g.10gb'] }
        turns = { node = 'one', count = 1, sharing = 'time-slice', slots = 4 }";
    let service = "[services.api]\ntrace = 'requests.csv'\nmodel = 'classifier'\nsla = [{ latency = '1s', share = 0.9 }]";
    format!(
        "{}[designs.a.deploy]\napi = {{ pool = 'main', replicas = 1 }}\n{service}\n",
        study(pools).replace("count = 2", "count = 3")
    )
}

/// The study, a design, a pool and a workload all have the odd name.
pub fn oddly_named() -> String {
    let name = format!("\"{ODD_NAME}\"");
    let study = shared()
        .replace("count = 3", "count = { from = 2, to = 3 }")
        .replace("'Lab'", &name);
    study
        .replace("designs.a", &format!("designs.{name}"))
        .replace("jobs.work", &format!("jobs.{name}"))
        .replace("sliced =", &format!("{name} ="))
}

pub const KNEE: &str = "knee --model classifier --timing hardware.toml --node box --latency 50ms";

pub fn saved(lab: &Lab, name: &str) -> String {
    std::fs::read_to_string(lab.path().join("results").join(name)).unwrap()
}

pub fn complaint(said: assert_cmd::assert::Assert) -> String {
    String::from_utf8_lossy(&said.code(2).get_output().stderr).into_owned()
}
