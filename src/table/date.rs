//! Dates in the spellings that logs and spreadsheets use.
//!
//! A date is a day, then perhaps a time of day, then perhaps a zone. Each piece has a short list of
//! layouts for jiff's `strptime`, since one list for the whole would need every combination of
//! them.

use std::cell::{Cell, RefCell};

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::{BrokenDownTime, Meridiem};
use jiff::tz::{Offset, TimeZone};
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Deserialize;
use smallvec::SmallVec;

/// Which comes first in 03/04/2026.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// A date and time of day, with its offset from UTC if one was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct WrittenDate {
    pub local: DateTime,
    pub offset: Option<Offset>,
}

impl WrittenDate {
    /// Nanoseconds since 1970. In the hour that comes twice each autumn, this is the first.
    pub fn nanos(self, timezone: &TimeZone) -> Option<i64> {
        let instant = match self.offset {
            Some(offset) => offset.to_timestamp(self.local),
            None => timezone.to_timestamp(self.local),
        };
        instant.ok()?.as_nanosecond().try_into().ok()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DateError {
    NotADate,
    NoYear,
    /// The day or the month may be first.
    Ambiguous,
}

/// Days as `DayWords` writes them, each with the order that it takes for granted. No day fits two
/// in one order.
const DAY_LAYOUTS: [(&str, Option<DateOrder>); 10] = [
    ("%Y/%m/%d", None),
    ("%Y/%b/%d", None),
    ("%d/%b/%Y", None),
    ("%d/%b/%y", None),
    ("%b/%d/%Y", None),
    ("%b/%d/%y", None),
    ("%d/%m/%Y", Some(DateOrder::DayFirst)),
    ("%d/%m/%y", Some(DateOrder::DayFirst)),
    ("%m/%d/%Y", Some(DateOrder::MonthFirst)),
    ("%m/%d/%y", Some(DateOrder::MonthFirst)),
];
const YEARLESS_LAYOUTS: [&str; 4] = ["%b/%d", "%d/%b", "%m/%d", "%d/%m"];
const OFFSET_LAYOUTS: [&str; 2] = ["%:::z", "%z"];

/// Reads the dates of one column. It keeps the layout that fits, and the pieces that rows tend to repeat.
#[derive(Default)]
pub(crate) struct DateReader<'t> {
    /// A place in `DAY_LAYOUTS`.
    layout: Cell<usize>,
    /// By their text. A log has few days, in whatever order its rows are.
    days: RefCell<FxHashMap<&'t str, Date>>,
    /// Of the text of the last day that was parsed. The next is most likely as long.
    day_length: Cell<usize>,
    last_suffix: Cell<(&'t str, Suffix)>,
}

impl<'t> DateReader<'t> {
    /// `order` counts only where day and month are both numbers and the year is last. It is the
    /// same at every call.
    pub fn read(&self, text: &'t str, order: Option<DateOrder>) -> Result<WrittenDate, DateError> {
        let text = text
            .trim_start_matches('[')
            .strip_suffix(']')
            .unwrap_or(text);
        if let Some(date) = self.read_iso(text) {
            return Ok(date);
        }
        let (day, rest) = self.day(text, order)?;
        let (time, offset) = self.time_and_zone(rest).ok_or(DateError::NotADate)?;
        Ok(WrittenDate {
            local: day?.to_datetime(time),
            offset,
        })
    }

    /// The commonest layout, for which jiff has a quicker parser.
    fn read_iso(&self, text: &'t str) -> Option<WrittenDate> {
        let (seconds, rest) = text.split_at_checked("2026-03-02T08:00:00".len())?;
        let [_, _, _, _, b'-', .., b':', _, _, b':', _, _] = seconds.as_bytes() else {
            return None;
        };
        let local: DateTime = seconds.parse().ok()?;
        let (nanos, rest) = split_fraction(rest);
        let suffix = self
            .suffix(rest)
            .filter(|suffix| suffix.meridiem.is_none())?;
        let time = Time::new(local.hour(), local.minute(), local.second(), nanos).ok()?;
        Some(WrittenDate {
            local: local.date().to_datetime(time),
            offset: suffix.offset,
        })
    }

    /// The day and what follows it. An ambiguous day is an error only once the rest is known to be
    /// sound.
    fn day(
        &self,
        text: &'t str,
        order: Option<DateOrder>,
    ) -> Result<(Result<Date, DateError>, &'t str), DateError> {
        if let Some((start, rest)) = text.split_at_checked(self.day_length.get())
            && let Some(&day) = self.days.borrow().get(start)
            && !rest.starts_with(|c: char| c.is_ascii_digit() || c == ':')
        {
            return Ok((Ok(day), rest));
        }
        let mut words = DayWords::new(text);
        words
            .take()
            .and_then(|()| words.take())
            .ok_or(DateError::NotADate)?;
        if self.lacks_year(&words) {
            return Err(DateError::NoYear);
        }
        words.take().ok_or(DateError::NotADate)?;
        let day = match order {
            Some(order) => self
                .fit_day(&words.taken, order)
                .map(|(day, _)| day)
                .ok_or(DateError::NotADate)?,
            None => match self.fit_day_in_either_order(&words.taken) {
                Err(DateError::Ambiguous) => return Ok((Err(DateError::Ambiguous), words.rest)),
                day => day?,
            },
        };
        let length = text.len() - words.rest.len();
        self.day_length.set(length);
        self.days.borrow_mut().insert(&text[..length], day);
        Ok((Ok(day), words.rest))
    }

    /// Whether the two words are all of the day, as in `Mar 2 08:15:30`, whose hour could pass for
    /// a year.
    fn lacks_year(&self, words: &DayWords<'t>) -> bool {
        // After a slash comes a year, as in the 02/Mar/22:08:15 of web servers.
        let rest = words
            .rest
            .trim_start_matches(|c: char| c != '/' && is_separator(c));
        let has_time =
            rest.bytes().take(3).any(|byte| byte == b':') && self.time_and_zone(rest).is_some();
        let is_bare = rest.is_empty() && words.taken.iter().any(u8::is_ascii_alphabetic);
        (has_time || is_bare)
            && YEARLESS_LAYOUTS
                .iter()
                .any(|layout| BrokenDownTime::parse(layout, &words.taken).is_ok())
    }

    /// The day, and the order that its layout takes for granted. The layout that fitted last is
    /// tried first.
    fn fit_day(&self, words: &[u8], order: DateOrder) -> Option<(Date, Option<DateOrder>)> {
        let chosen = self.layout.get();
        (chosen..DAY_LAYOUTS.len())
            .chain(0..chosen)
            .find_map(|index| {
                let (layout, assumed) = DAY_LAYOUTS[index];
                if assumed.is_some_and(|assumed| assumed != order) {
                    return None;
                }
                // `%Y` takes the 26 of 02/03/26 too.
                let day = Date::strptime(layout, words)
                    .ok()
                    .filter(|day| day.year() >= 1000)?;
                self.layout.set(index);
                Some((day, assumed))
            })
    }

    fn fit_day_in_either_order(&self, words: &[u8]) -> Result<Date, DateError> {
        let day_first = self.fit_day(words, DateOrder::DayFirst);
        if let Some((day, None)) = day_first {
            return Ok(day);
        }
        match (day_first, self.fit_day(words, DateOrder::MonthFirst)) {
            (Some((one, _)), Some((other, _))) if one != other => Err(DateError::Ambiguous),
            (Some((day, _)), _) | (_, Some((day, _))) => Ok(day),
            (None, None) => Err(DateError::NotADate),
        }
    }

    /// Without a time it is midnight.
    fn time_and_zone(&self, text: &'t str) -> Option<(Time, Option<Offset>)> {
        let text = text.trim_start_matches(|c: char| {
            c.is_whitespace() || matches!(c, 'T' | 't' | ',' | ':' | '_')
        });
        let length = text
            .bytes()
            .take_while(|byte| byte.is_ascii_digit() || *byte == b':')
            .count();
        if length == 0 {
            let suffix = self
                .suffix(text)
                .filter(|suffix| suffix.meridiem.is_none())?;
            return Some((Time::midnight(), suffix.offset));
        }
        let (clock, rest) = text.split_at(length);
        let (nanos, rest) = split_fraction(rest);
        let suffix = self.suffix(rest)?;
        let has_seconds = clock.bytes().filter(|byte| *byte == b':').count() == 2;
        let layout = match (suffix.meridiem, has_seconds) {
            (None, true) => "%H:%M:%S",
            (None, false) => "%H:%M",
            (Some(_), true) => "%I:%M:%S",
            (Some(_), false) => "%I:%M",
        };
        let mut parsed = BrokenDownTime::parse(layout, clock).ok()?;
        parsed.set_meridiem(suffix.meridiem);
        let time = Time::new(
            parsed.hour()?,
            parsed.minute()?,
            parsed.second().unwrap_or(0),
            nanos,
        )
        .ok()?;
        Some((time, suffix.offset))
    }

    fn suffix(&self, text: &'t str) -> Option<Suffix> {
        let (last_text, last) = self.last_suffix.get();
        if text == last_text {
            return Some(last);
        }
        let suffix = Suffix::parse(text)?;
        self.last_suffix.set((text, suffix));
        Some(suffix)
    }
}

/// Finds the order in a column's cells: that of the first date that can be read only one way.
/// With points between its parts, the day is first.
pub(super) fn find_order<'t>(texts: impl Iterator<Item = &'t str>) -> Option<DateOrder> {
    let day_first = DateReader::default();
    let month_first = DateReader::default();
    let starts_with_one_of =
        |text: &str, marks: &[u8]| text.bytes().take(3).any(|byte| marks.contains(&byte));
    let mut candidates = texts.filter(|text| starts_with_one_of(text, b"./-"));
    candidates.find_map(|text| {
        let one = day_first.read(text, Some(DateOrder::DayFirst));
        if one.is_ok() && starts_with_one_of(text, b".") {
            return Some(DateOrder::DayFirst);
        }
        if one.is_ok() && DAY_LAYOUTS[day_first.layout.get()].1.is_none() {
            return None;
        }
        match (one, month_first.read(text, Some(DateOrder::MonthFirst))) {
            (Ok(_), Err(_)) => Some(DateOrder::DayFirst),
            (Err(_), Ok(_)) => Some(DateOrder::MonthFirst),
            _ => None,
        }
    })
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || matches!(c, '-' | '/' | '.' | ',')
}

/// Writes a day one way, so that few layouts are needed: `Monday, 2. Sept 2026` becomes `2/Sep/2026`.
struct DayWords<'t> {
    taken: SmallVec<[u8; 16]>,
    rest: &'t str,
}

impl<'t> DayWords<'t> {
    fn new(text: &'t str) -> Self {
        Self {
            taken: SmallVec::new(),
            rest: text,
        }
    }

    /// Takes the next number or name that is not a weekday's.
    fn take(&mut self) -> Option<()> {
        const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
        let mut word = self.next_word()?;
        if word.len() == 3
            && WEEKDAYS
                .iter()
                .any(|weekday| word.eq_ignore_ascii_case(weekday))
        {
            word = self.next_word()?;
        }
        if !self.taken.is_empty() {
            self.taken.push(b'/');
        }
        self.taken.extend(word.bytes());
        Some(())
    }

    /// A number, or the first three letters of a name.
    fn next_word(&mut self) -> Option<&'t str> {
        let text = self.rest.trim_start_matches(is_separator);
        let digits = text.bytes().take_while(u8::is_ascii_digit).count();
        if digits > 0 {
            self.rest = &text[digits..];
            return Some(&text[..digits]);
        }
        self.rest = text.trim_start_matches(char::is_alphabetic);
        text[..text.len() - self.rest.len()].get(..3)
    }
}

/// What may follow a time of day.
#[derive(Clone, Copy, Default)]
struct Suffix {
    meridiem: Option<Meridiem>,
    offset: Option<Offset>,
}

impl Suffix {
    /// Names like CST mean several things, so of the zones that have names only UTC is taken.
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim_start();
        let (meridiem, text) = match (strip_word(text, "am"), strip_word(text, "pm")) {
            (Some(rest), _) => (Some(Meridiem::AM), rest.trim_start()),
            (_, Some(rest)) => (Some(Meridiem::PM), rest.trim_start()),
            _ => (None, text),
        };
        let after_utc = ["z", "utc", "gmt"]
            .iter()
            .find_map(|name| strip_word(text, name));
        let offset = match after_utc.unwrap_or(text) {
            "" => after_utc.map(|_| Offset::UTC),
            signed => Some(parse_offset(signed)?),
        };
        Some(Self { meridiem, offset })
    }
}

fn strip_word<'t>(text: &'t str, word: &str) -> Option<&'t str> {
    let (start, rest) = text.split_at_checked(word.len())?;
    let is_whole_word = !rest.starts_with(char::is_alphabetic);
    (is_whole_word && start.eq_ignore_ascii_case(word)).then_some(rest)
}

/// The name of the zone may follow, as in `+01:00[Europe/Berlin]` and `+0100 (CET)`.
fn parse_offset(text: &str) -> Option<Offset> {
    let mut offset = text.split([' ', '[']).next()?.to_owned();
    // jiff wants two digits of hours, which GMT+1 and +5:30 lack.
    if let [b'+' | b'-', _] | [b'+' | b'-', _, b':', ..] = offset.as_bytes() {
        offset.insert(1, '0');
    }
    OFFSET_LAYOUTS
        .iter()
        .find_map(|layout| BrokenDownTime::parse(layout, &offset).ok()?.offset())
}

/// The nanoseconds in a fraction of a second that `text` may start with, and the rest. Unlike `%.f`
/// it takes a decimal comma, and any number of digits.
#[inline(always)]
pub(super) fn split_fraction(text: &str) -> (i32, &str) {
    const SCALES: [i32; 10] = [
        0,
        100_000_000,
        10_000_000,
        1_000_000,
        100_000,
        10_000,
        1_000,
        100,
        10,
        1,
    ];
    let [b'.' | b',', digits @ ..] = text.as_bytes() else {
        return (0, text);
    };
    let mut value = 0;
    let mut count = 0;
    while let Some(digit @ b'0'..=b'9') = digits.get(count) {
        if count < 9 {
            value = value * 10 + i32::from(digit - b'0');
        }
        count += 1;
    }
    (value * SCALES[count.min(9)], &text[1 + count..])
}
