//! The old plan against what a newer log shows.

use jiff::civil::{Date, DateTime};
use serde::Serialize;

use super::load::{LoadUnit, dated_changes, demand, owner, per_day};
use super::saved::Saved;
use crate::results::{Logged, Results, Times};
use crate::study::{Evidence, Measure};
use crate::units::Time;

/// Requests whose mean size moved by more than this share are other work.
const SAME_SIZE: f64 = 0.1;

#[derive(Serialize)]
pub(crate) struct Outturn {
    pub workload: String,
    /// The middle of the newer log.
    pub on: Option<String>,
    /// From the middle of the old log.
    pub after_years: Option<f64>,
    pub unit: LoadUnit,
    pub old_per_day: f64,
    pub forecast_per_day: Option<f64>,
    pub recorded_per_day: f64,
    /// A year. The second is what the two logs show.
    pub planned_growth: f64,
    pub actual_growth: Option<f64>,
    pub times: Vec<TimesOutturn>,
    pub caveats: Vec<Caveat>,
}

/// In seconds: the old recommendation as simulated at the old log's load, and the newer log.
#[derive(Serialize)]
pub(crate) struct TimesOutturn {
    pub measure: Measure,
    pub planned_s: Times,
    pub recorded_s: Times,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(crate) enum Caveat {
    Undated,
    NotLater,
    UnderAWeek { span_s: f64 },
    Saturated,
    OtherGpu,
    OtherRequestSize { old_tokens: f64, new_tokens: f64 },
}

pub(super) fn outturns(old: &Saved, new: &Saved, elapsed: Option<Time>) -> Vec<Outturn> {
    let outturn = |old_log: &Evidence| {
        let new_log = new.evidence(&old_log.workload)?;
        let logs = Logs {
            old,
            new,
            old_log,
            new_log,
        };
        logs.differ().then(|| logs.outturn(elapsed))?
    };
    old.results.evidence.iter().filter_map(outturn).collect()
}

/// Those of one workload.
struct Logs<'a> {
    old: &'a Saved<'a>,
    new: &'a Saved<'a>,
    old_log: &'a Evidence,
    new_log: &'a Evidence,
}

/// Of the part that was replayed.
fn middle(results: &Results, log: &Evidence) -> Option<DateTime> {
    let start: DateTime = log.starts.as_ref()?.parse().ok()?;
    let half = std::time::Duration::try_from_secs_f64(log.span_s.min(results.horizon_s) / 2.0);
    start.checked_add(half.ok()?).ok()
}

fn years_between(from: DateTime, to: DateTime) -> f64 {
    from.duration_until(to).as_secs_f64() / Time::YEAR.secs()
}

impl Logs<'_> {
    fn workload(&self) -> &str {
        &self.old_log.workload
    }

    fn owner(&self) -> &str {
        owner(self.old.results, self.workload())
    }

    /// Other files, or another window of the same.
    fn differ(&self) -> bool {
        let starts = self
            .old_log
            .starts
            .as_ref()
            .zip(self.new_log.starts.as_ref());
        let has_other_files = self.old.digests(self.old_log) != self.new.digests(self.new_log);
        let from = |saved: &Saved| {
            let in_table = |table| saved.value(&[table, self.workload(), "trace", "from"]);
            in_table("services").or(in_table("jobs")).cloned()
        };
        let has_moved = starts.map_or(from(self.old) != from(self.new), |(old, new)| old != new);
        !self.new_log.is_assumed && (has_other_files || has_moved)
    }

    fn outturn(&self, elapsed: Option<Time>) -> Option<Outturn> {
        let (old_per_day, unit) = per_day(self.old.results, self.old_log)?;
        let (recorded_per_day, new_unit) = per_day(self.new.results, self.new_log)?;
        let on = middle(self.new.results, self.new_log);
        let dates = middle(self.old.results, self.old_log).zip(on);
        let by_dates = dates.map(|(from, to)| years_between(from, to));
        let apart = elapsed
            .map(|time| time.secs() / Time::YEAR.secs())
            .or(by_dates);
        let after_years = apart.filter(|years| *years > 0.0);
        let factor = after_years.and_then(|years| self.forecast_factor(years, on));
        // Over less than four months, a rate for a year would be mostly noise.
        let long_enough = after_years.filter(|years| *years >= 1.0 / 3.0);
        let actual_growth =
            long_enough.map(|years| (recorded_per_day / old_per_day).powf(years.recip()) - 1.0);
        (unit == new_unit).then_some(Outturn {
            workload: self.workload().to_owned(),
            on: on.map(|middle| middle.date().to_string()),
            after_years,
            unit,
            old_per_day,
            forecast_per_day: factor.map(|factor| old_per_day * factor),
            recorded_per_day,
            planned_growth: *self.old.results.demand.growth.get(self.owner())?,
            actual_growth,
            times: self.times().unwrap_or_default(),
            caveats: self.caveats(apart),
        })
    }

    /// A plan takes its log for the load of its first day. Unless the study gives that day, it is
    /// taken to be the log's.
    fn forecast_factor(&self, years_after_log: f64, on: Option<DateTime>) -> Option<f64> {
        let midnight = |date: &str| Some(DateTime::from(date.parse::<Date>().ok()?));
        let stated = self.old.value(&["finance", "start"]);
        let first_day = stated.and_then(|day| midnight(day.as_str()?));
        let mut changes = dated_changes(self.old.results, self.owner());
        let mut years = years_after_log;
        if let Some(on) = on {
            years = first_day.map_or(years, |day| years_between(day, on).max(0.0));
            for change in &mut changes {
                change.after_years = years + years_between(on, midnight(&change.on)?);
            }
        }
        let demand = demand(self.old.results, self.owner(), changes)?;
        Some(demand.after(years).factor(0))
    }

    fn times(&self) -> Option<Vec<TimesOutturn>> {
        let plan = self.old.results.best()?;
        let recorded = logged(self.new.results, self.workload())?;
        let service = plan.services.get(self.workload());
        let jobs = plan.jobs.get(self.workload());
        let ttft = service.map(|service| service.ttft_ms).zip(recorded.ttft_ms);
        let latency = service
            .map(|service| service.latency_ms)
            .zip(recorded.latency_ms);
        let wait = jobs.map(|jobs| jobs.wait_s).zip(recorded.wait_s);
        let all = [
            (Measure::Ttft, ttft, Time::MILLISECOND),
            (Measure::Latency, latency, Time::MILLISECOND),
            (Measure::Wait, wait, Time::SECOND),
        ];
        let outturn = |(measure, pair, unit): (Measure, Option<(Times, Times)>, Time)| {
            let (planned, recorded) = pair?;
            Some(TimesOutturn {
                measure,
                planned_s: in_seconds(planned, unit),
                recorded_s: in_seconds(recorded, unit),
            })
        };
        Some(all.into_iter().filter_map(outturn).collect())
    }

    fn caveats(&self, years_apart: Option<f64>) -> Vec<Caveat> {
        let span_s = self.old_log.covered_s().min(self.new_log.covered_s());
        let sizes = tokens_per_request(self.old.results, self.workload())
            .zip(tokens_per_request(self.new.results, self.workload()))
            .filter(|(old, new)| (new - old).abs() > SAME_SIZE * old);
        let all = [
            years_apart.is_none().then_some(Caveat::Undated),
            years_apart
                .filter(|years| *years <= 0.0)
                .map(|_| Caveat::NotLater),
            // The last arrival of a week's log comes a little before its end.
            (span_s < (Time::DAY * 6).secs()).then_some(Caveat::UnderAWeek { span_s }),
            self.new_log.is_saturated.then_some(Caveat::Saturated),
            self.old
                .job_gpu_differs(self.new, self.workload())
                .then_some(Caveat::OtherGpu),
            sizes.map(|(old_tokens, new_tokens)| Caveat::OtherRequestSize {
                old_tokens,
                new_tokens,
            }),
        ];
        all.into_iter().flatten().collect()
    }
}

/// Results of the first release have recorded times only on a baseline.
fn logged(results: &Results, workload: &str) -> Option<Logged> {
    if let Some(logged) = results.featured.as_ref()?.logged.get(workload) {
        return Some(logged.clone());
    }
    let baseline = results.baseline()?;
    let service = baseline.services.get(workload);
    Some(Logged {
        ttft_ms: service.and_then(|service| service.recorded_ttft_ms),
        latency_ms: service.and_then(|service| service.recorded_latency_ms),
        wait_s: baseline
            .jobs
            .get(workload)
            .and_then(|jobs| jobs.recorded_wait_s),
        gpu: None,
    })
}

fn tokens_per_request(results: &Results, workload: &str) -> Option<f64> {
    let service = results.featured_design()?.services.get(workload)?;
    let tokens = (service.input_tokens + service.output_tokens) as f64;
    (service.completed > 0).then(|| tokens / service.completed as f64)
}

fn in_seconds(times: Times, unit: Time) -> Times {
    let secs = |time: Option<f64>| time.map(|time| time * unit.secs());
    Times {
        mean: secs(times.mean),
        p50: secs(times.p50),
        p90: secs(times.p90),
        p95: secs(times.p95),
        p99: secs(times.p99),
        max: secs(times.max),
    }
}
