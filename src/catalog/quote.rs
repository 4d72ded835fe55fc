//! The terms of a vendor's quote, beyond the node's price.

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Result, optional};
use crate::units::{Money, Share, Watts, Years};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Quote {
    /// Shown in the report.
    pub reference: Option<String>,
    /// After this date, the quote draws a warning.
    #[serde(deserialize_with = "super::date")]
    #[schemars(with = "Option<String>")]
    pub expires: Option<Date>,
    /// On the nodes and their network.
    pub tax: Option<Share>,
    /// Takes the place of `finance.network`.
    pub switch: Option<Switch>,
    /// No maintenance is paid while it lasts.
    pub warranty: Years,
    /// For one node and year. Takes the place of `finance.maintenance`.
    #[serde(deserialize_with = "Money::price")]
    pub maintenance: Option<Money>,
    /// How long it serves before it is bought again. By default, to the end of `finance.years`.
    pub life: Option<Years>,
    /// For one node and month.
    #[serde(deserialize_with = "Money::price")]
    pub lease: Option<Money>,
}

/// One is bought for every `nodes` nodes, or part of that.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Switch {
    /// How many nodes one serves.
    pub nodes: u32,
    /// Of one.
    #[serde(deserialize_with = "Money::price")]
    pub price: Money,
    /// Of one.
    #[serde(default, skip_serializing)]
    pub power: Watts,
    /// Of one.
    #[serde(default)]
    pub rack_units: u32,
}

impl Quote {
    pub(super) fn checked(self) -> Result<Self> {
        optional("life", self.life.map(Years::get), 1.0..=30.0)?;
        optional("nodes", self.switch.map(|switch| switch.nodes), 1..=100_000)
            .map_err(|error| error.under("switch"))?;
        optional(
            "rack_units",
            self.switch.map(|switch| switch.rack_units),
            0..=100,
        )
        .map_err(|error| error.under("switch"))?;
        Ok(self)
    }
}
