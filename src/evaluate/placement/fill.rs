//! Where latency is minimized, services whose replicas are left open take all the room there is.

use crate::evaluate::bisect::bisect;
use crate::evaluate::delay::DelaySum;
use crate::evaluate::evaluator::Evaluator;
use crate::evaluate::scenario::Scenario;
use std::cmp::Ordering;

use super::programme::part_of_spread;
use crate::diagnostic::{Error, Result};
use crate::results::Delay;
use crate::sim;
use crate::study::{Deployment, Design, OpenDeployment, Replicas};

/// Replicas grow together in steps of one part in this many.
const PARTS: u64 = 64;
const MOST_REPLICAS: u64 = 1 << 16;

/// `design` has the fewest replicas for each open deployment. They grow in proportion, and then each
/// service takes the option that is quickest in the room that the others leave.
pub(in crate::evaluate) fn fill(
    evaluator: &Evaluator,
    scenario: &Scenario,
    design: Design,
    all: &[OpenDeployment],
) -> Result<Design> {
    let mut open: Vec<&OpenDeployment> = with_open_replicas(all).collect();
    open.sort_by_key(|open| &open.options[0].name);
    if let Some(first) = open
        .first()
        .filter(|_| !evaluator.recorded.streams.is_empty())
    {
        let error = crowds_out_jobs(&first.options[0].name);
        return Err(evaluator.study.file.locate(error));
    }
    if open.is_empty() || sim::obstacle(&design).is_some() {
        return Ok(design);
    }
    let mut design = grown_in_proportion(&design, all)?;
    // Roles keep the ratio and the layouts that they were sized with.
    for open in open
        .into_iter()
        .filter(|open| open.options[0].role.is_none())
    {
        design = with_quickest_option(evaluator, scenario, design, &open.options)?;
    }
    Ok(design)
}

fn crowds_out_jobs(deployment: &str) -> Error {
    let cause = format!(
        "`minimize` asks for the least latency, so `{deployment}` would take every GPU from the jobs"
    );
    let help =
        format!("give `deploy.{deployment}.replicas` a range, as in {{ from = 1, to = 32 }}");
    Error::new(cause).help(help).under("minimize")
}

fn with_open_replicas(open: &[OpenDeployment]) -> impl Iterator<Item = &OpenDeployment> {
    open.iter().filter(|open| open.replicas == Replicas::Open)
}

/// `design` can be built. Its open replicas grow until they fill it.
pub(in crate::evaluate) fn grown_in_proportion(
    design: &Design,
    open: &[OpenDeployment],
) -> Result<Design> {
    let is_open = |service| with_open_replicas(open).any(|open| open.options[0].service == service);
    let grown = |parts: u64| {
        let mut grown = design.clone();
        for deployment in &mut grown.deployments {
            if is_open(deployment.service) {
                let replicas = u64::from(deployment.replicas) * parts / PARTS;
                deployment.replicas = replicas.min(MOST_REPLICAS) as u32;
            }
        }
        grown
    };
    let too_many = bisect(PARTS, PARTS * MOST_REPLICAS, |parts| {
        Ok(sim::obstacle(&grown(parts)).is_some())
    })?;
    Ok(grown(too_many - 1))
}

fn with_quickest_option(
    evaluator: &Evaluator,
    scenario: &Scenario,
    design: Design,
    options: &[Deployment],
) -> Result<Design> {
    let service = options[0].service;
    let mut others = design.clone();
    others.deployments.retain(|other| other.service != service);
    let with = |own: &[Deployment]| {
        let mut trial = others.clone();
        trial.deployments.extend_from_slice(own);
        trial
    };
    let mut candidates = vec![design.deployments_of(service).cloned().collect::<Vec<_>>()];
    for option in options {
        let sized = |replicas: u64| Deployment {
            is_worked_out: true,
            ..option.with_replicas(replicas as u32)
        };
        let too_many = bisect(0, MOST_REPLICAS, |replicas| {
            Ok(sim::obstacle(&with(&[sized(replicas)])).is_some())
        })?;
        if too_many > 1 {
            candidates.push(vec![sized(too_many - 1)]);
        }
    }
    let mut judged = Vec::new();
    for own in candidates {
        judged.push((judge(evaluator, scenario, &design, &own)?, own));
    }
    judged.sort_by(|(a, _), (b, _)| by_merit(a, b));
    // The quickest option of each pool, all at once.
    let mut everywhere: Vec<Deployment> = Vec::new();
    for (_, own) in &judged {
        if let [one] = &own[..]
            && everywhere.iter().all(|other| other.pool != one.pool)
        {
            everywhere.push(part_of_spread(&design, one, one.replicas));
        }
    }
    if everywhere.len() > 1 {
        judged.push((
            judge(evaluator, scenario, &design, &everywhere)?,
            everywhere,
        ));
    }
    let quickest = judged.iter().min_by(|(a, _), (b, _)| by_merit(a, b));
    Ok(quickest.map_or(design, |(_, own)| with(own)))
}

/// The better is the lesser.
fn by_merit((a_keeps_sla, a): &(bool, Delay), (b_keeps_sla, b): &(bool, Delay)) -> Ordering {
    b_keeps_sla.cmp(a_keeps_sla).then(a.rank(b))
}

/// Whether one service's deployments keep its SLA alone, and its latency.
fn judge(
    evaluator: &Evaluator,
    scenario: &Scenario,
    design: &Design,
    own: &[Deployment],
) -> Result<(bool, Delay)> {
    let own: Vec<&Deployment> = own.iter().collect();
    let score = &evaluator.alone(design, &own, scenario)?.services[0];
    let mut sum = DelaySum::default();
    sum.add(score.requests, &score.latency, 1.0);
    Ok((evaluator.keeps_sla(design, &own, scenario)?, sum.delay()))
}
