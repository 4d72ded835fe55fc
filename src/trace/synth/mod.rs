//! Seeded traces for when there is no log. Their shapes are plausible guesses, not measurements.

mod arrivals;
mod jobs;
mod requests;
mod spot;

pub(crate) use arrivals::{Burstiness, Rhythm};
pub(crate) use jobs::{JobMix, jobs};
pub(super) use requests::check_count;
pub(crate) use requests::{Preset, requests};
pub(crate) use spot::spot;

use rand::RngExt;

use crate::diagnostic::{Error, Result, suggest};
use crate::random::Stream;

fn preset<T: Copy>(name: &str, all: &[(&str, T)], items: &str) -> Result<T> {
    all.iter().find(|(known, _)| name.eq_ignore_ascii_case(known)).map(|(_, preset)| *preset).ok_or_else(|| {
        let help = suggest(name, all.iter().map(|(known, _)| known));
        Error::new(format!("`{name}` is not a preset for {items}")).help(help).under("preset")
    })
}

/// A log-normal draw; `spread` is the standard deviation of its logarithm.
pub(super) fn log_normal(median: f64, spread: f64, random: &mut Stream) -> f64 {
    median * (spread * random.sample::<f64, _>(rand_distr::StandardNormal)).exp()
}

fn exponential(mean: f64, random: &mut Stream) -> f64 {
    mean * random.sample::<f64, _>(rand_distr::Exp1)
}

/// One of the choices, whose shares add up to one.
fn choose<T: Copy, const N: usize>(choices: &[(T, f64); N], random: &mut Stream) -> T {
    let mut left: f64 = random.random();
    let chosen = choices.iter().find(|(_, share)| {
        left -= share;
        left < 0.0
    });
    chosen.unwrap_or(&choices[N - 1]).0
}
