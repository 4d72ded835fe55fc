//! How far prices, growth and the speed model's error can move before the recommendation changes.

use std::sync::Arc;

use super::Inputs;
use super::renting::Offer;
use super::variant::{Variant, is_chosen};
use crate::catalog::NodeType;
use crate::cost::{self, YearUse, compare, staged};
use crate::diagnostic::Result;
use crate::plan::Planner;
use crate::plan::edge::largest_factor;
use crate::results::{Life, Sensitivity, Turn};
use crate::study::{Design, Finance, Supply};
use crate::units::Money;

pub(super) fn all(inputs: &Inputs, offers: &[Offer], life: &Life) -> Result<Vec<Sensitivity>> {
    let smaller = smaller(inputs)?;
    let (growth, speed) = rayon::join(|| growth(inputs, life, smaller.as_ref()), || speed(inputs, smaller.as_ref()));
    Ok(prices(inputs, offers).into_iter().chain(growth).chain([speed]).collect())
}

/// Doubles one input.
type Change<'a> = &'a dyn Fn(&mut Design, &mut Finance);

fn prices(inputs: &Inputs, offers: &[Offer]) -> Vec<Sensitivity> {
    let bought = inputs.winner.design.pools.iter().filter(|pool| pool.supply == Supply::Buy && pool.count > 0);
    let nodes: indexmap::IndexSet<&String> = bought.map(|pool| &pool.node.name).collect();
    let of_nodes = nodes.into_iter().filter_map(|name| {
        turns(inputs, offers, format!("price of {name}"), &|design, _| {
            for pool in design.pools.iter_mut().filter(|pool| pool.node.name == *name && pool.supply == Supply::Buy) {
                pool.node = Arc::new(NodeType {
                    price: pool.node.price.map(|price| price * 2.0),
                    ..NodeType::clone(&pool.node)
                });
            }
        })
    });
    let cloud = turns(inputs, offers, "cloud prices".to_owned(), &|design, _| {
        for pool in &mut design.pools {
            let mut node = NodeType::clone(&pool.node);
            let rates = [
                &mut node.hourly.on_demand,
                &mut node.hourly.reserved_1y,
                &mut node.hourly.reserved_3y,
                &mut node.hourly.spot,
            ];
            rates.into_iter().flatten().for_each(|rate| *rate = *rate * 2.0);
            pool.node = Arc::new(node);
        }
        design.savings_plan.iter_mut().for_each(|plan| plan.hourly = plan.hourly * 2.0);
    });
    let electricity =
        turns(inputs, offers, "electricity".to_owned(), &|_, finance| finance.electricity = finance.electricity * 2.0);
    of_nodes.chain(cloud).chain(electricity).collect()
}

/// Costs are linear in each price, so two points give the crossing exactly. None if the input touches no cost.
fn turns(inputs: &Inputs, offers: &[Offer], input: String, change: Change) -> Option<Sensitivity> {
    let finance = &inputs.planner.study.finance;
    let changed = |design: &Design| {
        let (mut design, mut finance) = (design.clone(), finance.clone());
        change(&mut design, &mut finance);
        (design, finance)
    };
    let line = |design: &Design, uses: &[YearUse]| {
        let (other, other_finance) = changed(design);
        (cost::cost(design, uses, finance).total, cost::cost(&other, uses, &other_finance).total)
    };
    let present = |stages: &staged::Stages, finance: &Finance| {
        compare::present_cost(&staged::cash_flow(stages, finance), finance.discount_rate)
    };
    let of_offers = offers.iter().filter(|offer| offer.meets_sla).map(|offer| {
        let stages: Vec<_> = offer.stages.iter().map(|(design, used)| (changed(design).0, used.clone())).collect();
        (
            format!("renting {}", offer.name()),
            (present(&offer.stages, finance), present(&stages, &changed(&stages[0].0).1)),
        )
    });
    let own = line(&inputs.winner.design, &inputs.winner.uses);
    let rivals: Vec<(String, (Money, Money))> = inputs
        .rivals
        .iter()
        .map(|(it, _)| (it.result.label(Some(&inputs.winner.result)), line(&it.design, &it.uses)))
        .chain(of_offers)
        .collect();
    if own.0 == own.1 && rivals.iter().all(|(_, costs)| costs.0 == costs.1) {
        return None;
    }
    let crossings = rivals.iter().filter(|(_, costs)| costs.0 >= own.0).filter_map(|(name, costs)| {
        let at = (costs.0 - own.0).0 / ((own.1 - own.0) - (costs.1 - costs.0)).0;
        (at.is_finite() && at > -1.0).then(|| Turn { at, then: format!("{name} is cheaper") })
    });
    let (down, up): (Vec<Turn>, Vec<Turn>) = crossings.partition(|turn| turn.at.is_sign_negative());
    let nearest = |turns: Vec<Turn>| turns.into_iter().min_by(|a, b| a.at.abs().total_cmp(&b.at.abs()));
    Some(Sensitivity {
        input,
        down: nearest(down),
        up: nearest(up),
        note: rivals.is_empty().then(|| "there is no alternative to compare with".to_owned()),
    })
}

/// The winner with one node fewer in its largest chosen pool that can spare one.
fn smaller(inputs: &Inputs) -> Result<Option<Design>> {
    let mut pools: Vec<_> =
        inputs.winner.design.pools.iter().filter(|it| is_chosen(it) && it.elastic.is_none() && it.count > 0).collect();
    pools.sort_by_key(|pool| std::cmp::Reverse(pool.gpus()));
    for pool in &pools {
        let mut variant = Variant::of(inputs);
        variant.set(&pool.name, "count", pool.count - 1);
        let design = variant.design()?;
        if crate::sim::obstacle(&design).is_none() {
            return Ok(Some(design));
        }
    }
    // Replicas fill every pool, so the node takes some of them with it.
    Ok(pools.first().map(|largest| {
        let mut design = Design { is_degraded: true, ..inputs.winner.design.clone() };
        design.pools.iter_mut().filter(|pool| pool.name == largest.name).for_each(|pool| pool.count -= 1);
        design
    }))
}

const MISSED: &str = "an SLA is missed";
const FEWER: &str = "one node fewer would do";

fn growth(inputs: &Inputs, life: &Life, smaller: Option<&Design>) -> Option<Sensitivity> {
    let planner = inputs.planner;
    let fastest = planner.demand.growth.iter().copied().fold(f64::MIN, f64::max);
    let rate = |factor: f64| (1.0 + fastest.max(0.0)) * factor.powf(planner.years.recip()) - 1.0;
    let least = (1.0 + planner.demand.headroom) / planner.required.largest();
    let holds = |design: &Design, factor: f64| planner.holds(design, &planner.required.times(factor), planner.years);
    let down =
        smaller.filter(|_| least < 1.0).and_then(|design| largest_factor(least..=1.0, |factor| holds(design, factor)));
    let (up, beyond) = (life.spare.filter(|edge| !edge.is_lower_bound), life.spare.filter(|edge| edge.is_lower_bound));
    (planner.years > 0.0).then(|| Sensitivity {
        input: "growth".to_owned(),
        down: down.map(|edge| Turn { at: rate(edge.factor), then: FEWER.to_owned() }),
        up: up.map(|edge| Turn { at: rate(edge.factor), then: MISSED.to_owned() }),
        note: beyond
            .map(|edge| format!("it holds at {:.0}% a year, the most that was tried", rate(edge.factor) * 100.0)),
    })
}

/// Makes every step, batch and job take `factor` times as long.
fn speed(inputs: &Inputs, smaller: Option<&Design>) -> Sensitivity {
    let planner = inputs.planner;
    let holds = |design: &Design, factor: f64| {
        let (mut design, mut workloads) =
            (design.clone(), crate::study::Workloads::clone(&*planner.simulator.workloads(&planner.required)?));
        design
            .deployments
            .iter_mut()
            .for_each(|deployment| deployment.speed.cost = deployment.speed.cost.slowed(factor));
        for stream in &mut workloads.streams {
            Arc::make_mut(&mut stream.trace).jobs.iter_mut().for_each(|job| {
                (job.duration, job.limit) = (job.duration.scaled(factor), job.limit.map(|limit| limit.scaled(factor)));
            });
        }
        Planner::on(planner.study, workloads).holds(&design, &planner.recorded_load(), planner.years)
    };
    let slower = largest_factor(1.0..=2.0, |factor| holds(&inputs.winner.design, factor));
    let faster = smaller.and_then(|design| largest_factor(0.5..=1.0, |factor| holds(design, factor)));
    let errors = inputs
        .winner
        .design
        .deployments
        .iter()
        .filter_map(|it| it.speed.provenance.expected_error)
        .map(|error| error.p90);
    let expected =
        errors.reduce(f64::max).map(|p90| format!("nine in ten predicted speeds are within {:.0}%", p90 * 100.0));
    let beyond = slower.filter(|edge| edge.is_lower_bound).map(|_| "it holds at half the speed".to_owned());
    Sensitivity {
        input: "time that the work takes".to_owned(),
        down: faster.map(|edge| Turn { at: edge.factor - 1.0, then: FEWER.to_owned() }),
        up: slower
            .filter(|edge| !edge.is_lower_bound)
            .map(|edge| Turn { at: edge.factor - 1.0, then: MISSED.to_owned() }),
        note: [beyond, expected].into_iter().flatten().reduce(|a, b| format!("{a}; {b}")),
    }
}
