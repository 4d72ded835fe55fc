//! Amounts of money, in whichever one currency the study uses.

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Div, Mul, Neg};

use derive_more::{Add, AddAssign, Sub};
use serde::{Deserialize, Deserializer, Serialize};

use super::quantity::grouped;
use crate::diagnostic::Error;

/// A computed amount may be negative. What a user types is read by `Money::price`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, PartialOrd, Add, AddAssign, Sub, Serialize, Deserialize,
)]
pub(crate) struct Money(f64);

impl Money {
    pub const ZERO: Self = Self(0.0);
    /// Dearer than anything.
    pub const INFINITE: Self = Self(f64::INFINITY);

    pub const fn new(amount: f64) -> Self {
        Self(amount)
    }

    /// For where money leaves the program: an axis, a cell or a figure with its own digits.
    pub fn amount(self) -> f64 {
        self.0
    }

    pub fn price<'de, D: Deserializer<'de>, T: From<Self>>(deserializer: D) -> Result<T, D::Error> {
        let amount = f64::deserialize(deserializer)?;
        if (0.0..1e15).contains(&amount) {
            return Ok(Self(amount).into());
        }
        let error =
            Error::new(format!("{amount} is not a price")).help("give an amount of zero or more");
        Err(serde::de::Error::custom(error.to_line()))
    }

    pub fn abs(self) -> Self {
        Self(self.0.abs())
    }

    pub fn min(self, other: Self) -> Self {
        Self(self.0.min(other.0))
    }

    pub fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }

    pub fn total_cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }

    /// Whether it would be written as 0.
    pub fn rounds_to_zero(self) -> bool {
        self.0.abs() < 0.5
    }

    pub fn rounded_to_cents(self) -> Self {
        Self((self.0 * 100.0).round() / 100.0)
    }

    /// In whole units, with commas between thousands.
    pub fn whole(self) -> String {
        grouped(self.0)
    }
}

impl Mul<f64> for Money {
    type Output = Self;
    fn mul(self, factor: f64) -> Self {
        Self(self.0 * factor)
    }
}

impl Div<f64> for Money {
    type Output = Self;
    fn div(self, divisor: f64) -> Self {
        Self(self.0 / divisor)
    }
}

/// The ratio of two amounts.
impl Div for Money {
    type Output = f64;
    fn div(self, other: Self) -> f64 {
        self.0 / other.0
    }
}

impl Neg for Money {
    type Output = Self;
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl std::iter::Sum for Money {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, |sum, amount| sum + amount)
    }
}

/// Small amounts keep their cents.
impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.abs() < 1e3 && self.0 != 0.0 {
            write!(f, "{:.2}", self.0)
        } else {
            f.write_str(&self.whole())
        }
    }
}
