//! The CSV of Triton's perf_analyzer (`-f`) and of its Model Analyzer (`metrics-model-inference.csv`).

use super::native::Line;
use super::{Draft, Findings, Measure, each_row};
use crate::diagnostic::Result;
use crate::load_test::{Arrivals, Load};
use crate::trace::{Name, Table};
use crate::units::Time;

const PERF_ANALYZER_RATE: &str = "inferencessecond";
const MODEL_ANALYZER_RATE: &str = "throughputinfersec";

pub(super) fn knows(name: &Name) -> bool {
    [PERF_ANALYZER_RATE, MODEL_ANALYZER_RATE, "requestrate", "modelconfigpath"].contains(&name.key())
}

pub(super) fn recognises(table: &Table) -> bool {
    table.has(&[PERF_ANALYZER_RATE]) || table.has(&[MODEL_ANALYZER_RATE])
}

pub(super) fn read(table: &Table, findings: &mut Findings) -> Result<()> {
    let rate = if table.has(&[PERF_ANALYZER_RATE]) { PERF_ANALYZER_RATE } else { MODEL_ANALYZER_RATE };
    each_row(table, findings, |row, _| {
        let line = Line { table, row };
        let mut draft = Draft {
            load: Load { clients: line.count("concurrency")?, rate: line.number("request_rate")? },
            batch: line.count("batch")?,
            ..Draft::default()
        };
        // Model Analyzer writes a zero for the mode that it did not use.
        draft.load.clients = draft.load.clients.filter(|clients| *clients > 0);
        draft.load.rate = draft.load.rate.filter(|rate| *rate != 0.0);
        draft.arrivals = draft.load.rate.map(|_| Arrivals::Even);
        (draft.subject.model, draft.subject.engine) = (line.text("model"), line.text("model_config_path"));
        draft.measured[Measure::Throughput] = line.number(rate)?;
        let usual = Some(Time::MICROSECOND);
        let median = if draft.load.rate.is_some() { line.millis("p50_latency", usual)? } else { None };
        draft.measured[Measure::LatencyMean] = line.millis("avg_latency", usual)?.or(median);
        Ok(Some(draft))
    })?;
    if !table.has(&["batch"]) {
        findings
            .notes
            .push("perf_analyzer does not record its `-b`; it is taken as 1 unless `--batch` gives it".into());
    }
    put_best_config_last(findings);
    Ok(())
}

/// Each of Model Analyzer's configs gets a timing, and of equally suitable timings the last counts.
fn put_best_config_last(findings: &mut Findings) {
    let mut peaks = indexmap::IndexMap::new();
    for (draft, _) in &findings.drafts {
        let peak: &mut f64 = peaks.entry(draft.subject.clone()).or_default();
        *peak = peak.max(draft.measured[Measure::Throughput].unwrap_or(0.0));
    }
    peaks.sort_by(|_, a, _, b| a.total_cmp(b));
    findings.drafts.sort_by_key(|(draft, _)| peaks.get_index_of(&draft.subject));
    if peaks.keys().any(|subject| subject.engine.is_some()) && peaks.len() > 1 {
        findings.notes.push("each config is an `engine`; a study that names none gets the fastest".to_owned());
    }
}
