//! The CSV of Triton's perf_analyzer (`-f`) and of its Model Analyzer
//! (`metrics-model-inference.csv`).

use crate::benchmark::format::{Findings, Format};
use crate::benchmark::line::{Line, key};
use crate::benchmark::measure::Measure;
use crate::benchmark::partial_run::PartialRun;
use crate::demand::{Arrivals, Load};
use crate::diagnostic::{Place, Result};
use crate::table::{Name, Parsed, Table};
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
    for row in 0..table.rows() {
        let line = Line { table, row };
        let models = line
            .text("model")
            .map_or(1, |names| names.split(',').count());
        if models > 1 {
            let note =
                "some models ran together on one GPU, so each is slower than it would be alone";
            findings.notes.push(note.to_owned());
        }
        for model in 0..models {
            let cells = ModelCells {
                line: &line,
                model,
                models,
            };
            let partial = cells.run(rate).map_err(|bad| bad.placed(table.document))?;
            if partial.load.clients.is_none() && partial.measured[Measure::LatencyMean].is_none() {
                let note = "runs that kept up with their rate and have no mean latency say nothing of speed, and are left out";
                findings.notes.push(note.to_owned());
                continue;
            }
            findings.runs.push((
                partial,
                Place::line(&table.document.path, table.line(row) as usize),
            ));
        }
    }
    if !table.has(&["batch"]) {
        findings.notes.push(
            "perf_analyzer does not record its `-b`; it is taken as 1 unless `--batch` gives it"
                .into(),
        );
    }
    put_best_config_last(findings);
    Ok(())
}

/// One model's part of a row. Models that ran together share a row: its settings are lists, and a
/// measure is `overall, [each model]`.
struct ModelCells<'a> {
    line: &'a Line<'a>,
    model: usize,
    models: usize,
}

impl ModelCells<'_> {
    fn text(&self, column: &str) -> Option<String> {
        let text = self.line.text(column)?;
        if self.models == 1 {
            return Some(text);
        }
        let list = text.rsplit('[').next()?.trim_end_matches(']');
        list.split(',')
            .nth(self.model)
            .map(|item| item.trim().to_owned())
    }

    fn number(&self, column: &str) -> Parsed<Option<f64>> {
        let Some(cells) = self
            .line
            .table
            .column(&key(column))
            .filter(|_| self.models > 1)
        else {
            return self.line.number(column);
        };
        let number = self.text(column).and_then(|text| text.parse().ok());
        let help = "give the file as Model Analyzer wrote it";
        number
            .map(Some)
            .ok_or_else(|| cells.bad(self.line.row, "has no number for each model", help))
    }

    fn millis(&self, column: &str) -> Parsed<Option<f64>> {
        match self.models {
            1 => self.line.millis(column, Some(Time::MICROSECOND)),
            _ => self.number(column),
        }
    }

    fn run(&self, throughput_column: &str) -> Parsed<PartialRun> {
        /// Of the rate that was sent.
        const KEEPS_UP: f64 = 0.9;
        // Model Analyzer writes a zero for the mode that it did not use.
        let mut load = Load {
            clients: self
                .number("concurrency")?
                .map(|clients| clients as u32)
                .filter(|clients| *clients > 0),
            rate: self.number("request_rate")?.filter(|rate| *rate != 0.0),
        };
        let batch = self.number("batch")?;
        let throughput = self.number(throughput_column)?;
        let median = self.millis("p50_latency")?.filter(|_| load.rate.is_some());
        let latency = self.millis("avg_latency")?.or(median);
        // A server that falls behind is always busy, as under clients that never pause.
        if let (Some(rate), Some(served), None) = (load.rate, throughput, latency)
            && let served = served / batch.unwrap_or(1.0)
            && served < KEEPS_UP * rate
        {
            let in_flight = served * self.millis("p99_latency")?.unwrap_or(0.0) / 1e3;
            load = Load {
                clients: Some((in_flight.round() as u32).max(1)),
                rate: None,
            };
        }
        let mut partial = PartialRun {
            load,
            batch: batch.map(|batch| batch as u32),
            arrivals: load.rate.map(|_| Arrivals::Even),
            ..PartialRun::default()
        };
        partial.subject.model = self.text("model");
        partial.subject.engine = self.text("model_config_path");
        partial.measured[Measure::Throughput] = throughput;
        partial.measured[Measure::LatencyMean] = latency;
        Ok(partial)
    }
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
