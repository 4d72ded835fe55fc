//! How a set of values is spread.

use serde::{Deserialize, Serialize};

/// The mean and the maximum are exact. So are percentiles, up to a million values; beyond, they
/// come from a sample.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Spread {
    pub mean: f64,
    pub p50: f64,
    pub p95: f64,
    pub p99: f64,
    pub max: f64,
}

impl Spread {
    pub(crate) fn from_values(values: impl Iterator<Item = f64>) -> Option<Self> {
        const MOST_KEPT: usize = 1 << 20;
        let mut kept = Vec::new();
        let mut stride = 1_u64;
        let mut count = 0_u64;
        let mut sum = 0.0;
        let mut max = f64::MIN;
        for value in values {
            if count & (stride - 1) == 0 {
                kept.push(value);
            }
            count += 1;
            sum += value;
            max = max.max(value);
            if kept.len() == MOST_KEPT {
                kept = kept.into_iter().step_by(2).collect();
                stride *= 2;
            }
        }
        let last = kept.len().checked_sub(1)?;
        let [p50, p95, p99] = [50, 95, 99].map(|percent| {
            let rank = ((last + 1) * percent).div_ceil(100) - 1;
            *kept.select_nth_unstable_by(rank, f64::total_cmp).1
        });
        Some(Self {
            mean: sum / count as f64,
            p50,
            p95,
            p99,
            max,
        })
    }
}
