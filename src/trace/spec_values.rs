//! Values in a `trace` table that may be written in several ways.

use std::fmt;

use jiff::tz::TimeZone;
use serde::Deserialize;
use serde::de;

use crate::diagnostic::{Error, Result};
use crate::table::{DateReader, Moment, SizeUnit, TimeUnit, WrittenDate};
use crate::units::{Time, written_as};

written_as! {
    Edge => "Moment" { "type": "string", "examples": ["2026-03-02", "2026-03-02 08:00"] }
    OneOf => "Values" { "type": ["string", "number", "boolean", "array"] }
    TimeUnit => "TimeUnit" { "type": "string", "examples": ["ns", "us", "ms", "s", "min", "h", "d", "spreadsheet"] }
    SizeUnit => "SizeUnit" { "type": "string", "examples": ["bytes", "MB", "MiB", "GB", "GiB"] }
}

/// One end of a window.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Edge {
    Date(WrittenDate),
    /// Since the log's first arrival.
    After(Time),
}

impl Edge {
    /// `first` is the log's first moment.
    pub fn moment(self, first: Moment, is_dated: bool, timezone: &TimeZone) -> Result<Moment> {
        match self {
            Self::After(time) => Ok(first.after(time)),
            Self::Date(_) if !is_dated => {
                Err(Error::new("the window has a date, but the log has none")
                    .help("give the time since the first arrival, such as \"2d\""))
            }
            Self::Date(date) => date.nanos(timezone).map(Moment).ok_or_else(|| {
                Error::new(format!("{} is out of range", date.local))
                    .help("give a date from 1700 to 2200")
            }),
        }
    }
}

impl<'de> Deserialize<'de> for Edge {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => text,
            other => other.to_string(),
        };
        let date = DateReader::default().read(&text, None).ok();
        text.parse().ok().map(Self::After).or(date.map(Self::Date)).ok_or_else(|| {
            let help = "write a date such as \"2026-03-02\" or \"2026-03-02 08:00\", or a time such as \"2d\"";
            de::Error::custom(Error::new(format!("`{text}` is neither a date nor a duration")).help(help).to_line())
        })
    }
}

/// The values that `where` accepts in one column.
#[derive(Clone, Debug)]
pub(super) struct OneOf(pub Vec<String>);

impl OneOf {
    /// Case does not matter, nor the `.0` that a spreadsheet puts after a whole number.
    pub fn accepts(&self, cell: &str) -> bool {
        self.0.iter().any(|wanted| {
            wanted.eq_ignore_ascii_case(cell) || cell.strip_suffix(".0") == Some(wanted)
        })
    }
}

impl<'de> Deserialize<'de> for OneOf {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ValueOrList;

        impl<'de> de::Visitor<'de> for ValueOrList {
            type Value = OneOf;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a value to match, or a list of them")
            }

            fn visit_str<E: de::Error>(self, value: &str) -> Result<OneOf, E> {
                Ok(OneOf(vec![value.to_owned()]))
            }

            fn visit_i64<E: de::Error>(self, value: i64) -> Result<OneOf, E> {
                self.visit_str(&value.to_string())
            }

            fn visit_f64<E: de::Error>(self, value: f64) -> Result<OneOf, E> {
                self.visit_str(&value.to_string())
            }

            fn visit_bool<E: de::Error>(self, value: bool) -> Result<OneOf, E> {
                self.visit_str(&value.to_string())
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, mut list: A) -> Result<OneOf, A::Error> {
                let mut values = Vec::new();
                while let Some(OneOf(more)) = list.next_element()? {
                    values.extend(more);
                }
                Ok(OneOf(values))
            }
        }

        deserializer.deserialize_any(ValueOrList)
    }
}
