//! What the report on a study says: the decision, then the case for it, then what it rests on.

mod alternatives;
mod basis;
mod decision;
mod demand;
mod materials;
mod money;
mod risks;
mod service;

pub(super) use basis::assumptions;
pub(super) use decision::{answer, facts};

use super::case::{self, Section};
use super::document::{Block, Document, Part, headed};
use super::words;
use crate::results::Results;

/// The case's sections, for each part to take its own from.
struct Sections(Vec<Section>);

impl Sections {
    fn take(&mut self, title: &str) -> Vec<Block> {
        self.take_with(title, [])
    }

    fn take_with(&mut self, title: &str, charts: impl IntoIterator<Item = super::chart::Chart>) -> Vec<Block> {
        let found = self.0.iter().position(|section| section.title == title).map(|at| self.0.remove(at));
        headed(title, [Block::charts(charts)].into_iter().chain(found.into_iter().flat_map(Section::blocks)))
    }
}

fn titled(results: &Results, parts: impl IntoIterator<Item = Part>) -> Document {
    let subtitle = format!(
        "GPU capacity plan. {} simulated on {} of work. Amounts are in {}.",
        words::count(results.designs.len() as f64, "design"),
        words::long_duration(results.horizon_s - results.warmup_s),
        results.finance.currency
    );
    Document::new(results.name.clone(), subtitle, parts)
}

pub(crate) fn report(results: &Results) -> Document {
    let mut sections = Sections(case::sections(results));
    let mut parts = vec![decision::part(results)];
    let featured = results.featured_design().zip(results.featured.as_ref());
    parts.extend(featured.map(|(design, _)| materials::part(results, design)));
    parts.push(alternatives::part(results, &mut sections));
    if let Some((design, featured)) = featured {
        parts.extend([
            demand::part(results, featured, &mut sections),
            service::levels(results, design, featured),
            service::hours(design),
            money::part(results, design, &mut sections),
            risks::part(results, design, &mut sections),
        ]);
    }
    // So that a section that no part asks for is not lost.
    parts.extend(sections.0.into_iter().map(|section| Part::new(section.title, section.blocks())));
    parts.extend(basis::parts(results));
    titled(results, parts)
}

/// The decision alone, with the charts that argue for it.
pub(super) fn memo(results: &Results) -> Document {
    let design = results.featured_design();
    let charts = [
        design.and_then(|design| money::cumulative(results, design)),
        alternatives::frontier(results),
        alternatives::cliff(results),
    ];
    let parts = [
        Some(decision::part(results)),
        design.map(|design| Part::new(materials::title(results), materials::bill(design))),
        Some(Part::new("The case in charts", [Block::charts(charts.into_iter().flatten())])),
    ];
    titled(results, parts.into_iter().flatten())
}

pub(super) const MOST_MEMO_CHARTS: usize = 3;
