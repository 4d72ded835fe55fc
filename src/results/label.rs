//! What people call a design, such as "3 × 8 H100, bought". Programs use its `name`.

use indexmap::IndexMap;

use super::design::{DesignResult, PoolResult};
use crate::study::Supply;
use crate::units::grouped;

impl DesignResult {
    /// Its hardware, and whatever else tells it from the `others`.
    pub fn label(&self, others: &[Self]) -> String {
        let hardware = self.hardware();
        let pools = hardware
            .iter()
            .map(|(pool, count)| pool.label(*count, others));
        let mut label = pools.collect::<Vec<_>>().join(" + ");
        if label.is_empty() {
            label = "no nodes".to_owned();
        }
        let settings = self.settings_that_differ(others);
        if !settings.is_empty() {
            label += &format!(" ({})", settings.join(", "));
        }
        label
    }

    /// A pool of each kind, and the nodes of that kind: partitions are counted together.
    fn hardware(&self) -> Vec<(&PoolResult, u32)> {
        let mut kinds: IndexMap<_, (&PoolResult, u32)> = IndexMap::new();
        for pool in self.pools.iter().filter(|pool| pool.count > 0) {
            let kind = (&pool.node, pool.supply, pool.elastic);
            let (_, count) = kinds.entry(kind).or_insert((pool, 0));
            *count = count.saturating_add(pool.count);
        }
        kinds.into_values().collect()
    }

    /// Among designs with the same hardware.
    fn settings_that_differ(&self, others: &[Self]) -> Vec<String> {
        fn order<'a>((pool, count): &(&'a PoolResult, u32)) -> (&'a str, u32, Supply, bool) {
            (&pool.node, *count, pool.supply, pool.elastic)
        }
        if self.baseline {
            return vec!["today".to_owned()];
        }
        let own = self.hardware();
        // The GPUs rule out most designs of a large sweep without their pools being gathered.
        let is_alike = |other: &&Self| {
            other.gpus == self.gpus && other.hardware().iter().map(order).eq(own.iter().map(order))
        };
        let candidates = others.iter().filter(|other| !other.baseline);
        let (kin, strangers): (Vec<&Self>, Vec<&Self>) = candidates
            .filter(is_alike)
            .partition(|other| other.family == self.family);
        let mut settings = Vec::from_iter((!strangers.is_empty()).then(|| self.family.clone()));
        for (key, value) in &self.parameters {
            if kin
                .iter()
                .any(|other| other.parameters.get(key) != Some(value))
            {
                let value = value
                    .as_str()
                    .map_or_else(|| value.to_string(), str::to_owned);
                let key = ["pools.", "deploy.", "scheduler."]
                    .iter()
                    .fold(key.as_str(), |key, table| key.trim_start_matches(table));
                settings.push(format!("{key} = {value}"));
            }
        }
        settings
    }
}

impl PoolResult {
    fn label(&self, count: u32, designs: &[DesignResult]) -> String {
        let has_same_gpus =
            |other: &Self| other.gpu == self.gpu && other.gpus_per_node == self.gpus_per_node;
        let has_twin = designs
            .iter()
            .flat_map(|design| &design.pools)
            .any(|other| {
                other.node != self.node && other.supply == self.supply && has_same_gpus(other)
            });
        let node = match &self.gpu {
            None => self.node.clone(),
            Some(gpu) if has_twin => {
                format!("{} {} ({})", self.gpus_per_node, gpu_label(gpu), self.node)
            }
            Some(gpu) => format!("{} {}", self.gpus_per_node, gpu_label(gpu)),
        };
        let supply = match self.supply {
            Supply::Buy => "bought",
            Supply::Lease => "leased",
            Supply::Existing => "owned",
            Supply::OnDemand => "on demand",
            Supply::Spot => "spot",
            Supply::Reserved1y => "reserved 1 year",
            Supply::Reserved3y => "reserved 3 years",
        };
        let at_most = if self.elastic { "up to " } else { "" };
        format!("{at_most}{} × {node}, {supply}", grouped(count.into()))
    }
}

/// As vendors write it. SXM is the usual part, and goes without saying.
pub(crate) fn gpu_label(name: &str) -> String {
    let words = name.split('-').filter(|word| *word != "sxm");
    let spelt = words.map(|word| match word {
        "pcie" => "PCIe".to_owned(),
        word => word.to_uppercase(),
    });
    spelt.collect::<Vec<_>>().join(" ")
}
