//! How long the drafted study simulates, and how much of that is warm-up.

use super::jobs::Stream;
use super::services::Service;
use super::text::{Text, round_up};
use super::window::whole_days;
use crate::units::{Time, grouped};

/// Gives the horizon.
pub(super) fn write(services: &[Service], streams: &[Stream], text: &mut Text) -> Time {
    /// More would make each design take minutes.
    const MOST_REQUESTS: f64 = 2e7;
    let spans = services
        .iter()
        .map(|service| service.span)
        .chain(streams.iter().map(|stream| stream.span));
    let mut horizon = spans.max().unwrap_or_default();
    let thin = streams
        .iter()
        .filter(|stream| stream.span == horizon)
        .map(|stream| stream.thin_start)
        .max();
    let thin = thin.filter(|thin| *thin > Time::ZERO);
    // A warm-up must leave a week to be scored, or else most of the log.
    let is_too_long = |thin: &Time| *thin + Time::WEEK.min(*thin) > horizon;
    if let Some(thin) = thin.filter(is_too_long) {
        text.comment(&format!(
            "The first {thin} of the log's {horizon} are thin, and are scored since little else is \
             left. Export a longer period."
        ));
    }
    let thin = thin.filter(|thin| !is_too_long(thin));
    let has_batch = services.iter().any(|service| service.is_batch);
    let rate: f64 = services
        .iter()
        .map(|service| service.replayed() / service.span.max(Time::HOUR).secs())
        .sum();
    let own = services
        .iter()
        .map(|service| service.span)
        .max()
        .unwrap_or_default();
    let affordable = Time::from_secs_f64(MOST_REQUESTS / rate.max(1e-9)).max(own);
    let unit = if affordable >= Time::DAY * 2 {
        Time::WEEK
    } else {
        Time::DAY
    };
    let affordable = unit * (affordable.nanos() / unit.nanos()).max(1) + thin.unwrap_or_default();
    if affordable < horizon && own < horizon {
        let why = format!(
            "the logs cover {horizon}, which would take {} requests to fill",
            grouped(rate * horizon.secs())
        );
        text.set("horizon", format!("{}d", affordable.hours() / 24.0), &why);
        horizon = affordable;
    } else if let Some(days) = whole_days(horizon).filter(|_| has_batch && streams.is_empty()) {
        text.set(
            "horizon",
            format!("{days}d"),
            "whole days, so that a batch counts once in each",
        );
    }
    if let Some(thin) = thin {
        text.set(
            "warmup",
            format!("{}d", thin.hours() / 24.0),
            "the log's thin start: simulated, but not scored",
        );
        return horizon;
    }
    let settling = streams
        .iter()
        .map(|stream| stream.long_duration)
        .max()
        .unwrap_or(Time::MINUTE);
    let (warmup, words) = round_up(settling.min(horizon.scaled(0.05)));
    // It must leave most of every workload to be scored.
    // A batch comes in one burst, which may fall in it. Only jobs need a warm-up enough to risk that.
    let may_lose_batch = has_batch && (streams.is_empty() || horizon < Time::DAY * 2);
    if warmup <= horizon.scaled(0.15)
        && !may_lose_batch
        && streams
            .iter()
            .all(|stream| stream.median_submit > warmup || stream.span < horizon.scaled(0.5))
    {
        text.set(
            "warmup",
            words,
            "simulated but not scored, as an empty cluster flatters",
        );
    }
    horizon
}
