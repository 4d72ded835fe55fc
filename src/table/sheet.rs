//! Rows whose cells have types, as workbooks and Parquet files hold them.

use std::borrow::Cow;
use std::fmt;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};

use super::text::trimmed;
use crate::units::Time;

/// What a cell holds, where the file says that it is not text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Value {
    Integer(i64),
    /// Finite.
    Float(f64),
    Flag(bool),
    Instant(Timestamp),
    /// A date and a time of day in no zone.
    LocalTime(DateTime),
    Day(Date),
    /// Also a time of day, as the time since midnight.
    Duration(Time),
}

impl Value {
    pub fn number(self) -> Option<f64> {
        match self {
            Self::Integer(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            _ => None,
        }
    }
}

/// For messages, and for a value that serves as a name, such as a team's number.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(number) => number.fmt(f),
            Self::Float(number) => number.fmt(f),
            Self::Flag(flag) => flag.fmt(f),
            Self::Instant(instant) => instant.fmt(f),
            Self::LocalTime(local) => local.strftime("%Y-%m-%d %H:%M:%S%.3f").fmt(f),
            Self::Day(day) => day.fmt(f),
            Self::Duration(time) => {
                let millis = time.nanos() / 1_000_000;
                let seconds = millis / 1_000;
                write!(
                    f,
                    "{}:{:02}:{:02}.{:03}",
                    seconds / 3_600,
                    seconds / 60 % 60,
                    seconds % 60,
                    millis % 1_000
                )
            }
        }
    }
}

#[derive(Clone, Debug)]
pub(super) enum Cell<'a> {
    Text(Cow<'a, str>),
    Value(Value),
}

impl<'a> Cell<'a> {
    pub const EMPTY: Self = Self::Text(Cow::Borrowed(""));

    pub fn from_text(text: impl Into<Cow<'a, str>>) -> Self {
        Self::Text(text.into())
    }

    /// `NaN` and the infinities become the words that a text file has for them.
    pub fn from_float(number: f64) -> Self {
        if number.is_finite() {
            Self::Value(Value::Float(number))
        } else {
            Self::from_text(number.to_string())
        }
    }

    /// `None` for a cell that has a type.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(trimmed(text)),
            Self::Value(_) => None,
        }
    }

    pub fn shown(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => Cow::Borrowed(text),
            Self::Value(value) => Cow::Owned(value.to_string()),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.text() == Some("")
    }

    /// Whether it looks like a number or a date, as a title does not.
    pub fn is_figure(&self) -> bool {
        match self {
            Self::Text(text) => trimmed(text).starts_with(|c: char| c.is_ascii_digit()),
            Self::Value(value) => !matches!(value, Value::Flag(_)),
        }
    }

    /// The least that it would take in a text file, with its separator. Limits on size count this.
    pub fn bytes(&self) -> u64 {
        match self {
            Self::Text(text) => text.len() as u64 + 1,
            Self::Value(_) => 2,
        }
    }

    fn borrowed(&self) -> Cell<'_> {
        match self {
            Self::Text(text) => Cell::from_text(text.as_ref()),
            Self::Value(value) => Cell::Value(*value),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Row {
    /// From 1, as a spreadsheet numbers them.
    pub line: u32,
    /// With their columns, which rise. A sheet may be mostly empty, so the others are not stored.
    pub filled: Vec<(usize, Cell<'static>)>,
}

impl Row {
    pub fn new(line: u32) -> Self {
        Self {
            line,
            filled: Vec::new(),
        }
    }

    /// Adds a cell to the right of the others. Its line breaks become spaces, so that a name stays
    /// on one line.
    pub fn push(&mut self, column: usize, cell: Cell<'static>) {
        let cell = match cell {
            Cell::Text(text) if text.contains(['\n', '\r']) => {
                Cell::from_text(text.replace(['\n', '\r'], " "))
            }
            cell => cell,
        };
        self.filled.push((column, cell));
    }

    /// Each in its column, up to the last that is filled.
    pub fn cells(&self) -> Vec<Cell<'_>> {
        let mut cells = Vec::with_capacity(self.filled.len() + 1);
        for (column, cell) in &self.filled {
            cells.resize(cells.len().max(*column), Cell::EMPTY);
            cells.push(cell.borrowed());
        }
        cells
    }

    /// The text in its first column.
    pub fn first_text(&self) -> Option<&str> {
        match self.filled.first()? {
            (0, Cell::Text(text)) => Some(text),
            _ => None,
        }
    }

    pub fn shown_cells(&self) -> Vec<String> {
        self.cells()
            .iter()
            .map(|cell| cell.shown().into_owned())
            .collect()
    }
}
