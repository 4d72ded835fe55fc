//! Requests with a rhythm, surges and long-tailed lengths.

use rand::RngExt;

use super::exponential;
use crate::diagnostic::Result;
use crate::random::{Stream, stream};
use crate::trace::{Burstiness, Preset, RequestTrace, Rhythm, check_request_count};
use crate::units::Time;

/// About `per_day` requests a day for `length`, the first at time zero, which is a Monday at
/// midnight.
pub(crate) fn requests(
    preset: Preset,
    rhythm: Rhythm,
    burstiness: Burstiness,
    per_day: f64,
    length: Time,
    seed: u64,
) -> Result<RequestTrace> {
    let total = per_day * length.hours() / 24.0;
    check_request_count(total, "that")?;
    let minutes = length.nanos().div_ceil(Time::MINUTE.nanos());
    let mut surges = Surges {
        random: stream(seed, "synth surges", 0),
        drift: 0.0,
        surge: 0.0,
    };
    let levels: Vec<f64> = (0..minutes)
        .map(|minute| rhythm.level(Time::MINUTE * minute) * surges.next())
        .collect();
    let scale = per_day / 1_440.0 * minutes as f64 / levels.iter().sum::<f64>();
    let expected = levels.iter().map(|level| level * scale);
    let times = burstiness.arrivals(
        Time::MINUTE,
        expected,
        &mut stream(seed, "synth arrivals", 0),
    );
    let mut random = stream(seed, "synth lengths", 0);
    let requests = times
        .into_iter()
        .filter(|time| *time < length)
        .map(|time| preset.request(time, &mut random));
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
        self.drift =
            0.95 * self.drift + 0.04 * self.random.sample::<f64, _>(rand_distr::StandardNormal);
        self.surge *= 0.8;
        if self.random.random_bool(SURGES_A_DAY / 1_440.0) {
            self.surge += 0.5 + exponential(0.5, &mut self.random);
        }
        self.drift.exp() * (1.0 + self.surge)
    }
}
