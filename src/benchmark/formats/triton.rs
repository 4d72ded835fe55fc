//! The CSV of Triton's perf_analyzer (`-f`) and of its Model Analyzer
//! (`metrics-model-inference.csv`).

use crate::benchmark::format::{Findings, Format, each_row};
use crate::benchmark::line::Line;
use crate::benchmark::measure::Measure;
use crate::benchmark::partial_run::PartialRun;
use crate::demand::{Arrivals, Load};
use crate::diagnostic::Result;
use crate::table::{Name, Table};
use crate::units::Time;

pub(super) const FORMAT: Format = Format::Table {
    knows,
    recognises,
    read,
};

const PERF_ANALYZER_RATE: &str = "inferencessecond";
const MODEL_ANALYZER_RATE: &str = "throughputinfersec";

fn knows(name: &Name) -> bool {
    [
        PERF_ANALYZER_RATE,
        MODEL_ANALYZER_RATE,
        "requestrate",
        "modelconfigpath",
    ]
    .contains(&name.key())
}

fn recognises(table: &Table) -> bool {
    table.has(&[PERF_ANALYZER_RATE]) || table.has(&[MODEL_ANALYZER_RATE])
}

fn read(table: &Table, findings: &mut Findings) -> Result<()> {
    let rate = if table.has(&[PERF_ANALYZER_RATE]) {
        PERF_ANALYZER_RATE
    } else {
        MODEL_ANALYZER_RATE
    };
    each_row(table, findings, |row, _| {
        let line = Line { table, row };
        let mut partial = PartialRun {
            load: Load {
                clients: line.count("concurrency")?,
                rate: line.number("request_rate")?,
            },
            batch: line.count("batch")?,
            ..PartialRun::default()
        };
        // Model Analyzer writes a zero for the mode that it did not use.
        partial.load.clients = partial.load.clients.filter(|clients| *clients > 0);
        partial.load.rate = partial.load.rate.filter(|rate| *rate != 0.0);
        partial.arrivals = partial.load.rate.map(|_| Arrivals::Even);
        partial.subject.model = line.text("model");
        partial.subject.engine = line.text("model_config_path");
        partial.measured[Measure::Throughput] = line.number(rate)?;
        let usual = Some(Time::MICROSECOND);
        let median = if partial.load.rate.is_some() {
            line.millis("p50_latency", usual)?
        } else {
            None
        };
        partial.measured[Measure::LatencyMean] = line.millis("avg_latency", usual)?.or(median);
        Ok(Some(partial))
    })?;
    if !table.has(&["batch"]) {
        findings.notes.push(
            "perf_analyzer does not record its `-b`; it is taken as 1 unless `--batch` gives it"
                .into(),
        );
    }
    put_best_config_last(findings);
    Ok(())
}

/// Each of Model Analyzer's configs gets a timing, and of equally suitable timings the last counts.
fn put_best_config_last(findings: &mut Findings) {
    let mut peaks = indexmap::IndexMap::new();
    for (partial, _) in &findings.runs {
        let peak: &mut f64 = peaks.entry(partial.subject.clone()).or_default();
        *peak = peak.max(partial.measured[Measure::Throughput].unwrap_or(0.0));
    }
    peaks.sort_by(|_, a, _, b| a.total_cmp(b));
    findings
        .runs
        .sort_by_key(|(partial, _)| peaks.get_index_of(&partial.subject));
    if peaks.keys().any(|subject| subject.engine.is_some()) && peaks.len() > 1 {
        findings.notes.push(
            "each config is an `engine`; a study that names none gets the fastest".to_owned(),
        );
    }
}
