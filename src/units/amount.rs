//! Amounts of GPU and CPU, kept as whole numbers so that parts add up exactly.

use std::fmt;
use std::ops::Mul;

use derive_more::{Add, AddAssign, Sub, SubAssign, Sum};
use serde::{Deserialize, Serialize};

use super::quantity::rounded;
use crate::diagnostic::Error;

/// No input may count more GPUs or CPUs than this.
const MOST: f64 = 1e8;

fn checked(count: f64, what: &str) -> Result<f64, String> {
    if (0.0..=MOST).contains(&count) {
        return Ok(count);
    }
    Err(Error::new(format!("{count} is not a number of {what}"))
        .help("give a number from 0 to 100,000,000")
        .to_line())
}

/// A number of GPUs, which may be a fraction.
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
    Deserialize,
    Add,
    AddAssign,
    Sub,
    SubAssign,
    Sum,
)]
#[serde(try_from = "f64")]
pub(crate) struct Gpus(u64);

impl Gpus {
    pub const ZERO: Self = Self(0);
    /// Divisible by 1,000 and by every number up to 16, so thousandths, sevenths and slots are
    /// exact.
    pub const ONE: Self = Self(720_720_000);

    pub const fn whole(count: u32) -> Self {
        Self(Self::ONE.0 * count as u64)
    }

    /// `parts` out of `of` equal parts of one GPU.
    pub fn ratio(parts: u32, of: u32) -> Self {
        Self(Self::whole(parts).0 / u64::from(of.max(1)))
    }

    pub fn count(self) -> f64 {
        self.0 as f64 / Self::ONE.0 as f64
    }

    pub fn rounded_up(self) -> u32 {
        self.0.div_ceil(Self::ONE.0) as u32
    }

    /// More than none, and less than one GPU.
    pub fn is_fraction(self) -> bool {
        Self::ZERO < self && self < Self::ONE
    }

    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Mul<u32> for Gpus {
    type Output = Self;
    fn mul(self, times: u32) -> Self {
        Self(self.0.saturating_mul(times.into()))
    }
}

impl TryFrom<f64> for Gpus {
    type Error = String;

    fn try_from(count: f64) -> Result<Self, String> {
        let count = checked(count, "GPUs")?;
        let part = Self((count.fract() * Self::ONE.0 as f64).round() as u64);
        Ok(Self::whole(count as u32) + part)
    }
}

impl fmt::Display for Gpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&rounded(self.count(), 3))
    }
}

/// CPU cores, in thousandths as Kubernetes counts them.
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
    Deserialize,
    Add,
    AddAssign,
    Sub,
    SubAssign,
)]
#[serde(try_from = "f64")]
pub(crate) struct Cpus(pub u64);

impl Cpus {
    /// Stands for "no limit": more than any input can ask for.
    pub const UNLIMITED: Self = Self(u64::MAX);

    pub fn count(self) -> f64 {
        self.0 as f64 / 1e3
    }
}

impl TryFrom<f64> for Cpus {
    type Error = String;

    fn try_from(count: f64) -> Result<Self, String> {
        Ok(Self((checked(count, "CPUs")? * 1e3).round() as u64))
    }
}

impl fmt::Display for Cpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&rounded(self.count(), 3))
    }
}

/// A part of a whole, from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub(crate) struct Share(f64);

impl Share {
    /// Clamps; input goes through `try_from`, which refuses.
    pub const fn new(share: f64) -> Self {
        Self(if share > 0.0 { share.min(1.0) } else { 0.0 })
    }

    pub fn get(self) -> f64 {
        self.0
    }
}

/// A share is never NaN or a negative zero.
impl Eq for Share {}

impl std::hash::Hash for Share {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.to_bits().hash(state);
    }
}

impl TryFrom<f64> for Share {
    type Error = String;

    fn try_from(share: f64) -> Result<Self, String> {
        if (0.0..=1.0).contains(&share) {
            return Ok(Self::new(share));
        }
        Err(Error::new(format!("{share} is not a share"))
            .help("give a number from 0 to 1: 95% is 0.95")
            .to_line())
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", rounded(self.0 * 100.0, 4))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sevenths_and_decimal_fractions_add_up_to_one_gpu() {
        assert_eq!(Gpus::ratio(1, 7) * 7, Gpus::ONE);
        assert_eq!(
            [0.1, 0.2, 0.7]
                .map(|count| Gpus::try_from(count).unwrap())
                .into_iter()
                .sum::<Gpus>(),
            Gpus::ONE
        );
    }

    #[test]
    fn nonsense_amounts_are_refused() {
        for count in [-1.0, f64::NAN, f64::INFINITY, 1e9] {
            assert!(
                Gpus::try_from(count).is_err()
                    && Cpus::try_from(count).is_err()
                    && Share::try_from(count).is_err()
            );
        }
    }
}
