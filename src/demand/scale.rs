//! More or less of the same work, without squeezing time.
//!
//! A larger load is the trace plus copies of it, the last one thinned. The copies of new users are
//! moved to other `days`, so their bursts fall elsewhere. Those of the same users are shifted by
//! only a little, so the peaks grow in proportion. Where a copy goes, and each item's place in the
//! thinning, depend only on the seed, so a larger load holds every item of a smaller one.

use rand::RngExt;

use super::days::Days;
use super::episodes::{Thinning, Work};
use super::room::{Room, Shift, mean_gap};
use crate::diagnostic::{Error, Result};
use crate::random::{evenly, stream};
use crate::trace::{Coverage, Pick, Trace};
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
    pub fn product(self) -> f64 {
        self.new_users * self.same_users
    }

    pub fn new_users(new_users: f64) -> Self {
        Self {
            new_users,
            same_users: 1.0,
        }
    }
}

/// No copy arrives from `horizon` on.
pub(crate) fn scale<T: Work>(trace: &T, factors: Factors, horizon: Time, seed: u64) -> Result<T> {
    let factor = factors.product();
    if factor == 0.0 || trace.count() == 0 {
        return Ok(trace.picked(&[], trace.start()));
    }
    let layout = Layout::new(trace, factors, horizon, seed)?;
    let mut picks = Vec::with_capacity((factor * trace.count() as f64) as usize + 1);
    layout.each_copy(|copy| {
        let kept = (0..trace.count()).filter(|item| copy.keeps(*item));
        picks.extend(kept.map(|item| Pick::copy((copy.time)(item), item, copy.number)));
    });
    picks.sort_by_key(|pick| pick.time);
    let mut scaled = trace.picked(&picks, trace.start());
    *scaled.coverage_mut() = Coverage {
        to: layout.room.open.end,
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

/// Where the copies of a trace go. Each group of new users has a layer for each time that the same
/// users' load is multiplied.
pub(super) struct Layout<'a, T> {
    trace: &'a T,
    factors: Factors,
    room: Room,
    seed: u64,
}

pub(super) struct OneCopy<'a> {
    /// The original is 0.
    number: u32,
    /// Of each item.
    pub time: &'a dyn Fn(usize) -> Time,
    pub thinnings: [&'a Thinning; 2],
}

impl OneCopy<'_> {
    pub fn keeps(&self, item: usize) -> bool {
        self.thinnings.iter().all(|thinning| thinning.keeps(item))
    }
}

impl<'a, T: Work> Layout<'a, T> {
    pub fn new(trace: &'a T, factors: Factors, horizon: Time, seed: u64) -> Result<Self> {
        check_count(trace, factors.product())?;
        Ok(Self {
            trace,
            factors,
            room: Room::of(trace, horizon),
            seed,
        })
    }

    pub fn each_copy(&self, mut visit: impl FnMut(OneCopy)) {
        let Self {
            trace,
            factors,
            ref room,
            seed,
        } = *self;
        // Wide enough to hold some 200 arrivals, so that chance clumps are not multiplied into surges.
        let width = (mean_gap(trace) * 200)
            .max(trace.sampling().to_cluster_time(Time::MINUTE))
            .min(Time::HOUR)
            .min(trace.last_arrival().scaled(0.125));
        let conversations = trace.conversations();
        let layers = factors.same_users.ceil() as u32;
        self.each_group(|group, time, of_group| {
            for layer in 0..layers {
                let key = u64::from(layer) << 32 | u64::from(group);
                let mut random = stream(seed, "same users", key);
                let shift = Shift::within(width, random.random());
                let share = factors.same_users - f64::from(layer);
                let shifted = |item| room.shifted(time(item), shift);
                visit(OneCopy {
                    number: group * layers + layer,
                    time: if layer == 0 { time } else { &shifted },
                    thinnings: [of_group, &conversations.thinning(trace, share, &mut random)],
                });
            }
        });
    }

    /// `visit` gets the group's number, each item's time, and which items the group has.
    fn each_group(&self, mut visit: impl FnMut(u32, &dyn Fn(usize) -> Time, &Thinning)) {
        let Self {
            trace,
            factors,
            ref room,
            seed,
        } = *self;
        let episodes = trace.episodes(Time::NEVER);
        let firsts = (0..trace.count()).filter(|item| episodes.first(*item) == *item);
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
        for group in 0..factors.new_users.ceil() as u32 {
            let turn = days.turn(group as usize * stride);
            let shift = Shift::within(width, evenly(first_shift, group as usize));
            let recorded = |item: usize| trace.time(item);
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
            let share = factors.new_users - f64::from(group);
            let mut random = stream(seed, "more users", group.into());
            let thinning = episodes.thinning(trace, share, &mut random);
            visit(
                group,
                if group == 0 { &recorded } else { &moved },
                &thinning,
            );
        }
    }
}
