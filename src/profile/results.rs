//! What `profile` saves. Shares run from 0 to 1, and a figure that the input cannot give is null.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Spread;
use crate::diagnostic::Warning;
use crate::trace::{HiddenDemand, NodeGroup};
use crate::units::{Money, Time};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Profile {
    pub version: u32,
    /// Of weekdays and hours.
    pub timezone: String,
    pub traces: Vec<TraceProfile>,
    pub telemetry: Option<TelemetryProfile>,
    pub nodes: Vec<NodeGroup>,
    pub drift: Option<Vec<Drift>>,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, derive_more::Display,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Items {
    #[default]
    #[display("requests")]
    Requests,
    #[display("jobs")]
    Jobs,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TraceProfile {
    pub path: String,
    pub kind: Items,
    pub format: String,
    pub is_assumed: bool,
    /// The items that can be replayed.
    pub count: u64,
    /// From the first arrival to the last.
    pub span_s: f64,
    pub start: Option<String>,
    /// As recorded, so only for jobs.
    pub gpu_hours: Option<f64>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub load: Option<Load>,
    pub growth: Option<Growth>,
    pub by_class: Vec<Subtotal>,
    pub by_team: Vec<Subtotal>,
    pub by_model: Vec<Subtotal>,
    pub by_gpu: Vec<Subtotal>,
    /// From the smallest jobs up.
    pub by_size: Vec<Subtotal>,
    /// Keyed by what is measured and its unit, such as `wait_s`.
    pub distributions: IndexMap<String, Spread>,
    pub hidden: HiddenDemand,
    pub skipped: IndexMap<String, u64>,
    pub notes: Vec<String>,
    pub warnings: Vec<Warning>,
}

// Keys of `TraceProfile::distributions` that are looked up again.
pub(super) const WAIT_KEY: &str = "wait_s";
pub(super) const ELIGIBLE_WAIT_KEY: &str = "eligible_wait_s";

/// Requests a second, or GPUs in use, averaged over steps of time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Load {
    pub step_s: f64,
    pub mean: f64,
    pub p95: f64,
    pub peak: f64,
    pub peak_to_mean: f64,
    /// From Monday, then by hour. These three are empty for a log without dates.
    pub by_weekday_and_hour: Vec<Vec<Option<f64>>>,
    pub by_weekday: Vec<Option<f64>>,
    pub by_hour: Vec<Option<f64>>,
}

/// A steady rate of growth fitted to whole weeks; 0.4 is 40% a year.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Growth {
    /// Requests, or GPU-hours submitted, in every week, whether it was fitted or not.
    pub weeks: Vec<f64>,
    pub per_year: f64,
    /// A 95% interval.
    pub low: f64,
    pub high: f64,
    /// Indices of the `weeks` that were left out, as the log lacks all or part of them.
    #[serde(default)]
    pub incomplete_weeks: Vec<usize>,
    /// Indices of those that were left out for lying far from the trend.
    #[serde(default)]
    pub outlier_weeks: Vec<usize>,
}

impl Growth {
    pub fn fitted_weeks(&self) -> usize {
        let left_out = self.incomplete_weeks.len() + self.outlier_weeks.len();
        self.weeks.len().saturating_sub(left_out)
    }

    /// The interval leaves out zero, by enough to show in a whole percentage.
    pub fn is_clear(&self) -> bool {
        self.low > 0.005 || self.high < -0.005
    }

    // The report and the draft share these words, and the draft cannot use `report`.

    pub fn rate_in_words(rate: f64) -> String {
        if rate > 10.0 {
            return "over +1,000%".to_owned();
        }
        // An integer has no negative zero.
        format!("{:+}%", (rate * 100.0).round() as i64)
    }

    pub fn interval_in_words(&self) -> String {
        let [low, high] = [self.low, self.high].map(Self::rate_in_words);
        format!("95% interval from {low} to {high} a year")
    }

    pub fn weeks_in_words(&self) -> String {
        let weeks = self.weeks.len();
        let left_out = match (self.incomplete_weeks.len(), self.outlier_weeks.len()) {
            (0, 0) => return format!("{weeks} weeks"),
            (incomplete, 0) => format!("{incomplete} incomplete"),
            (0, outliers) => format!("{outliers} outlying"),
            (incomplete, outliers) => format!("{incomplete} incomplete and {outliers} outlying"),
        };
        let fitted = self.fitted_weeks();
        format!("{fitted} of {weeks} weeks, leaving out {left_out}")
    }
}

/// The work of one class, team, model, GPU type or size.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Subtotal {
    pub name: String,
    pub count: u64,
    /// Of the GPU-hours of jobs, or of the number of requests.
    pub share: f64,
    pub per_week: Option<f64>,
    /// For requests, an estimate that the trace's notes explain.
    pub gpu_hours_per_week: Option<f64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Thresholds {
    pub idle_below: f64,
    pub idle_for_s: f64,
    pub low_below: f64,
    pub high_above: f64,
    /// Added to a peak when choosing hardware to hold it.
    pub buffer: f64,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            idle_below: 0.05,
            idle_for_s: (Time::MINUTE * 30).secs(),
            low_below: 0.3,
            high_above: 0.85,
            buffer: 0.25,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TelemetryProfile {
    pub files: Vec<String>,
    pub thresholds: Thresholds,
    pub gpus: Vec<Usage>,
    pub workloads: Vec<Usage>,
    pub hosts: IndexMap<String, HostUsage>,
    /// These two overlap where a GPU is both idle at times and too large, so they do not add up.
    pub idle_cost_per_month: Option<Money>,
    pub saving_per_month: Option<Money>,
    pub notes: Vec<String>,
    pub warnings: Vec<Warning>,
}

/// Of a GPU, a slice, or the GPUs of a workload.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Usage {
    pub name: String,
    /// The catalog's name, where it knows the GPU.
    pub gpu: Option<String>,
    pub slice: Option<String>,
    pub samples: u64,
    /// GPU-hours that the samples cover.
    pub observed_hours: Option<f64>,
    pub compute: Option<Spread>,
    pub sm: Option<Spread>,
    pub tensor: Option<Spread>,
    pub bandwidth: Option<Spread>,
    pub memory_gib: Option<Spread>,
    pub memory_total_gib: Option<f64>,
    pub power_w: Option<Spread>,
    pub host: HostUsage,
    pub level: Option<Level>,
    pub bottleneck: Option<Bottleneck>,
    /// The share of the observed time in long idle spells.
    pub idle: Option<f64>,
    pub cost_per_month: Option<Money>,
    pub idle_cost_per_month: Option<Money>,
    pub fits: Option<Fit>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct HostUsage {
    pub cpu: Option<Spread>,
    pub ram: Option<Spread>,
    pub io_wait: Option<Spread>,
    pub swap: Option<Spread>,
    pub network_in_mb_per_s: Option<Spread>,
}

/// Sustained use: `Low` is a p95 under the low threshold, and `High` a median over the high one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Level {
    #[display("low")]
    Low,
    #[display("normal")]
    Normal,
    #[display("high")]
    High,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Bottleneck {
    #[display("GPU compute")]
    Compute,
    #[display("GPU bandwidth")]
    Bandwidth,
    #[display("GPU memory")]
    Memory,
    #[display("starved: CPU")]
    StarvedByCpu,
    #[display("starved: I/O")]
    StarvedByIo,
    #[display("starved: RAM")]
    StarvedByRam,
    /// Little used, on a host with room to spare.
    #[display("oversized")]
    Oversized,
    /// Little used, with no host metrics to say why.
    #[display("oversized or starved")]
    OversizedOrStarved,
    #[display("no work")]
    NoWork,
    #[display("none")]
    None,
}

/// The cheapest GPU or slice that holds the peak and the buffer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Fit {
    pub gpu: String,
    pub slice: Option<String>,
    pub saving_per_month: Money,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Drift {
    pub of: String,
    pub figure: String,
    pub before: Option<f64>,
    pub now: Option<f64>,
}
