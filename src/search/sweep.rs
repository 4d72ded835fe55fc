//! `run`: every design of a study, in parallel.

use indexmap::IndexSet;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::conclude::conclude;
use super::reproduce::reproduce;
use super::shard::{Shard, ShardResults};
use crate::diagnostic::{Error, Result, Warning, WarningKind};
use crate::evaluate::{DesignKey, Planner, warnings};
use crate::results::{Command, DesignResult, Reproduce, Results};
use crate::study::{Choice, Design, Family, OpenDesign, Study};
use crate::units::grouped;

/// Results for more would not fit in memory, nor be read.
const MOST_DESIGNS: u64 = 200_000;

/// A study's designs, all checked, in the order of the file.
pub(crate) struct Sweep<'s> {
    pub planner: Planner<'s>,
    pub designs: Vec<OpenDesign>,
    origins: Vec<(&'s Family, Choice)>,
    pub reproduce: Reproduce,
}

impl<'s> Sweep<'s> {
    pub fn new(study: &'s Study) -> Result<Self> {
        check_size(study).map_err(|error| study.file.locate(error))?;
        let mut origins = Vec::new();
        for family in &study.families {
            origins.extend(family.choices().map(|choice| (family, choice)));
        }
        // Collected in two steps, so that the error is the first in the file and not the first to
        // be met.
        let designs: Vec<_> = origins
            .par_iter()
            .map(|(family, choice)| study.design(family, choice))
            .collect();
        let designs: Vec<OpenDesign> = designs.into_iter().collect::<Result<_>>()?;
        check_names(&designs).map_err(|error| study.file.locate(error))?;
        Ok(Self {
            planner: Planner::new(study),
            designs,
            origins,
            reproduce: reproduce(study)?,
        })
    }

    fn complete(&self, index: usize) -> Result<Design> {
        self.planner.complete(self.designs[index].clone())
    }

    pub(super) fn result_of(&self, index: usize) -> Result<DesignResult> {
        Ok(self.planner.evaluate(self.complete(index)?)?.result)
    }

    /// Designs that simulate alike come together, while the first one's outcome is still
    /// remembered.
    fn in_working_order(
        &self,
        mut wanted: Vec<usize>,
    ) -> impl IndexedParallelIterator<Item = usize> {
        let mut kinds = IndexSet::new();
        wanted.sort_by_cached_key(|index| {
            kinds
                .insert_full(DesignKey::new(&self.designs[*index].settled))
                .0
        });
        wanted.into_par_iter().with_max_len(1)
    }

    /// Calls `done` as each design is finished, in no fixed order.
    pub fn evaluate(
        &self,
        wanted: Vec<usize>,
        done: impl Fn(usize, DesignResult) -> Result<()> + Sync,
    ) -> Result<()> {
        self.in_working_order(wanted)
            .try_for_each(|index| done(index, self.result_of(index)?))
    }

    /// `results` has one for each of the shard's designs.
    pub fn conclude(&self, shard: Shard, results: Vec<DesignResult>) -> Result<ShardResults> {
        if shard == Shard::WHOLE && results.iter().all(|result| result.obstacle.is_some()) {
            return Err(self
                .planner
                .why_unbuildable(self.designs[self.designs.len() - 1].clone()));
        }
        let own: Vec<usize> = shard.designs(self.designs.len()).collect();
        let design_of = |place: usize| {
            let (family, choice) = &self.origins[own[place]];
            Ok((self.complete(own[place])?, family.as_typed(choice)))
        };
        let mut results = conclude(
            &self.planner,
            Command::Run,
            results,
            self.reproduce.clone(),
            design_of,
        )?;
        let designs: Vec<&Design> = self.designs.iter().map(|design| &design.settled).collect();
        if let Err(error) = warnings::check_job_speeds(self.planner.study, &designs) {
            let warning = Warning::new(
                WarningKind::UnknownJobSpeed,
                error.cause(),
                error.remedy().unwrap_or_default(),
            );
            results.warnings.push(warning.clone());
            results.thin_evidence.push(warning);
        }
        Ok(ShardResults { shard, results })
    }

    pub fn run(&self) -> Result<Results> {
        let all = self.in_working_order((0..self.designs.len()).collect());
        let mut numbered: Vec<_> = all
            .map(|index| Ok((index, self.result_of(index)?)))
            .collect::<Result<_>>()?;
        numbered.sort_by_key(|(index, _)| *index);
        let results = numbered.into_iter().map(|(_, result)| result).collect();
        Ok(self.conclude(Shard::WHOLE, results)?.whole())
    }
}

fn check_size(study: &Study) -> Result<()> {
    for Family {
        name, open_pools, ..
    } in &study.families
    {
        if let Some(pool) = open_pools.first() {
            let error = Error::new(format!("pool `{pool}` of design `{name}` has no `count`"));
            let error = error.help("give a number or a range, or let `gpuplan size` find it");
            return Err(error
                .under(pool)
                .under("pools")
                .under(name)
                .under("designs"));
        }
    }
    let count = study.design_count();
    let largest = study.families.iter().max_by_key(|family| family.count());
    let Some(largest) = largest.filter(|_| count > MOST_DESIGNS) else {
        return Ok(());
    };
    let [count, most] = [count, MOST_DESIGNS].map(|count| grouped(count as f64));
    let error = Error::new(format!(
        "the study has {count} designs, and `run` takes up to {most}"
    ));
    Err(error
        .help("narrow the sweeps, or search them with `gpuplan size`")
        .under(&largest.name)
        .under("designs"))
}

fn check_names(designs: &[OpenDesign]) -> Result<()> {
    let mut names = FxHashSet::default();
    for Design { name, family, .. } in designs.iter().map(|design| &design.settled) {
        if !names.insert(name) {
            let error = Error::new(format!("two designs are named `{name}`"));
            return Err(error
                .help("rename one, or remove a repeated value")
                .under(family)
                .under("designs"));
        }
    }
    Ok(())
}
