//! From evaluated designs to the results: the recommendation, and the reasons to doubt it.

use indexmap::IndexSet;

use crate::diagnostic::{Result, Warning, WarningKind};
use crate::evaluate::{Planner, featured, warnings};
use crate::results::{
    Command, DemandResult, DesignResult, NoRange, Reproduce, Results, VERSION, spend_curve,
};
use crate::study::{Design, Study};

/// A design that loses an SLA with this much more load has too little to spare for the model's own
/// error.
const SPARE_LOAD: f64 = 1.1;

/// `design_of` makes the design of a result again, with its table as typed.
pub(super) fn conclude(
    planner: &Planner,
    command: Command,
    designs: Vec<DesignResult>,
    reproduce: Reproduce,
    design_of: impl FnOnce(usize) -> Result<(Design, toml::Table)>,
) -> Result<Results> {
    let study = planner.study;
    let mut results = Results {
        version: VERSION,
        command,
        name: study.name.clone(),
        recommended: None,
        minimize: study.minimize,
        spend_curve: Vec::new(),
        range: None,
        // Until the case is added.
        no_range: (command == Command::Size).then_some(NoRange::Quick),
        designs,
        warnings: [study.warnings.clone(), warnings::of_objectives(study)].concat(),
        thin_evidence: warnings::thin_evidence(study),
        assumptions: study.assumptions.clone(),
        finance: study.finance.clone(),
        demand: demand(study),
        horizon_s: study.workloads.horizon.secs(),
        warmup_s: study.workloads.warmup.secs(),
        evidence: study.evidence.clone(),
        featured: None,
        runway: None,
        policies: Vec::new(),
        search: None,
        case: None,
        reproduce,
    };
    let best = results
        .designs
        .iter()
        .enumerate()
        .min_by(|(_, a), (_, b)| a.rank(b));
    let Some((index, best)) = best.filter(|(_, best)| best.obstacle.is_none()) else {
        return Ok(results);
    };
    let (design, typed) = design_of(index)?;
    results.recommended = best.passes().then(|| best.name.clone());
    results.warnings.extend(best.warnings.iter().cloned());
    results.warnings.extend(warnings::of_prices(study, &design));
    if best.meets_sla {
        results.warnings.extend(near_saturation(planner, &design));
    }
    let guesses = best
        .warnings
        .iter()
        .filter(|warning| warning.kind == WarningKind::GuessedJobSpeed);
    results.thin_evidence.extend(guesses.cloned());
    results
        .assumptions
        .extend(design.assumptions.iter().cloned().collect::<IndexSet<_>>());
    results.featured = Some(featured::describe(planner, &design, typed)?);
    Ok(results)
}

fn demand(study: &Study) -> DemandResult {
    let demand = &study.demand;
    let changes = study.workloads.names().zip(&demand.changes);
    let changes = changes.filter(|(_, changes)| !changes.0.is_empty());
    DemandResult {
        growth: study
            .workloads
            .names()
            .map(str::to_owned)
            .zip(demand.growth.iter().copied())
            .collect(),
        growth_from: Some(demand.growth_from),
        changes: changes
            .map(|(name, changes)| (name.to_owned(), changes.0.clone()))
            .collect(),
        holds_for_years: demand.holds_for_years,
        headroom: demand.headroom,
        spare_nodes: study.limits.spare_nodes,
        required: demand.required().to_string(),
    }
}

/// A study that asks for headroom has already chosen its margin.
fn near_saturation(planner: &Planner, design: &Design) -> Option<Warning> {
    let study = planner.study;
    if !study.workloads.has_sla() || study.demand.headroom >= SPARE_LOAD - 1.0 - 1e-9 {
        return None;
    }
    // A log at the size limit cannot be scaled, and that is no reason to withhold the answer.
    let checks = planner
        .checks(design, &planner.required.busier(SPARE_LOAD))
        .ok()?;
    let missed = checks
        .iter()
        .flat_map(|check| &check.objectives)
        .find(|verdict| !verdict.met)?;
    let message = format!(
        "with a tenth more load from the same users, `{}` would miss {}",
        missed.workload, missed.objective
    );
    Some(Warning::new(
        WarningKind::NearSaturation,
        message,
        "ask for room to spare with `headroom` under [demand]",
    ))
}

/// Adds what takes every design, and so cannot be done in a shard.
pub(super) fn finish(results: &mut Results) {
    if let Some(best) = results.best() {
        results.spend_curve = spend_curve(&results.designs, best);
    }
    let baselines = results.designs.iter().filter(|design| design.baseline);
    let mut thin_evidence: Vec<Warning> = baselines.flat_map(warnings::of_baseline).collect();
    thin_evidence.extend(warnings::of_speeds(results));
    results.warnings.extend(thin_evidence.clone());
    results.thin_evidence.extend(thin_evidence);
}
