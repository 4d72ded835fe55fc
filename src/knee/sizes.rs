//! The token counts of a load test's requests.

use super::results::LengthSummary;
use crate::demand::Lengths;
use crate::load_test::{self, mean};
use crate::trace::RequestTrace;
use crate::units::grouped;

pub(crate) enum Sizes {
    /// For a model that answers in one pass.
    Uncounted,
    Uniform(Lengths, Lengths),
    /// A trace's pairs of input and output tokens: sorted, and never empty.
    Recorded(String, Vec<(u32, u32)>),
}

impl Sizes {
    /// Unless the trace has no token counts.
    pub fn from_trace(path: &str, trace: &RequestTrace) -> Option<Self> {
        let mut pairs: Vec<_> = trace
            .requests
            .iter()
            .map(|request| (request.input_tokens, request.output_tokens))
            .collect();
        pairs.sort_unstable();
        (trace.has_tokens && !pairs.is_empty()).then(|| Self::Recorded(path.to_owned(), pairs))
    }

    /// The request at two independent shares from 0 to 1.
    pub(super) fn at(&self, first: f64, second: f64) -> (u32, u32) {
        match self {
            Self::Uncounted => (1, 1),
            Self::Uniform(input, output) => load_test::uniform(*input, *output)(first, second),
            Self::Recorded(_, pairs) => pairs[(first * pairs.len() as f64) as usize],
        }
    }

    /// Of input and of output. A trace's longest twentieth is too rare to call the whole an
    /// extrapolation.
    pub(super) fn typical_longest(&self) -> (u32, u32) {
        let Self::Recorded(_, pairs) = self else {
            return self.at(1.0 - 1e-9, 1.0 - 1e-9);
        };
        let rank = pairs.len() * 19 / 20;
        let mut outputs: Vec<u32> = pairs.iter().map(|(_, output)| *output).collect();
        (pairs[rank].0, *outputs.select_nth_unstable(rank).1)
    }

    pub(super) fn summary(&self) -> Option<LengthSummary> {
        let (description, mean_input_tokens, mean_output_tokens) = match self {
            Self::Uncounted => return None,
            Self::Uniform(input, output) => (
                format!("{input} tokens in, {output} out"),
                input.mean(),
                output.mean(),
            ),
            Self::Recorded(path, pairs) => {
                let input = mean(pairs.iter().map(|(input, _)| f64::from(*input.max(&1))))?;
                let output = mean(pairs.iter().map(|(_, output)| f64::from(*output.max(&1))))?;
                let description = format!(
                    "lengths of {path} (mean {} tokens in, {} out)",
                    grouped(input),
                    grouped(output)
                );
                (description, input, output)
            }
        };
        Some(LengthSummary {
            description,
            mean_input_tokens,
            mean_output_tokens,
        })
    }
}
