//! From a document of any container to a table.

use jiff::SignedDuration;
use jiff::civil::{DateTime, Time as TimeOfDay};

use super::columns::{Cells, Table, Wanted};
use super::conventions::Conventions;
use super::document::{Document, is_comment};
use super::header::{BodyRows, HeaderSearch, only_comments};
use super::sheet::{Cell, Row, Value};
use super::{delimited, json, json_rows};
use crate::diagnostic::Result;
use crate::units::Time;

impl<'a> Table<'a> {
    pub fn read(
        document: &'a Document,
        conventions: &'a Conventions,
        wanted: Wanted,
    ) -> Result<Self> {
        let mut table = Self::new(document, conventions);
        match &document.sheet {
            Some(rows) => read_sheet(&mut table, rows, wanted)?,
            None if json::is_json(&document.text) => json_rows::read(&mut table, wanted)?,
            None => delimited::read(&mut table, wanted)?,
        }
        join_days_and_times(&mut table);
        Ok(table)
    }
}

fn read_sheet(table: &mut Table, rows: &[Row], wanted: Wanted) -> Result<()> {
    let rows: Vec<&Row> = rows
        .iter()
        .filter(|row| !row.first_text().is_some_and(is_comment))
        .collect();
    let header = match &table.conventions.header {
        Some(names) => rows
            .first()
            .map(|first| (first.line, names.clone(), &rows[..])),
        None => find_header(&rows, wanted).map(|index| {
            let mut names = rows[index].shown_cells();
            // People write remarks beside a table, in a column that has no name.
            names.push(String::new());
            (rows[index].line, names, &rows[index + 1..])
        }),
    };
    let (line, names, below) = header.ok_or_else(|| only_comments(table.document))?;
    let mut body = BodyRows::new(table, line, &names, wanted)?;
    for row in below {
        let mut cells = row.cells();
        // A sheet's row goes on past its last filled cell.
        cells.push(Cell::EMPTY);
        body.add(row.line, &cells);
    }
    Ok(())
}

fn find_header(rows: &[&Row], wanted: Wanted) -> Option<usize> {
    let mut search = HeaderSearch::new(wanted);
    for (index, row) in rows.iter().enumerate() {
        let cells = row.cells();
        search.consider(index, search.score(&cells), &cells);
        if search.end_line() {
            break;
        }
    }
    search.best()
}

/// Puts the day from a column such as `Start date` together with the time of day in `Start time` or
/// `Start hour`.
fn join_days_and_times(table: &mut Table) {
    for day in 0..table.columns.len() {
        let column = &table.columns[day];
        let Some(stem) = column
            .name
            .key()
            .strip_suffix("date")
            .filter(|_| column.wanted)
        else {
            continue;
        };
        let mut columns = 0..table.columns.len();
        let Some(time) = columns.find(|index| holds_times_of_day(table.column_at(*index), stem))
        else {
            continue;
        };
        let join = |row| joined(table.column_at(day), table.column_at(time), row);
        let cells: Vec<Cell> = (0..table.rows()).map(join).collect();
        table.replace_cells(day, &cells);
        table.replace_cells(time, &cells);
    }
}

fn holds_times_of_day(cells: Cells, stem: &str) -> bool {
    let Some(ending @ ("time" | "hour")) = cells.name().key().strip_prefix(stem) else {
        return false;
    };
    let is_hour = |text: &str| text.parse::<u8>().is_ok_and(|hour| hour < 24);
    match cells.typed(0) {
        Some(Value::Duration(time)) => time < Time::DAY,
        Some(value) => ending == "hour" && time_of_day(value).is_some(),
        None => match cells.untyped(0).split_once(':') {
            Some((hour, _)) => is_hour(hour),
            None => ending == "hour" && is_hour(cells.untyped(0)),
        },
    }
}

/// A bare number is an hour.
fn time_of_day(value: Value) -> Option<SignedDuration> {
    let time = match value {
        Value::Duration(time) => time,
        _ => {
            Time::HOUR
                * value
                    .number()
                    .filter(|hour| hour.fract() == 0.0 && *hour >= 0.0)? as u64
        }
    };
    (time < Time::DAY).then(|| SignedDuration::from_nanos(time.nanos() as i64))
}

/// A spreadsheet's day comes with a midnight of its own.
fn midnight(value: Value) -> Option<DateTime> {
    match value {
        Value::Day(day) => Some(day.into()),
        Value::LocalTime(local) if local.time() == TimeOfDay::midnight() => Some(local),
        _ => None,
    }
}

fn joined(days: Cells, times: Cells, row: usize) -> Cell<'static> {
    let midnight = days.typed(row).and_then(midnight);
    if let Some(midnight) = midnight
        && let Some(time) = times.typed(row).and_then(time_of_day)
    {
        return Cell::Value(Value::LocalTime(midnight.saturating_add(time)));
    }
    let time = times.text(row);
    let minutes = if time.contains(':') { "" } else { ":00" };
    let day = days.text(row).trim_end_matches(" 00:00:00.000");
    if day.is_empty() && time.is_empty() {
        Cell::EMPTY
    } else {
        Cell::from_text(format!("{day} {time}{minutes}"))
    }
}
