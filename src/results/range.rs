//! How far the size could be off, by cause, and how sizing fared on the log's own later weeks.

use serde::{Deserialize, Serialize};

use crate::units::Money;

/// Sizes around the recommendation, which it always contains.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Range {
    pub gpus_low: u64,
    pub gpus_high: u64,
    /// As a design's `cost.total`.
    pub total_low: Money,
    pub total_high: Money,
    /// No size that was tried was enough, so the need lies above the high end.
    pub is_open_above: bool,
}

impl Range {
    pub fn at(gpus: u64, total: Money) -> Self {
        Self {
            gpus_low: gpus,
            gpus_high: gpus,
            total_low: total,
            total_high: total,
            is_open_above: false,
        }
    }

    pub fn include(&mut self, gpus: u64, total: Money) {
        self.gpus_low = self.gpus_low.min(gpus);
        self.gpus_high = self.gpus_high.max(gpus);
        self.total_low = self.total_low.min(total);
        self.total_high = self.total_high.max(total);
    }

    /// Money breaks ties, since an elastic pool's GPUs are its cap at any load.
    pub fn by_width(&self, other: &Self) -> std::cmp::Ordering {
        let in_gpus = |range: &Self| (range.is_open_above, range.gpus_high - range.gpus_low);
        let in_money = |range: &Self| range.total_high - range.total_low;
        in_gpus(self)
            .cmp(&in_gpus(other))
            .then(in_money(self).total_cmp(&in_money(other)))
    }
}

/// Why `size` gives no range for the workload.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum NoRange {
    Quick,
    NoRecommendation,
    /// `weeks` counts the scored weeks in which work arrives.
    ShortLog {
        weeks: u32,
        weeks_needed: u32,
    },
    DescribedWork {
        workload: String,
    },
    RepeatedLog,
    /// The study minimizes wait or latency, so its limits set the size.
    SetByLimits,
}

/// The range if the work runs slower or faster than was estimated.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SpeedRange {
    #[serde(flatten)]
    pub range: Range,
    /// The largest p90 error among the estimates, as a share.
    pub error: f64,
    /// The workloads whose speed is an estimate with a known error.
    pub estimated: Vec<String>,
    /// The others, which were slowed and sped up with them.
    pub also_varied: Vec<String>,
}

/// What a range comes from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Uncertainty {
    Workload,
    Forecast,
    Speed,
}

/// The winner resized on the earlier part of the log, and replayed on the later part.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Backtest {
    /// The scored length of each part.
    pub earlier_s: f64,
    pub later_s: f64,
    /// Sized on the earlier part, with the study's growth and headroom.
    pub gpus: u64,
    /// On the later part, with the same growth and no headroom.
    pub held: bool,
    /// The least of those tried with which it holds. Null if none was enough.
    pub headroom_needed: Option<f64>,
    pub most_headroom_tried: f64,
}
