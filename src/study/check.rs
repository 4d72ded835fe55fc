//! The range and relevance checks that every table needs, worded once.

use std::fmt::Display;
use std::ops::RangeInclusive;

use crate::diagnostic::{Error, Result};
use crate::units::Time;

pub(super) fn within<T: PartialOrd + Display + Copy>(key: &str, value: T, range: RangeInclusive<T>) -> Result<T> {
    if range.contains(&value) {
        return Ok(value);
    }
    let help = format!("give a value from {} to {}", range.start(), range.end());
    Err(Error::new(format!("`{key}` cannot be {value}")).help(help).under(key))
}

pub(super) fn at_least(key: &str, time: Time, shortest: Time) -> Result<Time> {
    within(key, time, shortest..=Time::LONGEST)
}

/// Refuses the first of `keys` that was given, since it would do nothing without `needs`.
pub(super) fn unused(keys: &[(&str, bool)], needs: &str) -> Result<()> {
    match keys.iter().find(|(_, given)| *given) {
        None => Ok(()),
        Some((key, _)) => Err(Error::new(format!("`{key}` has no effect here"))
            .help(format!("it applies only {needs}; change that, or remove `{key}`"))
            .under(key)),
    }
}

pub(super) fn required<T>(key: &str, value: Option<T>, example: &str) -> Result<T> {
    value.ok_or_else(|| Error::new(format!("`{key}` is missing")).help(format!("add it, as in `{key} = {example}`")))
}

/// Puts a result's error under a path of study keys.
pub(super) trait Under {
    fn under(self, keys: &[&str]) -> Self;
}

impl<T> Under for Result<T> {
    fn under(self, keys: &[&str]) -> Self {
        self.map_err(|error| keys.iter().rev().fold(error, Error::under))
    }
}
