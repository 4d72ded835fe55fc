//! k6's summary of one run, in JSON.

use serde_json::Value;

use super::load_tester::steady_run;
use crate::benchmark::format::{Findings, Format};
use crate::benchmark::json::required;
use crate::diagnostic::{Place, Result};

pub(super) const FORMAT: Format = Format::Json { recognises, read };

fn recognises(summary: &Value) -> bool {
    summary["metrics"].get("http_req_duration").is_some()
}

fn read(summary: &Value, place: &Place, findings: &mut Findings) -> Result<()> {
    // `handleSummary` nests the figures one level deeper than `--summary-export`.
    let metric = |name: &str| {
        summary["metrics"][name]
            .get("values")
            .unwrap_or(&summary["metrics"][name])
    };
    let sent = required(metric("http_reqs"), "count")?;
    // This metric is true for a failure, so its "passes" are the requests that failed.
    let failed = metric("http_req_failed")["passes"].as_f64().unwrap_or(0.0);
    if findings.accepts("the run", sent - failed, failed) {
        let partial = steady_run(
            required(metric("http_reqs"), "rate")?,
            required(metric("http_req_duration"), "avg")?,
        );
        findings.runs.push((partial, place.clone()));
    }
    Ok(())
}
