//! Amounts of money, in whichever one currency the study uses.

use std::fmt;
use std::ops::Mul;

use derive_more::{Add, AddAssign, Sub};
use serde::{Deserialize, Deserializer, Serialize};

use super::quantity::grouped;

/// A computed amount may be negative. What a user types is read by `Money::price`.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Add, AddAssign, Sub, Serialize, Deserialize)]
pub(crate) struct Money(pub f64);

impl Money {
    pub const ZERO: Self = Self(0.0);

    pub fn price<'de, D: Deserializer<'de>, T: From<Self>>(deserializer: D) -> Result<T, D::Error> {
        let amount = f64::deserialize(deserializer)?;
        let error = || crate::Error::new(format!("{amount} is not a price")).help("give an amount of zero or more");
        if (0.0..1e15).contains(&amount) {
            Ok(Self(amount).into())
        } else {
            Err(serde::de::Error::custom(error().to_line()))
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
