//! Gives a short log the rhythm of a week.

use rand::RngExt;

use super::episodes::Work;
use crate::diagnostic::{Error, Result, WarningKind};
use crate::random::stream;
use crate::trace::{Coverage, Pick, RecordedAt, Rhythm, Tally, TraceSpec, early_scale};
use crate::units::{Time, grouped};

/// Lays the log end to end, in as many layers as the busiest hour needs, and thins each to the
/// hour's level. That keeps its bursts and sizes, which stretching time would not.
pub(super) fn apply<T: Work>(
    trace: T,
    spec: &TraceSpec,
    seed: u64,

    tally: &mut Tally,
) -> Result<T> {
    let Some(rhythm) = spec.shape else {
        return Ok(trace);
    };
    let span = trace.span();
    let length = spec.length()?;
    check_span(span).map_err(|error| error.under("shape"))?;
    let peak = (0..168)
        .map(|hour| rhythm.level(Time::HOUR * hour))
        .fold(0.0, f64::max);
    let (recorded, when) = if spec.recorded_at == Some(RecordedAt::Peak) {
        (peak, "busiest")
    } else {
        (1.0, "average")
    };
    // Without the gap, the last arrival would fall on the next tile's first.
    let is_whole_log = trace.coverage().log_span == Time::ZERO;
    let gap = span.scaled(1.0 / (trace.count() - 1).max(1) as f64);
    let period = span + if is_whole_log { gap } else { Time::NANOSECOND };
    let tiles = length.nanos().div_ceil(period.nanos());
    let in_full = tiles as f64 * trace.count() as f64 / recorded;
    let share = early_scale(in_full, spec, tally);
    if in_full * share > T::MOST as f64 {
        let cause = format!("the shape would make {} arrivals", grouped(in_full * share));
        return Err(Error::new(cause)
            .help("set a shorter `length`")
            .under("shape"));
    }
    let episodes = trace.episodes(Time::NEVER);
    let mut picks = Vec::with_capacity((in_full * share) as usize);
    let mut is_kept = vec![false; trace.count()];
    for layer in 0..(peak * share / recorded).ceil() as u64 {
        let mut random = stream(seed, "shape", layer);
        for tile in 0..tiles {
            let turn = period.scaled(random.random());
            for item in 0..trace.count() {
                let time = period * tile
                    + Time::from_nanos((trace.time(item) + turn).nanos() % period.nanos());
                is_kept[item] = if episodes.first(item) == item {
                    let level = rhythm.level(time) * share / recorded;
                    random.random::<f64>() < level - layer as f64
                } else {
                    is_kept[episodes.first(item)]
                };
                if is_kept[item] && time < length {
                    picks.push(Pick::copy(time, item, (layer * tiles + tile) as u32));
                }
            }
        }
    }
    picks.sort_unstable();
    match picks.first_mut() {
        Some(first) => first.time = Time::ZERO,
        None => picks.push(Pick::original(Time::ZERO, 0)),
    }
    tally.origin = None;
    tally.is_assumed = true;
    tally.note(format!(
        "The log covers {span}. It is taken for the week's {when} load and given the assumed \
         `{}` shape over {length}.",
        rhythm.name()
    ));
    warn_of_part_weeks(rhythm, length, tally);
    let mut shaped = trace.picked(&picks, None);
    *shaped.coverage_mut() = Coverage::default();
    Ok(shaped)
}

fn check_span(span: Time) -> Result<()> {
    if span == Time::ZERO {
        return Err(Error::new("the log has no length").help("give a log of some minutes or hours"));
    }
    if span > Time::DAY {
        return Err(
            Error::new("the log covers over a day, so it has a shape of its own")
                .help("remove `shape`, or cut out an hour or two with `from` and `to`"),
        );
    }
    Ok(())
}

/// Costs are scaled to a year, so a Monday alone is paid for 365 times.
pub(super) fn warn_of_part_weeks(rhythm: Rhythm, length: Time, tally: &mut Tally) {
    if rhythm != Rhythm::Flat && !length.nanos().is_multiple_of(Time::WEEK.nanos()) {
        let message = format!(
            "its {length} from Monday are not whole weeks, so the weekend counts too little"
        );
        let remedy = "set `length` to whole weeks; a service's `sample` keeps that quick";
        tally.warn(WarningKind::ShortTrace, message, remedy);
    }
}
