//! When to buy, and the other ways to pay for the work.

use serde::{Deserialize, Serialize};

use crate::ledger::{Comparison, Ledger};
use crate::study::{Finance, Supply};
use crate::units::Money;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Schedule {
    pub purchases: Vec<Order>,
    /// Of those purchases, where they do not last to the end.
    #[serde(default)]
    pub replacements: Vec<Order>,
    /// Of buying in stages.
    #[serde(default)]
    pub ledger: Ledger,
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
    /// Already taken off `saving`: what it costs to do as the other does until the winner's nodes
    /// are delivered.
    #[serde(default)]
    pub until_delivery: Money,
    /// Zero where the winner never has paid more.
    pub payback_months: Option<f64>,
    pub rate_of_return: Option<f64>,
}

impl Return {
    /// `other` is the whole ledger of what the comparison is with.
    pub fn new(
        against: &str,
        other_meets_sla: bool,
        other: &Ledger,
        comparison: &Comparison,
        finance: &Finance,
    ) -> Self {
        let rate = finance.discount_rate;
        Self {
            against: against.to_owned(),
            other_meets_sla,
            saving: comparison.saving(rate),
            until_delivery: other.present_value(rate) - comparison.other.present_value(rate),
            payback_months: comparison.payback_months(finance.years),
            rate_of_return: comparison.rate_of_return(),
        }
    }

    /// Counted from 1. None where there is no outlay to win back, or it is not won back.
    pub fn payback_month(&self) -> Option<u32> {
        let months = self.payback_months.filter(|months| *months > 0.0)?;
        Some((months - 1e-9).ceil() as u32)
    }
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
    /// Its count changes as terms renew, which that of a design cannot.
    #[serde(default)]
    pub is_resized: bool,
    /// The study's own design, where it has this rental as one.
    #[serde(default)]
    pub design: Option<String>,
    pub meets_sla: bool,
    pub total: Money,
    /// Paid at the start, and in each year.
    pub cash_flow: Vec<Money>,
    pub versus: Return,
    /// Renting the winner's GPUs at this rate for more than this share of the hours costs more than
    /// owning them.
    pub break_even_utilization: Option<f64>,
    /// The `hourly` at which it would cost what the winner does.
    #[serde(default)]
    pub wins_below_hourly: Option<Money>,
    #[serde(default)]
    pub ledger: Ledger,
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
    /// The share of prompt tokens billed as cached, where they have a price of their own.
    #[serde(default)]
    pub cached_share: Option<f64>,
    #[serde(default)]
    pub batch_share: Option<f64>,
}

/// All the services that have an `api_price`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ApiTotal {
    pub per_year: Money,
    pub total: Money,
    /// Their share of the winner's total, idle hardware included.
    pub own_total: Money,
    /// The study has no other workload, so the API would replace the whole design.
    pub covers_all_work: bool,
    pub ledger: Ledger,
}

/// The list prices of one way of renting the winner's GPU, over clouds and their regions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PriceRange {
    pub supply: Supply,
    pub gpu: String,
    /// How many prices there are.
    pub offers: u32,
    pub lowest: ListPrice,
    pub highest: ListPrice,
    /// For a GPU-hour. Null where renting would cost more at any price.
    pub wins_below: Option<Money>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ListPrice {
    pub node: String,
    /// After `finance.cloud_discount`.
    pub per_gpu_hour: Money,
    /// Of the rental that was simulated, at this price.
    pub total: Money,
}
