//! Replies of `aws cloudwatch get-metric-statistics` and `get-metric-data`.

use serde::Deserialize;

use super::{Series, Stamp, usual_step};
use crate::diagnostic::Result;
use crate::trace::document::Document;
use crate::trace::table::Moment;
use crate::trace::table::json::{self, Lines};

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Reply {
    label: String,
    datapoints: Vec<Datapoint>,
    timestamps: Vec<Stamp>,
    values: Vec<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Datapoint {
    timestamp: Stamp,
    average: Option<f64>,
    maximum: Option<f64>,
    sum: Option<f64>,
}

pub(super) fn read(document: &Document) -> Result<Vec<Series>> {
    let (mut found, mut lines) = (Vec::new(), Lines::of(document));
    for text in json::members(document, "MetricDataResults")? {
        let reply: Reply = lines.parse(text.get())?;
        // A label names the metric last, after any dimensions.
        let (dimensions, name) = reply.label.rsplit_once(' ').unwrap_or(("", &reply.label));
        let words = || dimensions.split_whitespace();
        let instance = words().find(|word| word.starts_with("i-")).unwrap_or("");
        let index = words().find(|word| word.parse::<u8>().is_ok()).unwrap_or("");
        let mut add = |statistic: &str, mut points: Vec<(Moment, f64)>| {
            points.sort_by_key(|point| point.0);
            if let Some(step) = usual_step(points.iter().map(|point| point.0)).filter(|_| name.starts_with("Network")) {
                points.iter_mut().for_each(|point| point.1 /= step.secs());
            }
            let labels = [("instance", instance), ("gpu", index), ("statistic", statistic)];
            let labels = labels.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
            found.push(Series { name: name.to_owned(), labels, points, is_timed: true });
        };
        let of = |value: fn(&Datapoint) -> Option<f64>| -> Vec<_> {
            reply.datapoints.iter().filter_map(|point| Some((point.timestamp.0, value(point)?))).collect()
        };
        let mut statistics = [
            ("Average", of(|point| point.average)),
            ("Maximum", of(|point| point.maximum)),
            ("Sum", of(|point| point.sum)),
        ];
        if name.starts_with("Network") {
            statistics.rotate_right(1);
        }
        match statistics.into_iter().find(|(_, points)| !points.is_empty()) {
            Some((statistic, points)) => add(statistic, points),
            None => add("", reply.timestamps.iter().map(|stamp| stamp.0).zip(reply.values.iter().copied()).collect()),
        }
    }
    Ok(found)
}
