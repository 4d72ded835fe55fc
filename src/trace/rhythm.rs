//! The assumed shapes of a week.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::units::Time;

/// How load varies over a week.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Shape")]
pub(crate) enum Rhythm {
    /// Busy in working hours, quiet at night and at weekends
    Office,
    /// Rises through the day to an evening peak, every day
    Consumer,
    /// The same at all times
    Flat,
}

#[rustfmt::skip]
const OFFICE_HOURS: [f64; 24] = [
    0.14, 0.11, 0.10, 0.10, 0.10, 0.12, 0.20, 0.38, 0.66, 0.90, 1.00, 0.97,
    0.80, 0.88, 1.00, 0.98, 0.88, 0.68, 0.48, 0.37, 0.32, 0.28, 0.23, 0.18,
];
#[rustfmt::skip]
const CONSUMER_HOURS: [f64; 24] = [
    0.48, 0.36, 0.28, 0.25, 0.25, 0.28, 0.38, 0.52, 0.64, 0.72, 0.77, 0.80,
    0.82, 0.82, 0.82, 0.83, 0.85, 0.88, 0.92, 0.97, 1.00, 0.96, 0.82, 0.64,
];

impl Rhythm {
    /// The load at a time since some Monday midnight, as a multiple of the week's mean.
    pub fn level(self, time: Time) -> f64 {
        let (hours, weekend) = match self {
            Self::Office => (&OFFICE_HOURS, 0.35),
            Self::Consumer => (&CONSUMER_HOURS, 0.9),
            Self::Flat => return 1.0,
        };
        let on_the_hour =
            |hour: usize| hours[hour % 24] * if hour / 24 % 7 < 5 { 1.0 } else { weekend };
        let mean = hours.iter().sum::<f64>() / 24.0 * (5.0 + 2.0 * weekend) / 7.0;
        let hour = time.hours() as usize;
        let part = time.hours().fract();
        (on_the_hour(hour) * (1.0 - part) + on_the_hour(hour + 1) * part) / mean
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Office => "office",
            Self::Consumer => "consumer",
            Self::Flat => "flat",
        }
    }
}
