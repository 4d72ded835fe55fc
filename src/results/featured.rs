//! The series behind the charts of one design.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Times;
use crate::ledger::{ChargeRate, Terms};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Featured {
    pub design: String,
    /// Its table from the study, with every sweep chosen.
    pub resolved: String,
    pub step_s: f64,
    /// Means over each step.
    pub allocated_gpus: IndexMap<String, Vec<f64>>,
    pub waiting_gpus: Vec<f64>,
    pub provisioned_gpus: Vec<f64>,
    /// For each workload and each hour from Monday midnight: requests or GPU-hours that arrive, if
    /// the log covers it.
    pub week: IndexMap<String, Vec<Option<f64>>>,
    /// Whether weekdays come from real dates.
    pub is_dated: bool,
    /// By workload.
    #[serde(default)]
    pub logged: IndexMap<String, Logged>,
    pub curves: Vec<Curve>,
    pub shared_gpus: Vec<SharedGpus>,
    pub terms: Terms,
    #[serde(default)]
    pub charge_rates: Vec<ChargeRate>,
    /// What is already there cannot do the work until the ordered nodes are delivered.
    #[serde(default)]
    pub has_gap_before_delivery: bool,
}

/// What a log recorded after the warm-up, as far as it tells.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Logged {
    pub ttft_ms: Option<Times>,
    pub latency_ms: Option<Times>,
    pub wait_s: Option<Times>,
    /// The one that most of the jobs' hours ran on.
    pub gpu: Option<String>,
}

/// GPUs that hold the same replicas, of those that are always there.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SharedGpus {
    pub pool: String,
    pub gpus: u32,
    pub replicas: Vec<String>,
}

/// One measure's distribution, with the objectives on it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Curve {
    pub workload: String,
    pub measure: String,
    /// Each is a share, and the seconds that this share does not exceed.
    pub points: Vec<[f64; 2]>,
    pub limits: Vec<[f64; 2]>,
}
