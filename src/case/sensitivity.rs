//! How far prices, growth and the speed model's error can move before the recommendation changes.

use indexmap::IndexSet;

use super::Subject;
use super::offer::Offer;
use crate::diagnostic::Result;
use crate::evaluate::{Evaluated, Price, Scenario, largest_factor};
use crate::ledger::{
    self,
    staged::{self, Stage},
};
use crate::results::{Edge, Life, Sensitivity, Threshold, Varied};
use crate::sim;
use crate::study::{Design, Finance, PoolId, Supply};
use crate::units::Money;

const MISSED: &str = "an SLA is missed";
const FEWER: &str = "one node fewer would do";

pub(super) fn all(
    winner: Subject,
    rivals: &[Subject],
    offers: &[Offer],
    life: &Life,
) -> Result<Vec<Sensitivity>> {
    let smaller = one_node_fewer(winner)?;
    let smaller = smaller.as_ref();
    let (growth, speed) = rayon::join(
        || to_growth(winner, life, smaller),
        || to_speed(winner, smaller),
    );
    let mut all: Vec<_> = prices(winner.design)
        .filter_map(|price| to_price(winner, rivals, offers, price))
        .collect();
    all.extend(growth);
    all.push(speed);
    Ok(all)
}

fn prices(design: &Design) -> impl Iterator<Item = Price> {
    let bought = design
        .pools
        .iter()
        .filter(|pool| pool.supply == Supply::Buy && pool.count > 0);
    let nodes: IndexSet<String> = bought.map(|pool| pool.node.name.clone()).collect();
    nodes
        .into_iter()
        .map(Price::Node)
        .chain([Price::Cloud, Price::Electricity])
}

/// A total cost against one price. It is linear, so two points give it exactly.
#[derive(Clone, Copy)]
struct CostLine {
    now: Money,
    at_double: Money,
}

impl CostLine {
    fn of_design(
        Evaluated { design, uses, .. }: &Evaluated,
        doubled: &Scenario,
        finance: &Finance,
    ) -> Self {
        Self {
            now: ledger::cost(design, uses, finance).total,
            at_double: ledger::cost(&doubled.repriced(design), uses, &doubled.finance(finance))
                .total,
        }
    }

    fn of_offer(offer: &Offer, doubled: &Scenario, finance: &Finance) -> Self {
        let repriced = |stage: &Stage| Stage {
            design: doubled.repriced(&stage.design),
            used: stage.used.clone(),
        };
        let stages: Vec<Stage> = offer.stages.iter().map(repriced).collect();
        Self {
            now: staged::present_cost(&offer.stages, finance),
            at_double: staged::present_cost(&stages, &doubled.finance(finance)),
        }
    }

    fn slope(self) -> Money {
        self.at_double - self.now
    }

    /// The change in the price, as a share of it, at which a dearer line comes level with this one.
    fn overtaken_by(self, other: Self) -> Option<f64> {
        let change = (other.now - self.now) / (self.slope() - other.slope());
        (other.now >= self.now && change.is_finite() && change > -1.0).then_some(change)
    }
}

/// None if the price touches no cost.
fn to_price(
    winner: Subject,
    rivals: &[Subject],
    offers: &[Offer],
    price: Price,
) -> Option<Sensitivity> {
    let finance = &winner.study.finance;
    let doubled = winner.planner.required.with_price_times(price.clone(), 2.0);
    let own = CostLine::of_design(winner.evaluated, &doubled, finance);
    let mut alternatives = Vec::new();
    for rival in rivals {
        let name = rival.evaluated.result.label(Some(&winner.evaluated.result));
        alternatives.push((
            name,
            CostLine::of_design(rival.evaluated, &doubled, finance),
        ));
    }
    for offer in offers.iter().filter(|offer| offer.meets_sla) {
        alternatives.push((
            format!("renting {}", offer.name()),
            CostLine::of_offer(offer, &doubled, finance),
        ));
    }
    let is_flat = |line: &CostLine| line.slope() == Money::ZERO;
    if is_flat(&own) && alternatives.iter().all(|(_, line)| is_flat(line)) {
        return None;
    }
    let thresholds = alternatives.iter().filter_map(|(name, line)| {
        own.overtaken_by(*line).map(|at| Threshold {
            at,
            then: format!("{name} is cheaper"),
        })
    });
    let (down, up): (Vec<_>, Vec<_>) =
        thresholds.partition(|threshold| threshold.at.is_sign_negative());
    let nearest = |all: Vec<Threshold>| {
        all.into_iter()
            .min_by(|a, b| a.at.abs().total_cmp(&b.at.abs()))
    };
    let note = alternatives
        .is_empty()
        .then(|| "there is no alternative to compare with".to_owned());
    let varied = match price {
        Price::Node(node) => Varied::NodePrice { node },
        Price::Cloud => Varied::CloudPrices,
        Price::Electricity => Varied::Electricity,
    };
    Some(Sensitivity::new(varied, nearest(down), nearest(up), note))
}

/// The winner with one node fewer in its largest chosen pool that can spare one.
fn one_node_fewer(winner: Subject) -> Result<Option<Design>> {
    let pools = &winner.design.pools;
    let can_shrink = |id: &PoolId| {
        pools[*id].is_chosen() && pools[*id].elastic.is_none() && pools[*id].count > 0
    };
    let mut largest_first: Vec<PoolId> = (0..pools.len()).filter(can_shrink).collect();
    largest_first.sort_by_key(|id| std::cmp::Reverse(pools[*id].gpus()));
    for pool in largest_first.iter().map(|id| &pools[*id]) {
        let design = winner.what_if(&winner.spec.with_count(&pool.name, pool.count - 1))?;
        if sim::obstacle(&design).is_none() {
            return Ok(Some(design));
        }
    }
    // Replicas fill every pool, so the node takes some of them with it.
    let Some(&largest) = largest_first.first() else {
        return Ok(None);
    };
    let mut design = winner.design.clone();
    design.degrade(largest, pools[largest].count - 1);
    Ok(Some(design))
}

fn to_growth(
    Subject { planner, .. }: Subject,
    life: &Life,
    smaller: Option<&Design>,
) -> Option<Sensitivity> {
    let required = &planner.required;
    if required.years <= 0.0 {
        return None;
    }
    // The yearly growth that would bring the load to this edge.
    let rate = |edge: Edge| {
        (1.0 + planner.demand.fastest_growth().max(0.0)) * edge.factor.powf(required.years.recip())
            - 1.0
    };
    let without_growth = (1.0 + planner.demand.headroom) / required.load.largest();
    let fewer_would_do = smaller.filter(|_| without_growth < 1.0).and_then(|design| {
        largest_factor(without_growth..=1.0, |factor| {
            planner.holds(design, &required.with_load_times(factor))
        })
    });
    let down = fewer_would_do.map(|edge| Threshold {
        at: rate(edge),
        then: FEWER.to_owned(),
    });
    let (up, note) = match life.spare {
        Some(edge) if edge.is_lower_bound => (
            None,
            Some(format!(
                "it holds at {:.0}% a year, the most that was tried",
                rate(edge) * 100.0
            )),
        ),
        Some(edge) => (
            Some(Threshold {
                at: rate(edge),
                then: MISSED.to_owned(),
            }),
            None,
        ),
        None => (None, None),
    };
    Some(Sensitivity::new(Varied::Growth, down, up, note))
}

fn to_speed(
    Subject {
        planner, design, ..
    }: Subject,
    smaller: Option<&Design>,
) -> Sensitivity {
    let holds =
        |design: &Design, factor: f64| planner.holds(design, &planner.required.slowed(factor));
    let slowest = largest_factor(1.0..=2.0, |factor| holds(design, factor));
    let fewer_would_do =
        smaller.and_then(|smaller| largest_factor(0.5..=1.0, |factor| holds(smaller, factor)));
    let threshold = |edge: Edge, then: &str| Threshold {
        at: edge.factor - 1.0,
        then: then.to_owned(),
    };
    let down = fewer_would_do.map(|edge| threshold(edge, FEWER));
    let up = slowest
        .filter(|edge| !edge.is_lower_bound)
        .map(|edge| threshold(edge, MISSED));

    let mut notes = Vec::new();
    if slowest.is_some_and(|edge| edge.is_lower_bound) {
        notes.push("it holds at half the speed".to_owned());
    }
    let errors = design
        .deployments
        .iter()
        .filter_map(|deployment| deployment.speed.provenance.expected_error);
    if let Some(p90) = errors.map(|error| error.p90).reduce(f64::max) {
        notes.push(format!(
            "nine in ten predicted speeds are within {:.0}%",
            p90 * 100.0
        ));
    }
    Sensitivity::new(
        Varied::Speed,
        down,
        up,
        (!notes.is_empty()).then(|| notes.join("; ")),
    )
}
