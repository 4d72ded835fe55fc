//! Time series with names and labels, as monitoring systems export them.

mod cloudwatch;
mod exposition;
mod prometheus;

use std::collections::BTreeMap;

use indexmap::IndexMap;

pub(super) use exposition::is_exposition;

use super::document::Document;
use super::spec::TraceSpec;
use super::table::{Moment, json};
use super::tally::{Tally, same};
use crate::diagnostic::{Error, Place, Result};
use crate::units::Time;

#[derive(Clone, Debug, Default)]
pub(crate) struct Series {
    /// Empty where a query dropped it.
    pub name: String,
    pub labels: BTreeMap<String, String>,
    /// Every value is finite.
    pub points: Vec<(Moment, f64)>,
    /// Without times the points are only in order.
    pub is_timed: bool,
}

impl Series {
    /// The first of these labels that has a value.
    pub fn label(&self, names: &[&str]) -> Option<&str> {
        let value =
            |name: &&str| self.labels.iter().find(|(key, value)| key.eq_ignore_ascii_case(name) && !value.is_empty());
        names.iter().find_map(value).map(|(_, value)| value.as_str())
    }

    /// A counter's growth from each point to the next. One that falls was restarted, and counts from zero.
    pub fn increases(&self) -> impl Iterator<Item = (Moment, Time, f64)> {
        self.points.windows(2).map(|pair| {
            let ((from, before), (to, after)) = (pair[0], pair[1]);
            (from, to.since(from), if after >= before { after - before } else { after }.max(0.0))
        })
    }
}

/// A date in JSON, with its zone.
#[derive(Clone, Copy, serde::Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Stamp(pub Moment);

impl TryFrom<String> for Stamp {
    type Error = jiff::Error;

    fn try_from(text: String) -> Result<Self, jiff::Error> {
        text.parse().map(Moment::of).map(Self)
    }
}

/// The median time between rising moments.
pub(crate) fn usual_step(moments: impl Iterator<Item = Moment> + Clone) -> Option<Time> {
    let gaps = moments.clone().zip(moments.skip(1)).map(|(before, after)| after.since(before));
    let mut gaps: Vec<Time> = gaps.filter(|gap| *gap > Time::ZERO).collect();
    let middle = gaps.len().checked_sub(1)? / 2;
    Some(*gaps.select_nth_unstable(middle).1)
}

/// Adds the document's series that `where` keeps.
pub(crate) fn read(document: &Document, spec: &TraceSpec, tally: &mut Tally, all: &mut Vec<Series>) -> Result<()> {
    let mut found = match json::first_object(&document.text) {
        Some(object) if object.contains_key("status") || object.contains_key("data") => prometheus::read(document),
        Some(_) => cloudwatch::read(document),
        None => exposition::read(document, spec, tally),
    }?;
    if found.iter().all(|series| series.points.is_empty()) {
        let help = "check the query's metric names and its time range";
        return Err(Error::new("the export holds no values").at(Place::file(&document.path)).help(help));
    }
    let matches = |series: &Series| {
        let value = |key: &str| if key == "model" { series.label(&MODEL_LABELS) } else { series.label(&[key]) };
        spec.filter
            .iter()
            .all(|(key, wanted)| value(key).is_some_and(|value| wanted.0.iter().any(|one| same(one, value))))
    };
    for series in &mut found {
        let points = series.points.len();
        series.points.retain(|point| point.1.is_finite());
        tally.skip_many("not a number", points - series.points.len());
        if !matches(series) {
            tally.skip_many("not matched by `where`", std::mem::take(&mut series.points).len());
        }
        if let Some(name) = spec.metric.as_ref().filter(|_| series.name.is_empty()) {
            series.name.clone_from(name);
        }
    }
    found.retain(|series| !series.points.is_empty());
    if found.is_empty() {
        let cause = format!("no value in the export can be used ({})", tally.listed_skips());
        return Err(Error::new(cause).at(Place::file(&document.path)).help("check the query, and any `where`"));
    }
    all.extend(found);
    Ok(())
}

pub(super) const MODEL_LABELS: [&str; 2] = ["model_name", "model"];

/// Puts the pieces of each series together, in order of time and with one point at each.
pub(crate) fn joined(pieces: Vec<Series>) -> Vec<Series> {
    let mut whole: IndexMap<_, Vec<(Moment, f64)>> = IndexMap::new();
    for Series { name, labels, points, is_timed } in pieces {
        whole.entry((name, labels, is_timed)).or_default().extend(points);
    }
    let tidy = |((name, labels, is_timed), mut points): (_, Vec<(Moment, f64)>)| {
        if is_timed {
            points.sort_by_key(|point| point.0);
            points.dedup_by_key(|point| point.0);
        }
        Series { name, labels, points, is_timed }
    };
    whole.into_iter().map(tidy).collect()
}

pub(crate) fn nameless() -> Error {
    Error::new("the series have no metric name, as sum() and rate() drop it")
        .help("export the bare metric, or set metric = \"NAME\"; for the rate() of a request counter set per = \"1s\"")
}
