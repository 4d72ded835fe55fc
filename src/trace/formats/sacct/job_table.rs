//! The job table of Slurm's accounting database, as a query or a dump gives it.

use indexmap::IndexSet;

use crate::diagnostic::{Error, Result};
use crate::table::{Cells, Conventions, Document, Moment, Name, Table};
use crate::trace::formats::cell;
use crate::trace::spec::TraceSpec;
use crate::trace::tally::Tally;

/// Each of sacct's columns, and the table's columns that may hold it.
const TEXTS: [(&str, &[&str]); 5] = [
    ("JobID", &["idjob"]),
    ("User", &["user", "iduser"]),
    ("Account", &["account"]),
    ("Partition", &["partition"]),
    ("JobName", &["jobname"]),
];
const DATES: [(&str, &str); 4] = [
    ("Submit", "timesubmit"),
    ("Eligible", "timeeligible"),
    ("Start", "timestart"),
    ("End", "timeend"),
];
const RESOURCES: [(&str, &str); 2] = [("AllocTRES", "tresalloc"), ("ReqTRES", "tresreq")];
const STATES: [&str; 8] = [
    "PENDING",
    "RUNNING",
    "SUSPENDED",
    "COMPLETED",
    "CANCELLED",
    "FAILED",
    "TIMEOUT",
    "NODE_FAIL",
];
/// Each site numbers its own resources from here.
const FIRST_OWN_ID: u32 = 1001;
/// Numbers near 2^32 stand for "none".
const NONE: f64 = 4e9;

fn knows(name: &Name) -> bool {
    let texts = TEXTS.iter().flat_map(|(_, keys)| *keys);
    let others = DATES.iter().chain(&RESOURCES).map(|(_, key)| key);
    texts
        .chain(others)
        .chain(&["state", "timelimit"])
        .any(|key| name.is(key))
}

pub(super) fn recognises(document: &Document, conventions: &Conventions) -> bool {
    let head = document.head(40);
    Table::read(&head, conventions, &knows)
        .is_ok_and(|table| table.has(&["timesubmit", "tresalloc"]))
}

pub(super) fn table<'a>(
    document: &'a Document,
    conventions: &'a Conventions,
    spec: &TraceSpec,
    tally: &mut Tally,
) -> Result<Table<'a>> {
    let source = Table::read(document, conventions, &knows)?;
    let texts = TEXTS.map(|(_, keys)| keys.iter().find_map(|key| source.column(key)));
    let dates = DATES.map(|(_, key)| source.column(key));
    let lists = RESOURCES.map(|(_, key)| source.column(key));
    let [state, limit] = ["state", "timelimit"].map(|key| source.column(key));
    let mut names = TEXTS.map(|(name, _)| name).to_vec();
    names.extend(DATES.iter().chain(&RESOURCES).map(|(name, _)| *name));
    names.extend(["State", "TimelimitRaw"]);
    let mut table = Table::with_columns(document, conventions, &names);
    let mut own_ids = IndexSet::new();
    tally.each_row(&source, &spec.without_filter(), None, |row, _| {
        let number = |cells: Option<Cells>| cells.map_or(Ok(None), |cells| cells.number(row));
        let mut cells: Vec<String> = texts
            .iter()
            .map(|cells| cell(cells.map(|cells| cells.text(row))))
            .collect();
        for date in dates {
            let seconds = number(date)?.filter(|seconds| (1.0..NONE).contains(seconds));
            cells.push(cell(
                seconds.map(|seconds| Moment::from_unix_seconds(seconds).timestamp()),
            ));
        }
        for list in lists {
            cells.push(named(
                list.map_or("", |cells| cells.text(row)),
                spec.gpu_tres,
                &mut own_ids,
            ));
        }
        // The higher bits are flags.
        cells.push(cell(
            number(state)?.and_then(|state| STATES.get(state as usize & 0xff)),
        ));
        cells.push(cell(number(limit)?.filter(|minutes| *minutes < NONE)));
        table.add_row(source.line(row), cells);
        Ok(())
    })?;
    let is_settled = spec.gpus_per_node.is_some()
        || own_ids.is_empty()
        || spec.gpu_tres.is_some_and(|id| own_ids.contains(&id));
    if !is_settled {
        let ids: Vec<String> = own_ids.iter().take(20).map(u32::to_string).collect();
        let help = format!(
            "`sacctmgr show tres` lists them; set gpu_tres = {} for this trace, or whichever is gres/gpu",
            ids[0]
        );
        let cause = format!(
            "the table does not say which of its resources are GPUs: {}",
            ids.join(", ")
        );
        return Err(Error::new(cause).at(source.header_place()).help(help));
    }
    Ok(table)
}

/// Turns `1=8,1002=2` into `cpu=8,gres/gpu=2`. What is no such list is left for its reader to refuse.
fn named(list: &str, gpu_id: Option<u32>, own_ids: &mut IndexSet<u32>) -> String {
    let mut entries = Vec::new();
    for entry in list.split(',') {
        let parsed = entry
            .split_once('=')
            .and_then(|(id, count)| Some((id.trim().parse().ok()?, count)));
        let Some((id, count)) = parsed else {
            entries.push(entry.to_owned());
            continue;
        };
        if id >= FIRST_OWN_ID {
            own_ids.insert(id);
        }
        let name = match id {
            1 => "cpu",
            2 => "mem",
            4 => "node",
            _ if Some(id) == gpu_id => "gres/gpu",
            _ => continue,
        };
        entries.push(format!("{name}={count}"));
    }
    entries.join(",")
}
