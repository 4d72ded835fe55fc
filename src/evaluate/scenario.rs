//! A scenario: everything that varies around a design.

use std::borrow::Cow;

use crate::study::{Design, Load, Pool, PoolId, Workloads};

#[derive(Clone, Debug)]
pub(crate) struct Scenario {
    pub load: Load,
    /// How far in the future it lies. Nodes that retire before then are gone.
    pub years: f64,
    pub nodes_down: Option<NodesDown>,
    /// The speed model's error: every step, batch and job takes this many times as long.
    pub slowdown: Option<f64>,
    /// Which of the study's seeds, from 0.
    pub draw: u32,
    /// Only the use of the hardware is wanted, and no verdict.
    pub(super) is_for_cost: bool,
    /// On a long log, one seed gives the verdict.
    pub is_rough: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct NodesDown {
    pub pool: PoolId,
    pub count: u32,
}

impl Scenario {
    pub fn new(load: Load, years: f64) -> Self {
        Self {
            load,
            years,
            nodes_down: None,
            slowdown: None,
            draw: 0,
            is_for_cost: false,
            is_rough: false,
        }
    }

    /// With more growth, or less.
    pub fn with_load_times(&self, factor: f64) -> Self {
        self.with_load(self.load.times(factor))
    }

    /// With more from the same users, as headroom asks.
    pub fn busier(&self, factor: f64) -> Self {
        self.with_load(self.load.busier(factor))
    }

    pub(super) fn with_load(&self, load: Load) -> Self {
        Self {
            load,
            ..self.clone()
        }
    }

    pub(super) fn for_cost(&self) -> Self {
        Self {
            is_for_cost: true,
            ..self.clone()
        }
    }

    pub fn slowed(&self, factor: f64) -> Self {
        Self {
            slowdown: (factor != 1.0).then_some(factor),
            ..self.clone()
        }
    }

    pub(super) fn with_nodes_down(&self, pool: PoolId, count: u32) -> Self {
        Self {
            nodes_down: Some(NodesDown { pool, count }),
            ..self.clone()
        }
    }

    pub(super) fn has_retired(&self, pool: &Pool) -> bool {
        pool.count > 0 && pool.is_retired_after(self.years)
    }

    pub(super) fn retires_nodes_of(&self, design: &Design) -> bool {
        design.pools.iter().any(|pool| self.has_retired(pool))
    }

    /// The design without its nodes that have retired or are down.
    pub(super) fn remaining<'d>(&self, design: &'d Design) -> Cow<'d, Design> {
        let mut remaining = Cow::Borrowed(design);
        for id in (0..design.pools.len()).filter(|id| self.has_retired(&design.pools[*id])) {
            remaining.to_mut().degrade(id, 0);
        }
        if let Some(NodesDown { pool, count }) = self.nodes_down {
            let left = remaining.pools[pool].count.saturating_sub(count);
            for id in [Some(pool), design.stand_in_of(pool)].into_iter().flatten() {
                remaining.to_mut().degrade(id, left);
            }
        }
        remaining
    }

    /// Such as "1.5 times the recorded load, with a node of `main` down".
    pub(super) fn condition(&self, design: &Design, workloads: &Workloads) -> String {
        let mut words = self.load.to_string();
        for (workload, name) in workloads.names().enumerate() {
            if self.load.factor(workload) == 0.0 {
                words += &format!(", without `{name}`");
            }
        }
        if design.is_degraded() || self.retires_nodes_of(design) {
            words += ", without the retired nodes";
        }
        if let Some(NodesDown { pool, count }) = self.nodes_down {
            let nodes = if count == 1 {
                "a node".to_owned()
            } else {
                format!("{count} nodes")
            };
            words += &format!(", with {nodes} of `{}` down", design.pools[pool].name);
        }
        words
    }
}
