//! Histories of how many spot nodes could be had.

use std::collections::BTreeSet;
use std::path::Path;

use jiff::tz::TimeZone;
use serde::Deserialize;

use super::document::Document;
use super::table::{Clock, Conventions, Moment, Name, Parsed, Table};
use super::workload::Availability;
use crate::diagnostic::{Error, Place, Result};
use crate::units::Time;

const TIME_NAMES: [&str; 3] = ["time", "timestamp", "date"];
const COUNT_NAMES: [&str; 4] = ["nodes", "available", "instances", "count"];

/// Times count from the study's time zero, whose date is `start`.
pub(crate) fn read_availability(path: &Path, start: Option<jiff::Timestamp>, tz: &TimeZone) -> Result<Availability> {
    parse(&Document::open(path)?, start, tz)
}

fn parse(document: &Document, start: Option<jiff::Timestamp>, tz: &TimeZone) -> Result<Availability> {
    let first_line = document.text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
    let mut availability = match first_line {
        Some(line) if line.starts_with('{') => sky_pilot(document)?,
        Some(line) if bamboo_event(line).is_some() => bamboo(document)?,
        _ => native(document, start, tz)?,
    };
    if availability.changes.is_empty() {
        let error = Error::new("the file has no rows").help("add rows of time,nodes, or remove `availability`");
        return Err(error.at(Place::file(&document.path)));
    }
    // Of several rows at one time, the last holds.
    availability.changes.sort_by_key(|change| change.0);
    availability.changes.reverse();
    availability.changes.dedup_by_key(|change| change.0);
    availability.changes.reverse();
    Ok(availability)
}

fn native(document: &Document, start: Option<jiff::Timestamp>, tz: &TimeZone) -> Result<Availability> {
    let conventions = Conventions::in_zone(tz);
    let wanted = |name: &Name| TIME_NAMES.iter().chain(&COUNT_NAMES).any(|key| name.is(key));
    let table = Table::read(document, &conventions, &wanted)?;
    let help = "write a header `time,nodes`, then a row for each change, such as `5400,0`";
    let column = |names: &[&str]| {
        let missing = || Error::new(format!("no column holds `{}`", names[0])).at(table.header_place()).help(help);
        names.iter().find_map(|name| table.column(name)).ok_or_else(missing)
    };
    let (time, nodes) = (column(&TIME_NAMES)?, column(&COUNT_NAMES)?);
    if let Some((line, cause)) = table.broken.first() {
        return Err(Error::new(cause).at(document.place(*line, "")).help(help));
    }
    let clock = Clock::new(time, Some(Time::SECOND)).map_err(|bad| bad.placed(document))?;
    let zero = match start {
        Some(start) if clock.is_dated => Moment::of(start),
        None if clock.is_dated && table.rows() > 0 => {
            let help = "set `start` in the study, or write seconds from time zero";
            return Err(Error::new("the file has dates, but the study has none").at(table.header_place()).help(help));
        }
        _ => Moment(0),
    };
    let row = |row| Ok((clock.required(row)?, nodes.required(row, |cells, row| cells.count(row, u32::MAX))?));
    let mut rows = (0..table.rows()).map(row).collect::<Parsed<Vec<_>>>().map_err(|bad| bad.placed(document))?;
    rows.sort_by_key(|row| row.0);
    Ok(Availability { changes: rows.into_iter().map(|(at, nodes)| (at.since(zero), nodes)).collect(), period: None })
}

/// The time, whether the node is added, and its name.
pub(super) fn bamboo_event(line: &str) -> Option<(Time, bool, &str)> {
    let mut cells = line.split(',').map(str::trim);
    let time = Time::MILLISECOND * cells.next()?.parse().ok()?;
    let is_added = cells.next().filter(|event| matches!(*event, "add" | "remove"))? == "add";
    Some((time, is_added, cells.next()?)).filter(|_| time <= Time::LONGEST)
}

fn bamboo(document: &Document) -> Result<Availability> {
    let mut events = Vec::new();
    for (line, text) in (1..).zip(document.text.lines()) {
        if !text.trim().is_empty() && !text.starts_with('#') {
            events.push(bamboo_event(text).ok_or_else(|| {
                let help = "write milliseconds, `add` or `remove`, and the node's name";
                Error::new("the row is not a Bamboo event").at(document.place(line, "")).help(help)
            })?);
        }
    }
    events.sort_by_key(|event| event.0);
    let (mut nodes, mut changes) = (BTreeSet::new(), vec![(Time::ZERO, 0)]);
    for &(time, is_added, name) in &events {
        let _ = if is_added { nodes.insert(name) } else { nodes.remove(name) };
        changes.push((time, nodes.len() as u32));
    }
    // The histories were sampled once a minute.
    Ok(Availability { changes, period: events.last().map(|last| last.0 + Time::MINUTE) })
}

fn sky_pilot(document: &Document) -> Result<Availability> {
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
    let history: History = serde_json::from_str(&document.text)
        .map_err(|error| Error::new(error.to_string()).at(document.place(error.line() as u32, "")).help(help))?;
    let gap = Time::from_secs_f64(history.metadata.gap_seconds);
    let period = gap * history.data.len() as u64;
    if gap < Time::SECOND || period > Time::LONGEST {
        return Err(Error::new("`gap_seconds` is out of range").at(Place::file(&document.path)).help(help));
    }
    let mut changes: Vec<_> = (0..).zip(history.data).map(|(tick, nodes)| (gap * tick, nodes)).collect();
    changes.dedup_by_key(|change| change.1);
    Ok(Availability { changes, period: Some(period) })
}
