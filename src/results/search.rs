//! How `size` searched.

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
    /// The best first.
    pub families: Vec<FamilyBest>,
    pub frontier: Vec<String>,
    pub most_demand: Option<MostDemand>,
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
