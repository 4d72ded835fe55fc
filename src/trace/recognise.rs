//! Tells a file's format, and what it holds, from its content.

use super::availability::bamboo_event;
use super::document::{Document, Source};
use super::fields::Field;
use super::formats::{alibaba, counters, kube_state, nodes, sacct, swf};
use super::metrics;
use super::read::Input;
use super::spec::TraceSpec;
use super::table::{Conventions, Name, Table, json};
use super::tally::Tally;
use crate::diagnostic::{Error, Place, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Requests,
    Jobs,
    Telemetry,
    Nodes,
    Availability,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Requests => "requests",
            Self::Jobs => "jobs",
            Self::Telemetry => "telemetry",
            Self::Nodes => "a list of nodes",
            Self::Availability => "a history of spot availability",
        }
    }

    /// Where such a file belongs.
    pub fn place(self) -> &'static str {
        match self {
            Self::Requests => "name it as the `trace` of a [services.NAME] table",
            Self::Jobs => "name it as the `trace` of a [jobs.NAME] table",
            Self::Telemetry => "`gpuplan profile` describes it, and a job trace can name it as its `telemetry`",
            Self::Nodes => "give it to `gpuplan init` with your logs, and it becomes today's cluster",
            Self::Availability => "name it as the `availability` of a spot pool",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Table,
    Sacct,
    SacctJson,
    Swf,
    Philly,
    Pai,
    Pods,
    KubernetesNodes,
    Metrics,
    Dmon,
    SpotHistory,
}

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Sacct | Self::SacctJson => "Slurm sacct",
            Self::Swf => "SWF",
            Self::Philly => "Philly",
            Self::Pai => "Alibaba PAI",
            Self::Pods => "Kubernetes pods",
            Self::KubernetesNodes => "Kubernetes nodes",
            Self::Metrics => "metrics",
            Self::Dmon => "dmon",
            Self::SpotHistory => "spot history",
        }
    }

    fn kind(self) -> Option<Kind> {
        match self {
            Self::Table | Self::Metrics => None,
            Self::Sacct | Self::SacctJson | Self::Swf | Self::Philly | Self::Pai | Self::Pods => Some(Kind::Jobs),
            Self::KubernetesNodes => Some(Kind::Nodes),
            Self::Dmon => Some(Kind::Telemetry),
            Self::SpotHistory => Some(Kind::Availability),
        }
    }
}

/// Reads the rest of the file into `document`, unless it is a table that can be read in parts.
pub(super) fn recognise(
    source: &mut Source,
    document: &mut Document,
    conventions: &Conventions,
    spec: &TraceSpec,
) -> Result<(Format, Option<Kind>)> {
    let is_json = json::is_json(&document.text);
    if is_json && !json::is_lines(&document.text) {
        source.complete(document)?;
    }
    let format = match spec.columns.is_empty() {
        false => Format::Table,
        true if is_json => json_format(&document.text),
        true => text_format(document, conventions),
    };
    if format != Format::Table {
        source.complete(document)?;
        return Ok((format, format.kind()));
    }
    let mapped = |fields: &[Field]| fields.iter().any(|field| spec.columns.contains_key(field));
    let kind = match () {
        () if mapped(&[Field::Submit, Field::Gpus, Field::Duration]) => Some(Kind::Jobs),
        () if mapped(&[Field::Time, Field::InputTokens]) => Some(Kind::Requests),
        () => with_first_rows(document, conventions, table_kind)?,
    };
    Ok((format, kind))
}

fn json_format(text: &str) -> Format {
    let Some(object) = json::first_object(text) else { return Format::Table };
    let has = |key: &str| object.contains_key(key);
    let mentions = |key: &str, word: &str| object.get(key).is_some_and(|value| value.get().contains(word));
    match () {
        () if mentions("jobs", "\"tres\"") || has("jobs") && has("meta") => Format::SacctJson,
        () if has("attempts") && has("submitted_time") => Format::Philly,
        () if mentions("items", "\"allocatable\"") || mentions("status", "\"allocatable\"") => Format::KubernetesNodes,
        () if mentions("items", "\"containers\"") || mentions("spec", "\"containers\"") => Format::Pods,
        () if has("items") && has("apiVersion") => Format::Pods,
        () if mentions("data", "\"resultType\"")
            || has("errorType") && mentions("status", "error") && object.len() < 5 =>
        {
            Format::Metrics
        }
        () if has("Datapoints") || has("MetricDataResults") => Format::Metrics,
        () if mentions("metadata", "gap_seconds") => Format::SpotHistory,
        () => Format::Table,
    }
}

fn text_format(document: &Document, conventions: &Conventions) -> Format {
    let lines = || document.lines().map(|(_, line)| line.trim());
    let first = lines().find(|line| !line.starts_with('#')).unwrap_or("");
    let is_dmon_header = |line: &str| {
        let mut words = line.trim_start_matches('#').split_whitespace();
        let is_smi =
            words.clone().any(|word| word == "gpu") && words.clone().any(|word| matches!(word, "pwr" | "sm" | "fb"));
        line.starts_with('#') && (is_smi || words.next() == Some("Entity"))
    };
    match () {
        () if lines().take(3).any(is_dmon_header) => Format::Dmon,
        () if metrics::is_exposition(document) => Format::Metrics,
        () if bamboo_event(first).is_some() => Format::SpotHistory,
        () if conventions.header.is_none() && swf::recognises(document) => Format::Swf,
        () if sacct::recognises(document, conventions) => Format::Sacct,
        () if alibaba::recognises(first) => Format::Pai,
        () => Format::Table,
    }
}

fn with_first_rows<T>(document: &Document, conventions: &Conventions, look: impl Fn(&Table) -> T) -> Result<T> {
    let is_whole_json = json::is_json(&document.text) && !json::is_lines(&document.text);
    let head = (!is_whole_json).then(|| document.head(100));
    let wanted = |name: &Name| Field::knows(name) || nodes::knows(name) || is_gpu_reading(name);
    Table::read(head.as_ref().unwrap_or(document), conventions, &wanted).map(|table| look(&table))
}

fn is_gpu_reading(name: &Name) -> bool {
    ["utilizationgpu", "memoryused", "powerdraw"].iter().any(|key| name.is(key)) || name.key().starts_with("dcgmfi")
}

fn table_kind(table: &Table) -> Option<Kind> {
    let has = |field: Field| field.find(table).is_some();
    let lasts = has(Field::Duration) || has(Field::End);
    let is_timed = has(Field::Time) || has(Field::Submit);
    match () {
        () if has(Field::InputTokens) || has(Field::OutputTokens) => Some(Kind::Requests),
        () if !lasts && (has(Field::GpuUtil) || table.all_columns().any(|cells| is_gpu_reading(cells.name()))) => {
            Some(Kind::Telemetry)
        }
        () if lasts && (has(Field::Gpus) || has(Field::Nodes) || has(Field::Cpus)) || table.has(&["submit"]) => {
            Some(Kind::Jobs)
        }
        () if table.has(&["nodelist"])
            || table.has(&["gres"])
            || !is_timed && has(Field::Gpus) && nodes::names_nodes(table) =>
        {
            Some(Kind::Nodes)
        }
        () if table.has(&["time", "nodes"]) => Some(Kind::Availability),
        () if has(Field::Gpus) => Some(Kind::Jobs),
        () => None,
    }
}

/// For a caller that has to choose, where `recognise` left it open.
pub(super) fn kind_of_unclear(input: &Input, spec: &TraceSpec) -> Result<Kind> {
    if input.format == Format::Metrics {
        let mut series = Vec::new();
        metrics::read(&input.document, spec, &mut Tally::default(), &mut series)?;
        let any = |knows: fn(&str) -> bool| series.iter().any(|series| knows(&series.name));
        return match () {
            () if any(kube_state::knows) => Ok(Kind::Jobs),
            () if any(counters::knows) || spec.per.is_some() => Ok(Kind::Requests),
            () if any(|name| !name.is_empty()) => Ok(Kind::Telemetry),
            () => Err(metrics::nameless().at(Place::file(&input.document.path))),
        };
    }
    with_first_rows(&input.document, &input.conventions, |table| {
        if Field::Time.find(table).is_some() {
            return Ok(Kind::Requests);
        }
        let help = format!(
            "requests need a column `time`, and jobs need `submit`, `duration` and `gpus`; name yours with \
             columns = {{ time = \"...\" }}, or give a file without a header one with header = \"...\"; found {}",
            table.listed_names()
        );
        Err(Error::new("the file is not a log that gpuplan knows").at(table.header_place()).help(help))
    })?
}
