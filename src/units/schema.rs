//! How units look in the study's JSON Schema, where they are written otherwise than they are
//! stored.

use super::{Bandwidth, Bytes, Cpus, FineTime, Gpus, Money, Share, Time, Watts};

/// Gives types with a parser of their own a named schema.
macro_rules! written_as {
    ($($($type:ty),+ => $name:literal $schema:tt)+) => {$($(
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                $name.into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    )+)+};
}
pub(crate) use written_as;

written_as! {
    Time, FineTime => "Duration" { "type": "string", "examples": ["40ms", "90s", "5m", "4h", "30d", "2y"] }
    Bytes => "Size" { "type": "string", "examples": ["80GiB", "2TiB"] }
    Bandwidth => "Bandwidth" { "type": "string", "examples": ["900GB/s"] }
    Watts => "Power" { "type": "string", "examples": ["700W", "8kW"] }
    Gpus, Cpus, Money => "Amount" { "type": "number", "minimum": 0 }
    Share => "Share" { "type": "number", "minimum": 0, "maximum": 1 }
}
