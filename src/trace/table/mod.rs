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
pub(crate) use number::DecimalMark;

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
    text: String,
    /// Where each row's cell ends in `text`. Rows past the last are empty.
    ends: Vec<u32>,
}

impl Column {
    fn cell(&self, row: usize) -> &str {
        let Some(&end) = self.ends.get(row) else { return "" };
        &self.text[row.checked_sub(1).map_or(0, |before| self.ends[before]) as usize..end as usize]
    }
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
                let (ending, first) = (column.name.key().strip_prefix(stem), column.cell(0));
                let is_hour = |text: &str| text.parse::<u8>().is_ok_and(|hour| hour < 24);
                matches!(ending, Some("time" | "hour"))
                    && first.split_once(':').map_or(ending == Some("hour") && is_hour(first), |(hour, _)| is_hour(hour))
            };
            let Some(time) = self.columns.iter().position(is_time_of_day).filter(|_| self.columns[day].wanted) else {
                continue;
            };
            let (mut text, mut ends) = (String::new(), Vec::new());
            for row in 0..self.rows() {
                // A spreadsheet's day comes with a midnight of its own.
                let (day, time) =
                    (self.columns[day].cell(row).trim_end_matches(" 00:00:00.000"), self.columns[time].cell(row));
                if !day.is_empty() || !time.is_empty() {
                    text.extend([day, " ", time, if time.contains(':') { "" } else { ":00" }]);
                }
                ends.push(text.len() as u32);
            }
            for column in [day, time] {
                (self.columns[column].text, self.columns[column].ends) = (text.clone(), ends.clone());
            }
        }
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
        self.columns.push(Column { wanted: wanted(&name), name, text: String::new(), ends: Vec::new() });
        self.columns.len() - 1
    }

    pub fn add_row<S: AsRef<str>>(&mut self, line: u32, cells: impl IntoIterator<Item = S>) {
        self.lines.push(line);
        for (column, cell) in (0..self.columns.len()).zip(cells) {
            self.set(column, cell.as_ref());
        }
    }

    /// Fills one cell of the newest row, unless it is filled already.
    fn set(&mut self, column: usize, cell: &str) {
        let (column, rows) = (&mut self.columns[column], self.lines.len());
        if column.wanted && column.ends.len() < rows {
            if column.ends.len() + 1 < rows {
                column.ends.resize(rows - 1, column.text.len() as u32);
            }
            let cell = trimmed(cell);
            // No document is this large; only text that grew in decoding could be.
            if column.text.len() + cell.len() <= u32::MAX as usize {
                column.text.push_str(cell);
            }
            column.ends.push(column.text.len() as u32);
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
                number::decimal_mark(wanted.flat_map(|column| (0..self.rows()).map(|row| column.cell(row))))
            })
        })
    }
}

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
