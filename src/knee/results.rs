//! What `knee` saves. A report can be written from it alone.

use serde::{Deserialize, Serialize};

use crate::perf::{Precision, Provenance};
use crate::study::Supply;
use crate::units::{Money, Share};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct KneeResults {
    pub version: u32,
    pub model: String,
    pub precision: Option<Precision>,
    pub kv_precision: Option<Precision>,
    pub engine: Option<String>,
    /// Absent for a model that does not count tokens.
    pub lengths: Option<LengthSummary>,
    pub sla: KneeSla,
    pub supply: Supply,
    pub max_sequences: u32,
    pub max_batch_tokens: u32,
    pub seed: u64,
    /// The name of the cheapest option that keeps the SLA.
    pub cheapest: Option<String>,
    /// Cheapest first, then those without a price, those that miss the SLA, and those that do not
    /// fit.
    pub options: Vec<KneeOption>,
    /// Where the SLA limits the first token and the others, but not the latency.
    #[serde(default)]
    pub separated: Option<Separated>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LengthSummary {
    pub description: String,
    pub mean_input_tokens: f64,
    pub mean_output_tokens: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct KneeSla {
    pub description: String,
    pub ttft_ms: Option<f64>,
    pub tpot_ms: Option<f64>,
    pub latency_ms: Option<f64>,
    pub share: Share,
}

/// One replica's hardware.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct KneeOption {
    pub name: String,
    pub gpu: Option<String>,
    pub gpus: u32,
    pub slice: Option<String>,
    pub price: Option<ReplicaPrice>,
    pub fits: bool,
    /// Why it does not fit, or why its figures are doubtful.
    pub caveat: Option<String>,
    pub provenance: Option<Provenance>,
    /// Requests a second when work is always waiting.
    pub capacity: Option<f64>,
    /// Absent where no rate keeps the SLA.
    pub knee: Option<Knee>,
    /// By rising rate.
    pub curve: Vec<CurvePoint>,
}

/// On the node type where a replica is cheapest, with that node full of such replicas.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ReplicaPrice {
    pub node: String,
    pub replicas_per_node: u32,
    #[serde(default = "one")]
    pub nodes_per_replica: u32,
    pub per_replica_hour: Money,
    pub priced_on: Option<String>,
}

fn one() -> u32 {
    1
}

/// The cheapest replicas for prompts alone, and for the other tokens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Separated {
    pub prefill: RoleKnee,
    pub decode: RoleKnee,
    /// It costs less than the cheapest option, which does both.
    pub pays: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RoleKnee {
    /// The name of an option.
    pub option: String,
    pub rate: f64,
    pub cost_per_thousand_requests: Money,
}

/// The highest rate within the SLA, and what work costs at that rate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Knee {
    /// Requests a second.
    pub rate: f64,
    pub limited_by: Limit,
    pub cost_per_thousand_requests: Option<Money>,
    /// Of input and output together.
    pub cost_per_million_tokens: Option<Money>,
    pub cost_per_million_output_tokens: Option<Money>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "snake_case")]
#[display(rename_all = "lowercase")]
pub(crate) enum Limit {
    Ttft,
    Tpot,
    Latency,
    /// The SLA still held when the replica was nearly saturated.
    Capacity,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CurvePoint {
    pub rate: f64,
    /// The share of requests that kept every limit.
    pub attained: f64,
    pub ttft_ms: Option<Percentiles>,
    pub tpot_ms: Option<Percentiles>,
    pub latency_ms: Option<Percentiles>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Percentiles {
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    /// At the SLA's share.
    pub at_share: f64,
}
