//! The case for the design that `size` chose: how long it lasts, what else would do, and how sure
//! the choice is.

mod api;
mod autoscale;
mod backtest;
mod dedicated;
mod future;
mod neighbours;
mod offer;
mod range;
mod renting;
mod resize;
mod schedule;
mod sensitivity;
mod speed;
mod swap;
mod weeks;

use std::sync::Arc;

use crate::diagnostic::Result;
use crate::evaluate::{Evaluated, Planner};
use crate::ledger::compare;
use crate::results::{Case, Life, NoRange, Range, Results, Return};
use crate::search::size::{Answer, Finalist, Finalists};
use crate::study::{Design, DesignSpec, Minimize, Study};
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
    let Some(finalists) = finalists else {
        results.no_range = Some(NoRange::NoRecommendation);
        return Ok(results);
    };
    let (case, range) = make(&planner, &finalists, tick)?;
    results.case = Some(case);
    results.range = range.as_ref().ok().copied();
    results.no_range = range.err();
    Ok(results)
}

/// The case, and the range from the workload.
fn make(
    planner: &Planner,
    finalists: &Finalists,
    tick: &(dyn Fn() + Sync),
) -> Result<(Case, Result<Range, NoRange>)> {
    let winner = Subject::new(&finalists.winner, planner, tick);
    if planner.study.minimize != Minimize::Cost {
        return Ok((
            without_resizing(winner, finalists)?,
            Err(NoRange::SetByLimits),
        ));
    }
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
    let (life, forecasts, weeks) = (life?, forecasts?, weeks?);
    let telling_weeks = range::telling_weeks(winner.study, &weeks);

    let plan_purchases = || schedule::plan(winner, &rented.offers);
    let vary_inputs = || sensitivity::all(winner, &rivals, &rented.offers, &life);
    let test_on_log = || match &telling_weeks {
        Ok(weeks) => backtest::run(winner, weeks),
        Err(_) => Ok(None),
    };
    let ((schedule, sensitivity), (backtest, speed_range)) = rayon::join(
        || rayon::join(plan_purchases, vary_inputs),
        || rayon::join(test_on_log, || speed::range(winner)),
    );
    let speed_range = speed_range?;
    let range = telling_weeks.map(|weeks| range::of_workload(winner, &weeks));
    let forecast_range = range::of_forecasts(winner, &forecasts);
    let widest_range = range::widest(
        range.as_ref().ok(),
        forecast_range.as_ref(),
        speed_range.as_ref(),
    );
    let case = Case {
        neighbours: neighbours?,
        life,
        forecasts,
        other_growth,
        weeks: weeks.iter().map(weeks::SizedWeek::describe).collect(),
        forecast_range,
        speed_range,
        widest_range,
        backtest: backtest?,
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
    };
    Ok((case, range))
}

/// The other questions resize the winner to the cheapest that keeps the SLAs, which says nothing of
/// one that was chosen for its wait or latency.
fn without_resizing(winner: Subject, finalists: &Finalists) -> Result<Case> {
    let today = finalists.baseline.as_ref();
    Ok(Case {
        life: match winner.study.workloads.has_sla() {
            true => future::life(winner)?,
            false => Life::default(),
        },
        against_today: today.and_then(|today| against_today(winner, today)),
        commitment: renting::commitment(winner)?,
        apis: api::bills(winner),
        ..Case::default()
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
