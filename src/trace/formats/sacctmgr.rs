//! What `sacctmgr --parsable2 show` prints of QOS, associations and the events of nodes.

use super::nodes::slurm_time;
use super::sacct::Resources;
use crate::diagnostic::{Error, Result};
use crate::table::{Clock, Conventions, Document, Name, Parsed, Table};
use crate::trace::format::{Format, Holds, Input};
use crate::trace::kind::Kind;
use crate::trace::site::{Limits, Outage, Site};
use crate::trace::spec::TraceSpec;
use crate::trace::tally::Tally;

pub(super) const FORMAT: Format = Format {
    recognises,
    nodes: Some(read),
    ..Format::new("Slurm sacctmgr", Holds::Always(Kind::Nodes))
};

#[rustfmt::skip]
const COLUMNS: [&str; 15] = [
    "name", "account", "user", "priority", "share", "grptres", "maxtrespu", "maxtresperuser", "maxjobspu",
    "maxjobsperuser", "maxjobs", "maxwall", "nodename", "timestart", "timeend",
];
/// Limits that hold jobs back, and that a study has no key for.
const UNREAD: [&str; 8] = [
    "GrpJobs",
    "GrpTRESMins",
    "GrpTRESRunMins",
    "GrpWall",
    "MaxTRESPA",
    "MaxJobsPA",
    "MaxTRESRunMinsPU",
    "Preempt",
];

fn knows(name: &Name) -> bool {
    COLUMNS.contains(&name.key())
        || UNREAD
            .iter()
            .any(|unread| unread.eq_ignore_ascii_case(name.key()))
}

fn recognises(document: &Document, conventions: &Conventions) -> bool {
    let head = document.head(40);
    Table::read(&head, conventions, &knows).is_ok_and(|table| {
        let has = |key| table.has(&[key]);
        ["grptres", "maxtrespu", "maxjobspu"].into_iter().any(has)
            || table.has(&["nodename", "timestart", "timeend"])
    })
}

fn read(input: Input, spec: &TraceSpec, site: &mut Site, tally: &mut Tally) -> Result<()> {
    let table = Table::read(&input.document, &input.conventions, &knows)?;
    if table.header_text.contains("  ") {
        return Err(
            Error::new("sacctmgr's columns of fixed width cut values short")
                .at(table.header_place())
                .help("export it again with `sacctmgr --parsable2`"),
        );
    }
    if table.has(&["timestart"]) {
        return read_events(&table, spec, site, tally);
    }
    if !table.has(&["name"]) && !table.has(&["account"]) {
        return Err(Error::new("the limits have no column `Name` or `Account`")
            .at(table.header_place())
            .help("export them with `sacctmgr --parsable2 show qos`, or `show assoc`"));
    }
    tally.each_row(&table, spec, None, |row, _| add_limits(&table, row, site))
}

fn add_limits(table: &Table, row: usize, site: &mut Site) -> Parsed<()> {
    let column = |keys: &[&str]| keys.iter().find_map(|key| table.column(key));
    let text = |key: &str| table.column(key)?.value(row);
    let count =
        |keys: &[&str]| column(keys).map_or(Ok(None), |cells| cells.count(row, i32::MAX as u32));
    let mut gpus = |keys: &[&str]| {
        let Some(cells) = column(keys) else {
            return Ok(None);
        };
        let limit = Resources::from_tres(cells.text(row)).ok_or_else(|| {
            cells.bad(
                row,
                "is not a list of resources",
                "write one such as gres/gpu=8",
            )
        })?;
        if limit.cpus.is_some() || limit.nodes.is_some() || limit.memory.is_some() {
            site.unread
                .insert("limits on CPUs, memory or nodes".to_owned());
        }
        if limit.model.is_some() {
            site.unread
                .insert("limits on one type of GPU (they are applied to all)".to_owned());
        }
        Ok(Some(limit.gpus as u32).filter(|gpus| *gpus > 0))
    };
    let limits = Limits {
        gpus: gpus(&["grptres"])?,
        gpus_per_user: gpus(&["maxtrespu", "maxtresperuser"])?,
        jobs_per_user: count(&["maxjobspu", "maxjobsperuser", "maxjobs"])?.filter(|jobs| *jobs > 0),
        max_time: text("maxwall").and_then(slurm_time),
        priority: count(&["priority"])?.map(|priority| priority as i32),
        // An account may take its parent's.
        weight: text("share").and_then(|share| share.parse().ok()),
    };
    let unread = UNREAD
        .iter()
        .filter(|name| text(&name.to_lowercase()).is_some());
    site.unread.extend(unread.map(|name| (*name).to_owned()));
    match (text("name"), text("account"), text("user")) {
        (Some(qos), ..) => drop(site.qos.insert(qos.to_owned(), limits)),
        (_, _, Some(user)) => {
            let own = Limits {
                gpus_per_user: limits.gpus,
                jobs_per_user: limits.jobs_per_user,
                ..Limits::default()
            };
            let known = site.users.entry(user.to_owned()).or_default();
            *known = known.or(own);
        }
        (_, Some(account), _) => drop(site.accounts.insert(account.to_owned(), limits)),
        (None, None, None) => {}
    }
    Ok(())
}

fn read_events(table: &Table, spec: &TraceSpec, site: &mut Site, tally: &mut Tally) -> Result<()> {
    let names = table.named("NodeName")?;
    let clock =
        |name| Clock::new(table.named(name)?, None).map_err(|bad| bad.placed(table.document));
    let (from, to) = (clock("TimeStart")?, clock("TimeEnd")?);
    tally.each_row(table, spec, None, |row, _| {
        // The rows without a node record changes to the cluster as a whole.
        if let Some(name) = names.value(row) {
            site.outages.push(Outage {
                hosts: vec![name.to_owned()],
                from: from.required(row)?,
                to: to.moment(row)?,
            });
        }
        Ok(())
    })
}
