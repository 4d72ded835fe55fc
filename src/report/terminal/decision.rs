//! The recommended design, or the nearest: its hardware, and what runs where.

use super::MOST_ROWS;
use crate::report::listing::lines;
use crate::report::{case, replicas, rivals, timing, words};
use crate::results::{DeploymentResult, DesignResult, Results};
use crate::units::grouped;

pub(super) fn summary(results: &Results, design: &DesignResult) -> String {
    let label = results.label(&design.name);
    let mut all = match words::why_not(design) {
        None if results.thin_evidence.is_empty() => vec![format!("* Recommended: {label}")],
        None => vec![format!("* Recommended, on thin evidence: {label}")],
        Some(why) => vec![
            format!("No design passes. The nearest is {label}:"),
            format!("  {why}"),
        ],
    };
    all.extend(
        rivals::cheaper(results)
            .iter()
            .map(|sentence| format!("  {sentence}")),
    );
    let rejections = replicas::rejections(design);
    all.extend(
        rejections
            .iter()
            .map(|sentence| format!("  Warning: {sentence}")),
    );
    all.push(format!("  name in the results: {}", design.name));
    for pool in design.pools.iter().filter(|pool| pool.count > 0) {
        all.push(format!("  {}: {}", pool.name, words::pool(pool)));
    }
    all.extend(design.deployments().map(deployment));
    for shared in results
        .featured
        .iter()
        .flat_map(|featured| &featured.shared_gpus)
        .take(MOST_ROWS)
    {
        all.push(format!(
            "  {} of {}: {}",
            words::count(shared.gpus, "GPU"),
            shared.pool,
            words::tenants(&shared.replicas)
        ));
    }
    for (name, jobs) in &design.jobs {
        let changed = jobs
            .speed
            .iter()
            .filter(|(_, speed)| speed.is_estimated || speed.speedup != 1.0);
        all.extend(changed.map(|(gpu, speed)| format!("  {name}: on {gpu}, {}", speed.source)));
    }
    for (name, jobs) in design
        .jobs
        .iter()
        .filter(|(_, jobs)| jobs.gpu_hours_by_pool.len() > 1)
    {
        let pools = jobs
            .gpu_hours_by_pool
            .iter()
            .map(|(pool, hours)| format!("{} in {pool}", grouped(*hours)));
        all.push(format!(
            "  {name}: GPU-hours held, {}",
            words::listed(pools)
        ));
    }
    let mut outlook = case::range_summary(results);
    outlook.extend(timing::runway(results));
    outlook.extend(timing::gap(results));
    all.extend(outlook.iter().map(|sentence| format!("  {sentence}")));
    all.extend(
        results
            .thin_evidence
            .iter()
            .map(|reason| format!("  Indicative only: {}.", reason.message)),
    );
    lines(all)
}

fn deployment(deployment: &DeploymentResult) -> String {
    let DeploymentResult {
        name,
        speed,
        mean_replicas,
        peak_replicas,
        ..
    } = deployment;
    let replicas = match deployment.has_scaled() {
        true => format!("{mean_replicas:.1} replicas on average, {peak_replicas} at most,"),
        false => words::count(deployment.replicas, "replica"),
    };
    let device = deployment.hardware();
    let worked_out = if deployment.worked_out {
        " (worked out)"
    } else {
        ""
    };
    let offload =
        words::offload(deployment).map_or(String::new(), |offload| format!(", {offload}"));
    format!("  {name}: {replicas} on {device}{offload}{worked_out}; speed: {speed}")
}
