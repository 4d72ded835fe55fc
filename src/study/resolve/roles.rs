//! Separate prefill and decode deployments: which a service may have, and what each does.

use crate::catalog::Catalog;
use crate::diagnostic::{Error, Result};
use crate::perf::{Device, DevicePart, Engine, ReplicaCost, Roofline};
use crate::study::check::unused;
use crate::study::deployment_entry::DeploymentEntry;
use crate::study::{KvTransfer, ReplicaRole, Service};

/// `all` are the deployments of the service, `entry` among them.
pub(super) fn check(
    entry: &DeploymentEntry,
    all: &[&DeploymentEntry],
    service: &Service,
) -> Result<()> {
    let is = |role| entry.role == Some(role);
    unused(
        &[(
            "kv_transfer",
            entry.kv_transfer.is_some() && !is(ReplicaRole::Prefill),
        )],
        "with `role = \"prefill\"`",
    )?;
    unused(
        &[(
            "draft_tokens",
            entry.draft_tokens.is_some() && is(ReplicaRole::Prefill),
        )],
        "to replicas that decode",
    )?;
    unused(
        &[(
            "kv_offload",
            entry.kv_offload.is_some() && is(ReplicaRole::Decode),
        )],
        "to replicas that take prompts",
    )?;
    if entry.role.is_none() {
        return Ok(());
    }
    unused(
        &[("role", !service.tiers.is_empty())],
        "to a service without `tiers`",
    )?;
    let name = &service.name;
    let refuse = |cause: String, help: String| Err(Error::new(cause).help(help).under("role"));
    if all.iter().any(|other| other.role.is_none()) {
        let cause = format!("only some deployments of `{name}` have a `role`");
        return refuse(cause, "give one to each, or to none".to_owned());
    }
    for role in [ReplicaRole::Prefill, ReplicaRole::Decode] {
        if all.iter().all(|other| other.role != Some(role)) {
            return refuse(
                format!("`{name}` has no {role} deployment"),
                format!("add one with `service = \"{name}\"` and `role = \"{role}\"`"),
            );
        }
    }
    Ok(())
}

pub(super) fn kv_transfer(
    entry: &DeploymentEntry,
    cost: &ReplicaCost,
    (engine, device): (&Engine, &Device),
    catalog: &Catalog,
) -> Result<KvTransfer> {
    let Some(role) = entry.role else {
        return Ok(KvTransfer::NONE);
    };
    unused(
        &[("role", matches!(cost, ReplicaCost::Batch(_)))],
        "to language models",
    )?;
    let is_time_sliced = matches!(device.part, DevicePart::TimeSliced(_));
    unused(
        &[("role", is_time_sliced)],
        "to replicas that share no GPU's time",
    )?;
    match (entry.kv_transfer, Roofline::new(catalog, engine, device)) {
        (Some(time), _) => Ok(KvTransfer::Fixed(time)),
        (None, Some(roofline)) => Ok(KvTransfer::PerToken(roofline.kv_transfer_per_token())),
        (None, None) if role == ReplicaRole::Decode => Ok(KvTransfer::NONE),
        (None, None) => Err(Error::new(format!(
            "the size of a cache of `{}` is not known",
            engine.model
        ))
        .help("give `kv_transfer`, or the model's shape in a [models.NAME] table")
        .under("role")),
    }
}

/// A rough figure for the seconds of a well-loaded replica that its part of one request takes.
pub(super) fn request_secs(
    role: Option<ReplicaRole>,
    cost: &ReplicaCost,
    most_at_once: u32,
    service: &Service,
) -> f64 {
    let typical = service.typical;
    let whole = cost.occupancy(most_at_once, typical.input_tokens, typical.output_tokens);
    let prompt = || cost.occupancy(most_at_once, typical.input_tokens, 0);
    match role {
        None => whole,
        Some(ReplicaRole::Prefill) => prompt(),
        Some(ReplicaRole::Decode) => (whole - prompt()).max(whole / 100.0),
    }
}
