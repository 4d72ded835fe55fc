//! One ledger against another.

use super::entry::{Entry, Ledger};
use crate::units::{Money, Span};

pub(crate) struct Comparison {
    /// The other ledger, with only what can be saved on it.
    pub other: Ledger,
    /// What the other costs beyond one's own, entry by entry.
    savings: Ledger,
}

impl Comparison {
    /// Nothing is saved before `delivery`, in years, where one's own cluster cannot do the work
    /// until then: meanwhile one must do as the other does.
    pub fn new(own: &Ledger, other: &Ledger, delivery: Option<f64>) -> Self {
        let other: Ledger = match delivery {
            None => other.clone(),
            Some(delivery) => {
                let (before, after) =
                    (Span::new(0.0, delivery), Span::new(delivery, f64::INFINITY));
                let once = other
                    .entries()
                    .filter(|entry| entry.period.is_none())
                    .cloned();
                once.chain(running_in(own, before))
                    .chain(running_in(other, after))
                    .collect()
            }
        };
        let negated = own.entries().map(|entry| Entry {
            amount: -entry.amount,
            ..entry.clone()
        });
        Self {
            savings: other.entries().cloned().chain(negated).collect(),
            other,
        }
    }

    /// In net present cost; negative where one's own costs more.
    pub fn saving(&self, discount_rate: f64) -> Money {
        self.savings.present_value(discount_rate)
    }

    /// When the sums paid are level, without discounting, if that lasts. Zero where one's own is
    /// never behind.
    pub fn payback_months(&self, years: u32) -> Option<f64> {
        let is_behind = |saved: Money| saved < Money::ZERO && !saved.rounds_to_zero();
        let corners = self.savings.cumulative(years);
        let Some(last_behind) = corners.iter().rposition(|(_, saved)| is_behind(*saved)) else {
            return Some(0.0);
        };
        let (from, behind) = corners[last_behind];
        let (until, ahead) = *corners.get(last_behind + 1)?;
        let share = (behind / (behind - ahead)).min(1.0);
        Some(12.0 * (from + (until - from) * share))
    }

    /// The discount rate at which the two cost the same, where one's own pays more at the start and
    /// gets some of it back.
    pub fn rate_of_return(&self) -> Option<f64> {
        let gains = |rate: f64| self.saving(rate) > Money::ZERO;
        let (mut low, mut high) = (-0.99, 1000.0);
        let has_root = self.savings.paid_by(0.0) < Money::ZERO && gains(low) && !gains(high);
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
}

/// The part of each running cost that runs up in a span.
fn running_in(ledger: &Ledger, span: Span) -> impl Iterator<Item = Entry> {
    ledger.entries().filter_map(move |entry| {
        let whole = entry.period?;
        let part = whole.overlap(span)?;
        let share = part.years() / whole.years();
        Some(Entry {
            amount: entry.amount * share,
            quantity: entry.quantity.map(|quantity| quantity * share),
            period: Some(part),
            ..entry.clone()
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::{HOURS_A_YEAR, Kind};

    /// Over five years.
    fn ledger(upfront: f64, per_year: f64) -> Ledger {
        let rent = |year| Entry::running(Span::of_year(year), Kind::Rent, Money::new(per_year));
        let hardware = Entry::once(0.0, Kind::Hardware, Money::new(upfront));
        (1..=5).map(rent).chain([hardware]).collect()
    }

    fn against_rent(upfront: f64, per_year: f64, rent: f64) -> Comparison {
        Comparison::new(&ledger(upfront, per_year), &ledger(0.0, rent), None)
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
            let comparison = against_rent(price, running * HOURS_A_YEAR, rate * HOURS_A_YEAR);
            let months = comparison.payback_months(5).unwrap();
            assert!(
                (months * 730.0 - hours).abs() < 2.0,
                "{months} months at {rate}"
            );
        }
    }

    #[test]
    fn five_year_sums_are_those_that_lenovo_published() {
        let total = |price, hourly: f64| {
            ledger(price, hourly * HOURS_A_YEAR)
                .present_value(0.0)
                .amount()
        };
        assert!((total(461_567.50, 12.60) - 1_013_447.5).abs() < 1.0);
        let owned = total(277_897.75, 8.79);
        assert!((owned - 662_900.0).abs() < 1.0);
        assert!((owned / total(0.0, 84.81) * 24.0 - 4.3).abs() < 0.05);
    }

    #[test]
    fn purchase_that_never_catches_up_has_no_payback() {
        assert_eq!(against_rent(100.0, 10.0, 20.0).payback_months(5), None);
        assert_eq!(against_rent(0.0, 10.0, 20.0).payback_months(5), Some(0.0));
    }

    #[test]
    fn rate_of_return_is_that_of_an_annuity() {
        // Five payments of 263.80 repay 1,000 at 10%.
        let rate = against_rent(1000.0, 0.0, 263.797).rate_of_return();
        assert!((rate.unwrap() - 0.1).abs() < 1e-5);
        assert_eq!(against_rent(1000.0, 5.0, 1.0).rate_of_return(), None);
    }

    #[test]
    fn nothing_is_saved_before_delivery() {
        let late = Comparison::new(&ledger(1000.0, 0.0), &ledger(0.0, 1000.0), Some(0.5));
        assert_eq!(late.payback_months(5), Some(18.0));
        assert_eq!(late.saving(0.0), Money::new(3500.0));
    }
}
