//! Why no design passes, and what to do about it.

use super::words;
use crate::diagnostic::Error;
use crate::results::{Bottleneck, Results};

/// None where one does pass.
pub(crate) fn explain(results: &Results) -> Option<Error> {
    let nearest = results
        .featured_design()
        .filter(|_| results.recommended.is_none())?;
    if let Some(enough) = results.ranked().into_iter().find(|design| design.meets_sla) {
        let why = words::why_not(enough)?;
        let cause = format!(
            "no design meets the SLAs within the limits; {} meets them, but its {why}",
            results.label(&enough.name)
        );
        return Some(
            Error::new(cause).help("raise the limit, relax an objective, or plan for less demand"),
        );
    }
    let help = match nearest
        .tightest()
        .and_then(|(_, verdict)| verdict.bottleneck)
    {
        Some(Bottleneck::ReplicaSpeed { .. }) => {
            "more hardware of this kind cannot help; relax the objective, or try a faster GPU or more GPUs for each \
             replica"
        }
        _ => "widen the ranges in the study, add other node types, or relax the objective",
    };
    let why = words::why_not(nearest)?;
    Some(
        Error::new(format!(
            "no design meets every SLA; in the nearest, {}, {why}",
            results.label(&nearest.name)
        ))
        .help(help),
    )
}
