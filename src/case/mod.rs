//! The case for the design that `size` chose: how long it lasts, what else would do, and how sure
//! the choice is.

mod api;
mod autoscale;
mod dedicated;
mod future;
mod neighbours;
mod offer;
mod renting;
mod resize;
mod schedule;
mod sensitivity;
mod swap;
mod weeks;

use std::sync::Arc;

use crate::diagnostic::Result;
use crate::evaluate::{Evaluated, Planner};
use crate::ledger::compare;
use crate::results::{Case, Results, Return};
use crate::search::size::{Answer, Finalist, Finalists};
use crate::study::{Design, DesignSpec, Study};
use crate::units::Money;

/// A finalist, and the means to ask questions about it.
#[derive(Clone, Copy)]
struct Subject<'a> {
    study: &'a Study,
    planner: &'a Planner<'a>,
    spec: &'a DesignSpec,
    evaluated: &'a Arc<Evaluated>,
    design: &'a Design,
    tick: &'a (dyn Fn() + Sync),
}

impl<'a> Subject<'a> {
    fn new(finalist: &'a Finalist, planner: &'a Planner<'a>, tick: &'a (dyn Fn() + Sync)) -> Self {
        let Finalist { spec, evaluated } = finalist;
        Self {
            study: planner.study,
            planner,
            spec,
            evaluated,
            design: &evaluated.design,
            tick,
        }
    }

    /// The design of a spec that was derived from its own.
    fn what_if(&self, spec: &DesignSpec) -> Result<Design> {
        (self.tick)();
        self.planner.design(spec)
    }

    /// Its cash flow against that of another way to do the work.
    fn versus(&self, name: &str, other_meets_sla: bool, total: Money, flow: &[Money]) -> Return {
        let own = &self.evaluated.result.cost;
        let own_flow = own.cash_flow();
        Return {
            against: name.to_owned(),
            other_meets_sla,
            saving: total - own.total,
            payback_months: compare::payback_months(&own_flow, flow),
            rate_of_return: compare::rate_of_return(&own_flow, flow),
        }
    }
}

/// The results of a search, with the case for its winner if it has one.
pub(crate) fn add_to(answer: Answer, tick: &(dyn Fn() + Sync)) -> Result<Results> {
    let Answer {
        mut results,
        planner,
        finalists,
    } = answer;
    if let Some(finalists) = finalists {
        results.case = Some(make(&planner, &finalists, tick)?);
    }
    Ok(results)
}

fn make(planner: &Planner, finalists: &Finalists, tick: &(dyn Fn() + Sync)) -> Result<Case> {
    let winner = Subject::new(&finalists.winner, planner, tick);
    let rivals: Vec<Subject> = finalists
        .rivals
        .iter()
        .map(|rival| Subject::new(rival, planner, tick))
        .collect();

    // `join` runs two things at once. Each question here is independent of the others in its round.
    let ask_of_hardware = || {
        rayon::join(
            || renting::offers(winner, &rivals),
            || neighbours::evaluate(winner),
        )
    };
    let ask_of_future = || {
        rayon::join(
            || (future::life(winner), future::other_growth(winner)),
            || future::forecasts(winner, &rivals),
        )
    };
    let ask_of_demand = || rayon::join(ask_of_future, || weeks::size_each(winner));
    let (of_hardware, of_demand) = rayon::join(ask_of_hardware, ask_of_demand);
    let (rented, neighbours) = of_hardware;
    let (((life, other_growth), forecasts), weeks) = of_demand;
    let life = life?;

    let plan_purchases = || schedule::plan(winner, &rented.offers);
    let vary_inputs = || sensitivity::all(winner, &rivals, &rented.offers, &life);
    let (schedule, sensitivity) = rayon::join(plan_purchases, vary_inputs);
    Ok(Case {
        neighbours: neighbours?,
        life,
        forecasts: forecasts?,
        other_growth,
        weeks: weeks?,
        schedule: schedule?,
        against_today: finalists
            .baseline
            .as_ref()
            .and_then(|today| against_today(winner, today)),
        renting: rented
            .offers
            .iter()
            .map(|offer| offer.describe(winner))
            .collect(),
        not_rented: rented.left_out,
        commitment: renting::commitment(winner)?,
        apis: api::bills(winner),
        dedicated: dedicated::for_peaks(winner)?,
        sensitivity: sensitivity?,
    })
}

fn against_today(winner: Subject, today: &Evaluated) -> Option<Return> {
    let today = &today.result;
    let is_other = today.name != winner.design.name;
    is_other.then(|| {
        winner.versus(
            &today.name,
            today.meets_sla,
            today.cost.total,
            &today.cost.cash_flow(),
        )
    })
}
