//! Assumed token lengths and reuse, for described work and for logs that have none.

use rand::RngExt;

use super::reuse::Reuse;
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
    /// A coding agent, which sends its whole history with every step.
    Agent,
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
            ("agent", Self::Agent),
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
            Self::Agent => Some([(28_000.0, 0.5), (250.0, 1.0)]),
            Self::Vision => None,
        }
    }

    /// Guesses, for a service that caches prefixes.
    pub fn reuse(self) -> Option<Reuse> {
        let (shared_prompt, turns, pause_secs) = match self {
            Self::Chat => (200, 2.5, 60),
            Self::Code => (100, 2.0, 5),
            Self::Rag => (500, 1.25, 60),
            Self::Summarize => (200, 1.0, 60),
            Self::Agent => (12_000, 20.0, 10),
            Self::Vision => return None,
        };
        Some(Reuse {
            shared_prompt,
            turns,
            pause: Time::from_secs(pause_secs),
        })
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
