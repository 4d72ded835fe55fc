//! Replies of Prometheus's query API.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Series;
use crate::diagnostic::{Error, Result};
use crate::trace::document::Document;
use crate::trace::table::json::{self, Lines};
use crate::trace::table::{Moment, shortened};

#[derive(Deserialize)]
struct Reply {
    error: Option<String>,
    #[serde(default)]
    data: Data,
}

#[derive(Default, Deserialize)]
struct Data {
    result: Vec<Member>,
}

#[derive(Deserialize)]
struct Member {
    metric: BTreeMap<String, String>,
    #[serde(default)]
    values: Vec<(f64, Value)>,
    value: Option<(f64, Value)>,
}

/// Prometheus quotes its numbers, so that they can be `NaN`.
#[derive(Deserialize)]
#[serde(try_from = "serde_json::Value")]
struct Value(f64);

impl TryFrom<serde_json::Value> for Value {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
        number.map(Self).ok_or_else(|| format!("{} is not a number", shortened(&value.to_string())))
    }
}

pub(super) fn read(document: &Document) -> Result<Vec<Series>> {
    let (mut found, mut lines) = (Vec::new(), Lines::of(document));
    for text in json::members(document, "")? {
        let reply: Reply = lines.parse(text.get())?;
        if let Some(error) = reply.error {
            let help = "mend the query and export again; a range of over 11,000 steps must be fetched in pieces";
            let place = document.place(lines.at(text.get()), "");
            return Err(Error::new(format!("Prometheus answered with an error: {error}")).at(place).help(help));
        }
        for Member { metric: mut labels, values, value } in reply.data.result {
            let points =
                values.into_iter().chain(value).map(|(time, value)| (Moment::from_unix_seconds(time), value.0));
            let name = labels.remove("__name__").unwrap_or_default();
            found.push(Series { name, labels, points: points.collect(), is_timed: true });
        }
    }
    Ok(found)
}
