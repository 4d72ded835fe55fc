//! The range and presence checks that every table needs, worded once. Each error is put under the
//! key at fault.

use std::fmt::Display;
use std::ops::RangeInclusive;

use super::{Error, Result};

pub(crate) fn within<T: PartialOrd + Display>(
    key: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<T> {
    if range.contains(&value) {
        return Ok(value);
    }
    let help = format!("give a value from {} to {}", range.start(), range.end());
    Err(Error::new(format!("`{key}` cannot be {value}"))
        .help(help)
        .under(key))
}

pub(crate) fn optional<T: PartialOrd + Display>(
    key: &str,
    value: Option<T>,
    range: RangeInclusive<T>,
) -> Result<Option<T>> {
    value.map(|value| within(key, value, range)).transpose()
}

pub(crate) fn required<T>(key: &str, value: Option<T>, example: &str) -> Result<T> {
    value.ok_or_else(|| {
        Error::new(format!("`{key}` is missing")).help(format!("add it, as in `{key} = {example}`"))
    })
}
