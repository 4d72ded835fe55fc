//! Which times a trace speaks for. A quiet stretch of a log is a fact about demand, so the first and
//! last arrival do not tell.

use crate::table::Moment;
use crate::units::Time;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Coverage {
    /// Work may arrive from here on.
    pub from: Time,
    /// And until here, or until its last arrival if that is later.
    pub to: Time,
    /// Of the log that the trace was cut from, where that runs on after its last arrival.
    pub log_span: Time,
    /// It is one day's work, even if that took minutes to submit.
    pub is_daily: bool,
    pub cycle: Option<Cycle>,
    /// It was scaled up already, so a further copy could fall on one of those.
    pub has_copies: bool,
}

/// A log that starts at `phase` in every `period`, and runs for `length`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cycle {
    pub phase: Time,
    pub period: Time,
    pub length: Time,
}

impl Coverage {
    /// With `zero` as time zero, and nothing from `end` on.
    pub fn between(self, zero: Time, end: Time) -> Self {
        let moved = |cycle: Cycle| {
            let period = cycle.period.nanos();
            let phase = (cycle.phase.nanos() + period - zero.nanos() % period) % period;
            Cycle {
                phase: Time::from_nanos(phase),
                ..cycle
            }
        };
        Self {
            from: self.from - zero,
            to: self.to.min(end) - zero,
            log_span: self.log_span.min(end) - zero,
            cycle: self.cycle.map(moved),
            ..self
        }
    }
}

/// The first and last of some rows, on their file's own clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Extent {
    pub first: Moment,
    pub last: Moment,
}

impl Extent {
    pub fn at(moment: Moment) -> Self {
        Self {
            first: moment,
            last: moment,
        }
    }

    pub fn joined(self, other: Self) -> Self {
        Self {
            first: self.first.min(other.first),
            last: self.last.max(other.last),
        }
    }

    pub fn span(self) -> Time {
        self.last.since(self.first)
    }
}

/// Where a trace lies in its file.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin {
    /// The trace's time zero.
    pub zero: Moment,
    /// Of the rows within `from` and `to`, whether or not `where` keeps them.
    pub log: Extent,
}
