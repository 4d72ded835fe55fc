//! Numbers as people write them, with either decimal mark and with grouped thousands.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Deserialize;

use super::sheet::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub(crate) enum DecimalMark {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

impl DecimalMark {
    fn and_grouping(self) -> (char, char) {
        match self {
            Self::Point => ('.', ','),
            Self::Comma => (',', '.'),
        }
    }
}

/// Splits "1 234,5 MiB" into the number and what follows it.
pub(super) fn split_unit(text: &str) -> (&str, &str) {
    if text
        .bytes()
        .all(|byte| byte.is_ascii_digit() || byte == b'.')
    {
        return (text, "");
    }
    let is_exponent = |at: usize| {
        at > 0
            && text[at + 1..]
                .trim_start_matches(['+', '-'])
                .starts_with(|c: char| c.is_ascii_digit())
    };
    let unit = text.char_indices().find(|&(at, c)| match c {
        'e' | 'E' => !is_exponent(at),
        _ => c.is_alphabetic() || c == '%',
    });
    let (number, unit) = text.split_at(unit.map_or(text.len(), |(at, _)| at));
    (number.trim_end(), unit)
}

/// The commonest number: digits alone, few enough that a float holds them exactly.
#[inline]
pub(crate) fn whole(text: &str) -> Option<u64> {
    let add = |sum: u64, byte: u8| {
        byte.is_ascii_digit()
            .then(|| sum * 10 + u64::from(byte - b'0'))
    };
    if (1..=15).contains(&text.len()) {
        text.bytes().try_fold(0, add)
    } else {
        None
    }
}

/// `plain` with a decimal point, and with a decimal comma.
pub(super) fn readings(text: &str) -> (Option<Cow<'_, str>>, Option<Cow<'_, str>>) {
    let point = text
        .bytes()
        .position(|byte| !byte.is_ascii_digit())
        .unwrap_or(text.len());
    if let [b'.', fraction @ ..] = &text.as_bytes()[point..]
        && (1..30).contains(&point)
        && fraction.iter().all(u8::is_ascii_digit)
        && (fraction.len() != 3 || point > 3)
    {
        return (Some(text.into()), None);
    }
    (
        plain(text, DecimalMark::Point),
        plain(text, DecimalMark::Comma),
    )
}

/// The number in the form that Rust parses, if `text` is a number with this decimal mark.
pub(super) fn plain(text: &str, mark: DecimalMark) -> Option<Cow<'_, str>> {
    let (decimal, grouping) = mark.and_grouping();
    let is_grouping =
        |c: char| c == grouping || matches!(c, ' ' | '\u{a0}' | '\u{202f}' | '\'' | '’' | '_');
    let (whole, fraction) = text
        .split_once(decimal)
        .map_or((text, None), |(whole, rest)| (whole, Some(rest)));
    let mut groups = whole.trim_start_matches(['-', '+']).split(is_grouping);
    let first = groups.next()?;
    let plain = if whole.contains(is_grouping) {
        if !(1..=3).contains(&first.len())
            || first.starts_with('0')
            || groups.any(|group| group.len() != 3)
        {
            return None;
        }
        Cow::Owned(format!(
            "{}.{}",
            whole.replace(is_grouping, ""),
            fraction.unwrap_or("")
        ))
    } else if let (Some(fraction), DecimalMark::Comma) = (fraction, mark) {
        Cow::Owned(format!("{whole}.{fraction}"))
    } else {
        Cow::Borrowed(text)
    };
    plain
        .parse::<f64>()
        .is_ok_and(f64::is_finite)
        .then_some(plain)
}

/// The mark that some cells can only be read with, unless others can only be read with the other.
pub(super) fn decimal_mark<'a>(cells: impl Iterator<Item = &'a str>) -> Option<DecimalMark> {
    let mut found = None;
    let marked = cells.filter(|cell| cell.bytes().any(|byte| matches!(byte, b'.' | b',')));
    for (number, _) in marked.map(split_unit).filter(|(_, unit)| unit.len() <= 3) {
        let mark = match readings(number) {
            (Some(_), None) => DecimalMark::Point,
            (None, Some(_)) => DecimalMark::Comma,
            _ => continue,
        };
        if found.replace(mark).is_some_and(|before| before != mark) {
            return None;
        }
    }
    found
}

/// `plain` times `unit`, exactly: a float would lose the microseconds of a Unix time.
pub(super) fn times(plain: &str, unit: u64) -> Option<i128> {
    if let Some(number) = whole(plain) {
        return Some(i128::from(number) * i128::from(unit));
    }
    let (whole, fraction) = plain.split_once('.').unwrap_or((plain, ""));
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    if whole.len() > 19 || !is_digits(whole) || !is_digits(fraction) {
        return plain
            .parse::<f64>()
            .ok()
            .map(|number| (number * unit as f64).round() as i128);
    }
    let fraction = &fraction[..fraction.len().min(18)];
    let value = |digits: &str| {
        digits
            .bytes()
            .fold(0_u64, |sum, digit| sum * 10 + u64::from(digit - b'0'))
    };
    let scale = 10_i128.pow(fraction.len() as u32);
    let part = (i128::from(value(fraction)) * i128::from(unit) + scale / 2) / scale;
    Some(i128::from(value(whole)) * i128::from(unit) + part)
}

/// `times` for a cell that has a type.
pub(super) fn value_times(value: Value, unit: u64) -> Option<i128> {
    match value {
        Value::Integer(number) => Some(i128::from(number) * i128::from(unit)),
        Value::Float(number) if number.fract() == 0.0 && number.abs() < 1e15 => {
            Some(number as i128 * i128::from(unit))
        }
        // The shortest decimal is what was meant. The float nearest to a Unix time is up to 119 ns
        // off.
        Value::Float(number) => times(&number.to_string(), unit),
        _ => None,
    }
}
