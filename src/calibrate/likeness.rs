//! A few steps that stand in for a whole replay, so that a fit can try thousands of speeds.
//!
//! It agrees with the replay at the speed that it was made for, and roughly tells how the replay
//! would change with another.

use crate::benchmark::{Measure, Measures, Row};
use crate::perf::{Admission, StepCost, StepLoad};

/// A longer wait than this many times a prompt's own is a queue, of which steps say little.
const LONGEST_WAIT: f64 = 2.0;

#[derive(Clone, Copy)]
pub(super) struct Likeness {
    decode: StepLoad,
    mixed: StepLoad,
    prompt_tokens: u64,
    steps_a_prompt: f64,
    /// For each token of an answer.
    mixed_steps: f64,
    /// The replay's outcome over the steps' own, for time per token and to the first.
    ratios: [f64; 2],
}

impl Likeness {
    pub fn new(row: &Row, cost: &StepCost, replayed: &Measures) -> Option<Self> {
        let (input, output) = row.lengths?;
        let tpot = replayed[Measure::TpotMean]? / 1e3;
        let decoding = tpot * (output.mean() - 1.0);
        let by_clients = row
            .load
            .clients
            .map(|clients| f64::from(clients) * decoding * 1e3)
            .zip(replayed[Measure::LatencyMean])
            .map(|(busy, latency)| busy / latency);
        let by_rate = row.load.rate.map(|rate| rate * decoding);
        let in_flight = by_clients.into_iter().chain(by_rate).reduce(f64::min)?;
        let sequences = (in_flight / f64::from(row.replicas))
            .round()
            .clamp(1.0, row.limits.max_sequences.into()) as u64;
        let length = (input.mean() + output.mean() / 2.0) as u64;
        let decode = StepLoad {
            decoding: sequences,
            context: sequences * length,
            near_context: sequences * cost.footprint.near(length),
            ..StepLoad::default()
        };
        let prompt_tokens = input.mean() as u64;
        let steps = prompt_tokens.div_ceil(row.limits.max_batch_tokens.into());
        let chunk = prompt_tokens / steps;
        let stalls = row.limits.admission == Admission::PromptsFirst;
        let mut mixed = if stalls { StepLoad::default() } else { decode };
        mixed.add_chunk((prompt_tokens - chunk) / 2, chunk, &cost.footprint);
        let mut likeness = Self {
            decode,
            mixed,
            prompt_tokens,
            steps_a_prompt: steps as f64,
            mixed_steps: 0.0,
            ratios: [1.0; 2],
        };
        if row.prefill.is_none() {
            let (step, extra, _) = likeness.steps(cost);
            let most = sequences as f64 * steps as f64 / output.mean();
            likeness.mixed_steps = ((tpot - step) / extra.max(1e-9)).clamp(0.0, most);
        }
        let [own_tpot, own_ttft] = likeness.outcome(cost);
        likeness.ratios = [
            tpot * 1e3 / own_tpot,
            replayed[Measure::TtftP50]? / own_ttft,
        ];
        Some(likeness)
    }

    /// Seconds of a decode step, of what a prompt adds to it, and of a step with a prompt.
    fn steps(&self, cost: &StepCost) -> (f64, f64, f64) {
        let step = cost.step(&self.decode).secs();
        let mixed = cost.step(&self.mixed).secs();
        let extra = if self.mixed.decoding == 0 {
            mixed
        } else {
            mixed - step
        };
        (step, extra, mixed)
    }

    /// Mean time per token, and median time to the first, in milliseconds.
    pub fn outcome(&self, cost: &StepCost) -> [f64; 2] {
        let (step, extra, mixed) = self.steps(cost);
        let delay = cost
            .first_token_delay(self.prompt_tokens, &self.mixed)
            .secs();
        let tpot = step + extra * self.mixed_steps;
        let ttft = step / 2.0 + mixed * self.steps_a_prompt + delay;
        [tpot * 1e3 * self.ratios[0], ttft * 1e3 * self.ratios[1]]
    }

    pub fn has_queue(&self) -> bool {
        self.ratios[1] > LONGEST_WAIT
    }
}
