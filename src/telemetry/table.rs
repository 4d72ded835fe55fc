//! Tables with a row for each GPU and time, such as `nvidia-smi --query-gpu --format=csv` prints.

use std::path::Path;

use indexmap::IndexMap;

use super::measure::{self, Scale};
use crate::diagnostic::{Error, Result};
use crate::table::metrics::Series;
use crate::table::{Cells, Clock, Moment, Name, Parsed, Table};
use crate::trace::{Tally, TraceSpec};
use crate::units::Time;

const TIMES: [&str; 4] = ["timestamp", "time", "datetime", "date"];
/// Each label, and the columns that may hold it.
const LABELS: [(&str, &[&str]); 9] = [
    ("hostname", &["hostname", "host", "node", "instance"]),
    ("uuid", &["uuid", "gpuuuid", "pcibusid", "serial"]),
    ("gpu", &["index", "gpu", "gpuid", "gpuindex"]),
    ("name", &["name", "gpuname", "modelname", "gpumodel"]),
    ("GPU_I_ID", &["gpuiid"]),
    ("GPU_I_PROFILE", &["gpuiprofile"]),
    ("namespace", &["namespace"]),
    ("pod", &["pod"]),
    ("hpc_job", &["hpcjob", "jobid", "job", "workload"]),
];

pub(super) fn knows(name: &Name) -> bool {
    let mut keys = TIMES
        .iter()
        .chain(LABELS.iter().flat_map(|(_, keys)| *keys));
    keys.any(|key| name.is(key)) || measure::named(name).is_some()
}

pub(super) fn read(
    table: &Table,
    spec: &TraceSpec,
    tally: &mut Tally,
    all: &mut Vec<Series>,
) -> Result<()> {
    if table
        .names()
        .any(|name| ["gauge", "counter"].contains(&name))
    {
        let error = Error::new("the file is the DCGM exporter's list of fields, not their values");
        return Err(error
            .at(table.header_place())
            .help("export the values from Prometheus, or save the exporter's /metrics page"));
    }
    let column = |keys: &[&str]| {
        keys.iter()
            .find_map(|key| table.column(key))
            .filter(|cells| measure::named(cells.name()).is_none())
    };
    let clock = column(&TIMES)
        .map(|cells| Clock::new(cells, Some(Time::SECOND)))
        .transpose();
    let clock = clock.map_err(|bad| bad.placed(table.document))?;
    if let Some(clock) = &clock {
        tally.set_clock(clock, table)?;
    }
    let labels: Vec<_> = LABELS
        .iter()
        .filter_map(|(label, keys)| Some((*label, column(keys)?)))
        .collect();
    let measures: Vec<_> = table
        .all_columns()
        .filter_map(|cells| Some((cells, measure::named(cells.name())?.1)))
        .collect();
    let mut points: IndexMap<Vec<&str>, Vec<Vec<_>>> = IndexMap::new();
    tally.each_row(table, spec, None, |row, _| {
        let at = clock
            .as_ref()
            .map_or(Ok(Moment(0)), |clock| clock.required(row))?;
        let values = measures
            .iter()
            .map(|(cells, scale)| value(cells, *scale, row))
            .collect::<Parsed<Vec<_>>>()?;
        let key = labels
            .iter()
            .map(|(_, cells)| cells.value(row).unwrap_or(""))
            .collect();
        let columns = points
            .entry(key)
            .or_insert_with(|| vec![Vec::new(); measures.len()]);
        for (points, value) in columns.iter_mut().zip(values) {
            points.extend(value.map(|value| (at, value)));
        }
        Ok(())
    })?;
    for (key, columns) in points {
        let mut own: std::collections::BTreeMap<_, _> = labels
            .iter()
            .zip(key)
            .map(|((label, _), text)| ((*label).to_owned(), text.to_owned()))
            .collect();
        if !own.contains_key("uuid") {
            own.entry("hostname".to_owned())
                .or_insert_with(|| host_in(&table.document.path));
        }
        let series = |((cells, _), points): (&(Cells, Scale), _)| Series {
            name: cells.name().text().to_owned(),
            labels: own.clone(),
            points,
            is_timed: clock.is_some(),
        };
        all.extend(measures.iter().zip(columns).map(series));
    }
    Ok(())
}

/// In the unit that the column's name implies. nvidia-smi puts its excuses in brackets.
fn value(cells: &Cells, scale: Scale, row: usize) -> Parsed<Option<f64>> {
    let quantity = if cells.starts_with(row, '[') {
        None
    } else {
        cells.quantity(row)?
    };
    match (quantity, scale) {
        (Some((_, unit)), Scale::Size) if !unit.is_empty() => Ok(cells
            .size(row)?
            .map(|size| size.0 as f64 / measure::size_unit(cells.name()))),
        (Some((number, "%")), Scale::Ratio) => Ok(Some(number / 100.0)),
        _ => Ok(quantity.map(|(number, _)| number)),
    }
}

/// Stands in for the host where only the file tells one machine's GPUs from another's: its name,
/// less any date.
pub(super) fn host_in(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.split('.').next().unwrap_or("");
    let is_date = |at: &usize| {
        name[*at..]
            .bytes()
            .take(10)
            .filter(u8::is_ascii_digit)
            .count()
            >= 8
    };
    let end = name
        .match_indices("20")
        .map(|(at, _)| at)
        .find(is_date)
        .unwrap_or(name.len());
    name[..end].trim_end_matches(['-', '_']).to_owned()
}
