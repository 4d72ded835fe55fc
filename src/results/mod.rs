//! `results.json`. Released fields keep their names and meanings, and a new one needs a default, so
//! that every later version can open an earlier one's results.

mod bottleneck;
mod case;
mod delay;
mod design;
mod featured;
mod label;
mod launch;
mod money;
mod range;
mod search;
mod sensitivity;
mod sentences;
mod spend;
mod sums;
mod verdict;
mod workload;

use serde::{Deserialize, Serialize};

use crate::diagnostic::Warning;
use crate::study::{Assumption, Change, ChangeKind, Evidence, Finance, GrowthFrom, Minimize};
pub(crate) use bottleneck::Bottleneck;
pub(crate) use case::*;
pub(crate) use delay::*;
pub(crate) use design::*;
pub(crate) use featured::*;
pub(crate) use label::gpu_label;
pub(crate) use launch::{Launch, shell_word};
pub(crate) use money::*;
pub(crate) use range::*;
pub(crate) use search::*;
pub(crate) use sensitivity::*;
pub(crate) use spend::*;
pub(crate) use verdict::*;
pub(crate) use workload::*;

pub(crate) const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub(crate) struct Results {
    pub version: u32,
    pub command: Command,
    pub name: String,
    /// Among the designs that meet every SLA within the limits, the one with least of `minimize`.
    pub recommended: Option<String>,
    #[serde(default)]
    pub minimize: Minimize,
    /// Wait or latency against cost, where one of them is minimized.
    #[serde(default)]
    pub spend_curve: Vec<SpendPoint>,
    /// From `size`: what other periods of the same workload would need, at the same growth.
    #[serde(default)]
    pub range: Option<Range>,
    /// Why `size` gives none.
    #[serde(default)]
    pub no_range: Option<NoRange>,
    /// From `size`: how long the baseline lasts.
    #[serde(default)]
    pub runway: Option<Runway>,
    /// From `size`: the baseline under other rules, the best first.
    #[serde(default)]
    pub policies: Vec<Policy>,
    pub designs: Vec<DesignResult>,
    /// About the study, and about the design in `featured`.
    pub warnings: Vec<Warning>,
    /// Why the answer is only indicative, each with what to collect.
    pub thin_evidence: Vec<Warning>,
    pub assumptions: Vec<Assumption>,
    pub finance: Finance,
    pub demand: DemandResult,
    pub horizon_s: f64,
    pub warmup_s: f64,
    pub evidence: Vec<Evidence>,
    /// A closer look at the recommended design or, without one, at the one that came nearest.
    pub featured: Option<Featured>,
    pub search: Option<Search>,
    pub case: Option<Case>,
    pub reproduce: Reproduce,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Command {
    #[display("run")]
    Run,
    #[display("size")]
    Size,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DemandResult {
    /// A year, by workload.
    pub growth: indexmap::IndexMap<String, f64>,
    /// Results of version 1 may lack it; their growth came from the same users.
    #[serde(default)]
    pub growth_from: Option<GrowthFrom>,
    /// By workload, for those that start, end or step on a date.
    #[serde(default)]
    pub changes: indexmap::IndexMap<String, Vec<Change>>,
    pub holds_for_years: f64,
    pub headroom: f64,
    pub spare_nodes: u32,
    /// The load that the SLAs must hold at, in words.
    pub required: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reproduce {
    pub gpuplan: String,
    pub seed: u64,
    pub seeds: u32,
    /// The study and what it includes, as typed.
    pub study: Vec<StudyText>,
    /// Each `--set KEY=VALUE` that changed them.
    #[serde(default)]
    pub set: Vec<String>,
    pub inputs: Vec<InputFile>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StudyText {
    pub file: String,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct InputFile {
    pub file: String,
    pub sha256: String,
}

impl Reproduce {
    /// Each `--set` as a shell takes it, after a space.
    pub fn flags(&self) -> String {
        let flag = |typed: &String| format!(" --set {}", shell_word(typed));
        self.set.iter().map(flag).collect()
    }
}

impl DemandResult {
    pub fn grows(&self) -> bool {
        let adds = |change: &Change| match change.kind {
            ChangeKind::Starts => true,
            ChangeKind::Ends => false,
            ChangeKind::Times(factor) => factor > 1.0,
        };
        self.growth.values().any(|growth| *growth > 0.0)
            || self.changes.values().flatten().any(adds)
    }
}

impl Results {
    pub fn design(&self, name: &str) -> Option<&DesignResult> {
        self.designs.iter().find(|design| design.name == name)
    }

    pub fn best(&self) -> Option<&DesignResult> {
        self.design(self.recommended.as_ref()?)
    }

    pub fn featured_design(&self) -> Option<&DesignResult> {
        self.design(&self.featured.as_ref()?.design)
    }

    /// For people: its hardware, and whatever else tells it from the other designs.
    pub fn label(&self, name: &str) -> String {
        self.design(name)
            .map_or_else(|| name.to_owned(), |design| design.label(&self.designs))
    }

    /// In years, where the featured design cannot do the work until its nodes are delivered.
    pub fn awaited_delivery(&self) -> Option<f64> {
        let has_gap = self.featured.as_ref()?.has_gap_before_delivery;
        has_gap.then(|| self.finance.lead_time_years())
    }

    pub fn baseline(&self) -> Option<&DesignResult> {
        self.designs.iter().find(|design| design.baseline)
    }

    /// The month in which the winner runs out, if that is before the end of the period that is
    /// costed.
    pub fn runs_out_while_costed(&self) -> Option<u32> {
        self.case
            .as_ref()?
            .life
            .runs_out_in_month
            .filter(|month| month / 12 < self.finance.years)
    }

    /// Those that pass, the best first, then the others by how near they came.
    pub fn ranked(&self) -> Vec<&DesignResult> {
        let mut ranked: Vec<_> = self.designs.iter().collect();
        ranked.sort_by(|a, b| a.rank(b));
        ranked
    }

    /// The designs that no cheaper one matches in its tightest objective, cheapest first.
    pub fn frontier(&self) -> Vec<&DesignResult> {
        frontier(&self.designs)
    }
}

pub(crate) fn frontier(designs: &[DesignResult]) -> Vec<&DesignResult> {
    let mut by_cost: Vec<_> = designs
        .iter()
        .filter(|design| design.over_limits.is_empty())
        .collect();
    by_cost.sort_by(|a, b| a.by_cost(b));
    let mut frontier = Vec::new();
    let mut widest_margin = f64::NEG_INFINITY;
    for design in by_cost {
        if let Some(margin) = design.margin().filter(|margin| *margin > widest_margin) {
            widest_margin = margin;
            frontier.push(design);
        }
    }
    frontier
}
