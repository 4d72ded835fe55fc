//! A few minutes of each hour of a request log, in slow motion.
//!
//! The piece is drawn out to fill its hour, and the replicas run as many times slower. They then
//! see the real load with its real bursts, and keep the real clock beside jobs and schedules, for a
//! fraction of the requests. A conversation is in the piece where it begins, with all its turns.

use rand::RngExt;

use super::episodes::Work;
use crate::diagnostic::{Error, Result};
use crate::random::{evenly, stream};
use crate::trace::{Pick, RequestTrace, SamplingFactor, Trace};
use crate::units::Time;

/// Whether the pieces hold so few requests that copies of them would make a surge of their chance.
pub(super) fn is_thin(trace: &RequestTrace, sampling: SamplingFactor) -> bool {
    const FEWEST_IN_THE_BUSIEST: usize = 150;
    trace.most_within(Time::HOUR) < FEWEST_IN_THE_BUSIEST * sampling.factor() as usize
}

pub(super) fn apply(
    trace: &RequestTrace,
    sampling: SamplingFactor,
    seed: u64,
) -> Result<RequestTrace> {
    let all = &trace.requests;
    let end = trace.span() + Time::NANOSECOND;
    if end < SamplingFactor::SHORTEST_LOG {
        return Err(Error::new(format!(
            "the trace covers {end}, which is too short to sample"
        ))
        .help("remove `sample`, or give the trace a week with `shape`"));
    }
    let first_rank = stream(seed, "sample", 0).random();
    // Turns that come hours later belong to those hours' load.
    let episodes = trace.episodes(Time::HOUR);
    let mut by_episode = Vec::new();
    if !episodes.are_single() {
        by_episode.extend(0..all.len());
        by_episode.sort_by_key(|item| episodes.first(*item));
    }
    let item_at = |place: usize| by_episode.get(place).copied().unwrap_or(place);
    let before = |time: Time| {
        let arrived = all.partition_point(|request| request.time < time);
        match episodes.are_single() {
            true => arrived,
            false => by_episode.partition_point(|item| episodes.first(*item) < arrived),
        }
    };
    let mut picks = Vec::new();
    for hour in (0..).take_while(|hour| Time::HOUR * *hour < end) {
        let start = Time::HOUR * hour;
        let length = sampling.to_service_time(Time::HOUR.min(end - start));
        let pieces = (0..sampling.factor().into()).map(|piece| start + length * piece);
        let mut pieces: Vec<_> = pieces
            .map(|from| (from, before(from)..before(from + length)))
            .collect();
        // A few busy minutes decide an SLA, so calm and busy ones are taken in their true
        // proportion, not by luck.
        pieces.sort_by_key(|(_, requests)| requests.len());
        let (from, requests) =
            pieces.swap_remove((evenly(first_rank, hour as usize) * pieces.len() as f64) as usize);
        picks.extend(requests.map(item_at).map(|item| {
            // Later turns come round, in place of those of the conversations that began earlier.
            let into = (all[item].time - from).nanos() % length.nanos().max(1);
            Pick::original(
                start + sampling.to_cluster_time(Time::from_nanos(into)),
                item,
            )
        }));
    }
    picks.sort_by_key(|pick| pick.time);
    if picks.is_empty() {
        return Err(Error::new("the sample holds no request")
            .help("remove it; so few requests are quick to replay"));
    }
    Ok(RequestTrace {
        sampling,
        ..trace.picked(&picks, trace.start)
    })
}
