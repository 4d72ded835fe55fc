//! When things arrive: the rhythm of a week, and the clumping within a minute.

use rand::RngExt;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::diagnostic::Error;
use crate::diagnostic::WarningKind;
use crate::random::Stream;
use crate::trace::Tally;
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
        let on_the_hour = |hour: usize| hours[hour % 24] * if hour / 24 % 7 < 5 { 1.0 } else { weekend };
        let mean = hours.iter().sum::<f64>() / 24.0 * (5.0 + 2.0 * weekend) / 7.0;
        let (hour, part) = (time.hours() as usize, time.hours().fract());
        (on_the_hour(hour) * (1.0 - part) + on_the_hour(hour + 1) * part) / mean
    }

    /// Costs are scaled to a year, so a Monday alone is paid for 365 times.
    pub(in crate::trace) fn warn_of_part_weeks(self, length: Time, tally: &mut Tally) {
        if self != Self::Flat && !length.nanos().is_multiple_of(Time::WEEK.nanos()) {
            let message = format!("its {length} from Monday are not whole weeks, so the weekend counts too little");
            tally.warn(
                WarningKind::ShortTrace,
                message,
                "set `length` to whole weeks; a service's `sample` keeps that quick",
            );
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Office => "office",
            Self::Consumer => "consumer",
            Self::Flat => "flat",
        }
    }
}

/// The standard deviation of the gaps between arrivals, over their mean: 0 is even, 1 is Poisson.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema, derive_more::Display)]
#[serde(try_from = "f64")]
pub(crate) struct Burstiness(f64);

impl TryFrom<f64> for Burstiness {
    type Error = String;

    fn try_from(value: f64) -> Result<Self, String> {
        if (0.0..=10.0).contains(&value) {
            return Ok(Self(value));
        }
        let help = "give a number from 0 to 10: 0 is evenly spaced, 1 is independent arrivals, and 2 is bursty";
        Err(Error::new(format!("{value} is not a burstiness")).help(help).to_line())
    }
}

impl Burstiness {
    pub const POISSON: Self = Self(1.0);

    /// Draws gamma-distributed gaps with a mean of one.
    fn gaps(self) -> impl Fn(&mut Stream) -> f64 {
        let variance = self.0 * self.0;
        let gamma = rand_distr::Gamma::new(1.0 / variance, variance).ok().filter(|_| variance > 1e-9);
        move |random| gamma.map_or(1.0, |gamma| random.sample(gamma))
    }

    /// Arrivals over whole steps of time, given how many are expected in each.
    pub(super) fn arrivals(self, step: Time, expected: impl Iterator<Item = f64>, random: &mut Stream) -> Vec<Time> {
        // Gaps are drawn in units of expected arrivals, and `due` is how many of those remain until the next one.
        let (gap, mut due, mut times) = (self.gaps(), 0.0, Vec::new());
        for (index, expected) in (0..).zip(expected) {
            while due < expected {
                times.push(step * index + step.scaled(due / expected).min(step - Time::NANOSECOND));
                due += gap(random);
            }
            due -= expected;
        }
        times
    }

    /// Just `count` places from 0 up to 1, in rising order.
    pub(in crate::trace) fn places(self, count: usize, random: &mut Stream) -> impl Iterator<Item = f64> + use<> {
        let gap = self.gaps();
        let gaps: Vec<f64> = (0..=count).map(|_| gap(random).max(f64::MIN_POSITIVE)).collect();
        let total: f64 = gaps.iter().sum();
        gaps.into_iter().take(count).scan(0.0, move |sum, gap| {
            *sum += gap;
            Some(*sum / total)
        })
    }

    /// Just `count` arrivals, the first at zero, spread over steps of time in proportion to their `levels`.
    pub(super) fn exactly(self, count: usize, step: Time, levels: &[f64], random: &mut Stream) -> Vec<Time> {
        let total: f64 = levels.iter().sum();
        let (mut index, mut before) = (0, 0.0);
        let time = |place: f64| {
            while index + 1 < levels.len() && before + levels[index] < place * total {
                before += levels[index];
                index += 1;
            }
            step * index as u64 + step.scaled((place * total - before) / levels[index])
        };
        [0.0].into_iter().chain(self.places(count.saturating_sub(1), random)).map(time).collect()
    }
}
