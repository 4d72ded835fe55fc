//! Checks that only a study's tables need.

use crate::diagnostic::{Error, Result, within};
use crate::units::Time;

pub(super) fn at_least(key: &str, time: Time, shortest: Time) -> Result<Time> {
    within(key, time, shortest..=Time::LONGEST)
}

/// Refuses the first of `keys` that was given, since it would do nothing without `needs`.
pub(super) fn unused(keys: &[(&str, bool)], needs: &str) -> Result<()> {
    match keys.iter().find(|(_, given)| *given) {
        None => Ok(()),
        Some((key, _)) => Err(Error::new(format!("`{key}` has no effect here"))
            .help(format!(
                "it applies only {needs}; change that, or remove `{key}`"
            ))
            .under(key)),
    }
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

pub(super) fn check_each<T>(
    key: &str,
    items: &[T],
    check: impl Fn(&T) -> Result<()>,
) -> Result<()> {
    items
        .iter()
        .zip(0..)
        .try_for_each(|(item, index)| check(item).map_err(|error| error.under(index).under(key)))
}
