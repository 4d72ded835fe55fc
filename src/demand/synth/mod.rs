//! Seeded traces for when there is no log. Their shapes are plausible guesses, not measurements.

mod jobs;
mod requests;
mod spot;

pub(crate) use jobs::{JobMix, jobs};

pub(crate) use requests::requests;
pub(crate) use spot::spot;

use rand::RngExt;

use crate::random::Stream;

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
