//! The case that `size` makes for its answer.

use serde::{Deserialize, Serialize};

use super::money::{Api, ApiTotal, Commitment, PriceRange, Renting, Return, Schedule};
use super::sensitivity::Sensitivity;
use super::{Backtest, DeploymentResult, Edge, Range, SpeedRange, Uncertainty};
use crate::study::GrowthFrom;
use crate::units::Money;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Case {
    /// One node fewer and one more in each pool.
    pub neighbours: Vec<Neighbour>,
    pub life: Life,
    pub forecasts: Vec<Forecast>,
    #[serde(default)]
    pub other_growth: Option<OtherGrowth>,
    pub weeks: Vec<Week>,
    /// From the low forecast to the high one.
    #[serde(default)]
    pub forecast_range: Option<Range>,
    #[serde(default)]
    pub speed_range: Option<SpeedRange>,
    /// Of these two and the workload's. Null if none has any width.
    #[serde(default)]
    pub widest_range: Option<Uncertainty>,
    #[serde(default)]
    pub backtest: Option<Backtest>,
    pub schedule: Option<Schedule>,
    pub against_today: Option<Return>,
    pub renting: Vec<Renting>,
    #[serde(default)]
    pub list_prices: Vec<PriceRange>,
    /// Ways of renting that have a price but could not be simulated, and why.
    pub not_rented: Vec<String>,
    /// For a winner that rents on demand.
    pub commitment: Option<Commitment>,
    pub apis: Vec<Api>,
    #[serde(default)]
    pub api_total: Option<ApiTotal>,
    pub dedicated: Option<Dedicated>,
    #[serde(default)]
    pub separation: Vec<Separation>,

    pub sensitivity: Vec<Sensitivity>,
}

/// The baseline's hardware, with a change to how it is run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Policy {
    pub changes: Vec<PolicyChange>,
    /// At the recorded load, over all jobs that completed.
    pub mean_wait_s: f64,
    /// The longest of any stream.
    pub p95_wait_s: f64,
    /// Under all that the study asks of a design.
    pub meets_sla: bool,
    /// It shortens the mean wait by a twentieth or more, and leaves no more jobs undone.
    pub helps: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PolicyChange {
    MergePartitions,
    BorrowQuota,
    Backfill,
    CapAtOneDay,
    SmallJobsOnMig,
}

/// The winner, with one service's prefill and decode apart if they are together, or the reverse.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Separation {
    pub service: String,
    /// In the winner.
    pub is_separate: bool,
    /// Null where four times the winner would not do.
    pub otherwise: Option<Footprint>,
    /// The service's, in that other design.
    pub deployments: Vec<DeploymentResult>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Neighbour {
    pub pool: String,
    pub count: u32,
    pub is_larger: bool,
    pub total: Money,
    pub meets_sla: bool,
    pub obstacle: Option<String>,
    pub tightest: Option<super::Verdict>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Life {
    /// Times the load that the study asks for.
    pub spare: Option<Edge>,
    /// The same as times the recorded load, for the workload that grows most.
    pub breaks_at_load: Option<f64>,
    /// The first month, from 1, that ends with an SLA missed. Null if there is none up to
    /// `months_checked`.
    pub runs_out_in_month: Option<u32>,
    pub months_checked: u32,
}

/// When a design first misses an SLA, under the expected load and without headroom.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Runway {
    /// The first month, from 1, that ends with an SLA missed, or 0 if one is missed already. Null if
    /// there is none up to `months_checked`.
    pub runs_out_in_month: Option<u32>,
    pub months_checked: u32,
    /// The first day of that month.
    pub needed_on: Option<String>,
    /// That day, less `finance.lead_time`.
    pub order_by: Option<String>,
    /// `order_by` is before `finance.start`.
    pub is_late_to_order: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Forecast {
    pub name: String,
    /// Of the workload that grows most.
    pub growth: f64,
    pub load: String,
    /// The winner, resized for this forecast.
    pub right_size: Option<Footprint>,
    pub finalists: Vec<FinalistOutcome>,
}

/// The winner, resized for growth from the source that the study does not assume.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OtherGrowth {
    pub from: GrowthFrom,
    /// Null where four times the winner would not do.
    pub needs: Option<Footprint>,
}

/// How large a design is, and what it costs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Footprint {
    pub gpus: u64,
    /// Pools and their counts.
    pub nodes: Vec<(String, u32)>,
    pub total: Money,
}

/// How a finalist fares under a forecast.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FinalistOutcome {
    pub design: String,
    pub meets_sla: bool,
    pub total: Money,
    /// If it holds: what it costs beyond the best choice for that forecast.
    pub overspend: Option<Money>,
    /// If it does not.
    pub runs_out_in_month: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Week {
    /// From 1.
    pub week: u32,
    /// Null where four times the winner would not do.
    pub needs: Option<Footprint>,
}

/// Whole GPUs for every workload's own peak, with nothing shared and no job ever waiting.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Dedicated {
    pub node: String,
    pub nodes: u32,
    pub gpus: u64,
    pub total: Money,
}
