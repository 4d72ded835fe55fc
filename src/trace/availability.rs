//! Histories of how many spot nodes could be had.

use std::path::Path;

use jiff::tz::TimeZone;

use super::formats::read_sky_pilot;
use super::recognise::recognise;
use super::workload::Availability;
use crate::diagnostic::{Error, Place, Result};
use crate::table::{Clock, Conventions, Document, Moment, Name, Parsed, Table};
use crate::units::Time;

const TIME_NAMES: [&str; 3] = ["time", "timestamp", "date"];
const COUNT_NAMES: [&str; 4] = ["nodes", "available", "instances", "count"];

/// Times count from the study's time zero, whose date is `start`.
pub(crate) fn read_availability(
    path: &Path,
    start: Option<jiff::Timestamp>,
    timezone: &TimeZone,
) -> Result<Availability> {
    let document = Document::open(path)?;
    let conventions = Conventions::in_zone(timezone);
    let mut availability = match recognise(&document, &conventions).availability {
        Some(read) => read(&document)?,
        // Its reader says best what a JSON object lacks.
        None if document.text.trim_start().starts_with('{') => read_sky_pilot(&document)?,
        None => read_table(&document, &conventions, start)?,
    };
    if availability.changes.is_empty() {
        let error = Error::new("the file has no rows")
            .help("add rows of time,nodes, or remove `availability`");
        return Err(error.at(Place::file(path)));
    }
    // Of several rows at one time, the last holds.
    availability.changes.sort_by_key(|(time, _)| *time);
    availability.changes.reverse();
    availability.changes.dedup_by_key(|(time, _)| *time);
    availability.changes.reverse();
    Ok(availability)
}

fn read_table(
    document: &Document,
    conventions: &Conventions,
    start: Option<jiff::Timestamp>,
) -> Result<Availability> {
    let wanted = |name: &Name| {
        TIME_NAMES
            .iter()
            .chain(&COUNT_NAMES)
            .any(|key| name.is(key))
    };
    let table = Table::read(document, conventions, &wanted)?;
    let help = "write a header `time,nodes`, then a row for each change, such as `5400,0`";
    let column = |names: &[&str]| {
        let missing = || {
            Error::new(format!("no column holds `{}`", names[0]))
                .at(table.header_place())
                .help(help)
        };
        names
            .iter()
            .find_map(|name| table.column(name))
            .ok_or_else(missing)
    };
    let time = column(&TIME_NAMES)?;
    let nodes = column(&COUNT_NAMES)?;
    if let Some((line, cause)) = table.broken.first() {
        return Err(Error::new(cause).at(document.place(*line, "")).help(help));
    }
    let clock = Clock::new(time, Some(Time::SECOND)).map_err(|bad| bad.placed(document))?;
    let zero = match start {
        Some(start) if clock.is_dated => Moment::from_timestamp(start),
        None if clock.is_dated && table.rows() > 0 => {
            let help = "set `start` in the study, or write seconds from time zero";
            return Err(Error::new("the file has dates, but the study has none")
                .at(table.header_place())
                .help(help));
        }
        _ => Moment(0),
    };
    let row = |row| {
        Ok((
            clock.required(row)?,
            nodes.required(row, |cells, row| cells.count(row, u32::MAX))?,
        ))
    };
    let mut rows = (0..table.rows())
        .map(row)
        .collect::<Parsed<Vec<_>>>()
        .map_err(|bad| bad.placed(document))?;
    rows.sort_by_key(|row| row.0);
    Ok(Availability {
        changes: rows
            .into_iter()
            .map(|(at, nodes)| (at.since(zero), nodes))
            .collect(),
        period: None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn availability(text: &str) -> Availability {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        read_availability(file.path(), None, &TimeZone::UTC).unwrap()
    }

    #[test]
    fn spot_histories_in_each_format_give_the_same_changes() {
        let changes = [(0, 2), (60, 1), (180, 2)]
            .map(|(time, nodes)| (Time::from_secs(time), nodes))
            .to_vec();
        assert_eq!(
            availability("time,nodes\n0,2\n180,2\n60,1\n"),
            Availability {
                changes: changes.clone(),
                period: None
            }
        );
        let recorded = Availability {
            changes,
            period: Some(Time::MINUTE * 4),
        };
        assert_eq!(
            availability("0,add,a\n0,add,b\n60000,remove,a\n180000,add,c\n"),
            recorded
        );
        assert_eq!(
            availability(r#"{"metadata": {"gap_seconds": 60}, "data": [2, 1, 1, 2]}"#),
            recorded
        );
    }
}
