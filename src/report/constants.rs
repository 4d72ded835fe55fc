//! Fitted constants as the file that gpuplan embeds, and their errors for people.

use std::fmt::Write;

use indexmap::IndexMap;
use toml::{Table, Value};

use super::listing::{or_dash, table};
use crate::benchmark::Measure;
use crate::calibrate::constants::{Omission, Scored, error};
use crate::perf::{Constants, ExpectedError};
use crate::units::rounded;

/// How a file that `fit-constants` may replace begins.
pub(crate) const FIRST_LINE: &str = "# Written by `gpuplan fit-constants`.";

pub(crate) fn file(constants: &Constants) -> String {
    let mut text = format!(
        "{FIRST_LINE} docs/accuracy.md has the command, and credits the runs.\n\
         # `usual` holds values; src/perf/constants.rs says what they mean. The other tables hold factors on them.\n"
    );
    for numbers in constants.numbers.chunk_by(|a, b| a.table == b.table) {
        let _ = write!(
            text,
            "\n[constants.{}]\n",
            Value::from(numbers[0].table.as_str())
        );
        for number in numbers {
            let value: f64 = format!("{:.2e}", number.value)
                .parse()
                .unwrap_or(number.value);
            let _ = writeln!(text, "{} = {value:?}", number.key);
        }
    }
    for (kind, errors) in &constants.errors {
        let _ = write!(text, "\n[errors.{}]\n", Value::from(kind.as_str()));
        for (key, value) in Table::try_from(errors).expect("errors are plain tables") {
            let _ = writeln!(text, "{key} = {value}");
        }
    }
    text
}

fn grouped_by<'a>(
    heading: &'static str,
    scored: &'a [Scored],
    group: impl Fn(&'a Scored) -> &'a str,
) -> String {
    let mut groups: IndexMap<&str, Vec<&Scored>> = IndexMap::new();
    for run in scored {
        groups.entry(group(run)).or_default().push(run);
    }
    let cell = |error: Option<ExpectedError>| {
        or_dash(error.map(|error| {
            format!(
                "{} / {}",
                rounded(error.median * 100.0, 1),
                rounded(error.p90 * 100.0, 1)
            )
        }))
    };
    let line = |(name, runs): (&&str, &Vec<&Scored>)| {
        let left_out = |measure, omission: Omission| {
            error(runs, measure, |run| run.left_out[omission as usize])
        };
        let errors = [
            error(runs, Measure::TpotMean, |run| run.fitted),
            left_out(Measure::TpotMean, Omission::Model),
            left_out(Measure::TpotMean, Omission::Gpu),
            left_out(Measure::TpotMean, Omission::Generation),
            error(runs, Measure::LatencyMean, |run| run.fitted),
            error(runs, Measure::TtftP50, |run| run.fitted),
            left_out(Measure::TtftP50, Omission::Model),
        ];
        [(*name).to_owned(), runs.len().to_string()]
            .into_iter()
            .chain(errors.map(cell))
            .collect()
    };
    let headings = [
        heading,
        ">Runs",
        ">TPOT",
        ">New model",
        ">New GPU",
        ">New generation",
        ">Latency",
        ">TTFT",
        ">New model",
    ];
    table(&headings, groups.iter().map(line))
}

pub(crate) fn summary(scored: &[Scored]) -> String {
    let tables = [
        grouped_by("File", scored, |run| &run.file),
        grouped_by("Model", scored, |run| &run.groups[Omission::Model as usize]),
        grouped_by("GPU", scored, |run| &run.groups[Omission::Gpu as usize]),
        grouped_by("Kind", scored, |run| run.kind),
        grouped_by("All", scored, |_| "all"),
    ];
    tables.join("\n") + "Median / p90 error in percent.\n"
}
