//! One cash flow against another. Each has what is paid at the start, then what is paid in each
//! year.

use crate::units::Money;

pub(crate) fn present_cost(flow: &[Money], discount_rate: f64) -> Money {
    flow.iter()
        .zip(0..)
        .map(|(paid, year)| *paid * (1.0 + discount_rate).powi(-year))
        .sum()
}

fn savings(own: &[Money], other: &[Money]) -> Vec<Money> {
    own.iter()
        .zip(other)
        .map(|(own, other)| *other - *own)
        .collect()
}

/// When the sums paid are level, without discounting, if that lasts. A year's payments are spread
/// over its months.
pub(crate) fn payback_months(own: &[Money], other: &[Money]) -> Option<f64> {
    let mut ahead = Money::ZERO;
    let mut level_since = Some(0.0);
    for (saved, year) in savings(own, other).into_iter().zip(0..) {
        if ahead + saved < Money::ZERO {
            level_since = None;
        } else if level_since.is_none() {
            level_since = Some(12.0 * (f64::from(year - 1) - ahead / saved));
        }
        ahead += saved;
    }
    level_since
}

/// The discount rate at which the two cost the same, where `own` pays more at the start and gets
/// some of it back.
pub(crate) fn rate_of_return(own: &[Money], other: &[Money]) -> Option<f64> {
    let savings = savings(own, other);
    let gains = |rate: f64| present_cost(&savings, rate) > Money::ZERO;
    let (mut low, mut high) = (-0.99, 1000.0);
    let has_root = savings[0] < Money::ZERO && gains(low) && !gains(high);
    if !has_root {
        return None;
    }
    for _ in 0..100 {
        let middle = f64::midpoint(low, high);
        if gains(middle) {
            low = middle;
        } else {
            high = middle;
        }
    }
    Some(low)
}

/// The hourly commitment that costs least: one more unit pays while it is used for more than `1 -
/// discount` of the hours.
pub(crate) fn best_commitment(spend: &[Money], discount: f64) -> Money {
    let mut falling = spend.to_vec();
    falling.sort_by(|a, b| b.total_cmp(a));
    let hours_to_pay_off = ((1.0 - discount) * spend.len() as f64 + 1e-9) as usize;
    falling
        .get(hours_to_pay_off)
        .map_or(Money::ZERO, |level| *level * (1.0 - discount))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::{HOURS_A_YEAR, with_savings_plan};

    fn flow(upfront: f64, per_year: f64) -> Vec<Money> {
        [upfront]
            .into_iter()
            .chain([per_year; 5])
            .map(Money::new)
            .collect()
    }

    /// From Lenovo Press LP2368 (2026) and LP2225 (2025): price, running cost and cloud rate, and
    /// the hours given.
    #[test]
    fn break_evens_are_those_that_lenovo_published() {
        let of_2026 = [
            (98.32, 2720.0),
            (62.92, 4423.0),
            (43.16, 6800.0),
            (39.32, 7591.0),
        ]
        .map(|rental| (250_141.80, 6.37, rental));
        let of_2025 = [(98.32, 8556.0), (77.43, 10_890.0), (53.95, 15_710.0)]
            .map(|rental| (833_806.0, 0.87, rental));
        for (price, running, (rate, hours)) in of_2026.into_iter().chain(of_2025) {
            let months = payback_months(
                &flow(price, running * HOURS_A_YEAR),
                &flow(0.0, rate * HOURS_A_YEAR),
            )
            .unwrap();
            assert!(
                (months * 730.0 - hours).abs() < 2.0,
                "{months} months at {rate}"
            );
        }
    }

    #[test]
    fn five_year_sums_are_those_that_lenovo_published() {
        assert!(
            (present_cost(&flow(461_567.50, 12.60 * HOURS_A_YEAR), 0.0).amount() - 1_013_447.5)
                .abs()
                < 1.0
        );
        let owned = present_cost(&flow(277_897.75, 8.79 * HOURS_A_YEAR), 0.0);
        let rented = 84.81 * HOURS_A_YEAR * 5.0;
        assert!(
            (owned.amount() - 662_900.0).abs() < 1.0
                && (owned.amount() / rented * 24.0 - 4.3).abs() < 0.05
        );
    }

    #[test]
    fn purchase_that_never_catches_up_has_no_payback() {
        assert_eq!(payback_months(&flow(100.0, 10.0), &flow(0.0, 20.0)), None);
        assert_eq!(
            payback_months(&flow(0.0, 10.0), &flow(0.0, 20.0)),
            Some(0.0)
        );
    }

    #[test]
    fn rate_of_return_is_that_of_an_annuity() {
        // Five payments of 263.80 repay 1,000 at 10%.
        assert!(
            (rate_of_return(&flow(1000.0, 0.0), &flow(0.0, 263.797)).unwrap() - 0.1).abs() < 1e-5
        );
        assert_eq!(rate_of_return(&flow(1000.0, 5.0), &flow(0.0, 1.0)), None);
    }

    #[test]
    fn best_commitment_covers_what_is_used_often_enough() {
        // At 40% off, a level pays if it is used over 60% of the time: 20 is (75%), and 30 is not
        // (50%).
        let spend = [10.0, 20.0, 30.0, 40.0].map(Money::new);
        assert_eq!(best_commitment(&spend, 0.4), Money::new(12.0));
        assert_eq!(
            with_savings_plan(&spend, Money::new(12.0), 0.4),
            Money::new((12.0 + 30.0 / 4.0) * HOURS_A_YEAR)
        );
    }
}
