//! From a cluster and its use, year by year, to its ledger.

use super::capital::{self, Purchase};
use super::entry::Ledger;
use super::usage::Period;
use super::{rent, running};
use crate::study::{Design, Finance};
use crate::units::Span;

/// A cluster as it is in one year, with that year's use of it.
#[derive(Clone)]
pub(crate) struct Stage {
    pub design: Design,
    pub periods: Vec<Period>,
}

impl Stage {
    /// One for each year of a cluster that never changes.
    pub fn each_year(design: &Design, periods: &[Period]) -> Vec<Self> {
        let years = periods.chunk_by(|a, b| a.year() == b.year());
        let stage = |periods: &[Period]| Self {
            design: design.clone(),
            periods: periods.to_vec(),
        };
        years.map(stage).collect()
    }
}

pub(crate) struct Plan<'a> {
    /// One for each year.
    designs: Vec<&'a Design>,
    periods: Vec<&'a Period>,
    finance: &'a Finance,
}

impl<'a> Plan<'a> {
    pub fn for_design(design: &'a Design, periods: &'a [Period], finance: &'a Finance) -> Self {
        Self {
            designs: vec![design; finance.years as usize],
            periods: periods.iter().collect(),
            finance,
        }
    }

    pub fn in_stages(stages: &'a [Stage], finance: &'a Finance) -> Self {
        Self {
            designs: stages.iter().map(|stage| &stage.design).collect(),
            periods: stages.iter().flat_map(|stage| &stage.periods).collect(),
            finance,
        }
    }

    pub fn purchases(&self) -> Vec<Purchase<'a>> {
        capital::purchases(&self.designs, self.finance)
    }

    /// With the entries whose price is zero.
    pub fn ledger(&self) -> Ledger {
        let finance = self.finance;
        let purchases = self.purchases();
        let mut entries = Vec::from_iter(capital::room_work(&self.designs));
        for purchase in &purchases {
            entries.extend(purchase.entries(self.designs.len() as f64, finance));
        }
        for (design, year) in self.designs.iter().zip((1..).map(Span::of_year)) {
            let maintenance = |purchase| running::after_warranty(purchase, year, finance);
            entries.extend(purchases.iter().filter_map(maintenance));
            entries.extend(running::standing(design, year, finance));
        }
        for period in &self.periods {
            let design = self.designs[period.year() as usize - 1];
            entries.extend(running::electricity(design, period, finance));
            entries.extend(rent::entries(design, period, finance));
        }
        entries.retain(|entry| entry.quantity != Some(0.0));
        entries.into_iter().collect()
    }
}
