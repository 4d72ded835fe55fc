//! `[designs.NAME.scheduler]`: the rules by which jobs start.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Workloads;
use super::check::{Under, at_least, unused};
use crate::diagnostic::{Result, within};
use crate::units::{Gpus, Share, Time};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Scheduler {
    /// Which job goes first. By default `fifo`.
    pub order: Order,
    /// What happens at a job that does not fit. By default `backfill`.
    pub blocked: Blocked,
    /// Which node a job or replica takes. By default `best-fit`.
    pub placement: PlacementRule,
    /// Jobs start only on multiples of this.
    pub cycle: Time,
    /// Whether a job may evict those of lower priority, and a team take back what it lent.
    pub preempt: bool,
    /// How fast fair share forgets. By default "7d".
    pub half_life: Option<Time>,
    /// Quotas and fair shares, by team.
    pub teams: IndexMap<String, TeamRules>,
    /// A job as large as the whole cluster queues as if it had come this much earlier; a smaller one in proportion.
    pub size_boost: Time,
    /// What one user may have running at once.
    pub per_user: UserLimits,
    /// Whether jobs keep the holds and dependencies that their log recorded.
    pub recorded_holds: bool,
    /// Holds a share of the jobs back for a random time.
    pub holds: Option<Holds>,
    /// Planned maintenance, at the end of each period.
    pub downtime: Option<Downtime>,
}

/// What one user may have running at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct UserLimits {
    /// The most jobs.
    pub jobs: Option<u32>,
    /// The most GPUs.
    pub gpus: Option<Gpus>,
}

/// A share of the jobs is held back for a random time, exponential with this mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Holds {
    /// Of the jobs.
    pub share: Share,
    /// Of the time that one is held.
    pub mean: Time,
}

/// Planned maintenance, at the end of each period. No job starts that could run into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Downtime {
    /// The length of the period.
    pub every: Time,
    /// The length of the maintenance.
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Order {
    /// By arrival.
    #[default]
    Fifo,
    /// By true duration, which no real scheduler knows.
    Sjf,
    /// Higher first.
    Priority,
    /// The team with the least recent use for its weight.
    FairShare,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Blocked {
    /// Nothing passes it.
    Wait,
    /// Later jobs pass it.
    Skip,
    /// It gets a reservation, and later jobs pass it if they do not delay that.
    #[default]
    Backfill,
    /// It is dropped.
    Reject,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Placement")]
pub(crate) enum PlacementRule {
    /// The lowest node with room.
    FirstFit,
    /// The node with the fewest free GPUs that suffice.
    #[default]
    BestFit,
    /// The node with the most free GPUs.
    Spread,
    /// The node where the least GPU becomes useless to the trace's common jobs.
    LeastFragmentation,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "Team")]
pub(crate) struct TeamRules {
    /// The most GPUs that the team holds without borrowing.
    pub quota: Option<Gpus>,
    /// How far it may go over its quota, on GPUs that are idle.
    pub borrow: Option<Gpus>,
    /// Its fair share, relative to the default of 1.
    pub weight: Option<f64>,
}

impl TeamRules {
    pub fn ceiling(&self) -> Option<Gpus> {
        self.quota
            .map(|quota| quota + self.borrow.unwrap_or_default())
    }
}

impl Scheduler {
    /// How fast fair share forgets; a week, as in Slurm.
    pub fn half_life(&self) -> Time {
        self.half_life.unwrap_or(Time::WEEK)
    }

    pub(super) fn check(&self, workloads: &Workloads) -> Result<()> {
        let for_jobs = [
            ("order", self.order != Order::default()),
            ("blocked", self.blocked != Blocked::default()),
            ("cycle", self.cycle > Time::ZERO),
            ("preempt", self.preempt),
            ("size_boost", self.size_boost > Time::ZERO),
            ("holds", self.holds.is_some()),
            ("downtime", self.downtime.is_some()),
        ];
        unused(
            &for_jobs.map(|(key, is_given)| (key, is_given && workloads.streams.is_empty())),
            "to studies with jobs",
        )?;
        let jobs = || {
            workloads
                .streams
                .iter()
                .flat_map(|stream| &stream.trace.jobs)
        };
        let is_idle = self.recorded_holds && jobs().all(|job| job.eligible_after.is_none());
        unused(
            &[("recorded_holds", is_idle)],
            "to logs that say when jobs became eligible, and when they started",
        )?;
        let needs_fair_share = "with `order = \"fair-share\"`";
        let not_fair_share = self.order != Order::FairShare;
        unused(
            &[("half_life", self.half_life.is_some() && not_fair_share)],
            needs_fair_share,
        )?;
        at_least("half_life", self.half_life(), Time::SECOND)?;
        unused(
            &[(
                "size_boost",
                self.size_boost > Time::ZERO && self.order == Order::Sjf,
            )],
            "to orders other than `sjf`",
        )?;
        within("jobs", self.per_user.jobs.unwrap_or(1), 1..=u32::MAX).under(&["per_user"])?;
        let is_idle =
            self.per_user != UserLimits::default() && jobs().all(|job| job.user.is_none());
        unused(&[("per_user", is_idle)], "to logs that name users")?;
        if let Some(Downtime { every, lasts }) = self.downtime {
            at_least("every", every, Time::HOUR).under(&["downtime"])?;
            within("lasts", lasts, Time::SECOND..=every.scaled(0.9)).under(&["downtime"])?;
        }
        self.teams.iter().try_for_each(|(team, rules)| {
            workloads
                .check_team(team)
                .and(unused(
                    &[("borrow", rules.borrow.is_some() && rules.quota.is_none())],
                    "with a `quota`",
                ))
                .and(unused(
                    &[("weight", rules.weight.is_some() && not_fair_share)],
                    needs_fair_share,
                ))
                .and(within("weight", rules.weight.unwrap_or(1.0), 0.001..=1e6).map(drop))
                .under(&["teams", team])
        })
    }
}
