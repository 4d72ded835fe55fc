//! From `kv_offload` as typed to tokens, and the time that one takes to come back.

use crate::catalog::Catalog;
use crate::diagnostic::{Error, Result};
use crate::perf::{Device, DevicePart};
use crate::study::check::unused;
use crate::study::deployment_entry::{DeploymentEntry, OffloadEntry};
use crate::study::{Offload, ReplicaRole, Service};
use crate::units::{Bytes, FineTime};

/// Bytes a second into one H100, as measured by vLLM (blog, 2026-01-08).
const USUAL_BANDWIDTH: f64 = 50e9;

/// Of the node's memory that goes with a replica's GPUs. The rest is left to the engine, the system
/// and any jobs.
const SPARE_MEMORY: f64 = 0.5;

/// The second tier that is worth a try, where the study leaves it open. Only an SLA can show that it
/// pays.
pub(super) fn on_offer(
    entry: &DeploymentEntry,
    service: &Service,
    device: &Device,
    catalog: &Catalog,
) -> Option<OffloadEntry> {
    let DevicePart::Whole(gpus) = device.part else {
        return None;
    };
    let takes_prompts = entry.role != Some(ReplicaRole::Decode);
    let could_pay = takes_prompts && service.has_blocks() && !service.sla.is_empty();
    if entry.kv_offload.is_some() || !could_pay || catalog.model(&service.model).is_err() {
        return None;
    }
    let share = f64::from(gpus) / f64::from(device.node.gpus);
    let gib = (device.node.memory?.gib() * share - entry.memory.gib()) * SPARE_MEMORY;
    (gib >= 1.0).then(|| OffloadEntry {
        memory: Bytes::from_gib(gib.floor()),
        bandwidth: None,
    })
}

pub(super) fn resolve(
    entry: &DeploymentEntry,
    service: &Service,
    part: DevicePart,
    catalog: &Catalog,
) -> Result<Option<Offload>> {
    let Some(offload) = entry.kv_offload else {
        return Ok(None);
    };

    unused(
        &[("kv_offload", !service.has_blocks())],
        "to services with `prefix_cache = true`",
    )?;
    let model = catalog.model(&service.model).map_err(|_| {
        Error::new(format!(
            "the size of a token's cache in `{}` is not known",
            service.model
        ))
        .help("give the model's shape in a [models.NAME] table")
        .under("kv_offload")
    })?;
    let token_bytes = model
        .cache_bytes(entry.kv_precision.unwrap_or_default().bytes())
        .whole_token();
    let gpus = match part {
        DevicePart::Whole(gpus) => gpus,
        _ => 1,
    };
    let bandwidth = offload
        .bandwidth
        .map_or(USUAL_BANDWIDTH * f64::from(gpus), |given| given.0);
    Ok(Some(Offload {
        tokens: (offload.memory.0 as f64 / token_bytes) as u64,
        per_token: FineTime::from_secs_f64(token_bytes / bandwidth),
    }))
}
