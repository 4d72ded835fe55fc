//! How arrivals clump, where a log or a description gives only their number.

use rand::RngExt;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::diagnostic::Error;
use crate::random::Stream;
use crate::units::Time;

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
        let help = "give a number from 0 to 10: 0 is evenly spaced, 1 is independent arrivals, and 2 is \
             bursty";
        Err(Error::new(format!("{value} is not a burstiness"))
            .help(help)
            .to_line())
    }
}

impl Burstiness {
    pub const POISSON: Self = Self(1.0);

    /// Draws gamma-distributed gaps with a mean of one.
    fn gaps(self) -> impl Fn(&mut Stream) -> f64 {
        let variance = self.0 * self.0;
        let gamma = rand_distr::Gamma::new(1.0 / variance, variance)
            .ok()
            .filter(|_| variance > 1e-9);
        move |random| gamma.map_or(1.0, |gamma| random.sample(gamma))
    }

    /// Arrivals over whole steps of time, given how many are expected in each.
    pub fn arrivals(
        self,
        step: Time,
        expected: impl Iterator<Item = f64>,
        random: &mut Stream,
    ) -> Vec<Time> {
        let gap = self.gaps();
        let mut times = Vec::new();
        // Gaps are drawn in units of expected arrivals, and this is how many of those remain until
        // the next one.
        let mut due = 0.0;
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
    pub(super) fn places(
        self,
        count: usize,
        random: &mut Stream,
    ) -> impl Iterator<Item = f64> + use<> {
        let gap = self.gaps();
        let gaps: Vec<f64> = (0..=count)
            .map(|_| gap(random).max(f64::MIN_POSITIVE))
            .collect();
        let total: f64 = gaps.iter().sum();
        gaps.into_iter().take(count).scan(0.0, move |sum, gap| {
            *sum += gap;
            Some(*sum / total)
        })
    }

    /// Just `count` arrivals, the first at zero, spread over steps of time in proportion to their
    /// `levels`.
    pub fn exactly(
        self,
        count: usize,
        step: Time,
        levels: &[f64],
        random: &mut Stream,
    ) -> Vec<Time> {
        let total: f64 = levels.iter().sum();
        let mut index = 0;
        let mut before = 0.0;
        let time = |place: f64| {
            while index + 1 < levels.len() && before + levels[index] < place * total {
                before += levels[index];
                index += 1;
            }
            step * index as u64 + step.scaled((place * total - before) / levels[index])
        };
        [0.0]
            .into_iter()
            .chain(self.places(count.saturating_sub(1), random))
            .map(time)
            .collect()
    }
}
