//! What `scontrol show` prints of nodes, partitions and reservations, and its list of nodes in JSON.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::nodes::{MOST_NODES, host_names, is_out_of_service, slurm_node, slurm_time};
use crate::diagnostic::{Error, Result};
use crate::table::json::{self, Lines};
use crate::table::{DateReader, Document, Moment};
use crate::trace::format::{Format, Holds, Input};
use crate::trace::kind::Kind;
use crate::trace::site::{Limits, NodeGroup, Outage, Site};
use crate::trace::spec::TraceSpec;
use crate::trace::tally::Tally;

const SCONTROL: Format = Format {
    keys: &[],
    ..Format::new("Slurm scontrol", Holds::Always(Kind::Nodes))
};

pub(super) const TEXT: Format = Format {
    recognises: |document, _| {
        document
            .lines()
            .take(5)
            .any(|(_, line)| starts_record(line.trim_start()))
    },
    nodes: Some(read_text),
    ..SCONTROL
};

pub(super) const JSON: Format = Format {
    recognises_json: |object| object.mentions("nodes", "\"real_memory\""),
    nodes: Some(read_json),
    ..SCONTROL
};

type Record<'a> = IndexMap<&'a str, &'a str>;

fn starts_record(text: &str) -> bool {
    ["NodeName=", "PartitionName=", "ReservationName="]
        .iter()
        .any(|key| text.starts_with(key))
}

/// Each with its first line. A record may take one line or many.
fn records(document: &Document) -> Vec<(u32, Record<'_>)> {
    let mut records: Vec<(u32, Record)> = Vec::new();
    for (line, text) in document.lines() {
        if starts_record(text) {
            records.push((line, Record::new()));
        }
        let Some((_, record)) = records.last_mut() else {
            continue;
        };
        for (key, value) in text
            .split_ascii_whitespace()
            .filter_map(|word| word.split_once('='))
        {
            if !["", "(null)", "N/A"].contains(&value) {
                record.entry(key).or_insert(value);
            }
        }
    }
    records
}

fn read_text(input: Input, _: &TraceSpec, site: &mut Site, _: &mut Tally) -> Result<()> {
    input.document.check_line_lengths()?;
    for (line, record) in records(&input.document) {
        let text = |key: &str| record.get(key).copied().unwrap_or("");
        let refusal = |key: &str| {
            Error::new(format!("`{key}` cannot be read"))
                .at(input.document.place(line, ""))
                .help("give the output of `scontrol show` as it was printed")
        };
        let hosts = || match text("Nodes") {
            "ALL" => Ok(site.hosts.keys().cloned().collect()),
            list => host_names(list, MOST_NODES).ok_or_else(|| refusal("Nodes")),
        };
        match record.first() {
            Some((&"NodeName", name)) => {
                let [cpus, memory] = ["CPUTot", "RealMemory"].map(|key| text(key).parse().ok());
                let partitions = text("Partitions").split_terminator(',');
                add_node(
                    site,
                    name,
                    slurm_node(text("Gres"), cpus, memory),
                    partitions,
                    text("State"),
                );
            }
            Some((&"PartitionName", name)) => {
                for host in hosts()? {
                    site.join(&host, name);
                }
                add_partition(site, name, &record);
            }
            // The jobs that ran in any other reservation are in the log.
            Some((&"ReservationName", _)) if text("Flags").contains("MAINT") => {
                let date = |key| {
                    let written = DateReader::default().read(text(key), None).ok();
                    let nanos = written.and_then(|date| date.nanos(&input.conventions.timezone));
                    nanos.map(Moment).ok_or_else(|| refusal(key))
                };
                let outage = Outage {
                    hosts: hosts()?,
                    from: date("StartTime")?,
                    to: Some(date("EndTime")?),
                };
                site.outages.push(outage);
            }
            Some((&"ReservationName", _)) => drop(
                site.unread
                    .insert("reservations for users or accounts".to_owned()),
            ),
            _ => return Err(refusal("its name")),
        }
    }
    Ok(())
}

fn add_node<'a>(
    site: &mut Site,
    name: &str,
    parts: Vec<NodeGroup>,
    partitions: impl Iterator<Item = &'a str>,
    state: &str,
) {
    site.hosts.insert(name.to_owned(), parts);
    partitions.for_each(|partition| site.join(name, partition));
    if is_out_of_service(state) {
        site.out_of_service.insert(name.to_owned());
    }
}

fn add_partition(site: &mut Site, name: &str, record: &Record) {
    let limits = Limits {
        max_time: record.get("MaxTime").and_then(|time| slurm_time(time)),
        priority: record
            .get("PriorityTier")
            .and_then(|tier| tier.parse().ok()),
        ..Limits::default()
    };
    site.limit_partition(name, limits);
    if let Some(qos) = record.get("QoS") {
        site.partition_qos
            .insert(name.to_owned(), (*qos).to_owned());
    }
    let defaults = [
        ("PreemptMode", "OFF"),
        ("OverSubscribe", "NO"),
        ("ExclusiveUser", "NO"),
    ];
    for (key, usual) in defaults {
        if record.get(key).is_some_and(|value| *value != usual) {
            site.unread.insert(key.to_owned());
        }
    }
}

#[derive(Deserialize)]
struct Node {
    name: String,
    cpus: Option<u32>,
    real_memory: Option<u32>,
    gres: Option<String>,
    #[serde(default)]
    partitions: Vec<String>,
    /// A word, or a list of them.
    #[serde(default)]
    state: Value,
}

fn read_json(input: Input, _: &TraceSpec, site: &mut Site, _: &mut Tally) -> Result<()> {
    let mut lines = Lines::new(&input.document);
    for text in json::members(&input.document, "nodes")? {
        let node: Node = lines.parse(text.get())?;
        let parts = slurm_node(
            node.gres.as_deref().unwrap_or(""),
            node.cpus,
            node.real_memory,
        );
        add_node(
            site,
            &node.name,
            parts,
            node.partitions.iter().map(String::as_str),
            &node.state.to_string(),
        );
    }
    Ok(())
}
