//! `[designs.NAME.scheduler]`: the rules by which jobs start.

use indexmap::IndexMap;
use serde::Deserialize;

use super::Workloads;
use super::check::{Under, at_least, unused, within};
use crate::diagnostic::Result;
use crate::units::{Gpus, Share, Time};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Scheduler {
    pub order: Order,
    pub blocked: Blocked,
    pub placement: PlacementRule,
    pub cycle: Time,
    /// Whether a job may evict those of lower priority, and a team take back what it lent.
    pub preempt: bool,
    half_life: Option<Time>,
    pub teams: IndexMap<String, TeamRules>,
    /// A job as large as the whole cluster queues as if it had come this much earlier; a smaller one in proportion.
    pub size_boost: Time,
    pub per_user: UserLimits,
    /// Whether jobs keep the holds and dependencies that their log recorded.
    pub recorded_holds: bool,
    pub holds: Option<Holds>,
    pub downtime: Option<Downtime>,
}

/// What one user may have running at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct UserLimits {
    pub jobs: Option<u32>,
    pub gpus: Option<Gpus>,
}

/// A share of the jobs is held back for a random time, exponential with this mean.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Holds {
    pub share: Share,
    pub mean: Time,
}

/// Planned maintenance, at the end of each period. No job starts that could run into it.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Downtime {
    pub every: Time,
    pub lasts: Time,
}

impl Downtime {
    /// The start and end of the downtime that is under way or comes next.
    pub fn next(self, now: Time) -> (Time, Time) {
        let end = (now + Time::NANOSECOND).rounded_up_to(self.every);
        (end - self.lasts, end)
    }

    pub fn uptime(self) -> Time {
        self.every - self.lasts
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Order {
    #[default]
    Fifo,
    Sjf,
    Priority,
    FairShare,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Blocked {
    Wait,
    Skip,
    #[default]
    Backfill,
    Reject,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum PlacementRule {
    FirstFit,
    #[default]
    BestFit,
    Spread,
    LeastFragmentation,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct TeamRules {
    pub quota: Option<Gpus>,
    /// How far it may go over its quota, on GPUs that are idle.
    pub borrow: Option<Gpus>,
    /// Its fair share, relative to the default of 1.
    pub weight: Option<f64>,
}

impl TeamRules {
    pub fn ceiling(&self) -> Option<Gpus> {
        self.quota.map(|quota| quota + self.borrow.unwrap_or_default())
    }
}

impl Scheduler {
    /// How fast fair share forgets; a week, as in Slurm.
    pub fn half_life(&self) -> Time {
        self.half_life.unwrap_or(Time::WEEK)
    }

    pub(super) fn check(&self, workloads: &Workloads) -> Result<()> {
        let needs_fair_share = "with `order = \"fair-share\"`";
        let not_fair_share = self.order != Order::FairShare;
        unused(&[("half_life", self.half_life.is_some() && not_fair_share)], needs_fair_share)?;
        at_least("half_life", self.half_life(), Time::SECOND)?;
        unused(
            &[("size_boost", self.size_boost > Time::ZERO && self.order == Order::Sjf)],
            "to orders other than `sjf`",
        )?;
        within("jobs", self.per_user.jobs.unwrap_or(1), 1..=u32::MAX).under(&["per_user"])?;
        let has_users = workloads.streams.iter().any(|stream| stream.trace.jobs.iter().any(|job| job.user.is_some()));
        unused(&[("per_user", self.per_user != UserLimits::default() && !has_users)], "to logs that name users")?;
        if let Some(Downtime { every, lasts }) = self.downtime {
            at_least("every", every, Time::HOUR).under(&["downtime"])?;
            within("lasts", lasts, Time::SECOND..=every.scaled(0.9)).under(&["downtime"])?;
        }
        self.teams.iter().try_for_each(|(team, rules)| {
            workloads
                .check_team(team)
                .and(unused(&[("borrow", rules.borrow.is_some() && rules.quota.is_none())], "with a `quota`"))
                .and(unused(&[("weight", rules.weight.is_some() && not_fair_share)], needs_fair_share))
                .and(within("weight", rules.weight.unwrap_or(1.0), 0.001..=1e6).map(drop))
                .under(&["teams", team])
        })
    }
}
