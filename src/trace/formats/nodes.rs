//! Lists of a cluster's nodes: `sinfo` output, or a table with a row for each node.

use indexmap::IndexMap;

use super::sacct::Resources;
use crate::diagnostic::{Error, Result};
use crate::table::{Cells, Name, Parsed, Table};
use crate::trace::fields::Field;
use crate::trace::log::NodeGroup;
use crate::trace::spec::TraceSpec;
use crate::trace::tally::Tally;
use crate::units::Cpus;

const NAMES: [&str; 7] = [
    "nodelist",
    "hostnames",
    "hostname",
    "host",
    "node",
    "sn",
    "nodename",
];
const MOST_NODES: usize = 1_000_000;

/// Includes what `sinfo` prints besides, since only known names may be parted by spaces.
pub(super) fn knows(name: &Name) -> bool {
    let others = [
        "gres",
        "gresused",
        "avail",
        "sct",
        "tmpdisk",
        "weight",
        "availfe",
        "availfeatures",
        "reason",
        "freemem",
    ];
    NAMES.iter().chain(&others).any(|key| name.is(key)) || Field::knows(name)
}

pub(super) fn names_nodes(table: &Table) -> bool {
    NAMES.iter().any(|key| table.has(&[key]))
}

pub(super) fn read(
    table: &Table,
    spec: &TraceSpec,
    nodes: &mut IndexMap<String, NodeGroup>,
    tally: &mut Tally,
) -> Result<()> {
    let gres = table.column("gres");
    let gpus = Field::Gpus.find(table);
    if gres.or(gpus).is_none() {
        let help = "export it with: sinfo --Node --format='%N|%c|%m|%G'";
        return Err(Error::new("the list of nodes does not show their GPUs")
            .at(table.header_place())
            .help(help));
    }
    let names = NAMES.iter().find_map(|key| table.column(key));
    let model = [Field::RecordedOn, Field::GpuType, Field::Model]
        .into_iter()
        .find_map(|field| field.find(table));
    let [count, cpus, memory] =
        [Field::Nodes, Field::Cpus, Field::Memory].map(|field| field.find(table));
    tally.each_row(table, spec, None, |row, _| {
        let whole = |cells: Option<Cells>| {
            cells.map_or(Ok(None), |cells| cells.count(row, MOST_NODES as u32))
        };
        let mut node = NodeGroup {
            count: 1,
            gpu: model.and_then(|cells| cells.value(row)).map(str::to_owned),
            gpus: whole(gpus)?.unwrap_or(0),
            counts_slices: false,
            cpus: None,
            memory_gib: None,
        };
        if let Some(cells) = gres {
            let found = Resources::from_gres(cells.text(row));
            node.gpu = found.model.map(str::to_owned);
            node.gpus = found.gpus as u32;
            node.counts_slices = found.slice.is_some();
            // sinfo counts memory in MiB, and marks the least of several values with a plus.
            let least =
                |cells: Option<Cells>| cells?.text(row).trim_end_matches('+').parse::<u32>().ok();
            node.cpus = least(cpus);
            node.memory_gib = least(memory).map(|mib| mib / 1024);
        } else {
            node.cpus = cpus
                .map_or(Ok(None), |cells| cells.amount::<Cpus>(row))?
                .map(|cpus| cpus.count() as u32);
            node.memory_gib = memory
                .map_or(Ok(None), |cells| cells.size(row))?
                .map(|size| size.gib().round() as u32);
        }
        // A node is listed once for each of its partitions, so nodes are counted by name.
        if let Some(cells) = names {
            for name in host_names(&cells, row, MOST_NODES.saturating_sub(nodes.len()))? {
                nodes.insert(name, node.clone());
            }
        } else {
            node.count = whole(count)?.unwrap_or(1);
            nodes.insert(nodes.len().to_string(), node);
        }
        Ok(())
    })
}

/// Spells out a list such as `gpu[01-03,07],big`.
fn host_names(cells: &Cells, row: usize, most: usize) -> Parsed<Vec<String>> {
    let mut depth = 0;
    let mut done = Vec::new();
    let parts = cells.text(row).split(|c| {
        depth += i32::from(c == '[') - i32::from(c == ']');
        c == ',' && depth == 0
    });
    let mut open: Vec<String> = parts
        .filter(|part| !part.is_empty())
        .map(str::to_owned)
        .collect();
    let bad = || {
        cells.bad(
            row,
            "is not a list of up to a million nodes",
            "export it with `sinfo --Node`",
        )
    };
    while let Some(name) = open.pop() {
        let Some((head, rest)) = name.split_once('[') else {
            done.push(name);
            continue;
        };
        let (ranges, tail) = rest.split_once(']').ok_or_else(bad)?;
        for range in ranges.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let (from, to) = first
                .parse::<usize>()
                .ok()
                .zip(last.parse::<usize>().ok())
                .ok_or_else(bad)?;
            if to
                .saturating_sub(from)
                .saturating_add(open.len() + done.len())
                > most
                || tail.len() + head.len() + first.len() > 200
            {
                return Err(bad());
            }
            open.extend(
                (from..=to)
                    .map(|number| format!("{head}{number:0width$}{tail}", width = first.len())),
            );
        }
    }
    Ok(done)
}
