//! SkyPilot's histories of spot nodes: a count at each tick.

use serde::Deserialize;

use crate::diagnostic::{Error, Place, Result};
use crate::table::Document;
use crate::trace::format::{Format, Holds};
use crate::trace::kind::Kind;
use crate::trace::workload::Availability;
use crate::units::Time;

pub(super) const FORMAT: Format = Format {
    recognises_json: |object| object.mentions("metadata", "gap_seconds"),
    availability: Some(read),
    ..Format::new("spot history", Holds::Always(Kind::Availability))
};

pub(in crate::trace) fn read(document: &Document) -> Result<Availability> {
    #[derive(Deserialize)]
    struct History {
        metadata: Metadata,
        data: Vec<u32>,
    }
    #[derive(Deserialize)]
    struct Metadata {
        gap_seconds: f64,
    }
    let help = "a SkyPilot history has a positive `metadata.gap_seconds` and a list `data` of instance counts";
    let history: History = serde_json::from_str(&document.text).map_err(|error| {
        Error::new(error.to_string())
            .at(document.place(error.line() as u32, ""))
            .help(help)
    })?;
    let gap = Time::from_secs_f64(history.metadata.gap_seconds);
    let period = gap * history.data.len() as u64;
    if gap < Time::SECOND || period > Time::LONGEST {
        return Err(Error::new("`gap_seconds` is out of range")
            .at(Place::file(&document.path))
            .help(help));
    }
    let mut changes: Vec<_> = (0..)
        .zip(history.data)
        .map(|(tick, nodes)| (gap * tick, nodes))
        .collect();
    changes.dedup_by_key(|change| change.1);
    Ok(Availability {
        changes,
        period: Some(period),
    })
}
