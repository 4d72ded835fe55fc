//! What became of the recommendation.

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
        Self {
            fate,
            old: old.best().map(|design| Plan::new(design, old)),
            new: new.best().map(|design| Plan::new(design, new)),
            old_hardware_now: old_hardware_now.map(|design| Plan::new(design, new)),
        }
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

type Nodes<'a> = (
    &'a str,
    u32,
    Option<&'a str>,
    u32,
    Supply,
    bool,
    SharingKind,
);

fn hardware(design: &DesignResult) -> Vec<Nodes<'_>> {
    let mut pools: Vec<_> = design.pools.iter().filter(|pool| pool.count > 0).collect();
    pools.sort_by_key(|pool| (&pool.node, pool.count, pool.supply as u8));
    let mut all = Vec::new();
    for pool in pools {
        all.push((
            pool.node.as_str(),
            pool.count,
            pool.gpu.as_deref(),
            pool.gpus_per_node,
            pool.supply,
            pool.elastic,
            pool.sharing,
        ));
    }
    all
}
