//! What a run can measure.

use std::ops::{Index, IndexMut};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Measure {
    TtftP50,
    TtftP99,
    TpotMean,
    LatencyMean,
    /// Requests a second; items, where a request holds a batch.
    Throughput,
    TtftMean,
    TtftP90,
}

impl Measure {
    pub const ALL: [Self; 7] = [
        Self::TtftP50,
        Self::TtftP99,
        Self::TpotMean,
        Self::LatencyMean,
        Self::Throughput,
        Self::TtftMean,
        Self::TtftP90,
    ];

    pub fn column(self) -> &'static str {
        match self {
            Self::TtftP50 => "ttft_p50_ms",
            Self::TtftP99 => "ttft_p99_ms",
            Self::TtftMean => "ttft_mean_ms",
            Self::TtftP90 => "ttft_p90_ms",
            Self::TpotMean => "tpot_mean_ms",
            Self::LatencyMean => "latency_mean_ms",
            Self::Throughput => "throughput",
        }
    }
}

/// Something for each measure. Times are in milliseconds, as in the table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Measures<T = f64>([Option<T>; Measure::ALL.len()]);

impl<T: Copy> Measures<T> {
    pub fn from_fn(value: impl FnMut(Measure) -> Option<T>) -> Self {
        Self(Measure::ALL.map(value))
    }

    pub fn known(&self) -> impl Iterator<Item = (Measure, T)> {
        Measure::ALL
            .into_iter()
            .filter_map(|measure| Some((measure, self[measure]?)))
    }
}

impl<T: Copy> Default for Measures<T> {
    fn default() -> Self {
        Self::from_fn(|_| None)
    }
}

impl<T> Index<Measure> for Measures<T> {
    type Output = Option<T>;

    fn index(&self, measure: Measure) -> &Option<T> {
        &self.0[measure as usize]
    }
}

impl<T> IndexMut<Measure> for Measures<T> {
    fn index_mut(&mut self, measure: Measure) -> &mut Option<T> {
        &mut self.0[measure as usize]
    }
}
