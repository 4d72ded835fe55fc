//! Whether it pays to keep prefill and decode apart.

use super::{Section, Topic};
use crate::report::words::{count, listed};
use crate::results::{Case, DeploymentResult, DesignResult, Separation};
use crate::units::{Money, grouped};

pub(super) fn section(case: &Case, best: &DesignResult) -> Section {
    let sentences = case
        .separation
        .iter()
        .map(|separation| sentence(separation, best));
    Section::new(Topic::Separation, sentences)
}

/// For each service that would cost less the other way.
pub(in crate::report) fn cheaper(case: &Case, best: &DesignResult) -> Vec<String> {
    let sentence = |separation: &Separation| {
        let way = if separation.is_separate {
            "together"
        } else {
            "apart"
        };
        let saving = saving(separation, best)?.whole();
        Some(format!(
            "With the prefill and decode of `{}` {way}, it would cost {saving} less.",
            separation.service
        ))
    };
    case.separation.iter().filter_map(sentence).collect()
}

fn saving(separation: &Separation, best: &DesignResult) -> Option<Money> {
    let saving = best.cost.total - separation.otherwise.as_ref()?.total;
    // Less than a hundredth is well within the error of the speeds.
    (saving > best.cost.total * 0.01 && !saving.rounds_to_zero()).then_some(saving)
}

fn sentence(separation: &Separation, best: &DesignResult) -> String {
    let Separation {
        service,
        is_separate,
        ..
    } = separation;
    let other_way = if *is_separate { "Together" } else { "Apart" };
    let is_cheaper = saving(separation, best).is_some();
    let pays = if is_cheaper != *is_separate {
        "pays"
    } else {
        "does not pay"
    };
    let verdict = format!("For `{service}`, it {pays} to separate prefill from decode.");
    let Some(other) = &separation.otherwise else {
        return format!("{verdict} {other_way}, no size that was tried keeps the SLAs.");
    };
    let how = match (is_cheaper, is_separate) {
        (false, _) => "",
        (true, false) => {
            " To plan for that, give it one deployment with `role = \"prefill\"` and one with `role = \"decode\"`."
        }
        (true, true) => " To plan for that, give it one deployment, without a `role`.",
    };
    format!(
        "{verdict} {other_way}, it takes {}: {} GPUs in all, for {} against {}.{how}",
        listed(separation.deployments.iter().map(replicas)),
        grouped(other.gpus as f64),
        other.total.whole(),
        best.cost.total.whole()
    )
}

fn replicas(deployment: &DeploymentResult) -> String {
    let role = deployment.launch.as_ref().and_then(|launch| launch.role);
    let noun = role.map_or("replica".to_owned(), |role| format!("{role} replica"));
    format!(
        "{} ({})",
        count(deployment.replicas, &noun),
        deployment.hardware()
    )
}
