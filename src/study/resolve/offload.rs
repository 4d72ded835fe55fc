//! From `kv_offload` as typed to tokens, and the time that one takes to come back.

use crate::catalog::Catalog;
use crate::diagnostic::{Error, Result};
use crate::perf::DevicePart;
use crate::study::check::unused;
use crate::study::deployment_entry::DeploymentEntry;
use crate::study::{Offload, PrefixCache, Service};
use crate::units::FineTime;

/// Bytes a second into one H100, as measured by vLLM (blog, 2026-01-08).
const USUAL_BANDWIDTH: f64 = 50e9;

pub(super) fn resolve(
    entry: &DeploymentEntry,
    service: &Service,
    part: DevicePart,
    catalog: &Catalog,
) -> Result<Option<Offload>> {
    let Some(offload) = entry.kv_offload else {
        return Ok(None);
    };
    let has_no_blocks = service.prefix_cache != Some(PrefixCache::Blocks);
    unused(
        &[("kv_offload", has_no_blocks)],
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
