//! Making sure of the answer by simulating whatever could still be better, where that is little.

use rayon::prelude::*;

use super::branch::{DesignId, Searched};
use super::explorer::{Explorer, SearchOptions, could_beat, spare_trials};
use crate::diagnostic::Result;
use crate::evaluate::Planner;
use crate::results::{DesignResult, Proof};
use crate::sim;
use crate::study::{Choice, Family};

/// Counting the designs that could be better takes making each of them.
const MOST_COUNTED: usize = 5000;

pub(super) fn prove(
    planner: &Planner,
    searched: &mut Searched,
    options: SearchOptions,
) -> Result<Proof> {
    let mut census = Census {
        planner,
        searched,
        best: searched.winner().map(|(_, best)| &best.result),
        options,
        most_untried: spare_trials(planner)
            .min(options.most_designs.saturating_sub(searched.tried.len())),
        counted: 0,
        untried: Vec::new(),
        has_open_placements: false,
    };
    for (index, family) in planner.study.families.iter().enumerate() {
        if !census.count(index, family)? {
            return Ok(Proof::Untried);
        }
    }
    let proof = match census.has_open_placements {
        true => Proof::ApartFromPlacements,
        false => Proof::Whole,
    };
    let tried = census
        .untried
        .into_par_iter()
        .map(|DesignId { family, choice }| {
            let mut explorer = Explorer::new(planner, &planner.study.families[family], options);
            explorer.evaluate_if_it_holds(&choice)?;
            Ok((family, explorer))
        });
    for entry in tried.collect::<Vec<Result<_>>>() {
        let (family, explorer) = entry?;
        searched.add(family, explorer);
    }
    Ok(proof)
}

/// The designs that could be better than the best so far.
struct Census<'a> {
    planner: &'a Planner<'a>,
    searched: &'a Searched,
    best: Option<&'a DesignResult>,
    options: SearchOptions<'a>,
    most_untried: usize,
    counted: usize,
    untried: Vec<DesignId>,
    /// Some of them leave a service's replicas or pool open.
    has_open_placements: bool,
}

impl Census<'_> {
    /// False if they are too many.
    fn count(&mut self, index: usize, family: &Family) -> Result<bool> {
        // Counts turn fastest. Once a design is too dear, so are those with more nodes.
        let mut wheels: Vec<usize> = (0..family.axes.len()).collect();
        wheels.sort_by_key(|axis| !family.axes[*axis].is_count());
        let mut choice: Choice = vec![0; wheels.len()];
        loop {
            let id = DesignId {
                family: index,
                choice: choice.clone(),
            };
            if !self.note(id, family)? {
                let counts = wheels.iter().filter(|axis| family.axes[**axis].is_count());
                for &axis in counts {
                    if std::mem::replace(&mut choice[axis], family.axes[axis].last()) > 0 {
                        break;
                    }
                }
            }
            if self.counted > MOST_COUNTED || self.untried.len() > self.most_untried {
                return Ok(false);
            }
            let can_turn = |axis: &usize| choice[*axis] < family.axes[*axis].last();
            let Some(turning) = wheels.iter().position(can_turn) else {
                return Ok(true);
            };
            choice[wheels[turning]] += 1;
            for axis in &wheels[..turning] {
                choice[*axis] = 0;
            }
        }
    }

    /// Says whether it is cheap enough.
    fn note(&mut self, id: DesignId, family: &Family) -> Result<bool> {
        let study = self.planner.study;
        let design = study.design(family, &id.choice)?;
        self.counted += 1;
        if !could_beat(study, self.options.goal, &design.settled, self.best) {
            return Ok(false);
        }
        self.has_open_placements |= !design.open.is_empty();
        let is_known = self.searched.found.contains_key(&id)
            || self
                .searched
                .tried
                .get(&id)
                .is_some_and(|trial| !trial.meets_sla);
        if !is_known && sim::obstacle(&self.planner.complete(design)?).is_none() {
            self.untried.push(id);
        }
        Ok(true)
    }
}
