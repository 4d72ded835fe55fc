//! A line: one combination of a family's settings, with its amounts of nodes and replicas still
//! open.
//!
//! Replicas are sized first, with each service alone, since that takes no simulation of a cluster.

use std::cmp::Ordering;
use std::sync::Arc;

use indexmap::IndexMap;

use super::explorer::Explorer;
use crate::diagnostic::Result;
use crate::evaluate::{bisect, is_steady, replicas_price};
use crate::study::{AxisKind, Choice, Deployment, OpenDesign, PoolId, with_index};
use crate::units::Money;

/// The axes that are searched within a line, as indexes into the family's.
#[derive(Default)]
pub(super) struct Amounts {
    pub fixed_pools: Vec<(usize, PoolId)>,
    pub elastic_pools: Vec<(usize, PoolId)>,
    /// By service. Where one has several deployments, the last makes up what the others leave.
    pub replicas: IndexMap<usize, usize>,
}

impl Amounts {
    pub fn find(explorer: &Explorer, settings: &Choice) -> Result<Self> {
        let study = explorer.planner.study;
        let spec = study.spec(explorer.family, &with_most_nodes(explorer, settings))?;
        let design = study.resolve(&spec)?.settled;
        let mut amounts = Self::default();
        for (at, axis) in explorer.family.axes.iter().enumerate() {
            match axis.kind() {
                AxisKind::Count { pool } => {
                    let pool = design.pool_named(pool).unwrap_or(0);
                    match design.pools[pool].elastic {
                        Some(_) => amounts.elastic_pools.push((at, pool)),
                        None => amounts.fixed_pools.push((at, pool)),
                    }
                }
                AxisKind::Replicas { deployment } => {
                    let service = spec.service_on_fixed_replicas(deployment);
                    if let Some(service) = service.and_then(|name| study.workloads.index_of(name)) {
                        amounts.replicas.insert(service, at);
                    }
                }
                AxisKind::Offer | AxisKind::Setting => {}
            }
        }
        Ok(amounts)
    }

    pub fn has_axis(&self, axis: usize) -> bool {
        self.fixed_pools.iter().any(|(own, _)| *own == axis)
            || self.elastic_pools.iter().any(|(own, _)| *own == axis)
            || self.replicas.values().any(|own| *own == axis)
    }
}

fn with_most_nodes(explorer: &Explorer, settings: &Choice) -> Choice {
    let axes = explorer.family.axes.iter().zip(settings);
    axes.map(|(axis, index)| if axis.is_count() { axis.last() } else { *index })
        .collect()
}

pub(super) struct Line {
    pub amounts: Amounts,
    /// With the most nodes, and the fewest replicas that could do.
    pub top: Choice,
    /// That of `top`.
    pub design: OpenDesign,
    /// Those that miss their SLA even on the most replicas.
    pub hopeless_services: usize,
}

/// What can be said of a line without simulating a cluster.
#[derive(Clone, Copy)]
pub(super) struct Prospect {
    pub hopeless_services: usize,
    replicas_price: Money,
}

impl Prospect {
    /// The better is the lesser.
    pub fn rank(&self, other: &Self) -> Ordering {
        let by_price = self.replicas_price.total_cmp(&other.replicas_price);
        self.hopeless_services
            .cmp(&other.hopeless_services)
            .then(by_price)
    }
}

impl Line {
    pub fn new(explorer: &Explorer, settings: &Choice) -> Result<Self> {
        let amounts = Amounts::find(explorer, settings)?;
        let mut top = with_most_nodes(explorer, settings);
        for axis in amounts.replicas.values() {
            top[*axis] = 0;
        }
        let fewest_each = explorer.design(&top)?;
        let mut hopeless_services = 0;
        for service in 0..explorer.planner.study.workloads.services.len() {
            let is_possible = match amounts.replicas.get(&service) {
                Some(&axis) => {
                    let fewest = fewest_replicas(explorer, &top, &fewest_each, service, axis)?;
                    top[axis] = fewest.unwrap_or(explorer.axis(axis).last());
                    fewest.is_some()
                }
                None => could_keep_sla(explorer, &fewest_each, service)?,
            };
            hopeless_services += usize::from(!is_possible);
        }
        Ok(Self {
            design: explorer.design(&top)?,
            amounts,
            top,
            hopeless_services,
        })
    }

    pub fn prospect(&self, explorer: &Explorer) -> Prospect {
        let design = &self.design.settled;
        let finance = &explorer.planner.study.finance;
        let price = |deployment: &Deployment| {
            replicas_price(deployment, &design.pools[deployment.pool], finance)
        };
        Prospect {
            hopeless_services: self.hopeless_services,
            replicas_price: design.deployments.iter().map(price).sum(),
        }
    }

    /// Lists the design that had the best chance, to show what it misses. Replicas are cut until
    /// they fit.
    pub fn list_best_chance(self, explorer: &mut Explorer) -> Result<()> {
        let mut trial = self.top.clone();
        while explorer.evaluate(&trial)?.is_none() {
            let most_replicas = self
                .amounts
                .replicas
                .values()
                .copied()
                .max_by_key(|axis| trial[*axis]);
            let Some(axis) = most_replicas.filter(|axis| trial[*axis] > 0) else {
                let planner = explorer.planner;
                let unbuildable = planner.evaluate(planner.complete(self.design)?)?;
                explorer.seen.insert(self.top, Arc::new(unbuildable));
                break;
            };
            trial[axis] -= trial[axis].div_ceil(8);
        }
        Ok(())
    }
}

/// The lowest index on a service's axis at which it keeps its SLA alone.
fn fewest_replicas(
    explorer: &Explorer,
    choice: &Choice,
    design: &OpenDesign,
    service: usize,
    axis: usize,
) -> Result<Option<usize>> {
    let own: Vec<&Deployment> = design.settled.deployments_of(service).collect();
    let varied = |own: &Deployment| {
        explorer.axis(axis).kind()
            == AxisKind::Replicas {
                deployment: &own.name,
            }
    };
    // Counted from 1, so that 0 can stand for too few.
    let is_enough = |place: u64| match own[..] {
        // Resolving every service anew for each of them would take time in their square.
        [only] if varied(only) => {
            let more = only.with_replicas(explorer.axis(axis).amount(place as usize - 1));
            let planner = explorer.planner;
            planner
                .evaluator
                .keeps_sla(&design.settled, &[&more], &planner.required)
        }
        _ => {
            let design = explorer.design(&with_index(choice, axis, place as usize - 1))?;
            keeps_sla_alone(explorer, &design, service)
        }
    };
    let last = explorer.axis(axis).len() as u64;
    if !is_enough(last)? {
        return Ok(None);
    }
    Ok(Some(bisect(0, last, is_enough)? as usize - 1))
}

/// For a service whose replicas the search does not choose. Only a steady one can be ruled out
/// alone.
fn could_keep_sla(explorer: &Explorer, design: &OpenDesign, service: usize) -> Result<bool> {
    let is_deployed = design.settled.deployments_of(service).next().is_some();
    if is_deployed && !is_steady(&design.settled, service) {
        return Ok(true);
    }
    keeps_sla_alone(explorer, design, service)
}

/// A deployment that is still to be worked out gets the benefit of the doubt.
fn keeps_sla_alone(explorer: &Explorer, design: &OpenDesign, service: usize) -> Result<bool> {
    let own: Vec<&Deployment> = design.settled.deployments_of(service).collect();
    if own.is_empty() {
        return Ok(design
            .open
            .iter()
            .any(|open| open.options[0].service == service));
    }
    let planner = explorer.planner;
    planner
        .evaluator
        .keeps_sla(&design.settled, &own, &planner.required)
}
