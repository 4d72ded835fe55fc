//! The scheduler's rules that can be fitted to a log's waits.

use std::fmt;

use indexmap::IndexMap;

use crate::study::{BaselineQuotas, Blocked, Downtime, Holds, Order, Scheduler};
use crate::units::{Gpus, Share, Time};

/// A key of `[scheduler]`.
#[derive(Clone, Copy, Debug, PartialEq, derive_more::Display)]
pub(super) enum RuleKey {
    #[display("recorded_holds")]
    RecordedHolds,
    #[display("baseline_quotas")]
    Quotas,
    #[display("blocked")]
    Blocked,
    #[display("order")]
    Order,
    #[display("per_user")]
    PerUser,
    #[display("size_boost")]
    SizeBoost,
    #[display("downtime")]
    Downtime,
    #[display("holds")]
    Holds,
}

impl RuleKey {
    /// In the order in which they are tried: what the log states, the cluster's structure, the
    /// order of the queue, and last what only stands in for a cause.
    pub const STAGES: [&[Self]; 4] = [
        &[Self::RecordedHolds, Self::Quotas],
        &[Self::Blocked, Self::Order, Self::PerUser, Self::SizeBoost],
        &[Self::Downtime],
        &[Self::Holds],
    ];
}

/// In whole units, so that the file that is written gives exactly the rule that was tried.
#[derive(Clone, Debug)]
pub(crate) enum Rule {
    RecordedHolds,
    PartitionQuotas(IndexMap<String, u32>),
    TeamQuotas(IndexMap<String, u32>),
    Skip,
    Wait,
    FairShare,
    Priority,
    SizeBoost { minutes: u64 },
    JobsPerUser(u32),
    GpusPerUser(u32),
    Downtime { every_days: u64, lasts_hours: u64 },
    Holds { share: f64, mean_minutes: u64 },
}

impl Rule {
    pub(super) fn key(&self) -> RuleKey {
        match self {
            Self::RecordedHolds => RuleKey::RecordedHolds,
            Self::PartitionQuotas(_) | Self::TeamQuotas(_) => RuleKey::Quotas,
            Self::Skip | Self::Wait => RuleKey::Blocked,
            Self::FairShare | Self::Priority => RuleKey::Order,
            Self::SizeBoost { .. } => RuleKey::SizeBoost,
            Self::JobsPerUser(_) | Self::GpusPerUser(_) => RuleKey::PerUser,
            Self::Downtime { .. } => RuleKey::Downtime,
            Self::Holds { .. } => RuleKey::Holds,
        }
    }

    pub fn is_quotas(&self) -> bool {
        self.key() == RuleKey::Quotas
    }

    pub(super) fn apply(&self, scheduler: &mut Scheduler) {
        let in_gpus = |quotas: &IndexMap<String, u32>| {
            quotas
                .iter()
                .map(|(name, gpus)| (name.clone(), Gpus::whole(*gpus)))
                .collect()
        };
        match self {
            Self::RecordedHolds => scheduler.recorded_holds = true,
            Self::PartitionQuotas(quotas) => {
                scheduler.baseline_quotas = Some(BaselineQuotas {
                    partitions: in_gpus(quotas),
                    teams: IndexMap::new(),
                });
            }
            Self::TeamQuotas(quotas) => {
                scheduler.baseline_quotas = Some(BaselineQuotas {
                    teams: in_gpus(quotas),
                    partitions: IndexMap::new(),
                });
            }
            Self::Skip => scheduler.blocked = Blocked::Skip,
            Self::Wait => scheduler.blocked = Blocked::Wait,
            Self::FairShare => scheduler.order = Order::FairShare,
            Self::Priority => scheduler.order = Order::Priority,
            Self::SizeBoost { minutes } => scheduler.size_boost = Time::MINUTE * *minutes,
            Self::JobsPerUser(jobs) => scheduler.per_user.jobs = Some(*jobs),
            Self::GpusPerUser(gpus) => scheduler.per_user.gpus = Some(Gpus::whole(*gpus)),
            Self::Downtime {
                every_days,
                lasts_hours,
            } => {
                scheduler.downtime = Some(Downtime {
                    every: Time::DAY * *every_days,
                    lasts: Time::HOUR * *lasts_hours,
                });
            }
            Self::Holds {
                share,
                mean_minutes,
            } => {
                scheduler.holds = Some(Holds {
                    share: Share::new(*share),
                    mean: Time::MINUTE * *mean_minutes,
                });
            }
        }
        scheduler.apply_baseline_quotas();
    }
}

/// As a line of TOML.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let table = |quotas: &IndexMap<String, u32>| {
            toml::Value::Table(
                quotas
                    .iter()
                    .map(|(name, gpus)| (name.clone(), (*gpus).into()))
                    .collect(),
            )
        };
        write!(f, "{} = ", self.key())?;
        match self {
            Self::RecordedHolds => write!(f, "true"),
            Self::PartitionQuotas(quotas) => write!(f, "{{ partitions = {} }}", table(quotas)),
            Self::TeamQuotas(quotas) => write!(f, "{{ teams = {} }}", table(quotas)),
            Self::Skip => write!(f, "\"skip\""),
            Self::Wait => write!(f, "\"wait\""),
            Self::FairShare => write!(f, "\"fair-share\""),
            Self::Priority => write!(f, "\"priority\""),
            Self::SizeBoost { minutes } => write!(f, "\"{minutes}m\""),
            Self::JobsPerUser(jobs) => write!(f, "{{ jobs = {jobs} }}"),
            Self::GpusPerUser(gpus) => write!(f, "{{ gpus = {gpus} }}"),
            Self::Downtime {
                every_days,
                lasts_hours,
            } => write!(
                f,
                "{{ every = \"{every_days}d\", lasts = \"{lasts_hours}h\" }}"
            ),
            Self::Holds {
                share,
                mean_minutes,
            } => write!(f, "{{ share = {share}, mean = \"{mean_minutes}m\" }}"),
        }
    }
}
