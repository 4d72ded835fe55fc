//! The rows of a Parquet file, a part at a time. Nested columns get dotted names.

use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Once;

use jiff::Timestamp;
use jiff::tz::Offset;
use parquet::basic::{Compression, ConvertedType, LogicalType, TimeUnit};
use parquet::file::metadata::FileMetaData;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::reader::RowIter;
use parquet::record::{Field, Row as Record};
use parquet::schema::types::Type;

use super::arrow_schema;
use super::document::{Document, MOST_BYTES, cut_short, too_large};
use super::sheet::{Cell, Row, Value};
use crate::diagnostic::{Error, Result};
use crate::units::Time;

/// A part ends at this much memory.
const PART_BYTES: u64 = 32 << 20;

pub(super) struct ParquetRows {
    path: PathBuf,
    records: RowIter<'static>,
    schema: Type,
    /// The columns' names, which count as line 1 and head every part.
    header: Row,
    /// The columns of durations, with what their numbers count.
    durations: Vec<(usize, Time)>,
    /// Of the last row that was read.
    line: u32,
    is_started: bool,
    unpacked: u64,
    most_unpacked: u64,
}

/// The library panics on some damaged files. That is bad input, so it must not be printed as a
/// crash.
fn guarded<T>(read: impl FnOnce() -> parquet::errors::Result<T>) -> io::Result<T> {
    thread_local!(static IS_GUARDED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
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
    outcome
        .map_err(|_| io::Error::other("it is damaged"))?
        .map_err(io::Error::other)
}

impl ParquetRows {
    pub fn open(path: &Path, bytes: Vec<u8>, most_unpacked: u64) -> Result<Self> {
        let unreadable = |error| {
            Error::new(format!("the file is not readable Parquet: {error}"))
                .help("export it again, packed with snappy, gzip, lz4 or zstd")
        };
        let reader =
            guarded(|| SerializedFileReader::new(bytes::Bytes::from(bytes))).map_err(unreadable)?;
        let groups = reader.metadata().row_groups();
        if groups
            .iter()
            .any(|group| group.total_byte_size() as u64 > most_unpacked)
        {
            let cause = format!("the file unpacks to more than {} MiB", most_unpacked >> 20);
            return Err(Error::new(cause).help("export only the columns needed"));
        }
        let mut chunks = groups.iter().flat_map(|group| group.columns());
        if chunks.any(|chunk| {
            matches!(
                chunk.compression(),
                Compression::BROTLI(_) | Compression::LZO
            )
        }) {
            return Err(unreadable(io::Error::other(
                "it is packed with brotli or LZO",
            )));
        }
        let schema = reader.metadata().file_metadata().schema().clone();
        let mut header = Row::new(1);
        push_names(&schema, "", &mut header);
        let durations = duration_columns(reader.metadata().file_metadata(), &header);
        let records =
            guarded(|| Ok(RowIter::from_file_into(Box::new(reader)))).map_err(unreadable)?;
        Ok(Self {
            path: path.to_owned(),
            records,
            schema,
            header,
            durations,
            line: 1,
            is_started: false,
            unpacked: 0,
            most_unpacked,
        })
    }

    /// A file without rows has one part, which is its header.
    pub fn next_part(&mut self) -> Result<Option<Document>> {
        let mut rows = vec![self.header.clone()];
        self.read(&mut rows, PART_BYTES)?;
        if self.is_started && rows.len() == 1 {
            return Ok(None);
        }
        self.is_started = true;
        Ok(Some(Document::from_sheet(&self.path, rows)))
    }

    pub fn rest(&mut self) -> Result<Vec<Row>> {
        // Cells take several times the room of their text.
        const MOST_HELD: u64 = 4 * MOST_BYTES as u64;
        let mut rows = Vec::new();
        if self.read(&mut rows, MOST_HELD)? >= MOST_HELD {
            return Err(too_large(
                &self.path,
                "is larger than 2 GiB, and its format cannot be read in parts",
            ));
        }
        Ok(rows)
    }

    /// Adds rows until they take `enough` bytes of memory, and gives how many they take.
    fn read(&mut self, rows: &mut Vec<Row>, enough: u64) -> Result<u64> {
        let mut held = 0;
        while held < enough {
            let Some(row) = self.next_row()? else { break };
            let bytes: u64 = row.filled.iter().map(|(_, cell)| cell.bytes()).sum();
            held += bytes + (size_of::<Row>() + size_of_val(&row.filled[..])) as u64;
            self.unpacked += bytes + 1;
            if self.unpacked > self.most_unpacked {
                return Err(too_large(
                    &self.path,
                    &format!("unpacks to more than {} MiB", self.most_unpacked >> 20),
                ));
            }
            rows.push(row);
        }
        Ok(held)
    }

    fn next_row(&mut self) -> Result<Option<Row>> {
        if self.line >= u32::MAX / 2 {
            return Err(too_large(&self.path, "has over two billion lines"));
        }
        let row = guarded(|| {
            let Some(record) = self.records.next().transpose()? else {
                return Ok(None);
            };
            self.line += 1;
            let mut row = Row {
                line: self.line,
                filled: Vec::with_capacity(self.header.filled.len()),
            };
            push_fields(&self.schema, Some(&record), &mut row);
            for (column, cell) in &mut row.filled {
                let unit = self.durations.iter().find(|(own, _)| own == column);
                if let Some((_, unit)) = unit
                    && let Cell::Value(Value::Integer(count @ 0..)) = *cell
                {
                    *cell = Cell::Value(Value::Duration(*unit * count.unsigned_abs()));
                }
            }
            Ok(Some(row))
        });
        row.map_err(|error| cut_short(&self.path, &error))
    }
}

fn duration_columns(metadata: &FileMetaData, header: &Row) -> Vec<(usize, Time)> {
    let mut entries = metadata.key_value_metadata().into_iter().flatten();
    let schema = entries.find(|entry| entry.key == arrow_schema::KEY);
    let units = schema.and_then(|entry| arrow_schema::duration_units(entry.value.as_ref()?));
    let names = header.shown_cells();
    let placed = |(name, unit)| Some((names.iter().position(|own| *own == name)?, unit));
    units.into_iter().flatten().filter_map(placed).collect()
}

fn is_struct(column: &Type) -> bool {
    column.is_group() && column.get_basic_info().converted_type() == ConvertedType::NONE
}

fn push_names(group: &Type, prefix: &str, header: &mut Row) {
    for column in group.get_fields() {
        let name = format!("{prefix}{}", column.name());
        if is_struct(column) {
            push_names(column, &(name + "."), header);
        } else {
            header.push(header.filled.len(), Cell::from_text(name));
        }
    }
}

/// A struct that is null has no record, and leaves all its columns empty.
fn push_fields(group: &Type, record: Option<&Record>, row: &mut Row) {
    let mut fields = record
        .into_iter()
        .flat_map(Record::get_column_iter)
        .map(|(_, field)| field);
    for column in group.get_fields() {
        match fields.next() {
            Some(Field::Group(inner)) if is_struct(column) => push_fields(column, Some(inner), row),
            _ if is_struct(column) => push_fields(column, None, row),
            field => row.push(
                row.filled.len(),
                field.map_or(Cell::EMPTY, |field| cell(field, column)),
            ),
        }
    }
}

fn cell(field: &Field, column: &Type) -> Cell<'static> {
    let stamp = match column.get_basic_info().logical_type_ref() {
        Some(LogicalType::Timestamp(stamp)) => Some(stamp),
        _ => None,
    };
    let instant = |count: i64, unit: Time| {
        Timestamp::from_nanosecond(i128::from(count) * i128::from(unit.nanos()))
    };
    let date = |count: i64, unit: Time| match instant(count, unit) {
        Ok(instant) if stamp.is_none_or(|stamp| stamp.is_adjusted_to_u_t_c) => {
            Value::Instant(instant)
        }
        Ok(instant) => Value::LocalTime(Offset::UTC.to_datetime(instant)),
        Err(_) => Value::Integer(count),
    };
    let value = match *field {
        Field::Null => return Cell::EMPTY,
        Field::Str(ref text) => return Cell::from_text(text.clone()),
        Field::Bytes(ref bytes) => {
            return Cell::from_text(String::from_utf8_lossy(bytes.data()).into_owned());
        }
        Field::Double(number) => return Cell::from_float(number),
        Field::Float(number) => return Cell::from_float(widened(number)),
        Field::Bool(flag) => Value::Flag(flag),
        Field::TimestampMillis(count) => date(count, Time::MILLISECOND),
        Field::TimestampMicros(count) => date(count, Time::MICROSECOND),
        Field::Long(count) if stamp.is_some_and(|stamp| stamp.unit == TimeUnit::NANOS) => {
            date(count, Time::NANOSECOND)
        }
        Field::Date(days) if let Ok(midnight) = instant(days.into(), Time::DAY) => {
            Value::Day(Offset::UTC.to_datetime(midnight).date())
        }
        Field::Byte(number) => Value::Integer(number.into()),
        Field::Short(number) => Value::Integer(number.into()),
        Field::Int(number) => Value::Integer(number.into()),
        Field::Long(number) => Value::Integer(number),
        Field::UByte(number) => Value::Integer(number.into()),
        Field::UShort(number) => Value::Integer(number.into()),
        Field::UInt(number) => Value::Integer(number.into()),
        Field::ULong(number) if let Ok(number) = number.try_into() => Value::Integer(number),
        // Lists, exact decimals and the like lose nothing as text.
        _ => return Cell::from_text(field.to_string()),
    };
    Cell::Value(value)
}

/// By its decimal digits, since a cast would turn 0.1 into 0.10000000149.
fn widened(number: f32) -> f64 {
    number.to_string().parse().unwrap_or(number.into())
}
