//! What shapes a step beside the terms that a timing gives.

use crate::units::FineTime;

/// Two kinds of work overlap, but not perfectly: where both take as long, together they take a
/// quarter more than either.
#[inline]
pub(super) fn overlapped(first: f64, second: f64) -> f64 {
    let (longer, shorter) = (first.max(second), first.min(second));
    if shorter <= 0.0 {
        return longer;
    }
    let cube = 1.0 + (shorter / longer).powi(3);
    // Between 1 and 2, two of Halley's steps give a cube root in a third of the library's time.
    let closer = |root: f64| root * (root.powi(3) + 2.0 * cube) / (2.0 * root.powi(3) + cube);
    longer * closer(closer(0.74 + 0.26 * cube))
}

/// Parts of a replica that each serve requests of their own. A step waits for the busiest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Lanes {
    /// A pipeline has a batch in flight for each stage.
    pub stages: u32,
    /// Data-parallel ranks of a stage, which share its experts.
    pub ranks: u32,
}

impl Lanes {
    pub const ONE: Self = Self {
        stages: 1,
        ranks: 1,
    };

    pub fn count(self) -> u32 {
        self.stages * self.ranks
    }
}

/// How the weights of a timed mixture of experts are spread. Tokens choose evenly and
/// independently.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Routing {
    /// The share of the weights that belongs to routed experts.
    pub expert_share: f64,
    /// The share of those that one token uses.
    pub active_share: f64,
}

impl Routing {
    /// Of all the weights.
    pub fn unread(self, tokens: u64) -> f64 {
        self.expert_share * (1.0 - self.active_share).powf(tokens as f64)
    }
}

/// The routed experts' part of a step, on the busiest GPU.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct ExpertCost {
    /// To read all of them.
    pub reading: FineTime,
    pub compute_per_token: FineTime,
    /// Copying a token to its experts and back.
    pub per_token: FineTime,
    pub active_share: f64,
    /// The variance of an expert's popularity, whose mean is 1.
    pub skew: f64,
    /// How far the busiest GPU is above the mean, for a quantity that varies by 1 among experts.
    pub imbalance: f64,
}

impl ExpertCost {
    /// The share of the experts that so many tokens choose, if popularity is gamma distributed.
    fn touched(&self, tokens: f64) -> f64 {
        let further = (tokens - 1.0).max(0.0) * self.active_share;
        1.0 - (1.0 - self.active_share) * (1.0 + further * self.skew).powf(-1.0 / self.skew)
    }

    pub fn time(&self, tokens: u64) -> FineTime {
        let touched = self.touched(tokens as f64);
        let busiest = (touched + self.imbalance * (touched * (1.0 - touched)).sqrt()).min(1.0);
        let compute = self.compute_per_token * tokens;
        let matmuls = overlapped(self.reading.secs() * busiest, compute.secs());
        FineTime::from_secs_f64(matmuls) + self.per_token * tokens
    }
}

/// Low-rank adapters, which requests are taken to choose evenly and independently.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct AdapterCost {
    pub count: u32,
    pub per_step: FineTime,
    /// For each adapter that the step uses.
    pub reading: FineTime,
    pub per_token: FineTime,
}

impl AdapterCost {
    pub fn time(&self, requests: u64, tokens: u64) -> FineTime {
        let count = f64::from(self.count);
        let used = count * (1.0 - (1.0 - 1.0 / count).powf(requests as f64));
        let reading = FineTime::from_secs_f64(self.reading.secs() * used);
        self.per_step + reading + self.per_token * tokens
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct StepShape {
    pub lanes: Lanes,
    /// Tokens that a step puts through the matrices for each decoding sequence.
    pub verified_tokens: u64,
    /// Tokens that it yields for each.
    pub tokens_per_step: f64,
    pub routing: Option<Routing>,
    pub adapters: Option<AdapterCost>,
    // Only the datasheet model has the rest.
    pub experts: Option<ExpertCost>,
    pub per_near_token: FineTime,
    pub per_near_pair: FineTime,
    /// A step with prompts cannot replay a recorded graph, so the host launches its kernels one
    /// by one, while the GPU works.
    pub launching: FineTime,
    /// The most steps that a prompt is held back, so that all ranks start theirs together.
    pub gathering_steps: f64,
}

impl Default for StepShape {
    fn default() -> Self {
        Self {
            lanes: Lanes::ONE,
            verified_tokens: 1,
            tokens_per_step: 1.0,
            routing: None,
            adapters: None,
            experts: None,
            per_near_token: FineTime::ZERO,
            per_near_pair: FineTime::ZERO,
            launching: FineTime::ZERO,
            gathering_steps: 0.0,
        }
    }
}

impl StepShape {
    pub fn times_mut(&mut self) -> impl Iterator<Item = &mut FineTime> {
        let adapters = self
            .adapters
            .iter_mut()
            .flat_map(|cost| [&mut cost.per_step, &mut cost.reading, &mut cost.per_token]);
        let experts = self.experts.iter_mut().flat_map(|cost| {
            [
                &mut cost.reading,
                &mut cost.compute_per_token,
                &mut cost.per_token,
            ]
        });
        let own = [
            &mut self.per_near_token,
            &mut self.per_near_pair,
            &mut self.launching,
        ];
        own.into_iter().chain(adapters).chain(experts)
    }
}
