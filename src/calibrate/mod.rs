//! Fits `[[timing]]` tables to benchmark rows, and measures their error on rows left out of the
//! fit.

mod batch;
mod candidates;
pub(crate) mod constants;
mod likeness;
mod llm;
pub(crate) mod predict;
mod rule;
mod solver;
pub(crate) mod waits;

use indexmap::IndexMap;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use self::predict::{Replay, errors};
use crate::benchmark::{Measure, Measures, Row, Subject};
use crate::catalog::Catalog;
use crate::diagnostic::{Error, Result};
use crate::perf::{
    Calibration, ExpectedError, ReplicaCost, TestedRange, TimingEntry, Timings, datasheet_cost,
};
use crate::random::stream;
use crate::units::{FineTime, Time};

/// The rows are split into this many parts, and each is predicted from the rest.
const FOLDS: usize = 4;

#[derive(Clone, Debug)]
pub(crate) struct Fit {
    pub entry: TimingEntry,
    /// The model, its settings and the hardware, for people.
    pub title: String,
    pub rows: usize,
    /// What a fit without each row predicted for it, and what was measured.
    pub left_out: Vec<(Measures, Measures)>,
    pub notes: Vec<String>,
}

/// One fit for each subject, in the order of the rows. `progress` is told of rows as they are done
/// with.
pub(crate) fn calibrate(
    rows: &[Row],
    catalog: &Catalog,
    progress: &(dyn Fn(usize) + Sync),
) -> Result<Vec<Fit>> {
    let mut groups: IndexMap<&Subject, Vec<&Row>> = IndexMap::new();
    for row in rows {
        let group = groups.entry(&row.subject).or_default();
        check(row, group.first().copied(), catalog).map_err(|error| error.at(row.place.clone()))?;
        group.push(row);
    }
    let groups: Vec<Vec<&Row>> = groups.into_values().collect();
    let fit = |rows: &Vec<&Row>| {
        let fit = if rows[0].lengths.is_some() {
            Ok(fit_llm(rows, catalog))
        } else {
            fit_batches(rows)
        };
        progress(rows.len());
        fit
    };
    let fits: Vec<Fit> = groups
        .par_iter()
        .map(fit)
        .collect::<Vec<_>>()
        .into_iter()
        .collect::<Result<_>>()?;
    // Nothing is written that a study would refuse.
    let mut timings = Timings::default();
    for (fit, rows) in fits.iter().zip(&groups) {
        timings
            .add(fit.entry.clone(), catalog)
            .map_err(|error| error.at(rows[0].place.clone()))?;
    }
    Ok(fits)
}

fn check(row: &Row, first_of_subject: Option<&Row>, catalog: &Catalog) -> Result<()> {
    if row.measured.known().next().is_none() {
        let columns = Measure::ALL.map(Measure::column).join(", ");
        return Err(Error::new("the run has no measurement to fit")
            .help(format!("give one of {columns}, or remove it")));
    }
    if first_of_subject.is_some_and(|first| first.lengths.is_some() != row.lengths.is_some()) {
        return Err(Error::new("only some runs of this model have token counts")
            .help("give them for all, or for none"));
    }
    if row.lengths.is_some() {
        llm::check_replay_size(row)?;
        llm::prefill_cost(row, catalog)?;
    } else if row.replicas > 1 {
        return Err(
            Error::new("batch times can be fitted only to runs on one replica")
                .help("remove `replicas`, and give the load and throughput of one"),
        );
    }
    match row.lengths.zip(row.kv_tokens) {
        Some(((input, output), cache)) if u64::from(input.max + output.max) > cache => {
            Err(Error::new(format!(
                "the run's longest requests do not fit in a cache of {cache} tokens"
            ))
            .help("correct `kv_tokens`; it counts tokens, not blocks"))
        }
        _ => Ok(()),
    }
}

impl Fit {
    /// `left_out` pairs rows with what a fit without them predicted.
    fn new(rows: &[&Row], left_out: &[(&Row, Measures)]) -> Self {
        let errors = errors(
            left_out
                .iter()
                .map(|(row, predicted)| (predicted, &row.measured)),
        );
        let error = [Measure::TpotMean, Measure::LatencyMean, Measure::Throughput]
            .into_iter()
            .find_map(|measure| errors[measure]);
        let error = error.map(ExpectedError::to_a_thousandth);
        let range = rows
            .iter()
            .filter_map(|row| row.reach(&row.measured))
            .reduce(TestedRange::union);
        let Row {
            subject, device, ..
        } = rows[0];
        let entry = TimingEntry {
            calibrated: Some(Calibration {
                rows: rows.len() as u32,
                error,
                range,
            }),
            ..subject.entry()
        };
        let settings = [
            entry.precision.map(|precision| precision.to_string()),
            entry.engine.clone(),
            Some(rows[0].engine.layout.to_string()).filter(|layout| !layout.is_empty()),
            entry
                .draft_tokens
                .map(|tokens| format!("draft_tokens {tokens}")),
        ];
        let settings: String = settings
            .into_iter()
            .flatten()
            .map(|setting| format!(", {setting}"))
            .collect();
        let title = format!("{} on {device}{settings}", entry.model);
        let left_out = left_out
            .iter()
            .map(|(row, predicted)| (*predicted, row.measured))
            .collect();
        Self {
            entry,
            title,
            rows: rows.len(),
            left_out,
            notes: Vec::new(),
        }
    }
}

fn four_digits(value: f64) -> f64 {
    format!("{value:.3e}").parse().unwrap_or(value)
}

fn fit_llm(rows: &[&Row], catalog: &Catalog) -> Fit {
    let mut shuffled = rows.to_vec();
    shuffled.shuffle(&mut stream(0, "folds", 0));
    let folds = if rows.len() > 1 {
        FOLDS.min(rows.len())
    } else {
        0
    };
    let predict_fold = |fold: usize| {
        let part = |is_in: bool| {
            shuffled
                .iter()
                .enumerate()
                .filter(move |(at, _)| (at % folds == fold) == is_in)
        };
        let fitted = llm::fit(
            &part(false).map(|(_, row)| *row).collect::<Vec<_>>(),
            rows,
            catalog,
        );
        part(true)
            .map(|(_, row)| (*row, fitted.predict(row, catalog)))
            .collect::<Vec<_>>()
    };
    let (fitted, left_out) = rayon::join(
        || llm::fit(rows, rows, catalog),
        || {
            (0..folds)
                .into_par_iter()
                .flat_map_iter(predict_fold)
                .collect::<Vec<_>>()
        },
    );
    let mut fit = Fit::new(rows, &left_out);
    fitted.write(&mut fit.entry);
    fit.notes = llm_notes(rows, &fitted, &fit.entry, catalog);
    fit
}

fn llm_notes(
    rows: &[&Row],
    fitted: &llm::Fitted,
    entry: &TimingEntry,
    catalog: &Catalog,
) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(Err(error)) = datasheet_cost(catalog, &rows[0].engine, &rows[0].device) {
        notes.push(format!(
            "check `--gpus` and `--precision`, because {}",
            error.cause()
        ));
    }
    if rows.iter().any(|row| row.prefill.is_some()) {
        notes.push(
            "only the decode replicas were fitted, and the prefill pool kept the datasheet's speed"
                .to_owned(),
        );
    }
    if rows.len() < FOLDS {
        notes.push(format!(
            "with fewer than {FOLDS} runs, most of its terms are still guesses"
        ));
    }
    if rows.iter().all(|row| row.lengths == rows[0].lengths) {
        notes.push(
            "all runs have the same lengths, so the error at other lengths is unknown".to_owned(),
        );
    }
    if let Some(tokens) = entry.kv_tokens
        && rows.iter().all(|row| row.kv_tokens.is_none())
    {
        let basis = if fitted.from_datasheet {
            "explains the waits best"
        } else {
            "is all that the runs show"
        };
        notes.push(format!(
            "a cache of {tokens} tokens {basis}; `--kv-tokens` takes the size in the engine's log"
        ));
    }
    notes
}

fn fit_batches(rows: &[&Row]) -> Result<Fit> {
    let points: Vec<(u32, f64)> = rows
        .iter()
        .map(|row| batch::point(row))
        .collect::<Result<_>>()?;
    // A table says nothing beyond its ends, so a row is left out only if others lie on both sides
    // of it.
    let left_out = rows.iter().enumerate().filter_map(|(index, row)| {
        let others = || {
            points
                .iter()
                .enumerate()
                .filter(move |(other, _)| *other != index)
                .map(|(_, point)| *point)
        };
        let size = points[index].0;
        let is_inside =
            others().any(|(other, _)| other <= size) && others().any(|(other, _)| other >= size);
        is_inside.then(|| {
            let cost = ReplicaCost::Batch(batch::fit(others()).cost);
            (*row, Replay::new(row, row.requests).on(&cost))
        })
    });
    let mut fit = Fit::new(rows, &left_out.collect::<Vec<_>>());
    let fitted = batch::fit(points.iter().copied());
    let written = |(size, time): &(u32, Time)| {
        (
            size.to_string(),
            FineTime::from_secs_f64(four_digits(time.secs())),
        )
    };
    fit.entry.batch = Some(fitted.cost.points().iter().map(written).collect());
    if fitted.is_unsaturated {
        fit.notes.push(
            "throughput was still rising at the heaviest load, so its capacity may be higher"
                .to_owned(),
        );
    }
    if let Some((smallest @ 2.., _)) = fitted.cost.points().first() {
        fit.notes.push(format!(
            "no run had fewer than {smallest} in flight, so a lone request is taken to be as slow"
        ));
    }
    Ok(fit)
}
