//! A document as named columns. A cell is a span of the document's text, or a value that has a
//! type.

use std::cell::OnceCell;

use super::conventions::Conventions;
use super::document::Document;
use super::name::Name;
use super::number::{self, DecimalMark};
use super::sheet::{Cell, Value};
use super::text::{shortened, trimmed};
use crate::diagnostic::{Error, Place, Result, suggest};

pub(super) const MOST_COLUMNS: usize = 2_000;

/// Says whether a reader has use for a column. It finds the header, and saves storing the other
/// columns.
pub(crate) type Wanted<'a> = &'a dyn Fn(&Name) -> bool;

pub(crate) struct Table<'a> {
    pub document: &'a Document,
    pub conventions: &'a Conventions,
    pub(super) columns: Vec<Column>,
    header_line: u32,
    /// To put above the file's later parts.
    pub header_text: &'a str,
    /// The cells that are not in the document as they stand.
    copied: String,
    /// The line on which each row starts.
    lines: Vec<u32>,
    /// Rows that could not be split into the header's columns: the line, and why.
    pub broken: Vec<(u32, String)>,
    /// What each row that holds no data is, such as a row of totals.
    pub set_aside: Vec<&'static str>,
    /// Files with semicolons come from places where a point may group thousands.
    pub(super) semicolons: bool,
    decimal: OnceCell<Option<DecimalMark>>,
}

pub(super) struct Column {
    pub name: Name,
    pub wanted: bool,
    /// The cells that are text. Rows past the last have none.
    spans: Vec<Span>,
    /// The cells that have a type. Rows past the last have none.
    values: Vec<Option<Value>>,
    /// `values` as text, if that is ever asked for.
    shown: OnceCell<Vec<String>>,
}

impl Column {
    fn new(name: Name, wanted: bool) -> Self {
        Self {
            name,
            wanted,
            spans: Vec::new(),
            values: Vec::new(),
            shown: OnceCell::new(),
        }
    }

    fn set_value(&mut self, row: usize, value: Value) {
        self.values.resize(row, None);
        self.values.push(Some(value));
    }

    #[cold]
    fn shown_value(&self, row: usize) -> &str {
        let show = |value: &Option<Value>| value.map(|value| value.to_string()).unwrap_or_default();
        &self
            .shown
            .get_or_init(|| self.values.iter().map(show).collect())[row]
    }
}

/// One column of a table.
#[derive(Clone, Copy)]
pub(crate) struct Cells<'t> {
    pub(super) table: &'t Table<'t>,
    column: &'t Column,
}

impl<'t> Cells<'t> {
    pub fn name(&self) -> &'t Name {
        &self.column.name
    }

    /// A cell that has a type starts with no character.
    pub fn starts_with(&self, row: usize, start: char) -> bool {
        self.untyped(row).starts_with(start)
    }

    /// Any cell as text.
    #[inline]
    pub fn text(&self, row: usize) -> &'t str {
        match self.typed(row) {
            Some(_) => self.column.shown_value(row),
            None => self.untyped(row),
        }
    }

    #[inline(always)]
    pub(super) fn typed(&self, row: usize) -> Option<Value> {
        *self.column.values.get(row)?
    }

    /// Empty for a cell that has a type.
    #[inline(always)]
    pub(super) fn untyped(&self, row: usize) -> &'t str {
        let span = self.column.spans.get(row).copied().unwrap_or_default();
        let start = span.start as usize;
        let end = span.end as usize;
        let text = &self.table.document.text;
        if end <= text.len() {
            &text[start..end]
        } else {
            &self.table.copied[start - text.len()..end - text.len()]
        }
    }
}

/// Where a cell lies in the document's text followed by the table's `copied`.
#[derive(Clone, Copy, Default)]
struct Span {
    start: u32,
    end: u32,
}

impl<'a> Table<'a> {
    /// An empty table, for a format that is not one to fill.
    pub fn with_columns(
        document: &'a Document,
        conventions: &'a Conventions,
        names: &[&str],
    ) -> Self {
        let mut table = Self::new(document, conventions);
        for name in names {
            table.add_column(name, &|_| true);
        }
        table
    }

    pub fn new(document: &'a Document, conventions: &'a Conventions) -> Self {
        Self {
            document,
            conventions,
            columns: Vec::new(),
            header_line: document.lines_before + 1,
            header_text: "",
            copied: String::new(),
            lines: Vec::new(),
            broken: Vec::new(),
            set_aside: Vec::new(),
            semicolons: false,
            decimal: OnceCell::new(),
        }
    }

    pub fn set_header(
        &mut self,
        line: u32,
        names: &[impl AsRef<str>],
        wanted: Wanted,
    ) -> Result<()> {
        self.header_line = line;
        if names.len() > MOST_COLUMNS {
            let error = Error::new("the table has more than 2,000 columns")
                .help("export only the columns needed");
            return Err(error.at(self.header_place()));
        }
        for name in names {
            self.add_column(name.as_ref(), wanted);
        }
        Ok(())
    }

    pub(super) fn add_column(&mut self, name: &str, wanted: Wanted) -> usize {
        let name = Name::new(name);
        let is_wanted = wanted(&name);
        self.columns.push(Column::new(name, is_wanted));
        self.columns.len() - 1
    }

    /// Makes room for a row on each line. Growing by steps would touch twice the memory, which
    /// short runs feel.
    pub fn reserve_rows(&mut self) {
        let text = self.document.text.as_bytes();
        let rows = memchr::memchr_iter(b'\n', text)
            .count()
            .min(text.len() / self.columns.len().max(1))
            + 1;
        self.lines.reserve(rows);
        for column in self.columns.iter_mut().filter(|column| column.wanted) {
            column.spans.reserve(rows);
        }
    }

    #[inline]
    pub fn add_row<S: AsRef<str>>(&mut self, line: u32, cells: impl IntoIterator<Item = S>) {
        self.lines.push(line);
        for (column, cell) in (0..self.columns.len()).zip(cells) {
            self.set(column, cell.as_ref());
        }
    }

    pub(super) fn add_typed_row(&mut self, line: u32, cells: &[Cell]) {
        let row = self.rows();
        self.start_row(line);
        for (column, cell) in (0..self.columns.len()).zip(cells) {
            match cell {
                Cell::Text(text) => self.set(column, text),
                Cell::Value(value) if self.columns[column].wanted => {
                    self.columns[column].set_value(row, *value)
                }
                Cell::Value(_) => {}
            }
        }
    }

    /// Adds an empty row, for `set` to fill.
    #[inline(always)]
    pub(super) fn start_row(&mut self, line: u32) {
        self.lines.push(line);
    }

    /// Gives a column other cells, one for each row.
    pub(super) fn replace_cells(&mut self, index: usize, cells: &[Cell]) {
        let old = &self.columns[index];
        let mut column = Column::new(old.name.clone(), old.wanted);
        for (row, cell) in cells.iter().enumerate() {
            column.spans.push(span_of(
                cell.text().unwrap_or(""),
                self.document,
                &mut self.copied,
            ));
            if let Cell::Value(value) = cell {
                column.set_value(row, *value);
            }
        }
        self.columns[index] = column;
    }

    /// Fills one cell of the newest row, unless it is filled already.
    #[inline(always)]
    pub(super) fn set(&mut self, column: usize, cell: &str) {
        let rows = self.lines.len();
        let column = &mut self.columns[column];
        if column.wanted && column.spans.len() < rows {
            if column.spans.len() + 1 < rows {
                column.spans.resize(rows - 1, Span::default());
            }
            column
                .spans
                .push(span_of(trimmed(cell), self.document, &mut self.copied));
        }
    }

    pub fn rows(&self) -> usize {
        self.lines.len()
    }

    pub fn line(&self, row: usize) -> u32 {
        self.lines[row]
    }

    pub fn all_columns(&self) -> impl Iterator<Item = Cells<'_>> {
        self.columns
            .iter()
            .filter(|column| column.wanted)
            .map(|column| Cells {
                table: self,
                column,
            })
    }

    pub(super) fn column_at(&self, index: usize) -> Cells<'_> {
        Cells {
            table: self,
            column: &self.columns[index],
        }
    }

    /// The column whose name is `key`, or `key` and a unit.
    pub fn column(&self, key: &str) -> Option<Cells<'_>> {
        let exact = self.all_columns().find(|cells| cells.name().key() == key);
        exact.or_else(|| self.all_columns().find(|cells| cells.name().is(key)))
    }

    pub fn has(&self, keys: &[&str]) -> bool {
        keys.iter()
            .all(|key| self.columns.iter().any(|column| column.name.is(key)))
    }

    /// The column that the user named.
    pub fn named(&self, typed: &str) -> Result<Cells<'_>> {
        let exact = self
            .all_columns()
            .find(|cells| cells.name().text() == typed);
        exact
            .or_else(|| self.column(Name::new(typed).key()))
            .ok_or_else(|| {
                let help = suggest(typed, self.columns.iter().map(|column| column.name.text()));
                Error::new(format!("there is no column `{typed}`"))
                    .at(self.header_place())
                    .help(help)
            })
    }

    /// Two columns of one name with different content leave the meaning open.
    pub fn check_unique(&self, cells: &Cells) -> Result<()> {
        let name = cells.name().text();
        let differs = |other: Cells| (0..self.rows()).any(|row| other.text(row) != cells.text(row));
        let mut twins = self
            .all_columns()
            .filter(|other| other.name().text() == name)
            .skip(1);
        if twins.any(differs) {
            let error = Error::new(format!("two columns are named `{name}`"))
                .help("rename or remove one of them");
            return Err(error.at(self.header_place()));
        }
        Ok(())
    }

    /// Of every column, wanted or not.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name.text())
    }

    pub fn listed_names(&self) -> String {
        const MOST_LISTED: usize = 30;
        let names = self
            .columns
            .iter()
            .map(|column| column.name.text())
            .filter(|name| !name.is_empty());
        let shown: Vec<String> = names
            .take(MOST_LISTED)
            .map(|name| format!("`{}`", shortened(name)))
            .collect();
        shown.join(", ")
            + if self.columns.len() > MOST_LISTED {
                ", ..."
            } else {
                ""
            }
    }

    pub fn header_place(&self) -> Place {
        self.document.place(self.header_line, "")
    }

    /// Found only when a number such as 1,234 needs it, from the numbers that can be read only one
    /// way.
    pub(super) fn decimal_mark(&self) -> Option<DecimalMark> {
        let search = || {
            let texts = self
                .all_columns()
                .flat_map(|cells| (0..self.rows()).map(move |row| cells.text(row)));
            number::decimal_mark(texts)
        };
        self.conventions
            .decimal
            .or_else(|| *self.decimal.get_or_init(search))
    }
}

/// Text that is a slice of the document is not copied.
#[inline(always)]
fn span_of(cell: &str, document: &Document, copied: &mut String) -> Span {
    let mut start = cell
        .as_ptr()
        .addr()
        .wrapping_sub(document.text.as_ptr().addr());
    if start >= document.text.len() {
        start = document.text.len() + copied.len();
        copied.push_str(cell);
    }
    // No document is too large for this; only text that grew in decoding could be.
    u32::try_from(start + cell.len()).map_or(Span::default(), |end| Span {
        start: start as u32,
        end,
    })
}
