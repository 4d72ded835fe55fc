//! A histogram, and its serde form: the value and the count of each bucket that is in use.

use hdrhistogram::Histogram;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub fn empty() -> Histogram<u64> {
    Histogram::new(2).expect("two significant digits are allowed")
}

pub fn serialize<S: Serializer>(nanos: &Histogram<u64>, serializer: S) -> Result<S::Ok, S::Error> {
    let used = nanos.iter_recorded();
    let used: Vec<_> = used
        .map(|bucket| (bucket.value_iterated_to(), bucket.count_at_value()))
        .collect();
    used.serialize(serializer)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Histogram<u64>, D::Error> {
    let mut nanos = empty();
    for (value, count) in Vec::<(u64, u64)>::deserialize(deserializer)? {
        nanos.record_n(value, count).map_err(D::Error::custom)?;
    }
    Ok(nanos)
}
