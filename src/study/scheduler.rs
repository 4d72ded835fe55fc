//! `[designs.NAME.scheduler]`: the rules by which jobs start.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::check::{Under, at_least, unused};
use super::{JobStream, Workloads};
use crate::diagnostic::{Result, within};
use crate::trace::Job;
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
    /// The same for users that have limits of their own, by name.
    pub users: IndexMap<String, UserLimits>,
    /// A job that runs this long saves its work, and joins the back of the queue.
    pub max_time: Option<Time>,
    /// Limits for the jobs of a partition, by name.
    pub partitions: IndexMap<String, QueueRules>,
    /// Limits for the jobs of a QOS, by name.
    pub qos: IndexMap<String, QueueRules>,
    /// The GPUs that partitions or teams were confined to. Only the baseline is.
    pub baseline_quotas: Option<BaselineQuotas>,
    /// Whether jobs keep the holds and dependencies that their log recorded.
    pub recorded_holds: bool,
    /// Holds a share of the jobs back for a random time.
    pub holds: Option<Holds>,
    /// Planned maintenance, at the end of each period.
    pub downtime: Option<Downtime>,
}

/// What the jobs of one partition or QOS may do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct QueueRules {
    /// The most GPUs that they hold together.
    pub gpus: Option<Gpus>,
    /// What one user may have running among them.
    pub per_user: UserLimits,
    /// In place of the scheduler's `max_time`.
    pub max_time: Option<Time>,
    /// In place of their own. A partition's and a QOS's add up.
    pub priority: Option<i32>,
}

/// The most GPUs, by name.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct BaselineQuotas {
    /// As their `gpus`.
    pub partitions: IndexMap<String, Gpus>,
    /// As their `quota`.
    pub teams: IndexMap<String, Gpus>,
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

impl UserLimits {
    pub fn or(self, other: Self) -> Self {
        Self {
            jobs: self.jobs.or(other.jobs),
            gpus: self.gpus.or(other.gpus),
        }
    }

    pub(super) fn check(self) -> Result<()> {
        within("jobs", self.jobs.unwrap_or(1), 1..=u32::MAX).map(drop)
    }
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
    pub const SHORTEST_MAX_TIME: Time = Time::from_secs(600);

    /// How fast fair share forgets; a week, as in Slurm.
    pub fn half_life(&self) -> Time {
        self.half_life.unwrap_or(Time::WEEK)
    }

    /// Turns `baseline_quotas` into limits, for the design that they hold for.
    pub fn apply_baseline_quotas(&mut self) {
        let quotas = self.baseline_quotas.take().unwrap_or_default();
        for (name, gpus) in quotas.partitions {
            self.partitions
                .entry(name)
                .or_default()
                .gpus
                .get_or_insert(gpus);
        }
        for (name, gpus) in quotas.teams {
            self.teams
                .entry(name)
                .or_default()
                .quota
                .get_or_insert(gpus);
        }
    }

    /// The team whose rules hold for a job of the `logged` one. A log may spell a name in several
    /// cases.
    pub fn team_named<'a>(&'a self, logged: &'a str) -> &'a str {
        if self.teams.contains_key(logged) {
            return logged;
        }
        let mut names = self.teams.keys().map(String::as_str);
        names
            .find(|name| name.eq_ignore_ascii_case(logged))
            .unwrap_or(logged)
    }

    /// Of the partition, and then of the QOS.
    pub fn queues_of(&self, stream: &JobStream, job: &Job) -> [QueueRules; 2] {
        [(&self.partitions, job.partition), (&self.qos, job.qos)].map(|(all, label)| {
            stream
                .text(label)
                .and_then(|name| all.get(name))
                .copied()
                .unwrap_or_default()
        })
    }

    pub fn limits_users(&self) -> bool {
        let mut queues = self.partitions.values().chain(self.qos.values());
        self.per_user != UserLimits::default()
            || !self.users.is_empty()
            || queues.any(|queue| queue.per_user != UserLimits::default())
    }

    fn check_queues(&self, workloads: &Workloads) -> Result<()> {
        let check_time = |max_time: Option<Time>| {
            unused(
                &[("max_time", max_time.is_some() && self.order == Order::Sjf)],
                "to orders other than `sjf`",
            )?;
            at_least(
                "max_time",
                max_time.unwrap_or(Time::DAY),
                Self::SHORTEST_MAX_TIME,
            )
            .map(drop)
        };
        check_time(self.max_time)?;
        let has_users = workloads.names_any(|job| job.user);
        let uses_priority = self.order == Order::Priority || self.preempt;
        let check = |queue: &QueueRules| {
            unused(
                &[("priority", queue.priority.is_some() && !uses_priority)],
                "with `order = \"priority\"` or `preempt`",
            )?;
            unused(
                &[(
                    "per_user",
                    queue.per_user != UserLimits::default() && !has_users,
                )],
                "to logs that name users",
            )?;
            queue.per_user.check().under(&["per_user"])?;
            check_time(queue.max_time)
        };
        for (name, queue) in &self.partitions {
            workloads
                .check_partition(name)
                .and(check(queue))
                .under(&["partitions", name])?;
        }
        for (name, queue) in &self.qos {
            workloads
                .check_label("QOS", name, |job| job.qos)
                .and(check(queue))
                .under(&["qos", name])?;
        }
        for (name, limits) in &self.users {
            workloads
                .check_label("user", name, |job| job.user)
                .and(limits.check())
                .under(&["users", name])?;
        }
        if let Some(quotas) = &self.baseline_quotas {
            let partitions = quotas
                .partitions
                .keys()
                .map(|name| workloads.check_partition(name));
            let teams = quotas.teams.keys().map(|name| workloads.check_team(name));
            partitions
                .chain(teams)
                .collect::<Result<()>>()
                .under(&["baseline_quotas"])?;
        }
        Ok(())
    }

    pub(super) fn check(&self, workloads: &Workloads) -> Result<()> {
        self.check_queues(workloads)?;
        let for_jobs = [
            ("order", self.order != Order::default()),
            ("blocked", self.blocked != Blocked::default()),
            ("cycle", self.cycle > Time::ZERO),
            ("preempt", self.preempt),
            ("max_time", self.max_time.is_some()),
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
        self.per_user.check().under(&["per_user"])?;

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
