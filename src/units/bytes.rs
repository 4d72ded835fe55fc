//! Sizes of memory, and rates of transfer.

use std::fmt;
use std::str::FromStr;

use derive_more::{Add, AddAssign, Sub, SubAssign};

use super::quantity::{parse, rounded};
use crate::diagnostic::{Error, Result};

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
    Add,
    AddAssign,
    Sub,
    SubAssign,
)]
pub(crate) struct Bytes(pub u64);

const GIB: f64 = (1u64 << 30) as f64;

impl Bytes {
    pub const ZERO: Self = Self(0);
    /// Stands for "no limit": more than any input can ask for.
    pub const UNLIMITED: Self = Self(u64::MAX);

    pub fn from_gib(gib: f64) -> Self {
        Self((gib * GIB).round() as u64)
    }

    pub fn gib(self) -> f64 {
        self.0 as f64 / GIB
    }

    /// Rounds down, so that parts never add up to more than the whole.
    pub fn scaled(self, factor: f64) -> Self {
        if factor == 1.0 {
            self
        } else {
            Self((self.0 as f64 * factor) as u64)
        }
    }
}

/// `GB` is decimal and `GiB` binary. A lone letter is binary, as in Slurm.
fn bytes_in(unit: &str) -> Option<f64> {
    if unit == "b" {
        return Some(1.0);
    }
    let power = "kmgtp".find(unit.chars().next()?)? as i32 + 1;
    match &unit[1..] {
        "b" => Some(1000f64.powi(power)),
        "" | "i" | "ib" => Some(1024f64.powi(power)),
        _ => None,
    }
}

impl FromStr for Bytes {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse(text, "a size", "\"512MiB\" or \"80GB\"", bytes_in)
            .map(|bytes| Self(bytes.round() as u64))
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")];
        let (shift, name) = units
            .into_iter()
            .find(|(shift, _)| self.0 >> shift > 0)
            .unwrap_or((0, "B"));
        write!(
            f,
            "{}{name}",
            rounded(self.0 as f64 / (1u64 << shift) as f64, 2)
        )
    }
}

written_with_unit!(Bytes, "a size with a unit, in quotes, such as \"80GiB\"");

/// Bytes a second; always more than zero.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) struct Bandwidth(pub f64);

impl FromStr for Bandwidth {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.contains("b/s") {
            return Err(Error::new(format!("`{text}` looks like bits a second"))
                .help("give bytes a second with a capital B: 400 Gb/s is \"50GB/s\""));
        }
        let rate = parse(text, "a bandwidth", "\"3350GB/s\"", |unit| {
            bytes_in(unit.strip_suffix("/s")?)
        })?;
        if rate < 1.0 {
            return Err(
                Error::new("a bandwidth cannot be zero").help("give the rate, such as \"2GB/s\"")
            );
        }
        Ok(Self(rate))
    }
}

impl fmt::Display for Bandwidth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}GB/s", rounded(self.0 / 1e9, 3))
    }
}

written_with_unit!(
    Bandwidth,
    "a bandwidth with a unit, in quotes, such as \"900GB/s\""
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimal_and_binary_units_differ() {
        let sizes =
            ["2GB", "2GiB", "2G", "2Gi", "0.5 kib"].map(|text| text.parse::<Bytes>().unwrap().0);
        assert_eq!(sizes, [2_000_000_000, 2 << 30, 2 << 30, 2 << 30, 512]);
        assert!(
            ["2", "2é", "-1GB", "9999PB"]
                .iter()
                .all(|text| text.parse::<Bytes>().is_err())
        );
    }

    #[test]
    fn bits_a_second_are_not_taken_for_bytes() {
        assert_eq!("50GB/s".parse::<Bandwidth>().unwrap().0, 5e10);
        assert!("400Gb/s".parse::<Bandwidth>().is_err());
    }
}
