//! How long the winner lasts, and what happens if the forecast is wrong.

use rayon::prelude::*;

use super::Inputs;
use super::variant::{Variant, sized};
use crate::diagnostic::Result;
use crate::plan::Planner;
use crate::plan::complete::bisect;
use crate::plan::edge::largest_factor;
use crate::results::{Bet, Forecast, Life};
use crate::study::{Demand, Design};

const MOST_SPARE: f64 = 4.0;

pub(super) fn life(inputs: &Inputs) -> Result<Life> {
    let (planner, design) = (inputs.planner, &inputs.winner.design);
    let spare = largest_factor(1.0..=MOST_SPARE, |factor| {
        planner.holds(design, &planner.required.times(factor), planner.years)
    });
    let (runs_out_in_month, months_checked) = runs_out(planner, design)?;
    Ok(Life {
        spare,
        breaks_at_load: spare.map(|edge| edge.factor * planner.required.largest()),
        runs_out_in_month,
        months_checked,
    })
}

/// Under the expected load, without headroom. Also gives how many months were looked at.
fn runs_out(planner: &Planner, design: &Design) -> Result<(Option<u32>, u32)> {
    let fails = |month: u64| {
        planner.holds(design, &planner.demand.after(month as f64 / 12.0), month as f64 / 12.0).map(|holds| !holds)
    };
    let mut good = 0;
    for year in 1..=u64::from(planner.study.finance.years).max(planner.years.ceil() as u64) + 2 {
        match fails(year * 12) {
            Ok(true) => return Ok((Some(bisect(good, year * 12, fails)? as u32), year as u32 * 12)),
            Ok(false) => good = year * 12,
            // The load has grown too large to generate.
            Err(_) => break,
        }
    }
    Ok((None, good as u32))
}

pub(super) fn forecasts(inputs: &Inputs) -> Result<Vec<Forecast>> {
    let demand = &inputs.planner.demand;
    if demand.low == demand.high {
        return Ok(Vec::new());
    }
    let all = [("low", &demand.low), ("base", &demand.growth), ("high", &demand.high)].into_par_iter().map(
        |(name, growth)| {
            // A forecast whose load is too large to generate is left out, and the others still stand.
            forecast(inputs, name, &inputs.planner.expecting(Demand { growth: growth.clone(), ..demand.clone() })).ok()
        },
    );
    Ok(all.flatten().collect())
}

fn forecast(inputs: &Inputs, name: &str, planner: &Planner) -> Result<Forecast> {
    let is_base = planner.demand.growth == inputs.planner.demand.growth;
    let right_size =
        if is_base { Some(inputs.winner.clone()) } else { Variant::of(inputs).freely_resizable().cheapest(planner)? };
    let finalists = [inputs.winner].into_iter().chain(inputs.rivals.iter().map(|(rival, _)| *rival));
    let finalists: Vec<_> = finalists.map(|it| planner.evaluate(it.design.clone())).collect::<Result<_>>()?;
    let passing = finalists.iter().chain(right_size.as_deref()).filter(|it| it.result.meets_sla);
    let least = passing.map(|it| it.result.cost.total).reduce(|a, b| if b < a { b } else { a });
    let bets = finalists.iter().map(|it| {
        let (meets_sla, total) = (it.result.meets_sla, it.result.cost.total);
        let runs_out_in_month = if meets_sla { None } else { runs_out(planner, &it.design)?.0 };
        Ok(Bet {
            design: it.result.name.clone(),
            meets_sla,
            total,
            overspend: least.filter(|_| meets_sla).map(|least| total - least),
            runs_out_in_month,
        })
    });
    Ok(Forecast {
        name: name.to_owned(),
        growth: planner.demand.growth.iter().copied().fold(f64::MIN, f64::max),
        load: planner.required.to_string(),
        finalists: bets.collect::<Result<_>>()?,
        right_size: right_size.as_deref().map(sized),
    })
}
