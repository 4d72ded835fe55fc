//! A run of which all is known that a replay needs.

use indexmap::IndexMap;

use super::measure::Measures;
use super::pools::PrefillPool;
use super::subject::Subject;
use crate::demand::{Arrivals, Lengths, Load};
use crate::diagnostic::{Error, Place, Result};
use crate::perf::{Device, Engine};
use crate::study::EngineLimits;
use crate::units::grouped;

/// One run of a load generator against one endpoint.
#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub subject: Subject,
    /// These four describe the replicas that decode.
    pub engine: Engine,
    pub device: Device,
    pub limits: EngineLimits,
    pub replicas: u32,
    pub prefill: Option<PrefillPool>,
    /// Input and output. Only an LLM has them.
    pub lengths: Option<(Lengths, Lengths)>,
    /// Standard deviations of the two, where they are not spread evenly over their ranges.
    pub deviations: [Option<f64>; 2],
    /// The input and output tokens of every request, where they are known.
    pub sent: Vec<(u32, u32)>,
    /// In items, where a request holds a batch.
    pub load: Load,
    pub arrivals: Arrivals,
    pub requests: u32,
    pub kv_tokens: Option<u64>,
    pub measured: Measures,
    /// What to print for it, by column.
    pub cells: IndexMap<String, String>,
    pub place: Place,
}

impl Row {
    /// Refuses a replay of `requests` that would take more than about `most` steps which cannot be
    /// jumped over.
    pub fn check_size(&self, requests: u32, most: f64) -> Result<()> {
        let chunks = self.lengths.map_or(0.0, |(input, _)| {
            let limits = self
                .prefill
                .as_ref()
                .map_or(self.limits, |pool| pool.limits);
            input.mean() / f64::from(limits.max_batch_tokens)
        });
        if f64::from(requests) * chunks.max(1.0) <= most {
            return Ok(());
        }
        let each = if chunks > 1.0 {
            format!(", each with a prompt of {} steps", grouped(chunks))
        } else {
            String::new()
        };
        Err(Error::new(format!(
            "the run is too long to replay: {} requests{each}",
            grouped(requests.into())
        ))
        .help(
            "check its `concurrency`, `requests`, lengths and `max_batch_tokens`, or give a \
                 shorter run",
        ))
    }
}
