//! A report's content, before it is set as HTML or Markdown. All text in it is plain, and each
//! format escapes it.

use super::case::Section;
use super::chart::Chart;
use super::grid::Grid;
use super::words::without_shorthand;

pub(crate) struct Document {
    pub(super) title: String,
    pub(super) subtitle: String,
    /// The first is the answer, and the others support it.
    pub(super) chapters: Vec<Chapter>,
}

pub(super) struct Chapter {
    pub title: String,
    pub blocks: Vec<Block>,
}

pub(super) enum Block {
    Answer(String),
    /// What must be read with the answer: a heading, and its points.
    Caution(&'static str, Vec<String>),
    Figures(Vec<Figure>),
    /// Questions, each with its answer.
    Facts(Vec<(&'static str, String)>),
    Heading(String),
    Text(String),
    Note(String),
    List(Vec<String>),
    Table(Grid),
    Charts(Vec<Chart>),
    /// A file's name and its text.
    Listing(String, String),
}

pub(super) struct Figure {
    pub label: String,
    pub value: String,
}

impl Figure {
    pub fn new(label: impl Into<String>, value: impl Into<String>) -> Self {
        Self {
            label: label.into(),
            value: value.into(),
        }
    }
}

impl Block {
    pub fn table(headings: &[&'static str], rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        Self::Table(Grid::new(headings, rows))
    }

    pub fn charts(charts: impl IntoIterator<Item = Chart>) -> Self {
        Self::Charts(charts.into_iter().collect())
    }

    fn is_empty(&self) -> bool {
        match self {
            Self::Caution(_, items) | Self::List(items) => items.is_empty(),
            Self::Answer(text) | Self::Heading(text) | Self::Text(text) | Self::Note(text) => {
                text.is_empty()
            }
            Self::Figures(figures) => figures.is_empty(),
            Self::Facts(facts) => facts.is_empty(),
            Self::Table(grid) => grid.rows.is_empty(),
            Self::Charts(charts) => charts.is_empty(),
            Self::Listing(..) => false,
        }
    }
}

/// Blocks under a heading, or nothing where all of them are empty.
pub(super) fn headed(heading: &str, blocks: impl IntoIterator<Item = Block>) -> Vec<Block> {
    let blocks: Vec<Block> = blocks
        .into_iter()
        .filter(|block| !block.is_empty())
        .collect();
    let heading = (!blocks.is_empty()).then(|| Block::Heading(heading.to_owned()));
    heading.into_iter().chain(blocks).collect()
}

impl Section {
    pub(super) fn blocks(mut self) -> Vec<Block> {
        for cell in self
            .grid
            .iter_mut()
            .flat_map(|grid| &mut grid.rows)
            .flatten()
        {
            *cell = without_shorthand(cell);
        }
        [Block::Text(self.sentences.join(" "))]
            .into_iter()
            .chain(self.grid.map(Block::Table))
            .collect()
    }
}

impl Chapter {
    pub fn new(title: impl Into<String>, blocks: impl IntoIterator<Item = Block>) -> Self {
        Self {
            title: title.into(),
            blocks: blocks
                .into_iter()
                .filter(|block| !block.is_empty())
                .collect(),
        }
    }
}

impl Document {
    pub(super) fn new(
        title: String,
        subtitle: String,
        chapters: impl IntoIterator<Item = Chapter>,
    ) -> Self {
        Self {
            title,
            subtitle,
            chapters: chapters
                .into_iter()
                .filter(|chapter| !chapter.blocks.is_empty())
                .collect(),
        }
    }
}

/// Messages quote names and commands in backticks. Gives each run of the text, and whether it is
/// quoted.
pub(super) fn runs(text: &str) -> Vec<(&str, bool)> {
    let is_paired = text.matches('`').count().is_multiple_of(2) && !text.contains("``");
    if is_paired {
        text.split('`')
            .zip([false, true].into_iter().cycle())
            .collect()
    } else {
        vec![(text, false)]
    }
}
