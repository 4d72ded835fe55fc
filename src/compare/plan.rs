//! What became of the recommendation.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::results::{DesignResult, Results};
use crate::study::{SharingKind, Supply};
use crate::units::Money;

#[derive(Serialize)]
pub(crate) struct Recommendation {
    pub fate: Fate,
    pub old: Option<Plan>,
    pub new: Option<Plan>,
    /// The best design of the new results that has the old plan's hardware, if it was simulated.
    pub old_hardware_now: Option<Plan>,
    /// Failing that, the best with the same kinds of node.
    pub same_kinds_now: Option<SameKinds>,
}

#[derive(Serialize)]
pub(crate) struct SameKinds {
    #[serde(flatten)]
    pub plan: Plan,
    pub counts: Counts,
}

/// Of each kind of node, against the old plan.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Counts {
    More,
    Fewer,
    Mixed,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Fate {
    SameHardware,
    OtherHardware,
    /// Nothing passes any more.
    Lost,
    /// Nothing passed before.
    Found,
    StillNone,
}

#[derive(Serialize)]
pub(crate) struct Plan {
    pub name: String,
    pub gpus: u64,
    pub passes: bool,
    pub total: Money,
    pub upfront: Money,
    pub currency: String,
    pub years: u32,
    /// It rests on thin evidence.
    pub is_indicative: bool,
}

impl Recommendation {
    pub(super) fn between(old: &Results, new: &Results) -> Self {
        let fate = match (old.best(), new.best()) {
            (Some(old), Some(new)) if has_same_hardware(old, new) => Fate::SameHardware,
            (Some(_), Some(_)) => Fate::OtherHardware,
            (Some(_), None) => Fate::Lost,
            (None, Some(_)) => Fate::Found,
            (None, None) => Fate::StillNone,
        };
        let old_hardware_now = old.best().and_then(|best| {
            let mut ranked = new.ranked().into_iter();
            ranked.find(|design| has_same_hardware(best, design))
        });
        let same_kinds_now = old
            .best()
            .filter(|_| old_hardware_now.is_none())
            .and_then(|best| SameKinds::best(best, new));
        Self {
            fate,
            same_kinds_now,
            old: old.best().map(|design| Plan::new(design, old)),
            new: new.best().map(|design| Plan::new(design, new)),
            old_hardware_now: old_hardware_now.map(|design| Plan::new(design, new)),
        }
    }
}

impl SameKinds {
    fn best(old: &DesignResult, new: &Results) -> Option<Self> {
        let old = hardware(old);
        new.ranked().into_iter().find_map(|design| {
            let now = hardware(design);
            if !now.keys().eq(old.keys()) {
                return None;
            }
            let counts = || now.values().zip(old.values());
            let counts = if counts().all(|(now, old)| now >= old) {
                Counts::More
            } else if counts().all(|(now, old)| now <= old) {
                Counts::Fewer
            } else {
                Counts::Mixed
            };
            let plan = Plan::new(design, new);
            Some(Self { plan, counts })
        })
    }
}

impl Plan {
    fn new(design: &DesignResult, results: &Results) -> Self {
        Self {
            name: design.name.clone(),
            gpus: design.gpus,
            passes: design.passes(),
            total: design.cost.total,
            upfront: design.cost.upfront,
            currency: results.finance.currency.clone(),
            years: results.finance.years,
            is_indicative: !results.thin_evidence.is_empty(),
        }
    }
}

/// Whatever the designs and their pools are called.
pub(super) fn has_same_hardware(one: &DesignResult, other: &DesignResult) -> bool {
    hardware(one) == hardware(other)
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct NodeKind<'a> {
    node: &'a str,
    gpu: Option<&'a str>,
    gpus: u32,
    supply: Supply,
    is_elastic: bool,
    sharing: SharingKind,
}

/// The nodes of each kind.
fn hardware(design: &DesignResult) -> BTreeMap<NodeKind<'_>, u64> {
    let mut counts = BTreeMap::new();
    for pool in design.pools.iter().filter(|pool| pool.count > 0) {
        let kind = NodeKind {
            node: &pool.node,
            gpu: pool.gpu.as_deref(),
            gpus: pool.gpus_per_node,
            supply: pool.supply,
            is_elastic: pool.elastic,
            sharing: pool.sharing,
        };
        *counts.entry(kind).or_default() += u64::from(pool.count);
    }
    counts
}
