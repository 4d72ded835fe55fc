//! Finding where a test turns from passing to failing.

use std::ops::RangeInclusive;

use crate::diagnostic::Result;
use crate::results::Edge;

/// The least number above `fails`, up to `passes`, that passes.
pub(crate) fn bisect(
    mut fails: u64,
    mut passes: u64,
    mut test: impl FnMut(u64) -> Result<bool>,
) -> Result<u64> {
    while passes - fails > 1 {
        let middle = fails.midpoint(passes);
        if test(middle)? {
            passes = middle;
        } else {
            fails = middle;
        }
    }
    Ok(passes)
}

/// The answer is within this ratio of the true edge, on the safe side.
const PRECISION: f64 = 1.02;

/// Searches from 1 outwards. None if the test fails even at the low end. A test that cannot be run,
/// such as a load too large to generate, ends the search there.
pub(crate) fn largest_factor(
    range: RangeInclusive<f64>,
    mut test: impl FnMut(f64) -> Result<bool>,
) -> Option<Edge> {
    let (least, most) = range.into_inner();
    let mut passes = None;
    let mut fails = None;
    let mut factor = 1.0_f64.clamp(least, most);
    while let Ok(is_passed) = test(factor) {
        if is_passed {
            passes = Some(factor);
        } else {
            fails = Some(factor);
        }
        // The edge is usually near 1, so the first step is short.
        let step = if 0.85 < factor && factor < 1.2 {
            1.25
        } else {
            2.0
        };
        factor = match (passes, fails) {
            (Some(low), Some(high)) if high / low > PRECISION => f64::sqrt(low * high),
            (Some(low), None) if low < most => most.min(low * step),
            (None, Some(high)) if high > least => least.max(high / step),
            _ => break,
        };
    }
    passes.map(|factor| Edge {
        factor,
        is_lower_bound: fails.is_none(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edge_is_found_from_either_side_and_never_overstated() {
        for truth in [0.3, 1.0, 1.1, 7.0] {
            let edge = largest_factor(0.1..=10.0, |factor| Ok(factor <= truth)).unwrap();
            assert!(
                edge.factor <= truth && edge.factor * PRECISION >= truth && !edge.is_lower_bound
            );
        }
        assert!(
            largest_factor(0.5..=4.0, |_| Ok(true))
                .is_some_and(|edge| edge.factor == 4.0 && edge.is_lower_bound)
        );
        assert!(largest_factor(0.5..=4.0, |_| Ok(false)).is_none());
    }
}
