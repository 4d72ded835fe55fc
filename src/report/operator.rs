//! The recommended sharing of GPUs, as files for NVIDIA's mig-parted and Kubernetes device plugin.

use indexmap::{IndexMap, IndexSet};

use super::chart::short;
use crate::results::{DesignResult, PoolResult, Slice};
use crate::study::SharingKind;

const FILE_START: &str = "# Written by gpuplan for ";
pub(super) const MIG_FILE: &str = "mig-parted.yaml";

/// The device plugin takes one setting a file, so each pool that needs one has its own.
pub(super) fn plugin_file(number: usize) -> String {
    if number == 1 {
        "device-plugin.yaml".to_owned()
    } else {
        format!("device-plugin-{number}.yaml")
    }
}

pub(super) fn files(design: &DesignResult) -> Vec<(String, String)> {
    let pools = || design.pools.iter().filter(|pool| pool.count > 0);
    let mut names = IndexSet::new();
    let configs: String = pools()
        .filter(|pool| pool.sharing == SharingKind::Mig)
        .map(|pool| mig(pool, &mut names))
        .collect();
    let mig = (!configs.is_empty()).then(|| {
        let how = "# Choose a configuration for each node with the label nvidia.com/mig.config.\n\
            # Pods can ask for these slices only under the strategy `mixed`: set the GPU Operator's\n\
            # mig.strategy, or the device plugin's migStrategy.";
        (
            MIG_FILE.to_owned(),
            format!("{how}\nversion: v1\nmig-configs:\n{configs}"),
        )
    });
    let plugins = pools()
        .filter_map(plugin)
        .zip(1..)
        .map(|(text, number)| (plugin_file(number), text));
    mig.into_iter()
        .chain(plugins)
        .map(|(name, text)| {
            (
                name,
                format!("{FILE_START}{}\n{text}", remark(&design.name)),
            )
        })
        .collect()
}

/// Some YAML readers also end a line at Unicode's separators.
pub(super) fn remark(text: &str) -> String {
    short(text, 200).replace(['\u{2028}', '\u{2029}', '\u{feff}'], " ")
}

fn about(pool: &PoolResult) -> String {
    remark(&format!(
        "Pool {}: {} × {}",
        pool.name, pool.count, pool.node
    ))
}

/// A Kubernetes label's value that is not yet taken.
fn label(pool: &str, layout: Option<usize>, taken: &mut IndexSet<String>) -> String {
    let words: Vec<&str> = pool
        .split(|letter: char| !letter.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let stem: String = format!("gpuplan-{}", words.join("-"))
        .chars()
        .take(48)
        .collect();
    let mut name = stem.trim_end_matches('-').to_owned()
        + &layout.map_or(String::new(), |number| format!("-{number}"));
    while taken.contains(&name) {
        name += &format!("-{}", taken.len());
    }
    taken.insert(name.clone());
    name
}

fn mig(pool: &PoolResult, names: &mut IndexSet<String>) -> String {
    let mut config = |number: Option<usize>, body: String| {
        format!(
            "  {}:\n    - devices: all\n{body}",
            label(&pool.name, number, names)
        )
    };
    let (note, configs) = match pool.layouts.as_slice() {
        [] => (
            "  # The plan cuts slices as work asks for them, which takes a dynamic allocator. \
             This only turns MIG on.\n",
            config(
                None,
                "      mig-enabled: true\n      mig-devices: {}\n".to_owned(),
            ),
        ),
        [only] => ("", config(None, devices(only))),
        several => (
            "  # The plan changes between these layouts. mig-parted does not do that by itself.\n",
            several
                .iter()
                .zip(1..)
                .map(|(layout, number)| config(Some(number), devices(layout)))
                .collect(),
        ),
    };
    format!("  # {}\n{note}{configs}", about(pool))
}

fn devices(layout: &[Slice]) -> String {
    if layout.is_empty() {
        return "      mig-enabled: false\n".to_owned();
    }
    let mut counts = IndexMap::new();
    for slice in layout {
        *counts.entry(&slice.profile).or_insert(0) += 1;
    }
    // A JSON string is a YAML string too.
    let line = |(profile, count): (&String, u32)| {
        format!("        {}: {count}\n", serde_json::json!(remark(profile)))
    };
    "      mig-enabled: true\n      mig-devices:\n".to_owned()
        + &counts.into_iter().map(line).collect::<String>()
}

/// The plugin refuses fewer than two replicas, which would share nothing.
fn plugin(pool: &PoolResult) -> Option<String> {
    let slots = pool.slots.filter(|slots| *slots >= 2)?;
    let kind = if pool.sharing == SharingKind::Mps {
        "mps:\n    # A plan may give a pod several slots. Plugins built before May 2026 refuse that even so.\n    \
         failRequestsGreaterThanOne: false"
    } else {
        "timeSlicing:"
    };
    let resources =
        format!("    resources:\n      - name: nvidia.com/gpu\n        replicas: {slots}\n");
    Some(format!(
        "# {}\nversion: v1\nsharing:\n  {kind}\n{resources}",
        about(pool)
    ))
}
