//! What a load generator sends to one replica.

use std::fmt;
use std::str::FromStr;

use crate::diagnostic::{Error, Result};
use crate::trace::Request;

/// Token counts that are uniform between two inclusive ends, of at least 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Lengths {
    pub min: u32,
    pub max: u32,
}

impl Lengths {
    /// For models that do not count tokens.
    pub const ONE: Self = Self { min: 1, max: 1 };

    /// The widest range, up to this standard deviation, that has this mean.
    pub fn around(mean: f64, deviation: f64) -> Self {
        let reach = (deviation * 3f64.sqrt()).min(mean - 1.0).max(0.0);
        let [min, max] = [mean - reach, mean + reach]
            .map(|end| (end.round() as u32).clamp(1, Request::MOST_TOKENS));
        Self { min, max }
    }

    pub fn mean(self) -> f64 {
        f64::midpoint(self.min.into(), self.max.into())
    }

    /// The length that this share of requests lie below.
    pub fn quantile(self, share: f64) -> u32 {
        self.min + (f64::from(self.max - self.min + 1) * share) as u32
    }
}

impl FromStr for Lengths {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (min, max) = text
            .split_once("..")
            .or_else(|| text.split_once('-'))
            .unwrap_or((text, text));
        match [min, max].map(|end| end.trim().parse()) {
            [Ok(min @ 1..), Ok(max @ ..=Request::MOST_TOKENS)] if min <= max => {
                Ok(Self { min, max })
            }
            _ => Err(Error::new(format!("`{text}` is not a number of tokens"))
                .help("write 1000, or a range: 500-1500")),
        }
    }
}

impl fmt::Display for Lengths {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.min == self.max {
            write!(f, "{}", self.min)
        } else {
            write!(f, "{}-{}", self.min, self.max)
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Arrivals {
    Even,
    #[default]
    Poisson,
}

/// With both limits a request goes when it is due and a client is free. With neither, all go at
/// once.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Load {
    pub clients: Option<u32>,
    /// Requests a second.
    pub rate: Option<f64>,
}
