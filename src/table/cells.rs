//! One column's cells as values. An empty cell gives `None`; one that makes no sense gives a
//! `BadCell`.

use std::borrow::Cow;

use super::columns::Cells;
use super::document::Document;
use super::number::{self, DecimalMark};
use super::sheet::Value;
use super::text::shortened;
use crate::diagnostic::Error;
use crate::units::{Bytes, Share, Time};

/// Finding a line's text takes a pass over the file, so it waits until the error is known to be
/// shown.
#[derive(Debug)]
pub(crate) struct BadCell {
    pub error: Error,
    pub line: u32,
    pub value: String,
    /// The file may be sound but can be read in two ways. Skipping the row would not settle that.
    pub is_ambiguous: bool,
}

impl BadCell {
    /// For a fault of the whole line.
    pub fn in_line(line: u32, error: Error) -> Self {
        Self {
            error,
            line,
            value: String::new(),
            is_ambiguous: false,
        }
    }

    pub fn placed(self, document: &Document) -> Error {
        self.error.at(document.place(self.line, &self.value))
    }
}

pub(crate) type Parsed<T> = Result<T, BadCell>;

/// What a number stands for, which may tell its decimal mark.
#[derive(Clone, Copy, PartialEq)]
enum Expected {
    Count,
    Measure,
}

impl<'t> Cells<'t> {
    /// The text, unless it is one of the ways to write "no value".
    #[inline]
    pub fn value(&self, row: usize) -> Option<&'t str> {
        const NOTHING: [&str; 9] = [
            "-", "n/a", "[n/a]", "na", "nan", "nat", "null", "none", "unknown",
        ];
        let text = self.text(row);
        let is_digit = text.as_bytes().first().is_some_and(u8::is_ascii_digit);
        (is_digit
            || !text.is_empty() && !NOTHING.iter().any(|word| text.eq_ignore_ascii_case(word)))
        .then_some(text)
    }

    /// Quicker than `value` for a cell that has a type.
    #[inline]
    pub fn is_empty(&self, row: usize) -> bool {
        self.typed(row).is_none() && self.value(row).is_none()
    }

    pub fn bad(&self, row: usize, problem: &str, help: impl Into<String>) -> BadCell {
        let value = self.text(row);
        let name = shortened(self.name().text());
        let cause = match value {
            "" => format!("column `{name}` is empty"),
            _ => format!("`{}` in column `{name}` {problem}", shortened(value)),
        };
        let error = Error::new(cause).help(help);
        BadCell {
            error,
            line: self.table.line(row),
            value: value.to_owned(),
            is_ambiguous: false,
        }
    }

    pub fn ambiguous(&self, row: usize, problem: &str, help: impl Into<String>) -> BadCell {
        BadCell {
            is_ambiguous: true,
            ..self.bad(row, problem, help)
        }
    }

    /// Reads a cell that must have a value.
    pub fn required<T>(
        &self,
        row: usize,
        read: impl Fn(&Self, usize) -> Parsed<Option<T>>,
    ) -> Parsed<T> {
        read(self, row)?.ok_or_else(|| self.missing(row))
    }

    pub fn missing(&self, row: usize) -> BadCell {
        self.bad(row, "is not a value", "every row needs one")
    }

    /// The number in the form that Rust parses. `text` is the cell or its start.
    pub(super) fn plain<'a>(&self, row: usize, text: &'a str) -> Parsed<Option<Cow<'a, str>>> {
        self.plain_as(row, text, Expected::Measure)
    }

    fn plain_as<'a>(
        &self,
        row: usize,
        text: &'a str,
        expected: Expected,
    ) -> Parsed<Option<Cow<'a, str>>> {
        if !text.is_empty() && text.len() < 300 && text.bytes().all(|byte| byte.is_ascii_digit()) {
            return Ok(Some(text.into()));
        }
        match number::readings(text) {
            (Some(point), Some(comma)) if point != comma => {
                match self.decimal_mark_in(text, expected) {
                    Some(DecimalMark::Point) => Ok(Some(point)),
                    Some(DecimalMark::Comma) => Ok(Some(comma)),
                    None => {
                        let help = "save numbers without grouping, or set decimal = \".\" or decimal = \",\" for a trace";
                        Err(self.ambiguous(row, "may have decimals or grouped thousands", help))
                    }
                }
            }
            (point, comma) => Ok(point.or(comma)),
        }
    }

    /// For a number such as 1,234 or 1.234, which can be read with either mark.
    fn decimal_mark_in(&self, text: &str, expected: Expected) -> Option<DecimalMark> {
        if let Some(mark) = self.table.decimal_mark() {
            return Some(mark);
        }
        if text.contains('.') && !self.table.semicolons {
            return Some(DecimalMark::Point);
        }
        if expected != Expected::Count {
            return None;
        }
        // A count has no fraction, so its mark groups thousands, unless all that follows is zeros.
        if !text.ends_with("000") {
            return Some(if text.contains(',') {
                DecimalMark::Point
            } else {
                DecimalMark::Comma
            });
        }
        (text.contains(',') && !self.table.semicolons).then_some(DecimalMark::Point)
    }

    fn float(&self, row: usize, text: &str, expected: Expected) -> Parsed<Option<f64>> {
        if let Some(number) = number::whole(text) {
            return Ok(Some(number as f64));
        }
        Ok(self
            .plain_as(row, text, expected)?
            .and_then(|plain| plain.parse().ok()))
    }

    #[inline(always)]
    fn typed_number(&self, row: usize) -> Option<f64> {
        self.typed(row)?.number()
    }

    fn not_a_number(&self, row: usize) -> BadCell {
        self.bad(row, "is not a number", "write digits, such as 2 or 0.5")
    }

    pub fn number(&self, row: usize) -> Parsed<Option<f64>> {
        if let Some(number) = self.typed_number(row) {
            return Ok(Some(number));
        }
        let Some(text) = self.value(row) else {
            return Ok(None);
        };
        let number = self.float(row, text, Expected::Measure)?;
        number.map(Some).ok_or_else(|| self.not_a_number(row))
    }

    /// A number, and the unit after it if there is one.
    pub fn quantity(&self, row: usize) -> Parsed<Option<(f64, &'t str)>> {
        if let Some(number) = self.typed_number(row) {
            return Ok(Some((number, "")));
        }
        let Some((number, unit)) = self.value(row).map(number::split_unit) else {
            return Ok(None);
        };
        let number = self
            .float(row, number, Expected::Measure)?
            .ok_or_else(|| self.not_a_number(row))?;
        Ok(Some((number, unit)))
    }

    /// A whole number from 0 to `most`.
    #[inline(always)]
    pub fn count(&self, row: usize, most: u32) -> Parsed<Option<u32>> {
        match number::whole(self.untyped(row)) {
            Some(count) if count <= most.into() => Ok(Some(count as u32)),
            _ => self.count_in_any_form(row, most),
        }
    }

    #[cold]
    fn count_in_any_form(&self, row: usize, most: u32) -> Parsed<Option<u32>> {
        let number = match self.typed(row) {
            Some(value) => value.number(),
            None => {
                let Some(text) = self.value(row) else {
                    return Ok(None);
                };
                self.float(row, text, Expected::Count)?
            }
        };
        match number {
            Some(count) if count.fract() == 0.0 && (0.0..=most.into()).contains(&count) => {
                Ok(Some(count as u32))
            }
            _ => Err(self.bad(
                row,
                "is not a count",
                format!("write a whole number from 0 to {most}"),
            )),
        }
    }

    /// A number that its type checks, such as GPUs.
    pub fn amount<T: TryFrom<f64, Error = String>>(&self, row: usize) -> Parsed<Option<T>> {
        let scale = if self.name().unit() == "milli" {
            1e3
        } else {
            1.0
        };
        let checked = self
            .number(row)?
            .map(|number| T::try_from(number / scale))
            .transpose();
        checked.map_err(|line| {
            self.bad(
                row,
                "is out of range",
                Error::from_line(&line).remedy().unwrap_or(""),
            )
        })
    }

    pub fn share(&self, row: usize) -> Parsed<Option<Share>> {
        let Some((number, unit)) = self.quantity(row)? else {
            return Ok(None);
        };
        let share = if unit == "%" || self.name().is_percent() {
            number / 100.0
        } else {
            number
        };
        let share = Share::try_from(share)
            .ok()
            .filter(|_| matches!(unit, "" | "%"));
        let help = "write a number from 0 to 1, or put % in the cell or in the column's name";
        share
            .map(Some)
            .ok_or_else(|| self.bad(row, "is not a share", help))
    }

    pub fn flag(&self, row: usize) -> Parsed<Option<bool>> {
        if let Some(Value::Flag(flag)) = self.typed(row) {
            return Ok(Some(flag));
        }
        let Some(text) = self.value(row) else {
            return Ok(None);
        };
        match text.to_lowercase().as_str() {
            "1" | "1.0" | "true" | "t" | "yes" | "y" => Ok(Some(true)),
            "0" | "0.0" | "false" | "f" | "no" | "n" => Ok(Some(false)),
            _ => Err(self.bad(
                row,
                "is neither true nor false",
                "write true, false, 1 or 0",
            )),
        }
    }

    pub fn size(&self, row: usize) -> Parsed<Option<Bytes>> {
        let Some((number, unit)) = self.quantity(row)? else {
            return Ok(None);
        };
        let stated = self
            .table
            .conventions
            .memory_unit
            .map(|unit| unit.0)
            .or_else(|| self.name().size_unit());
        let unit = match (unit, stated) {
            ("", Some(unit)) => Some(unit),
            ("", None) if number == 0.0 => Some(Bytes(1)),
            ("", None) => {
                let help = "write sizes like 16GiB, or set memory_unit = \"GiB\" (or \"MiB\") for this trace";
                return Err(self.ambiguous(row, "has no unit", help));
            }
            _ => format!("1{unit}").parse::<Bytes>().ok(),
        };
        let bytes = unit
            .map(|unit| number * unit.0 as f64)
            .filter(|bytes| (0.0..1e18).contains(bytes));
        let size = bytes.map(|bytes| Bytes(bytes.round() as u64));
        size.map(Some).ok_or_else(|| {
            self.bad(
                row,
                "is not a size",
                "write a number and a unit, such as 16GiB",
            )
        })
    }

    pub fn duration(&self, row: usize) -> Parsed<Option<Time>> {
        let stated = self
            .table
            .conventions
            .duration_unit
            .map(|unit| unit.length());
        let unit = stated.or_else(|| self.name().time_unit());
        let duration = match self.typed(row) {
            Some(Value::Duration(duration)) => Some(duration),
            Some(value) => number::value_times(value, unit.unwrap_or(Time::SECOND).nanos())
                .and_then(time_from_nanos),
            None => {
                let Some(text) = self.value(row) else {
                    return Ok(None);
                };
                self.written_duration(row, text, unit)?
            }
        };
        let help = "write seconds, 01:30:00 or 90m, from zero to 100 years; duration_unit gives numbers \
             another unit";
        let duration = duration.filter(|duration| *duration <= Time::LONGEST);
        duration
            .map(Some)
            .ok_or_else(|| self.bad(row, "is not a duration", help))
    }

    #[inline]
    fn written_duration(&self, row: usize, text: &str, unit: Option<Time>) -> Parsed<Option<Time>> {
        let unit_or_second = unit.unwrap_or(Time::SECOND);
        if let Some(count) = number::whole(text) {
            return Ok(Some(unit_or_second * count));
        }
        if text.contains(':') {
            let is_short = text.matches(':').count() == 1 && !text.contains('-');
            if is_short && unit.is_none() && clock_time(text, Time::SECOND).is_some() {
                let help =
                    "set duration_unit = \"h\" for hours:minutes, or \"min\" for minutes:seconds";
                return Err(self.ambiguous(
                    row,
                    "may be hours and minutes, or minutes and seconds",
                    help,
                ));
            }
            let short_unit = if unit == Some(Time::HOUR) {
                Time::MINUTE
            } else {
                Time::SECOND
            };
            return Ok(clock_time(text, short_unit));
        }
        if let Some(plain) = self.plain(row, text)? {
            return Ok(number::times(&plain, unit_or_second.nanos()).and_then(time_from_nanos));
        }
        let iso = || time_from_nanos(text.parse::<jiff::SignedDuration>().ok()?.as_nanos());
        Ok(text.replace(',', ".").parse().ok().or_else(iso))
    }
}

fn time_from_nanos(nanos: i128) -> Option<Time> {
    u64::try_from(nanos).ok().map(Time::from_nanos)
}

/// Reads `H:MM:SS`, which may follow `2-` or `2 days`. Of just two parts, the last counts
/// `short_unit`s.
pub(crate) fn clock_time(text: &str, short_unit: Time) -> Option<Time> {
    let days = ["-", " days,", " day,", " days", " day"]
        .into_iter()
        .find_map(|mark| text.split_once(mark));
    let (whole_days, clock) = match days {
        Some((days, rest)) => (days.parse().ok()?, rest.trim()),
        None => (0, text),
    };
    let mut unit = match clock.matches(':').count() {
        2 => Time::SECOND,
        1 if days.is_some() => Time::MINUTE,
        1 => short_unit,
        _ => return None,
    };
    let mut total = Time::DAY * whole_days;
    for part in clock.rsplit(':') {
        let part = number::plain(part, DecimalMark::Point)
            .or_else(|| number::plain(part, DecimalMark::Comma))?;
        total += time_from_nanos(number::times(&part, unit.nanos())?)?;
        unit = unit * 60;
    }
    Some(total)
}
