//! What a study that minimizes wait or latency ranks its designs by.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

/// Of all jobs or of all requests, at the load that the SLAs must hold at.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Delay {
    /// The share that was completed.
    pub completed: f64,
    /// Their mean wait or latency.
    pub mean_s: f64,
}

impl Delay {
    /// Nothing could be better.
    pub const NONE: Self = Self {
        completed: 1.0,
        mean_s: 0.0,
    };

    /// The better is the lesser. A short wait counts for nothing if it comes of leaving work undone.
    pub fn rank(&self, other: &Self) -> Ordering {
        let by_work = other.completed.total_cmp(&self.completed);
        by_work.then(self.mean_s.total_cmp(&other.mean_s))
    }
}
