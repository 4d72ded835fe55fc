//! Pod and node lists, as `kubectl get -o json` prints them.

use super::kube_objects::{GPU_MODEL_LABELS, Object, Texts, first_of, objects};
use super::pods::{self, GANG_LABELS, MOST_PARTS, Pod};
use super::{jobs, may_be_gpus};
use crate::diagnostic::{Error, Result, WarningKind};
use crate::table::json::FirstObject;
use crate::table::{Document, shortened};
use crate::trace::format::{Format, Holds, Input, JobRows};
use crate::trace::kind::Kind;
use crate::trace::site::{NodeGroup, Site};
use crate::trace::spec::TraceSpec;
use crate::trace::tally::Tally;

/// How many pods share a GPU, by NVIDIA's device plugin and by GKE's.
const SHARES_LABELS: [&str; 2] = [
    "nvidia.com/gpu.replicas",
    "cloud.google.com/gke-max-shared-clients-per-gpu",
];

pub(super) const NODES: Format = Format {
    recognises_json: |object| {
        object.mentions("items", "\"allocatable\"") || object.mentions("status", "\"allocatable\"")
    },
    keys: &[],
    nodes: Some(read_nodes),
    ..Format::new("Kubernetes nodes", Holds::Always(Kind::Nodes))
};

pub(super) const PODS: Format = Format {
    recognises_json: lists_pods,
    keys: &["where", "nodes"],
    jobs: Some(read_pods),
    ..Format::new("Kubernetes pods", Holds::Always(Kind::Jobs))
};

fn lists_pods(object: &FirstObject) -> bool {
    let is_list = object.has("items") && object.has("apiVersion");
    is_list
        || object.mentions("items", "\"containers\"")
        || object.mentions("spec", "\"containers\"")
}

fn read_pods(input: Input, spec: &TraceSpec, rows: &mut JobRows, tally: &mut Tally) -> Result<()> {
    tally.note(
        "A list of pods lacks those that were deleted; kube-state-metrics keeps their history.",
    );
    let table = pods::table(
        pods(&input.document, &rows.site, tally)?,
        &input.document,
        &input.conventions,
        tally,
    );
    jobs::read(&table, spec, &mut rows.log, tally)
}

fn pods(document: &Document, site: &Site, tally: &mut Tally) -> Result<Vec<Pod>> {
    let mut pods = Vec::new();
    for (
        line,
        Object {
            metadata,
            spec,
            status,
        },
    ) in objects(document)?
    {
        let created = metadata
            .creation_timestamp
            .filter(|_| !spec.containers.is_empty())
            .ok_or_else(|| {
                Error::new("the item is not a pod that was created")
                    .at(document.place(line, ""))
                    .help("export with `kubectl get pods --all-namespaces -o json`")
            })?;
        let ends = status
            .container_statuses
            .iter()
            .filter_map(|container| container.state.terminated.as_ref()?.finished_at);
        let mut pod = Pod {
            line,
            gang: first_of(&GANG_LABELS, &metadata.labels)
                .or_else(|| first_of(&GANG_LABELS, &metadata.annotations)),
            created: created.0,
            started: status
                .start_time
                .map(|time| time.0)
                .filter(|_| status.phase != "Pending"),
            ended: ends
                .map(|time| time.0)
                .max()
                .filter(|_| status.phase != "Running"),
            gpu_model: first_of(&GPU_MODEL_LABELS, &spec.node_selector),
            node: spec.node_name.clone(),
            priority: spec.priority,
            class: metadata
                .labels
                .contains_key("notebook-name")
                .then_some("notebook"),
            namespace: metadata.namespace,
            name: metadata.name,
            state: status.phase,
            ..Pod::default()
        };
        for (resource, amount) in spec.requests() {
            pod.request(resource, amount);
        }
        pod.asks_for_shares |= pod
            .gpu_model
            .as_ref()
            .is_some_and(|model| model.ends_with("-SHARED"));
        pod.share_gpus(site, tally);
        if pod.gpus == 0.0 {
            request_by_annotation(&mut pod, &metadata.annotations, tally);
        }
        if pod.gpus == 0.0 && !spec.resource_claims.is_empty() {
            request_by_claim(&mut pod, spec.resource_claims.len(), tally);
        }
        for owner in &metadata.owner_references {
            pod.set_owner(&owner.kind, &owner.name);
        }
        pods.push(pod);
    }
    Ok(pods)
}

/// KAI and Run:ai pods ask for a part of a GPU by annotation, and for no resource.
fn request_by_annotation(pod: &mut Pod, annotations: &Texts, tally: &mut Tally) {
    let number = |name: &str| {
        annotations
            .get(name)?
            .parse::<f64>()
            .ok()
            .filter(|number| (0.0..1e9).contains(number))
    };
    let fraction = number("gpu-fraction").filter(|fraction| *fraction <= 1.0);
    let mib = number("gpu-memory");
    if fraction.is_none() && mib.is_none() {
        let mut names = annotations.keys();
        let unread = names.find(|name| {
            ["gpu-fraction", "gpu-memory"]
                .iter()
                .any(|end| name.ends_with(end))
        });
        pod.unread = pod.unread.take().or(unread.cloned());
        return;
    }
    if fraction.is_none() {
        tally.warn(
            WarningKind::UnknownRows,
            "pods that ask only for `gpu-memory` count as a whole GPU each",
            "a pool with sharing = \"mig\" or \"mps\" packs them by that memory",
        );
    }
    pod.parts = (number("gpu-fraction-num-devices").unwrap_or(1.0) as u32).clamp(1, MOST_PARTS);
    pod.gpus = fraction.unwrap_or(1.0) * f64::from(pod.parts);
    pod.gpu_memory = mib.map(|mib| mib * f64::from(1 << 20));
}

/// The kind and the number of devices are in the claim, which a pod only names.
fn request_by_claim(pod: &mut Pod, claims: usize, tally: &mut Tally) {
    pod.gpus = claims as f64;
    tally.warn(
        WarningKind::UnknownRows,
        "some pods ask for devices through `resourceClaims`, and each claim is taken as one GPU",
        "check that with `kubectl get resourceclaimtemplates -A -o yaml`, or give the jobs as a table",
    );
}

fn read_nodes(input: Input, _: &TraceSpec, site: &mut Site, tally: &mut Tally) -> Result<()> {
    for (
        _,
        Object {
            metadata,
            spec,
            status,
        },
    ) in objects(&input.document)?
    {
        let labelled = |name: &str| metadata.labels.get(name)?.parse::<f64>().ok();
        let amount = |name: &str| status.allocatable.get(name).map(|amount| amount.0);
        let gpu = first_of(&GPU_MODEL_LABELS, &metadata.labels);
        let shares = SHARES_LABELS
            .into_iter()
            .find_map(labelled)
            .filter(|shares| *shares > 1.0);
        let offered = ["nvidia.com/gpu", "nvidia.com/gpu.shared", "amd.com/gpu"]
            .into_iter()
            .filter_map(amount);
        // The label counts real GPUs, where the resource counts time slices or MIG slices.
        let gpus = labelled("nvidia.com/gpu.count")
            .unwrap_or(offered.sum::<f64>() / shares.unwrap_or(1.0));
        let mut resources = status.allocatable.iter();
        if let Some((name, _)) =
            resources.find(|(name, amount)| gpus == 0.0 && amount.0 > 0.0 && may_be_gpus(name))
        {
            tally.warn(
                WarningKind::UnknownRows,
                format!(
                    "some nodes offer `{}`, which is not counted as GPUs",
                    shortened(name)
                ),
                "list those nodes in a table, with a column `gpus`",
            );
        }
        let node = NodeGroup {
            count: 1,
            gpus: gpus as u32,
            counts_slices: gpu.as_ref().is_some_and(|name| name.contains("-MIG-")),
            gpu,
            cpus: amount("cpu").map(|cpus| cpus.ceil() as u32),
            memory_gib: amount("memory").map(|bytes| (bytes / f64::from(1 << 30)).round() as u32),
            shares: shares.map(|shares| shares as u32),
        };
        if spec.unschedulable {
            site.out_of_service.insert(metadata.name.clone());
        }
        site.hosts.insert(metadata.name, vec![node]);
    }
    Ok(())
}
