//! Values that follow the weekday and the hour, in the study's time zone.

use std::str::FromStr;

use jiff::civil::{self, Weekday};
use jiff::{SignedDuration, ZonedDateTime};
use serde::Deserialize;

use crate::diagnostic::{Error, Result};
use crate::units::{TextVisitor, Time, written_as};

written_as! {
    Days => "Days" { "type": "string", "examples": ["mon-fri", "sat,sun"] }
    TimeOfDay => "TimeOfDay" { "type": "string", "examples": ["08:00"] }
}

/// The days on which a window opens, a bit for each from Monday.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Days(u8);

impl Default for Days {
    fn default() -> Self {
        Self(0x7f)
    }
}

impl Days {
    fn contains(self, day: Weekday) -> bool {
        self.0 >> day.to_monday_zero_offset() & 1 == 1
    }
}

impl FromStr for Days {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        const NAMES: [&str; 7] = [
            "monday",
            "tuesday",
            "wednesday",
            "thursday",
            "friday",
            "saturday",
            "sunday",
        ];
        let day = |word: &str| {
            let word = word.trim().to_lowercase();
            NAMES
                .iter()
                .position(|name| word.len() >= 3 && name.starts_with(&word))
                .ok_or_else(|| {
                    Error::new(format!("`{text}` is not a set of days"))
                        .help("write \"mon-fri\", \"sat,sun\" or \"wed\"")
                })
        };
        text.split(',').try_fold(Self(0), |days, part| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let (first, last) = (day(first)?, day(last)?);
            Ok(Self(
                (0..=(last + 7 - first) % 7)
                    .fold(days.0, |bits, ahead| bits | 1 << ((first + ahead) % 7)),
            ))
        })
    }
}

impl<'de> Deserialize<'de> for Days {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextVisitor::new("days such as \"mon-fri\""))
    }
}

/// A time on the wall clock; midnight unless given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd)]
pub(super) struct TimeOfDay(civil::Time);

impl FromStr for TimeOfDay {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers = text
            .split_once(':')
            .and_then(|(hour, minute)| Some((hour.parse().ok()?, minute.parse().ok()?)));
        let time = match numbers {
            Some((24, 0)) => Some(civil::Time::midnight()),
            Some((hour, minute)) => civil::Time::new(hour, minute, 0, 0).ok(),
            None => None,
        };
        time.map(Self).ok_or_else(|| {
            Error::new(format!("`{text}` is not a time of day")).help("write it as \"08:00\"")
        })
    }
}

impl<'de> Deserialize<'de> for TimeOfDay {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextVisitor::new(
            "a time of day in quotes, such as \"08:00\"",
        ))
    }
}

/// Opens at `from` on each of its days. A `to` that is not later than `from` is on the next day.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Window {
    pub days: Days,
    pub from: TimeOfDay,
    pub to: TimeOfDay,
    pub value: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Timetable {
    time_zero: ZonedDateTime,
    /// The first that is open decides.
    windows: Vec<Window>,
    otherwise: u32,
}

impl Timetable {
    pub(super) fn new(time_zero: &ZonedDateTime, windows: Vec<Window>, otherwise: u32) -> Self {
        Self {
            time_zero: time_zero.clone(),
            windows,
            otherwise,
        }
    }

    pub fn values(&self) -> impl Iterator<Item = u32> {
        self.windows
            .iter()
            .map(|window| window.value)
            .chain([self.otherwise])
    }

    /// The value at `time`, and the next time at which it may be another.
    pub fn at(&self, time: Time) -> (u32, Time) {
        self.look_up(time).unwrap_or((self.otherwise, Time::NEVER))
    }

    /// Fails only past the end of the calendar.
    fn look_up(&self, time: Time) -> Option<(u32, Time)> {
        let now = self
            .time_zero
            .checked_add(std::time::Duration::from_nanos(time.nanos()))
            .ok()?;
        let until = |date: civil::Date, at: TimeOfDay| {
            Some(
                now.duration_until(
                    &date
                        .to_datetime(at.0)
                        .to_zoned_datetime(now.time_zone().clone())
                        .ok()?,
                ),
            )
        };
        let mut value = None;
        let mut next = SignedDuration::from_hours(24);
        for window in &self.windows {
            let dates = [
                now.date().yesterday().ok()?,
                now.date(),
                now.date().tomorrow().ok()?,
            ];
            for date in dates
                .into_iter()
                .filter(|date| window.days.contains(date.weekday()))
            {
                let closing_date = if window.to > window.from {
                    date
                } else {
                    date.tomorrow().ok()?
                };
                let opens = until(date, window.from)?;
                let closes = until(closing_date, window.to)?;
                if !opens.is_positive() && closes.is_positive() {
                    value.get_or_insert(window.value);
                }
                next = [opens, closes]
                    .into_iter()
                    .filter(SignedDuration::is_positive)
                    .fold(next, Ord::min);
            }
        }
        Some((
            value.unwrap_or(self.otherwise),
            time + Time::from_nanos(next.as_nanos() as u64),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timetable(start: &str, days: &str, from: &str, to: &str) -> Timetable {
        let days = days.parse().unwrap();
        let from = from.parse().unwrap();
        let to = to.parse().unwrap();
        Timetable::new(
            &start.parse().unwrap(),
            vec![Window {
                days,
                from,
                to,
                value: 1,
            }],
            0,
        )
    }

    #[test]
    fn night_window_runs_past_midnight_into_a_day_that_is_not_listed() {
        let friday_night = timetable("2026-01-09T00:00[UTC]", "fri", "20:00", "06:00");
        assert_eq!(friday_night.at(Time::ZERO), (0, Time::HOUR * 20));
        assert_eq!(friday_night.at(Time::HOUR * 20), (1, Time::HOUR * 30));
        assert_eq!(friday_night.at(Time::HOUR * 30).0, 0);
        assert_eq!(friday_night.at(Time::HOUR * 45).0, 0);
    }

    #[test]
    fn windows_follow_daylight_saving() {
        // Berlin skips an hour early on 29 March 2026, so 08:00 is seven hours after midnight.
        let office = timetable(
            "2026-03-29T00:00[Europe/Berlin]",
            "mon-sun",
            "08:00",
            "18:00",
        );
        assert_eq!(office.at(Time::ZERO), (0, Time::HOUR * 7));
    }

    #[test]
    fn day_ranges_wrap_around_the_week() {
        assert_eq!(
            "Sat-Mon, wednesday".parse::<Days>().unwrap(),
            Days(0b110_0101)
        );
        assert!("mo".parse::<Days>().is_err() && "25:00".parse::<TimeOfDay>().is_err());
    }
}
