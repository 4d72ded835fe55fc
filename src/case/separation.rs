//! Whether a large model is cheaper with replicas of their own for prompts, or without.

use super::{Subject, resize};
use crate::diagnostic::Result;
use crate::results::Separation;
use crate::study::{Deployment, Service, Sharing};

pub(super) fn of_services(winner: Subject) -> Result<Vec<Separation>> {
    let mut all = Vec::new();
    for (id, service) in winner.study.workloads.services.iter().enumerate() {
        let own: Vec<&Deployment> = winner.design.deployments_of(id).collect();
        let is_separate = own.iter().any(|deployment| deployment.role.is_some());
        if !is_separate && !is_worth_asking(winner, service, &own) {
            continue;
        }
        let spec = winner.spec.with_roles(&service.name, !is_separate);
        let other = resize::cheapest(winner, &spec, winner.planner, |pool| {
            0..=resize::most_nodes(pool.count)
        })?;
        let deployments = other
            .iter()
            .map(|other| &other.result.services[id].deployments);
        all.push(Separation {
            service: service.name.clone(),
            is_separate,
            deployments: deployments.flatten().cloned().collect(),
            otherwise: other.as_deref().map(resize::footprint),
        });
    }
    Ok(all)
}

/// A limit on the first token alone would let any number of answers wait for a decode replica.
fn is_worth_asking(winner: Subject, service: &Service, own: &[&Deployment]) -> bool {
    let model = winner.study.library.catalog.model(&service.model);
    let is_large = model.is_ok_and(|model| model.experts.is_some())
        || own.iter().any(|deployment| deployment.device.nodes() > 1);
    let is_open = |deployment: &&Deployment| {
        deployment.is_worked_out
            && deployment.autoscale.is_none()
            && deployment.whole_gpus().is_some()
    };
    let shares_time = winner
        .design
        .pools
        .iter()
        .any(|pool| matches!(pool.sharing, Sharing::TimeSlice { .. }));
    let limits_decoding = service
        .sla
        .iter()
        .any(|objective| objective.tpot.or(objective.latency).is_some());
    let replicas: u32 = own.iter().map(|deployment| deployment.replicas).sum();
    is_large
        && limits_decoding
        && service.tiers.is_empty()
        && replicas > 1
        && own.iter().all(is_open)
        && !shares_time
}
