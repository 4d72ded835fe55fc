//! LSF's `lsb.acct`: fields parted by blanks, with text in quotes.

use indexmap::IndexSet;

use super::accounting::{self, Event, NOT_AN_END, Record, gpus_among, number};
use crate::table::{Conventions, Document};
use crate::trace::format::{Format, Holds};
use crate::trace::kind::Kind;
use crate::trace::tally::Tally;

pub(super) const FORMAT: Format = Format {
    recognises,
    jobs: Some(|input, spec, rows, tally| accounting::read(&input, read_line, spec, rows, tally)),
    ..Format::new("LSF", Holds::Always(Kind::Jobs))
};

/// From 1, as in `lsb.acct(5)`. Two lists of hosts start here, so later fields have no fixed place.
const ASKED_HOSTS: usize = 23;
/// From 0, among the fields after those lists.
const NAME: usize = 2;
const COMMAND: usize = 3;
const PROJECT: usize = 24;
const ARRAY_INDEX: usize = 29;

fn recognises(document: &Document, _: &Conventions) -> bool {
    accounting::lines(document)
        .take(100)
        .any(|(_, line)| line.starts_with("\"JOB_FINISH\" "))
}

fn read_line(line: &str, tally: &mut Tally) -> Result<Event, String> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(b' ')
        .has_headers(false)
        .from_reader(line.as_bytes());
    let record = reader
        .records()
        .next()
        .and_then(Result::ok)
        .unwrap_or_default();
    let fields: Vec<&str> = record.iter().collect();
    if fields.first() != Some(&"JOB_FINISH") {
        return match line.starts_with('"') {
            true => Ok(Event::Other(NOT_AN_END)),
            false => {
                Err("the line does not start with an event, such as \"JOB_FINISH\"".to_owned())
            }
        };
    }
    let lists = fields
        .get(ASKED_HOSTS - 1..)
        .and_then(split_list)
        .and_then(|(_, rest)| split_list(rest));
    let (hosts, later) = lists
        .filter(|(_, later)| later.len() > COMMAND)
        .ok_or("the line is cut short")?;
    let field = |number: usize| fields[number - 1];
    let after_hosts = |place: usize| later.get(place).copied().unwrap_or("");
    let hosts: IndexSet<&str> = hosts
        .iter()
        .filter_map(|host| host.rsplit('*').next())
        .collect();
    let slots = number(field(7), "processors")?;
    // What LSF made of the request comes after the command, and has the defaults of the queue too.
    let requests = later[COMMAND + 1..]
        .iter()
        .rev()
        .copied()
        .chain([field(14)]);
    let mut gpus = None;
    for request in requests.filter(|text| text.contains("rusage[") || text.starts_with("num=")) {
        gpus = gpus.or(gpus_in(request, slots, hosts.len().max(1) as f64, tally)?);
    }
    Ok(Event::Job(Box::new(Record {
        id: format!(
            "{}[{}]{}",
            field(4),
            after_hosts(ARRAY_INDEX),
            after_hosts(NAME)
        ),
        name: after_hosts(NAME).to_owned(),
        user: field(12).to_owned(),
        team: after_hosts(PROJECT).to_owned(),
        queue: field(13).to_owned(),
        submit: number(field(8), "submit time")?,
        start: number(field(11), "start time")?,
        end: number(field(3), "end time")?,
        gpus: gpus.unwrap_or(0.0),
        cpus: slots,
        nodes: u32::try_from(hosts.len()).ok(),
        ..Record::default()
    })))
}

/// A count and so many fields, and then the rest.
fn split_list<'a>(fields: &'a [&'a str]) -> Option<(&'a [&'a str], &'a [&'a str])> {
    let (count, rest) = fields.split_first()?;
    rest.split_at_checked(count.parse().ok()?)
}

/// In `rusage[ngpus_physical=2]`, or the `num=2:mode=shared` of `bsub -gpu`. GPUs are for each host,
/// unless the count ends in `/task` or `/job`.
fn gpus_in(
    request: &str,
    slots: f64,
    hosts: f64,
    tally: &mut Tally,
) -> Result<Option<f64>, String> {
    let usage = request
        .split_once("rusage[")
        .map_or(request, |(_, usage)| usage);
    let pairs = usage
        .split(']')
        .next()
        .unwrap_or("")
        .split([':', ','])
        .filter_map(|pair| pair.split_once('='));
    let mut total = None;
    for (name, value) in pairs {
        let name = if name == "num" { "ngpus" } else { name.trim() };
        let (count, scope) = value
            .trim()
            .split_once('/')
            .unwrap_or((value.trim(), "host"));
        let times = match scope {
            "task" => slots,
            "job" => 1.0,
            _ => hosts,
        };
        total = total.or(gpus_among([(name, count)].into_iter(), tally)?.map(|gpus| gpus * times));
    }
    Ok(total)
}
