//! Assumed token lengths, for described work and for logs that have none.

use rand::RngExt;

use super::rhythm::Rhythm;
use super::workload::Request;
use crate::diagnostic::{Error, Result, suggest};
use crate::random::Stream;
use crate::units::Time;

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
        find_preset(name, &all, "requests")
    }

    /// The median and the log-normal spread of prompts, then of outputs.
    pub fn lengths(self) -> Option<[(f64, f64); 2]> {
        match self {
            Self::Chat => Some([(800.0, 0.85), (160.0, 0.75)]),
            Self::Code => Some([(1_500.0, 0.8), (20.0, 0.9)]),
            Self::Rag => Some([(3_500.0, 0.5), (220.0, 0.6)]),
            Self::Summarize => Some([(6_000.0, 0.7), (350.0, 0.5)]),
            Self::Vision => None,
        }
    }

    pub fn rhythm(self) -> Rhythm {
        if self == Self::Vision {
            Rhythm::Consumer
        } else {
            Rhythm::Office
        }
    }

    pub fn request(self, time: Time, random: &mut Stream) -> Request {
        // Real services cap lengths; here the cap is three spreads above the median.
        let mut draw = |(median, spread): (f64, f64)| {
            log_normal(median, spread, random)
                .round()
                .clamp(1.0, median * (3.0 * spread).exp()) as u32
        };
        let [input_tokens, output_tokens] = self
            .lengths()
            .map_or([0, 0], |lengths| lengths.map(&mut draw));
        Request {
            time,
            input_tokens,
            output_tokens,
        }
    }
}

/// `items` says what the presets are of.
pub(crate) fn find_preset<T: Copy>(name: &str, all: &[(&str, T)], items: &str) -> Result<T> {
    all.iter()
        .find(|(known, _)| name.eq_ignore_ascii_case(known))
        .map(|(_, preset)| *preset)
        .ok_or_else(|| {
            let help = suggest(name, all.iter().map(|(known, _)| known));
            Error::new(format!("`{name}` is not a preset for {items}"))
                .help(help)
                .under("preset")
        })
}

/// A log-normal draw; `spread` is the standard deviation of its logarithm.
pub(crate) fn log_normal(median: f64, spread: f64, random: &mut Stream) -> f64 {
    median * (spread * random.sample::<f64, _>(rand_distr::StandardNormal)).exp()
}
