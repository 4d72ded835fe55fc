//! An instant on a log's own clock.

use crate::units::Time;

/// Nanoseconds since 1970 on a dated clock, and since the log's own zero on any other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Moment(pub i64);

impl Moment {
    /// Zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> Time {
        Time::from_nanos(if self > earlier {
            self.0.abs_diff(earlier.0)
        } else {
            0
        })
    }

    pub fn after(self, span: Time) -> Self {
        Self(self.0.saturating_add_unsigned(span.nanos()))
    }

    pub fn before(self, span: Time) -> Self {
        Self(self.0.saturating_sub_unsigned(span.nanos()))
    }

    pub fn from_timestamp(timestamp: jiff::Timestamp) -> Self {
        Self(
            timestamp
                .as_nanosecond()
                .clamp(i64::MIN.into(), i64::MAX.into()) as i64,
        )
    }

    pub fn from_unix_seconds(seconds: f64) -> Self {
        Self(((seconds * 1e3).round() as i64).saturating_mul(1_000_000))
    }

    pub fn timestamp(self) -> jiff::Timestamp {
        jiff::Timestamp::from_nanosecond(self.0.into()).unwrap_or(jiff::Timestamp::UNIX_EPOCH)
    }
}
