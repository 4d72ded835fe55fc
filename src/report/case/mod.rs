//! The search and the case for its answer, as sentences and small tables that any format can set.

mod charge;
mod future;
mod money;
mod policy;
mod range;
mod renting;
mod search;
mod separation;
pub(super) mod spend;

pub(super) use future::life;
pub(super) use policy::best as best_policy;
pub(super) use range::summary as range_summary;
pub(super) use renting::{list_prices_summary, unlike_work};
pub(super) use separation::cheaper as cheaper_roles;

use super::grid::Grid;
use crate::results::Results;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Topic {
    Spend,
    Search,
    Neighbours,
    Separation,
    Policy,
    Life,
    Range,
    Weeks,
    Schedule,
    Savings,
    Renting,
    ListPrices,
    Charge,
    Sensitivity,
}

impl Topic {
    pub fn title(self) -> &'static str {
        match self {
            Self::Spend => "What the money buys",
            Self::Search => "The search",
            Self::Neighbours => "One node fewer or more",
            Self::Separation => "Prefill and decode apart",
            Self::Policy => "A change of policy instead",
            Self::Life => "How long it lasts",
            Self::Range => "How far off it could be",
            Self::Weeks => "From week to week",
            Self::Schedule => "When to buy",
            Self::Savings => "What it saves",
            Self::Renting => "Buying against renting",
            Self::ListPrices => "Renting at other list prices",
            Self::Charge => "What to charge",
            Self::Sensitivity => "What would change the answer",
        }
    }
}

pub(super) struct Section {
    pub topic: Topic,
    pub sentences: Vec<String>,
    pub grid: Option<Grid>,
}

impl Section {
    fn new(topic: Topic, sentences: impl IntoIterator<Item = String>) -> Self {
        Self {
            topic,
            sentences: sentences.into_iter().collect(),
            grid: None,
        }
    }

    fn with_table(
        self,
        headings: &[&'static str],
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Self {
        let grid = Grid::new(headings, rows);
        Self {
            grid: (!grid.rows.is_empty()).then_some(grid),
            ..self
        }
    }

    fn is_empty(&self) -> bool {
        self.sentences.is_empty() && self.grid.is_none()
    }
}

pub(super) fn sections(results: &Results) -> Vec<Section> {
    let mut sections = Vec::from_iter(spend::section(results));
    sections.extend(
        results
            .search
            .as_ref()
            .map(|search| search::summary(results, search)),
    );
    let case = results.case.as_ref().zip(results.best());
    if let Some((case, best)) = case {
        sections.push(search::neighbours(case, best));
        sections.push(separation::section(case, best));
    }
    sections.push(policy::section(results));
    if let Some((case, best)) = case {
        sections.push(future::forecasts(results, case));
        sections.push(range::section(results, case));
        sections.push(future::weeks(case, best));
        sections.extend(
            case.schedule
                .as_ref()
                .map(|schedule| money::schedule(results, schedule)),
        );
        sections.push(money::savings(results, case, best));
        sections.push(renting::offers(results, case));
        sections.push(renting::list_prices(case));
        sections.push(future::sensitivity(case));
    }
    sections.extend(
        results
            .best()
            .and(results.featured.as_ref())
            .map(|featured| charge::rates(results, featured)),
    );
    sections.retain(|section| !section.is_empty());
    sections
}
