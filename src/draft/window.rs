//! A window that leaves out a log's thin edges. An export holds jobs that were submitted long
//! before its period and still ran in it, and those days would pass for a quiet cluster.

use std::ops::Range;

use jiff::tz::TimeZone;

use crate::profile::inputs::Source;
use crate::table::Moment;
use crate::units::Time;

/// A thin edge has under this share of the log's usual daily arrivals.
const THIN: f64 = 0.15;
const FEWEST: usize = 50;

/// The times between the log's thin edges, unless the user has chosen a window. `times` rise from
/// zero.
pub(super) fn dense_part(times: impl Iterator<Item = Time>, source: &Source) -> Range<Time> {
    let whole = Time::ZERO..Time::NEVER;
    let mut days: Vec<usize> = Vec::new();
    for day in times.map(|time| (time.nanos() / Time::DAY.nanos()) as usize) {
        days.resize(days.len().max(day + 1), 0);
        days[day] += 1;
    }
    let total: usize = days.iter().sum();
    let is_chosen = ["from", "to", "shape"]
        .iter()
        .any(|key| source.keys.contains_key(*key))
        || source.path.is_empty();
    if is_chosen || total < FEWEST || days.len() < 4 {
        return whole;
    }
    // The usual pace is that of the days which hold the middle four fifths of the arrivals.
    let day_of = |share: f64| {
        running_sums(days.iter())
            .position(|sum| sum >= share * total as f64)
            .unwrap_or(0)
    };
    let first = day_of(0.1);
    let last = day_of(0.9);
    let pace = days[first..=last].iter().sum::<usize>() as f64 / (last + 1 - first) as f64;
    let head = thin_edge(days[..first].iter(), pace);
    let tail = thin_edge(days[last + 1..].iter().rev(), pace);
    let end = if tail > 0 {
        Time::DAY * (days.len() - tail) as u64
    } else {
        whole.end
    };
    Time::DAY * head as u64..end
}

/// How many days are thin, given their arrivals from the log's end inwards.
fn thin_edge<'a>(days: impl Iterator<Item = &'a usize>, pace: f64) -> usize {
    let mut sum = 0.0;
    let mut edge = 0;
    for (&count, length) in days.zip(1_usize..) {
        sum += count as f64;
        // A lone busy day among thin ones does not end an edge.
        if (count as f64).max(sum / length as f64) < THIN * pace {
            edge = length;
        }
    }
    // A quiet weekend is too short to be one.
    if edge >= 3 { edge } else { 0 }
}

/// Sets `from` and `to`. `start` is the date of the log's first arrival.
pub(super) fn set(
    kept: &Range<Time>,
    start: Option<jiff::Timestamp>,
    timezone: &TimeZone,
    source: &mut Source,
) {
    let timezone = source
        .spec()
        .and_then(|spec| spec.conventions(timezone))
        .map_or(timezone.clone(), |conventions| conventions.timezone);
    for (key, time) in [("from", kept.start), ("to", kept.end)] {
        if time != Time::ZERO && time != Time::NEVER {
            let date = start.map(|start| {
                timezone.to_datetime(Moment::from_timestamp(start).after(time).timestamp())
            });
            let date = date.map(|date| date.strftime("%Y-%m-%d %H:%M:%S").to_string());
            source.set(
                key,
                date.unwrap_or_else(|| format!("{}d", time.hours() / 24.0))
                    .into(),
            );
        }
    }
}

fn running_sums<'a>(counts: impl Iterator<Item = &'a usize>) -> impl Iterator<Item = f64> {
    counts.scan(0.0, |sum, count| {
        *sum += *count as f64;
        Some(*sum)
    })
}

/// None for logs too short to stand for a day. One that nearly fills its last day keeps it.
pub(super) fn whole_days(span: Time) -> Option<u64> {
    let days = (span + Time::HOUR * 4).nanos() / Time::DAY.nanos();
    (days > 0).then_some(days)
}
