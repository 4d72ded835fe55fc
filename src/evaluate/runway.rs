//! When a design first misses an SLA, under the expected load and without headroom.

use super::bisect::bisect;
use super::planner::Planner;
use crate::diagnostic::Result;
use crate::results::Runway;
use crate::study::Design;

/// How far past the study's own years the search for the end goes.
const EXTRA_YEARS: u32 = 2;

pub(crate) fn runway(planner: &Planner, design: &Design) -> Result<Runway> {
    let finance = &planner.study.finance;
    let fails =
        |month: u64| Ok(!planner.holds(design, &planner.expected_after(month as f64 / 12.0))?);
    let mut last_good = None;
    let mut first_bad = None;
    for month in months_to_try(planner) {
        match fails(month) {
            Ok(true) => {
                first_bad = Some(last_good.map_or(Ok(month), |good| bisect(good, month, fails))?);
                last_good = Some(month);
                break;
            }
            Ok(false) => last_good = Some(month),
            // The load has grown too large to generate.
            Err(_) => break,
        }
    }
    let runs_out_in_month = first_bad.map(|month| month as u32);
    let needed_on = runs_out_in_month.map(|month| finance.start_of_month(month));
    let lead_time = jiff::Span::new().days((finance.lead_time_years() * 365.0).round() as i64);
    let order_by = needed_on.map(|day| day.saturating_sub(lead_time));
    Ok(Runway {
        runs_out_in_month,
        months_checked: last_good.unwrap_or(0) as u32,
        needed_on: needed_on.map(|day| day.to_string()),
        order_by: order_by.map(|day| day.to_string()),
        is_late_to_order: order_by.is_some_and(|day| day < finance.first_day()),
    })
}

/// Now, the end of each year, and either side of each change: between these the load moves one way.
fn months_to_try(planner: &Planner) -> Vec<u64> {
    let years = planner
        .study
        .finance
        .years
        .max(planner.required.years.ceil() as u32)
        + EXTRA_YEARS;
    let changes = planner.demand.moments_of_change().map(|years| years * 12.0);
    let either_side = changes.flat_map(|month| [month.ceil() - 1.0, month.ceil()]);
    let mut months: Vec<u64> = either_side.map(|month| month as u64).collect();
    months.retain(|month| *month < u64::from(years) * 12);
    months.extend((0..=u64::from(years)).map(|year| year * 12));
    months.sort_unstable();
    months.dedup();
    months
}
