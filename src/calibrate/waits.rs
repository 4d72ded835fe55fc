//! Fits what a plain replay leaves out of a real scheduler, so that today's design waits as its log did.
//!
//! The rules are fitted on the first half of the log alone. The second half shows how well they carry over.

use rayon::prelude::*;
use toml::{Table, Value};

use crate::diagnostic::{Error, Result, from_toml};
use crate::sim::{self, Detail, Fate};
use crate::study::{Design, Study, Workloads};
use crate::units::Time;

pub(crate) struct WaitFit {
    pub design: String,
    /// Keys of a `[scheduler]` table.
    pub rules: Table,
    pub fitted_half: Comparison,
    pub held_out_half: Comparison,
}

pub(crate) struct Comparison {
    pub jobs: usize,
    pub recorded: Waits,
    pub plain: Waits,
    pub fitted: Waits,
}

/// In seconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Waits {
    pub mean: f64,
    /// At `SHARES`.
    quantiles: [f64; 4],
}

const SHARES: [f64; 4] = [0.5, 0.75, 0.9, 0.95];
const LEAST_JOBS: usize = 100;

impl Waits {
    fn of(mut secs: Vec<f64>) -> Self {
        secs.sort_by(f64::total_cmp);
        let quantiles = SHARES.map(|share| secs.get((secs.len() as f64 * share) as usize).copied().unwrap_or(0.0));
        Self { mean: secs.iter().sum::<f64>() / secs.len().max(1) as f64, quantiles }
    }

    pub fn p95(self) -> f64 {
        self.quantiles[3]
    }

    /// The mean and p95 count most. A tenth of the mean is added to each figure, so that tiny waits do not decide.
    fn distance(self, recorded: Self) -> f64 {
        let floor = recorded.mean / 10.0 + 1.0;
        let gap = |own: f64, real: f64| ((own + floor) / (real + floor)).ln().powi(2);
        let of_quantiles = self.quantiles.iter().zip(recorded.quantiles).zip([0.25, 0.25, 0.25, 1.0]);
        gap(self.mean, recorded.mean) + of_quantiles.map(|((own, real), weight)| weight * gap(*own, real)).sum::<f64>()
    }
}

struct Half<'a> {
    study: &'a Study,
    design: &'a Design,
    /// The baseline's own scheduler, without the keys that are fitted.
    typed: Table,
    workloads: Workloads,
}

impl Half<'_> {
    /// Recorded and simulated, of the scored jobs that have both.
    fn waits(&self, rules: &Table) -> Result<(Vec<f64>, Vec<f64>)> {
        let scheduler = from_toml(self.typed.clone().into_iter().chain(rules.clone()).collect::<Table>())?;
        let design = Design { scheduler, ..self.design.clone() };
        let outcome =
            sim::simulate(&self.workloads, &design, self.study.seed, Detail { jobs: true, ..Detail::default() })?;
        let records = outcome.streams.iter().flat_map(|score| score.records.iter().flatten());
        let pairs =
            records.filter(|record| record.job.submit >= self.workloads.warmup).filter_map(|record| {
                match record.fate {
                    Fate::Completed { start, .. } => {
                        Some((record.job.recorded_wait?.secs(), (start - record.job.submit).secs()))
                    }
                    _ => None,
                }
            });
        Ok(pairs.unzip())
    }

    fn compare(&self, rules: &Table) -> Result<Comparison> {
        let (recorded, plain) = self.waits(&Table::new())?;
        Ok(Comparison {
            jobs: recorded.len(),
            recorded: Waits::of(recorded),
            plain: Waits::of(plain),
            fitted: Waits::of(self.waits(rules)?.1),
        })
    }
}

const FITTED_KEYS: [&str; 5] = ["recorded_holds", "size_boost", "per_user", "downtime", "holds"];

pub(crate) fn fit(study: &Study, tick: &(dyn Fn() + Sync)) -> Result<WaitFit> {
    let (design, mut typed) = baseline(study).map_err(|error| study.file.locate(error))?;
    typed.retain(|key, _| !FITTED_KEYS.contains(&key));
    let mut all = study.workloads.clone();
    all.services.iter_mut().for_each(|service| service.trace = Default::default());
    let middle = all.warmup + all.window().scaled(0.5);
    let half = |workloads| Half { study, design: &design, typed: typed.clone(), workloads };
    let (first, second) =
        (half(all.between(Time::ZERO, all.warmup, middle)), half(Workloads { warmup: middle, ..all }));
    let recorded = first.waits(&Table::new())?.0;
    if recorded.len() < LEAST_JOBS {
        let cause = format!(
            "only {} jobs in the first half of the log have a recorded wait, and {LEAST_JOBS} are needed",
            recorded.len()
        );
        return Err(study.file.locate(
            Error::new(cause).help("export a longer log with start times, or map its `wait` column").under("jobs"),
        ));
    }
    let recorded = Waits::of(recorded);
    let rules = descend(&options(&first, recorded), |rules| {
        tick();
        Ok(Waits::of(first.waits(rules)?.1).distance(recorded))
    })?;
    Ok(WaitFit {
        design: design.name.clone(),
        fitted_half: first.compare(&rules)?,
        held_out_half: second.compare(&rules)?,
        rules,
    })
}

fn baseline(study: &Study) -> Result<(Design, Table)> {
    let tables = study.families.iter().map(|family| (family, family.table_of(&family.choice(0))));
    let is_only = study.families.len() == 1 && study.families[0].count() == 1;
    let mut marked = tables.filter(|(_, table)| is_only || table.get("baseline") == Some(&Value::Boolean(true)));
    let unmarked = || Error::new("no design is marked as today's").help("give it `baseline = true`").under("designs");
    let (family, table) = marked.next().ok_or_else(unmarked)?;
    let planner = crate::plan::Planner::new(study);
    let design = planner.complete(study.design(family, &family.choice(0))?, &planner.required)?;
    Ok((design, study.scheduler_of(&table)))
}

/// A rule must take this share off the distance to be worth adding.
const LEAST_GAIN: f64 = 0.05;

/// Changes one key at a time, always the one that helps most.
fn descend(options: &[(&str, Option<Value>)], distance: impl Fn(&Table) -> Result<f64> + Sync) -> Result<Table> {
    let mut best = (distance(&Table::new())?, Table::new());
    for _ in 0..2 * FITTED_KEYS.len() {
        let trials = options.par_iter().map(|(key, value)| {
            let mut rules = best.1.clone();
            rules.remove(*key);
            rules.extend(value.clone().map(|value| ((*key).to_owned(), value)));
            Ok((distance(&rules)?, rules))
        });
        let trials: Vec<(f64, Table)> = trials.collect::<Result<_>>()?;
        match trials.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)) {
            Some(better) if better.0 < best.0 * (1.0 - LEAST_GAIN) => best = better,
            _ => break,
        }
    }
    Ok(best.1)
}

/// Each key with each value that is worth trying, and with none.
fn options(half: &Half, recorded: Waits) -> Vec<(&'static str, Option<Value>)> {
    let jobs = || half.workloads.streams.iter().flat_map(|stream| &stream.trace.jobs);
    let minutes = |secs: f64| Value::from(format!("{}m", (secs / 60.0).ceil().clamp(1.0, 1e6)));
    let pair = |a: (&str, Value), b: (&str, Value)| {
        Value::from(Table::from_iter([a, b].map(|(key, value)| (key.to_owned(), value))))
    };
    let mut all: Vec<(&str, Value)> = Vec::new();
    all.extend(jobs().any(|job| job.eligible_after.is_some()).then_some(("recorded_holds", true.into())));
    if half.design.scheduler.order != crate::study::Order::Sjf {
        all.extend([1.0, 4.0, 16.0, 64.0].map(|times| ("size_boost", minutes(recorded.mean * times))));
    }
    if jobs().any(|job| job.user.is_some()) {
        let one = |key: &str, most: u64| {
            ("per_user", Value::from(Table::from_iter([(key.to_owned(), (most as i64).into())])))
        };
        all.extend([2, 3, 5, 8, 12, 20, 32, 50, 80].map(|most| one("jobs", most)));
        // A limit below the largest job would make that job unplaceable.
        let largest =
            half.study.workloads.streams.iter().flat_map(|it| &it.trace.jobs).map(|job| job.gpus.rounded_up()).max();
        let shares = [1, 2, 3, 4, 6].map(|eighths| half.design.gpus() * eighths / 8);
        all.extend(
            shares.into_iter().filter(|most| *most >= largest.unwrap_or(0).max(1).into()).map(|most| one("gpus", most)),
        );
    }
    for (every, lasts) in [("7d", "8h"), ("14d", "8h"), ("14d", "24h"), ("28d", "24h")] {
        all.push(("downtime", pair(("every", every.into()), ("lasts", lasts.into()))));
    }
    for share in [0.01, 0.025, 0.05, 0.1, 0.2, 0.4, 0.7] {
        let holds =
            |part: f64| ("holds", pair(("share", share.into()), ("mean", minutes(recorded.mean * part / share))));
        all.extend([0.15, 0.3, 0.45, 0.6, 0.75, 0.9].map(holds));
    }
    all.into_iter().map(|(key, value)| (key, Some(value))).chain(FITTED_KEYS.map(|key| (key, None))).collect()
}
