//! The price at which the answer changes.
//!
//! The designs that are known give a first threshold, without simulating. The search is then run
//! again short of it, and whatever it finds joins them, until it finds the winner.

use std::sync::Arc;

use indexmap::IndexSet;

use super::{Known, NOT_SEARCHED_AGAIN, overtaken, threshold};
use crate::case::Subject;
use crate::case::offer::Offer;
use crate::diagnostic::Result;
use crate::evaluate::{Evaluated, breaches};
use crate::ledger::{self, Comparison, Plan};
use crate::results::{Consequence, DesignResult, Rental, Sensitivity, Threshold, Varied};
use crate::search::size;
use crate::study::{Design, Price, PriceChange, Supply};
use crate::units::Money;

/// The factors on a price between which a change is looked for.
const LOWEST: f64 = 0.05;
const HIGHEST: f64 = 4.0;
/// How near to a threshold, as a share of the way there, the search is run again.
const NEARLY: f64 = 0.99;
const MOST_SEARCHES: usize = 12;

pub(super) fn sensitivities(
    winner: Subject,
    offers: &[Offer],
    known: &Known,
) -> Result<Vec<Sensitivity>> {
    let mut all = Vec::new();
    for (price, varied) in prices(winner.design) {
        let trial = Trial {
            winner,
            price,
            known,
        };
        let renting_wins = trial.renting_wins(offers);
        let is_touched = |design: &Arc<Evaluated>| {
            trial.result(design, 2.0).cost.total != design.result.cost.total
        };
        let (down, up) = match known.simulated.iter().any(is_touched) {
            true => rayon::join(|| trial.threshold(LOWEST), || trial.threshold(HIGHEST)),
            false if renting_wins.is_some() => (Ok(None), Ok(None)),
            false => continue,
        };
        let (down, up) = (down?, up?);
        let note = match known.may_search_again {
            true => up
                .is_none()
                .then(|| format!("tried up to {HIGHEST} times today's")),
            false => Some(NOT_SEARCHED_AGAIN.to_owned()),
        };
        all.push(Sensitivity {
            renting_wins,
            ..Sensitivity::new(varied, down, up, note)
        });
    }
    Ok(all)
}

fn prices(design: &Design) -> impl Iterator<Item = (Price, Varied)> {
    let bought = design
        .pools
        .iter()
        .filter(|pool| pool.supply == Supply::Buy && pool.count > 0);
    let nodes: IndexSet<String> = bought.map(|pool| pool.node.name.clone()).collect();
    let nodes = nodes
        .into_iter()
        .map(|node| (Price::Node(node.clone()), Varied::NodePrice { node }));
    nodes.chain([
        (Price::Cloud, Varied::CloudPrices),
        (Price::Electricity, Varied::Electricity),
    ])
}

struct Trial<'a> {
    winner: Subject<'a>,
    price: Price,
    known: &'a Known<'a>,
}

impl Trial<'_> {
    fn change(&self, factor: f64) -> PriceChange {
        PriceChange {
            price: self.price.clone(),
            factor,
        }
    }

    fn result(&self, evaluated: &Evaluated, factor: f64) -> DesignResult {
        let study = self.winner.study;
        let change = self.change(factor);
        let design = change.design(&evaluated.design);
        let cost = ledger::cost(&design, &evaluated.periods, &change.finance(&study.finance));
        DesignResult {
            over_limits: breaches(&design, &cost, study),
            cost,
            ..evaluated.result.clone()
        }
    }

    /// The winner, and the best of the others, if it is no longer the answer among them.
    fn loss(&self, rivals: &[Arc<Evaluated>], factor: f64) -> Option<[DesignResult; 2]> {
        let own = self.result(self.winner.evaluated, factor);
        let others = rivals.iter().map(|rival| self.result(rival, factor));
        let best = others
            .min_by(|a, b| a.rank(b))
            .unwrap_or_else(|| own.clone());
        let has_lost = !own.passes() || best.rank(&own).is_lt();
        has_lost.then_some([own, best])
    }

    /// The nearest to today's price, on the way to `far`, among known designs.
    fn crossing(&self, rivals: &mut Vec<Arc<Evaluated>>, mut far: f64) -> Option<Threshold> {
        let mut lost = self.loss(rivals, far)?;
        // Costs are linear in a price, so one that is dearer at both ends is dearer between.
        let [own, _] = &lost;
        let is_dearer = |rival: &Arc<Evaluated>| {
            let then = self.result(rival, far);
            rival.result.passes() && then.passes() && own.passes() && own.rank(&then).is_le()
        };
        rivals.retain(|rival| !is_dearer(rival));
        let mut near = 1.0;
        while f64::abs(far - near) > 1e-8 {
            let middle = f64::midpoint(near, far);
            match self.loss(rivals, middle) {
                Some(designs) => (far, lost) = (middle, designs),
                None => near = middle,
            }
        }
        let [own, best] = &lost;
        Some(overtaken(far - 1.0, own, best, self.known.designs))
    }

    /// What `size` recommends at another price, costed at today's, where that beats the winner.
    fn better(&self, factor: f64) -> Result<Option<Arc<Evaluated>>> {
        let planner = self.winner.planner;
        let study = planner.study.repriced(self.change(factor));
        let Some(spec) = size::recommended(&planner.repriced(&study), self.winner.tick)? else {
            return Ok(None);
        };
        let found = [Arc::new(planner.evaluate(planner.design(&spec)?)?)];
        let is_better = self.loss(&found, factor).is_some();
        Ok(found.into_iter().find(|_| is_better))
    }

    fn threshold(&self, far: f64) -> Result<Option<Threshold>> {
        let mut rivals = self.known.simulated.to_vec();
        rivals.retain(|rival| rival.result.meets_sla);
        let mut nearest = self.crossing(&mut rivals, far);
        if !self.known.may_search_again {
            return Ok(nearest);
        }
        let mut share = NEARLY;
        for _ in 0..MOST_SEARCHES {
            let change = nearest.as_ref().map_or(far - 1.0, |threshold| threshold.at);
            match self.better(1.0 + change * share)? {
                Some(better) => {
                    rivals.push(better);
                    nearest = self.crossing(&mut rivals, 1.0 + change);
                    // Many designs may lie between, so the next search halves the way.
                    share = 0.5;
                }
                None if share < NEARLY => share = NEARLY,
                None => break,
            }
        }
        Ok(nearest)
    }

    /// The nearest change at which an offer that is dearer now would be cheaper.
    fn renting_wins(&self, offers: &[Offer]) -> Option<Threshold> {
        let saving = |offer: &Offer, factor: f64| {
            let change = self.change(factor);
            let finance = change.finance(&self.winner.study.finance);
            let mut stages = offer.stages.clone();
            for stage in &mut stages {
                stage.design = change.design(&stage.design);
            }
            let other = Plan::in_stages(&stages, &finance).ledger();
            let own = self.result(self.winner.evaluated, factor).cost.ledger;
            Comparison::new(&own, &other, self.winner.awaited_delivery)
                .saving(finance.discount_rate)
        };
        // A commitment would be chosen anew at another price.
        let linear = offers
            .iter()
            .filter(|offer| offer.meets_sla && offer.rental != Rental::SavingsPlan);
        let mut changes = Vec::new();
        for offer in linear {
            let now = saving(offer, 1.0);
            if now < Money::ZERO {
                return None;
            }
            changes.push((now / (now - saving(offer, 2.0)), offer));
        }
        changes.retain(|(change, _)| (LOWEST..=HIGHEST).contains(&(1.0 + change)));
        let (at, offer) = changes
            .into_iter()
            .min_by(|(a, _), (b, _)| a.abs().total_cmp(&b.abs()))?;
        let then = format!("renting {} is cheaper", offer.name());
        Some(threshold(at, Consequence::RentingWins, &then))
    }
}
