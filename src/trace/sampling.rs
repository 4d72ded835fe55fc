//! How much of a request log is replayed.

use crate::diagnostic::{Error, Result};
use crate::units::Time;

/// How many requests each replayed one stands for. The service runs that many times slower than the
/// cluster's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SamplingFactor(u32);

impl Default for SamplingFactor {
    fn default() -> Self {
        Self::NONE
    }
}

impl SamplingFactor {
    pub const NONE: Self = Self(1);
    /// Shorter logs have too few hours to draw pieces from.
    pub const SHORTEST_LOG: Time = Time::from_secs(20 * 3_600);

    pub const LONGEST_SAMPLE: Time = Time::from_secs(1_800);

    pub fn from_sample(sample: Time) -> Result<Self> {
        let is_in_range = (Time::SECOND * 30..=Self::LONGEST_SAMPLE).contains(&sample);
        if !is_in_range || !Time::HOUR.nanos().is_multiple_of(sample.nanos()) {
            return Err(Error::new(format!("an hour cannot be sampled by {sample}"))
                .help("give a time from \"30s\" to \"30m\" that divides an hour, such as \"2m\""));
        }
        Ok(Self((Time::HOUR.nanos() / sample.nanos()) as u32))
    }

    /// For an SLA that allows a request this long.
    pub fn shortest_sample(limit: Time) -> Time {
        limit * 10
    }

    pub fn factor(self) -> u32 {
        self.0
    }

    pub fn sample(self) -> Option<Time> {
        (self != Self::NONE).then(|| self.to_service_time(Time::HOUR))
    }

    #[inline]
    pub fn to_service_time(self, time: Time) -> Time {
        if self == Self::NONE {
            time
        } else {
            Time::from_nanos(time.nanos() / u64::from(self.0))
        }
    }

    #[inline]
    pub fn to_cluster_time(self, time: Time) -> Time {
        time * u64::from(self.0)
    }
}
