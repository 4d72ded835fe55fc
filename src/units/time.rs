//! Whole nanoseconds for the cluster, and a finer clock for the inside of a replica.

use std::fmt;
use std::ops::{Add, AddAssign, Mul, Sub};
use std::str::FromStr;

use super::quantity::{rounded, split};
use crate::diagnostic::{Error, Result};

/// A span, or an instant counted from time zero, in whole nanoseconds. Arithmetic saturates at zero
/// and `NEVER`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Time(u64);

impl Time {
    pub const ZERO: Self = Self(0);
    pub const NANOSECOND: Self = Self(1);
    pub const MICROSECOND: Self = Self(1_000);
    pub const MILLISECOND: Self = Self(1_000_000);
    pub const SECOND: Self = Self::from_secs(1);
    pub const MINUTE: Self = Self::from_secs(60);
    pub const HOUR: Self = Self::from_secs(3_600);
    pub const DAY: Self = Self::from_secs(86_400);
    pub const WEEK: Self = Self::from_secs(7 * 86_400);
    pub const YEAR: Self = Self::from_secs(8_760 * 3_600);
    /// The longest time that input may give. A few of them still add up without reaching `NEVER`.
    pub const LONGEST: Self = Self(100 * Self::YEAR.0);
    pub const NEVER: Self = Self(u64::MAX);

    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    pub const fn from_secs(seconds: u64) -> Self {
        Self(seconds.saturating_mul(1_000_000_000))
    }

    /// Rounds to the nearest nanosecond; a negative number gives zero.
    pub fn from_secs_f64(seconds: f64) -> Self {
        Self((seconds * 1e9).round() as u64)
    }

    pub const fn nanos(self) -> u64 {
        self.0
    }

    pub fn millis(self) -> f64 {
        self.0 as f64 / 1e6
    }

    pub fn secs(self) -> f64 {
        self.0 as f64 / 1e9
    }

    pub fn hours(self) -> f64 {
        self.0 as f64 / 3.6e12
    }

    /// A factor of one changes nothing, even beyond the 104 days that a float holds exactly.
    pub fn scaled(self, factor: f64) -> Self {
        if factor == 1.0 {
            self
        } else {
            Self((self.0 as f64 * factor).round() as u64)
        }
    }

    /// The first multiple of `step` that is not before this time; a zero step changes nothing.
    pub fn rounded_up_to(self, step: Self) -> Self {
        if step == Self::ZERO {
            self
        } else {
            step * self.0.div_ceil(step.0)
        }
    }
}

impl Add for Time {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Time {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Time {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Mul<u64> for Time {
    type Output = Self;
    fn mul(self, times: u64) -> Self {
        Self(self.0.saturating_mul(times))
    }
}

fn unit_named(name: &str) -> Option<Time> {
    // `M` could be minutes or months.
    Some(
        match if name == "M" {
            return None;
        } else {
            name.to_lowercase()
        }
        .as_str()
        {
            "ns" => Time::NANOSECOND,
            "us" | "µs" | "μs" => Time::MICROSECOND,
            "ms" => Time::MILLISECOND,
            "s" | "sec" | "secs" | "second" | "seconds" => Time::SECOND,
            "m" | "min" | "mins" | "minute" | "minutes" => Time::MINUTE,
            "h" | "hr" | "hrs" | "hour" | "hours" => Time::HOUR,
            "d" | "day" | "days" => Time::DAY,
            "w" | "week" | "weeks" => Time::WEEK,
            "mo" | "month" | "months" => Time::HOUR * 730,
            "y" | "yr" | "year" | "years" => Time::YEAR,
            _ => return None,
        },
    )
}

impl FromStr for FineTime {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let unreadable = || {
            Error::new(format!("`{text}` is not a duration"))
                .help("write a number and a unit, such as \"40ms\", \"90s\", \"1h30m\" or \"7d\"")
        };
        let (mut total, mut rest) = (Self::ZERO, text);
        loop {
            let (number, unit, tail) = split(rest).ok_or_else(unreadable)?;
            let unit = unit_named(unit).ok_or_else(unreadable)?;
            if total.secs() + number * unit.secs() > Time::LONGEST.secs() {
                return Err(
                    Error::new(format!("`{text}` is too long")).help("use at most 100 years")
                );
            }
            // Decimal digits are taken as a whole number, so that "0.1s" is exact.
            let billionths = (number.fract() * 1e9).round() as u128;
            let unit = Self::from(unit).0;
            total +=
                Self(unit * number as u128 + (unit * billionths + 500_000_000) / 1_000_000_000);
            if tail.is_empty() {
                return Ok(total);
            }
            rest = tail;
        }
    }
}

impl FromStr for Time {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.parse::<FineTime>().map(FineTime::ceil)
    }
}

/// For people: about three digits, in the largest unit that keeps the number readable.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [
            (Self::YEAR, "y"),
            (Self::DAY, "d"),
            (Self::HOUR, "h"),
            (Self::MINUTE, "m"),
            (Self::SECOND, "s"),
            (Self::MILLISECOND, "ms"),
            (Self::MICROSECOND, "us"),
        ];
        let reads_well = |unit: Self| {
            *self == unit || *self >= if unit > Self::SECOND { unit * 2 } else { unit }
        };
        let smallest = if *self == Self::ZERO {
            (Self::SECOND, "s")
        } else {
            (Self::NANOSECOND, "ns")
        };
        let (unit, name) = units
            .into_iter()
            .find(|(unit, _)| reads_well(*unit))
            .unwrap_or(smallest);
        let value = self.0 as f64 / unit.0 as f64;
        let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
        write!(f, "{}{name}", rounded(value, decimals))
    }
}

impl<'de> serde::Deserialize<'de> for Time {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        FineTime::deserialize(deserializer).map(FineTime::ceil)
    }
}

/// Time in 2^-20 of a nanosecond. Step costs are summed in it and never rounded, so a jump equals
/// its steps.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    derive_more::Add,
    derive_more::AddAssign,
)]
pub(crate) struct FineTime(u128);

impl FineTime {
    const FRACTION_BITS: u32 = 20;
    const TICKS_PER_SECOND: f64 = 1e9 * (1 << Self::FRACTION_BITS) as f64;
    pub const ZERO: Self = Self(0);
    pub const NEVER: Self = Self((u64::MAX as u128) << Self::FRACTION_BITS);

    /// A negative number gives zero, and a huge one `NEVER`.
    pub fn from_secs_f64(seconds: f64) -> Self {
        Self::from_ticks_f64(seconds * Self::TICKS_PER_SECOND)
    }

    fn from_ticks_f64(ticks: f64) -> Self {
        // Conversions through 64 bits are single instructions, and cover over two hours.
        if ticks < 9e18 {
            Self((ticks + 0.5).max(0.0) as i64 as u128)
        } else {
            Self(ticks as u128).min(Self::NEVER)
        }
    }

    fn ticks_f64(self) -> f64 {
        // Left inline, the slow conversion is computed every time.
        #[cold]
        #[inline(never)]
        fn wide(ticks: u128) -> f64 {
            ticks as f64
        }
        i64::try_from(self.0).map_or_else(|_| wide(self.0), |ticks| ticks as f64)
    }

    pub fn secs(self) -> f64 {
        self.ticks_f64() * (1.0 / Self::TICKS_PER_SECOND)
    }

    /// The first whole nanosecond that is not before this time.
    pub fn ceil(self) -> Time {
        Time(u64::try_from(self.0.div_ceil(1 << Self::FRACTION_BITS)).unwrap_or(u64::MAX))
    }

    #[cold]
    #[inline(never)]
    fn wide_product(self, times: u64) -> Self {
        Self(self.0.saturating_mul(times.into())).min(Self::NEVER)
    }

    /// Multiplies by `numerator / denominator`, rounding down.
    pub fn times_ratio(self, numerator: u32, denominator: u32) -> Self {
        Self(self.0.saturating_mul(numerator.into()) / u128::from(denominator))
    }
}

impl From<Time> for FineTime {
    fn from(time: Time) -> Self {
        Self(u128::from(time.0) << Self::FRACTION_BITS)
    }
}

impl Sub for FineTime {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

/// Stops at `NEVER`, so that sums of products cannot overflow.
impl Mul<u64> for FineTime {
    type Output = Self;
    #[inline]
    fn mul(self, times: u64) -> Self {
        // Up to a few hours, one multiplication gives it.
        let narrow = u64::try_from(self.0)
            .ok()
            .and_then(|ticks| ticks.checked_mul(times));
        narrow.map_or_else(|| self.wide_product(times), |ticks| Self(ticks.into()))
    }
}

/// Keeps every digit that matters, so that a timing file reads back as it was written.
impl fmt::Display for FineTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "us")];
        let (unit, name) = units
            .into_iter()
            .find(|(unit, _)| self.secs() >= *unit)
            .unwrap_or((1e-9, "ns"));
        write!(f, "{}{name}", rounded(self.secs() / unit, 6))
    }
}

written_with_unit!(
    FineTime,
    "a duration with a unit, in quotes, such as \"90s\" or \"4h\""
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_exactly() {
        let cases = [
            ("0.1s", 100_000_000),
            ("1h30m", 5_400_000_000_000),
            ("45ns", 45),
            ("2 days", 172_800_000_000_000),
        ];
        for (text, nanos) in cases {
            assert_eq!(text.parse::<Time>().unwrap().nanos(), nanos, "{text}");
        }
        assert_eq!(
            "0.25ns".parse::<FineTime>().unwrap() * 4,
            Time::NANOSECOND.into()
        );
    }

    #[test]
    fn bare_negative_ambiguous_and_huge_durations_are_refused() {
        for text in [
            "",
            "5",
            "-5s",
            "1h30",
            "3M",
            "NaNs",
            "101y",
            "1.2.3s",
            &("9".repeat(400) + "s"),
        ] {
            assert!(text.parse::<Time>().is_err(), "{text}");
        }
    }

    #[test]
    fn durations_are_shown_in_a_readable_unit() {
        for text in ["0s", "40ms", "90s", "1h", "4h", "36h", "7d", "1.25s"] {
            assert_eq!(text.parse::<Time>().unwrap().to_string(), text);
        }
    }
}
