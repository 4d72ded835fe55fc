//! However a file is cut into streams, its parts add up to it: they keep its clock and its span.

use super::loaded::Loaded;
use crate::table::Moment;
use crate::trace::{Coverage, Extent, Origin, Pick, Tally, Trace};
use crate::units::Time;

/// A part that `where` has cut, on the clock of all the file's rows.
pub(super) fn on_files_clock<T: Trace>(trace: T, tally: &mut Tally) -> T {
    let Some(Origin { zero, log }) = tally.origin else {
        return trace;
    };
    let own = extent(&trace, zero);
    let all = own.joined(log);
    if all == own {
        return trace;
    }
    if own.span() < all.span().scaled(0.5) {
        tally.note(format!(
            "Its rows lie within {} of the log's {}, and it is idle for the rest; `from` and `to` \
             would cut that off.",
            own.span(),
            all.span()
        ));
    }
    let mut part = delayed(trace, zero, all.first);
    *part.coverage_mut() = Coverage {
        to: all.span(),
        log_span: all.span(),
        ..Coverage::default()
    };
    tally.origin = Some(Origin {
        zero: all.first,
        log: all,
    });
    part
}

/// Puts the streams that were cut from one file back on one clock, such as its first week and its
/// second.
pub(crate) fn rejoin<T: Trace + Default>(streams: &mut [Loaded<T>]) {
    let extents: Vec<Option<Extent>> = streams
        .iter()
        .map(|stream| Some(extent(&stream.trace, stream.zero?)))
        .collect();
    for (index, own) in extents.iter().enumerate() {
        let Some(own) = *own else { continue };
        let siblings = streams.iter().zip(&extents);
        let all = siblings
            .filter(|(other, _)| other.has_the_file_of(&streams[index]))
            .filter_map(|(_, extent)| *extent)
            .fold(own, Extent::joined);
        if all == own || all.span() > Time::LONGEST {
            continue;
        }
        let stream = &mut streams[index];
        let lead = own.first.since(all.first);
        stream.trace = delayed(std::mem::take(&mut stream.trace), own.first, all.first);
        *stream.trace.coverage_mut() = Coverage {
            from: lead,
            to: lead + own.span(),
            log_span: all.span(),
            ..stream.trace.coverage()
        };
    }
}

fn extent(trace: &impl Trace, zero: Moment) -> Extent {
    Extent {
        first: zero,
        last: zero.after(trace.span()),
    }
}

/// With an `earlier` time zero.
fn delayed<T: Trace>(trace: T, zero: Moment, earlier: Moment) -> T {
    if earlier == zero {
        return trace;
    }
    let lead = zero.since(earlier);
    let picks: Vec<Pick> = (0..trace.count())
        .map(|item| Pick::original(trace.time(item) + lead, item))
        .collect();
    trace.picked(&picks, trace.start().map(|_| earlier.timestamp()))
}
