//! Reasons to doubt a result, each with something to try.

use serde::{Deserialize, Serialize};

/// Scripts match on these names, so a released one never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum WarningKind {
    // About the input.
    ShortTrace,
    RepeatedTrace,
    TruncatedTrace,
    SkippedRows,
    StrayTime,
    GapInTrace,
    AssumedUnit,
    MixedModels,
    NoGpus,
    UnmetDemand,
    SaturatedLog,
    AssumedStamp,
    UnknownRows,
    UnmatchedTelemetry,
    ThinTelemetry,
    UnusedCache,

    // About a design or its simulation.
    CannotBeBuilt,
    GrowingBacklog,
    UnknownGpu,
    AssumedDemand,
    UnknownJobSpeed,
    GuessedJobSpeed,
    Sampled,
    LongRun,
    Unvalidated,
    UnvalidatedSpeed,
    CloseCall,
    Unplaceable,
    Unfinished,
    Rejected,
    NearSaturation,
    Extrapolation,
    FewSamples,
    NoObjective,
    Stopped,
    IdealScheduler,
    BaselineGap,
    MissingCost,
    StalePrice,
    ExpiredQuote,
    SearchAtItsEdge,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Warning {
    pub kind: WarningKind,
    pub message: String,
    pub remedy: String,
}

impl Warning {
    pub fn new(kind: WarningKind, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            remedy: remedy.into(),
        }
    }

    /// With the name of what it concerns in front.
    pub fn about(&self, name: &str) -> Self {
        Self {
            message: format!("`{name}`: {}", self.message),
            ..self.clone()
        }
    }
}
