//! The winner's or a finalist's bought nodes, rented instead: in each way that has a price, and
//! sized to keep the same SLAs.

use rayon::prelude::*;

use super::offer::Offer;
use super::swap::{Swap, is_replaced};
use super::{Subject, autoscale, resize, stages};
use crate::catalog::NodeType;
use crate::diagnostic::{Error, Result};
use crate::ledger::{self, Kind, Period, Plan, Stage};
use crate::results::{Commitment, Rental};
use crate::study::{Design, DesignSpec, Finance, Pool, SavingsPlan, Supply};
use crate::units::{Money, Share, Time};

const IDLE_SHUTDOWN: Time = Time::from_secs(600);

#[derive(Default)]
pub(super) struct Rented {
    pub offers: Vec<Offer>,
    /// Ways of renting that have a price but gave no offer, and why.
    pub left_out: Vec<String>,
}

pub(super) fn offers(winner: Subject, rivals: &[Subject]) -> Rented {
    if !winner.design.pools.iter().any(is_replaced) {
        return Rented::default();
    }
    let supplies = [
        Supply::OnDemand,
        Supply::Reserved1y,
        Supply::Reserved3y,
        Supply::Spot,
    ];
    let ways: Vec<_> = supplies
        .into_iter()
        .flat_map(|supply| ways_to_rent(winner, rivals, supply))
        .collect();
    let tried =
        ways.par_iter()
            .with_max_len(1)
            .map(|(subject, swap)| match swap.supply.is_reserved() {
                true => reserved(*subject, swap),
                false => by_the_hour(*subject, swap),
            });
    let mut rented = Rented::default();
    for ((_, swap), offers) in ways.iter().zip(tried.collect::<Vec<_>>()) {
        let why = match offers {
            Ok(offers) if offers.is_empty() => {
                "no number of them that was tried keeps the SLAs".to_owned()
            }
            Ok(offers) => {
                let offers = offers.into_iter();
                rented
                    .offers
                    .extend(offers.map(|offer| offer.or_as_designed(rivals)));
                continue;
            }
            Err(error) => error.cause().to_owned(),
        };
        let nodes = swap.node_names().join(" and ");
        rented.left_out.push(format!(
            "{nodes} {} is left out: {why}.",
            swap.supply.name()
        ));
    }
    rented
}

/// The winner's, and a rival's too if that is cheaper. The GPU that is cheapest to buy need not be
/// the cheapest to rent.
fn ways_to_rent<'a>(
    winner: Subject<'a>,
    rivals: &[Subject<'a>],
    supply: Supply,
) -> Vec<(Subject<'a>, Swap<'a>)> {
    let own = Swap::all(winner, supply);
    let mut to_beat = own
        .iter()
        .map(Swap::hourly_when_always_on)
        .fold(Money::INFINITE, Money::min);
    let mut cheapest_rival = None;
    for rival in rivals {
        for swap in Swap::all(*rival, supply) {
            if swap.hourly_when_always_on() < to_beat && !swap.is_among(&own) {
                to_beat = swap.hourly_when_always_on();
                cheapest_rival = Some((*rival, swap));
            }
        }
    }
    own.into_iter()
        .map(|swap| (winner, swap))
        .chain(cheapest_rival)
        .collect()
}

fn nodes(count: u32) -> String {
    format!("{count} node{}", if count == 1 { "" } else { "s" })
}

/// As a design would have it and, where the load grows, resized each time that its term renews.
fn reserved(subject: Subject, swap: &Swap) -> Result<Vec<Offer>> {
    let rental = Rental::Plain(swap.supply);
    let spec = swap.applied_to(subject.spec);
    let Some(last) = resize::cheapest(subject, &spec, subject.planner, |pool| swap.counts(pool))?
    else {
        return Ok(Vec::new());
    };
    let main_pool = swap.main_pool(&last.design);
    let most = last.design.pools[main_pool].count;
    let fixed = Offer {
        rental,
        sizing: nodes(most),
        meets_sla: true,
        stages: Stage::each_year(&last.design, &last.periods),
        main_pool,
        design: None,
    };
    let is_rented = |pool: &Pool| swap.node_for(pool).is_some();
    let stages = stages::by_year(subject, &spec, &last, rental.term_years(), is_rented)?;
    let first = stages[0].design.pools[main_pool].count;
    let resized = Offer {
        sizing: match first {
            0 => format!("none while your own nodes last, rising to {most}"),
            _ => format!("{}, rising to {most} as terms renew", nodes(first)),
        },
        stages,
        ..fixed.clone()
    };
    let resized = Some(resized).filter(Offer::is_resized);
    Ok([fixed].into_iter().chain(resized).collect())
}

/// On demand, it also gives the best savings plan.
fn by_the_hour(subject: Subject, swap: &Swap) -> Result<Vec<Offer>> {
    let planner = subject.planner;
    let (mut design, sizing) = leanest_by_the_hour(subject, swap)?;
    let main_pool = swap.main_pool(&design);
    let may_commit = swap.supply == Supply::OnDemand && design.savings_plan.is_none();
    let discount = commitment_discount(&design.pools[main_pool]).filter(|_| may_commit);
    if let Some(discount) = discount {
        design.savings_plan = Some(empty_plan(discount));
    }
    let mut rough = planner.abridged();
    rough.required.is_rough = true;
    let evaluated = rough.evaluate(design)?;
    if let Some(obstacle) = &evaluated.result.obstacle {
        return Err(Error::new(obstacle));
    }
    let plain = Offer {
        rental: Rental::Plain(swap.supply),
        sizing: match swap.pools.iter().any(|(_, node)| falls_back(swap, node)) {
            true => {
                format!("{sizing}; on-demand nodes stand in for lost ones, and are in the total")
            }
            false => sizing.to_owned(),
        },
        meets_sla: evaluated.result.meets_sla,
        stages: Stage::each_year(&evaluated.design, &evaluated.periods),
        main_pool,
        design: None,
    };
    let committed =
        discount.and_then(|discount| with_best_plan(&plain, discount, &subject.study.finance));
    Ok([plain].into_iter().chain(committed).collect())
}

/// Tries the leanest way of scaling down first, and says which it took.
fn leanest_by_the_hour(subject: Subject, swap: &Swap) -> Result<(Design, &'static str)> {
    let planner = subject.planner;
    let always_on = swap.applied_to(subject.spec);
    let elastic = made_elastic(&always_on, swap);
    if let Some(design) = autoscale::leanest(subject, &elastic, swap)? {
        return Ok((design, "nodes and replicas scale with the load"));
    }
    let design = subject.what_if(&elastic)?;
    if !planner.holds(&design, &planner.required)?
        && swap.supply == Supply::OnDemand
        && let Some(fixed) =
            resize::cheapest(subject, &always_on, planner, |pool| swap.counts(pool))?
    {
        return Ok((
            fixed.design.clone(),
            "always on, since starting nodes is too slow for the SLAs",
        ));
    }
    Ok((design, "nodes are given back after 10 idle minutes"))
}

fn falls_back(swap: &Swap, node: &NodeType) -> bool {
    swap.supply == Supply::Spot && node.hourly.on_demand.is_some()
}

fn made_elastic(spec: &DesignSpec, swap: &Swap) -> DesignSpec {
    let mut spec = spec.clone();
    for (pool, node) in &swap.pools {
        spec = spec.with_elastic(&pool.name, IDLE_SHUTDOWN);
        if falls_back(swap, node) {
            spec = spec.with_on_demand_fallback(&pool.name);
        }
    }
    spec
}

/// It changes no cost, but has the use kept by the hour.
fn empty_plan(discount: Share) -> SavingsPlan {
    SavingsPlan {
        hourly: Money::ZERO,
        discount,
    }
}

/// None where no commitment pays in any year.
fn with_best_plan(on_demand: &Offer, discount: Share, finance: &Finance) -> Option<Offer> {
    let mut stages = on_demand.stages.clone();
    let mut commitments = Vec::new();
    for stage in &mut stages {
        let hourly = best_commitment(&stage.design, &stage.periods, discount, finance);
        stage.design.savings_plan = Some(SavingsPlan { hourly, discount });
        commitments.push(hourly);
    }
    let sizing = format!(
        "on demand, with {} an hour committed in the first year",
        commitments[0]
    );
    let pays = commitments.iter().any(|hourly| *hourly > Money::ZERO);
    pays.then_some(Offer {
        rental: Rental::SavingsPlan,
        sizing,
        stages,
        ..on_demand.clone()
    })
}

/// For the periods of one year.
fn best_commitment(
    design: &Design,
    periods: &[Period],
    discount: Share,
    finance: &Finance,
) -> Money {
    let mut spends = Vec::new();
    for period in periods {
        let hours = ledger::on_demand_by_hour(design, &period.used, period.year(), finance);
        let weight = period.span.years() / hours.len() as f64;
        spends.extend(hours.into_iter().map(|spend| (spend, weight)));
    }
    ledger::best_commitment(spends, discount.get())
}

/// A savings plan is taken to give what a one-year reservation gives.
fn commitment_discount(pool: &Pool) -> Option<Share> {
    let discount = 1.0 - pool.node.hourly.reserved_1y? / pool.node.hourly.on_demand?;
    (discount > 0.0 && discount < 0.95).then(|| Share::new(discount))
}

/// The best savings plan for a winner that rents on demand.
pub(super) fn commitment(winner: Subject) -> Result<Option<Commitment>> {
    let mut on_demand = winner
        .design
        .pools
        .iter()
        .filter(|pool| pool.supply == Supply::OnDemand && pool.count > 0);
    let plan = winner
        .design
        .savings_plan
        .or_else(|| on_demand.find_map(commitment_discount).map(empty_plan));
    let Some(plan) = plan else { return Ok(None) };
    let with_plan = |hourly| Design {
        savings_plan: Some(SavingsPlan { hourly, ..plan }),
        ..winner.design.clone()
    };
    let finance = &winner.study.finance;
    let design = with_plan(Money::ZERO);
    let costing = winner.planner.costing();
    let periods = costing.periods_of_year(&design, 1, &costing.today(&design)?)?;
    let best = best_commitment(&design, &periods, plan.discount, finance);
    let bill = |hourly| {
        let ledger = Plan::for_design(&with_plan(hourly), &periods, finance).ledger();
        ledger.sum(|entry| entry.kind == Kind::SavingsPlan)
    };
    Ok(Some(Commitment {
        discount: plan.discount.get(),
        hourly: best,
        saves_per_year: bill(plan.hourly) - bill(best),
    }))
}
