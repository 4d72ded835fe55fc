//! What `vllm bench serve --save-result` writes, and SGLang's `bench_serving` after it.

use serde_json::Value;

use crate::benchmark::format::{Findings, Format};
use crate::benchmark::json::{measured, number, required};
use crate::benchmark::measure::Measure;
use crate::benchmark::partial_run::PartialRun;
use crate::benchmark::subject::Subject;
use crate::demand::{Arrivals, Lengths, Load};
use crate::diagnostic::{Error, Place, Result};
use crate::trace::Request;

pub(super) const FORMAT: Format = Format::Json { recognises, read };

/// Gaps this regular are as good as even.
const EVEN_BURSTINESS: f64 = 20.0;

fn recognises(run: &Value) -> bool {
    run.get("completed").is_some() && run.get("total_input_tokens").is_some()
}

fn read(run: &Value, place: &Place, findings: &mut Findings) -> Result<()> {
    let completed = required(run, "completed")?;
    let sent = number(&run["num_prompts"]).unwrap_or(completed);
    let name = run["date"]
        .as_str()
        .map_or_else(|| "a run".to_owned(), |date| format!("the run of {date}"));
    if !findings.accepts(&name, completed, (sent - completed).max(0.0)) {
        return Ok(());
    }
    // An infinite rate is written as "inf".
    let rate = Some(required(run, "request_rate")?).filter(|rate| *rate != f64::INFINITY);
    let clients = measured(run, "max_concurrency")?
        .or(rate.is_none().then_some(sent))
        .map(|clients| clients as u32);
    let mut partial = PartialRun {
        subject: subject(run)?,
        load: Load { clients, rate },
        arrivals: rate.map(|_| arrivals(run)).transpose()?,
        requests: Some(completed as u32),
        max_sequences: measured(run, "max_sequences")?.map(|count| count as u32),
        max_batch_tokens: measured(run, "max_batch_tokens")?.map(|count| count as u32),
        kv_tokens: measured(run, "kv_tokens")?.map(|count| count as u64),
        ..PartialRun::default()
    };
    partial.measured[Measure::LatencyMean] =
        measured(run, "mean_e2el_ms")?.or(measured(run, "mean_e2e_latency_ms")?);
    // Embedding and reranking runs make no tokens.
    if let Some(output_tokens) = measured(run, "total_output_tokens")? {
        let input_tokens = required(run, "total_input_tokens")?;
        partial.input = Some(lengths(run, input_tokens / completed, "input"));
        partial.output = Some(lengths(run, output_tokens / completed, "output"));
        let pairs = each(run, "input").zip(each(run, "output"));
        // A request that failed has no output.
        partial.sent = pairs.filter(|(_, output)| *output > 0).collect();
        partial.measured[Measure::TtftP50] = measured(run, "median_ttft_ms")?;
        partial.measured[Measure::TtftP99] = measured(run, "p99_ttft_ms")?;
        partial.measured[Measure::TpotMean] = measured(run, "mean_tpot_ms")?;
        if partial.sent.is_empty() && run["dataset_name"] != "random" {
            let note = "it was saved without `--save-detailed`, so all its requests are taken to be of \
                 the mean length";
            findings.notes.push(format!(
                "{note} unless `--input` and `--output` give ranges"
            ));
        }
    }
    partial.measured[Measure::Throughput] = measured(run, "request_throughput")?;
    findings.runs.push((partial, place.clone()));
    Ok(())
}

/// `--metadata gpu=h100-sxm` and its like put our own keys in the file.
fn subject(run: &Value) -> Result<Subject> {
    let text = |key: &str| run[key].as_str().map(str::to_owned);
    let precision = |key: &str| run[key].as_str().map(str::parse).transpose();
    let count = |key| measured(run, key).map(|count| count.map(|count| count as u32));
    Ok(Subject {
        model: text("model").or_else(|| text("model_id")),
        gpu: text("gpu"),
        gpus: count("gpus")?,
        slice: text("slice"),
        node: text("node"),
        engine: text("engine"),
        precision: precision("precision")?,
        kv_precision: precision("kv_precision")?,
        pipeline: count("pipeline")?,
        expert_parallel: count("expert_parallel")?,
        attention_dp: count("attention_dp")?,
        draft_tokens: count("draft_tokens")?,
    })
}

fn arrivals(run: &Value) -> Result<Arrivals> {
    let burstiness = number(&run["burstiness"]).unwrap_or(1.0);
    if !run["ramp_up_strategy"].is_null() || (burstiness != 1.0 && burstiness < EVEN_BURSTINESS) {
        return Err(
            Error::new("the run's arrivals are neither even nor Poisson at one rate")
                .help("run it again without `--burstiness` and `--ramp-up-strategy`"),
        );
    }
    Ok(if burstiness == 1.0 {
        Arrivals::Poisson
    } else {
        Arrivals::Even
    })
}

/// `side` is `input` or `output`.
fn each(run: &Value, side: &str) -> impl Iterator<Item = u32> {
    let listed = run[format!("{side}_lens")].as_array().into_iter().flatten();
    listed.map(|tokens| (tokens.as_f64().unwrap_or(0.0) as u32).min(Request::MOST_TOKENS))
}

fn lengths(run: &Value, average: f64, side: &str) -> Lengths {
    let squares = each(run, side)
        .filter(|tokens| *tokens > 0)
        .map(|tokens| (f64::from(tokens) - average).powi(2));
    let squares: Vec<f64> = squares.collect();
    // SGLang draws evenly from a share of the length up to the length.
    let longest =
        number(&run[format!("random_{side}_len")]).filter(|_| run["dataset_name"] == "random");
    let width = longest
        .zip(number(&run["random_range_ratio"]))
        .map(|(longest, least)| longest * (1.0 - least));
    let variance = match squares.len() {
        0 => width.unwrap_or(0.0).powi(2) / 12.0,
        count => squares.iter().sum::<f64>() / count as f64,
    };
    Lengths::around(average, variance.sqrt())
}
