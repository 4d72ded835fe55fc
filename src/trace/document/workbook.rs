//! One sheet of an xlsx workbook as CSV, a line for each row.

use std::io::{self, Cursor, Read};

use calamine::{DataRef, Reader, Xlsx};

use super::{MOST_BYTES, push_cell};
use crate::diagnostic::{Error, Result, suggest};

/// The named sheet, or else the fullest and a remark that says so.
pub(super) fn as_csv(bytes: Vec<u8>, sheet: Option<&str>, most_bytes: u64) -> Result<(String, Option<String>)> {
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
    let (mut fullest, mut filled) = ((String::new(), ""), 0);
    for name in &names {
        let text = sheet_text(&mut workbook, name, most_bytes)?;
        filled += usize::from(!text.is_empty());
        if text.len() > fullest.0.len() {
            fullest = (text, name);
        }
    }
    let remark = format!("Of the workbook's sheets only the fullest, `{}`, is read; `sheet` picks another.", fullest.1);
    Ok((fullest.0, (filled > 1).then_some(remark)))
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::new(format!("the file is not a readable xlsx workbook: {error}"))
        .help("save it again as .xlsx or CSV; unpack a zip archive first")
}

fn too_large(most_bytes: u64) -> Error {
    Error::new(format!("the workbook unpacks to more than {} MiB", most_bytes >> 20)).help("save the sheet as CSV")
}

/// The sizes that an archive declares need not be true, so its members are unpacked and counted.
fn check_size(bytes: &[u8], most_bytes: u64) -> Result<()> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(unreadable)?;
    let mut left = most_bytes;
    for index in 0..archive.len() {
        let member = archive.by_index(index).map_err(unreadable)?;
        let size = io::copy(&mut member.take(left + 1), &mut io::sink()).map_err(unreadable)?;
        left = left.checked_sub(size).ok_or_else(|| too_large(most_bytes))?;
    }
    Ok(())
}

fn sheet_text(workbook: &mut Xlsx<Cursor<Vec<u8>>>, name: &str, most_bytes: u64) -> Result<String> {
    let mut cells = match workbook.worksheet_cells_reader(name) {
        Err(calamine::XlsxError::NotAWorksheet(_)) => return Ok(String::new()),
        cells => cells.map_err(unreadable)?,
    };
    let (mut text, mut next) = (String::new(), (0, 0));
    while let Some(cell) = cells.next_cell().map_err(unreadable)? {
        let ((row, column), value) = (cell.get_position(), written(cell.get_value()));
        if value.is_empty() {
            continue;
        }
        if text.len() as u64 + u64::from(row.saturating_sub(next.0)) + u64::from(column) > most_bytes {
            return Err(too_large(most_bytes));
        }
        if row > next.0 {
            text.extend((next.0..row).map(|_| '\n'));
            next = (row, 0);
        }
        text.extend((next.1..column).map(|_| ','));
        push_cell(&mut text, &value);
        next.1 = column + 1;
    }
    Ok(text)
}

fn written(value: &DataRef) -> String {
    match value {
        DataRef::Empty => String::new(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(flag) => flag.to_string(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::Error(error) => error.to_string(),
        // A cell formatted as a time of day holds a part of a day, and in a log that is a duration.
        DataRef::DateTime(days) if days.is_duration() || !(366.0..1e6).contains(&days.as_f64()) => {
            let millis = (days.as_f64() * 86_400e3).round() as i64;
            format!("{}:{:02}:{:06.3}", millis / 3_600_000, millis / 60_000 % 60, (millis % 60_000) as f64 / 1e3)
        }
        DataRef::DateTime(date) => {
            let (year, month, day, hour, minute, second, milli) = date.to_ymd_hms_milli();
            format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{milli:03}")
        }
    }
}
