//! The case for the design that `size` chose: how long it lasts, what else would do, and how sure
//! the choice is.

mod api;
mod autoscale;
mod backtest;
mod dedicated;
mod future;
mod list_prices;
mod neighbours;
mod offer;
mod policy;
mod range;
mod renting;
mod resize;
mod schedule;
mod sensitivity;
mod separation;
mod speed;
mod stages;
mod swap;
mod weeks;

use std::sync::Arc;

use crate::diagnostic::Result;
use crate::evaluate::{Evaluated, Planner};
use crate::ledger::{Comparison, Ledger};
use crate::results::{Case, Life, NoRange, Range, Results, Return};
use crate::search::size::{Answer, Finalist, Finalists};
use crate::study::{Design, DesignSpec, Minimize, Study};

/// A finalist, and the means to ask questions about it.
#[derive(Clone, Copy)]
struct Subject<'a> {
    study: &'a Study,
    planner: &'a Planner<'a>,
    spec: &'a DesignSpec,
    evaluated: &'a Arc<Evaluated>,
    design: &'a Design,
    /// In years, where it cannot do the work until its nodes are delivered.
    awaited_delivery: Option<f64>,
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
            awaited_delivery: None,
            tick,
        }
    }

    /// The design of a spec that was derived from its own.
    fn what_if(&self, spec: &DesignSpec) -> Result<Design> {
        (self.tick)();
        self.planner.design(spec)
    }

    /// Its ledger against that of another way to do the work.
    fn compared_with(&self, other: &Ledger) -> Comparison {
        Comparison::new(
            &self.evaluated.result.cost.ledger,
            other,
            self.awaited_delivery,
        )
    }

    fn versus(&self, name: &str, other_meets_sla: bool, other: &Ledger) -> Return {
        let comparison = self.compared_with(other);
        Return::new(
            name,
            other_meets_sla,
            other,
            &comparison,
            &self.study.finance,
        )
    }
}

/// The results of a search, with the case for its winner if it has one.
pub(crate) fn add_to(answer: Answer, tick: &(dyn Fn() + Sync)) -> Result<Results> {
    let Answer {
        mut results,
        planner,
        baseline,
        finalists,
    } = answer;
    let today = baseline.as_deref();
    results.policies = policy::all(&planner, today, tick)?;
    let Some(finalists) = finalists else {
        results.no_range = Some(NoRange::NoRecommendation);
        return Ok(results);
    };
    let (case, range) = make(&planner, &finalists, today, &results, tick)?;
    results.case = Some(case);
    results.range = range.as_ref().ok().copied();
    results.no_range = range.err();
    Ok(results)
}

/// The case, and the range from the workload.
fn make(
    planner: &Planner,
    finalists: &Finalists,
    today: Option<&Evaluated>,
    results: &Results,
    tick: &(dyn Fn() + Sync),
) -> Result<(Case, Result<Range, NoRange>)> {
    let winner = Subject {
        awaited_delivery: results.awaited_delivery(),
        ..Subject::new(&finalists.winner, planner, tick)
    };
    if planner.study.minimize != Minimize::Cost {
        return Ok((without_resizing(winner, today)?, Err(NoRange::SetByLimits)));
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

    let plan_purchases =
        || schedule::plan(winner, today.map(|today| &today.design), &rented.offers);
    let vary_inputs =
        || sensitivity::all(winner, &finalists.simulated, results, &rented.offers, &life);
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
    let (apis, api_total) = api::bills(winner);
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
        against_today: today.and_then(|today| against_today(winner, today)),
        renting: rented
            .offers
            .iter()
            .map(|offer| offer.describe(winner))
            .collect(),
        list_prices: list_prices::ranges(winner, &rented.offers),
        not_rented: rented.left_out,
        commitment: renting::commitment(winner)?,
        apis,
        api_total,
        dedicated: dedicated::for_peaks(winner)?,
        separation: separation::of_services(winner)?,

        sensitivity: sensitivity?,
    };
    Ok((case, range))
}

/// The other questions resize the winner to the cheapest that keeps the SLAs, which says nothing of
/// one that was chosen for its wait or latency.
fn without_resizing(winner: Subject, today: Option<&Evaluated>) -> Result<Case> {
    let (apis, api_total) = api::bills(winner);
    Ok(Case {
        life: match winner.study.workloads.has_sla() {
            true => future::life(winner)?,
            false => Life::default(),
        },

        against_today: today.and_then(|today| against_today(winner, today)),
        commitment: renting::commitment(winner)?,
        apis,
        api_total,
        ..Case::default()
    })
}

fn against_today(winner: Subject, today: &Evaluated) -> Option<Return> {
    let today = &today.result;
    let is_other = today.name != winner.design.name;
    is_other.then(|| winner.versus(&today.name, today.meets_sla, &today.cost.ledger))
}
