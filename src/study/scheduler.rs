//! `[designs.NAME.scheduler]`: the rules by which jobs start.

use indexmap::IndexMap;
use serde::Deserialize;

use super::check::{Under, at_least, unused, within};
use super::Workloads;
use crate::diagnostic::Result;
use crate::units::{Gpus, Time};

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
