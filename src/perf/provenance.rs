//! Where a speed comes from.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Error, Result};
use crate::units::{grouped, rounded};

/// From the most trusted to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Source {
    /// A timing that the user wrote.
    Measured,
    /// Fitted to benchmarks of this model on this hardware.
    Calibrated,
    /// Fitted to published benchmarks of this model, hardware and engine.
    Published,
    /// Measured or calibrated on other hardware, and scaled.
    CarriedOver,
    Datasheet,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Measured => "measured",
            Self::Calibrated => "calibrated",
            Self::Published => "published",
            Self::CarriedOver => "carried over",
            Self::Datasheet => "datasheet",
        })
    }
}

/// Absolute error as a share of the measured value: of time per token for an LLM, otherwise of latency.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ExpectedError {
    /// Of the absolute errors, as a share.
    pub median: f64,
    /// Of the absolute errors, as a share.
    pub p90: f64,
}

impl ExpectedError {
    /// Sums up pairs of a predicted and a measured value.
    pub fn from_pairs(pairs: impl IntoIterator<Item = (f64, f64)>) -> Option<Self> {
        let mut errors: Vec<f64> = pairs
            .into_iter()
            .map(|(guess, truth)| (guess / truth - 1.0).abs())
            .collect();
        errors.sort_by(f64::total_cmp);
        let last = errors.len().checked_sub(1)?;
        let median = f64::midpoint(errors[last / 2], errors[errors.len() / 2]);
        Some(Self {
            median,
            p90: errors[errors.len() * 9 / 10],
        })
    }

    pub(super) fn worse(self, other: Self) -> Self {
        Self {
            median: self.median.max(other.median),
            p90: self.p90.max(other.p90),
        }
    }

    pub fn to_a_thousandth(self) -> Self {
        let round = |share: f64| (share * 1e3).round() / 1e3;
        Self {
            median: round(self.median),
            p90: round(self.p90),
        }
    }

    pub(super) fn checked(self) -> Result<Self> {
        if 0.0 <= self.median && self.median <= self.p90 && self.p90.is_finite() {
            return Ok(self);
        }
        Err(
            Error::new("an error is a share of zero or more, and its median is not above its p90")
                .help("write it as `{ median = 0.03, p90 = 0.1 }`"),
        )
    }
}

impl fmt::Display for ExpectedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}% median, {}% p90",
            rounded(self.median * 100.0, 1),
            rounded(self.p90 * 100.0, 1)
        )
    }
}

/// The largest work in the measurements behind an LLM's speed. Beyond it the speed is extrapolated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TestedRange {
    /// The longest prompt.
    pub input_tokens: u32,
    /// The longest answer.
    pub output_tokens: u32,
    /// Served at once by one replica.
    pub sequences: u32,
}

impl TestedRange {
    /// Going a little further is not worth a warning.
    const SLACK: f64 = 1.25;

    pub fn union(self, other: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.max(other.input_tokens),
            output_tokens: self.output_tokens.max(other.output_tokens),
            sequences: self.sequences.max(other.sequences),
        }
    }

    /// Says how `work` goes beyond this range, if it does.
    pub fn exceeded_by(self, work: Self) -> Option<String> {
        let sizes = [
            (work.input_tokens, self.input_tokens, "input tokens"),
            (work.output_tokens, self.output_tokens, "output tokens"),
            (work.sequences, self.sequences, "sequences at once"),
        ];
        let beyond = sizes
            .into_iter()
            .filter(|(size, tested, _)| f64::from(*size) > f64::from(*tested) * Self::SLACK);
        let phrases: Vec<String> = beyond
            .map(|(size, tested, what)| {
                format!(
                    "{} {what} (tested to {})",
                    grouped(size.into()),
                    grouped(tested.into())
                )
            })
            .collect();
        (!phrases.is_empty()).then(|| phrases.join(" and "))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Provenance {
    pub source: Source,
    /// Absent where nothing like this case was checked against measurements.
    pub expected_error: Option<ExpectedError>,
    /// What it was scaled from, or why the error is unknown.
    pub note: Option<String>,
    /// Absent where it is not known what was measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<TestedRange>,
}

impl Provenance {
    pub(super) fn add_note(&mut self, more: String) {
        self.note = Some(match self.note.take() {
            Some(note) => format!("{note}; {more}"),
            None => more,
        });
    }

    pub fn new(
        source: Source,
        expected_error: Option<ExpectedError>,
        note: Option<String>,
    ) -> Self {
        Self {
            source,
            expected_error,
            note,
            range: None,
        }
    }
}

impl fmt::Display for Provenance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.source)?;
        if let Some(note) = &self.note {
            write!(f, " ({note})")?;
        }
        self.expected_error
            .map_or(Ok(()), |error| write!(f, ", error {error}"))
    }
}
