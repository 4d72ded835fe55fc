//! What the unit types share: reading "number unit", and writing numbers for people.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de;

use crate::diagnostic::{Error, Result};

/// Splits "1.5h30m" into 1.5, "h" and "30m". The number is finite and not negative.
pub(super) fn split(text: &str) -> Option<(f64, &str, &str)> {
    let text = text.trim_start();
    let digits = text
        .find(|c: char| !c.is_ascii_digit() && c != '.')
        .unwrap_or(text.len());
    let number = text[..digits]
        .parse::<f64>()
        .ok()
        .filter(|number| number.is_finite())?;
    let rest = text[digits..].trim_start();
    let letters = rest
        .find(|c: char| !c.is_alphabetic() && c != '/')
        .unwrap_or(rest.len());
    Some((number, &rest[..letters], rest[letters..].trim_start()))
}

/// Reads one number and its unit; `factor` gives each unit's size, from its name in lower case.
pub(super) fn parse(
    text: &str,
    what: &str,
    example: &str,
    factor: impl Fn(&str) -> Option<f64>,
) -> Result<f64> {
    let value = match split(text) {
        Some((number, unit, "")) => factor(&unit.to_lowercase()).map(|factor| number * factor),
        _ => None,
    };
    value.filter(|value| *value < 1e18).ok_or_else(|| {
        Error::new(format!("`{text}` is not {what}"))
            .help(format!("write a number and a unit, such as {example}"))
    })
}

/// Deserializes any `FromStr` type from a string, and says what was wanted when given something
/// else.
pub(crate) struct TextVisitor<T>(&'static str, PhantomData<T>);

impl<T> TextVisitor<T> {
    pub fn new(expecting: &'static str) -> Self {
        Self(expecting, PhantomData)
    }
}

impl<T: FromStr<Err = Error>> de::Visitor<'_> for TextVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse()
            .map_err(|error: Error| E::custom(error.to_line()))
    }
}

/// A number with at most `decimals` decimals and no trailing zeros.
pub(crate) fn rounded(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$}");
    if text.contains('.') {
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    } else {
        text
    }
}

/// A number rounded to a whole one, with commas between thousands.
pub(crate) fn grouped(value: f64) -> String {
    let digits = format!("{:.0}", value.abs());
    let mut text = String::from(if value.round() < 0.0 { "-" } else { "" });
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_written_for_people() {
        assert_eq!(
            [grouped(1_234_567.4), grouped(-999.6), grouped(12.0)],
            ["1,234,567", "-1,000", "12"]
        );
        assert_eq!(
            [rounded(1.50, 2), rounded(100.0, 2), rounded(100.0, 0)],
            ["1.5", "100", "100"]
        );
    }
}
