//! Steps that an LLM engine takes in one jump.

use crate::perf::StepLoad;
use crate::units::FineTime;

/// One step with prompts in it, or any number of decode steps with the same batch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Run {
    pub load: StepLoad,
    pub first: FineTime,
    /// How much longer each step is than the one before.
    pub growth: FineTime,
    pub steps: u64,
    pub end: FineTime,
}

impl Run {
    pub fn time_of(&self, steps: u64) -> FineTime {
        self.first * steps + self.growth * (steps * steps.saturating_sub(1) / 2)
    }

    /// The fewest steps that take at least `span`, which is shorter than the run.
    pub fn steps_covering(&self, span: FineTime) -> u64 {
        let growth = self.growth.secs();
        let span_secs = span.secs();
        let linear = self.first.secs() - growth / 2.0;
        let guess =
            2.0 * span_secs / (linear + (linear * linear + 2.0 * growth * span_secs).sqrt());
        // Floats only find the neighbourhood; whole numbers decide.
        let mut steps = (guess as u64).saturating_add(1).min(self.steps);
        while self.time_of(steps) < span {
            steps += 1;
        }
        while steps > 1 && self.time_of(steps - 1) >= span {
            steps -= 1;
        }
        steps
    }
}
