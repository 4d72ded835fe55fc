//! Which of a log's sorted rows are replayed, and whether their times look sound.

use std::ops::Range;

use jiff::tz::TimeZone;

use crate::diagnostic::{Error, Result, WarningKind};
use crate::table::Moment;
use crate::trace::coverage::Extent;
use crate::trace::spec::TraceSpec;
use crate::trace::tally::{Tally, UNSET_CLOCK};
use crate::units::Time;

pub(super) struct Window {
    pub rows: Range<usize>,
    /// What `from` and `to` allow.
    pub moments: Range<Moment>,
    pub zero: Moment,
    /// With the rows that `where` passed over.
    pub log: Extent,
    pub start: Option<jiff::Timestamp>,
}

/// What a kind of log calls its rows, and the longest that it is normally quiet.
pub(super) struct LogKind {
    pub items: &'static str,
    pub quiet: Time,
}

pub(super) fn cut<T>(
    rows: &[T],
    at: impl Fn(&T) -> Moment,
    kind: &LogKind,
    spec: &TraceSpec,
    timezone: &TimeZone,
    tally: &mut Tally,
) -> Result<Window> {
    let is_dated = tally.is_dated == Some(true);
    let before = |moment: Moment| rows.partition_point(|row| at(row) < moment);
    let unset = before(UNSET_CLOCK);
    let strays = if is_dated && unset <= rows.len() / 2 {
        unset
    } else {
        0
    };
    if strays > 0 {
        let message = format!(
            "{strays} of the {} are dated 1970 or before, and are left out",
            kind.items
        );
        tally.warn(
            WarningKind::StrayTime,
            message,
            "such a time is usually a missing one; mend the rows if they matter",
        );
        tally.skip_many("dated 1970 or before", strays);
    }
    let (Some(first), Some(last)) = (rows.get(strays).map(&at), rows.last().map(&at)) else {
        return Err(tally.nothing_left(spec, kind.items));
    };
    let timezone = spec.conventions(timezone)?.timezone;
    let own = Extent { first, last };
    let Extent { first, last } = tally.others.map_or(own, |others| others.joined(own));
    let moments = spec.window(first, is_dated, &timezone)?;
    let kept = before(moments.start).max(strays)..before(moments.end);
    let shown = |moment: Moment| {
        if is_dated {
            timezone
                .to_datetime(moment.timestamp())
                .strftime("%Y-%m-%d %H:%M")
                .to_string()
        } else {
            moment.since(first).to_string()
        }
    };
    if kept.is_empty() {
        let help = format!(
            "the log runs from {} to {}; move `from` and `to`",
            shown(first),
            shown(last)
        );
        return Err(Error::new(format!(
            "the window holds none of the {} in {}",
            kind.items, spec.path
        ))
        .help(help));
    }
    tally.skip_many("outside `from` and `to`", rows.len() - strays - kept.len());
    let rows = &rows[kept.clone()];
    let zero = at(&rows[0]);
    let last = at(&rows[rows.len() - 1]);
    let own = Extent { first: zero, last };
    let others = tally.others.and_then(|others| within(others, &moments));
    let log = others.map_or(own, |others| others.joined(own));
    if log.span() > Time::LONGEST {
        return Err(Error::new(format!(
            "the times in {} span more than 100 years",
            spec.path
        ))
        .help(
            "set time_unit if they are not seconds, or leave stray rows out with `from` and `to`",
        ));
    }
    warn_of_longest_gap(rows, at, shown, own.span(), kind, tally);
    Ok(Window {
        rows: kept,
        moments,
        zero,
        log,
        start: is_dated.then(|| zero.timestamp()),
    })
}

fn within(rows: Extent, moments: &Range<Moment>) -> Option<Extent> {
    let first = rows.first.max(moments.start);
    let last = rows.last.min(moments.end.before(Time::NANOSECOND));
    (first <= last).then_some(Extent { first, last })
}

/// `span` is the time from the first row to the last.
fn warn_of_longest_gap<T>(
    rows: &[T],
    at: impl Fn(&T) -> Moment,
    shown: impl Fn(Moment) -> String,
    span: Time,
    kind: &LogKind,
    tally: &mut Tally,
) {
    let gaps = rows.windows(2).map(|pair| at(&pair[1]).since(at(&pair[0])));
    let Some((gap, next_row)) = gaps.zip(1..).max() else {
        return;
    };
    let from = shown(at(&rows[next_row - 1]));
    let to = shown(at(&rows[next_row]));
    let rest = span - gap;
    // The rows on the side of the gap that has fewer.
    let few = next_row.min(rows.len() - next_row);
    let is_far = gap > (rest * 10).max(Time::DAY * 30);
    let is_long = gap > kind.quiet.min(span.scaled(0.25)).max(Time::MINUTE * 10);
    let is_unusual = rows.len() > 50 && gap > rest.scaled(50.0 / rows.len() as f64);
    if is_far && few <= (rows.len() / 100).max(1) && rows.len() > 2 {
        let message = format!(
            "{few} of the {} lie {gap} from the rest: nothing arrives from {from} to {to}",
            kind.items
        );
        tally.warn(
            WarningKind::StrayTime,
            message,
            "leave them out with `from` or `to`",
        );
    } else if is_long && is_unusual {
        let message = format!("no {} arrive for {gap}, from {from} to {to}", kind.items);
        let remedy = if few < rows.len() / 100 {
            "the log is thin at that end, which lowers its means: set `from` or `to`"
        } else {
            "if the log is missing that time, demand is too low: fill it in, or set `from` and `to`"
        };
        tally.warn(WarningKind::GapInTrace, message, remedy);
    }
}
