//! The case that `size` makes for its answer.

use serde::{Deserialize, Serialize};

use super::{Backtest, Edge, Range, SpeedRange, Uncertainty};
use crate::study::{GrowthFrom, Supply};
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
    /// Ways of renting that have a price but could not be simulated, and why.
    pub not_rented: Vec<String>,
    /// For a winner that rents on demand.
    pub commitment: Option<Commitment>,
    pub apis: Vec<Api>,
    pub dedicated: Option<Dedicated>,
    pub sensitivity: Vec<Sensitivity>,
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Schedule {
    pub purchases: Vec<Order>,
    /// Net present costs.
    pub staged: Money,
    pub all_now: Money,
    /// Null where there is no way to get through the first year.
    pub wait_a_year: Option<Money>,
    pub first_year_without_buying: String,
    /// What is already there cannot keep the SLAs until the first delivery.
    pub has_gap_before_delivery: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Order {
    /// It is needed from the start of this year, from 1.
    pub year: u32,
    /// Months from now; zero or less means at once.
    pub order_in_months: f64,
    pub pool: String,
    pub nodes: u32,
    pub nodes_after: u32,
    pub price: Money,
}

/// The winner's cash flow against another way of doing the work.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Return {
    pub against: String,
    pub other_meets_sla: bool,
    /// In net present cost; negative where the winner costs more.
    pub saving: Money,
    pub payback_months: Option<f64>,
    pub rate_of_return: Option<f64>,
}

/// A way of paying for rented nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
pub(crate) enum Rental {
    /// On demand, with part of the spend promised.
    #[serde(rename = "savings plan")]
    #[display("savings plan")]
    SavingsPlan,
    #[serde(untagged)]
    #[display("{}", _0.name())]
    Plain(Supply),
}

impl Rental {
    /// Whether the bill rises and falls with the work.
    pub fn follows_load(self) -> bool {
        !matches!(self, Self::Plain(supply) if supply.is_reserved())
    }

    /// For how long it commits its buyer.
    pub fn term_years(self) -> u32 {
        match self {
            Self::Plain(Supply::Reserved3y) => 3,
            Self::Plain(Supply::Reserved1y) | Self::SavingsPlan => 1,
            Self::Plain(_) => 0,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Renting {
    pub supply: Rental,
    pub node: String,
    pub hourly: Money,
    pub priced_on: Option<String>,
    /// How it was sized.
    pub sizing: String,
    pub meets_sla: bool,
    pub total: Money,
    /// Paid at the start, and in each year.
    pub cash_flow: Vec<Money>,
    pub versus: Return,
    /// Renting the winner's GPUs at this rate for more than this share of the hours costs more than
    /// owning them.
    pub break_even_utilization: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Commitment {
    pub discount: f64,
    /// The savings plan that costs least in the first year.
    pub hourly: Money,
    pub saves_per_year: Money,
}

/// A hosted API's bill. Its latency is not simulated.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Api {
    pub service: String,
    pub per_year: Money,
    pub total: Money,
    /// The service's share of the winner, idle hardware included.
    pub own_per_year: Money,
}

/// Whole GPUs for every workload's own peak, with nothing shared and no job ever waiting.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Dedicated {
    pub node: String,
    pub nodes: u32,
    pub gpus: u64,
    pub total: Money,
}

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
    pub then: String,
}
