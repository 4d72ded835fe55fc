//! A date in a study or a catalog.

use jiff::civil::Date;
use serde::{Deserialize, Deserializer};

use crate::diagnostic::Error;

/// Takes a TOML date with or without quotes.
pub(crate) fn date<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Date>, D::Error> {
    let text = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    };
    text.parse().map(Some).map_err(|_| {
        serde::de::Error::custom(
            Error::new(format!("`{text}` is not a date"))
                .help("write it as 2026-07-20")
                .to_line(),
        )
    })
}
