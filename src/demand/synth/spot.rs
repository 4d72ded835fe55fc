//! Spot capacity that is mostly there, and lost several nodes at a time.

use rand::RngExt;

use crate::random::stream;
use crate::trace::{Availability, log_normal};
use crate::units::Time;

pub(crate) fn spot(nodes: u32, length: Time, seed: u64) -> Availability {
    /// Losses come together: this share of them takes every node.
    const TOTAL_LOSSES: f64 = 0.3;
    let mut random = stream(seed, "synth spot", 0);
    let mut changes = Vec::new();
    let mut now = Time::ZERO;
    let mut available = nodes;
    while now < length {
        changes.push((now, available));
        let median_minutes = if available == nodes { 150.0 } else { 30.0 };
        now += Time::MINUTE * (5 + log_normal(median_minutes, 1.1, &mut random) as u64);
        available = if available == nodes {
            if random.random_bool(TOTAL_LOSSES) {
                0
            } else {
                random.random_range(0..nodes.max(1))
            }
        } else if random.random_bool(0.7) {
            nodes
        } else {
            random.random_range(available + 1..=nodes)
        };
    }
    Availability {
        changes,
        period: None,
    }
}
