//! `size`: the cheapest design that keeps every SLA, found without simulating them all.
//!
//! A family is split into `branch`es by quote. In each, `descent` goes through the settings, a
//! `line` sizes the replicas for one combination of them, and `least_cost` or `least_delay` finds
//! its `counts` of nodes. Then `neighbours` and `proof` look for what was missed.

mod branch;
mod counts;
mod descent;
mod explorer;
mod least_cost;
mod least_delay;
mod line;
mod most_demand;
mod neighbours;
mod proof;
mod spend;

use std::sync::Arc;

use super::conclude::{conclude, finish};
use super::reproduce::reproduce;
use crate::diagnostic::{Result, Warning, WarningKind};
use crate::evaluate::{Evaluated, Planner, runway, warnings};
use crate::results::{self, Command, FamilyBest, Results, Search};
use crate::study::{Axis, Design, DesignSpec, Family, Minimize, OpenDesign, Role, Study};
use branch::{Branch, DesignId, Found, FoundDesign, Searched, best_of};
use explorer::Explorer;
pub(crate) use explorer::{Goal, SearchOptions};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Options {
    /// The search stops widening once it has simulated about this many.
    pub most_designs: usize,
    pub most_demand: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            most_designs: 2000,
            most_demand: false,
        }
    }
}

/// The results of a search, and what is needed to ask further questions about its winner.
pub(crate) struct Answer<'s> {
    pub results: Results,
    /// With the outcomes that it remembers.
    pub planner: Planner<'s>,
    /// None where nothing passes.
    pub finalists: Option<Finalists>,
}

pub(crate) struct Finalists {
    pub winner: Finalist,
    /// The best of the other branches that pass.
    pub rivals: Vec<Finalist>,
    pub baseline: Option<Arc<Evaluated>>,
    /// Every design that the search simulated.
    pub simulated: Vec<Arc<Evaluated>>,
}

pub(crate) struct Finalist {
    pub spec: DesignSpec,
    pub evaluated: Arc<Evaluated>,
}

const MOST_RIVALS: usize = 4;

pub(crate) fn size<'s>(
    study: &'s Study,
    options: Options,
    tick: &(dyn Fn() + Sync),
) -> Result<Answer<'s>> {
    let samples = checked_samples(study)?;
    if options.most_demand {
        most_demand::check_limits(study)?;
    }
    spend::check_is_bounded(study)?;
    let planner = Planner::new(study);
    let branches = Branch::all(study);
    let search = SearchOptions {
        goal: match study.minimize {
            Minimize::Cost => Goal::CheapestWithinLimits,
            Minimize::Wait | Minimize::Latency => Goal::LeastDelayWithinLimits,
        },
        most_designs: options.most_designs,
        tick,
    };
    let Searched {
        mut found,
        is_complete,
    } = branch::search(&planner, &branches, search)?;
    spend::trace_curve(&planner, &mut found, search)?;
    let is_proven = proof::prove(&planner, &mut found, search)?;
    let has_winner = found.values().any(|evaluated| evaluated.result.passes());
    if !has_winner && study.limits.are_set() {
        let beyond_limits = SearchOptions {
            goal: Goal::CheapestAtAnyCost,
            ..search
        };
        found.extend(branch::search(&planner, &branches, beyond_limits)?.found);
    }
    found.sort_keys();
    if found
        .values()
        .all(|evaluated| evaluated.result.obstacle.is_some())
    {
        let last = found.values().last().map(|last| OpenDesign {
            settled: last.design.clone(),
            open: Vec::new(),
        });
        return Err(planner.why_unbuildable(last.unwrap_or_else(|| samples[0].clone())));
    }

    let mut results = results_of(&planner, &found)?;
    let bests = best_of_each(&branches, &found);
    let is_held_back_by_limits =
        !has_winner && found.values().any(|evaluated| evaluated.result.meets_sla);
    let most_demand = match options.most_demand || is_held_back_by_limits {
        true => most_demand::find(study, &branches, search)?,
        false => None,
    };
    let family_best = |(branch, (_, best)): &(&Branch, FoundDesign)| FamilyBest {
        family: branch.name.clone(),
        design: best.result.name.clone(),
    };
    results.search = Some(Search {
        space: study.families.iter().map(space).sum(),
        axes: study.families.iter().flat_map(axes_in_words).collect(),
        simulated: found.len(),
        is_complete,
        is_proven,
        families: bests.iter().map(family_best).collect(),
        frontier: results::frontier(&results.designs)
            .into_iter()
            .map(|design| design.name.clone())
            .collect(),
        most_demand,
    });
    let baseline = found
        .values()
        .find(|evaluated| evaluated.design.role == Role::Baseline);
    if let Some(today) = baseline.filter(|today| today.result.obstacle.is_none()) {
        results.runway = Some(runway(&planner, &today.design)?);
    }
    let Some(winner @ (id, _)) = best_of(&found).filter(|_| has_winner) else {
        return Ok(Answer {
            results,
            planner,
            finalists: None,
        });
    };
    let mut amounts = study.families[id.family].axes.iter().zip(&id.choice);
    results.warnings.extend(match study.minimize {
        Minimize::Cost => amounts.find_map(|(axis, index)| left_out_counts(axis, *index)),
        Minimize::Wait | Minimize::Latency => None,
    });
    let finalists = finalists(study, winner, &bests, &found)?;
    Ok(Answer {
        results,
        planner,
        finalists: Some(finalists),
    })
}

/// What `size` would recommend, for a planner with other prices or another forecast.
pub(crate) fn recommended(
    planner: &Planner,
    tick: &(dyn Fn() + Sync),
) -> Result<Option<DesignSpec>> {
    let study = planner.study;
    let search = SearchOptions {
        goal: Goal::CheapestWithinLimits,
        most_designs: Options::default().most_designs,
        tick,
    };
    let mut found = branch::search(planner, &Branch::all(study), search)?.found;
    proof::prove(planner, &mut found, search)?;
    let best = best_of(&found).filter(|(_, best)| best.result.passes());
    best.map(|(id, _)| study.spec(&study.families[id.family], &id.choice))
        .transpose()
}

/// The cheapest design of a family in which only amounts vary.
pub(crate) fn cheapest(
    planner: &Planner,
    family: &Family,
    options: SearchOptions,
) -> Result<Option<Arc<Evaluated>>> {
    let mut explorer = Explorer::new(planner, family, options);
    least_cost::explore(&mut explorer, &family.choice(0))?;
    Ok(explorer.best().map(|(_, best)| best.clone()))
}

/// Enough designs to meet every mistake in the study before the search begins.
fn checked_samples(study: &Study) -> Result<Vec<OpenDesign>> {
    let mut samples = Vec::new();
    for family in &study.families {
        for choice in family.samples() {
            samples.push(study.design(family, &choice)?);
        }
    }
    let designs: Vec<&Design> = samples.iter().map(|design| &design.settled).collect();
    warnings::check_job_speeds(study, &designs)?;
    Ok(samples)
}

fn results_of(planner: &Planner, found: &Found) -> Result<Results> {
    let study = planner.study;
    let designs = found
        .values()
        .map(|evaluated| evaluated.result.clone())
        .collect();
    let design_of = |index: usize| {
        let DesignId { family, choice } = &found.keys()[index];
        Ok((
            found[index].design.clone(),
            study.families[*family].as_typed(choice),
        ))
    };
    let mut results = conclude(
        planner,
        Command::Size,
        designs,
        reproduce(study)?,
        design_of,
    )?;
    finish(&mut results);
    Ok(results)
}

/// The best first.
fn best_of_each<'a>(
    branches: &'a [Branch],
    found: &'a Found,
) -> Vec<(&'a Branch, FoundDesign<'a>)> {
    let mut bests: Vec<_> = branches
        .iter()
        .filter_map(|branch| Some((branch, branch.best(found)?)))
        .collect();
    bests.sort_by(|(_, (_, a)), (_, (_, b))| a.result.rank(&b.result));
    bests
}

fn finalists(
    study: &Study,
    winner: FoundDesign,
    bests: &[(&Branch, FoundDesign)],
    found: &Found,
) -> Result<Finalists> {
    let finalist = |(id, evaluated): FoundDesign| {
        let spec = study.spec(&study.families[id.family], &id.choice)?;
        Ok(Finalist {
            spec,
            evaluated: evaluated.clone(),
        })
    };
    let (winner_id, _) = winner;
    let others = bests
        .iter()
        .map(|(_, best)| *best)
        .filter(|(id, best)| *id != winner_id && best.result.passes());
    Ok(Finalists {
        winner: finalist(winner)?,
        rivals: others
            .take(MOST_RIVALS)
            .map(finalist)
            .collect::<Result<_>>()?,
        baseline: found
            .values()
            .find(|evaluated| evaluated.design.role == Role::Baseline)
            .cloned(),
        simulated: found.values().cloned().collect(),
    })
}

/// How many designs a family has, however many that is.
fn space(family: &Family) -> f64 {
    family.axes.iter().map(|axis| axis.len() as f64).product()
}

fn axes_in_words(family: &Family) -> impl Iterator<Item = String> {
    family
        .axes
        .iter()
        .map(|axis| format!("{}: {axis}", family.name))
}

/// Counts just below the answer's that the study's range leaves out.
fn left_out_counts(axis: &Axis, index: usize) -> Option<Warning> {
    if !axis.is_count() || axis.len() == 1 {
        return None;
    }
    let key = axis.key();
    let count = axis.amount(index);
    let (message, remedy) = match index.checked_sub(1).map(|below| axis.amount(below)) {
        None if count > 1 => (
            format!("the answer has the smallest `{key}` that the study allows"),
            "lower its `from`, in case fewer nodes would do",
        ),
        Some(below) if count > below + 1 => (
            format!("the study allows no `{key}` between {below} and {count}"),
            "remove its `step`, in case fewer nodes would do",
        ),
        _ => return None,
    };
    Some(Warning::new(WarningKind::SearchAtItsEdge, message, remedy))
}
