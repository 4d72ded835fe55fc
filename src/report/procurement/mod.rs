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

use super::case::{self, Section, Topic};
use super::document::{Block, Chapter, Document, headed};
use super::words;
use crate::results::Results;

/// The first screen has room for so many in a table. The rest come later in the report.
const FIRST_SCREEN_ROWS: usize = 6;

/// The case's sections, for each chapter to take its own from.
struct Sections(Vec<Section>);

impl Sections {
    fn take(&mut self, topic: Topic) -> Vec<Block> {
        self.take_with(topic, [])
    }

    fn take_with(
        &mut self,
        topic: Topic,
        charts: impl IntoIterator<Item = super::chart::Chart>,
    ) -> Vec<Block> {
        let found = self
            .0
            .iter()
            .position(|section| section.topic == topic)
            .map(|at| self.0.remove(at));
        headed(
            topic.title(),
            [Block::charts(charts)]
                .into_iter()
                .chain(found.into_iter().flat_map(Section::blocks)),
        )
    }
}

/// A search keeps only some of the designs that it tried.
fn simulated(results: &Results) -> f64 {
    let searched = results.search.as_ref().map(|search| search.simulated);
    searched.unwrap_or(results.designs.len()) as f64
}

fn titled(results: &Results, chapters: impl IntoIterator<Item = Chapter>) -> Document {
    let subtitle = format!(
        "GPU capacity plan. {} simulated on {} of work. Amounts are in {}.",
        words::count(simulated(results), "design"),
        words::long_duration(results.horizon_s - results.warmup_s),
        results.finance.currency
    );
    Document::new(results.name.clone(), subtitle, chapters)
}

pub(crate) fn report(results: &Results) -> Document {
    let mut sections = Sections(case::sections(results));
    let mut chapters = vec![decision::chapter(results)];
    let featured = results.featured_design().zip(results.featured.as_ref());
    chapters.extend(featured.map(|(design, _)| materials::chapter(results, design)));
    chapters.push(alternatives::chapter(results, &mut sections));
    if let Some((design, featured)) = featured {
        chapters.extend([
            demand::chapter(results, featured, &mut sections),
            service::levels(results, design, featured),
            service::hours(design),
            money::chapter(results, design, &mut sections),
            risks::chapter(results, design, &mut sections),
        ]);
    }
    // So that a section that no chapter asks for is not lost.
    chapters.extend(
        sections
            .0
            .into_iter()
            .map(|section| Chapter::new(section.topic.title(), section.blocks())),
    );
    chapters.extend(basis::chapters(results));
    titled(results, chapters)
}

/// The decision alone, with the charts that argue for it.
pub(super) fn memo(results: &Results) -> Document {
    let design = results.featured_design();
    let charts = [
        design.and_then(|design| money::cumulative(results, design)),
        alternatives::frontier(results),
        alternatives::cliff(results),
    ];
    let chapters = [
        Some(decision::chapter(results)),
        design.map(|design| Chapter::new(materials::title(results), materials::bill(design))),
        Some(Chapter::new(
            "The case in charts",
            [Block::charts(charts.into_iter().flatten())],
        )),
    ];
    titled(results, chapters.into_iter().flatten())
}

pub(super) const MOST_MEMO_CHARTS: usize = 3;
