//! Why no design passes, and what to do about it.

use super::words;
use crate::diagnostic::Error;
use crate::results::{Bottleneck, DesignResult, Enlarged, Results};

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
    let bottleneck = nearest
        .tightest()
        .and_then(|(_, verdict)| verdict.bottleneck);
    let help = match (bottleneck, smallest_changes(results, nearest)) {
        // A lower share would only promise to turn them away.
        (Some(Bottleneck::RequestsTooLarge), _) => {
            "raise `max_context` if the model allows it, or give each replica more GPUs".to_owned()
        }
        (_, Some(changes)) => changes,
        (Some(Bottleneck::ReplicaSpeed { .. }), None) => {
            "more hardware of this kind cannot help; relax the objective, or try a faster GPU or more GPUs for each \
             replica".to_owned()
        }
        _ => "widen the ranges in the study, add other node types, or relax the objective".to_owned(),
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

/// What would make the nearest design pass: more hardware, or a lower share where one objective is
/// missed and still kept for most.
fn smallest_changes(results: &Results, nearest: &DesignResult) -> Option<String> {
    let enlarged = results
        .search
        .as_ref()
        .and_then(|search| search.enlarged.as_ref());
    let (_, tightest) = nearest.tightest()?;
    let mut missed = nearest
        .verdicts()
        .map(|(_, verdict)| verdict)
        .filter(|verdict| !verdict.met);
    let is_alone = missed
        .all(|other| other.workload == tightest.workload && other.objective == tightest.objective);
    let share = (tightest.cautious() * 1000.0).floor() / 1000.0;
    let relaxed = (is_alone && share >= 0.5 && nearest.over_limits.is_empty())
        .then(|| format!("with `share = {share}` for {}", tightest.workload));
    let changes = [
        enlarged.map(|enlarged| with_more(results, enlarged)),
        relaxed,
    ];
    let changes = changes
        .into_iter()
        .flatten()
        .reduce(|first, second| format!("{first}; or {second}"))?;
    Some(format!("it would pass {changes}"))
}

fn with_more(results: &Results, enlarged: &Enlarged) -> String {
    let keys = enlarged
        .raised
        .iter()
        .map(|(key, amount)| format!("`{key} = {amount}`"));
    format!(
        "with {}, at {} in total{}",
        words::listed(keys),
        words::priced(&results.finance, enlarged.total),
        if enlarged.is_within_limits {
            ""
        } else {
            ", and higher limits"
        }
    )
}
