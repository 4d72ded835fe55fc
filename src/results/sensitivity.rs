//! How far each input can move before the recommendation changes.

use serde::{Deserialize, Serialize};

/// How far an input can move before the recommendation changes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub(crate) struct Sensitivity {
    /// `varied` in words.
    pub input: String,
    #[serde(default)]
    pub varied: Option<Varied>,
    pub down: Option<Threshold>,
    pub up: Option<Threshold>,
    /// Where a way of renting that is dearer now would become cheaper than the recommendation.
    #[serde(default)]
    pub renting_wins: Option<Threshold>,
    /// What was searched, where nothing changed.
    pub note: Option<String>,
}

/// An input whose effect on the recommendation is tested.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, derive_more::Display)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Varied {
    #[display("price of {node}")]
    NodePrice { node: String },
    #[display("cloud prices")]
    CloudPrices,
    #[display("electricity")]
    Electricity,
    #[display("growth")]
    Growth,
    #[display("time that the work takes")]
    Speed,
    #[display("assumed reuse of prompts")]
    Reuse,
}

impl Sensitivity {
    pub fn new(
        varied: Varied,
        down: Option<Threshold>,
        up: Option<Threshold>,
        note: Option<String>,
    ) -> Self {
        Self {
            input: varied.to_string(),
            varied: Some(varied),
            down,
            up,
            renting_wins: None,
            note,
        }
    }

    pub fn varies(&self, input: &Varied) -> bool {
        self.varied.as_ref() == Some(input)
    }
}

/// Where the recommendation changes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Threshold {
    /// A share of the input's value or, for growth, the yearly rate itself.
    pub at: f64,
    /// `consequence` in words.
    pub then: String,
    #[serde(default)]
    pub consequence: Option<Consequence>,
}

/// What happens past a threshold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Consequence {
    /// Another of the study's designs is recommended.
    OtherDesign {
        design: String,
    },
    OverLimit,
    SlaMissed,
    FewerNodes,
    /// Which `size` cannot recommend, unless the study makes it a design.
    RentingWins,
}
