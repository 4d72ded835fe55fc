//! The report that inference-perf writes for one stage. Its times are seconds.

use serde_json::Value;

use crate::benchmark::format::{Findings, Format};
use crate::benchmark::json::{measured, number, required};
use crate::benchmark::measure::Measure;
use crate::benchmark::partial_run::PartialRun;
use crate::demand::{Lengths, Load};
use crate::diagnostic::{Error, Place, Result};

pub(super) const FORMAT: Format = Format::Json {
    recognises: |report| report["load_summary"].is_object() && report["successes"].is_object(),
    read,
};

fn read(report: &Value, place: &Place, findings: &mut Findings) -> Result<()> {
    let successes = &report["successes"];
    let succeeded = required(successes, "count")?;
    if !findings.accepts(
        "the stage",
        succeeded,
        number(&report["failures"]["count"]).unwrap_or(0.0),
    ) {
        return Ok(());
    }
    let clients = measured(&report["load_summary"], "concurrency")?;
    let rate = measured(&report["load_summary"], "requested_rate")?.filter(|_| clients.is_none());
    if clients.or(rate).is_none() {
        return Err(Error::new("the report does not say what load it ran")
            .help("give the file of each stage, and not the summary of them all"));
    }
    if rate.is_some() {
        findings.notes.push(
            "it does not record how its requests were spaced, and they are taken as Poisson"
                .to_owned(),
        );
    }
    let lengths = |keys: [&str; 2]| {
        keys.iter()
            .find_map(|key| Some(Lengths::around(number(&successes[key]["mean"])?, 0.0)))
    };
    let mut partial = PartialRun {
        input: lengths(["prompt_len", "prompt_tokens"]),
        output: lengths(["output_len", "output_tokens"]),
        load: Load {
            clients: clients.map(|clients| clients as u32),
            rate,
        },
        requests: Some(succeeded as u32),
        ..PartialRun::default()
    };
    let times = [
        (Measure::LatencyMean, "request_latency", "mean"),
        (Measure::TtftP50, "time_to_first_token", "median"),
        (Measure::TtftP99, "time_to_first_token", "p99"),
        (Measure::TpotMean, "time_per_output_token", "mean"),
    ];
    for (measure, metric, statistic) in times {
        partial.measured[measure] =
            measured(&successes["latency"][metric], statistic)?.map(|seconds| seconds * 1e3);
    }
    partial.measured[Measure::Throughput] = measured(&successes["throughput"], "requests_per_sec")?;
    findings.runs.push((partial, place.clone()));
    Ok(())
}
