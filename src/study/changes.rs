//! A workload that starts, ends or steps up on a date.

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Finance;
use super::check::check_each;
use crate::diagnostic::{Error, Result, within};

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Step")]
pub(super) struct StepEntry {
    /// The date of the step.
    #[serde(deserialize_with = "crate::catalog::date")]
    #[schemars(with = "String")]
    on: Option<Date>,
    /// From then on the load is this many times what it would have been.
    times: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ChangeKind {
    Starts,
    Ends,
    Times(f64),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Change {
    pub on: String,
    /// From the first day of the plan.
    pub after_years: f64,
    pub kind: ChangeKind,
}

/// Those of one workload.
#[derive(Clone, Debug, Default)]
pub(crate) struct Changes(pub Vec<Change>);

impl Changes {
    pub(super) fn new(
        starts: Option<Date>,
        ends: Option<Date>,
        steps: &[StepEntry],
        finance: &Finance,
    ) -> Result<Self> {
        let is_running = |day: Date| {
            starts.is_none_or(|starts| starts <= day) && ends.is_none_or(|ends| day < ends)
        };
        if starts.is_some_and(|starts| !is_running(starts)) {
            let error = Error::new("the workload ends before it starts");
            return Err(error.help("make `ends` later than `starts`").under("ends"));
        }
        check_each("steps", steps, |step| {
            within("times", step.times, 0.001..=1000.0)?;
            if step.on.is_some_and(is_running) {
                return Ok(());
            }
            let error = Error::new("the workload does not run on that date");
            Err(error
                .help("give a date from `starts` until `ends`")
                .under("on"))
        })?;
        let steps = steps
            .iter()
            .map(|step| (step.on, ChangeKind::Times(step.times)));
        let all = [(starts, ChangeKind::Starts)]
            .into_iter()
            .chain(steps)
            .chain([(ends, ChangeKind::Ends)]);
        let change = |(on, kind): (Option<Date>, ChangeKind)| {
            let on = on?;
            Some(Change {
                on: on.to_string(),
                after_years: finance.years_until(on),
                kind,
            })
        };
        Ok(Self(all.filter_map(change).collect()))
    }

    pub fn has_steps(&self) -> bool {
        self.0
            .iter()
            .any(|change| matches!(change.kind, ChangeKind::Times(_)))
    }

    /// What they make of the load so many years on. It is zero while the workload does not run.
    pub(super) fn factor_after(&self, years: f64) -> f64 {
        let factor = |change: &Change| match (change.kind, change.after_years <= years) {
            (ChangeKind::Starts, false) | (ChangeKind::Ends, true) => 0.0,
            (ChangeKind::Times(factor), true) => factor,
            _ => 1.0,
        };
        self.0.iter().map(factor).product()
    }

    /// Its trace is its load on the day that it starts, so it grows from then.
    pub(super) fn years_of_growth(&self, years: f64) -> f64 {
        let start = self
            .0
            .iter()
            .find(|change| change.kind == ChangeKind::Starts);
        years - start.map_or(0.0, |start| start.after_years.max(0.0))
    }

    pub(super) fn moments(&self) -> impl Iterator<Item = f64> {
        self.0.iter().map(|change| change.after_years)
    }

    /// Now, `years` on, and either side of each change between. The load peaks at one of them.
    pub(super) fn turning_points(&self, years: f64) -> impl Iterator<Item = f64> {
        let either_side = self
            .moments()
            .flat_map(|moment| [moment.next_down(), moment]);
        either_side
            .filter(move |moment| (0.0..years).contains(moment))
            .chain([0.0, years])
    }
}
