//! The text that a Prometheus exporter serves: one scrape, or several end to end.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::series::Series;
use super::{Format, OnBadLine};
use crate::diagnostic::{Error, Result};
use crate::table::cells::BadCell;
use crate::table::document::Document;
use crate::table::moment::Moment;

pub(super) const FORMAT: Format = Format::Text { recognises, read };

fn recognises(document: &Document) -> bool {
    let mut lines = document.lines().map(|(_, line)| line.trim()).take(100);
    let is_labelled = |line: &str| {
        line.contains("=\"") && sample(line).and_then(|sample| identify(sample.0)).is_some()
    };
    lines
        .any(|line| line.starts_with("# TYPE ") || line.starts_with("# HELP ") || is_labelled(line))
}

fn read(document: &Document, on_bad_line: OnBadLine) -> Result<Vec<Series>> {
    document.check_line_lengths()?;
    let mut found = IndexMap::<(&str, bool), Series>::new();
    let mut scraped_at = None;
    for (line, text) in document.lines() {
        // A scrape has no time of its own, but a loop may print the date above each.
        if let Ok(date) = text.trim_matches(['#', ' ']).parse() {
            scraped_at = Some(Moment::from_timestamp(date));
            continue;
        }
        if text.trim_start().starts_with('#') {
            continue;
        }
        let added = sample(text.trim()).and_then(|(series, value, time)| {
            let time = time.or(scraped_at);
            let key = (series, time.is_some());
            if !found.contains_key(&key) {
                let (name, labels) = identify(series)?;
                found.insert(
                    key,
                    Series {
                        name: name.to_owned(),
                        labels,
                        points: Vec::new(),
                        is_timed: time.is_some(),
                    },
                );
            }
            found[&key].points.push((time.unwrap_or_default(), value));
            Some(())
        });
        if added.is_none() {
            let error = Error::new("the line is not a metric's sample")
                .help("write name{label=\"value\"} number");
            on_bad_line(BadCell::in_line(line, error))?;
        }
    }
    Ok(found.into_values().collect())
}

/// The text that names the series, the value, and the time if there is one.
fn sample(line: &str) -> Option<(&str, f64, Option<Moment>)> {
    let line = line
        .split_once(" # {")
        .map_or(line, |(sample, _exemplar)| sample);
    let name_end = line
        .rfind('}')
        .map(|at| at + 1)
        .or_else(|| line.find(char::is_whitespace))?;
    let (series, rest) = line.split_at(name_end);
    let mut numbers = rest.split_whitespace().map(str::parse::<f64>);
    let value = numbers.next()?.ok()?;
    let time = numbers.next().transpose().ok()?;
    // Prometheus counts milliseconds, and OpenMetrics seconds.
    let time =
        time.map(|time| Moment::from_unix_seconds(if time > 1e11 { time / 1e3 } else { time }));
    numbers.next().is_none().then_some((series, value, time))
}

fn identify(series: &str) -> Option<(&str, BTreeMap<String, String>)> {
    let (name, mut rest) = series.split_once('{').unwrap_or((series, "}"));
    let name = name.trim_end();
    let mut labels = BTreeMap::new();
    loop {
        rest = rest.trim_start_matches([',', ' ']);
        if rest == "}" {
            let is_name = !name.is_empty()
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "_:".contains(c));
            return is_name.then_some((name, labels));
        }
        let (key, quoted) = rest.split_once('=')?;
        let mut strings = serde_json::Deserializer::from_str(quoted).into_iter::<String>();
        labels.insert(key.trim().to_owned(), strings.next()?.ok()?);
        rest = &quoted[strings.byte_offset()..];
    }
}
