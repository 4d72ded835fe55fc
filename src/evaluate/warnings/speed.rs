//! Where an estimated speed leaves the answer in doubt, and the benchmark that would settle it.

use indexmap::IndexSet;

use crate::diagnostic::{Warning, WarningKind};
use crate::perf::{Source, TYPICAL_BATCH};
use crate::results::{DeploymentResult, DesignResult, Launch, Results, ServiceResult};

/// Each is a reason to call the answer indicative.
pub(crate) fn of_speeds(results: &Results) -> Vec<Warning> {
    let Some(best) = results.best() else {
        return Vec::new();
    };
    let unvalidated = estimates(best).filter(|(_, own)| own.speed.expected_error.is_none());
    let mut warnings: Vec<Warning> = unvalidated
        .map(|(service, own)| {
            let message = format!(
                "the speed of `{}` on {} is an estimate whose error is not known",
                own.name,
                own.hardware()
            );
            Warning::new(
                WarningKind::UnvalidatedSpeed,
                message,
                benchmark(service, own),
            )
        })
        .collect();
    warnings.extend(close_call(results, best));
    warnings
}

fn estimates(design: &DesignResult) -> impl Iterator<Item = (&ServiceResult, &DeploymentResult)> {
    let all = design
        .services
        .values()
        .flat_map(|service| service.deployments.iter().map(move |own| (service, own)));
    all.filter(|(_, own)| own.speed.source >= Source::CarriedOver && own.peak_replicas > 0)
}

fn gpu_of<'a>(design: &'a DesignResult, deployment: &DeploymentResult) -> Option<&'a String> {
    let pool = design
        .pools
        .iter()
        .find(|pool| pool.name == deployment.pool)?;
    pool.gpu.as_ref()
}

/// Against the next best design that serves on other GPUs. On the same ones, an error would move
/// both alike.
fn close_call(results: &Results, best: &DesignResult) -> Option<Warning> {
    let gpus = |design| -> IndexSet<Option<&String>> {
        DesignResult::deployments(design)
            .map(|own| gpu_of(design, own))
            .collect()
    };
    let mut ranked = results.ranked().into_iter();
    let rival = ranked.find(|other| other.passes() && gpus(other) != gpus(best))?;
    let lead = rival.cost.total / best.cost.total - 1.0;
    // Of two alike, the last is taken, and the winner is the one to try.
    let errors = [rival, best].into_iter().flat_map(|design| {
        estimates(design).filter_map(move |(service, own)| {
            let error = own.speed.expected_error?.p90;
            Some((error * share_of_estimates(design), error, service, own))
        })
    });
    let (stake, error, service, own) = errors.max_by(|(a, ..), (b, ..)| a.total_cmp(b))?;
    let message = format!(
        "{} costs only {:.0}% more, and speeds may be off by {:.0}%",
        rival.label(&results.designs),
        lead * 100.0,
        error * 100.0
    );
    (0.0..stake)
        .contains(&lead)
        .then(|| Warning::new(WarningKind::CloseCall, message, benchmark(service, own)))
}

/// Of a design's GPUs, those whose number an error would move. Without jobs that is all of them.
fn share_of_estimates(design: &DesignResult) -> f64 {
    if design.jobs.is_empty() {
        return 1.0;
    }
    let gpus = |own: &DeploymentResult| {
        own.mean_replicas * f64::from(own.launch.as_ref().map_or(1, |launch| launch.gpus))
    };
    let estimated: f64 = estimates(design).map(|(_, own)| gpus(own)).sum();
    (estimated / design.gpus.max(1) as f64).min(1.0)
}

/// At the service's own lengths, and at three loads.
fn benchmark(service: &ServiceResult, deployment: &DeploymentResult) -> String {
    let Some(launch) = &deployment.launch else {
        return format!(
            "load-test `{}` on {} at a few batch sizes, and give the results to `gpuplan calibrate`",
            deployment.model, deployment.device
        );
    };
    let alone = Launch {
        role: None,
        ..launch.clone()
    };
    let start = alone
        .command("CHECKPOINT")
        .map_or(String::new(), |command| format!(" with `{command}`"));
    let mean = |tokens: u64| (tokens / service.completed.max(1)).max(2);
    let busy = (TYPICAL_BATCH * u64::from(launch.attention_dp)).min(launch.max_sequences.into());
    format!(
        "serve it on {}{start}, and run `for n in 4 {busy} {}; do vllm bench serve --model CHECKPOINT \
         --dataset-name random --random-input-len {} --random-output-len {} --ignore-eos \
         --max-concurrency $n --num-prompts $((10 * n)) --save-result --result-filename run-$n.json; \
         done; gpuplan calibrate run-*.json {} -o timing.toml`",
        deployment.device,
        busy * 4,
        mean(service.input_tokens),
        mean(service.output_tokens),
        launch.calibrate_flags(&deployment.model)
    )
}
