//! The `trace` key of a study: a path, or a table that also says how to read the file.

use std::fmt;

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::{self, value::MapAccessDeserializer};

use super::fields::Field;
use super::table::{Conventions, DateOrder, DecimalMark, SizeUnit, TimeUnit};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub(crate) struct TraceSpec {
    /// As typed. It may be a glob.
    pub path: String,
    #[serde(default)]
    pub(super) columns: IndexMap<Field, String>,
    #[serde(default, rename = "where")]
    pub(super) filter: IndexMap<String, OneOf>,
    pub(super) time_unit: Option<TimeUnit>,
    pub(super) duration_unit: Option<TimeUnit>,
    pub(super) memory_unit: Option<SizeUnit>,
    pub(super) date_order: Option<DateOrder>,
    pub(super) decimal: Option<DecimalMark>,
    #[serde(default)]
    pub(super) skip_bad_rows: bool,
}

impl TraceSpec {
    pub fn at(path: impl Into<String>) -> Self {
        Self { path: path.into(), ..Self::default() }
    }

    pub(super) fn conventions(&self, timezone: &jiff::tz::TimeZone) -> Conventions {
        Conventions {
            timezone: timezone.clone(),
            time_unit: self.time_unit,
            duration_unit: self.duration_unit,
            memory_unit: self.memory_unit,
            date_order: self.date_order,
            decimal: self.decimal,
        }
    }
}

// Written by hand because an untagged enum would lose the place of an error inside the table.
impl<'de> Deserialize<'de> for TraceSpec {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct PathOrTable;

        impl<'de> de::Visitor<'de> for PathOrTable {
            type Value = TraceSpec;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a path in quotes, or a table such as { path = \"log.csv\" }")
            }

            fn visit_str<E: de::Error>(self, path: &str) -> Result<TraceSpec, E> {
                Ok(TraceSpec::at(path))
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<TraceSpec, A::Error> {
                TraceSpec::deserialize(MapAccessDeserializer::new(map))
            }
        }

        deserializer.deserialize_any(PathOrTable)
    }
}

/// The values that `where` accepts in one column.
#[derive(Clone, Debug)]
pub(super) struct OneOf(pub Vec<String>);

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
