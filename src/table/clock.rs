//! A column of instants: dates, or numbers whose unit the column as a whole has to tell.

use std::cell::{Cell, OnceCell};
use std::ops::Range;

use jiff::tz::TimeZone;

use super::cells::{BadCell, Parsed};
use super::columns::Cells;
use super::date::{self, DateError, DateOrder, DateReader, WrittenDate};
use super::moment::Moment;
use super::name::TimeUnit;
use super::number;
use super::sheet::Value;
use crate::units::Time;

/// Numbers of seconds that are taken as Unix time: 2001 to 2052.
const UNIX_SECONDS: Range<f64> = 1e9..2.6e9;
/// Numbers of days that may be a spreadsheet's dates: 2015 to 2031.
const SPREADSHEET_DAYS: Range<f64> = 42_000.0..48_000.0;
const LONGEST_LOG_SECONDS: f64 = 10.0 * 365.0 * 86_400.0;

/// What a column has shown of how its times are written, which holds for the later parts of its
/// file.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TimeFormat {
    pub unit: Option<TimeUnit>,
    pub date_order: Option<DateOrder>,
}

pub(crate) struct Clock<'t> {
    pub cells: Cells<'t>,
    pub is_dated: bool,
    /// The numbers are whole, and nothing says that they are seconds.
    pub unit_is_assumed: bool,
    /// `None` for a column of dates.
    unit: Option<TimeUnit>,
    timezone: TimeZone,
    order: OnceCell<Option<DateOrder>>,
    dates: DateReader<'t>,
    /// The last ISO date that was read, and the start of its minute. A busy log has many rows in
    /// each.
    last_minute: Cell<(IsoMinute<'t>, Moment)>,
    /// What `required` last gave.
    previous: Cell<Option<Moment>>,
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

    fn with_units(
        cells: Cells<'t>,
        usual_unit: Option<Time>,
        certain_unit: Option<Time>,
    ) -> Parsed<Self> {
        let conventions = cells.table.conventions;
        let timezone = if cells.name().unit() == "utc" {
            TimeZone::UTC
        } else {
            conventions.timezone.clone()
        };
        let mut clock = Self {
            cells,
            is_dated: true,
            unit_is_assumed: false,
            unit: None,
            timezone,
            order: OnceCell::new(),
            dates: DateReader::default(),
            last_minute: Cell::default(),
            previous: Cell::default(),
        };
        let Some(sample) = Sample::from_column(cells)? else {
            return Ok(clock);
        };
        let evident = cells
            .name()
            .time_unit()
            .or(certain_unit)
            .or_else(|| sample.unix_unit());
        let known = conventions.time_unit.or(evident.map(TimeUnit::Of));
        let unit = known.unwrap_or(TimeUnit::Of(usual_unit.unwrap_or(Time::SECOND)));
        clock.is_dated = unit == TimeUnit::Spreadsheet
            || sample.median * unit.length().secs() >= UNIX_SECONDS.start;
        clock.unit = Some(unit);
        if known.is_none() {
            sample.check_plausible(cells, unit.length())?;
            let is_in_doubt = usual_unit.is_none() || sample.may_be_days();
            clock.unit_is_assumed = is_in_doubt && sample.is_whole() && sample.low < sample.high;
        }
        Ok(clock)
    }

    /// Another column of the same table, whose numbers count what this one's do.
    pub fn beside(&self, cells: Cells<'t>) -> Parsed<Self> {
        let mut other = match self.unit {
            Some(unit) if !self.is_dated => Self::in_unit(cells, unit.length()),
            _ => Self::new(cells, Some(Time::SECOND)),
        }?;
        if let Some(order) = self.format().date_order {
            other.order = OnceCell::from(Some(order));
        }
        Ok(other)
    }

    pub fn format(&self) -> TimeFormat {
        // Numbers, typed cells and ISO dates say nothing of the order of day and month, so they are
        // not searched.
        let may_show_order = self.unit.is_none()
            && self.cells.typed(0).is_none()
            && split_iso(self.cells.untyped(0)).is_none();
        TimeFormat {
            unit: self.unit,
            date_order: if may_show_order {
                self.date_order()
            } else {
                None
            },
        }
    }

    /// Of a local time that came twice, it gives the second reading if the first would go back from
    /// the row before.
    #[inline]
    pub fn required(&self, row: usize) -> Parsed<Moment> {
        /// Logs are a little out of order, and clocks go back by twice this or more.
        const DISORDER: Time = Time::from_secs(900);
        let mut moment = self.moment(row)?.ok_or_else(|| self.cells.missing(row))?;
        if self
            .previous
            .get()
            .is_some_and(|previous| previous.since(moment) > DISORDER)
        {
            moment = self.second_reading(row, moment).unwrap_or(moment);
        }
        self.previous.set(Some(moment));
        Ok(moment)
    }

    /// For a local time in the hour that comes twice each autumn. `first` is what `moment` gave.
    pub(super) fn second_reading(&self, row: usize, first: Moment) -> Option<Moment> {
        if self.timezone == TimeZone::UTC || matches!(self.unit, Some(TimeUnit::Of(_))) {
            return None;
        }
        let local = self.timezone.to_datetime(first.timestamp());
        let second = self.timezone.to_ambiguous_timestamp(local).later().ok()?;
        let second = Some(Moment::from_timestamp(second)).filter(|second| *second > first)?;
        let names_zone = match self.cells.typed(row) {
            Some(value) => matches!(value, Value::Instant(_)),
            None => {
                let written = self.dates.read(self.cells.untyped(row), self.date_order());
                written.is_ok_and(|date| date.offset.is_some())
            }
        };
        (!names_zone).then_some(second)
    }

    #[inline(always)]
    pub fn moment(&self, row: usize) -> Parsed<Option<Moment>> {
        let (last_minute, start) = self.last_minute.get();
        match split_iso(self.cells.untyped(row)) {
            Some((minute, nanos)) if minute.is(&last_minute) => {
                Ok(Some(Moment(start.0.saturating_add(nanos))))
            }
            _ => self.moment_in_any_form(row),
        }
    }

    #[inline(never)]
    fn moment_in_any_form(&self, row: usize) -> Parsed<Option<Moment>> {
        if let Some(value) = self.cells.typed(row) {
            let nanos = self.typed(value).ok_or_else(|| self.not_a_time(row))?;
            return Ok(Some(Moment(nanos)));
        }
        let Some(text) = self.cells.value(row) else {
            return Ok(None);
        };
        let nanos = match self.unit {
            Some(unit) => {
                let plain = self.cells.plain(row, text)?;
                plain.and_then(|plain| self.numeric(unit, |scale| number::times(&plain, scale)))
            }
            None => self.dated(row, text)?,
        };
        nanos
            .map(|nanos| Some(Moment(nanos)))
            .ok_or_else(|| self.not_a_time(row))
    }

    fn not_a_time(&self, row: usize) -> BadCell {
        let help = match self.unit {
            Some(_) => "write a number like those in the other rows",
            None => "write seconds, or a date such as 2026-03-02 08:00:00",
        };
        self.cells.bad(row, "is not a time", help)
    }

    fn typed(&self, value: Value) -> Option<i64> {
        let local = match (self.unit, value) {
            (Some(unit), _) => {
                return self.numeric(unit, |scale| number::value_times(value, scale));
            }
            (None, Value::Instant(instant)) => return instant.as_nanosecond().try_into().ok(),
            (None, Value::LocalTime(local)) => local,
            (None, Value::Day(day)) => day.into(),
            (None, _) => return None,
        };
        WrittenDate {
            local,
            offset: None,
        }
        .nanos(&self.timezone)
    }

    /// `times` multiplies the cell's number.
    fn numeric(&self, unit: TimeUnit, times: impl Fn(u64) -> Option<i128>) -> Option<i64> {
        if let TimeUnit::Of(length) = unit {
            return times(length.nanos())?.try_into().ok();
        }
        let millis = times(86_400_000)?.try_into().ok()?;
        let origin = jiff::civil::date(1899, 12, 30).at(0, 0, 0, 0);
        let local = origin
            .checked_add(jiff::SignedDuration::from_millis(millis))
            .ok()?;
        WrittenDate {
            local,
            offset: None,
        }
        .nanos(&self.timezone)
    }

    fn dated(&self, row: usize, text: &'t str) -> Parsed<Option<i64>> {
        let iso = split_iso(text);
        let order = if iso.is_some() {
            None
        } else {
            self.date_order()
        };
        let instant = match self.dates.read(text, order) {
            Ok(date) => date.nanos(&self.timezone),
            Err(DateError::NotADate) => None,
            Err(DateError::NoYear) => {
                let help = "export the log again with full dates, such as 2026-03-02 08:15:30";
                return Err(self.cells.bad(row, "has no year", help));
            }
            Err(DateError::Ambiguous) => {
                let help = "set date_order = \"day-first\" or \"month-first\" for this trace";
                return Err(self
                    .cells
                    .ambiguous(row, "may have the day or the month first", help));
            }
        };
        if let Some((minute, nanos)) = iso
            && let Some(start) = instant.and_then(|instant| instant.checked_sub(nanos))
        {
            self.last_minute.set((minute, Moment(start)));
        }
        Ok(instant)
    }

    fn date_order(&self) -> Option<DateOrder> {
        let table = self.cells.table;
        let search = || date::find_order((0..table.rows()).map(|row| self.cells.untyped(row)));
        *self
            .order
            .get_or_init(|| table.conventions.date_order.or_else(search))
    }
}

/// Some of a column's numbers, from all along it.
struct Sample {
    numbers: Vec<f64>,
    median: f64,
    median_row: usize,
    /// The 5th percentile.
    low: f64,
    /// The 95th percentile.
    high: f64,
}

impl Sample {
    /// `None` if most of the cells are not numbers.
    fn from_column(cells: Cells) -> Parsed<Option<Self>> {
        const SIZE: usize = 200;
        let rows = cells.table.rows();
        let mut found = Vec::new();
        let mut others = 0;
        for row in (0..rows).step_by(rows / SIZE + 1) {
            let number = match cells.typed(row) {
                Some(value) => value.number(),
                None => match cells.value(row) {
                    None => continue,
                    Some(text) if text.contains(':') => None,
                    Some(text) => cells.plain(row, text)?.and_then(|plain| plain.parse().ok()),
                },
            };
            match number {
                Some(number) => found.push((number, row)),
                None => others += 1,
            }
        }
        if found.is_empty() || others > found.len() {
            return Ok(None);
        }
        found.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (median, median_row) = found[found.len() / 2];
        let numbers: Vec<f64> = found.into_iter().map(|(number, _)| number).collect();
        let tail = numbers.len() / 20;
        Ok(Some(Self {
            median,
            median_row,
            low: numbers[tail],
            high: numbers[numbers.len() - 1 - tail],
            numbers,
        }))
    }

    /// The unit in which the numbers are Unix time. Those near zero are times that were never set.
    fn unix_unit(&self) -> Option<Time> {
        let is_unix = |unit: &Time| {
            let seconds = self.numbers.iter().map(|number| number * unit.secs());
            let strays =
                seconds.filter(|seconds| *seconds > 86_400.0 && !UNIX_SECONDS.contains(seconds));
            UNIX_SECONDS.contains(&(self.median * unit.secs()))
                && strays.count() * 10 < self.numbers.len()
        };
        [
            Time::SECOND,
            Time::MILLISECOND,
            Time::MICROSECOND,
            Time::NANOSECOND,
        ]
        .into_iter()
        .find(is_unix)
    }

    fn is_whole(&self) -> bool {
        self.numbers.iter().all(|number| number.fract() == 0.0)
    }

    fn may_be_days(&self) -> bool {
        SPREADSHEET_DAYS.contains(&self.low) && SPREADSHEET_DAYS.contains(&self.high)
    }

    /// For a `unit` that is only a guess.
    fn check_plausible(&self, cells: Cells, unit: Time) -> Parsed<()> {
        if self.may_be_days() && !self.is_whole() {
            let help = "set time_unit = \"spreadsheet\" or time_unit = \"s\" for this trace";
            return Err(cells.ambiguous(
                self.median_row,
                "may be a spreadsheet's date, or seconds",
                help,
            ));
        }
        if (self.high - self.low).max(self.median / 10.0) * unit.secs() > LONGEST_LOG_SECONDS {
            let help =
                "if these are not seconds, set time_unit = \"ms\", \"us\" or \"ns\" for this trace";
            return Err(cells.ambiguous(
                self.median_row,
                "would make the log last over ten years",
                help,
            ));
        }
        Ok(())
    }
}

/// The text of an ISO date without its seconds.
#[derive(Clone, Copy, Default)]
struct IsoMinute<'t> {
    up_to_minute: [u8; 16],
    zone: &'t str,
}

impl IsoMinute<'_> {
    /// A zone is a few bytes, for which a loop is quicker than the call that `==` makes.
    #[inline(always)]
    fn is(&self, other: &Self) -> bool {
        self.up_to_minute == other.up_to_minute && self.zone.bytes().eq(other.zone.bytes())
    }
}

/// Splits `2026-03-02T08:00:05.25Z` into its minute and the nanoseconds since.
#[inline(always)]
fn split_iso(text: &str) -> Option<(IsoMinute<'_>, i64)> {
    let (up_to_minute, rest) = text.as_bytes().split_first_chunk::<16>()?;
    let [b'0'..=b'9', _, _, b'0'..=b'9', b'-' | b'/', .., b':', _, _] = up_to_minute else {
        return None;
    };
    let [b':', tens @ b'0'..=b'5', ones @ b'0'..=b'9', ..] = rest else {
        return None;
    };
    let seconds = i64::from((tens - b'0') * 10 + (ones - b'0'));
    let (nanos, zone) = date::split_fraction(&text[19..]);
    Some((
        IsoMinute {
            up_to_minute: *up_to_minute,
            zone,
        },
        seconds * 1_000_000_000 + i64::from(nanos),
    ))
}
