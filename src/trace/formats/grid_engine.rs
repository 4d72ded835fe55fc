//! Grid Engine's accounting file: 45 or more fields, parted by colons.

use super::accounting::{self, Event, Record, gpus_among, number};
use crate::diagnostic::WarningKind;
use crate::table::{Conventions, Document};
use crate::trace::format::{Format, Holds};
use crate::trace::kind::Kind;
use crate::trace::tally::Tally;

pub(super) const FORMAT: Format = Format {
    recognises,
    jobs: Some(|input, spec, rows, tally| accounting::read(&input, read_line, spec, rows, tally)),
    ..Format::new("Grid Engine", Holds::Always(Kind::Jobs))
};

const FIELDS: usize = 45;
/// From 1, as in `sge_accounting(5)`.
const REQUEST: usize = 40;
/// Later versions count milliseconds.
const LATEST_SECOND: f64 = 1e11;
/// In the field `failed`: stopped at a limit.
const TIMED_OUT: &str = "37";

fn recognises(document: &Document, _: &Conventions) -> bool {
    accounting::lines(document).take(5).any(|(_, line)| {
        let fields: Vec<&str> = line.splitn(FIELDS, ':').collect();
        fields.len() == FIELDS && fields[8..11].iter().all(|time| time.parse::<u64>().is_ok())
    })
}

fn read_line(line: &str, tally: &mut Tally) -> Result<Event, String> {
    let fields: Vec<&str> = line.split(':').collect();
    if fields.len() < FIELDS {
        return Err(format!(
            "the line has {} fields, and should have {FIELDS}",
            fields.len()
        ));
    }
    let field = |number: usize| fields[number - 1];
    // The request may hold colons. A number follows it, and then `NONE` or the name of a task.
    let rest = &fields[REQUEST - 1..];
    let is_number = |text: &str| text.parse::<f64>().is_ok();
    let length = rest[1..]
        .windows(2)
        .position(|pair| is_number(pair[0]) && !is_number(pair[1]));
    let (request, after) = rest.split_at(length.unwrap_or(0) + 1);
    if after[1] != "NONE" {
        return Ok(Event::Other(
            "part of a parallel job that has a line of its own",
        ));
    }
    let request = request.join(":");
    let requests = || {
        request
            .split([' ', ','])
            .filter_map(|word| word.split_once('='))
    };
    let gpus = gpus_among(requests(), tally)?.unwrap_or(0.0);
    let slots = number(field(35), "slots")?;
    if gpus > 0.0 && slots > 1.0 {
        tally.warn(
            WarningKind::AssumedUnit,
            "the GPUs that a job asks for are taken as its total, though a site may count them for each slot",
            "if `qconf -sc` shows them as consumable YES and not JOB, give the jobs as a table with their totals",
        );
    }
    let time = |place| {
        let count = number(field(place), "time")?;
        Ok::<_, String>(if count > LATEST_SECOND {
            count / 1e3
        } else {
            count
        })
    };
    if time(9)? == 0.0 {
        return Ok(Event::Other("failed before it had any times"));
    }
    let project = Some(field(32)).filter(|project| *project != "NONE");
    Ok(Event::Job(Box::new(Record {
        id: format!("{}.{}", field(6), field(36)),
        name: field(5).to_owned(),
        user: field(4).to_owned(),
        team: project.unwrap_or(field(3)).to_owned(),
        queue: field(1).to_owned(),
        submit: time(9)?,
        start: time(10)?,
        end: time(11)?,
        gpus,
        cpus: slots,
        limit: requests()
            .find(|(name, _)| *name == "h_rt")
            .map_or("", |(_, limit)| limit)
            .to_owned(),
        timed_out: field(12) == TIMED_OUT,
        ..Record::default()
    })))
}
