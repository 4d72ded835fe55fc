//! Tables as people lay them out: a header under whatever title its author gave it, and rows that
//! hold no data.

use super::columns::{MOST_COLUMNS, Table, Wanted};
use super::document::Document;
use super::name::{Name, is_unit};
use super::sheet::Cell;
use super::text::trimmed;
use crate::diagnostic::{Error, Place, Result};

/// How many lines of title may come before the header, not counting comments.
const LONGEST_TITLE: usize = 30;

pub(super) const ROW_OF_UNITS: &str = "row of units";

pub(super) fn only_comments(document: &Document) -> Error {
    Error::new("the file holds only comments")
        .at(Place::file(&document.path))
        .help("export it again")
}

/// The more of each, the likelier that a row is the header.
#[derive(Clone, Copy)]
pub(super) struct Score {
    pub known_names: usize,
    pub filled_cells: usize,
}

impl Score {
    fn beats(self, other: Self) -> bool {
        self.known_names > other.known_names
            || other.known_names == 0 && self.filled_cells > other.filled_cells
    }
}

/// Picks the header among a file's first lines. `T` says where a candidate is.
pub(super) struct HeaderSearch<'w, T> {
    wanted: Wanted<'w>,
    best: Option<(T, Score)>,
    lines: usize,
    line_is_data: bool,
}

impl<'w, T> HeaderSearch<'w, T> {
    pub fn new(wanted: Wanted<'w>) -> Self {
        Self {
            wanted,
            best: None,
            lines: 0,
            line_is_data: false,
        }
    }

    pub fn score(&self, cells: &[Cell]) -> Score {
        let names = cells
            .iter()
            .take(MOST_COLUMNS)
            .map(|cell| Name::new(&cell.shown()));
        Score {
            known_names: names.filter(|name| (self.wanted)(name)).count(),
            filled_cells: cells
                .iter()
                .filter(|cell| !cell.shown().trim().is_empty())
                .count(),
        }
    }

    /// A line may be considered several times, split in different ways.
    pub fn consider(&mut self, candidate: T, score: Score, cells: &[Cell]) {
        if self
            .best
            .as_ref()
            .is_none_or(|(_, best)| score.beats(*best))
        {
            self.best = Some((candidate, score));
        }
        let starts_with_digit =
            |cell: &Cell| cell.shown().starts_with(|c: char| c.is_ascii_digit());
        self.line_is_data |= score.known_names == 0 && cells.first().is_some_and(starts_with_digit);
    }

    /// Gives whether the search is over.
    pub fn end_line(&mut self) -> bool {
        self.lines += 1;
        let is_data = std::mem::take(&mut self.line_is_data);
        let has_header = self
            .best
            .as_ref()
            .is_some_and(|(_, score)| score.known_names > 1);
        self.lines > LONGEST_TITLE || is_data && has_header
    }

    pub fn best(self) -> Option<T> {
        self.best.map(|(candidate, _)| candidate)
    }
}

/// Adds rows under a header, and sets aside those that people put among their data.
pub(super) struct BodyRows<'t, 'a> {
    pub table: &'t mut Table<'a>,
    names: Vec<String>,
    /// The last row began with a number or a date, so a word there is no value.
    follows_figure: bool,
}

impl<'t, 'a> BodyRows<'t, 'a> {
    pub fn new(
        table: &'t mut Table<'a>,
        line: u32,
        names: &[String],
        wanted: Wanted,
    ) -> Result<Self> {
        table.set_header(line, names, wanted)?;
        let names = names.iter().map(|name| trimmed(name).to_owned()).collect();
        Ok(Self {
            table,
            names,
            follows_figure: false,
        })
    }

    /// A quicker `add` for a row that starts with a digit, and so is no title, unit or total.
    #[inline]
    pub fn add_plain(&mut self, line: u32, cells: &[&str]) {
        if cells.len() > self.names.len() {
            let cells: Vec<Cell> = cells.iter().map(|text| Cell::from_text(*text)).collect();
            return self.add(line, &cells);
        }
        self.follows_figure = true;
        self.table.add_row(line, cells);
    }

    pub fn add(&mut self, line: u32, cells: &[Cell]) {
        let Some(first) = cells.iter().find(|cell| !cell.is_empty()) else {
            return;
        };
        let is_figure = first.is_figure();
        if !is_figure && let Some(what) = self.decoration(first, cells) {
            return self.table.set_aside.push(what);
        }
        if self.table.rows() == 0 && is_row_of_units(cells) {
            self.add_units(cells);
            return self.table.set_aside.push(ROW_OF_UNITS);
        }
        if cells
            .iter()
            .skip(self.names.len())
            .any(|cell| !cell.is_empty())
        {
            let cause = format!(
                "the row has {} cells, but the header has {}",
                cells.len(),
                self.names.len()
            );
            return self.table.broken.push((line, cause));
        }
        self.follows_figure = is_figure;
        self.table.add_typed_row(line, cells);
    }

    /// What a row is, if it is there for the eye. `first` is its first filled cell.
    fn decoration(&self, first: &Cell, cells: &[Cell]) -> Option<&'static str> {
        let texts = || cells.iter().map(Cell::text);
        if texts().eq(self.names.iter().map(|name| Some(name.as_str()))) {
            return Some("repeated header");
        }
        if texts()
            .all(|text| text.is_some_and(|text| text.trim_matches(['-', '=', '+']).is_empty()))
        {
            return Some("row of dashes");
        }
        let label = first.text()?.trim_end_matches(':');
        let says_total = ["total", "totals", "grand total", "sum"]
            .iter()
            .any(|word| label.eq_ignore_ascii_case(word));
        let is_total = says_total && (self.follows_figure || cells.iter().any(Cell::is_empty));
        is_total.then_some("row of totals")
    }

    fn add_units(&mut self, cells: &[Cell]) {
        for (column, cell) in self.table.columns.iter_mut().zip(cells) {
            if let Some(unit) = cell.text().filter(|text| is_unit(text)) {
                column.name = Name::new(&format!("{} {unit}", column.name.text()));
            }
        }
    }
}

fn is_row_of_units(cells: &[Cell]) -> bool {
    let has_unit = cells.iter().filter_map(Cell::text).any(is_unit);
    has_unit
        && !cells
            .iter()
            .any(|cell| cell.shown().contains(char::is_numeric))
}
