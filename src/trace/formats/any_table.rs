//! A table of no particular tool's. Its columns' names say what it holds.

use super::{capacity, jobs, nodes, outcomes, rates, requests};
use crate::diagnostic::{Error, Result};
use crate::table::{Conventions, Document, Name, Table, json};
use crate::trace::fields::Field;
use crate::trace::format::{Format, Holds, Input, JobRows, Readings, RequestRows, TABLE_KEYS};
use crate::trace::kind::Kind;
use crate::trace::site::Site;
use crate::trace::spec::TraceSpec;
use crate::trace::tally::Tally;

pub(in crate::trace) const FORMAT: Format = Format {
    keys: TABLE_KEYS,
    is_read_in_parts: true,
    requests: Some(read_requests),
    jobs: Some(read_jobs),
    nodes: Some(read_nodes),
    readings: Some(Readings::Table),
    ..Format::new(
        "table",
        Holds::ByContent {
            evident: evident_kind,
            likeliest: likeliest_kind,
        },
    )
};

fn read_requests(
    input: Input,
    spec: &TraceSpec,
    rows: &mut RequestRows,
    tally: &mut Tally,
) -> Result<()> {
    let wanted = |name: &Name| Field::knows(name) || name.is(outcomes::CACHE_HIT);
    input.each_table(spec, &wanted, tally, |table, tally| {
        if rates::is_table_of_rates(table, spec) {
            rates::read(table, spec, &mut rows.buckets, tally)
        } else {
            requests::read(table, spec, &mut rows.log, tally)
        }
    })
}

fn read_jobs(input: Input, spec: &TraceSpec, rows: &mut JobRows, tally: &mut Tally) -> Result<()> {
    input.each_table(spec, &Field::knows, tally, |table, tally| {
        jobs::read(table, spec, &mut rows.log, tally)
    })
}

fn read_nodes(input: Input, spec: &TraceSpec, rows: &mut Site, tally: &mut Tally) -> Result<()> {
    if capacity::recognises(&input) {
        return capacity::read(&input, spec, rows, tally);
    }
    input.each_table(spec, &nodes::knows, tally, |table, tally| {
        nodes::read(table, spec, rows, tally)
    })
}

fn evident_kind(
    document: &Document,
    conventions: &Conventions,
    spec: &TraceSpec,
) -> Result<Option<Kind>> {
    let maps = |fields: &[Field]| fields.iter().any(|field| spec.columns.contains_key(field));
    if maps(&[Field::Submit, Field::Gpus, Field::Duration]) {
        Ok(Some(Kind::Jobs))
    } else if maps(&[Field::Time, Field::InputTokens]) {
        Ok(Some(Kind::Requests))
    } else {
        with_first_rows(document, conventions, kind_by_names)
    }
}

fn kind_by_names(table: &Table) -> Option<Kind> {
    let has = |field: Field| field.find(table).is_some();
    let has_length = has(Field::Duration) || has(Field::End);
    let has_size = has(Field::Gpus) || has(Field::Nodes) || has(Field::Cpus);
    let has_readings = has(Field::GpuUtil)
        || table
            .all_columns()
            .any(|cells| is_gpu_reading(cells.name()));
    let is_timed = has(Field::Time) || has(Field::Submit);
    let is_sinfo = table.has(&["nodelist"]) || table.has(&["gres"]);
    if has(Field::InputTokens) || has(Field::OutputTokens) {
        Some(Kind::Requests)
    } else if has_readings && !has_length {
        Some(Kind::Telemetry)
    } else if has_length && has_size || table.has(&["submit"]) {
        Some(Kind::Jobs)
    } else if is_sinfo || !is_timed && has(Field::Gpus) && nodes::names_nodes(table) {
        Some(Kind::Nodes)
    } else if table.has(&["time", "nodes"]) {
        Some(Kind::Availability)
    } else {
        // Days and counts alone may be a history of partitions, of which one is called `gpu`.
        let may_be_history = table.has(&["date", "gpu"]) && !has_length;
        (has(Field::Gpus) && !may_be_history).then_some(Kind::Jobs)
    }
}

fn likeliest_kind(input: &Input, _: &TraceSpec) -> Result<Kind> {
    if !json::is_json(&input.document.text) && capacity::recognises(input) {
        return Ok(Kind::Nodes);
    }
    if let Some((line, _)) = input.document.lines().next().filter(|(_, text)| {
        text.split(',')
            .any(|cell| cell.ends_with(" %") || cell.ends_with(" MiB"))
    }) {
        let help = "export it without `noheader`, or name the columns of your query with \
            header = \"timestamp,utilization.gpu,memory.used,...\"";
        let error = Error::new("the file looks like the output of nvidia-smi without its header");
        return Err(error.at(input.document.place(line, "")).help(help));
    }
    with_first_rows(&input.document, &input.conventions, |table| {
        if Field::Time.find(table).is_some() {
            return Ok(Kind::Requests);
        }
        if let Some((line, cause)) = table.broken.first().filter(|_| table.rows() == 0) {
            return Err(Error::new(cause)
                .at(table.document.place(*line, ""))
                .help("export it again"));
        }
        let help = format!(
            "requests need a column `time`, and jobs need `submit`, `duration` and `gpus`; name yours with \
             columns = {{ time = \"...\" }}, or give a file without a header one with header = \"...\"; found {}",
            table.listed_names()
        );
        Err(Error::new("the file is not a log that gpuplan knows")
            .at(table.header_place())
            .help(help))
    })?
}

fn with_first_rows<T>(
    document: &Document,
    conventions: &Conventions,
    look: impl Fn(&Table) -> T,
) -> Result<T> {
    let is_whole_json = json::is_json(&document.text) && !json::is_lines(&document.text);
    let head = (!is_whole_json).then(|| document.head(100));
    let wanted = |name: &Name| Field::knows(name) || nodes::knows(name) || is_gpu_reading(name);
    let table = Table::read(head.as_ref().unwrap_or(document), conventions, &wanted)?;
    Ok(look(&table))
}

fn is_gpu_reading(name: &Name) -> bool {
    ["utilizationgpu", "memoryused", "powerdraw"]
        .iter()
        .any(|key| name.is(key))
        || name.key().starts_with("dcgmfi")
}
