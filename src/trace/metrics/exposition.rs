//! The text that a Prometheus exporter serves: one scrape, or several end to end.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::Series;
use crate::diagnostic::{Error, Result};
use crate::trace::document::Document;
use crate::trace::spec::TraceSpec;
use crate::trace::table::{BadCell, Moment};
use crate::trace::tally::Tally;

pub(in crate::trace) fn is_exposition(document: &Document) -> bool {
    let mut lines = document.lines().map(|(_, line)| line.trim()).take(100);
    let is_labelled = |line: &str| line.contains("=\"") && sample(line).and_then(|sample| identify(sample.0)).is_some();
    lines.any(|line| line.starts_with("# TYPE ") || line.starts_with("# HELP ") || is_labelled(line))
}

pub(super) fn read(document: &Document, spec: &TraceSpec, tally: &mut Tally) -> Result<Vec<Series>> {
    document.check_line_lengths()?;
    let (mut found, mut scraped_at) = (IndexMap::<(&str, bool), Series>::new(), None);
    for (line, text) in document.lines() {
        // A scrape has no time of its own, but a loop may print the date above each.
        if let Ok(date) = text.trim_matches(['#', ' ']).parse() {
            scraped_at = Some(Moment::of(date));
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
                found.insert(key, Series { name: name.to_owned(), labels, points: Vec::new(), is_timed: key.1 });
            }
            found[&key].points.push((time.unwrap_or_default(), value));
            Some(())
        });
        if added.is_none() {
            let error = Error::new("the line is not a metric's sample").help("write name{label=\"value\"} number");
            tally.bad_row(BadCell { error, line, value: String::new(), is_ambiguous: false }, document, spec)?;
        }
    }
    Ok(found.into_values().collect())
}

/// The text that names the series, the value, and the time if there is one.
fn sample(line: &str) -> Option<(&str, f64, Option<Moment>)> {
    let line = line.split_once(" # {").map_or(line, |(sample, _exemplar)| sample);
    let (series, rest) = line.split_at(line.rfind('}').map(|at| at + 1).or_else(|| line.find(char::is_whitespace))?);
    let mut numbers = rest.split_whitespace().map(|word| word.parse::<f64>().ok());
    let (value, time) = (numbers.next()??, numbers.next().map_or(Some(None), |time| time.map(Some))?);
    // Prometheus counts milliseconds, and OpenMetrics seconds.
    let time = time.map(|time| Moment::from_unix_seconds(if time > 1e11 { time / 1e3 } else { time }));
    numbers.next().is_none().then_some((series, value, time))
}

fn identify(series: &str) -> Option<(&str, BTreeMap<String, String>)> {
    let (name, mut rest) = series.split_once('{').unwrap_or((series, "}"));
    let (name, mut labels) = (name.trim_end(), BTreeMap::new());
    loop {
        rest = rest.trim_start_matches([',', ' ']);
        if rest == "}" {
            let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_:".contains(c));
            return is_name.then_some((name, labels));
        }
        let (key, quoted) = rest.split_once('=')?;
        let mut strings = serde_json::Deserializer::from_str(quoted).into_iter::<String>();
        labels.insert(key.trim().to_owned(), strings.next()?.ok()?);
        rest = &quoted[strings.byte_offset()..];
    }
}
