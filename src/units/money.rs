//! Amounts of money, in whichever one currency the study uses.

use std::fmt;
use std::ops::Mul;

use derive_more::{Add, AddAssign, Sub};
use serde::{Deserialize, Serialize};

use super::quantity::grouped;

/// Input is checked to be a sane price; a computed amount may be negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Add, AddAssign, Sub, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub(crate) struct Money(pub f64);

impl Money {
    pub const ZERO: Self = Self(0.0);

    /// Reads a computed amount from saved results.
    pub fn signed<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        f64::deserialize(deserializer).map(Self)
    }

    pub fn all_signed<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<Self>, D::Error> {
        Vec::deserialize(deserializer).map(|amounts| amounts.into_iter().map(Self).collect())
    }
}

impl TryFrom<f64> for Money {
    type Error = String;

    fn try_from(amount: f64) -> Result<Self, String> {
        if (0.0..1e18).contains(&amount) {
            Ok(Self(amount))
        } else {
            let error = crate::Error::new(format!("{amount} is not a price")).help("give an amount of zero or more");
            Err(error.to_line())
        }
    }
}

impl Mul<f64> for Money {
    type Output = Self;
    fn mul(self, factor: f64) -> Self {
        Self(self.0 * factor)
    }
}

impl std::iter::Sum for Money {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, |sum, amount| sum + amount)
    }
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.abs() < 1e3 && self.0 != 0.0 { write!(f, "{:.2}", self.0) } else { f.write_str(&grouped(self.0)) }
    }
}
