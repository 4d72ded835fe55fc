//! How a cloud's price for one node type varies over its regions.

use serde::Deserialize;

use super::node::Hourly;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Regions {
    pub count: u32,
    pub lowest: Hourly,
    pub highest: Hourly,
}
