//! Fits the constants of the datasheet model to runs of many models on many GPUs, and measures its
//! error with each model, each GPU and each generation left out.
//!
//! Each unknown is the logarithm of a number over its prior. The fit moves on likenesses of the
//! runs, which real replays renew; every error that it reports is that of a real replay.

use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;

use super::likeness::Likeness;
use super::predict::Replay;
use super::solver::{PROBE, Problem};
use crate::benchmark::{Measure, Measures, Row};
use crate::catalog::Catalog;
use crate::diagnostic::{Error, Result};
use crate::perf::{Constants, ExpectedError, LeftOut, Number, ReplicaCost, Roofline, Values};

const RENEWALS: usize = 3;
const WORTHWHILE_GAIN: f64 = 0.0005;
/// The measures that a likeness gives, and how far a good model is expected to be from each.
const SCATTER: [(Measure, f64); 2] = [(Measure::TpotMean, 0.07), (Measure::TtftP50, 0.25)];
/// Runs come in series that differ only in load and lengths. A series errs as one, so against the
/// priors it counts as one.
const RUNS_IN_A_SERIES: f64 = 12.0;

struct Run<'a> {
    row: &'a Row,
    roofline: Roofline<'a>,
    prefill: Option<Roofline<'a>>,
    /// The unknowns that bear on it.
    unknowns: Vec<usize>,
}

/// What is left out of a fit, all of its runs at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Omission {
    Model,
    Gpu,
    Generation,
}

impl Omission {
    pub const ALL: [Self; 3] = [Self::Model, Self::Gpu, Self::Generation];
}

/// One run: as measured, as fitted, and with each `Omission` of its own.
pub(crate) struct Scored {
    pub file: String,
    pub kind: &'static str,
    pub groups: [String; 3],
    pub measured: Measures,
    pub fitted: Measures,
    pub left_out: [Measures; 3],
}

impl<'a> Run<'a> {
    fn new(row: &'a Row, numbers: &[Number], catalog: &'a Catalog) -> Result<Self> {
        let Some(roofline) = Roofline::new(catalog, &row.engine, &row.device) else {
            let error = Error::new("the datasheet says nothing of this run")
                .help("give only runs of the catalog's language models on GPUs");
            return Err(error.at(row.place.clone()));
        };
        let applies = |number: &Number| {
            number.applies(
                row.engine.engine.as_deref(),
                roofline.gpu.generation.as_deref(),
            )
        };
        Ok(Self {
            row,
            roofline,
            prefill: row
                .prefill
                .as_ref()
                .and_then(|pool| Roofline::new(catalog, &pool.engine, &pool.device)),
            unknowns: (0..numbers.len())
                .filter(|unknown| applies(&numbers[*unknown]))
                .collect(),
        })
    }

    fn group(&self, omission: Omission) -> &'a str {
        let Roofline { model, gpu, .. } = self.roofline;
        match omission {
            Omission::Model => &model.name,
            Omission::Gpu => &gpu.name,
            Omission::Generation => gpu.generation.as_ref().unwrap_or(&gpu.name),
        }
    }
}

struct Fit<'a> {
    runs: Vec<Run<'a>>,
    numbers: &'a [Number],
    catalog: &'a Catalog,
    likenesses: Vec<Option<Likeness>>,
}

impl Fit<'_> {
    fn numbers_at(&self, unknowns: &[f64]) -> Vec<f64> {
        self.numbers
            .iter()
            .zip(unknowns)
            .map(|(number, unknown)| number.prior * unknown.exp())
            .collect()
    }

    fn values(&self, run: &Run, numbers: &[f64]) -> Values {
        let mut values = Values::ONES;
        for unknown in &run.unknowns {
            values.multiply(&self.numbers[*unknown], numbers[*unknown]);
        }
        values
    }

    /// Nothing, if the model does not fit.
    fn replay(&self, run: &Run, numbers: &[f64]) -> Measures {
        let values = self.values(run, numbers);
        let cost_on = |roofline: Roofline| roofline.with_constants(values).cost();
        let (Ok(mut cost), Ok(prefill)) =
            (cost_on(run.roofline), run.prefill.map(cost_on).transpose())
        else {
            return Measures::default();
        };
        cost.kv_tokens = run.row.kv_tokens.unwrap_or(cost.kv_tokens);
        Replay::new(run.row, run.row.requests)
            .with_prefill(prefill, self.catalog)
            .on(&ReplicaCost::Llm(cost))
    }

    fn renew(&mut self, unknowns: &[f64]) -> Vec<Measures> {
        let numbers = self.numbers_at(unknowns);
        let renew = |run: &Run| {
            let replayed = self.replay(run, &numbers);
            let cost = run
                .roofline
                .with_constants(self.values(run, &numbers))
                .sketch();
            (Likeness::new(run.row, &cost, &replayed), replayed)
        };
        let (likenesses, replayed) = self.runs.par_iter().map(renew).unzip();
        self.likenesses = likenesses;
        replayed
    }

    /// Two for each run. Those of a run that is not `used` are zero.
    fn residuals(&self, unknowns: &[f64], used: &(dyn Fn(&Run) -> bool + Sync)) -> Vec<f64> {
        let numbers = self.numbers_at(unknowns);
        let of_run = |(run, likeness): (&Run, &Option<Likeness>)| {
            let Some(likeness) = likeness.as_ref().filter(|_| used(run)) else {
                return [0.0; 2];
            };
            let outcome = likeness.outcome(
                &run.roofline
                    .with_constants(self.values(run, &numbers))
                    .sketch(),
            );
            let [tpot, ttft] = [0, 1].map(|index| {
                let (measure, scatter) = SCATTER[index];
                run.row.measured[measure]
                    .map_or(0.0, |truth| (outcome[index] / truth).ln() / scatter)
            });
            let is_own_wait = run.prefill.is_none() && !likeness.has_queue();
            [tpot, if is_own_wait { ttft } else { 0.0 }]
        };
        self.runs
            .par_iter()
            .zip(&self.likenesses)
            .flat_map_iter(of_run)
            .collect()
    }

    fn slopes(&self, unknowns: &[f64]) -> Vec<Vec<f64>> {
        let here = self.residuals(unknowns, &|_| true);
        let slope = |unknown: usize| {
            let bears = |run: &Run| run.unknowns.binary_search(&unknown).is_ok();
            let mut moved = unknowns.to_vec();
            moved[unknown] += PROBE;
            let changes = self.residuals(&moved, &bears).into_iter().zip(&here);
            self.only(
                changes.map(|(new, old)| (new - old) / PROBE).collect(),
                &bears,
            )
        };
        (0..unknowns.len()).map(slope).collect()
    }

    /// Sets to zero the residuals, or their slopes, of the runs that are not `used`.
    fn only(&self, mut residuals: Vec<f64>, used: &dyn Fn(&Run) -> bool) -> Vec<f64> {
        for (pair, run) in residuals.chunks_mut(2).zip(&self.runs) {
            if !used(run) {
                pair.fill(0.0);
            }
        }
        residuals
    }

    fn solve(
        &self,
        start: Vec<f64>,
        used: &(dyn Fn(&Run) -> bool + Sync),
        slopes: &dyn Fn(&[f64]) -> Vec<Vec<f64>>,
    ) -> Vec<f64> {
        let spreads: Vec<f64> = self
            .numbers
            .iter()
            .map(|number| number.spread / RUNS_IN_A_SERIES.sqrt())
            .collect();
        let residuals = &|unknowns: &[f64]| self.residuals(unknowns, used);
        let problem = Problem {
            residuals,
            rough_residuals: residuals,
            spreads: &spreads,
        };
        problem
            .descend_along(problem.at(start), WORTHWHILE_GAIN, slopes)
            .unknowns
    }

    /// Each run, as predicted without its group. These fits start from the priors, so that none
    /// keeps anything of the runs that it leaves out.
    fn left_out(&self, omission: Omission, slopes: &[Vec<f64>]) -> Vec<Measures> {
        let groups: IndexSet<&str> = self.runs.iter().map(|run| run.group(omission)).collect();
        let without = |group: &&str| {
            let used = |run: &Run| run.group(omission) != *group;
            let slopes: Vec<Vec<f64>> = slopes
                .iter()
                .map(|slope| self.only(slope.clone(), &used))
                .collect();
            self.numbers_at(&self.solve(vec![0.0; self.numbers.len()], &used, &|_| slopes.clone()))
        };
        let numbers: IndexMap<&str, Vec<f64>> = groups
            .iter()
            .map(|group| (*group, without(group)))
            .collect();
        self.runs
            .par_iter()
            .map(|run| self.replay(run, &numbers[run.group(omission)]))
            .collect()
    }
}

/// Fits the numbers that `start` has. Unless it `leaves_out`, this is one quick round.
pub(crate) fn fit(
    rows: &[Row],
    start: &Constants,
    catalog: &Catalog,
    leaves_out: bool,
) -> Result<(Constants, Vec<Scored>)> {
    let runs = rows
        .iter()
        .map(|row| Run::new(row, &start.numbers, catalog));
    let mut fit = Fit {
        runs: runs.collect::<Result<_>>()?,
        numbers: &start.numbers,
        catalog,
        likenesses: Vec::new(),
    };
    let mut unknowns: Vec<f64> = start
        .numbers
        .iter()
        .map(|number| (number.value / number.prior).ln())
        .collect();
    for _ in 0..if leaves_out { RENEWALS } else { 1 } {
        fit.renew(&unknowns);
        unknowns = fit.solve(unknowns, &|_| true, &|unknowns| fit.slopes(unknowns));
    }
    let fitted = fit.renew(&unknowns);
    let slopes = fit.slopes(&unknowns);
    let left_out = Omission::ALL.map(|omission| {
        if leaves_out {
            fit.left_out(omission, &slopes)
        } else {
            vec![Measures::default(); rows.len()]
        }
    });
    let score = |(index, run): (usize, &Run)| Scored {
        file: run
            .row
            .place
            .path()
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        kind: run.roofline.kind(),
        groups: Omission::ALL.map(|omission| run.group(omission).to_owned()),
        measured: run.row.measured,
        fitted: fitted[index],
        left_out: left_out.each_ref().map(|all| all[index]),
    };
    let scored: Vec<Scored> = fit.runs.iter().enumerate().map(score).collect();
    let numbers = start
        .numbers
        .iter()
        .zip(fit.numbers_at(&unknowns))
        .map(|(number, value)| number.with_value(value));
    Ok((
        Constants {
            numbers: numbers.collect(),
            errors: errors_by_kind(&scored),
        },
        scored,
    ))
}

/// Of one measure, over the runs that have it.
pub(crate) fn error(
    runs: &[&Scored],
    measure: Measure,
    predicted: impl Fn(&Scored) -> Measures,
) -> Option<ExpectedError> {
    let pairs = runs
        .iter()
        .filter_map(|run| predicted(run)[measure].zip(run.measured[measure]));
    ExpectedError::from_pairs(pairs).map(ExpectedError::to_a_thousandth)
}

fn errors_by_kind(scored: &[Scored]) -> IndexMap<String, LeftOut> {
    let kinds: IndexSet<&str> = scored.iter().map(|run| run.kind).collect();
    let of_kind = |kind: &str| {
        let runs: Vec<&Scored> = scored.iter().filter(|run| run.kind == kind).collect();
        let without = |omission: Omission| {
            error(&runs, Measure::TpotMean, |run| {
                run.left_out[omission as usize]
            })
        };
        let names = |omission: Omission| {
            let names: IndexSet<&String> = runs
                .iter()
                .map(|run| &run.groups[omission as usize])
                .collect();
            names.into_iter().cloned().collect()
        };
        let errors = LeftOut {
            runs: runs.len(),
            models: names(Omission::Model),
            generations: names(Omission::Generation),
            new_gpu: without(Omission::Gpu)?,
            new_model: without(Omission::Model)?,
            new_generation: without(Omission::Generation)?,
        };
        Some((kind.to_owned(), errors))
    };
    kinds.into_iter().filter_map(of_kind).collect()
}
