//! `[services.NAME.tiers.NAME]`, as typed.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::RequestObjective;
use super::check::{Under, check_each};
use super::reuse_entry::ReuseEntry;
use crate::diagnostic::{Error, Result, optional};
use crate::trace::TraceSpec;

/// It also bounds the number of tiers, which a request carries in one byte.
const LEAST_URGENT: u32 = 100;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Tier")]
pub(super) struct TierEntry {
    /// A log of its requests, or a table that says how to read one or describes the work.
    pub trace: TraceSpec,
    /// Lower goes first, and the service's own traffic is 0. By default 1.
    priority: Option<u32>,
    /// Objectives, which count only this tier's requests.
    #[serde(default)]
    pub sla: Vec<RequestObjective>,
    /// The most of its requests that one replica serves at once. By default any number.
    pub max_sequences: Option<u32>,
    /// What its prompts have in common, where its log does not say.
    pub reuse: Option<ReuseEntry>,
}

impl TierEntry {
    fn priority(&self) -> u32 {
        self.priority.unwrap_or(1)
    }

    fn check(&self) -> Result<()> {
        optional("priority", self.priority, 1..=LEAST_URGENT)?;
        optional("max_sequences", self.max_sequences, 1..=100_000)?;
        check_each("sla", &self.sla, RequestObjective::check)
    }
}

/// Checked, and the most urgent first.
pub(super) fn in_order(tiers: &IndexMap<String, TierEntry>) -> Result<Vec<(&String, &TierEntry)>> {
    for (name, tier) in tiers {
        tier.check().under(&["tiers", name])?;
    }
    let mut ordered = Vec::from_iter(tiers);
    ordered.sort_by_key(|(_, tier)| tier.priority());
    for ((first, earlier), (second, later)) in ordered.iter().zip(ordered.iter().skip(1)) {
        if earlier.priority() == later.priority() {
            let cause = format!("the tiers `{first}` and `{second}` have the same `priority`");
            let error = Error::new(cause).help("give each its own; lower goes first");
            return Err(error).under(&["tiers", second, "priority"]);
        }
    }
    Ok(ordered)
}
