//! The error in the speed model at which the winner is too small, or too large.

use super::{fewer_nodes_would_do, sla_missed};
use crate::case::Subject;
use crate::evaluate::largest_factor;
use crate::results::{Sensitivity, Varied};
use crate::study::Design;

pub(super) fn sensitivity(
    Subject {
        planner, design, ..
    }: Subject,
    smaller: Option<&Design>,
) -> Sensitivity {
    let holds =
        |design: &Design, factor: f64| planner.holds(design, &planner.required.slowed(factor));
    let slowest = largest_factor(1.0..=2.0, |factor| holds(design, factor));
    let fewer_would_do =
        smaller.and_then(|smaller| largest_factor(0.5..=1.0, |factor| holds(smaller, factor)));
    let down = fewer_would_do.map(|edge| fewer_nodes_would_do(edge.factor - 1.0));
    let up = slowest
        .filter(|edge| !edge.is_lower_bound)
        .map(|edge| sla_missed(edge.factor - 1.0));

    let mut notes = Vec::new();
    if slowest.is_some_and(|edge| edge.is_lower_bound) {
        notes.push("it holds at half the speed".to_owned());
    }
    let errors = design
        .deployments
        .iter()
        .filter_map(|deployment| deployment.speed.provenance.expected_error);
    if let Some(p90) = errors.map(|error| error.p90).reduce(f64::max) {
        notes.push(format!(
            "nine in ten predicted speeds of services are within {:.0}%",
            p90 * 100.0
        ));
    }
    Sensitivity::new(
        Varied::Speed,
        down,
        up,
        (!notes.is_empty()).then(|| notes.join("; ")),
    )
}
