//! One sheet of an xlsx workbook.

use std::io::{self, Cursor, Read};
use std::path::Path;

use calamine::{DataRef, ExcelDateTime, Reader, Xlsx};
use jiff::civil::DateTime;

use super::document::{Document, MOST_BYTES};
use super::sheet::{Cell, Row, Value};
use crate::diagnostic::{Error, Result, suggest};
use crate::units::Time;

pub(super) struct ChosenSheet {
    /// `None` if it is empty.
    pub document: Option<Document>,
    /// Says which it is, where there was a choice.
    pub remark: Option<String>,
}

/// The named sheet, or else the fullest.
pub(super) fn read(
    path: &Path,
    bytes: Vec<u8>,
    sheet: Option<&str>,
    most_bytes: u64,
) -> Result<ChosenSheet> {
    let most_bytes = most_bytes.min(MOST_BYTES as u64 / 2);
    check_size(&bytes, most_bytes)?;
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(unreadable)?;
    let mut names: Vec<String> = workbook.sheet_names();
    if let Some(sheet) = sheet {
        let help = suggest(sheet, &names);
        names.retain(|name| name.eq_ignore_ascii_case(sheet));
        if names.is_empty() {
            return Err(Error::new(format!("the workbook has no sheet `{sheet}`")).help(help));
        }
    }
    let mut fullest: Option<(&str, Vec<Row>)> = None;
    let mut has_choice = false;
    for name in &names {
        let rows = read_sheet(&mut workbook, name, most_bytes)?;
        if rows.is_empty() {
            continue;
        }
        has_choice = fullest.is_some();
        if fullest
            .as_ref()
            .is_none_or(|(_, most)| shown_length(&rows) > shown_length(most))
        {
            fullest = Some((name, rows));
        }
    }
    let remark = fullest.as_ref().filter(|_| has_choice).map(|(name, _)| {
        format!(
            "Of the workbook's sheets only the fullest, `{name}`, is read; `sheet` picks another."
        )
    });
    let document = fullest.map(|(_, rows)| match pasted_text(&rows) {
        Some(text) => Document::from_text(path, text, 0),
        None => Document::from_sheet(path, rows),
    });
    Ok(ChosenSheet { document, remark })
}

/// How full a sheet is, in characters.
fn shown_length(rows: &[Row]) -> usize {
    let cells = rows.iter().flat_map(Row::cells);
    let last_line = rows.last().map_or(0, |row| row.line as usize);
    cells.map(|cell| cell.shown().len() + 1).sum::<usize>() + last_line
}

/// A spreadsheet that does not know a file's separator puts each line, whole, into the first
/// column.
fn pasted_text(rows: &[Row]) -> Option<String> {
    if rows.iter().any(|row| row.filled.len() != 1) {
        return None;
    }
    let first = rows.first()?.first_text()?;
    let last = rows.last()?.first_text()?;
    let words = last.split_whitespace().count();
    let is_spaced = words > 2 && words == first.split_whitespace().count();
    if !is_spaced && !last.contains([';', '|', '\t']) {
        return None;
    }
    let mut text = String::new();
    let mut line = 1;
    for row in rows {
        text.extend((line..row.line).map(|_| '\n'));
        text.push_str(row.first_text()?);
        line = row.line;
    }
    Some(text)
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::new(format!("the file is not a readable xlsx workbook: {error}"))
        .help("save it again as .xlsx or CSV; unpack a zip archive first")
}

fn too_large(most_bytes: u64) -> Error {
    Error::new(format!(
        "the workbook unpacks to more than {} MiB",
        most_bytes >> 20
    ))
    .help("save the sheet as CSV")
}

/// The sizes that an archive declares need not be true, so its members are unpacked and counted.
fn check_size(bytes: &[u8], most_bytes: u64) -> Result<()> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(unreadable)?;
    let mut left = most_bytes;
    for index in 0..archive.len() {
        let member = archive.by_index(index).map_err(unreadable)?;
        let size = io::copy(&mut member.take(left + 1), &mut io::sink()).map_err(unreadable)?;
        left = left
            .checked_sub(size)
            .ok_or_else(|| too_large(most_bytes))?;
    }
    Ok(())
}

fn read_sheet(
    workbook: &mut Xlsx<Cursor<Vec<u8>>>,
    name: &str,
    most_bytes: u64,
) -> Result<Vec<Row>> {
    let mut reader = match workbook.worksheet_cells_reader(name) {
        Err(calamine::XlsxError::NotAWorksheet(_)) => return Ok(Vec::new()),
        reader => reader.map_err(unreadable)?,
    };
    let mut rows: Vec<Row> = Vec::new();
    let mut bytes = 0;
    while let Some(stored) = reader.next_cell().map_err(unreadable)? {
        let Some(cell) = cell(stored.get_value()) else {
            continue;
        };
        let (index, column) = stored.get_position();
        let line = index.saturating_add(1);
        if rows.last().is_none_or(|row| row.line < line) {
            rows.push(Row::new(line));
        }
        let Some(row) = rows.last_mut() else { continue };
        // Shared strings and empty cells take no room in the file, but do once they are read.
        let next_column = row.filled.last().map_or(0, |(column, _)| column + 1);
        bytes += cell.bytes() + u64::from(column).saturating_sub(next_column as u64);
        if bytes + u64::from(line) > most_bytes {
            return Err(too_large(most_bytes));
        }
        row.push(column as usize, cell);
    }
    Ok(rows)
}

/// `None` for an empty one.
fn cell(stored: &DataRef) -> Option<Cell<'static>> {
    let text = |text: &str| (!text.is_empty()).then(|| Cell::from_text(text.to_owned()));
    match stored {
        DataRef::Empty => None,
        DataRef::Int(number) => Some(Cell::Value(Value::Integer(*number))),
        DataRef::Float(number) => Some(Cell::from_float(*number)),
        DataRef::Bool(flag) => Some(Cell::Value(Value::Flag(*flag))),
        DataRef::SharedString(shared) => text(shared),
        DataRef::String(own) | DataRef::DateTimeIso(own) | DataRef::DurationIso(own) => text(own),
        DataRef::Error(error) => text(&error.to_string()),
        DataRef::DateTime(days) => match date_or_duration(days) {
            Some(value) => Some(Cell::Value(value)),
            // With its unit it cannot pass for a number of seconds.
            None => text(&format!("{} days", days.as_f64())),
        },
    }
}

fn date_or_duration(days: &ExcelDateTime) -> Option<Value> {
    // A cell formatted as a time of day holds a part of a day, and in a log that is a duration.
    if days.is_duration() || !(366.0..1e6).contains(&days.as_f64()) {
        let millis = u64::try_from((days.as_f64() * 86_400e3).round() as i64).ok()?;
        return Some(Value::Duration(Time::MILLISECOND * millis));
    }
    let (year, month, day, hour, minute, second, milli) = days.to_ymd_hms_milli();
    let nanos = i32::from(milli) * 1_000_000;
    let local = DateTime::new(
        year as i16,
        month as i8,
        day as i8,
        hour as i8,
        minute as i8,
        second as i8,
        nanos,
    );
    local.ok().map(Value::LocalTime)
}
