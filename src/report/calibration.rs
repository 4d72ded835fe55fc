//! Fitted timings as a file that a study can include, and their errors for people.

use std::fmt::Write;

use toml::{Table, Value};

use super::listing::{or_dash, percent, table};
use crate::benchmark::{Measure, Measures};
use crate::calibrate::Fit;
use crate::calibrate::predict::errors;
use crate::catalog::Model;
use crate::diagnostic::printable;
use crate::perf::ExpectedError;

/// How a file that `calibrate` may replace begins.
pub(crate) const FIRST_LINE: &str = "# Written by `gpuplan calibrate`.";

fn comment(text: &str) -> String {
    format!("# {}\n", printable(text))
}

/// A line for each key, with tables inline.
fn keys(item: impl serde::Serialize) -> impl Iterator<Item = (String, String)> {
    let table = Table::try_from(item).expect("timings and models are plain tables");
    table
        .into_iter()
        .map(|(key, value)| (key.clone(), format!("{key} = {value}\n")))
}

/// `model` is one that the catalog does not have, so the file must define it.
pub(crate) fn timing_file(fits: &[Fit], model: Option<&Model>, notes: &[String]) -> String {
    let mut text =
        format!("{FIRST_LINE} Errors are shares, on runs that were left out of the fit.\n");
    text.extend(notes.iter().map(|note| comment(note)));
    if let Some(model) = model {
        let _ = write!(text, "\n[models.{}]\n", Value::from(model.name.as_str()));
        text.extend(
            keys(model)
                .filter(|(key, _)| key != "name")
                .map(|(_, line)| line),
        );
    }
    for fit in fits {
        text += "\n";
        text.extend(fit.notes.iter().map(|note| comment(note)));
        text += "[[timing]]\n";
        text.extend(keys(&fit.entry).map(|(_, line)| line));
    }
    text
}

pub(crate) fn summary(fits: &[Fit]) -> String {
    let of = |fits: &[Fit]| {
        errors(
            fits.iter()
                .flat_map(|fit| &fit.left_out)
                .map(|(predicted, measured)| (predicted, measured)),
        )
    };
    let overall = of(fits);
    let shown: Vec<Measure> = overall.known().map(|(measure, _)| measure).collect();
    let line = |title: &str, rows: usize, errors: Measures<ExpectedError>| {
        let cell =
            |error: ExpectedError| format!("{} / {}", percent(error.median), percent(error.p90));
        let cells = shown
            .iter()
            .map(|measure| or_dash(errors[*measure].map(cell)));
        [title.to_owned(), rows.to_string()]
            .into_iter()
            .chain(cells)
            .collect()
    };
    let each = fits
        .iter()
        .map(|fit| line(&fit.title, fit.rows, of(std::slice::from_ref(fit))));
    let all = (fits.len() > 1).then(|| line("All", fits.iter().map(|fit| fit.rows).sum(), overall));
    let measures: Vec<String> = shown
        .iter()
        .map(|measure| format!(">{}", measure.column().trim_end_matches("_ms")))
        .collect();
    let headings: Vec<&str> = ["Timing", ">Runs"]
        .into_iter()
        .chain(measures.iter().map(String::as_str))
        .collect();
    let mut text = table(&headings, each.chain(all));
    text += if shown.is_empty() {
        "No run could be left out of the fit, so the error is unknown. Add runs at other loads.\n"
    } else {
        "Median / p90 error in percent, on runs that were left out of the fit.\n"
    };
    for fit in fits {
        text.extend(
            fit.notes
                .iter()
                .map(|note| printable(&format!("{}: {note}.", fit.title)).into_owned() + "\n"),
        );
    }
    text
}
