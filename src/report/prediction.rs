//! Predicted benchmark rows as CSV, and their errors for people.

use indexmap::IndexSet;

use super::listing::{csv, percent, table};
use crate::benchmark::{Measure, Row};
use crate::calibrate::predict::{Prediction, errors};
use crate::units::rounded;

/// The rows as they came, then the predictions, then errors for the measures that any row has.
pub(crate) fn rows(rows: &[Row], predictions: &[Prediction]) -> String {
    let given: IndexSet<&String> = rows.iter().flat_map(|row| row.cells.keys()).collect();
    let measured: Vec<Measure> = Measure::ALL
        .into_iter()
        .filter(|measure| rows.iter().any(|row| row.measured[*measure].is_some()))
        .collect();
    let header =
        (given.iter().map(|column| (*column).clone()))
            .chain(Measure::ALL.map(|measure| format!("predicted_{}", measure.column())))
            .chain(measured.iter().map(|measure| {
                format!("error_{}_percent", measure.column().trim_end_matches("_ms"))
            }))
            .chain(["predicted_from", "predicted_caveat"].map(str::to_owned));
    let records = rows.iter().zip(predictions).map(
        |(
            row,
            Prediction {
                predicted,
                provenance,
                caveat,
            },
        )| {
            let error = |measure: &Measure| {
                Some(percent(
                    predicted[*measure]? / row.measured[*measure]? - 1.0,
                ))
            };
            let figure = |value: f64| rounded(value, if value < 1.0 { 6 } else { 3 });
            let cells = (given.iter().map(|column| row.cells.get(*column).cloned()))
                .chain(Measure::ALL.map(|measure| predicted[measure].map(figure)))
                .chain(measured.iter().map(error))
                .chain([provenance.as_ref().map(ToString::to_string), caveat.clone()]);
            cells.map(Option::unwrap_or_default).collect()
        },
    );
    csv(std::iter::once(header.collect()).chain(records))
}

/// Counts the rows that have a caveat.
pub(crate) fn caveats(predictions: &[Prediction]) -> Vec<String> {
    let counted = |has_speed: bool, what: &str| {
        let count = predictions
            .iter()
            .filter(|prediction| {
                prediction.caveat.is_some() && prediction.provenance.is_some() == has_speed
            })
            .count();
        (count > 0).then(|| {
            format!(
                "{what} for {count} of {} rows: see `predicted_caveat`",
                predictions.len()
            )
        })
    };
    counted(false, "there is no prediction")
        .into_iter()
        .chain(counted(true, "the prediction is doubtful"))
        .collect()
}

/// Unless nothing was measured.
pub(crate) fn error_table(rows: &[Row], predictions: &[Prediction]) -> Option<String> {
    let pairs = || {
        predictions
            .iter()
            .zip(rows)
            .map(|(prediction, row)| (&prediction.predicted, &row.measured))
    };
    let errors = errors(pairs());
    errors.known().next()?;
    let lines = errors.known().map(|(measure, error)| {
        let both = || {
            pairs().filter_map(|(predicted, measured)| predicted[measure].zip(measured[measure]))
        };
        vec![
            measure.column().to_owned(),
            both().count().to_string(),
            percent(error.median) + "%",
            percent(error.p90) + "%",
            both()
                .filter(|(predicted, measured)| predicted < measured)
                .count()
                .to_string(),
        ]
    });
    Some(table(
        &[
            "Measure",
            ">Rows",
            ">Median error",
            ">p90 error",
            ">Predicted too low",
        ],
        lines,
    ))
}
