//! A deployment's `autoscale` table.

use std::hash::{Hash, Hasher};

use schemars::JsonSchema;
use serde::Deserialize;

use super::check::{at_least, unused};
use super::timetable::{Days, TimeOfDay, Timetable, Window};
use crate::diagnostic::{Result, required, within};
use crate::units::{Exact, Share, Time};

pub(super) const MOST_REPLICAS: u32 = 100_000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Autoscale {
    Schedule(Timetable),
    Feedback(Feedback),
}

/// Scaling on a metric that is read every `sync`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Feedback {
    pub min: u32,
    pub max: u32,
    pub metric: Metric,
    pub sync: Time,
    pub rule: Rule,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Rule {
    Hpa {
        target: f64,
        tolerance: f64,
        up_window: Time,
        down_window: Time,
        /// Kubernetes lets it grow faster once any of its behaviour is set.
        has_behavior: bool,
    },
    Threshold {
        up: f64,
        down: f64,
        step: u32,
        up_cooldown: Time,
        down_cooldown: Time,
    },
}

/// Its numbers have been checked, so none is NaN.
impl Eq for Rule {}

impl Hash for Rule {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match *self {
            Self::Hpa {
                target,
                tolerance,
                up_window,
                down_window,
                has_behavior,
            } => {
                (
                    Exact(target),
                    Exact(tolerance),
                    up_window,
                    down_window,
                    has_behavior,
                )
                    .hash(state);
            }
            Self::Threshold {
                up,
                down,
                step,
                up_cooldown,
                down_cooldown,
            } => {
                (Exact(up), Exact(down), step, up_cooldown, down_cooldown).hash(state);
            }
        }
    }
}

/// Each is a mean over the ready replicas.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Metric {
    /// Unfinished requests.
    #[default]
    Concurrency,
    /// Requests that have not started.
    Queue,
    /// The share of the last period spent working.
    Utilization,
    /// Arrivals a second in the last period.
    Rate,
}

impl Autoscale {
    pub fn fewest(&self) -> u32 {
        match self {
            Self::Schedule(timetable) => timetable.values().min().unwrap_or(0),
            Self::Feedback(feedback) => feedback.min,
        }
    }

    pub fn most(&self) -> u32 {
        match self {
            Self::Schedule(timetable) => timetable.values().max().unwrap_or(0),
            Self::Feedback(feedback) => feedback.max,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Policy {
    /// As Kubernetes' horizontal pod autoscaler.
    #[default]
    Hpa,
    /// A step up or down when the metric passes a reading.
    Threshold,
    /// By weekday and hour.
    Schedule,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Autoscale")]
pub(super) struct AutoscaleEntry {
    /// The rule that sets the number of replicas.
    policy: Policy,
    /// The fewest replicas. By default 1.
    min: Option<u32>,
    /// The most replicas.
    max: Option<u32>,
    /// What is read for each ready replica. By default `concurrency`.
    metric: Option<Metric>,
    /// How often it is read. By default "15s".
    sync: Option<Time>,
    /// `hpa`: the reading to aim for.
    target: Option<f64>,
    /// `hpa`: how far from the target nothing is done. By default 0.1.
    tolerance: Option<Share>,
    /// `hpa`: stabilization before adding. By default "0s".
    up_window: Option<Time>,
    /// `hpa`: stabilization before removing. By default "5m".
    down_window: Option<Time>,
    /// `threshold`: replicas are added above this reading.
    up: Option<f64>,
    /// `threshold`: replicas are removed below this reading.
    down: Option<f64>,
    /// `threshold`: how many at a time. By default 1.
    step: Option<u32>,
    /// `threshold`: the least time from a change to adding. By default "1m".
    up_cooldown: Option<Time>,
    /// `threshold`: the least time from a change to removing. By default "5m".
    down_cooldown: Option<Time>,
    /// `schedule`: the first open window decides, and outside them `replicas`.
    schedule: Option<Vec<ReplicaWindow>>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReplicaWindow {
    /// The days on which the window opens. By default all.
    #[serde(default)]
    days: Days,
    /// When it opens. By default midnight.
    #[serde(default)]
    from: TimeOfDay,
    /// When it closes, which may be on the next day. By default midnight.
    #[serde(default)]
    to: TimeOfDay,
    /// How many run while it is open.
    replicas: u32,
}

impl AutoscaleEntry {
    pub fn hpa(metric: Metric, target: f64, max: u32) -> Self {
        Self {
            policy: Policy::Hpa,
            metric: Some(metric),
            target: Some(target),
            max: Some(max),
            ..Self::default()
        }
    }

    /// `replicas` is the deployment's own count, which a schedule falls back on.
    pub fn resolve(
        &self,
        replicas: Option<u32>,
        time_zero: &jiff::ZonedDateTime,
    ) -> Result<Autoscale> {
        self.refuse_keys_of_other_policies()?;
        if self.policy == Policy::Schedule {
            let example =
                "[{ days = \"mon-fri\", from = \"08:00\", to = \"20:00\", replicas = 6 }]";
            let windows = required("schedule", self.schedule.as_ref(), example)?
                .iter()
                .map(|window| {
                    let value = within("replicas", window.replicas, 0..=MOST_REPLICAS)?;
                    Ok(Window {
                        days: window.days,
                        from: window.from,
                        to: window.to,
                        value,
                    })
                });
            let windows = windows.collect::<Result<_>>()?;
            return Ok(Autoscale::Schedule(Timetable::new(
                time_zero,
                windows,
                replicas.unwrap_or(0),
            )));
        }
        let max = within("max", required("max", self.max, "8")?, 1..=MOST_REPLICAS)?;
        let metric = self.metric.unwrap_or_default();
        Ok(Autoscale::Feedback(Feedback {
            min: within("min", self.min.unwrap_or(1), 0..=max)?,
            max,
            metric,
            sync: at_least(
                "sync",
                self.sync.unwrap_or(Time::from_secs(15)),
                Time::SECOND,
            )?,
            rule: self.rule(if metric == Metric::Utilization {
                1.0
            } else {
                1e9
            })?,
        }))
    }

    fn rule(&self, highest_reading: f64) -> Result<Rule> {
        let five_minutes = Time::MINUTE * 5;
        if self.policy == Policy::Hpa {
            return Ok(Rule::Hpa {
                target: within(
                    "target",
                    required("target", self.target, "32")?,
                    0.001..=highest_reading,
                )?,
                tolerance: self.tolerance.map_or(0.1, Share::get),
                up_window: self.up_window.unwrap_or_default(),
                down_window: self.down_window.unwrap_or(five_minutes),
                has_behavior: self.up_window.or(self.down_window).is_some()
                    || self.tolerance.is_some(),
            });
        }
        let up = within("up", required("up", self.up, "48")?, 0.0..=highest_reading)?;
        Ok(Rule::Threshold {
            up,
            down: within("down", required("down", self.down, "16")?, 0.0..=up)?,
            step: within("step", self.step.unwrap_or(1), 1..=MOST_REPLICAS)?,
            up_cooldown: self.up_cooldown.unwrap_or(Time::MINUTE),
            down_cooldown: self.down_cooldown.unwrap_or(five_minutes),
        })
    }

    fn refuse_keys_of_other_policies(&self) -> Result<()> {
        if self.policy != Policy::Hpa {
            let keys = [
                ("target", self.target.is_some()),
                ("tolerance", self.tolerance.is_some()),
                ("up_window", self.up_window.is_some()),
                ("down_window", self.down_window.is_some()),
            ];
            unused(&keys, "with `policy = \"hpa\"`")?;
        }
        if self.policy != Policy::Threshold {
            let keys = [
                ("up", self.up.is_some()),
                ("down", self.down.is_some()),
                ("step", self.step.is_some()),
                ("up_cooldown", self.up_cooldown.is_some()),
                ("down_cooldown", self.down_cooldown.is_some()),
            ];
            unused(&keys, "with `policy = \"threshold\"`")?;
        }
        if self.policy != Policy::Schedule {
            return unused(
                &[("schedule", self.schedule.is_some())],
                "with `policy = \"schedule\"`",
            );
        }
        let keys = [
            ("min", self.min.is_some()),
            ("max", self.max.is_some()),
            ("metric", self.metric.is_some()),
            ("sync", self.sync.is_some()),
        ];
        unused(&keys, "to the `hpa` and `threshold` policies")
    }
}
