//! A column of instants: dates, or numbers whose unit the column as a whole has to tell.

use std::cell::{Cell, OnceCell};

use jiff::tz::TimeZone;

use super::date::{self, DateOrder};
use super::{Cells, Parsed, TimeUnit, number};
use crate::units::Time;

/// Nanoseconds since 1970 on a dated clock, and since the log's own zero on any other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Moment(pub i64);

impl Moment {
    /// Zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> Time {
        Time::from_nanos(if self > earlier { self.0.abs_diff(earlier.0) } else { 0 })
    }

    pub fn after(self, span: Time) -> Self {
        Self(self.0.saturating_add_unsigned(span.nanos()))
    }

    pub fn before(self, span: Time) -> Self {
        Self(self.0.saturating_sub_unsigned(span.nanos()))
    }

    pub fn of(timestamp: jiff::Timestamp) -> Self {
        Self(timestamp.as_nanosecond().clamp(i64::MIN.into(), i64::MAX.into()) as i64)
    }

    pub fn from_unix_seconds(seconds: f64) -> Self {
        Self(((seconds * 1e3).round() as i64).saturating_mul(1_000_000))
    }

    pub fn timestamp(self) -> jiff::Timestamp {
        jiff::Timestamp::from_nanosecond(self.0.into()).unwrap_or(jiff::Timestamp::UNIX_EPOCH)
    }
}

/// Numbers of seconds that are taken as Unix time: 2001 to 2052.
const UNIX_SECONDS: std::ops::Range<f64> = 1e9..2.6e9;
/// Numbers of days that may be a spreadsheet's dates: 2015 to 2031.
const SPREADSHEET_DAYS: std::ops::Range<f64> = 42_000.0..48_000.0;
const LONGEST_LOG_SECONDS: f64 = 10.0 * 365.0 * 86_400.0;

pub(crate) struct Clock<'t> {
    pub cells: Cells<'t>,
    pub is_dated: bool,
    /// The numbers are whole, and nothing says that they are seconds.
    pub unit_is_assumed: bool,
    /// `None` for a column of dates.
    unit: Option<TimeUnit>,
    timezone: TimeZone,
    order: OnceCell<Option<DateOrder>>,
    /// The last ISO date read: its text up to the minute, its zone's text, and that minute.
    last_minute: Cell<([u8; 16], &'t str, i64)>,
}

impl<'t> Clock<'t> {
    /// `usual_unit` is the one that the file's format has, if that is known.
    pub fn new(cells: Cells<'t>, usual_unit: Option<Time>) -> Parsed<Self> {
        Self::with_units(cells, usual_unit, None)
    }

    /// For a format whose numbers count `unit`, even where they look like Unix time in another.
    pub fn in_unit(cells: Cells<'t>, unit: Time) -> Parsed<Self> {
        Self::with_units(cells, None, Some(unit))
    }

    fn with_units(cells: Cells<'t>, usual_unit: Option<Time>, certain_unit: Option<Time>) -> Parsed<Self> {
        let conventions = cells.table.conventions;
        let timezone = if cells.name().unit() == "utc" { TimeZone::UTC } else { conventions.timezone.clone() };
        let mut clock = Self {
            cells,
            is_dated: true,
            unit_is_assumed: false,
            unit: None,
            timezone,
            order: OnceCell::new(),
            last_minute: Cell::new(([0; 16], "", 0)),
        };
        let sample = sample_numbers(cells)?;
        let Some(&(middle, middle_row)) = sample.get(sample.len() / 2) else { return Ok(clock) };
        let stated = conventions.time_unit.or_else(|| cells.name().time_unit().or(certain_unit).map(TimeUnit::Of));
        let (low, high) = (sample[sample.len() / 20].0, sample[sample.len() - 1 - sample.len() / 20].0);
        let is_unix = |unit: &Time| {
            let strays = sample.iter().filter(|(number, _)| !UNIX_SECONDS.contains(&(number * unit.secs())));
            let far = |(number, _): &&(f64, usize)| number * unit.secs() > 86_400.0;
            UNIX_SECONDS.contains(&(middle * unit.secs())) && strays.filter(far).count() * 10 < sample.len()
        };
        let unix = [Time::SECOND, Time::MILLISECOND, Time::MICROSECOND, Time::NANOSECOND].into_iter().find(is_unix);
        let unit = stated.or(unix.or(usual_unit).map(TimeUnit::Of)).unwrap_or(TimeUnit::Of(Time::SECOND));
        clock.is_dated = unit == TimeUnit::Spreadsheet || middle * unit.length().secs() >= UNIX_SECONDS.start;
        clock.unit = Some(unit);
        if stated.or(unix.map(TimeUnit::Of)).is_none() {
            let all_whole = sample.iter().all(|(number, _)| number.fract() == 0.0);
            let may_be_days = SPREADSHEET_DAYS.contains(&low) && SPREADSHEET_DAYS.contains(&high);
            if may_be_days && !all_whole {
                let help = "set time_unit = \"spreadsheet\" or time_unit = \"s\" for this trace";
                return Err(cells.ambiguous(middle_row, "may be a spreadsheet's date, or seconds", help));
            }
            if (high - low).max(middle / 10.0) * unit.length().secs() > LONGEST_LOG_SECONDS {
                let help = "if these are not seconds, set time_unit = \"ms\", \"us\" or \"ns\" for this trace";
                return Err(cells.ambiguous(middle_row, "would make the log last over ten years", help));
            }
            clock.unit_is_assumed = all_whole && low < high && (usual_unit.is_none() || may_be_days);
        }
        Ok(clock)
    }

    /// Another column of the same table, whose numbers count what this one's do.
    pub fn beside(&self, cells: Cells<'t>) -> Parsed<Self> {
        let mut other = match self.unit {
            Some(unit) if !self.is_dated => Self::in_unit(cells, unit.length()),
            _ => Self::new(cells, Some(Time::SECOND)),
        }?;
        if let Some(order) = self.shown_order() {
            other.order = OnceCell::from(Some(order));
        }
        Ok(other)
    }

    /// What the column has shown of itself, which holds for the later parts of its file.
    pub fn settled(&self) -> (Option<TimeUnit>, Option<DateOrder>) {
        (self.unit, self.shown_order())
    }

    /// Numbers and ISO dates say nothing of the order of day and month, so their column is not searched.
    fn shown_order(&self) -> Option<DateOrder> {
        (self.unit.is_none() && split_iso(self.cells.text(0)).is_none()).then(|| self.date_order()).flatten()
    }

    #[inline]
    pub fn required(&self, row: usize) -> Parsed<Moment> {
        self.moment(row)?.ok_or_else(|| self.cells.missing(row))
    }

    #[inline(always)]
    pub fn moment(&self, row: usize) -> Parsed<Option<Moment>> {
        let (last_minute, last_zone, start) = self.last_minute.get();
        match split_iso(self.cells.text(row)) {
            Some((minute, nanos, zone)) if minute == last_minute && zone.bytes().eq(last_zone.bytes()) => {
                Ok(Some(Moment(start.saturating_add(nanos))))
            }
            _ => self.moment_in_any_form(row),
        }
    }

    #[inline(never)]
    fn moment_in_any_form(&self, row: usize) -> Parsed<Option<Moment>> {
        let Some(text) = self.cells.value(row) else { return Ok(None) };
        let nanos = match self.unit {
            Some(unit) => self.cells.plain(row, text, false)?.and_then(|plain| self.numeric(&plain, unit)),
            None => self.dated(row, text)?,
        };
        nanos.map(|nanos| Some(Moment(nanos))).ok_or_else(|| match self.unit {
            Some(_) => self.cells.bad(row, "is not a time", "write a number like those in the other rows"),
            None => self.cells.bad(row, "is not a time", "write seconds, or a date such as 2026-03-02 08:00:00"),
        })
    }

    fn numeric(&self, plain: &str, unit: TimeUnit) -> Option<i64> {
        if unit != TimeUnit::Spreadsheet {
            return number::times(plain, unit.length().nanos())?.try_into().ok();
        }
        let millis = number::times(plain, 86_400_000)?.try_into().ok()?;
        let origin = jiff::civil::date(1899, 12, 30).at(0, 0, 0, 0);
        let local = origin.checked_add(jiff::SignedDuration::from_millis(millis)).ok()?;
        date::Written { local, offset: None }.nanos(&self.timezone)
    }

    fn dated(&self, row: usize, text: &'t str) -> Parsed<Option<i64>> {
        if let Some((minute, nanos, zone)) = split_iso(text) {
            let instant = date::parse(text, DateOrder::DayFirst).and_then(|date| date.nanos(&self.timezone));
            if let Some(start) = instant.and_then(|instant| instant.checked_sub(nanos)) {
                self.last_minute.set((minute, zone, start));
            }
            return Ok(instant);
        }
        let written = match self.date_order() {
            Some(order) => date::parse(text, order),
            None => match (date::parse(text, DateOrder::DayFirst), date::parse(text, DateOrder::MonthFirst)) {
                (Some(one), Some(other)) if one != other => {
                    let help = "set date_order = \"day-first\" or \"month-first\" for this trace";
                    return Err(self.cells.ambiguous(row, "may have the day or the month first", help));
                }
                (one, other) => one.or(other),
            },
        };
        Ok(written.and_then(|date| date.nanos(&self.timezone)))
    }

    /// Settled by the first date that can be read only one way. With points between its parts, the day is first.
    fn date_order(&self) -> Option<DateOrder> {
        *self.order.get_or_init(|| {
            let texts = (0..self.cells.table.rows()).map(|row| self.cells.text(row));
            let mut numeric = texts.filter(|text| text.bytes().take(3).any(|byte| b"./-".contains(&byte)));
            self.cells.table.conventions.date_order.or_else(|| {
                numeric.find_map(|text| {
                    match (date::parse(text, DateOrder::DayFirst), date::parse(text, DateOrder::MonthFirst)) {
                        (Some(_), None) => Some(DateOrder::DayFirst),
                        (None, Some(_)) => Some(DateOrder::MonthFirst),
                        (Some(_), _) if text.bytes().take(3).any(|byte| byte == b'.') => Some(DateOrder::DayFirst),
                        _ => None,
                    }
                })
            })
        })
    }
}

/// Some of the column's numbers with their rows, sorted; none if most of its cells are not numbers.
fn sample_numbers(cells: Cells) -> Parsed<Vec<(f64, usize)>> {
    const SAMPLE: usize = 200;
    let rows = cells.table.rows();
    let (mut numbers, mut others) = (Vec::new(), 0);
    for row in (0..rows).step_by(rows / SAMPLE + 1) {
        let Some(text) = cells.value(row) else { continue };
        let plain = if text.contains(':') { None } else { cells.plain(row, text, false)? };
        match plain.and_then(|plain| plain.parse::<f64>().ok()) {
            Some(number) => numbers.push((number, row)),
            None => others += 1,
        }
    }
    numbers.sort_by(|a, b| a.0.total_cmp(&b.0));
    Ok(if others > numbers.len() { Vec::new() } else { numbers })
}

/// Splits `2026-03-02T08:00:05.25Z` into the text up to the minute, the nanoseconds since, and the zone.
#[inline(always)]
fn split_iso(text: &str) -> Option<([u8; 16], i64, &str)> {
    let [
        b'0'..=b'9',
        _,
        _,
        b'0'..=b'9',
        b'-' | b'/',
        _,
        _,
        _,
        _,
        _,
        _,
        _,
        _,
        b':',
        _,
        _,
        b':',
        tens @ b'0'..=b'5',
        ones @ b'0'..=b'9',
        rest @ ..,
    ] = text.as_bytes()
    else {
        return None;
    };
    let seconds = i64::from((tens - b'0') * 10 + (ones - b'0')) * 1_000_000_000;
    let (nanos, end) = match rest {
        [b'.' | b',', digits @ ..] => {
            let (nanos, count) = date::leading_nanos(digits);
            (nanos, 20 + count)
        }
        _ => (0, 19),
    };
    Some((*text.as_bytes().first_chunk()?, seconds + i64::from(nanos), &text[end..]))
}
