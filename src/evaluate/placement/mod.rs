//! Works out the replicas, slices and pools that a study leaves open.
//!
//! Each service has some `ways` to be served, sized with it alone at the load that the SLAs must
//! hold at. Where the cheapest do not fit together, an integer `programme` chooses among them. The
//! whole design is simulated afterwards, like any other.

mod beside_jobs;
mod fill;
mod programme;
mod roles;
mod ways;

use crate::diagnostic::Result;
use crate::sim;
use crate::study::{Deployment, Design, OpenDeployment, OpenDesign, PoolId, Replicas};
pub(super) use beside_jobs::beside_jobs;
pub(super) use fill::{fill, grown_in_proportion};
pub(super) use programme::Preference;
use programme::{Programme, Spread, ToPlace};
pub(crate) use ways::replicas_price;
pub(super) use ways::{ReplicaCounts, Sizer};

/// The programme is solved so many times, as it learns what does not pack or keep its SLA.
const MOST_ROUNDS: usize = 16;

/// If nothing fits, each gets its cheapest way, and the design shows what there is no room for.
pub(super) fn place(sizer: Sizer, design: &OpenDesign, preference: Preference) -> Result<Design> {
    let settled = &design.settled;
    let mut services = Vec::new();
    for open in &design.open {
        services.push(to_place(sizer, settled, open)?);
    }
    // The order of the file must not decide a tie.
    services.sort_by(|a, b| a.ways[0].deployment.name.cmp(&b.ways[0].deployment.name));
    roles::balance(sizer, settled, &mut services)?;
    let cheapest = services.iter().map(|service| &service.ways[0].deployment);
    let cheapest = with_deployments(settled, cheapest);
    let has_choice = services.iter().any(|service| service.ways.len() > 1);
    if !has_choice
        || sim::obstacle(settled).is_some()
        || (preference == Preference::Cheapest && sim::obstacle(&cheapest).is_none())
    {
        return Ok(cheapest);
    }
    let has_other_use = !sizer.evaluator.recorded.streams.is_empty()
        || settled.pools.iter().any(|pool| pool.elastic.is_some());
    let programme = Programme::new(settled, services, preference, has_other_use);
    Ok(together(sizer, settled, programme)?.unwrap_or(cheapest))
}

fn to_place(sizer: Sizer, design: &Design, open: &OpenDeployment) -> Result<ToPlace> {
    let ways = sizer.ways(design, open)?;
    let service = &sizer.evaluator.recorded.services[ways[0].deployment.service];
    let spread = match open.replicas {
        _ if ways[0].deployment.role.is_some() => Spread::Never,
        Replicas::Open if service.sla.is_empty() => Spread::InProportion,
        Replicas::Open if ways[0].keeps_sla => Spread::HOPEFUL,
        Replicas::Open | Replicas::Given => Spread::Never,
    };
    Ok(ToPlace {
        ways,
        spread,
        has_open_replicas: open.replicas == Replicas::Open,
    })
}

/// The programme knows only totals of room and rough shares of a service, so each answer is checked.
fn together(sizer: Sizer, settled: &Design, mut programme: Programme) -> Result<Option<Design>> {
    for round in 0..MOST_ROUNDS {
        if round == MOST_ROUNDS * 3 / 4 {
            programme.stop_spreading();
        }
        let Some(chosen) = programme.solve() else {
            break;
        };
        let design = with_deployments(settled, chosen.iter().flatten());
        if sim::obstacle(&design).is_some() {
            for pool in (0..design.pools.len()).filter(|pool| is_overfull(&design, *pool)) {
                programme.rule_out_packing(pool, &chosen);
            }
            continue;
        }
        let mut keep_slas = true;
        for (service, own) in chosen.iter().enumerate().filter(|(_, own)| own.len() > 1) {
            let parts: Vec<&Deployment> = own.iter().collect();
            if !sizer.evaluator.keeps_sla(&design, &parts, sizer.scenario)? {
                programme.rule_out_spread(service, own);
                keep_slas = false;
            }
        }
        if keep_slas {
            return Ok(Some(design));
        }
    }
    Ok(None)
}

fn with_deployments<'a>(settled: &Design, added: impl Iterator<Item = &'a Deployment>) -> Design {
    let mut design = settled.clone();
    design.deployments.extend(added.cloned());
    design
}

fn is_overfull(design: &Design, pool: PoolId) -> bool {
    let mut only_there = design.clone();
    only_there
        .deployments
        .retain(|deployment| deployment.pool == pool);
    sim::obstacle(&only_there).is_some()
}
