//! Wait or latency against cost.

use serde::{Deserialize, Serialize};

use super::DesignResult;
use crate::units::Money;

/// A design that keeps the SLAs, and has less delay than any cheaper one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SpendPoint {
    pub design: String,
    pub upfront: Money,
    pub total: Money,
    pub mean_s: f64,
    pub is_within_limits: bool,
}

/// Cheapest first, among the designs that complete as much as `best`. It passes through `best`, and
/// is over the limits from there on.
pub(crate) fn spend_curve(designs: &[DesignResult], best: &DesignResult) -> Vec<SpendPoint> {
    let Some(least) = best.delay else {
        return Vec::new();
    };
    let point = |design: &DesignResult| {
        let delay = design.delay?;
        let is_comparable = design.meets_sla && delay.completed >= least.completed;
        let is_beyond = delay.mean_s < least.mean_s && design.by_cost(best).is_gt();
        (is_comparable && (design.passes() || is_beyond)).then(|| SpendPoint {
            design: design.name.clone(),
            upfront: design.cost.upfront,
            total: design.cost.total,
            mean_s: delay.mean_s,
            is_within_limits: design.passes(),
        })
    };
    let mut points: Vec<SpendPoint> = designs.iter().filter_map(point).collect();
    points.sort_by(|a, b| {
        a.total
            .total_cmp(&b.total)
            .then(a.mean_s.total_cmp(&b.mean_s))
    });
    let mut curve: Vec<SpendPoint> = Vec::new();
    for point in points {
        if curve.last().is_none_or(|last| point.mean_s < last.mean_s) {
            curve.push(point);
        }
    }
    curve
}
