//! Dates, as years from the first day of a plan. An anniversary is a whole number of years.

use jiff::ToSpan;
use jiff::civil::Date;

/// Within the range of dates, however far the other day is.
fn anniversary(start: Date, years: i64) -> Date {
    start.saturating_add(years.clamp(-9000, 9000).years())
}

fn days_between(from: Date, until: Date) -> f64 {
    from.duration_until(until).as_hours() as f64 / 24.0
}

fn days_in_year(start: Date, years: i64) -> f64 {
    days_between(anniversary(start, years), anniversary(start, years + 1)).max(365.0)
}

pub(super) fn years_between(start: Date, day: Date) -> f64 {
    let mut years = i64::from(day.year()) - i64::from(start.year());
    if anniversary(start, years) > day {
        years -= 1;
    }
    years as f64 + days_between(anniversary(start, years), day) / days_in_year(start, years)
}

pub(super) fn day_after(start: Date, years: f64) -> Date {
    let whole = years.floor().clamp(-9000.0, 9000.0) as i64;
    let days = ((years - years.floor()) * days_in_year(start, whole)).round() as i64;
    anniversary(start, whole).saturating_add(days.days())
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn leap_days_do_not_move_an_anniversary() {
        let start = date(2026, 1, 1);
        for (day, years) in [
            (date(2029, 1, 1), 3.0),
            (date(2028, 7, 2), 2.5),
            (date(2025, 1, 1), -1.0),
        ] {
            assert_eq!(years_between(start, day), years);
            assert_eq!(day_after(start, years), day);
        }
    }
}
