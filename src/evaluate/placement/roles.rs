//! The ratio of prefill to decode replicas. Each role is sized as if the other took no time, so
//! together they may need more.

use super::programme::ToPlace;
use super::ways::{Sizer, Way};
use crate::diagnostic::Result;
use crate::study::{Deployment, Design};

const MOST_RISES: usize = 12;
/// A rise adds one replica to so many.
const RISE: u32 = 12;

/// Adds replicas to the roles that were left open, until the cheapest ways keep the SLA together.
pub(super) fn balance(sizer: Sizer, settled: &Design, all: &mut [ToPlace]) -> Result<()> {
    for service in 0..sizer.evaluator.recorded.services.len() {
        let is_own = |open: &&mut ToPlace| {
            let Way {
                deployment,
                keeps_sla,
                ..
            } = &open.ways[0];
            deployment.service == service
                && deployment.role.is_some()
                && *keeps_sla
                && open.has_open_replicas
        };
        let own: Vec<&mut ToPlace> = all.iter_mut().filter(is_own).collect();
        if own.is_empty() {
            continue;
        }
        let alone: Vec<Deployment> = own
            .iter()
            .map(|open| open.ways[0].deployment.clone())
            .collect();
        let Some(together) = enough_together(sizer, settled, alone)? else {
            continue;
        };
        for (open, enough) in own.into_iter().zip(together) {
            let alone = open.ways[0].deployment.replicas;
            for way in &mut open.ways {
                let replicas = (way.deployment.replicas * enough.replicas).div_ceil(alone);
                way.deployment.replicas = replicas;
                way.price = sizer.price(settled, &way.deployment);
            }
        }
    }
    Ok(())
}

/// Each rise goes to the role where it gains most for its price.
fn enough_together(
    sizer: Sizer,
    settled: &Design,
    mut open: Vec<Deployment>,
) -> Result<Option<Vec<Deployment>>> {
    let fixed: Vec<&Deployment> = settled.deployments_of(open[0].service).collect();
    let judge = |open: &[Deployment]| -> Result<(bool, f64)> {
        let all: Vec<&Deployment> = open.iter().chain(fixed.iter().copied()).collect();
        let outcome = sizer.evaluator.alone(settled, &all, sizer.scenario)?;
        let attained = outcome.tallies(0).iter().map(|tally| tally.overall()).sum();
        Ok((
            sizer.evaluator.keeps_sla(settled, &all, sizer.scenario)?,
            attained,
        ))
    };
    let (mut holds, mut attained) = judge(&open)?;
    for _ in 0..MOST_RISES {
        if holds {
            break;
        }
        let mut trials = Vec::new();
        for (place, role) in open.iter().enumerate() {
            let added = role.replicas.div_ceil(RISE);
            let price = sizer.price(settled, &role.with_replicas(added)).amount();
            let mut trial = open.clone();
            trial[place].replicas += added;
            let (holds, now) = judge(&trial)?;
            let gain = if holds { 1.0 } else { now - attained };
            trials.push(((holds, gain / price), now, trial));
        }
        let best = trials
            .into_iter()
            .max_by(|((a_holds, a), ..), ((b_holds, b), ..)| {
                a_holds.cmp(b_holds).then(a.total_cmp(b))
            });
        let Some(((best_holds, _), now, trial)) = best else {
            break;
        };
        (holds, attained, open) = (best_holds, now, trial);
    }
    Ok(holds.then_some(open))
}
