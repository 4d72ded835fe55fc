//! The scheduler's rules that can be fitted to a log's waits.

use std::fmt;

use crate::study::{Downtime, Holds, Scheduler, UserLimits};
use crate::units::{Gpus, Share, Time};

/// A key of `[scheduler]`.
#[derive(Clone, Copy, Debug, PartialEq, derive_more::Display)]
pub(super) enum RuleKey {
    #[display("recorded_holds")]
    RecordedHolds,
    #[display("size_boost")]
    SizeBoost,
    #[display("per_user")]
    PerUser,
    #[display("downtime")]
    Downtime,
    #[display("holds")]
    Holds,
}

impl RuleKey {
    pub const ALL: [Self; 5] = [
        Self::RecordedHolds,
        Self::SizeBoost,
        Self::PerUser,
        Self::Downtime,
        Self::Holds,
    ];
}

/// In whole units, so that the file that is written gives exactly the rule that was tried.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Rule {
    RecordedHolds,
    SizeBoost { minutes: u64 },
    JobsPerUser(u32),
    GpusPerUser(u32),
    Downtime { every_days: u64, lasts_hours: u64 },
    Holds { share: f64, mean_minutes: u64 },
}

impl Rule {
    pub(super) fn key(self) -> RuleKey {
        match self {
            Self::RecordedHolds => RuleKey::RecordedHolds,
            Self::SizeBoost { .. } => RuleKey::SizeBoost,
            Self::JobsPerUser(_) | Self::GpusPerUser(_) => RuleKey::PerUser,
            Self::Downtime { .. } => RuleKey::Downtime,
            Self::Holds { .. } => RuleKey::Holds,
        }
    }
}

/// As a line of TOML.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} = ", self.key())?;
        match self {
            Self::RecordedHolds => write!(f, "true"),
            Self::SizeBoost { minutes } => write!(f, "\"{minutes}m\""),
            Self::JobsPerUser(jobs) => write!(f, "{{ jobs = {jobs} }}"),
            Self::GpusPerUser(gpus) => write!(f, "{{ gpus = {gpus} }}"),
            Self::Downtime {
                every_days,
                lasts_hours,
            } => {
                write!(
                    f,
                    "{{ every = \"{every_days}d\", lasts = \"{lasts_hours}h\" }}"
                )
            }
            Self::Holds {
                share,
                mean_minutes,
            } => write!(f, "{{ share = {share}, mean = \"{mean_minutes}m\" }}"),
        }
    }
}

/// A scheduler with these rules in place of whatever it had under the keys that are fitted.
pub(super) fn with_rules(own: &Scheduler, rules: &[Rule]) -> Scheduler {
    let mut scheduler = Scheduler {
        recorded_holds: false,
        size_boost: Time::ZERO,
        per_user: UserLimits::default(),
        downtime: None,
        holds: None,
        ..own.clone()
    };
    for rule in rules {
        match *rule {
            Rule::RecordedHolds => scheduler.recorded_holds = true,
            Rule::SizeBoost { minutes } => scheduler.size_boost = Time::MINUTE * minutes,
            Rule::JobsPerUser(jobs) => scheduler.per_user.jobs = Some(jobs),
            Rule::GpusPerUser(gpus) => scheduler.per_user.gpus = Some(Gpus::whole(gpus)),
            Rule::Downtime {
                every_days,
                lasts_hours,
            } => {
                scheduler.downtime = Some(Downtime {
                    every: Time::DAY * every_days,
                    lasts: Time::HOUR * lasts_hours,
                });
            }
            Rule::Holds {
                share,
                mean_minutes,
            } => {
                scheduler.holds = Some(Holds {
                    share: Share::new(share),
                    mean: Time::MINUTE * mean_minutes,
                });
            }
        }
    }
    scheduler
}
