//! Checks that the entries share. Each error is put under the key at fault.

use std::fmt::Display;
use std::ops::RangeInclusive;

use crate::diagnostic::{Error, Result};

pub(super) fn required<T>(value: Option<T>, key: &str, example: &str) -> Result<T> {
    value.ok_or_else(|| {
        Error::new(format!("`{key}` is missing"))
            .help(format!("add it, as in `{key} = {example}`, or start from another entry with `like = \"NAME\"`"))
    })
}

pub(super) fn within<T: PartialOrd + Display>(value: T, key: &str, range: RangeInclusive<T>) -> Result<T> {
    if range.contains(&value) {
        return Ok(value);
    }
    Err(Error::new(format!("`{key}` cannot be {value}"))
        .help(format!("give a value from {} to {}", range.start(), range.end()))
        .under(key))
}

pub(super) fn optional<T: PartialOrd + Display>(
    value: Option<T>,
    key: &str,
    range: RangeInclusive<T>,
) -> Result<Option<T>> {
    value.map(|value| within(value, key, range)).transpose()
}
