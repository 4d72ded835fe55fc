//! Fits what a plain replay leaves out of a real scheduler, so that today's design waits as its log
//! did.
//!
//! The rules are fitted on the first half of the log alone. The second half shows how well they
//! carry over.

use rayon::prelude::*;

use super::rule::{Rule, RuleKey, with_rules};
use crate::diagnostic::{Error, Result};
use crate::evaluate::{Evaluator, Planner};
use crate::sim::{Detail, Fate};
use crate::study::{Design, Order, Role, Study, Workloads};
use crate::units::Time;

pub(crate) struct WaitFit {
    pub design: String,
    pub rules: Vec<Rule>,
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
    fn from_secs(mut secs: Vec<f64>) -> Self {
        secs.sort_by(f64::total_cmp);
        let quantiles = SHARES.map(|share| {
            secs.get((secs.len() as f64 * share) as usize)
                .copied()
                .unwrap_or(0.0)
        });
        Self {
            mean: secs.iter().sum::<f64>() / secs.len().max(1) as f64,
            quantiles,
        }
    }

    pub fn p95(self) -> f64 {
        self.quantiles[3]
    }

    /// The mean and p95 count most. A tenth of the mean is added to each figure, so that tiny waits
    /// do not decide.
    fn distance(self, recorded: Self) -> f64 {
        let floor = recorded.mean / 10.0 + 1.0;
        let gap = |own: f64, real: f64| ((own + floor) / (real + floor)).ln().powi(2);
        let of_quantiles = self
            .quantiles
            .iter()
            .zip(recorded.quantiles)
            .zip([0.25, 0.25, 0.25, 1.0]);
        gap(self.mean, recorded.mean)
            + of_quantiles
                .map(|((own, real), weight)| weight * gap(*own, real))
                .sum::<f64>()
    }
}

/// Today's design on half of the log.
struct Half<'a> {
    evaluator: Evaluator<'a>,
    design: &'a Design,
}

/// In seconds, of the scored jobs that have both.
#[derive(Default)]
struct PairedWaits {
    recorded: Vec<f64>,
    simulated: Vec<f64>,
}

impl Half<'_> {
    fn waits(&self, rules: &[Rule]) -> Result<PairedWaits> {
        let design = Design {
            scheduler: with_rules(&self.design.scheduler, rules),
            ..self.design.clone()
        };
        let detail = Detail {
            jobs: true,
            ..Detail::default()
        };
        let outcome = self
            .evaluator
            .outcome_in_detail(&design, &self.evaluator.today(), detail)?;
        let mut waits = PairedWaits::default();
        for record in outcome
            .streams
            .iter()
            .flat_map(|score| score.records.iter().flatten())
        {
            if record.job.submit >= self.evaluator.recorded.warmup
                && let Fate::Completed { start, .. } = record.fate
                && let Some(recorded) = record.job.recorded_wait
            {
                waits.recorded.push(recorded.secs());
                waits.simulated.push((start - record.job.submit).secs());
            }
        }
        Ok(waits)
    }

    fn compare(&self, rules: &[Rule]) -> Result<Comparison> {
        let plain = self.waits(&[])?;
        Ok(Comparison {
            jobs: plain.recorded.len(),
            recorded: Waits::from_secs(plain.recorded),
            plain: Waits::from_secs(plain.simulated),
            fitted: Waits::from_secs(self.waits(rules)?.simulated),
        })
    }
}

pub(crate) fn fit(study: &Study, tick: &(dyn Fn() + Sync)) -> Result<WaitFit> {
    let design = baseline(study)?;
    let mut all = study.workloads.clone();
    for service in &mut all.services {
        service.remove_requests();
    }
    let middle = all.warmup + all.window().scaled(0.5);
    let half = |workloads| Half {
        evaluator: Evaluator::new(study, workloads, Default::default()),
        design: &design,
    };
    let first = half(all.between(Time::ZERO, all.warmup, middle));
    let second = half(Workloads {
        warmup: middle,
        ..all
    });
    let recorded = first.waits(&[])?.recorded;
    if recorded.len() < LEAST_JOBS {
        let cause = format!(
            "only {} jobs in the first half of the log have a recorded wait, and {LEAST_JOBS} \
             are needed",
            recorded.len()
        );
        let help = "export a longer log with start times, or map its `wait` column";
        return Err(study
            .file
            .locate(Error::new(cause).help(help).under("jobs")));
    }
    let recorded = Waits::from_secs(recorded);
    let rules = descend(&candidates(&first, recorded), |rules| {
        tick();
        Ok(Waits::from_secs(first.waits(rules)?.simulated).distance(recorded))
    })?;
    Ok(WaitFit {
        design: design.name.clone(),
        fitted_half: first.compare(&rules)?,
        held_out_half: second.compare(&rules)?,
        rules,
    })
}

/// A study's only design needs no mark.
fn baseline(study: &Study) -> Result<Design> {
    for family in &study.families {
        let spec = study.spec(family, &family.choice(0))?;
        if spec.role() == Role::Baseline || study.design_count() == 1 {
            return Planner::new(study).design(&spec);
        }
    }
    let error = Error::new("no design is marked as today's").help("give it `baseline = true`");
    Err(study.file.locate(error.under("designs")))
}

/// A rule must take this share off the distance to be worth adding.
const LEAST_GAIN: f64 = 0.05;

/// Sets or clears one key at a time, always the one that helps most.
fn descend(
    candidates: &[Rule],
    distance: impl Fn(&[Rule]) -> Result<f64> + Sync,
) -> Result<Vec<Rule>> {
    let mut best: Vec<Rule> = Vec::new();
    let mut least = distance(&best)?;
    for _ in 0..2 * RuleKey::ALL.len() {
        let without = |key: RuleKey| best.iter().copied().filter(move |rule| rule.key() != key);
        let mut trials: Vec<Vec<Rule>> = candidates
            .iter()
            .map(|rule| without(rule.key()).chain([*rule]).collect())
            .collect();
        trials.extend(RuleKey::ALL.map(|key| without(key).collect()));
        let distances: Vec<f64> = trials
            .par_iter()
            .map(|rules| distance(rules))
            .collect::<Result<_>>()?;
        let nearest = trials
            .into_iter()
            .zip(distances)
            .min_by(|(_, a), (_, b)| a.total_cmp(b));
        let Some((rules, distance)) =
            nearest.filter(|(_, distance)| *distance < least * (1.0 - LEAST_GAIN))
        else {
            break;
        };
        best = rules;
        least = distance;
    }
    Ok(best)
}

fn candidates(half: &Half, recorded: Waits) -> Vec<Rule> {
    let jobs = || {
        half.evaluator
            .recorded
            .streams
            .iter()
            .flat_map(|stream| &stream.trace.jobs)
    };
    let minutes = |secs: f64| (secs / 60.0).ceil().clamp(1.0, 1e6) as u64;
    let mut rules = Vec::new();
    if jobs().any(|job| job.eligible_after.is_some()) {
        rules.push(Rule::RecordedHolds);
    }
    if half.design.scheduler.order != Order::Sjf {
        rules.extend([1.0, 4.0, 16.0, 64.0].map(|times| Rule::SizeBoost {
            minutes: minutes(recorded.mean * times),
        }));
    }
    if jobs().any(|job| job.user.is_some()) {
        rules.extend([2, 3, 5, 8, 12, 20, 32, 50, 80].map(Rule::JobsPerUser));
        // A limit below the largest job would make that job unplaceable.
        let all_jobs = half
            .evaluator
            .study
            .workloads
            .streams
            .iter()
            .flat_map(|stream| &stream.trace.jobs);
        let largest = all_jobs.map(|job| job.gpus.rounded_up()).fold(1, u32::max);
        let limits = [1, 2, 3, 4, 6].map(|eighths| (half.design.gpus() * eighths / 8) as u32);
        rules.extend(
            limits
                .into_iter()
                .filter(|gpus| *gpus >= largest)
                .map(Rule::GpusPerUser),
        );
    }
    for (every_days, lasts_hours) in [(7, 8), (14, 8), (14, 24), (28, 24)] {
        rules.push(Rule::Downtime {
            every_days,
            lasts_hours,
        });
    }
    for share in [0.01, 0.025, 0.05, 0.1, 0.2, 0.4, 0.7] {
        for part_of_wait in [0.15, 0.3, 0.45, 0.6, 0.75, 0.9] {
            rules.push(Rule::Holds {
                share,
                mean_minutes: minutes(recorded.mean * part_of_wait / share),
            });
        }
    }
    rules
}
