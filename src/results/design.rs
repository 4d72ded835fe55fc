//! One design's entry in the results.

use std::cmp::Ordering;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Check, Delay, DeploymentResult, JobsResult, ServiceResult, Verdict};
use crate::diagnostic::Warning;
use crate::ledger::{Capital, Cost, Showback};
use crate::study::{SharingKind, Supply};
use crate::units::Money;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DesignResult {
    pub name: String,
    pub family: String,
    pub parameters: IndexMap<String, serde_json::Value>,
    pub gpus: u64,
    pub meets_sla: bool,
    pub baseline: bool,
    /// Why it cannot be built. Such a design is not simulated, and is costed as if idle.
    pub obstacle: Option<String>,
    pub over_limits: Vec<String>,
    pub services: IndexMap<String, ServiceResult>,
    pub jobs: IndexMap<String, JobsResult>,
    /// Where the study minimizes wait or latency.
    #[serde(default)]
    pub delay: Option<Delay>,
    pub utilization: Utilization,
    pub cost: Cost,
    pub showback: Showback,
    /// For a GPU-hour that was busy with work that was kept.
    pub cost_per_useful_gpu_hour: Option<Money>,
    pub pools: Vec<PoolResult>,
    /// How often a GPU was given another MIG layout.
    pub layout_changes: u64,
    /// The first is at the recorded load.
    pub checks: Vec<Check>,
    pub warnings: Vec<Warning>,
}

/// Shares of the GPU time that was owned or rented.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Utilization {
    pub allocated: f64,
    pub busy: f64,
    pub peak_allocated: f64,
    /// Part of `busy`.
    pub lost: f64,
    /// These two are not allocated.
    pub stranded: f64,
    pub fragmented: f64,
    pub gpu_hours: f64,
    /// Over the seeds.
    pub allocated_interval: Option<[f64; 2]>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PoolResult {
    pub name: String,
    pub node: String,
    pub count: u32,
    pub gpu: Option<String>,
    pub gpus_per_node: u32,
    pub supply: Supply,
    pub elastic: bool,
    pub sharing: SharingKind,
    pub slots: Option<u32>,
    /// Each fixed layout; an empty one is the whole GPU.
    pub layouts: Vec<Vec<Slice>>,
    pub price: Option<Money>,
    /// After discounts, in the first year.
    pub hourly: Option<Money>,
    pub price_source: Option<String>,
    pub quote: Option<String>,
    pub quote_expires: Option<String>,
    pub peak_kw: f64,
    pub rack_units: Option<u32>,
    pub capital: Capital,
    pub peak_nodes: u32,
    pub billed_node_hours_per_year: f64,
    pub allocated: f64,
    pub busy: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Slice {
    pub profile: String,
    /// In memory slices, out of `of`.
    pub start: u8,
    pub width: u8,
    pub of: u8,
}

impl DesignResult {
    pub fn has_existing_nodes(&self) -> bool {
        let mut pools = self.pools.iter();
        pools.any(|pool| pool.supply == Supply::Existing && pool.count > 0)
    }

    /// In seconds: the mean over all jobs that completed, and the longest p95 of any stream.
    pub fn job_waits(&self) -> Option<(f64, f64)> {
        let streams = || self.jobs.values();
        let p95 = streams()
            .filter_map(|jobs| jobs.wait_s.p95)
            .reduce(f64::max)?;
        let waited: f64 = streams()
            .map(|jobs| jobs.wait_s.mean.unwrap_or(0.0) * jobs.completed as f64)
            .sum();
        Some((
            waited / streams().map(|jobs| jobs.completed as f64).sum::<f64>(),
            p95,
        ))
    }

    pub fn passes(&self) -> bool {
        self.meets_sla && self.over_limits.is_empty()
    }

    pub fn rents_by_use(&self) -> bool {
        self.pools.iter().any(|pool| pool.elastic && pool.count > 0)
    }

    /// One for each pool.
    pub fn node_types(&self) -> Vec<&str> {
        self.pools.iter().map(|pool| pool.node.as_str()).collect()
    }

    /// Every objective under every condition.
    pub fn verdicts(&self) -> impl Iterator<Item = (&Check, &Verdict)> {
        self.checks.iter().flat_map(Check::verdicts)
    }

    /// The objective with the least to spare, and the hardest condition under which it has that.
    pub fn tightest(&self) -> Option<(&Check, &Verdict)> {
        let hardest_first = self.checks.iter().rev().flat_map(Check::verdicts);
        hardest_first.min_by(|(_, a), (_, b)| a.margin().total_cmp(&b.margin()))
    }

    pub fn margin(&self) -> Option<f64> {
        self.tightest().map(|(_, verdict)| verdict.margin())
    }

    pub fn deployments(&self) -> impl Iterator<Item = &DeploymentResult> {
        self.services
            .values()
            .flat_map(|service| &service.deployments)
    }

    pub fn by_cost(&self, other: &Self) -> Ordering {
        self.cost.total.total_cmp(&other.cost.total)
    }

    /// The better design is the lesser.
    pub fn rank(&self, other: &Self) -> Ordering {
        let class = |design: &Self| {
            (
                !design.passes(),
                design.obstacle.is_some(),
                !design.over_limits.is_empty(),
            )
        };
        // Adding zero turns a negative zero, which would sort apart, into a positive one.
        let shortfall = |design: &Self| -design.margin().unwrap_or(0.0).min(0.0) + 0.0;
        let by_shortfall = shortfall(self).total_cmp(&shortfall(other));
        let delays = self.delay.zip(other.delay).filter(|_| self.passes());
        let by_delay = delays.map_or(Ordering::Equal, |(own, other)| own.rank(&other));
        class(self)
            .cmp(&class(other))
            .then(by_shortfall)
            .then(by_delay)
            .then(self.by_cost(other))
    }
}
