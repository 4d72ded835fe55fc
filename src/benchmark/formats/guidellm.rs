//! GuideLLM's JSON: its nested report, or the flat records of its CSV saved as JSON.

use serde_json::Value;

use crate::benchmark::format::{Findings, Format};
use crate::benchmark::json::number;
use crate::benchmark::measure::Measure;
use crate::benchmark::partial_run::PartialRun;
use crate::demand::{Arrivals, Lengths, Load};
use crate::diagnostic::{Error, Place, Result};

pub(super) const FORMAT: Format = Format::Json {
    recognises: |report| report["benchmarks"].is_array() || is_flat(report),
    read,
};

fn is_flat(benchmark: &Value) -> bool {
    benchmark.get("Successful Requests").is_some()
}

struct Benchmark<'a>(&'a Value);

impl Benchmark<'_> {
    /// A flat record holds these as JSON inside a string.
    fn section(&self, flat: &str, nested: &[&str]) -> Value {
        let parsed = self.0[flat]
            .as_str()
            .and_then(|text| serde_json::from_str(text).ok());
        parsed
            .or_else(|| nested.iter().find_map(|path| self.0.pointer(path).cloned()))
            .unwrap_or_default()
    }

    fn requests(&self, flat: &str, status: &str) -> f64 {
        number(&self.section("", &["/metrics/request_totals", "/request_totals"])[status])
            .or_else(|| number(&self.0[format!("{flat} Requests")]))
            .unwrap_or(0.0)
    }

    /// A statistic of the successful requests.
    fn statistic(&self, metric: &str, name: &str) -> Option<f64> {
        if !is_flat(self.0) {
            let summary = &self.0["metrics"][metric]["successful"];
            return number(&summary[name]).or_else(|| number(&summary["percentiles"][name]));
        }
        let label = format!("Successful {} ", metric.replace('_', " "));
        let find = |ending: &str| {
            let wanted = format!("{label}{ending}");
            self.0
                .as_object()?
                .iter()
                .find(|(key, _)| key.eq_ignore_ascii_case(&wanted))
                .map(|(_, value)| value)
        };
        if name != "p99" {
            return number(find(&name.replace('_', " "))?);
        }
        let listed = find("[min, 0.1, 1, 5, 10, 25, 75, 90, 95, 99, max]")?.as_str()?;
        serde_json::from_str::<Vec<f64>>(listed)
            .ok()?
            .get(9)
            .copied()
    }

    fn lengths(&self, metric: &str) -> Option<Lengths> {
        Some(Lengths::around(
            self.statistic(metric, "mean")?,
            self.statistic(metric, "std_dev").unwrap_or(0.0),
        ))
    }
}

fn read(report: &Value, place: &Place, findings: &mut Findings) -> Result<()> {
    let benchmarks = report["benchmarks"]
        .as_array()
        .map_or(std::slice::from_ref(report), Vec::as_slice);
    for benchmark in benchmarks {
        read_benchmark(benchmark, place, findings)?;
    }
    Ok(())
}

fn read_benchmark(value: &Value, place: &Place, findings: &mut Findings) -> Result<()> {
    let benchmark = Benchmark(value);
    let strategy = benchmark.section("Args", &["/config", "/args"])["strategy"].take();
    let count = |key: &str| number(&strategy[key]).map(|count| count as u32);
    let at_rate = Load {
        clients: count("max_concurrency"),
        rate: number(&strategy["rate"]),
    };
    let kind = strategy["type_"].as_str().ok_or_else(|| {
        Error::new("a benchmark does not say what load it ran")
            .help("give the file as GuideLLM wrote it")
    })?;
    let (load, arrivals) = match kind {
        "synchronous" => (
            Load {
                clients: Some(1),
                rate: None,
            },
            None,
        ),
        "concurrent" => (
            Load {
                clients: count("streams"),
                rate: None,
            },
            None,
        ),
        "constant" => (at_rate, Some(Arrivals::Even)),
        "poisson" => (at_rate, Some(Arrivals::Poisson)),
        other => {
            findings.notes.push(format!(
                "its `{other}` run is left out, as it has no steady load to replay"
            ));
            return Ok(());
        }
    };
    let succeeded = benchmark.requests("Successful", "successful");
    if !findings.accepts(
        &format!("a `{kind}` run"),
        succeeded,
        benchmark.requests("Errored", "errored"),
    ) {
        return Ok(());
    }
    let mut partial = PartialRun {
        input: benchmark.lengths("prompt_token_count"),
        output: benchmark.lengths("output_token_count"),
        load,
        arrivals,
        requests: Some((succeeded + benchmark.requests("Incomplete", "incomplete")) as u32),
        ..PartialRun::default()
    };
    let backend = benchmark.section(
        "Worker",
        &["/config/backend", "/worker", "/benchmarker/backend"],
    );
    partial.subject.model = ["model", "backend_model"]
        .iter()
        .find_map(|key| backend[key].as_str())
        .map(str::to_owned);
    let measured = |metric, name| {
        benchmark
            .statistic(metric, name)
            .filter(|value| *value != 0.0)
    };
    partial.measured[Measure::TtftP50] = measured("time_to_first_token_ms", "median");
    partial.measured[Measure::TtftP99] = measured("time_to_first_token_ms", "p99");
    // Its "time per output token" counts the wait for the first token too.
    partial.measured[Measure::TpotMean] = measured("inter_token_latency_ms", "mean");
    partial.measured[Measure::LatencyMean] =
        measured("request_latency", "mean").map(|seconds| seconds * 1e3);
    findings.runs.push((partial, place.clone()));
    Ok(())
}
