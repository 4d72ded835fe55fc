//! The parts of a pool that one replica might take.

use crate::catalog::{Model, ProfileId};
use crate::diagnostic::{Error, Result};
use crate::perf::{DevicePart, Layout};
use crate::study::check::{Under, unused};
use crate::study::deployment_entry::DeploymentEntry;
use crate::study::{Pool, Sharing};
use crate::units::Gpus;

/// What a replica might take in a pool, smallest first. More than one only where the study
/// leaves it open.
pub(super) fn stated_or_open(
    entry: &DeploymentEntry,
    pool: &Pool,
    has_replicas: bool,
) -> Result<Vec<DevicePart>> {
    let is_time_sliced = matches!(pool.sharing, Sharing::TimeSlice { .. });
    unused(
        &[("gpu_memory", entry.gpu_memory.is_some() && !is_time_sliced)],
        "in a pool with `sharing = \"time-slice\"`",
    )?;
    unused(
        &[("gpus", entry.gpus.is_some() && entry.slice.is_some())],
        "without `slice`; a replica cannot span slices",
    )?;
    if let Some(name) = &entry.slice {
        let no_mig = || {
            Error::new(format!("pool `{}` has no slices", pool.name))
                .help("give it `sharing = \"mig\"`")
        };
        let (mig, _) = pool.mig().ok_or_else(no_mig).under(&["slice"])?;
        return Ok(vec![DevicePart::Slice(
            mig.profile(name).under(&["slice"])?,
        )]);
    }
    let slot_memory = || {
        entry
            .gpu_memory
            .unwrap_or(pool.gpu_memory().scaled(pool.sharing.slot().count()))
    };
    let wholes = (0..7)
        .map(|power| 1 << power)
        .filter(|count| *count == 1 || (!has_replicas && *count <= pool.node.gpus));
    let wholes = wholes.map(DevicePart::Whole);
    Ok(match (entry.gpus, &pool.sharing, pool.mig()) {
        (Some(Gpus::ZERO), ..) => vec![DevicePart::Cpu],
        (None, ..) if pool.node.gpus == 0 => vec![DevicePart::Cpu],
        (None, _, Some((mig, plan))) => {
            let mut profiles: Vec<ProfileId> = (0..mig.profiles.len() as ProfileId)
                .filter(|id| plan.offers(*id))
                .collect();
            profiles.sort_by_key(|id| (mig.share(*id), mig.get(*id).memory));
            profiles
                .into_iter()
                .map(DevicePart::Slice)
                .chain(wholes.filter(|_| plan.offers_whole_gpus()))
                .collect()
        }
        (None | Some(Gpus::ONE), Sharing::TimeSlice { .. }, _) => {
            vec![DevicePart::TimeSliced(slot_memory())]
        }
        (None, Sharing::Mps { .. }, _) => vec![DevicePart::Fraction(pool.sharing.slot())],
        (None, Sharing::Fraction, _) if !has_replicas => [8, 4, 2]
            .map(|parts| DevicePart::Fraction(Gpus::ratio(1, parts)))
            .into_iter()
            .chain(wholes)
            .collect(),
        (None, ..) => wholes.collect(),
        (Some(gpus), ..) if !gpus.is_fraction() => vec![DevicePart::Whole(gpus.rounded_up())],
        (Some(gpus), Sharing::Fraction, _) if gpus < Gpus::ONE => {
            vec![DevicePart::Fraction(gpus)]
        }
        (Some(gpus), Sharing::Mps { slots }, _) if gpus < Gpus::ONE => {
            vec![DevicePart::Fraction(
                pool.sharing.slot()
                    * ((gpus.count() * f64::from(*slots) - 1e-6).ceil() as u32).max(1),
            )]
        }
        (Some(gpus), ..) => {
            let help = "give whole GPUs, or less than one in a pool with `sharing = \"fraction\"` or \
                     `\"mps\"`";
            return Err(Error::new(format!(
                "pool `{}` cannot give a replica {gpus} GPUs",
                pool.name
            ))
            .help(help)
            .under("gpus"));
        }
    })
}

/// `fewest` is the GPUs of the smallest replica on one node, if one fits.
pub(super) fn on_several_nodes(
    pool: &Pool,
    model: Option<&Model>,
    fewest: Option<u32>,
) -> Vec<DevicePart> {
    let Some(model) = model.filter(|_| pool.sharing == Sharing::None) else {
        return Vec::new();
    };
    let sizes = Layout::sizes_beyond_a_node(model, &pool.node, fewest);
    let within_pool = sizes.filter(|gpus| u64::from(*gpus) <= pool.gpus());
    within_pool.map(DevicePart::Whole).collect()
}
