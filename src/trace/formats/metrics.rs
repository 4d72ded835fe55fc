//! Exports of a monitoring system. The names of their series say what they hold.

use super::counters::{self, MODEL_LABELS, nameless_series};
use super::kube_state;
use crate::diagnostic::{Error, Place, Result};
use crate::table::Document;
use crate::table::metrics::{self, Series};
use crate::trace::format::{Format, Holds, Input, JobRows, Readings};
use crate::trace::kind::Kind;
use crate::trace::spec::TraceSpec;
use crate::trace::tally::Tally;

pub(super) const FORMAT: Format = Format {
    recognises_json: metrics::recognises_json,
    recognises: |document, _| metrics::recognises_text(document),
    keys: &["where", "metric", "nodes"],
    is_empty,
    requests: Some(|input, spec, rows, tally| {
        read_series(&input.document, spec, &mut rows.series, tally)
    }),
    jobs: Some(read_jobs),
    readings: Some(Readings::Series),
    // One export may hold several kinds.
    ..Format::new(
        "metrics",
        Holds::ByContent {
            evident: |_, _, _| Ok(None),
            likeliest: likeliest_kind,
        },
    )
};

fn is_empty(document: &Document) -> bool {
    /// Spares reading a full export twice.
    const MOST_BYTES: usize = 4096;
    document.text.len() <= MOST_BYTES
        && metrics::read(document, &mut |bad| Err(bad.error))
            .is_ok_and(|all| all.iter().all(|series| series.points.is_empty()))
}

fn read_jobs(input: Input, spec: &TraceSpec, rows: &mut JobRows, tally: &mut Tally) -> Result<()> {
    rows.series_file = Some((input.document.emptied(), input.conventions));
    read_series(
        &input.document,
        &spec.without_filter(),
        &mut rows.series,
        tally,
    )
}

fn likeliest_kind(input: &Input, spec: &TraceSpec) -> Result<Kind> {
    let mut all = Vec::new();
    read_series(&input.document, spec, &mut all, &mut Tally::default())?;
    let any = |knows: fn(&str) -> bool| all.iter().any(|series| knows(&series.name));
    if any(kube_state::knows) {
        Ok(Kind::Jobs)
    } else if any(counters::knows) || spec.per.is_some() {
        Ok(Kind::Requests)
    } else if any(|name| !name.is_empty()) {
        Ok(Kind::Telemetry)
    } else {
        Err(nameless_series().at(Place::file(&input.document.path)))
    }
}

/// Adds the document's series that `where` keeps.
pub(crate) fn read_series(
    document: &Document,
    spec: &TraceSpec,
    all: &mut Vec<Series>,
    tally: &mut Tally,
) -> Result<()> {
    let mut found = metrics::read(document, &mut |bad| tally.bad_row(bad, document, spec))?;
    if found.iter().all(|series| series.points.is_empty()) {
        let help = "check the query's metric names and its time range";
        return Err(Error::new("the export holds no values")
            .at(Place::file(&document.path))
            .help(help));
    }
    for series in &mut found {
        let points = series.points.len();
        series.points.retain(|(_, value)| value.is_finite());
        tally.skip_many("not a number", points - series.points.len());
        if !is_kept(series, spec) {
            tally.skip_many("not matched by `where`", series.points.len());
            for (moment, _) in series.points.drain(..) {
                tally.note_other_row(moment);
            }
        }
        if let Some(name) = spec.metric.as_ref().filter(|_| series.name.is_empty()) {
            series.name.clone_from(name);
        }
    }
    found.retain(|series| !series.points.is_empty());
    if found.is_empty() {
        let cause = format!(
            "no value in the export can be used ({})",
            tally.listed_skips()
        );
        return Err(Error::new(cause)
            .at(Place::file(&document.path))
            .help("check the query, and any `where`"));
    }
    all.extend(found);
    Ok(())
}

fn is_kept(series: &Series, spec: &TraceSpec) -> bool {
    spec.filter.iter().all(|(key, wanted)| {
        let value = if key == "model" {
            series.label(&MODEL_LABELS)
        } else {
            series.label(&[key])
        };
        value.is_some_and(|value| wanted.accepts(value))
    })
}
