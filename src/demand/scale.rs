//! More or less of the same work, without squeezing time.
//!
//! A larger load is the trace plus copies of it, the last one thinned. The copies of new users are
//! moved to other `days`, so their bursts fall elsewhere. Those of the same users are shifted by
//! only a little, so the peaks grow in proportion. Where a copy goes, and each item's place in the
//! thinning, depend only on the seed, so a larger load holds every item of a smaller one.

use std::ops::Range;

use rand::RngExt;

use super::days::Days;
use super::episodes::{Episodes, Work};
use crate::diagnostic::{Error, Result};
use crate::random::{evenly, stream};
use crate::trace::{Coverage, Cycle, Pick, SamplingFactor, Trace};
use crate::units::{Time, grouped, rounded};

/// The load is the product of the two.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Factors {
    /// Times as many people, who behave like the recorded ones but independently of them.
    pub new_users: f64,
    /// Times as much from each of them, at the same moments.
    pub same_users: f64,
}

impl Factors {
    pub fn new_users(new_users: f64) -> Self {
        Self {
            new_users,
            same_users: 1.0,
        }
    }
}

/// No copy arrives from `horizon` on.
pub(crate) fn scale<T: Work>(trace: &T, factors: Factors, horizon: Time, seed: u64) -> Result<T> {
    let factor = factors.new_users * factors.same_users;
    check_count(trace, factor)?;
    if factor == 0.0 || trace.count() == 0 {
        return Ok(trace.picked(&[], trace.start()));
    }
    let room = Room::of(trace, horizon);
    let mut picks = Vec::with_capacity((factor * trace.count() as f64) as usize + 1);
    let groups = new_users(trace, factors.new_users, &room, seed, &mut picks);
    if factors.same_users != 1.0 {
        picks = same_users(trace, &picks, &groups, factors.same_users, &room, seed);
    }
    picks.sort_by_key(|pick| pick.time);
    let mut scaled = trace.picked(&picks, trace.start());
    *scaled.coverage_mut() = Coverage {
        to: room.open.end,
        log_span: trace.span(),
        has_copies: trace.coverage().has_copies || factor > 1.0,
        ..trace.coverage()
    };
    Ok(scaled)
}

/// What arrives from `from` until `to`, with `from` as time zero.
pub(crate) fn between<T: Trace>(trace: &T, from: Time, to: Time) -> T {
    let inside = (0..trace.count()).filter(|item| (from..to).contains(&trace.time(*item)));
    let picks: Vec<Pick> = inside
        .map(|item| Pick::original(trace.time(item) - from, item))
        .collect();
    let mut part = trace.picked(&picks, None);
    let coverage = Coverage {
        to: trace.coverage().to.max(trace.last_arrival()),
        ..trace.coverage()
    };
    *part.coverage_mut() = coverage.between(from, to);
    part
}

fn check_count<T: Work>(trace: &T, factor: f64) -> Result<()> {
    let count = factor * trace.count().max(1) as f64;
    if factor > 1.0 && count > T::MOST as f64 {
        let factor = rounded(factor, 2);
        let count = grouped(count);
        let most = grouped(T::MOST as f64);
        return Err(Error::new(format!(
            "{factor} times the load is {count} arrivals, and the limit is {most}"
        ))
        .help("replay a shorter time or a `sample` of each hour, or ask for less growth"));
    }
    Ok(())
}

/// Adds each group of users to `picks`, and gives where it lies among them.
fn new_users<T: Work>(
    trace: &T,
    factor: f64,
    room: &Room,
    seed: u64,
    picks: &mut Vec<Pick>,
) -> Vec<Range<usize>> {
    let episodes = trace.episodes(Time::NEVER);
    let items = 0..trace.count();
    let firsts = items.clone().filter(|item| episodes.first(*item) == *item);
    let mut random = stream(seed, "new users", 0);
    let days = Days::new(
        firsts.map(|item| trace.time(item)),
        room.open.clone(),
        trace.coverage().cycle.map(|cycle| cycle.period),
        &mut random,
    );
    // A sum of copies may hold every turn by whole weeks already.
    let has_copies = trace.coverage().has_copies;
    let stride = if has_copies { days.weeks() } else { 1 };
    let width = (T::REACH * 2).min(room.piece());
    let first_shift = random.random();
    let mut groups = Vec::new();
    for copy in 0..factor.ceil() as u32 {
        let turn = days.turn(copy as usize * stride);
        let shift = Shift::within(width, evenly(first_shift, copy as usize));
        let moved = |item: usize| {
            let start = trace.time(episodes.first(item));
            let (turned, is_free) = turn.apply(start);
            let time = room.wrapped(turned + (trace.time(item) - start));
            if is_free && !has_copies {
                time
            } else {
                room.shifted(time, shift)
            }
        };
        let share = factor - f64::from(copy);
        let is_kept = thinning(trace, &episodes, share, seed, "more users", copy.into());
        let before = picks.len();
        picks.extend(items.clone().filter(|item| is_kept(*item)).map(|item| {
            let time = if copy == 0 {
                trace.time(item)
            } else {
                moved(item)
            };
            Pick::copy(time, item, copy)
        }));
        groups.push(before..picks.len());
    }
    groups
}

fn same_users<T: Work>(
    trace: &T,
    picks: &[Pick],
    groups: &[Range<usize>],
    factor: f64,
    room: &Room,
    seed: u64,
) -> Vec<Pick> {
    // Wide enough to hold some 200 arrivals, so that chance clumps are not multiplied into surges.
    let width = (mean_gap(trace) * 200)
        .max(trace.sampling().to_cluster_time(Time::MINUTE))
        .min(Time::HOUR)
        .min(trace.last_arrival().scaled(0.125));
    let conversations = trace.conversations();
    let mut all = Vec::with_capacity((factor * picks.len() as f64) as usize + 1);
    for layer in 0..factor.ceil() as u32 {
        let share = factor - f64::from(layer);
        for (group, places) in (0_u32..).zip(groups) {
            let key = u64::from(layer) << 32 | u64::from(group);
            let shift = Shift::within(width, stream(seed, "same users", key).random());
            let is_kept = thinning(trace, &conversations, share, seed, "more use", key);
            let kept = picks[places.clone()]
                .iter()
                .filter(|pick| is_kept(pick.item()));
            let copy = layer * groups.len() as u32 + group;
            all.extend(kept.map(|pick| match layer {
                0 => *pick,
                _ => Pick::copy(room.shifted(pick.time, shift), pick.item(), copy),
            }));
        }
    }
    all
}

/// Which items a share of one copy holds.
fn thinning<T: Work>(
    trace: &T,
    episodes: &Episodes,
    share: f64,
    seed: u64,
    purpose: &str,
    copy: u64,
) -> impl Fn(usize) -> bool + use<T> {
    let ranks = (share < 1.0).then(|| episodes.ranks(trace, &mut stream(seed, purpose, copy)));
    move |item| {
        ranks
            .as_ref()
            .is_none_or(|ranks| f64::from(ranks[item]) < share)
    }
}

fn mean_gap(trace: &impl Trace) -> Time {
    trace.last_arrival().scaled(1.0 / trace.count() as f64)
}

/// In nanoseconds, earlier or later.
#[derive(Clone, Copy)]
struct Shift(i64);

impl Shift {
    /// `place` is from 0 to 1, and no shift is in the middle.
    fn within(width: Time, place: f64) -> Self {
        Self((width.nanos() as f64 * (place - 0.5)) as i64)
    }
}

/// The times that a copy may be moved to.
struct Room {
    open: Range<Time>,
    /// A copy stays within each of these pieces, which is a log of its own.
    pieces: Option<Cycle>,
}

impl Room {
    fn of(trace: &impl Work, horizon: Time) -> Self {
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
    fn piece(&self) -> Time {
        let whole = self.open.end - self.open.start;
        self.pieces.map_or(whole, |cycle| cycle.length)
    }

    fn wrapped(&self, time: Time) -> Time {
        if time < self.open.end {
            return time;
        }
        round(time, Shift(0), &self.open)
    }

    /// What is shifted past the end of its piece comes round to the start.
    fn shifted(&self, time: Time, shift: Shift) -> Time {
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
