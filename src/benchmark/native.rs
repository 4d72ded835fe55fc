//! Our own table: a row for each run.

use super::{Draft, Findings, Measure, Measures, Subject, each_row};
use crate::diagnostic::{Error, Result};
use crate::load_test::{Arrivals, Lengths, Load};
use crate::trace::{Cells, Name, Parsed, Request, Table};
use crate::units::Time;

const SETTINGS: [&str; 20] = [
    "model",
    "gpu",
    "gpus",
    "slice",
    "node",
    "engine",
    "precision",
    "kv_precision",
    "input_min",
    "input_max",
    "output_min",
    "output_max",
    "batch",
    "concurrency",
    "rate",
    "arrivals",
    "requests",
    "max_sequences",
    "max_batch_tokens",
    "kv_tokens",
];

/// A measure may be in any unit that its column names.
fn key(column: &str) -> String {
    column.trim_end_matches("_ms").replace('_', "")
}

/// Our name for a column.
fn column_named(name: &Name) -> Option<&'static str> {
    SETTINGS.into_iter().chain(Measure::ALL.map(Measure::column)).find(|column| name.is(&key(column)))
}

/// The table may be an earlier output of `predict`.
fn is_given(column: &str) -> bool {
    let is_error = column.starts_with("error_") && column.ends_with("_percent");
    !is_error && !column.starts_with("predicted_")
}

pub(super) fn knows(name: &Name) -> bool {
    column_named(name).is_some()
}

pub(super) fn read(table: &Table, findings: &mut Findings) -> Result<()> {
    if !table.has(&["concurrency"]) && !table.has(&["rate"]) {
        return Err(Error::new("these are not benchmark results: there is no column `concurrency` or `rate`")
            .help("give gpuplan's table, or the output of vLLM, GuideLLM, perf_analyzer, Model Analyzer, Locust or k6")
            .at(table.header_place()));
    }
    let (known, unknown): (Vec<_>, Vec<_>) = table.all_columns().partition(|cells| knows(cells.name()));
    known.iter().try_for_each(|cells| table.check_unique(cells))?;
    let unused: Vec<&str> = unknown.iter().map(|cells| cells.name().text()).filter(|name| is_given(name)).collect();
    if !unused.is_empty() {
        findings.notes.push(format!("these columns are not used: {}", unused.join(", ")));
    }
    each_row(table, findings, |row, _| Line { table, row }.draft().map(Some))
}

/// One row of a table, whose columns may be missing.
pub(super) struct Line<'t> {
    pub table: &'t Table<'t>,
    pub row: usize,
}

impl<'t> Line<'t> {
    fn get<T>(&self, column: &str, read: impl Fn(&Cells<'t>, usize) -> Parsed<Option<T>>) -> Parsed<Option<T>> {
        self.table.column(&key(column)).map_or(Ok(None), |cells| read(&cells, self.row))
    }

    pub fn text(&self, column: &str) -> Option<String> {
        self.table.column(&key(column))?.value(self.row).map(str::to_owned)
    }

    pub fn count(&self, column: &str) -> Parsed<Option<u32>> {
        self.get(column, |cells, row| cells.count(row, u32::MAX))
    }

    pub fn number(&self, column: &str) -> Parsed<Option<f64>> {
        self.get(column, Cells::number)
    }

    /// The unit comes from the cell, else from the column's name, else from `usual`.
    pub fn millis(&self, column: &str, usual: Option<Time>) -> Parsed<Option<f64>> {
        self.get(column, |cells, row| {
            let Some((number, unit)) = cells.quantity(row)? else { return Ok(None) };
            let unit =
                if unit.is_empty() { cells.name().time_unit().or(usual) } else { format!("1{unit}").parse().ok() };
            let help = "end the column's name in _ms, and give milliseconds";
            unit.map(|unit| Some(number * unit.millis())).ok_or_else(|| cells.bad(row, "has no unit of time", help))
        })
    }

    fn word<T>(&self, column: &str, choices: &str, read: impl Fn(&str) -> Option<T>) -> Parsed<Option<T>> {
        self.get(column, |cells, row| {
            let Some(text) = cells.value(row) else { return Ok(None) };
            read(&text.to_lowercase()).map(Some).ok_or_else(|| cells.bad(row, "is not known", format!("use {choices}")))
        })
    }

    /// One end alone stands for both.
    fn lengths(&self, min: &str, max: &str) -> Parsed<Option<Lengths>> {
        let at_least = |column, least: u32| {
            self.get(column, |cells, row| match cells.count(row, Request::MOST_TOKENS)? {
                Some(tokens) if tokens < least => Err(cells.bad(row, "is too small", format!("give {least} or more"))),
                tokens => Ok(tokens),
            })
        };
        let min = at_least(min, 1)?;
        let max = at_least(max, min.unwrap_or(1))?;
        Ok(min.or(max).zip(max.or(min)).map(|(min, max)| Lengths { min, max }))
    }

    fn draft(&self) -> Parsed<Draft> {
        let precision = |column| self.word(column, "bf16, fp16, fp8, int8 or int4", |text| text.parse().ok());
        let arrivals = self.word("arrivals", "even or poisson", |text| match text {
            "even" | "constant" => Some(Arrivals::Even),
            "poisson" => Some(Arrivals::Poisson),
            _ => None,
        })?;
        let mut measured = Measures::default();
        for measure in Measure::ALL {
            let column = measure.column();
            measured[measure] =
                if measure == Measure::Throughput { self.number(column)? } else { self.millis(column, None)? };
        }
        let named = self.table.all_columns().filter(|cells| is_given(cells.name().text()));
        let cells = named.map(|cells| {
            let setting = column_named(cells.name()).filter(|column| SETTINGS.contains(column));
            (setting.unwrap_or(cells.name().text()).to_owned(), cells.text(self.row).to_owned())
        });
        Ok(Draft {
            subject: Subject {
                model: self.text("model"),
                gpu: self.text("gpu"),
                gpus: self.count("gpus")?,
                slice: self.text("slice"),
                node: self.text("node"),
                engine: self.text("engine"),
                precision: precision("precision")?,
                kv_precision: precision("kv_precision")?,
            },
            input: self.lengths("input_min", "input_max")?,
            output: self.lengths("output_min", "output_max")?,
            load: Load { clients: self.count("concurrency")?, rate: self.number("rate")? },
            arrivals,
            requests: self.count("requests")?,
            batch: self.count("batch")?,
            max_sequences: self.count("max_sequences")?,
            max_batch_tokens: self.count("max_batch_tokens")?,
            kv_tokens: self.count("kv_tokens")?.map(u64::from),
            measured,
            cells: cells.collect(),
        })
    }
}
