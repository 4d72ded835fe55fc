//! A count of the requests in a step of time, where a log has no row for each.

use std::rc::Rc;

use rand::RngExt;

use crate::random::Stream;
use crate::table::Moment;
use crate::trace::preset::log_normal;
use crate::trace::workload::Request;
use crate::units::Time;

/// Of the logarithm of a length, where only its mean is known; the `chat` preset has about the
/// same.
const SPREAD: f64 = 0.8;

pub(in crate::trace) struct Bucket {
    pub start: Moment,
    /// Zero until `set_lengths` has seen every row.
    pub length: Time,
    pub count: f64,
    /// The time that `count` is a rate in, until `set_lengths`.
    pub per: Option<Time>,
    /// Of prompts, then of outputs.
    pub tokens: Option<[Tokens; 2]>,
    pub model: Option<Rc<str>>,
    pub team: Option<Rc<str>>,
}

/// What is known of the lengths of a bucket's prompts or outputs.
#[derive(Clone)]
pub(in crate::trace) enum Tokens {
    Mean(f64),
    Histogram(Rc<[Bin]>),
}

pub(in crate::trace) struct Bin {
    pub low: f64,
    pub high: f64,
    /// Of the requests, those in this bin and the ones below it.
    pub cumulative_share: f64,
}

impl Tokens {
    pub fn draw(&self, random: &mut Stream) -> u32 {
        let tokens = match self {
            Self::Mean(mean) if *mean == 0.0 => return 0,
            Self::Mean(mean) => log_normal(mean / (SPREAD * SPREAD / 2.0).exp(), SPREAD, random),
            Self::Histogram(bins) => {
                let share: f64 = random.random();
                let bin = bins
                    .iter()
                    .find(|bin| share < bin.cumulative_share)
                    .or(bins.last());
                bin.map_or(1.0, |bin| {
                    bin.low + (bin.high - bin.low) * random.random::<f64>()
                })
            }
        };
        (tokens.round() as u32).clamp(1, Request::MOST_TOKENS)
    }
}
