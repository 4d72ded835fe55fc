//! Whether objectives were kept.

use serde::{Deserialize, Serialize};

use super::Bottleneck;
use crate::study::Clause;

/// Every objective under one condition.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Check {
    pub condition: String,
    pub met: bool,
    pub objectives: Vec<Verdict>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub(crate) struct Verdict {
    pub workload: String,
    /// `clauses` in words.
    pub objective: String,
    #[serde(default)]
    pub clauses: Vec<Clause>,
    pub share: f64,
    /// On the first seed or, with `draws`, the mean over them.
    pub attained: f64,
    pub met: bool,
    /// For the mean over the seeds, with 95% confidence.
    pub interval: Option<[f64; 2]>,
    /// Where a grown load was drawn more than once.
    #[serde(default)]
    pub draws: Option<OverDraws>,
    pub windows: Option<Windows>,
    /// `bottleneck` in words.
    pub binds: Option<String>,
    /// For an objective that is missed.
    #[serde(default)]
    pub bottleneck: Option<Bottleneck>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Windows {
    pub counted: usize,
    pub missed: usize,
    /// The share over all windows together.
    pub overall: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct OverDraws {
    pub count: usize,
    /// Half of the 95% interval of the mean.
    pub noise: f64,
}

impl Check {
    pub fn verdicts(&self) -> impl Iterator<Item = (&Self, &Verdict)> {
        self.objectives.iter().map(move |verdict| (self, verdict))
    }
}

impl Verdict {
    /// The figure that decides.
    pub fn cautious(&self) -> f64 {
        self.interval
            .map_or(self.attained, |[low, _]| low.min(self.attained))
    }

    /// The noise of the draws, where the objective lies within it. A verdict on fewer than four was
    /// too far from its objective to need more, and so few say nothing of the noise.
    pub fn telling_noise(&self) -> Option<f64> {
        let noise = self.draws.filter(|draws| draws.count >= 4)?.noise;
        (noise > self.margin().abs()).then_some(noise)
    }

    pub fn margin(&self) -> f64 {
        self.cautious() - self.share
    }
}
