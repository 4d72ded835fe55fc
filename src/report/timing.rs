//! When today's cluster runs out, and when to order.

use super::words::{count, priced};
use crate::results::{Results, Runway, Schedule};
use crate::study::Finance;
use crate::units::Money;

/// Such as "by 2027-03-01", or "in 9 months" in results that have no dates.
pub(super) fn in_months(finance: &Finance, months: f64) -> String {
    match finance.day_after(months / 12.0) {
        _ if months < 0.5 => "now".to_owned(),
        Some(day) => format!("by {day}"),
        None => format!("in {}", count(months.round(), "month")),
    }
}

pub(super) fn runway(results: &Results) -> Option<String> {
    let Runway {
        runs_out_in_month,
        months_checked,
        needed_on,
        order_by,
        is_late_to_order,
    } = results.runway.as_ref()?;
    // Without an objective there is nothing to run out of.
    results.baseline()?.tightest()?;
    let todays = if results.demand.headroom > 0.0 {
        "Without headroom, today's"
    } else {
        "Today's"
    };
    let Some((month, (needed_on, order_by))) =
        runs_out_in_month.zip(needed_on.as_ref().zip(order_by.as_ref()))
    else {
        return Some(format!(
            "{todays} cluster keeps the SLAs beyond month {months_checked}."
        ));
    };
    if month == 0 {
        return Some("Today's cluster already misses an SLA.".to_owned());
    }
    let order = match results.finance.lead_time_months {
        0.0 => {
            "Order by then, less the vendor's lead time, which the study does not give.".to_owned()
        }
        _ if *is_late_to_order => format!("With the lead time, the order was due by {order_by}."),
        _ => format!("With the lead time, order by {order_by}."),
    };
    Some(format!(
        "{todays} cluster runs out in month {month}, which begins on {needed_on}. {order}"
    ))
}

pub(super) fn gap(results: &Results) -> Option<String> {
    let day = results.finance.day_after(results.awaited_delivery()?)?;
    Some(format!(
        "Until delivery on {day}, the other pools cannot keep the SLAs. No stopgap is in the total."
    ))
}

/// Where it pays not to order everything now.
pub(super) fn staging(finance: &Finance, schedule: &Schedule) -> Option<String> {
    let later = schedule.purchases.iter().find(|order| order.year > 1)?;
    let saving = Some(schedule.all_now - schedule.staged).filter(|saving| *saving > Money::ZERO)?;
    let saving = priced(finance, saving);
    let first_year = schedule.purchases.iter().filter(|order| order.year == 1);
    let now: Money = first_year.map(|order| order.price).sum();
    let next = in_months(finance, later.order_in_months);
    Some(match schedule.purchases[0].year {
        1 => format!(
            "Not all of it is needed at once. Ordering {} of it now, and the rest a year at a time, \
             saves {saving}. The order for year {} is due {next}, to arrive as that year begins.",
            priced(finance, now),
            later.year
        ),
        year => format!(
            "None of it is needed before year {year}. Ordering it a year at a time saves {saving}. \
             To arrive as that year begins, the first order is due {next}."
        ),
    })
}
