//! Any container as named columns of text, and the reading of that text as numbers, dates and sizes.

mod cells;
mod clock;
mod date;
mod delimited;
pub(crate) mod json;
mod name;
mod number;

use std::cell::OnceCell;

use jiff::tz::TimeZone;

pub(crate) use cells::{BadCell, Cells, Parsed, clock_time};
pub(crate) use clock::{Clock, Moment};
pub(crate) use date::{DateOrder, Written, parse as parse_date};
pub(crate) use name::{Name, SizeUnit, TimeUnit};
pub(crate) use number::{DecimalMark, whole as whole_number};

use super::document::Document;
use crate::diagnostic::{Error, Place, Result, suggest};

/// What the user has said about a file, where its content may not tell.
#[derive(Clone, Debug)]
pub(crate) struct Conventions {
    pub timezone: TimeZone,
    pub time_unit: Option<TimeUnit>,
    pub duration_unit: Option<TimeUnit>,
    pub memory_unit: Option<SizeUnit>,
    pub date_order: Option<DateOrder>,
    pub decimal: Option<DecimalMark>,
    /// The columns' names, for a file that has none.
    pub header: Option<Vec<String>>,
}

impl Conventions {
    pub fn in_zone(timezone: &TimeZone) -> Self {
        let timezone = timezone.clone();
        Self {
            timezone,
            time_unit: None,
            duration_unit: None,
            memory_unit: None,
            date_order: None,
            decimal: None,
            header: None,
        }
    }
}

/// Says whether a reader has use for a column. It finds the header, and saves storing the other columns.
pub(crate) type Wanted<'a> = &'a dyn Fn(&Name) -> bool;

pub(crate) struct Table<'a> {
    pub document: &'a Document,
    pub conventions: &'a Conventions,
    columns: Vec<Column>,
    header_line: u32,
    /// To put above the file's later parts.
    pub header_text: &'a str,
    /// The cells that are not in the document as they stand.
    made: String,
    /// The line on which each row starts.
    lines: Vec<u32>,
    /// Rows that could not be split into the header's columns: the line, and why.
    pub broken: Vec<(u32, String)>,
    /// What each row that holds no data is, such as a row of totals.
    pub set_aside: Vec<&'static str>,
    /// Files with semicolons come from places where a point may group thousands.
    semicolons: bool,
    decimal: OnceCell<Option<DecimalMark>>,
}

struct Column {
    name: Name,
    wanted: bool,
    /// Rows past the last are empty.
    spans: Vec<Span>,
}

/// Where a cell lies in the document's text followed by the table's `made`.
#[derive(Clone, Copy, Default)]
struct Span {
    start: u32,
    end: u32,
}

impl<'a> Table<'a> {
    pub fn read(document: &'a Document, conventions: &'a Conventions, wanted: Wanted) -> Result<Self> {
        let mut table = Self::new(document, conventions);
        if json::is_json(&document.text) {
            json::read(&mut table, wanted)
        } else {
            delimited::read(&mut table, wanted)
        }?;
        table.join_dates();
        Ok(table)
    }

    /// Puts the day from a column such as `Start date` in front of the time of day in `Start time` or `Start hour`.
    fn join_dates(&mut self) {
        for day in 0..self.columns.len() {
            let Some(stem) = self.columns[day].name.key().strip_suffix("date") else { continue };
            let is_time_of_day = |column: &Column| {
                let (ending, first) = (column.name.key().strip_prefix(stem), self.cell(column, 0));
                let is_hour = |text: &str| text.parse::<u8>().is_ok_and(|hour| hour < 24);
                matches!(ending, Some("time" | "hour"))
                    && first.split_once(':').map_or(ending == Some("hour") && is_hour(first), |(hour, _)| is_hour(hour))
            };
            let Some(time) = self.columns.iter().position(is_time_of_day).filter(|_| self.columns[day].wanted) else {
                continue;
            };
            let join = |row| {
                // A spreadsheet's day comes with a midnight of its own.
                let day = self.cell(&self.columns[day], row).trim_end_matches(" 00:00:00.000");
                let time = self.cell(&self.columns[time], row);
                let minutes = if time.contains(':') { "" } else { ":00" };
                if day.is_empty() && time.is_empty() { String::new() } else { format!("{day} {time}{minutes}") }
            };
            let joined: Vec<String> = (0..self.rows()).map(join).collect();
            let spans: Vec<Span> = joined.iter().map(|cell| span_of(cell, self.document, &mut self.made)).collect();
            (self.columns[day].spans, self.columns[time].spans) = (spans.clone(), spans);
        }
    }

    #[inline(always)]
    fn cell(&self, column: &Column, row: usize) -> &str {
        let Span { start, end } = column.spans.get(row).copied().unwrap_or_default();
        let (start, end, text) = (start as usize, end as usize, &self.document.text);
        if end <= text.len() { &text[start..end] } else { &self.made[start - text.len()..end - text.len()] }
    }

    /// An empty table, for a format that is not one to fill.
    pub fn with_columns(document: &'a Document, conventions: &'a Conventions, names: &[&str]) -> Self {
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
            made: String::new(),
            lines: Vec::new(),
            broken: Vec::new(),
            set_aside: Vec::new(),
            semicolons: false,
            decimal: OnceCell::new(),
        }
    }

    pub fn set_header(&mut self, line: u32, names: &[impl AsRef<str>], wanted: Wanted) -> Result<()> {
        self.header_line = line;
        if names.len() > delimited::MOST_COLUMNS {
            let error = Error::new("the table has more than 2,000 columns").help("export only the columns needed");
            return Err(error.at(self.header_place()));
        }
        names.iter().for_each(|name| _ = self.add_column(name.as_ref(), wanted));
        Ok(())
    }

    fn add_column(&mut self, name: &str, wanted: Wanted) -> usize {
        let name = Name::new(name);
        self.columns.push(Column { wanted: wanted(&name), name, spans: Vec::new() });
        self.columns.len() - 1
    }

    /// Makes room for a row on each line. Growing by steps would touch twice the memory, which short runs feel.
    pub fn reserve_rows(&mut self) {
        let text = self.document.text.as_bytes();
        let rows = memchr::memchr_iter(b'\n', text).count().min(text.len() / self.columns.len().max(1)) + 1;
        self.lines.reserve(rows);
        self.columns.iter_mut().filter(|column| column.wanted).for_each(|column| column.spans.reserve(rows));
    }

    #[inline]
    pub fn add_row<S: AsRef<str>>(&mut self, line: u32, cells: impl IntoIterator<Item = S>) {
        self.lines.push(line);
        for (column, cell) in (0..self.columns.len()).zip(cells) {
            self.set(column, cell.as_ref());
        }
    }

    /// Fills one cell of the newest row, unless it is filled already.
    #[inline(always)]
    fn set(&mut self, column: usize, cell: &str) {
        let (column, rows) = (&mut self.columns[column], self.lines.len());
        if column.wanted && column.spans.len() < rows {
            if column.spans.len() + 1 < rows {
                column.spans.resize(rows - 1, Span::default());
            }
            column.spans.push(span_of(trimmed(cell), self.document, &mut self.made));
        }
    }

    pub fn rows(&self) -> usize {
        self.lines.len()
    }

    pub fn line(&self, row: usize) -> u32 {
        self.lines[row]
    }

    pub fn all_columns(&self) -> impl Iterator<Item = Cells<'_>> {
        self.columns.iter().filter(|column| column.wanted).map(|column| Cells::new(self, column))
    }

    /// The column whose name is `key`, or `key` and a unit.
    pub fn column(&self, key: &str) -> Option<Cells<'_>> {
        let exact = self.all_columns().find(|cells| cells.name().key() == key);
        exact.or_else(|| self.all_columns().find(|cells| cells.name().is(key)))
    }

    pub fn has(&self, keys: &[&str]) -> bool {
        keys.iter().all(|key| self.columns.iter().any(|column| column.name.is(key)))
    }

    /// The column that the user named.
    pub fn named(&self, typed: &str) -> Result<Cells<'_>> {
        let exact = self.all_columns().find(|cells| cells.name().text() == typed);
        exact.or_else(|| self.column(Name::new(typed).key())).ok_or_else(|| {
            let help = suggest(typed, self.columns.iter().map(|column| column.name.text()));
            Error::new(format!("there is no column `{typed}`")).at(self.header_place()).help(help)
        })
    }

    /// Two columns of one name with different content leave the meaning open.
    pub fn check_unique(&self, cells: &Cells) -> Result<()> {
        let name = cells.name().text();
        let differs = |other: Cells| (0..self.rows()).any(|row| other.text(row) != cells.text(row));
        let mut twins = self.all_columns().filter(|other| other.name().text() == name).skip(1);
        if twins.any(differs) {
            let error = Error::new(format!("two columns are named `{name}`")).help("rename or remove one of them");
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
        let names = self.columns.iter().map(|column| column.name.text()).filter(|name| !name.is_empty());
        let shown: Vec<String> = names.take(MOST_LISTED).map(|name| format!("`{}`", shortened(name))).collect();
        shown.join(", ") + if self.columns.len() > MOST_LISTED { ", ..." } else { "" }
    }

    pub fn header_place(&self) -> Place {
        self.document.place(self.header_line, "")
    }

    /// Found only when a number such as 1,234 needs it, from the numbers that can be read only one way.
    fn decimal_mark(&self) -> Option<DecimalMark> {
        self.conventions.decimal.or_else(|| {
            *self.decimal.get_or_init(|| {
                let wanted = self.columns.iter().filter(|column| column.wanted);
                number::decimal_mark(wanted.flat_map(|column| (0..self.rows()).map(|row| self.cell(column, row))))
            })
        })
    }
}

/// Text that is a slice of the document is not copied.
#[inline(always)]
fn span_of(cell: &str, document: &Document, made: &mut String) -> Span {
    let mut start = cell.as_ptr().addr().wrapping_sub(document.text.as_ptr().addr());
    if start >= document.text.len() {
        start = document.text.len() + made.len();
        made.push_str(cell);
    }
    // No document is too large for this; only text that grew in decoding could be.
    u32::try_from(start + cell.len()).map_or(Span::default(), |end| Span { start: start as u32, end })
}

#[inline(always)]
fn trimmed(cell: &str) -> &str {
    match cell.as_bytes() {
        [] | [b'!'..=b'~'] | [b'!'..=b'~', .., b'!'..=b'~'] => cell,
        _ => cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\u{feff}' | '\u{200b}')),
    }
}

/// Keeps a huge cell from flooding a message.
pub(crate) fn shortened(text: &str) -> String {
    const MOST: usize = 60;
    if text.len() <= MOST { text.to_owned() } else { format!("{}...", &text[..text.floor_char_boundary(MOST)]) }
}
