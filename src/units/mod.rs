//! Time, bytes, money, power and amounts of hardware as distinct types, with their parsers.

/// Gives a type with `FromStr` and `Display` its serde form: a string with a unit, never a bare
/// number.
macro_rules! written_with_unit {
    ($type:ty, $expecting:literal) => {
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(crate::units::quantity::TextVisitor::new($expecting))
            }
        }

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
    };
}

mod amount;
mod bytes;
mod exact;
pub(crate) mod in_nanos;
mod money;
mod power;
mod quantity;
mod schema;
mod span;
mod time;
mod years;

pub(crate) use amount::{Cpus, Gpus, Share};
pub(crate) use bytes::{Bandwidth, Bytes};
pub(crate) use exact::Exact;
pub(crate) use money::Money;
pub(crate) use power::Watts;
pub(crate) use quantity::{TextVisitor, grouped, rounded};
pub(crate) use schema::written_as;
pub(crate) use span::Span;
pub(crate) use time::{FineTime, Time};
pub(crate) use years::Years;
