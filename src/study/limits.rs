//! `[limits]`: what a design must stay within to be recommended.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::check::Under;
use crate::catalog::Catalog;
use crate::diagnostic::{Result, within};
use crate::units::{Money, Watts};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Limits {
    /// The most that may be paid upfront.
    #[serde(deserialize_with = "Money::price")]
    pub budget: Option<Money>,
    /// The most that may be paid in all.
    #[serde(deserialize_with = "Money::price")]
    pub total_budget: Option<Money>,
    /// The peak draw of the hardware on site, without cooling.
    pub power: Option<Watts>,
    /// The most height on site.
    pub rack_units: Option<u64>,
    /// The most nodes, by node type.
    pub nodes: IndexMap<String, u64>,
    /// The SLAs must hold with this many nodes of any one pool down.
    pub spare_nodes: u32,
}

impl Limits {
    /// Whether anything bounds a design's size.
    pub fn are_set(&self) -> bool {
        self.budget.or(self.total_budget).is_some()
            || self.power.is_some()
            || self.rack_units.is_some()
            || !self.nodes.is_empty()
    }

    pub(super) fn check(&self, catalog: &Catalog) -> Result<()> {
        within("spare_nodes", self.spare_nodes, 0..=1000)?;
        self.nodes
            .keys()
            .try_for_each(|node| catalog.node(node).map(drop).under(&["nodes", node]))
    }
}
