//! Requests with a rhythm, surges and long-tailed lengths.

use rand::RngExt;

use super::{Burstiness, Rhythm, exponential, log_normal};
use crate::diagnostic::{Error, Result};
use crate::random::{Stream, stream};
use crate::trace::workload::{MOST_REQUESTS, Request, RequestTrace};
use crate::units::{Time, grouped};

/// A kind of service.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Preset {
    Chat,
    Code,
    Rag,
    Summarize,
    /// Requests without token counts, such as images to classify.
    Vision,
}

impl Preset {
    pub fn named(name: &str) -> Result<Self> {
        let all = [
            ("chat", Self::Chat),
            ("code", Self::Code),
            ("rag", Self::Rag),
            ("summarize", Self::Summarize),
            ("vision", Self::Vision),
        ];
        super::preset(name, &all, "requests")
    }

    /// The median and the log-normal spread of prompts, then of outputs.
    pub(in crate::trace) fn lengths(self) -> Option<[(f64, f64); 2]> {
        match self {
            Self::Chat => Some([(800.0, 0.85), (160.0, 0.75)]),
            Self::Code => Some([(1_500.0, 0.8), (20.0, 0.9)]),
            Self::Rag => Some([(3_500.0, 0.5), (220.0, 0.6)]),
            Self::Summarize => Some([(6_000.0, 0.7), (350.0, 0.5)]),
            Self::Vision => None,
        }
    }

    pub fn rhythm(self) -> Rhythm {
        if self == Self::Vision { Rhythm::Consumer } else { Rhythm::Office }
    }

    pub(in crate::trace) fn request(self, time: Time, random: &mut Stream) -> Request {
        // Real services cap lengths; here the cap is three spreads above the median.
        let mut draw = |(median, spread): (f64, f64)| {
            log_normal(median, spread, random).round().clamp(1.0, median * (3.0 * spread).exp()) as u32
        };
        let [input_tokens, output_tokens] = self.lengths().map_or([0, 0], |lengths| lengths.map(&mut draw));
        Request { time, input_tokens, output_tokens }
    }
}

pub(in crate::trace) fn check_count(expected: f64) -> Result<()> {
    if expected <= MOST_REQUESTS as f64 {
        return Ok(());
    }
    Err(Error::new(format!("that would be {} requests, and the limit is 200,000,000", grouped(expected)))
        .help("cover a shorter time, or a fraction of the load on the same fraction of the hardware"))
}

/// About `per_day` requests a day for `length`, the first at time zero, which is a Monday at midnight.
pub(crate) fn requests(
    preset: Preset,
    rhythm: Rhythm,
    burstiness: Burstiness,
    per_day: f64,
    length: Time,
    seed: u64,
) -> Result<RequestTrace> {
    let total = per_day * length.hours() / 24.0;
    check_count(total)?;
    let minutes = length.nanos().div_ceil(Time::MINUTE.nanos());
    let mut surges = Surges { random: stream(seed, "synth surges", 0), drift: 0.0, surge: 0.0 };
    let levels: Vec<f64> = (0..minutes).map(|minute| rhythm.level(Time::MINUTE * minute) * surges.next()).collect();
    let scale = per_day / 1_440.0 * minutes as f64 / levels.iter().sum::<f64>();
    let expected = levels.iter().map(|level| level * scale);
    let times = burstiness.arrivals(Time::MINUTE, expected, &mut stream(seed, "synth arrivals", 0));
    let mut random = stream(seed, "synth lengths", 0);
    let requests = times.into_iter().filter(|time| *time < length).map(|time| preset.request(time, &mut random));
    Ok(RequestTrace {
        requests: requests.collect(),
        has_tokens: preset.lengths().is_some(),
        is_weekly: true,
        ..RequestTrace::default()
    })
}

/// A factor on each minute's load: a slow drift, and a few surges a day that die away in minutes.
struct Surges {
    random: Stream,
    drift: f64,
    surge: f64,
}

impl Surges {
    fn next(&mut self) -> f64 {
        const SURGES_A_DAY: f64 = 4.0;
        self.drift = 0.95 * self.drift + 0.04 * self.random.sample::<f64, _>(rand_distr::StandardNormal);
        self.surge *= 0.8;
        if self.random.random_bool(SURGES_A_DAY / 1_440.0) {
            self.surge += 0.5 + exponential(0.5, &mut self.random);
        }
        self.drift.exp() * (1.0 + self.surge)
    }
}
