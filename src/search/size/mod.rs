//! `size`: the cheapest design that keeps every SLA, found without simulating them all.
//!
//! A family is split into `branch`es by quote. In each, `descent` goes through the settings, a
//! `line` sizes the replicas for one combination of them, and `least_cost` or `least_delay` finds
//! its `counts` of nodes. Then `neighbours` and `proof` look for what was missed.

mod branch;
mod counts;
mod descent;
mod explorer;
mod guess;
mod least_cost;
mod least_delay;
mod line;
mod most_demand;
mod nearest;
mod neighbours;
mod proof;
mod spend;
mod surroundings;

use std::sync::Arc;

use super::conclude::{conclude, finish};
use super::reproduce::reproduce;
use super::shard::Shard;
use crate::diagnostic::{Result, Warning, WarningKind};
use crate::evaluate::{Evaluated, Planner, Session, runway, warnings};
use crate::results::{
    self, Command, DesignResult, Enlarged, FamilyBest, MostDemand, Proof, Results, Search,
    Unfinished,
};
use crate::study::{Axis, AxisKind, Design, DesignSpec, Family, Minimize, OpenDesign, Role, Study};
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

impl Options {
    fn for_search<'a>(self, study: &Study, tick: &'a (dyn Fn() + Sync)) -> SearchOptions<'a> {
        SearchOptions {
            goal: match study.minimize {
                Minimize::Cost => Goal::CheapestWithinLimits,
                Minimize::Wait | Minimize::Latency => Goal::LeastDelayWithinLimits,
            },
            most_designs: self.most_designs,
            tick,
        }
    }
}

/// How many shards of a search can have work.
pub(crate) fn most_shards(study: &Study) -> usize {
    Branch::all(study).len()
}

/// Leaves the outcomes of one part of the search in the session's archive. Gives how many designs
/// that took.
pub(crate) fn simulate_shard(
    study: &Study,
    options: Options,
    shard: Shard,
    session: &Arc<Session>,
) -> Result<usize> {
    checked_samples(study)?;
    spend::check_is_bounded(study)?;
    let planner = Planner::in_session(study, session.clone());
    let search = options.for_search(study, &|| ());
    let searched = branch::search_shard(&planner, &Branch::all(study), shard, search)?;
    Ok(searched.tried.len())
}

/// The results of a search, and what is needed to ask further questions about its winner.
pub(crate) struct Answer<'s> {
    pub results: Results,
    /// With the outcomes that it remembers.
    pub planner: Planner<'s>,
    pub baseline: Option<Arc<Evaluated>>,
    /// None where nothing passes.
    pub finalists: Option<Finalists>,
}

pub(crate) struct Finalists {
    pub winner: Finalist,
    /// The best of the other branches that pass.
    pub rivals: Vec<Finalist>,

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
    session: &Arc<Session>,
    tick: &(dyn Fn() + Sync),
) -> Result<Answer<'s>> {
    let samples = checked_samples(study)?;
    if options.most_demand {
        most_demand::check_limits(study)?;
    }
    spend::check_is_bounded(study)?;
    let planner = Planner::in_session(study, session.clone());
    let branches = Branch::all(study);
    let search = options.for_search(study, tick);
    let mut searched = branch::search(&planner, &branches, search)?;
    let followed_up = follow_up(&planner, &branches, &mut searched, search, options);
    let findings = session.unless_stopped(followed_up)?;
    session.concluding(|| {
        if findings.is_none() {
            searched.cost_the_cheapest_trial(&planner, search)?;
            searched.winner().ok_or_else(|| session.stopped_early())?;
        }
        answer(planner, &branches, searched, findings, &samples[0])
    })
}

/// What is learnt once the search itself is over.
#[derive(Default)]
struct Findings {
    proof: Proof,
    enlarged: Option<Enlarged>,
    most_demand: Option<MostDemand>,
}

fn follow_up(
    planner: &Planner,
    branches: &[Branch],
    searched: &mut Searched,
    search: SearchOptions,
    options: Options,
) -> Result<Findings> {
    if planner.study.minimize != Minimize::Cost {
        spend::trace_curve(planner, searched, search)?;
    }
    let mut findings = Findings {
        proof: proof::prove(planner, searched, search)?,
        ..Findings::default()
    };
    surroundings::list(planner, searched, search)?;
    let mut is_held_back_by_limits = false;
    if searched.winner().is_none() {
        findings.enlarged = look_beyond(planner, branches, searched, search)?;
        is_held_back_by_limits = searched
            .found
            .values()
            .any(|evaluated| evaluated.result.meets_sla);
    }
    if options.most_demand || is_held_back_by_limits {
        findings.most_demand = most_demand::find(planner, branches, search)?;
    }
    Ok(findings)
}

/// There are no `findings` if the search was stopped. `sample` is any of the study's designs.
fn answer<'s>(
    planner: Planner<'s>,
    branches: &[Branch],
    searched: Searched,
    findings: Option<Findings>,
    sample: &OpenDesign,
) -> Result<Answer<'s>> {
    let study = planner.study;
    let has_winner = searched.winner().is_some();
    let is_stopped = findings.is_none();
    let Findings {
        proof,
        enlarged,
        most_demand,
    } = findings.unwrap_or_default();
    let Searched {
        mut found,
        tried,
        is_partial,
    } = searched;
    found.sort_keys();
    if found
        .values()
        .all(|evaluated| evaluated.result.obstacle.is_some())
    {
        let last = found.values().last().map(|last| OpenDesign {
            settled: last.design.clone(),
            open: Vec::new(),
        });
        return Err(planner.why_unbuildable(last.unwrap_or_else(|| sample.clone())));
    }

    let mut results = results_of(&planner, &found)?;
    let bests = best_of_each(branches, &found);
    let family_best = |(branch, (_, best)): &(&Branch, FoundDesign)| FamilyBest {
        family: branch.name.clone(),
        design: best.result.name.clone(),
    };
    results.search = Some(Search {
        space: study.families.iter().map(space).sum(),
        axes: study.families.iter().flat_map(axes_in_words).collect(),
        simulated: tried.len().max(found.len()),
        is_complete: !is_partial,
        is_proven: proof == Proof::Whole,
        proof,
        pool_order: results.best().map(pool_order).unwrap_or_default(),
        enlarged,
        unfinished: None,
        families: bests.iter().map(family_best).collect(),
        frontier: results::frontier(&results.designs)
            .into_iter()
            .map(|design| design.name.clone())
            .collect(),
        most_demand,
    });
    if is_stopped {
        mark_unfinished(&mut results, Unfinished::Search, &planner.evaluator.session);
    }
    let baseline = found
        .values()
        .find(|evaluated| evaluated.design.role == Role::Baseline)
        .cloned();
    if let Some(today) = baseline
        .as_ref()
        .filter(|today| today.result.obstacle.is_none() && !is_stopped)
    {
        results.runway = Some(runway(&planner, &today.design)?);
    }
    let Some(winner @ (id, _)) = best_of(&found).filter(|_| has_winner) else {
        return Ok(Answer {
            results,
            planner,
            baseline,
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
        baseline,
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
    let mut searched = branch::search(planner, &Branch::all(study), search)?;
    proof::prove(planner, &mut searched, search)?;
    let best = searched.winner();
    best.map(|(id, _)| study.spec(&study.families[id.family], &id.choice))
        .transpose()
}

pub(crate) fn mark_unfinished(results: &mut Results, part: Unfinished, session: &Session) {
    let message = match part {
        Unfinished::Search => "the search was stopped, so this is only the best design so far",
        Unfinished::Case => "the search is done, but it was stopped before the case for its answer",
    };
    let warning = Warning::new(WarningKind::Stopped, message, session.remedy());
    if part == Unfinished::Search {
        results.thin_evidence.insert(0, warning.clone());
    }
    results.warnings.push(warning);
    if let Some(search) = &mut results.search {
        search.unfinished = Some(part);
    }
}

/// Where nothing passes, finds what would: beyond the limits, or else beyond the study's ranges.
fn look_beyond(
    planner: &Planner,
    branches: &[Branch],
    searched: &mut Searched,
    options: SearchOptions,
) -> Result<Option<Enlarged>> {
    if planner.study.limits.are_set() {
        let at_any_cost = SearchOptions {
            goal: Goal::CheapestAtAnyCost,
            ..options
        };
        let beyond_limits = branch::search(planner, branches, at_any_cost)?;
        searched.found.extend(beyond_limits.found);
        searched.tried.extend(beyond_limits.tried);
    }
    nearest::shrink(planner, searched, options)?;
    if searched
        .found
        .values()
        .any(|evaluated| evaluated.result.meets_sla)
    {
        return Ok(None);
    }
    nearest::enlarge(planner, searched, options)
}

/// The cheapest design of a family in which only amounts vary.
pub(crate) fn cheapest(
    planner: &Planner,
    family: &Family,
    options: SearchOptions,
) -> Result<Option<Arc<Evaluated>>> {
    cheapest_near(planner, family, options, |_| None)
}

/// The same, sooner, where `expected_nodes` has a good guess for a pool.
pub(crate) fn cheapest_near(
    planner: &Planner,
    family: &Family,
    options: SearchOptions,
    expected_nodes: impl Fn(&str) -> Option<f64>,
) -> Result<Option<Arc<Evaluated>>> {
    let mut explorer = Explorer::new(planner, family, options);
    for (at, axis) in family.axes.iter().enumerate() {
        if let AxisKind::Count { pool } = axis.kind() {
            explorer
                .expected_nodes
                .extend(expected_nodes(pool).map(|nodes| (at, nodes)));
        }
    }
    least_cost::explore(&mut explorer, &family.choice(0))?;
    Ok(explorer.best().map(|(_, best)| best.clone()))
}

fn pool_order(design: &DesignResult) -> Vec<String> {
    let fixed = design
        .pools
        .iter()
        .filter(|pool| pool.count > 0 && !pool.elastic);
    let names: Vec<String> = fixed.map(|pool| pool.name.clone()).collect();
    if names.len() > 1 && !design.jobs.is_empty() {
        names
    } else {
        Vec::new()
    }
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
