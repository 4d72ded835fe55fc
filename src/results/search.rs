//! How `size` searched.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::units::Money;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Search {
    /// How many designs the study allows.
    pub space: f64,
    pub axes: Vec<String>,
    pub simulated: usize,
    /// Every combination of settings was searched to the end.
    pub is_complete: bool,
    /// Every design that could have been cheaper was simulated. Otherwise the answer is the
    /// cheapest found.
    pub is_proven: bool,
    /// Why not, if it is not.
    #[serde(default)]
    pub proof: Proof,
    /// The pools of the recommended design, where its jobs choose among several. Ties go to the
    /// first, and no other order is searched.
    #[serde(default)]
    pub pool_order: Vec<String>,
    /// The best first.
    pub families: Vec<FamilyBest>,
    pub frontier: Vec<String>,
    pub most_demand: Option<MostDemand>,
    /// Where no design keeps the SLAs.
    #[serde(default)]
    pub enlarged: Option<Enlarged>,
    /// What a time limit or Ctrl-C cut short.
    #[serde(default)]
    pub unfinished: Option<Unfinished>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Unfinished {
    Search,
    Case,
}

/// How much of what could have been better was simulated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Proof {
    #[default]
    Untried,
    /// Every choice of nodes and settings, but with only one placement of the services that are
    /// left open.
    ApartFromPlacements,
    Whole,
}

/// The nearest design, with more than the study allows, so that it keeps the SLAs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Enlarged {
    /// Keys of the design, with their new values.
    pub raised: IndexMap<String, u32>,
    pub total: Money,
    pub is_within_limits: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FamilyBest {
    pub family: String,
    pub design: String,
}

/// The largest factor at which the SLAs were seen to hold.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Edge {
    pub factor: f64,
    /// Nothing larger was tried.
    pub is_lower_bound: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MostDemand {
    /// Times the study's demand, growth and headroom included.
    pub edge: Edge,
    pub design: String,
    pub gpus: u64,
    pub upfront: Money,
    pub total: Money,
}
