//! Puts several traces on one clock. The longest sets it, and the others are shifted and repeated
//! to fit.

use std::cmp::Reverse;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::episodes::Work;
use crate::diagnostic::{Error, Result, Warning, WarningKind};
use crate::table::Moment;
use crate::trace::{Coverage, Cycle, JobTrace, Pick, RequestTrace, Trace};
use crate::units::{Time, grouped};

/// Stands in for the date of an undated time zero.
pub(crate) const SOME_MONDAY: DateTime = jiff::civil::datetime(2024, 1, 1, 0, 0, 0, 0);

#[derive(Clone, Debug)]
pub(crate) struct Timeline {
    pub horizon: Time,
    /// The date of time zero. Without one, time zero is a Monday at midnight.
    pub start: Option<Timestamp>,
    pub warnings: Vec<Warning>,
}

/// The span rounded up to whole weeks, days or hours: the largest of them that it nearly fills.
pub(super) fn period(span: Time) -> Time {
    let nearly_filled =
        |rounded: &Time| span > Time::ZERO && span.nanos() >= rounded.nanos() / 5 * 4;
    let coarse = [Time::WEEK, Time::DAY]
        .into_iter()
        .map(|unit| span.rounded_up_to(unit))
        .find(nearly_filled);
    coarse.unwrap_or_else(|| span.rounded_up_to(Time::HOUR).max(Time::HOUR))
}

pub(crate) fn align(
    requests: &mut [(&str, &mut RequestTrace)],
    jobs: &mut [(&str, &mut JobTrace)],
    horizon: Option<Time>,
    start: Option<Timestamp>,
    timezone: &TimeZone,
) -> Result<Timeline> {
    let of_requests = requests
        .iter()
        .map(|(name, trace)| (trace.span(), trace.start, *name));
    let of_jobs = jobs
        .iter()
        .map(|(name, trace)| (trace.span(), trace.start, *name));
    let longest = of_requests
        .chain(of_jobs)
        .max_by_key(|&(span, start, name)| (span, start.map(Reverse), Reverse(name)));
    let (span, own_start, name) = longest.unwrap_or((Time::ZERO, None, ""));
    let mut timeline = Timeline {
        horizon: horizon.unwrap_or_else(|| span.rounded_up_to(Time::HOUR).max(Time::HOUR)),
        start: start.or(own_start),
        warnings: Vec::new(),
    };
    // Even the default horizon is at least an hour.
    let is_diluted = span > Time::ZERO && span < timeline.horizon.scaled(0.75);
    if longest.is_some() && (timeline.horizon > period(span) || is_diluted) {
        let why = horizon.map_or(" (whole hours, by default)", |_| "");
        let message = format!(
            "the horizon is {}{why}, but arrivals in `{name}` end after {span}; the idle rest \
             lowers utilization",
            timeline.horizon
        );
        timeline.warnings.push(Warning::new(
            WarningKind::ShortTrace,
            message,
            "set a shorter `horizon`, or use a longer log",
        ));
    }
    let zero = own_start
        .or(start)
        .map_or(SOME_MONDAY, |start| timezone.to_datetime(start));
    let mut clock = SharedClock {
        timeline,
        zero,
        longest: span,
        horizon_is_stated: horizon.is_some(),
        timezone,
    };
    for (name, trace) in requests {
        clock.fit(name, *trace)?;
        trace.start = clock.timeline.start;
    }
    for (name, trace) in jobs {
        clock.fit(name, *trace)?;
        trace.start = clock.timeline.start;
    }
    Ok(clock.timeline)
}

struct SharedClock<'a> {
    timeline: Timeline,
    /// Time zero on the wall clock.
    zero: DateTime,
    longest: Time,
    horizon_is_stated: bool,
    timezone: &'a TimeZone,
}

impl SharedClock<'_> {
    /// Where the trace's first arrival falls in its period, so that it keeps its weekday and time
    /// of day.
    fn phase(&self, trace: &impl Trace, period: Time) -> Time {
        let start = trace.start().map(|start| self.timezone.to_datetime(start));
        let Some(start) = start.or(trace.is_weekly().then_some(SOME_MONDAY)) else {
            return Time::ZERO;
        };
        let mut offset = start.duration_since(self.zero).as_nanos();
        let overlaps =
            -i128::from(trace.span().nanos()) <= offset && offset <= self.longest.nanos().into();
        if !overlaps {
            offset = offset.rem_euclid(Time::WEEK.nanos().into());
        }
        Time::from_nanos(offset.rem_euclid(period.nanos().into()) as u64)
    }

    fn fit<T: Work>(&mut self, name: &str, trace: &mut T) -> Result<()> {
        let span = trace.span();
        let horizon = self.timeline.horizon;
        let period = if trace.coverage().is_daily {
            Time::DAY
        } else {
            period(span)
        };
        let phase = self.phase(trace, period);
        let repeats = span < self.longest && horizon > period;
        let copies = if repeats {
            horizon.secs() / period.secs()
        } else {
            1.0
        };
        if repeats && copies * trace.count() as f64 > T::MOST as f64 {
            let count = grouped(copies * trace.count() as f64);
            return Err(Error::new(format!(
                "`{name}` would repeat to {count} arrivals to fill {horizon}"
            ))
            .help(
                "set a shorter `horizon` or a service's `sample`, or check the longest log for \
                     a stray time",
            ));
        }
        // A launch after the horizon is work that the cluster must carry one day, so all of it is
        // replayed.
        let launch = trace
            .launch()
            .zip(self.timeline.start)
            .map(|(day, zero)| Moment::from_timestamp(day).since(Moment::from_timestamp(zero)));
        let launch = launch
            .filter(|launch| *launch < horizon)
            .unwrap_or(Time::ZERO);
        if !repeats && phase + launch == Time::ZERO && (span < horizon || !self.horizon_is_stated) {
            return Ok(());
        }
        let cycle = rotated(trace, phase, period);
        let copy = |copy: u64| {
            cycle
                .iter()
                .map(move |&(time, item)| Pick::copy(time + period * copy, item, copy as u32))
        };
        let items: Vec<_> = (0..copies.ceil() as u64)
            .flat_map(copy)
            .filter(|pick| (launch..horizon).contains(&pick.time))
            .collect();
        if repeats {
            let message = format!(
                "`{name}` covers {span}, so it repeats every {period} to fill the {horizon} horizon"
            );
            let remedy =
                "use a log that covers the horizon; a short one may miss the busiest hours";
            self.timeline
                .warnings
                .push(Warning::new(WarningKind::RepeatedTrace, message, remedy));
        } else if items.len() < trace.count() {
            let cut = grouped((trace.count() - items.len()) as f64);
            let count = grouped(trace.count() as f64);
            let message = format!(
                "{cut} of the {count} arrivals in `{name}` fall outside the {horizon} horizon"
            );
            let remedy = "set a longer `horizon` to replay them";
            self.timeline
                .warnings
                .push(Warning::new(WarningKind::TruncatedTrace, message, remedy));
        }
        let own = trace.coverage();
        let coverage = if repeats || phase + span >= period && phase > Time::ZERO {
            Coverage {
                from: launch,
                to: if repeats {
                    horizon
                } else {
                    period.min(horizon)
                },
                cycle: Some(Cycle {
                    phase,
                    period,
                    length: span + Time::NANOSECOND,
                }),
                ..own
            }
        } else {
            Coverage {
                from: launch.max(own.from + phase),
                to: horizon.min(own.to.max(trace.last_arrival()) + phase),
                ..own
            }
        };
        *trace = trace.picked(&items, self.timeline.start);
        *trace.coverage_mut() = coverage;
        Ok(())
    }
}

/// Each item's time after a shift by `phase`. What that pushes past the end of the period comes
/// round to the start.
fn rotated(trace: &impl Trace, phase: Time, period: Time) -> Vec<(Time, usize)> {
    let mut items: Vec<_> = (0..trace.count())
        .map(|item| (trace.time(item) + phase, item))
        .collect();
    if phase > Time::ZERO {
        let wrapped = items.partition_point(|(time, _)| *time < period);
        for (time, _) in &mut items[wrapped..] {
            *time = *time - period;
        }
        items.rotate_left(wrapped);
    }
    items
}
