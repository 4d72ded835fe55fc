//! Moves a copy of a log to other days of the same kind. It keeps the log's weekly and daily rhythm,
//! and its bursts fall elsewhere.
//!
//! The first copies are turned by whole weeks, and later ones by days among the working days or the
//! weekends. Which days are alike is read from the log, as it may have no dates, and a weekend is
//! not the same days everywhere.

use std::ops::Range;

use rand::seq::SliceRandom;

use crate::random::Stream;
use crate::units::Time;

const DAY: u64 = Time::DAY.nanos();
const HOUR: u64 = Time::HOUR.nanos();
/// Days move only within a season of at most this many, so that a long log keeps its trend.
const SEASON_DAYS: usize = 56;
/// A day of the week is like the others if it is within this share of their load, beyond chance.
const ALIKE: f64 = 0.1;

#[derive(Clone, Copy, PartialEq, Eq)]
enum DayKind {
    Quiet,
    Usual,
    Busy,
}

pub(super) struct Days {
    /// Before the span opens, day 0 has run for this long. Days change at the quietest hour, so that
    /// few spells of work are cut in two.
    head: u64,
    span: Range<u64>,
    /// For each day of the week, or of a shorter cycle.
    kinds: Vec<DayKind>,
    count: usize,
    seasons: usize,
    /// The whole weeks, and the further days, that the copies are turned by in turn.
    week_turns: Vec<usize>,
    day_turns: [Vec<usize>; 3],
}

/// Where one copy's days go.
pub(super) struct Turn<'a> {
    days: &'a Days,
    /// By day, for each of the four cases of the first and the last day having that time of day.
    targets: [Vec<Target>; 4],
}

#[derive(Clone, Copy)]
struct Target {
    day: usize,
    /// No earlier copy has put this day there.
    is_free: bool,
}

impl Days {
    /// `starts` are those of the episodes. `period` is that of a log that repeats.
    pub fn new(
        starts: impl Iterator<Item = Time>,
        span: Range<Time>,
        period: Option<Time>,
        random: &mut Stream,
    ) -> Self {
        let span = span.start.nanos()..span.end.nanos();
        let length = span.end - span.start;
        let mut by_hour = vec![0.0; length.div_ceil(HOUR) as usize];
        for start in starts.map(Time::nanos).filter(|time| span.contains(time)) {
            by_hour[((start - span.start) / HOUR) as usize] += 1.0;
        }
        let head_hours = if length > DAY {
            (24 - quietest_hour(&by_hour)) % 24
        } else {
            0
        };
        let head = head_hours as u64 * HOUR;
        let count = (head + length).div_ceil(DAY) as usize;
        let distinct = period.map_or(count, |period| (period.nanos() / DAY).max(1) as usize);
        let kinds = kinds(&by_hour, head_hours, distinct.min(count).min(7));
        let seasons = ((length / DAY) as usize).div_ceil(SEASON_DAYS).max(1);
        let weeks = ((count / seasons).min(distinct) + 3) / 7;
        let of_kind = |kind| kinds.iter().filter(|own| **own == kind).count();
        let all_kinds = [DayKind::Quiet, DayKind::Usual, DayKind::Busy];
        Self {
            week_turns: shuffled_after_zero(weeks, random),
            day_turns: all_kinds.map(|kind| shuffled_after_zero(of_kind(kind), random)),
            head,
            span,
            kinds,
            count,
            seasons,
        }
    }

    /// How many copies it takes to use up the turns by whole weeks.
    pub fn weeks(&self) -> usize {
        self.week_turns.len()
    }

    /// For the copy with this number. That of 0 moves nothing.
    pub fn turn(&self, copy: usize) -> Turn<'_> {
        let targets = std::array::from_fn(|case| {
            let first = case & 1;
            let end = self.count - (case >> 1);
            self.targets(copy, first..end)
        });
        Turn {
            days: self,
            targets,
        }
    }

    /// Each day stays among the `open` ones of its season and kind.
    fn targets(&self, copy: usize, open: Range<usize>) -> Vec<Target> {
        let mut alike = vec![[const { Vec::new() }; 3]; self.seasons];
        for day in open {
            let kind = self.kinds[day % self.kinds.len()];
            alike[day * self.seasons / self.count][kind as usize].push(day);
        }
        let unmoved = |day| Target {
            day,
            is_free: false,
        };
        let mut targets: Vec<Target> = (0..self.count).map(unmoved).collect();
        let weeks = self.week_turns[copy % self.weeks()];
        let round = copy / self.weeks();
        for (days, turns) in alike
            .iter()
            .flat_map(|season| season.iter().zip(&self.day_turns))
        {
            let steps = weeks * turns.len() + turns[round % turns.len()];
            for (place, day) in days.iter().enumerate() {
                targets[*day] = Target {
                    day: days[(place + steps) % days.len()],
                    is_free: round < turns.len() && steps < days.len(),
                };
            }
        }
        targets
    }
}

impl Turn<'_> {
    /// The same time of day on its other day, and whether it has that place to itself.
    pub fn apply(&self, time: Time) -> (Time, bool) {
        let Days {
            head, span, count, ..
        } = self.days;
        if !span.contains(&time.nanos()) {
            return (time, false);
        }
        let since_day_zero = time.nanos() - span.start + head;
        let time_of_day = since_day_zero % DAY;
        let on = |day: usize| day as u64 * DAY + time_of_day;
        let is_before_first = on(0) < *head;
        let is_after_last = on(count - 1) >= span.end - span.start + head;
        let case = usize::from(is_before_first) | usize::from(is_after_last) << 1;
        let target = self.targets[case][(since_day_zero / DAY) as usize];
        let moved = Time::from_nanos(span.start + on(target.day) - head);
        (moved, target.is_free)
    }
}

/// Counted from the start of the log.
fn quietest_hour(by_hour: &[f64]) -> usize {
    let mean = |hour: usize| {
        let days = by_hour.iter().skip(hour).step_by(24);
        days.clone().sum::<f64>() / days.count().max(1) as f64
    };
    let around = |hour: usize| mean((hour + 23) % 24) + mean(hour);
    let quietest = (0..24).min_by(|a, b| around(*a).total_cmp(&around(*b)));
    quietest.unwrap_or(0)
}

/// Each day is held against the typical day, over the hours that the log has of it.
fn kinds(by_hour: &[f64], head_hours: usize, week: usize) -> Vec<DayKind> {
    let mut usual = [(0.0, 0.0); 24];
    for (hour, count) in by_hour.iter().enumerate() {
        usual[hour % 24].0 += count;
        usual[hour % 24].1 += 1.0;
    }
    let mut seen = vec![0.0; week];
    let mut expected = vec![0.0; week];
    for (hour, count) in by_hour.iter().enumerate() {
        let day = (hour + head_hours) / 24 % week;
        let (total, days) = usual[hour % 24];
        seen[day] += count;
        expected[day] += total / days;
    }
    let level = |day: usize| seen[day] / f64::max(expected[day], f64::MIN_POSITIVE);
    let mut levels: Vec<f64> = (0..week).map(level).collect();
    levels.sort_by(f64::total_cmp);
    let kind = |day: usize| {
        let typical = expected[day] * levels[week / 2];
        let margin = ALIKE * typical + 2.0 * typical.sqrt();
        match seen[day] - typical {
            more if more > margin => DayKind::Busy,
            more if more < -margin => DayKind::Quiet,
            _ => DayKind::Usual,
        }
    };
    (0..week).map(kind).collect()
}

/// The numbers below `count`, and always zero, which stays first.
fn shuffled_after_zero(count: usize, random: &mut Stream) -> Vec<usize> {
    let mut numbers: Vec<usize> = (0..count.max(1)).collect();
    numbers[1..].shuffle(random);
    numbers
}
