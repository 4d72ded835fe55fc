//! Dates in the spellings that logs and spreadsheets use.

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use schemars::JsonSchema;
use serde::Deserialize;

/// Which comes first in 03/04/2026.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// A date and time of day, with its offset from UTC if one was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Written {
    pub local: DateTime,
    pub offset: Option<Offset>,
}

impl Written {
    /// Nanoseconds since 1970. In the hour that comes twice each autumn, the first is taken.
    pub fn nanos(self, timezone: &TimeZone) -> Option<i64> {
        let instant = match self.offset {
            Some(offset) => offset.to_timestamp(self.local),
            None => timezone.to_timestamp(self.local),
        };
        instant.ok()?.as_nanosecond().try_into().ok()
    }
}

struct Scanner<'a>(&'a str);

impl<'a> Scanner<'a> {
    fn take(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.find(|c| !keep(c)).unwrap_or(self.0.len()));
        self.0 = rest;
        taken
    }

    fn digits(&mut self) -> &'a str {
        self.take(|c| c.is_ascii_digit())
    }

    fn word(&mut self) -> String {
        self.take(char::is_alphabetic).to_lowercase()
    }

    fn eat(&mut self, marks: &[char]) -> bool {
        self.0.strip_prefix(marks).map(|rest| self.0 = rest).is_some()
    }

    /// A number, or the name of a month; a weekday before it is passed over.
    fn date_part(&mut self) -> Option<Part> {
        const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
        const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
        for _ in 0..2 {
            self.take(|c| c.is_whitespace() || matches!(c, '-' | '/' | '.' | ','));
            let digits = self.digits();
            if !digits.is_empty() {
                return Some(if digits.len() == 4 { Part::Year } else { Part::Number }(digits.parse().ok()?));
            }
            let word = self.word();
            if let Some(month) = MONTHS.iter().position(|month| word.starts_with(month)) {
                return Some(Part::Month(month as i16 + 1));
            }
            WEEKDAYS.iter().find(|day| word.starts_with(*day))?;
        }
        None
    }

    fn time_of_day(&mut self) -> Option<jiff::civil::Time> {
        self.take(|c| c.is_whitespace() || matches!(c, 'T' | 't' | ',' | ':' | '_'));
        let hour = self.digits();
        if hour.is_empty() {
            return Some(jiff::civil::Time::midnight());
        }
        let mut hour: i8 = hour.parse().ok()?;
        let minute = self.eat(&[':']).then(|| self.digits().parse().ok())??;
        let second: i8 = if self.eat(&[':']) { self.digits().parse().ok()? } else { 0 };
        let nanos = if self.eat(&['.', ',']) { leading_nanos(self.digits().as_bytes()).0 } else { 0 };
        self.take(char::is_whitespace);
        let mut ahead = Scanner(self.0);
        if let half @ ("am" | "pm") = ahead.word().as_str() {
            hour = (1..=12).contains(&hour).then_some(hour % 12 + if half == "pm" { 12 } else { 0 })?;
            self.0 = ahead.0;
        }
        jiff::civil::Time::new(hour, minute, if second == 60 { 59 } else { second }, nanos).ok()
    }

    /// `Some(None)` if no zone is written. Names like CST mean several things, so only UTC is taken.
    fn zone(&mut self) -> Option<Option<Offset>> {
        self.take(char::is_whitespace);
        let is_utc = match self.word().as_str() {
            "" => false,
            "z" | "utc" | "gmt" => true,
            _ => return None,
        };
        let sign = if self.0.starts_with('-') { -1 } else { 1 };
        if !self.eat(&['+', '-']) {
            return self.0.is_empty().then_some(is_utc.then_some(Offset::UTC));
        }
        let digits = self.digits();
        let (hours, minutes) = match digits.len() {
            4 => digits.split_at(2),
            1 | 2 if self.eat(&[':']) => (digits, self.digits()),
            1 | 2 => (digits, "0"),
            _ => return None,
        };
        let seconds = i32::from(hours.parse::<u8>().ok()?) * 3_600 + i32::from(minutes.parse::<u8>().ok()?) * 60;
        let names_the_zone = self.0.is_empty() || self.0.starts_with([' ', '[']);
        Offset::from_seconds(sign * seconds).ok().filter(|_| names_the_zone).map(Some)
    }
}

#[derive(Clone, Copy)]
enum Part {
    Year(i16),
    Month(i16),
    Number(i16),
}

/// The digits that follow a decimal point, as nanoseconds, and how many there are.
#[inline(always)]
pub(super) fn leading_nanos(text: &[u8]) -> (i32, usize) {
    const SCALES: [i32; 10] = [0, 100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1_000, 100, 10, 1];
    let (mut value, mut count) = (0, 0);
    while let Some(digit @ b'0'..=b'9') = text.get(count) {
        value = if count < 9 { value * 10 + i32::from(digit - b'0') } else { value };
        count += 1;
    }
    (value * SCALES[count.min(9)], count)
}

/// `order` counts only where day and month are both numbers and the year is last.
pub(crate) fn parse(text: &str, order: DateOrder) -> Option<Written> {
    use Part::{Month, Number, Year};
    let mut scanner = Scanner(text.trim_start_matches('[').strip_suffix(']').unwrap_or(text));
    let full_year = |part| match part {
        Year(year) => Some(year),
        Number(year @ 0..70) => Some(2000 + year),
        Number(year @ 70..100) => Some(1900 + year),
        _ => None,
    };
    let (year, month, day) = match (scanner.date_part()?, scanner.date_part()?, scanner.date_part()?) {
        (Year(year), Number(month) | Month(month), Number(day)) => (year, month, day),
        (Number(day), Month(month), year) | (Month(month), Number(day), year) => (full_year(year)?, month, day),
        (Number(day), Number(month), year) if order == DateOrder::DayFirst => (full_year(year)?, month, day),
        (Number(month), Number(day), year) => (full_year(year)?, month, day),
        _ => return None,
    };
    let date = jiff::civil::Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()?;
    Some(Written { local: date.to_datetime(scanner.time_of_day()?), offset: scanner.zone()? })
}
