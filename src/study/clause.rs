//! The parts of an objective, from which it is put into words.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::units::Time;

/// A time that an objective can limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Measure {
    Ttft,
    Tpot,
    Latency,
    Wait,
    /// From the arrival of a job, or of a batch request, to its end.
    Done,
}

impl Measure {
    pub const ALL: [Self; 5] = [
        Self::Ttft,
        Self::Tpot,
        Self::Latency,
        Self::Wait,
        Self::Done,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ttft => "ttft",
            Self::Tpot => "tpot",
            Self::Latency => "latency",
            Self::Wait => "wait",
            Self::Done => "done",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Clause {
    Within {
        measure: Measure,
        limit_s: f64,
    },
    /// A filter, a window or a limit that is not a time. It reads the same to everyone.
    Other(String),
}

impl Clause {
    pub fn within(measure: Measure, limit: Option<Time>) -> Option<Self> {
        limit.map(|limit| Self::Within {
            measure,
            limit_s: limit.secs(),
        })
    }

    /// Such as "ttft ≤ 2s, every day".
    pub fn sentence(clauses: &[Self]) -> String {
        let phrases: Vec<String> = clauses.iter().map(Self::to_string).collect();
        phrases.join(", ")
    }
}

impl fmt::Display for Clause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Within { measure, limit_s } => {
                write!(f, "{} ≤ {}", measure.name(), Time::from_secs_f64(*limit_s))
            }
            Self::Other(phrase) => f.write_str(phrase),
        }
    }
}
