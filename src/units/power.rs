//! Electrical power.

use std::fmt;
use std::str::FromStr;

use super::quantity::{parse, rounded};
use crate::diagnostic::{Error, Result};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, PartialOrd, derive_more::Add, derive_more::Sub,
)]
pub(crate) struct Watts(pub f64);

impl Watts {
    pub fn kilowatts(self) -> f64 {
        self.0 / 1e3
    }
}

impl FromStr for Watts {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let watts_in = |unit: &str| match unit {
            "w" => Some(1.0),
            "kw" => Some(1e3),
            "mw" => Some(1e6),
            _ => None,
        };
        parse(text, "a power", "\"700W\" or \"8kW\"", watts_in).map(Self)
    }
}

impl fmt::Display for Watts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 < 1e3 {
            write!(f, "{}W", rounded(self.0, 0))
        } else {
            write!(f, "{}kW", rounded(self.kilowatts(), 2))
        }
    }
}

written_with_unit!(Watts, "a power with a unit, in quotes, such as \"8kW\"");
