//! The exact serde form of a `Time`, for files that only gpuplan reads.

use serde::{Deserialize, Deserializer, Serializer};

use super::Time;

pub fn serialize<S: Serializer>(time: &Time, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u64(time.nanos())
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Time, D::Error> {
    u64::deserialize(deserializer).map(Time::from_nanos)
}
