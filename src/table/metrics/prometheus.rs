//! Replies of Prometheus's query API.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Format;
use super::series::Series;
use crate::diagnostic::{Error, Result};
use crate::table::document::Document;
use crate::table::json::{self, FirstObject, Lines};
use crate::table::moment::Moment;
use crate::table::text::shortened;

pub(super) const FORMAT: Format = Format::Json { recognises, read };

fn recognises(object: &FirstObject) -> bool {
    let is_error =
        object.has("errorType") && object.mentions("status", "error") && object.key_count() < 5;
    is_error || object.mentions("data", "\"resultType\"")
}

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
        number
            .map(Self)
            .ok_or_else(|| format!("{} is not a number", shortened(&value.to_string())))
    }
}

fn read(document: &Document) -> Result<Vec<Series>> {
    let mut found = Vec::new();
    let mut lines = Lines::new(document);
    for text in json::members(document, "")? {
        let reply: Reply = lines.parse(text.get())?;
        if let Some(error) = reply.error {
            let help = "mend the query and export again; a range of over 11,000 steps must be fetched in \
                 pieces";
            let place = document.place(lines.at(text.get()), "");
            return Err(
                Error::new(format!("Prometheus answered with an error: {error}"))
                    .at(place)
                    .help(help),
            );
        }
        for Member {
            metric: mut labels,
            values,
            value,
        } in reply.data.result
        {
            let points = values
                .into_iter()
                .chain(value)
                .map(|(time, value)| (Moment::from_unix_seconds(time), value.0));
            let name = labels.remove("__name__").unwrap_or_default();
            found.push(Series {
                name,
                labels,
                points: points.collect(),
                is_timed: true,
            });
        }
    }
    Ok(found)
}
