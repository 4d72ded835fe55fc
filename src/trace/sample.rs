//! A few minutes of each hour of a request log, in slow motion.
//!
//! The piece is drawn out to fill its hour, and the replicas run as many times slower. They then see the real load
//! with its real bursts, and keep the real clock beside jobs and schedules, for a fraction of the requests.

use rand::RngExt;

use super::workload::{Arrivals, RequestTrace};
use crate::diagnostic::{Error, Result};
use crate::random::{evenly, stream};
use crate::units::Time;

/// How many times slower than the cluster's clock a service runs. So many requests does each of its own stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stretch(u32);

impl Default for Stretch {
    fn default() -> Self {
        Self::NONE
    }
}

impl Stretch {
    pub const NONE: Self = Self(1);
    /// Shorter logs have too few hours to draw pieces from.
    pub const SHORTEST_LOG: Time = Time::from_secs(20 * 3_600);

    pub fn of_sample(sample: Time) -> Result<Self> {
        let divides = (Time::SECOND * 30..=Time::MINUTE * 30).contains(&sample)
            && Time::HOUR.nanos().is_multiple_of(sample.nanos());
        divides.then(|| Self((Time::HOUR.nanos() / sample.nanos()) as u32)).ok_or_else(|| {
            Error::new(format!("an hour cannot be sampled by {sample}"))
                .help("give a time from \"30s\" to \"30m\" that divides an hour, such as \"2m\"")
        })
    }

    /// For an SLA that allows a request this long.
    pub fn shortest_sample(limit: Time) -> Time {
        limit * 10
    }

    pub fn factor(self) -> u32 {
        self.0
    }

    pub fn sample(self) -> Option<Time> {
        (self != Self::NONE).then(|| self.own(Time::HOUR))
    }

    /// From the cluster's clock to the service's.
    #[inline]
    pub fn own(self, time: Time) -> Time {
        if self == Self::NONE { time } else { Time::from_nanos(time.nanos() / u64::from(self.0)) }
    }

    #[inline]
    pub fn real(self, own: Time) -> Time {
        own * u64::from(self.0)
    }
}

/// Whether the pieces hold so few requests that copies of them would make a surge of their chance.
pub(super) fn is_thin(trace: &RequestTrace, stretch: Stretch) -> bool {
    const FEWEST_IN_THE_BUSIEST: usize = 150;
    trace.most_within(Time::HOUR) < FEWEST_IN_THE_BUSIEST * stretch.factor() as usize
}

pub(super) fn apply(trace: &RequestTrace, stretch: Stretch, seed: u64) -> Result<RequestTrace> {
    let (all, end) = (&trace.requests, trace.last_arrival() + Time::NANOSECOND);
    if end < Stretch::SHORTEST_LOG {
        return Err(Error::new(format!("the trace covers {end}, which is too short to sample"))
            .help("remove `sample`, or give the trace a week with `shape`"));
    }
    let (first_rank, mut items) = (stream(seed, "sample", 0).random(), Vec::new());
    let before = |time: Time| all.partition_point(|request| request.time < time);
    for hour in (0..).take_while(|hour| Time::HOUR * *hour < end) {
        let start = Time::HOUR * hour;
        let length = stretch.own(Time::HOUR.min(end - start));
        let pieces = (0..stretch.factor().into()).map(|piece| start + length * piece);
        let mut pieces: Vec<_> = pieces.map(|from| (from, before(from)..before(from + length))).collect();
        // A few busy minutes decide an SLA, so calm and busy ones are taken in their true proportion, not by luck.
        pieces.sort_by_key(|(_, requests)| requests.len());
        let (from, requests) = pieces.swap_remove((evenly(first_rank, hour as usize) * pieces.len() as f64) as usize);
        items.extend(requests.map(|item| (start + stretch.real(all[item].time - from), item)));
    }
    if items.is_empty() {
        return Err(Error::new("the sample holds no request").help("remove it; so few requests are quick to replay"));
    }
    Ok(RequestTrace { stretch, ..trace.picked(&items, trace.start) })
}
