//! Where a speed comes from.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::diagnostic::{Error, Result};
use crate::units::rounded;

/// From the most trusted to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Source {
    /// A timing that the user wrote.
    Measured,
    /// Fitted to benchmarks of this model on this hardware.
    Calibrated,
    /// Measured or calibrated on other hardware, and scaled.
    CarriedOver,
    Datasheet,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Measured => "measured",
            Self::Calibrated => "calibrated",
            Self::CarriedOver => "carried over",
            Self::Datasheet => "datasheet",
        })
    }
}

/// Absolute error as a share of the measured value: of time per token for an LLM, otherwise of latency.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ExpectedError {
    pub median: f64,
    pub p90: f64,
}

impl ExpectedError {
    /// Sums up pairs of a predicted and a measured value.
    pub fn of(pairs: impl IntoIterator<Item = (f64, f64)>) -> Option<Self> {
        let mut errors: Vec<f64> = pairs.into_iter().map(|(guess, truth)| (guess / truth - 1.0).abs()).collect();
        errors.sort_by(f64::total_cmp);
        let last = errors.len().checked_sub(1)?;
        let median = f64::midpoint(errors[last / 2], errors[errors.len() / 2]);
        Some(Self { median, p90: errors[errors.len() * 9 / 10] })
    }

    pub(super) fn checked(self) -> Result<Self> {
        if 0.0 <= self.median && self.median <= self.p90 && self.p90.is_finite() {
            return Ok(self);
        }
        Err(Error::new("an error is a share of zero or more, and its median is not above its p90")
            .help("write it as `{ median = 0.03, p90 = 0.1 }`"))
    }
}

impl fmt::Display for ExpectedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}% median, {}% p90", rounded(self.median * 100.0, 1), rounded(self.p90 * 100.0, 1))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Provenance {
    pub source: Source,
    /// Absent where nothing like this case was checked against measurements.
    pub expected_error: Option<ExpectedError>,
    /// What it was scaled from, or why the error is unknown.
    pub note: Option<String>,
}

impl fmt::Display for Provenance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.source)?;
        if let Some(note) = &self.note {
            write!(f, " ({note})")?;
        }
        self.expected_error.map_or(Ok(()), |error| write!(f, ", error {error}"))
    }
}
