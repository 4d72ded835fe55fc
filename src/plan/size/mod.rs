//! `size`: the cheapest design that keeps every SLA, found without simulating them all.

mod descent;
mod explorer;
mod neighbours;
mod reverse;

use std::sync::Arc;

use indexmap::IndexMap;
use rayon::prelude::*;

use super::evaluate::Evaluated;
use super::{Planner, case, conclude, doubts};
use crate::cost::least_cost;
use crate::diagnostic::{Result, Warning, WarningKind};
use crate::results::{self, Command, FamilyBest, Results, Search};
use crate::study::{Choice, Design, Family, Study};
pub(super) use explorer::{Explorer, Terms};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Options {
    /// The search stops widening once it has simulated about this many.
    pub most_designs: usize,
    pub most_demand: bool,
    pub with_case: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { most_designs: 2000, most_demand: false, with_case: true }
    }
}

/// A family is split by node type and supply, up to this many ways, so that each quote gets its own best.
const MOST_BRANCHES: usize = 32;
/// Every design that could be cheaper is simulated, if the search then stays within this many.
const PROOF_LIMIT: usize = 64;
/// Counting the designs that could be cheaper takes making each of them.
const MOST_COUNTED: u64 = 5000;

type Found = IndexMap<(usize, Choice), Arc<Evaluated>>;

/// Part of a family: the axes that have a value here are fixed.
struct Branch {
    name: String,
    family: usize,
    fixed: Vec<Option<usize>>,
}

impl Branch {
    fn holds(&self, (family, choice): &(usize, Choice)) -> bool {
        *family == self.family
            && self.fixed.iter().zip(choice).all(|(fixed, index)| fixed.is_none_or(|fixed| fixed == *index))
    }
}

fn branches(study: &Study) -> Vec<Branch> {
    let of_family = |(id, family): (usize, &Family)| {
        let mut all = vec![Branch { name: family.name.clone(), family: id, fixed: vec![None; family.axes.len()] }];
        for (at, axis) in family.axes.iter().enumerate() {
            if matches!(axis.owner(), Some((_, "node" | "supply"))) && all.len() * axis.values.len() <= MOST_BRANCHES {
                let split = |branch: &Branch, index: usize| {
                    let fixed = [&branch.fixed[..at], &[Some(index)], &branch.fixed[at + 1..]].concat();
                    Branch { name: format!("{} {}", branch.name, family.setting(at, index)), family: id, fixed }
                };
                all = all
                    .iter()
                    .flat_map(|branch| (0..axis.values.len()).map(move |index| split(branch, index)))
                    .collect();
            }
        }
        all
    };
    study.families.iter().enumerate().flat_map(of_family).collect()
}

/// Also says whether the search ran to its end.
fn search(planner: &Planner, branches: &[Branch], terms: Terms) -> Result<(Found, bool)> {
    let terms = Terms { most_designs: terms.most_designs.div_ceil(branches.len()).max(16), ..terms };
    let searched = branches.par_iter().with_max_len(1).map(|branch| {
        let mut explorer = Explorer::new(planner, &planner.study.families[branch.family], terms);
        let is_complete = descent::search(&mut explorer, &branch.fixed)?;
        Ok((explorer.seen.into_iter().map(|(choice, it)| ((branch.family, choice), it)).collect(), is_complete))
    });
    let searched: Vec<Result<(Found, bool)>> = searched.collect();
    searched.into_iter().try_fold((Found::new(), true), |(mut all, is_complete), branch| {
        let (found, is_whole) = branch?;
        all.extend(found);
        Ok((all, is_complete && is_whole))
    })
}

fn best_of<'f>(
    found: impl IntoIterator<Item = (&'f (usize, Choice), &'f Arc<Evaluated>)>,
) -> Option<(&'f (usize, Choice), &'f Arc<Evaluated>)> {
    found.into_iter().min_by(|a, b| a.1.result.rank(&b.1.result).then(a.0.cmp(b.0)))
}

pub(crate) fn size(study: &Study, options: Options, tick: &(dyn Fn() + Sync)) -> Result<Results> {
    let samples =
        study.families.iter().flat_map(|family| family.samples().into_iter().map(move |it| study.design(family, &it)));
    let samples: Vec<Design> = samples.collect::<Result<_>>()?;
    doubts::check_job_speeds(study, &samples)?;
    reverse::check(study, options)?;
    let (planner, branches) = (Planner::new(study), branches(study));
    let terms = Terms { most_designs: options.most_designs, heeds_limits: true, stops_at_first: false, tick };
    let (mut found, is_complete) = search(&planner, &branches, terms)?;
    let is_proven = prove(&planner, &mut found, tick)?;
    let has_winner = found.values().any(|it| it.result.passes());
    if !has_winner && study.limits.are_set() {
        found.extend(search(&planner, &branches, Terms { heeds_limits: false, ..terms })?.0);
    }
    found.sort_keys();
    if found.values().all(|it| it.result.obstacle.is_some()) {
        return Err(planner.why_unbuildable(found.values().last().map_or(&samples[0], |it| &it.design).clone()));
    }

    let table_of = |(family, choice): &(usize, Choice)| study.families[*family].table_of(choice);
    let design_of =
        |index: usize| Ok((found[index].design.clone(), table_of(found.get_index(index).expect("it is listed").0)));
    let mut results = planner.conclude(
        Command::Size,
        found.values().map(|it| it.result.clone()).collect(),
        conclude::reproduce(study)?,
        design_of,
    )?;
    conclude::weigh_baseline(&mut results);
    let bests = branches.iter().filter_map(|branch| {
        best_of(found.iter().filter(|(key, _)| branch.holds(key))).map(|(key, it)| (branch, it, key))
    });
    let mut bests: Vec<_> = bests.collect();
    bests.sort_by(|a, b| a.1.result.rank(&b.1.result));
    let is_limited = !has_winner && found.values().any(|it| it.result.meets_sla);
    results.search = Some(Search {
        space: study
            .families
            .iter()
            .map(|family| family.axes.iter().map(|axis| axis.values.len() as f64).product::<f64>())
            .sum(),
        axes: study
            .families
            .iter()
            .flat_map(|family| family.axes.iter().map(|axis| format!("{}: {axis}", family.name)))
            .collect(),
        simulated: found.len(),
        is_complete,
        is_proven,
        families: bests
            .iter()
            .map(|(branch, it, _)| FamilyBest { family: branch.name.clone(), design: it.result.name.clone() })
            .collect(),
        frontier: results::frontier(&results.designs).into_iter().map(|design| design.name.clone()).collect(),
        most_demand: (options.most_demand || is_limited)
            .then(|| reverse::most_demand(study, &branches, terms))
            .transpose()?
            .flatten(),
    });
    if let Some((key, winner)) = best_of(&found).filter(|_| has_winner) {
        results.warnings.extend(at_the_edge(&study.families[key.0], &key.1));
        let rivals = bests.iter().filter(|(_, it, _)| it.result.passes() && it.result.name != winner.result.name);
        let baseline = found.values().find(|it| it.design.is_baseline);
        let inputs = case::Inputs {
            planner: &planner,
            winner,
            table: table_of(key),
            rivals: rivals.take(4).map(|(_, it, key)| (*it, table_of(key))).collect(),
            baseline,
            tick,
        };
        results.case = options.with_case.then(|| case::make(&inputs)).transpose()?;
    }
    Ok(results)
}

/// Simulates whatever could still be cheaper than the best, where that is little. Says whether nothing is left.
fn prove(planner: &Planner, found: &mut Found, tick: &(dyn Fn() + Sync)) -> Result<bool> {
    let study = planner.study;
    if study.families.iter().fold(0, |sum: u64, family| sum.saturating_add(family.count())) > MOST_COUNTED {
        return Ok(false);
    }
    let best =
        found.values().filter(|it| it.result.passes()).map(|it| it.result.cost.total.0).fold(f64::INFINITY, f64::min);
    let mut left = Vec::new();
    for (id, family) in study.families.iter().enumerate() {
        for choice in (0..family.count()).map(|number| family.choice(number)) {
            if found.contains_key(&(id, choice.clone())) {
                continue;
            }
            let design = study.design(family, &choice)?;
            let least = least_cost(&design, &study.finance);
            if least.total.0 >= best || !planner.breaches(&design, &least).is_empty() {
                continue;
            }
            let design = planner.complete(design, &planner.required)?;
            if crate::sim::obstacle(&design).is_none() {
                left.push(((id, choice), design));
                if found.len() + left.len() > PROOF_LIMIT {
                    return Ok(false);
                }
            }
        }
    }
    let evaluated =
        left.into_par_iter().map(|(key, design)| Ok((key, Arc::new(planner.evaluate(design).inspect(|_| tick())?))));
    found.extend(evaluated.collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?);
    Ok(true)
}

/// Counts just below the answer's that the study's ranges leave out.
fn at_the_edge(family: &Family, choice: &Choice) -> Option<Warning> {
    family.axes.iter().zip(choice).filter(|(axis, _)| axis.is_count() && axis.values.len() > 1).find_map(
        |(axis, index)| {
            let (key, count) = (axis.key(), axis.values[*index].as_integer()?);
            let below = axis.values.iter().filter_map(toml::Value::as_integer).filter(|other| *other < count).max();
            let (message, remedy) = match below {
                None if count > 1 => (
                    format!("the answer has the smallest `{key}` that the study allows"),
                    "lower its `from`, in case fewer nodes would do",
                ),
                Some(below) if count - below > 1 => (
                    format!("the study allows no `{key}` between {below} and {count}"),
                    "remove its `step`, in case fewer nodes would do",
                ),
                _ => return None,
            };
            Some(Warning::new(WarningKind::SearchAtItsEdge, message, remedy))
        },
    )
}
