//! A Parquet file as CSV, made as it is read. Nested columns get dotted names.

use std::cell::Cell;
use std::io::{self, Cursor, Read};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use parquet::basic::{Compression, ConvertedType, LogicalType, TimeUnit};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::reader::RowIter;
use parquet::record::{Field, Row};
use parquet::schema::types::Type;

use super::push_cell;
use crate::diagnostic::{Error, Result};

pub(super) struct AsCsv {
    rows: RowIter<'static>,
    schema: Type,
    pending: Cursor<Vec<u8>>,
}

/// The library panics on some damaged files. That is bad input, so it must not be printed as a crash.
fn guarded<T>(read: impl FnOnce() -> parquet::errors::Result<T>) -> io::Result<T> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_GUARDED.get() {
                report(info);
            }
        }));
    });
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(read));
    IS_GUARDED.set(false);
    outcome.map_err(|_| io::Error::other("it is damaged"))?.map_err(io::Error::other)
}

impl AsCsv {
    pub fn new(bytes: Vec<u8>, most_bytes: u64) -> Result<Self> {
        let unreadable = |error| {
            Error::new(format!("the file is not readable Parquet: {error}"))
                .help("export it again, packed with snappy, gzip, lz4 or zstd")
        };
        let reader = guarded(|| SerializedFileReader::new(bytes::Bytes::from(bytes))).map_err(unreadable)?;
        if reader.metadata().row_groups().iter().any(|group| group.total_byte_size() as u64 > most_bytes) {
            let cause = format!("the file unpacks to more than {} MiB", most_bytes >> 20);
            return Err(Error::new(cause).help("export only the columns needed"));
        }
        let mut chunks = reader.metadata().row_groups().iter().flat_map(|group| group.columns());
        if chunks.any(|chunk| matches!(chunk.compression(), Compression::BROTLI(_) | Compression::LZO)) {
            return Err(unreadable(io::Error::other("it is packed with brotli or LZO")));
        }
        let schema = reader.metadata().file_metadata().schema().clone();
        let mut header = String::new();
        push_names(&schema, "", &mut header);
        let rows = guarded(|| Ok(RowIter::from_file_into(Box::new(reader)))).map_err(unreadable)?;
        Ok(Self { rows, schema, pending: Cursor::new((header + "\n").into_bytes()) })
    }
}

impl Read for AsCsv {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        const ROWS_AT_ONCE: usize = 256;
        if self.pending.position() == self.pending.get_ref().len() as u64 {
            let mut text = String::new();
            guarded(|| {
                self.rows.by_ref().take(ROWS_AT_ONCE).try_for_each(|row| {
                    push_row(&self.schema, Some(&row?), &mut text);
                    text.push('\n');
                    Ok(())
                })
            })?;
            self.pending = Cursor::new(text.into_bytes());
        }
        self.pending.read(buffer)
    }
}

fn is_struct(column: &Type) -> bool {
    column.is_group() && column.get_basic_info().converted_type() == ConvertedType::NONE
}

fn push_names(group: &Type, prefix: &str, line: &mut String) {
    for column in group.get_fields() {
        let name = format!("{prefix}{}", column.name());
        if is_struct(column) { push_names(column, &(name + "."), line) } else { push_cell(line, &name) }
    }
}

fn push_row(group: &Type, row: Option<&Row>, line: &mut String) {
    let mut fields = row.into_iter().flat_map(Row::get_column_iter).map(|(_, field)| field);
    for column in group.get_fields() {
        match fields.next() {
            Some(Field::Group(inner)) if is_struct(column) => push_row(column, Some(inner), line),
            _ if is_struct(column) => push_row(column, None, line),
            field => push_cell(line, &field.map(|field| written(field, column)).unwrap_or_default()),
        }
    }
}

fn written(field: &Field, column: &Type) -> String {
    let stamp = match column.get_basic_info().logical_type_ref() {
        Some(LogicalType::Timestamp(stamp)) => Some(stamp),
        _ => None,
    };
    let date = |count: i64, nanos_each: i128| match jiff::Timestamp::from_nanosecond(i128::from(count) * nanos_each) {
        Ok(instant) if stamp.is_none_or(|stamp| stamp.is_adjusted_to_u_t_c) => instant.to_string(),
        Ok(instant) => jiff::tz::Offset::UTC.to_datetime(instant).to_string(),
        Err(_) => count.to_string(),
    };
    match field {
        Field::Null => String::new(),
        Field::Str(text) => text.clone(),
        Field::Bytes(bytes) => String::from_utf8_lossy(bytes.data()).into_owned(),
        Field::Float(number) => number.to_string(),
        Field::Double(number) => number.to_string(),
        Field::TimestampMillis(count) => date(*count, 1_000_000),
        Field::TimestampMicros(count) => date(*count, 1_000),
        Field::Long(count) if stamp.is_some_and(|stamp| stamp.unit == TimeUnit::NANOS) => date(*count, 1),
        other => other.to_string(),
    }
}
