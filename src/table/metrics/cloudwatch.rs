//! Replies of `aws cloudwatch get-metric-statistics` and `get-metric-data`.

use serde::Deserialize;

use super::Format;
use super::series::{Series, usual_step};
use crate::diagnostic::Result;
use crate::table::document::Document;
use crate::table::json::{self, Lines, Timestamp};
use crate::table::moment::Moment;

pub(super) const FORMAT: Format = Format::Json {
    recognises: |object| object.has("Datapoints") || object.has("MetricDataResults"),
    read,
};

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Reply {
    label: String,
    datapoints: Vec<Datapoint>,
    timestamps: Vec<Timestamp>,
    values: Vec<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Datapoint {
    timestamp: Timestamp,
    average: Option<f64>,
    maximum: Option<f64>,
    sum: Option<f64>,
}

fn read(document: &Document) -> Result<Vec<Series>> {
    let mut lines = Lines::new(document);
    let replies = json::members(document, "MetricDataResults")?;
    replies
        .into_iter()
        .map(|text| Ok(lines.parse::<Reply>(text.get())?.series()))
        .collect()
}

impl Reply {
    fn series(&self) -> Series {
        // A label names the metric last, after any dimensions.
        let (dimensions, name) = self.label.rsplit_once(' ').unwrap_or(("", &self.label));
        let words = || dimensions.split_whitespace();
        let instance = words().find(|word| word.starts_with("i-")).unwrap_or("");
        let index = words()
            .find(|word| word.parse::<u8>().is_ok())
            .unwrap_or("");
        // Traffic is counted in bytes for each period.
        let is_traffic = name.starts_with("Network");
        let (statistic, mut points) = self.best_statistic(is_traffic);
        points.sort_by_key(|(at, _)| *at);
        if is_traffic && let Some(step) = usual_step(points.iter().map(|(at, _)| *at)) {
            for (_, bytes) in &mut points {
                *bytes /= step.secs();
            }
        }
        let labels = [
            ("instance", instance),
            ("gpu", index),
            ("statistic", statistic),
        ];
        let labels = labels
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .into();
        Series {
            name: name.to_owned(),
            labels,
            points,
            is_timed: true,
        }
    }

    /// Its name and its points. `get-metric-data` gives one, and does not name it.
    fn best_statistic(&self, prefers_sum: bool) -> (&'static str, Vec<(Moment, f64)>) {
        let points = |value: fn(&Datapoint) -> Option<f64>| -> Vec<_> {
            self.datapoints
                .iter()
                .filter_map(|point| Some((point.timestamp.0, value(point)?)))
                .collect()
        };
        let average = ("Average", points(|point| point.average));
        let maximum = ("Maximum", points(|point| point.maximum));
        let sum = ("Sum", points(|point| point.sum));
        let statistics = if prefers_sum {
            [sum, average, maximum]
        } else {
            [average, maximum, sum]
        };
        statistics
            .into_iter()
            .find(|(_, points)| !points.is_empty())
            .unwrap_or_else(|| {
                let moments = self.timestamps.iter().map(|stamp| stamp.0);
                ("", moments.zip(self.values.iter().copied()).collect())
            })
    }
}
