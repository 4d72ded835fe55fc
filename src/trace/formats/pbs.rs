//! The accounting log of PBS Professional, OpenPBS and Torque: `date;type;id;key=value ...`.

use indexmap::IndexMap;

use super::accounting::{self, Event, NOT_AN_END, Record, gpus_among, number};
use crate::table::{Conventions, Document};
use crate::trace::format::{Format, Holds};
use crate::trace::kind::Kind;
use crate::trace::tally::Tally;
use crate::units::Bytes;

pub(super) const FORMAT: Format = Format {
    recognises,
    jobs: Some(|input, spec, rows, tally| accounting::read(&input, read_line, spec, rows, tally)),
    ..Format::new("PBS", Holds::Always(Kind::Jobs))
};

/// The exit statuses of a job that ran into its wall time, in PBS and in Torque.
const TIMED_OUT: [&str; 2] = ["-29", "-11"];

/// The type, the job's id and the message.
fn parts(line: &str) -> Option<[&str; 3]> {
    let [date, kind, id, message] = line.splitn(4, ';').collect::<Vec<_>>()[..] else {
        return None;
    };
    let is_dated = jiff::civil::DateTime::strptime("%m/%d/%Y %H:%M:%S", date).is_ok();
    (is_dated && kind.len() == 1 && kind.chars().all(char::is_alphabetic))
        .then_some([kind, id, message])
}

fn recognises(document: &Document, _: &Conventions) -> bool {
    let is_event = |line| parts(line).is_some_and(|[.., message]| message.contains('='));
    accounting::lines(document)
        .take(5)
        .any(|(_, line)| is_event(line))
}

fn read_line(line: &str, tally: &mut Tally) -> Result<Event, String> {
    let [kind, id, message] = parts(line).ok_or("the line is not `date;type;id;message`")?;
    // `R` ends an attempt that is run again.
    if kind != "E" && kind != "R" {
        return Ok(Event::Other(NOT_AN_END));
    }
    if id.contains("[]") {
        return Ok(Event::Other("array whose tasks have lines of their own"));
    }
    let pairs = message
        .split_ascii_whitespace()
        .filter_map(|word| word.split_once('='));
    let values: IndexMap<&str, &str> = pairs
        .map(|(key, value)| (key, value.trim_matches('"')))
        .collect();
    let text = |key: &str| values.get(key).copied().unwrap_or("");
    let amount = |key: &str| values.get(key).map_or(Ok(0.0), |value| number(value, key));
    let requests = values
        .iter()
        .filter_map(|(key, value)| Some((key.strip_prefix("Resource_List.")?, *value)));
    let chunks = [text("Resource_List.select"), text("Resource_List.nodes")].join("+");
    let in_chunks = gpus_in_chunks(&chunks, tally)?;
    let project = Some(text("project")).filter(|project| *project != "_pbs_project_default");
    let teams = [text("account"), project.unwrap_or(""), text("group")];
    Ok(Event::Job(Box::new(Record {
        id: id.to_owned(),
        name: text("jobname").to_owned(),
        user: text("user").to_owned(),
        team: teams
            .into_iter()
            .find(|team| !team.is_empty())
            .unwrap_or("")
            .to_owned(),
        queue: text("queue").to_owned(),
        submit: amount(if values.contains_key("ctime") {
            "ctime"
        } else {
            "qtime"
        })?,
        eligible: amount("etime")?,
        start: amount("start")?,
        end: amount("end")?,
        gpus: gpus_among(requests, tally)?.unwrap_or(0.0).max(in_chunks),
        cpus: amount("Resource_List.ncpus")?.max(amount("total_execution_slots")?),
        memory_bytes: size(text("Resource_List.mem")),
        nodes: text("Resource_List.nodect").parse().ok(),
        limit: text("Resource_List.walltime").to_owned(),
        timed_out: TIMED_OUT.contains(&text("Exit_status")),
    })))
}

/// In a request such as `2:ncpus=8:ngpus=4+1:ncpus=1`, each chunk's resources count so many times.
fn gpus_in_chunks(chunks: &str, tally: &mut Tally) -> Result<f64, String> {
    let mut gpus = 0.0;
    for chunk in chunks.split('+') {
        let times = chunk
            .split(':')
            .next()
            .and_then(|count| count.parse::<u32>().ok());
        let requests = chunk
            .split(':')
            .filter_map(|request| request.split_once('='));
        gpus += f64::from(times.unwrap_or(1)) * gpus_among(requests, tally)?.unwrap_or(0.0);
    }
    Ok(gpus)
}

/// PBS's `gb` is 2^30 bytes.
fn size(text: &str) -> Option<f64> {
    let binary = format!("{}iB", text.to_uppercase().strip_suffix('B')?);
    binary.parse::<Bytes>().ok().map(|size| size.0 as f64)
}
