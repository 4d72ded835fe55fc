//! Column names, compared without case or punctuation, and the units that they may end in.

use serde::Deserialize;

use super::text::trimmed;
use crate::diagnostic::Error;
use crate::units::{Bytes, Time};

#[derive(Clone, Debug)]
pub(crate) struct Name {
    text: String,
    key: String,
    /// Where the unit starts in `key`, for a name like `duration_s` or `Memory (GiB)`.
    stem: usize,
    time_unit: Option<Time>,
    size_unit: Option<Bytes>,
}

impl Name {
    pub fn new(text: &str) -> Self {
        let text = trimmed(text);
        let words: Vec<String> = words(text).map(str::to_lowercase).collect();
        let key = words.concat();
        let is_unit = |word: &&String| {
            time_unit(word).is_some()
                || size_unit(word).is_some()
                || OTHER_UNITS.contains(&word.as_str())
        };
        let unit = words.last().filter(is_unit).filter(|_| words.len() > 1);
        let unit = unit.map_or("", String::as_str);
        Self {
            text: text.to_owned(),
            stem: key.len() - unit.len(),
            key,
            time_unit: time_unit(unit),
            size_unit: size_unit(unit),
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    pub fn is(&self, key: &str) -> bool {
        self.key == key || self.stem() == key
    }

    /// The key without its unit.
    pub fn stem(&self) -> &str {
        &self.key[..self.stem]
    }

    pub fn unit(&self) -> &str {
        &self.key[self.stem..]
    }

    pub fn time_unit(&self) -> Option<Time> {
        self.time_unit
    }

    pub fn size_unit(&self) -> Option<Bytes> {
        self.size_unit
    }

    pub fn is_percent(&self) -> bool {
        self.text.contains('%') || matches!(self.unit(), "pct" | "percent")
    }
}

const OTHER_UNITS: [&str; 6] = ["pct", "percent", "milli", "utc", "w", "tokens"];

/// Splits at punctuation, and where a capital starts a word as in `latencyMs` (but not in `MiB`).
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .flat_map(|word| {
            let last_capital = word
                .rfind(char::is_uppercase)
                .filter(|&at| at > 2 && word.len() - at > 1);
            let (head, tail) = word.split_at(last_capital.unwrap_or(0));
            [head, tail].into_iter().filter(|part| !part.is_empty())
        })
}

pub(super) fn is_unit(text: &str) -> bool {
    let word = text.trim_matches(['(', ')', '[', ']', ' ']).to_lowercase();
    time_unit(&word).is_some()
        || size_unit(&word).is_some()
        || word == "%"
        || OTHER_UNITS.contains(&word.as_str())
}

fn time_unit(word: &str) -> Option<Time> {
    Some(match word {
        "ns" | "nanos" | "nanoseconds" => Time::NANOSECOND,
        "us" | "µs" | "μs" | "micros" | "microseconds" => Time::MICROSECOND,
        "ms" | "msec" | "millis" | "milliseconds" => Time::MILLISECOND,
        "s" | "sec" | "secs" | "second" | "seconds" => Time::SECOND,
        "min" | "mins" | "minute" | "minutes" => Time::MINUTE,
        "h" | "hr" | "hrs" | "hour" | "hours" => Time::HOUR,
        "d" | "day" | "days" => Time::DAY,
        _ => return None,
    })
}

fn size_unit(word: &str) -> Option<Bytes> {
    match word {
        "bytes" => Some(Bytes(1)),
        "kb" | "mb" | "gb" | "tb" | "kib" | "mib" | "gib" | "tib" => {
            format!("1{word}").parse().ok()
        }
        _ => None,
    }
}

/// What a bare number of time counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum TimeUnit {
    Of(Time),
    /// Days since 1900, as spreadsheets store dates.
    Spreadsheet,
}

impl TimeUnit {
    pub fn length(self) -> Time {
        match self {
            Self::Of(length) => length,
            Self::Spreadsheet => Time::DAY,
        }
    }
}

impl TryFrom<String> for TimeUnit {
    type Error = String;

    fn try_from(word: String) -> Result<Self, String> {
        match word.to_lowercase().as_str() {
            "spreadsheet" => Ok(Self::Spreadsheet),
            "m" => Ok(Self::Of(Time::MINUTE)),
            other => time_unit(other).map(Self::Of).ok_or_else(|| {
                Error::new(format!("`{word}` is not a unit of time"))
                    .help("use \"ns\", \"us\", \"ms\", \"s\", \"min\", \"h\", \"d\" or \"spreadsheet\"")
                    .to_line()
            }),
        }
    }
}

/// What a bare number of memory counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct SizeUnit(pub Bytes);

impl TryFrom<String> for SizeUnit {
    type Error = String;

    fn try_from(word: String) -> Result<Self, String> {
        size_unit(&word.to_lowercase()).map(Self).ok_or_else(|| {
            let help = "use \"bytes\", \"MB\", \"MiB\", \"GB\" or \"GiB\"";
            Error::new(format!("`{word}` is not a unit of memory"))
                .help(help)
                .to_line()
        })
    }
}
