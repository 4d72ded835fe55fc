//! Gives a short log the rhythm of a week.

use rand::RngExt;

use crate::diagnostic::{Error, Result, WarningKind};
use crate::random::stream;
use crate::trace::{RecordedAt, Rhythm, Tally, Trace, TraceSpec};
use crate::units::{Time, grouped};

/// Lays the log end to end, in as many layers as the busiest hour needs, and thins each to the
/// hour's level. That keeps its bursts and sizes, which stretching time would not.
pub(super) fn apply<T: Trace>(
    trace: T,
    spec: &TraceSpec,
    seed: u64,
    most: usize,
    tally: &mut Tally,
) -> Result<T> {
    let Some(rhythm) = spec.shape else {
        return Ok(trace);
    };
    let span = trace.last_arrival();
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
    let period = span + span.scaled(1.0 / (trace.count() - 1) as f64);
    let tiles = length.nanos().div_ceil(period.nanos());
    let layers = (peak / recorded).ceil() as u64;
    let expected = tiles as f64 * trace.count() as f64 / recorded;
    if expected > most as f64 {
        let cause = format!("the shape would make {} arrivals", grouped(expected));
        return Err(Error::new(cause)
            .help("set a shorter `length`")
            .under("shape"));
    }
    let mut items = Vec::with_capacity(expected as usize);
    for layer in 0..layers {
        let mut random = stream(seed, "shape", layer);
        for tile in 0..tiles {
            let turn = period.scaled(random.random());
            for item in 0..trace.count() {
                let time = period * tile
                    + Time::from_nanos((trace.time(item) + turn).nanos() % period.nanos());
                if time < length
                    && random.random::<f64>() < rhythm.level(time) / recorded - layer as f64
                {
                    items.push((time, item));
                }
            }
        }
    }
    items.sort_unstable();
    match items.first_mut() {
        Some(first) => first.0 = Time::ZERO,
        None => items.push((Time::ZERO, 0)),
    }
    tally.is_assumed = true;
    tally.note(format!(
        "The log covers {span}. It is taken for the week's {when} load and given the assumed \
         `{}` shape over {length}.",
        rhythm.name()
    ));
    warn_of_part_weeks(rhythm, length, tally);
    Ok(trace.picked(&items, None))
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
