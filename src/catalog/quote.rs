//! The terms of a vendor's quote, beyond the node's price.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::check::optional;
use crate::diagnostic::Result;
use crate::units::{Money, Share, Time, Watts};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Quote {
    pub reference: Option<String>,
    #[serde(deserialize_with = "super::date")]
    pub expires: Option<Date>,
    /// On the nodes and their network.
    pub tax: Option<Share>,
    /// Takes the place of `finance.network`.
    pub switch: Option<Switch>,
    /// No maintenance is paid while it lasts.
    pub warranty: Time,
    /// For one node and year. Takes the place of `finance.maintenance`.
    #[serde(deserialize_with = "Money::price")]
    pub maintenance: Option<Money>,
    /// Years of service, where they are not `finance.years`.
    pub life: Option<u32>,
    /// For one node and month.
    #[serde(deserialize_with = "Money::price")]
    pub lease: Option<Money>,
}

/// One is bought for every `nodes` nodes, or part of that.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Switch {
    pub nodes: u32,
    #[serde(deserialize_with = "Money::price")]
    pub price: Money,
    #[serde(default, skip_serializing)]
    pub power: Watts,
    #[serde(default)]
    pub rack_units: u32,
}

impl Quote {
    pub(super) fn checked(self) -> Result<Self> {
        optional(self.life, "life", 1..=30)?;
        optional(self.switch.map(|it| it.nodes), "nodes", 1..=100_000).map_err(|error| error.under("switch"))?;
        optional(self.switch.map(|it| it.rack_units), "rack_units", 0..=100).map_err(|error| error.under("switch"))?;
        Ok(self)
    }
}
