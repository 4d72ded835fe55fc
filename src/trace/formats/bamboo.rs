//! Bamboo's histories of spot nodes: a row for each node that is added or removed.

use std::collections::BTreeSet;

use crate::diagnostic::{Error, Result};
use crate::table::Document;
use crate::trace::format::{Format, Holds};
use crate::trace::kind::Kind;
use crate::trace::workload::Availability;
use crate::units::Time;

pub(super) const FORMAT: Format = Format {
    recognises: |document, _| {
        events(document)
            .next()
            .is_some_and(|(_, event)| event.is_some())
    },
    availability: Some(read),
    ..Format::new("spot history", Holds::Always(Kind::Availability))
};

struct Event {
    time: Time,
    is_added: bool,
    node: String,
}

impl Event {
    fn from_cells(cells: &[String]) -> Option<Self> {
        let [millis, change, node] = cells else {
            return None;
        };
        let time = Time::MILLISECOND * millis.trim().parse().ok()?;
        let is_added = match change.trim() {
            "add" => true,
            "remove" => false,
            _ => return None,
        };
        (time <= Time::LONGEST).then(|| Self {
            time,
            is_added,
            node: node.trim().to_owned(),
        })
    }
}

/// Each row's line, and its event if it is one.
fn events(document: &Document) -> impl Iterator<Item = (u32, Option<Event>)> {
    document
        .bare_rows(3)
        .map(|(line, cells)| (line, Event::from_cells(&cells)))
}

fn read(document: &Document) -> Result<Availability> {
    let not_an_event = |line| {
        let help = "write milliseconds, `add` or `remove`, and the node's name";
        Error::new("the row is not a Bamboo event")
            .at(document.place(line, ""))
            .help(help)
    };
    let events = events(document).map(|(line, event)| event.ok_or_else(|| not_an_event(line)));
    let mut events: Vec<Event> = events.collect::<Result<_>>()?;
    events.sort_by_key(|event| event.time);
    let mut nodes = BTreeSet::new();
    let mut changes = vec![(Time::ZERO, 0)];
    for event in &events {
        if event.is_added {
            nodes.insert(&event.node);
        } else {
            nodes.remove(&event.node);
        }
        changes.push((event.time, nodes.len() as u32));
    }
    // The histories were sampled once a minute.
    Ok(Availability {
        changes,
        period: events.last().map(|last| last.time + Time::MINUTE),
    })
}
