//! A long time, as quotes give it.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};

use super::Time;
use crate::diagnostic::Error;

/// Typed as a number of years, or as a time such as "3y".
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Years(f64);

impl Years {
    pub fn get(self) -> f64 {
        self.0
    }
}

impl<'de> Deserialize<'de> for Years {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let years = match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => text
                .parse()
                .map(|time: Time| time.secs() / Time::YEAR.secs()),
            toml::Value::Integer(years @ 0..) => Ok(years as f64),
            toml::Value::Float(years @ 0.0..1e6) => Ok(years),
            other => Err(Error::new(format!("`{other}` is not a length of time"))
                .help("give years, as in 3 or \"3y\"")),
        };
        years
            .map(Self)
            .map_err(|error| serde::de::Error::custom(error.to_line()))
    }
}

impl JsonSchema for Years {
    fn schema_name() -> Cow<'static, str> {
        "Years".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "anyOf": [{ "type": "number", "minimum": 0 }, generator.subschema_for::<Time>()]
        })
    }
}
