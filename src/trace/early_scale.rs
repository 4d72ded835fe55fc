//! A small `scale` is applied while arrivals are generated, where there would be too many to make
//! first and thin afterwards.

use super::spec::TraceSpec;
use super::tally::Tally;

/// Fewer are thinned afterwards, so that a larger load holds a smaller one.
const MANY_ARRIVALS: f64 = 1e7;

/// The share to generate of an `expected` number of arrivals.
pub(crate) fn early_scale(expected: f64, spec: &TraceSpec, tally: &mut Tally) -> f64 {
    let is_due = expected > MANY_ARRIVALS && !tally.is_scaled;
    let share = spec
        .scale
        .filter(|scale| is_due && 0.0 < *scale && *scale < 1.0);
    tally.is_scaled |= share.is_some();
    share.unwrap_or(1.0)
}
