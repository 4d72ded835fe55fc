//! A study's families, split by node type and supply so that each quote gets a search and a best
//! design of its own.

use std::sync::Arc;

use indexmap::IndexMap;
use rayon::prelude::*;

use super::descent;
use super::explorer::{Explorer, SearchOptions};
use crate::diagnostic::Result;
use crate::evaluate::{Evaluated, Planner};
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

pub(super) struct Searched {
    pub found: Found,
    /// Every combination of settings was searched to the end.
    pub is_complete: bool,
}

pub(super) fn search(
    planner: &Planner,
    branches: &[Branch],
    options: SearchOptions,
) -> Result<Searched> {
    let most_designs = options
        .most_designs
        .div_ceil(branches.len())
        .max(FEWEST_DESIGNS);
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
        let is_complete = descent::search(&mut explorer, &branch.fixed)?;
        let with_id = |(choice, evaluated)| {
            (
                DesignId {
                    family: branch.family,
                    choice,
                },
                evaluated,
            )
        };
        Ok(Searched {
            found: explorer.seen.into_iter().map(with_id).collect(),
            is_complete,
        })
    });
    let mut all = Searched {
        found: Found::new(),
        is_complete: true,
    };
    for searched in each.collect::<Vec<Result<Searched>>>() {
        let searched = searched?;
        all.found.extend(searched.found);
        all.is_complete &= searched.is_complete;
    }
    Ok(all)
}
