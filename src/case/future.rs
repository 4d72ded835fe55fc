//! How long the winner lasts, and what happens if the forecast is wrong.

use rayon::prelude::*;

use super::{Subject, resize};
use crate::diagnostic::Result;
use crate::evaluate::{Evaluated, Planner, largest_factor, runway};
use crate::results::{FinalistOutcome, Forecast, Life, OtherGrowth};
use crate::study::Demand;
use crate::units::Money;

/// Times the load that the study asks for.
const MOST_SPARE: f64 = 4.0;

pub(super) fn life(
    Subject {
        planner, design, ..
    }: Subject,
) -> Result<Life> {
    let holds = |factor| planner.holds(design, &planner.required.with_load_times(factor));
    let spare = largest_factor(1.0..=MOST_SPARE, holds);
    let runway = runway(planner, design)?;
    Ok(Life {
        spare,
        breaks_at_load: spare.map(|edge| edge.factor * planner.required.load.largest()),
        runs_out_in_month: runway.runs_out_in_month,
        months_checked: runway.months_checked,
    })
}

/// What it would take if growth came from the other source. None without growth.
pub(super) fn other_growth(winner: Subject) -> Option<OtherGrowth> {
    let demand = &winner.planner.demand;
    if demand.fastest_growth() <= 0.0 && demand.changes.iter().all(|changes| !changes.has_steps()) {
        return None;
    }
    let from = demand.growth_from.other();
    let planner = winner.planner.expecting(Demand {
        growth_from: from,
        ..demand.clone()
    });
    let needs = resize::freely(winner, &planner).ok()?;
    Some(OtherGrowth {
        from,
        needs: needs.as_deref().map(resize::footprint),
    })
}

pub(super) fn forecasts(winner: Subject, rivals: &[Subject]) -> Result<Vec<Forecast>> {
    let demand = &winner.planner.demand;
    if demand.low == demand.high {
        return Ok(Vec::new());
    }
    let growths = [
        ("low", &demand.low),
        ("base", &demand.growth),
        ("high", &demand.high),
    ];
    let forecasts = growths.into_par_iter().filter_map(|(name, growth)| {
        let planner = winner.planner.expecting(Demand {
            growth: growth.clone(),
            ..demand.clone()
        });
        // A forecast whose load is too large to generate is left out, and the others still stand.
        forecast(winner, rivals, name, &planner).ok()
    });
    Ok(forecasts.collect())
}

fn forecast(
    winner: Subject,
    rivals: &[Subject],
    name: &str,
    planner: &Planner,
) -> Result<Forecast> {
    let is_base = planner.demand.growth == winner.planner.demand.growth;
    let right_size = if is_base {
        Some(winner.evaluated.clone())
    } else {
        resize::freely(winner, planner)?
    };
    let mut finalists = Vec::new();
    for finalist in [&winner].into_iter().chain(rivals) {
        finalists.push(planner.evaluate(finalist.design.clone())?);
    }
    let passing = finalists
        .iter()
        .chain(right_size.as_deref())
        .filter(|design| design.result.meets_sla);
    let least = passing
        .map(|design| design.result.cost.total)
        .fold(Money::INFINITE, Money::min);
    Ok(Forecast {
        name: name.to_owned(),
        growth: planner.demand.fastest_growth(),
        load: planner.required.load.to_string(),
        finalists: finalists
            .iter()
            .map(|finalist| outcome(planner, finalist, least))
            .collect::<Result<_>>()?,
        right_size: right_size.as_deref().map(resize::footprint),
    })
}

/// `least` is the cost of the best choice under this forecast.
fn outcome(
    planner: &Planner,
    Evaluated { design, result, .. }: &Evaluated,
    least: Money,
) -> Result<FinalistOutcome> {
    Ok(FinalistOutcome {
        design: result.name.clone(),
        meets_sla: result.meets_sla,
        total: result.cost.total,
        overspend: result.meets_sla.then(|| result.cost.total - least),
        runs_out_in_month: if result.meets_sla {
            None
        } else {
            runway(planner, design)?.runs_out_in_month
        },
    })
}
