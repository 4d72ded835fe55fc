//! Lists of a cluster's nodes: `sinfo` output, or a table with a row for each node.

use indexmap::IndexMap;

use super::sacct::Resources;
use crate::diagnostic::{Error, Result};
use crate::table::{Cells, Name, Table, clock_time};
use crate::trace::fields::Field;
use crate::trace::site::{Limits, NodeGroup, Site};
use crate::trace::spec::TraceSpec;
use crate::trace::tally::Tally;
use crate::units::{Cpus, Time};

const NAMES: [&str; 7] = [
    "nodelist",
    "hostnames",
    "hostname",
    "host",
    "node",
    "sn",
    "nodename",
];
pub(super) const MOST_NODES: usize = 1_000_000;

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
    site: &mut Site,
    tally: &mut Tally,
) -> Result<()> {
    let gres = table.column("gres");
    let gpus = Field::Gpus.find(table);
    if gres.or(gpus).is_none() {
        let help = "export it with: sinfo --Node --format='%N|%c|%m|%G|%P|%l|%T'";
        return Err(Error::new("the list of nodes does not show their GPUs")
            .at(table.header_place())
            .help(help));
    }
    let names = NAMES.iter().find_map(|key| table.column(key));
    let model = [Field::RecordedOn, Field::GpuType, Field::Model]
        .into_iter()
        .find_map(|field| field.find(table));
    let [count, cpus, memory, partition, limit, state] = [
        Field::Nodes,
        Field::Cpus,
        Field::Memory,
        Field::Partition,
        Field::Limit,
        Field::State,
    ]
    .map(|field| field.find(table));
    tally.each_row(table, spec, None, |row, _| {
        let text =
            |cells: Option<Cells<'_>>| cells.and_then(|cells| cells.value(row)).map(str::to_owned);
        let whole = |cells: Option<Cells>| {
            cells.map_or(Ok(None), |cells| cells.count(row, MOST_NODES as u32))
        };
        let mut parts = if let Some(cells) = gres {
            // sinfo marks the least of several values with a plus.
            let least = |cells| text(cells)?.trim_end_matches('+').parse().ok();
            slurm_node(cells.text(row), least(cpus), least(memory))
        } else {
            let cpus = cpus.map_or(Ok(None), |cells| cells.amount::<Cpus>(row))?;
            let memory = memory.map_or(Ok(None), |cells| cells.size(row))?;
            vec![NodeGroup {
                count: 1,
                gpu: text(model),
                gpus: whole(gpus)?.unwrap_or(0),
                cpus: cpus.map(|cpus| cpus.count() as u32),
                memory_gib: memory.map(|size| size.gib().round() as u32),
                ..NodeGroup::default()
            }]
        };
        let hosts = match names {
            Some(cells) => host_names(cells.text(row), MOST_NODES.saturating_sub(site.hosts.len()))
                .ok_or_else(|| {
                    cells.bad(
                        row,
                        "is not a list of up to a million nodes",
                        "export it with `sinfo --Node`",
                    )
                })?,
            None => {
                let count = whole(count)?.unwrap_or(1);
                parts.iter_mut().for_each(|part| part.count = count);
                vec![site.hosts.len().to_string()]
            }
        };
        let partitions = text(partition).unwrap_or_default();
        // A star marks the default partition.
        let partitions = partitions
            .split(',')
            .map(|name| name.trim().trim_end_matches('*'))
            .filter(|name| !name.is_empty());
        for partition in partitions {
            let max_time = text(limit).and_then(|limit| slurm_time(&limit));
            site.limit_partition(
                partition,
                Limits {
                    max_time,
                    ..Limits::default()
                },
            );
            hosts.iter().for_each(|host| site.join(host, partition));
        }
        if text(state).is_some_and(|state| is_out_of_service(&state)) {
            site.out_of_service.extend(hosts.iter().cloned());
        }
        // A node is listed once for each of its partitions, so nodes are counted by name.
        site.hosts
            .extend(hosts.into_iter().map(|host| (host, parts.clone())));
        Ok(())
    })
}

/// A part for each type of GPU in `gres`, with its share of the host.
pub(super) fn slurm_node(gres: &str, cpus: Option<u32>, memory_mib: Option<u32>) -> Vec<NodeGroup> {
    let mut by_type: IndexMap<_, u64> = IndexMap::new();
    for found in gres
        .split(',')
        .map(Resources::from_gres)
        .filter(|found| found.gpus > 0.0)
    {
        *by_type
            .entry((found.model, found.slice.is_some()))
            .or_default() += found.gpus as u64;
    }
    if by_type.is_empty() {
        by_type.insert((None, false), 0);
    }
    let total: u64 = by_type.values().sum();
    let part = |((model, counts_slices), gpus): ((Option<&str>, bool), u64)| {
        let share = |amount: u32| {
            (u64::from(amount) * gpus)
                .checked_div(total)
                .map_or(amount, |share| share as u32)
        };
        NodeGroup {
            count: 1,
            gpu: model.map(str::to_owned),
            gpus: u32::try_from(gpus).unwrap_or(u32::MAX),
            counts_slices,
            cpus: cpus.map(share),
            memory_gib: memory_mib.map(|mib| share(mib) / 1024),
            shares: None,
        }
    };
    by_type.into_iter().map(part).collect()
}

/// None for `infinite`. Two parts are minutes and seconds, unless days come before them.
pub(super) fn slurm_time(text: &str) -> Option<Time> {
    clock_time(text, Time::SECOND).filter(|time| (Time::MINUTE..=Time::LONGEST).contains(time))
}

pub(super) fn is_out_of_service(state: &str) -> bool {
    let state = state
        .to_lowercase()
        .replace("powered_down", "")
        .replace("power_down", "");
    ["down", "drain", "drng", "fail", "maint"]
        .iter()
        .any(|word| state.contains(word))
}

/// Spells out a list such as `gpu[01-03,07],big`, unless it is malformed or has more than `most`.
pub(super) fn host_names(list: &str, most: usize) -> Option<Vec<String>> {
    let mut depth = 0;
    let mut done = Vec::new();
    let parts = list.split(|c| {
        depth += i32::from(c == '[') - i32::from(c == ']');
        c == ',' && depth == 0
    });
    let mut open: Vec<String> = parts
        .filter(|part| !part.is_empty())
        .map(str::to_owned)
        .collect();
    while let Some(name) = open.pop() {
        let Some((head, rest)) = name.split_once('[') else {
            done.push(name);
            continue;
        };
        let (ranges, tail) = rest.split_once(']')?;
        for range in ranges.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let (from, to) = first
                .parse::<usize>()
                .ok()
                .zip(last.parse::<usize>().ok())?;
            let count = to
                .saturating_sub(from)
                .saturating_add(open.len() + done.len());
            if count > most || tail.len() + head.len() + first.len() > 200 {
                return None;
            }
            open.extend(
                (from..=to)
                    .map(|number| format!("{head}{number:0width$}{tail}", width = first.len())),
            );
        }
    }
    Some(done)
}
