//! The knees of prefill and of decode alone, which give the ratio of their replicas.

use rayon::prelude::*;

use super::results::{KneeOption, RoleKnee, Separated};
use super::{KneeSpec, search};
use crate::load_test::Planned;
use crate::perf::ReplicaCost;
use crate::study::{EngineLimits, ReplicaRole, RequestObjective};
use crate::units::{Share, Time};

/// Of the cheapest options, so many are tried in each role.
const MOST_TRIED: usize = 6;

pub(super) struct Tested<'a> {
    pub option: &'a KneeOption,
    pub cost: &'a ReplicaCost,
    pub limits: EngineLimits,
}

/// `ranked` has the cheapest first. Each role may take half of the misses that the SLA allows.
pub(super) fn knees(spec: &KneeSpec, ranked: &[Tested], planned: &[Planned]) -> Option<Separated> {
    let objective = &spec.objective;
    let (Some(ttft), Some(tpot), None) = (objective.ttft, objective.tpot, objective.latency) else {
        return None;
    };
    let together = ranked.first()?.option.cost()?;
    let share = Share::new(f64::midpoint(objective.target().share.get(), 1.0));
    let cheapest = |role, ttft, tpot| {
        let objective = RequestObjective::new(ttft, tpot, None, share);
        let planned: Vec<Planned> = planned
            .iter()
            .map(|request| request.for_role(role))
            .collect();
        let knee = |tested: &Tested| {
            let hourly = tested.option.price.as_ref()?.per_replica_hour;
            let rate = search::search(
                &spec.sizes,
                &objective,
                tested.cost,
                tested.limits,
                &planned,
            )?
            .knee?
            .rate;
            Some(RoleKnee {
                option: tested.option.name.clone(),
                rate,
                cost_per_thousand_requests: hourly * (1e3 / (rate * Time::HOUR.secs())),
            })
        };
        let knees: Vec<RoleKnee> = ranked
            .par_iter()
            .take(MOST_TRIED)
            .filter_map(knee)
            .collect();
        knees.into_iter().min_by(|a, b| {
            a.cost_per_thousand_requests
                .total_cmp(&b.cost_per_thousand_requests)
        })
    };
    let prefill = cheapest(ReplicaRole::Prefill, Some(ttft), None)?;
    let decode = cheapest(ReplicaRole::Decode, None, Some(tpot))?;
    Some(Separated {
        pays: prefill.cost_per_thousand_requests + decode.cost_per_thousand_requests < together,
        prefill,
        decode,
    })
}
