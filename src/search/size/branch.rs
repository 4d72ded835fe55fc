//! A study's families, split by node type and supply so that each quote gets a search and a best
//! design of its own.

use std::sync::Arc;

use indexmap::IndexMap;
use rayon::prelude::*;

use super::descent;
use super::explorer::{Explorer, SearchOptions, Trial};
use crate::diagnostic::Result;
use crate::evaluate::{Evaluated, Planner};
use crate::search::shard::Shard;
use crate::study::{AxisKind, Choice, Family, Study};

/// For one family.
const MOST_BRANCHES: usize = 32;
/// However many branches share the budget.
const FEWEST_DESIGNS: usize = 16;

/// One of a study's designs. They sort in the order of the file.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct DesignId {
    pub family: usize,
    pub choice: Choice,
}

pub(super) type Found = IndexMap<DesignId, Arc<Evaluated>>;
pub(super) type FoundDesign<'f> = (&'f DesignId, &'f Arc<Evaluated>);

pub(super) fn best_of<'f>(
    found: impl IntoIterator<Item = FoundDesign<'f>>,
) -> Option<FoundDesign<'f>> {
    found
        .into_iter()
        .min_by(|(a_id, a), (b_id, b)| a.result.rank(&b.result).then(a_id.cmp(b_id)))
}

/// Part of a family: the axes that have an index here are fixed.
#[derive(Clone)]
pub(super) struct Branch {
    pub name: String,
    family: usize,
    fixed: Vec<Option<usize>>,
}

impl Branch {
    pub fn all(study: &Study) -> Vec<Self> {
        study
            .families
            .iter()
            .enumerate()
            .flat_map(|(id, family)| Self::split(id, family))
            .collect()
    }

    fn split(id: usize, family: &Family) -> Vec<Self> {
        let mut branches = vec![Self {
            name: family.name.clone(),
            family: id,
            fixed: vec![None; family.axes.len()],
        }];
        for (at, axis) in family.axes.iter().enumerate() {
            if axis.kind() == AxisKind::Offer && branches.len() * axis.len() <= MOST_BRANCHES {
                let each_value = |branch: Self| {
                    (0..axis.len()).map(move |index| branch.fixing(family, at, index))
                };
                branches = branches.into_iter().flat_map(each_value).collect();
            }
        }
        branches
    }

    fn fixing(&self, family: &Family, axis: usize, index: usize) -> Self {
        let mut branch = Self {
            name: format!("{} {}", self.name, family.setting(axis, index)),
            ..self.clone()
        };
        branch.fixed[axis] = Some(index);
        branch
    }

    fn contains(&self, id: &DesignId) -> bool {
        let mut indexes = self.fixed.iter().zip(&id.choice);
        id.family == self.family
            && indexes.all(|(fixed, index)| fixed.is_none_or(|fixed| fixed == *index))
    }

    pub fn best<'f>(&self, found: &'f Found) -> Option<FoundDesign<'f>> {
        best_of(found.iter().filter(|(id, _)| self.contains(id)))
    }
}

#[derive(Default)]
pub(super) struct Searched {
    pub found: Found,
    /// Those, and the ones that were only screened.
    pub tried: IndexMap<DesignId, Trial>,
    /// Some combination of settings was not searched to the end.
    pub is_partial: bool,
}

impl Searched {
    pub fn add(&mut self, family: usize, explorer: Explorer) {
        let id = |choice| DesignId { family, choice };
        let seen = explorer.seen.into_iter();
        self.found
            .extend(seen.map(|(choice, evaluated)| (id(choice), evaluated)));
        let tried = explorer.tried.into_iter();
        self.tried
            .extend(tried.map(|(choice, trial)| (id(choice), trial)));
    }

    /// To go on in one family, with what is known of it.
    pub fn explorer<'a>(
        &self,
        planner: &'a Planner<'a>,
        family: usize,
        options: SearchOptions<'a>,
    ) -> Explorer<'a> {
        let mut explorer = Explorer::new(planner, &planner.study.families[family], options);
        for (id, evaluated) in self.found.iter().filter(|(id, _)| id.family == family) {
            explorer.seen.insert(id.choice.clone(), evaluated.clone());
        }
        for (id, trial) in self.tried.iter().filter(|(id, _)| id.family == family) {
            explorer.tried.insert(id.choice.clone(), trial.clone());
        }
        explorer
    }

    /// A search that was stopped may have seen a design hold without having costed it.
    pub fn cost_the_cheapest_trial(
        &mut self,
        planner: &Planner,
        options: SearchOptions,
    ) -> Result<()> {
        for family in 0..planner.study.families.len() {
            let mut explorer = self.explorer(planner, family, options);
            explorer.cost_the_cheapest_trial()?;
            self.add(family, explorer);
        }
        Ok(())
    }

    pub fn winner(&self) -> Option<FoundDesign<'_>> {
        best_of(&self.found).filter(|(_, best)| best.result.passes())
    }
}

pub(super) fn search(
    planner: &Planner,
    branches: &[Branch],
    options: SearchOptions,
) -> Result<Searched> {
    search_shard(planner, branches, Shard::WHOLE, options)
}

/// No branch depends on another, so a shard simulates just what a whole search does for its own.
pub(super) fn search_shard(
    planner: &Planner,
    branches: &[Branch],
    shard: Shard,
    options: SearchOptions,
) -> Result<Searched> {
    let most_designs = options
        .most_designs
        .div_ceil(branches.len())
        .max(FEWEST_DESIGNS);
    let branches: Vec<&Branch> = shard
        .designs(branches.len())
        .map(|index| &branches[index])
        .collect();
    let each = branches.par_iter().with_max_len(1).map(|branch| {
        let family = &planner.study.families[branch.family];
        let mut explorer = Explorer::new(
            planner,
            family,
            SearchOptions {
                most_designs,
                ..options
            },
        );
        let is_complete = descent::search(&mut explorer, &branch.fixed);
        let is_complete = planner.evaluator.session.unless_stopped(is_complete)?;
        Ok((explorer, is_complete == Some(true)))
    });
    let mut all = Searched::default();
    for (branch, searched) in branches.iter().zip(each.collect::<Vec<Result<_>>>()) {
        let (explorer, is_complete) = searched?;
        all.add(branch.family, explorer);
        all.is_partial |= !is_complete;
    }
    Ok(all)
}
