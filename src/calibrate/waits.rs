//! Fits what a plain replay leaves out of a real scheduler, so that today's design waits as its log
//! did.
//!
//! Only the first half of the log chooses rules. A rule is kept if the value that suits either quarter
//! best also helps in the other. The second half chooses nothing, and shows how well they carry over.

use indexmap::IndexSet;
use rayon::prelude::*;

use super::candidates;
use super::rule::{Rule, RuleKey};
use crate::diagnostic::{Error, Result};
use crate::evaluate::{Evaluator, Planner};
use crate::sim::{Detail, Fate};
use crate::study::{Design, Study, Workloads};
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

impl Comparison {
    pub fn is_worse_than_plain(&self) -> bool {
        self.fitted.distance(self.recorded) > self.plain.distance(self.recorded)
    }
}

/// Today's design on half of the log.
struct Half<'a> {
    evaluator: Evaluator<'a>,
    design: &'a Design,
}

/// In seconds, of the scored jobs that have both, in order of arrival.
#[derive(Default)]
struct PairedWaits {
    recorded: Vec<f64>,
    simulated: Vec<f64>,
}

/// How far a replay is from the log, in the earlier and the later jobs of a half.
type Distances = [f64; 2];

impl PairedWaits {
    fn distances(&self) -> Distances {
        let middle = self.recorded.len() / 2;
        [0..middle, middle..self.recorded.len()].map(|part| {
            let recorded = Waits::from_secs(self.recorded[part.clone()].to_vec());
            Waits::from_secs(self.simulated[part].to_vec()).distance(recorded)
        })
    }
}

impl Half<'_> {
    fn waits(&self, rules: &[Rule]) -> Result<PairedWaits> {
        let mut design = self.design.clone();
        rules
            .iter()
            .for_each(|rule| rule.apply(&mut design.scheduler));
        let detail = Detail {
            jobs: true,
            ..Detail::default()
        };
        let outcome = self
            .evaluator
            .outcome_in_detail(&design, &self.evaluator.today(), detail)?;
        let mut records: Vec<_> = outcome
            .streams
            .iter()
            .flat_map(|score| score.records.iter().flatten())
            .collect();
        records.sort_by_key(|record| (record.job.submit, record.job.line));
        let mut waits = PairedWaits::default();
        for record in records {
            if record.job.submit >= self.evaluator.recorded.warmup
                && let Fate::Completed { start, .. } = record.fate
                && let Some(recorded) = record.job.recorded_wait
            {
                waits.recorded.push(recorded.secs());
                waits
                    .simulated
                    .push((start - record.job.submit + record.waited_again).secs());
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
    let (design, stated) = baseline(study)?;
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
    let mean_wait_s = Waits::from_secs(recorded).mean;
    let mut candidates = candidates::all(
        &first.evaluator.recorded,
        &study.workloads,
        &design,
        mean_wait_s,
    );
    candidates.retain(|rule| !stated.contains(&rule.key().to_string()));
    let rules = choose(&candidates, |rules| {
        tick();
        Ok(first.waits(rules)?.distances())
    })?;
    Ok(WaitFit {
        design: design.name.clone(),
        fitted_half: first.compare(&rules)?,
        held_out_half: second.compare(&rules)?,
        rules,
    })
}

/// Today's design without the fitted rules of any included file, and the keys that the study gives
/// itself. A study's only design needs no mark.
fn baseline(study: &Study) -> Result<(Design, IndexSet<String>)> {
    let only = study.families.first().filter(|_| study.design_count() == 1);
    let Some(family) = study.baseline()?.map(|(family, _)| family).or(only) else {
        let error = Error::new("no design is marked as today's").help("give it `baseline = true`");
        return Err(study.file.locate(error.under("designs")));
    };
    let stated = study.stated_rules(family)?;
    let keys = RuleKey::STAGES
        .iter()
        .flat_map(|stage| *stage)
        .map(RuleKey::to_string);
    let fitted: Vec<String> = keys.filter(|key| !stated.contains(key)).collect();
    let family = family.without_shared_rules(&fitted);
    let spec = study.spec(&family, &family.choice(0))?;
    Ok((Planner::new(study).design(&spec)?, stated))
}

/// A rule must take this share off the distance. One that does less is more likely luck than a cause.
const LEAST_GAIN: f64 = 0.2;

/// Stage by stage, adds the rule that helps most until none is confirmed.
fn choose(
    candidates: &[Rule],
    distances: impl Fn(&[Rule]) -> Result<Distances> + Sync,
) -> Result<Vec<Rule>> {
    let mut kept: Vec<Rule> = Vec::new();
    let mut least = distances(&kept)?;
    for stage in RuleKey::STAGES {
        loop {
            let is_open = |rule: &&Rule| {
                stage.contains(&rule.key()) && kept.iter().all(|kept| kept.key() != rule.key())
            };
            let open: Vec<&Rule> = candidates.iter().filter(is_open).collect();
            let trial = |rule: &&Rule| {
                Ok((
                    (*rule).clone(),
                    distances(&[&kept[..], &[(*rule).clone()]].concat())?,
                ))
            };
            let trials: Vec<(Rule, Distances)> =
                open.par_iter().map(trial).collect::<Result<_>>()?;
            let confirmed = stage
                .iter()
                .filter_map(|key| confirmed(&trials, *key, least));
            let Some((rule, after)) =
                confirmed.min_by(|(_, a), (_, b)| total(*a).total_cmp(&total(*b)))
            else {
                break;
            };
            kept.push(rule.clone());
            least = *after;
        }
    }
    Ok(kept)
}

fn total([earlier, later]: Distances) -> f64 {
    earlier + later
}

/// The key's best value, if choosing one on either part alone would have helped on the other.
fn confirmed(
    trials: &[(Rule, Distances)],
    key: RuleKey,
    before: Distances,
) -> Option<&(Rule, Distances)> {
    let best_by = |figure: &dyn Fn(Distances) -> f64| {
        let own = trials.iter().filter(|(rule, _)| rule.key() == key);
        own.min_by(|(_, a), (_, b)| figure(*a).total_cmp(&figure(*b)))
    };
    let (_, [_, unseen_later]) = best_by(&|[earlier, _]| earlier)?;
    let (_, [unseen_earlier, _]) = best_by(&|[_, later]| later)?;
    let helps = unseen_earlier + unseen_later < total(before) * (1.0 - LEAST_GAIN);
    best_by(&total).filter(|_| helps)
}
