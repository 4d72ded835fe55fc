//! A stretch of a plan, in years from its first day.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Span {
    pub from: f64,
    pub until: f64,
}

impl Span {
    pub fn new(from: f64, until: f64) -> Self {
        Self { from, until }
    }

    /// Counted from 1.
    pub fn of_year(year: u32) -> Self {
        Self::new(f64::from(year - 1), f64::from(year))
    }

    pub fn years(self) -> f64 {
        self.until - self.from
    }

    pub fn middle(self) -> f64 {
        self.from.midpoint(self.until)
    }

    pub fn contains(self, moment: f64) -> bool {
        (self.from..self.until).contains(&moment)
    }

    pub fn overlap(self, other: Self) -> Option<Self> {
        let both = Self::new(self.from.max(other.from), self.until.min(other.until));
        (both.years() > 0.0).then_some(both)
    }

    /// The share of it that lies before a moment.
    pub fn share_before(self, moment: f64) -> f64 {
        ((moment - self.from) / self.years()).clamp(0.0, 1.0)
    }

    /// Its pieces between those of the moments that lie inside it.
    pub fn split_at(self, moments: impl IntoIterator<Item = f64>) -> Vec<Self> {
        let mut cuts: Vec<f64> = moments.into_iter().collect();
        cuts.retain(|moment| self.contains(*moment));
        cuts.extend([self.from, self.until]);
        cuts.sort_by(f64::total_cmp);
        cuts.dedup();
        let pieces = cuts.windows(2);
        pieces.map(|ends| Self::new(ends[0], ends[1])).collect()
    }
}
