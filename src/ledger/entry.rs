//! A ledger: dated amounts. Every financial figure is a sum of some of them.

use serde::{Deserialize, Serialize};

use crate::units::{Money, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Hardware,
    Network,
    Tax,
    RoomWork,
    Electricity,
    Maintenance,
    Colocation,
    Licences,
    Lease,
    Staff,
    Storage,
    Rent,
    /// What a savings plan adds to the rent, or takes off it.
    SavingsPlan,
    CloudStorage,
    Egress,
    /// A hosted API's bill.
    Tokens,
    Resale,
    /// What hardware that outlasts the plan is worth at its end, beyond its resale.
    LifeLeft,
}

impl Kind {
    pub fn is_capital(self) -> bool {
        matches!(
            self,
            Self::Hardware | Self::Network | Self::Tax | Self::RoomWork
        )
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// Its date, in years from `finance.start`. It is discounted from there.
    pub after_years: f64,
    pub kind: Kind,
    pub pool: Option<String>,
    /// Negative for what comes back.
    pub amount: Money,
    /// Of the kind's own unit, such as kWh. Absent where the amount is not a price times a number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quantity: Option<f64>,
    /// When a running cost runs up. It is dated at the end of that year.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub period: Option<Span>,
    /// When its price was set, for those that follow a trend: the date of a purchase, or the start
    /// of a term.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub priced_after_years: Option<f64>,
}

impl Entry {
    pub fn once(after_years: f64, kind: Kind, amount: Money) -> Self {
        Self {
            after_years,
            kind,
            pool: None,
            amount,
            quantity: None,
            period: None,
            priced_after_years: None,
        }
    }

    /// The period lies within one year.
    pub fn running(period: Span, kind: Kind, amount: Money) -> Self {
        Self {
            period: Some(period),
            ..Self::once(period.until.ceil(), kind, amount)
        }
    }

    /// Its amount so far was the price of one.
    pub(super) fn times(self, quantity: f64) -> Self {
        Self {
            amount: self.amount * quantity,
            quantity: Some(quantity),
            ..self
        }
    }

    pub fn of_pool(self, name: &str) -> Self {
        Self {
            pool: Some(name.to_owned()),
            ..self
        }
    }

    pub(super) fn priced_after(self, years: f64) -> Self {
        Self {
            priced_after_years: Some(years),
            ..self
        }
    }

    pub fn is_of(&self, pool: &str) -> bool {
        self.pool.as_deref() == Some(pool)
    }

    /// Its column in a cash flow: 0 for what is paid at the start, or else its year, from 1.
    pub fn year(&self) -> u32 {
        self.after_years.ceil() as u32
    }

    pub fn present_value(&self, discount_rate: f64) -> Money {
        self.amount * (1.0 + discount_rate).powf(-self.after_years)
    }
}

/// In order of date.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Ledger(Vec<Entry>);

impl FromIterator<Entry> for Ledger {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        let mut entries: Vec<Entry> = entries.into_iter().collect();
        entries.sort_by(|a, b| {
            a.after_years
                .total_cmp(&b.after_years)
                .then(a.kind.cmp(&b.kind))
        });
        Self(entries)
    }
}

impl Ledger {
    pub fn entries(&self) -> impl Iterator<Item = &Entry> + Clone {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn only(&self, is_kept: impl Fn(&Entry) -> bool) -> Self {
        Self(
            self.entries()
                .filter(|entry| is_kept(entry))
                .cloned()
                .collect(),
        )
    }

    /// Without the entries whose price is zero.
    pub fn priced(mut self) -> Self {
        self.0.retain(|entry| entry.amount != Money::ZERO);
        self
    }

    /// Not discounted.
    pub fn sum(&self, counts: impl Fn(&Entry) -> bool) -> Money {
        let counted = self.entries().filter(|entry| counts(entry));
        counted.map(|entry| entry.amount).sum()
    }

    pub fn present_value_of(&self, discount_rate: f64, counts: impl Fn(&Entry) -> bool) -> Money {
        let counted = self.entries().filter(|entry| counts(entry));
        counted
            .map(|entry| entry.present_value(discount_rate))
            .sum()
    }

    pub fn present_value(&self, discount_rate: f64) -> Money {
        self.present_value_of(discount_rate, |_| true)
    }

    /// What is paid at the start, and in each year.
    pub fn cash_flow(&self, years: u32) -> Vec<Money> {
        (0..=years)
            .map(|year| self.sum(|entry| entry.year() == year))
            .collect()
    }

    /// Up to a moment and at it, with running costs as they run up.
    pub fn paid_by(&self, moment: f64) -> Money {
        let paid = |entry: &Entry| match entry.period {
            Some(period) => entry.amount * period.share_before(moment),
            None if entry.after_years <= moment => entry.amount,
            None => Money::ZERO,
        };
        self.entries().map(paid).sum()
    }

    /// The corners of what has been paid so far: each is a moment and the sum by then. A single
    /// payment has one before it and one after.
    pub fn cumulative(&self, years: u32) -> Vec<(f64, Money)> {
        let ends = self.entries().filter_map(|entry| entry.period);
        let moments = ends.flat_map(|period| [period.from, period.until]);
        let moments = moments.chain(self.entries().map(|entry| entry.after_years));
        let pieces = Span::new(0.0, years.into()).split_at(moments);
        let mut corners = vec![(0.0, self.paid_by(0.0))];
        for moment in pieces.iter().map(|piece| piece.until) {
            let paid = self.paid_by(moment);
            let at_once = self.sum(|entry| entry.period.is_none() && entry.after_years == moment);
            if at_once != Money::ZERO {
                corners.push((moment, paid - at_once));
            }
            corners.push((moment, paid));
        }
        corners
    }
}
