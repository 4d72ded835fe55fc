//! Where a copy of a trace has room, and how it is shifted there.

use std::ops::Range;

use super::episodes::Work;
use crate::trace::{Cycle, SamplingFactor, Trace};
use crate::units::Time;

pub(super) fn mean_gap(trace: &impl Trace) -> Time {
    trace.last_arrival().scaled(1.0 / trace.count() as f64)
}

/// In nanoseconds, earlier or later.
#[derive(Clone, Copy)]
pub(super) struct Shift(i64);

impl Shift {
    /// `place` is from 0 to 1, and no shift is in the middle.
    pub fn within(width: Time, place: f64) -> Self {
        Self((width.nanos() as f64 * (place - 0.5)) as i64)
    }
}

/// The times that a copy may be moved to.
pub(super) struct Room {
    pub open: Range<Time>,
    /// A copy stays within each of these pieces, which is a log of its own.
    pieces: Option<Cycle>,
}

impl Room {
    pub fn of(trace: &impl Work, horizon: Time) -> Self {
        let coverage = trace.coverage();
        let last = trace.last_arrival();
        // Without the gap, the last arrival would come round onto the first.
        let end = (last + mean_gap(trace))
            .min(last.rounded_up_to(Time::HOUR))
            .max(coverage.to)
            .min(horizon)
            .max(last + Time::NANOSECOND);
        // Mixing an hour of a sample with the next would flatten its bursts.
        let hours = (trace.sampling() != SamplingFactor::NONE).then_some(Cycle {
            phase: Time::ZERO,
            period: Time::HOUR,
            length: Time::HOUR,
        });
        let short_cycle = coverage.cycle.filter(|cycle| cycle.period < Time::DAY);
        Self {
            open: coverage.from.min(last)..end,
            pieces: hours.or(short_cycle),
        }
    }

    /// The length of what a shift goes round in.
    pub fn piece(&self) -> Time {
        let whole = self.open.end - self.open.start;
        self.pieces.map_or(whole, |cycle| cycle.length)
    }

    pub fn wrapped(&self, time: Time) -> Time {
        if time < self.open.end {
            return time;
        }
        round(time, Shift(0), &self.open)
    }

    /// What is shifted past the end of its piece comes round to the start.
    pub fn shifted(&self, time: Time, shift: Shift) -> Time {
        let Some(cycle) = self.pieces else {
            return round(time, shift, &self.open);
        };
        let into = (time + cycle.period - cycle.phase).nanos() % cycle.period.nanos();
        let into = Time::from_nanos(into);
        let start = (time - into).max(self.open.start);
        let end = (time + cycle.length - into).min(self.open.end);
        round(time, shift, &(start..end))
    }
}

fn round(time: Time, shift: Shift, piece: &Range<Time>) -> Time {
    let length = (piece.end - piece.start).nanos().max(1).cast_signed();
    let into = (time - piece.start).nanos().cast_signed() + shift.0;
    piece.start + Time::from_nanos(into.rem_euclid(length).cast_unsigned())
}
